//! Reads the lines of `--out json`: a description of each metric, and a point for each value.
//!
//! ```text
//! {"type":"Metric","metric":"http_req_duration","data":{"type":"trend","contains":"time"}}
//! {"type":"Point","metric":"http_req_duration","data":{"value":12.5,"tags":{"name":"Login"}}}
//! ```
//!
//! This output has no summary, so a metric's figures are worked out here from its points.

use std::borrow::Cow;
use std::collections::HashMap;

use hotdiff_schema::ObjectiveResult;
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Figures, Metric, OPERATOR_SIGNS, add_metrics, aggregate_of, is_request_duration,
    is_request_outcome, trend_factor,
};
use crate::ResultsError;
use crate::formats::Contents;
use crate::ids::without_ids;
use crate::series::{Importance, Run};

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: Cow<'a, str>,
    metric: Cow<'a, str>,
    data: Data<'a>,
}

/// The fields of both kinds of line. A description has the first three, and a point the others.
#[derive(Default, Deserialize)]
struct Data<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    contains: Option<String>,
    thresholds: Option<Vec<Value>>,
    time: Option<Cow<'a, str>>,
    value: Option<f64>,
    tags: Option<Tags<'a>>,
}

/// The tags that say which endpoint and which group of the script a point is from.
#[derive(Deserialize)]
struct Tags<'a> {
    name: Option<Cow<'a, str>>,
    group: Option<Cow<'a, str>>,
}

/// What has been gathered from the lines so far.
#[derive(Default)]
struct Points<'a> {
    descriptions: HashMap<String, Data<'a>>,
    /// By endpoint or group, and by metric. Under the empty name are those of the whole test.
    values: IndexMap<(String, String), Vec<f64>>,
    /// The times of the earliest and the latest point.
    first_and_last: Option<(Timestamp, Timestamp)>,
}

/// Returns whether a text starts with a line of this output.
pub(in crate::formats) fn is_raw(text: &str) -> bool {
    let first = text
        .lines()
        .next()
        .filter(|line| line.contains("\"metric\""));
    first.is_some_and(|line| serde_json::from_str::<Line<'_>>(line).is_ok())
}

pub(in crate::formats) fn read_raw(text: &str) -> Result<Contents, ResultsError> {
    let mut contents = Contents::of("k6");
    let mut points = Points::default();
    for line in serde_json::Deserializer::from_str(text).into_iter() {
        match line {
            Ok(line) => points.add(line, &mut contents),
            Err(cause) if cause.is_eof() => {
                contents.cut_short();
                break;
            }
            Err(cause) => return Err(ResultsError::damaged("k6", cause)),
        }
    }

    let metrics = points.into_metrics(&mut contents.objectives);
    add_metrics(&metrics, &mut contents);
    demote_wholes(&metrics, &mut contents);
    Ok(contents)
}

/// Makes the durations over the whole test secondary where their parts have series. Where each
/// endpoint or group is judged, the whole only has to catch what is spread thinly over them.
fn demote_wholes(metrics: &[Metric], contents: &mut Contents) {
    let has_endpoints = metrics
        .iter()
        .any(|part| !part.name.is_empty() && is_request_duration(&part.metric));

    for series in &mut contents.series {
        let has_parts = (has_endpoints && is_request_duration(&series.measure))
            || series.measure == "group_duration";
        if series.name.is_empty() && has_parts {
            series.importance = Importance::Secondary;
        }
    }
}

impl<'a> Points<'a> {
    fn add(&mut self, Line { kind, metric, data }: Line<'a>, contents: &mut Contents) {
        let Some(value) = data.value.filter(|_| kind == "Point") else {
            self.descriptions.insert(metric.into_owned(), data);
            return;
        };
        contents.row("points", &metric);

        if let Some(time) = data.time.and_then(|time| time.parse::<Timestamp>().ok()) {
            let (first, last) = self.first_and_last.unwrap_or((time, time));
            self.first_and_last = Some((time.min(first), time.max(last)));
        }

        // A value counts for its endpoint or its group, if it has one, and for the whole test.
        let part = data.tags.and_then(|tags| part_name(&metric, tags));
        for name in part.into_iter().chain([String::new()]) {
            self.values
                .entry((name, metric.to_string()))
                .or_default()
                .push(value);
        }
    }

    /// Sums the points up, and adds to `objectives` how the whole test fared by its thresholds.
    fn into_metrics(self, objectives: &mut Vec<ObjectiveResult>) -> Vec<Metric> {
        let seconds = self
            .first_and_last
            .map(|(first, last)| last.duration_since(first).as_secs_f64());
        let undescribed = Data::default();

        let mut metrics = Vec::new();
        for ((name, metric), values) in self.values {
            let description = self.descriptions.get(&metric).unwrap_or(&undescribed);
            let Some(figures) = figures(description, values, seconds) else {
                continue;
            };

            if name.is_empty() {
                for entry in description.thresholds.iter().flatten() {
                    if let Some(threshold) = entry.as_str().or(entry["threshold"].as_str()) {
                        objectives.push(check_threshold(&metric, threshold, &figures));
                    }
                }
            }
            metrics.push(Metric {
                name,
                metric,
                figures,
                is_repeated: false,
            });
        }
        metrics
    }
}

/// Returns the endpoint or the group of a point, if its metric is one that is split by those.
fn part_name(metric: &str, tags: Tags<'_>) -> Option<String> {
    let tag = match metric {
        "group_duration" => tags.group?,
        _ if is_request_outcome(metric) => tags.name?,
        _ => return None,
    };

    // The path of a group starts with two colons.
    let name = without_ids(tag.trim_start_matches("::"));
    (!name.is_empty()).then_some(name)
}

/// Works out a metric's figures from its values. One of an unknown kind is taken for a trend.
fn figures(description: &Data<'_>, values: Vec<f64>, seconds: Option<f64>) -> Option<Figures> {
    Some(match description.kind.as_deref() {
        Some("rate") => {
            let hits = values.iter().filter(|value| **value != 0.0).count();
            Figures::Rate {
                hits: hits as u64,
                tries: values.len() as u64,
            }
        }
        Some("counter") => {
            let count = values.iter().sum();
            Figures::Counter {
                count,
                per_second: seconds.map(|seconds| count / seconds),
            }
        }
        Some("gauge") => Figures::Gauge {
            last: *values.last()?,
            least: values.into_iter().reduce(f64::min)?,
        },
        _ => {
            let is_time = description.contains.as_deref() == Some("time");
            let factor = trend_factor(is_time);
            Figures::Trend {
                run: Run::of(values.into_iter().map(|value| value * factor))?,
                is_time,
            }
        }
    })
}

/// Judges a threshold, because this output states the thresholds but not how they fared.
fn check_threshold(metric: &str, threshold: &str, figures: &Figures) -> ObjectiveResult {
    let aggregate = aggregate_of(threshold);
    let comparison = threshold.trim_start()[aggregate.len()..].trim();
    let limit = comparison.trim_start_matches(OPERATOR_SIGNS);
    let operator = &comparison[..comparison.len() - limit.len()];

    let factor = trend_factor(matches!(figures, Figures::Trend { is_time: true, .. }));
    let limit = limit.trim().parse::<f64>().ok().map(|limit| limit * factor);
    let value = figures.named(aggregate);
    let met = value.zip(limit).and_then(|(value, limit)| match operator {
        "<" => Some(value < limit),
        "<=" => Some(value <= limit),
        ">" => Some(value > limit),
        ">=" => Some(value >= limit),
        "==" | "===" => Some(value == limit),
        "!=" => Some(value != limit),
        _ => None,
    });

    let unit = figures.unit(aggregate).to_owned();
    ObjectiveResult {
        objective: format!("{metric} {threshold}"),
        met,
        value,
        unit,
    }
}
