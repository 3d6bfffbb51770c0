//! Joins the series of a service's instances, which differ in number and in name between runs.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde_json::Value;

use crate::direction::{has_word, names_a_failure, names_a_time};
use crate::formats::Contents;
use crate::formats::json::{fields, items, number, text};

/// Labels that name where a run took place, and so differ between runs.
#[rustfmt::skip]
const PLACES: [&str; 15] = [
    "__name__", "instance", "pod", "pod_name", "kubernetes_pod_name", "pod_template_hash",
    "container_id", "id", "image", "uid", "node", "host", "hostname", "service_instance_id", "pid",
];
/// Words for figures that do not add up, and are averaged over the instances.
const SHARES: &str = "ratio percent percentage utilization avg average mean median max up";

/// A time in milliseconds, and a value.
type Point = (i64, f64);

/// One metric with one set of labels, over all instances.
pub(super) struct Signal<'a> {
    /// It is empty if the query dropped it.
    pub metric: &'a str,
    pub labels: Vec<(&'a str, &'a str)>,
    pub is_counter: bool,
    /// One for each step. For a counter, its increase per second.
    pub values: Vec<f64>,
    /// For how many seconds it has points that are numbers.
    pub covered: f64,
}

impl<'a> Signal<'a> {
    /// Its labels, after this metric's name.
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
        self.labels.iter().find(|it| it.0 == key).map(|it| it.1)
    }

    /// Whether a label such as `code="503"` or `result="error"` marks it as about failures.
    pub fn has_failing_label(&self) -> bool {
        let is_failing = |value: &str| {
            let is_status = matches!(value.len(), 1 | 3) && value.starts_with(['4', '5']);
            is_status || names_a_failure(value) || has_word(value, "internal unavailable exceeded")
        };
        let outcomes = self
            .labels
            .iter()
            .filter(|it| has_word(it.0, "code status result outcome"));
        outcomes.map(|it| it.1).any(is_failing)
    }
}

/// `file` names a query that has no name of its own.
pub(super) fn joined<'a>(answer: &'a Value, file: &str, into: &mut Contents) -> Vec<Signal<'a>> {
    let mut instances: IndexMap<_, Vec<Vec<Point>>> = IndexMap::new();
    for result in items(answer) {
        // cAdvisor's `name` is that of one container.
        let metric = text(&result["metric"]["__name__"]);
        let is_place = |key: &str| {
            PLACES.contains(&key) || (key == "name" && metric.starts_with("container_"))
        };
        let labels = fields(&result["metric"]).filter(|(key, _)| !is_place(key));
        let mut labels: Vec<_> = labels
            .map(|(key, value)| (key.as_str(), text(value)))
            .collect();
        labels.sort_unstable();
        instances
            .entry((metric, labels))
            .or_default()
            .push(points(result));
    }
    let steps: BTreeSet<_> = instances
        .values()
        .flatten()
        .flatten()
        .map(|point| point.0)
        .collect();
    let distances = steps
        .iter()
        .zip(steps.iter().skip(1))
        .map(|(start, end)| start.abs_diff(*end));
    let step = distances.min().unwrap_or(0) as f64;

    let mut signals = Vec::new();
    for ((metric, labels), instances) in instances {
        let times: BTreeSet<_> = instances.iter().flatten().map(|point| point.0).collect();
        let (is_counter, covered) = (
            is_counter(metric, &instances),
            times.len() as f64 * step / 1e3,
        );
        let mut signal = Signal {
            metric,
            labels,
            is_counter,
            values: Vec::new(),
            covered,
        };
        for points in &instances {
            into.row("series", &signal.name(metric));
            into.count("points", points.len() as u64);
        }

        let subject = if metric.is_empty() { file } else { metric };
        let is_time = names_a_time(subject) && !has_word(subject, "cpu");
        let is_averaged =
            is_time || has_word(subject, SHARES) || signal.label("quantile").is_some();
        signal.values = if signal.is_counter {
            rates(&instances, &steps)
        } else {
            levels(&instances, is_averaged)
        };
        signals.push(signal);
    }
    signals
}

/// The first and the last second of an answer.
pub(super) fn window(answer: &Value) -> Option<(f64, f64)> {
    let times = || items(answer).flat_map(points).map(|point| point.0);
    Some((times().min()? as f64 / 1e3, times().max()? as f64 / 1e3))
}

fn points(result: &Value) -> Vec<Point> {
    let point = |it: &Value| Some(((number(&it[0])? * 1e3) as i64, number(&it[1])?));
    items(&result["values"]).filter_map(point).collect()
}

/// A gauge's name can end in `_count` too, but a counter hardly ever falls.
fn is_counter(metric: &str, instances: &[Vec<Point>]) -> bool {
    let falls = |points: &Vec<Point>| points.windows(2).filter(|it| it[1].1 < it[0].1).count();
    match metric.rsplit('_').next() {
        Some("total" | "bucket") => true,
        Some("count" | "sum") => instances.iter().all(|points| falls(points) <= 1),
        _ => false,
    }
}

/// The increase per second in each step, over all instances.
fn rates(instances: &[Vec<Point>], steps: &BTreeSet<i64>) -> Vec<f64> {
    let mut increases: BTreeMap<i64, f64> = BTreeMap::new();
    for points in instances {
        // A counter is absent until its first increment, and starts from zero after a restart.
        let mut last = 0.0;
        for (time, value) in points {
            *increases.entry(*time).or_default() +=
                if *value < last { *value } else { value - last };
            last = *value;
        }
    }

    let rate = |(start, end): (&i64, &i64)| {
        increases.get(end).unwrap_or(&0.0) * 1e3 / (*end as f64 - *start as f64)
    };
    steps.iter().zip(steps.iter().skip(1)).map(rate).collect()
}

/// The instances' sum or mean at each time.
fn levels(instances: &[Vec<Point>], is_averaged: bool) -> Vec<f64> {
    let mut by_time: BTreeMap<i64, Vec<f64>> = BTreeMap::new();
    for (time, value) in instances.iter().flatten() {
        by_time.entry(*time).or_default().push(*value);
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
