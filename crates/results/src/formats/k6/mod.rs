//! k6's three shapes of summary, and the points of `--out json`. They give the same names, so
//! that one can be compared with another.

mod points;
mod summary;

pub(super) use self::points::{is_raw, read_raw};
pub(super) use self::summary::read as summary;

use super::Contents;
use crate::direction::{has_word, names_a_failure};
use crate::series::{NANOSECONDS, Run};
use crate::{Series, Statistic};

const REQUESTS: [&str; 2] = ["http_req_duration", "grpc_req_duration"];
const FAILED_REQUESTS: &str = "http_req_failed";
const THROUGHPUTS: [&str; 3] = ["http_reqs", "grpc_reqs", "iterations"];
const TRAFFIC: [&str; 2] = ["data_sent", "data_received"];
/// The median of a mix of requests jumps between its kinds.
const OF_A_MIX: &[Statistic] = &[Statistic::Mean, Statistic::TAIL];
/// A part of a request counts once it changes by this share of a request, and by 0.1 ms.
const SLIGHT: f64 = 0.03;
const LEAST_PART: f64 = 1e5;

/// One of k6's metrics, for the whole test or for a part of it.
struct Metric {
    /// The endpoint or the group. It is empty for the whole test.
    name: String,
    metric: String,
    figures: Figures,
    /// Whether other metrics hold the same values.
    is_repeated: bool,
}

enum Figures {
    /// A time is in nanoseconds.
    Trend {
        run: Run,
        is_time: bool,
    },
    /// `hits` are the values that were true: failures for some rates, and successes for others.
    Rate {
        hits: u64,
        tries: u64,
    },
    Counter {
        count: f64,
        per_second: Option<f64>,
    },
    Gauge {
        last: f64,
        least: f64,
    },
}

impl Figures {
    /// What a threshold such as `p(95)<200` is about, in the unit of its series.
    fn named(&self, aggregate: &str) -> Option<f64> {
        match self {
            Self::Trend { run, .. } => run.statistic(Statistic::parse(aggregate)?),
            Self::Rate { hits, tries } => Some(*hits as f64 / *tries as f64),
            Self::Counter { count, .. } if aggregate == "count" => Some(*count),
            Self::Counter { per_second, .. } => *per_second,
            Self::Gauge { last, .. } => Some(*last),
        }
        .filter(|it| it.is_finite())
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

/// The part of a threshold before its operator.
fn aggregate_of(threshold: &str) -> &str {
    threshold
        .split(['<', '>', '=', '!'])
        .next()
        .unwrap_or_default()
        .trim()
}

/// Turns a run's metrics into series, and notes how the run went.
fn add(metrics: &[Metric], into: &mut Contents) {
    let whole = |metric: &str| {
        metrics
            .iter()
            .find(|it| it.name.is_empty() && it.metric == metric)
            .map(|it| &it.figures)
    };
    let first = |metrics: &[&str], aggregate: &str| {
        metrics
            .iter()
            .find_map(|metric| whole(metric)?.named(aggregate))
    };
    let requests = first(&THROUGHPUTS, "count").unwrap_or(0.0);
    let request_time = first(&REQUESTS, "avg")
        .or(first(&REQUESTS, "med"))
        .unwrap_or(0.0);
    let resolution = LEAST_PART.max(SLIGHT * request_time);

    into.course.records = Some(requests as u64).filter(|it| *it > 0);
    into.course.seconds = first(&THROUGHPUTS, "rate").map(|rate| requests / rate);
    into.course.slack = first(&["iteration_duration", REQUESTS[0]], "max").unwrap_or(0.0) / 1e9;
    // An executor adds users to keep its rate when the service slows down, so the first count is
    // it.
    if let Some(Figures::Gauge { least, .. }) = whole("vus_max") {
        into.course.users = Some(*least as u64).filter(|it| *it > 0);
    }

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
        into.series.extend(
            all.into_iter()
                .map(|it| if *is_repeated { it.listed() } else { it }),
        );
    }

    // An objective takes the first series that fits.
    into.series
        .sort_by_key(|it| !REQUESTS.contains(&&*it.measure) && it.measure != FAILED_REQUESTS);
}

fn trend(name: &str, metric: &str, run: &Run, is_time: bool, resolution: f64) -> Series {
    let empty = Series::latency(
        name,
        metric,
        if is_time { NANOSECONDS } else { "" },
        Vec::new(),
    );
    let series = Series {
        runs: vec![run.clone()],
        ..empty
    };
    match metric {
        _ if REQUESTS.contains(&metric) && name.is_empty() => Series {
            statistics: OF_A_MIX,
            ..series
        },
        // A request's duration leaves out the time to connect, and an iteration has pauses too.
        _ if metric.starts_with("http_req_") && !REQUESTS.contains(&metric) => {
            series.by_mean().with_resolution(resolution).secondary()
        }
        "iteration_duration" => series.by_mean().secondary(),
        _ if is_time => series,
        _ => series.better(crate::direction::of_name(metric)),
    }
}

fn rate(name: &str, metric: &str, hits: u64, tries: u64) -> Series {
    let misses = tries.saturating_sub(hits);
    let series = match (metric, crate::direction::of_name(metric)) {
        ("checks_failed", _) => Series::failures(name, "checks failed", hits, tries),
        ("checks_succeeded", _) => Series::failures(name, metric, hits, tries).listed(),
        _ if names_a_failure(metric) => Series::failures(name, metric, hits, tries),
        _ if has_word(
            metric,
            "check checks ok success successes successful succeeded",
        ) =>
        {
            Series::failures(name, &format!("{metric} failed"), misses, tries)
        }
        (_, better) => {
            return Series::failures(name, metric, hits, tries)
                .better(better)
                .secondary();
        }
    };

    // One endpoint's failures are in those of the whole test too.
    let is_part = !name.is_empty() && metric == FAILED_REQUESTS;
    if is_part { series.secondary() } else { series }
}

/// A counter rises with the throughput, so it is judged for each request.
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

fn gauge(name: &str, metric: &str, last: f64) -> Series {
    let series = Series::new(name, metric, "", [[last]]).better(crate::direction::of_name(metric));
    if matches!(metric, "vus" | "vus_max") {
        series.listed()
    } else {
        series.secondary()
    }
}
