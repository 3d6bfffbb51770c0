//! Why an experiment gave no report.

use std::path::{Path, PathBuf};

use crate::Ending;

/// Each message has the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "each message says what its variant and fields mean"
)]
pub enum Error {
    #[error("{what} {how}; {advice}")]
    Failed {
        what: String,
        how: Ending,
        advice: &'static str,
        output: String,
    },
    #[error("{}: {cause}; check its permissions and the free space, or set HOTDIFF_RUNS to another folder", .path.display())]
    Io {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error(
        "`git {command}` failed: {cause}; check the repository with `git status` and `git fsck`"
    )]
    Git { command: String, cause: String },
    #[error("--copy {}: {cause}; name a file or folder inside the repository", .path.display())]
    Copy { path: PathBuf, cause: &'static str },
    #[error(
        "{0} is in your own work tree, so every build would run the same file; give its path from the current folder"
    )]
    OutsideScratch(String),
    #[error("the workload opens {}, which is in your own work tree, so both sides would run the same code; make it use the copy below $HOTDIFF_TREE", .0.display())]
    UsesWorkTree(PathBuf),
    #[error("the workload uses {}, which lies outside the checkout and which each side's build replaces, so both sides would run the same code; make the build write below $HOTDIFF_TREE, and unset any shared CARGO_TARGET_DIR", .0.display())]
    SharedOutput(PathBuf),
    #[error(
        "standard input {0}, so not every run can be given the same; redirect it from a file, or from /dev/null"
    )]
    Input(&'static str),
    #[error(
        "the workload of this report read its standard input; redirect the same input to this command"
    )]
    InputNeeded,
    #[error(
        "--base is not an ancestor of --head; bisect needs a line of commits from the fast one to the slow one"
    )]
    NoLine,
    #[error(
        "no recorder works here: {0}; or pass --recorder with a command of your own, or `none`"
    )]
    NoRecorder(String),
    #[error(
        "there is nothing to verify: this report has no regression, or no diff; pass one from `triage` or `run` that has both"
    )]
    NothingToVerify,
    #[error(transparent)]
    Diff(#[from] hotdiff_change::DiffError),
    #[error(transparent)]
    Engine(#[from] hotdiff_engine::Error),
}

impl Error {
    /// The end of what a command that failed has printed.
    pub fn last_lines(&self) -> Vec<&str> {
        const MOST: usize = 15;
        let Self::Failed { output, .. } = self else {
            return Vec::new();
        };
        let lines: Vec<_> = output
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        lines[lines.len().saturating_sub(MOST)..].to_vec()
    }

    /// Says which side a command failed on.
    pub(crate) fn on(mut self, side: &str) -> Self {
        if let Self::Failed { what, .. } = &mut self {
            *what += &format!(" of the {side} side");
        }
        self
    }

    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        |cause| Self::Io {
            path: path.to_owned(),
            cause,
        }
    }
}
