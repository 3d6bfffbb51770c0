//! Records both sides of an experiment, and keeps the profiles and the binaries with the session.
//!
//! The sides are the two commits that are compared, `before` and `after`. The workload is the
//! command that is timed on them, and a recorder is the profiler that runs it here. The trial is a
//! third build, with some changes reverted.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use hotdiff_engine::{ReadSettings, Run};
use hotdiff_profile::{Profile, ReadError};
use hotdiff_schema::{Pair, Side, Step, Timing, Warning};

use crate::checkouts::{self, Slot};
use crate::error::Task;
use crate::lab::Lab;
use crate::process::{Ending, last_lines, tail};
use crate::recorders::{Request, Workload};
use crate::{Error, Recorder, Target, workload};

/// Three recordings a side are the fewest that show how much they differ among themselves.
const RECORDINGS: usize = 3;
/// A warning quotes this many lines, because the recorder's own may follow the workload's.
const LINES_SHOWN: usize = 6;
/// With this many samples a recording, sampling moves its total by under 3%.
const WANTED_SAMPLES: f64 = 1500.0;
/// The rate stays between these, so that sampling is neither coarse nor a load of its own.
const LOWEST_RATE: f64 = 49.0;
const HIGHEST_RATE: f64 = 2999.0;

/// The outcome of recording both sides.
pub(crate) enum Recordings {
    /// Each side has its profiles, which are also saved in the session's folder. The advice says
    /// how to get better ones.
    Made {
        runs: Pair<Vec<Run>>,
        advice: Option<Warning>,
    },
    /// The profiles would mislead, or could not be made, for this reason.
    Unusable(Warning),
    /// The user asked for no recorder.
    NotWanted,
}

impl Lab<'_> {
    /// Records each side several times, in turns, so that a drifting machine affects both alike.
    /// Both must be built and timed. All recordings are given up if the workload fails in one, or
    /// if one has no samples.
    pub fn record_sides(&mut self, timing: &Timing) -> Result<Recordings, Error> {
        // An after side that was stopped at its time limit would not finish under a recorder
        // either.
        if self.warm_ups.after.was_stopped {
            return Ok(Recordings::Unusable(Warning::AfterSideStopped));
        }
        let recorded = match self.recorder() {
            Ok((None, _)) => return Ok(Recordings::NotWanted),
            Ok((Some(recorder), advice)) => self.record_each(&recorder, advice, timing),
            Err(cause) => Err(cause),
        };

        // The timing has settled the verdict, and a profiler that fails must not cost it.
        match recorded {
            Err(cause) if self.reason_to_stop().is_none() => {
                Ok(Recordings::Unusable(Warning::NotRecorded {
                    cause: cause.to_string(),
                }))
            }
            other => other,
        }
    }

    /// Chooses the recorder by what the after side ran when it was warmed up. It comes with any
    /// advice about a better one.
    fn recorder(&self) -> Result<(Option<Recorder>, Option<Warning>), Error> {
        let Pair { before, after } = &self.sides;
        self.plan.recorder.for_workload(Workload {
            command: &self.plan.recipe.command,
            cpu_by_program: &self.warm_ups.after.used.cpu_by_program(),
            changed: &self
                .checkouts
                .scratch
                .repository()
                .changed_paths(before, after)?,
        })
    }

    /// Makes all the recordings of both sides with one recorder.
    fn record_each(
        &mut self,
        recorder: &Recorder,
        advice: Option<Warning>,
        timing: &Timing,
    ) -> Result<Recordings, Error> {
        let target = Target::Command(self.plan.recipe.command.clone());
        let raw = self.session.work().join("recording");
        // Both sides get one rate. The before side is the faster, and so the one to lack samples.
        let rate = sampling_rate(timing.cpu().means().before);
        let request = Request {
            target: &target,
            output: &raw,
            rate,
        };

        let mut runs = Pair::<Vec<Run>>::default();
        for number in 1..=RECORDINGS {
            for side in Side::BOTH {
                self.step(Step::Recording {
                    side,
                    number,
                    count: RECORDINGS,
                });
                self.checkouts.switch_to(Slot::Side(side))?;
                if let Some(warning) = self.record_once(recorder, &request, side, timing)? {
                    return Ok(Recordings::Unusable(warning));
                }

                let run = match read_fresh(&raw) {
                    Err(
                        hotdiff_engine::Error::Profile {
                            cause: ReadError::NoSamples(_),
                            ..
                        }
                        | hotdiff_engine::Error::NothingRecorded,
                    ) => {
                        return Ok(Recordings::Unusable(Warning::NoSamples));
                    }
                    read => read?,
                };
                runs[side].push(self.keep(run, side, number)?);
            }
        }
        Ok(Recordings::Made { runs, advice })
    }

    /// Records the trial once, at the rate that the sides were recorded at, so that its profile can
    /// be compared with theirs. Gives `None` if that fails, since it is only a further check of a
    /// revert that has been timed already.
    pub fn record_trial(&mut self, timing: &Timing) -> Option<Run> {
        let recorder = self.recorder().ok()?.0?;
        self.step(Step::RecordingRevert);
        self.checkouts.switch_to(Slot::Trial).ok()?;

        let request = Request {
            target: &Target::Command(self.plan.recipe.command.clone()),
            output: &self.session.work().join("recording"),
            rate: sampling_rate(timing.cpu().means().before),
        };
        discard(request.output);
        self.run_recorder(recorder.command(&request), request.output)
            .ok()?;
        read_fresh(request.output).ok()
    }

    /// Records one run, and returns a warning if the workload did not do its work under the
    /// recorder. Its profile would then show a crash as a speed-up.
    fn record_once(
        &self,
        recorder: &Recorder,
        request: &Request<'_>,
        side: Side,
        timing: &Timing,
    ) -> Result<Option<Warning>, Error> {
        discard(request.output);
        let started = Instant::now();
        let (output, has_succeeded) =
            self.run_recorder(recorder.command(request), request.output)?;
        let nanoseconds = started.elapsed().as_nanos() as f64;

        // Some recorders hide a workload's failure, so its time and its output are checked too. No
        // whole run takes under half of the least wall time or CPU time that its side has shown.
        let readings = timing
            .clocks()
            .into_iter()
            .flat_map(|clock| &clock.runs[side]);
        let is_too_short = nanoseconds < readings.copied().fold(f64::MAX, f64::min) / 2.0;
        let has_failed = !has_succeeded && recorder.passes_status_on();
        if !has_failed && !is_too_short && self.expected[side].is_reached_by(&output) {
            return Ok(None);
        }

        let lines = last_lines(&output, LINES_SHOWN)
            .into_iter()
            .map(|line| line.trim().to_owned());
        Ok(Some(Warning::FailsUnderRecorder {
            side,
            last_lines: lines.collect(),
        }))
    }

    /// Runs a recorder, and returns the end of its output and whether it exited with success. Some
    /// report a failure after they have saved, so that is an error only if there is no `profile`.
    fn run_recorder(&self, command: Command, profile: &Path) -> Result<(String, bool), Error> {
        match workload::record(&self.checkouts, command, self.plan.timeout) {
            Ok(run) => Ok((tail(&run.output), true)),
            Err(Error::Failed { failure, .. }) => match failure.ending {
                Ending::Exited(_) if profile.exists() => Ok((failure.output, false)),
                _ => Err(Task::Recorder.failed(*failure)),
            },
            Err(other) => Err(other),
        }
    }

    /// Saves a recording in the session's folder, with what was run and at which commit. Users can
    /// then look at it with other tools, or compare a build of their own with it.
    fn keep(&self, mut run: Run, side: Side, number: usize) -> Result<Run, Error> {
        // All recordings of a side ran the same binaries, so those are copied only once.
        if number == 1 {
            self.keep_binaries(&run.profile, side)?;
        }

        run.profile.capture.command = Some(self.plan.recipe.command.clone());
        run.profile.capture.revision = Some(self.sides[side].clone());
        Ok(run.save_as(
            self.folder_to_keep()
                .join(format!("{}-{number}.pb.gz", side.name())),
        )?)
    }

    /// Returns the folder for recordings and binaries. Those that a search makes of one commit are
    /// of no use afterwards, and must not replace the two sides' own.
    fn folder_to_keep(&self) -> PathBuf {
        // Only a search has an allowance of time, and `work` goes when the session ends.
        if self.allowance.is_some() {
            self.session.work()
        } else {
            self.session.path.clone()
        }
    }

    /// Copies the profile's binaries that lie in the checkout, which is deleted at the end.
    fn keep_binaries(&self, profile: &Profile, side: Side) -> Result<(), Error> {
        let kept = self.folder_to_keep().join("binaries").join(side.name());
        for (_, module) in profile.tree.modules() {
            let path = Path::new(&module.path);
            if let Ok(inside) = path.strip_prefix(self.checkouts.current())
                && path.is_file()
            {
                checkouts::copy(path, &kept.join(inside))?;
            }
        }
        Ok(())
    }
}

/// Removes the last recording, which is a file or a folder, so that it is not taken for the next.
fn discard(path: &Path) {
    _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path));
}

/// Reads a recording that was just made, while its binaries are still where it ran them.
fn read_fresh(path: &Path) -> Result<Run, hotdiff_engine::Error> {
    Run::read_recording(
        path,
        &ReadSettings {
            is_fresh: true,
            ..ReadSettings::default()
        },
    )
}

/// Chooses how many samples a second give a run of this much CPU time enough of them. The last bit
/// is set to make the rate odd, so that it does not fall into step with a timer.
fn sampling_rate(cpu_nanoseconds: f64) -> u32 {
    (WANTED_SAMPLES * 1e9 / cpu_nanoseconds).clamp(LOWEST_RATE, HIGHEST_RATE) as u32 | 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shorter_runs_are_sampled_faster_within_bounds() {
        assert_eq!([0.0, 3e9, 1e12].map(sampling_rate), [2999, 501, 49]);
    }
}
