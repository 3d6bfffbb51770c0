//! Pass, regression or inconclusive, and the interval for the change.

use hotdiff_profile::Counting;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shape::Shape;
use crate::stats::{mean, reach, variance};
use crate::{Delta, Mode, Pair};

/// With fewer samples, sampling alone moves a total by a fifth.
const FEWEST_SAMPLES: f64 = 100.0;
/// Pairs of runs of one build seldom pass this. docs/accuracy.md has the measurement.
const SHAPE_THRESHOLD: f64 = 0.08;
/// When time moves into functions that are new, a rename could be all that happened. It counts
/// only if this much moved, and the total grew by more than a busy machine accounts for.
const REPLACED_THRESHOLD: f64 = 0.25;
const BEYOND_BUSY_MACHINE: f64 = 0.5;

/// The answer to "did it get slower?".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// There were enough samples, and the total did not grow past the threshold.
    Pass,
    /// The total grew past the threshold, and noise does not explain it.
    Regression,
    /// Neither can be said.
    Inconclusive,
}

/// What decided the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// A side has too few samples.
    TooFewSamples,
    /// The total did not grow past the threshold.
    WithinThreshold,
    /// The total grew, and time moved between functions.
    ShapeMoved,
    /// The total grew in run after run.
    RunsSeparate,
    /// The total grew, and was counted exactly.
    CountedExactly,
    /// The total grew, as it would on a slower machine.
    CouldBeNoise,
}

/// A 95% interval for the relative change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    /// The smallest change that fits the data: 0.1 is 10% more.
    pub low: f64,
    /// The largest.
    pub high: f64,
    /// Which variation it covers.
    pub basis: Basis,
}

/// The variation that an interval covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// From run to run.
    Runs,
    /// Sampling alone: there are too few runs to see more.
    Sampling,
}

/// The verdict, and the figures behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    /// What decided it.
    pub reason: Reason,
    /// The relative growth that counts as a regression.
    pub threshold: f64,
    /// The relative change of the mean total. `None` if the before side's is not positive.
    pub change: Option<f64>,
    /// `None` if a run's total is not positive.
    pub interval: Option<Interval>,
    /// The share of the samples that moved between functions, beyond chance.
    pub shape: f64,
    /// The shape past which a profile has changed.
    pub shape_threshold: f64,
    /// How many times slower the after side ran code that was not affected.
    pub drift: f64,
    /// The total of each run.
    pub runs: Pair<Vec<f64>>,
    /// The samples of all runs together.
    pub samples: Pair<f64>,
}

impl Judgement {
    /// The verdict, which follows from the reason.
    pub fn verdict(&self) -> Verdict {
        match self.reason {
            Reason::WithinThreshold => Verdict::Pass,
            Reason::ShapeMoved | Reason::RunsSeparate | Reason::CountedExactly => {
                Verdict::Regression
            }
            Reason::TooFewSamples | Reason::CouldBeNoise => Verdict::Inconclusive,
        }
    }
}

impl Delta {
    /// Decides whether the total grew by more than `threshold`, where 0.05 is 5%.
    pub fn judge(&self, threshold: f64) -> Judgement {
        let (totals, samples) = (self.totals(), self.samples());
        let is_exact = self.metric.counting == Counting::Exact;
        let change = (totals.before > 0.0).then(|| totals.growth() / totals.before);
        let interval = self.interval().filter(|_| !is_exact && self.mode != Mode::Share);
        let shape = Shape::of(self);
        let growth = change.unwrap_or(if totals.growth() > 0.0 { f64::INFINITY } else { 0.0 });
        let is_replaced = shape.replaced > REPLACED_THRESHOLD && growth > BEYOND_BUSY_MACHINE;
        let moved = if is_replaced { shape.replaced } else { shape.moved }.max(shape.rerouted);

        // One side may have few samples because it is so much faster than the other.
        let is_lopsided = samples.iter().any(|count| *count >= FEWEST_SAMPLES)
            && interval.is_some_and(|it| it.low > 1.0 || it.high < -0.5);
        let is_enough =
            is_exact || is_lopsided || samples.iter().all(|count| *count >= FEWEST_SAMPLES);
        let reason = match self.mode {
            _ if !is_enough => Reason::TooFewSamples,
            Mode::Share if moved > threshold.max(SHAPE_THRESHOLD) => Reason::ShapeMoved,
            Mode::Share if moved > threshold => Reason::CouldBeNoise,
            Mode::Share => Reason::WithinThreshold,
            _ if growth <= threshold => Reason::WithinThreshold,
            _ if is_exact => Reason::CountedExactly,
            _ if moved > SHAPE_THRESHOLD => Reason::ShapeMoved,
            _ if interval.is_some_and(|it| it.basis == Basis::Runs && it.low > 0.0) => {
                Reason::RunsSeparate
            }
            _ => Reason::CouldBeNoise,
        };
        let drift = if is_exact { 1.0 } else { shape.drift };
        Judgement {
            reason,
            threshold,
            change,
            interval,
            shape: moved,
            shape_threshold: SHAPE_THRESHOLD,
            drift,
            runs: self.run_totals(),
            samples,
        }
    }

    /// Welch's t-interval on the logarithms of the runs' totals. A side with one run borrows the
    /// other's variance, and no variance is taken to be less than sampling gives.
    fn interval(&self) -> Option<Interval> {
        let logs = self
            .run_totals()
            .map(|totals| totals.iter().map(|total| total.ln()).collect::<Vec<_>>());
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
        let centre = logs.map(|logs| mean(logs.iter().copied())).growth();
        let half = reach(freedom) * error.sqrt();
        Some(Interval {
            low: (centre - half).exp_m1(),
            high: (centre + half).exp_m1().min(f64::MAX),
            basis,
        })
    }
}
