//! What a command's processes used, as the kernel tells when each of them is waited for.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::libc;
use nix::unistd::Pid;

use crate::harnesses::Benchmarks;

/// The raw facts about one run, from which every metric is read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// How long it took from start to end.
    pub wall: Duration,
    /// The kernel's account of the command, and of each orphan that it left in its group. Each
    /// includes the descendants that this process waited for.
    pub processes: Vec<libc::rusage>,
    /// The most bytes of memory that its processes held at once.
    pub peak_memory: u64,
    /// The figures that a benchmark harness printed, if the command ran one.
    pub benchmarks: Benchmarks,
}

/// A process that has ended, and has been waited for.
pub(super) struct Reaped {
    pub pid: Pid,
    pub status: ExitStatus,
    pub resources: libc::rusage,
    /// When the wait returned.
    pub time: Instant,
}

impl Usage {
    /// Returns the time that its processes spent on a processor, in user and in kernel mode.
    pub fn cpu(&self) -> Duration {
        let times = self
            .processes
            .iter()
            .flat_map(|process| [process.ru_utime, process.ru_stime]);
        times
            .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
            .sum()
    }
}

/// Waits for a child to end. Unlike the standard library's `wait`, `wait4` also tells what that one
/// child used. A negative id stands for any child in that process group. A wait that a signal
/// interrupts is begun again.
#[expect(unsafe_code, reason = "neither std nor nix has wait4")]
pub(super) fn reap(child: Pid) -> io::Result<Reaped> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is a valid value.
    let mut resources: libc::rusage = unsafe { std::mem::zeroed() };
    loop {
        // SAFETY: both pointers are to local variables, which outlive the call.
        let pid = unsafe { libc::wait4(child.as_raw(), &mut status, 0, &mut resources) };
        if pid > 0 {
            let status = ExitStatus::from_raw(status);
            return Ok(Reaped {
                pid: Pid::from_raw(pid),
                status,
                resources,
                time: Instant::now(),
            });
        }

        let cause = io::Error::last_os_error();
        if cause.kind() != io::ErrorKind::Interrupted {
            return Err(cause);
        }
    }
}
