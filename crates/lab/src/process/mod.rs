//! Runs a command so that neither it nor anything that it starts outlives it, or hotdiff.
//!
//! Each command joins the process group of a watchdog: a small shell that waits for its input to
//! close, and then kills the group. That happens however hotdiff ends, even if it is killed.

mod input;
mod interrupt;
mod memory;
mod observe;
mod usage;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

pub(crate) use self::input::Input;
pub(crate) use self::interrupt::{catch_interrupt, is_interrupted};
use self::memory::MemoryWatch;
pub(crate) use self::observe::{FileUse, absolute_paths_in, observe};
pub(crate) use self::usage::Usage;
use self::usage::{Reaped, reap};
use crate::harnesses::Benchmarks;

/// The watchdog ignores the signals that ask the rest of its group to stop.
const WATCHDOG: &str = "trap '' INT TERM; read _; kill -KILL 0";
/// This many bytes of the end of a command's output are enough to see why it failed.
const TAIL_BYTES: u64 = 256 << 10;
/// A server gets this long to end after each signal, since a recorder saves its profile then.
const GRACE: Duration = Duration::from_secs(5);

/// While a command runs, hotdiff looks this often whether the user has interrupted.
const BETWEEN_CHECKS: Duration = Duration::from_millis(200);

/// The children that hotdiff had before its first command. A shell leaves it those that read its
/// output, as in `hotdiff run > >(tee log)`.
static INHERITED: LazyLock<Vec<Pid>> = LazyLock::new(|| children_of(Pid::this()));

/// A command that has been started, with its output going to a file.
pub(crate) struct Process {
    group: Group,
    pid: Pid,
    /// A thread waits for the command, and sends how it ended.
    waiter: Receiver<io::Result<Reaped>>,
    /// What that thread has sent.
    end: Option<io::Result<Reaped>>,
    memory: MemoryWatch,
    output: File,
    started: Instant,
}

/// The process group of one command. Dropping it kills all of its members.
struct Group {
    watchdog: Child,
}

/// A command that has succeeded.
pub(crate) struct Finished {
    pub usage: Usage,
    /// Its standard output and standard error, in the order in which it wrote them.
    pub output: File,
}

/// A command that has failed.
#[derive(Debug)]
pub struct Failure {
    pub(crate) ending: Ending,
    /// The end of what it printed.
    pub(crate) output: String,
    /// What it had used by then.
    pub(crate) usage: Box<Usage>,
}

/// How a command failed. Each message goes on from the command's name.
#[derive(Debug, thiserror::Error)]
pub enum Ending {
    #[error("could not be started: `{program}` ({cause})")]
    NotStarted { program: String, cause: io::Error },
    #[error("could not be started: `{program}`, in a folder that this revision lacks")]
    NoFolder { program: String },
    #[error("exited with status {0}")]
    Exited(i32),
    #[error("ended with {0}")]
    Killed(ExitStatus),
    #[error("was interrupted")]
    Interrupted,
    #[error("was lost ({0})")]
    Lost(io::ErrorKind),
    #[error("did not end within {} s", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("was not ready within {} s", .0.as_secs_f64())]
    NotReady(Duration),
    #[error("{0} too early")]
    TooEarly(Box<Ending>),
    #[error("saved nothing ({0})")]
    SavedNothing(ExitStatus),
}

impl Process {
    /// Starts a command with nothing on its standard input, and waits for it to succeed.
    pub fn run(command: &mut Command, timeout: Duration) -> Result<Finished, Failure> {
        Self::start(command, Stdio::null())?.finish(timeout)
    }

    /// Starts a command in a process group of its own.
    pub fn start(command: &mut Command, input: Stdio) -> Result<Self, Failure> {
        // The inherited children must be listed before hotdiff has started any of its own.
        LazyLock::force(&INHERITED);
        // Orphans become hotdiff's children, so that it can kill them and count what they used.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);

        Self::spawn(command, input).map_err(|cause| Failure::to_start(command, cause))
    }

    /// Waits for it to succeed. It fails if the command does, if the user interrupts, or once
    /// `timeout` has passed since the command's start. Whatever it leaves running is killed.
    pub fn finish(mut self, timeout: Duration) -> Result<Finished, Failure> {
        loop {
            let left = timeout.saturating_sub(self.started.elapsed());
            match self.wait(left.min(BETWEEN_CHECKS)) {
                Some(Ending::Exited(0)) => return Ok(self.kill()),
                Some(ending) => return Err(self.fail(ending)),
                None if is_interrupted() => return Err(self.fail(Ending::Interrupted)),
                None if left.is_zero() => return Err(self.fail(Ending::TimedOut(timeout))),
                None => {}
            }
        }
    }

    /// Waits for at most this long. Returns how it ended, or `None` if it still runs.
    pub fn wait(&mut self, time: Duration) -> Option<Ending> {
        if self.end.is_none() {
            self.end = self.waiter.recv_timeout(time).ok();
        }
        Some(match self.end.as_ref()? {
            Ok(Reaped { status, .. }) => status
                .code()
                .map_or(Ending::Killed(*status), Ending::Exited),
            Err(cause) => Ending::Lost(cause.kind()),
        })
    }

    /// Sends the command's group each signal in turn, since programs differ in which they obey, and
    /// waits for up to [`GRACE`] after each until the command ends. Whatever still runs then is
    /// killed. Returns what all of the command's processes used.
    pub fn stop(mut self, signals: &[Signal]) -> Usage {
        for signal in signals {
            if killpg(self.group.id(), *signal).is_err() || self.wait(GRACE).is_some() {
                break;
            }
        }
        self.kill().usage
    }

    /// Kills it, and describes it as having failed in this way.
    pub fn fail(self, ending: Ending) -> Failure {
        let Finished { usage, output } = self.kill();
        Failure {
            ending,
            output: tail(&output),
            usage: Box::new(usage),
        }
    }

    /// Starts the watchdog, then the command, and then the thread that waits for the command. The
    /// watchdog comes first so that the command is never unwatched. The thread notes the moment at
    /// which the command ends, whatever hotdiff is doing then.
    fn spawn(command: &mut Command, input: Stdio) -> io::Result<Self> {
        // A file never fills up and blocks the command, as a pipe could.
        let output = tempfile::tempfile()?;
        let group = Group::new()?;
        command
            .process_group(group.id().as_raw())
            .stdin(input)
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?);

        let started = Instant::now();
        let pid = Pid::from_raw(command.spawn()?.id() as i32);
        let (sender, waiter) = channel();
        std::thread::spawn(move || _ = sender.send(reap(pid)));
        Ok(Self {
            group,
            pid,
            waiter,
            end: None,
            memory: MemoryWatch::start(pid),
            output,
            started,
        })
    }

    /// Kills whatever still runs of it, and adds up what all of its processes used.
    fn kill(mut self) -> Finished {
        if self.wait(Duration::ZERO).is_none() {
            // It may have left its group, as `timeout` does.
            _ = kill(self.pid, Signal::SIGKILL);
            self.wait(Duration::MAX);
        }
        let main = self.end.and_then(Result::ok);
        // The wall time ends with the command itself, and not with what it left running.
        let ended = main.as_ref().map_or_else(Instant::now, |main| main.time);

        let reaped = main.into_iter().chain(self.group.kill());
        let processes: Vec<_> = reaped.map(|process| process.resources).collect();
        Finished {
            usage: Usage {
                wall: ended - self.started,
                peak_memory: self.memory.peak(&processes),
                processes,
                benchmarks: Benchmarks::new(),
            },
            output: self.output,
        }
    }
}

impl Group {
    /// Starts a watchdog as the leader of a new group, which is what group 0 asks for. Its input is
    /// a pipe that only hotdiff holds, so that closes when hotdiff ends.
    fn new() -> io::Result<Self> {
        let mut watchdog = shell(WATCHDOG);
        watchdog
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Ok(Self {
            watchdog: watchdog.spawn()?,
        })
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.watchdog.id() as i32)
    }

    /// Kills every member, and waits for those that are hotdiff's children. Returns them with what
    /// they used, but for the watchdog, whose cost is not the command's.
    fn kill(&self) -> Vec<Reaped> {
        _ = killpg(self.id(), Signal::SIGKILL);

        // To `wait4`, a negative id stands for any member of that group.
        let any_member = Pid::from_raw(-self.id().as_raw());
        let members = std::iter::from_fn(|| reap(any_member).ok());
        members.filter(|member| member.pid != self.id()).collect()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Once the watchdog has been reaped, its id may be given to someone else's group.
        if let Ok(None) = self.watchdog.try_wait() {
            self.kill();
        }
    }
}

impl Failure {
    /// Describes a failure that has no output and no usage.
    pub(crate) fn new(ending: Ending) -> Self {
        Self {
            ending,
            output: String::new(),
            usage: Box::default(),
        }
    }

    /// Describes a command that could not be started. The system gives the same error for a
    /// missing program and for a missing folder, so this tells the two apart.
    pub(crate) fn to_start(command: &Command, cause: io::Error) -> Self {
        let program = command.get_program().to_string_lossy().into_owned();
        Self::new(
            if command
                .get_current_dir()
                .is_some_and(|folder| !folder.is_dir())
            {
                Ending::NoFolder { program }
            } else {
                Ending::NotStarted { program, cause }
            },
        )
    }
}

/// Makes the command that runs a line of shell.
pub(crate) fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

/// Reads the end of a command's output as text.
pub(crate) fn tail(mut output: &File) -> String {
    let length = output.metadata().map_or(0, |metadata| metadata.len());
    let mut bytes = Vec::new();
    if output
        .seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))
        .is_ok()
    {
        _ = output.take(TAIL_BYTES).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Returns at most `count` of the last lines of some output, leaving blank ones out.
pub(crate) fn last_lines(output: &str, count: usize) -> Vec<&str> {
    let mut lines: Vec<_> = output
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    lines.split_off(lines.len().saturating_sub(count))
}

/// Kills the orphans that left their process group, as daemons do. It kills every child that
/// hotdiff did not inherit, so no command may be running.
pub(crate) fn kill_strays() {
    // Each death leaves that process's own children as orphans, so this repeats.
    let mut has_killed = true;
    while has_killed {
        has_killed = false;
        let children = children_of(Pid::this()).into_iter();
        for stray in children.filter(|child| !INHERITED.contains(child)) {
            has_killed |= kill(stray, Signal::SIGKILL).is_ok() && reap(stray).is_ok();
        }
    }
}

/// Lists the children of a process, their children, and so on.
pub(crate) fn descendants_of(process: Pid) -> Vec<Pid> {
    let mut found = children_of(process);
    let mut searched = 0;
    while let Some(next) = found.get(searched) {
        found.extend(children_of(*next));
        searched += 1;
    }
    found
}

/// Lists the children of a process. Linux has a list for each of its threads; elsewhere this
/// finds none.
pub(crate) fn children_of(process: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .flat_map(|thread| std::fs::read_to_string(thread.path().join("children")))
        .collect();
    lists
        .split_whitespace()
        .flat_map(str::parse)
        .map(Pid::from_raw)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNT: &str = "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done";

    #[test]
    fn each_command_is_charged_only_for_its_own_processes() {
        let idle = Process::start(&mut shell("sleep 60"), Stdio::null()).unwrap();
        let busy = Process::run(&mut shell(&format!("({COUNT}); true")), Duration::MAX).unwrap();

        assert!(busy.usage.cpu() > 4 * idle.stop(&[Signal::SIGTERM]).cpu());
    }

    #[test]
    fn peak_memory_adds_up_the_processes_and_leaves_out_hotdiffs_own() {
        let own = std::hint::black_box(vec![1_u8; 200 << 20]);
        let hold = "python3 -c 'import time; kept = b\"x\" * (30 << 20); time.sleep(1)'";
        let pair = Process::run(&mut shell(&format!("{hold} & {hold}; wait")), Duration::MAX);

        let peak = pair.unwrap().usage.peak_memory;
        assert!((60 << 20..own.len() as u64 / 2).contains(&peak), "{peak}");
    }

    #[test]
    fn memory_that_forked_workers_share_counts_once() {
        let program =
            "import os, time; kept = b'x' * (40 << 20); os.fork(); os.fork(); time.sleep(1)";
        let pool = Process::run(Command::new("python3").args(["-c", program]), Duration::MAX);

        let peak = pool.unwrap().usage.peak_memory;
        assert!((40 << 20..80 << 20).contains(&peak), "{peak}");
    }

    #[test]
    fn a_failure_keeps_its_status_and_its_output() {
        let failure = Process::run(&mut shell("echo no >&2; exit 3"), Duration::MAX)
            .err()
            .unwrap();

        assert!(matches!(failure.ending, Ending::Exited(3)));
        assert_eq!(failure.output, "no\n");
    }
}
