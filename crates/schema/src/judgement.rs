//! The figures behind a verdict on profiles.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Measurement, Pair};

/// The figures behind a verdict on profiles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    /// The conclusion that the figures support, before any doubt about them is weighed.
    pub reason: Reason,
    /// The relative growth that counts as a regression, where 0.05 is 5%.
    pub threshold: f64,
    /// The relative change of the mean total, where 0.1 is 10% more. It is null if the total before
    /// is not positive.
    pub change: Option<f64>,
    /// The 95% interval of the change. It is null if a run's total is not positive, if the costs
    /// were counted exactly, or if only shares are compared.
    pub interval: Option<Interval>,
    /// The share of the samples, from 0 to 1, that moved between functions beyond chance. A slower
    /// machine moves none, since it slows all functions alike.
    pub shape: f64,
    /// The value of `shape` above which the profile counts as changed.
    pub shape_threshold: f64,
    /// How many times slower the after side ran the code that no change affected. It estimates the
    /// difference in the machine's speed, and 1 means that there was none.
    pub drift: f64,
    /// The total cost of each run, before and after.
    pub runs: Pair<Vec<f64>>,
    /// The number of samples in all runs together, before and after.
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
    /// The smallest relative change that fits the data, where 0.1 is 10% more.
    pub low: f64,
    /// The largest relative change that fits the data.
    pub high: f64,
    /// The source of variation that the interval covers.
    pub basis: Basis,
}

/// The source of variation that an interval covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The interval covers the variation from run to run.
    Runs,
    /// The interval covers sampling error alone, because there are too few runs to see more.
    Sampling,
}

impl Judgement {
    /// Reduces the reason to what [`Verdict::decide`](crate::Verdict::decide) needs to know.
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
