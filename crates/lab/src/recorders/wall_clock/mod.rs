//! hotdiff's own sampler of native programs, which sees where threads wait. It needs no tool.
//!
//! perf gives the stack of a waiting thread only to a user who may profile the kernel. But anyone
//! may look at the processes that they have started, as a debugger does, so this does that many
//! times a second. It also stands in for perf where that cannot be used at all.

mod perf_data;
mod thread;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::process::Command;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hotdiff_schema::Resource;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use self::thread::{Inspector, Snapshot};
use super::view::{Values, View};
use super::{Kind, Profiler, Request};
use crate::process::{children_of, descendants_of, shell};

pub(super) const PROFILER: Profiler = Profiler {
    name: "wall-clock",
    kind: Kind::BuiltIn,
    samples_cpu: true,
    views: &[View {
        resource: Resource::Waiting,
        metrics: &["cpu-clock"],
        values: Values::Samples,
    }],
};

/// The shell that starts the workload has this name, by which the sampler finds it.
const MARK: &str = "hotdiff-wall-clock";
/// A sample pauses a running thread and copies its stack, so there are no more than this many a
/// second.
const HIGHEST_RATE: u32 = 499;

/// A sampling in progress. Dropping it ends that, and completes its file.
pub(crate) struct Sampler {
    keep_going: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

/// Makes the workload's command, with a shell between it and hotdiff. Pausing one of hotdiff's own
/// children would wake the thread that waits for that child's end.
pub(super) fn command(request: &Request<'_>) -> Command {
    // The shell must outlive an interrupt, until a server has ended.
    let mut command = shell(r#"trap : INT; "$@"; exit"#);
    command.arg(MARK).args(request.target.words());
    command
}

impl Sampler {
    /// Begins to sample whatever [`command`] starts. If the file cannot be written, it is removed,
    /// and the recording is reported to have saved nothing.
    pub(super) fn start(request: &Request<'_>) -> Self {
        let (keep_going, stop) = channel();
        let output = request.output.to_owned();
        let interval = Duration::from_secs(1) / request.rate.min(HIGHEST_RATE);
        let sees_waiting = request.resource == Resource::Waiting;

        let thread = std::thread::spawn(move || {
            // Ctrl-C is for the main thread to handle, or to ignore.
            _ = SigSet::from(Signal::SIGINT).thread_block();
            let written = File::create(&output)
                .and_then(|file| sample(BufWriter::new(file), interval, sees_waiting, &stop));
            if written.is_err() {
                _ = fs::remove_file(output);
            }
        });
        Self {
            keep_going: Some(keep_going),
            thread: Some(thread),
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.keep_going = None;
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Samples the workload's threads until `stop` is closed. Each sample weighs the time until the
/// next is taken, so a look that was slow, as at a thread that writes to a disk, loses nothing.
fn sample(
    mut file: impl Write,
    interval: Duration,
    sees_waiting: bool,
    stop: &Receiver<()>,
) -> io::Result<()> {
    perf_data::write_header(&mut file)?;
    let mut inspector = Inspector::new(sees_waiting);
    let mut known_mappings = HashSet::new();
    loop {
        let began = Instant::now();
        let mut snapshots: Vec<Snapshot> = Vec::new();
        for process in workload_processes() {
            let of_process = inspector.look_at(process);
            if of_process.iter().any(|snapshot| snapshot.is_new) {
                let maps = fs::read_to_string(format!("/proc/{process}/maps")).unwrap_or_default();
                for line in maps
                    .lines()
                    .filter(|line| known_mappings.insert((process, line.to_string())))
                {
                    perf_data::write_mapping(&mut file, process, line)?;
                }
            }
            snapshots.extend(of_process);
        }

        let is_over = stop.recv_timeout(interval) != Err(RecvTimeoutError::Timeout);
        let weight = began.elapsed();
        for snapshot in &snapshots {
            perf_data::write_sample(&mut file, snapshot, weight)?;
        }
        if is_over {
            return file.flush();
        }
    }
}

/// Lists the processes below the marked shell. That leaves out a server's load.
fn workload_processes() -> Vec<Pid> {
    let is_marked = |child: &Pid| {
        let words = fs::read(format!("/proc/{child}/cmdline")).unwrap_or_default();
        words
            .split(|byte| *byte == 0)
            .any(|word| word == MARK.as_bytes())
    };
    let shells = children_of(Pid::this()).into_iter().filter(is_marked);
    shells.flat_map(descendants_of).collect()
}

/// Tells whether this system lets hotdiff pause and read the processes that it starts. Containers
/// and security modules can forbid that.
pub(super) fn is_allowed() -> bool {
    let Ok(mut child) = Command::new("cat")
        .stdin(std::process::Stdio::piped())
        .spawn()
    else {
        return false;
    };
    let is_allowed =
        thread::pause_and_read(Pid::from_raw(child.id() as i32), |_| Some(())).is_some();
    // Waiting closes its input, which ends it.
    _ = child.wait();
    is_allowed
}
