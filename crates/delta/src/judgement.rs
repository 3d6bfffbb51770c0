//! What two sets of profiles show: the change of the total, its interval, and the change of shape.

use hotdiff_profile::Counting;
use hotdiff_schema::{Basis, Interval, Judgement, MISS_RATE, Pair, Reason, is_bounded};
use hotdiff_stats::{mean, t_critical, t_quantile, variance};

use crate::shape::Shape;
use crate::stalls::could_be_stalls;
use crate::{Delta, Normalization};

/// With fewer samples, sampling alone moves a total by a fifth.
const FEWEST_SAMPLES: f64 = 100.0;
/// Pairs of runs of one build seldom pass this. docs/accuracy.md has the measurement.
const SHAPE_THRESHOLD: f64 = 0.08;
/// How often the runs of one build may separate by chance.
const FALSE_ALARM_RATE: f64 = 0.005;
/// When time moves into functions that are new, a rename could be all that happened. It counts
/// only if this much moved, and the total grew by more than a busy machine accounts for.
const REPLACED_THRESHOLD: f64 = 0.25;
const BEYOND_BUSY_MACHINE: f64 = 0.5;

impl Delta {
    /// Measures whether the total grew by more than `threshold`, where 0.05 is 5%.
    pub fn judge(&self, threshold: f64) -> Judgement {
        let totals = self.totals();
        let is_exact = self.metric.counting == Counting::Exact;
        let change = (totals.before > 0.0).then(|| totals.growth() / totals.before);
        let growth = change.unwrap_or(if totals.growth() > 0.0 {
            f64::INFINITY
        } else {
            0.0
        });
        let estimate = self
            .estimate()
            .filter(|_| !is_exact && self.mode != Normalization::Share);

        let shape = Shape::of(self);
        let is_replaced = shape.replaced > REPLACED_THRESHOLD && growth > BEYOND_BUSY_MACHINE;
        let moved = if is_replaced {
            shape.replaced
        } else {
            shape.moved
        }
        .max(shape.rerouted);
        let could_be_stalls = moved > SHAPE_THRESHOLD && could_be_stalls(self, shape.drift);

        let mut judgement = Judgement {
            reason: Reason::TooFewSamples,
            threshold,
            change,
            interval: estimate.map(Estimate::interval),
            shape: moved,
            shape_threshold: SHAPE_THRESHOLD,
            drift: if is_exact { 1.0 } else { shape.drift },
            runs: self.run_totals(),
            samples: self.samples(),
        };
        judgement.reason = match self.mode {
            _ if !is_exact && !judgement.has_enough_samples() => Reason::TooFewSamples,
            Normalization::Share if could_be_stalls => Reason::CouldBeStalls,
            Normalization::Share => judgement.reason_of_shares(),
            _ if is_exact && growth > threshold => Reason::CountedExactly,
            _ if is_exact => Reason::WithinThreshold,
            _ if growth > threshold => judgement.reason_of_growth(estimate, could_be_stalls),
            _ => judgement.reason_of_no_growth(growth, estimate),
        };
        judgement
    }

    /// Welch's estimate on the logarithms of the runs' totals. A side with one run borrows the
    /// other's variance, and no variance is taken to be less than sampling gives.
    fn estimate(&self) -> Option<Estimate> {
        let logs: Pair<Vec<f64>> = self
            .run_totals()
            .map(|totals| totals.iter().map(|total| total.ln()).collect());
        if !logs.iter().flatten().all(|log| log.is_finite()) {
            return None;
        }

        let counts = logs.map(|logs| logs.len() as f64);
        let observed = logs.map(|logs| variance(logs));
        let samples = self.samples();
        let errors = Pair::from_fn(|side| {
            let variance = if counts[side] > 1.0 {
                observed[side]
            } else {
                observed.before.max(observed.after)
            };
            (variance / counts[side]).max(1.0 / samples[side].max(1.0))
        });

        let error = errors.before + errors.after;
        let (basis, freedom) = match (counts.before - 1.0, counts.after - 1.0) {
            (0.0, 0.0) => (Basis::Sampling, f64::INFINITY),
            (0.0, freedom) | (freedom, 0.0) => (Basis::Runs, freedom),
            (before, after) => (
                Basis::Runs,
                error.powi(2) / (errors.before.powi(2) / before + errors.after.powi(2) / after),
            ),
        };
        let log_ratio = logs.map(|logs| mean(logs.iter().copied())).growth();
        Some(Estimate {
            log_ratio,
            standard_error: error.sqrt(),
            freedom,
            basis,
        })
    }
}

/// The rules that choose a reason.
trait Reasons {
    fn has_enough_samples(&self) -> bool;
    fn reason_of_shares(&self) -> Reason;
    fn reason_of_growth(&self, estimate: Option<Estimate>, could_be_stalls: bool) -> Reason;
    fn reason_of_no_growth(&self, growth: f64, estimate: Option<Estimate>) -> Reason;
}

impl Reasons for Judgement {
    fn has_enough_samples(&self) -> bool {
        // One side may have few samples because it is so much faster than the other.
        let is_lopsided = self.samples.iter().any(|count| *count >= FEWEST_SAMPLES)
            && self
                .interval
                .is_some_and(|it| it.low > 1.0 || it.high < -0.5);
        is_lopsided || self.samples.iter().all(|count| *count >= FEWEST_SAMPLES)
    }

    fn reason_of_shares(&self) -> Reason {
        // A share is a proportion, whose variance is largest at one half.
        let variance: f64 = self.samples.iter().map(|count| 0.25 / count).sum();
        let upper_bound = self.shape + t_quantile(1.0 - MISS_RATE, f64::INFINITY) * variance.sqrt();

        if self.shape > self.threshold.max(self.shape_threshold) {
            Reason::ShapeMoved
        } else if self.shape > self.threshold {
            Reason::CouldBeNoise
        } else if is_bounded(self.shape, upper_bound, self.threshold) {
            Reason::WithinThreshold
        } else {
            Reason::TooUncertain
        }
    }

    fn reason_of_growth(&self, estimate: Option<Estimate>, could_be_stalls: bool) -> Reason {
        if self.shape > self.shape_threshold && !could_be_stalls {
            Reason::ShapeMoved
        } else if estimate.is_some_and(Estimate::runs_separate) {
            Reason::RunsSeparate
        } else if could_be_stalls {
            Reason::CouldBeStalls
        } else {
            Reason::CouldBeNoise
        }
    }

    /// A fixed window makes totals equal, and a faster machine can cancel a regression out. Both
    /// leave a trace in the shape.
    fn reason_of_no_growth(&self, growth: f64, estimate: Option<Estimate>) -> Reason {
        let allowed = 2.0 * self.threshold;
        let is_reshaped = self.shape > SHAPE_THRESHOLD.max(self.threshold);
        let has_equal_totals = growth > -self.threshold;
        let growth_beyond_drift = (1.0 + growth) / self.drift - 1.0;
        let is_masked = self.shape > SHAPE_THRESHOLD / 2.0 && growth_beyond_drift > allowed;

        // A total that is zero or negative has no logarithm, and so no bound but itself.
        let upper_bound = estimate.map_or(growth, Estimate::upper_bound);

        if !is_bounded(growth, upper_bound, self.threshold) {
            Reason::TooUncertain
        } else if (is_reshaped && has_equal_totals) || is_masked {
            Reason::HiddenGrowth
        } else {
            Reason::WithinThreshold
        }
    }
}

/// The logarithm of the ratio of the sides' totals, and how uncertain it is.
#[derive(Clone, Copy)]
struct Estimate {
    log_ratio: f64,
    standard_error: f64,
    freedom: f64,
    basis: Basis,
}

impl Estimate {
    fn interval(self) -> Interval {
        let half = t_critical(self.freedom) * self.standard_error;
        Interval {
            low: (self.log_ratio - half).exp_m1(),
            high: (self.log_ratio + half).exp_m1().min(f64::MAX),
            basis: self.basis,
        }
    }

    fn runs_separate(self) -> bool {
        let chance = t_quantile(1.0 - FALSE_ALARM_RATE, self.freedom) * self.standard_error;
        self.basis == Basis::Runs && self.log_ratio > chance
    }

    fn upper_bound(self) -> f64 {
        (self.log_ratio + t_quantile(1.0 - MISS_RATE, self.freedom) * self.standard_error).exp_m1()
    }
}
