//! The JSON of criterion, Google Benchmark and pytest-benchmark.

use std::collections::HashSet;

use hotdiff_schema::{Direction, Omission};
use serde_json::Value;

use super::Contents;
use super::json::{fields, items, number, numbers, or_else, text};
use crate::{ResultsError, Series};

/// The numbers in a row of Google Benchmark that are not counters.
#[rustfmt::skip]
const NO_COUNTERS: [&str; 11] = [
    "real_time", "cpu_time", "iterations", "threads", "repetitions", "repetition_index",
    "family_index", "per_family_instance_index", "cpu_coefficient", "real_coefficient", "rms",
];

pub(super) fn criterion(
    samples: &Value,
    description: Option<&str>,
    into: &mut Contents,
) -> Result<(), ResultsError> {
    into.format = "criterion";
    let description: Value = description
        .and_then(|it| serde_json::from_str(it).ok())
        .unwrap_or_default();
    let name = description["full_id"].as_str().unwrap_or("benchmark");
    let (times, iterations) = (numbers(&samples["times"]), numbers(&samples["iters"]));
    if times.len() != iterations.len() {
        return Err(ResultsError::damaged(
            into.format,
            "its times and iterations differ in number",
        ));
    }
    into.row("benchmarks", name);
    let each = times
        .iter()
        .zip(iterations)
        .map(|(time, count)| time / count);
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
    let repeated: HashSet<_> = rows
        .clone()
        .filter(|row| !is_aggregate(row))
        .map(name)
        .collect();
    for row in rows {
        into.row("rows", name(row));
        into.count("aggregate_rows", is_aggregate(row).into());
        if row["error_occurred"] == true {
            into.fail(name(row), text(&row["error_message"]));
        } else if row["skipped"] == true {
            into.omissions
                .push(Omission::SkippedBenchmark(name(row).to_owned()));
        } else if !is_aggregate(row)
            || (row["aggregate_name"] == "median" && !repeated.contains(name(row)))
        {
            let unit = row["time_unit"].as_str().unwrap_or("ns");
            let series = |measure| Series::new(name(row), measure, unit, [number(&row[measure])]);
            into.series.extend(["real_time", "cpu_time"].map(series));

            let counters = fields(row).filter(|(key, _)| !NO_COUNTERS.contains(&key.as_str()));
            into.series
                .extend(counters.map(|(key, value)| counter(name(row), key, value)));
        }
    }
    Ok(())
}

/// A figure that the benchmark's author added.
fn counter(name: &str, key: &str, value: &Value) -> Series {
    let better = match key {
        "max_bytes_used" | "net_heap_growth" => Some(Direction::Lower),
        _ => crate::direction::of_unit(&key.replace("_per_", "/")),
    };
    Series::new(name, key, "", [value.as_f64()])
        .better(better)
        .secondary()
}

pub(super) fn pytest(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "pytest-benchmark";
    for benchmark in items(&document["benchmarks"]) {
        let name = benchmark["fullname"]
            .as_str()
            .unwrap_or(text(&benchmark["name"]));
        into.row("benchmarks", name);
        let rounds = or_else(&benchmark["stats"]["data"], &benchmark["stats"]["median"]);
        into.series.push(Series::new(name, "time", "s", [rounds]));

        let added = fields(&benchmark["extra_info"]);
        into.series
            .extend(added.map(|(key, value)| counter(name, key, value)));
    }
    Ok(())
}
