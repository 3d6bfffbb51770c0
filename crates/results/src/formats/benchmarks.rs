//! Reads the JSON of criterion (Rust), Google Benchmark (C++) and pytest-benchmark (Python).
//!
//! For criterion and pytest-benchmark, a file is one run with many values. For Google Benchmark
//! each repetition is a run, as it is for that library's own comparison tool.

use std::collections::HashSet;

use hotdiff_schema::{Direction, Omission};
use serde_json::Value;

use super::Contents;
use super::json::{fields, items, number, numbers, replicates_or_summary, text};
use crate::{ResultsError, Series};

/// The numbers in a row of Google Benchmark that are not counters.
#[rustfmt::skip]
const STANDARD_FIELDS: [&str; 11] = [
    "real_time", "cpu_time", "iterations", "threads", "repetitions", "repetition_index",
    "family_index", "per_family_instance_index", "cpu_coefficient", "real_coefficient", "rms",
];

/// Reads criterion's samples, each of which is the total time of some iterations. The benchmark's
/// name is in another file, whose text is `description`.
pub(super) fn read_criterion(
    samples: &Value,
    description: Option<&str>,
    into: &mut Contents,
) -> Result<(), ResultsError> {
    into.format = "criterion";
    let description: Value = description
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let name = description["full_id"].as_str().unwrap_or("benchmark");

    let times = numbers(&samples["times"]);
    let iterations = numbers(&samples["iters"]);
    if times.len() != iterations.len() {
        return Err(ResultsError::damaged(
            into.format,
            "its times and iterations differ in number",
        ));
    }

    into.row("benchmarks", name);
    let per_iteration = times
        .iter()
        .zip(iterations)
        .map(|(time, count)| time / count);
    into.series
        .push(Series::new(name, "time", "ns", [per_iteration]));
    Ok(())
}

/// Reads Google Benchmark's rows. A row is one repetition, or an *aggregate* of them such as their
/// mean. Where only the aggregates were saved, the median stands in for the repetitions.
pub(super) fn read_google(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "Google Benchmark";
    let rows = items(&document["benchmarks"]);
    let is_aggregate = |row: &Value| row["run_type"] == "aggregate";
    let with_repetitions: HashSet<_> = rows
        .clone()
        .filter(|row| !is_aggregate(row))
        .map(google_name)
        .collect();

    for row in rows {
        let name = google_name(row);
        into.row("rows", name);
        into.count("aggregate_rows", is_aggregate(row).into());

        if row["error_occurred"] == true {
            into.fail(name, text(&row["error_message"]));
        } else if row["skipped"] == true {
            into.omissions
                .push(Omission::SkippedBenchmark(name.to_owned()));
        } else if !is_aggregate(row)
            || (row["aggregate_name"] == "median" && !with_repetitions.contains(name))
        {
            add_google_run(name, row, into);
        }
    }
    Ok(())
}

/// Returns the name of a row's benchmark. An aggregate's `name` has an ending such as `_mean`, and
/// its `run_name` does not.
fn google_name(row: &Value) -> &str {
    row["run_name"].as_str().unwrap_or(text(&row["name"]))
}

fn add_google_run(name: &str, row: &Value, into: &mut Contents) {
    let unit = row["time_unit"].as_str().unwrap_or("ns");
    let time = |measure| Series::new(name, measure, unit, [number(&row[measure])]);
    into.series.extend(["real_time", "cpu_time"].map(time));

    let counters = fields(row).filter(|(key, _)| !STANDARD_FIELDS.contains(&key.as_str()));
    into.series
        .extend(counters.map(|(key, value)| counter(name, key, value)));
}

/// Makes the series of a further figure, such as one that the benchmark's author added.
fn counter(name: &str, key: &str, value: &Value) -> Series {
    let better = match key {
        "max_bytes_used" | "net_heap_growth" => Some(Direction::Lower),
        _ => crate::direction::of_unit(&key.replace("_per_", "/")),
    };
    Series::new(name, key, "", [value.as_f64()])
        .better(better)
        .secondary()
}

/// Reads the times of pytest-benchmark's rounds, or their median if they were not saved.
pub(super) fn read_pytest(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "pytest-benchmark";
    for benchmark in items(&document["benchmarks"]) {
        let name = benchmark["fullname"]
            .as_str()
            .unwrap_or(text(&benchmark["name"]));
        into.row("benchmarks", name);

        let stats = &benchmark["stats"];
        let rounds = replicates_or_summary(&stats["data"], &stats["median"]);
        into.series.push(Series::new(name, "time", "s", [rounds]));

        let added = fields(&benchmark["extra_info"]);
        into.series
            .extend(added.map(|(key, value)| counter(name, key, value)));
    }
    Ok(())
}
