//! Reads Perfherder's alerts, and decides how to answer them as Mozilla's policy asks.

mod clock;
mod close_out;
mod read;
mod reproduction;
mod try_push;

use hotdiff_schema::{
    Alert, AlertAssessment, Patch, Resolution, ResultsWarning, Review, Triage, Verdict,
};
use jiff::civil::Date;

pub use self::clock::deadline;
pub use self::read::read_alert;
pub use self::reproduction::{overall_reproduction, remeasure};
pub use self::try_push::TryPushes;

/// What the alert's file cannot say.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances {
    /// The day from which the time that is left is counted.
    pub today: Date,
    /// When the bug was filed, if the file does not say or is wrong.
    pub filed: Option<Date>,
    /// How the author means to close it.
    pub resolution: Option<Resolution>,
}

/// Holds an alert's claims to the review of its replicates, if there is one, and decides how its
/// bug goes on. `intended` is the resolution that the author has in mind.
pub fn assess_alert(
    alert: &Alert,
    review: Option<&Review>,
    intended: Option<Resolution>,
) -> AlertAssessment {
    let remeasured = remeasure(alert, review.map_or(&[], |review| &review.metrics));
    let reproduction = overall_reproduction(&remeasured);
    let unmeasured = reproduction::unmeasured(alert, &remeasured);

    // Without replicates of the alerted tests, the profiles' verdict stands.
    let mut verdict = review.map(|review| review.verdict);
    let mut doubts = Vec::new();
    if let (Some(review), Some(reproduction)) = (review, reproduction) {
        doubts = reproduction::doubts(alert, review);
        verdict = Some(Verdict::decide(
            &[reproduction::measurement_of(reproduction)],
            &doubts,
        ));
    }
    if verdict != Some(Verdict::Inconclusive) {
        doubts.clear();
    }

    let regressions = alert.regressions();
    let situation = close_out::Situation {
        has_regressions: !regressions.is_empty(),
        reproduction,
        is_largest_measured: regressions
            .first()
            .is_some_and(|largest| !unmeasured.contains(&largest.name)),
        has_doubts: !doubts.is_empty(),
        is_unexplained: review.is_some_and(|review| review.triage.explained == Some(false)),
    };
    AlertAssessment {
        verdict,
        doubts,
        reproduction,
        remeasured,
        unmeasured,
        closing: situation.closing(intended),
    }
}

/// Returns the warnings about the alert itself, which follow those of its review.
pub fn alert_warnings(alert: &Alert, assessment: &AlertAssessment) -> Vec<ResultsWarning> {
    let mut warnings = Vec::new();
    if alert.is_cut_short {
        warnings.push(ResultsWarning::AlertCutShort);
    }

    let mut remeasured = assessment.remeasured.iter();
    if remeasured.any(|test| test.metric.rests_on_one_run()) {
        let runs_needed = try_push::runs_to_confirm(alert);
        warnings.push(ResultsWarning::AlertRestsOnOneRun { runs_needed });
    }
    warnings
}

/// Groups the suspects by their commits, in the order of each commit's best suspect.
pub fn suspected_patches(triage: &Triage) -> Vec<Patch> {
    let mut patches: Vec<Patch> = Vec::new();
    for suspect in &triage.suspects {
        let Some(commit) = &suspect.commit else {
            continue;
        };

        match patches.iter_mut().find(|patch| patch.commit == *commit) {
            Some(patch) => patch.suspects.push(suspect.id.clone()),
            None => patches.push(Patch {
                commit: commit.clone(),
                confidence: suspect.confidence,
                suspects: vec![suspect.id.clone()],
            }),
        }
    }
    patches
}
