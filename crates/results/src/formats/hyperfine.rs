//! Reads the JSON of hyperfine, which times commands. Each time is that of a process of its own,
//! and so is a run.
//!
//! Version 1 has a list of wall times for each command, and only the means of its CPU times.
//! Version 2 has a list of `measurements`, each with all figures of one run. Both are read into
//! series of the same names, so that one version can be compared with the other.

use std::collections::HashMap;

use serde_json::Value;

use super::Contents;
use super::json::{fields, items, number, numbers, replicates_or_summary, spelled, text};
use crate::series::{ERROR_RATE, NANOSECONDS};
use crate::{ResultsError, Series, Statistic};

/// The kernel shares a process's time out between user and system code tick by tick.
const TICK_NANOSECONDS: f64 = 4e6;
/// A part of the time that changes by less than this share of the whole does not count.
const SLIGHT_SHARE: f64 = 0.05;

pub(super) fn read(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "hyperfine";
    let results = &document["results"];
    for (result, name) in items(results).zip(names(results)) {
        into.row("benchmarks", &name);
        let (mut series, exit_codes) = match result.get("measurements") {
            Some(runs) => read_version_2(&name, runs, text(&document["primary_metric"])),
            None => read_version_1(&name, result),
        };

        set_resolution_of_parts(&mut series);
        into.series.extend(series);
        add_failures(&name, &exit_codes, into);
    }
    Ok(())
}

/// Keeps small changes in the CPU times from counting. The first series is the wall time.
fn set_resolution_of_parts(series: &mut [Series]) {
    let Some((wall_time, others)) = series.split_first_mut() else {
        return;
    };

    let whole = wall_time.figure(Statistic::MEDIAN).unwrap_or(0.0);
    for part in others.iter_mut().filter(|part| part.unit == NANOSECONDS) {
        part.resolution = TICK_NANOSECONDS.max(SLIGHT_SHARE * whole);
    }
}

/// Adds a command's error rate, and a failure if any of its runs failed.
fn add_failures(name: &str, exit_codes: &[&Value], into: &mut Contents) {
    // A run that a signal ended has `null` for its code.
    let bad_codes: Vec<_> = exit_codes.iter().filter(|&&code| *code != 0).collect();
    let (failed, runs) = (bad_codes.len() as u64, exit_codes.len() as u64);

    if let Some(first) = bad_codes.first() {
        let how = match first.as_i64() {
            Some(status) => format!("exit status {status}"),
            None => "a signal".to_owned(),
        };
        into.fail(name, &format!("{failed} of {runs} runs ended with {how}"));
    }
    into.series
        .push(Series::failures(name, ERROR_RATE, failed, runs));
}

/// Gives each result a name of its own.
///
/// A parameter that only `--prepare` uses leaves the commands alike, and then it joins the name.
/// Names that are still alike are numbered.
fn names(results: &Value) -> Vec<String> {
    let mut command_uses: HashMap<&str, usize> = HashMap::new();
    for result in items(results) {
        *command_uses.entry(command(result)).or_default() += 1;
    }

    let mut name_uses: HashMap<String, usize> = HashMap::new();
    let unique_name = |result| {
        let mut name = command(result).to_owned();
        if command_uses[command(result)] > 1 {
            for (key, value) in fields(&result["parameters"]) {
                name += &format!(" {key}={}", spelled(value.get("value").unwrap_or(value)));
            }
        }

        let uses = name_uses.entry(name.clone()).or_default();
        *uses += 1;
        match *uses {
            1 => name,
            number => format!("{name} #{number}"),
        }
    };
    items(results).map(unique_name).collect()
}

/// Returns the name of a result's command, or without one the command itself.
fn command(result: &Value) -> &str {
    result["name"].as_str().unwrap_or(text(&result["command"]))
}

/// Returns a command's series, with the wall time first, and each run's exit code.
fn read_version_1<'a>(name: &str, result: &'a Value) -> (Vec<Series>, Vec<&'a Value>) {
    let series = |measure, unit, runs: Vec<f64>| {
        Series::new(name, measure, unit, runs.into_iter().map(|value| [value]))
    };
    let mean_of = |key: &str| number(&result[key]).into_iter().collect();

    let wall_times = replicates_or_summary(&result["times"], &result["median"]);
    let all = vec![
        series("time", "s", wall_times),
        series("user time", "s", mean_of("user")).secondary(),
        series("system time", "s", mean_of("system")).secondary(),
        series("memory", "bytes", numbers(&result["memory_usage_byte"])).secondary(),
    ];
    (all, items(&result["exit_codes"]).collect())
}

/// Returns the same for version 2. The figure named `primary` is a main one beside the wall time.
fn read_version_2<'a>(name: &str, runs: &'a Value, primary: &str) -> (Vec<Series>, Vec<&'a Value>) {
    let mut all = Vec::new();
    for (key, first) in fields(&runs[0]).filter(|(_, field)| field.get("value").is_some()) {
        let measure = match key.as_str() {
            "time_wall_clock" => "time",
            "time_cpu" => "CPU time",
            "time_user" => "user time",
            "time_system" => "system time",
            "memory_peak_resident" => "memory",
            other => other,
        };
        let values = items(runs).map(|run| number(&run[key]["value"]));
        let series = Series::new(name, measure, text(&first["unit"]), values);
        all.push(if measure == "time" || key == primary {
            series
        } else {
            series.secondary()
        });
    }
    all.sort_by_key(|series| series.measure != "time");

    let exit_codes = items(runs).filter_map(|run| run.get("exit_code"));
    (all, exit_codes.collect())
}
