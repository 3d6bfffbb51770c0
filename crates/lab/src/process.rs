//! Runs a command so that neither it nor anything that it starts outlives it, or hotdiff.
//!
//! Each command joins the process group of a small shell, which waits for its input to close and
//! then kills the group. That happens however hotdiff ends, even if it is killed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::time::TimeValLike;
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

const WATCHDOG: &str = "trap '' INT TERM; read _; kill -KILL 0";
/// How much of the end of a command's output is read.
const MOST_OUTPUT: u64 = 256 << 10;

/// A command that has been started, with its output going to a file.
pub(crate) struct Process {
    watchdog: Child,
    ended: Receiver<(io::Result<ExitStatus>, Instant)>,
    output: File,
    started: Instant,
}

/// A command that has succeeded.
pub(crate) struct Finished {
    pub wall: Duration,
    /// Its standard output and standard error.
    pub output: File,
}

/// A command that has failed.
pub(crate) struct Failure {
    pub how: Ending,
    /// The end of what it printed.
    pub output: String,
}

/// How a command failed. Each message goes on from the command's name.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(
    missing_docs,
    reason = "each message says what its variant and fields mean"
)]
pub enum Ending {
    #[error("could not be started: {0}")]
    NotStarted(String),
    #[error("exited with status {0}")]
    Exited(i32),
    #[error("did not end within {} s", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("{0}")]
    Other(String),
}

/// The end of a command's output, as text.
pub(crate) fn tail(mut output: &File) -> String {
    let start = output
        .metadata()
        .map_or(0, |it| it.len().saturating_sub(MOST_OUTPUT));
    let mut bytes = Vec::new();
    _ = output
        .seek(SeekFrom::Start(start))
        .and_then(|_| output.take(MOST_OUTPUT).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The children of a process, as Linux lists them. `self` is hotdiff.
pub(crate) fn children_of(process: &str) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok())
        .collect();
    lists.split_whitespace().map(str::to_owned).collect()
}

pub(crate) fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

/// Of all child processes that have been waited for.
pub(crate) fn children_cpu() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN);
    let micros = usage.map_or(0, |usage| {
        (usage.user_time() + usage.system_time()).num_microseconds()
    });
    Duration::from_micros(micros as u64)
}

/// Kills the orphans that left their process group, as `timeout` and daemons do. No command may be running.
pub(crate) fn kill_strays() {
    let children = || {
        children_of("self")
            .into_iter()
            .filter_map(|pid| pid.parse().ok())
            .map(Pid::from_raw)
    };
    // Each death leaves its own children as orphans.
    while children()
        .filter(|pid| {
            kill(*pid, Signal::SIGKILL)
                .and_then(|()| waitpid(*pid, None))
                .is_ok()
        })
        .count()
        > 0
    {}
}

impl Process {
    /// With nothing on its standard input.
    pub fn start(command: &mut Command) -> Result<Self, Failure> {
        Self::start_reading(command, Stdio::null())
    }

    pub fn start_reading(command: &mut Command, input: Stdio) -> Result<Self, Failure> {
        // Orphans become hotdiff's children, so that their CPU time is counted.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let program = command.get_program().to_string_lossy().into_owned();
        let folder = if command.get_current_dir().is_some_and(|it| !it.is_dir()) {
            ", in a folder that this revision lacks"
        } else {
            ""
        };
        let attempt = || {
            let output = tempfile::tempfile()?;
            let watchdog = shell(WATCHDOG)
                .process_group(0)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?;
            let (sender, ended) = channel();
            let mut this = Self {
                watchdog,
                ended,
                output,
                started: Instant::now(),
            };
            command
                .process_group(this.watchdog.id() as i32)
                .stdin(input);
            command
                .stdout(this.output.try_clone()?)
                .stderr(this.output.try_clone()?);
            this.started = Instant::now();
            let mut child = command.spawn()?;
            std::thread::spawn(move || sender.send((child.wait(), Instant::now())));
            Ok(this)
        };
        attempt().map_err(|cause: io::Error| Failure {
            how: Ending::NotStarted(format!("`{program}`{folder} ({cause})")),
            output: String::new(),
        })
    }

    /// Waits for it to succeed.
    pub fn finish(self, timeout: Duration) -> Result<Finished, Failure> {
        match self.ended.recv_timeout(timeout) {
            Ok((Ok(status), at)) if status.success() => match self.output.try_clone() {
                Ok(output) => Ok(Finished {
                    wall: at - self.started,
                    output,
                }),
                Err(cause) => Err(self.failure(ending(Err(cause)))),
            },
            Ok((status, _)) => Err(self.failure(ending(status))),
            Err(_) => Err(self.failure(Ending::TimedOut(timeout))),
        }
    }

    /// For a server: it is a failure if it ends within this time.
    pub fn keeps_running(&self, time: Duration) -> Result<(), Failure> {
        match self.ended.recv_timeout(time) {
            Ok((status, _)) => {
                Err(self.failure(Ending::Other(format!("{} too early", ending(status)))))
            }
            Err(_) => Ok(()),
        }
    }

    /// Sends each signal in turn, until it ends.
    pub fn stop(self, signals: &[Signal]) {
        const GRACE: Duration = Duration::from_secs(5);
        _ = signals.iter().find(|signal| {
            killpg(self.group(), **signal).is_err() || self.ended.recv_timeout(GRACE).is_ok()
        });
    }

    pub fn failure(&self, how: Ending) -> Failure {
        Failure {
            how,
            output: tail(&self.output),
        }
    }

    fn group(&self) -> Pid {
        Pid::from_raw(self.watchdog.id() as i32)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = killpg(self.group(), Signal::SIGKILL);
        while waitpid(Pid::from_raw(-self.group().as_raw()), None).is_ok() {}
    }
}

fn ending(status: io::Result<ExitStatus>) -> Ending {
    match status.map(|status| (status, status.code())) {
        Ok((_, Some(code))) => Ending::Exited(code),
        Ok((status, None)) => Ending::Other(format!("ended with {status}")),
        Err(cause) => Ending::Other(format!("was lost ({cause})")),
    }
}
