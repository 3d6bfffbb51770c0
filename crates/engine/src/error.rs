//! Why there is no report.

use std::path::PathBuf;

use hotdiff_change::BadPatch;
use hotdiff_delta::Mismatch;
use hotdiff_git::GitError;
use hotdiff_profile::ReadError;
use hotdiff_results::ResultsError;

/// A failure of the pipeline. Each message has the file, the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "each message says what its variant and fields mean"
)]
pub enum Error {
    /// A language's profiler was switched on, and no process saved any samples.
    #[error(
        "no process of the command saved any samples; check that it starts the recorder's language"
    )]
    NothingRecorded,
    #[error("{}: {cause}", .path.display())]
    Profile { path: PathBuf, cause: ReadError },
    #[error("{}: this folder holds no profile; name the files, or a folder with one file for each run", .0.display())]
    NoProfiles(PathBuf),
    #[error("{}: this is a folder; name one profile in it", .0.display())]
    NotAFile(PathBuf),
    #[error("{}: no such folder; --symbols takes a folder that holds binaries or debug files", .0.display())]
    NoSymbolFolder(PathBuf),
    #[error("{}: no such folder; --repo takes the folder of the source", .0.display())]
    NoSourceFolder(PathBuf),
    #[error("{}: it has no samples of `{wanted}`; pass one of these to --metric: {}", .path.display(), .known.join(", "))]
    NoSuchMetric {
        path: PathBuf,
        wanted: String,
        known: Vec<String>,
    },
    #[error("{}: no sample is left after --thread, --process, --focus and --ignore; loosen them{}", .path.display(), listed(" (its threads are ", .threads, ")"))]
    NothingLeft { path: PathBuf, threads: Vec<String> },
    #[error("{}: {cause}", .path.display())]
    Mismatch { path: PathBuf, cause: Box<Mismatch> },
    #[error("{}: {cause}; check the path and its permissions", .path.display())]
    PatchFile {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("{}: {cause}", .path.display())]
    Patch { path: PathBuf, cause: BadPatch },
    #[error("{}: the patch is over the limit of {} MiB; leave generated files out of it, or pass --base", .0.display(), crate::diff::LARGEST_PATCH >> 20)]
    PatchTooLarge(PathBuf),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(
        "no change of this diff has the id `{0}`; pass the same --base, --head or --diff as to triage"
    )]
    NoSuchChange(String),
    #[error("no function is called `{0}`; `hotdiff top` lists their names")]
    NoSuchFunction(String),
    #[error("several functions match `{wanted}`; pass one of these to --function: {}", .matches.join(", "))]
    AmbiguousFunction {
        wanted: String,
        matches: Vec<String>,
    },
    #[error("this result has no call tree, since its runs were not recorded")]
    NoCallTree,
    #[error("this result has no diff; `triage` and `run` have one")]
    NoDiff,
    #[error("{}: {cause}", .path.display())]
    Results { path: PathBuf, cause: ResultsError },
    #[error("{}: this folder holds no results, traces or profiles; name the files, or a folder with one file for each run", .0.display())]
    NoResults(PathBuf),
    #[error("{}: this is a profile; `hotdiff top` lists it", .0.display())]
    IsProfile(PathBuf),
    #[error(
        "the two sides have no metric in common; `hotdiff review --list FILE` shows what each file has"
    )]
    NothingInCommon,
    #[error("no metric has `{0}` in its name; `hotdiff review --list FILE` shows the names")]
    NoSuchSeries(String),
    #[error("{}: the replicates measure none of this alert's regressions; `hotdiff review --list FILE` shows what they measure", .0.display())]
    NotAlerted(PathBuf),
    #[error(
        "`{0}` cannot name a baseline; start with a letter or a digit, and use only those and . _ - +"
    )]
    BaselineName(String),
    #[error("{}: there is no baseline `{wanted}`{}; `hotdiff baseline set` stores one", .folder.display(), listed(" (there are ", .known, ")"))]
    NoSuchBaseline {
        wanted: String,
        folder: PathBuf,
        known: Vec<String>,
    },
    #[error("{}: {cause}; restore it, name an earlier version as NAME@N, or store the baseline again", .path.display())]
    DamagedBaseline { path: PathBuf, cause: String },
    #[error("it is not known who accepts this; pass --by NAME")]
    Nobody,
    #[error("{}: it cannot be written ({cause}); check its folder and the free space", .path.display())]
    Unwritable {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("{0}")]
    Model(Box<dyn std::error::Error + Send + Sync>),
}

fn listed(opening: &str, items: &[String], closing: &str) -> String {
    if items.is_empty() {
        String::new()
    } else {
        format!("{opening}{}{closing}", items.join(", "))
    }
}
