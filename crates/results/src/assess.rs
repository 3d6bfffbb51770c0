//! Turns judged metrics, objectives and profiles into the verdict and the action of a review.

use hotdiff_schema::{Action, Assessment, Doubt, Measurement, NewError, ObjectiveResult, Verdict};

use crate::Judged;

/// What the comparison of two sides' profiles adds to a review's verdict.
#[derive(Clone, Debug)]
pub struct JudgedProfiles {
    /// The verdict on the profiles alone.
    pub verdict: Verdict,
    /// What their figures show, before the doubts are weighed.
    pub measurement: Measurement,
    /// The doubts about them.
    pub doubts: Vec<Doubt>,
}

/// Decides a review's verdict. Profiles take part only if there is no metric, because beside
/// metrics their job is to explain them.
pub fn assess(
    judged: Judged,
    objectives: Vec<ObjectiveResult>,
    profiles: Option<JudgedProfiles>,
) -> Assessment {
    let Judged {
        metrics,
        failures,
        mut doubts,
    } = judged;
    let profile_verdict = profiles.as_ref().map(|profiles| profiles.verdict);

    let of_metrics = metrics.iter().map(|metric| metric.outcome.measurement());
    let mut measurements: Vec<_> = of_metrics
        .chain(objectives.iter().map(measurement_of))
        .chain(failures.iter().map(|_| Measurement::Worse))
        .collect();
    if let Some(profiles) = profiles
        && metrics.is_empty()
    {
        measurements.push(profiles.measurement);
        doubts.extend(profiles.doubts);
    }

    // A failure or an objective is about the after side alone, so it is a regression even if the
    // sides cannot be compared.
    if !failures.is_empty() || objectives.iter().any(|result| result.met == Some(false)) {
        doubts.retain(|doubt| !doubt.could_fake_a_regression());
    }

    Assessment {
        verdict: Verdict::decide(&measurements, &doubts),
        doubts,
        metrics,
        failures,
        objectives,
        profile_verdict,
    }
}

/// Chooses what to do about a build. New errors in its logs do not change the verdict, but they
/// keep a build that passed from being accepted without a look.
pub fn action(verdict: Verdict, new_errors: &[NewError]) -> Action {
    match verdict {
        Verdict::Regression => Action::Block,
        Verdict::Pass if new_errors.is_empty() => Action::Accept,
        Verdict::Pass | Verdict::Inconclusive => Action::Investigate,
    }
}

/// Returns what an objective amounts to in the rule for verdicts.
fn measurement_of(objective: &ObjectiveResult) -> Measurement {
    match objective.met {
        Some(true) => Measurement::Bounded,
        Some(false) => Measurement::Worse,
        None => Measurement::Unclear,
    }
}
