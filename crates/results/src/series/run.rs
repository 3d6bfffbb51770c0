//! What one run of a benchmark or a load test gave, and the statistics that can be taken of it.

use std::fmt;

use hotdiff_stats::{mean, quantile};

/// The statistics square values, which must not overflow.
const LARGEST_VALUE: f64 = 1e100;

/// What one run of a process gave.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Run {
    /// The single values, which are sorted and never empty.
    Values(Vec<f64>),
    /// Values in rising order, each with how often it was seen.
    Histogram(Vec<(f64, f64)>),
    /// A summary, without the values behind it.
    Stated(Vec<(Statistic, f64)>),
    /// How many attempts failed, out of how many.
    Failures { failed: u64, of: u64 },
}

/// A figure that stands for a run's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// The arithmetic mean, which for failures is their rate.
    Mean,
    /// The percentile of this rank, from 0 to 100.
    Percentile(f64),
}

impl Statistic {
    pub(crate) const MEDIAN: Self = Self::Percentile(50.0);
    pub(crate) const TAIL: Self = Self::Percentile(95.0);

    /// Returns whether it is a percentile above the median.
    pub(crate) fn is_tail(self) -> bool {
        matches!(self, Self::Percentile(rank) if rank > 50.0)
    }

    /// Returns whether it is the least or the greatest value.
    pub(crate) fn is_extreme(self) -> bool {
        matches!(self, Self::Percentile(0.0 | 100.0))
    }

    /// Returns a key that sorts the mean first, and then the percentiles in rising order.
    pub(super) fn position(self) -> f64 {
        match self {
            Self::Mean => -1.0,
            Self::Percentile(rank) => rank,
        }
    }

    /// Reads a statistic as k6 and people spell it: `avg`, `med`, `p(95)`, `p99.9` or `max`.
    pub(crate) fn parse(word: &str) -> Option<Self> {
        Some(match word.to_lowercase().as_str() {
            "mean" | "avg" | "average" => Self::Mean,
            "median" | "med" => Self::MEDIAN,
            "min" => Self::Percentile(0.0),
            "max" => Self::Percentile(100.0),
            word => {
                let rank = word
                    .strip_prefix('p')?
                    .trim_matches(['(', ')'])
                    .parse()
                    .ok()?;
                (0.0..=100.0)
                    .contains(&rank)
                    .then_some(Self::Percentile(rank))?
            }
        })
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Mean => out.write_str("mean"),
            Self::Percentile(0.0) => out.write_str("min"),
            Self::Percentile(50.0) => out.write_str("median"),
            Self::Percentile(100.0) => out.write_str("max"),
            Self::Percentile(rank) => write!(out, "p{rank}"),
        }
    }
}

impl Run {
    /// Makes a run from the values that are numbers of a sane size. Returns `None` if there is
    /// none.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values
            .into_iter()
            .filter(|value| value.abs() < LARGEST_VALUE)
            .collect();
        values.sort_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self::Values(values))
    }

    /// Returns its figure for a statistic, or `None` if it is a summary that does not state it.
    pub fn statistic(&self, wanted: Statistic) -> Option<f64> {
        match (self, wanted) {
            (Self::Values(values), Statistic::Mean) => Some(mean(values.iter().copied())),
            (Self::Values(values), Statistic::Percentile(rank)) => {
                Some(quantile(values, rank / 100.0))
            }
            (Self::Histogram(bins), _) => of_histogram(bins, wanted),
            (Self::Stated(figures), _) => figures
                .iter()
                .find(|(statistic, _)| *statistic == wanted)
                .map(|(_, figure)| *figure),
            (Self::Failures { failed, of }, _) => Some(*failed as f64 / *of as f64),
        }
    }

    /// Returns its single values, which only some runs have.
    pub fn values(&self) -> &[f64] {
        if let Self::Values(values) = self {
            values
        } else {
            &[]
        }
    }

    /// Returns a run as long as this one, in which nothing was counted.
    pub fn zeroed(&self) -> Self {
        match self {
            Self::Failures { of, .. } => Self::Failures { failed: 0, of: *of },
            _ => Self::Values(vec![0.0; self.values().len().max(1)]),
        }
    }
}

/// Takes a statistic of values that come with their counts. A percentile is the first value at
/// which the running count reaches its share of the total.
fn of_histogram(bins: &[(f64, f64)], wanted: Statistic) -> Option<f64> {
    let total: f64 = bins.iter().map(|(_, count)| count).sum();
    let total = (total > 0.0).then_some(total)?;
    let Statistic::Percentile(rank) = wanted else {
        return Some(bins.iter().map(|(value, count)| value * count).sum::<f64>() / total);
    };

    let mut seen = 0.0;
    let reached = bins.iter().find(|(_, count)| {
        seen += count;
        seen >= total * rank / 100.0
    });
    reached.or(bins.last()).map(|(value, _)| *value)
}
