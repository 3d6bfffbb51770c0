//! The commands that start from profiles, each as the list of its steps. Beside its result, each
//! returns an [`Inquiry`] for further questions.

use std::path::Path;

use hotdiff_delta::{Delta, Normalization};
use hotdiff_git::GitError;
use hotdiff_profile::Profile;
use hotdiff_report::wording;
use hotdiff_schema::{
    Drill, Listing, Pair, Provenance, Report, Runs, Step, Triage, Trials, Warning,
};

use crate::diff::OpenDiff;
use crate::inquiry::{self, Inquiry, Measured};
use crate::{
    Analysis, CompareSettings, Diff, Error, Findings, Ranker, ReadSettings, Run, provenance,
    quality,
};

/// Lists the functions of one profile. `function` names one to show in detail.
pub fn top(
    path: &Path,
    reading: &ReadSettings,
    function: Option<&str>,
) -> Result<(Listing, Inquiry), Error> {
    let run = Run::read(path, reading)?;

    // Compared with itself, a profile can use all that is written for two sides.
    let alone = [run.input()];
    let delta =
        Delta::new(Pair::from_fn(|_| &alone[..]), Normalization::Total).map_err(|cause| {
            Error::Mismatch {
                path: path.to_owned(),
                cause: cause.into(),
            }
        })?;
    let overview = hotdiff_delta::list(run.input(), &delta);

    let listing = Listing {
        warnings: wording::warnings(&warnings_of(&run)),
        metrics: overview.metrics,
        modules: overview.modules,
        function: drill(Some(&delta), function, None)?,
        provenance: Some(Provenance::new(
            reading.flags(),
            provenance::of_run("profile", &run),
        )),
        top: overview.top,
        lines: overview.lines,
        tree: delta.report_tree(reading.tree),
    };
    let inquiry = Inquiry {
        measured: Measured::Profile(Box::new(delta)),
        diff: None,
    };
    Ok((listing, inquiry))
}

/// Returns one profile with its functions resolved, and the warnings about it.
pub fn symbolize(path: &Path, reading: &ReadSettings) -> Result<(Profile, Vec<Warning>), Error> {
    let run = Run::read(path, reading)?;
    let warnings = warnings_of(&run);
    Ok((run.into_profile(), warnings))
}

/// Decides whether the after side is slower.
pub fn compare(settings: &CompareSettings) -> Result<(Report, Inquiry), Error> {
    let mut findings = Findings::of_files(settings)?;
    findings.function = drill(findings.delta.as_ref(), settings.function.as_deref(), None)?;
    Ok((findings.report(None), Inquiry::of_sides(findings, None)))
}

/// Decides whether the after side is slower, and ranks the diff's changes if it is. `tried` is
/// what the user's own reverts have shown.
pub fn triage(
    settings: &CompareSettings,
    diff: &Diff,
    tried: &Trials,
    ranker: Ranker<'_>,
) -> Result<(Report, Inquiry), Error> {
    let steps = &settings.reading.steps;
    let (findings, diff) = rayon::join(
        || Findings::of_files(settings).inspect(|_| steps.begin(Step::ReadingDiff)),
        || OpenDiff::open(diff),
    );
    let mut findings = findings?;

    let diff = match diff {
        // The verdict is worth having even without suspects.
        Err(Error::Git(cause @ GitError::NotInstalled(_))) => {
            findings.warnings.push(Warning::NoGit {
                cause: cause.to_string(),
            });
            let report = findings.report(Some(Triage::default()));
            return Ok((report, Inquiry::of_sides(findings, None)));
        }
        diff => diff?,
    };
    for (id, _) in tried {
        diff.change(id)?;
    }

    steps.begin(Step::Ranking);
    findings.function = drill(
        findings.delta.as_ref(),
        settings.function.as_deref(),
        Some(&diff),
    )?;
    let analysis = Analysis::with_trials(findings, diff, tried, ranker)?;
    Ok((analysis.report(), analysis.into_inquiry()))
}

/// Returns the patch that reverts one change of a diff, and nothing else.
pub fn revert_patch(diff: &Diff, id: &str) -> Result<String, Error> {
    let diff = OpenDiff::open(diff)?;
    diff.revert_patch(&[diff.change(id)?])
}

/// Lists what is wrong with a profile that is looked at by itself.
fn warnings_of(run: &Run) -> Vec<Warning> {
    quality::warnings_of_runs(std::slice::from_ref(run), &Runs::File(run.path.clone()))
}

/// Looks into the function that the user named, if any. Without a diff, its source is looked for
/// in the current folder.
fn drill(
    delta: Option<&Delta>,
    name: Option<&str>,
    diff: Option<&OpenDiff>,
) -> Result<Option<Drill>, Error> {
    delta
        .zip(name)
        .map(|(delta, name)| inquiry::drill(delta, name, diff, Path::new(".")))
        .transpose()
}
