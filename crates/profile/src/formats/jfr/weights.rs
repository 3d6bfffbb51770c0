//! Decides which events are samples, of which metric, and how much each weighs.
//!
//! An allocation or a wait gives its own size or duration. Most samples of a timer do not, so their
//! period comes from the recorder's settings, which are in the file as `jdk.ActiveSetting` events.
//! async-profiler writes `jdk.ExecutionSample` for whatever it samples, and only its setting
//! `event` tells what that was.

use hotdiff_schema::Unit;

use super::chunk::{Chunk, Value};
use crate::metric::parse_unit;
use crate::{Counting, Metric, Weight};

/// The metric of time that has passed, whether a thread ran or not.
pub(super) const WALL: &str = "wall";
/// The part of [`WALL`] in which a thread was on a processor.
pub(super) const RUNNING: &str = "running";

// The intervals that async-profiler uses when its setting is zero, in nanoseconds.
const DEFAULT_INTERVAL: f64 = 1e7;
const DEFAULT_WALL_INTERVAL: f64 = 5e7;

/// The recorder's settings, as far as weights depend on them. Times are in nanoseconds.
#[derive(Default)]
pub(super) struct Settings {
    /// The JDK's period for threads that are running Java code.
    java_period: Option<f64>,
    /// The JDK's period for threads that are in a native method.
    native_period: Option<f64>,
    /// async-profiler's `event`, which names what it samples.
    event: Option<String>,
    /// async-profiler's `interval`, the period of that event.
    interval: Option<f64>,
    /// async-profiler's `wall`, the period of its samples of wall time.
    wall_interval: Option<f64>,
    /// Whether a `jdk.ObjectAllocationSample` has been seen.
    samples_allocations: bool,
}

impl Settings {
    /// Takes over the settings that a chunk gives, and keeps the others.
    pub fn update(&mut self, chunk: &Chunk<'_>) {
        for event in chunk.events() {
            match event.class.name.as_str() {
                "jdk.ObjectAllocationSample" => self.samples_allocations = true,
                "jdk.ActiveSetting" => _ = self.set(event, chunk),
                _ => {}
            }
        }
    }

    /// Lists the metrics that could be a recording's default, best first.
    pub fn preferred_metrics(&self) -> impl Iterator<Item = &str> {
        ["cpu"]
            .into_iter()
            .chain(self.event.as_deref())
            .chain(["cpu-time", WALL, "alloc", "lock"])
    }

    /// Returns an event's metric and its weight in that, or `None` if it is not a sample.
    pub fn weigh(&self, event: Value<'_>, chunk: &Chunk<'_>) -> Option<(Metric, Weight)> {
        let bytes = |name, field| {
            let weight = Weight::one(event.number(field)?);
            Some((Metric::sampled(name, Unit::Bytes), weight))
        };
        // Waits are all recorded, not sampled, and one can outweigh thousands.
        let wait = |name: &str| {
            let weight = Weight::one(chunk.nanos(event.number("duration")?));
            let metric = Metric {
                name: name.to_owned(),
                unit: Unit::Nanoseconds,
                counting: Counting::Unknown,
            };
            Some((metric, weight))
        };

        match event.class.name.as_str() {
            "jdk.ExecutionSample" => Some(self.weigh_execution_sample()),
            "jdk.NativeMethodSample" => Some(timed("native", self.native_period, 1.0)),
            "jdk.CPUTimeSample" => {
                let ticks = event.number("samplingPeriod");
                Some(timed(
                    "cpu-time",
                    ticks.map(|ticks| chunk.nanos(ticks)),
                    1.0,
                ))
            }
            "profiler.WallClockSample" => {
                let samples = event.number("samples")?;
                Some(timed(WALL, Some(self.wall_period()), samples))
            }

            "jdk.ObjectAllocationSample" => bytes("alloc", "weight"),
            "jdk.ObjectAllocationInNewTLAB" => bytes(self.tlab_metric(), "tlabSize"),
            "jdk.ObjectAllocationOutsideTLAB" => bytes(self.tlab_metric(), "allocationSize"),
            "profiler.Malloc" => bytes("malloc", "size"),

            "jdk.JavaMonitorEnter" => wait("lock"),
            "jdk.JavaMonitorWait" => wait("monitor-wait"),
            "jdk.ThreadPark" => wait("park"),
            "jdk.ThreadSleep" => wait("sleep"),
            "jdk.FileForce" | "jdk.FileRead" | "jdk.FileWrite" | "jdk.SocketRead"
            | "jdk.SocketWrite" => wait("io"),
            _ => None,
        }
    }

    fn weigh_execution_sample(&self) -> (Metric, Weight) {
        let (name, period) = match self.event.as_deref() {
            None => ("cpu", self.java_period.or(self.interval)),
            Some("wall") => (WALL, Some(self.wall_period())),
            Some("cpu" | "cpu-clock" | "itimer" | "ctimer") => {
                ("cpu", self.interval.or(Some(DEFAULT_INTERVAL)))
            }
            Some(counter) => (counter, None),
        };
        timed(name, period, 1.0)
    }

    fn wall_period(&self) -> f64 {
        self.wall_interval
            .or(self.interval)
            .unwrap_or(DEFAULT_WALL_INTERVAL)
    }

    /// Names the metric of the events about thread-local allocation buffers. The JDK can sample the
    /// same allocations too, and then the two must not be added.
    fn tlab_metric(&self) -> &'static str {
        if self.samples_allocations {
            "alloc-tlab"
        } else {
            "alloc"
        }
    }

    /// Takes in one setting. A period that is zero or unreadable changes nothing.
    fn set(&mut self, setting: Value<'_>, chunk: &Chunk<'_>) -> Option<()> {
        // The id is that of the class of events that the setting is for.
        let class = chunk
            .class(setting.number("id")? as u64)
            .map_or("", |class| &class.name);
        let value = setting.text("value")?;

        match (class, setting.text("name")?.as_str()) {
            ("jdk.ExecutionSample", "period") => self.java_period = Some(nanos(&value)?),
            ("jdk.NativeMethodSample", "period") => self.native_period = Some(nanos(&value)?),
            (_, "event") if !value.is_empty() => self.event = Some(value),
            (_, "interval") => self.interval = Some(nanos(&value)?),
            (_, "wall") => self.wall_interval = Some(nanos(&value)?),
            _ => {}
        }
        Some(())
    }
}

/// Returns the further metric that a sample of wall time counts in, if its thread was not asleep.
pub(super) fn running_part(event: Value<'_>, metric: &Metric) -> Option<Metric> {
    let is_running = metric.name == WALL && event.text("state")? != "STATE_SLEEPING";
    is_running.then(|| Metric::sampled(RUNNING, metric.unit))
}

/// Weighs samples by their period in nanoseconds. If that is unknown, they are only counted.
fn timed(name: &str, period: Option<f64>, samples: f64) -> (Metric, Weight) {
    let (unit, value) = match period {
        Some(period) => (Unit::Nanoseconds, samples * period),
        None => (Unit::Count, samples),
    };
    (Metric::sampled(name, unit), Weight { value, samples })
}

/// Parses a positive period such as `20 ms`. A bare number is in nanoseconds already.
fn nanos(period: &str) -> Option<f64> {
    let (number, unit) = period.split_once(' ').unwrap_or((period, "ns"));
    let (_, factor) = parse_unit(unit);
    let nanos = number.parse::<f64>().ok()? * factor;
    (nanos > 0.0).then_some(nanos)
}
