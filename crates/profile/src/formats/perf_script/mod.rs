//! Reads the text of `perf script`, and of simpleperf's imitation of it.
//!
//! A sample is a header, and then its *call chain*: one indented call on each line, innermost
//! first, with an empty line after the last.
//!
//! ```text
//! app 4711 [002] 12.500000: 250000 cycles:u:
//!         401136 parse+0x16 (/usr/bin/app)
//!         401020 main+0x20 (/usr/bin/app)
//! ```
//!
//! In a recording without call chains, a sample's one call is at the end of its header.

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
    ReadError, StackId, Thread, ThreadId, TimeRange, Weight, limits, names,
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

/// How many lines are searched for a sample, because perf's own warnings can precede the first.
const LINES_TO_FIRST_SAMPLE: usize = 12;

/// The end of a text whose last line is empty, with each kind of line ending.
const EMPTY_LAST_LINE: [&str; 3] = ["\n\n", "\r\n\r\n", "\r\r"];

fn recognizes(text: &str) -> bool {
    let is_content = |line: &&str| !line.starts_with('#') && !line.trim().is_empty();
    let lines: Vec<_> = super::lines(text)
        .filter(is_content)
        .take(LINES_TO_FIRST_SAMPLE)
        .collect();
    (0..lines.len()).any(|index| starts_sample(lines[index], lines.get(index + 1).copied()))
}

/// Tells whether a line is surely a header. That it parses as one is too little, since a line
/// need only end in an integer for that.
fn starts_sample(line: &str, next_line: Option<&str>) -> bool {
    let Some(header) = Header::parse(line) else {
        return false;
    };

    // A folded stack looks like a bare header, and py-spy's count without a stack like an address.
    let has_chain = !line.contains(';')
        && next_line
            .filter(|next| is_indented(next))
            .and_then(Call::parse)
            .is_some_and(|call| !call.symbol.is_empty() || call.module.is_some());
    let is_timed_event = header.seconds.is_some() && header.event.is_some();
    let is_whole_sample = header.is_certain()
        && header.tid.is_some()
        && (header.rest.is_empty() || Call::parse(header.rest).is_some());
    has_chain || is_timed_event || is_whole_sample
}

fn read(text: Text<'_>, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    let mut profile = Profile::new(Format::PERF_SCRIPT);
    let mut clock = Clock::new(time, None);
    let mut progress = Progress::default();
    text.each_piece(|piece, is_last| {
        let samples = Samples::new(&mut profile, &mut clock);
        read_piece(piece, is_last, samples, &mut progress)
    })?;

    profile.warnings.splice(..0, progress.skipped.warning());
    profile.capture.seconds = clock.seconds();
    Ok(profile)
}

/// How far the file has been read. It is wound back for lines that will be read again.
#[derive(Clone, Copy, Default)]
struct Progress {
    lines_read: usize,
    skipped: SkippedLines,
}

/// Reads the samples of one piece of the text, and returns how many of its bytes were used. The
/// last sample may go on in the next piece, so it is left for that one.
fn read_piece<'a>(
    piece: &'a str,
    is_last: bool,
    mut samples: Samples<'a>,
    progress: &mut Progress,
) -> Result<usize, ReadError> {
    // These hold the sample that is being read. It is added when the next one starts.
    let mut header = None;
    let mut calls = Vec::new();
    let mut resume_point = None;

    for (start, line) in placed_lines(piece) {
        let index = progress.lines_read;
        progress.lines_read += 1;
        if line.trim().is_empty() {
            continue;
        }

        if let Some(comment) = line.strip_prefix("# ") {
            note_comment(comment, &mut samples.profile.capture);
        } else if let Some(next) = parse_next_header(line, header.is_some()) {
            samples.add(header.replace(next), &mut calls)?;
            let before_header = Progress {
                lines_read: index,
                ..*progress
            };
            resume_point = Some((start, before_header));
        } else if let Some(call) = Call::parse(line).filter(|_| header.is_some()) {
            calls.push(call);
            limits::check_depth(calls.len())?;
        } else if !add_source_line(line, header.as_ref(), &mut calls) && line.trim() != "#" {
            progress.skipped.add(index);
        }
    }

    if is_last {
        add_last_sample(piece, header, calls, samples)?;
    } else if let Some((start, before_header)) = resume_point {
        *progress = before_header;
        return Ok(start);
    }
    Ok(piece.len())
}

/// Parses a line as a header, unless it is more likely a part of the sample above.
///
/// perf indents calls with a tab, but it may pad a header with spaces too. So a line that starts
/// with a space is a header if it has a time or an event.
fn parse_next_header(line: &str, is_in_sample: bool) -> Option<Header<'_>> {
    if is_in_sample && line.starts_with('\t') {
        return None;
    }
    Header::parse(line).filter(|header| header.is_certain() || !is_indented(line))
}

/// Gives a source line to the call above it, and tells whether the line was one.
fn add_source_line<'a>(
    line: &'a str,
    header: Option<&Header<'a>>,
    calls: &mut Vec<Call<'a>>,
) -> bool {
    if calls.is_empty() {
        calls.extend(header.and_then(call_in_header));
    }
    is_indented(line)
        && calls
            .last_mut()
            .is_some_and(|call| call.add_source(line.trim()))
}

/// Adds the sample that ends the file, with a warning if the file seems to be cut short in it.
fn add_last_sample<'a>(
    piece: &str,
    header: Option<Header<'a>>,
    mut calls: Vec<Call<'a>>,
    mut samples: Samples<'a>,
) -> Result<(), ReadError> {
    // Without its line ending, a line still counts as whole if it ends in a module or a source.
    let ends_inside_a_line = !piece.ends_with(['\n', '\r', ')', ']'])
        && calls.last().is_none_or(|call| call.source.is_none());

    // perf ends each call chain with an empty line, which an editor may take off the last one. A
    // chain that was cut has also lost its outermost call, and so starts where no other does.
    let is_closed = EMPTY_LAST_LINE.iter().any(|end| piece.ends_with(end));
    let tree = &samples.profile.tree;
    let has_chains = tree.stacks().any(|stack| tree.parent(stack).is_some());
    let known_roots = (has_chains && !is_closed).then(|| count_roots(tree));
    samples.add(header, &mut calls)?;
    let lost_its_root = known_roots.is_some_and(|known| count_roots(&samples.profile.tree) > known);

    if ends_inside_a_line || lost_its_root {
        samples.profile.warnings.push(ReadWarning::Truncated);
    }
    Ok(())
}

fn count_roots(tree: &CallTree) -> usize {
    tree.stacks()
        .filter(|stack| tree.parent(*stack).is_none())
        .count()
}

/// Adds samples to a profile. Its caches borrow from one piece of the text, so each piece has its
/// own.
struct Samples<'a> {
    profile: &'a mut Profile,
    clock: &'a mut Clock,
    /// The key is the event, and whether it has a period.
    metrics: FxHashMap<(&'a str, bool), MetricId>,
    /// The key is the thread's name, its process's id and its own.
    threads: FxHashMap<(&'a str, Option<u64>, Option<u64>), ThreadId>,
    frames: FxHashMap<Call<'a>, Vec<FrameId>>,
}

impl<'a> Samples<'a> {
    fn new(profile: &'a mut Profile, clock: &'a mut Clock) -> Self {
        Self {
            profile,
            clock,
            metrics: FxHashMap::default(),
            threads: FxHashMap::default(),
            frames: FxHashMap::default(),
        }
    }

    /// Adds a sample if it is wanted. Either way this empties `calls`, so that the next sample can
    /// reuse their memory.
    fn add(
        &mut self,
        header: Option<Header<'a>>,
        calls: &mut Vec<Call<'a>>,
    ) -> Result<(), ReadError> {
        let header = match header {
            Some(header) if self.wants(&header)? => header,
            _ => {
                calls.clear();
                return Ok(());
            }
        };
        if calls.is_empty() {
            calls.extend(call_in_header(&header));
        }

        let stack = self.stack(calls);
        let metric = self.metric(&header)?;
        let thread = self.thread(&header);
        let weight = Weight::one(header.period.unwrap_or(1.0));
        self.profile.add_sample(metric, thread, stack, weight);
        Ok(())
    }

    /// Tells whether a header is that of a sample in the time range. perf can print its other
    /// records, such as `PERF_RECORD_MMAP`, with the same header.
    fn wants(&mut self, header: &Header<'_>) -> Result<bool, ReadError> {
        let subject = header.event.unwrap_or(header.rest);
        if subject.starts_with("PERF_RECORD") {
            return Ok(false);
        }
        self.clock
            .admits_optional(header.seconds, Format::PERF_SCRIPT)
    }

    /// Drains `calls`, which are innermost first, into a stack. If there are none, the stack is one
    /// unknown frame, so that the sample still counts.
    fn stack(&mut self, calls: &mut Vec<Call<'a>>) -> StackId {
        let tree = &mut self.profile.tree;
        let mut stack = None;
        let mut module_of_caller = None;
        for mut call in calls.drain(..).rev() {
            // An inlined call has no module of its own.
            if call.inlined {
                call.module = call.module.or(module_of_caller);
            }
            module_of_caller = call.module;

            let frames = self
                .frames
                .entry(call)
                .or_insert_with(|| frames_of(call, tree));
            stack = tree.extend(stack, frames.iter().copied());
        }

        stack.unwrap_or_else(|| {
            let unknown = tree.add_frame(Frame::default());
            tree.push(None, unknown)
        })
    }

    /// Returns the metric of a sample's event. Without a period, it can only count samples, even if
    /// the event is a clock.
    fn metric(&mut self, header: &Header<'a>) -> Result<MetricId, ReadError> {
        if self.profile.metrics().len() > limits::METRICS {
            return Err(ReadError::too_many("the number of events", limits::METRICS));
        }

        let event = header.event.unwrap_or("samples");
        let has_period = header.period.is_some();
        Ok(*self.metrics.entry((event, has_period)).or_insert_with(|| {
            self.profile.add_metric(if has_period {
                Metric::perf_event(event)
            } else {
                Metric::sampled(event, Unit::Count)
            })
        }))
    }

    /// Returns a sample's thread. What the header does not say of its process is taken from the
    /// thread itself.
    fn thread(&mut self, &Header { comm, pid, tid, .. }: &Header<'a>) -> ThreadId {
        *self.threads.entry((comm, pid, tid)).or_insert_with(|| {
            self.profile.add_thread(Thread {
                name: comm.to_owned(),
                tid,
                process: comm.to_owned(),
                pid: pid.or(tid),
            })
        })
    }
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// Returns the call that ends the header of a sample without a call chain. A tracepoint has its
/// `name=value` fields in that place, and those are no call.
fn call_in_header<'a>(header: &Header<'a>) -> Option<Call<'a>> {
    Call::parse(header.rest).filter(|call| !call.symbol.contains('=') || call.module.is_some())
}

/// Interns the frames of a call, outermost first. Only Java has more than one: its perf map joins
/// the methods that were inlined together with arrows, as in `La/B;::run->La/C;::get`.
fn frames_of(call: Call<'_>, tree: &mut CallTree) -> Vec<FrameId> {
    let module = call
        .module
        .filter(|path| *path != names::UNKNOWN)
        .map(module_at);
    let is_generated = module
        .as_ref()
        .is_some_and(|module| matches!(module.kind, ModuleKind::Jit { .. }));
    let module = module.map(|module| tree.add_module(module));

    let is_java = is_generated && call.symbol.contains(";::");
    let labels = if is_java {
        call.symbol.split("->").take(limits::STACK_DEPTH).collect()
    } else {
        vec![call.symbol]
    };

    let add = |(depth, label): (usize, &str)| {
        let mut frame = match label {
            "" | names::UNKNOWN => Frame::default(),
            // A runtime may pack a file and a line into the names of the code that it generates.
            _ if is_generated => tree.parse_label(label),
            _ => Frame {
                function: Some(tree.add_text(label)),
                ..Frame::default()
            },
        };
        if let Some((file, line)) = call.source {
            frame.file = Some(tree.add_text(file));
            frame.line = Some(line);
        }
        tree.add_frame(Frame {
            module,
            inlined: call.inlined || depth > 0,
            ..frame
        })
    };
    labels.into_iter().enumerate().map(add).collect()
}

/// Makes a module, and tells its kind from its name. Generated code is in `perf-PID.map`, or in
/// `jitted-PID-N.so` after `perf inject --jit`.
fn module_at(path: &str) -> Module {
    let name = crate::base_name(path);
    let pid_of_map = name
        .strip_prefix("perf-")
        .and_then(|name| name.strip_suffix(".map"));
    let pid_of_dump = name
        .strip_prefix("jitted-")
        .and_then(|name| name.split('-').next());

    let kind = match pid_of_map.or(pid_of_dump).and_then(|pid| pid.parse().ok()) {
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

/// Notes what a line of `perf script --header`, such as `# hostname : box`, says of the machine.
fn note_comment(comment: &str, capture: &mut Capture) {
    match comment.split_once(" : ") {
        Some(("hostname", host)) => capture.host = Some(host.trim().to_owned()),
        Some(("cpudesc", cpu)) => capture.cpu = Some(cpu.trim().to_owned()),
        _ => {}
    }
}
