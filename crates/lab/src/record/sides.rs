//! Records both sides of an experiment, and keeps the profiles and the binaries with the session.
//!
//! The sides are the two commits that are compared, `before` and `after`. The workload is the
//! command that is timed on them, and a recorder is the profiler that runs it here. The trial is a
//! third build, with some changes reverted.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hotdiff_engine::Run;
use hotdiff_profile::{Profile, Weight};
use hotdiff_schema::{Pair, Resource, Side, Step, Timing, Warning};

use super::one_run::Setback;
use crate::Error;
use crate::checkouts::{self, Slot};
use crate::lab::Lab;
use crate::recorders::{Chosen, Workload};
use crate::timing::LARGE_REGRESSION;

/// Three recordings a side are the fewest that show how much they differ among themselves. Counts
/// of instructions hardly differ, so of those one will do.
const RECORDINGS: usize = 3;
/// A short workload is recorded again until its after side has this many samples. A line with a
/// tenth of them is then known to about a fifth.
const FEWEST_SAMPLES: f64 = 300.0;
/// That ends at this many recordings a side, or once recording has taken this long.
const MOST_RECORDINGS: usize = 12;
const TIME_FOR_MORE_SAMPLES: Duration = Duration::from_secs(15);
/// With this many samples a side, a line that holds a tenth of a large regression stands out by
/// about five standard errors.
const ENOUGH_SAMPLES: f64 = 600.0;
/// Recordings agree with the timed runs if their ratio is within this factor of those runs' own.
const AGREEMENT: f64 = 1.15;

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
    /// if a side has no samples in any.
    pub fn record_sides(&mut self, timing: &Timing) -> Result<Recordings, Error> {
        // An after side that was stopped at its time limit would not finish under a recorder
        // either.
        if self.warm_ups.after.was_stopped {
            return Ok(Recordings::Unusable(Warning::AfterSideStopped));
        }
        let recorded = match self.recorder(timing) {
            Ok(None) => return Ok(Recordings::NotWanted),
            Ok(Some(chosen)) => self.record_each(&chosen, timing),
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

    /// Tells the user before the timing what is lacking to record the workload's CPU time. Both
    /// sides must be built.
    pub fn warn_of_recorder(&self) {
        let warning = match self.recorder_for(Resource::Cpu) {
            Ok(chosen) => chosen.and_then(|chosen| chosen.advice),
            Err(cause) => Some(Warning::NotRecorded {
                cause: cause.to_string(),
            }),
        };
        if let Some(warning) = warning {
            self.warn(&warning);
        }
    }

    /// Chooses the recorder for the resource that has regressed. Without a regression, a profile of
    /// CPU time shows whether the work has moved.
    fn recorder(&self, timing: &Timing) -> Result<Option<Chosen>, Error> {
        let has_regressed = timing.lead().has_regressed();
        self.recorder_for(if has_regressed {
            timing.resource()
        } else {
            Resource::Cpu
        })
    }

    /// Chooses the recorder for a resource, by what the after side ran when it was warmed up.
    fn recorder_for(&self, wanted: Resource) -> Result<Option<Chosen>, Error> {
        let workload = Workload {
            command: &self.checkouts.recipe.command,
            cpu_by_program: &self.warm_ups.after.used.cpu_by_program(),
            changed: &self.changed_paths()?,
        };
        self.plan.recorder.for_workload(workload, wanted)
    }

    /// Records both sides with one recorder, until more recordings would tell nothing new.
    fn record_each(&mut self, chosen: &Chosen, timing: &Timing) -> Result<Recordings, Error> {
        let usual = if chosen.resource == Resource::Instructions {
            1
        } else {
            RECORDINGS
        };
        let started = Instant::now();
        let mut runs = Pair::<Vec<Run>>::default();
        for number in 1..=MOST_RECORDINGS {
            let count = if number <= usual {
                usual
            } else {
                MOST_RECORDINGS
            };
            for side in Side::BOTH {
                self.step(Step::Recording {
                    side,
                    number,
                    count,
                });
                match self.record_once(chosen, Slot::Side(side), timing) {
                    Ok(run) => {
                        let kept = self.keep(run, side, runs[side].len() + 1)?;
                        runs[side].push(kept);
                    }
                    // A short run can end before the recorder has taken its first sample.
                    Err(Setback::NoSamples) => {}
                    Err(Setback::Misleading(warning)) => return Ok(Recordings::Unusable(*warning)),
                    Err(Setback::Failed(cause)) => return Err(cause),
                }
            }

            let wants_more = needs_more_samples(&runs, chosen.resource, timing)
                && started.elapsed() < TIME_FOR_MORE_SAMPLES;
            if show_large_regression(&runs, timing) || (number >= usual && !wants_more) {
                break;
            }
        }

        if runs.iter().any(Vec::is_empty) {
            return Ok(Recordings::Unusable(Warning::NoSamples));
        }
        Ok(Recordings::Made {
            runs,
            advice: chosen.advice.clone(),
        })
    }

    /// Records the trial once, as the sides were recorded, so that its profile can be compared with
    /// theirs. Gives `None` if that fails, since it is only a further check of a revert that has
    /// been timed already. Instructions would take too long to record for that.
    pub fn record_trial(&mut self, timing: &Timing) -> Option<Run> {
        let chosen = self.recorder(timing).ok()??;
        if chosen.resource == Resource::Instructions {
            return None;
        }
        self.step(Step::RecordingRevert);
        self.record_once(&chosen, Slot::Trial, timing).ok()
    }

    /// Saves a recording in the session's folder, with what was run and at which commit. Users can
    /// then look at it with other tools, or compare a build of their own with it.
    fn keep(&self, mut run: Run, side: Side, number: usize) -> Result<Run, Error> {
        // All recordings of a side ran the same binaries, so those are copied only once.
        if number == 1 {
            self.keep_binaries(&run.profile, side)?;
        }

        run.profile.capture.command = Some(self.checkouts.recipe.command.clone());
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

/// Tells whether the recordings so far are enough to locate a large regression: they have many
/// samples, and they grew as the timed runs did, so none of them was disturbed.
fn show_large_regression(runs: &Pair<Vec<Run>>, timing: &Timing) -> bool {
    let weights = runs.map(|runs| total_weight(runs));
    let change = timing.lead().change;
    let recorded_over_timed = weights.after.value / weights.before.value / (1.0 + change);

    change >= LARGE_REGRESSION
        && runs.before.len() == runs.after.len()
        && weights
            .iter()
            .all(|weight| weight.samples >= ENOUGH_SAMPLES)
        && (1.0 / AGREEMENT..AGREEMENT).contains(&recorded_over_timed)
}

/// Tells whether a regression of time has too few samples to be located, or a side has too few
/// recordings with any. Memory and instructions would only give the same samples again.
fn needs_more_samples(runs: &Pair<Vec<Run>>, resource: Resource, timing: &Timing) -> bool {
    let is_sparse = total_weight(&runs.after).samples < FEWEST_SAMPLES
        || runs.iter().any(|runs| runs.len() < RECORDINGS);
    is_sparse
        && timing.lead().has_regressed()
        && matches!(resource, Resource::Cpu | Resource::Waiting)
}

/// Adds up the costs and the samples of some recordings.
fn total_weight(runs: &[Run]) -> Weight {
    let mut sum = Weight::default();
    runs.iter().for_each(|run| sum += run.weight());
    sum
}
