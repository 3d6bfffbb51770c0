//! Reads folded stacks, the plain text that flame graph tools take.
//!
//! Each line has the *labels* of a stack's frames, outermost first, and then a count:
//!
//! ```text
//! main;load;parse (app.py:12) 30
//! main;print 10
//! ```
//!
//! The format has no header, so only the share of lines that fit tells it from other text. It has
//! no quoting either, so a label can hold spaces and even semicolons.

use std::sync::LazyLock;

use hotdiff_schema::{ReadWarning, Unit};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::text::{Text, lines};
use super::{Reader, Syntax};
use crate::error::SkippedLines;
use crate::{
    CallTree, Format, FrameId, Metric, MetricId, Profile, ReadError, StackId, Thread, ThreadId,
    Weight, limits,
};

impl Format {
    /// One stack and its count on each line, as flame graph tools take them.
    pub const FOLDED: Self = Self {
        name: "folded stacks",
        has_sample_times: false,
        sampler_runs_inside_program: false,
        may_need_binaries: false,
    };
}

pub(super) const READER: Reader = Reader {
    format: Format::FOLDED,
    listed_as: "folded stacks",
    syntax: Syntax::StreamedText {
        // The format has no signature. `read` refuses a text with too few lines that fit it.
        recognizes: |_| true,
        read: |text, _| read(text),
    },
};

/// Austin starts each line with a process and a thread. Such a line is one sample, and its number
/// is microseconds.
static AUSTIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^P\d+;T[0-9a-f:x]+(?:;|$)").expect("a test uses the pattern"));

const NANOSECONDS_PER_MICROSECOND: f64 = 1e3;

/// Past this many skipped lines, a large file of other text is refused without reading the rest.
const ENOUGH_TO_REFUSE: usize = 100_000;

/// If no stack has a caller, a file needs this many readable lines for each that is skipped.
const FLAT_STACKS_PER_SKIPPED_LINE: usize = 10;

/// Whether a semicolon ends a label depends on this many bytes after it. See [`labels`].
const LOOKAHEAD_BYTES: usize = 2;

fn read(text: Text<'_>) -> Result<Profile, ReadError> {
    let mut parser = Parser::new();
    text.each_piece(|piece, is_last| {
        parser.read_piece(piece, is_last)?;
        parser.refuse_other_text(is_last)?;
        Ok(piece.len())
    })?;
    Ok(parser.finish())
}

/// Builds the profile, and gathers the evidence on whether the text is folded stacks at all.
struct Parser {
    profile: Profile,
    metric: MetricId,
    thread: ThreadId,
    stacks: Stacks,
    lines_seen: usize,
    lines_with_count: usize,
    skipped: SkippedLines,
    /// Whether any stack has more than one frame.
    has_calls: bool,
    /// Whether every stack itself ends in a number. This is `None` until the first stack.
    has_two_counts: Option<bool>,
    /// The warning about the first skipped line that seems to have been a stack.
    unread_stack: Option<ReadWarning>,
}

impl Parser {
    fn new() -> Self {
        let mut profile = Profile::new(Format::FOLDED);
        Self {
            metric: profile.add_metric(Metric::sampled("samples", Unit::Count)),
            thread: profile.add_thread(Thread::default()),
            profile,
            stacks: Stacks::default(),
            lines_seen: 0,
            lines_with_count: 0,
            skipped: SkippedLines::default(),
            has_calls: false,
            has_two_counts: None,
            unread_stack: None,
        }
    }

    fn read_piece(&mut self, piece: &str, is_last: bool) -> Result<(), ReadError> {
        for line in lines(piece).map(str::trim) {
            let index = self.lines_seen;
            self.lines_seen += 1;
            if line.is_empty() || line.starts_with('#') || line.starts_with("//") {
                continue;
            }

            if let Some((stack, count)) = split_count(line) {
                self.lines_with_count += 1;
                self.add_sample(stack, count)?;
            } else {
                refuse_localized_count(line, index)?;
                self.skip(line, index, is_last && piece.ends_with(line));
            }
        }
        Ok(())
    }

    fn add_sample(&mut self, stack: &str, count: f64) -> Result<(), ReadError> {
        // Looking at the first letter spares most lines the regular expression.
        let austin_ids = stack.starts_with('P').then(|| AUSTIN.find(stack)).flatten();
        let stack = &stack[austin_ids.map_or(0, |ids| ids.end())..];
        let Some(leaf) = self.stacks.add(stack, &mut self.profile.tree)? else {
            return Ok(());
        };

        self.has_calls |= self.stacks.prefixes.len() > 1;
        if self.has_two_counts != Some(false) {
            let ends_in_count = split_count(stack).is_some_and(|(front, _)| !front.is_empty());
            self.has_two_counts = Some(ends_in_count);
        }

        let (metric, weight) = if austin_ids.is_some() {
            let time = Metric::sampled("time", Unit::Nanoseconds);
            let weight = Weight::one(count * NANOSECONDS_PER_MICROSECOND);
            (self.profile.add_metric(time), weight)
        } else {
            let weight = Weight {
                value: count,
                samples: count.abs(),
            };
            (self.metric, weight)
        };
        self.profile.add_sample(metric, self.thread, leaf, weight);
        Ok(())
    }

    /// Notes a line that has no count. Above the first stack, that may be a mere title. Below, it
    /// is a lost stack if it has a semicolon, or if the file was cut in it.
    fn skip(&mut self, line: &str, index: usize, ends_the_file: bool) {
        self.skipped.add(index);
        if self.lines_with_count > 0 && (ends_the_file || line.contains(';')) {
            self.unread_stack
                .get_or_insert(ReadWarning::UnreadStack { line: index + 1 });
        }
    }

    /// Refuses the text if the lines so far show that it is something else.
    fn refuse_other_text(&self, is_finished: bool) -> Result<(), ReadError> {
        // `difffolded.pl` and inferno write `stack BEFORE AFTER`, which would pass for a stack
        // whose last name ends in a number.
        if is_finished && self.has_two_counts == Some(true) {
            return Err(ReadError::Unsupported {
                what: "this is a folded diff, with two counts a line".to_owned(),
                advice: "pass the two profiles that it was made from as --before and --after",
            });
        }

        // Any text has some lines that end in a number, so stacks without calls prove little.
        let tolerated = if self.has_calls {
            self.lines_with_count
        } else {
            self.lines_with_count / FLAT_STACKS_PER_SKIPPED_LINE
        };
        let has_seen_enough = is_finished || self.skipped.count > ENOUGH_TO_REFUSE;
        if has_seen_enough && (self.lines_with_count == 0 || self.skipped.count > tolerated) {
            return Err(ReadError::NotAProfile { looks_like: None });
        }
        Ok(())
    }

    fn finish(mut self) -> Profile {
        self.profile.warnings.extend(self.skipped.warning());
        self.profile.warnings.extend(self.unread_stack);
        self.profile
    }
}

/// Turns the text of stacks into stacks of a tree. In a sorted file, a line repeats most of the
/// one above, so only the rest of it is taken apart.
#[derive(Default)]
struct Stacks {
    frame_by_label: FxHashMap<Box<str>, FrameId>,
    /// The text of the stack that was added last.
    previous: String,
    /// This has one entry for each label of `previous`.
    prefixes: Vec<Prefix>,
}

/// The part of a stack from its outermost frame to one of its labels.
struct Prefix {
    /// Where that label ends in the text.
    end: usize,
    stack: StackId,
}

impl Stacks {
    /// Interns the stack that `text` spells. It returns `None` if the text has no label.
    fn add(&mut self, text: &str, tree: &mut CallTree) -> Result<Option<StackId>, ReadError> {
        let shared = shared_length(self.previous.as_bytes(), text.as_bytes());
        let reusable = self
            .prefixes
            .partition_point(|prefix| prefix.end + LOOKAHEAD_BYTES < shared);
        self.prefixes.truncate(reusable);

        let start = self.prefixes.last().map_or(0, |prefix| prefix.end + 1);
        for (label, end) in labels(&text[start..]) {
            let frame = self.frame(label, tree);
            let stack = tree.push(self.innermost(), frame);
            self.prefixes.push(Prefix {
                end: start + end,
                stack,
            });
            limits::check_depth(self.prefixes.len())?;
        }

        text.clone_into(&mut self.previous);
        Ok(self.innermost())
    }

    /// Returns the frame of a label, which is parsed only the first time that it is seen.
    fn frame(&mut self, label: &str, tree: &mut CallTree) -> FrameId {
        if let Some(&known) = self.frame_by_label.get(label) {
            return known;
        }
        let frame = tree.parse_label(label);
        let frame = tree.add_frame(frame);
        self.frame_by_label.insert(label.into(), frame);
        frame
    }

    fn innermost(&self) -> Option<StackId> {
        self.prefixes.last().map(|prefix| prefix.stack)
    }
}

/// Returns the length of the start that two texts share. It is rounded down to whole blocks,
/// because a block is compared in a few instructions.
fn shared_length(one: &[u8], other: &[u8]) -> usize {
    const BLOCK: usize = 16;
    let blocks = one.as_chunks::<BLOCK>().0.iter().zip(other.as_chunks().0);
    BLOCK * blocks.take_while(|(one, other)| one == other).count()
}

/// Splits a line into its stack and its count, if its last word is a finite number.
fn split_count(line: &str) -> Option<(&str, f64)> {
    const NO_BREAK_SPACE: char = '\u{a0}';

    // py-spy writes a bare count for samples that have no stack.
    let (stack, count) = line
        .rsplit_once([' ', '\t', NO_BREAK_SPACE])
        .unwrap_or(("", line));
    let count: f64 = count.parse().ok()?;
    count.is_finite().then_some((stack.trim_end(), count))
}

/// Refuses a stack with a count like `1,234`, whose comma may mark thousands or decimals.
fn refuse_localized_count(line: &str, index: usize) -> Result<(), ReadError> {
    let is_in_number = |letter: char| letter.is_ascii_digit() || matches!(letter, ',' | '.');
    let is_localized = |count: &str| count.contains(',') && count.chars().all(is_in_number);
    if line.contains(';')
        && let Some((_, count)) = line.rsplit_once(' ')
        && is_localized(count)
    {
        return Err(ReadError::Unsupported {
            what: format!(
                "the count on line {} has a comma, which could mean two things",
                index + 1
            ),
            advice: "write counts with a decimal point and no thousands separator",
        });
    }
    Ok(())
}

/// Lists the labels of a stack that are not empty, each with the position where it ends.
///
/// A semicolon ends a label, unless it is in a Rust array type such as `[u8; 32]`, or closes a
/// Java class name as in `Ljava/io/File;::exists`.
fn labels(stack: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b';', stack.as_bytes()).chain([stack.len()]);
    ends.filter_map(move |end| {
        let (label, after) = (&stack[start..end], stack.get(end + 1..).unwrap_or(""));
        let is_in_array =
            after.starts_with(' ') && label.matches('[').count() > label.matches(']').count();
        if is_in_array || (after.starts_with("::") && label.starts_with('L')) {
            return None;
        }

        start = end + 1;
        let label = label.trim();
        (!label.is_empty()).then_some((label, end))
    })
}
