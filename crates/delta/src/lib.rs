//! The difference between two sets of profiles, and whether it is more than noise.
//!
//! Profiles must have settled names (`Profile::settle_names`). Nothing here does I/O, and the
//! results do not depend on the number of threads.

mod functions;
mod joint;
mod pair;
mod paths;
mod shape;
mod stats;
mod tally;
mod timing;
mod toolchain;
mod verdict;

pub use functions::{FunctionDelta, LineDelta, Scatter, Top, TopFunction, top};
pub use joint::{Delta, Input, Mismatch, Mode};
pub use pair::{Pair, Side};
pub use paths::{PathNode, Paths};
pub use stats::two_sided_p;
pub use tally::Cost;
pub use timing::{LOOKS, Recovery, Timed};
pub use toolchain::is_toolchain;
pub use verdict::{Basis, Interval, Judgement, Reason, Verdict};
