//! Saves a profile as a pprof file that needs no binary to be understood.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::{IndexMap, IndexSet};
use prost::Message;

use super::{COMMENT_PREFIX, COUNT_SUFFIX, SAVED_VERSION, schema};
use crate::{Counting, FrameId, Profile, StackId, Thread, ThreadId};

/// Writes `profile` as gzipped pprof. Values are rounded to whole numbers, as pprof requires.
pub fn write(profile: &Profile, out: impl Write) -> io::Result<()> {
    let mut writer = Writer {
        profile,
        strings: IndexSet::from([String::new()]),
        locations: IndexSet::new(),
        functions: IndexSet::new(),
    };
    let mut gzip = GzEncoder::new(out, Compression::default());
    gzip.write_all(&writer.message().encode_to_vec())?;
    gzip.finish()?.flush()
}

struct Writer<'a> {
    profile: &'a Profile,
    strings: IndexSet<String>,
    /// A call frame with the frames inlined into it, innermost first.
    locations: IndexSet<Vec<FrameId>>,
    /// Name, file and first line.
    functions: IndexSet<(u64, u64, i64)>,
}

impl Writer<'_> {
    fn message(&mut self) -> schema::Profile {
        let profile = self.profile;
        let mut sample_types = Vec::new();
        let mut first_columns = Vec::new();
        for (_, metric) in profile.metrics() {
            first_columns.push(sample_types.len());
            sample_types.push(self.value_type(&metric.name, &metric.unit.to_string()));
            if metric.counting == Counting::Sampled {
                sample_types
                    .push(self.value_type(&format!("{}{COUNT_SUFFIX}", metric.name), "count"));
            }
        }
        let mut rows: IndexMap<(ThreadId, StackId), Vec<i64>> = IndexMap::new();
        for (key, weight) in profile.samples() {
            let values = rows
                .entry((key.thread, key.stack))
                .or_insert_with(|| vec![0; sample_types.len()]);
            let column = first_columns[key.metric.index()];
            values[column] = weight.value.round() as i64;
            if profile.metric(key.metric).counting == Counting::Sampled {
                values[column + 1] = weight.samples.round() as i64;
            }
        }
        let samples = (rows.into_iter())
            .map(|((thread, stack), values)| schema::Sample {
                locations: self.stack(stack),
                values,
                labels: self.labels(profile.thread(thread)),
            })
            .collect();
        schema::Profile {
            sample_types,
            samples,
            mappings: self.mappings(),
            locations: self.locations(),
            functions: (self.functions.iter().zip(1..))
                .map(|(&(name, file, start_line), id)| schema::Function {
                    id,
                    name,
                    system_name: name,
                    file,
                    start_line,
                })
                .collect(),
            duration_nanos: (profile.capture.seconds.unwrap_or(0.0) * 1e9) as i64,
            period_type: None,
            period: 0,
            comments: self.comments(),
            default_sample_type: self.text(&profile.metric(profile.default_metric).name),
            strings: self.strings.drain(..).map(String::into_bytes).collect(),
        }
    }

    fn text(&mut self, text: &str) -> u64 {
        self.strings
            .get_index_of(text)
            .unwrap_or_else(|| self.strings.insert_full(text.to_owned()).0) as u64
    }

    fn value_type(&mut self, name: &str, unit: &str) -> schema::ValueType {
        schema::ValueType {
            name: self.text(name),
            unit: self.text(unit),
        }
    }

    fn stack(&mut self, stack: StackId) -> Vec<u64> {
        let tree = &self.profile.tree;
        let frames: Vec<_> = tree.walk(stack).collect();
        let calls = frames.split_inclusive(|frame| !tree.frame(*frame).inlined);
        calls
            .map(|call| self.locations.insert_full(call.to_vec()).0 as u64 + 1)
            .collect()
    }

    fn labels(&mut self, thread: &Thread) -> Vec<schema::Label> {
        let id = |id: Option<u64>| id.map(|id| id.to_string()).unwrap_or_default();
        [
            ("thread", &thread.name),
            ("tid", &id(thread.tid)),
            ("process", &thread.process),
            ("pid", &id(thread.pid)),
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
        (self.profile.tree.modules().zip(1..))
            .map(|((_, module), id)| schema::Mapping {
                id,
                path: self.text(&module.path),
                build_id: self.text(module.build_id.as_deref().unwrap_or_default()),
                // Or pprof would look for the binary, and might find another build.
                has_functions: true,
                ..schema::Mapping::default()
            })
            .collect()
    }

    fn locations(&mut self) -> Vec<schema::Location> {
        let tree = &self.profile.tree;
        (std::mem::take(&mut self.locations).into_iter().zip(1..))
            .map(|(frames, id)| schema::Location {
                id,
                mapping: tree
                    .frame(frames[0])
                    .module
                    .map_or(0, |module| module.index() as u64 + 1),
                address: 0,
                lines: frames
                    .iter()
                    .filter_map(|frame| self.line(*frame))
                    .collect(),
            })
            .collect()
    }

    fn line(&mut self, frame: FrameId) -> Option<schema::Line> {
        let tree = &self.profile.tree;
        let frame = tree.frame(frame);
        let name = self.text(tree.text(frame.function?));
        let file = self.text(frame.file.map_or("", |file| tree.text(file)));
        let function = self
            .functions
            .insert_full((name, file, frame.start_line.unwrap_or(0).into()))
            .0;
        Some(schema::Line {
            function: function as u64 + 1,
            line: frame.line.unwrap_or(0).into(),
        })
    }

    fn comments(&mut self) -> Vec<u64> {
        let profile = self.profile;
        let capture = &profile.capture;
        let facts = [
            ("version", Some(SAVED_VERSION.to_string())),
            ("host", capture.host.clone()),
            ("revision", capture.revision.clone()),
            ("cpu", capture.cpu.clone()),
            (
                "command",
                capture
                    .command
                    .as_ref()
                    .and_then(|words| serde_json::to_string(words).ok()),
            ),
            (
                "variables",
                serde_json::to_string(&capture.variables)
                    .ok()
                    .filter(|_| !capture.variables.is_empty()),
            ),
            (
                "lost",
                (capture.lost_samples > 0).then(|| capture.lost_samples.to_string()),
            ),
            (
                "truncated",
                profile.is_cut_short().then(|| "true".to_owned()),
            ),
            (
                "failed",
                profile.failed_with().map(|status| status.to_string()),
            ),
        ];
        let exact = profile
            .metrics()
            .filter(|(_, metric)| metric.counting == Counting::Exact);
        (facts
            .into_iter()
            .chain(exact.map(|(_, metric)| ("exact", Some(metric.name.clone())))))
        .filter_map(|(key, value)| Some(self.text(&format!("{COMMENT_PREFIX}{key}={}", value?))))
        .collect()
    }
}
