//! The processed format: tables stored by column.
//!
//! Its versions differ in which tables a thread has and which all threads share, and in how a
//! column says "none". The reader goes by what is there, and by the version only to refuse one
//! that could mean something else by it.

use std::ops::RangeInclusive;

use hotdiff_schema::Unit;
use serde::Deserialize;
use serde_json::Value;

use super::{Lib, Meta, Tick, Timeline, address_in, id};
use crate::formats::json::{self, line_number};
use crate::input::Clock;
use crate::{
    Address, CallTree, Counting, Format, Frame, Metric, Profile, ReadError, StackId, Thread,
    ThreadId, TimeRange, Weight,
};

const VERSIONS: RangeInclusive<u32> = 24..=75;

/// From version 71, bits of a `flags` column say which other columns of a row hold a value.
const FRAME_IS_INLINED: usize = 1;
const FRAME_HAS_ADDRESS: usize = 1 << 1;
const FRAME_HAS_LINE: usize = 1 << 4;
const FUNCTION_HAS_RESOURCE: usize = 1 << 2;
const FUNCTION_HAS_SOURCE: usize = 1 << 3;
const FUNCTION_HAS_LINE: usize = 1 << 4;

pub(super) fn read(
    text: &str,
    version: u32,
    meta: &Meta,
    time: Option<TimeRange>,
) -> Result<Profile, ReadError> {
    if !VERSIONS.contains(&version) {
        return Err(ReadError::Unsupported {
            what: format!(
                "this is version {version} of the Firefox Profiler's format, and hotdiff \
                 reads {} to {}",
                VERSIONS.start(),
                VERSIONS.end()
            ),
            advice: if version < *VERSIONS.start() {
                "open it in the Firefox Profiler and save it again"
            } else {
                "upgrade hotdiff"
            },
        });
    }
    let file: File = json::parse(text, Format::FIREFOX)?;
    let first_time = |thread: &Part| thread.samples.times().next().flatten();
    let start = file.threads.iter().filter_map(first_time).reduce(f64::min);
    let clock = Clock::new(time, start.map(|milliseconds| milliseconds / 1e3));
    let mut timeline = Timeline::new(Format::FIREFOX, meta, clock)?;
    let shared = file.stacks(&file.shared, &mut timeline.profile.tree)?;
    for part in &file.threads {
        let own = file.stacks(part, &mut timeline.profile.tree)?;
        let stacks = if own.is_empty() { &shared } else { &own };
        let thread = timeline.profile.add_thread(Thread {
            name: part.name.clone().unwrap_or_default(),
            tid: id(&part.tid),
            process: part.process_name.clone().unwrap_or_default(),
            pid: id(&part.pid),
        });
        for (name, table) in [
            ("bytes", &part.samples),
            ("js-allocations", &part.js_allocations),
            ("native-allocations", &part.native_allocations),
        ] {
            add_samples(&mut timeline, thread, stacks, table, name)?;
        }
    }
    Ok(timeline.finish())
}

/// `name` is the metric, should the table weigh its samples in bytes.
fn add_samples(
    timeline: &mut Timeline,
    thread: ThreadId,
    stacks: &[StackId],
    table: &Samples,
    name: &str,
) -> Result<(), ReadError> {
    let summed = |name: &str, unit| Metric {
        name: name.into(),
        unit,
        counting: Counting::Unknown,
    };
    let weighed = match table.weight_type.as_deref() {
        None | Some("samples") if name == "bytes" => None,
        Some("tracing-ms") => Some((summed("traced", Unit::Nanoseconds), 1e6)),
        None | Some("bytes") => Some((summed(name, Unit::Bytes), 1.0)),
        Some(other) => return Err(damaged(format!("its weights are of the kind `{other}`"))),
    };
    for (row, milliseconds) in table.times().enumerate() {
        let Some(stack) = table.stack.index(row) else {
            continue;
        };
        let stack = *stacks
            .get(stack)
            .ok_or_else(|| damaged("a sample's stack is missing"))?;
        let weight = table.weight.number(row).unwrap_or(1.0);
        match &weighed {
            None => {
                let cpu = table.cpu.number(row);
                timeline.add(Tick {
                    thread,
                    stack,
                    milliseconds,
                    weight,
                    cpu,
                })?;
            }
            Some((metric, factor)) if timeline.admits(milliseconds)? => {
                let metric = timeline.profile.add_metric(metric.clone());
                timeline
                    .profile
                    .add_sample(metric, thread, stack, Weight::one(weight * factor));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    libs: Vec<Lib>,
    #[serde(default)]
    shared: Part,
    threads: Vec<Part>,
}

/// A thread, or what all threads share.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part {
    name: Option<String>,
    process_name: Option<String>,
    pid: Value,
    tid: Value,
    libs: Option<Vec<Lib>>,
    string_array: Option<Vec<String>>,
    stack_table: Table,
    frame_table: Table,
    func_table: Table,
    resource_table: Table,
    sources: Table,
    samples: Samples,
    js_allocations: Samples,
    native_allocations: Samples,
}

/// The columns of every table but the samples. Each table has a few of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Table {
    flags: Column,
    frame: Column,
    prefix: Column,
    prefix_offset: Column,
    func: Column,
    address: Column,
    inline_depth: Column,
    line: Column,
    lib: Column,
    name: Column,
    resource: Column,
    #[serde(alias = "filename")]
    file_name: Column,
    source: Column,
    line_number: Column,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Samples {
    stack: Column,
    time: Column,
    time_deltas: Column,
    #[serde(alias = "duration")]
    weight: Column,
    weight_type: Option<String>,
    #[serde(rename = "threadCPUDelta")]
    cpu: Column,
}

#[derive(Default, Deserialize)]
struct Column(Option<Vec<Option<f64>>>);

impl File {
    /// The stack of each row of a part's stack table.
    fn stacks(&self, part: &Part, tree: &mut CallTree) -> Result<Vec<StackId>, ReadError> {
        let libs = part.libs.as_ref().unwrap_or(&self.libs);
        let mut modules = vec![None; libs.len()];
        let mut frames = Vec::new();
        for row in 0..part.frame_table.func.len() {
            let (mut frame, lib) = self.frame(part, row, tree)?;
            if let Some(lib) = lib.filter(|lib| *lib < libs.len()) {
                let module =
                    modules[lib].get_or_insert_with(|| tree.add_module(libs[lib].module()));
                frame.module = Some(*module);
            }
            frames.push(tree.add_frame(frame));
        }
        let table = &part.stack_table;
        if table.frame.len() != table.prefix.len().max(table.prefix_offset.len()) {
            return Err(damaged("the columns of a stack table differ in length"));
        }
        let mut stacks = Vec::new();
        for row in 0..table.frame.len() {
            let prefix = match table.prefix_offset.index(row) {
                Some(0) => None,
                Some(offset) => Some(row.wrapping_sub(offset)),
                None => table.prefix.index(row),
            };
            let parent = prefix.map(|prefix| {
                stacks
                    .get(prefix)
                    .copied()
                    .ok_or_else(|| damaged("a stack precedes its caller"))
            });
            let frame = table.frame.index(row).and_then(|frame| frames.get(frame));
            let frame = frame.ok_or_else(|| damaged("a stack's frame is missing"))?;
            stacks.push(tree.push(parent.transpose()?, *frame));
        }
        Ok(stacks)
    }

    /// A row of the frame table, and the index of its library.
    fn frame(
        &self,
        part: &Part,
        row: usize,
        tree: &mut CallTree,
    ) -> Result<(Frame, Option<usize>), ReadError> {
        let (frames, functions) = (&part.frame_table, &part.func_table);
        let strings = part
            .string_array
            .as_ref()
            .or(self.shared.string_array.as_ref());
        let text = |index: Option<usize>| strings?.get(index?);
        let function = frames.func.index(row).unwrap_or(usize::MAX);
        let name = text(functions.name.index(function))
            .ok_or_else(|| damaged("a frame's function or its name is missing"))?;
        let of_frame = |column, flag| frames.flagged(column, row, flag);
        let of_function = |column, flag| functions.flagged(column, function, flag);

        let address = of_frame(&frames.address, FRAME_HAS_ADDRESS);
        let lib = of_frame(&frames.lib, FRAME_HAS_ADDRESS).or_else(|| {
            part.resource_table
                .lib
                .index(of_function(&functions.resource, FUNCTION_HAS_RESOURCE)?)
        });
        if address_in(name).is_some() {
            let address = address.map(|address| Address::Relative(address as u64));
            return Ok((
                Frame {
                    address,
                    ..Frame::default()
                },
                lib,
            ));
        }
        let source = of_function(&functions.source, FUNCTION_HAS_SOURCE);
        let file = match source {
            Some(source) => self.shared.sources.file_name.index(source),
            None => functions.file_name.index(function),
        };
        let line = |number: Option<usize>| line_number(number? as f64);
        let start_line = line(of_function(&functions.line_number, FUNCTION_HAS_LINE));
        let frame = Frame {
            function: Some(tree.add_text(name)),
            file: text(file).map(|file| tree.add_text(&source_path(file))),
            // Firefox repeats the first line of a script's function where it knows no better.
            line: line(of_frame(&frames.line, FRAME_HAS_LINE))
                .filter(|line| address.is_some() || Some(*line) != start_line),
            start_line,
            inlined: frames
                .inline_depth
                .index(row)
                .is_some_and(|depth| depth > 0)
                || frames
                    .flags
                    .index(row)
                    .is_some_and(|flags| flags & FRAME_IS_INLINED != 0),
            ..Frame::default()
        };
        Ok((frame, lib))
    }
}

impl Table {
    fn flagged(&self, column: &Column, row: usize, flag: usize) -> Option<usize> {
        column
            .index(row)
            .filter(|_| self.flags.index(row).is_none_or(|flags| flags & flag != 0))
    }
}

impl Samples {
    /// The time of each row, in milliseconds.
    fn times(&self) -> impl Iterator<Item = Option<f64>> {
        (0..self.stack.len()).scan(0.0, |sum, row| {
            let delta = self.time_deltas.number(row);
            *sum += delta.unwrap_or(0.0);
            Some(self.time.number(row).or(delta.and(Some(*sum))))
        })
    }
}

impl Column {
    fn len(&self) -> usize {
        self.0.as_ref().map_or(0, Vec::len)
    }

    fn number(&self, row: usize) -> Option<f64> {
        *self.0.as_ref()?.get(row)?
    }

    fn index(&self, row: usize) -> Option<usize> {
        self.number(row)
            .filter(|number| *number >= 0.0)
            .map(|number| number as usize)
    }
}

/// Symbol servers name a file by its repository and revision. This gives the path that the
/// compiler would have recorded.
fn source_path(file: &str) -> String {
    match file.splitn(4, ':').collect::<Vec<_>>()[..] {
        ["git", "github.com/rust-lang/rust", path, commit] => format!("/rustc/{commit}/{path}"),
        ["git" | "hg", _, path, _] => path.to_owned(),
        ["cargo", registry, package, path] => {
            format!("/.cargo/registry/src/{registry}/{package}/{path}")
        }
        _ => crate::label::url_to_path(file).into_owned(),
    }
}

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::damaged(Format::FIREFOX, cause)
}
