//! The costs that `run` measures for each run, and judges.
//!
//! To add one, write its module and name it in [`METRICS`]. It is then taken for every run, counts
//! towards the verdict, is shown in every report, and is what reverts are judged by if it alone
//! got worse.

mod cpu_time;
mod peak_memory;
mod wall_time;

use hotdiff_delta::{PairedChange, compare_rounds};
use hotdiff_schema::{Doubt, Pair, Timed, TimedMetrics, Timing, Unit};

use crate::process::Usage;

/// Reports show the metrics in this order.
const METRICS: &[Metric] = &[wall_time::METRIC, cpu_time::METRIC, peak_memory::METRIC];

/// A harness raises its count of iterations in steps, so a benchmark that changed can make its run
/// this much longer. It is set by hand.
const MOST_GROWTH_BY_HARNESS: f64 = 1.5;

/// One cost of a run, where less is better.
struct Metric {
    /// Its key in the JSON of a report's timing.
    key: &'static str,
    /// What a sentence calls it.
    label: &'static str,
    unit: Unit,
    /// Reads its value from what a run used, if that could be measured.
    read: fn(&Usage) -> Option<f64>,
    /// Returns the least growth, in its unit, that can be a regression. It is given the before
    /// side's runs and the relative threshold.
    noise_floor: fn(&[Usage], f64) -> f64,
}

/// Compares the runs of the before side and the after side by every metric, and by every benchmark
/// that all of them reported. Their runs are compared in pairs, so both must have one for each
/// round of timing, in order. `threshold` is the growth that counts as a regression, where 0.05 is
/// 5%.
pub(crate) fn compare(runs: &Pair<Vec<Usage>>, threshold: f64) -> TimedMetrics {
    let mut compared = TimedMetrics::new();
    for metric in METRICS {
        let readings = runs.map(|runs| runs.iter().map(metric.read).collect::<Option<Vec<_>>>());
        let (Some(before), Some(after)) = (readings.before, readings.after) else {
            continue;
        };
        let values = Pair { before, after };
        let noise_floor = (metric.noise_floor)(&runs.before, threshold);
        let change = compare_rounds(&values, threshold, noise_floor, 1);
        compared.insert(
            metric.key.to_owned(),
            timed(metric.label, metric.unit, values, change),
        );
    }

    let benchmarks = compare_benchmarks(runs, threshold);
    if !benchmarks.is_empty() {
        // A harness does other work if it has other benchmarks, or if one of them got faster.
        let has_same_names = benchmarks_of(&runs.before) == benchmarks_of(&runs.after);
        let is_any_changed = benchmarks
            .values()
            .any(|benchmark| benchmark.change.abs() > threshold);
        for metric in compared.values_mut() {
            if !has_same_names || (is_any_changed && metric.change < MOST_GROWTH_BY_HARNESS) {
                metric.verdict = None;
            }
        }
    }
    compared.extend(benchmarks);
    compared
}

/// Compares the runs by each benchmark that all of them reported.
fn compare_benchmarks(runs: &Pair<Vec<Usage>>, threshold: f64) -> TimedMetrics {
    let mut names = benchmarks_of(&runs.before);
    names.retain(|name| is_in_all(name, &runs.after));

    let compared = names.iter().map(|name| {
        let values: Pair<Vec<_>> =
            runs.map(|runs| runs.iter().map(|run| run.benchmarks[*name]).collect());
        // The figures are compared in picoseconds, since `compare_rounds` needs them to be over
        // one.
        let picoseconds = values.map(|values| values.iter().map(|value| value * 1e3).collect());
        let change = compare_rounds(&picoseconds, threshold, 0.0, names.len());

        let label = format!("time per operation of {name}");
        (
            format!("{}{name}", Timing::BENCHMARK),
            timed(&label, Unit::Nanoseconds, values, change),
        )
    });
    compared.collect()
}

/// Raises a doubt for each benchmark that the before side reports and the after side does not.
pub(crate) fn lost_benchmarks(runs: &Pair<Vec<Usage>>) -> Vec<Doubt> {
    let mut names = benchmarks_of(&runs.before);
    names.retain(|name| !is_in_all(name, &runs.after));
    names
        .into_iter()
        .map(|name| Doubt::NotMeasured { name: name.clone() })
        .collect()
}

/// Reads the metric with this key from what a run used. Gives `None` for a benchmark that the run
/// did not report. A saved report may name a metric that this release does not have, and then wall
/// time stands in for it.
pub(crate) fn read(key: &str, usage: &Usage) -> Option<f64> {
    if let Some(name) = key.strip_prefix(Timing::BENCHMARK) {
        return usage.benchmarks.get(name).copied();
    }
    let metric = METRICS.iter().find(|metric| metric.key == key);
    (metric.unwrap_or(&wall_time::METRIC).read)(usage)
}

/// Puts a metric's readings and their change into the form that reports have.
pub(crate) fn timed(label: &str, unit: Unit, runs: Pair<Vec<f64>>, change: PairedChange) -> Timed {
    Timed {
        label: label.to_owned(),
        unit,
        runs,
        change: change.estimate,
        interval: change.interval,
        verdict: change.verdict,
    }
}

/// Names the benchmarks that every one of some runs reported.
fn benchmarks_of(runs: &[Usage]) -> Vec<&String> {
    let of_first = runs.iter().take(1).flat_map(|run| run.benchmarks.keys());
    of_first.filter(|name| is_in_all(name, runs)).collect()
}

fn is_in_all(benchmark: &str, runs: &[Usage]) -> bool {
    runs.iter()
        .all(|run| run.benchmarks.contains_key(benchmark))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use hotdiff_schema::Verdict;

    use super::*;

    fn wall_verdict(milliseconds: Pair<u64>) -> Option<Verdict> {
        let runs = milliseconds.map(|time| {
            vec![
                Usage {
                    wall: Duration::from_millis(*time),
                    ..Usage::default()
                };
                8
            ]
        });
        compare(&runs, 0.05)[Timing::WALL].verdict
    }

    #[test]
    fn a_benchmark_that_is_gone_is_a_doubt_and_no_metric() {
        let runs = Pair {
            before: &["a", "b"][..],
            after: &["a"],
        }
        .map(|names| {
            let benchmarks = names.iter().map(|name| (name.to_string(), 0.3)).collect();
            vec![
                Usage {
                    benchmarks,
                    ..Usage::default()
                };
                3
            ]
        });

        assert_eq!(compare(&runs, 0.05).last().unwrap().0, "benchmark:a");
        assert_eq!(
            lost_benchmarks(&runs),
            [Doubt::NotMeasured {
                name: "b".to_owned()
            }]
        );
    }

    #[test]
    fn a_longer_run_counts_only_if_the_harness_did_the_same_work() {
        let wall_verdict = |after: &[(&str, f64)]| {
            let runs = Pair {
                before: (2, &[("a", 9.0)][..]),
                after: (3, after),
            }
            .map(|(seconds, figures)| {
                let benchmarks = figures
                    .iter()
                    .map(|(name, time)| (name.to_string(), *time))
                    .collect();
                vec![
                    Usage {
                        wall: Duration::from_secs(*seconds),
                        benchmarks,
                        ..Usage::default()
                    };
                    8
                ]
            });
            compare(&runs, 0.05)[Timing::WALL].verdict
        };

        assert_eq!(wall_verdict(&[("a", 8.9)]), Some(Verdict::Regression));
        assert_eq!(wall_verdict(&[("a", 5.0)]), None);
        assert_eq!(wall_verdict(&[("a", 9.0), ("new", 9.0)]), None);
    }

    #[test]
    fn growth_below_the_noise_floor_is_no_regression() {
        assert_eq!(
            wall_verdict(Pair {
                before: 200,
                after: 300
            }),
            Some(Verdict::Regression)
        );
        assert_eq!(
            wall_verdict(Pair {
                before: 2,
                after: 3
            }),
            Some(Verdict::Pass)
        );
    }
}
