//! The types that hotdiff's findings are made of. Most are also its JSON, so a field is never
//! renamed or removed.
//!
//! Every other crate may use these, and this crate uses none of them. Nothing here does I/O.

mod alert;
mod clue;
mod coverage;
mod doubt;
mod experiment;
mod explanation;
mod flaw;
mod function;
mod judgement;
mod listing;
mod pair;
mod progress;
mod provenance;
mod report;
mod review;
mod timing;
mod tree;
mod triage;
mod unit;
mod verdict;
mod verification;
mod warning;

pub use alert::*;
pub use clue::*;
pub use coverage::*;
pub use doubt::*;
pub use experiment::*;
pub use explanation::*;
pub use flaw::*;
pub use function::*;
pub use judgement::*;
pub use listing::*;
pub use pair::*;
pub use progress::*;
pub use provenance::*;
pub use report::*;
pub use review::*;
pub use timing::*;
pub use tree::*;
pub use triage::*;
pub use unit::*;
pub use verdict::*;
pub use verification::*;
pub use warning::*;

/// The metric of a call tree that was made from traces. Its costs are those of an average request.
pub const SPAN_TIME: &str = "span time";
