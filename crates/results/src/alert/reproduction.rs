//! Whether new runs bear an alert out: the size must match its claim, and the runs must separate.

use hotdiff_schema::{Doubt, Measurement};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Alert, AlertedTest};
use crate::judge::LEVEL;
use crate::{MetricChange, Outcome, Review, Test};

/// The share of the claimed change that must be measured again.
const OF_CLAIM: f64 = 0.5;

/// What new runs say of an alert, from the worst news to the best.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Reproduction {
    /// It is beyond noise, and at least half as large as was claimed.
    Reproduces,
    /// The runs allow both.
    Ambiguous,
    /// Even the end of its interval is under half of the claim.
    DoesNotReproduce,
}

/// One of an alert's regressions, measured again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Remeasured {
    /// Its name in the alert.
    pub test: String,
    /// The change that the alert claims.
    pub claimed: f64,
    /// What the new runs measure.
    pub metric: MetricChange,
    /// Whether that bears the claim out.
    pub reproduction: Reproduction,
}

impl Reproduction {
    /// One regression that reproduces is enough. `None` if none was measured.
    pub fn of_all(remeasured: &[Remeasured]) -> Option<Self> {
        remeasured.iter().map(|it| it.reproduction).min()
    }

    /// As a phrase.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Reproduces => "reproduces",
            Self::Ambiguous => "ambiguous",
            Self::DoesNotReproduce => "does not reproduce",
        }
    }

    pub(super) fn measurement(self) -> Measurement {
        match self {
            Self::Reproduces => Measurement::Worse,
            Self::Ambiguous => Measurement::Unclear,
            Self::DoesNotReproduce => Measurement::Bounded,
        }
    }
}

impl Alert {
    /// What keeps replicates from clearing this alert, even if none of them reproduces it.
    pub(super) fn doubts(&self, review: &Review) -> Vec<Doubt> {
        let is_measured =
            |test: &AlertedTest| review.metrics.iter().any(|it| test.is_measured_by(it));
        // As in Mozilla's own practice, the largest regression stands for the alert.
        let unmeasured = self
            .regressions()
            .into_iter()
            .take(1)
            .filter(|test| !is_measured(test));
        let unmeasured = unmeasured.map(|test| Doubt::NotMeasured {
            name: test.name.clone(),
        });

        // A metric can fall short of half of the claim, and still be a regression.
        let worse = review
            .metrics
            .iter()
            .filter(|it| it.outcome == Outcome::Regression);
        let worse = worse.map(|it| Doubt::Unjudged {
            name: it.title(),
            function: None,
        });

        let mut doubts: Vec<_> = review
            .doubts
            .iter()
            .cloned()
            .chain(worse)
            .chain(unmeasured)
            .collect();
        doubts.dedup();
        doubts
    }

    /// Replicates do not name their platform, so a test that alerted on several is held to its
    /// smallest claim.
    pub fn remeasure(&self, metrics: &[MetricChange]) -> Vec<Remeasured> {
        let regressions = self.regressions();
        let remeasure = |metric: &MetricChange| {
            let test = regressions
                .iter()
                .rfind(|test| test.is_measured_by(metric))?;
            let of_claim = |change: f64| change / test.change;
            let is_clear = metric.adjusted_p <= LEVEL && metric.test != Test::Assumed;
            let reproduction = match (metric.change.map(of_claim), metric.interval) {
                (Some(OF_CLAIM..), _) if is_clear => Reproduction::Reproduces,
                (_, Some(bounds)) if bounds.into_iter().all(|it| of_claim(it) < OF_CLAIM) => {
                    Reproduction::DoesNotReproduce
                }
                _ => Reproduction::Ambiguous,
            };
            Some(Remeasured {
                test: test.name.clone(),
                claimed: test.change,
                metric: metric.clone(),
                reproduction,
            })
        };
        let mut all: Vec<_> = metrics
            .iter()
            .filter(|it| it.statistic != "p95")
            .filter_map(remeasure)
            .collect();
        all.sort_by_key(|it| it.reproduction);
        all
    }
}

impl AlertedTest {
    fn is_measured_by(&self, metric: &MetricChange) -> bool {
        // A bug leaves out a test's name if it is its suite's.
        let is_named = [self.name.clone(), format!("{0} {0}", self.name)]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(&metric.name));
        let has = |option: &str| metric.measure.split(' ').any(|it| it == option);
        let is_other_start = |(one, other)| self.options.iter().any(|it| it == one) && has(other);
        is_named
            && ![("cold", "warm"), ("warm", "cold")]
                .into_iter()
                .any(is_other_start)
    }
}
