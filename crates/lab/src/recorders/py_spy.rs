//! py-spy, which reads the stacks of every Python process of a command from outside.

use std::process::Command;

use super::{Kind, Profiler, Request, Runtime, Tool};

pub(super) const PROFILER: Profiler = Profiler {
    name: "py-spy",
    kind: Kind::Runtime(Runtime {
        interpreter: "python",
        extensions: &["py"],
        tool: Some(Tool {
            program: "py-spy",
            install: "pip install py-spy",
        }),
        command,
    }),
};

/// Makes the command line. It keeps py-spy's own rate, because each sample pauses the program.
fn command(request: &Request<'_>) -> Command {
    let mut command = Command::new("py-spy");
    command
        .args(["record", "--subprocesses", "-f", "speedscope", "-o"])
        .arg(request.output);
    command.arg("--").args(request.target.words());
    command
}
