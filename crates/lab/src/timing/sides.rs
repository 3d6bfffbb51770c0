//! Times the two sides against each other, and draws the verdict.
//!
//! The sides are the two builds that are compared, `before` and `after`. A round runs each once.
//! The lead is the metric that the report will lead with, and by which the cause will be sought.

use std::time::{Duration, Instant};

use hotdiff_delta::LOOKS;
use hotdiff_engine::USUAL_THRESHOLD;
use hotdiff_schema::{Note, Pair, Side, Step, Timed, Timing, Verdict};

use super::rotated;
use crate::lab::Lab;
use crate::process::Usage;
use crate::{Error, metrics};

/// By this many rounds the clock has shown any large change. One that is still open is small.
const ROUNDS_TO_SEE_LARGE_CHANGE: usize = 12;
/// Users are told in advance of a timing that cannot take less than this.
const LONG_WAIT: Duration = Duration::from_secs(60);

impl Lab<'_> {
    /// Times the two sides in rounds, until every metric has passed or one has regressed, or until
    /// the time or the rounds run out. Both sides must be built. If the change proves small, their
    /// instructions are counted too. The verdict allows for any signs that the sides ran the same
    /// code, which would let every slowdown pass.
    pub fn time_sides(&mut self) -> Result<Timing, Error> {
        let round = self.warm_ups.before.usage.wall + self.warm_ups.after.usage.wall;
        let shortest = round * LOOKS[0] as u32;
        if shortest >= LONG_WAIT {
            self.note(Note::SlowCommand { timing: shortest });
        }

        let started = Instant::now();
        let mut runs = Pair::<Vec<Usage>>::default();
        let mut counted = None;
        let mut may_count = true;
        loop {
            // Each round adds one run to each side, so either side's runs count the rounds.
            let rounds = runs.before.len() + 1;
            self.step(Step::Timing { round: rounds });
            // The sides take turns to go first, so that a drifting machine favours neither.
            for side in rotated(Side::BOTH, rounds - 1) {
                runs[side].push(self.time_side(side)?);
            }

            let mut timing = judge(&runs, counted.as_ref(), self.plan.threshold);
            let is_over = |lab: &Self, timing: &Timing| {
                // The last of `LOOKS` is the most rounds that are ever run.
                let most = LOOKS[LOOKS.len() - 1];
                lab.has_timed_enough(rounds, most, started, is_clear(timing, lab.plan.threshold))
            };

            let is_time_to_count = rounds == ROUNDS_TO_SEE_LARGE_CHANGE || is_over(self, &timing);
            if may_count && is_time_to_count && self.would_counting_help(&timing) {
                may_count = false;
                counted = self.count_sides()?;
                timing = judge(&runs, counted.as_ref(), self.plan.threshold);
            }

            if is_over(self, &timing) {
                // Only the before side's runs can show that a later build replaced its program,
                // since the after side is built last.
                let doubts = [
                    self.signs_of_same_code(&runs.before),
                    metrics::lost_benchmarks(&runs),
                ]
                .concat();
                let verdict = Verdict::decide(&timing.measurements(), &doubts);
                return Ok(Timing {
                    verdict,
                    doubts,
                    ..timing
                });
            }
        }
    }
}

/// Judges the runs so far, with the instructions if those were `counted`. Doubts are left out,
/// since more rounds would not remove them.
///
/// Once instructions have passed, the clocks only have to rule out a slowdown that those would
/// miss, such as one of caches. For that the usual threshold will do, if a clock shows no sign of
/// growth.
fn judge(runs: &Pair<Vec<Usage>>, counted: Option<&Timed>, threshold: f64) -> Timing {
    let mut metrics = metrics::compare(runs, threshold);
    if counted.is_some_and(|counted| counted.verdict == Some(Verdict::Pass)) {
        let lenient = metrics::compare(runs, threshold.max(USUAL_THRESHOLD));
        for key in [Timing::WALL, Timing::CPU] {
            let clock = &mut metrics[key];
            let shows_growth = clock.change > threshold && clock.interval[0] > 0.0;
            if !shows_growth && lenient[key].verdict == Some(Verdict::Pass) {
                clock.verdict = Some(Verdict::Pass);
            }
        }
    }
    metrics.extend(counted.map(|counted| (Timing::INSTRUCTIONS.to_owned(), counted.clone())));

    let timing = Timing {
        verdict: Verdict::Inconclusive,
        doubts: Vec::new(),
        metrics,
    };
    Timing {
        verdict: Verdict::decide(&timing.measurements(), &[]),
        ..timing
    }
}

/// Tells whether further rounds are needless. A steady metric, such as memory, shows a regression
/// sooner than a noisy one does. So in the first rounds, it must also be clear that no metric which
/// is still open would take the lead.
fn is_clear(timing: &Timing, threshold: f64) -> bool {
    if timing.verdict != Verdict::Regression || timing.rounds() >= ROUNDS_TO_SEE_LARGE_CHANGE {
        return timing.verdict != Verdict::Inconclusive;
    }

    let mut as_it_seems = timing.clone();
    for metric in as_it_seems.metrics.values_mut() {
        if metric.verdict.is_none() && metric.change > threshold {
            metric.verdict = Some(Verdict::Regression);
        }
    }
    as_it_seems.lead_key() == timing.lead_key()
}

#[cfg(test)]
mod tests {
    use hotdiff_delta::compare_counts;
    use hotdiff_schema::Unit;

    use super::*;

    /// Makes runs that take these milliseconds and hold these mebibytes.
    fn runs(milliseconds: &[u64], mebibytes: u64) -> Vec<Usage> {
        let run = |time: &u64| Usage {
            wall: Duration::from_millis(*time),
            peak_memory: mebibytes << 20,
            ..Usage::default()
        };
        milliseconds.iter().map(run).collect()
    }

    #[test]
    fn timing_goes_on_while_a_larger_regression_is_still_open() {
        let is_clear_with = |after| {
            let runs = Pair {
                before: runs(&[100; 3], 50),
                after: runs(after, 100),
            };
            is_clear(&judge(&runs, None, 0.05), 0.05)
        };

        assert!(!is_clear_with(&[300, 500, 400]));
        assert!(is_clear_with(&[90, 110, 100]));
    }

    #[test]
    fn equal_instructions_give_a_pass_unless_the_clock_shows_growth() {
        let counts = Pair::from_fn(|_| vec![1e9; 2]);
        let counted = metrics::timed(
            "",
            Unit::Count,
            counts.clone(),
            compare_counts(&counts, 0.01),
        );
        let verdict = |after: [u64; 2], counted| {
            let runs = Pair {
                before: runs(&[1000; 12], 50),
                after: runs(&after.repeat(6), 50),
            };
            judge(&runs, counted, 0.01).verdict
        };

        assert_eq!(verdict([950, 1050], None), Verdict::Inconclusive);
        assert_eq!(verdict([950, 1050], Some(&counted)), Verdict::Pass);
        assert_eq!(verdict([1000, 1080], Some(&counted)), Verdict::Inconclusive);
    }
}
