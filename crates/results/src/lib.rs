//! Benchmark results, load tests, traces, logs and Perfherder alerts: their readers, and what
//! two sides of them show. Nothing here does I/O, or puts a finding into words.
//!
//! ```
//! use hotdiff_results::{Results, Source, judge, read};
//! use hotdiff_schema::{MetricOutcome, Pair};
//!
//! let runs = |nanoseconds: [u32; 4]| {
//!     let lines = nanoseconds.map(|time| format!("BenchmarkParse-8 1000 {time} ns/op\n"));
//!     read(&lines.concat(), Source::default()).map(|file| Results::of([&file]))
//! };
//! let sides = Pair { before: runs([100, 101, 99, 102])?, after: runs([150, 152, 149, 151])? };
//! assert_eq!(judge(&sides, 0.05, &mut Vec::new()).metrics[0].outcome, MetricOutcome::Regression);
//! # Ok::<(), hotdiff_results::ResultsError>(())
//! ```

mod alert;
mod assess;
mod direction;
mod error;
mod formats;
mod ids;
mod inventory;
mod judge;
mod logs;
mod measure;
mod method;
mod noise;
mod objectives;
mod pairing;
mod results;
mod series;
mod traces;
mod wholeness;

pub use alert::{
    Circumstances, TryPushes, alert_warnings, assess_alert, deadline, overall_reproduction,
    read_alert, remeasure, suspected_patches,
};
pub use assess::{JudgedProfiles, action, assess};
pub use error::ResultsError;
pub use formats::{Contents, Source, read};
pub use judge::{Judged, judge, judge_alone};
pub use logs::{ErrorCounts, new_errors};
pub use method::summarize_method;
pub use objectives::Objective;
pub use results::Results;
use series::merge;
pub use series::{Series, Statistic};
pub use traces::{Span, Traces, find_grown_span};

/// Every pattern is a constant that a test uses.
fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a test uses every pattern")
}
