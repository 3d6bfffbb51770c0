//! Finds out whether a profiler works here, and why not, before anything is built.

use std::path::Path;
use std::time::Duration;

use super::{Kind, Profiler, Recorder, Request, Target, USUAL_RATE};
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
    #[error("this one has no {{pid}}, which --pid needs")]
    CannotAttach,
    #[error("`none` records nothing")]
    NoneWanted,
}

/// Returns the first of these profilers that works. The error has each obstacle once, since
/// several of them may be the same program.
pub(super) fn first_that_works(
    candidates: &[&'static Profiler],
) -> Result<&'static Profiler, Error> {
    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let mut obstacles = Vec::new();
    for profiler in candidates {
        match obstacle(profiler, &folder.path().join(profiler.name)) {
            None => return Ok(profiler),
            Some(obstacle) => obstacles.push(obstacle),
        }
    }

    obstacles.dedup_by_key(|obstacle| obstacle.to_string());
    Err(Error::NoRecorder(obstacles))
}

/// Has a native profiler record the command `true` into `output`, and explains it if that fails.
/// Gives `None` if it works. A language's own profiler needs a program in that language, so it is
/// only checked to be installed.
fn obstacle(profiler: &'static Profiler, output: &Path) -> Option<Obstacle> {
    let (most, install) = match &profiler.kind {
        Kind::Native {
            most_paranoid,
            install,
            ..
        } => (*most_paranoid, *install),
        Kind::Runtime(runtime) => {
            let missing = runtime.tool.as_ref().filter(|tool| !tool.is_installed())?;
            return Some(Obstacle::NotInstalled {
                program: missing.program.to_owned(),
                install: missing.install,
            });
        }
    };
    let target = Target::Command(vec!["true".to_owned()]);
    let request = Request {
        target: &target,
        output,
        rate: USUAL_RATE,
    };
    let mut command = Recorder::Known(profiler).command(&request);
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
