//! pprof's protocol buffer, which hotdiff reads and also saves symbolized profiles as.
//!
//! A file is one message of tables that refer to each other, as [`schema`] sets out. A *sample* is
//! a stack with one value for each *sample type*, which is what hotdiff calls a metric. It may be
//! the sum of many samples that the profiler took, and it has no time.
//!
//! What pprof has no field for goes in comments of the form `hotdiff.KEY=VALUE`, and the number
//! of samples behind a metric goes in a sample type of its own, `METRIC_samples`.

mod read;
mod schema;
mod write;

pub use self::write::write;
use super::{Reader, Syntax};
use crate::Format;

impl Format {
    /// pprof's protocol buffer, which is also what hotdiff saves profiles as.
    pub const PPROF: Self = Self {
        name: "pprof",
        has_sample_times: false,
        sampler_runs_inside_program: false,
        may_need_binaries: true,
    };
}

pub(super) const READER: Reader = Reader {
    format: Format::PPROF,
    listed_as: "pprof",
    syntax: Syntax::Binary {
        recognizes: read::recognizes,
        read: |bytes, _| read::read(bytes),
    },
};

/// The version of hotdiff's additions to the format. Raise it only for a change that older releases
/// would misread.
const SAVED_VERSION: u32 = 1;
const COMMENT_PREFIX: &str = "hotdiff.";
/// Ends the name of a sample type that counts the samples behind another.
const COUNT_SUFFIX: &str = "_samples";
