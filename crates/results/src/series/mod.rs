//! The one model that every results reader converts to: a measured quantity, and its runs.

use std::fmt;

use hotdiff_schema::Direction;
use hotdiff_stats::{mean, quantile};
use indexmap::IndexMap;
use indexmap::map::Entry;

pub(crate) use hotdiff_schema::series_unit::{BYTES, COUNT, NANOSECONDS, RATIO};

pub(crate) const THROUGHPUT: &str = "throughput";
pub(crate) const ERROR_RATE: &str = "error rate";

/// One quantity of one benchmark or transaction.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// The benchmark or transaction. It is empty for the whole of a load test.
    pub name: String,
    /// What was measured of it.
    pub measure: String,
    /// `nanoseconds`, `bytes`, `count`, `ratio`, or the file's own word.
    pub unit: String,
    /// Which way is better, if that is known.
    pub better: Option<Direction>,
    pub(crate) importance: Importance,
    /// The figures that stand for it, if its runs have them. Its centre comes first.
    pub(crate) statistics: &'static [Statistic],
    /// A difference up to this size may be rounding.
    pub(crate) resolution: f64,
    /// Whether a busy machine leaves it as it is, as with a count of allocations.
    pub(crate) is_steady: bool,
    /// Whether its tool writes it only once it has counted something.
    pub(crate) is_count: bool,
    /// Whether it counts something that went wrong.
    pub(crate) is_failure: bool,
    /// Whether it is the size of the answers, and so shows how much work was done.
    pub(crate) shows_work: bool,
    pub(crate) runs: Vec<Run>,
}

/// How much a series weighs in a verdict, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Importance {
    /// What the tool was run for. A pass needs it measured and bounded.
    Main,
    /// It counts only when it changes a lot.
    Secondary,
    /// It is no cost, or another series says the same. It is still open to objectives.
    Listed,
}

/// What one run of a process gave.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Run {
    /// Sorted, and never empty.
    Values(Vec<f64>),
    /// Values in rising order, each with how often it was seen.
    Histogram(Vec<(f64, f64)>),
    /// A summary, without the values behind it.
    Stated(Vec<(Statistic, f64)>),
    Failures {
        failed: u64,
        of: u64,
    },
}

/// A figure that stands for a run's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// For failures, their rate.
    Mean,
    /// From 0 to 100.
    Percentile(f64),
}

impl Statistic {
    pub(crate) const MEDIAN: Self = Self::Percentile(50.0);
    pub(crate) const TAIL: Self = Self::Percentile(95.0);

    pub(crate) fn is_tail(self) -> bool {
        matches!(self, Self::Percentile(rank) if rank > 50.0)
    }

    /// Whether it is the least or the greatest value.
    pub(crate) fn is_extreme(self) -> bool {
        matches!(self, Self::Percentile(0.0 | 100.0))
    }

    /// As k6 and people spell them: `avg`, `med`, `p(95)`, `p99.9`, `max`.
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
    /// `None` if no value is usable.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        // Statistics square them.
        let mut values: Vec<_> = values.into_iter().filter(|it| it.abs() < 1e100).collect();
        values.sort_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self::Values(values))
    }

    pub fn statistic(&self, wanted: Statistic) -> Option<f64> {
        match (self, wanted) {
            (Self::Values(values), Statistic::Mean) => Some(mean(values.iter().copied())),
            (Self::Values(values), Statistic::Percentile(rank)) => {
                Some(quantile(values, rank / 100.0))
            }
            (Self::Histogram(bins), _) => of_histogram(bins, wanted),
            (Self::Stated(figures), _) => figures.iter().find(|it| it.0 == wanted).map(|it| it.1),
            (Self::Failures { failed, of }, _) => Some(*failed as f64 / *of as f64),
        }
    }

    pub fn values(&self) -> &[f64] {
        if let Self::Values(values) = self {
            values
        } else {
            &[]
        }
    }

    /// A run as long as this one, in which nothing was counted.
    pub fn zeroed(&self) -> Self {
        match self {
            Self::Failures { of, .. } => Self::Failures { failed: 0, of: *of },
            _ => Self::Values(vec![0.0; self.values().len().max(1)]),
        }
    }
}

fn of_histogram(bins: &[(f64, f64)], wanted: Statistic) -> Option<f64> {
    let total = Some(bins.iter().map(|bin| bin.1).sum::<f64>()).filter(|it| *it > 0.0)?;
    let Statistic::Percentile(rank) = wanted else {
        return Some(bins.iter().map(|(value, count)| value * count).sum::<f64>() / total);
    };

    let mut seen = 0.0;
    let reached = bins.iter().find(|(_, count)| {
        seen += count;
        seen >= total * rank / 100.0
    });
    reached.or(bins.last()).map(|bin| bin.0)
}

impl Series {
    /// Lower is better, and its median is judged. Values in a known unit are converted.
    pub(crate) fn new(
        name: &str,
        measure: &str,
        unit: &str,
        runs: impl IntoIterator<Item = impl IntoIterator<Item = f64>>,
    ) -> Self {
        let (unit, factor) = standard(unit);
        let runs = runs
            .into_iter()
            .map(|values| values.into_iter().map(|it| it * factor));
        Self {
            name: name.to_owned(),
            measure: measure.to_owned(),
            unit,
            better: Some(Direction::Lower),
            importance: Importance::Main,
            statistics: &[Statistic::MEDIAN],
            resolution: 0.0,
            is_steady: false,
            is_count: false,
            is_failure: false,
            shows_work: false,
            runs: runs.filter_map(Run::of).collect(),
        }
    }

    /// The times of one run's requests, whose tail counts too.
    pub(crate) fn latency(name: &str, measure: &str, unit: &str, times: Vec<f64>) -> Self {
        Self {
            statistics: &[Statistic::MEDIAN, Statistic::TAIL],
            ..Self::new(name, measure, unit, [times])
        }
    }

    pub(crate) fn failures(name: &str, measure: &str, failed: u64, of: u64) -> Self {
        let runs = (of > 0).then_some(Run::Failures {
            failed: failed.min(of),
            of,
        });
        Self {
            statistics: &[Statistic::Mean],
            is_failure: true,
            runs: runs.into_iter().collect(),
            ..Self::new(name, measure, RATIO, [[]])
        }
    }

    pub(crate) fn better(self, better: Option<Direction>) -> Self {
        Self { better, ..self }
    }

    pub(crate) fn higher_if(self, is_higher: bool) -> Self {
        self.better(Some(if is_higher {
            Direction::Higher
        } else {
            Direction::Lower
        }))
    }

    /// Its mean is judged, which a burst moves and its median need not.
    pub(crate) fn by_mean(self) -> Self {
        Self {
            statistics: &[Statistic::Mean],
            ..self
        }
    }

    pub(crate) fn with_resolution(self, resolution: f64) -> Self {
        Self { resolution, ..self }
    }

    pub(crate) fn secondary(self) -> Self {
        Self {
            importance: Importance::Secondary,
            ..self
        }
    }

    pub(crate) fn listed(self) -> Self {
        Self {
            importance: Importance::Listed,
            ..self
        }
    }

    /// The same runs, with nothing counted in them.
    pub(crate) fn zeroed(&self) -> Self {
        Self {
            runs: self.runs.iter().map(Run::zeroed).collect(),
            ..self.clone()
        }
    }

    /// Its name and its measure.
    pub fn title(&self) -> String {
        format!("{} {}", self.name, self.measure).trim().to_owned()
    }

    /// Takes the user's word for which way is better, and so judges it even if it was only listed.
    pub fn direct(&mut self, better: Direction) {
        if self.better.is_none() || self.importance == Importance::Listed {
            self.importance = Importance::Main;
        }
        self.better = Some(better);
    }

    /// The statistics that a summary of its first run gives, with the percentiles in rising order.
    pub(crate) fn stated(&self) -> Vec<Statistic> {
        let Some(Run::Stated(figures)) = self.runs.first() else {
            return Vec::new();
        };
        let rank = |it: &Statistic| {
            if let Statistic::Percentile(rank) = it {
                *rank
            } else {
                -1.0
            }
        };

        let mut all: Vec<_> = figures.iter().map(|it| it.0).collect();
        all.sort_by(|one, other| rank(one).total_cmp(&rank(other)));
        all
    }

    /// Each run's figure, in rising order.
    pub(crate) fn by_run(&self, statistic: Statistic) -> Vec<f64> {
        let mut figures: Vec<_> = self
            .runs
            .iter()
            .filter_map(|it| it.statistic(statistic))
            .collect();
        figures.sort_by(f64::total_cmp);
        figures
    }

    /// The median run's figure, or the rate of failures in all runs.
    pub(crate) fn figure(&self, statistic: Statistic) -> Option<f64> {
        let figures = self.by_run(statistic);
        let rate = self
            .failed_of()
            .map(|(failed, of)| failed as f64 / of as f64);
        rate.or((!figures.is_empty()).then(|| quantile(&figures, 0.5)))
    }

    pub(crate) fn failed_of(&self) -> Option<(u64, u64)> {
        let counts = self.runs.iter().filter_map(|run| match run {
            Run::Failures { failed, of } => Some((*failed, *of)),
            _ => None,
        });
        counts.reduce(|sum, run| (sum.0.saturating_add(run.0), sum.1.saturating_add(run.1)))
    }

    /// The values of all runs, sorted.
    pub(crate) fn pooled(&self) -> Vec<f64> {
        let mut values: Vec<_> = self.runs.iter().flat_map(Run::values).copied().collect();
        values.sort_by(f64::total_cmp);
        values
    }
}

/// Joins the runs of series that measure the same, in the order in which each first came.
pub fn merge(all: impl IntoIterator<Item = Series>) -> Vec<Series> {
    let mut merged: IndexMap<_, Series> = IndexMap::new();
    for series in all.into_iter().filter(|it| !it.runs.is_empty()) {
        match merged.entry((
            series.name.clone(),
            series.measure.clone(),
            series.unit.clone(),
        )) {
            Entry::Occupied(known) => {
                let known = known.into_mut();
                known.importance = known.importance.min(series.importance);
                known.runs.extend(series.runs);
            }
            Entry::Vacant(place) => _ = place.insert(series),
        }
    }
    merged.into_values().collect()
}

/// The unit that a file's unit converts to, and the factor.
pub(crate) fn standard(unit: &str) -> (String, f64) {
    let (standard, factor) = match unit
        .strip_suffix("/op")
        .unwrap_or(unit)
        .to_lowercase()
        .as_str()
    {
        "ns" | "nanoseconds" => (NANOSECONDS, 1.0),
        "us" | "µs" | "μs" | "microseconds" => (NANOSECONDS, 1e3),
        "ms" | "milliseconds" => (NANOSECONDS, 1e6),
        "s" | "sec" | "second" | "seconds" => (NANOSECONDS, 1e9),
        "min" => (NANOSECONDS, 6e10),
        "b" | "byte" | "bytes" => (BYTES, 1.0),
        "kb" | "kib" => (BYTES, 1024.0),
        "mb" | "mib" => (BYTES, 1024.0 * 1024.0),
        "gb" | "gib" => (BYTES, 1024.0 * 1024.0 * 1024.0),
        "ops/ms" => ("ops/s", 1e3),
        "ops/us" => ("ops/s", 1e6),
        "ops/ns" => ("ops/s", 1e9),
        "%" => (RATIO, 0.01),
        "" | "allocs" => (COUNT, 1.0),
        _ => (unit, 1.0),
    };
    (standard.to_owned(), factor)
}
