//! Reads the logs of the load tester JMeter, as CSV or XML. Both give samples, which are turned
//! into series here.
//!
//! A *sample* is one timed request, under a *label* from the test plan. A *thread* is one virtual
//! user. A *transaction* is a further sample for a group of requests, whose time it repeats. Labels
//! can contain ids, so those that differ only in these are joined into one *endpoint*.

mod appended;
mod spreadsheet;
mod stamps;
mod table;
mod xml;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

pub(super) use self::table::read as read_table;
pub(super) use self::xml::read as read_xml;
use super::{Contents, MILLISECONDS_PER_SECOND, NANOSECONDS_PER_MILLISECOND};
use crate::ids::{without_ids, without_numbers};
use crate::series::{ERROR_RATE, RATIO, THROUGHPUT};
use crate::{Series, Statistic};

const FORMAT: &str = "JMeter";
/// The response message of a transaction starts with this.
const TRANSACTION: &str = "number of samples in transaction";
/// A number in a log is taken to be wrong from this size on.
const NUMBER_LIMIT: f64 = 1e15;
/// JMeter rounds to milliseconds.
const RESOLUTION: f64 = NANOSECONDS_PER_MILLISECOND;
/// A part of a request counts once it changes by this share of the request.
const SLIGHT_SHARE: f64 = 0.03;
/// This many samples can be judged by themselves.
const ENOUGH_SAMPLES: usize = 20;
/// If this many labels differ only in a number, and have too few samples each, that is an id.
const MANY_LABELS: usize = 20;
/// By chance, a count differs from another by less than this many times its square root.
const CHANCE_DEVIATIONS: f64 = 6.0;
/// Time stamps must take this many values to give a throughput.
const ENOUGH_STAMPS: usize = 5;

/// The costs that a sample can have besides its time.
#[rustfmt::skip]
const PARTS: [Part; 4] = [
    Part { column: "latency", attribute: "lt", measure: "time to first byte", unit: "ms" },
    Part { column: "connect", attribute: "ct", measure: "time to connect", unit: "ms" },
    Part { column: "bytes", attribute: "by", measure: "size received", unit: "bytes" },
    Part { column: "sentbytes", attribute: "sby", measure: "size sent", unit: "bytes" },
];

/// A further cost of a sample.
struct Part {
    /// Its name in CSV, in lower case.
    column: &'static str,
    /// Its name in XML.
    attribute: &'static str,
    measure: &'static str,
    unit: &'static str,
}

/// One row or element of a log.
#[derive(Clone, Default)]
struct Sample {
    label: String,
    thread: String,
    /// When it took place, in milliseconds from any origin.
    stamp: Option<f64>,
    /// How long it took. A negative time, as of a transaction that failed at once, is `None`.
    milliseconds: Option<f64>,
    /// It is `None` if the log does not say.
    is_success: Option<bool>,
    /// Whether its HTTP status is 4xx or 5xx, which a test plan can tell JMeter to ignore.
    has_bad_status: bool,
    /// Whether it repeats the time of other rows.
    is_transaction: bool,
    /// In the order of `PARTS`.
    parts: [Option<f64>; PARTS.len()],
    /// The number of headers above it, which tells apart the runs in logs that were joined.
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
fn count_sample(sample: &Sample, into: &mut Contents) {
    into.row("samples", &sample.label);
    into.count("failures", (sample.is_success == Some(false)).into());
    into.count(
        "elapsed_sum_ms",
        sample.milliseconds.unwrap_or(0.0).round() as u64,
    );
}

/// Turns the samples of each run into series. The course that is noted is that of the last run.
fn add_samples(samples: Vec<Sample>, into: &mut Contents) {
    let samples = appended::latest(samples, into);
    for run in samples.chunk_by(|one, other| one.run == other.run) {
        into.series.extend(series(run));
        note_course(run, into);
    }
}

/// Notes how long a run was, and how many virtual users it had.
fn note_course(run: &[Sample], into: &mut Contents) {
    let threads: HashSet<_> = run
        .iter()
        .map(|sample| &sample.thread)
        .filter(|thread| !thread.is_empty())
        .collect();
    let longest_sample = run
        .iter()
        .filter_map(|sample| sample.milliseconds)
        .fold(0.0, f64::max);

    into.course.users = Some(threads.len() as u64).filter(|count| *count > 0);
    into.course.records = Some(run.len() as u64);
    into.course.seconds = seconds(run);
    into.course.slack = (longest_sample + appended::longest_pause(run)) / MILLISECONDS_PER_SECOND;
}

/// Returns the time from the first start to the last end, as JMeter takes it for its own
/// throughput, or `None` if there are too few different time stamps.
fn seconds(samples: &[Sample]) -> Option<f64> {
    let stamps = || samples.iter().filter_map(|sample| sample.stamp);
    let distinct_stamps: HashSet<_> = stamps().map(f64::to_bits).collect();
    if distinct_stamps.len() < ENOUGH_STAMPS {
        return None;
    }

    let first_start = stamps().reduce(f64::min)?;
    let last_end = samples
        .iter()
        .filter_map(|sample| Some(sample.stamp? + sample.milliseconds.unwrap_or(0.0)))
        .reduce(f64::max)?;
    Some((last_end - first_start) / MILLISECONDS_PER_SECOND)
}

/// Makes the series of one run: those of each endpoint, and then those of the whole run.
fn series(samples: &[Sample]) -> Vec<Series> {
    let mut by_label: IndexMap<&str, Vec<&Sample>> = IndexMap::new();
    for sample in samples {
        by_label.entry(&sample.label).or_default().push(sample);
    }

    let mut all = Vec::new();
    let mut endpoints: IndexMap<String, Vec<&Sample>> = IndexMap::new();
    for ((label, samples), endpoint) in by_label.iter().zip(endpoints_of(&by_label)) {
        // One slow page must not be lost among the others of its kind.
        if endpoint != *label && samples.len() >= ENOUGH_SAMPLES {
            all.push(latency(label, samples).secondary());
        }
        endpoints.entry(endpoint).or_default().extend(samples);
    }

    let is_alone = endpoints.len() == 1;
    for (name, own) in &endpoints {
        let errors = errors(name, own);
        all.push(latency(name, own));
        all.push(if is_alone { errors } else { errors.secondary() });
        all.extend(parts(name, own));
        if !is_alone {
            all.push(share(name, own.len(), samples.len()));
        }
    }

    // The whole run has the empty name, unless an endpoint has taken that. If there is only one
    // endpoint, these two series repeat its own.
    let requests = requests(samples);
    if !endpoints.contains_key("") {
        let whole = [
            latency("", &requests).by_mean().secondary(),
            errors("", &requests),
        ];
        all.extend(whole.map(|series| if is_alone { series.listed() } else { series }));
    }
    all.push(ignored_statuses(&requests));

    let throughput = seconds(samples).map(|seconds| requests.len() as f64 / seconds);
    all.push(Series::new("", THROUGHPUT, "/s", [throughput]).higher_if(true));
    all
}

/// Leaves out the transactions, which would count requests twice, unless there is nothing else.
fn requests(samples: &[Sample]) -> Vec<&Sample> {
    let has_only_transactions = samples.iter().all(|sample| sample.is_transaction);
    samples
        .iter()
        .filter(|sample| !sample.is_transaction || has_only_transactions)
        .collect()
}

/// Returns the endpoint of each label, in the same order.
///
/// An id in a path is known by its form. Any other number may be a part of the name, as in
/// `Step 2`, and is taken for an id only if there are many such labels with few samples each.
fn endpoints_of(by_label: &IndexMap<&str, Vec<&Sample>>) -> Vec<String> {
    let mut alike: HashMap<String, (usize, usize)> = HashMap::new();
    for (label, samples) in by_label {
        let (label_count, sample_count) = alike.entry(without_numbers(label)).or_default();
        *label_count += 1;
        *sample_count += samples.len();
    }

    let endpoint = |label: &&str| {
        let (label_count, sample_count) = alike[&without_numbers(label)];
        let has_ids = without_ids(label) != *label;
        let is_one_of_many =
            label_count >= MANY_LABELS && sample_count < label_count * ENOUGH_SAMPLES;
        if is_one_of_many && !has_ids {
            without_numbers(label)
        } else {
            without_ids(label)
        }
    };
    by_label.keys().map(endpoint).collect()
}

/// Makes the series of the samples' whole times. JMeter's own column `Latency` is one of [`PARTS`].
fn latency(name: &str, samples: &[&Sample]) -> Series {
    let times = samples.iter().filter_map(|sample| sample.milliseconds);
    Series::latency(name, "latency", "ms", times.collect()).with_resolution(RESOLUTION)
}

/// Makes the error rate, among the samples whose outcome is known.
fn errors(name: &str, samples: &[&Sample]) -> Series {
    let count = |outcome| {
        samples
            .iter()
            .filter(|sample| sample.is_success == Some(outcome))
            .count() as u64
    };
    let (failed, succeeded) = (count(false), count(true));
    Series::failures(name, ERROR_RATE, failed, failed + succeeded)
}

/// Makes the rate of requests that have a bad status but are not marked as failed.
fn ignored_statuses(requests: &[&Sample]) -> Series {
    let ignored = requests
        .iter()
        .filter(|sample| sample.has_bad_status && sample.is_success != Some(false))
        .count() as u64;
    Series::failures("", "ignored 4xx and 5xx", ignored, requests.len() as u64).secondary()
}

/// Makes the series of an endpoint's share of all samples. An endpoint that is no longer reached
/// has no slow requests, but its share of them falls.
fn share(name: &str, own: usize, all: usize) -> Series {
    let share = own as f64 / all as f64;
    let by_chance = CHANCE_DEVIATIONS * (own as f64).sqrt() / all as f64;
    Series::new(name, "share of requests", RATIO, [[share]])
        .better(None)
        .with_resolution(by_chance)
        .secondary()
}

/// Makes a series for each of [`PARTS`].
fn parts(name: &str, samples: &[&Sample]) -> Vec<Series> {
    let mean_time = latency(name, samples)
        .figure(Statistic::Mean)
        .unwrap_or(0.0);

    let series_of = |(index, part): (usize, &Part)| {
        let values = samples.iter().filter_map(|sample| sample.parts[index]);
        let resolution = if part.unit == "ms" {
            RESOLUTION.max(SLIGHT_SHARE * mean_time)
        } else {
            1.0
        };
        let series = Series::new(name, part.measure, part.unit, [values]);
        Series {
            resolution,
            shows_work: part.column == "bytes",
            ..series.by_mean().secondary()
        }
    };
    PARTS.iter().enumerate().map(series_of).collect()
}
