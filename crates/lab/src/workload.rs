//! One run of the workload, or of a server under its load.

use std::fs::File;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::bench::Bench;
use crate::process::{Failure, Finished, Process, children_cpu, kill_strays, shell};
use crate::{Ending, Error};

const BETWEEN_PROBES: Duration = Duration::from_millis(20);
const RUN_ADVICE: &str =
    "it must succeed on both sides within --timeout; --copy brings files that git does not track";

/// How long a run took, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Took {
    pub wall: f64,
    pub cpu: f64,
}

/// A run that succeeded.
pub(crate) struct Run {
    pub took: Took,
    /// What the workload printed. For a server, what its load printed.
    pub output: File,
}

impl Took {
    /// `cpu_before` is what [`children_cpu`] said before the run.
    pub fn since(cpu_before: Duration, wall: Duration) -> Self {
        Self {
            wall: wall.as_nanos() as f64,
            cpu: (children_cpu() - cpu_before).as_nanos() as f64,
        }
    }
}

/// The recipe's command.
pub(crate) fn command(bench: &Bench<'_>) -> Command {
    let mut words = bench.recipe.command.iter();
    let mut command = Command::new(words.next().map_or("", String::as_str));
    command.args(words);
    command
}

/// Runs a command in the tree that is in use.
pub(crate) fn time(bench: &Bench<'_>, command: Command, timeout: Duration) -> Result<Run, Error> {
    run(bench, command, &[Signal::SIGTERM], timeout)
}

/// The same for a command that wraps it in a recorder. Those save their profile on an interrupt.
pub(crate) fn record(bench: &Bench<'_>, command: Command, timeout: Duration) -> Result<Run, Error> {
    run(bench, command, &[Signal::SIGINT, Signal::SIGTERM], timeout)
}

pub(crate) fn failed(what: &str, advice: &'static str) -> impl Fn(Failure) -> Error {
    move |Failure { how, output }| Error::Failed {
        what: what.to_owned(),
        how,
        advice,
        output,
    }
}

fn run(
    bench: &Bench<'_>,
    command: Command,
    stop: &[Signal],
    timeout: Duration,
) -> Result<Run, Error> {
    let run = match &bench.recipe.load {
        Some(load) => serve(bench, command, load, stop, timeout),
        None => run_to_the_end(bench, command, timeout),
    };
    kill_strays();
    run
}

fn run_to_the_end(bench: &Bench<'_>, command: Command, timeout: Duration) -> Result<Run, Error> {
    let input = bench.input.rewound()?;
    let cpu_before = children_cpu();
    let Finished { wall, output } = Process::start_reading(&mut bench.in_tree(command), input)
        .and_then(|process| process.finish(timeout))
        .map_err(failed("the workload", RUN_ADVICE))?;
    Ok(Run {
        took: Took::since(cpu_before, wall),
        output,
    })
}

fn serve(
    bench: &Bench<'_>,
    command: Command,
    load: &str,
    stop: &[Signal],
    timeout: Duration,
) -> Result<Run, Error> {
    let run_shell = |line: &str| Process::start(&mut bench.in_tree(shell(line)))?.finish(timeout);
    let probe = || bench.recipe.ready.as_deref().map(run_shell);
    if let Some(Ok(_)) = probe() {
        let how = Ending::Other("succeeds before the server is started".to_owned());
        let advice = "stop the other server that answers, or use another port";
        return Err(failed("--ready", advice)(Failure {
            how,
            output: String::new(),
        }));
    }

    let (started, down) = (Instant::now(), failed("the server", RUN_ADVICE));
    let server = Process::start_reading(&mut bench.in_tree(command), bench.input.rewound()?)
        .map_err(&down)?;
    while let Some(Err(refusal)) = probe() {
        if started.elapsed() > timeout {
            let how = Ending::Other(format!("was not ready within {} s", timeout.as_secs_f64()));
            let mut late = server.failure(how);
            late.output += &refusal.output;
            return Err(down(late));
        }
        server.keeps_running(BETWEEN_PROBES).map_err(&down)?;
    }

    let loaded = run_shell(load);
    server.keeps_running(Duration::ZERO).map_err(&down)?;
    let Finished { wall, output } = loaded.map_err(failed("the load", RUN_ADVICE))?;

    // A process's time is added when it is waited for, so this leaves out the load's.
    let cpu_before = children_cpu();
    server.stop(stop);
    Ok(Run {
        took: Took::since(cpu_before, wall),
        output,
    })
}
