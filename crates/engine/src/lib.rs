//! hotdiff's pipeline as a library: files in, a report out. Nothing here prints.
//!
//! ```no_run
//! use hotdiff_schema::Pair;
//! use hotdiff_engine::{Comparison, compare};
//!
//! let runs = Pair { before: vec!["before.data".into()], after: vec!["after.data".into()] };
//! let report = compare(&Comparison::new(runs))?;
//! assert_eq!(report.schema, 1);
//! # Ok::<(), hotdiff_engine::Error>(())
//! ```

mod audit;
mod baselines;
mod commands;
mod comparison;
mod diff;
mod doubts;
mod error;
mod explain;
mod gather;
mod history;
mod load;
mod node_threads;
mod other_metrics;
mod pipeline;
mod quality;
mod review;
mod settings;
mod trials;
mod windows;

pub use baselines::{Baselines, NewBaseline, project_root};
pub use commands::{quote, revert_command};
pub use comparison::add_doubt;
pub use error::Error;
pub use gather::is_recording;
pub use history::version;
pub use hotdiff_rank::location;
pub use pipeline::{changes, compare, revert_patch, settle, symbolize, top, triage};
pub use review::{alert, list, review};
pub use settings::{Comparison, Diff, DiffSource, Reading, Reviewing, Steps, Triage};
pub use trials::{acquit, cap, narrow};
