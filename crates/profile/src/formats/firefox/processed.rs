//! Reads the processed format, whose tables are stored by column:
//!
//! ```text
//! "stackTable": {"prefix": [null, 0], "frame": [0, 1]}
//! ```
//!
//! A frame names a function. That names its strings by their index, and a *resource*, which leads
//! to its library. Addresses are relative to their library.
//!
//! The versions differ in which tables a thread has and which all threads share, and in how a
//! column says "none". The reader goes by what is there, and by the version only to refuse one
//! that could mean something else by it.

use std::ops::RangeInclusive;

use hotdiff_schema::Unit;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Lib, Meta, NANOSECONDS_PER_MILLISECOND, Sample, Timeline, address_in, as_index, parse_id,
};
use crate::formats::json::{self, line_number};
use crate::{
    Address, CallTree, Counting, Format, Frame, FrameId, Metric, Profile, ReadError, StackId,
    Thread, ThreadId, TimeRange, Weight,
};

/// The values of `preprocessedProfileVersion` that can be read.
const VERSIONS: RangeInclusive<u32> = 24..=75;

// From version 71, bits of a `flags` column say which other columns of a row hold a value.
const FRAME_IS_INLINED: usize = 1;
const FRAME_HAS_ADDRESS: usize = 1 << 1;
const FRAME_HAS_LINE: usize = 1 << 4;
const FUNCTION_HAS_RESOURCE: usize = 1 << 2;
const FUNCTION_HAS_SOURCE: usize = 1 << 3;
const FUNCTION_HAS_LINE: usize = 1 << 4;

/// The metric of a thread's main table of samples, should its weights be bytes. The tables of
/// allocations have names of their own, so this also tells the main table from them.
const MAIN_TABLE_METRIC: &str = "bytes";

pub(super) fn read(
    text: &str,
    version: u32,
    meta: &Meta,
    time: Option<TimeRange>,
) -> Result<Profile, ReadError> {
    check_version(version)?;
    let file: File = json::parse(text, Format::FIREFOX)?;

    let first_time = |thread: &Part| thread.samples.times().next().flatten();
    let start = file.threads.iter().filter_map(first_time).reduce(f64::min);
    let mut timeline = Timeline::new(Format::FIREFOX, meta, time, start)?;

    let shared_stacks = file.stacks(&file.shared, &mut timeline.profile.tree)?;
    for part in &file.threads {
        let own_stacks = file.stacks(part, &mut timeline.profile.tree)?;
        let stacks = if own_stacks.is_empty() {
            &shared_stacks
        } else {
            &own_stacks
        };
        add_thread(&mut timeline, part, stacks)?;
    }
    Ok(timeline.finish())
}

fn check_version(version: u32) -> Result<(), ReadError> {
    if VERSIONS.contains(&version) {
        return Ok(());
    }
    Err(ReadError::Unsupported {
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
    })
}

/// Adds a thread with its samples and its allocations.
fn add_thread(timeline: &mut Timeline, part: &Part, stacks: &[StackId]) -> Result<(), ReadError> {
    let thread = timeline.profile.add_thread(Thread {
        name: part.name.clone().unwrap_or_default(),
        tid: parse_id(&part.tid),
        process: part.process_name.clone().unwrap_or_default(),
        pid: parse_id(&part.pid),
    });

    for (bytes_metric, table) in [
        (MAIN_TABLE_METRIC, &part.samples),
        ("js-allocations", &part.js_allocations),
        ("native-allocations", &part.native_allocations),
    ] {
        add_samples(timeline, thread, stacks, table, bytes_metric)?;
    }
    Ok(())
}

/// Adds the rows of a table that have a stack. `bytes_metric` names their metric, should their
/// weights be bytes.
fn add_samples(
    timeline: &mut Timeline,
    thread: ThreadId,
    stacks: &[StackId],
    table: &Samples,
    bytes_metric: &str,
) -> Result<(), ReadError> {
    let weighting = table.weighting(bytes_metric)?;
    for (row, milliseconds) in table.times().enumerate() {
        let Some(index) = table.stack.index(row) else {
            continue;
        };
        let stack = *stacks
            .get(index)
            .ok_or_else(|| damaged("a sample's stack is missing"))?;
        let weight = table.weight.number(row).unwrap_or(1.0);

        match &weighting {
            Weighting::Samples => timeline.add(Sample {
                thread,
                stack,
                milliseconds,
                weight,
                cpu: table.cpu.number(row),
            })?,
            Weighting::Amounts { metric, factor } => {
                if timeline.admits(milliseconds)? {
                    // The metric is added only here, so that an empty table leaves none behind.
                    let metric = timeline.profile.add_metric(metric.clone());
                    let weight = Weight::one(weight * factor);
                    timeline.profile.add_sample(metric, thread, stack, weight);
                }
            }
        }
    }
    Ok(())
}

/// What the weights in a table of samples mean.
enum Weighting {
    /// A weight is a number of samples, each one interval long.
    Samples,
    /// A weight is an amount of this metric, once it is multiplied by the factor.
    Amounts { metric: Metric, factor: f64 },
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    libs: Vec<Lib>,
    #[serde(default)]
    shared: Part,
    threads: Vec<Part>,
}

/// The tables of one thread, or those that all threads share. A missing table is empty.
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
    /// Of a frame or a function: its `FRAME_` or `FUNCTION_` bits.
    flags: Column,
    /// Of a stack: its innermost frame.
    frame: Column,
    /// Of a stack: the row of its caller.
    prefix: Column,
    /// Of a stack, in place of `prefix`: how many rows back its caller is, or zero for none.
    prefix_offset: Column,
    /// Of a frame: its function.
    func: Column,
    /// Of a frame: its instruction.
    address: Column,
    /// Of a frame: how deeply it is inlined, or zero if it is not.
    inline_depth: Column,
    /// Of a frame: the line that ran.
    line: Column,
    /// Of a frame or a resource: its library.
    lib: Column,
    /// Of a function: the string of its name.
    name: Column,
    /// Of a function: its resource.
    resource: Column,
    /// Of a function or a source: the string of its path.
    #[serde(alias = "filename")]
    file_name: Column,
    /// Of a function, in place of `file_name`: its row in the shared sources.
    source: Column,
    /// Of a function: its first line.
    line_number: Column,
}

/// A table of samples or of allocations.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Samples {
    stack: Column,
    time: Column,
    /// In place of `time`, the time since the row before.
    time_deltas: Column,
    #[serde(alias = "duration")]
    weight: Column,
    weight_type: Option<String>,
    #[serde(rename = "threadCPUDelta")]
    cpu: Column,
}

/// A column of numbers. The whole of it can be missing or null, and any value can be null.
#[derive(Default, Deserialize)]
struct Column(Option<Vec<Option<f64>>>);

impl File {
    /// Interns each row of a part's stack table.
    fn stacks(&self, part: &Part, tree: &mut CallTree) -> Result<Vec<StackId>, ReadError> {
        let frames = self.frames(part, tree)?;
        let table = &part.stack_table;
        if table.frame.len() != table.prefix.len().max(table.prefix_offset.len()) {
            return Err(damaged("the columns of a stack table differ in length"));
        }

        let mut stacks = Vec::new();
        for row in 0..table.frame.len() {
            let frame = table
                .frame
                .index(row)
                .and_then(|index| frames.get(index))
                .ok_or_else(|| damaged("a stack's frame is missing"))?;
            let parent = match table.prefix_of(row).map(|prefix| stacks.get(prefix)) {
                Some(Some(parent)) => Some(*parent),
                Some(None) => return Err(damaged("a stack precedes its caller")),
                None => None,
            };
            stacks.push(tree.push(parent, *frame));
        }
        Ok(stacks)
    }

    /// Interns each row of a part's frame table, and the libraries that they use.
    fn frames(&self, part: &Part, tree: &mut CallTree) -> Result<Vec<FrameId>, ReadError> {
        let libs = part.libs.as_ref().unwrap_or(&self.libs);
        let mut modules = vec![None; libs.len()];

        let mut frames = Vec::new();
        for row in 0..part.frame_table.func.len() {
            let mut frame = self.frame(part, row, tree)?;
            if let Some(lib) = part.lib_of_frame(row).filter(|lib| *lib < libs.len()) {
                let module =
                    modules[lib].get_or_insert_with(|| tree.add_module(libs[lib].module()));
                frame.module = Some(*module);
            }
            frames.push(tree.add_frame(frame));
        }
        Ok(frames)
    }

    /// Makes the frame of one row of a frame table, without its module.
    fn frame(&self, part: &Part, row: usize, tree: &mut CallTree) -> Result<Frame, ReadError> {
        let (frames, functions) = (&part.frame_table, &part.func_table);
        let missing = || damaged("a frame's function or its name is missing");
        let function = frames.func.index(row).ok_or_else(missing)?;
        let name = self
            .string(part, functions.name.index(function))
            .ok_or_else(missing)?;

        // A frame that has not been symbolized keeps its address, so that it can be looked up.
        let address = frames.flagged(&frames.address, row, FRAME_HAS_ADDRESS);
        if address_in(name).is_some() {
            return Ok(Frame {
                address: address.map(|address| Address::Relative(address as u64)),
                ..Frame::default()
            });
        }

        let file = match functions.flagged(&functions.source, function, FUNCTION_HAS_SOURCE) {
            Some(source) => self.shared.sources.file_name.index(source),
            None => functions.file_name.index(function),
        };
        let file = self.string(part, file);

        let as_line = |number: usize| line_number(number as f64);
        let start_line = functions
            .flagged(&functions.line_number, function, FUNCTION_HAS_LINE)
            .and_then(as_line);
        // Firefox repeats the first line of a script's function where it knows no better.
        let line = frames
            .flagged(&frames.line, row, FRAME_HAS_LINE)
            .and_then(as_line)
            .filter(|line| address.is_some() || Some(*line) != start_line);

        Ok(Frame {
            function: Some(tree.add_text(name)),
            file: file.map(|file| tree.add_text(&source_path(file))),
            line,
            start_line,
            inlined: frames.is_inlined(row),
            ..Frame::default()
        })
    }

    /// Looks up one of a part's strings, or of the shared ones if it has no list of its own.
    fn string<'a>(&'a self, part: &'a Part, index: Option<usize>) -> Option<&'a str> {
        let strings = part.string_array.as_ref();
        let strings = strings.or(self.shared.string_array.as_ref())?;
        strings.get(index?).map(String::as_str)
    }
}

impl Part {
    /// Returns the index of a frame's library. The frame names it, or else its function's resource.
    fn lib_of_frame(&self, row: usize) -> Option<usize> {
        let (frames, functions) = (&self.frame_table, &self.func_table);
        if let Some(lib) = frames.flagged(&frames.lib, row, FRAME_HAS_ADDRESS) {
            return Some(lib);
        }

        let function = frames.func.index(row)?;
        let resource = functions.flagged(&functions.resource, function, FUNCTION_HAS_RESOURCE)?;
        self.resource_table.lib.index(resource)
    }
}

impl Table {
    /// Returns a row's value in one of this table's columns, unless the row has flags and `flag`
    /// is not among them.
    fn flagged(&self, column: &Column, row: usize, flag: usize) -> Option<usize> {
        column
            .index(row)
            .filter(|_| self.flags.index(row).is_none_or(|flags| flags & flag != 0))
    }

    /// Returns the row of a stack's caller. An offset that is too large wraps around to a row that
    /// does not exist.
    fn prefix_of(&self, row: usize) -> Option<usize> {
        match self.prefix_offset.index(row) {
            Some(0) => None,
            Some(offset) => Some(row.wrapping_sub(offset)),
            None => self.prefix.index(row),
        }
    }

    /// Tells whether a frame is inlined, by its depth or by its flags.
    fn is_inlined(&self, row: usize) -> bool {
        self.inline_depth.index(row).is_some_and(|depth| depth > 0)
            || self
                .flags
                .index(row)
                .is_some_and(|flags| flags & FRAME_IS_INLINED != 0)
    }
}

impl Samples {
    /// Finds what the weights mean. If the table does not say, they are samples in the main table
    /// and bytes in the others.
    fn weighting(&self, bytes_metric: &str) -> Result<Weighting, ReadError> {
        let amounts = |name: &str, unit, factor| Weighting::Amounts {
            metric: Metric {
                name: name.into(),
                unit,
                counting: Counting::Unknown,
            },
            factor,
        };
        match self.weight_type.as_deref() {
            None | Some("samples") if bytes_metric == MAIN_TABLE_METRIC => Ok(Weighting::Samples),
            Some("tracing-ms") => Ok(amounts(
                "traced",
                Unit::Nanoseconds,
                NANOSECONDS_PER_MILLISECOND,
            )),
            None | Some("bytes") => Ok(amounts(bytes_metric, Unit::Bytes, 1.0)),
            Some(other) => Err(damaged(format!("its weights are of the kind `{other}`"))),
        }
    }

    /// Lists the time of each row in milliseconds, from whichever of the two columns has it.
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
        self.number(row).and_then(as_index)
    }
}

/// Returns the path that the compiler would have recorded for a source file. Symbol servers name
/// a file by where to fetch it:
///
/// ```text
/// git:REPOSITORY:PATH:COMMIT
/// cargo:REGISTRY:PACKAGE:PATH
/// ```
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
