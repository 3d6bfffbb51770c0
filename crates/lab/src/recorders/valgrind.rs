//! Valgrind's callgrind, which counts every instruction and every call by simulating a processor.

use std::path::Path;
use std::process::Command;

use hotdiff_schema::Resource;

use super::view::{Values, View};
use super::{DEBUG_SERVERS, Kind, Profiler, Request};

pub(super) const PROFILER: Profiler = Profiler {
    name: "callgrind",
    kind: Kind::Native {
        command: record,
        most_paranoid: i32::MAX,
        install: "its package is valgrind",
    },
    samples_cpu: false,
    views: &[View {
        resource: Resource::Instructions,
        metrics: &["Ir"],
        values: Values::Samples,
    }],
};

/// Makes the start of a command line for one of Valgrind's tools, with which each process saves a
/// file in `folder`. Valgrind's own messages are dropped, since they would count as the workload's.
pub(crate) fn command(tool: &str, folder: &Path) -> Command {
    // A percent sign begins a field in the name of the file.
    let folder = folder.to_string_lossy().replace('%', "%%");
    let mut command = Command::new("valgrind");
    command.arg(format!("--tool={tool}"));
    command.arg(format!("--{tool}-out-file={folder}/%p"));
    command.args([
        "--trace-children=yes",
        "--log-file=/dev/null",
        "--vgdb=no",
        "--fair-sched=try",
    ]);

    // Go interrupts its threads by a timer, which would add instructions to a slower run.
    let users_settings = std::env::var("GODEBUG").unwrap_or_default();
    command.env("GODEBUG", format!("asyncpreemptoff=1,{users_settings}"));
    command.env(DEBUG_SERVERS, "");
    command
}

fn record(request: &Request<'_>) -> Command {
    // If this fails, Valgrind saves nothing, and that is reported.
    _ = std::fs::create_dir_all(request.output);

    let mut command = command("callgrind", request.output);
    // With each instruction's address, the functions that were inlined there can be found.
    command
        .args(["--dump-instr=yes", "--"])
        .args(request.target.words());
    command
}
