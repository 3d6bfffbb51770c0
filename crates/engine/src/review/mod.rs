//! The commands that start from results: `review`, `review --list` and `alert`.
//!
//! A review has three steps. [`weigh`] reads the inputs and decides the verdict, [`diagnose`]
//! follows a regression to a span, a method and a change, and [`conclude`] builds the [`Review`].

mod alert;
mod diagnose;
mod sides;
mod weigh;

use std::path::PathBuf;

use hotdiff_rank::Scorer;
use hotdiff_report::wording;
use hotdiff_schema::{
    Decision, FindingKind, InputRecord, Inventory, Provenance, ResultsWarning, Review, SCHEMA,
};

pub use self::alert::alert;
use self::diagnose::{Diagnosis, diagnose};
use self::weigh::{Weighed, weigh};
use crate::gather::gather;
use crate::{Error, ReviewSettings, Steps, provenance};

/// Shows what is read from results and trace files. A profile is refused if it was named, and
/// passed over if it was found in a folder.
pub fn list(paths: &[PathBuf], steps: &Steps) -> Result<Inventory, Error> {
    let mut warnings = Vec::new();
    let mut files = Vec::new();
    for file in gather(paths, steps, &mut warnings)? {
        match file.contents {
            Some(contents) => files.push(contents.listed(file.path.display().to_string())),
            None if paths.contains(&file.path) => return Err(Error::IsProfile(file.path)),
            None => warnings.push(ResultsWarning::UnlistedProfile(file.path)),
        }
    }

    let warnings = warnings.iter().map(wording::results_warning).collect();
    Ok(Inventory { warnings, files })
}

/// Decides whether the after side's results are worse, and follows a regression as far as the
/// inputs allow.
pub fn review(settings: &ReviewSettings, scorer: &impl Scorer) -> Result<Review, Error> {
    let (weighed, evidence) = weigh(settings)?;

    let metrics = &weighed.assessment.metrics;
    let has_regressed = weighed.assessment.has_regressed();
    let diagnosis = diagnose(evidence, metrics, has_regressed, settings, scorer)?;

    Ok(conclude(weighed, diagnosis, None, settings))
}

/// Puts the findings into words, and builds the review. `alert_record` is the record of the
/// alert's file, if the review is of an alert's replicates.
fn conclude(
    weighed: Weighed,
    diagnosis: Diagnosis,
    alert_record: Option<InputRecord>,
    settings: &ReviewSettings,
) -> Review {
    let assessment = weighed.assessment;
    let comparison = diagnosis.comparison.as_ref();
    let new_errors = weighed.new_errors.as_deref().unwrap_or_default();

    let mut inputs = weighed.inputs;
    inputs.extend(diagnosis.diff_record);
    inputs.extend(alert_record);

    Review {
        schema: SCHEMA,
        kind: FindingKind::Review,
        summary: wording::review::summary(
            &assessment,
            comparison,
            &diagnosis.triage,
            diagnosis.method.as_ref(),
            diagnosis.cause.as_ref(),
        ),
        decision: Decision {
            action: hotdiff_results::action(assessment.verdict, new_errors),
            reason: wording::review::decision_reason(&assessment, comparison, new_errors),
        },
        noise_note: wording::review::noise_note(&assessment, weighed.profile_note.as_deref()),
        missing: wording::review::missing_inputs(&weighed.given),
        warnings: wording::warnings(&[weighed.warnings, diagnosis.warnings].concat()),
        workload: settings.comparison.workload.clone(),
        verdict: assessment.verdict,
        doubts: assessment.doubts,
        metrics: assessment.metrics,
        failures: assessment.failures,
        objectives: assessment.objectives,
        new_errors: weighed.new_errors,
        cause: diagnosis.cause,
        method: diagnosis.method,
        triage: diagnosis.triage,
        comparison: diagnosis.comparison,
        provenance: made_from(settings, inputs, diagnosis.model_origin),
    }
}

/// Records what it takes to make the review again. The ranker is a part of that only with a diff.
fn made_from(
    settings: &ReviewSettings,
    inputs: Vec<InputRecord>,
    model_origin: Option<String>,
) -> Provenance {
    let mut made_from = Provenance::new(settings.flags(), inputs);
    if settings.diff.is_some() {
        provenance::add_ranking(&mut made_from, &settings.ranking, &Vec::new(), model_origin);
    }
    made_from
}
