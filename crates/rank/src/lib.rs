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
mod comparison;
mod dependencies;
mod doubts;
mod drill;
mod evidence;
mod experiment;
mod features;
mod links;
mod measure;
mod opinion;
mod parameters;
mod places;
mod prompt;
mod provenance;
mod ranking;
mod reasons;
mod report;
mod roots;
mod suspects;
mod tree;
mod trials;
mod walk;
mod wording;

pub use clue::{Clue, Growth};
pub use code::Sources;
pub use comparison::{add_doubt, add_experiment, compare, list};
pub use doubts::{cause_of, explain_doubts};
pub use drill::{drill_down, drill_into_source};
pub use experiment::*;
pub use opinion::{Opinion, Prompt, Scorer};
pub use parameters::{Head, Parameters, Thresholds, Weights};
pub use provenance::{InputRecord, Provenance};
pub use report::*;
pub use suspects::{Case, Commands, triage, triage_with};
pub use tree::{Pruned, Tree, TreePath, TreeSize};
pub use trials::{acquit, cap, demote, narrow, settle};
pub use wording::{amount, measured, narrowed_set, obstacle, percent, recovery};
