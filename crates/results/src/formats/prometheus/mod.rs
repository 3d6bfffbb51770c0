//! Reads the answer to a Prometheus range query. A file is a run, and its points are that run's
//! values.
//!
//! An answer has a list of points, one *step* of time apart, for each metric and set of labels. It
//! does not say what kind a metric is, so that is told from its name. A *gauge* is a level, such as
//! the memory in use. A *counter* is a running total, of which only the rate is of interest.
//!
//! Functions such as `rate` and `sum` drop a metric's name. The file's name then stands in for it.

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
/// Words for counters of finished work, whose rate is better when it is higher.
const WORK_DONE: &str = "requests processed completed handled served transactions";

/// Reads the answer in the file whose name is `file`.
pub(super) fn read(document: &Value, file: &str, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "Prometheus";
    check_is_usable(document)?;
    if is_partial(document) {
        into.cut_short();
    }

    let answer = &document["data"]["result"];
    into.course.is_empty_answer = items(answer).len() == 0;
    let signals = instances::joined(answer, file, into);

    let query = query_of(file);
    into.series.extend(histograms::series(&signals));
    for signal in &signals {
        into.series.push(series(signal, &query, &signals));
    }

    into.course.records = seconds_covered(&signals, &query);
    if signals.iter().all(|signal| signal.metric.is_empty()) {
        into.course.window = instances::window(answer);
    }
    Ok(())
}

/// Returns whether data may be missing. A warning that starts with `PromQL` is about the query.
fn is_partial(document: &Value) -> bool {
    items(&document["warnings"]).any(|warning| !text(warning).starts_with("PromQL"))
        || document["isPartial"] == true
}

/// Returns the most seconds for which a signal has points, among those that are not of failures.
///
/// Failures come and go. A gap in anything else is a service that was down, or a value like +Inf.
fn seconds_covered(signals: &[Signal<'_>], query: &str) -> Option<u64> {
    let seconds = signals
        .iter()
        .filter(|signal| {
            !signal.has_failing_label() && !names_a_failure(&signal.name(signal.metric))
        })
        .map(|signal| signal.seconds_covered)
        .reduce(f64::max)?;
    (!names_a_failure(query)).then_some(seconds as u64)
}

/// Refuses all but a `matrix`, which is the answer to a range query, of plain numbers.
fn check_is_usable(document: &Value) -> Result<(), ResultsError> {
    let has_native_histograms =
        items(&document["data"]["result"]).any(|result| result.get("histograms").is_some());
    let (what, advice) = match text(&document["data"]["resultType"]) {
        "matrix" if has_native_histograms => (
            "this Prometheus result has native histograms".to_owned(),
            "ask for histogram_quantile or histogram_avg of them",
        ),
        "matrix" => return Ok(()),
        // Loki answers a query for logs in the same envelope.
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

/// Names a query after its file, so that `p95-after-2.json` gives `p95`. A number is dropped as
/// that of a run, unless it has three digits as an HTTP status does.
fn query_of(file: &str) -> String {
    let is_about_the_run = |word: &str| {
        let letters = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_status = letters.is_empty() && word.len() == 3;
        !is_status && (letters.is_empty() || has_word(letters, ABOUT_THE_RUN))
    };
    words(file)
        .filter(|word| !is_about_the_run(word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Makes the series of one among `all` the signals of an answer.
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
    let better = direction(signal, subject, is_failure);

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

/// Says which way is better for a signal. Its labels overrule `subject`, which is the name of its
/// metric or its query.
fn direction(signal: &Signal<'_>, subject: &str, is_failure: bool) -> Option<Direction> {
    if signal.has_failing_label() {
        return Some(Direction::Lower);
    }
    if signal.label("mode") == Some("idle") {
        return Some(Direction::Higher);
    }

    crate::direction::of_name(subject).or_else(|| {
        let counts_work = signal.is_counter && !is_failure && has_word(signal.metric, WORK_DONE);
        counts_work.then_some(Direction::Higher)
    })
}

/// Returns the unit in which a metric's name ends by convention, or else the empty text.
fn unit_of(metric: &str) -> &str {
    let last_word = metric.rsplit('_').next();
    last_word
        .filter(|word| matches!(*word, "seconds" | "milliseconds" | "ms" | "bytes"))
        .unwrap_or_default()
}
