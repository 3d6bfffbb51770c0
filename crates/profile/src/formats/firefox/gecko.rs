//! The Gecko format: tables stored by row, each with a schema that names its columns.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Lib, Meta, Tick, Timeline, address_in, id};
use crate::formats::json::{self, line_number};
use crate::input::Clock;
use crate::{
    Address, CallTree, Format, Frame, FrameId, Profile, ReadError, Thread, TimeRange, limits,
};

/// Before it, samples spelled out their stacks.
const OLDEST_VERSION: u32 = 3;

pub(super) fn read(text: &str, meta: &Meta, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    if meta.version.is_none_or(|version| version < OLDEST_VERSION) {
        return Err(ReadError::Unsupported {
            what: format!("this Gecko profile is older than version {OLDEST_VERSION}"),
            advice: "open it in the Firefox Profiler and save it again",
        });
    }
    let (processes, threads) = flatten(json::parse(text, Format::GECKO)?)?;
    let began = |process: usize| processes[process].meta.start_time.unwrap_or(0.0);
    let first_time = |(process, thread): &(usize, GeckoThread)| {
        Some(began(*process) + thread.samples.column("time").number(0)?)
    };
    let start = threads.iter().filter_map(first_time).reduce(f64::min);
    let clock = Clock::new(time, start.map(|milliseconds| milliseconds / 1e3));
    let mut timeline = Timeline::new(Format::GECKO, meta, clock)?;
    for (process, thread) in &threads {
        thread.add_to(&mut timeline, &processes[*process].libs, began(*process))?;
    }
    Ok(timeline.finish())
}

struct Process {
    meta: Meta,
    libs: Vec<Lib>,
}

#[derive(Deserialize)]
struct GeckoProcess {
    #[serde(default)]
    meta: Meta,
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
    schema: HashMap<String, usize>,
    data: Vec<Vec<Cell>>,
}

/// Only numbers are of use here.
struct Cell(Option<f64>);

struct Column<'a> {
    rows: &'a [Vec<Cell>],
    position: Option<usize>,
}

/// Each thread comes with the index of its process.
type Flattened = (Vec<Process>, Vec<(usize, GeckoThread)>);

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
        let libs = match process.libs {
            Value::Null => Vec::new(),
            Value::String(text) => json::parse(&text, Format::GECKO)?,
            libs => serde_json::from_value(libs).map_err(damaged)?,
        };
        if libs.len() > limits::MODULES {
            return Err(ReadError::too_many(
                "the number of libraries",
                limits::MODULES,
            ));
        }
        processes.push(Process {
            meta: process.meta,
            libs,
        });
    }
    Ok((processes, threads))
}

impl GeckoThread {
    fn add_to(&self, timeline: &mut Timeline, libs: &[Lib], began: f64) -> Result<(), ReadError> {
        let thread = timeline.profile.add_thread(Thread {
            name: self.name.clone().unwrap_or_default(),
            tid: id(&self.tid),
            process: self.process_name.clone().unwrap_or_default(),
            pid: id(&self.pid),
        });
        let tree = &mut timeline.profile.tree;
        let frames = self.frames(libs, tree)?;
        let (frame, prefix) = (
            self.stack_table.column("frame"),
            self.stack_table.column("prefix"),
        );
        let mut stacks: Vec<Roles<_>> = Vec::new();
        for row in 0..self.stack_table.data.len() {
            let frame = frame.index(row).and_then(|frame| frames.get(frame));
            let frame = frame.ok_or_else(|| damaged("a stack's frame is missing"))?;
            let parent = prefix.index(row).map(|prefix| {
                stacks
                    .get(prefix)
                    .ok_or_else(|| damaged("a stack precedes its caller"))
            });
            let parent = parent.transpose()?.map(|parent| parent.calling);
            let (running, calling) = (frame.running, frame.calling);
            stacks.push(Roles {
                running: tree.push(parent, running),
                calling: tree.push(parent, calling),
            });
        }
        let [stack, time, cpu] =
            ["stack", "time", "threadCPUDelta"].map(|name| self.samples.column(name));
        for row in 0..self.samples.data.len() {
            let Some(stack) = stack.index(row) else {
                continue;
            };
            let stack = stacks
                .get(stack)
                .ok_or_else(|| damaged("a sample's stack is missing"))?;
            timeline.add(Tick {
                thread,
                stack: stack.running,
                milliseconds: time.number(row).map(|time| began + time),
                weight: 1.0,
                cpu: cpu.number(row),
            })?;
        }
        Ok(())
    }

    fn frames(&self, libs: &[Lib], tree: &mut CallTree) -> Result<Vec<Roles<FrameId>>, ReadError> {
        let (location, line) = (
            self.frame_table.column("location"),
            self.frame_table.column("line"),
        );
        let mut frames = Vec::new();
        for row in 0..self.frame_table.data.len() {
            let label = location
                .index(row)
                .and_then(|index| self.string_table.get(index));
            let label = label.ok_or_else(|| damaged("a frame's name is missing"))?;
            let (running, calling) = match address_in(label) {
                // A caller's address is that of the instruction after the call.
                Some(address) => (
                    locate(address, libs, tree),
                    locate(address.saturating_sub(1), libs, tree),
                ),
                None => {
                    let frame = tree.parse_label(label);
                    let line = line.number(row).and_then(line_number);
                    let line = line
                        .filter(|line| Some(*line) != frame.start_line)
                        .or(frame.line);
                    (Frame { line, ..frame }, Frame { line, ..frame })
                }
            };
            frames.push(Roles {
                running: tree.add_frame(running),
                calling: tree.add_frame(calling),
            });
        }
        Ok(frames)
    }
}

/// A frame or stack as a sample's innermost one, and as the caller of another.
struct Roles<T> {
    running: T,
    calling: T,
}

fn locate(address: u64, libs: &[Lib], tree: &mut CallTree) -> Frame {
    let within = |lib: &Lib| {
        let into = address
            .checked_sub(lib.start? as u64)
            .filter(|_| (address as f64) < lib.end.unwrap_or(0.0))?;
        into.checked_add(lib.offset.unwrap_or(0.0) as u64)
    };
    match libs.iter().find_map(|lib| Some((lib, within(lib)?))) {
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
        self.number(row)
            .filter(|number| *number >= 0.0)
            .map(|number| number as usize)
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
        match <&serde_json::value::RawValue>::deserialize(input)?.get() {
            text if text.starts_with('"') => parse(text).map(Self::Process),
            text => parse(text).map(Self::Thread),
        }
    }
}

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::damaged(Format::GECKO, cause)
}
