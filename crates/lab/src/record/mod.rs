//! Makes profiles that stand alone, with their symbols resolved: one for `hotdiff record`, and
//! several of each side for `hotdiff run`.

mod sides;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitStatus};

use hotdiff_engine::{ReadSettings, Run};
use hotdiff_git::Repository;
use hotdiff_profile::Profile;
use hotdiff_schema::{Flaw, ReadWarning, Warning};
use nix::sys::signal::{SigSet, Signal};

pub(crate) use self::sides::Recordings;
use crate::error::Task;
use crate::process::{Ending, Failure};
use crate::recorders::{Obstacle, Request, USUAL_RATE, Workload};
use crate::{Error, RecorderChoice, Target};

/// A shell reports an interrupt as 130 and a request to stop as 143. Both are how a server ends.
const NORMAL_STATUSES: [i32; 3] = [0, 130, 143];

/// Records a command or a running process in the current folder, with the user's terminal. Returns
/// the profile and its warnings. The profile notes the command, its variables and the commit, so
/// that a later comparison can tell whether two were made alike. A command that fails gives only a
/// warning, as long as a profile was saved.
pub fn record(
    choice: &RecorderChoice,
    target: &Target,
    reading: &ReadSettings,
) -> Result<(Profile, Vec<Warning>), Error> {
    let command = match target {
        Target::Command(words) => &words[..],
        Target::Process { .. } => &[],
    };
    let (recorder, advice) = choice.for_workload(Workload {
        command,
        cpu_by_program: &BTreeMap::new(),
        changed: &[],
    })?;
    let recorder = recorder.ok_or(Error::NoRecorder(vec![Obstacle::NoneWanted]))?;
    if matches!(target, Target::Process { .. }) && !recorder.can_attach() {
        return Err(Error::NoRecorder(vec![Obstacle::CannotAttach]));
    }

    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let raw = folder.path().join("profile");
    let command = recorder.command(&Request {
        target,
        output: &raw,
        rate: USUAL_RATE,
    });
    let status =
        run_in_terminal(command, &raw).map_err(|failure| Task::VisibleRecorder.failed(failure))?;

    let run = Run::read_recording(&raw, reading)?;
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

/// Runs a recorder with the user's own input and output, and checks that it saved `profile`.
fn run_in_terminal(mut command: Command, profile: &Path) -> Result<ExitStatus, Failure> {
    let mut child = command
        .spawn()
        .map_err(|cause| Failure::to_start(&command, cause))?;
    // Ctrl-C is for the recorder, which then saves what it has. No other thread runs yet.
    _ = SigSet::from(Signal::SIGINT).thread_block();
    let status = child
        .wait()
        .map_err(|cause| Failure::new(Ending::Lost(cause.kind())))?;

    if profile.metadata().map_or(0, |metadata| metadata.len()) == 0 {
        return Err(Failure::new(Ending::SavedNothing(status)));
    }
    Ok(status)
}
