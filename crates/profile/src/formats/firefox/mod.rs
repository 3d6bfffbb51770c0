//! The Firefox Profiler's two formats: Gecko, as a browser records it, and processed, as the
//! profiler's web page and samply save it.

mod gecko;
mod processed;

use hotdiff_schema::Unit;
use serde::Deserialize;
use serde_json::Value;

use super::{Reader, Syntax, json};
use crate::input::Clock;
use crate::{
    Format, Metric, MetricId, Module, Profile, ReadError, StackId, ThreadId, TimeRange, Weight,
};

impl Format {
    /// The processed format, which the Firefox Profiler's web page and samply save.
    pub const FIREFOX: Self = Self {
        name: "Firefox Profiler",
        has_sample_times: true,
        sampler_runs_inside_program: true,
        may_need_binaries: true,
    };

    /// The raw format, which Firefox itself records.
    pub const GECKO: Self = Self {
        name: "Gecko",
        has_sample_times: true,
        sampler_runs_inside_program: true,
        may_need_binaries: true,
    };
}

pub(super) const READER: Reader = Reader {
    format: Format::FIREFOX,
    listed_as: "Firefox Profiler and samply",
    syntax: Syntax::Json {
        recognizes: |members| members.contains_key("threads") && members.contains_key("meta"),
        early_marks: &["preprocessedProfileVersion", "\"meta\"", "\"libs\""],
        read,
    },
};

/// Reads either format. Only the processed one states a `preprocessedProfileVersion`.
fn read(
    text: &str,
    members: &json::Members<'_>,
    time: Option<TimeRange>,
) -> Result<Profile, ReadError> {
    let meta = members.get("meta").map_or("", |meta| meta.get());
    let meta: Meta = json::parse(meta, Format::FIREFOX)?;
    match meta.preprocessed_profile_version {
        Some(version) => processed::read(text, version, &meta, time),
        None => gecko::read(text, &meta, time),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    version: Option<u32>,
    preprocessed_profile_version: Option<u32>,
    /// Milliseconds between samples.
    interval: Option<f64>,
    start_time: Option<f64>,
    sample_units: Option<SampleUnits>,
    #[serde(rename = "CPUName")]
    cpu_name: Option<String>,
}

#[derive(Deserialize)]
struct SampleUnits {
    #[serde(rename = "threadCPUDelta")]
    cpu: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lib {
    name: Option<String>,
    path: Option<String>,
    debug_path: Option<String>,
    breakpad_id: Option<String>,
    code_id: Option<String>,
    start: Option<f64>,
    end: Option<f64>,
    offset: Option<f64>,
}

impl Lib {
    fn module(&self) -> Module {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let id = |text| given(text).filter(|id| id.chars().any(|digit| digit != '0'));
        let path = given(&self.path).or(given(&self.name)).unwrap_or_default();
        Module {
            build_id: id(&self.code_id).map(|id| id.to_lowercase()),
            debug_id: id(&self.breakpad_id).map(|id| id.to_uppercase()),
            debug_path: given(&self.debug_path).filter(|debug_path| *debug_path != path),
            ..Module::at_path(&path)
        }
    }
}

/// A process or thread id, which is a number or a string.
fn id(value: &Value) -> Option<u64> {
    value
        .as_u64()
        .or_else(|| value.as_str()?.split('.').next()?.parse().ok())
}

/// The address that an unsymbolized frame is named for.
fn address_in(name: &str) -> Option<u64> {
    u64::from_str_radix(name.strip_prefix("0x")?, 16).ok()
}

/// One row of a thread's samples.
struct Tick {
    thread: ThreadId,
    stack: StackId,
    milliseconds: Option<f64>,
    /// How many samples it stands for.
    weight: f64,
    /// The thread's CPU time since its last sample, in the file's unit.
    cpu: Option<f64>,
}

/// Turns samples into time. These profilers sample a thread whether it runs or waits.
struct Timeline {
    profile: Profile,
    clock: Clock,
    time: MetricId,
    cpu: MetricId,
    interval_nanos: f64,
    /// `None` where CPU use is counted in cycles.
    cpu_nanos: Option<f64>,
}

impl Timeline {
    fn new(format: Format, meta: &Meta, clock: Clock) -> Result<Self, ReadError> {
        let interval = meta.interval.filter(|interval| *interval > 0.0);
        let interval = interval.ok_or_else(|| ReadError::damaged(format, "it has no interval"))?;
        let cpu_unit = meta
            .sample_units
            .as_ref()
            .and_then(|units| units.cpu.as_deref());
        // The unit is usually `µs`. Without it, the `cpu` metric would silently be empty.
        if cpu_unit.is_some_and(|unit| unit.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(ReadError::Unsupported {
                what: format!("the unit of CPU time in this {format} file is not valid UTF-8"),
                advice: "save the file as UTF-8",
            });
        }
        let cpu_unit = cpu_unit
            .map(crate::metric::parse_unit)
            .filter(|(unit, _)| *unit == Unit::Nanoseconds);
        let mut profile = Profile::new(format);
        profile.capture.cpu.clone_from(&meta.cpu_name);
        Ok(Self {
            time: profile.add_metric(Metric::sampled("time", Unit::Nanoseconds)),
            cpu: profile.add_metric(Metric::sampled("cpu", Unit::Nanoseconds)),
            interval_nanos: interval * 1e6,
            cpu_nanos: cpu_unit.map(|(_, factor)| factor),
            profile,
            clock,
        })
    }

    fn admits(&mut self, milliseconds: Option<f64>) -> Result<bool, ReadError> {
        self.clock
            .admits_optional(milliseconds.map(|time| time / 1e3), self.profile.format)
    }

    fn add(&mut self, tick: Tick) -> Result<(), ReadError> {
        if self.admits(tick.milliseconds)? {
            let samples = tick.weight.abs();
            let time = Weight {
                value: tick.weight * self.interval_nanos,
                samples,
            };
            self.profile
                .add_sample(self.time, tick.thread, tick.stack, time);
            let cpu = tick
                .cpu
                .zip(self.cpu_nanos)
                .map(|(delta, factor)| delta * factor);
            if let Some(value) = cpu.filter(|value| *value > 0.0) {
                let cpu = Weight {
                    value,
                    samples: samples.min(value / self.interval_nanos),
                };
                self.profile
                    .add_sample(self.cpu, tick.thread, tick.stack, cpu);
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Profile {
        self.profile.set_waiting_apart(self.time, self.cpu);
        self.profile.capture.seconds = self.clock.seconds();
        self.profile
    }
}
