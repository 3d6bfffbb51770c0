//! The text of `perf script`, and of simpleperf's imitation of it.

mod lines;

use hotdiff_schema::{ReadWarning, Unit};
use rustc_hash::FxHashMap;

use self::lines::{Call, Header};
use super::text::{Text, placed_lines};
use super::{Reader, Syntax};
use crate::error::SkippedLines;
use crate::input::Clock;
use crate::{
    CallTree, Capture, Format, Frame, FrameId, Metric, MetricId, Module, ModuleKind, Profile,
    ReadError, Thread, ThreadId, TimeRange, Weight, limits, names,
};

impl Format {
    /// The text that `perf script` prints.
    pub const PERF_SCRIPT: Self = Self {
        name: "perf script",
        has_sample_times: true,
        sampler_runs_inside_program: false,
        may_need_binaries: false,
    };
}

pub(super) const READER: Reader = Reader {
    format: Format::PERF_SCRIPT,
    listed_as: "perf script",
    syntax: Syntax::StreamedText { recognizes, read },
};

/// perf's own warnings can precede the first sample.
const LINES_TO_FIRST_SAMPLE: usize = 12;

fn recognizes(text: &str) -> bool {
    let is_content = |line: &&str| !line.starts_with('#') && !line.trim().is_empty();
    let lines: Vec<_> = super::lines(text)
        .filter(is_content)
        .take(LINES_TO_FIRST_SAMPLE)
        .collect();
    lines.iter().enumerate().any(|(at, line)| {
        // A folded stack looks like a bare header, and py-spy's count without a stack like an
        // address.
        let call = lines
            .get(at + 1)
            .filter(|next| is_indented(next))
            .and_then(|next| Call::parse(next));
        let calls = call.is_some_and(|call| !call.symbol.is_empty() || call.module.is_some())
            && !line.contains(';');
        Header::parse(line).is_some_and(|header| {
            let is_whole_sample = header.rest.is_empty() || Call::parse(header.rest).is_some();
            let is_event = header.seconds.is_some() && header.event.is_some();
            calls || is_event || (header.is_certain() && header.tid.is_some() && is_whole_sample)
        })
    })
}

fn read(text: Text<'_>, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    let (mut profile, mut clock) = (Profile::new(Format::PERF_SCRIPT), Clock::new(time, None));
    let (mut skipped, mut lines_read) = (SkippedLines::default(), 0);
    text.each_piece(|text, is_last| {
        let (metrics, threads, frames) = Default::default();
        let samples = Samples {
            profile: &mut profile,
            clock: &mut clock,
            metrics,
            threads,
            frames,
        };
        read_piece(text, is_last, samples, &mut skipped, &mut lines_read)
    })?;
    profile.warnings.splice(..0, skipped.warning());
    profile.capture.seconds = clock.seconds();
    Ok(profile)
}

/// The last sample may go on in the next piece, so it is left for that one.
fn read_piece<'a>(
    text: &'a str,
    is_last: bool,
    mut samples: Samples<'a>,
    skipped: &mut SkippedLines,
    lines_read: &mut usize,
) -> Result<usize, ReadError> {
    let (mut header, mut calls) = (None, Vec::<Call>::new());
    let mut last_header = None;
    for (start, line) in placed_lines(text) {
        let index = std::mem::replace(lines_read, *lines_read + 1);
        if line.trim().is_empty() {
            continue;
        }
        let is_in_chain = header.is_some() && line.starts_with('\t');
        let next = (!is_in_chain).then(|| Header::parse(line)).flatten();
        if let Some(comment) = line.strip_prefix("# ") {
            note_comment(comment, &mut samples.profile.capture);
        } else if let Some(next) = next.filter(|next| next.is_certain() || !is_indented(line)) {
            samples.add(header.replace(next), &mut calls)?;
            last_header = Some((start, index, *skipped));
        } else if let Some(call) = Call::parse(line).filter(|_| header.is_some()) {
            calls.push(call);
            limits::check_depth(calls.len())?;
        } else {
            if calls.is_empty() {
                calls.extend(header.as_ref().and_then(only_call));
            }
            let is_source = is_indented(line)
                && calls
                    .last_mut()
                    .is_some_and(|call| call.add_source(line.trim()));
            if !is_source && line.trim() != "#" {
                skipped.add(index);
            }
        }
    }
    if let Some((start, index, skipped_before)) = last_header.filter(|_| !is_last) {
        (*lines_read, *skipped) = (index, skipped_before);
        return Ok(start);
    }
    let ends_inside_a_line = !text.ends_with(['\n', '\r', ')', ']'])
        && calls.last().is_none_or(|call| call.source.is_none());

    // perf ends each call chain with an empty line, which an editor may take off the last one. A
    // chain that was cut has also lost its outermost call, and so starts where no other does.
    let is_closed = ["\n\n", "\r\n\r\n", "\r\r"]
        .iter()
        .any(|end| text.ends_with(end));
    let tree = &samples.profile.tree;
    let has_chains = is_last && tree.stacks().any(|stack| tree.parent(stack).is_some());
    let known_roots = (has_chains && !is_closed).then(|| count_roots(tree));
    samples.add(header, &mut calls)?;
    let lost_its_root = known_roots.is_some_and(|known| count_roots(&samples.profile.tree) > known);

    let is_cut = is_last && (ends_inside_a_line || lost_its_root);
    samples
        .profile
        .warnings
        .extend(is_cut.then_some(ReadWarning::Truncated));
    Ok(text.len())
}

fn count_roots(tree: &CallTree) -> usize {
    tree.stacks()
        .filter(|stack| tree.parent(*stack).is_none())
        .count()
}

struct Samples<'a> {
    profile: &'a mut Profile,
    clock: &'a mut Clock,
    /// By event, and by whether it has a period.
    metrics: FxHashMap<(&'a str, bool), MetricId>,
    threads: FxHashMap<(&'a str, Option<u64>, Option<u64>), ThreadId>,
    frames: FxHashMap<Call<'a>, Vec<FrameId>>,
}

impl<'a> Samples<'a> {
    /// Takes `calls`, which are innermost first.
    fn add(
        &mut self,
        header: Option<Header<'a>>,
        calls: &mut Vec<Call<'a>>,
    ) -> Result<(), ReadError> {
        let is_sample = |header: &Header| {
            !header
                .event
                .unwrap_or(header.rest)
                .starts_with("PERF_RECORD")
        };
        let header = match header.filter(is_sample) {
            Some(header)
                if self
                    .clock
                    .admits_optional(header.seconds, Format::PERF_SCRIPT)? =>
            {
                header
            }
            _ => {
                calls.clear();
                return Ok(());
            }
        };
        if calls.is_empty() {
            calls.extend(only_call(&header));
        }
        let tree = &mut self.profile.tree;
        let (mut stack, mut module) = (None, None);
        for mut call in calls.drain(..).rev() {
            // An inlined call has no module of its own.
            module = if call.inlined {
                call.module.or(module)
            } else {
                call.module
            };
            call.module = module;
            let frames = self
                .frames
                .entry(call)
                .or_insert_with(|| frames_of(call, tree));
            stack = tree.extend(stack, frames.iter().copied());
        }
        let stack = stack.unwrap_or_else(|| {
            let unknown = tree.add_frame(Frame::default());
            tree.push(None, unknown)
        });
        let (metric, thread) = (self.metric(&header)?, self.thread(&header));
        self.profile.add_sample(
            metric,
            thread,
            stack,
            Weight::one(header.period.unwrap_or(1.0)),
        );
        Ok(())
    }

    fn metric(&mut self, header: &Header<'a>) -> Result<MetricId, ReadError> {
        if self.profile.metrics().len() > limits::METRICS {
            return Err(ReadError::too_many("the number of events", limits::METRICS));
        }
        let (event, has_period) = (header.event.unwrap_or("samples"), header.period.is_some());
        Ok(*self.metrics.entry((event, has_period)).or_insert_with(|| {
            let counted = || Metric::sampled(event, Unit::Count);
            self.profile.add_metric(if has_period {
                Metric::perf_event(event)
            } else {
                counted()
            })
        }))
    }

    fn thread(&mut self, &Header { comm, pid, tid, .. }: &Header<'a>) -> ThreadId {
        *self.threads.entry((comm, pid, tid)).or_insert_with(|| {
            let (name, process) = (comm.to_owned(), comm.to_owned());
            self.profile.add_thread(Thread {
                name,
                tid,
                process,
                pid: pid.or(tid),
            })
        })
    }
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// Without call chains, a sample's frame is on its own line. A tracepoint's fields are no frame.
fn only_call<'a>(header: &Header<'a>) -> Option<Call<'a>> {
    Call::parse(header.rest).filter(|call| !call.symbol.contains('=') || call.module.is_some())
}

/// Outermost first. Java's perf map joins the methods that were inlined together with arrows.
fn frames_of(call: Call<'_>, tree: &mut CallTree) -> Vec<FrameId> {
    let module = call
        .module
        .filter(|path| *path != names::UNKNOWN)
        .map(module_at);
    let is_generated = module
        .as_ref()
        .is_some_and(|it| matches!(it.kind, ModuleKind::Jit { .. }));
    let module = module.map(|module| tree.add_module(module));
    let labels = match is_generated && call.symbol.contains(";::") {
        true => call.symbol.split("->").take(limits::STACK_DEPTH).collect(),
        false => vec![call.symbol],
    };
    let add = |(depth, label): (usize, &str)| {
        let mut frame = match label {
            "" | names::UNKNOWN => Frame::default(),
            _ if is_generated => tree.parse_label(label),
            _ => Frame {
                function: Some(tree.add_text(label)),
                ..Frame::default()
            },
        };
        if let Some((file, line)) = call.source {
            (frame.file, frame.line) = (Some(tree.add_text(file)), Some(line));
        }
        tree.add_frame(Frame {
            module,
            inlined: call.inlined || depth > 0,
            ..frame
        })
    };
    labels.into_iter().enumerate().map(add).collect()
}

fn module_at(path: &str) -> Module {
    let name = crate::base_name(path);
    let map = name
        .strip_prefix("perf-")
        .and_then(|name| name.strip_suffix(".map"));
    let dump = name
        .strip_prefix("jitted-")
        .and_then(|name| name.split('-').next());
    let kind = match map.or(dump).and_then(|pid| pid.parse().ok()) {
        Some(pid) => ModuleKind::Jit { pid, dump: None },
        None if name.starts_with("[kernel") || name.starts_with("vmlinux") => {
            ModuleKind::Kernel { anchor: None }
        }
        None => ModuleKind::Binary,
    };
    Module {
        kind,
        ..Module::at_path(path)
    }
}

/// The lines of `perf script --header`.
fn note_comment(comment: &str, capture: &mut Capture) {
    match comment.split_once(" : ") {
        Some(("hostname", host)) => capture.host = Some(host.trim().to_owned()),
        Some(("cpudesc", cpu)) => capture.cpu = Some(cpu.trim().to_owned()),
        _ => {}
    }
}
