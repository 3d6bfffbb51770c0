//! The runs that hotdiff measured without a recorder, which decide the verdict of `run`.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Doubt, Measurement, Pair, Unit, Verdict};

/// If CPU time grew by less than this share of wall time's growth, the program waits longer. The
/// share is low, because on a busy machine more work also means more time off the processor.
const MOST_CPU_WHEN_WAITING: f64 = 0.25;

/// Memory leads a report only if it grew this many times as much as time did, since time is what
/// users come for. Changes are compared by their logarithms.
const MEMORY_OVER_TIME: f64 = 3.0;
/// Instructions explain a growth in CPU time if they grew by at least this share of it. The rest
/// may be cache misses, which they do not show.
const LEAST_INSTRUCTIONS_OF_CPU: f64 = 1.0 / 3.0;

/// Every report has these two metrics, so their keys imply their labels.
const CLOCKS: [(&str, &str); 2] = [(Timing::WALL, "wall time"), (Timing::CPU, "CPU time")];

/// The runs of both sides that were measured without a recorder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    /// What the metrics and the doubts amount to.
    pub verdict: Verdict,
    /// What suggests that the sides ran the same code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// Each metric under its own key. `wall` and `cpu` are always there.
    #[serde(flatten, deserialize_with = "read_metrics")]
    #[schemars(with = "BTreeMap<String, Timed>")]
    pub metrics: TimedMetrics,
}

/// What a program can use too much of. Each kind needs a recording of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// Time on a processor.
    Cpu,
    /// Time off the processor, as in a sleep, a write to a disk or a lock.
    Waiting,
    /// Resident memory.
    Memory,
    /// Executed instructions, which show a slowdown that is too small to be timed.
    Instructions,
}

/// The metrics of a [`Timing`] by their keys, in the order in which they are shown.
pub type TimedMetrics = IndexMap<String, Timed>;

/// One metric's readings of the two builds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timed {
    /// What a sentence calls the metric. The JSON leaves it out for `wall` and `cpu`.
    #[serde(default, skip_serializing_if = "is_label_of_clock")]
    pub label: String,
    /// The unit of its readings. The JSON leaves it out for nanoseconds.
    #[serde(default = "nanoseconds", skip_serializing_if = "is_nanoseconds")]
    pub unit: Unit,
    /// Each side's readings, one for each round. Instructions are counted in runs of their own.
    pub runs: Pair<Vec<f64>>,
    /// The relative change, where 0.4 is 40% more.
    pub change: f64,
    /// The 95% interval of that change.
    pub interval: [f64; 2],
    /// What this metric alone shows, or `None` if more rounds could still change that.
    pub verdict: Option<Verdict>,
}

impl Timing {
    /// The key of the time from a run's start to its end.
    pub const WALL: &str = "wall";
    /// The key of the time that a run spends on a processor.
    pub const CPU: &str = "cpu";
    /// The key of the most memory that a run's processes held at once.
    pub const MEMORY: &str = "memory";
    /// The key of the instructions that a run executes. They are not always counted.
    pub const INSTRUCTIONS: &str = "instructions";
    /// With a benchmark's name after it, this is the key of the time of one of its operations.
    pub const BENCHMARK: &str = "benchmark:";

    /// Returns the readings of wall time.
    pub fn wall(&self) -> &Timed {
        &self.metrics[Self::WALL]
    }

    /// Returns the readings of CPU time.
    pub fn cpu(&self) -> &Timed {
        &self.metrics[Self::CPU]
    }

    /// Returns the two metrics that are times.
    pub fn clocks(&self) -> [&Timed; 2] {
        [self.wall(), self.cpu()]
    }

    /// Returns how often each side was run.
    pub fn rounds(&self) -> usize {
        self.wall().runs.before.len()
    }

    /// Lists the metrics that a benchmark harness reported, each with its key.
    pub fn benchmarks(&self) -> impl Iterator<Item = (&String, &Timed)> {
        let all = self.metrics.iter();
        all.filter(|(key, _)| key.starts_with(Self::BENCHMARK))
    }

    /// Returns what each metric contributes to [`Verdict::decide`].
    ///
    /// A harness decides for itself how long it runs, so beside its benchmarks the other metrics
    /// need not pass. They count only if they have regressed, as when a test runs with the
    /// benchmarks.
    pub fn measurements(&self) -> Vec<Measurement> {
        let has_benchmarks = self.benchmarks().next().is_some();
        let judged = self.metrics.iter().filter(|(key, metric)| {
            !has_benchmarks || key.starts_with(Self::BENCHMARK) || metric.has_regressed()
        });
        judged.map(|(_, metric)| metric.measurement()).collect()
    }

    /// Returns the resource that the regression is in, and that must be recorded to locate it.
    pub fn resource(&self) -> Resource {
        match self.lead_key() {
            Self::WALL => Resource::Waiting,
            Self::MEMORY => Resource::Memory,
            Self::INSTRUCTIONS => Resource::Instructions,
            Self::CPU => Resource::Cpu,
            _ if self.is_benchmark_waiting(self.lead()) => Resource::Waiting,
            _ => Resource::Cpu,
        }
    }

    /// Returns the key of the metric that a report leads with, and that reverts are judged by.
    /// That is the benchmark that got worst, or else memory if it grew far more than time did, or
    /// else the best measure of time.
    pub fn lead_key(&self) -> &str {
        if let Some(key) = self.leading_benchmark() {
            return key;
        }

        let time_key = self.time_key();
        let Some(memory) = self.regressed(Self::MEMORY) else {
            return time_key;
        };
        let has_time_regressed = [time_key, Self::WALL].map(|key| self.regressed(key).is_some());
        let time_growth = self.metrics[time_key].change.ln_1p();
        if has_time_regressed.contains(&true)
            && memory.change.ln_1p() < MEMORY_OVER_TIME * time_growth
        {
            time_key
        } else {
            Self::MEMORY
        }
    }

    /// Returns the metric of [`Self::lead_key`].
    pub fn lead(&self) -> &Timed {
        &self.metrics[self.lead_key()]
    }

    /// Returns the key of the benchmark that grew most, among those that regressed if any did.
    /// Gives `None` if there is no benchmark, or if the regression lies outside them.
    fn leading_benchmark(&self) -> Option<&str> {
        let (key, worst) = self.benchmarks().max_by(|(_, one), (_, other)| {
            let by_verdict = one.has_regressed().cmp(&other.has_regressed());
            by_verdict.then(one.change.total_cmp(&other.change))
        })?;
        let is_outside =
            !worst.has_regressed() && self.measurements().contains(&Measurement::Worse);
        (!is_outside).then_some(key)
    }

    /// Chooses among the measures of time. CPU time is the steadier clock, but does not show
    /// waiting. Instructions are steadier still, but only count if they tell the same story.
    fn time_key(&self) -> &'static str {
        let growth = |clock: &Timed| clock.means().growth();
        let (wall, cpu) = (self.wall(), self.cpu());
        if wall.has_regressed() && growth(cpu) < MOST_CPU_WHEN_WAITING * growth(wall) {
            return Self::WALL;
        }

        let have_passed = [wall, cpu]
            .iter()
            .all(|clock| clock.verdict == Some(Verdict::Pass));
        let is_telling = |counted: &Timed| {
            let explains_cpu = counted.change >= LEAST_INSTRUCTIONS_OF_CPU * cpu.change;
            counted.has_regressed() && (explains_cpu || !cpu.has_regressed())
        };
        match self.metrics.get(Self::INSTRUCTIONS) {
            Some(counted) if have_passed || is_telling(counted) => Self::INSTRUCTIONS,
            _ => Self::CPU,
        }
    }

    /// Tells whether a benchmark's operations got slower by waiting. Its harness then keeps the
    /// processor less busy, so the CPU time of an operation grows far less than its time does.
    fn is_benchmark_waiting(&self, benchmark: &Timed) -> bool {
        let busyness = (1.0 + self.cpu().change) / (1.0 + self.wall().change);
        let cpu_change = (1.0 + benchmark.change) * busyness - 1.0;
        benchmark.has_regressed() && cpu_change < MOST_CPU_WHEN_WAITING * benchmark.change
    }

    /// Returns the metric with this key, if it was measured and has regressed.
    fn regressed(&self, key: &str) -> Option<&Timed> {
        self.metrics
            .get(key)
            .filter(|metric| metric.has_regressed())
    }
}

impl Timed {
    /// Returns what this metric contributes to [`Verdict::decide`].
    pub fn measurement(&self) -> Measurement {
        match self.verdict {
            Some(Verdict::Regression) => Measurement::Worse,
            Some(Verdict::Pass) => Measurement::Bounded,
            Some(Verdict::Inconclusive) | None => Measurement::Unclear,
        }
    }

    /// Returns the mean of each side's readings.
    pub fn means(&self) -> Pair<f64> {
        self.runs
            .map(|runs| runs.iter().sum::<f64>() / runs.len().max(1) as f64)
    }

    /// Tells whether it grew past the threshold, beyond noise.
    pub fn has_regressed(&self) -> bool {
        self.verdict == Some(Verdict::Regression)
    }
}

/// Reads the metrics of a saved report, which must have both clocks, and puts those first.
fn read_metrics<'de, D: Deserializer<'de>>(saved: D) -> Result<TimedMetrics, D::Error> {
    let mut metrics = TimedMetrics::deserialize(saved)?;
    for (position, (key, label)) in CLOCKS.into_iter().enumerate() {
        let clock = metrics
            .shift_remove(key)
            .ok_or(D::Error::missing_field(key))?;
        metrics.shift_insert(
            position,
            key.to_owned(),
            Timed {
                label: label.to_owned(),
                ..clock
            },
        );
    }
    Ok(metrics)
}

fn nanoseconds() -> Unit {
    Unit::Nanoseconds
}

fn is_nanoseconds(unit: &Unit) -> bool {
    *unit == Unit::Nanoseconds
}

fn is_label_of_clock(label: &str) -> bool {
    CLOCKS.iter().any(|(_, implied)| *implied == label)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes a timing from keys and changes. A change of over 5% is a regression, and the others
    /// pass.
    fn timing(changes: &[(&str, f64)]) -> Timing {
        let metric = |change: f64| Timed {
            label: String::new(),
            unit: Unit::Count,
            runs: Pair {
                before: vec![1.0],
                after: vec![1.0 + change],
            },
            change,
            interval: [change - 0.01, change + 0.01],
            verdict: Some(if change > 0.05 {
                Verdict::Regression
            } else {
                Verdict::Pass
            }),
        };
        let unchanged = [(Timing::WALL, 0.0), (Timing::CPU, 0.0)];
        let all = unchanged.iter().chain(changes);
        Timing {
            verdict: Verdict::Inconclusive,
            doubts: Vec::new(),
            metrics: all
                .map(|(key, change)| (key.to_string(), metric(*change)))
                .collect(),
        }
    }

    fn lead(changes: &[(&str, f64)]) -> String {
        timing(changes).lead_key().to_owned()
    }

    #[test]
    fn memory_leads_only_if_it_grew_far_more_than_time() {
        assert_eq!(lead(&[("cpu", 0.1), ("memory", 1.0)]), "memory");
        assert_eq!(lead(&[("cpu", 0.5), ("memory", 1.0)]), "cpu");
        assert_eq!(lead(&[("cpu", 0.04), ("memory", 0.06)]), "memory");
    }

    #[test]
    fn instructions_lead_unless_they_miss_the_slowdown() {
        assert_eq!(
            lead(&[("cpu", 0.1), ("instructions", 0.08)]),
            "instructions"
        );
        assert_eq!(lead(&[("cpu", 0.1), ("instructions", 0.0)]), "cpu");
    }

    #[test]
    fn the_worst_benchmark_leads_unless_the_regression_lies_outside() {
        assert_eq!(lead(&[("cpu", 0.5), ("benchmark:a", 0.0)]), "cpu");
        assert_eq!(
            lead(&[("cpu", 5.0), ("benchmark:a", 0.1), ("benchmark:b", 2.0)]),
            "benchmark:b"
        );
    }

    #[test]
    fn a_benchmark_waits_if_its_harness_got_idle() {
        let resource = |cpu| timing(&[("cpu", cpu), ("benchmark:a", 3.0)]).resource();

        assert_eq!(
            [0.0, -0.75].map(resource),
            [Resource::Cpu, Resource::Waiting]
        );
    }
}
