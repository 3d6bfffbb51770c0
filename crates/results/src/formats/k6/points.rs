//! The lines of `--out json`: a description of each metric, and a point for each value.

use std::borrow::Cow;
use std::collections::HashMap;

use hotdiff_schema::ObjectiveResult;
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{FAILED_REQUESTS, Figures, Metric, REQUESTS, add, aggregate_of};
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

#[derive(Deserialize)]
struct Tags<'a> {
    name: Option<Cow<'a, str>>,
    group: Option<Cow<'a, str>>,
}

#[derive(Default)]
struct Points<'a> {
    descriptions: HashMap<String, Data<'a>>,
    /// By endpoint or group, and by metric.
    values: IndexMap<(String, String), Vec<f64>>,
    first_and_last: Option<(Timestamp, Timestamp)>,
}

pub(in crate::formats) fn is_raw(text: &str) -> bool {
    let first = text
        .lines()
        .next()
        .filter(|line| line.contains("\"metric\""));
    first.is_some_and(|line| serde_json::from_str::<Line<'_>>(line).is_ok())
}

pub(in crate::formats) fn read_raw(text: &str) -> Result<Contents, ResultsError> {
    let (mut contents, mut points) = (Contents::of("k6"), Points::default());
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

    let Points {
        descriptions,
        values,
        first_and_last,
    } = points;
    let seconds = first_and_last.map(|(first, last)| last.duration_since(first).as_secs_f64());
    let unknown = Data::default();
    let mut metrics = Vec::new();
    for ((name, metric), values) in values {
        let description = descriptions.get(&metric).unwrap_or(&unknown);
        let Some(figures) = figures(description, values, seconds) else {
            continue;
        };

        for threshold in description
            .thresholds
            .iter()
            .flatten()
            .filter(|_| name.is_empty())
        {
            let threshold = threshold.as_str().or(threshold["threshold"].as_str());
            contents
                .objectives
                .extend(threshold.map(|it| checked(&metric, it, &figures)));
        }
        metrics.push(Metric {
            name,
            metric,
            figures,
            is_repeated: false,
        });
    }
    add(&metrics, &mut contents);

    // Where each endpoint is judged, the whole only has to catch what is spread thinly over them.
    let is_parted = metrics
        .iter()
        .any(|it| !it.name.is_empty() && REQUESTS.contains(&&*it.metric));
    for whole in contents.series.iter_mut().filter(|it| it.name.is_empty()) {
        if (is_parted && REQUESTS.contains(&&*whole.measure)) || whole.measure == "group_duration" {
            whole.importance = Importance::Secondary;
        }
    }
    Ok(contents)
}

impl<'a> Points<'a> {
    fn add(&mut self, Line { kind, metric, data }: Line<'a>, contents: &mut Contents) {
        let Some(value) = data.value.filter(|_| kind == "Point") else {
            self.descriptions.insert(metric.into_owned(), data);
            return;
        };
        contents.row("points", &metric);

        if let Some(time) = data.time.and_then(|it| it.parse::<Timestamp>().ok()) {
            let (first, last) = self.first_and_last.unwrap_or((time, time));
            self.first_and_last = Some((time.min(first), time.max(last)));
        }

        let name = data.tags.and_then(|tags| match &*metric {
            "group_duration" => tags.group,
            metric if REQUESTS.contains(&metric) || metric == FAILED_REQUESTS => tags.name,
            _ => None,
        });
        let name = name.map(|name| without_ids(name.trim_start_matches("::")));
        for name in name
            .into_iter()
            .filter(|it| !it.is_empty())
            .chain([String::new()])
        {
            self.values
                .entry((name, metric.to_string()))
                .or_default()
                .push(value);
        }
    }
}

fn figures(description: &Data<'_>, values: Vec<f64>, seconds: Option<f64>) -> Option<Figures> {
    Some(match description.kind.as_deref() {
        Some("rate") => {
            let hits = values.iter().filter(|it| **it != 0.0).count();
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
            let factor = if is_time { 1e6 } else { 1.0 };
            Figures::Trend {
                run: Run::of(values.into_iter().map(|it| it * factor))?,
                is_time,
            }
        }
    })
}

/// This output states the thresholds but not how they fared, so they are worked out again.
fn checked(metric: &str, threshold: &str, figures: &Figures) -> ObjectiveResult {
    let aggregate = aggregate_of(threshold);
    let comparison = threshold.trim_start()[aggregate.len()..].trim();
    let limit = comparison.trim_start_matches(['<', '>', '=', '!']);
    let operator = &comparison[..comparison.len() - limit.len()];

    let factor = if matches!(figures, Figures::Trend { is_time: true, .. }) {
        1e6
    } else {
        1.0
    };
    let limit = limit.trim().parse::<f64>().ok().map(|it| it * factor);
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
