//! k6's three shapes of summary, and the points of `--out json`. They give the same names, so
//! that one can be compared with another.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::Contents;
use super::json::{fields, items, number, text};
use crate::series::Run;
use crate::traces::without_ids;
use crate::{ObjectiveResult, ResultsError, Series, Statistic};

const REQUESTS: [&str; 2] = ["http_req_duration", "grpc_req_duration"];
const THROUGHPUTS: [&str; 3] = ["http_reqs", "grpc_reqs", "iterations"];
/// The median of a mix of requests jumps between its kinds.
const OF_A_MIX: &[Statistic] = &[Statistic::Mean, Statistic::TAIL];

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: Cow<'a, str>,
    metric: Cow<'a, str>,
    data: Data<'a>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    contains: Option<String>,
    time: Option<Cow<'a, str>>,
    value: Option<f64>,
    tags: Option<Tags<'a>>,
}

#[derive(Deserialize)]
struct Tags<'a> {
    name: Option<Cow<'a, str>>,
    group: Option<Cow<'a, str>>,
}

pub(super) fn is_raw(text: &str) -> bool {
    let first = text.lines().next().filter(|line| line.contains("\"metric\""));
    first.is_some_and(|line| serde_json::from_str::<Line<'_>>(line).is_ok())
}

pub(super) fn read_raw(text: &str) -> Result<Contents, ResultsError> {
    let mut contents = Contents::of("k6");
    let (mut kinds, mut times) = (HashMap::new(), None);
    let mut values: IndexMap<(String, String), Vec<f64>> = IndexMap::new();
    for line in serde_json::Deserializer::from_str(text).into_iter() {
        let Line { kind, metric, data } = match line {
            Ok(line) => line,
            Err(cause) if cause.is_eof() => {
                contents.cut_short();
                break;
            }
            Err(cause) => return Err(ResultsError::damaged("k6", cause)),
        };
        let Some(value) = data.value.filter(|_| kind == "Point") else {
            kinds.insert(
                metric,
                (data.kind.unwrap_or_default(), data.contains.as_deref() == Some("time")),
            );
            continue;
        };
        contents.row("points", &metric);
        if let Some(time) = data.time.and_then(|it| it.parse::<jiff::Timestamp>().ok()) {
            let (first, last) = times.unwrap_or((time, time));
            times = Some((time.min(first), time.max(last)));
        }
        let name = data.tags.and_then(|tags| match &*metric {
            "group_duration" => tags.group,
            metric if REQUESTS.contains(&metric) || metric == "http_req_failed" => tags.name,
            _ => None,
        });
        let name =
            name.map(|name| without_ids(name.trim_start_matches("::"))).filter(|it| !it.is_empty());
        for name in name.into_iter().chain([String::new()]) {
            values.entry((name, metric.to_string())).or_default().push(value);
        }
    }
    let seconds = times.map_or(0.0, |(first, last)| last.duration_since(first).as_secs_f64());
    let parted: Vec<_> =
        values.keys().filter(|key| !key.0.is_empty()).map(|key| key.1.clone()).collect();
    for ((name, metric), values) in values {
        let (kind, is_time) = kinds.get(&*metric).map_or(("", false), |it| (it.0.as_str(), it.1));
        let sum: f64 = values.iter().sum();
        let series = match kind {
            "rate" => rate(
                &name,
                &metric,
                values.iter().filter(|it| **it != 0.0).count() as u64,
                values.len() as u64,
            ),
            "counter" => counter(&name, &metric, Some(sum / seconds)),
            "gauge" => Series::new(&name, &metric, "", [values]).unjudged(),
            _ => trend(&name, &metric, is_time, values),
        };
        let is_repeated = name.is_empty() && parted.contains(&metric);
        contents.series.push(if is_repeated { series.unjudged() } else { series });
    }
    main_first(&mut contents);
    Ok(contents)
}

pub(super) fn summary(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "k6 summary";
    let keyed = fields(&document["metrics"]).map(|(key, metric)| (key.as_str(), metric));
    let listed = items(&document["results"]["metrics"]).map(|it| (text(&it["name"]), it));
    for (key, whole) in keyed.chain(listed) {
        into.row("metrics", key);
        let (metric, tags) = key.split_once('{').unwrap_or((key, ""));
        let tags = tags.trim_end_matches('}');
        let name = tags
            .strip_prefix("name:")
            .or(tags.strip_prefix("group:::"))
            .map_or(tags.to_owned(), without_ids);
        let values = whole.get("values").unwrap_or(whole);
        let count =
            |keys: [&str; 2]| keys.iter().find_map(|key| number(&values[key])).map(|it| it as u64);
        let stated: Vec<_> =
            fields(values).filter_map(|(key, it)| Statistic::parse(key).zip(number(it))).collect();
        let series = if let Some(hits) = count(["passes", "matches"]) {
            let tries = count(["fails"; 2]).map(|misses| hits.saturating_add(misses));
            rate(&name, metric, hits, tries.or(count(["total"; 2])).unwrap_or(0))
        } else if whole["type"] == "gauge" || values.get("value").is_some() {
            Series::new(&name, metric, "", [number(&values["value"])]).unjudged()
        } else if stated.is_empty() {
            let timed = number(&values["count"]).zip(number(&document["config"]["duration"]));
            counter(
                &name,
                metric,
                number(&values["rate"]).or(timed.map(|(count, seconds)| count / seconds)),
            )
        } else {
            let is_built_in = metric.starts_with("http_req_") || metric.ends_with("_duration");
            let is_time = whole["contains"].as_str().map_or(is_built_in, |it| it == "time");
            let scaled =
                stated.into_iter().map(|(key, it)| (key, if is_time { it * 1e6 } else { it }));
            Series {
                runs: vec![Run::Stated(scaled.collect())],
                ..trend(&name, metric, is_time, Vec::new())
            }
        };
        for (bound, state) in fields(&whole["thresholds"]) {
            // --summary-export says whether it failed, and handleSummary whether it held.
            let met = state["ok"].as_bool().or(state.as_bool().map(|has_failed| !has_failed));
            let statistic = Statistic::parse(
                bound.split(['<', '>', '=', '!']).next().unwrap_or_default().trim(),
            );
            let value = statistic.and_then(|it| series.figure(it));
            into.objectives.push(ObjectiveResult {
                objective: format!("{key} {bound}"),
                met,
                value,
                unit: series.unit.clone(),
            });
        }
        into.series.push(if tags == "expected_response:true" { series.unjudged() } else { series });
    }
    main_first(into);
    Ok(())
}

fn main_first(contents: &mut Contents) {
    contents
        .series
        .sort_by_key(|it| !REQUESTS.contains(&&*it.measure) && it.measure != "http_req_failed");
}

fn trend(name: &str, metric: &str, is_time: bool, values: Vec<f64>) -> Series {
    let series = Series::latency(name, metric, if is_time { "ms" } else { "" }, values);
    match metric {
        _ if REQUESTS.contains(&metric) && name.is_empty() => Series { judged: OF_A_MIX, ..series },
        _ if REQUESTS.contains(&metric) => series,
        // The parts of a request, and an iteration with its pauses, add nothing but noise.
        _ if metric.starts_with("http_req_") || metric == "iteration_duration" => series.unjudged(),
        _ => Series { is_guessed: !is_time, ..series },
    }
}

/// `hits` are the values that were true: failures for some rates, and successes for others.
fn rate(name: &str, metric: &str, hits: u64, tries: u64) -> Series {
    let has = |words: &[&str]| words.iter().any(|word| metric.to_lowercase().contains(word));
    match () {
        () if has(&["fail", "error"]) => Series::failures(name, metric, hits, tries),
        () if has(&["check", "success"]) => {
            Series::failures(name, &format!("{metric} failed"), tries.saturating_sub(hits), tries)
        }
        () => Series::failures(name, metric, hits, tries).unjudged(),
    }
}

fn counter(name: &str, metric: &str, per_second: Option<f64>) -> Series {
    let series = Series::new(name, metric, "/s", [per_second]);
    if THROUGHPUTS.contains(&metric) { series.higher_if(true) } else { series.unjudged() }
}
