//! pprof's protocol buffer, which hotdiff reads and also saves symbolized profiles as.
//!
//! What pprof has no field for goes in comments of the form `hotdiff.KEY=VALUE`, and the number
//! of samples behind a metric goes in a sample type of its own, `METRIC_samples`.

mod read;
mod schema;
mod write;

pub(crate) use self::read::{read, recognizes};
pub use self::write::write;

/// Raise this only for a change that older releases would misread.
const SAVED_VERSION: u32 = 1;
const COMMENT_PREFIX: &str = "hotdiff.";
const COUNT_SUFFIX: &str = "_samples";
