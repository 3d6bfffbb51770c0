//! Works out the mean and the percentiles that the counters of a histogram stand for.

use indexmap::IndexMap;

use super::instances::Signal;
use super::unit_of;
use crate::series::{Run, standard};
use crate::{Series, Statistic};

pub(super) fn series(signals: &[Signal<'_>]) -> Vec<Series> {
    let mut all: Vec<_> = signals
        .iter()
        .filter_map(|sum| mean(sum, signals))
        .collect();

    let mut histograms: IndexMap<_, Vec<(f64, f64)>> = IndexMap::new();
    for bucket in signals {
        let edge = bucket.label("le").and_then(|it| it.parse::<f64>().ok());
        let Some((metric, edge)) = bucket.metric.strip_suffix("_bucket").zip(edge) else {
            continue;
        };
        let labels = bucket
            .labels
            .iter()
            .copied()
            .filter(|it| it.0 != "le")
            .collect();
        let name = Signal {
            labels,
            values: Vec::new(),
            ..*bucket
        }
        .name(metric);
        histograms
            .entry((name, metric))
            .or_default()
            .push((edge, bucket.values.iter().sum()));
    }
    all.extend(
        histograms
            .into_iter()
            .map(|((name, metric), it)| percentiles(&name, metric, it)),
    );
    all
}

/// The `_count` that belongs to a `_sum`.
pub(super) fn count_beside<'a, 'b>(
    sum: &Signal<'_>,
    all: &'a [Signal<'b>],
) -> Option<&'a Signal<'b>> {
    let metric = sum.metric.strip_suffix("_sum")?;
    all.iter()
        .find(|it| it.metric.strip_suffix("_count") == Some(metric) && it.labels == sum.labels)
}

fn mean(sum: &Signal<'_>, all: &[Signal<'_>]) -> Option<Series> {
    let (metric, count) = (sum.metric.strip_suffix("_sum")?, count_beside(sum, all)?);
    let means = sum
        .values
        .iter()
        .zip(&count.values)
        .map(|(sum, count)| sum / count);
    let series = Series::new(&sum.name(metric), "", unit_of(metric), [means]);
    Some(series.better(crate::direction::of_name(metric)).by_mean())
}

/// As `histogram_quantile` finds them. Each bucket counts all values up to its edge.
fn percentiles(name: &str, metric: &str, mut buckets: Vec<(f64, f64)>) -> Series {
    buckets.sort_by(|one, other| one.0.total_cmp(&other.0));
    let total = buckets.last().map_or(0.0, |it| it.1);
    let (_, factor) = standard(unit_of(metric));

    let percentile = |rank: f64| {
        let wanted = total * rank / 100.0;
        let at = buckets
            .iter()
            .position(|it| it.1 >= wanted)
            .filter(|_| total > 0.0)?;
        let ((low, below), (high, inside)) = (
            at.checked_sub(1).map_or((0.0, 0.0), |it| buckets[it]),
            buckets[at],
        );
        let value = if high.is_finite() {
            low + (high - low) * (wanted - below) / (inside - below)
        } else {
            low
        };
        Some((Statistic::Percentile(rank), value * factor))
    };
    let stated: Vec<_> = [50.0, 95.0, 99.0]
        .into_iter()
        .filter_map(percentile)
        .collect();

    let runs = (!stated.is_empty())
        .then_some(Run::Stated(stated))
        .into_iter()
        .collect();
    let series = Series::latency(name, "buckets", unit_of(metric), Vec::new());
    Series { runs, ..series }.better(crate::direction::of_name(metric))
}
