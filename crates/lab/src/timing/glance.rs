//! Tells which side a trial is like from a run or two of the trial alone.
//!
//! Most regressions are far larger than a machine's noise. Timing the sides again in rounds would
//! then take nine runs to show what one does. A glance only steers a search or rules a change out:
//! whatever is reported as a cause is timed in rounds.
//!
//! The sides are the fast build, `before`, and the slow one, `after`. The trial is a third build,
//! such as a revert, and its recovery is the share of their difference that it does not have. Its
//! result is what it prints and writes.

use hotdiff_delta::Recovery;
use hotdiff_schema::{Pair, Timing};

use super::{Goal, Trial, result};
use crate::lab::Lab;
use crate::{Error, metrics};

/// The machine may have become this many times slower or faster since the sides were timed. It
/// is set by hand: two runs of one build on a busy machine differ by 12% at the median.
const DRIFT: f64 = 1.3;
/// The first run also warms the caches, so a slow one needs a second to be believed.
const RUNS: usize = 2;
/// A trial is held against the fastest of this many of each side's latest runs.
const LATEST_RUNS: usize = 5;

impl Lab<'_> {
    /// Runs the trial that was just built, and returns what became of it if that already meets the
    /// goal. Gives `None` if it must be timed in rounds. Its fastest run is compared with each
    /// side's fastest in `timing`, since those have the least noise in them.
    pub(super) fn glance(
        &mut self,
        timing: &Timing,
        goal: Goal<'_>,
    ) -> Result<Option<Trial>, Error> {
        let key = timing.lead_key();
        // One count of instructions is all that a trial ever needs.
        if key == Timing::INSTRUCTIONS {
            return Ok(None);
        }

        let latest = self.runs.map(|runs| {
            runs.iter()
                .rev()
                .take(LATEST_RUNS)
                .filter_map(|usage| metrics::read(key, usage))
                .reduce(f64::min)
        });
        // Sides that have not run since they were built show neither their speed nor their result.
        let (Some(before), Some(after)) = (latest.before, latest.after) else {
            return Ok(None);
        };
        let sides = Pair { before, after };

        let mut fastest = f64::MAX;
        let mut results = Vec::new();
        for run in 1..=RUNS {
            let (reading, facts) = self.read_trial(key)?;
            fastest = fastest.min(reading);
            results.extend(facts);

            let recovery = recovery_of(fastest, sides);
            let keeps_result = result::is_mostly_kept(&self.expected, &results);
            // Noise only adds time, so one run that is nearer to the fast side is enough.
            let is_believed = run == RUNS || recovery.is_some_and(|recovery| recovery.share > 0.5);
            // Another result is believed only after all runs, and only if the sides' never varies.
            let is_clear = if goal.needs_result && !keeps_result {
                run == RUNS && result::is_steady(&self.expected)
            } else {
                is_believed && recovery.is_some_and(goal.is_clear)
            };
            if is_clear {
                return Ok(Some(Trial::Measured {
                    recovery,
                    keeps_result,
                }));
            }
        }
        Ok(None)
    }
}

/// Places a trial's reading between the sides' earlier ones, with an interval that allows for
/// [`DRIFT`]. Gives `None` if the sides are so close that one reading could be of either: of the
/// before side slowed down by drift, or of the after side sped up.
fn recovery_of(reading: f64, sides: Pair<f64>) -> Option<Recovery> {
    let share_of = |reading: f64| (sides.after - reading) / sides.growth();
    (sides.after > DRIFT * DRIFT * sides.before).then(|| Recovery {
        share: share_of(reading),
        interval: [share_of(reading * DRIFT), share_of(reading / DRIFT)],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_reading_tells_sides_apart_only_if_they_are_far_apart() {
        let far = recovery_of(
            1.0,
            Pair {
                before: 1.0,
                after: 4.0,
            },
        )
        .unwrap();

        assert_eq!((far.share, far.interval[0]), (1.0, 0.9));
        assert_eq!(
            recovery_of(
                1.0,
                Pair {
                    before: 1.0,
                    after: 1.4
                }
            ),
            None
        );
    }
}
