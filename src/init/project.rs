//! Tells from a project's files which command to measure, and what a CI machine needs for it.

use std::path::Path;

use hotdiff_git::{Git, read_inside};

/// Native code is recorded with perf, which a new machine may lack or restrict. If these fail,
/// hotdiff uses a sampler of its own.
const INSTALL_PERF: [&str; 3] = [
    "as_root=$(command -v sudo || true)",
    "command -v perf || { $as_root apt-get update && $as_root apt-get install --yes linux-perf; } || true",
    "$as_root sysctl --write kernel.perf_event_paranoid=2 || true",
];

/// The files that git tracks below the current folder.
pub struct Project {
    paths: Vec<String>,
}

#[derive(Clone, Copy)]
enum Kind {
    Cargo,
    Go,
    Maven,
    Python,
    Npm,
    Make,
}

/// The file that marks each kind of project. The first that is found counts, since a makefile or a
/// package.json often only serves a project of another kind.
const MARKS: [(&str, Kind); 9] = [
    ("Cargo.toml", Kind::Cargo),
    ("go.mod", Kind::Go),
    ("pom.xml", Kind::Maven),
    ("pyproject.toml", Kind::Python),
    ("setup.py", Kind::Python),
    ("pytest.ini", Kind::Python),
    ("requirements.txt", Kind::Python),
    ("package.json", Kind::Npm),
    ("Makefile", Kind::Make),
];

impl Project {
    pub fn in_current_folder() -> Self {
        let paths = Git::at(Path::new(".")).list(&["ls-files", "-z"]);
        Self {
            paths: paths.unwrap_or_default(),
        }
    }

    /// Returns the command that runs the project's benchmarks, or else its tests.
    pub fn command(&self) -> Option<Vec<String>> {
        let is_benchmark = |path: &String| path.starts_with("benches/") && path.ends_with(".rs");
        let line = match self.kind()? {
            Kind::Cargo if self.paths.iter().any(is_benchmark) => "cargo bench".to_owned(),
            Kind::Cargo => "cargo test --release --tests".to_owned(),
            Kind::Go if self.any_has("_test.go", "\nfunc Benchmark") => {
                "go test -run ^$ -bench . ./...".to_owned()
            }
            // Without a count, Go would answer from its cache of results.
            Kind::Go => "go test -count=1 ./...".to_owned(),
            Kind::Maven => "mvn --offline --quiet test".to_owned(),
            Kind::Python => "python3 -m pytest -q".to_owned(),
            Kind::Npm => format!("npm run {}", npm_script()?),
            Kind::Make => format!("make {}", make_target()?),
        };
        Some(line.split(' ').map(str::to_owned).collect())
    }

    /// Returns the lines of shell that install the project's dependencies and its profiler.
    pub fn preparation(&self) -> Vec<&'static str> {
        match self.kind() {
            Some(Kind::Cargo) => [&INSTALL_PERF[..], &["cargo fetch"]].concat(),
            Some(Kind::Go) => [&INSTALL_PERF[..], &["go mod download"]].concat(),
            Some(Kind::Maven) => vec!["mvn --quiet test"],
            Some(Kind::Python) => {
                let mut lines = vec!["python3 -m pip install py-spy pytest"];
                if self.has("requirements.txt") {
                    lines.push("python3 -m pip install --requirement requirements.txt");
                }
                if self.has("pyproject.toml") || self.has("setup.py") {
                    lines.push("python3 -m pip install --editable .");
                }
                lines
            }
            Some(Kind::Npm) if self.has("package-lock.json") => vec!["npm ci"],
            Some(Kind::Npm) => vec!["npm install --no-package-lock"],
            Some(Kind::Make) | None => INSTALL_PERF.to_vec(),
        }
    }

    fn kind(&self) -> Option<Kind> {
        let marked = MARKS.iter().find(|(mark, _)| self.has(mark));
        let has_python_tests = || self.any_has(".py", "def test_").then_some(Kind::Python);
        marked.map(|(_, kind)| *kind).or_else(has_python_tests)
    }

    fn has(&self, wanted: &str) -> bool {
        self.paths.iter().any(|path| path == wanted)
    }

    /// Tells whether any file whose name has this ending holds this text.
    fn any_has(&self, ending: &str, text: &str) -> bool {
        let mut paths = self.paths.iter().filter(|path| path.ends_with(ending));
        paths.any(|path| read(path).contains(text))
    }
}

/// The usual names of a script or a target that exercises a project, the most telling first.
const TASKS: [&str; 5] = ["bench", "benchmark", "perf", "test", "check"];

fn npm_script() -> Option<&'static str> {
    let manifest: serde_json::Value = serde_json::from_str(&read("package.json")).ok()?;
    // `npm init` writes a `test` that only says that there is none.
    let runs_something = |script: &str| !script.contains("no test specified");
    TASKS.into_iter().find(|task| {
        manifest["scripts"][task]
            .as_str()
            .is_some_and(runs_something)
    })
}

fn make_target() -> Option<&'static str> {
    let makefile = read("Makefile");
    let rules = makefile.lines().filter_map(|line| line.split_once(':'));
    let targets: Vec<_> = rules.map(|(target, _)| target.trim_end()).collect();
    TASKS.into_iter().find(|task| targets.contains(task))
}

fn read(path: &str) -> String {
    read_inside(Path::new("."), path).unwrap_or_default()
}
