//! The JSON of hyperfine 1 and 2. Each time is a process of its own, and so a run.

use std::collections::HashMap;

use serde_json::Value;

use super::Contents;
use super::json::{fields, items, number, numbers, or_else, spelled, text};
use crate::series::{ERROR_RATE, NANOSECONDS};
use crate::{ResultsError, Series, Statistic};

/// The kernel shares a process's time out between user and system code tick by tick.
const TICK: f64 = 4e6;
/// A part of the time that changes by less than this share of the whole does not count.
const SLIGHT: f64 = 0.05;

pub(super) fn read(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = "hyperfine";
    let results = &document["results"];
    for (result, name) in items(results).zip(names(results)) {
        into.row("benchmarks", &name);
        let (mut series, codes) = match result.get("measurements") {
            Some(runs) => second_version(&name, runs, text(&document["primary_metric"])),
            None => first_version(&name, result),
        };

        let whole = series
            .first()
            .and_then(|it| it.figure(Statistic::MEDIAN))
            .unwrap_or(0.0);
        for part in series
            .iter_mut()
            .skip(1)
            .filter(|it| it.unit == NANOSECONDS)
        {
            part.resolution = TICK.max(SLIGHT * whole);
        }
        into.series.extend(series);

        // A run that a signal ended has no code.
        let failed: Vec<_> = codes.iter().filter(|code| ***code != 0).collect();
        if let Some(code) = failed.first() {
            let how = code
                .as_i64()
                .map_or("a signal".to_owned(), |it| format!("exit status {it}"));
            into.fail(
                &name,
                &format!("{} of {} runs ended with {how}", failed.len(), codes.len()),
            );
        }
        into.series.push(Series::failures(
            &name,
            ERROR_RATE,
            failed.len() as u64,
            codes.len() as u64,
        ));
    }
    Ok(())
}

/// A parameter that only `--prepare` uses leaves the commands alike, and then it joins the name.
fn names(results: &Value) -> Vec<String> {
    fn command(result: &Value) -> &str {
        result["name"].as_str().unwrap_or(text(&result["command"]))
    }
    let mut uses: HashMap<&str, usize> = HashMap::new();
    items(results).for_each(|result| *uses.entry(command(result)).or_default() += 1);

    let mut seen: HashMap<String, usize> = HashMap::new();
    let name = |result| {
        let mut name = command(result).to_owned();
        for (key, value) in fields(&result["parameters"]).filter(|_| uses[command(result)] > 1) {
            name += &format!(" {key}={}", spelled(value.get("value").unwrap_or(value)));
        }
        match seen
            .entry(name.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1)
        {
            1 => name,
            count => format!("{name} #{count}"),
        }
    };
    items(results).map(name).collect()
}

/// The series, with the wall time first, and each run's exit code.
fn first_version<'a>(name: &str, result: &'a Value) -> (Vec<Series>, Vec<&'a Value>) {
    let series = |measure, unit, runs: Vec<f64>| {
        Series::new(name, measure, unit, runs.into_iter().map(|value| [value]))
    };
    let mean_of = |key: &str| number(&result[key]).into_iter().collect();
    let all = vec![
        series("time", "s", or_else(&result["times"], &result["median"])),
        series("user time", "s", mean_of("user")).secondary(),
        series("system time", "s", mean_of("system")).secondary(),
        series("memory", "bytes", numbers(&result["memory_usage_byte"])).secondary(),
    ];
    (all, items(&result["exit_codes"]).collect())
}

/// The same, under the same names, so that one version can be compared with the other.
fn second_version<'a>(name: &str, runs: &'a Value, primary: &str) -> (Vec<Series>, Vec<&'a Value>) {
    let mut all = Vec::new();
    for (key, first) in fields(&runs[0]).filter(|(_, it)| it.get("value").is_some()) {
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
    (
        all,
        items(runs).filter_map(|run| run.get("exit_code")).collect(),
    )
}
