//! How one metric of a benchmark or a load test changed between the two sides.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Measurement, Pair};

/// The units that readers of results convert to. Any other unit is the file's own word.
pub mod series_unit {
    /// The unit of every time.
    pub const NANOSECONDS: &str = "nanoseconds";
    /// The unit of every size.
    pub const BYTES: &str = "bytes";
    /// The unit of a plain number.
    pub const COUNT: &str = "count";
    /// The unit of a share, in which 1 is 100%.
    pub const RATIO: &str = "ratio";
}

/// One metric on both sides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricChange {
    /// The benchmark or transaction. It is empty for the whole of a load test.
    pub name: String,
    /// What was measured of it.
    pub measure: String,
    /// `median`, `mean`, `rate`, or a percentile such as `p95`.
    pub statistic: String,
    /// `nanoseconds`, `bytes`, `count`, `ratio`, or the file's own word.
    pub unit: String,
    /// Which way is better. It is `lower` where nothing says.
    pub better: Direction,
    /// Whether it counts only when it changes a lot, as the time to connect does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secondary: bool,
    /// The figure of the baseline's median run, or the rate of failures in all its runs.
    pub before: f64,
    /// The same figure for the current side.
    pub after: f64,
    /// The relative change, in which 0.4 is 40% more. It is `None` if the baseline is zero.
    pub change: Option<f64>,
    /// The 95% interval of the change. It covers only the variation that `test` sees.
    pub interval: Option<[f64; 2]>,
    /// What was decided.
    pub outcome: MetricOutcome,
    /// How many runs each side has.
    pub runs: Pair<usize>,
    /// The test that gave `p`.
    pub test: NoiseTest,
    /// The two-sided p-value of the change.
    pub p: f64,
    /// The p-value after the Benjamini-Hochberg correction for the number of metrics.
    pub adjusted_p: f64,
    /// The size of the effect, from -1 to 1. It is positive if the current values are the larger.
    pub cliffs_delta: Option<f64>,
    /// Where the current value lies against the baseline's runs.
    pub bands: Bands,
}

/// What became of a metric, from the worst to the best.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum MetricOutcome {
    /// It got worse by more than the threshold, and noise does not explain that.
    Regression,
    /// Neither a regression nor a slowdown of twice the threshold can be ruled out.
    Inconclusive,
    /// It got better beyond noise.
    Improvement,
    /// It is within the threshold, and twice the threshold is ruled out.
    Unchanged,
}

/// A test for noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NoiseTest {
    /// Mann-Whitney, on one figure for each run.
    RanksOfRuns,
    /// Student's t on their logarithms, where the runs are too few for any ranks to count.
    StudentOfRuns,
    /// Mann-Whitney on the values within the runs. For a tail, Fisher's test of how many lie in it.
    WithinRuns,
    /// Fisher's exact test of the counts of failures.
    Failures,
    /// There is no replicate, so a spread is assumed.
    Assumed,
}

/// Perfana's checks. Each is true if every current run is outside the band, on one side of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bands {
    /// Whether the runs are outside the band of 15% around the baseline.
    pub percent: bool,
    /// Whether they are outside twice the interquartile range of the baseline's runs. It is `None`
    /// if the baseline has under three runs.
    pub iqr: Option<bool>,
}

/// Which way is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// Less is better, as for a time.
    Lower,
    /// More is better, as for a throughput.
    Higher,
}

impl MetricChange {
    /// Joins its name, its measure and its statistic, as in `Checkout latency p95`. A rate has
    /// only one statistic, which is left out.
    pub fn title(&self) -> String {
        let is_rate = self.test == NoiseTest::Failures || self.unit == "/s";
        let statistic = if is_rate { "" } else { &self.statistic };

        let mut words = vec![&self.name, &self.measure, statistic];
        words.retain(|word| !word.is_empty());
        words.join(" ")
    }

    /// Returns whether a side has a single run, which cannot show how runs vary.
    pub fn rests_on_one_run(&self) -> bool {
        self.runs.iter().any(|count| *count == 1)
    }

    /// Returns the relative change with a sign that is positive if it is for the worse. A change
    /// from zero counts as the largest possible one.
    pub fn worsening(&self) -> f64 {
        let change = match self.change {
            Some(change) => change,
            None if self.after == self.before => 0.0,
            None => f64::MAX.copysign(self.after),
        };

        match self.better {
            Direction::Lower => change,
            Direction::Higher => -change,
        }
    }
}

impl MetricOutcome {
    /// Returns what it amounts to in the rule for verdicts.
    pub fn measurement(self) -> Measurement {
        match self {
            Self::Regression => Measurement::Worse,
            Self::Inconclusive => Measurement::Unclear,
            Self::Improvement | Self::Unchanged => Measurement::Bounded,
        }
    }
}
