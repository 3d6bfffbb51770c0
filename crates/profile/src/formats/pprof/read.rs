//! Converts a pprof message to a profile.

use std::borrow::Cow;

use hotdiff_schema::{ReadWarning, Unit};
use prost::Message;
use rustc_hash::FxHashMap;

use super::{COMMENT_PREFIX, COUNT_SUFFIX, SAVED_VERSION, schema};
use crate::{
    Address, CallTree, Counting, Format, Frame, FrameId, Metric, MetricId, Module, Profile,
    ReadError, Thread, Weight, limits,
};

/// The format has no magic number. It starts with one of its own fields, and holds bytes that
/// text does not.
pub(super) fn recognizes(bytes: &[u8]) -> bool {
    let starts_with_field = matches!(
        bytes.first().map(|tag| (tag >> 3, tag & 7)),
        Some((1..=6 | 11 | 13, 2) | (7..=10 | 12..=15, 0))
    );
    starts_with_field
        && bytes
            .iter()
            .take(256)
            .any(|byte| matches!(byte, 1..=8 | 0x10))
}

pub(super) fn read(bytes: &[u8]) -> Result<Profile, ReadError> {
    let message = schema::Profile::decode(bytes).map_err(damaged)?;
    if message.sample_types.len() > limits::METRICS {
        return Err(ReadError::too_many(
            "the number of sample types",
            limits::METRICS,
        ));
    }
    let file = File {
        strings: message
            .strings
            .iter()
            .map(|text| String::from_utf8_lossy(text))
            .collect(),
        message: &message,
    };
    if !file.text(0)?.is_empty() || message.sample_types.is_empty() {
        return Err(damaged("it names no sample type"));
    }
    let mut profile = Profile::new(Format::PPROF);
    profile.capture.seconds =
        (message.duration_nanos > 0).then(|| message.duration_nanos as f64 / 1e9);
    file.read_comments(&mut profile)?;
    let columns = file.columns(&mut profile)?;
    let locations = file.locations(&mut profile.tree)?;
    let unknown = profile.tree.add_frame(Frame::default());
    for sample in &message.samples {
        if sample.values.len() != message.sample_types.len() {
            return Err(damaged(
                "a sample does not have one value for each sample type",
            ));
        }
        let (mut stack, mut depth) = (None, 0);
        for id in sample.locations.iter().rev() {
            let frames = locations
                .get(id)
                .ok_or_else(|| damaged("a sample names a location that is missing"))?;
            depth += frames.len();
            limits::check_depth(depth)?;
            stack = profile.tree.extend(stack, frames.iter().copied());
        }
        // pprof counts a sample without a stack in its total.
        let stack = stack.unwrap_or_else(|| profile.tree.push(None, unknown));
        let thread = profile.add_thread(file.thread(sample)?);
        for column in columns
            .iter()
            .filter(|column| sample.values[column.values] != 0)
        {
            let value = sample.values[column.values] as f64 * column.factor;
            let samples = column
                .counts
                .map_or(0.0, |(at, each)| (sample.values[at] as f64 / each).abs());
            profile.add_sample(column.metric, thread, stack, Weight { value, samples });
        }
    }
    profile.default_metric = file.default_metric(&columns, &profile)?;
    Ok(profile)
}

struct File<'a> {
    message: &'a schema::Profile,
    strings: Vec<Cow<'a, str>>,
}

struct Column {
    metric: MetricId,
    values: usize,
    factor: f64,
    /// The column that tells the number of samples, and how much of it makes one.
    counts: Option<(usize, f64)>,
}

impl File<'_> {
    fn text(&self, index: u64) -> Result<&str, ReadError> {
        let text = usize::try_from(index)
            .ok()
            .and_then(|index| self.strings.get(index));
        text.map(AsRef::as_ref)
            .ok_or_else(|| damaged("its string table is missing or too short"))
    }

    fn saved(&self, key: &str) -> impl Iterator<Item = &str> {
        let comments = self
            .message
            .comments
            .iter()
            .filter_map(|index| self.text(*index).ok());
        comments.filter_map(move |comment| {
            comment
                .strip_prefix(COMMENT_PREFIX)?
                .strip_prefix(key)?
                .strip_prefix('=')
        })
    }

    fn read_comments(&self, profile: &mut Profile) -> Result<(), ReadError> {
        if let Some(version) = self
            .saved("version")
            .find(|version| version.parse().is_ok_and(|it: u32| it > SAVED_VERSION))
        {
            return Err(ReadError::Unsupported {
                what: format!("a newer hotdiff saved this profile, in format version {version}"),
                advice: "upgrade hotdiff",
            });
        }
        let first = |key| self.saved(key).next().map(str::to_owned);
        let capture = &mut profile.capture;
        (capture.host, capture.cpu) = (first("host"), first("cpu"));
        capture.revision = first("revision");
        capture.command = first("command").and_then(|words| serde_json::from_str(&words).ok());
        let variables = first("variables").and_then(|all| serde_json::from_str(&all).ok());
        capture.variables = variables.unwrap_or_default();
        capture.lost_samples = first("lost")
            .and_then(|count| count.parse().ok())
            .unwrap_or(0);
        profile
            .warnings
            .extend(first("truncated").map(|_| ReadWarning::Truncated));
        let status = first("failed").and_then(|status| status.parse().ok());
        profile
            .warnings
            .extend(status.map(|status| ReadWarning::CommandFailed { status }));
        Ok(())
    }

    fn columns(&self, profile: &mut Profile) -> Result<Vec<Column>, ReadError> {
        let types = self
            .message
            .sample_types
            .iter()
            .map(|it| Ok((self.text(it.name)?, self.text(it.unit)?)));
        let types = types.collect::<Result<Vec<_>, ReadError>>()?;
        let is_ours = self.saved("version").next().is_some();
        let find = |wanted: &str| types.iter().position(|(name, _)| *name == wanted);
        let period = match &self.message.period_type {
            Some(kind) if self.message.period > 0 => {
                Some(crate::metric::parse_unit(self.text(kind.unit)?))
            }
            _ => None,
        };
        let period_nanos = period
            .filter(|(unit, _)| *unit == Unit::Nanoseconds)
            .map(|(_, factor)| factor * self.message.period as f64);
        let mut columns = Vec::new();
        for (at, (name, unit)) in types.iter().enumerate() {
            if is_ours && name.strip_suffix(COUNT_SUFFIX).and_then(find).is_some() {
                continue;
            }
            let (unit, factor) = crate::metric::parse_unit(unit);
            let is_timer = matches!(*name, "cpu" | "wall" | "samples" | "sample");
            let counts = match (unit, find("samples").or(find("sample")), period_nanos) {
                _ if is_ours => find(&format!("{name}{COUNT_SUFFIX}")).map(|counts| (counts, 1.0)),
                (Unit::Count, _, _) if is_timer => Some((at, 1.0)),
                (_, Some(counts), _) if is_timer || types.len() == 2 => Some((counts, 1.0)),
                (Unit::Nanoseconds, _, Some(period)) if is_timer => Some((at, period / factor)),
                _ => None,
            };
            let counting = match counts {
                Some(_) => Counting::Sampled,
                None if self.saved("exact").any(|exact| exact == *name) => Counting::Exact,
                None => Counting::Unknown,
            };
            let metric = profile.add_metric(Metric {
                name: (*name).to_owned(),
                unit,
                counting,
            });
            columns.push(Column {
                metric,
                values: at,
                factor,
                counts,
            });
        }
        Ok(columns)
    }

    /// The type that the file names, or else its last, as in pprof. Profilers that list every
    /// type they know leave some empty, and there CPU time is the one that was meant.
    fn default_metric(&self, columns: &[Column], profile: &Profile) -> Result<MetricId, ReadError> {
        let named = self.text(self.message.default_sample_type)?;
        let has_values = |metric: &MetricId| profile.samples_of(*metric).next().is_some();
        let named = profile.find_metric(named).filter(has_values);
        let last = columns
            .last()
            .map(|column| column.metric)
            .filter(has_values);
        let any = || {
            columns
                .iter()
                .rev()
                .map(|column| column.metric)
                .find(has_values)
        };
        Ok(named
            .or(last)
            .or(profile.find_metric("cpu").filter(has_values))
            .or_else(any)
            .unwrap_or_default())
    }

    /// The frames of each location, outermost first.
    fn locations(&self, tree: &mut CallTree) -> Result<FxHashMap<u64, Vec<FrameId>>, ReadError> {
        let mut mappings = FxHashMap::default();
        for mapping in &self.message.mappings {
            let (path, build_id) = (self.text(mapping.path)?, self.text(mapping.build_id)?);
            if !path.is_empty() || !build_id.is_empty() {
                let module = Module {
                    build_id: Some(build_id.to_lowercase()).filter(|id| !id.is_empty()),
                    code_offset: Some(mapping.file_offset),
                    ..Module::at_path(if path.is_empty() { build_id } else { path })
                };
                mappings.insert(mapping.id, (mapping, tree.add_module(module)));
            }
        }
        let functions: FxHashMap<_, _> = self
            .message
            .functions
            .iter()
            .map(|function| (function.id, function))
            .collect();
        let line_number = |line: i64| u32::try_from(line).ok().filter(|line| *line > 0);
        let mut locations = FxHashMap::default();
        for location in &self.message.locations {
            let mapping = mappings.get(&location.mapping);
            let module = mapping.map(|(_, module)| *module);
            let mut frames = Vec::new();
            for line in location
                .lines
                .iter()
                .rev()
                .filter(|line| line.function != 0)
            {
                let function = functions
                    .get(&line.function)
                    .ok_or_else(|| damaged("a location names a function that is missing"))?;
                let name = self.text(if function.name != 0 {
                    function.name
                } else {
                    function.system_name
                })?;
                let mut text = |text: &str| (!text.is_empty()).then(|| tree.add_text(text));
                frames.push(Frame {
                    function: text(name),
                    file: text(self.text(function.file)?),
                    line: line_number(line.line),
                    start_line: line_number(function.start_line),
                    inlined: !frames.is_empty(),
                    module,
                    address: None,
                });
            }
            if frames.is_empty() {
                let inside = |mapping: &schema::Mapping| {
                    location
                        .address
                        .checked_sub(mapping.start)?
                        .checked_add(mapping.file_offset)
                };
                let address = mapping
                    .filter(|(it, _)| !it.has_functions)
                    .and_then(|(it, _)| inside(it))
                    .map(Address::FileOffset);
                frames.push(Frame {
                    module,
                    address,
                    ..Frame::default()
                });
            }
            locations.insert(
                location.id,
                frames
                    .into_iter()
                    .map(|frame| tree.add_frame(frame))
                    .collect(),
            );
        }
        Ok(locations)
    }

    fn thread(&self, sample: &schema::Sample) -> Result<Thread, ReadError> {
        let mut thread = Thread::default();
        for label in &sample.labels {
            let text = self.text(label.text)?;
            let number = || text.parse().ok().or(u64::try_from(label.number).ok());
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

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::damaged(Format::PPROF, cause)
}
