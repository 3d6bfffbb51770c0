//! Answers a Perfherder alert, with a review of its replicates if there are any.

use std::path::Path;

use hotdiff_rank::Scorer;
use hotdiff_report::wording;
use hotdiff_results::{
    Circumstances, TryPushes, alert_warnings, assess_alert, deadline, overall_reproduction,
    read_alert, remeasure, suspected_patches,
};
use hotdiff_schema::{
    Alert, Assessment, Clock, FindingKind, Reproduction, Response, Review, SCHEMA, Triage,
};

use super::diagnose::diagnose;
use super::{conclude, weigh};
use crate::gather::TextFile;
use crate::{Error, ReviewSettings};

/// Reads a Perfherder alert and drafts the answer to it. `settings` has the replicates, the
/// profiles and the push, if there are any.
pub fn alert(
    path: &Path,
    circumstances: Circumstances,
    settings: Option<&ReviewSettings>,
    scorer: &impl Scorer,
) -> Result<Response, Error> {
    let file = TextFile::read(path)?;
    let alert = read_alert(&file.text).map_err(|cause| Error::Results {
        path: path.to_owned(),
        cause,
    })?;
    let Some(settings) = settings else {
        return Ok(respond(alert, circumstances, None));
    };

    let (weighed, evidence) = weigh(settings)?;
    let has_regressed = is_confirmed(&alert, &weighed.assessment)
        .ok_or_else(|| Error::NotAlerted(path.to_owned()))?;
    let metrics = &weighed.assessment.metrics;
    let diagnosis = diagnose(evidence, metrics, has_regressed, settings, scorer)?;

    let review = conclude(weighed, diagnosis, Some(file.record("alert")), settings);
    Ok(respond(alert, circumstances, Some(review)))
}

/// Returns whether the new runs show the alerted regression, so that there is a cause to look
/// for. Without replicates the profiles decide. Returns `None` if there are replicates, and they
/// measure none of the alert's regressions.
fn is_confirmed(alert: &Alert, assessment: &Assessment) -> Option<bool> {
    if assessment.metrics.is_empty() {
        return Some(assessment.has_regressed());
    }

    let reproduction = overall_reproduction(&remeasure(alert, &assessment.metrics))?;
    Some(reproduction == Reproduction::Reproduces)
}

/// Puts the findings into words, and builds the response.
fn respond(alert: Alert, circumstances: Circumstances, mut review: Option<Review>) -> Response {
    let assessment = assess_alert(&alert, review.as_ref(), circumstances.resolution);
    let deadline = deadline(&alert, circumstances);
    let try_pushes = TryPushes::of(&alert);

    // The JSON has the suspects and the warnings once, at its top, so they move out of the review.
    let mut triage = Triage::default();
    let mut warnings = Vec::new();
    if let Some(review) = &mut review {
        triage = std::mem::take(&mut review.triage);
        warnings = std::mem::take(&mut review.warnings);
    }
    warnings.extend(
        alert_warnings(&alert, &assessment)
            .iter()
            .map(wording::results_warning),
    );

    Response {
        schema: SCHEMA,
        kind: FindingKind::Alert,
        summary: wording::alert::summary(&alert, &assessment, &triage),
        comment: wording::alert::comment(&alert, &assessment, &triage),
        clock: Clock {
            due: deadline.due().map(str::to_owned),
            business_days_left: deadline.business_days_left(),
            note: wording::alert::clock_note(&deadline),
        },
        verdict: assessment.verdict,
        doubts: assessment.doubts,
        reproduction: assessment.reproduction,
        remeasured: assessment.remeasured,
        resolution: assessment.closing.resolution(),
        confirm: try_pushes.confirm,
        runs: try_pushes.runs,
        iterate: try_pushes.iterate,
        patches: suspected_patches(&triage),
        warnings,
        triage,
        review,
        alert,
    }
}
