//! Why a file could not be read, and what is doubtful about one that could.
//! The caller adds the file's name.

use hotdiff_schema::ReadWarning;
use thiserror::Error;

use crate::Format;

/// A file that gives no profile. Each message has the cause and the next step.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file could not be opened or read.
    #[error("{0}; check the path and its permissions")]
    Io(#[from] std::io::Error),
    /// The file holds nothing.
    #[error("the file is empty; record it again, and check that the recorder exits normally")]
    Empty,
    /// The file is something else.
    #[error(
        "not a profile{}; hotdiff reads {}",
        .looks_like.map(|kind| format!(" (it looks like {kind})")).unwrap_or_default(),
        crate::formats::list()
    )]
    NotAProfile {
        /// What it seems to be.
        looks_like: Option<&'static str>,
    },
    /// The file is UTF-16, and does not say so.
    #[error("it looks like UTF-16 without a byte order mark; save it as UTF-8")]
    UnmarkedUtf16,
    /// The compression around the file is damaged.
    #[error("its gzip data is damaged or cut short ({0}); copy or record it again")]
    Gzip(std::io::Error),
    /// The file is of a known format, but breaks its rules.
    #[error("damaged or truncated {format} file: {cause}; copy or record it again")]
    Damaged {
        /// The format that it starts as.
        format: Format,
        /// What is wrong.
        cause: String,
    },
    /// The file is of a kind or version that cannot be read.
    #[error("{what}; {advice}")]
    Unsupported {
        /// What it is.
        what: String,
        /// What to do about it.
        advice: &'static str,
    },
    /// The file is past one of the [limits](crate::limits).
    #[error("{what} is over the limit of {limit}; record for less time or at a lower rate")]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// The limit, with its unit.
        limit: String,
    },
    /// The file is well formed, and has no sample.
    #[error("this {0} file holds no samples; record a longer run, or sample at a higher rate")]
    NoSamples(Format),
    /// A time range was given, and the file's samples have no times.
    #[error("this {0} file has no sample times; leave out --time")]
    NoTimes(Format),
    /// A time range was given, and no sample lies in it.
    #[error("no sample lies in the time range; --time counts seconds from the first sample")]
    EmptyTimeRange,
}

impl ReadError {
    pub(crate) fn looks_like(description: &'static str) -> Self {
        Self::NotAProfile {
            looks_like: Some(description),
        }
    }

    pub(crate) fn damaged(format: Format, cause: impl ToString) -> Self {
        Self::Damaged {
            format,
            cause: cause.to_string(),
        }
    }

    pub(crate) fn too_many(what: &'static str, limit: usize) -> Self {
        Self::TooLarge {
            what,
            limit: limit.to_string(),
        }
    }

    pub(crate) fn too_many_bytes(what: &'static str, limit: u64) -> Self {
        Self::TooLarge {
            what,
            limit: format!("{} MiB", limit >> 20),
        }
    }
}

/// Counts the lines that a text reader passes over.
#[derive(Clone, Copy, Default)]
pub(crate) struct SkippedLines {
    pub count: usize,
    first: usize,
}

impl SkippedLines {
    pub fn add(&mut self, line_index: usize) {
        if self.count == 0 {
            self.first = line_index + 1;
        }
        self.count += 1;
    }

    pub fn warning(&self) -> Option<ReadWarning> {
        (self.count > 0).then_some(ReadWarning::SkippedLines {
            count: self.count,
            first: self.first,
        })
    }
}
