//! Linux's perf.

use std::process::Command;
use std::sync::LazyLock;

use hotdiff_schema::Resource;

use super::view::{Values, View, page_size};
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
        samples_cpu: true,
        views: &[View {
            resource: Resource::Memory,
            metrics: &["page-faults"],
            values: Values::Pages,
        }],
    }
}

/// Makes the command line. For time it samples `cpu-clock`, which virtual machines have too. For
/// memory it samples page faults, since a page becomes resident where it is first touched.
/// `call_graph` is perf's name for a way to walk the stack.
fn command(request: &Request<'_>, call_graph: &str) -> Command {
    let mut command = Command::new("perf");
    // With BPF events, perf waits up to a second before it exits. Its build-id cache would keep a
    // copy of every binary in the user's home.
    command.args(["record", "--quiet", "--no-bpf-event", "--no-buildid-cache"]);
    if !*MAY_WALK_KERNEL {
        command.arg("--user-callchains");
    }

    if request.resource == Resource::Memory {
        // An odd period does not fall into step with allocations of a round size.
        let pages = (request.bytes_per_sample / page_size()) | 1;
        command.args(["-e", "page-faults", "-c", &pages.to_string()]);
        forbid_huge_pages(&mut command);
    } else {
        command.args(["-e", "cpu-clock", "-F", &request.rate.to_string()]);
    }
    command.args(["--call-graph", call_graph]);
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

/// Keeps the kernel from giving the command huge pages, with which one fault could stand for 512.
#[cfg(target_os = "linux")]
#[expect(
    unsafe_code,
    reason = "only pre_exec can change a setting of the child alone"
)]
fn forbid_huge_pages(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_thp_disable(true)?)) };
}

#[cfg(not(target_os = "linux"))]
fn forbid_huge_pages(_command: &mut Command) {}
