//! Decides for each metric whether it got worse by more than noise.
//!
//! A main metric must be bounded to pass. A secondary one, such as the time to connect, is noisier
//! and matters less, so it only has to stay clear of a large change.

use std::cmp::Ordering;

use hotdiff_schema::{
    Doubt, Failure, MetricChange, MetricOutcome, NoiseTest, Pair, ResultsWarning, is_bounded,
};
use hotdiff_stats::benjamini_hochberg;

use crate::measure::{Measured, PERCENT_BAND, measure_all};
use crate::noise::ENOUGH_RUNS;
use crate::pairing::pair_series;
use crate::{Results, wholeness};

/// The false discovery rate among the main metrics, at the conventional level.
pub(crate) const LEVEL: f64 = 0.05;
/// The false discovery rate among the secondary metrics, which must add few false alarms to those.
const SECONDARY_LEVEL: f64 = 0.01;
/// PerfCompare calls an effect negligible if Cliff's delta is under this.
const NEGLIGIBLE_EFFECT: f64 = 0.15;
/// A rise by less than one failure in a thousand is no regression. It was set by hand.
const LEAST_FAILURE_RATE: f64 = 0.001;
/// A secondary metric that moves by this factor bars a pass, whatever the tests say. A tail is
/// noisier, and must move further. Both were set by hand.
const STRIKING_FACTOR: f64 = 1.5;
const STRIKING_FACTOR_OF_TAIL: f64 = 2.0;

/// What two sides of results show.
#[derive(Clone, Debug, Default)]
pub struct Judged {
    /// Every metric that both sides have, the worst first.
    pub metrics: Vec<MetricChange>,
    /// What failed on the after side alone.
    pub failures: Vec<Failure>,
    /// What could not be judged.
    pub doubts: Vec<Doubt>,
}

/// Pairs the series of two sides, and decides what became of each metric. `threshold` is the
/// largest worsening that is tolerated, such as 0.05 for 5%.
pub fn judge(sides: &Pair<Results>, threshold: f64, warnings: &mut Vec<ResultsWarning>) -> Judged {
    let mut doubts = wholeness::doubts(sides);
    let pairs = pair_series(sides, warnings, &mut doubts);
    let pairs: Vec<_> = pairs.iter().map(|pair| pair.map(AsRef::as_ref)).collect();
    doubts.extend(pairs.iter().copied().filter_map(wholeness::less_work));

    let mut all = measure_all(&pairs, &mut doubts);
    for is_secondary in [false, true] {
        let metrics = all.iter_mut().map(|measured| &mut measured.metric);
        adjust_p_values(metrics.filter(|metric| metric.secondary == is_secondary));
    }

    for measured in &mut all {
        measured.metric.outcome = measured.decide(threshold);
        if !measured.is_directed && measured.metric.outcome == MetricOutcome::Inconclusive {
            doubts.push(Doubt::UnknownDirection {
                name: measured.metric.title(),
            });
        }
    }

    // The report leads with the first doubt, and any other says more than a run's length does.
    doubts.sort_by_key(|doubt| matches!(doubt, Doubt::ShorterRun { .. }));
    all.sort_by(Measured::worst_first);
    Judged {
        metrics: all.into_iter().map(|measured| measured.metric).collect(),
        failures: wholeness::new_failures(sides),
        doubts,
    }
}

/// Finds the failures and doubts that the after side shows by itself, for a review that has only
/// objectives to hold it to.
pub fn judge_alone(after: &Results) -> Judged {
    let sides = Pair {
        before: Results::default(),
        after: after.clone(),
    };
    Judged {
        metrics: Vec::new(),
        failures: wholeness::new_failures(&sides),
        doubts: wholeness::doubts(&sides),
    }
}

/// Corrects the p-values of a family of metrics for their number. A metric that is equal on both
/// sides, such as no failure on either, cannot have raised an alarm, and so does not count.
fn adjust_p_values<'a>(family: impl Iterator<Item = &'a mut MetricChange>) {
    let changed: Vec<_> = family
        .filter(|metric| metric.before != metric.after)
        .collect();
    let p_values: Vec<_> = changed.iter().map(|metric| metric.p).collect();

    for (metric, adjusted) in changed.into_iter().zip(benjamini_hochberg(&p_values)) {
        metric.adjusted_p = adjusted;
    }
}

impl Measured {
    /// Decides what became of the metric. A regression or an improvement must be both large and
    /// beyond noise. Any other metric is unchanged only if it has earned that.
    fn decide(&self, usual_threshold: f64) -> MetricOutcome {
        let metric = &self.metric;
        if metric.before.abs().max(metric.after.abs()) <= self.resolution {
            return MetricOutcome::Unchanged;
        }

        let threshold = self.threshold(usual_threshold);
        let worsening = metric.worsening();
        let has_moved = (metric.after - metric.before).abs() > self.least_difference();
        let is_large = has_moved && (worsening.abs() > threshold || metric.before == 0.0);
        let is_worse = is_large && worsening > 0.0;

        let is_established = self.is_beyond_noise() && (!metric.secondary || self.is_borne_out());
        if self.is_directed && is_large && is_established {
            return if is_worse {
                MetricOutcome::Regression
            } else {
                MetricOutcome::Improvement
            };
        }

        let stands_out = self.is_beyond_noise() || self.is_striking();
        let is_fine = if !self.is_directed {
            // Nothing says which way is better, so a clear move either way may be for the worse.
            !(is_large && stands_out)
        } else if metric.secondary {
            !(is_worse && stands_out)
        } else {
            let worst_case = self.worst_case.unwrap_or(worsening);
            !is_worse && !self.has_first_failures() && is_bounded(worsening, worst_case, threshold)
        };
        if is_fine {
            MetricOutcome::Unchanged
        } else {
            MetricOutcome::Inconclusive
        }
    }

    /// Returns the threshold for this metric. It is wider than the usual one for a tail or a
    /// secondary metric, which move with every hiccup of the machine, and it is never finer than
    /// the least difference that counts.
    fn threshold(&self, usual: f64) -> f64 {
        let is_noisy = self.is_tail || self.metric.secondary;
        let threshold = if is_noisy {
            usual.max(PERCENT_BAND)
        } else {
            usual
        };
        threshold.max(self.least_difference() / self.metric.before.abs())
    }

    /// Returns the difference between the sides, in the metric's unit, that a change must exceed.
    fn least_difference(&self) -> f64 {
        match self.metric.test {
            NoiseTest::Failures => LEAST_FAILURE_RATE,
            _ => self.resolution,
        }
    }

    /// Returns whether noise does not explain the change. Its p-value must be small and its effect
    /// not negligible. With too few runs to show how runs vary, it must leave Perfana's bands too.
    fn is_beyond_noise(&self) -> bool {
        let metric = &self.metric;
        let level = if metric.secondary {
            SECONDARY_LEVEL
        } else {
            LEVEL
        };

        let needs_bands = !matches!(metric.test, NoiseTest::Failures | NoiseTest::Assumed)
            && !self.has_enough_runs();
        let leaves_bands = metric.bands.percent && metric.bands.iqr != Some(false);

        // The effect must point the same way as the change.
        let sign = (metric.after - metric.before).signum();
        let has_effect = metric
            .cliffs_delta
            .is_none_or(|delta| delta * sign >= NEGLIGIBLE_EFFECT);

        metric.adjusted_p <= level && has_effect && (leaves_bands || !needs_bands)
    }

    /// Returns whether a clear change in a secondary metric rests on enough to be a verdict.
    fn is_borne_out(&self) -> bool {
        match self.metric.test {
            NoiseTest::Failures => true,
            NoiseTest::Assumed => false,
            _ => self.has_enough_runs() || self.is_striking(),
        }
    }

    /// Returns whether the sides are so far apart that it cannot be ignored, even where the
    /// corrected p-value does not rule out noise.
    fn is_striking(&self) -> bool {
        match self.metric.test {
            // One failure against none is an endless factor, and means little.
            NoiseTest::Failures => self.metric.p <= SECONDARY_LEVEL,
            _ if self.is_tail => self.least_factor >= STRIKING_FACTOR_OF_TAIL,
            _ => self.least_factor >= STRIKING_FACTOR,
        }
    }

    /// Returns whether there are failures where there were none. However few they are, that earns
    /// no pass.
    fn has_first_failures(&self) -> bool {
        let metric = &self.metric;
        metric.test == NoiseTest::Failures && metric.before == 0.0 && metric.worsening() > 0.0
    }

    /// Returns whether both sides have enough runs to show how runs vary.
    fn has_enough_runs(&self) -> bool {
        self.metric.runs.iter().all(|count| *count >= ENOUGH_RUNS)
    }

    /// Orders metrics by outcome. Among equals, main metrics and centres come before secondary
    /// ones and tails, and then the one that got worse by more comes first.
    fn worst_first(&self, other: &Self) -> Ordering {
        let by_outcome = self.metric.outcome.cmp(&other.metric.outcome);
        by_outcome
            .then(self.metric.secondary.cmp(&other.metric.secondary))
            .then(self.is_tail.cmp(&other.is_tail))
            .then(other.metric.worsening().total_cmp(&self.metric.worsening()))
    }
}
