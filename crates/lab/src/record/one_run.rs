//! Records one run of an experiment's workload, and checks that its profile can be trusted.
//!
//! The sides are the two builds that are compared, and the trial is a third, such as a revert. The
//! lead is the metric of the timed runs that shows the regression, and may be a benchmark's.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use hotdiff_engine::{ReadSettings, Run};
use hotdiff_profile::ReadError;
use hotdiff_schema::{Resource, Side, Timing, Warning};

use super::per_operation;
use crate::checkouts::Slot;
use crate::error::Task;
use crate::lab::Lab;
use crate::process::{Ending, last_lines, tail};
use crate::recorders::{Chosen, Request, USUAL_BYTES_PER_SAMPLE};
use crate::{Error, Recorder, Target, harnesses, workload};

/// A warning quotes this many lines, because the recorder's own may follow the workload's.
const LINES_SHOWN: usize = 6;
/// With this many samples a recording, sampling moves its total by under 3%.
const WANTED_SAMPLES: f64 = 1500.0;
/// The rate stays between these, so that sampling is neither coarse nor a load of its own.
const LOWEST_RATE: f64 = 49.0;
const HIGHEST_RATE: f64 = 2999.0;

/// Why a run gave no profile.
pub(super) enum Setback {
    /// The recorder took no sample of it.
    NoSamples,
    /// It would mislead, for this reason.
    Misleading(Box<Warning>),
    Failed(Error),
}

/// How a run under a recorder went.
struct Recorded {
    /// The end of what the workload and the recorder printed.
    output: String,
    /// Whether the exit status shows that the workload failed.
    has_failed: bool,
    took: Duration,
}

impl From<Warning> for Setback {
    fn from(reason: Warning) -> Self {
        Self::Misleading(Box::new(reason))
    }
}

impl From<Error> for Setback {
    fn from(cause: Error) -> Self {
        Self::Failed(cause)
    }
}

impl Lab<'_> {
    /// Records the build in one checkout. If the lead is a benchmark, the profile is that of one of
    /// its operations.
    pub(super) fn record_once(
        &mut self,
        chosen: &Chosen,
        slot: Slot,
        timing: &Timing,
    ) -> Result<Run, Setback> {
        self.checkouts.switch_to(slot)?;
        let benchmark = timing.lead_key().strip_prefix(Timing::BENCHMARK);

        let target = Target::Command(self.checkouts.command().to_vec());
        let raw = self.session.work().join("recording");
        let request = request_for(Request::new(&target, &raw, chosen.resource), timing);
        let recorded = self.run_recorder(&chosen.recorder, &request)?;

        // A trial has no timed runs to be held against. It is only recorded if it is as fast as the
        // before side.
        let side = match slot {
            Slot::Side(side) => self.check_whole(&recorded, side, timing).map(|()| side)?,
            Slot::Trial => Side::Before,
        };
        let run = read_fresh(&chosen.recorder, &request)?;
        let Some(name) = benchmark else {
            return Ok(run);
        };

        let is_alone = harnesses::read(&recorded.output).len() == 1;
        let nanoseconds = timing.lead().means()[side];
        let mut is_scaled = false;
        let run = run.edited(|profile| {
            is_scaled = per_operation::scale(profile, name, is_alone, nanoseconds)
        });
        let mixed = || {
            Setback::from(Warning::BenchmarksMixed {
                slowest: name.to_owned(),
            })
        };
        is_scaled.then_some(run).ok_or_else(mixed)
    }

    /// Runs a recorder, after removing what the last one left. Some report a failure after they
    /// have saved, so that is an error only if there is no profile.
    fn run_recorder(&self, recorder: &Recorder, request: &Request<'_>) -> Result<Recorded, Error> {
        discard(request.output);
        discard(&request.folder_of_programs());

        let started = Instant::now();
        let run = |command: Command| workload::record(&self.checkouts, command, self.plan.timeout);
        let (output, has_failed) = match recorder.record(request, run) {
            Ok(run) => (tail(&run.output), false),
            Err(Error::Failed { failure, .. }) => match failure.ending {
                Ending::Exited(_) if request.output.exists() => {
                    (failure.output, recorder.passes_status_on())
                }
                _ => return Err(Task::Recorder.failed(*failure)),
            },
            Err(other) => return Err(other),
        };
        Ok(Recorded {
            output,
            has_failed,
            took: started.elapsed(),
        })
    }

    /// Checks that a side did its work under the recorder, since its profile would otherwise show a
    /// crash as a speed-up. Some recorders hide a failure, so its time and its output count too.
    fn check_whole(&self, recorded: &Recorded, side: Side, timing: &Timing) -> Result<(), Setback> {
        let Recorded {
            output,
            has_failed,
            took,
        } = recorded;
        let has_reached_end = match timing.lead_key().strip_prefix(Timing::BENCHMARK) {
            Some(name) => harnesses::read(output).contains_key(name),
            None => !is_too_short(*took, side, timing) && self.expected[side].is_reached_by(output),
        };
        if has_reached_end && !has_failed {
            return Ok(());
        }

        let lines = last_lines(output, LINES_SHOWN).into_iter();
        let last_lines = lines.map(|line| line.trim().to_owned()).collect();
        Err(Setback::from(Warning::FailsUnderRecorder {
            side,
            last_lines,
        }))
    }
}

/// Reads a recording that was just made, while its binaries are still where it ran them.
fn read_fresh(recorder: &Recorder, request: &Request<'_>) -> Result<Run, Setback> {
    use hotdiff_engine::Error::{NothingRecorded, Profile};

    let reading = ReadSettings {
        is_fresh: true,
        ..ReadSettings::default()
    };
    match recorder.read(request, &reading) {
        Ok(run) if run.has_samples() => Ok(run),
        Ok(_)
        | Err(
            NothingRecorded
            | Profile {
                cause: ReadError::NoSamples(_),
                ..
            },
        ) => Err(Setback::NoSamples),
        Err(other) => Err(Setback::Failed(other.into())),
    }
}

/// Removes the last recording, which is a file or a folder, so that it is not taken for the next.
fn discard(path: &Path) {
    _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path));
}

/// Sets the rates of a request so that the before side, which is the smaller, gets enough samples.
/// Both sides get the same.
fn request_for<'a>(usual: Request<'a>, timing: &Timing) -> Request<'a> {
    let clock = if usual.resource == Resource::Waiting {
        timing.wall()
    } else {
        timing.cpu()
    };
    let peak = timing
        .metrics
        .get(Timing::MEMORY)
        .map_or(0.0, |memory| memory.means().before);
    Request {
        rate: sampling_rate(clock.means().before),
        bytes_per_sample: USUAL_BYTES_PER_SAMPLE.max((peak / WANTED_SAMPLES) as u64),
        ..usual
    }
}

/// Tells whether a recorded run ended too soon to have done its work. No whole run takes under half
/// of the least wall time or CPU time that its side has shown.
fn is_too_short(took: Duration, side: Side, timing: &Timing) -> bool {
    let readings = timing
        .clocks()
        .into_iter()
        .flat_map(|clock| &clock.runs[side]);
    (took.as_nanos() as f64) < readings.copied().fold(f64::MAX, f64::min) / 2.0
}

/// Chooses how many samples a second give a run of this length enough of them. The last bit
/// is set to make the rate odd, so that it does not fall into step with a timer.
fn sampling_rate(nanoseconds: f64) -> u32 {
    (WANTED_SAMPLES * 1e9 / nanoseconds).clamp(LOWEST_RATE, HIGHEST_RATE) as u32 | 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shorter_runs_are_sampled_faster_within_bounds() {
        assert_eq!([0.0, 3e9, 1e12].map(sampling_rate), [2999, 501, 49]);
    }
}
