//! Why a file gives no results. The caller adds the file's name.

/// Each message has the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "each message says what its variant and fields mean"
)]
pub enum ResultsError {
    #[error(
        "not a results or trace file; hotdiff reads JMeter, k6, hyperfine, criterion, \
         Google Benchmark, go test -bench, JMH, pytest-benchmark, PERFHERDER_DATA, \
         Prometheus range queries, OTLP JSON, Tempo and Jaeger"
    )]
    Unknown,
    #[error("damaged or truncated {format} file: {cause}; export it again")]
    Damaged { format: &'static str, cause: String },
    #[error("this {0} file holds no measurement; check that the run finished, and export it again")]
    Empty(&'static str),
    #[error(transparent)]
    TooLarge(hotdiff_profile::ReadError),
    #[error("{what}; {advice}")]
    Unsupported { what: String, advice: &'static str },
    #[error(
        "not a Perfherder alert: it has no table of tests and no list of alerts; save the \
         bug's first comment, the bug's JSON or the alert summary's JSON"
    )]
    NoAlert,
    #[error("{0}; write an objective such as 'Checkout p95 < 100ms' or 'error rate < 1%'")]
    Objective(String),
}

impl ResultsError {
    pub(crate) fn damaged(format: &'static str, cause: impl ToString) -> Self {
        Self::Damaged {
            format,
            cause: cause.to_string(),
        }
    }

    pub(crate) fn unsupported(what: impl ToString, advice: &'static str) -> Self {
        Self::Unsupported {
            what: what.to_string(),
            advice,
        }
    }
}
