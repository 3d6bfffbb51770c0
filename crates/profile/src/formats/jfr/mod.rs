//! Java Flight Recorder files, from the JDK and from async-profiler.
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
    CallTree, Format, Frame, FrameId, Module, Profile, ReadError, StackId, Thread, TimeRange,
    limits,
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

fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(chunk::MAGIC)
}

fn read(mut bytes: &[u8], time: Option<TimeRange>) -> Result<Profile, ReadError> {
    let mut profile = Profile::new(Format::JFR);
    let (mut chunks, mut is_whole) = (Vec::new(), true);
    while !bytes.is_empty() {
        let chunk = Chunk::take(&mut bytes)?;
        is_whole &= chunk.as_ref().is_some_and(|chunk| chunk.is_whole);
        chunks.extend(chunk);
    }
    // A chunk without settings of its own has those of another.
    let mut settings = Settings::default();
    chunks.iter().rev().for_each(|chunk| settings.update(chunk));
    let times = chunks.iter().flat_map(|chunk| {
        let samples = chunk
            .events()
            .filter(|event| settings.weigh(*event, chunk).is_some());
        samples.filter_map(|event| time_of(event, chunk))
    });
    let mut clock = Clock::new(time, time.and_then(|_| times.reduce(f64::min)));
    for chunk in &chunks {
        settings.update(chunk);
        add_samples(chunk, &settings, &mut clock, &mut profile)?;
    }
    let preferred = settings
        .defaults()
        .find_map(|name| profile.find_metric(name));
    profile.default_metric = preferred.unwrap_or_default();
    if let (Some(wall), Some(running)) = (
        profile.find_metric("wall"),
        profile.find_metric(weights::RUNNING),
    ) {
        profile.set_waiting_apart(wall, running);
    }
    profile
        .warnings
        .extend((!is_whole).then_some(ReadWarning::Truncated));
    profile.capture.seconds = clock.seconds();
    Ok(profile)
}

fn add_samples(
    chunk: &Chunk<'_>,
    settings: &Settings,
    clock: &mut Clock,
    profile: &mut Profile,
) -> Result<(), ReadError> {
    let (mut stacks, mut threads, mut methods) = (
        FxHashMap::default(),
        FxHashMap::default(),
        FxHashMap::default(),
    );
    for event in chunk.events() {
        let Some((metric, weight)) = settings.weigh(event, chunk) else {
            continue;
        };
        let Some(trace) = event.field("stackTrace") else {
            continue;
        };
        let stack = match stacks.get(&trace.identity()) {
            Some(stack) => *stack,
            None => stack_of(trace, &mut methods, &mut profile.tree)?,
        };
        stacks.insert(trace.identity(), stack);
        let Some(stack) = stack else { continue };
        if !clock.admits_optional(time_of(event, chunk), Format::JFR)? {
            continue;
        }
        let thread = event
            .field("sampledThread")
            .or_else(|| event.field("eventThread"));
        let thread = *threads
            .entry(thread.map(Value::identity))
            .or_insert_with(|| profile.add_thread(thread.map(thread_of).unwrap_or_default()));
        let running = weights::running_part(event, &metric);
        for metric in std::iter::once(metric).chain(running) {
            let metric = profile.add_metric(metric);
            profile.add_sample(metric, thread, stack, weight);
        }
    }
    Ok(())
}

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

fn stack_of(
    trace: Value<'_>,
    methods: &mut FxHashMap<usize, Frame>,
    tree: &mut CallTree,
) -> Result<Option<StackId>, ReadError> {
    let mut frames: Vec<FrameId> = Vec::new();
    for call in trace.items("frames") {
        let frame = call.field("method").map(|method| {
            *methods
                .entry(method.identity())
                .or_insert_with(|| frame_of(method, tree))
        });
        let line = call
            .number("lineNumber")
            .filter(|line| (1.0..=f64::from(i32::MAX)).contains(line));
        frames.push(tree.add_frame(Frame {
            line: line.map(|line| line as u32),
            ..frame.unwrap_or_default()
        }));
        limits::check_depth(frames.len())?;
    }
    Ok(tree.extend(None, frames.into_iter().rev()))
}

/// async-profiler gives a native function its library as a class, or no class.
fn frame_of(method: Value<'_>, tree: &mut CallTree) -> Frame {
    let class = method
        .field("type")
        .and_then(|class| class.text("name"))
        .unwrap_or_default();
    let name = method.text("name").unwrap_or_default();
    let is_library = class.contains(".so") || class.ends_with(".dylib");
    let is_native = is_library
        && matches!(
            method.text("descriptor").as_deref(),
            Some("()L;" | "(Lk;)L;")
        );
    let module = is_native.then(|| tree.add_module(Module::at_path(&class)));
    let function = match is_native || class.is_empty() {
        true => name,
        false => format!("{}.{name}", class.replace('/', ".")),
    };
    let function = (!function.is_empty()).then(|| tree.add_text(&function));
    Frame {
        function,
        module,
        ..Frame::default()
    }
}

fn damaged(cause: &str) -> ReadError {
    ReadError::damaged(Format::JFR, cause)
}
