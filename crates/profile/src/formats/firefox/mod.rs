//! Reads the Firefox Profiler's two formats: Gecko, as a browser records it, and processed, as the
//! profiler's web page and samply save it.
//!
//! Both are JSON with tables that refer to each other by row. A sample names a stack. A stack names
//! its innermost frame and its *prefix*, the stack that called it, which comes earlier in the same
//! table. Times are in milliseconds. This module has what the two readers share.

mod gecko;
mod processed;

use hotdiff_schema::Unit;
use serde::Deserialize;
use serde_json::Value;

use super::{Reader, Syntax, json};
use crate::input::Clock;
use crate::metric::parse_unit;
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

const MILLISECONDS_PER_SECOND: f64 = 1e3;
const NANOSECONDS_PER_MILLISECOND: f64 = 1e6;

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

/// What a file, or one process of a Gecko file, says about its recording.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    /// The version of the Gecko format.
    version: Option<u32>,
    preprocessed_profile_version: Option<u32>,
    /// The time between samples.
    interval: Option<f64>,
    /// The moment that the times of samples count from.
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

/// An executable or a shared library.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lib {
    name: Option<String>,
    path: Option<String>,
    debug_path: Option<String>,
    breakpad_id: Option<String>,
    /// The id of the binary itself, which for ELF is its build id.
    code_id: Option<String>,
    /// Where it was mapped in memory. Only the Gecko reader needs this, `end` and `offset`.
    start: Option<f64>,
    end: Option<f64>,
    /// How far into the library the mapping starts.
    offset: Option<f64>,
}

impl Meta {
    /// Returns the factor that converts a sample's CPU use to nanoseconds, if that is a time.
    fn nanos_per_cpu_unit(&self, format: Format) -> Result<Option<f64>, ReadError> {
        let units = self.sample_units.as_ref();
        let Some(name) = units.and_then(|units| units.cpu.as_deref()) else {
            return Ok(None);
        };

        // The unit is usually `µs`. Without it, the `cpu` metric would silently be empty.
        if name.contains(char::REPLACEMENT_CHARACTER) {
            return Err(ReadError::Unsupported {
                what: format!("the unit of CPU time in this {format} file is not valid UTF-8"),
                advice: "save the file as UTF-8",
            });
        }

        let (unit, factor) = parse_unit(name);
        Ok((unit == Unit::Nanoseconds).then_some(factor))
    }
}

impl Lib {
    fn module(&self) -> Module {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        // An id of only zeros identifies nothing.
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

/// Parses a process or thread id. It is a number, or a string such as `"12"` or `"12.1"`.
fn parse_id(value: &Value) -> Option<u64> {
    value
        .as_u64()
        .or_else(|| value.as_str()?.split('.').next()?.parse().ok())
}

/// Returns the address in a name like `0x7f12`, which a frame has until it is symbolized.
fn address_in(name: &str) -> Option<u64> {
    u64::from_str_radix(name.strip_prefix("0x")?, 16).ok()
}

/// Converts a cell of a table to an index. A negative number means that there is none.
fn as_index(number: f64) -> Option<usize> {
    (number >= 0.0).then_some(number as usize)
}

/// One row of a thread's samples.
struct Sample {
    thread: ThreadId,
    stack: StackId,
    milliseconds: Option<f64>,
    /// How many samples it stands for.
    weight: f64,
    /// The thread's CPU time since its last sample, in the file's unit.
    cpu: Option<f64>,
}

/// Builds a profile from samples.
///
/// These profilers sample a thread whether it runs or waits. So each sample adds an interval to
/// the metric `time`, and only the CPU time that it states to the metric `cpu`.
struct Timeline {
    profile: Profile,
    clock: Clock,
    time: MetricId,
    cpu: MetricId,
    interval_nanos: f64,
    /// This is `None` if the file has no CPU use, or counts it in cycles.
    nanos_per_cpu_unit: Option<f64>,
}

impl Timeline {
    /// Starts an empty profile. `range` counts from the earliest sample of any thread, whose time
    /// is `start_milliseconds`.
    fn new(
        format: Format,
        meta: &Meta,
        range: Option<TimeRange>,
        start_milliseconds: Option<f64>,
    ) -> Result<Self, ReadError> {
        let interval = meta.interval.filter(|interval| *interval > 0.0);
        let interval = interval.ok_or_else(|| ReadError::damaged(format, "it has no interval"))?;
        let nanos_per_cpu_unit = meta.nanos_per_cpu_unit(format)?;

        let mut profile = Profile::new(format);
        profile.capture.cpu.clone_from(&meta.cpu_name);
        Ok(Self {
            time: profile.add_metric(Metric::sampled("time", Unit::Nanoseconds)),
            cpu: profile.add_metric(Metric::sampled("cpu", Unit::Nanoseconds)),
            interval_nanos: interval * NANOSECONDS_PER_MILLISECOND,
            nanos_per_cpu_unit,
            profile,
            clock: Clock::new(range, start_milliseconds.map(to_seconds)),
        })
    }

    /// Tells whether a sample at this time is wanted.
    fn admits(&mut self, milliseconds: Option<f64>) -> Result<bool, ReadError> {
        self.clock
            .admits_optional(milliseconds.map(to_seconds), self.profile.format)
    }

    /// Adds a sample to both metrics, if it is wanted.
    fn add(&mut self, sample: Sample) -> Result<(), ReadError> {
        if !self.admits(sample.milliseconds)? {
            return Ok(());
        }
        let Sample { thread, stack, .. } = sample;

        let samples = sample.weight.abs();
        let time = Weight {
            value: sample.weight * self.interval_nanos,
            samples,
        };
        self.profile.add_sample(self.time, thread, stack, time);

        let cpu_nanos = sample
            .cpu
            .zip(self.nanos_per_cpu_unit)
            .map(|(delta, factor)| delta * factor);
        if let Some(value) = cpu_nanos.filter(|nanos| *nanos > 0.0) {
            // A thread that ran for a part of the interval counts as that part of a sample.
            let cpu = Weight {
                value,
                samples: samples.min(value / self.interval_nanos),
            };
            self.profile.add_sample(self.cpu, thread, stack, cpu);
        }
        Ok(())
    }

    fn finish(mut self) -> Profile {
        self.profile.set_waiting_apart(self.time, self.cpu);
        self.profile.capture.seconds = self.clock.seconds();
        self.profile
    }
}

fn to_seconds(milliseconds: f64) -> f64 {
    milliseconds / MILLISECONDS_PER_SECOND
}
