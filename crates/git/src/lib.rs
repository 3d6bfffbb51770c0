//! Everything that hotdiff does with git.
//!
//! A [`Repository`] is only read. Commits that hotdiff makes, such as a snapshot of the work tree
//! or a revert, go into a [`ScratchRepo`]. Both start git through one runner, which keeps it from
//! fetching anything and from running a repository's hooks.

mod diff;
mod error;
mod history;
mod raw_listing;
mod repository;
mod runner;
mod scratch;
mod snapshot;
mod text;

pub use diff::{ChangedFile, Opaque};
pub use error::GitError;
pub use history::{Range, UNCOMMITTED_SUFFIX};
pub use repository::{Repository, Revision};
pub use runner::{Git, forget_repository, version};
pub use scratch::ScratchRepo;
pub use text::read_inside;
