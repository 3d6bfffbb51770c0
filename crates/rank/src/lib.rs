//! Ranks the changes of a diff as causes of a regression. Nothing here does I/O or makes a
//! sentence.
//!
//! [`rank`] takes a [`Case`] through these modules, in this order:
//!
//! | Module | Question that it answers |
//! | --- | --- |
//! | `locate` | Which file, line and function of the source is each frame of the profiles? |
//! | `attribute` | What does each change and function cost, and where does the growth start? |
//! | `connect` | Do names in the source, or traces, lead from a change to what grew? |
//! | `findings` | What is known about the regression, and about each change? |
//! | `features` | What is that evidence as numbers from 0 to 1? One table lists them all. |
//! | [`score`] | How probable is each change, how sure is that, and what does the model add? |
//! | `describe` | Which lines, paths and figures show a reader why a change is a suspect? |
//!
//! `drill` stands apart. It uses `locate` to show one function's source with its costs.
//!
//! The report's rules hold by construction. Each suspect is made from a change of the diff, its
//! confidence is settled before the language model is asked, and the model returns only numbers.
//!
//! # Terms
//!
//! - A **side** is one of the two builds, before or after. A **cost** is a `Pair<f64>` with what
//!   the profiles measured on each. An **inclusive** cost counts all that the code calls.
//! - **Drift** is how many times slower the machine ran unaffected code on the after side.
//!   **Growth** is the after cost less the before cost, and **excess** is growth beyond drift.
//! - A **share of the regression** is a cost's excess over the whole program's, from 0 to 1.
//! - A **change** is a set of edits that belong together, and each run of adjacent lines in it is
//!   a **part**. Its **gist** is the names, literals and operators that came or went. A
//!   **rewording** is a change with an empty gist.
//! - A **subject** is a function or other definition, with one identity on both sides.
//! - **Blame** is the fraction of a function's growth that starts in it, as opposed to being
//!   passed up from a callee or caused by more calls. The **attributed** cost is what a changed
//!   function keeps when each sample is handed from the leaf of its stack to the root.
//! - A **chain** is a path through the source in which each definition names the one before.
//! - A **candidate** is any change that could run differently, and a **suspect** is a candidate
//!   that is probable enough to be listed. **Innocence** is the answer that none is the cause.

mod attribute;
mod case;
mod connect;
mod describe;
mod drill;
mod features;
mod findings;
#[cfg(test)]
mod fixture;
mod locate;
mod pipeline;
pub mod score;

pub use case::{Case, RankedChange, Ranking};
pub use describe::location;
pub use drill::{drill_down, drill_into_source};
pub use features::Feature;
pub use locate::Sources;
pub use pipeline::rank;
pub use score::{Opinion, Parameters, Prompt, Reply, Scorer, ScorerError, Thresholds, Weights};
