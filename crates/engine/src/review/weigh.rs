//! The first step of a review: from its files to its verdict.

use std::path::PathBuf;

use hotdiff_report::wording;
use hotdiff_results::{
    ErrorCounts, Judged, JudgedProfiles, assess, judge, judge_alone, new_errors,
};
use hotdiff_schema::{
    Assessment, GivenInputs, InputRecord, NewError, ObjectiveResult, Pair, ResultsWarning, Warning,
};

use super::diagnose::Evidence;
use super::sides::Sides;
use crate::gather::{TextFile, expand_folders};
use crate::load::load_sides;
use crate::{CompareSettings, Error, Findings, ReviewSettings, Run};

/// A review's verdict, with all else that is known before a cause is looked for.
pub(super) struct Weighed {
    pub assessment: Assessment,
    /// The noise note of the profiles, if both sides have some.
    pub profile_note: Option<String>,
    /// The errors that only the after side logged, if both sides have logs.
    pub new_errors: Option<Vec<NewError>>,
    pub given: GivenInputs,
    pub warnings: Vec<Warning>,
    /// A record of each file that was read.
    pub inputs: Vec<InputRecord>,
}

/// All that a review takes from its profiles. It is empty unless both sides have some.
#[derive(Default)]
struct Profiles {
    judged: Option<JudgedProfiles>,
    note: Option<String>,
    warnings: Vec<Warning>,
    inputs: Vec<InputRecord>,
    evidence: Option<(Pair<Vec<Run>>, Findings)>,
}

/// Reads a review's inputs and decides its verdict. The traces and profiles are handed on, so that
/// a regression can be explained without reading them again.
pub(super) fn weigh(settings: &ReviewSettings) -> Result<(Weighed, Evidence), Error> {
    let comparison = &settings.comparison;
    let mut warnings = Vec::new();
    let sides = Sides::read(settings, &mut warnings)?;
    let judged = judge_results(&sides, comparison, &mut warnings);
    let objectives = check_objectives(&sides, settings, &mut warnings);
    let profiles = compare_profiles(&sides.profile_paths, comparison)?;

    let assessment = assess(judged, objectives, profiles.judged);
    if !has_a_basis(&assessment, comparison) {
        return Err(Error::NothingInCommon);
    }

    let mut inputs = [sides.inputs, profiles.inputs].concat();
    let logs = Pair {
        before: count_errors(&settings.logs.before, "before-logs", &mut inputs)?,
        after: count_errors(&settings.logs.after, "after-logs", &mut inputs)?,
    };
    let both_logs = logs.before.as_ref().zip(logs.after.as_ref());

    let warnings = warnings.into_iter().map(Warning::Results);
    let weighed = Weighed {
        assessment,
        profile_note: profiles.note,
        new_errors: both_logs.map(|(before, after)| new_errors(before, after)),
        given: GivenInputs {
            results: comparison.runs.map(|paths| !paths.is_empty()),
            traces: sides.traces.map(|traces| !traces.is_empty()),
            profiles: sides.profile_paths.map(|paths| !paths.is_empty()),
            logs: logs.map(Option::is_some),
            diff: settings.diff.is_some(),
        },
        warnings: warnings.chain(profiles.warnings).collect(),
        inputs,
    };
    Ok((
        weighed,
        Evidence {
            traces: sides.traces,
            profiles: profiles.evidence,
        },
    ))
}

/// Compares the results of both sides, or looks at the after side alone if there is no other.
fn judge_results(
    sides: &Sides,
    comparison: &CompareSettings,
    warnings: &mut Vec<ResultsWarning>,
) -> Judged {
    if comparison.runs.before.is_empty() {
        judge_alone(&sides.results.after)
    } else {
        judge(&sides.results, comparison.threshold, warnings)
    }
}

/// Holds the after side to the user's objectives, and adds those that its tools checked themselves.
fn check_objectives(
    sides: &Sides,
    settings: &ReviewSettings,
    warnings: &mut Vec<ResultsWarning>,
) -> Vec<ObjectiveResult> {
    let after = &sides.results.after;
    let objectives = settings.objectives.iter();
    let checked = objectives.map(|objective| objective.check(&after.series, warnings));
    checked.chain(after.own_objectives()).collect()
}

/// Loads and compares the profiles, if both sides have some.
fn compare_profiles(
    paths: &Pair<Vec<PathBuf>>,
    comparison: &CompareSettings,
) -> Result<Profiles, Error> {
    if paths.iter().any(Vec::is_empty) {
        return Ok(Profiles::default());
    }

    let mut warnings = Vec::new();
    let runs = load_sides(paths, &comparison.reading, &mut warnings)?;
    let findings = Findings::of_runs(&runs, comparison)?;
    Ok(Profiles {
        judged: Some(JudgedProfiles {
            verdict: findings.verdict,
            measurement: findings.judgement.measurement(),
            doubts: findings.doubts.clone(),
        }),
        note: Some(wording::noise_note(findings.figures())),
        warnings,
        inputs: findings.provenance.clone().unwrap_or_default().inputs,
        evidence: Some((runs, findings)),
    })
}

/// Returns whether there is anything to base a verdict on. Objectives are enough only if no
/// before side was given, because a user who gives one expects a comparison.
fn has_a_basis(assessment: &Assessment, comparison: &CompareSettings) -> bool {
    !assessment.metrics.is_empty()
        || !assessment.failures.is_empty()
        || assessment.profile_verdict.is_some()
        || (!assessment.objectives.is_empty() && comparison.runs.before.is_empty())
}

/// Counts the errors in one side's logs, and records each log under `role`. Returns `None` if
/// there is no log.
fn count_errors(
    paths: &[PathBuf],
    role: &str,
    inputs: &mut Vec<InputRecord>,
) -> Result<Option<ErrorCounts>, Error> {
    let mut counts: Option<ErrorCounts> = None;
    for path in expand_folders(paths) {
        let log = TextFile::read(&path)?;
        counts.get_or_insert_default().add(&log.text);
        inputs.push(log.record(role));
    }
    Ok(counts)
}
