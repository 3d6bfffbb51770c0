//! Turns a diff into logical changes, each placed in its function or definition.
//!
//! A git hunk is not a change: one hunk can fuse many, and one change can be several hunks. So
//! definitions are matched between the two sides first, through renames and moves, and each pair
//! is compared on its own. Edits that must be reverted together are then joined.

mod change;
mod edits;
mod gist;
mod grouping;
mod inert;
mod language;
mod manifest;
mod matching;
mod old_c;
mod outline;
mod patch;
mod placement;
mod revert;
mod roles;
mod source;
pub mod tokens;

pub use change::{Change, ChangeKind, ChangeSet, DefinitionRef, FileDiff, Part, Span, Support};
pub use gist::Gist;
pub use patch::{BadPatch, parse_patch};
pub use source::{Definition, DefinitionKind, Line, Source};
