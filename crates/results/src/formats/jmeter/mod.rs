//! JMeter's logs, as CSV or XML. Both give samples, which are turned into series here.

mod appended;
mod spreadsheet;
mod stamps;
mod table;
mod xml;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

pub(super) use self::table::read as read_table;
pub(super) use self::xml::read as read_xml;
use super::Contents;
use crate::ids::{without_ids, without_numbers};
use crate::series::{ERROR_RATE, RATIO, THROUGHPUT};
use crate::{Series, Statistic};

const FORMAT: &str = "JMeter";
const TRANSACTION: &str = "number of samples in transaction";
/// JMeter rounds to milliseconds.
const RESOLUTION: f64 = 1e6;
/// A part of a request counts once it changes by this share of the request.
const SLIGHT: f64 = 0.03;
/// A label with this many rows can be judged by itself, and this many that differ only in a
/// number and have fewer rows are one.
const MANY: usize = 20;
/// By chance, a count differs from another by less than this many times its square root.
const CHANCE_DEVIATIONS: f64 = 6.0;
/// Time stamps must take this many values to give a throughput.
const ENOUGH_STAMPS: usize = 5;

/// Further costs of a sample: its column, its attribute in XML, its measure and its unit.
const PARTS: [[&str; 4]; 4] = [
    ["latency", "lt", "time to first byte", "ms"],
    ["connect", "ct", "time to connect", "ms"],
    ["bytes", "by", "size received", "bytes"],
    ["sentbytes", "sby", "size sent", "bytes"],
];

#[derive(Clone, Default)]
struct Sample {
    label: String,
    thread: String,
    /// In milliseconds, from any origin.
    stamp: Option<f64>,
    /// `None` if it is negative, as it can be for a transaction that failed at once.
    milliseconds: Option<f64>,
    is_success: Option<bool>,
    /// Whether its HTTP status is 4xx or 5xx, which a test plan can tell JMeter to ignore.
    has_bad_status: bool,
    /// Whether it repeats the time of other rows.
    is_transaction: bool,
    /// In the order of `PARTS`.
    parts: [Option<f64>; 4],
    /// The number of headers above it.
    run: usize,
}

fn is_transaction(message: &str) -> bool {
    message.to_lowercase().starts_with(TRANSACTION)
}

fn is_bad_status(code: &str) -> bool {
    code.parse::<u16>()
        .is_ok_and(|code| (400..600).contains(&code))
}

/// Adds a row to the totals of `review --list`.
fn count(sample: &Sample, into: &mut Contents) {
    into.row("samples", &sample.label);
    into.count("failures", (sample.is_success == Some(false)).into());
    into.count(
        "elapsed_sum_ms",
        sample.milliseconds.unwrap_or(0.0).round() as u64,
    );
}

fn add(samples: Vec<Sample>, into: &mut Contents) {
    let samples = appended::latest(samples, into);
    for run in samples.chunk_by(|one, other| one.run == other.run) {
        into.series.extend(series(run));

        let threads: HashSet<_> = run
            .iter()
            .map(|it| &it.thread)
            .filter(|it| !it.is_empty())
            .collect();
        let longest = run
            .iter()
            .filter_map(|it| it.milliseconds)
            .fold(0.0, f64::max);
        into.course.users = Some(threads.len() as u64).filter(|it| *it > 0);
        into.course.records = Some(run.len() as u64);
        into.course.seconds = seconds(run);
        into.course.slack = (longest + appended::longest_pause(run)) / 1e3;
    }
}

/// From the first start to the last end, as JMeter takes it for its own throughput.
fn seconds(samples: &[Sample]) -> Option<f64> {
    let stamps: HashSet<_> = samples
        .iter()
        .filter_map(|it| it.stamp)
        .map(f64::to_bits)
        .collect();
    let first = samples.iter().filter_map(|it| it.stamp).reduce(f64::min)?;
    let ends = samples
        .iter()
        .filter_map(|it| Some(it.stamp? + it.milliseconds.unwrap_or(0.0)));
    Some((ends.reduce(f64::max)? - first) / 1e3).filter(|_| stamps.len() >= ENOUGH_STAMPS)
}

/// Those of each endpoint, and then those of the whole run.
fn series(samples: &[Sample]) -> Vec<Series> {
    let mut by_label: IndexMap<&str, Vec<&Sample>> = IndexMap::new();
    samples
        .iter()
        .for_each(|sample| by_label.entry(&sample.label).or_default().push(sample));

    let mut all = Vec::new();
    let mut endpoints: IndexMap<String, Vec<&Sample>> = IndexMap::new();
    for ((label, samples), endpoint) in by_label.iter().zip(endpoints_of(&by_label)) {
        // One slow page must not be lost among the others of its kind.
        if endpoint != *label && samples.len() >= MANY {
            all.push(latency(label, samples).secondary());
        }
        endpoints.entry(endpoint).or_default().extend(samples);
    }

    let (is_alone, rows) = (endpoints.len() == 1, samples.len());
    for (name, samples) in &endpoints {
        let errors = if is_alone {
            errors(name, samples)
        } else {
            errors(name, samples).secondary()
        };
        all.extend(
            [latency(name, samples), errors]
                .into_iter()
                .chain(parts(name, samples)),
        );
        all.extend((!is_alone).then(|| share(name, samples.len(), rows)));
    }

    let has_requests = samples.iter().any(|it| !it.is_transaction);
    let requests: Vec<_> = samples
        .iter()
        .filter(|it| !it.is_transaction || !has_requests)
        .collect();
    if !endpoints.contains_key("") {
        let [latency, errors] = [
            latency("", &requests).by_mean().secondary(),
            errors("", &requests),
        ];
        all.extend([latency, errors].map(|it| if is_alone { it.listed() } else { it }));
    }
    let ignored = requests
        .iter()
        .filter(|it| it.has_bad_status && it.is_success != Some(false));
    let ignored = Series::failures(
        "",
        "ignored 4xx and 5xx",
        ignored.count() as u64,
        rows as u64,
    );
    all.push(ignored.secondary());

    let throughput = seconds(samples).map(|seconds| requests.len() as f64 / seconds);
    all.push(Series::new("", THROUGHPUT, "/s", [throughput]).higher_if(true));
    all
}

/// Each label without its ids.
fn endpoints_of(by_label: &IndexMap<&str, Vec<&Sample>>) -> Vec<String> {
    let mut alike: HashMap<String, (usize, usize)> = HashMap::new();
    for (label, samples) in by_label {
        let (labels, rows) = alike.entry(without_numbers(label)).or_default();
        (*labels, *rows) = (*labels + 1, *rows + samples.len());
    }

    let endpoint = |label: &&str| {
        let (labels, rows) = alike[&without_numbers(label)];
        let has_ids = without_ids(label) != *label;
        let is_one_of_many = labels >= MANY && rows < labels * MANY;
        if is_one_of_many && !has_ids {
            without_numbers(label)
        } else {
            without_ids(label)
        }
    };
    by_label.keys().map(endpoint).collect()
}

fn latency(name: &str, samples: &[&Sample]) -> Series {
    let times = samples.iter().filter_map(|it| it.milliseconds).collect();
    Series::latency(name, "latency", "ms", times).with_resolution(RESOLUTION)
}

fn errors(name: &str, samples: &[&Sample]) -> Series {
    let count = |outcome| {
        samples
            .iter()
            .filter(|it| it.is_success == Some(outcome))
            .count() as u64
    };
    Series::failures(name, ERROR_RATE, count(false), count(false) + count(true))
}

/// An endpoint that is no longer reached has no slow requests, but its share of them falls.
fn share(name: &str, own: usize, all: usize) -> Series {
    let by_chance = CHANCE_DEVIATIONS * (own as f64).sqrt() / all as f64;
    let series = Series::new(
        name,
        "share of requests",
        RATIO,
        [[own as f64 / all as f64]],
    );
    series.better(None).with_resolution(by_chance).secondary()
}

fn parts(name: &str, samples: &[&Sample]) -> Vec<Series> {
    let whole = latency(name, samples)
        .figure(Statistic::Mean)
        .unwrap_or(0.0);
    let part = |(at, [column, _, measure, unit]): (usize, [&str; 4])| {
        let values = samples.iter().filter_map(|it| it.parts[at]);
        let resolution = if unit == "ms" {
            RESOLUTION.max(SLIGHT * whole)
        } else {
            1.0
        };
        let series = Series::new(name, measure, unit, [values])
            .by_mean()
            .secondary();
        Series {
            resolution,
            shows_work: column == "bytes",
            ..series
        }
    };
    PARTS.into_iter().enumerate().map(part).collect()
}
