//! A folder with an empty home, in which to run hotdiff and the tools that feed it.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// `scripts/test.sh` installs py-spy and pytest here.
const PYTHON_TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/python/bin");

pub const PROGRAM: &str = include_str!("../../profiles-samples/formats/programs/app.c");
pub const CC: &str = "gcc -O1 -g -fno-omit-frame-pointer";
/// With BPF events, perf waits up to a second before it exits.
pub const RECORD: &str = "perf record -q --no-bpf-event --user-callchains -F 3999";

pub struct Scratch(TempDir);

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With [`PROGRAM`] as `app.c`.
    pub fn with_program() -> Self {
        let this = Self::new();
        this.write("app.c", PROGRAM);
        this
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Runs a shell line, in which `hotdiff` is the program under test and `$SAMPLES` is `profiles-samples`.
    pub fn run(&self, line: &str) -> Outcome {
        let program = Path::new(env!("CARGO_BIN_EXE_hotdiff")).parent().unwrap();
        let rustup = std::env::var_os("RUSTUP_HOME").map_or_else(
            || std::env::home_dir().unwrap().join(".rustup"),
            PathBuf::from,
        );
        let output = Command::new("bash")
            .args(["-eo", "pipefail", "-c", line])
            .current_dir(self.path(""))
            .env(
                "PATH",
                format!(
                    "{}:{}:{PYTHON_TOOLS}",
                    program.display(),
                    std::env::var("PATH").unwrap()
                ),
            )
            .env("HOME", self.path(""))
            .env("RUSTUP_HOME", rustup)
            .env("HOTDIFF_RUNS", self.path(".cache/hotdiff/runs"))
            .env("HOTDIFF_MODELS", self.path("models"))
            .env(
                "SAMPLES",
                concat!(env!("CARGO_MANIFEST_DIR"), "/profiles-samples"),
            )
            .envs(
                [
                    "GIT_AUTHOR_NAME",
                    "GIT_AUTHOR_EMAIL",
                    "GIT_COMMITTER_NAME",
                    "GIT_COMMITTER_EMAIL",
                ]
                .map(|name| (name, "test")),
            )
            .output()
            .unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            status: output.status.code().unwrap(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Runs a line that must succeed, and returns what it printed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert_eq!(outcome.status, 0, "{line}\n{}", outcome.stderr);
        outcome.stdout
    }

    /// Runs a hotdiff command that must give a report.
    #[track_caller]
    pub fn json(&self, command: &str) -> Value {
        self.json_of(&format!("hotdiff {command} --format json"))
    }

    /// The same for a whole shell line.
    #[track_caller]
    pub fn json_of(&self, command: &str) -> Value {
        let outcome = self.run(command);
        let report: Value = serde_json::from_str(&outcome.stdout)
            .unwrap_or_else(|_| panic!("{command}\n{}", outcome.stderr));
        let expected = match report["verdict"].as_str() {
            Some("regression") if !command.starts_with("hotdiff demo") => 1,
            Some("inconclusive") => 3,
            _ => 0,
        };
        assert_eq!(outcome.status, expected, "{command}");
        report
    }

    /// Runs a hotdiff command that must exit 2 with all of these in its message.
    #[track_caller]
    pub fn refused(&self, command: &str, expected: &[&str]) {
        let Outcome {
            status,
            stdout,
            stderr,
        } = self.run(&format!("hotdiff {command}"));
        assert_eq!((status, stdout.as_str()), (2, ""), "{command}\n{stderr}");
        assert!(
            expected.iter().all(|part| stderr.contains(part)),
            "{command}\n{stderr}"
        );
    }
}

/// A function's `self` or `total` share of a listing, or zero.
pub fn share(top: &Value, name: &str, measure: &str) -> f64 {
    let function = top["functions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|function| function["name"] == name);
    function.map_or(0.0, |function| {
        function[measure].as_f64().unwrap() / top["total"].as_f64().unwrap()
    })
}

pub fn warnings(report: &Value) -> String {
    report["warnings"].to_string()
}

/// Checks a listing of [`PROGRAM`]: inline frames, lines, and callers with the lines of their calls.
#[track_caller]
pub fn assert_is_program(top: &Value) {
    let summary = format!("{} {}", top["functions"], warnings(top));
    assert!(
        share(top, "spin", "self") > 0.4 && share(top, "warm", "self") > 0.05,
        "{summary}"
    );
    assert!(
        share(top, "hot", "total") >= share(top, "spin", "total"),
        "{summary}"
    );
    assert!(share(top, "main", "total") > 0.6, "{summary}");
    let hottest_line = |name: &str| {
        top["lines"]
            .as_array()
            .unwrap()
            .iter()
            .find(|line| line["function"] == name)
            .unwrap()["line"]
            .clone()
    };
    assert_eq!(["spin", "hot"].map(hottest_line), [4, 6]);
}
