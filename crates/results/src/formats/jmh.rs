//! The JSON of JMH. A fork is a run.

use hotdiff_stats::mean;
use serde_json::Value;

use super::Contents;
use super::json::{fields, items, number, numbers, spelled, text};
use crate::series::{Run, standard};
use crate::{ResultsError, Series, Statistic};

/// Bytes for each operation. Code that allocates nothing still shows a fraction of one.
const ALLOCATION: &str = "gc.alloc.rate.norm";

pub(super) fn read(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "JMH";
    for result in items(document) {
        let (name, metric) = (name(result), &result["primaryMetric"]);
        into.row("benchmarks", text(&result["benchmark"]));
        let scores = iterations(metric);
        into.count(
            "raw_values",
            scores.iter().map(|fork| fork.len() as u64).sum(),
        );

        let (planned, saved) = (result["forks"].as_u64().unwrap_or(0), scores.len() as u64);
        if (1..planned).contains(&saved) {
            into.fail(
                &name,
                &format!("only {saved} of {planned} forks gave a result"),
            );
        }

        // An objective takes the first series that fits, and a percentile is one of single calls.
        let (mode, unit) = (text(&result["mode"]), text(&metric["scoreUnit"]));
        into.series
            .extend((mode == "sample").then(|| latency(&name, metric)));
        let primary = Series::new(&name, mode, unit, forks(metric)).higher_if(mode == "thrpt");
        let others = fields(&result["secondaryMetrics"]);
        let others: Vec<_> = others
            .map(|(key, it)| secondary(&primary, unit, key, it))
            .collect();
        into.series.push(primary);
        into.series.extend(others);
    }
    Ok(())
}

fn name(result: &Value) -> String {
    let parameters =
        fields(&result["params"]).map(|(key, value)| format!(" {key}={}", spelled(value)));
    let threads = result["threads"].as_u64().filter(|count| *count > 1);
    let threads = threads.map(|count| format!(" threads={count}"));
    [text(&result["benchmark"]).to_owned()]
        .into_iter()
        .chain(parameters)
        .chain(threads)
        .collect()
}

/// Each fork's scores, or the overall score if those were not saved.
fn forks(metric: &Value) -> Vec<Vec<f64>> {
    let overall = || vec![number(&metric["score"]).into_iter().collect()];
    Some(iterations(metric))
        .filter(|all| !all.is_empty())
        .unwrap_or_else(overall)
}

fn iterations(metric: &Value) -> Vec<Vec<f64>> {
    let score = |iteration| Run::Histogram(bins(iteration).collect()).statistic(Statistic::Mean);
    let sampled =
        items(&metric["rawDataHistogram"]).map(|fork| items(fork).filter_map(score).collect());
    items(&metric["rawData"])
        .map(numbers)
        .chain(sampled)
        .collect()
}

fn bins(iteration: &Value) -> impl Iterator<Item = (f64, f64)> {
    items(iteration).filter_map(|bin| number(&bin[0]).zip(number(&bin[1])))
}

/// The times of single calls, which the sample mode keeps.
fn latency(name: &str, metric: &Value) -> Series {
    let unit = text(&metric["scoreUnit"]);
    let (_, factor) = standard(unit);
    let histogram = |fork| {
        let scaled = items(fork)
            .flat_map(bins)
            .map(|(value, count)| (value * factor, count));
        let mut all: Vec<_> = scaled.collect();
        all.sort_by(|one, other| one.0.total_cmp(&other.0));
        Run::Histogram(all)
    };
    let mut runs: Vec<_> = items(&metric["rawDataHistogram"]).map(histogram).collect();

    if runs.is_empty() {
        let stated = fields(&metric["scorePercentiles"]).filter_map(|(rank, value)| {
            Some((
                Statistic::parse(&format!("p{rank}"))?,
                number(value)? * factor,
            ))
        });
        runs.push(Run::Stated(stated.collect()));
    }
    Series {
        runs,
        ..Series::latency(name, "latency", unit, Vec::new())
    }
}

/// Faster code collects more often in the same time, so this is scaled by the time of an operation.
fn collections(primary: &Series, measure: &str, iterations: &[f64]) -> Series {
    let score = primary.figure(Statistic::MEDIAN).unwrap_or(0.0);
    let scale = match primary.measure.as_str() {
        "thrpt" => 1e6 / score,
        "ss" => 1.0,
        _ => score / 1e3,
    };
    let measure = format!("{measure} for equal work");
    let series = Series::new(
        &primary.name,
        &measure,
        "",
        [[mean(iterations.iter().copied()) * scale]],
    );
    series.with_resolution(scale).secondary()
}

/// What a profiler adds, or one method of a group.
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
        "gc.count" | "gc.time" => collections(primary, &measure, &forks(metric).concat()),
        _ if unit == primary_unit => series(forks(metric)).better(primary.better).secondary(),
        _ => {
            let better = crate::direction::of_name(key).or(crate::direction::of_unit(unit));
            series(forks(metric)).better(better).secondary()
        }
    }
}
