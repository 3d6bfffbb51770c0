//! Reads the Gecko format, whose tables are stored by row. A schema names each table's columns:
//!
//! ```text
//! "stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[null, 0], [0, 1]]}
//! ```
//!
//! A file is one process with its child processes nested in it. Each process has its own libraries
//! and start time, and each thread its own tables. A frame is named by a label, or by an address in
//! the memory of its process.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Lib, Meta, Sample, Timeline, address_in, as_index, parse_id};
use crate::formats::json::{self, line_number};
use crate::{
    Address, CallTree, Format, Frame, FrameId, Profile, ReadError, StackId, Thread, ThreadId,
    TimeRange, limits,
};

/// Before this version, samples spelled out their stacks.
const OLDEST_VERSION: u32 = 3;

pub(super) fn read(text: &str, meta: &Meta, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    if meta.version.is_none_or(|version| version < OLDEST_VERSION) {
        return Err(ReadError::Unsupported {
            what: format!("this Gecko profile is older than version {OLDEST_VERSION}"),
            advice: "open it in the Firefox Profiler and save it again",
        });
    }
    let (processes, threads) = flatten(json::parse(text, Format::GECKO)?)?;

    let first_time = |(process, thread): &(usize, GeckoThread)| {
        Some(processes[*process].start_time + thread.samples.column("time").number(0)?)
    };
    let start = threads.iter().filter_map(first_time).reduce(f64::min);

    let mut timeline = Timeline::new(Format::GECKO, meta, time, start)?;
    for (process, thread) in &threads {
        thread.add_to(&mut timeline, &processes[*process])?;
    }
    Ok(timeline.finish())
}

/// What a thread needs to know of its process.
struct Process {
    /// The moment that the times of its samples count from.
    start_time: f64,
    libs: Vec<Lib>,
}

/// A process as the file has it.
#[derive(Deserialize)]
struct GeckoProcess {
    #[serde(default)]
    meta: Meta,
    /// A list, or a string that holds the list's JSON.
    #[serde(default)]
    libs: Value,
    threads: Vec<ThreadOrProcess>,
    #[serde(default)]
    processes: Vec<GeckoProcess>,
}

/// Old versions keep a child process among the threads, as JSON in a string.
enum ThreadOrProcess {
    Thread(Box<GeckoThread>),
    Process(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GeckoThread {
    name: Option<String>,
    process_name: Option<String>,
    #[serde(default)]
    pid: Value,
    #[serde(default)]
    tid: Value,
    samples: Table,
    stack_table: Table,
    frame_table: Table,
    string_table: Vec<String>,
}

#[derive(Deserialize)]
struct Table {
    /// The position of each column in a row.
    schema: HashMap<String, usize>,
    data: Vec<Vec<Cell>>,
}

/// One value of a row. Only numbers are of use here, so anything else is `None`.
struct Cell(Option<f64>);

/// One column of a table. If the schema lacks it, no row has a value.
struct Column<'a> {
    rows: &'a [Vec<Cell>],
    position: Option<usize>,
}

/// A frame or stack in its two roles, which differ by their address. See [`GeckoThread::frames`].
struct Roles<T> {
    /// As the innermost one of a sample.
    running: T,
    /// As the caller of another.
    calling: T,
}

/// All processes, and all threads. Each thread comes with the index of its process.
type Flattened = (Vec<Process>, Vec<(usize, GeckoThread)>);

/// Collects the processes and threads from the tree of processes.
fn flatten(root: GeckoProcess) -> Result<Flattened, ReadError> {
    let (mut processes, mut threads) = (Vec::new(), Vec::new());
    let mut pending = vec![root];
    while let Some(process) = pending.pop() {
        for entry in process.threads {
            match entry {
                ThreadOrProcess::Thread(thread) => threads.push((processes.len(), *thread)),
                ThreadOrProcess::Process(text) => pending.push(json::parse(&text, Format::GECKO)?),
            }
        }
        pending.extend(process.processes);

        processes.push(Process {
            start_time: process.meta.start_time.unwrap_or(0.0),
            libs: parse_libs(process.libs)?,
        });
    }
    Ok((processes, threads))
}

fn parse_libs(libs: Value) -> Result<Vec<Lib>, ReadError> {
    let libs = match libs {
        Value::Null => Vec::new(),
        Value::String(text) => json::parse(&text, Format::GECKO)?,
        list => serde_json::from_value(list).map_err(damaged)?,
    };

    // The list is searched for every address, so a huge one would take too long.
    if libs.len() > limits::MODULES {
        return Err(ReadError::too_many(
            "the number of libraries",
            limits::MODULES,
        ));
    }
    Ok(libs)
}

impl GeckoThread {
    /// Adds the thread with all of its samples.
    fn add_to(&self, timeline: &mut Timeline, process: &Process) -> Result<(), ReadError> {
        let thread = timeline.profile.add_thread(Thread {
            name: self.name.clone().unwrap_or_default(),
            tid: parse_id(&self.tid),
            process: self.process_name.clone().unwrap_or_default(),
            pid: parse_id(&self.pid),
        });

        let frames = self.frames(&process.libs, &mut timeline.profile.tree)?;
        let stacks = self.stacks(&frames, &mut timeline.profile.tree)?;
        self.add_samples(timeline, thread, &stacks, process.start_time)
    }

    /// Interns each row of the frame table.
    ///
    /// A caller's address is that of the instruction after the call, which may belong to another
    /// line. So it is moved back by one byte. The table does not say which frames are callers, and
    /// so every frame is interned in both roles.
    fn frames(&self, libs: &[Lib], tree: &mut CallTree) -> Result<Vec<Roles<FrameId>>, ReadError> {
        let locations = self.frame_table.column("location");
        let lines = self.frame_table.column("line");

        let mut frames = Vec::new();
        for row in 0..self.frame_table.data.len() {
            let label = locations
                .index(row)
                .and_then(|index| self.string_table.get(index))
                .ok_or_else(|| damaged("a frame's name is missing"))?;
            let (running, calling) = match address_in(label) {
                Some(address) => (
                    frame_at(address, libs, tree),
                    frame_at(address.saturating_sub(1), libs, tree),
                ),
                None => {
                    let frame = labelled_frame(label, lines.number(row), tree);
                    (frame, frame)
                }
            };
            frames.push(Roles {
                running: tree.add_frame(running),
                calling: tree.add_frame(calling),
            });
        }
        Ok(frames)
    }

    /// Interns each row of the stack table.
    fn stacks(
        &self,
        frames: &[Roles<FrameId>],
        tree: &mut CallTree,
    ) -> Result<Vec<Roles<StackId>>, ReadError> {
        let leaves = self.stack_table.column("frame");
        let prefixes = self.stack_table.column("prefix");

        let mut stacks: Vec<Roles<StackId>> = Vec::new();
        for row in 0..self.stack_table.data.len() {
            let frame = leaves
                .index(row)
                .and_then(|index| frames.get(index))
                .ok_or_else(|| damaged("a stack's frame is missing"))?;
            let parent = match prefixes.index(row).map(|prefix| stacks.get(prefix)) {
                Some(Some(parent)) => Some(parent.calling),
                Some(None) => return Err(damaged("a stack precedes its caller")),
                None => None,
            };
            stacks.push(Roles {
                running: tree.push(parent, frame.running),
                calling: tree.push(parent, frame.calling),
            });
        }
        Ok(stacks)
    }

    /// Adds the samples that have a stack. Their times count from `start_time`.
    fn add_samples(
        &self,
        timeline: &mut Timeline,
        thread: ThreadId,
        stacks: &[Roles<StackId>],
        start_time: f64,
    ) -> Result<(), ReadError> {
        let stack_indices = self.samples.column("stack");
        let times = self.samples.column("time");
        let cpu_deltas = self.samples.column("threadCPUDelta");

        for row in 0..self.samples.data.len() {
            let Some(index) = stack_indices.index(row) else {
                continue;
            };
            let stack = stacks
                .get(index)
                .ok_or_else(|| damaged("a sample's stack is missing"))?;
            timeline.add(Sample {
                thread,
                stack: stack.running,
                milliseconds: times.number(row).map(|time| start_time + time),
                weight: 1.0,
                cpu: cpu_deltas.number(row),
            })?;
        }
        Ok(())
    }
}

/// Makes the frame of a label, with the line from its row. A line that only repeats the function's
/// first is not taken for the one that ran.
fn labelled_frame(label: &str, line: Option<f64>, tree: &mut CallTree) -> Frame {
    let frame = tree.parse_label(label);
    let line = line
        .and_then(line_number)
        .filter(|line| Some(*line) != frame.start_line)
        .or(frame.line);
    Frame { line, ..frame }
}

/// Makes the frame of an address in memory. It is unknown if no library was mapped there.
fn frame_at(address: u64, libs: &[Lib], tree: &mut CallTree) -> Frame {
    let relative_to = |lib: &Lib| {
        let from_start = address
            .checked_sub(lib.start? as u64)
            .filter(|_| (address as f64) < lib.end.unwrap_or(0.0))?;
        from_start.checked_add(lib.offset.unwrap_or(0.0) as u64)
    };

    match libs.iter().find_map(|lib| Some((lib, relative_to(lib)?))) {
        Some((lib, relative)) => Frame {
            module: Some(tree.add_module(lib.module())),
            address: Some(Address::Relative(relative)),
            ..Frame::default()
        },
        None => Frame::default(),
    }
}

impl Table {
    fn column(&self, name: &str) -> Column<'_> {
        Column {
            rows: &self.data,
            position: self.schema.get(name).copied(),
        }
    }
}

impl Column<'_> {
    fn number(&self, row: usize) -> Option<f64> {
        self.rows.get(row)?.get(self.position?)?.0
    }

    fn index(&self, row: usize) -> Option<usize> {
        self.number(row).and_then(as_index)
    }
}

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(Value::deserialize(input)?.as_f64()))
    }
}

impl<'de> Deserialize<'de> for ThreadOrProcess {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        fn parse<T: DeserializeOwned, E: serde::de::Error>(text: &str) -> Result<T, E> {
            serde_json::from_str(text).map_err(E::custom)
        }

        // An untagged enum would copy the whole thread first, and hide what is wrong with it.
        match <&serde_json::value::RawValue>::deserialize(input)?.get() {
            text if text.starts_with('"') => parse(text).map(Self::Process),
            text => parse(text).map(Self::Thread),
        }
    }
}

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::damaged(Format::GECKO, cause)
}
