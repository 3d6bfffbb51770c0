//! Saves a profile as a pprof file that needs no binary to be understood.
//!
//! Frames are saved by their names, and their addresses are left out. The tables of the message are
//! filled as their entries are first referred to: samples add locations, locations add functions,
//! and nearly everything adds strings. So they have to be written in that order.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::{IndexMap, IndexSet};
use prost::Message;

use super::{COMMENT_PREFIX, COUNT_SUFFIX, SAVED_VERSION, schema};
use crate::{Counting, FrameId, Profile, StackId, Thread, ThreadId};

/// Writes `profile` as gzipped pprof. Values are rounded to whole numbers, as pprof requires.
pub fn write(profile: &Profile, out: impl Write) -> io::Result<()> {
    let writer = Writer {
        profile,
        // The format requires the first string to be empty.
        strings: IndexSet::from([String::new()]),
        locations: IndexSet::new(),
        functions: IndexSet::new(),
    };

    let mut gzip = GzEncoder::new(out, Compression::default());
    gzip.write_all(&writer.into_message().encode_to_vec())?;
    gzip.finish()?.flush()
}

/// The tables of a message that is being built.
struct Writer<'a> {
    profile: &'a Profile,
    strings: IndexSet<String>,
    /// Each is a frame with those that were inlined into it, innermost first.
    locations: IndexSet<Vec<FrameId>>,
    functions: IndexSet<Function>,
}

/// What tells functions apart. The name and the file are positions among the strings.
#[derive(PartialEq, Eq, Hash)]
struct Function {
    name: u64,
    file: u64,
    start_line: i64,
}

impl Writer<'_> {
    fn into_message(mut self) -> schema::Profile {
        let profile = self.profile;
        let (sample_types, first_columns) = self.sample_types();
        let samples = self.samples(&first_columns, sample_types.len());
        let mappings = self.mappings();
        let locations = self.locations();
        let functions = self.functions();
        let comments = self.comments();
        let default_sample_type = self.text(&profile.metric(profile.default_metric).name);

        schema::Profile {
            sample_types,
            samples,
            mappings,
            locations,
            functions,
            strings: self.strings.into_iter().map(String::into_bytes).collect(),
            duration_nanos: (profile.capture.seconds.unwrap_or(0.0) * 1e9) as i64,
            period_type: None,
            period: 0,
            comments,
            default_sample_type,
        }
    }

    /// Returns the sample types, and the position of each metric's first one. A sampled metric has
    /// a second, for its number of samples.
    fn sample_types(&mut self) -> (Vec<schema::ValueType>, Vec<usize>) {
        let mut types = Vec::new();
        let mut first_columns = Vec::new();
        for (_, metric) in self.profile.metrics() {
            first_columns.push(types.len());
            types.push(self.value_type(&metric.name, &metric.unit.to_string()));
            if metric.counting == Counting::Sampled {
                types.push(self.value_type(&format!("{}{COUNT_SUFFIX}", metric.name), "count"));
            }
        }
        (types, first_columns)
    }

    fn value_type(&mut self, name: &str, unit: &str) -> schema::ValueType {
        schema::ValueType {
            name: self.text(name),
            unit: self.text(unit),
        }
    }

    /// Makes one sample for each stack of each thread, with its values in all metrics.
    fn samples(&mut self, first_columns: &[usize], column_count: usize) -> Vec<schema::Sample> {
        let profile = self.profile;
        let mut rows: IndexMap<(ThreadId, StackId), Vec<i64>> = IndexMap::new();
        for (key, weight) in profile.samples() {
            let values = rows
                .entry((key.thread, key.stack))
                .or_insert_with(|| vec![0; column_count]);
            let column = first_columns[key.metric.index()];
            values[column] = weight.value.round() as i64;
            if profile.metric(key.metric).counting == Counting::Sampled {
                values[column + 1] = weight.samples.round() as i64;
            }
        }

        rows.into_iter()
            .map(|((thread, stack), values)| schema::Sample {
                locations: self.location_ids(stack),
                values,
                labels: self.labels(profile.thread(thread)),
            })
            .collect()
    }

    /// Cuts a stack into locations, each of which ends at a frame that was not inlined.
    fn location_ids(&mut self, stack: StackId) -> Vec<u64> {
        let tree = &self.profile.tree;
        let frames: Vec<_> = tree.walk(stack).collect();
        frames
            .split_inclusive(|frame| !tree.frame(*frame).inlined)
            .map(|location| id_at(self.locations.insert_full(location.to_vec()).0))
            .collect()
    }

    /// Makes a label for each thing that is known about a thread.
    fn labels(&mut self, thread: &Thread) -> Vec<schema::Label> {
        let digits = |id: Option<u64>| id.map(|id| id.to_string()).unwrap_or_default();
        [
            ("thread", &thread.name),
            ("tid", &digits(thread.tid)),
            ("process", &thread.process),
            ("pid", &digits(thread.pid)),
        ]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| schema::Label {
            key: self.text(key),
            text: self.text(value),
            number: 0,
        })
        .collect()
    }

    fn mappings(&mut self) -> Vec<schema::Mapping> {
        let modules = self.profile.tree.modules();
        modules
            .map(|(id, module)| schema::Mapping {
                id: id_at(id.index()),
                path: self.text(&module.path),
                build_id: self.text(module.build_id.as_deref().unwrap_or_default()),
                // Without this, pprof would look for the binary, and might find another build.
                has_functions: true,
                ..schema::Mapping::default()
            })
            .collect()
    }

    fn locations(&mut self) -> Vec<schema::Location> {
        let tree = &self.profile.tree;
        let locations = std::mem::take(&mut self.locations).into_iter().enumerate();
        locations
            .map(|(position, frames)| {
                let module = tree.frame(frames[0]).module;
                let lines = frames.iter().filter_map(|frame| self.line(*frame));
                schema::Location {
                    id: id_at(position),
                    mapping: module.map_or(0, |module| id_at(module.index())),
                    address: 0,
                    lines: lines.collect(),
                }
            })
            .collect()
    }

    /// Makes the line of a frame, or returns `None` if the frame has no function.
    fn line(&mut self, frame: FrameId) -> Option<schema::Line> {
        let tree = &self.profile.tree;
        let frame = tree.frame(frame);
        let function = Function {
            name: self.text(tree.text(frame.function?)),
            file: self.text(frame.file.map_or("", |file| tree.text(file))),
            start_line: frame.start_line.unwrap_or(0).into(),
        };
        Some(schema::Line {
            function: id_at(self.functions.insert_full(function).0),
            line: frame.line.unwrap_or(0).into(),
        })
    }

    fn functions(&self) -> Vec<schema::Function> {
        let functions = self.functions.iter().enumerate();
        functions
            .map(|(position, function)| schema::Function {
                id: id_at(position),
                name: function.name,
                system_name: function.name,
                file: function.file,
                start_line: function.start_line,
            })
            .collect()
    }

    /// Saves what pprof has no field for. A fact that is unknown or does not apply is left out.
    fn comments(&mut self) -> Vec<u64> {
        let profile = self.profile;
        let capture = &profile.capture;
        let mut comments = Vec::new();
        let mut save = |key: &str, value: &str| {
            comments.push(self.text(&format!("{COMMENT_PREFIX}{key}={value}")));
        };

        save("version", &SAVED_VERSION.to_string());
        for (key, value) in [
            ("host", &capture.host),
            ("revision", &capture.revision),
            ("cpu", &capture.cpu),
        ] {
            if let Some(value) = value {
                save(key, value);
            }
        }
        if let Some(command) = &capture.command
            && let Ok(json) = serde_json::to_string(command)
        {
            save("command", &json);
        }
        if !capture.variables.is_empty()
            && let Ok(json) = serde_json::to_string(&capture.variables)
        {
            save("variables", &json);
        }

        if capture.lost_samples > 0 {
            save("lost", &capture.lost_samples.to_string());
        }
        if profile.is_cut_short() {
            save("truncated", "true");
        }
        if let Some(status) = profile.failed_with() {
            save("failed", &status.to_string());
        }

        for (_, metric) in profile.metrics() {
            if metric.counting == Counting::Exact {
                save("exact", &metric.name);
            }
        }
        comments
    }

    /// Returns the position of a text among the strings, to which it is added if it is new.
    fn text(&mut self, text: &str) -> u64 {
        // Looking first spares a copy of every text that is known.
        let position = match self.strings.get_index_of(text) {
            Some(position) => position,
            None => self.strings.insert_full(text.to_owned()).0,
        };
        position as u64
    }
}

/// Returns the id of the entry at a position of a table. Ids count from one, since zero means none.
fn id_at(position: usize) -> u64 {
    position as u64 + 1
}
