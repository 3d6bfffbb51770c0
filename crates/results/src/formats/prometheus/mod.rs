//! The answer to a Prometheus range query. A file is a run, and its points are that run's values.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;

use super::Contents;
use super::json::{fields, items, number, spelled, text};
use crate::{ResultsError, Series, pattern};

/// Labels that name where a run took place, and so differ between runs.
const PLACES: [&str; 7] = ["__name__", "instance", "pod", "pod_name", "container_id", "id", "node"];

static COST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)latency|duration|seconds|error|fail|timeout|cpu|memory|heap|gc_|queue|pending|wait|miss",
    )
});
static GAIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern("(?i)throughput|rps|qps|tps|requests|ops|hits?(_|$)|success|idle|available|free")
});
static SPARE: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)idle|available|free"));

pub(super) fn read(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "Prometheus";
    match text(&document["data"]["resultType"]) {
        "matrix" => {}
        "streams" => return Err(ResultsError::Unknown),
        kind => {
            return Err(ResultsError::unsupported(
                format!("this Prometheus result is a {kind}, not a range"),
                "export it from /api/v1/query_range",
            ));
        }
    }
    let mut pooled: IndexMap<_, Vec<f64>> = IndexMap::new();
    for result in items(&document["data"]["result"]) {
        let metric = result["metric"]["__name__"].as_str().unwrap_or("query");
        let labels = fields(&result["metric"]).filter(|(key, _)| !PLACES.contains(&key.as_str()));
        let labels: Vec<_> =
            labels.map(|(key, value)| format!("{key}={}", spelled(value))).collect();
        let name = if labels.is_empty() {
            metric.to_owned()
        } else {
            format!("{metric}{{{}}}", labels.join(","))
        };
        into.row("series", &name);
        let points: Vec<_> =
            items(&result["values"]).filter_map(|it| number(&it[0]).zip(number(&it[1]))).collect();
        into.count("points", points.len() as u64);
        let is_counter =
            ["_total", "_count", "_sum", "_bucket"].iter().any(|it| metric.ends_with(it));
        let values = pooled.entry((name, metric, is_counter)).or_default();
        if is_counter {
            // A counter that fell was reset.
            let steps = points.windows(2).filter(|it| it[1].1 >= it[0].1);
            values.extend(steps.map(|it| (it[1].1 - it[0].1) / (it[1].0 - it[0].0)));
        } else {
            values.extend(points.iter().map(|point| point.1));
        }
    }
    for ((name, metric, is_counter), values) in pooled {
        let (measure, unit) = match metric.rsplit('_').next() {
            _ if is_counter => ("rate", "/s"),
            Some(unit @ ("seconds" | "milliseconds" | "ms" | "bytes")) => ("", unit),
            _ => ("", ""),
        };
        let is_cost = COST.is_match(&name) && !SPARE.is_match(&name) || name.contains("=5");
        let mut series = Series::new(&name, measure, unit, [values])
            .higher_if(!is_cost && GAIN.is_match(metric));
        series.is_guessed = !is_cost && !GAIN.is_match(metric);
        // The parts of a histogram rise with the load as well as with the latency.
        into.series.push(if is_counter && !metric.ends_with("_total") {
            series.unjudged()
        } else {
            series
        });
    }
    Ok(())
}
