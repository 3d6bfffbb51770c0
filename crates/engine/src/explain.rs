//! From a review's verdict to a span, a method and a change.

use hotdiff_change::ChangeSet;
use hotdiff_delta::Normalization;
use hotdiff_rank::{Scorer, drill_into_source};
use hotdiff_report::wording;
use hotdiff_results::{Traces, find_grown_span, summarize_method};
use hotdiff_schema::{
    Cause, Confidence, Growth, InputRecord, Method, MetricChange, Pair, Report, Verdict,
};

use crate::diff::SourceTree;
use crate::load::Run;
use crate::pipeline::{Measured, add_suspects, judge_runs};
use crate::{Comparison, Diff, Error, Reviewing, Triage, commands, diff};

const UNSEEN: &str = "the profiles do not show this regression; it may be waiting, which traces or a wall-clock profile would show";

/// What can say where the time went.
pub(crate) struct Evidence {
    pub traces: Pair<Traces>,
    /// With their comparison in the mode that was asked for.
    pub profiles: Option<(Pair<Vec<Run>>, Measured)>,
}

/// Where a review's regression comes from.
#[derive(Default)]
pub(crate) struct Diagnosis {
    pub cause: Option<Cause>,
    pub method: Option<Method>,
    pub triage: hotdiff_schema::Triage,
    /// The call tree that the suspects rest on, or else the comparison of the profiles.
    pub comparison: Option<Report>,
    pub warnings: Vec<String>,
    pub diff_record: Option<InputRecord>,
    pub model_origin: Option<String>,
}

/// Finds the cause, the suspects and the method. Profiles have lines, so they are asked first, and
/// the traces where those explain nothing.
pub(crate) fn diagnose<S>(
    evidence: Evidence,
    metrics: &[MetricChange],
    has_regressed: bool,
    settings: &Reviewing,
    scorer: &S,
) -> Result<Diagnosis, Error>
where
    S: Scorer,
{
    let comparison = &settings.comparison;
    let mut review = Diagnosis {
        comparison: evidence
            .profiles
            .as_ref()
            .map(|(_, measured)| measured.report.clone()),
        ..Diagnosis::default()
    };
    let open = |diff| {
        let mut triage = Triage::new(
            comparison.clone(),
            Diff::clone(diff),
            settings.parameters.clone(),
        );
        triage.most_suspects = settings.most_suspects;
        diff::open(diff).map(|opened| (triage, opened))
    };
    let opened = settings.diff.as_ref().map(open).transpose()?;
    if let Some((_, opened)) = &opened {
        review.diff_record = Some(opened.record.clone());
        review.triage.changes = opened.changes.changes.len();
    }
    let mut views = Vec::new();
    if has_regressed {
        review.cause = find_grown_span(&evidence.traces, metrics, comparison.threshold)
            .map(wording::review::cause);
        views = self::views(evidence, &mut review, comparison)?;
    }
    let last = views.len().saturating_sub(1);
    for (
        at,
        View {
            measured:
                Measured {
                    delta,
                    mut report,
                    surest,
                    has_other_input,
                    ..
                },
            is_traced,
        },
    ) in views.into_iter().enumerate()
    {
        if let Some((triage, opened)) = &opened {
            let mut clue = review.cause.as_ref().map(|cause| cause.grown.clue());
            clue.iter_mut().for_each(|clue| clue.is_alone = is_traced);
            add_suspects(&mut report, &delta, triage, opened, clue.as_ref(), scorer)?;
            crate::trials::cap(&mut report, surest);
            if has_other_input {
                crate::trials::demote(&mut report);
            }
            review.model_origin = report.provenance.take().and_then(|it| it.model);
            review.triage = report.triage.take().unwrap_or_default();
            let recheck = commands::recheck("review", comparison, settings.settings());
            review.triage.recheck = review.triage.recheck.take().and(Some(recheck));
            if review.triage.explained != Some(true) && at < last {
                continue;
            }
        }
        review.warnings.append(&mut report.warnings);
        let traced = review
            .cause
            .as_ref()
            .and_then(|it| it.grown.method.as_deref());
        let is_in_calls = review
            .cause
            .as_ref()
            .is_some_and(|it| it.grown.growth != Growth::SlowerCode);
        let hottest = report
            .delta
            .path
            .iter()
            .rev()
            .map(|it| it.name.as_str())
            .filter(|_| !is_traced);
        let wanted: Vec<_> = traced
            .filter(|_| is_in_calls)
            .into_iter()
            .chain(hottest)
            .chain(traced)
            .collect();
        let drill = match &opened {
            Some((_, opened)) => drill_into_source(&delta, &wanted, &opened.changes, &opened.tree),
            None => drill_into_source(
                &delta,
                &wanted,
                &ChangeSet::default(),
                &SourceTree::in_folder(settings.folder.clone()),
            ),
        };
        review.method = drill.map(|drill| summarize_method(drill, &report.delta));
        review.comparison = Some(report);
        break;
    }
    if let Some(report) = &mut review.comparison {
        review.warnings.extend(
            std::mem::take(&mut report.warnings)
                .into_iter()
                .filter(|_| metrics.is_empty()),
        );
        report.provenance = None;
    }
    Ok(review)
}

/// A call tree in which a regression shows.
struct View {
    measured: Measured,
    is_traced: bool,
}

impl View {
    fn new(mut measured: Measured, is_traced: bool, surest: Confidence) -> Self {
        measured.surest = measured.surest.min(surest);
        Self {
            measured,
            is_traced,
        }
    }
}

fn views(
    Evidence { traces, profiles }: Evidence,
    review: &mut Diagnosis,
    comparison: &Comparison,
) -> Result<Vec<View>, Error> {
    let in_mode = |mode| Comparison {
        mode,
        is_mode_stated: true,
        ..comparison.clone()
    };
    let shows = |measured: &Measured| measured.report.verdict == Verdict::Regression;
    let mut views = Vec::new();
    // A profile of CPU time is blind to waiting, and whatever moved in it is a side effect.
    let is_off_cpu = review
        .cause
        .as_ref()
        .is_some_and(|it| matches!(it.grown.growth, Growth::Waiting | Growth::SlowerCall));
    match profiles.filter(|_| !is_off_cpu) {
        Some((_, measured)) if shows(&measured) => {
            views.push(View::new(measured, false, Confidence::High))
        }
        // A load test of fixed length does less work when it is slower, so its total need not grow.
        Some((runs, _)) => {
            match Some(judge_runs(&runs, &in_mode(Normalization::Share))?).filter(shows) {
                Some(measured) => views.push(View::new(measured, false, Confidence::Medium)),
                None => review
                    .warnings
                    .extend(review.cause.is_none().then(|| UNSEEN.to_owned())),
            }
        }
        None => {}
    }
    if review.cause.is_some() {
        let Pair { before, after } = Traces::profiles(&traces);
        let runs = Pair {
            before: vec![Run::derived(before)],
            after: vec![Run::derived(after)],
        };
        let mut measured = judge_runs(
            &runs,
            &in_mode(Normalization::PerOperation(Pair::from_fn(|_| 1.0))),
        )?;
        // The results have decided that already.
        (measured.report.verdict, measured.report.warnings) = (Verdict::Regression, Vec::new());
        views.push(View::new(measured, true, Confidence::Medium));
    } else if traces.iter().all(|it| !it.is_empty()) {
        review.warnings.push("no transaction got slower in the traces; check that they are of the same runs as the results".to_owned());
    }
    Ok(views)
}
