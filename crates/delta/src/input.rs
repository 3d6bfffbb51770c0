//! Says which runs are compared, what their values are divided by, and why that can fail.

use hotdiff_profile::{Metric, MetricId, Profile};
use hotdiff_schema::{Mode, Pair, Side};
use thiserror::Error;

/// One run: a profile, and the metric of it to compare.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    /// The profile, whose names must be settled.
    pub profile: &'a Profile,
    /// The metric to compare, which must be one of that profile's.
    pub metric: MetricId,
}

/// What the two sides have in common, and so what their values are divided by.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Normalization {
    /// Each run did the same work, so values are compared as they are.
    #[default]
    Total,
    /// The load was the same but the recordings differ in length, so values are per second.
    PerSecond,
    /// Each run of a side did this many operations, so values are per operation.
    PerOperation(Pair<f64>),
    /// The sides have nothing in common, so only the shares of functions can be compared. Every
    /// run is scaled to the mean total of the before side.
    Share,
}

/// Why runs cannot be compared.
#[derive(Debug, Error)]
pub enum Mismatch {
    /// A side has no run.
    #[error("the {} side has no profile", .0.name())]
    NoRuns(Side),
    /// A run measures something other than the first run does.
    #[error(
        "it measures {found}, and the first profile measures {expected}; record both the same \
         way, or pick a shared metric with --metric"
    )]
    OtherMetric {
        /// The run's side, and its position on that side.
        run: (Side, usize),
        /// The metric of the first run.
        expected: Metric,
        /// The metric of this run.
        found: Metric,
    },
    /// Values were to be per second, but a run does not state its duration.
    #[error("it does not say how long it was recorded for; use another --mode")]
    NoDuration {
        /// The run's side, and its position on that side.
        run: (Side, usize),
    },
}

impl Normalization {
    /// Returns the mode that a report names.
    pub fn mode(self) -> Mode {
        match self {
            Self::Total => Mode::Total,
            Self::PerSecond => Mode::PerSecond,
            Self::PerOperation(_) => Mode::PerOperation,
            Self::Share => Mode::Share,
        }
    }

    /// Returns the number by which a run's values are divided, or `None` if that is its duration
    /// and the profile does not state one. `baseline` is the mean total of the before side.
    ///
    /// To compare shares, a run is scaled so that its total becomes `baseline`. Shares have a
    /// meaning only if both are positive, so the run is otherwise left as it is.
    pub(crate) fn divisor(self, input: Input<'_>, side: Side, baseline: f64) -> Option<f64> {
        let total = input.total();
        match self {
            Self::PerSecond => input.profile.capture.seconds,
            Self::PerOperation(operations) => Some(operations[side]),
            Self::Share if total > 0.0 && baseline > 0.0 => Some(total / baseline),
            Self::Share | Self::Total => Some(1.0),
        }
    }
}

impl<'a> Input<'a> {
    /// Returns the sum of the run's samples, before any normalization.
    pub(crate) fn total(self) -> f64 {
        self.profile.weight(self.metric).value
    }

    /// Looks up the name, the unit and the way of counting of the run's metric.
    pub(crate) fn measured(self) -> &'a Metric {
        self.profile.metric(self.metric)
    }
}
