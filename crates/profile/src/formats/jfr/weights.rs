//! Which events are samples, of which metric, and how much each weighs.

use hotdiff_schema::Unit;

use super::chunk::{Chunk, Value};
use crate::{Counting, Metric, Weight};

/// The part of `wall` in which a thread was on a processor.
pub(super) const RUNNING: &str = "running";

/// What async-profiler uses when its setting is 0, in nanoseconds.
const DEFAULT_INTERVAL: f64 = 1e7;
const DEFAULT_WALL_INTERVAL: f64 = 5e7;

/// Periods are in nanoseconds.
#[derive(Default)]
pub(super) struct Settings {
    java_period: Option<f64>,
    native_period: Option<f64>,
    /// async-profiler's `event`, `interval` and `wall`.
    event: Option<String>,
    interval: Option<f64>,
    wall_interval: Option<f64>,
    /// The JDK can record allocations in two ways at once, which must not be added.
    samples_allocations: bool,
}

impl Settings {
    pub fn update(&mut self, chunk: &Chunk<'_>) {
        for event in chunk.events() {
            match event.class.name.as_str() {
                "jdk.ObjectAllocationSample" => self.samples_allocations = true,
                "jdk.ActiveSetting" => _ = self.set(event, chunk),
                _ => {}
            }
        }
    }

    /// The first of these metrics that a recording has is its default.
    pub fn defaults(&self) -> impl Iterator<Item = &str> {
        let asked_for = self.event.as_deref().into_iter();
        ["cpu"]
            .into_iter()
            .chain(asked_for)
            .chain(["cpu-time", "wall", "alloc", "lock"])
    }

    fn set(&mut self, setting: Value<'_>, chunk: &Chunk<'_>) -> Option<()> {
        let class = chunk
            .class(setting.number("id")? as u64)
            .map_or("", |class| &class.name);
        let value = setting.text("value")?;
        let nanos = || {
            let (number, unit) = value.split_once(' ').unwrap_or((&value, "ns"));
            let nanos = number.parse::<f64>().ok()? * crate::metric::parse_unit(unit).1;
            (nanos > 0.0).then_some(nanos)
        };
        match (class, setting.text("name")?.as_str()) {
            ("jdk.ExecutionSample", "period") => self.java_period = Some(nanos()?),
            ("jdk.NativeMethodSample", "period") => self.native_period = Some(nanos()?),
            (_, "event") if !value.is_empty() => self.event = Some(value),
            (_, "interval") => self.interval = Some(nanos()?),
            (_, "wall") => self.wall_interval = Some(nanos()?),
            _ => {}
        }
        Some(())
    }

    pub fn weigh(&self, event: Value<'_>, chunk: &Chunk<'_>) -> Option<(Metric, Weight)> {
        let timer = |name, period: Option<f64>, samples: f64| {
            let unit = period.map_or(Unit::Count, |_| Unit::Nanoseconds);
            Some((
                Metric::sampled(name, unit),
                Weight {
                    value: samples * period.unwrap_or(1.0),
                    samples,
                },
            ))
        };
        let bytes = |name, field| {
            Some((
                Metric::sampled(name, Unit::Bytes),
                Weight::one(event.number(field)?),
            ))
        };
        // Waits are all recorded, not sampled, and one can outweigh thousands.
        let wait = |name: &str| {
            let metric = Metric {
                name: name.to_owned(),
                unit: Unit::Nanoseconds,
                counting: Counting::Unknown,
            };
            Some((metric, Weight::one(chunk.nanos(event.number("duration")?))))
        };
        let buffers = if self.samples_allocations {
            "alloc-tlab"
        } else {
            "alloc"
        };
        let wall = || {
            Some(
                self.wall_interval
                    .or(self.interval)
                    .unwrap_or(DEFAULT_WALL_INTERVAL),
            )
        };
        match event.class.name.as_str() {
            "jdk.ExecutionSample" => match self.event.as_deref() {
                None => timer("cpu", self.java_period.or(self.interval), 1.0),
                Some("wall") => timer("wall", wall(), 1.0),
                Some("cpu" | "cpu-clock" | "itimer" | "ctimer") => {
                    timer("cpu", self.interval.or(Some(DEFAULT_INTERVAL)), 1.0)
                }
                Some(counter) => timer(counter, None, 1.0),
            },
            "profiler.WallClockSample" => timer("wall", wall(), event.number("samples")?),
            "jdk.CPUTimeSample" => timer(
                "cpu-time",
                event
                    .number("samplingPeriod")
                    .map(|ticks| chunk.nanos(ticks)),
                1.0,
            ),
            "jdk.NativeMethodSample" => timer("native", self.native_period, 1.0),
            "jdk.ObjectAllocationSample" => bytes("alloc", "weight"),
            "jdk.ObjectAllocationInNewTLAB" => bytes(buffers, "tlabSize"),
            "jdk.ObjectAllocationOutsideTLAB" => bytes(buffers, "allocationSize"),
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
}

/// The further metric that a sample of wall time counts in, if its thread was not asleep.
pub(super) fn running_part(event: Value<'_>, metric: &Metric) -> Option<Metric> {
    let is_running = metric.name == "wall" && event.text("state")? != "STATE_SLEEPING";
    is_running.then(|| Metric::sampled(RUNNING, metric.unit))
}
