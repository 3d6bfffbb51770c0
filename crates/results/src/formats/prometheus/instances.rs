//! Joins the series of a service's instances, which differ in number and in name between runs.
//!
//! Results that differ only in where they were measured become one [`Signal`]. Its instances are
//! added up, unless it is a figure such as a latency or a ratio, for which they are averaged.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde_json::Value;

use crate::direction::{has_word, names_a_failure, names_a_time};
use crate::formats::json::{fields, items, number, text};
use crate::formats::{Contents, MILLISECONDS_PER_SECOND};

/// Labels that name where a run took place, and so differ between runs.
#[rustfmt::skip]
const PLACES: [&str; 15] = [
    "__name__", "instance", "pod", "pod_name", "kubernetes_pod_name", "pod_template_hash",
    "container_id", "id", "image", "uid", "node", "host", "hostname", "service_instance_id", "pid",
];
/// Words for figures that do not add up, and are averaged over the instances.
const SHARES: &str = "ratio percent percentage utilization avg average mean median max up";

/// A metric's value at one time, in one instance.
struct Point {
    /// In milliseconds since 1970.
    time: i64,
    value: f64,
}

/// Pairs of a key and a value, in sorted order.
type Labels<'a> = Vec<(&'a str, &'a str)>;

/// One metric with one set of labels, over all instances.
pub(super) struct Signal<'a> {
    /// It is empty if the query dropped it.
    pub metric: &'a str,
    /// Those that name a place are left out.
    pub labels: Labels<'a>,
    pub is_counter: bool,
    /// One for each step. For a counter, its increase per second.
    pub values: Vec<f64>,
    /// For how many seconds it has points that are numbers.
    pub seconds_covered: f64,
}

impl<'a> Signal<'a> {
    /// Writes its labels after the given metric's name, as in `requests{code=200}`.
    pub fn name(&self, metric: &str) -> String {
        let metric = if metric.is_empty() { "query" } else { metric };
        let labels: Vec<_> = self
            .labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        if labels.is_empty() {
            metric.to_owned()
        } else {
            format!("{metric}{{{}}}", labels.join(","))
        }
    }

    pub fn label(&self, key: &str) -> Option<&'a str> {
        let (_, value) = self.labels.iter().find(|(known, _)| *known == key)?;
        Some(value)
    }

    /// Returns whether a label such as `code="503"` or `result="error"` marks it as about failures.
    pub fn has_failing_label(&self) -> bool {
        let is_failing = |value: &str| {
            // A status can be given whole, or by its class alone, as `5` or `5xx`.
            let is_status = matches!(value.len(), 1 | 3) && value.starts_with(['4', '5']);
            is_status || names_a_failure(value) || has_word(value, "internal unavailable exceeded")
        };
        self.labels
            .iter()
            .any(|(key, value)| has_word(key, "code status result outcome") && is_failing(value))
    }
}

/// Joins the results of an answer into signals, and counts them in `into`. `file` names a query
/// that has no name of its own.
pub(super) fn joined<'a>(answer: &'a Value, file: &str, into: &mut Contents) -> Vec<Signal<'a>> {
    let mut by_signal: IndexMap<_, Vec<Vec<Point>>> = IndexMap::new();
    for result in items(answer) {
        by_signal
            .entry(metric_and_labels(result))
            .or_default()
            .push(points(result));
    }

    let all_points = by_signal.values().flatten().flatten();
    let steps: BTreeSet<_> = all_points.map(|point| point.time).collect();
    let step_milliseconds = shortest_step(&steps) as f64;

    let mut signals = Vec::new();
    for ((metric, labels), instances) in by_signal {
        let times: BTreeSet<_> = instances.iter().flatten().map(|point| point.time).collect();
        let mut signal = Signal {
            metric,
            labels,
            is_counter: is_counter(metric, &instances),
            values: Vec::new(),
            seconds_covered: times.len() as f64 * step_milliseconds / MILLISECONDS_PER_SECOND,
        };
        for points in &instances {
            into.row("series", &signal.name(metric));
            into.count("points", points.len() as u64);
        }

        signal.values = if signal.is_counter {
            rates(&instances, &steps)
        } else {
            levels(&instances, is_averaged(&signal, file))
        };
        signals.push(signal);
    }
    signals
}

/// Returns the first and the last second of an answer.
pub(super) fn window(answer: &Value) -> Option<(f64, f64)> {
    let times = || items(answer).flat_map(points).map(|point| point.time);
    let in_seconds = |time: i64| time as f64 / MILLISECONDS_PER_SECOND;
    Some((in_seconds(times().min()?), in_seconds(times().max()?)))
}

/// Returns what a result has in common with those of the other instances.
fn metric_and_labels(result: &Value) -> (&str, Labels<'_>) {
    let metric = text(&result["metric"]["__name__"]);
    // cAdvisor's `name` is that of one container.
    let is_place =
        |key: &str| PLACES.contains(&key) || (key == "name" && metric.starts_with("container_"));

    let mut labels: Vec<_> = fields(&result["metric"])
        .filter(|(key, _)| !is_place(key))
        .map(|(key, value)| (key.as_str(), text(value)))
        .collect();
    labels.sort_unstable();
    (metric, labels)
}

/// Reads a result's pairs of a time in seconds and a value. Those that are not finite are left out.
fn points(result: &Value) -> Vec<Point> {
    let point = |pair: &Value| {
        Some(Point {
            time: (number(&pair[0])? * MILLISECONDS_PER_SECOND) as i64,
            value: number(&pair[1])?,
        })
    };
    items(&result["values"]).filter_map(point).collect()
}

/// Returns the least distance between two times. It stands for the query's step, which an answer
/// does not state.
fn shortest_step(times: &BTreeSet<i64>) -> u64 {
    let neighbours = times.iter().zip(times.iter().skip(1));
    let distances = neighbours.map(|(start, end)| start.abs_diff(*end));
    distances.min().unwrap_or(0)
}

/// Tells a counter by the end of its name. A gauge's name can end in `_count` or `_sum` too, but a
/// counter falls only at a restart, of which one is allowed for.
fn is_counter(metric: &str, instances: &[Vec<Point>]) -> bool {
    let falls = |points: &[Point]| {
        let pairs = points.windows(2);
        pairs.filter(|pair| pair[1].value < pair[0].value).count()
    };
    match metric.rsplit('_').next() {
        Some("total" | "bucket") => true,
        Some("count" | "sum") => instances.iter().all(|points| falls(points) <= 1),
        _ => false,
    }
}

/// Returns whether a gauge is averaged over its instances. Of the times, only CPU time adds up.
fn is_averaged(signal: &Signal<'_>, file: &str) -> bool {
    let subject = match signal.metric {
        "" => file,
        metric => metric,
    };
    let is_time = names_a_time(subject) && !has_word(subject, "cpu");
    is_time || has_word(subject, SHARES) || signal.label("quantile").is_some()
}

/// Returns a counter's increase per second in each step, over all instances.
fn rates(instances: &[Vec<Point>], steps: &BTreeSet<i64>) -> Vec<f64> {
    let mut increases: BTreeMap<i64, f64> = BTreeMap::new();
    for points in instances {
        // A counter is absent until its first increment, and starts from zero after a restart.
        let mut last = 0.0;
        for &Point { time, value } in points {
            let increase = if value < last { value } else { value - last };
            *increases.entry(time).or_default() += increase;
            last = value;
        }
    }

    let rate = |(start, end): (&i64, &i64)| {
        let increase = increases.get(end).unwrap_or(&0.0);
        increase * MILLISECONDS_PER_SECOND / (*end as f64 - *start as f64)
    };
    steps.iter().zip(steps.iter().skip(1)).map(rate).collect()
}

/// Returns the sum or the mean of a gauge's instances at each time.
fn levels(instances: &[Vec<Point>], is_averaged: bool) -> Vec<f64> {
    let mut by_time: BTreeMap<i64, Vec<f64>> = BTreeMap::new();
    for point in instances.iter().flatten() {
        by_time.entry(point.time).or_default().push(point.value);
    }

    let level = |values: &Vec<f64>| {
        if is_averaged {
            hotdiff_stats::mean(values.iter().copied())
        } else {
            values.iter().sum()
        }
    };
    by_time.values().map(level).collect()
}
