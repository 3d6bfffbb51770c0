//! One run of the workload, or of a server under its load.
//!
//! The workload is the command that the user wants timed, and the recipe holds it with the other
//! commands of an experiment. If the recipe has a load, the workload is a server, and the load is
//! the line of shell that sends it work.

use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::Error;
use crate::checkouts::Checkouts;
use crate::error::Task;
use crate::process::{
    Ending, Failure, Finished, Process, Usage, is_interrupted, kill_strays, shell,
};

/// A server is asked this often whether it is ready.
const BETWEEN_PROBES: Duration = Duration::from_millis(20);

/// Makes the recipe's command from its words, with no shell. An empty one fails when it is started.
pub(crate) fn command(checkouts: &Checkouts<'_>) -> Command {
    let mut words = checkouts.command().iter();
    let mut command = Command::new(words.next().map_or("", String::as_str));
    command.args(words);
    command
}

/// Runs the workload's command in the checkout that is in use, and returns what it used and
/// printed. A server is asked to end with `SIGTERM` once its load is done.
pub(crate) fn time(
    checkouts: &Checkouts<'_>,
    command: Command,
    timeout: Duration,
) -> Result<Finished, Error> {
    Run {
        checkouts,
        timeout,
        stop_signals: &[Signal::SIGTERM],
    }
    .execute(command)
}

/// Runs a recorder that wraps the workload. A server is first interrupted, because that is what
/// makes a recorder save its profile.
pub(crate) fn record(
    checkouts: &Checkouts<'_>,
    command: Command,
    timeout: Duration,
) -> Result<Finished, Error> {
    Run {
        checkouts,
        timeout,
        stop_signals: &[Signal::SIGINT, Signal::SIGTERM],
    }
    .execute(command)
}

/// The circumstances of one run.
struct Run<'a> {
    checkouts: &'a Checkouts<'a>,
    timeout: Duration,
    /// A server is sent these in turn, once its load has ended.
    stop_signals: &'a [Signal],
}

impl Run<'_> {
    /// Runs the command as a server if the recipe has a load, and else to its end. No process is
    /// left afterwards, so that one run cannot slow the next down.
    fn execute(&self, command: Command) -> Result<Finished, Error> {
        let outcome = match &self.checkouts.recipe.load {
            Some(load) => self.serve(command, load),
            None => self.start(command, Task::Workload).and_then(|process| {
                process
                    .finish(self.timeout)
                    .map_err(|failure| Task::Workload.failed(failure))
            }),
        };
        kill_strays();
        outcome
    }

    /// Starts a server, drives it with the load, and stops it. The wall time and the output are the
    /// load's, and the resources are the server's, also if the load fails. A server that ends by
    /// itself is the error, since that would explain any failure of the load.
    fn serve(&self, command: Command, load: &str) -> Result<Finished, Error> {
        let mut server = self.start_server(command)?;
        let loaded = self.run_shell(load);
        if let Some(ending) = server.wait(Duration::ZERO) {
            return Err(ended_too_early(server, ending));
        }

        let served = server.stop(self.stop_signals);
        let with_time_of = |load: &Usage| Usage {
            wall: load.wall,
            ..served
        };
        match loaded {
            Ok(load) => Ok(Finished {
                usage: with_time_of(&load.usage),
                ..load
            }),
            Err(load) => Err(Task::Load.failed(Failure {
                usage: Box::new(with_time_of(&load.usage)),
                ..load
            })),
        }
    }

    /// Starts a server, and waits until the recipe's `ready` command succeeds, if it has one. It
    /// fails if that succeeds before the start, or if the server ends or is not ready in time.
    fn start_server(&self, command: Command) -> Result<Process, Error> {
        let Some(ready) = &self.checkouts.recipe.ready else {
            return self.start(command, Task::Server);
        };
        // Otherwise the load would measure some other server, which is the same on both sides.
        if self.run_shell(ready).is_ok() {
            return Err(Error::ReadyTooEarly);
        }

        let started = Instant::now();
        let mut server = self.start(command, Task::Server)?;
        while let Err(refusal) = self.run_shell(ready) {
            if started.elapsed() > self.timeout {
                let mut failure = server.fail(Ending::NotReady(self.timeout));
                failure.output += &refusal.output;
                return Err(Task::Server.failed(failure));
            }
            if is_interrupted() {
                return Err(Task::Server.failed(server.fail(Ending::Interrupted)));
            }
            if let Some(ending) = server.wait(BETWEEN_PROBES) {
                return Err(ended_too_early(server, ending));
            }
        }
        Ok(server)
    }

    /// Starts a command in the checkout, with the user's standard input.
    fn start(&self, command: Command, task: Task) -> Result<Process, Error> {
        let input = self.checkouts.input.rewound()?;
        Process::start(&mut self.checkouts.in_checkout(command), input)
            .map_err(|failure| task.failed(failure))
    }

    /// Runs a line of shell in the checkout, to its end.
    fn run_shell(&self, line: &str) -> Result<Finished, Failure> {
        Process::run(&mut self.checkouts.in_checkout(shell(line)), self.timeout)
    }
}

/// Makes the error for a server that ended before hotdiff stopped it, even with success.
fn ended_too_early(server: Process, ending: Ending) -> Error {
    Task::Server.failed(server.fail(Ending::TooEarly(Box::new(ending))))
}
