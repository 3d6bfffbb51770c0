//! One run of the workload, or of a server under its load.

use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::Error;
use crate::bench::Bench;
use crate::process::{Failure, Process, children_cpu, kill_strays, shell};

const BETWEEN_PROBES: Duration = Duration::from_millis(20);

/// Nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Took {
    pub wall: f64,
    pub cpu: f64,
}

/// Runs the recipe's command in the tree that is in use.
pub(crate) fn time(bench: &Bench<'_>, timeout: Duration) -> Result<Took, Error> {
    let mut words = bench.recipe.command.iter();
    let mut command = Command::new(words.next().map_or("", String::as_str));
    command.args(words);
    run(bench, command, &[Signal::SIGTERM], timeout)
}

/// The same with a command that wraps it in a recorder. Those save their profile on an interrupt.
pub(crate) fn record(
    bench: &Bench<'_>,
    command: Command,
    timeout: Duration,
) -> Result<Took, Error> {
    run(bench, command, &[Signal::SIGINT, Signal::SIGTERM], timeout)
}

fn run(
    bench: &Bench<'_>,
    command: Command,
    stop: &[Signal],
    timeout: Duration,
) -> Result<Took, Error> {
    let took = drive(bench, command, stop, timeout);
    kill_strays();
    took
}

fn drive(
    bench: &Bench<'_>,
    command: Command,
    stop: &[Signal],
    timeout: Duration,
) -> Result<Took, Error> {
    let took = |wall: Duration, cpu: Duration| Took {
        wall: wall.as_nanos() as f64,
        cpu: (children_cpu() - cpu).as_nanos() as f64,
    };
    let start = |command| Process::start(&mut bench.in_tree(command));
    let Some(load) = &bench.recipe.load else {
        let cpu = children_cpu();
        let wall = start(command)
            .and_then(|it| it.finish(timeout))
            .map_err(failed("the workload", RUN_ADVICE))?;
        return Ok(took(wall, cpu));
    };
    let is_ready = || bench.recipe.ready.as_ref().map(|ready| start(shell(ready))?.finish(timeout));
    if let Some(Ok(_)) = is_ready() {
        let early = Failure {
            how: "succeeds before the server is started".to_owned(),
            output: String::new(),
        };
        return Err(failed("--ready", "stop the other server that answers, or use another port")(
            early,
        ));
    }
    let (started, down) = (Instant::now(), failed("the server", RUN_ADVICE));
    let mut server = start(command).map_err(&down)?;
    while let Some(Err(probe)) = is_ready() {
        if started.elapsed() > timeout {
            let mut late =
                server.failure(format!("was not ready within {} s", timeout.as_secs_f64()));
            late.output += &probe.output;
            return Err(down(late));
        }
        server.keeps_running(BETWEEN_PROBES).map_err(&down)?;
    }
    let wall = start(shell(load)).and_then(|it| it.finish(timeout));
    server.keeps_running(Duration::ZERO).map_err(&down)?;
    let wall = wall.map_err(failed("the load", RUN_ADVICE))?;
    // A process's time is added when it is waited for, so this leaves out the load's.
    let cpu = children_cpu();
    server.stop(stop);
    Ok(took(wall, cpu))
}

const RUN_ADVICE: &str =
    "it must succeed on both sides within --timeout; --copy brings files that git does not track";

pub(crate) fn failed(what: &str, advice: &'static str) -> impl Fn(Failure) -> Error {
    move |Failure { how, output }| Error::Failed { what: what.to_owned(), how, advice, output }
}
