//! The difference between two sets of profiles, and whether it is more than noise.
//!
//! Profiles must have settled names (`Profile::settle_names`). Nothing here does I/O, and the
//! results do not depend on the number of threads.

mod call_tree;
mod comparison;
mod functions;
mod joint;
mod judgement;
mod parallel;
mod paths;
mod sample_count;
mod shape;
mod stalls;
mod tally;
mod timing;
mod toolchain;

pub use comparison::{Comparison, Overview, compare, growth, is_shown, list};
pub use functions::{LineDelta, top};
pub use joint::{Delta, Input, Mismatch, Normalization};
pub use paths::{PathNode, Paths};
pub use tally::Cost;
pub use timing::{LOOKS, Recovery, compare_rounds};
pub use toolchain::is_toolchain;
