//! Follows a review's regression to a span, a method and a change.

use hotdiff_delta::Normalization;
use hotdiff_rank::{Scorer, drill_into_source};
use hotdiff_report::wording;
use hotdiff_results::{Traces, find_grown_span, summarize_method};
use hotdiff_schema::{
    Cause, Clue, Confidence, Growth, InputRecord, Method, MetricChange, Pair, Report, Triage,
    Trials, Verdict, Warning,
};

use crate::diff::OpenDiff;
use crate::suspects::{Ranked, Suspects};
use crate::{CompareSettings, Error, Findings, Ranker, ReviewSettings, Run, shell_commands};

/// What can say where the time went.
pub(super) struct Evidence {
    pub traces: Pair<Traces>,
    /// The profiles, with what they show in the mode that the user asked for.
    pub profiles: Option<(Pair<Vec<Run>>, Findings)>,
}

/// Where a review's regression comes from.
#[derive(Default)]
pub(super) struct Diagnosis {
    pub cause: Option<Cause>,
    pub method: Option<Method>,
    pub triage: Triage,
    /// The call tree that the suspects rest on, or else the comparison of the profiles.
    pub comparison: Option<Report>,
    pub warnings: Vec<Warning>,
    pub diff_record: Option<InputRecord>,
    pub model_origin: Option<String>,
}

/// A pair of call trees in which the regression shows.
struct View {
    findings: Findings,
    /// Whether its frames are the spans of traces, and not the functions of profiles.
    is_traced: bool,
}

/// Finds the span that grew, the suspects and the method, as far as the evidence allows.
pub(super) fn diagnose(
    evidence: Evidence,
    metrics: &[MetricChange],
    has_regressed: bool,
    settings: &ReviewSettings,
    scorer: &dyn Scorer,
) -> Result<Diagnosis, Error> {
    let diff = settings.diff.as_ref().map(OpenDiff::open).transpose()?;
    let mut diagnosis = Diagnosis::default();
    if let Some(diff) = &diff {
        diagnosis.diff_record = diff.record.clone();
        diagnosis.triage.changes = diff.changes.changes.len();
    }

    // Without a view, the review shows the profiles as they were compared. Their warnings matter
    // only if the verdict rests on them.
    let profiles = evidence.profiles.as_ref().map(|(_, findings)| findings);
    let as_compared = profiles.map(|findings| embedded_report(findings, None));
    let their_warnings = profiles
        .filter(|_| metrics.is_empty())
        .map(|found| found.warnings.clone());

    let mut views = Vec::new();
    if has_regressed {
        let span = find_grown_span(&evidence.traces, metrics, settings.comparison.threshold);
        diagnosis.cause = span.map(wording::review::cause);
        views = find_views(
            evidence,
            diagnosis.cause.as_ref(),
            settings,
            &mut diagnosis.warnings,
        )?;
    }

    let ranker = Ranker {
        settings: &settings.ranking,
        scorer,
    };
    match best_view(views, diagnosis.cause.as_ref(), diff.as_ref(), ranker)? {
        Some((view, ranked)) => diagnosis.adopt(view, ranked, diff.as_ref(), settings),
        None => {
            diagnosis.comparison = as_compared;
            diagnosis
                .warnings
                .extend(their_warnings.unwrap_or_default());
        }
    }
    Ok(diagnosis)
}

impl Diagnosis {
    /// Takes the method, the suspects and the call tree from the view that explains most.
    fn adopt(
        &mut self,
        view: View,
        ranked: Option<Ranked>,
        diff: Option<&OpenDiff>,
        settings: &ReviewSettings,
    ) {
        self.method = match diff {
            Some(diff) => view.method(self.cause.as_ref(), diff),
            None => view.method(self.cause.as_ref(), &OpenDiff::empty(&settings.folder)),
        };
        let triage = ranked.as_ref().map(|ranked| ranked.triage.clone());
        self.comparison = Some(embedded_report(&view.findings, triage));

        self.warnings.extend(view.findings.warnings);
        if let Some((ranked, diff)) = ranked.zip(diff) {
            self.warnings.extend(diff.warnings());
            self.warnings.extend(ranked.warnings);
            self.triage = ranked.triage;
            self.model_origin = ranked.model_origin;
        }
    }
}

impl View {
    /// Wraps findings whose suspects can have no more confidence than `highest`.
    fn new(
        mut findings: Findings,
        is_traced: bool,
        highest: Confidence,
        settings: &ReviewSettings,
    ) -> Self {
        findings.trust.highest_confidence = findings.trust.highest_confidence.min(highest);
        findings.recheck = Some(shell_commands::recheck(
            "review",
            &settings.comparison,
            &settings.flags(),
        ));
        Self {
            findings,
            is_traced,
        }
    }

    /// Chooses the method to show. Where its own code got slower, the profiles' deepest hot
    /// function is the most precise answer. Where it waits or calls more, the traces' method is.
    fn method(&self, cause: Option<&Cause>, diff: &OpenDiff) -> Option<Method> {
        let totals = &self.findings.comparison.totals;
        let mut candidates: Vec<&str> = Vec::new();
        if !self.is_traced {
            candidates.extend(
                totals
                    .path
                    .iter()
                    .rev()
                    .map(|function| function.name.as_str()),
            );
        }
        if let Some(span) = cause.map(|cause| &cause.grown)
            && let Some(method) = &span.method
        {
            let position = if span.growth == Growth::SlowerCode {
                candidates.len()
            } else {
                0
            };
            candidates.insert(position, method);
        }

        let delta = self.findings.delta.as_ref()?;
        let drill = drill_into_source(delta, &candidates, &diff.changes, &diff.sources)?;
        Some(summarize_method(drill, totals))
    }
}

/// Lists the call trees in which the regression shows. Profiles come first, since they have lines.
fn find_views(
    evidence: Evidence,
    cause: Option<&Cause>,
    settings: &ReviewSettings,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<View>, Error> {
    // A profile of CPU time is blind to waiting, and whatever moved in it is a side effect.
    let is_off_cpu = cause
        .is_some_and(|cause| matches!(cause.grown.growth, Growth::Waiting | Growth::SlowerCall));

    let mut views = Vec::new();
    if let Some((runs, findings)) = evidence.profiles.filter(|_| !is_off_cpu) {
        views.extend(view_of_profiles(&runs, findings, settings)?);
        if views.is_empty() && cause.is_none() {
            warnings.push(Warning::NotInProfiles);
        }
    }

    if cause.is_some() {
        views.push(view_of_traces(&evidence.traces, settings)?);
    } else if evidence.traces.iter().all(|traces| !traces.is_empty()) {
        warnings.push(Warning::NotInTraces);
    }
    Ok(views)
}

/// Returns the profiles as a view, if they show a regression. A load test of fixed length does
/// less work when it is slower, so where the total did not grow, the shares are compared.
fn view_of_profiles(
    runs: &Pair<Vec<Run>>,
    findings: Findings,
    settings: &ReviewSettings,
) -> Result<Option<View>, Error> {
    if findings.verdict == Verdict::Regression {
        return Ok(Some(View::new(findings, false, Confidence::High, settings)));
    }

    let by_share = compare_as(runs, Normalization::Share, settings)?;
    let has_regressed = by_share.verdict == Verdict::Regression;
    Ok(has_regressed.then(|| View::new(by_share, false, Confidence::Medium, settings)))
}

/// Turns traces into call trees of spans, with costs per request.
fn view_of_traces(traces: &Pair<Traces>, settings: &ReviewSettings) -> Result<View, Error> {
    let Pair { before, after } = Traces::profiles(traces);
    let runs = Pair {
        before: vec![Run::derived(before)],
        after: vec![Run::derived(after)],
    };
    let mut findings = compare_as(
        &runs,
        Normalization::PerOperation(Pair::from_fn(|_| 1.0)),
        settings,
    )?;

    // The results have decided the verdict already, and warnings about recordings do not apply.
    findings.verdict = Verdict::Regression;
    findings.warnings.clear();
    Ok(View::new(findings, true, Confidence::Medium, settings))
}

/// Compares runs in another mode than the user's.
fn compare_as(
    runs: &Pair<Vec<Run>>,
    normalization: Normalization,
    settings: &ReviewSettings,
) -> Result<Findings, Error> {
    let settings = CompareSettings {
        normalization: Some(normalization),
        ..settings.comparison.clone()
    };
    Findings::of_runs(runs, &settings)
}

/// Returns the first view in which the diff explains the regression, with its suspects, or else
/// the last. Without a diff, the first view will do.
fn best_view(
    views: Vec<View>,
    cause: Option<&Cause>,
    diff: Option<&OpenDiff>,
    ranker: Ranker<'_>,
) -> Result<Option<(View, Option<Ranked>)>, Error> {
    let mut best = None;
    for view in views {
        let Some(diff) = diff else {
            return Ok(Some((view, None)));
        };
        let clue = cause.map(|cause| Clue {
            is_alone: view.is_traced,
            ..cause.grown.clue()
        });
        let suspects = Suspects {
            findings: &view.findings,
            diff,
        };
        let ranked = suspects.rank(ranker, &Trials::new(), clue.as_ref())?;

        let is_explained = ranked.triage.explained == Some(true);
        best = Some((view, Some(ranked)));
        if is_explained {
            break;
        }
    }
    Ok(best)
}

/// Builds the report that lies inside a review. Its summary names the suspects, but they, the
/// warnings and the provenance stand only once, in the review itself.
fn embedded_report(findings: &Findings, triage: Option<Triage>) -> Report {
    Report {
        triage: None,
        warnings: Vec::new(),
        provenance: None,
        ..findings.report(triage)
    }
}
