//! The one model that every results reader converts to: a measured quantity, and its runs.

mod run;

use hotdiff_schema::Direction;
use hotdiff_stats::{Proportion, quantile};
use indexmap::IndexMap;
use indexmap::map::Entry;

pub(crate) use self::run::Run;
pub use self::run::Statistic;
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

impl Series {
    /// Makes a main series in which lower is better and the median is judged. Values in a known
    /// unit are converted, and a run without a usable value is left out.
    pub(crate) fn new(
        name: &str,
        measure: &str,
        unit: &str,
        runs: impl IntoIterator<Item = impl IntoIterator<Item = f64>>,
    ) -> Self {
        let (unit, factor) = standard(unit);
        let runs = runs
            .into_iter()
            .map(|values| values.into_iter().map(|value| value * factor));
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

    /// Makes a series from the times of one run's requests, whose tail is judged beside their
    /// median.
    pub(crate) fn latency(name: &str, measure: &str, unit: &str, times: Vec<f64>) -> Self {
        Self {
            statistics: &[Statistic::MEDIAN, Statistic::TAIL],
            ..Self::new(name, measure, unit, [times])
        }
    }

    /// Makes a series from one run in which `failed` out of `of` attempts failed.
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

    /// Sets which way is better, or with `None` that this is not known.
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

    /// Has its mean judged, which a burst moves while its median may stay.
    pub(crate) fn by_mean(self) -> Self {
        Self {
            statistics: &[Statistic::Mean],
            ..self
        }
    }

    pub(crate) fn with_resolution(self, resolution: f64) -> Self {
        Self { resolution, ..self }
    }

    /// Makes it count only when it changes a lot.
    pub(crate) fn secondary(self) -> Self {
        Self {
            importance: Importance::Secondary,
            ..self
        }
    }

    /// Keeps it out of the comparison. Objectives can still name it.
    pub(crate) fn listed(self) -> Self {
        Self {
            importance: Importance::Listed,
            ..self
        }
    }

    /// Returns a series with the same runs, in which nothing was counted.
    pub(crate) fn zeroed(&self) -> Self {
        Self {
            runs: self.runs.iter().map(Run::zeroed).collect(),
            ..self.clone()
        }
    }

    /// Joins its name and its measure.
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

    /// Lists the statistics that a summary of its first run gives: the mean, and then the
    /// percentiles in rising order.
    pub(crate) fn stated(&self) -> Vec<Statistic> {
        let Some(Run::Stated(figures)) = self.runs.first() else {
            return Vec::new();
        };

        let mut statistics: Vec<_> = figures.iter().map(|(statistic, _)| *statistic).collect();
        statistics.sort_by(|one, other| one.position().total_cmp(&other.position()));
        statistics
    }

    /// Returns each run's figure for a statistic, in rising order.
    pub(crate) fn by_run(&self, statistic: Statistic) -> Vec<f64> {
        let mut figures: Vec<_> = self
            .runs
            .iter()
            .filter_map(|run| run.statistic(statistic))
            .collect();
        figures.sort_by(f64::total_cmp);
        figures
    }

    /// Returns the one figure that stands for a side: the median run's, or the rate of failures in
    /// all runs.
    pub(crate) fn figure(&self, statistic: Statistic) -> Option<f64> {
        self.failure_rate().or_else(|| {
            let figures = self.by_run(statistic);
            (!figures.is_empty()).then(|| quantile(&figures, 0.5))
        })
    }

    /// Adds up the failures and the attempts of all runs. Returns `None` if it counts no failures.
    pub(crate) fn failure_count(&self) -> Option<Proportion> {
        let counts = self.runs.iter().filter_map(|run| match *run {
            Run::Failures { failed, of } => Some(Proportion {
                hits: failed,
                trials: of,
            }),
            _ => None,
        });
        counts.reduce(|sum, run| Proportion {
            hits: sum.hits.saturating_add(run.hits),
            trials: sum.trials.saturating_add(run.trials),
        })
    }

    /// Returns the share of all runs' attempts that failed, if it counts failures.
    pub(crate) fn failure_rate(&self) -> Option<f64> {
        self.failure_count()
            .map(|count| count.hits as f64 / count.trials as f64)
    }

    /// Counts the single values of all runs. A summary or a histogram has none.
    pub(crate) fn value_count(&self) -> usize {
        self.runs.iter().map(|run| run.values().len()).sum()
    }

    /// Returns the values of all runs, sorted.
    pub(crate) fn pooled(&self) -> Vec<f64> {
        let mut values: Vec<_> = self.runs.iter().flat_map(Run::values).copied().collect();
        values.sort_by(f64::total_cmp);
        values
    }
}

/// Joins the runs of series that measure the same, in the order in which each first came.
pub fn merge(all: impl IntoIterator<Item = Series>) -> Vec<Series> {
    let mut merged: IndexMap<_, Series> = IndexMap::new();
    for series in all.into_iter().filter(|series| !series.runs.is_empty()) {
        let key = (
            series.name.clone(),
            series.measure.clone(),
            series.unit.clone(),
        );
        match merged.entry(key) {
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

/// Returns the unit that a file's unit is converted to, and the factor by which its values are
/// multiplied. An unknown unit stays as it is.
pub(crate) fn standard(unit: &str) -> (String, f64) {
    let spelling = unit.strip_suffix("/op").unwrap_or(unit).to_lowercase();
    let (standard, factor) = match spelling.as_str() {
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
