//! One metric on both sides. These types are also a review's JSON.

use hotdiff_schema::{Measurement, Pair};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::noise::ENOUGH_RUNS;
use crate::{Direction, Statistic};

/// One metric on both sides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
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
    /// The baseline's median run, or the rate in all its runs.
    pub before: f64,
    /// The same for the current side.
    pub after: f64,
    /// 0.4 is 40% more. `None` if the baseline is zero.
    pub change: Option<f64>,
    /// Its 95% interval. It covers the variation that `test` sees.
    pub interval: Option<[f64; 2]>,
    /// What was decided.
    pub outcome: Outcome,
    /// How many runs each side has.
    pub runs: Pair<usize>,
    /// How `p` was found.
    pub test: Test,
    /// Two-sided.
    pub p: f64,
    /// `p`, corrected for the number of metrics.
    pub adjusted_p: f64,
    /// From -1 to 1, and positive if the current values are the larger.
    pub cliffs_delta: Option<f64>,
    /// Where the current value lies against the baseline's runs.
    pub bands: Bands,
}

/// What became of a metric, from the worst to the best.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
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
pub enum Test {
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
    /// 15% around the baseline.
    pub percent: bool,
    /// Twice the interquartile range of the baseline's runs. `None` with under three runs.
    pub iqr: Option<bool>,
}

impl MetricChange {
    /// Its name, measure and statistic.
    pub fn title(&self) -> String {
        let statistic = if self.test == Test::Failures || self.unit == "/s" {
            ""
        } else {
            &self.statistic
        };
        let words = [&self.name, &self.measure, statistic];
        words
            .into_iter()
            .filter(|it| !it.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Whether a side has a single run.
    pub fn rests_on_one_run(&self) -> bool {
        self.runs.iter().any(|count| *count == 1)
    }

    /// The change, positive if it is for the worse.
    pub(crate) fn worsening(&self) -> f64 {
        let sign = if self.better == Direction::Lower {
            1.0
        } else {
            -1.0
        };
        let from_zero = if self.after == self.before {
            0.0
        } else {
            f64::MAX.copysign(self.after)
        };
        sign * self.change.unwrap_or(from_zero)
    }

    pub(crate) fn is_tail(&self) -> bool {
        Statistic::parse(&self.statistic).is_some_and(Statistic::is_tail)
    }

    pub(crate) fn has_enough_runs(&self) -> bool {
        self.runs.iter().all(|count| *count >= ENOUGH_RUNS)
    }
}

impl Outcome {
    /// What it amounts to in the rule for verdicts.
    pub fn measurement(self) -> Measurement {
        match self {
            Self::Regression => Measurement::Worse,
            Self::Inconclusive => Measurement::Unclear,
            Self::Improvement | Self::Unchanged => Measurement::Bounded,
        }
    }
}
