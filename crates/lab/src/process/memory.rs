//! Follows how much memory a command's processes hold, since the kernel tells too little of that
//! when they end.
//!
//! It reports only the peak of the largest process, and not that of a pool. It also starts that
//! figure at the size of the process that started the command, which is hotdiff's own.

use std::fs;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::libc;
use nix::unistd::Pid;

use super::descendants_of;

/// It looks at most this often. A process's own peak is never missed, unless it comes after the
/// last look.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
/// After a look it pauses this many times as long as that took, so as not to slow the run.
const PAUSE_PER_LOOK: u32 = 30;
/// A look that was only held up by a busy machine must not leave the run unwatched for long.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// If all processes but the largest hold under this many bytes, they are only its wrappers.
const WRAPPERS: u64 = 4 << 20;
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
            let mut pause = BETWEEN_LOOKS;
            let mut seen_last = vec![root];
            while stop.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let began = Instant::now();
                let tree = [vec![root], descendants_of(root)].concat();
                // A process that has just been started still shows its parent's memory as its own.
                seen_last.retain(|process| tree.contains(process));
                peak = peak.max(least_peak_of(&seen_last));

                seen_last = tree;
                pause = (PAUSE_PER_LOOK * began.elapsed()).clamp(BETWEEN_LOOKS, LONGEST_PAUSE);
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

        let own = bytes_in(Pid::this(), "status", "VmHWM:");
        let reported = ended
            .iter()
            .map(|process| process.ru_maxrss as u64 * BYTES_PER_UNIT_OF_PEAK);
        reported.filter(|peak| *peak > own).fold(seen, u64::max)
    }
}

/// Returns how much some processes are known to have held at some moment: the peak of one, or what
/// all hold now. For that sum each has its proportional size, in which a page that several share is
/// divided among them. It is slow to read, so it is skipped where only one process matters.
fn least_peak_of(processes: &[Pid]) -> u64 {
    let of_each = |file, field| {
        processes
            .iter()
            .map(move |process| bytes_in(*process, file, field))
    };
    let peaks: Vec<_> = of_each("status", "VmHWM:").collect();
    let largest = peaks.iter().copied().max().unwrap_or(0);

    if peaks.iter().sum::<u64>() - largest < WRAPPERS {
        return largest;
    }
    largest.max(of_each("smaps_rollup", "Pss:").sum())
}

/// Reads a line such as `VmHWM:  1204 kB` from one of a process's files in `/proc`. It gives zero
/// if the process has ended, and outside Linux.
fn bytes_in(process: Pid, file: &str, field: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix(field));
    let kibibytes = line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok());
    kibibytes.unwrap_or(0) << 10
}
