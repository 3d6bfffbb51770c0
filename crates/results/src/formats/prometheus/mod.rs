//! The answer to a Prometheus range query. A file is a run, and its points are that run's values.

mod histograms;
mod instances;

use hotdiff_schema::Direction;
use serde_json::Value;

use self::instances::Signal;
use super::Contents;
use super::json::{items, text};
use crate::direction::{has_word, names_a_failure, words};
use crate::{ResultsError, Series};

/// Words in a file's name that say which side or run it is from, and not what was asked.
const ABOUT_THE_RUN: &str =
    "before after old new base baseline head current candidate main run json gz";
/// The endings of metrics that describe a process, or hold a time of day, and so are no cost.
const NO_COST: [&str; 6] = [
    "_info",
    "_created",
    "_timestamp_seconds",
    "process_start_time_seconds",
    "_boot_time_seconds",
    "uptime_seconds",
];
const WORK_DONE: &str = "requests processed completed handled served transactions";

/// Functions such as `rate` and `sum` drop a metric's name. The file's name then stands in for it.
pub(super) fn read(document: &Value, file: &str, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "Prometheus";
    check(document)?;
    if items(&document["warnings"]).any(|it| !text(it).starts_with("PromQL"))
        || document["isPartial"] == true
    {
        into.cut_short();
    }

    let answer = &document["data"]["result"];
    into.course.is_empty_answer = items(answer).len() == 0;
    let signals = instances::joined(answer, file, into);

    let query = query_of(file);
    into.series.extend(histograms::series(&signals));
    into.series.extend(
        signals
            .iter()
            .map(|signal| series(signal, &query, &signals)),
    );

    // Failures come and go. A gap in anything else is a service that was down, or a value like
    // +Inf.
    let steady = signals
        .iter()
        .filter(|it| !it.has_failing_label() && !names_a_failure(&it.name(it.metric)));
    let covered = steady
        .map(|it| it.covered)
        .reduce(f64::max)
        .filter(|_| !names_a_failure(&query));
    into.course.records = covered.map(|seconds| seconds as u64);
    if signals.iter().all(|it| it.metric.is_empty()) {
        into.course.window = instances::window(answer);
    }
    Ok(())
}

fn check(document: &Value) -> Result<(), ResultsError> {
    let has_buckets = items(&document["data"]["result"]).any(|it| it.get("histograms").is_some());
    let (what, advice) = match text(&document["data"]["resultType"]) {
        "matrix" if has_buckets => (
            "this Prometheus result has native histograms".to_owned(),
            "ask for histogram_quantile or histogram_avg of them",
        ),
        "matrix" => return Ok(()),
        "streams" => return Err(ResultsError::Unknown),
        "" => (
            format!(
                "this Prometheus query failed with `{:.200}`",
                text(&document["error"])
            ),
            "mend it, and export it again",
        ),
        kind => (
            format!("this Prometheus result is a {kind}, not a range"),
            "export it from /api/v1/query_range",
        ),
    };
    Err(ResultsError::unsupported(what, advice))
}

/// `p95-after-2.json` as `p95`.
fn query_of(file: &str) -> String {
    let is_about_the_run = |word: &str| {
        let letters = word.trim_end_matches(|it: char| it.is_ascii_digit());
        let is_status = letters.is_empty() && word.len() == 3;
        !is_status && (letters.is_empty() || has_word(letters, ABOUT_THE_RUN))
    };
    words(file)
        .filter(|word| !is_about_the_run(word))
        .collect::<Vec<_>>()
        .join(" ")
}

fn series(signal: &Signal<'_>, query: &str, all: &[Signal<'_>]) -> Series {
    let Signal {
        metric, is_counter, ..
    } = *signal;
    let (measure, unit) = match metric {
        _ if is_counter => ("rate", "/s"),
        "" => (query, ""),
        _ => ("", unit_of(metric)),
    };
    let subject = if metric.is_empty() { query } else { metric };
    let is_failure = signal.has_failing_label() || names_a_failure(subject);
    let better = match crate::direction::of_name(subject) {
        _ if signal.has_failing_label() => Some(Direction::Lower),
        _ if signal.label("mode") == Some("idle") => Some(Direction::Higher),
        None if is_counter && !is_failure && has_word(metric, WORK_DONE) => Some(Direction::Higher),
        stated => stated,
    };

    let values = [signal.values.iter().copied()];
    let series = Series::new(&signal.name(metric), measure, unit, values)
        .better(better)
        .by_mean();
    let is_count = is_counter || signal.has_failing_label() || (metric.is_empty() && is_failure);
    let series = Series {
        is_count,
        is_failure,
        ..series
    };
    match metric.rsplit_once('_') {
        _ if NO_COST.iter().any(|ending| metric.ends_with(ending)) => series.listed(),
        // The parts of a histogram rise with the load as well as with the latency.
        Some((_, "bucket")) => series.listed(),
        Some((_, "sum")) if histograms::count_beside(signal, all).is_some() => series.listed(),
        Some((_, "count")) if is_counter && !is_failure => series.better(None).secondary(),
        _ => series,
    }
}

/// By convention, a metric's name ends in its unit.
fn unit_of(metric: &str) -> &str {
    let is_unit = |it: &&str| matches!(*it, "seconds" | "milliseconds" | "ms" | "bytes");
    metric
        .rsplit('_')
        .next()
        .filter(is_unit)
        .unwrap_or_default()
}
