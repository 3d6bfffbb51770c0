//! Reads the summary that k6 writes at the end of a test, in any of three shapes.
//!
//! `--summary-export` and the data of `handleSummary` have the metrics in an object, by their keys.
//! The machine-readable summary has them in lists. A key may end in tags, as
//! `http_req_duration{name:Login}` does, and then stands for that part of the test.

use hotdiff_schema::ObjectiveResult;
use serde_json::Value;

use super::{Figures, Metric, add_metrics, aggregate_of, trend_factor};
use crate::formats::Contents;
use crate::formats::json::{fields, items, number, text};
use crate::ids::without_ids;
use crate::series::Run;
use crate::{ResultsError, Statistic};

pub(in crate::formats) fn read(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "k6 summary";
    let results = &document["results"];
    let keyed = fields(&document["metrics"]).map(|(key, metric)| (key.as_str(), metric));
    let listed = items(&results["metrics"]).chain(items(&results["checks"]["metrics"]));
    let seconds = number(&document["config"]["duration"]);

    let mut metrics = Vec::new();
    for (key, entry) in keyed.chain(listed.map(|entry| (text(&entry["name"]), entry))) {
        into.row("metrics", key);
        let (metric, tags) = key.split_once('{').unwrap_or((key, ""));
        let tags = tags.trim_end_matches('}');
        let Some(figures) = figures(metric, entry, seconds) else {
            continue;
        };

        for (threshold, state) in fields(&entry["thresholds"]) {
            into.objectives
                .push(objective(key, threshold, state, &figures));
        }

        // The path of a group starts with two colons of its own.
        let name = tags.strip_prefix("name:").or(tags.strip_prefix("group:::"));
        metrics.push(Metric {
            name: name.map_or(tags.to_owned(), without_ids),
            metric: metric.to_owned(),
            figures,
            is_repeated: tags == "expected_response:true" || metric == "checks_total",
        });
    }

    add_metrics(&metrics, into);
    Ok(())
}

/// Reads how a threshold of the metric `key` fared, as k6 judged it.
fn objective(key: &str, threshold: &str, state: &Value, figures: &Figures) -> ObjectiveResult {
    // --summary-export says whether it failed, and handleSummary whether it held.
    let met = state["ok"]
        .as_bool()
        .or(state.as_bool().map(|has_failed| !has_failed));

    let aggregate = aggregate_of(threshold);
    ObjectiveResult {
        objective: format!("{key} {threshold}"),
        met,
        value: figures.named(aggregate),
        unit: figures.unit(aggregate).to_owned(),
    }
}

/// Reads a metric's figures. `seconds` is the length of the test, if the summary has it.
///
/// `--summary-export` does not say what kind a metric is, but its fields show that. The order of
/// the checks matters, because a rate can have a `value`, a gauge a `min` and a trend a `count`.
fn figures(metric: &str, entry: &Value, seconds: Option<f64>) -> Option<Figures> {
    let values = entry.get("values").unwrap_or(entry);
    let value = |key: &str| number(&values[key]);

    if let Some(hits) = value("passes").or(value("matches")) {
        let tries = value("fails")
            .map(|misses| hits + misses)
            .or(value("total"))?;
        return Some(Figures::Rate {
            hits: hits as u64,
            tries: tries as u64,
        });
    }
    if let Some(last) = value("value") {
        return Some(Figures::Gauge {
            last,
            least: value("min").unwrap_or(last),
        });
    }

    let is_named_as_time = metric.starts_with("http_req_") || metric.ends_with("_duration");
    let is_time = entry["contains"]
        .as_str()
        .map_or(is_named_as_time, |contents| contents == "time");
    let factor = trend_factor(is_time);
    let stated: Vec<_> = fields(values)
        .filter_map(|(key, figure)| Some((Statistic::parse(key)?, number(figure)? * factor)))
        .collect();
    if !stated.is_empty() {
        return Some(Figures::Trend {
            run: Run::Stated(stated),
            is_time,
        });
    }

    let count = value("count")?;
    Some(Figures::Counter {
        count,
        per_second: value("rate").or(seconds.map(|seconds| count / seconds)),
    })
}
