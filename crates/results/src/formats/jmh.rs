//! Reads the JSON of JMH, the Java Microbenchmark Harness.
//!
//! JMH runs a benchmark in several *forks*, each a new JVM, and so a fork is a run. A fork has
//! *iterations*, each of which gives one *score*. The *mode* says what a score is:
//!
//! - `thrpt`: operations per unit of time.
//! - `avgt`: the mean time of an operation.
//! - `sample`: the same, but each iteration is saved as a histogram of the times of single calls.
//! - `ss`: the time of a single shot.

use hotdiff_stats::mean;
use serde_json::Value;

use super::Contents;
use super::json::{fields, items, number, numbers, spelled, text};
use crate::series::{Run, standard};
use crate::{ResultsError, Series, Statistic};

/// Bytes for each operation. Code that allocates nothing still shows a fraction of one.
const ALLOCATION: &str = "gc.alloc.rate.norm";
const MICROSECONDS_PER_SECOND: f64 = 1e6;
const NANOSECONDS_PER_MICROSECOND: f64 = 1e3;

pub(super) fn read(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "JMH";
    for result in items(document) {
        add_result(result, into);
    }
    Ok(())
}

/// Adds what one benchmark gave, in one mode and with one set of parameters.
fn add_result(result: &Value, into: &mut Contents) {
    let name = name(result);
    let metric = &result["primaryMetric"];
    let scores = saved_scores(metric);
    let score_count = scores.iter().map(|fork| fork.len() as u64).sum();
    into.row("benchmarks", text(&result["benchmark"]));
    into.count("raw_values", score_count);

    // A file without any scores of forks does not show that one is missing.
    let planned = result["forks"].as_u64().unwrap_or(0);
    let saved = scores.len() as u64;
    if (1..planned).contains(&saved) {
        let message = format!("only {saved} of {planned} forks gave a result");
        into.fail(&name, &message);
    }

    // An objective takes the first series that fits. One about a percentile means that of single
    // calls, so their series comes first.
    let mode = text(&result["mode"]);
    if mode == "sample" {
        into.series.push(latency(&name, metric));
    }

    let unit = text(&metric["scoreUnit"]);
    let primary = Series::new(&name, mode, unit, forks(metric)).higher_if(mode == "thrpt");
    let others: Vec<_> = fields(&result["secondaryMetrics"])
        .map(|(key, other)| secondary(&primary, unit, key, other))
        .collect();
    into.series.push(primary);
    into.series.extend(others);
}

/// Joins a benchmark's name, its parameters, and its number of threads if it has several.
fn name(result: &Value) -> String {
    let mut name = text(&result["benchmark"]).to_owned();
    for (key, value) in fields(&result["params"]) {
        name += &format!(" {key}={}", spelled(value));
    }
    if let Some(threads) = result["threads"].as_u64().filter(|count| *count > 1) {
        name += &format!(" threads={threads}");
    }
    name
}

/// Returns each fork's scores, or the overall score as one fork if those were not saved.
fn forks(metric: &Value) -> Vec<Vec<f64>> {
    let scores = saved_scores(metric);
    if scores.is_empty() {
        vec![number(&metric["score"]).into_iter().collect()]
    } else {
        scores
    }
}

/// Returns the score of each iteration, by fork. That of a histogram is its mean.
fn saved_scores(metric: &Value) -> Vec<Vec<f64>> {
    let score = |iteration| Run::Histogram(bins(iteration).collect()).statistic(Statistic::Mean);
    let sampled =
        items(&metric["rawDataHistogram"]).map(|fork| items(fork).filter_map(score).collect());
    items(&metric["rawData"])
        .map(numbers)
        .chain(sampled)
        .collect()
}

/// Yields each time in an iteration's histogram, with how often it was seen.
fn bins(iteration: &Value) -> impl Iterator<Item = (f64, f64)> {
    items(iteration).filter_map(|bin| number(&bin[0]).zip(number(&bin[1])))
}

/// Makes the series of the times of single calls, which the sample mode keeps. If the histograms
/// were not saved, the percentiles over all forks make one run.
fn latency(name: &str, metric: &Value) -> Series {
    let unit = text(&metric["scoreUnit"]);
    let (_, factor) = standard(unit);
    let histogram = |fork| {
        let mut scaled: Vec<_> = items(fork)
            .flat_map(bins)
            .map(|(time, count)| (time * factor, count))
            .collect();
        scaled.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        Run::Histogram(scaled)
    };
    let mut runs: Vec<_> = items(&metric["rawDataHistogram"]).map(histogram).collect();

    if runs.is_empty() {
        let stated = fields(&metric["scorePercentiles"]).filter_map(|(rank, time)| {
            let percentile = Statistic::parse(&format!("p{rank}"))?;
            Some((percentile, number(time)? * factor))
        });
        runs.push(Run::Stated(stated.collect()));
    }
    Series {
        runs,
        ..Series::latency(name, "latency", unit, Vec::new())
    }
}

/// Makes the series of the number or the time of garbage collections, from that of each iteration.
///
/// An iteration lasts a set time, in which faster code does more work and so collects more often.
/// The figure is therefore scaled by the microseconds that an operation takes. A single shot does a
/// set amount of work, and is left as it is.
fn garbage_collections(primary: &Series, measure: &str, by_iteration: &[f64]) -> Series {
    let score = primary.figure(Statistic::MEDIAN).unwrap_or(0.0);
    let scale = match primary.measure.as_str() {
        "thrpt" => MICROSECONDS_PER_SECOND / score,
        "ss" => 1.0,
        _ => score / NANOSECONDS_PER_MICROSECOND,
    };

    let measure = format!("{measure} for equal work");
    let scaled = mean(by_iteration.iter().copied()) * scale;
    Series::new(&primary.name, &measure, "", [[scaled]])
        .with_resolution(scale)
        .secondary()
}

/// Makes the series of one of JMH's secondary metrics: a figure that a profiler adds, a percentile,
/// or the score of one method of a group.
fn secondary(primary: &Series, primary_unit: &str, key: &str, metric: &Value) -> Series {
    // Older versions start the names with a dot, and put the method's name before a percentile.
    let key = key.rsplit('·').next().unwrap_or(key);
    let unit = text(&metric["scoreUnit"]);
    let measure = format!("{} {key}", primary.measure);
    let series = |runs| Series::new(&primary.name, &measure, unit, runs);

    match key {
        ALLOCATION => Series {
            is_steady: true,
            resolution: 1.0,
            ..series(forks(metric))
        },
        // The latency has the percentiles, and a rate of allocation rises when the code is faster.
        _ if key.starts_with("p0.") || key.starts_with("p1.") => series(forks(metric)).listed(),
        _ if key.starts_with("gc.") && unit.ends_with("/sec") => series(forks(metric)).listed(),
        "gc.count" | "gc.time" => garbage_collections(primary, &measure, &forks(metric).concat()),
        _ if unit == primary_unit => series(forks(metric)).better(primary.better).secondary(),
        _ => {
            let better = crate::direction::of_name(key).or(crate::direction::of_unit(unit));
            series(forks(metric)).better(better).secondary()
        }
    }
}
