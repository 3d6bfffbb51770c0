//! Decides whether new runs bear an alert out. The change must come near the claimed size, and
//! noise must not explain it.

use hotdiff_schema::{
    Alert, AlertedTest, Doubt, Measurement, MetricChange, MetricOutcome, NoiseTest, Remeasured,
    Reproduction, Review,
};

use crate::judge::LEVEL;

/// The share of the claimed change that must be measured again. It was set by hand, midway
/// between no change and the claim.
const LEAST_SHARE_OF_CLAIM: f64 = 0.5;

/// Holds each metric that measures one of the alert's regressions to the claimed change, and
/// returns the worst news first.
pub fn remeasure(alert: &Alert, metrics: &[MetricChange]) -> Vec<Remeasured> {
    let regressions = alert.regressions();
    let mut remeasured = Vec::new();

    // An alert's claim is about the centre of a test's values, so a tail cannot bear it out.
    for metric in metrics.iter().filter(|metric| metric.statistic != "p95") {
        // Replicates do not name their platform, so a test that alerted on several is held to its
        // smallest claim, which is the last.
        if let Some(test) = regressions.iter().rfind(|test| measures(metric, test)) {
            remeasured.push(Remeasured {
                test: test.name.clone(),
                claimed: test.change,
                metric: metric.clone(),
                reproduction: reproduction_of(metric, test.change),
            });
        }
    }

    remeasured.sort_by_key(|test| test.reproduction);
    remeasured
}

/// Returns the worst news among the tests, because one regression that reproduces is enough to
/// confirm an alert. Returns `None` if none was measured.
pub fn overall_reproduction(remeasured: &[Remeasured]) -> Option<Reproduction> {
    remeasured.iter().map(|test| test.reproduction).min()
}

/// Returns what a reproduction amounts to in the rule for verdicts.
pub(super) fn measurement_of(reproduction: Reproduction) -> Measurement {
    match reproduction {
        Reproduction::Reproduces => Measurement::Worse,
        Reproduction::Ambiguous => Measurement::Unclear,
        Reproduction::DoesNotReproduce => Measurement::Bounded,
    }
}

/// Names the alert's regressions that were not measured again, with the largest first.
pub(super) fn unmeasured(alert: &Alert, remeasured: &[Remeasured]) -> Vec<String> {
    let names = alert
        .regressions()
        .into_iter()
        .map(|test| test.name.clone());
    names
        .filter(|name| remeasured.iter().all(|measured| measured.test != *name))
        .collect()
}

/// Lists what keeps the replicates from clearing an alert, even if none of them reproduces it.
pub(super) fn doubts(alert: &Alert, review: &Review) -> Vec<Doubt> {
    let mut doubts = review.doubts.clone();

    // A metric can fall short of half of the claim, and still be a regression.
    for metric in &review.metrics {
        if metric.outcome == MetricOutcome::Regression {
            doubts.push(Doubt::Unjudged {
                name: metric.title(),
                function: None,
            });
        }
    }

    // As in Mozilla's own practice, the largest regression stands for the alert.
    if let Some(largest) = alert.regressions().first()
        && !review
            .metrics
            .iter()
            .any(|metric| measures(metric, largest))
    {
        doubts.push(Doubt::NotMeasured {
            name: largest.name.clone(),
        });
    }

    doubts.dedup();
    doubts
}

/// Decides whether a metric shows the claimed change. It does if its own change is beyond noise
/// and at least half as large, and it does not if its whole interval is under half.
fn reproduction_of(metric: &MetricChange, claimed: f64) -> Reproduction {
    let is_beyond_noise = metric.adjusted_p <= LEVEL && metric.test != NoiseTest::Assumed;
    let reaches_claim = metric
        .change
        .is_some_and(|change| change / claimed >= LEAST_SHARE_OF_CLAIM);
    let rules_claim_out = metric.interval.is_some_and(|bounds| {
        bounds
            .iter()
            .all(|bound| bound / claimed < LEAST_SHARE_OF_CLAIM)
    });

    if is_beyond_noise && reaches_claim {
        Reproduction::Reproduces
    } else if rules_claim_out {
        Reproduction::DoesNotReproduce
    } else {
        Reproduction::Ambiguous
    }
}

/// Returns whether a metric is of an alerted test. It must have the test's name, and must not be
/// of a warm start if the test is of a cold one, or the other way round.
fn measures(metric: &MetricChange, test: &AlertedTest) -> bool {
    // A bug leaves out a test's name if it is its suite's, and the replicates have both.
    let doubled_name = format!("{0} {0}", test.name);
    let has_name = metric.name.eq_ignore_ascii_case(&test.name)
        || metric.name.eq_ignore_ascii_case(&doubled_name);

    let opposite_starts = [("cold", "warm"), ("warm", "cold")];
    let is_other_start = opposite_starts.iter().any(|(alerted, measured)| {
        test.options.iter().any(|option| option == alerted)
            && metric.measure.split(' ').any(|word| word == *measured)
    });
    has_name && !is_other_start
}
