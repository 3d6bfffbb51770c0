//! The commands, each as the list of its steps.

use std::path::{Path, PathBuf};

use hotdiff_change::{ChangeSet, DiffError};
use hotdiff_delta::{Delta, Mismatch, Normalization};
use hotdiff_profile::Profile;
use hotdiff_rank::{Case, Scorer, drill_down};
use hotdiff_schema::{Clue, Confidence, Drill, Listing, Pair, Provenance, Report, Side, Trials};

use crate::commands::{Verification, revert_command};
use crate::diff::{Opened, SourceTree};
use crate::load::{Run, load};
use crate::{
    Comparison, Diff, Error, Reading, Triage, audit, diff, doubts, history, quality, windows,
};

/// Lists the functions of one profile. `function` names one to show in detail.
pub fn top(path: &Path, reading: &Reading, function: Option<&str>) -> Result<Listing, Error> {
    let (run, warnings) = load_one(path, reading)?;
    let alone = [run.input()];
    let delta =
        Delta::new(Pair::from_fn(|_| &alone[..]), Normalization::Total).map_err(|cause| {
            Error::Mismatch {
                path: path.to_owned(),
                cause: cause.into(),
            }
        })?;
    let overview = hotdiff_delta::list(run.input(), &delta);
    let provenance = Provenance::new(reading.settings(), audit::of_run("profile", &run));
    Ok(Listing {
        warnings,
        metrics: overview.metrics,
        modules: overview.modules,
        function: function
            .map(|name| drill_without_diff(&delta, name))
            .transpose()?,
        provenance: Some(provenance),
        top: overview.top,
        lines: overview.lines,
        tree: delta.report_tree(reading.tree),
    })
}

/// One profile with its functions resolved, and the warnings about it.
pub fn symbolize(path: &Path, reading: &Reading) -> Result<(Profile, Vec<String>), Error> {
    let (mut run, warnings) = load_one(path, reading)?;
    run.profile.default_metric = run.metric;
    Ok((run.profile, warnings))
}

/// Decides whether the after side is slower.
pub fn compare(comparison: &Comparison) -> Result<Report, Error> {
    let Measured {
        delta, mut report, ..
    } = measure(comparison)?;
    report.function = comparison
        .function
        .as_deref()
        .map(|name| drill_without_diff(&delta, name))
        .transpose()?;
    Ok(report)
}

/// Decides whether the after side is slower, and ranks the diff's changes if it is.
pub fn triage<S>(triage: &Triage, scorer: &S) -> Result<Report, Error>
where
    S: Scorer,
{
    let steps = &triage.comparison.reading.steps;
    let (measured, opened) = rayon::join(
        || measure(&triage.comparison).inspect(|_| steps.begin("reading the diff")),
        || diff::open(&triage.diff),
    );
    let Measured {
        delta,
        mut report,
        revisions,
        surest,
        has_other_input,
    } = measured?;
    if let Some(experiment) = &triage.experiment {
        crate::comparison::add_experiment(&mut report, experiment.clone());
    }
    let opened = match opened {
        Err(Error::Git(cause @ DiffError::NoGit(_))) => {
            report
                .warnings
                .push(format!("there are no suspects, because {cause}"));
            report.triage = Some(hotdiff_schema::Triage::default());
            return Ok(report);
        }
        opened => opened?,
    };
    audit::add_triage(
        report.provenance.get_or_insert_default(),
        triage,
        opened.record.clone(),
    );
    add_suspects(&mut report, &delta, triage, &opened, None, scorer)?;
    crate::trials::cap(&mut report, surest);
    if has_other_input
        || triage
            .experiment
            .as_ref()
            .is_some_and(|it| it.has_other_input)
    {
        crate::trials::demote(&mut report);
    }
    let Opened { changes, tree, .. } = &opened;
    report
        .warnings
        .extend(history::other_revisions(&revisions, tree));
    report.function = triage
        .comparison
        .function
        .as_deref()
        .map(|name| drill(&delta, name, changes, tree))
        .transpose()?;
    Ok(report)
}

pub(crate) fn add_suspects<S>(
    report: &mut Report,
    delta: &Delta,
    triage: &Triage,
    Opened { changes, tree, .. }: &Opened,
    clue: Option<&Clue>,
    scorer: &S,
) -> Result<(), Error>
where
    S: Scorer,
{
    report.warnings.extend(history::backwards(tree));
    if changes.changes.is_empty() {
        report
            .warnings
            .push("the diff is empty; check the revisions or the patch".to_owned());
    } else if changes.files.iter().any(|file| !file.new.is_whole) {
        report.warnings.push("some of the patch's source is not here, so its changes are placed by their lines and hunk headers alone; pass the source with --repo".to_owned());
    }
    if let Some((id, _)) = triage
        .trials
        .iter()
        .find(|(id, _)| changes.changes.iter().all(|it| it.id != *id))
    {
        return Err(Error::NoSuchChange(id.clone()));
    }
    triage.comparison.reading.steps.begin("ranking the changes");
    let commands = Verification { triage, tree };
    let mut found = hotdiff_schema::Triage {
        changes: changes.changes.len(),
        ..Default::default()
    };
    if report.verdict == hotdiff_schema::Verdict::Regression && !report.is_blind() {
        let comparison = hotdiff_delta::Comparison {
            totals: report.delta.clone(),
            functions: report.functions.clone(),
            modules: Vec::new(),
        };
        let case = Case {
            delta,
            judgement: &report.noise.judgement,
            comparison: &comparison,
            workload: report.workload.as_deref(),
            changes,
            sources: tree,
            parameters: &triage.parameters,
            trials: &triage.trials,
            clue,
            has_same_input: report.experiment.is_some(),
            most_suspects: triage.most_suspects,
            keeps_states: triage.keeps_states,
        };
        let ranking = hotdiff_rank::rank(case, scorer).map_err(Error::Model)?;
        found.suspects = (ranking.suspects.into_iter())
            .map(|ranked| crate::trials::suspect(ranked, &|id| commands.revert(id)))
            .collect();
        found.innocence = Some(ranking.innocence);
        found.touches = ranking.touches;
        found.model = ranking.model;
        found.recheck = ranking.has_open_suspects.then(|| commands.recheck());
        report.warnings.extend(
            ranking
                .warnings
                .iter()
                .map(hotdiff_report::wording::warning),
        );
        report.provenance.get_or_insert_default().model = ranking.model_origin;
    }
    report.triage = Some(found);
    report.summary = hotdiff_report::wording::summary(report);
    crate::trials::settle(report, changes, &triage.trials, &|id| commands.revert(id));
    history::attribute(report, changes, tree);
    Ok(())
}

/// Takes a diff apart.
pub fn changes(diff: &Diff) -> Result<ChangeSet, Error> {
    Ok(diff::open(diff)?.changes)
}

/// Adds the results of reverts to a report of this diff, without ranking by evidence again.
pub fn settle(report: &mut Report, diff: &Diff, trials: &Trials) -> Result<(), Error> {
    let Opened { changes, tree, .. } = diff::open(diff)?;
    crate::trials::settle(report, &changes, trials, &|id| revert_command(diff, id));
    history::attribute(report, &changes, &tree);
    Ok(())
}

/// The patch that reverts one change of a diff, and nothing else.
pub fn revert_patch(diff: &Diff, id: &str) -> Result<String, Error> {
    let changes = changes(diff)?;
    let change = changes
        .changes
        .iter()
        .find(|change| change.id == id)
        .ok_or_else(|| Error::NoSuchChange(id.to_owned()))?;
    Ok(changes.revert_patch(&[change]))
}

fn load_one(path: &Path, reading: &Reading) -> Result<(Run, Vec<String>), Error> {
    if path.is_dir() {
        return Err(Error::NotAFile(path.to_owned()));
    }
    let [mut runs] = load([&[path.to_owned()]], reading, &mut Vec::new())?;
    let warnings = quality::of_runs(&path.display().to_string(), &runs);
    Ok((runs.remove(0), warnings))
}

pub(crate) struct Measured {
    pub delta: Delta,
    pub report: Report,
    /// The commit that each side says it was built from.
    pub revisions: Pair<Option<String>>,
    /// The most confidence that the runs can give a suspect.
    pub surest: Confidence,
    /// Whether the files say that the sides had different input.
    pub has_other_input: bool,
}

fn measure(comparison: &Comparison) -> Result<Measured, Error> {
    let mut warnings = Vec::new();
    let runs = load_sides(&comparison.runs, &comparison.reading, &mut warnings)?;
    let mut measured = judge_runs(&runs, comparison)?;
    measured.report.warnings.splice(..0, warnings);
    Ok(measured)
}

pub(crate) fn load_sides(
    paths: &Pair<Vec<PathBuf>>,
    reading: &Reading,
    warnings: &mut Vec<String>,
) -> Result<Pair<Vec<Run>>, Error> {
    let [before, after] = load([&paths.before, &paths.after], reading, warnings)?;
    Ok(Pair { before, after })
}

pub(crate) fn judge_runs(
    runs: &Pair<Vec<Run>>,
    comparison: &Comparison,
) -> Result<Measured, Error> {
    comparison.reading.steps.begin("comparing");
    let inputs: Pair<Vec<_>> = runs.map(|runs| runs.iter().map(Run::input).collect());
    let is_per_second = !comparison.is_mode_stated && windows::are_round_and_unequal(runs);
    let mode = if is_per_second {
        Normalization::PerSecond
    } else {
        comparison.mode
    };
    let (delta, mut warnings) = rayon::join(
        || Delta::new(inputs.map(Vec::as_slice), mode),
        || quality::of_sides(runs),
    );
    warnings.extend(windows::note(runs).filter(|_| !comparison.is_mode_stated));
    let delta = delta.map_err(|cause| {
        let path = match cause {
            Mismatch::OtherMetric {
                run: (side, at), ..
            }
            | Mismatch::NoDuration { run: (side, at) } => runs[side][at].path.clone(),
            Mismatch::NoRuns(side) => PathBuf::from(side.name()),
        };
        Error::Mismatch {
            path,
            cause: cause.into(),
        }
    })?;

    let judge = || {
        let judgement = delta.judge(comparison.threshold);
        let doubts = doubts::of_profiles(runs, &judgement, comparison);
        crate::comparison::compare(&delta, judgement, doubts)
    };
    let (mut report, tree) = rayon::join(judge, || delta.report_tree(comparison.reading.tree));
    report.tree = tree;
    (report.workload, report.warnings) = (comparison.workload.clone(), warnings);
    let records = |side: Side| {
        runs[side]
            .iter()
            .flat_map(move |run| audit::of_run(side.name(), run))
    };
    let records = Side::BOTH.into_iter().flat_map(records).collect();
    report.provenance = Some(Provenance::new(comparison.settings(), records));
    let revisions = runs.map(|runs| {
        runs.iter()
            .find_map(|run| run.profile.capture.revision.clone())
    });
    let has_other_input = !comparison.is_mode_stated && doubts::has_other_arguments(runs);
    Ok(Measured {
        delta,
        report,
        revisions,
        surest: quality::surest(runs),
        has_other_input,
    })
}

/// The source is looked for in the current folder.
fn drill_without_diff(delta: &Delta, name: &str) -> Result<Drill, Error> {
    drill(
        delta,
        name,
        &ChangeSet::default(),
        &SourceTree::in_folder(".".into()),
    )
}

fn drill(
    delta: &Delta,
    name: &str,
    changes: &ChangeSet,
    tree: &SourceTree,
) -> Result<Drill, Error> {
    drill_down(delta, name, changes, tree).map_err(|matches| match matches[..] {
        [] => Error::NoSuchFunction(name.to_owned()),
        _ => Error::AmbiguousFunction {
            wanted: name.to_owned(),
            matches,
        },
    })
}
