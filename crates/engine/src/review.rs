//! `review` and `alert`: from results to a verdict.

use std::path::{Path, PathBuf};

use hotdiff_rank::Scorer;
use hotdiff_results::{
    Alert, Circumstances, Inventory, Objective, Reproduction, Response, Results, Review, Traces,
    judge, judge_alone, new_errors,
};
use hotdiff_schema::{Pair, Provenance, Side};

use crate::explain::{Evidence, explain};
use crate::gather::{self, File, gather};
use crate::pipeline::{judge_runs, load_sides};
use crate::{Error, Reviewing, Steps, commands};

/// Shows what is read from results and trace files.
pub fn list(paths: &[PathBuf], steps: &Steps) -> Result<Inventory, Error> {
    let mut inventory = Inventory::default();
    for File { path, contents, .. } in gather(paths, steps, &mut inventory.warnings)? {
        match contents {
            Some(contents) => inventory
                .files
                .push(contents.listed(path.display().to_string())),
            None if paths.contains(&path) => return Err(Error::IsProfile(path)),
            None => inventory.warnings.push(format!(
                "{}: a profile, which `hotdiff top` lists",
                path.display()
            )),
        }
    }
    Ok(inventory)
}

/// Decides whether the after side's results are worse, and follows a regression as far as the inputs allow.
pub fn review<S>(settings: &Reviewing, scorer: &S) -> Result<Review, Error>
where
    S: Scorer,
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
    S: Scorer,
{
    let (text, sha256) = gather::text_of(path)?;
    let alert = Alert::read(&text).map_err(|cause| Error::Results {
        path: path.to_owned(),
        cause,
    })?;
    let review = settings.map(|settings| {
        let (mut review, sources) = weigh(settings)?;
        let reproduction = Reproduction::of_all(&alert.remeasure(&review.metrics));
        if reproduction.is_none() && !review.metrics.is_empty() {
            return Err(Error::NotAlerted(path.to_owned()));
        }
        let has_regressed =
            reproduction.map_or(review.has_regressed(), |it| it == Reproduction::Reproduces);
        explain(&mut review, sources, has_regressed, settings, scorer)?;
        review.provenance.inputs.push(
            File {
                path: path.to_owned(),
                contents: None,
                sha256,
            }
            .record("alert"),
        );
        Ok(review)
    });
    Ok(Response::new(
        alert,
        circumstances,
        review.transpose()?,
        commands::quote,
    ))
}

/// Everything up to the verdict.
fn weigh(settings: &Reviewing) -> Result<(Review, Evidence), Error> {
    let (comparison, mut warnings) = (&settings.comparison, Vec::new());
    let mut side = |side: Side| {
        gather(
            &comparison.runs[side],
            &comparison.reading.steps,
            &mut warnings,
        )
    };
    let mut files = Pair {
        before: side(Side::Before)?,
        after: side(Side::After)?,
    };
    let records = Side::BOTH.iter().flat_map(|side| {
        files[*side]
            .iter()
            .filter(|it| it.contents.is_some())
            .map(|it| it.record(side.name()))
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

    let mut results = results(&files, &traces);
    direct(&mut results, settings)?;
    let judged = if comparison.runs.before.is_empty() {
        judge_alone(&results.after)
    } else {
        judge(&results, comparison.threshold, &mut warnings)
    };
    let check = |it: &Objective| it.check(&results.after.series, &mut warnings);
    let mut objectives: Vec<_> = settings.objectives.iter().map(check).collect();
    objectives.extend(results.after.own_objectives());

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
    if judged.metrics.is_empty()
        && judged.failures.is_empty()
        && profiles.is_none()
        && (objectives.is_empty() || !comparison.runs.before.is_empty())
    {
        return Err(Error::NothingInCommon);
    }
    let report = profiles
        .as_ref()
        .map(|(_, measured)| measured.report.clone());
    provenance.inputs.extend(
        report
            .iter()
            .flat_map(|it| &it.provenance)
            .flat_map(|it| it.inputs.clone()),
    );

    let mut logged = |side: Side| {
        gather::errors(
            &settings.logs[side],
            &format!("{}-logs", side.name()),
            &mut provenance.inputs,
        )
    };
    let logs = Pair {
        before: logged(Side::Before)?,
        after: logged(Side::After)?,
    };
    let mut review = Review::new(judged, objectives, report);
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
        (
            traces.map(|it| !it.is_empty()),
            "traces",
            "would name the span that grew",
        ),
        (
            has_profiles,
            "profiles",
            "would name the function and the line",
        ),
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

/// Traces stand in for results where a side has none. Beside results, only their failures count.
fn results(files: &Pair<Vec<File>>, traces: &Pair<Traces>) -> Pair<Results> {
    let read = |side: Side, is_traces: bool| {
        let contents = files[side].iter().filter_map(|it| it.contents.as_ref());
        Results::of(contents.filter(|it| it.is_traces() == is_traces))
    };
    let results = Pair::from_fn(|side| read(side, false));
    let has_traces = traces.map(|it| !it.is_empty());
    let is_traced = results.iter().any(Results::is_empty)
        && has_traces.after
        && (results.after.is_empty() || has_traces.before);

    Pair::from_fn(
        |side| match (is_traced, has_traces.before && has_traces.after) {
            (true, _) => read(side, true).with_series(traces[side].series()),
            (false, true) => results[side]
                .clone()
                .beside(&read(side, true), traces[side].failures()),
            (false, false) => results[side].clone(),
        },
    )
}

fn direct(results: &mut Pair<Results>, settings: &Reviewing) -> Result<(), Error> {
    for (name, better) in &settings.directions {
        let all = results
            .before
            .series
            .iter_mut()
            .chain(&mut results.after.series);
        let named = all.filter(|it| it.title().to_lowercase().contains(&name.to_lowercase()));
        if named.map(|it| it.direct(*better)).count() == 0 {
            return Err(Error::NoSuchSeries(name.clone()));
        }
    }
    Ok(())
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
        let flags: Vec<_> = Side::BOTH
            .into_iter()
            .filter(|side| !has[*side])
            .map(flag)
            .collect();
        let lack = if flags.len() == 1 {
            format!("Only one side has {what}")
        } else {
            format!("No {what}")
        };
        (!flags.is_empty()).then(|| format!("{lack}: {} {gain}.", flags.join(" and ")))
    };
    inputs.into_iter().filter_map(note).collect()
}
