//! Benchmark results, load tests, traces, logs and Perfherder alerts: their readers, and what
//! two sides of them show. Nothing here does I/O.
//!
//! ```
//! use hotdiff_schema::Pair;
//! use hotdiff_results::{Outcome, Results, Source, judge, read};
//!
//! let runs = |nanoseconds: [u32; 4]| {
//!     let lines = nanoseconds.map(|it| format!("BenchmarkParse-8 1000 {it} ns/op\n"));
//!     read(&lines.concat(), Source::default()).map(|file| Results::of([&file]))
//! };
//! let sides = Pair { before: runs([100, 101, 99, 102])?, after: runs([150, 152, 149, 151])? };
//! assert_eq!(judge(&sides, 0.05, &mut Vec::new()).metrics[0].outcome, Outcome::Regression);
//! # Ok::<(), hotdiff_results::ResultsError>(())
//! ```

mod alert;
mod baseline;
mod direction;
mod error;
mod formats;
mod ids;
mod inventory;
mod judge;
mod logs;
mod measure;
mod metric;
mod noise;
mod objectives;
mod pairing;
mod results;
mod review;
mod series;
mod traces;
mod wholeness;

pub use alert::{
    Alert, AlertedTest, Circumstances, Clock, Patch, Remeasured, Reproduction, Resolution,
    Response, Urgency,
};
pub use baseline::{Acceptance, Baseline, Role, StoredFile};
pub use direction::Direction;
pub use error::ResultsError;
pub use formats::{Contents, Source, read};
pub use inventory::{Inventory, ListedFile, ListedSeries};
pub use judge::{Judged, judge, judge_alone};
pub use logs::{ErrorCounts, NewError, new_errors};
pub use metric::{Bands, MetricChange, Outcome, Test};
pub use objectives::{Objective, ObjectiveResult};
pub use results::{Failure, Results};
pub use review::{Action, Decision, Method, Review};
use series::merge;
pub use series::{Series, Statistic, figure};
pub use traces::{Cause, Span, Traces};

/// Every pattern is a constant that a test uses.
fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a test uses every pattern")
}
