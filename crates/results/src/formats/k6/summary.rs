//! `--summary-export`, the data of `handleSummary`, and the machine-readable summary.

use hotdiff_schema::ObjectiveResult;
use serde_json::Value;

use super::{Figures, Metric, add, aggregate_of};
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
    for (key, whole) in keyed.chain(listed.map(|it| (text(&it["name"]), it))) {
        into.row("metrics", key);
        let (metric, tags) = key.split_once('{').unwrap_or((key, ""));
        let tags = tags.trim_end_matches('}');
        let Some(figures) = figures(metric, whole, seconds) else {
            continue;
        };

        for (threshold, state) in fields(&whole["thresholds"]) {
            // --summary-export says whether it failed, and handleSummary whether it held.
            let met = state["ok"]
                .as_bool()
                .or(state.as_bool().map(|has_failed| !has_failed));
            let aggregate = aggregate_of(threshold);
            into.objectives.push(ObjectiveResult {
                objective: format!("{key} {threshold}"),
                met,
                value: figures.named(aggregate),
                unit: figures.unit(aggregate).to_owned(),
            });
        }

        let name = tags.strip_prefix("name:").or(tags.strip_prefix("group:::"));
        metrics.push(Metric {
            name: name.map_or(tags.to_owned(), without_ids),
            metric: metric.to_owned(),
            figures,
            is_repeated: tags == "expected_response:true" || metric == "checks_total",
        });
    }

    add(&metrics, into);
    Ok(())
}

/// `--summary-export` does not say what kind a metric is, but its fields show that.
fn figures(metric: &str, whole: &Value, seconds: Option<f64>) -> Option<Figures> {
    let values = whole.get("values").unwrap_or(whole);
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

    let is_built_in = metric.starts_with("http_req_") || metric.ends_with("_duration");
    let is_time = whole["contains"]
        .as_str()
        .map_or(is_built_in, |it| it == "time");
    let factor = if is_time { 1e6 } else { 1.0 };
    let stated =
        fields(values).filter_map(|(key, it)| Some((Statistic::parse(key)?, number(it)? * factor)));
    let stated: Vec<_> = stated.collect();
    if !stated.is_empty() {
        return Some(Figures::Trend {
            run: Run::Stated(stated),
            is_time,
        });
    }

    let count = value("count")?;
    Some(Figures::Counter {
        count,
        per_second: value("rate").or(seconds.map(|it| count / it)),
    })
}
