//! The JSON of hyperfine, criterion, Google Benchmark, JMH and pytest-benchmark.

use serde_json::Value;

use super::Contents;
use super::json::{fields, items, number, numbers, spelled, text};
use crate::{ResultsError, Series};

/// Each time is a process of its own, and so a run.
pub(super) fn hyperfine(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "hyperfine";
    for result in items(&document["results"]) {
        let name = text(&result["command"]);
        into.row("benchmarks", name);
        let runs = |values: Vec<f64>| values.into_iter().map(|value| [value]);
        into.series.push(Series::new(
            name,
            "time",
            "s",
            runs(or_else(&result["times"], &result["median"])),
        ));
        into.series.push(
            Series::new(name, "memory", "bytes", runs(numbers(&result["memory_usage_byte"])))
                .unjudged(),
        );
        let codes = items(&result["exit_codes"]);
        let failed = codes.clone().filter(|code| **code != 0).count();
        into.series.push(Series::failures(name, "error rate", failed as u64, codes.len() as u64));
    }
    Ok(())
}

pub(super) fn criterion(
    samples: &Value,
    description: Option<&str>,
    into: &mut Contents,
) -> Result<(), ResultsError> {
    into.format = "criterion";
    let description: Value =
        description.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let name = description["full_id"].as_str().unwrap_or("benchmark");
    let (times, iterations) = (numbers(&samples["times"]), numbers(&samples["iters"]));
    if times.len() != iterations.len() {
        return Err(ResultsError::damaged(
            into.format,
            "its times and iterations differ in number",
        ));
    }
    into.row("benchmarks", name);
    let each = times.iter().zip(iterations).map(|(time, count)| time / count);
    into.series.push(Series::new(name, "time", "ns", [each]));
    Ok(())
}

/// Its repetitions are what its own comparison tool takes as replicates.
pub(super) fn google(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "Google Benchmark";
    fn name(row: &Value) -> &str {
        row["run_name"].as_str().unwrap_or(text(&row["name"]))
    }
    let rows = items(&document["benchmarks"]);
    let is_aggregate = |row: &Value| row["run_type"] == "aggregate";
    let repeated: std::collections::HashSet<_> =
        rows.clone().filter(|row| !is_aggregate(row)).map(name).collect();
    for row in rows {
        into.row("rows", name(row));
        into.count("aggregate_rows", is_aggregate(row).into());
        if row["error_occurred"] == true || row["skipped"] == true {
            into.warnings.push(format!("`{}` failed or was skipped", name(row)));
        } else if !is_aggregate(row)
            || (row["aggregate_name"] == "median" && !repeated.contains(name(row)))
        {
            let unit = row["time_unit"].as_str().unwrap_or("ns");
            let series = |measure| Series::new(name(row), measure, unit, [number(&row[measure])]);
            into.series.extend(["real_time", "cpu_time"].map(series));
        }
    }
    Ok(())
}

/// A fork is a run.
pub(super) fn jmh(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "JMH";
    for result in items(document) {
        let (benchmark, metric) = (text(&result["benchmark"]), &result["primaryMetric"]);
        into.row("benchmarks", benchmark);
        let parameters =
            fields(&result["params"]).map(|(key, value)| format!(" {key}={}", spelled(value)));
        let threads = result["threads"]
            .as_u64()
            .filter(|count| *count > 1)
            .map(|count| format!(" threads={count}"));
        let name: String =
            [benchmark.to_owned()].into_iter().chain(parameters).chain(threads).collect();
        let histograms = items(&metric["rawDataHistogram"])
            .map(|fork| items(fork).map(mean_of_histogram).collect());
        let mut forks: Vec<Vec<f64>> =
            items(&metric["rawData"]).map(numbers).chain(histograms).collect();
        into.count("raw_values", forks.iter().map(|fork| fork.len() as u64).sum());
        if forks.is_empty() {
            forks.push(number(&metric["score"]).into_iter().collect());
        }
        let mode = text(&result["mode"]);
        into.series.push(
            Series::new(&name, mode, text(&metric["scoreUnit"]), forks).higher_if(mode == "thrpt"),
        );
    }
    Ok(())
}

fn mean_of_histogram(bins: &Value) -> f64 {
    let bins = || items(bins).filter_map(|bin| number(&bin[0]).zip(number(&bin[1])));
    bins().map(|(value, count)| value * count).sum::<f64>() / bins().map(|bin| bin.1).sum::<f64>()
}

pub(super) fn pytest(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "pytest-benchmark";
    for benchmark in items(&document["benchmarks"]) {
        let name = benchmark["fullname"].as_str().unwrap_or(text(&benchmark["name"]));
        into.row("benchmarks", name);
        let rounds = or_else(&benchmark["stats"]["data"], &benchmark["stats"]["median"]);
        into.series.push(Series::new(name, "time", "s", [rounds]));
    }
    Ok(())
}

/// The replicates, or the summary if they were not saved.
pub(super) fn or_else(replicates: &Value, summary: &Value) -> Vec<f64> {
    Some(numbers(replicates))
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| number(summary).into_iter().collect())
}
