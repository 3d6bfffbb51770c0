//! Makes profiles that stand alone, with their symbols resolved: one for `hotdiff record`, and
//! several of each side for `hotdiff run`.

mod one_run;
mod per_operation;
mod sides;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitStatus};

use hotdiff_engine::{ReadSettings, Run};
use hotdiff_git::Repository;
use hotdiff_profile::Profile;
use hotdiff_schema::{Flaw, ReadWarning, Resource, Warning};
use nix::sys::signal::{SigSet, Signal};

pub(crate) use self::sides::Recordings;
use crate::error::Task;
use crate::process::{Ending, Failure};
use crate::recorders::{Chosen, Obstacle, Request, Workload};
use crate::{Error, RecorderChoice, Target};

/// A shell reports an interrupt as 130 and a request to stop as 143. Both are how a server ends.
const NORMAL_STATUSES: [i32; 3] = [0, 130, 143];

/// Records a resource of a command or a running process in the current folder, with the user's terminal. Returns
/// the profile and its warnings. The profile notes the command, its variables and the commit, so
/// that a later comparison can tell whether two were made alike. A command that fails gives only a
/// warning, as long as a profile was saved.
pub fn record(
    choice: &RecorderChoice,
    target: &Target,
    wanted: Resource,
    reading: &ReadSettings,
) -> Result<(Profile, Vec<Warning>), Error> {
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
    let Chosen {
        recorder,
        resource,
        advice,
    } = choice
        .for_workload(workload, wanted)?
        .ok_or(Error::NoRecorder(vec![Obstacle::NoneWanted]))?;
    if resource != wanted && wanted != Resource::Cpu {
        return Err(Error::NoRecorder(vec![Obstacle::OtherResource(
            recorder.name().to_owned(),
        )]));
    }
    if matches!(target, Target::Process { .. }) && !recorder.can_attach() {
        return Err(Error::NoRecorder(vec![Obstacle::CannotAttach]));
    }

    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let raw = folder.path().join("profile");
    let request = Request::new(target, &raw, resource);
    let status = recorder
        .record(&request, run_in_terminal)
        .and_then(|status| {
            has_saved(&raw)
                .then_some(status)
                .ok_or(Failure::new(Ending::SavedNothing(status)))
        })
        .map_err(|failure| Task::VisibleRecorder.failed(failure))?;

    // An ordinary recording keeps all of its metrics, for `--metric` to choose from.
    let run = match resource {
        Resource::Cpu => Run::read_recording(&raw, reading)?,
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

fn has_saved(profile: &Path) -> bool {
    profile.metadata().is_ok_and(|metadata| metadata.len() > 0)
}
