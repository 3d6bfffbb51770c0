//! Why there is no diff.

use std::path::PathBuf;

use thiserror::Error;

/// A diff that cannot be had. Each message has the cause and the next step.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum DiffError {
    /// git could not be started.
    #[error("git could not be run ({0}); install it, or pass a patch with --diff")]
    NoGit(std::io::Error),
    /// git is too old to be kept from running a repository's filters.
    #[error("git {0} is too old; install 2.31 or newer, or pass --head or --diff")]
    OldGit(String),
    /// A partial clone lacks a file's contents.
    #[error(
        "{}: this clone lacks some of the changed files, and hotdiff fetches nothing; run `git diff` \
         between the revisions once, which fetches them", .0.display()
    )]
    NotFetched(PathBuf),
    /// The folder is in no repository.
    #[error("{}: {cause}; pass the repository with --repo, or a patch with --diff", .folder.display())]
    NotARepository {
        /// The folder.
        folder: PathBuf,
        /// What git said.
        cause: String,
    },
    /// The repository has no such revision.
    #[error(
        "{}: unknown revision `{revision}`; name one commit, branch or tag (for a range, use \
         --base A --head B), and fetch it first if this clone is shallow", .folder.display()
    )]
    UnknownRevision {
        /// The repository.
        folder: PathBuf,
        /// What was asked for.
        revision: String,
    },
    /// git failed.
    #[error("`git {command}` failed: {cause}; run `git fsck`, or pass a patch with --diff")]
    Git {
        /// Its subcommand.
        command: String,
        /// What it said.
        cause: String,
    },
    /// The patch cannot be read.
    #[error("not a usable patch: {0}; make one with `git diff` or `diff -ru`")]
    BadPatch(String),
}
