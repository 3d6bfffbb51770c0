//! Copies the registers and the top of the stack of another process's threads.
//!
//! A thread must be paused for its registers to be read, and that can cut a wait short. For a
//! thread that waits, `/proc` tells the two main registers without a pause. So it is paused only
//! the first time that it waits at some place, to learn the others.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use nix::unistd::Pid;

/// This much of a stack is copied, as for perf.
const STACK_BYTES: usize = 8192;

/// The registers from which a stack can be unwound.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub counter: u64,
    pub stack: u64,
    pub frame: u64,
    /// The link register, or zero where there is none.
    pub link: u64,
}

/// One thread at one moment.
pub(super) struct Snapshot {
    pub process: Pid,
    pub thread: Pid,
    pub registers: Registers,
    pub stack: Vec<u8>,
    /// Whether the thread is at a new place, which may be in a library that it has just loaded.
    pub is_new: bool,
}

/// Takes the snapshots of one recording.
pub(super) struct Inspector {
    sees_waiting: bool,
    /// The registers of each wait so far, by its thread, stack pointer and program counter.
    waits: HashMap<(Pid, [u64; 2]), Registers>,
}

impl Inspector {
    /// Makes one that looks at all threads, or only at those that run.
    pub fn new(sees_waiting: bool) -> Self {
        Self {
            sees_waiting,
            waits: HashMap::new(),
        }
    }

    /// Takes a snapshot of each thread of a process. One that ends meanwhile is left out.
    pub fn look_at(&mut self, process: Pid) -> Vec<Snapshot> {
        let Ok(memory) = File::open(format!("/proc/{process}/mem")) else {
            return Vec::new();
        };
        let entries = fs::read_dir(format!("/proc/{process}/task"))
            .into_iter()
            .flatten()
            .flatten();
        let threads = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        threads
            .filter_map(|thread| self.snapshot(process, Pid::from_raw(thread), &memory))
            .collect()
    }

    fn snapshot(&mut self, process: Pid, thread: Pid, memory: &File) -> Option<Snapshot> {
        let copy = |registers: Registers, is_new| {
            let mut stack = vec![0; STACK_BYTES];
            let length = memory.read_at(&mut stack, registers.stack).ok()?;
            stack.truncate(length);
            Some(Snapshot {
                process,
                thread,
                registers,
                stack,
                is_new,
            })
        };

        let Some(place) = place_of_wait(thread) else {
            return pause_and_read(thread, |registers| copy(registers, true));
        };
        if !self.sees_waiting {
            return None;
        }
        if let Some(registers) = self.waits.get(&(thread, place)) {
            // If the thread has gone on meanwhile, the copy is of no stack that ever was.
            return copy(*registers, false).filter(|_| place_of_wait(thread) == Some(place));
        }

        let snapshot = pause_and_read(thread, |registers| copy(registers, true))?;
        if [snapshot.registers.stack, snapshot.registers.counter] == place {
            self.waits.insert((thread, place), snapshot.registers);
        }
        Some(snapshot)
    }
}

/// Returns the stack pointer and the program counter of a thread that waits. They end the line that
/// names its system call. For a thread that runs, the line is only `running`.
fn place_of_wait(thread: Pid) -> Option<[u64; 2]> {
    let line = fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
    let mut last_first = line.split_whitespace().rev();
    let mut next = || u64::from_str_radix(last_first.next()?.strip_prefix("0x")?, 16).ok();

    let counter = next()?;
    Some([next()?, counter])
}

/// Pauses a thread, calls `read` with its registers, and lets it go on. A signal that stopped it
/// meanwhile is passed on.
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub(super) fn pause_and_read<T>(
    thread: Pid,
    read: impl FnOnce(Registers) -> Option<T>,
) -> Option<T> {
    use nix::sys::ptrace;
    use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};

    ptrace::seize(thread, ptrace::Options::empty()).ok()?;
    // This fails only for a thread that is ending, which must be waited for all the same.
    _ = ptrace::interrupt(thread);
    let signal = match waitpid(thread, Some(WaitPidFlag::__WALL)) {
        Ok(WaitStatus::Stopped(_, signal)) => Some(signal),
        _ => None,
    };

    let outcome = ptrace::getregs(thread).ok().and_then(|all| {
        #[cfg(target_arch = "x86_64")]
        let registers = Registers {
            counter: all.rip,
            stack: all.rsp,
            frame: all.rbp,
            link: 0,
        };
        #[cfg(target_arch = "aarch64")]
        let registers = Registers {
            counter: all.pc,
            stack: all.sp,
            frame: all.regs[29],
            link: all.regs[30],
        };
        read(registers)
    });
    _ = ptrace::detach(thread, signal);
    outcome
}

/// Elsewhere, threads cannot be read.
#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
pub(super) fn pause_and_read<T>(
    _thread: Pid,
    _read: impl FnOnce(Registers) -> Option<T>,
) -> Option<T> {
    None
}
