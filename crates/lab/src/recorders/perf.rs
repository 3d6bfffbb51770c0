//! Linux's perf.

use std::process::Command;
use std::sync::LazyLock;

use super::{DEBUG_SERVERS, Kind, Profiler, Request, Target};

/// It copies the top 8 KiB of the stack with each sample, so it needs no frame pointers.
pub(super) const WITH_COPIED_STACKS: Profiler =
    perf("perf", |request| command(request, "dwarf,8192"));

/// It follows frame pointers, which costs much less where every library has them.
pub(super) const WITH_FRAME_POINTERS: Profiler = perf("perf-fp", |request| command(request, "fp"));

/// Without privileges, perf leaves out the kernel's samples and still asks for its call chains,
/// which recent kernels refuse. This tries once whether that is so here.
static MAY_WALK_KERNEL: LazyLock<bool> = LazyLock::new(|| {
    let mut probe = Command::new("perf");
    probe.args([
        "record",
        "--no-bpf-event",
        "-e",
        "cpu-clock",
        "-g",
        "-o",
        "-",
        "true",
    ]);
    probe
        .env(DEBUG_SERVERS, "")
        .output()
        .is_ok_and(|output| output.status.success())
});

/// Describes one way to run perf.
const fn perf(name: &'static str, command: fn(&Request<'_>) -> Command) -> Profiler {
    let install = "its package is linux-perf, linux-tools or perf";
    Profiler {
        name,
        kind: Kind::Native {
            command,
            most_paranoid: 2,
            install,
        },
    }
}

/// Makes the command line. It samples `cpu-clock`, which virtual machines have too. `call_graph` is
/// perf's name for a way to walk the stack.
fn command(request: &Request<'_>, call_graph: &str) -> Command {
    let mut command = Command::new("perf");
    // With BPF events, perf waits up to a second before it exits. Its build-id cache would keep a
    // copy of every binary in the user's home.
    command.args([
        "record",
        "--quiet",
        "--no-bpf-event",
        "--no-buildid-cache",
        "-e",
        "cpu-clock",
    ]);
    if !*MAY_WALK_KERNEL {
        command.arg("--user-callchains");
    }
    command.args(["-F", &request.rate.to_string(), "--call-graph", call_graph]);
    command.arg("-o").arg(request.output);

    if let Target::Process { pid, .. } = request.target {
        command.args(["-p", &pid.to_string()]);
    }
    let words = request.target.words();
    if !words.is_empty() {
        command.arg("--").args(words);
    }
    command
}
