//! Finds the difference between two sets of profiles, and whether it is more than noise.
//!
//! [`Delta::new`] puts the profiles of both builds on one call tree. [`Delta::judge`] then says
//! whether the program got slower, and [`compare`] says where. Profiles must have settled names
//! (`Profile::settle_names`). Nothing here does I/O, and no result depends on the number of
//! threads.
//!
//! # Glossary
//!
//! - A **side** is one of the two builds: *before* or *after*.
//! - A **run** is one profile of one side. A side's costs are means over its runs.
//! - A **frame** is a place in the code: a function, and a line if that is known. A **stack** is a
//!   chain of frames from the outermost caller to its **leaf**. A **path** is a stack without
//!   lines.
//! - The **own cost** (self or exclusive cost) of a function is the weight of the samples that end
//!   in it. Its **total cost** (inclusive cost) adds all that it calls.
//! - The **shape** of a profile is each function's share of the whole. A slow machine leaves the
//!   shape alone, and a regression changes it.
//! - The **drift** is how many times slower the after side ran the code that no change affected.
//!   What a cost grew beyond the drift is its **excess**.
//! - A **stall** is a stretch in which a thread had lost its processor, while a sampler that
//!   follows the wall clock went on sampling it.
//!
//! # Modules
//!
//! | Step | Module | Job |
//! | --- | --- | --- |
//! | Join | `input` | Names the runs, and what their values are divided by |
//! | | `joint` | Puts all runs on one call tree |
//! | | `sample_count` | Estimates how many independent samples a run has |
//! | Add up | `tally` | Turns the weights of stacks into own and total costs |
//! | | `functions`, `lines`, `paths`, `coverage` | Give costs by function, line, path and binary |
//! | | `toolchain` | Tells the language's library from the program |
//! | Judge | `estimate` | Estimates the change of the total, with its uncertainty |
//! | | `groups`, `shape`, `drift` | Measure the change of shape, and the machine's speed |
//! | | `stalls` | Tests whether stalls explain a change of shape |
//! | | `judgement` | Holds the rules that draw a conclusion from these figures |
//! | | `timing`, `counts` | Judge timings and counts of instructions, which have no stacks |
//! | Present | `comparison` | Finds the functions and the path that grew most |
//! | | `overview` | Lists the costs of a single profile |
//! | | `report_tree` | Prunes the call tree to the size that a report can carry |

mod comparison;
mod counts;
mod coverage;
mod cure;
mod drift;
mod estimate;
#[cfg(test)]
mod fixtures;
mod functions;
mod groups;
mod input;
mod joint;
mod judgement;
mod lines;
mod overview;
mod paths;
mod report_tree;
mod sample_count;
mod shape;
mod stalls;
mod tally;
mod timing;
mod toolchain;

pub use comparison::{Comparison, compare, growth};
pub use counts::compare_counts;
pub use cure::leaves_the_growth;
pub use input::{Input, Mismatch, Normalization};
pub use joint::Delta;
pub use lines::LineDelta;
pub use overview::{Overview, list, top};
pub use paths::{PathNode, Paths};
pub use tally::Cost;
pub use timing::{LOOKS, PairedChange, Recovery, TrialRound, compare_rounds};
pub use toolchain::{is_shown, is_toolchain};
