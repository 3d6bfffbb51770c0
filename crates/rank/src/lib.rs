//! From a delta and a diff's changes to the report, as plain data. Nothing here does I/O.
//!
//! The report's rules are kept by construction. Suspects are looked for only once the verdict is
//! a regression; each is made from a change of the diff; its confidence is settled before the
//! model is asked; and the model returns numbers, never text.

mod blame;
mod build_flags;
mod chains;
mod clue;
mod code;
mod dependencies;
mod drill;
mod evidence;
mod features;
mod links;
mod measure;
mod opinion;
mod parameters;
mod places;
mod prompt;
mod ranking;
mod reasons;
mod roots;
mod suspects;
mod walk;

pub use code::Sources;
pub use drill::{drill_down, drill_into_source};
pub use opinion::{Opinion, Prompt, Reply, Scorer, ScorerError};
pub use parameters::{Head, Parameters, Thresholds, Weights};
pub use suspects::{Case, RankedChange, Ranking, location, rank};
