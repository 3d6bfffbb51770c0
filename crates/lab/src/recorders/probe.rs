//! Finds out whether a profiler works here, and why not, before anything is built.

use std::path::Path;
use std::time::Duration;

use hotdiff_schema::Resource;

use super::{Kind, Profiler, Request, Target, wall_clock};
use crate::Error;
use crate::process::{Ending, Process};

const PARANOID_SETTING: &str = "/proc/sys/kernel/perf_event_paranoid";
/// Recording `true` takes a moment, so a profiler that needs this long has hung.
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
/// A line of no more bytes than this is a heading, such as perf's `Error:`, and not the cause.
const LONGEST_HEADING: usize = 8;

/// Why a recorder cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("{program} is not installed ({install})")]
    NotInstalled {
        program: String,
        install: &'static str,
    },
    #[error(
        "{program} needs kernel.perf_event_paranoid at {most} or less, and it is {level} \
         (`sudo sysctl kernel.perf_event_paranoid={most}` sets it)"
    )]
    Forbidden {
        program: String,
        most: i32,
        level: i32,
    },
    #[error("{program} says \"{message}\" (a container must allow perf_event_open)")]
    Refused { program: String, message: String },
    #[error("{program} {ending}")]
    FailedSilently { program: String, ending: Ending },
    #[error(
        "this system does not let hotdiff trace the programs that it starts (a container must \
         allow ptrace, and kernel.yama.ptrace_scope must be 0 or 1)"
    )]
    MayNotTrace,
    #[error("{0} cannot record this resource")]
    OtherResource(String),
    #[error("this one has no {{pid}}, which --pid needs")]
    CannotAttach,
    #[error("`none` records nothing")]
    NoneWanted,
}

/// Returns the first of these profilers that works, if any does, and the obstacles of those before
/// it. Each obstacle is listed once, since several of the profilers may be the same program.
pub(super) fn first_that_works(
    candidates: impl IntoIterator<Item = &'static Profiler>,
) -> Result<(Option<&'static Profiler>, Vec<Obstacle>), Error> {
    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let mut obstacles = Vec::new();
    let working = candidates.into_iter().find(|profiler| {
        let found = obstacle(profiler, &folder.path().join(profiler.name));
        found.map(|found| obstacles.push(found)).is_none()
    });

    obstacles.dedup_by_key(|obstacle| obstacle.to_string());
    Ok((working, obstacles))
}

/// Joins some obstacles into one clause.
pub(crate) fn listed(obstacles: &[Obstacle]) -> String {
    let clauses: Vec<_> = obstacles.iter().map(Obstacle::to_string).collect();
    clauses.join("; ")
}

/// Has a native profiler record the command `true` into `output`, and explains it if that fails.
/// Gives `None` if it works. A language's own profiler needs a program in that language, so it is
/// only checked to be installed.
fn obstacle(profiler: &'static Profiler, output: &Path) -> Option<Obstacle> {
    let (command, most, install) = match &profiler.kind {
        Kind::Native {
            command,
            most_paranoid,
            install,
        } => (command, *most_paranoid, *install),
        Kind::BuiltIn => return (!wall_clock::is_allowed()).then_some(Obstacle::MayNotTrace),
        Kind::Runtime(runtime) => {
            let missing = runtime.tool.as_ref().filter(|tool| !tool.is_installed())?;
            return Some(Obstacle::NotInstalled {
                program: missing.program.to_owned(),
                install: missing.install,
            });
        }
    };
    let target = Target::Command(vec!["true".to_owned()]);
    let mut command = command(&Request::new(&target, output, Resource::Cpu));
    command.env(super::DEBUG_SERVERS, "");
    let failure = Process::run(&mut command, PROBE_TIMEOUT).err()?;

    let program = command.get_program().to_string_lossy().into_owned();
    let message = failure
        .output
        .lines()
        .find(|line| line.len() > LONGEST_HEADING);
    Some(match (failure.ending, message, paranoid_level()) {
        (Ending::NotStarted { .. }, ..) => Obstacle::NotInstalled { program, install },
        (ending, None, _) => Obstacle::FailedSilently { program, ending },
        (_, _, Some(level)) if level > most => Obstacle::Forbidden {
            program,
            most,
            level,
        },
        (_, Some(message), _) => Obstacle::Refused {
            program,
            message: message.trim().to_owned(),
        },
    })
}

/// Reads how strictly Linux limits profiling by users without privileges. Higher is stricter.
fn paranoid_level() -> Option<i32> {
    std::fs::read_to_string(PARANOID_SETTING)
        .ok()?
        .trim()
        .parse()
        .ok()
}
