//! `review` and `alert`: from results to a verdict, and from there to a span, a method and a change.

use std::path::{Path, PathBuf};

use hotdiff_change::ChangeSet;
use hotdiff_delta::{Mode, Pair, Side, Verdict};
use hotdiff_rank::{Confidence, Growth, Provenance, Scorer, drill_into_source};
use hotdiff_results::{
    Alert, Cause, Circumstances, Inventory, Method, ObjectiveResult, Reproduction, Response,
    Review, Series, Traces, judge, merge, new_errors,
};

use crate::diff::SourceTree;
use crate::gather::{self, File, gather};
use crate::load::Run;
use crate::pipeline::{Measured, add_suspects, judge_runs, load_sides};
use crate::{Comparison, Error, Reviewing, Steps, Triage, audit, commands, diff};

const UNSEEN: &str = "the profiles do not show this regression; it may be waiting, which traces or a wall-clock profile would show";

/// Shows what is read from results and trace files.
pub fn list(paths: &[PathBuf], steps: &Steps) -> Result<Inventory, Error> {
    let mut inventory = Inventory::default();
    for File { path, contents, .. } in gather(paths, steps, &mut inventory.warnings)? {
        match contents {
            Some(contents) => inventory.files.push(contents.listed(path.display().to_string())),
            None if paths.contains(&path) => return Err(Error::IsProfile(path)),
            None => inventory
                .warnings
                .push(format!("{}: a profile, which `hotdiff top` lists", path.display())),
        }
    }
    Ok(inventory)
}

/// Decides whether the after side's results are worse, and follows a regression as far as the inputs allow.
pub fn review<S>(settings: &Reviewing, scorer: &S) -> Result<Review, Error>
where
    S: Scorer<Error: std::error::Error + Send + Sync + 'static>,
{
    let (mut review, sources) = weigh(settings)?;
    let has_regressed = review.has_regressed();
    explain(&mut review, sources, has_regressed, settings, scorer)?;
    Ok(review)
}

/// Reads a Perfherder alert. `settings` has the replicates, the profiles and the push, if there are any.
pub fn alert<S>(
    path: &Path,
    circumstances: Circumstances,
    settings: Option<&Reviewing>,
    scorer: &S,
) -> Result<Response, Error>
where
    S: Scorer<Error: std::error::Error + Send + Sync + 'static>,
{
    let (text, sha256) = gather::text_of(path)?;
    let alert =
        Alert::read(&text).map_err(|cause| Error::Results { path: path.to_owned(), cause })?;
    let review = settings.map(|settings| {
        let (mut review, sources) = weigh(settings)?;
        let reproduction = Reproduction::of_all(&alert.remeasure(&review.metrics));
        if reproduction.is_none() && !review.metrics.is_empty() {
            return Err(Error::NotAlerted(path.to_owned()));
        }
        let has_regressed =
            reproduction.map_or(review.has_regressed(), |it| it == Reproduction::Reproduces);
        explain(&mut review, sources, has_regressed, settings, scorer)?;
        review
            .provenance
            .inputs
            .push(File { path: path.to_owned(), contents: None, sha256 }.record("alert"));
        Ok(review)
    });
    Ok(Response::new(alert, circumstances, review.transpose()?, commands::quote))
}

/// What can say where the time went.
struct Evidence {
    traces: Pair<Traces>,
    /// With their comparison in the mode that was asked for.
    profiles: Option<(Pair<Vec<Run>>, Measured)>,
}

/// Everything up to the verdict.
fn weigh(settings: &Reviewing) -> Result<(Review, Evidence), Error> {
    let (comparison, mut warnings) = (&settings.comparison, Vec::new());
    let mut side =
        |side: Side| gather(&comparison.runs[side], &comparison.reading.steps, &mut warnings);
    let mut files = Pair { before: side(Side::Before)?, after: side(Side::After)? };
    let records = Side::BOTH.iter().flat_map(|side| {
        files[*side].iter().filter(|it| it.contents.is_some()).map(|it| it.record(side.name()))
    });
    let mut provenance = Provenance::new(settings.settings(), records.collect());
    warnings.extend(
        files
            .after
            .iter()
            .find(|it| {
                it.contents.is_some() && files.before.iter().any(|other| other.sha256 == it.sha256)
            })
            .map(|it| format!("both sides have the same file, {}", it.path.display())),
    );
    let traces = Pair::from_fn(|side| {
        Traces::new(
            files[side]
                .iter_mut()
                .filter_map(|it| Some(std::mem::take(&mut it.contents.as_mut()?.spans))),
        )
    });

    let results = files.map(|files| {
        merge(
            files
                .iter()
                .filter_map(|it| it.contents.as_ref())
                .filter(|it| !it.is_traces())
                .flat_map(|it| it.series.clone()),
        )
    });
    let is_traced = results.iter().any(Vec::is_empty)
        && !traces.after.is_empty()
        && (results.after.is_empty() || !traces.before.is_empty());
    let mut series = if is_traced { traces.map(Traces::series) } else { results };
    direct(&mut series, settings)?;
    let metrics = if comparison.runs.before.is_empty() {
        Vec::new()
    } else {
        judge(&series, comparison.threshold, &mut warnings)
    };
    let mut objectives: Vec<_> =
        settings.objectives.iter().map(|it| it.check(&series.after, &mut warnings)).collect();
    objectives.extend(own_objectives(&files.after));

    let recorded = files.map(|files| {
        files
            .iter()
            .filter(|it| it.contents.is_none())
            .map(|it| it.path.clone())
            .collect::<Vec<_>>()
    });
    let has_profiles = recorded.map(|paths| !paths.is_empty());
    let profiles = (has_profiles.before && has_profiles.after).then(|| {
        let runs = load_sides(&recorded, &comparison.reading, &mut warnings)?;
        judge_runs(&runs, comparison).map(|measured| (runs, measured))
    });
    let profiles = profiles.transpose()?;
    if metrics.is_empty()
        && profiles.is_none()
        && (objectives.is_empty() || !comparison.runs.before.is_empty())
    {
        return Err(Error::NothingInCommon);
    }
    let report = profiles.as_ref().map(|(_, measured)| measured.report.clone());
    provenance
        .inputs
        .extend(report.iter().flat_map(|it| &it.provenance).flat_map(|it| it.inputs.clone()));

    let mut logged = |side: Side| {
        gather::errors(
            &settings.logs[side],
            &format!("{}-logs", side.name()),
            &mut provenance.inputs,
        )
    };
    let logs = Pair { before: logged(Side::Before)?, after: logged(Side::After)? };
    let mut review = Review::new(metrics, objectives, report);
    review.new_errors = logs
        .before
        .as_ref()
        .zip(logs.after.as_ref())
        .map(|(before, after)| new_errors(before, after));
    let has_diff = settings.diff.is_some();
    review.missing = missing([
        (
            Pair::from_fn(|side| !comparison.runs[side].is_empty()),
            "results",
            "would show what changed",
        ),
        (traces.map(|it| !it.is_empty()), "traces", "would name the span that grew"),
        (has_profiles, "profiles", "would name the function and the line"),
        (logs.map(Option::is_some), "logs", "would show new errors"),
    ]);
    review.missing.extend(
        (!has_diff)
            .then(|| "No diff: --base or --diff would rank its changes as suspects.".to_owned()),
    );
    (review.workload, review.warnings, review.provenance) =
        (comparison.workload.clone(), warnings, provenance);
    Ok((review, Evidence { traces, profiles }))
}

fn direct(series: &mut Pair<Vec<Series>>, settings: &Reviewing) -> Result<(), Error> {
    for (name, better) in &settings.directions {
        let is_named = |it: &&mut Series| it.title().to_lowercase().contains(&name.to_lowercase());
        if series
            .before
            .iter_mut()
            .chain(&mut series.after)
            .filter(is_named)
            .map(|it| it.direct(*better))
            .count()
            == 0
        {
            return Err(Error::NoSuchSeries(name.clone()));
        }
    }
    Ok(())
}

/// Those that the tool checked itself. With several runs, the median run decides, as for the user's.
fn own_objectives(files: &[File]) -> Vec<ObjectiveResult> {
    let mut all: Vec<_> =
        files.iter().filter_map(|it| it.contents.as_ref()).flat_map(|it| &it.objectives).collect();
    all.sort_by_key(|it| (&it.objective, it.met));
    all.chunk_by(|one, other| one.objective == other.objective)
        .map(|runs| runs[(runs.len() - 1) / 2].clone())
        .collect()
}

fn missing(inputs: [(Pair<bool>, &str, &str); 4]) -> Vec<String> {
    let note = |(has, what, gain): (Pair<bool>, &str, &str)| {
        let flag = |side: Side| {
            if what == "results" {
                format!("--{}", side.name())
            } else {
                format!("--{}-{what}", side.name())
            }
        };
        let flags: Vec<_> = Side::BOTH.into_iter().filter(|side| !has[*side]).map(flag).collect();
        let lack = if flags.len() == 1 {
            format!("Only one side has {what}")
        } else {
            format!("No {what}")
        };
        (!flags.is_empty()).then(|| format!("{lack}: {} {gain}.", flags.join(" and ")))
    };
    inputs.into_iter().filter_map(note).collect()
}

/// Adds the cause, the suspects and the method. Profiles have lines, so they are asked first, and
/// the traces where those explain nothing.
fn explain<S>(
    review: &mut Review,
    evidence: Evidence,
    has_regressed: bool,
    settings: &Reviewing,
    scorer: &S,
) -> Result<(), Error>
where
    S: Scorer<Error: std::error::Error + Send + Sync + 'static>,
{
    let comparison = &settings.comparison;
    let opened = settings
        .diff
        .as_ref()
        .map(|it| {
            diff::open(it).map(|opened| {
                (Triage::new(comparison.clone(), it.clone(), settings.parameters.clone()), opened)
            })
        })
        .transpose()?;
    if let Some((triage, opened)) = &opened {
        audit::add_triage(&mut review.provenance, triage, opened.record.clone());
        review.triage.changes = opened.changes.changes.len();
    }
    let mut views = Vec::new();
    if has_regressed {
        review.cause = Cause::find(&evidence.traces, &review.metrics, comparison.threshold);
        views = self::views(evidence, review, comparison)?;
    }
    let last = views.len().saturating_sub(1);
    for (at, View { measured: Measured { delta, mut report, .. }, is_traced, surest }) in
        views.into_iter().enumerate()
    {
        if let Some((triage, opened)) = &opened {
            let mut clue = review.cause.as_ref().map(Cause::clue);
            clue.iter_mut().for_each(|clue| clue.is_alone = is_traced);
            add_suspects(&mut report, &delta, triage, opened, clue.as_ref(), scorer)?;
            review.triage = report.triage.take().unwrap_or_default();
            review
                .triage
                .suspects
                .iter_mut()
                .for_each(|it| it.confidence = it.confidence.min(surest));
            review.triage.recheck =
                review.triage.recheck.take().map(|_| commands::recheck("review", comparison));
            if review.triage.explained != Some(true) && at < last {
                continue;
            }
        }
        // Spans are not expected to be functions of the source.
        let mut warnings = std::mem::take(&mut report.warnings);
        warnings.retain(|it| !is_traced || !it.contains("profile"));
        review.warnings.extend(warnings);
        let traced = review.cause.as_ref().and_then(|it| it.method.as_deref());
        let is_in_calls = review.cause.as_ref().is_some_and(|it| it.growth != Growth::SlowerCode);
        let hottest =
            report.delta.path.iter().rev().map(|it| it.name.as_str()).filter(|_| !is_traced);
        let wanted: Vec<_> =
            traced.filter(|_| is_in_calls).into_iter().chain(hottest).chain(traced).collect();
        let drill = match &opened {
            Some((_, opened)) => drill_into_source(&delta, &wanted, &opened.changes, &opened.tree),
            None => drill_into_source(
                &delta,
                &wanted,
                &ChangeSet::default(),
                &SourceTree::in_folder(settings.folder.clone()),
            ),
        };
        review.method = drill.map(|drill| Method::new(drill, &report));
        review.comparison = Some(report);
        break;
    }
    if let Some(report) = &mut review.comparison {
        review.warnings.extend(
            std::mem::take(&mut report.warnings).into_iter().filter(|_| review.metrics.is_empty()),
        );
        report.provenance = None;
    }
    review.conclude();
    Ok(())
}

/// A call tree in which a regression shows.
struct View {
    measured: Measured,
    is_traced: bool,
    surest: Confidence,
}

fn views(
    Evidence { traces, profiles }: Evidence,
    review: &mut Review,
    comparison: &Comparison,
) -> Result<Vec<View>, Error> {
    let in_mode = |mode| Comparison { mode, ..comparison.clone() };
    let shows = |measured: &Measured| measured.report.verdict == Verdict::Regression;
    let mut views = Vec::new();
    // A profile of CPU time is blind to waiting, and whatever moved in it is a side effect.
    let is_off_cpu = review
        .cause
        .as_ref()
        .is_some_and(|it| matches!(it.growth, Growth::Waiting | Growth::SlowerCall));
    match profiles.filter(|_| !is_off_cpu) {
        Some((_, measured)) if shows(&measured) => {
            views.push(View { measured, is_traced: false, surest: Confidence::High })
        }
        // A load test of fixed length does less work when it is slower, so its total need not grow.
        Some((runs, _)) => match Some(judge_runs(&runs, &in_mode(Mode::Share))?).filter(shows) {
            Some(measured) => {
                views.push(View { measured, is_traced: false, surest: Confidence::Medium })
            }
            None => review.warnings.extend(review.cause.is_none().then(|| UNSEEN.to_owned())),
        },
        None => {}
    }
    if review.cause.is_some() {
        let Pair { before, after } = Traces::profiles(&traces);
        let runs = Pair { before: vec![Run::derived(before)], after: vec![Run::derived(after)] };
        let mut measured = judge_runs(&runs, &in_mode(Mode::PerOperation(Pair::from_fn(|_| 1.0))))?;
        // The results have decided that already.
        (measured.report.verdict, measured.report.warnings) = (Verdict::Regression, Vec::new());
        views.push(View { measured, is_traced: true, surest: Confidence::Medium });
    } else if traces.iter().all(|it| !it.is_empty()) {
        review.warnings.push("no transaction got slower in the traces; check that they are of the same runs as the results".to_owned());
    }
    Ok(views)
}
