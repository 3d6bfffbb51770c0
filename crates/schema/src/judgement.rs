//! The figures behind a verdict on profiles.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Measurement, Pair};

/// The figures behind a verdict on profiles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    /// What they show.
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

/// What the profiles' figures show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// A side has too few samples.
    TooFewSamples,
    /// The total did not grow past the threshold, and twice the threshold is ruled out.
    WithinThreshold,
    /// The total did not grow past the threshold, but twice the threshold fits the data too.
    TooUncertain,
    /// The total did not grow past the threshold, but some functions grew against the others.
    /// That bars a pass unless the sides are known to have done the same work.
    HiddenGrowth,
    /// The total grew, and time moved between functions.
    ShapeMoved,
    /// The total grew in run after run.
    RunsSeparate,
    /// The total grew, and was counted exactly.
    CountedExactly,
    /// The total grew, as it would on a slower machine.
    CouldBeNoise,
    /// Time moved, but only as it does when a busy machine stalls the program under a sampler that
    /// goes by the wall clock.
    CouldBeStalls,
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

impl Judgement {
    /// What the figures show, for [`Verdict::decide`](crate::Verdict::decide).
    pub fn measurement(&self) -> Measurement {
        match self.reason {
            Reason::WithinThreshold | Reason::HiddenGrowth => Measurement::Bounded,
            Reason::ShapeMoved | Reason::RunsSeparate | Reason::CountedExactly => {
                Measurement::Worse
            }
            Reason::TooFewSamples
            | Reason::TooUncertain
            | Reason::CouldBeNoise
            | Reason::CouldBeStalls => Measurement::Unclear,
        }
    }
}
