//! Decides for each metric whether it got worse by more than noise.
//!
//! A main metric must be bounded to pass. A secondary one, such as the time to connect, is noisier
//! and matters less, so it only has to stay clear of a large change.

use hotdiff_schema::{
    Doubt, Failure, MetricChange, MetricOutcome, NoiseTest, Pair, ResultsWarning, is_bounded,
};

use crate::measure::{Measured, PERCENT_BAND, measure_all};
use crate::pairing::pairs;
use crate::{Results, wholeness};

/// The false discovery rate among the main metrics.
pub(crate) const LEVEL: f64 = 0.05;
/// The same among the secondary ones, which must add few false alarms to those.
const SECONDARY_LEVEL: f64 = 0.01;
/// PerfCompare's bound for Cliff's delta.
const NEGLIGIBLE: f64 = 0.15;
/// A rise by less than one failure in a thousand is no regression.
const LEAST_RATE: f64 = 0.001;
/// A secondary metric that moves by this factor bars a pass, whatever the tests say.
const STRIKING: f64 = 1.5;
const STRIKING_FOR_TAIL: f64 = 2.0;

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

/// `threshold` is 0.05 for 5%.
pub fn judge(sides: &Pair<Results>, threshold: f64, warnings: &mut Vec<ResultsWarning>) -> Judged {
    let mut doubts = wholeness::doubts(sides);
    let pairs = pairs(sides, warnings, &mut doubts);
    doubts.extend(
        pairs
            .iter()
            .filter_map(|pair| wholeness::less_work(pair.map(|it| &**it))),
    );

    let mut all = measure_all(&pairs, &mut doubts);
    for is_secondary in [false, true] {
        correct(
            all.iter_mut()
                .map(|it| &mut it.metric)
                .filter(|it| it.secondary == is_secondary),
        );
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
    let metrics = all.into_iter().map(|measured| measured.metric).collect();
    Judged {
        metrics,
        failures: wholeness::new_failures(sides),
        doubts,
    }
}

/// What the after side shows by itself, for a review that has only objectives to hold it to.
pub fn judge_alone(after: &Results) -> Judged {
    let sides = Pair {
        before: Results::default(),
        after: after.clone(),
    };
    let (failures, doubts) = (wholeness::new_failures(&sides), wholeness::doubts(&sides));
    Judged {
        metrics: Vec::new(),
        failures,
        doubts,
    }
}

/// Corrects the p-values of a family of metrics for their number.
fn correct<'a>(family: impl Iterator<Item = &'a mut MetricChange>) {
    // What cannot have raised an alarm, such as no failure on either side, is no reason for caution.
    let family: Vec<_> = family.filter(|it| it.before != it.after).collect();
    let adjusted =
        hotdiff_stats::benjamini_hochberg(&family.iter().map(|it| it.p).collect::<Vec<_>>());
    family
        .into_iter()
        .zip(adjusted)
        .for_each(|(metric, p)| metric.adjusted_p = p);
}

impl Measured {
    /// Orders metrics by outcome. Among equals, main metrics and centres come before secondary
    /// ones and tails, and then the one that got worse by more comes first.
    fn worst_first(&self, other: &Self) -> std::cmp::Ordering {
        let [own_class, other_class] = [self, other].map(|measured| {
            (
                measured.metric.outcome,
                measured.metric.secondary,
                measured.is_tail,
            )
        });
        let by_worsening = other.metric.worsening().total_cmp(&self.metric.worsening());
        own_class.cmp(&other_class).then(by_worsening)
    }

    /// Returns whether both sides have enough runs to show how runs vary.
    fn has_enough_runs(&self) -> bool {
        self.metric
            .runs
            .iter()
            .all(|count| *count >= crate::noise::ENOUGH_RUNS)
    }

    fn decide(&self, threshold: f64) -> MetricOutcome {
        let metric = &self.metric;
        // A tail moves with every hiccup of the machine.
        let is_noisy = self.is_tail || metric.secondary;
        let threshold = if is_noisy {
            threshold.max(PERCENT_BAND)
        } else {
            threshold
        };
        let least = if metric.test == NoiseTest::Failures {
            LEAST_RATE
        } else {
            self.resolution
        };
        let threshold = threshold.max(least / metric.before.abs());

        let worsening = metric.worsening();
        let has_moved = (metric.after - metric.before).abs() > least;
        let is_large = has_moved && (worsening.abs() > threshold || metric.before == 0.0);
        let is_worse = is_large && worsening > 0.0;

        if metric.before.abs().max(metric.after.abs()) <= self.resolution {
            return MetricOutcome::Unchanged;
        }
        if !self.is_directed {
            let has_changed = is_large && (self.is_clear() || self.is_striking());
            return if has_changed {
                MetricOutcome::Inconclusive
            } else {
                MetricOutcome::Unchanged
            };
        }
        if is_large && self.is_clear() && (!metric.secondary || self.is_borne_out()) {
            return if is_worse {
                MetricOutcome::Regression
            } else {
                MetricOutcome::Improvement
            };
        }

        let is_fine = if metric.secondary {
            !(is_worse && (self.is_clear() || self.is_striking()))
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

    /// Whether noise does not explain its change.
    fn is_clear(&self) -> bool {
        let metric = &self.metric;
        let leaves_bands = match metric.test {
            NoiseTest::Failures | NoiseTest::Assumed => true,
            _ if self.has_enough_runs() => true,
            _ => metric.bands.percent && metric.bands.iqr != Some(false),
        };
        let sign = (metric.after - metric.before).signum();
        let is_sizeable = metric
            .cliffs_delta
            .is_none_or(|delta| delta * sign >= NEGLIGIBLE);
        let level = if metric.secondary {
            SECONDARY_LEVEL
        } else {
            LEVEL
        };
        metric.adjusted_p <= level && leaves_bands && is_sizeable
    }

    /// Whether a clear change in a secondary metric rests on enough to be a verdict.
    fn is_borne_out(&self) -> bool {
        match self.metric.test {
            NoiseTest::Failures => true,
            NoiseTest::Assumed => false,
            _ => self.has_enough_runs() || self.is_striking(),
        }
    }

    fn is_striking(&self) -> bool {
        match self.metric.test {
            // One failure against none is an endless factor, and means little.
            NoiseTest::Failures => self.metric.p <= SECONDARY_LEVEL,
            _ if self.is_tail => self.least_factor >= STRIKING_FOR_TAIL,
            _ => self.least_factor >= STRIKING,
        }
    }

    /// However few they are, failures where there were none earn no pass.
    fn has_first_failures(&self) -> bool {
        let metric = &self.metric;
        metric.test == NoiseTest::Failures && metric.before == 0.0 && metric.worsening() > 0.0
    }
}
