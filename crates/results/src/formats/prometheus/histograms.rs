//! Works out the mean and the percentiles that the counters of a histogram stand for.
//!
//! A histogram `NAME` is a set of counters. `NAME_sum` adds up the values that were observed, and
//! `NAME_count` counts them. Each `NAME_bucket` counts those up to an edge, which its label `le`
//! gives. The last edge is `+Inf`.

use indexmap::IndexMap;

use super::instances::Signal;
use super::unit_of;
use crate::series::{Run, standard};
use crate::{Series, Statistic};

/// The percentiles that are worked out.
const RANKS: [f64; 3] = [50.0, 95.0, 99.0];

#[derive(Clone, Copy, Default)]
struct Bucket {
    edge: f64,
    /// The sum of its counter's rates, which is in proportion to the values up to its edge. So it
    /// includes the buckets below it.
    count: f64,
}

/// Makes a series of means for each `_sum` that has a `_count`, and one of percentiles for each set
/// of buckets.
pub(super) fn series(signals: &[Signal<'_>]) -> Vec<Series> {
    let mut all: Vec<_> = signals
        .iter()
        .filter_map(|sum| mean(sum, signals))
        .collect();
    for ((name, metric), buckets) in buckets_by_histogram(signals) {
        all.push(percentiles(&name, metric, buckets));
    }
    all
}

/// Finds the `_count` that belongs to a `_sum`.
pub(super) fn count_beside<'a, 'b>(
    sum: &Signal<'_>,
    all: &'a [Signal<'b>],
) -> Option<&'a Signal<'b>> {
    let metric = sum.metric.strip_suffix("_sum")?;
    all.iter().find(|other| {
        other.metric.strip_suffix("_count") == Some(metric) && other.labels == sum.labels
    })
}

/// Makes the series of each step's mean value, if the signal is a `_sum` that has a `_count`.
fn mean(sum: &Signal<'_>, all: &[Signal<'_>]) -> Option<Series> {
    let metric = sum.metric.strip_suffix("_sum")?;
    let count = count_beside(sum, all)?;

    let means = std::iter::zip(&sum.values, &count.values).map(|(sum, count)| sum / count);
    let series = Series::new(&sum.name(metric), "", unit_of(metric), [means]);
    Some(series.better(crate::direction::of_name(metric)).by_mean())
}

/// Groups the buckets by their histogram's name with its labels, and its bare metric.
fn buckets_by_histogram<'a>(signals: &[Signal<'a>]) -> IndexMap<(String, &'a str), Vec<Bucket>> {
    let mut histograms: IndexMap<_, Vec<Bucket>> = IndexMap::new();
    for signal in signals {
        let edge = signal.label("le").and_then(|edge| edge.parse().ok());
        let Some((metric, edge)) = signal.metric.strip_suffix("_bucket").zip(edge) else {
            continue;
        };

        let labels = signal.labels.iter().copied();
        let without_edge = Signal {
            labels: labels.filter(|(key, _)| *key != "le").collect(),
            values: Vec::new(),
            ..*signal
        };
        let count = signal.values.iter().sum();
        histograms
            .entry((without_edge.name(metric), metric))
            .or_default()
            .push(Bucket { edge, count });
    }
    histograms
}

/// Makes the series of a histogram's percentiles over the whole run. If nothing was observed, it
/// has no run.
fn percentiles(name: &str, metric: &str, mut buckets: Vec<Bucket>) -> Series {
    buckets.sort_by(|one, other| one.edge.total_cmp(&other.edge));
    let (_, factor) = standard(unit_of(metric));
    let stated: Vec<_> = RANKS
        .into_iter()
        .filter_map(|rank| {
            let value = percentile(&buckets, rank)?;
            Some((Statistic::Percentile(rank), value * factor))
        })
        .collect();

    let runs = if stated.is_empty() {
        Vec::new()
    } else {
        vec![Run::Stated(stated)]
    };
    let series = Series::latency(name, "buckets", unit_of(metric), Vec::new());
    Series { runs, ..series }.better(crate::direction::of_name(metric))
}

/// Estimates a percentile from sorted buckets. Like Prometheus's `histogram_quantile`, it takes the
/// values to be spread evenly within a bucket, and gives the lower edge of one that has no end.
fn percentile(buckets: &[Bucket], rank: f64) -> Option<f64> {
    let total = buckets.last().filter(|last| last.count > 0.0)?.count;
    let wanted = total * rank / 100.0;
    let index = buckets.iter().position(|bucket| bucket.count >= wanted)?;

    let upper = buckets[index];
    let lower = buckets[..index].last().copied().unwrap_or_default();
    if !upper.edge.is_finite() {
        return Some(lower.edge);
    }

    let width = upper.edge - lower.edge;
    Some(lower.edge + width * (wanted - lower.count) / (upper.count - lower.count))
}
