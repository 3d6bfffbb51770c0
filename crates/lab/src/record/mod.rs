//! Makes profiles that stand alone, with their symbols resolved: one for `hotdiff record`, and
//! several of each side for `hotdiff run`.

mod one_run;
mod per_operation;
mod sides;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitStatus};

use hotdiff_engine::ReadSettings;
use hotdiff_git::Repository;
use hotdiff_profile::Profile;
use hotdiff_schema::{Flaw, ReadWarning, Resource, Warning};
use nix::sys::signal::{SigSet, Signal};

pub(crate) use self::sides::Recordings;
use crate::error::Task;
use crate::process::{Ending, Failure};
use crate::recorders::{Chosen, Obstacle, Request, Workload, advice_after};
use crate::{Error, RecorderChoice, Target};

/// A shell reports an interrupt as 130 and a request to stop as 143. Both are how a server ends.
const NORMAL_STATUSES: [i32; 3] = [0, 130, 143];

/// Records one resource of a command or of a running process, in the current folder and with the
/// user's terminal. Returns the profile and its warnings. The profile notes the command, its
/// variables and the commit, so that a later comparison can tell whether two were made alike. A
/// command that fails gives only a warning, as long as a profile was saved.
pub fn record(
    choice: &RecorderChoice,
    target: &Target,
    wanted: Resource,
    reading: &ReadSettings,
) -> Result<(Profile, Vec<Warning>), Error> {
    let Chosen {
        recorder,
        resource,
        advice,
    } = recorder_for(choice, target, wanted)?;
    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let raw = folder.path().join("profile");
    let request = Request::new(target, &raw, resource);
    let status = recorder
        .record(&request, run_in_terminal)
        .map_err(|failure| Task::VisibleRecorder.failed(failure))?;
    if raw.metadata().map_or(0, |metadata| metadata.len()) == 0 {
        return Err(Task::VisibleRecorder.failed(Failure::new(Ending::SavedNothing(status))));
    }

    // An ordinary recording keeps all of its metrics, for `--metric` to choose from.
    let run = match resource {
        Resource::Cpu => recorder.read_all_metrics(&request, reading)?,
        _ => recorder.read(&request, reading)?,
    };
    let mut flaws = run.flaws();
    let mut profile = run.into_profile();
    if let Some(status) = status
        .code()
        .filter(|status| !NORMAL_STATUSES.contains(status))
    {
        flaws.push(Flaw::Read(ReadWarning::CommandFailed { status }));
        // A failure that is stored in the profile bars a pass later, so it must be the workload's.
        if recorder.passes_status_on() {
            profile.warnings.push(ReadWarning::CommandFailed { status });
        }
    }

    let is_own_choice = matches!((choice, target), (RecorderChoice::Any, Target::Command(_)));
    let advice = advice.or_else(|| advice_after(&profile).filter(|_| is_own_choice));

    if let Target::Command(words) = target {
        profile.capture.command = Some(words.clone());
        profile.capture.variables = variables::named_by(words);
    }
    profile.capture.revision = Repository::isolated(Path::new(".")).checked_out();
    Ok((
        profile,
        flaws
            .into_iter()
            .map(|flaw| Warning::Flawed { runs: None, flaw })
            .chain(advice)
            .collect(),
    ))
}

/// Chooses the recorder by the target's command. It fails if that one cannot record what is asked.
fn recorder_for(
    choice: &RecorderChoice,
    target: &Target,
    wanted: Resource,
) -> Result<Chosen, Error> {
    let command = match target {
        Target::Command(words) => &words[..],
        Target::Process { .. } => &[],
    };
    choice.check()?;
    let workload = Workload {
        command,
        cpu_by_program: &BTreeMap::new(),
        changed: &[],
    };

    let obstacle = match choice.for_workload(workload, wanted)? {
        None => Obstacle::NoneWanted,
        // CPU time is only the default, so a recorder of something else may record that.
        Some(chosen) if chosen.resource != wanted && wanted != Resource::Cpu => {
            Obstacle::OtherResource(chosen.recorder.name().to_owned())
        }
        Some(chosen) if command.is_empty() && !chosen.recorder.can_attach() => {
            Obstacle::CannotAttach
        }
        Some(chosen) => return Ok(chosen),
    };
    Err(Error::NoRecorder(vec![obstacle]))
}

/// Runs a recorder with the user's own input and output.
fn run_in_terminal(mut command: Command) -> Result<ExitStatus, Failure> {
    let mut child = command
        .spawn()
        .map_err(|cause| Failure::to_start(&command, cause))?;
    // Ctrl-C is for the recorder, which then saves what it has.
    _ = SigSet::from(Signal::SIGINT).thread_block();
    child
        .wait()
        .map_err(|cause| Failure::new(Ending::Lost(cause.kind())))
}
