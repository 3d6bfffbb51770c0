//! Python's profilers. py-spy reads the stacks of every Python process of a command from outside.
//! Memory is recorded from inside by tracemalloc, which comes with Python.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hotdiff_schema::Resource;

use super::view::{Values, View};
use super::{Kind, Profiler, Request, Runtime, Tool};
use crate::process::shell;

pub(super) const PROFILER: Profiler = Profiler {
    name: "py-spy",
    kind: Kind::Runtime(Runtime {
        interpreter: "python",
        extensions: &["py"],
        compiles_as_it_runs: false,
        launcher: Some(LAUNCHER_NAME),
        tool: Some(Tool {
            program: "py-spy",
            install: "pip install py-spy",
        }),
        command,
    }),
    samples_cpu: true,
    views: &[
        View {
            resource: Resource::Waiting,
            metrics: &["time"],
            values: Values::Samples,
        },
        View {
            resource: Resource::Memory,
            metrics: &["weight"],
            values: Values::Sums,
        },
    ],
};

const MEMORY_HOOK: &str = include_str!("python_memory.py");
const LAUNCHER: &str = include_str!("python_launcher.py");
const LAUNCHER_NAME: &str = "hotdiff_launcher.py";
/// Starts py-spy through the launcher, which is `$0`, or directly if there is no Python to run that.
const LAUNCH: &str =
    r#"python3 -I -S -c '' 2>/dev/null || exec "$@"; exec python3 -I -S "$0" "$@""#;

/// Makes the command line. It keeps py-spy's own rate, because each sample pauses the program. With
/// many threads, even three times that rate makes it ten times as slow.
fn command(request: &Request<'_>) -> Command {
    if request.resource == Resource::Memory {
        return with_memory_hook(request);
    }

    let mut command = shell(LAUNCH);
    command
        .arg(helper_folder(request, LAUNCHER_NAME, LAUNCHER).join(LAUNCHER_NAME))
        .args([
            "py-spy",
            "record",
            "--subprocesses",
            "-f",
            "speedscope",
            "-o",
        ])
        .arg(request.output);
    if request.resource == Resource::Waiting {
        command.arg("--idle");
    }
    command.arg("--").args(request.target.words());
    command
}

/// Makes the workload's own command, in which each Python process saves its allocations in the
/// folder `output`. A shell puts the hook ahead of whatever the search path is by then.
fn with_memory_hook(request: &Request<'_>) -> Command {
    // If this fails, nothing is saved, and that is reported.
    _ = fs::create_dir_all(request.output);
    let folder = helper_folder(request, "sitecustomize.py", MEMORY_HOOK);

    let mut command = shell(r#"PYTHONPATH="$0${PYTHONPATH:+:$PYTHONPATH}" exec "$@""#);
    command.arg(folder).args(request.target.words());
    command.env("HOTDIFF_OUTPUT", request.output);
    command
}

/// Writes a Python file into a folder beside the recording, and returns the folder. A failure shows
/// later, as a recording that is missing.
fn helper_folder(request: &Request<'_>, name: &str, source: &str) -> PathBuf {
    let folder = request.output.with_extension("hook");
    _ = fs::create_dir_all(&folder);
    _ = fs::write(folder.join(name), source);
    folder
}
