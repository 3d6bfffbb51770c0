//! The difference between two sets of profiles, and whether it is more than noise.
//!
//! Profiles must have settled names (`Profile::settle_names`). Nothing here does I/O, and the
//! results do not depend on the number of threads.

mod doubt;
mod functions;
mod joint;
mod judgement;
mod pair;
mod paths;
mod sample_count;
mod shape;
mod stalls;
mod stats;
mod tally;
mod timing;
mod toolchain;
mod verdict;

pub use doubt::Doubt;
pub use functions::{FunctionDelta, LineDelta, Scatter, Top, TopFunction, top};
pub use joint::{Delta, Input, Mismatch, Mode};
pub use judgement::{Basis, Interval, Judgement, Reason};
pub use pair::{Pair, Side};
pub use paths::{PathNode, Paths};
pub use stats::two_sided_p;
pub use tally::Cost;
pub use timing::{LOOKS, Recovery, Timed};
pub use toolchain::is_toolchain;
pub use verdict::{MISS_RATE, Measurement, Verdict, is_bounded};
