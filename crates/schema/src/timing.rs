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
    /// Each side's readings, one for each round.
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

    /// Tells whether the regression is time off the processor, as when a program sleeps.
    pub fn is_waiting(&self) -> bool {
        let growth = |clock: &Timed| clock.means().growth();
        self.wall().has_regressed()
            && growth(self.cpu()) < MOST_CPU_WHEN_WAITING * growth(self.wall())
    }

    /// Returns the key of the metric that a report leads with, and that reverts are judged by.
    /// That is CPU time, which is the steadier clock, unless the regression does not show in it.
    pub fn lead_key(&self) -> &str {
        if self.is_waiting() {
            return Self::WALL;
        }
        if self.clocks().into_iter().any(Timed::has_regressed) {
            return Self::CPU;
        }
        let regressed = self
            .metrics
            .iter()
            .find(|(_, metric)| metric.has_regressed());
        regressed.map_or(Self::CPU, |(key, _)| key)
    }

    /// Returns the metric of [`Self::lead_key`].
    pub fn lead(&self) -> &Timed {
        &self.metrics[self.lead_key()]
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

    fn has_regressed(&self) -> bool {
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
