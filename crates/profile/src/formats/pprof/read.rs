//! Converts a pprof message to a profile.
//!
//! Each sample type is a *column* of values, and becomes a metric. The format does not say how many
//! samples the profiler took to arrive at a value, though that decides how uncertain the value is.
//! Where it can be, the number is worked out from another column or from the sampling period.

use std::borrow::Cow;

use hotdiff_schema::{ReadWarning, Unit};
use prost::Message;
use rustc_hash::FxHashMap;

use super::{COMMENT_PREFIX, COUNT_SUFFIX, SAVED_VERSION, schema};
use crate::metric::parse_unit;
use crate::{
    Address, CallTree, Counting, Format, Frame, FrameId, Metric, MetricId, Module, ModuleId,
    Profile, ReadError, StackId, Thread, Weight, limits,
};

// A field of a protocol buffer starts with a tag: its number, above three bits for its wire type.
const WIRE_TYPE_BITS: u8 = 3;
const WIRE_TYPE_MASK: u8 = 0b111;
const VARINT: u8 = 0;
const LENGTH_DELIMITED: u8 = 2;

/// How many bytes at the start of a file are searched for one that text would not have.
const SEARCHED_FOR_BINARY: usize = 256;

/// A decoded message, with its strings as text.
struct File<'a> {
    message: &'a schema::Profile,
    strings: Vec<Cow<'a, str>>,
}

/// A sample type that becomes a metric.
struct Column {
    metric: MetricId,
    /// Its position among a sample's values.
    position: usize,
    /// What converts its values to the metric's unit.
    factor: f64,
    counts: Option<Counts>,
}

/// Where the number of samples behind a column's value is found.
#[derive(Clone, Copy)]
struct Counts {
    /// The position of the value that tells it, which may be the column's own.
    position: usize,
    /// How much of that value makes one sample.
    per_sample: f64,
}

/// The frames of each location by its id, outermost first.
type Locations = FxHashMap<u64, Vec<FrameId>>;

/// The format has no magic number, so this looks for one of its fields at the start. Text can start
/// with the same byte, so the file must also hold a byte that text does not.
pub(super) fn recognizes(bytes: &[u8]) -> bool {
    let number_and_type = |tag: &u8| (tag >> WIRE_TYPE_BITS, tag & WIRE_TYPE_MASK);
    let starts_with_field = matches!(
        bytes.first().map(number_and_type),
        Some((1..=6 | 11 | 13, LENGTH_DELIMITED) | (7..=10 | 12..=15, VARINT))
    );

    // These are small ids and lengths, and the tags of integers in fields 1 and 2.
    let mut start = bytes.iter().take(SEARCHED_FOR_BINARY);
    starts_with_field && start.any(|byte| matches!(byte, 0x01..=0x08 | 0x10))
}

pub(super) fn read(bytes: &[u8]) -> Result<Profile, ReadError> {
    let message = schema::Profile::decode(bytes).map_err(damaged)?;
    let file = File::new(&message)?;
    file.check_version()?;

    let mut profile = Profile::new(Format::PPROF);
    file.read_capture(&mut profile);
    let columns = file.columns(&mut profile)?;
    let locations = file.locations(&mut profile.tree)?;

    let unknown = profile.tree.add_frame(Frame::default());
    for sample in &message.samples {
        if sample.values.len() != message.sample_types.len() {
            return Err(damaged(
                "a sample does not have one value for each sample type",
            ));
        }

        // pprof counts a sample without a stack in its total.
        let stack = stack_of(sample, &locations, &mut profile.tree)?
            .unwrap_or_else(|| profile.tree.push(None, unknown));
        let thread = profile.add_thread(file.thread(sample)?);
        for column in &columns {
            if let Some(weight) = column.weight(&sample.values) {
                profile.add_sample(column.metric, thread, stack, weight);
            }
        }
    }

    profile.default_metric = file.default_metric(&columns, &profile)?;
    Ok(profile)
}

impl<'a> File<'a> {
    fn new(message: &'a schema::Profile) -> Result<Self, ReadError> {
        if message.sample_types.len() > limits::METRICS {
            return Err(ReadError::too_many(
                "the number of sample types",
                limits::METRICS,
            ));
        }

        let strings = message.strings.iter();
        let file = Self {
            message,
            strings: strings.map(|text| String::from_utf8_lossy(text)).collect(),
        };
        // Other protocol buffers can decode without an error, but are unlikely to pass this.
        if !file.text(0)?.is_empty() || message.sample_types.is_empty() {
            return Err(damaged("it names no sample type"));
        }
        Ok(file)
    }

    fn text(&self, index: u64) -> Result<&str, ReadError> {
        usize::try_from(index)
            .ok()
            .and_then(|index| self.strings.get(index))
            .map(AsRef::as_ref)
            .ok_or_else(|| damaged("its string table is missing or too short"))
    }

    /// Lists the values that hotdiff saved in comments under this key.
    fn saved(&self, key: &str) -> impl Iterator<Item = &str> {
        self.message.comments.iter().filter_map(move |index| {
            let comment = self.text(*index).ok()?;
            comment
                .strip_prefix(COMMENT_PREFIX)?
                .strip_prefix(key)?
                .strip_prefix('=')
        })
    }

    fn check_version(&self) -> Result<(), ReadError> {
        let is_newer = |text: &&str| text.parse().is_ok_and(|number: u32| number > SAVED_VERSION);
        match self.saved("version").find(is_newer) {
            Some(version) => Err(ReadError::Unsupported {
                what: format!("a newer hotdiff saved this profile, in format version {version}"),
                advice: "upgrade hotdiff",
            }),
            None => Ok(()),
        }
    }

    /// Fills in how the profile was recorded, and the warnings that it was saved with.
    fn read_capture(&self, profile: &mut Profile) {
        let first = |key| self.saved(key).next();
        let nanos = self.message.duration_nanos;

        let capture = &mut profile.capture;
        capture.seconds = (nanos > 0).then(|| nanos as f64 / 1e9);
        capture.host = first("host").map(str::to_owned);
        capture.cpu = first("cpu").map(str::to_owned);
        capture.revision = first("revision").map(str::to_owned);
        capture.command = first("command").and_then(|json| serde_json::from_str(json).ok());
        capture.variables = first("variables")
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        capture.lost_samples = first("lost")
            .and_then(|count| count.parse().ok())
            .unwrap_or(0);

        if first("truncated").is_some() {
            profile.warnings.push(ReadWarning::Truncated);
        }
        if let Some(status) = first("failed").and_then(|status| status.parse().ok()) {
            profile.warnings.push(ReadWarning::CommandFailed { status });
        }
    }

    /// Adds a metric for each sample type, except those in which hotdiff saved another's counts.
    fn columns(&self, profile: &mut Profile) -> Result<Vec<Column>, ReadError> {
        let mut types = Vec::new();
        for sample_type in &self.message.sample_types {
            types.push((self.text(sample_type.name)?, self.text(sample_type.unit)?));
        }
        let period_nanos = self.period_nanos()?;
        let is_ours = self.saved("version").next().is_some();

        let find = |wanted: &str| types.iter().position(|(name, _)| *name == wanted);
        let mut columns = Vec::new();
        for (position, &(name, unit)) in types.iter().enumerate() {
            if is_ours && name.strip_suffix(COUNT_SUFFIX).and_then(find).is_some() {
                continue;
            }

            let (unit, factor) = parse_unit(unit);
            let is_timer = matches!(name, "cpu" | "wall" | "samples" | "sample");
            let counts = if is_ours {
                find(&format!("{name}{COUNT_SUFFIX}")).map(Counts::given_at)
            } else if is_timer && unit == Unit::Count {
                Some(Counts::given_at(position))
            } else if let Some(samples) = find("samples").or(find("sample"))
                // With only one other column, there is no doubt what the samples are of.
                && (is_timer || types.len() == 2)
            {
                Some(Counts::given_at(samples))
            } else if is_timer && unit == Unit::Nanoseconds {
                period_nanos.map(|period| Counts {
                    position,
                    per_sample: period / factor,
                })
            } else {
                None
            };

            let counting = match counts {
                Some(_) => Counting::Sampled,
                None if self.saved("exact").any(|exact| exact == name) => Counting::Exact,
                None => Counting::Unknown,
            };
            let metric = profile.add_metric(Metric {
                name: name.to_owned(),
                unit,
                counting,
            });
            columns.push(Column {
                metric,
                position,
                factor,
                counts,
            });
        }
        Ok(columns)
    }

    /// Returns the sampling period, if the file gives one and it is a time.
    fn period_nanos(&self) -> Result<Option<f64>, ReadError> {
        let period = self.message.period;
        let Some(period_type) = self.message.period_type.as_ref().filter(|_| period > 0) else {
            return Ok(None);
        };
        let (unit, factor) = parse_unit(self.text(period_type.unit)?);
        Ok((unit == Unit::Nanoseconds).then_some(factor * period as f64))
    }

    /// Chooses the type that the file names, or else its last, as pprof does. Profilers that list
    /// every type they know leave some empty, and there CPU time is the one that was meant.
    fn default_metric(&self, columns: &[Column], profile: &Profile) -> Result<MetricId, ReadError> {
        let named = profile.find_metric(self.text(self.message.default_sample_type)?);
        let last = columns.last().map(|column| column.metric);
        let chosen = [named, last, profile.find_metric("cpu")]
            .into_iter()
            .flatten()
            .chain(columns.iter().rev().map(|column| column.metric))
            .find(|metric| profile.samples_of(*metric).next().is_some());
        Ok(chosen.unwrap_or_default())
    }

    /// Adds the frames of every location to `tree`. Each location gets at least one.
    fn locations(&self, tree: &mut CallTree) -> Result<Locations, ReadError> {
        let mappings = self.mappings(tree)?;
        let functions: FxHashMap<_, _> = self
            .message
            .functions
            .iter()
            .map(|function| (function.id, function))
            .collect();

        let mut locations = Locations::default();
        for location in &self.message.locations {
            let (mapping, module) = mappings.get(&location.mapping).copied().unzip();

            let mut frames = Vec::new();
            let lines = location.lines.iter().rev();
            for line in lines.filter(|line| line.function != 0) {
                let function = functions
                    .get(&line.function)
                    .ok_or_else(|| damaged("a location names a function that is missing"))?;
                frames.push(Frame {
                    line: line_number(line.line),
                    inlined: !frames.is_empty(),
                    module,
                    ..self.frame_of(function, tree)?
                });
            }
            if frames.is_empty() {
                frames.push(Frame {
                    module,
                    address: mapping.and_then(|mapping| address_to_look_up(location, mapping)),
                    ..Frame::default()
                });
            }

            let frames = frames.into_iter().map(|frame| tree.add_frame(frame));
            locations.insert(location.id, frames.collect());
        }
        Ok(locations)
    }

    /// Adds a module for each mapping that has a path or a build id, and returns those by their id.
    fn mappings(
        &self,
        tree: &mut CallTree,
    ) -> Result<FxHashMap<u64, (&'a schema::Mapping, ModuleId)>, ReadError> {
        let mut mappings = FxHashMap::default();
        for mapping in &self.message.mappings {
            let (path, build_id) = (self.text(mapping.path)?, self.text(mapping.build_id)?);
            if path.is_empty() && build_id.is_empty() {
                continue;
            }

            let module = Module {
                build_id: (!build_id.is_empty()).then(|| build_id.to_lowercase()),
                code_offset: Some(mapping.file_offset),
                ..Module::at_path(if path.is_empty() { build_id } else { path })
            };
            mappings.insert(mapping.id, (mapping, tree.add_module(module)));
        }
        Ok(mappings)
    }

    /// Makes a frame with a function's name, file and first line.
    fn frame_of(
        &self,
        function: &schema::Function,
        tree: &mut CallTree,
    ) -> Result<Frame, ReadError> {
        let name = match function.name {
            0 => function.system_name,
            name => name,
        };
        let mut add_text = |text: &str| (!text.is_empty()).then(|| tree.add_text(text));
        Ok(Frame {
            function: add_text(self.text(name)?),
            file: add_text(self.text(function.file)?),
            start_line: line_number(function.start_line),
            ..Frame::default()
        })
    }

    /// Finds a sample's thread in its labels. Profilers do not agree on the keys, nor on whether an
    /// id is a text or a number.
    fn thread(&self, sample: &schema::Sample) -> Result<Thread, ReadError> {
        let mut thread = Thread::default();
        for label in &sample.labels {
            let text = self.text(label.text)?;
            let number = || match text {
                "" => u64::try_from(label.number).ok(),
                text => text.parse().ok(),
            };
            match self.text(label.key)? {
                "thread" | "thread name" | "thread_name" | "thread.name" => {
                    thread.name = text.to_owned()
                }
                "tid" | "thread id" | "thread_id" | "thread.id" => thread.tid = number(),
                "process" | "comm" => thread.process = text.to_owned(),
                "pid" => thread.pid = number(),
                _ => {}
            }
        }
        Ok(thread)
    }
}

impl Column {
    /// Returns the weight that a sample with these values has in the column, unless that is zero.
    fn weight(&self, values: &[i64]) -> Option<Weight> {
        let value = values[self.position];
        (value != 0).then(|| Weight {
            value: value as f64 * self.factor,
            // A profile that is the difference of two others has negative values.
            samples: self.counts.map_or(0.0, |counts| {
                (values[counts.position] as f64 / counts.per_sample).abs()
            }),
        })
    }
}

impl Counts {
    /// Refers to a value that is itself the number of samples.
    fn given_at(position: usize) -> Self {
        Self {
            position,
            per_sample: 1.0,
        }
    }
}

/// Adds a sample's stack to `tree`. Returns `None` if the sample has no locations.
fn stack_of(
    sample: &schema::Sample,
    locations: &Locations,
    tree: &mut CallTree,
) -> Result<Option<StackId>, ReadError> {
    let mut stack = None;
    let mut depth = 0;
    for id in sample.locations.iter().rev() {
        let frames = locations
            .get(id)
            .ok_or_else(|| damaged("a sample names a location that is missing"))?;
        depth += frames.len();
        limits::check_depth(depth)?;
        stack = tree.extend(stack, frames.iter().copied());
    }
    Ok(stack)
}

/// Returns where in its binary a location without a function is, so that it can be named later. If
/// the mapping's functions have been looked up already, that is not tried again.
fn address_to_look_up(location: &schema::Location, mapping: &schema::Mapping) -> Option<Address> {
    if mapping.has_functions {
        return None;
    }
    let from_start = location.address.checked_sub(mapping.start)?;
    let offset = from_start.checked_add(mapping.file_offset)?;
    Some(Address::FileOffset(offset))
}

/// Lines count from one, and zero means that the line is unknown.
fn line_number(line: i64) -> Option<u32> {
    u32::try_from(line).ok().filter(|line| *line > 0)
}

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::damaged(Format::PPROF, cause)
}
