//! Why git gave no answer.

use std::path::{Path, PathBuf};

/// A failure of git. Each message has the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[expect(
    missing_docs,
    reason = "each message says what its variant and fields mean"
)]
pub enum GitError {
    #[error("git could not be run ({0}); install it, or pass a patch with --diff")]
    NotInstalled(std::io::Error),
    #[error("git {0} is too old; install 2.31 or newer, or pass --head or --diff")]
    TooOld(String),
    #[error(
        "{}: this clone lacks some of the changed files, and hotdiff fetches nothing; run `git \
         diff` between the revisions once, which fetches them", .0.display()
    )]
    NotFetched(PathBuf),
    #[error(
        "{}: {cause}; pass the repository with --repo, or a patch with --diff", .folder.display()
    )]
    NotARepository { folder: PathBuf, cause: String },
    #[error(
        "{}: unknown revision `{revision}`; name one commit, branch or tag (for a range, use \
         --base A --head B), and fetch it first if this clone is shallow", .folder.display()
    )]
    UnknownRevision { folder: PathBuf, revision: String },
    #[error(
        "`git {command}` failed: {cause}; check the repository with `git status` and `git fsck`"
    )]
    Failed { command: String, cause: String },
    #[error(
        "{}: {cause}; check its permissions and the free space, or set HOTDIFF_RUNS to another \
         folder", .path.display()
    )]
    Unwritable {
        path: PathBuf,
        cause: std::io::Error,
    },
}

impl GitError {
    /// Returns the conversion of an I/O error at this path of a scratch repository.
    pub(crate) fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Self {
        |cause| Self::Unwritable {
            path: path.to_owned(),
            cause,
        }
    }
}
