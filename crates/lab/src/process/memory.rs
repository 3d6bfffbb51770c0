//! Follows how much memory a command's processes hold, since the kernel tells too little of that
//! when they end.
//!
//! It reports only the peak of the largest process, and not that of a pool. It also starts that
//! figure at the size of the process that started the command, which is hotdiff's own.

use std::fs;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::libc;
use nix::unistd::Pid;

use super::descendants_of;

/// Looking this often takes about 1% of a core. A process's own peak is never missed, unless it
/// comes after the last look.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
/// macOS gives a peak in bytes, and Linux in kibibytes.
const BYTES_PER_UNIT_OF_PEAK: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

/// A thread that watches the memory of one command.
pub(super) struct MemoryWatch {
    /// Dropping this ends the thread.
    keep_going: Sender<()>,
    thread: JoinHandle<u64>,
}

impl MemoryWatch {
    /// Begins to watch a process, and all that descend from it.
    pub fn start(root: Pid) -> Self {
        let (keep_going, stop) = channel();
        let thread = std::thread::spawn(move || {
            let mut peak = 0;
            while stop.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(least_peak_of_tree(root));
            }
            peak
        });
        Self { keep_going, thread }
    }

    /// Stops watching, and returns the most bytes that the processes held at once. `ended` has the
    /// kernel's accounts of them, whose peaks count if they cannot be hotdiff's own.
    pub fn peak(self, ended: &[libc::rusage]) -> u64 {
        drop(self.keep_going);
        let seen = self.thread.join().unwrap_or(0);

        let own = sizes_of(Pid::this()).peak;
        let reported = ended
            .iter()
            .map(|process| process.ru_maxrss as u64 * BYTES_PER_UNIT_OF_PEAK);
        reported.filter(|peak| *peak > own).fold(seen, u64::max)
    }
}

/// A process's resident memory, in bytes.
struct Sizes {
    now: u64,
    peak: u64,
}

/// Returns how much a tree of processes is known to have held at some moment: what all of them hold
/// now, or the peak of one. Memory that several of them share counts for each.
fn least_peak_of_tree(root: Pid) -> u64 {
    let processes = descendants_of(root).into_iter().chain([root]);
    let sizes: Vec<_> = processes.map(sizes_of).collect();

    let now = sizes.iter().map(|sizes| sizes.now).sum();
    sizes.iter().map(|sizes| sizes.peak).fold(now, u64::max)
}

/// Reads a process's sizes from lines such as `VmRSS:  1204 kB`. They are zero if it has ended, and
/// outside Linux.
fn sizes_of(process: Pid) -> Sizes {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let bytes_of = |field| {
        let line = status.lines().find_map(|line| line.strip_prefix(field))?;
        let kibibytes: u64 = line.split_whitespace().next()?.parse().ok()?;
        Some(kibibytes << 10)
    };
    Sizes {
        now: bytes_of("VmRSS:").unwrap_or(0),
        peak: bytes_of("VmHWM:").unwrap_or(0),
    }
}
