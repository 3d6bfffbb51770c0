//! The costs that `run` measures for each run, and judges.
//!
//! To add one, write its module and name it in [`METRICS`]. It is then taken for every run, counts
//! towards the verdict, is shown in every report, and is what reverts are judged by if it alone
//! got worse.

mod cpu_time;
mod wall_time;

use hotdiff_schema::{Pair, Timed, TimedMetrics, Unit};

use crate::process::Usage;

/// Reports show the metrics in this order.
const METRICS: &[Metric] = &[wall_time::METRIC, cpu_time::METRIC];

/// One cost of a run, where less is better.
struct Metric {
    /// Its key in the JSON of a report's timing.
    key: &'static str,
    /// What a sentence calls it.
    label: &'static str,
    unit: Unit,
    /// Reads its value from what a run used.
    read: fn(&Usage) -> f64,
    /// Returns the least growth, in its unit, that can be a regression. It is given the before
    /// side's runs and the relative threshold.
    noise_floor: fn(&[Usage], f64) -> f64,
}

/// Compares the runs of the before side and the after side by every metric. Their runs are compared
/// in pairs, so both must have one for each round of timing, in order. `threshold` is the growth
/// that counts as a regression, where 0.05 is 5%.
pub(crate) fn compare(runs: &Pair<Vec<Usage>>, threshold: f64) -> TimedMetrics {
    let compared = METRICS.iter().map(|metric| {
        let values = runs.map(|runs| runs.iter().map(metric.read).collect());
        let noise_floor = (metric.noise_floor)(&runs.before, threshold);
        let change = hotdiff_delta::compare_rounds(&values, threshold, noise_floor);

        let timed = Timed {
            label: metric.label.to_owned(),
            unit: metric.unit,
            runs: values,
            change: change.estimate,
            interval: change.interval,
            verdict: change.verdict,
        };
        (metric.key.to_owned(), timed)
    });
    compared.collect()
}

/// Returns the function that reads the metric with this key. A saved report may name one that this
/// release does not have, and then wall time stands in for it.
pub(crate) fn reader(key: &str) -> fn(&Usage) -> f64 {
    METRICS
        .iter()
        .find(|metric| metric.key == key)
        .unwrap_or(&wall_time::METRIC)
        .read
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use hotdiff_schema::{Timing, Verdict};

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
