//! Reads the results of the load tester k6: its three shapes of summary, and the points of
//! `--out json`. A file is a run.
//!
//! Both readers produce [`Metric`]s, which become series here. So they give the same names, and one
//! can be compared with another. k6 has four kinds of metric, which [`Figures`] lists. A
//! *threshold* such as `p(95)<200` is an objective that the test sets for one of a metric's
//! figures, its *aggregate*.

mod points;
mod summary;

pub(super) use self::points::{is_raw, read_raw};
pub(super) use self::summary::read as read_summary;

use super::{Contents, NANOSECONDS_PER_MILLISECOND};
use crate::direction::{has_word, names_a_failure};
use crate::series::{NANOSECONDS, Run};
use crate::{Series, Statistic};

const HTTP_DURATION: &str = "http_req_duration";
const REQUEST_DURATIONS: [&str; 2] = [HTTP_DURATION, "grpc_req_duration"];
const FAILED_REQUESTS: &str = "http_req_failed";
/// Counters of work done. The first that a test has is taken as its number of requests.
const THROUGHPUTS: [&str; 3] = ["http_reqs", "grpc_reqs", "iterations"];
const TRAFFIC: [&str; 2] = ["data_sent", "data_received"];
/// Words for a rate whose hits are successes.
const SUCCESSES: &str = "check checks ok success successes successful succeeded";
/// The characters of a threshold's operator.
const OPERATOR_SIGNS: [char; 4] = ['<', '>', '=', '!'];

/// A mix of requests is judged by its mean, because its median jumps between their kinds.
const STATISTICS_OF_A_MIX: &[Statistic] = &[Statistic::Mean, Statistic::TAIL];
/// A part of a request counts once it changes by this share of a request, and by 0.1 ms.
const SLIGHT_SHARE: f64 = 0.03;
const SLIGHT_NANOSECONDS: f64 = 1e5;
const NANOSECONDS_PER_SECOND: f64 = 1e9;

/// One of k6's metrics, for the whole test or for a part of it.
struct Metric {
    /// The endpoint or the group. It is empty for the whole test.
    name: String,
    /// k6's name for it, such as `http_req_duration`.
    metric: String,
    figures: Figures,
    /// Whether other metrics hold the same values.
    is_repeated: bool,
}

/// What a metric holds, by its kind.
enum Figures {
    /// A distribution of values. A time is in nanoseconds.
    Trend { run: Run, is_time: bool },
    /// A share of values that were true. Those `hits` are failures for some rates, and successes
    /// for others.
    Rate { hits: u64, tries: u64 },
    /// A sum over the test.
    Counter { count: f64, per_second: Option<f64> },
    /// A level that goes up and down.
    Gauge { last: f64, least: f64 },
}

impl Figures {
    /// Returns the figure that an aggregate such as `p(95)` names, in the unit of its series.
    fn named(&self, aggregate: &str) -> Option<f64> {
        match self {
            Self::Trend { run, .. } => run.statistic(Statistic::parse(aggregate)?),
            Self::Rate { hits, tries } => Some(*hits as f64 / *tries as f64),
            Self::Counter { count, .. } if aggregate == "count" => Some(*count),
            Self::Counter { per_second, .. } => *per_second,
            Self::Gauge { last, .. } => Some(*last),
        }
        .filter(|figure| figure.is_finite())
    }

    fn unit(&self, aggregate: &str) -> &'static str {
        match self {
            Self::Trend { is_time: true, .. } => NANOSECONDS,
            Self::Rate { .. } => crate::series::RATIO,
            Self::Counter { .. } if aggregate == "rate" => "/s",
            _ => crate::series::COUNT,
        }
    }
}

/// Returns the part of a threshold before its operator.
fn aggregate_of(threshold: &str) -> &str {
    threshold
        .split(OPERATOR_SIGNS)
        .next()
        .unwrap_or_default()
        .trim()
}

/// Returns the factor for a trend's values. k6 writes times in milliseconds.
fn trend_factor(is_time: bool) -> f64 {
    if is_time {
        NANOSECONDS_PER_MILLISECOND
    } else {
        1.0
    }
}

fn is_request_duration(metric: &str) -> bool {
    REQUEST_DURATIONS.contains(&metric)
}

/// Returns whether a metric is the duration or the failure of requests.
fn is_request_outcome(metric: &str) -> bool {
    is_request_duration(metric) || metric == FAILED_REQUESTS
}

/// Turns a run's metrics into series, and notes how the run went.
fn add_metrics(metrics: &[Metric], into: &mut Contents) {
    let requests = first_figure(metrics, &THROUGHPUTS, "count").unwrap_or(0.0);
    note_course(metrics, requests, into);

    let request_time = first_figure(metrics, &REQUEST_DURATIONS, "avg")
        .or(first_figure(metrics, &REQUEST_DURATIONS, "med"))
        .unwrap_or(0.0);
    let resolution = SLIGHT_NANOSECONDS.max(SLIGHT_SHARE * request_time);

    for Metric {
        name,
        metric,
        figures,
        is_repeated,
    } in metrics
    {
        let all = match figures {
            Figures::Trend { run, is_time } => vec![trend(name, metric, run, *is_time, resolution)],
            Figures::Rate { hits, tries } => vec![rate(name, metric, *hits, *tries)],
            Figures::Counter { count, per_second } => {
                counter(name, metric, *count, *per_second, requests)
            }
            Figures::Gauge { last, .. } => vec![gauge(name, metric, *last)],
        };
        if *is_repeated {
            into.series.extend(all.into_iter().map(Series::listed));
        } else {
            into.series.extend(all);
        }
    }

    // An objective takes the first series that fits, so those of requests go to the front.
    into.series
        .sort_by_key(|series| !is_request_outcome(&series.measure));
}

/// Notes how long the run was, and how many virtual users it was set to.
fn note_course(metrics: &[Metric], requests: f64, into: &mut Contents) {
    let course = &mut into.course;
    course.records = Some(requests as u64).filter(|count| *count > 0);
    course.seconds = first_figure(metrics, &THROUGHPUTS, "rate").map(|rate| requests / rate);

    let longest = first_figure(metrics, &["iteration_duration", HTTP_DURATION], "max");
    course.slack = longest.unwrap_or(0.0) / NANOSECONDS_PER_SECOND;

    // k6 can add users to keep up its rate when the service slows down, so the least count is the
    // one that the test was set to.
    if let Some(Figures::Gauge { least, .. }) = of_whole_test(metrics, "vus_max") {
        course.users = Some(*least as u64).filter(|count| *count > 0);
    }
}

fn of_whole_test<'a>(metrics: &'a [Metric], wanted: &str) -> Option<&'a Figures> {
    metrics
        .iter()
        .find(|found| found.name.is_empty() && found.metric == wanted)
        .map(|found| &found.figures)
}

/// Returns an aggregate for the whole test, from the first of the `wanted` metrics that has it.
fn first_figure(metrics: &[Metric], wanted: &[&str], aggregate: &str) -> Option<f64> {
    wanted
        .iter()
        .find_map(|metric| of_whole_test(metrics, metric)?.named(aggregate))
}

/// Makes the series of a trend. `resolution` is for the parts of a request, such as connecting.
fn trend(name: &str, metric: &str, run: &Run, is_time: bool, resolution: f64) -> Series {
    let unit = if is_time { NANOSECONDS } else { "" };
    let series = Series {
        runs: vec![run.clone()],
        ..Series::latency(name, metric, unit, Vec::new())
    };

    match metric {
        _ if is_request_duration(metric) && name.is_empty() => Series {
            statistics: STATISTICS_OF_A_MIX,
            ..series
        },
        // A request's duration leaves out the time to connect, and an iteration has pauses too.
        _ if metric.starts_with("http_req_") && !is_request_duration(metric) => {
            series.by_mean().with_resolution(resolution).secondary()
        }
        "iteration_duration" => series.by_mean().secondary(),
        _ if is_time => series,
        _ => series.better(crate::direction::of_name(metric)),
    }
}

/// Makes the series of a rate. One of successes is turned round into one of failures.
fn rate(name: &str, metric: &str, hits: u64, tries: u64) -> Series {
    let series = match metric {
        "checks_failed" => Series::failures(name, "checks failed", hits, tries),
        // It says what `checks_failed` says.
        "checks_succeeded" => Series::failures(name, metric, hits, tries).listed(),
        _ if names_a_failure(metric) => Series::failures(name, metric, hits, tries),
        _ if has_word(metric, SUCCESSES) => {
            let misses = tries.saturating_sub(hits);
            Series::failures(name, &format!("{metric} failed"), misses, tries)
        }
        _ => Series::failures(name, metric, hits, tries)
            .better(crate::direction::of_name(metric))
            .secondary(),
    };

    // One endpoint's failures are in those of the whole test too.
    let is_part = !name.is_empty() && metric == FAILED_REQUESTS;
    if is_part { series.secondary() } else { series }
}

/// Makes the series of a counter. One that is not a throughput still rises with it, so it is judged
/// for each request.
fn counter(name: &str, metric: &str, count: f64, rate: Option<f64>, requests: f64) -> Vec<Series> {
    let per_second = Series::new(name, metric, "/s", [rate]);
    if THROUGHPUTS.contains(&metric) {
        return vec![per_second.higher_if(true)];
    }

    let measure = format!("{metric} per request");
    let each = |unit| Series::new(name, &measure, unit, [[count / requests]]).secondary();
    let per_request = match metric {
        _ if TRAFFIC.contains(&metric) => Series {
            shows_work: metric == "data_received",
            ..each("bytes")
        },
        _ if names_a_failure(metric) => {
            let failures =
                Series::failures(name, &measure, count as u64, requests.max(count) as u64);
            Series {
                is_count: true,
                ..failures
            }
        }
        _ => Series {
            is_count: true,
            ..each("").better(crate::direction::of_name(metric))
        },
    };
    vec![per_second.listed(), per_request]
}

/// Makes the series of a gauge's last value. The numbers of virtual users are the load, not a cost.
fn gauge(name: &str, metric: &str, last: f64) -> Series {
    let series = Series::new(name, metric, "", [[last]]).better(crate::direction::of_name(metric));
    if matches!(metric, "vus" | "vus_max") {
        series.listed()
    } else {
        series.secondary()
    }
}
