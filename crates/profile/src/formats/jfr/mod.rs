//! Reads Java Flight Recorder files, from the JDK and from async-profiler.
//!
//! A file is a series of *chunks*, each of which is a series of *events*. The layout of an event is
//! not fixed: every chunk describes its own *classes*, so fields are looked up by name. Some events
//! are samples, and those refer to a thread and to a stack trace, whose methods are already named.
//!
//! The jfrs crate is not used here because it trusts lengths when it allocates (version 0.2.5,
//! `reader/byte_stream.rs`), so a damaged file could end the process.

mod chunk;
mod metadata;
mod weights;
mod wire;

use hotdiff_schema::ReadWarning;
use rustc_hash::FxHashMap;

use self::chunk::{Chunk, Value};
use self::weights::Settings;
use super::{Reader, Syntax};
use crate::input::Clock;
use crate::{
    CallTree, Format, Frame, FrameId, Module, Profile, ReadError, StackId, Thread, ThreadId,
    TimeRange, limits,
};

impl Format {
    /// A recording of Java Flight Recorder.
    pub const JFR: Self = Self {
        name: "Java Flight Recorder",
        has_sample_times: true,
        sampler_runs_inside_program: false,
        may_need_binaries: false,
    };
}

pub(super) const READER: Reader = Reader {
    format: Format::JFR,
    listed_as: "JFR",
    syntax: Syntax::Binary { recognizes, read },
};

// What async-profiler gives as the descriptor of a function that is not Java's.
const NATIVE_DESCRIPTOR: &str = "()L;";
const KERNEL_DESCRIPTOR: &str = "(Lk;)L;";

/// What the constants of one chunk have been converted to, by their [`Value::identity`].
#[derive(Default)]
struct Converted {
    /// A trace without frames has no stack.
    stacks: FxHashMap<usize, Option<StackId>>,
    /// The key `None` serves the events that name no thread.
    threads: FxHashMap<Option<usize>, ThreadId>,
    /// These frames have no line, since that belongs to a call and not to its method.
    methods: FxHashMap<usize, Frame>,
}

fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(chunk::MAGIC)
}

fn read(mut bytes: &[u8], range: Option<TimeRange>) -> Result<Profile, ReadError> {
    let mut chunks = Vec::new();
    let mut is_whole = true;
    while !bytes.is_empty() {
        let chunk = Chunk::take(&mut bytes)?;
        is_whole &= chunk.as_ref().is_some_and(|chunk| chunk.is_whole);
        chunks.extend(chunk);
    }

    // A chunk that lacks a setting keeps that of the chunks before it. Going backwards first gives
    // the opening chunks the earliest value that the file has.
    let mut settings = Settings::default();
    for chunk in chunks.iter().rev() {
        settings.update(chunk);
    }

    // Finding the start takes a pass over all events, and only a time range needs it.
    let start = range.and_then(|_| earliest_sample_time(&chunks, &settings));
    let mut clock = Clock::new(range, start);
    let mut profile = Profile::new(Format::JFR);
    for chunk in &chunks {
        settings.update(chunk);
        add_samples(chunk, &settings, &mut clock, &mut profile)?;
    }

    let preferred = settings
        .preferred_metrics()
        .find_map(|name| profile.find_metric(name));
    profile.default_metric = preferred.unwrap_or_default();
    if let Some(wall) = profile.find_metric(weights::WALL)
        && let Some(running) = profile.find_metric(weights::RUNNING)
    {
        profile.set_waiting_apart(wall, running);
    }

    if !is_whole {
        profile.warnings.push(ReadWarning::Truncated);
    }
    profile.capture.seconds = clock.seconds();
    Ok(profile)
}

fn earliest_sample_time(chunks: &[Chunk<'_>], settings: &Settings) -> Option<f64> {
    let times = chunks.iter().flat_map(|chunk| {
        chunk
            .events()
            .filter(|event| settings.weigh(*event, chunk).is_some())
            .filter_map(|event| time_of(event, chunk))
    });
    times.reduce(f64::min)
}

/// Adds those samples of a chunk that have a stack and that `clock` admits.
fn add_samples(
    chunk: &Chunk<'_>,
    settings: &Settings,
    clock: &mut Clock,
    profile: &mut Profile,
) -> Result<(), ReadError> {
    let mut converted = Converted::default();
    for event in chunk.events() {
        let Some((metric, weight)) = settings.weigh(event, chunk) else {
            continue;
        };
        let Some(stack) = converted.stack(event, &mut profile.tree)? else {
            continue;
        };
        if !clock.admits_optional(time_of(event, chunk), Format::JFR)? {
            continue;
        }

        let thread = converted.thread(event, profile);
        let running = weights::running_part(event, &metric);
        for metric in std::iter::once(metric).chain(running) {
            let metric = profile.add_metric(metric);
            profile.add_sample(metric, thread, stack, weight);
        }
    }
    Ok(())
}

impl Converted {
    /// Returns the stack of an event, if it has a trace with any frames.
    fn stack(
        &mut self,
        event: Value<'_>,
        tree: &mut CallTree,
    ) -> Result<Option<StackId>, ReadError> {
        let Some(trace) = event.field("stackTrace") else {
            return Ok(None);
        };
        if let Some(stack) = self.stacks.get(&trace.identity()) {
            return Ok(*stack);
        }

        // A trace lists its innermost call first.
        let mut frames = Vec::new();
        for call in trace.items("frames") {
            frames.push(self.frame(call, tree));
            limits::check_depth(frames.len())?;
        }
        let stack = tree.extend(None, frames.into_iter().rev());
        self.stacks.insert(trace.identity(), stack);
        Ok(stack)
    }

    fn frame(&mut self, call: Value<'_>, tree: &mut CallTree) -> FrameId {
        let method = call.field("method").map(|method| {
            *self
                .methods
                .entry(method.identity())
                .or_insert_with(|| frame_of(method, tree))
        });
        // The line is a Java `int`, so a negative one can read as a number above that type's range.
        let line = call
            .number("lineNumber")
            .filter(|line| (1.0..=f64::from(i32::MAX)).contains(line));
        tree.add_frame(Frame {
            line: line.map(|line| line as u32),
            ..method.unwrap_or_default()
        })
    }

    /// Returns the thread that an event sampled, or else the thread that it happened in.
    fn thread(&mut self, event: Value<'_>, profile: &mut Profile) -> ThreadId {
        let thread = event
            .field("sampledThread")
            .or_else(|| event.field("eventThread"));
        *self
            .threads
            .entry(thread.map(Value::identity))
            .or_insert_with(|| profile.add_thread(thread.map(thread_of).unwrap_or_default()))
    }
}

/// Returns the time of an event in seconds since 1970.
fn time_of(event: Value<'_>, chunk: &Chunk<'_>) -> Option<f64> {
    event.number("startTime").map(|ticks| chunk.time(ticks))
}

fn thread_of(thread: Value<'_>) -> Thread {
    let name = |field| thread.text(field).filter(|name| !name.is_empty());
    Thread {
        name: name("javaName")
            .or_else(|| name("osName"))
            .unwrap_or_default(),
        tid: thread.number("osThreadId").map(|id| id as u64),
        ..Thread::default()
    }
}

/// Makes the frame of a method, which is named like `java.util.HashMap.get` if it is Java's.
fn frame_of(method: Value<'_>, tree: &mut CallTree) -> Frame {
    let class = method
        .field("type")
        .and_then(|class| class.text("name"))
        .unwrap_or_default();
    let name = method.text("name").unwrap_or_default();

    // async-profiler gives a native function its library as a class, or no class. A Java class can
    // have `.so` in its name too, so the descriptor decides.
    let looks_like_library = class.contains(".so") || class.ends_with(".dylib");
    let is_in_library = looks_like_library
        && matches!(
            method.text("descriptor").as_deref(),
            Some(NATIVE_DESCRIPTOR | KERNEL_DESCRIPTOR)
        );
    let module = is_in_library.then(|| tree.add_module(Module::at_path(&class)));

    let function = if is_in_library || class.is_empty() {
        name
    } else {
        format!("{}.{name}", class.replace('/', "."))
    };
    Frame {
        function: (!function.is_empty()).then(|| tree.add_text(&function)),
        module,
        ..Frame::default()
    }
}

fn damaged(cause: &str) -> ReadError {
    ReadError::damaged(Format::JFR, cause)
}
