//! Folded stacks: one `outer;inner COUNT` a line.

use std::sync::LazyLock;

use hotdiff_schema::{ReadWarning, Unit};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::text::{Text, lines};
use super::{Reader, Syntax};
use crate::error::SkippedLines;
use crate::{
    CallTree, Format, FrameId, Metric, Profile, ReadError, StackId, Thread, Weight, limits,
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

/// A large file of other text is refused without reading all of it.
const ENOUGH_TO_REFUSE: usize = 100_000;

fn read(text: Text<'_>) -> Result<Profile, ReadError> {
    let mut profile = Profile::new(Format::FOLDED);
    let metric = profile.add_metric(Metric::sampled("samples", Unit::Count));
    let thread = profile.add_thread(Thread::default());
    let (mut stacks, mut skipped) = (Stacks::default(), SkippedLines::default());
    let (mut numbers, mut read, mut with_calls, mut has_two_counts) = (0.., 0, 0, None);
    let mut unread_stack = None;
    text.each_piece(|text, is_last| {
        for (line, index) in lines(text).map(str::trim).zip(&mut numbers) {
            if line.is_empty() || line.starts_with('#') || line.starts_with("//") {
                continue;
            }
            let Some((stack, count)) = split_count(line) else {
                refuse_localized(line, index)?;
                skipped.add(index);
                // A title stands above the first stack, and a file is cut below it.
                let is_cut = is_last && text.ends_with(line);
                if read > 0 && (is_cut || line.contains(';')) {
                    unread_stack.get_or_insert(ReadWarning::UnreadStack { line: index + 1 });
                }
                continue;
            };
            read += 1;
            let austin = stack.starts_with('P').then(|| AUSTIN.find(stack)).flatten();
            let stack = &stack[austin.map_or(0, |ids| ids.end())..];
            if let Some(leaf) = stacks.add(stack, &mut profile.tree)? {
                with_calls += usize::from(stacks.ends.len() > 1);
                let has_count = || split_count(stack).is_some_and(|(stack, _)| !stack.is_empty());
                has_two_counts = Some(has_two_counts != Some(false) && has_count());
                if austin.is_some() {
                    let time = profile.add_metric(Metric::sampled("time", Unit::Nanoseconds));
                    profile.add_sample(time, thread, leaf, Weight::one(count * 1e3));
                } else {
                    let weight = Weight {
                        value: count,
                        samples: count.abs(),
                    };
                    profile.add_sample(metric, thread, leaf, weight);
                }
            }
        }
        // `difffolded.pl` and inferno write `stack BEFORE AFTER`, which would pass for a stack
        // whose last name ends in a number.
        if is_last && has_two_counts == Some(true) {
            return Err(ReadError::Unsupported {
                what: "this is a folded diff, with two counts a line".to_owned(),
                advice: "pass the two profiles that it was made from as --before and --after",
            });
        }
        // Any text has some lines that end in a number.
        let tolerated = if with_calls > 0 { read } else { read / 10 };
        if (is_last || skipped.count > ENOUGH_TO_REFUSE) && (read == 0 || skipped.count > tolerated)
        {
            return Err(ReadError::NotAProfile { looks_like: None });
        }
        Ok(text.len())
    })?;
    profile
        .warnings
        .extend(skipped.warning().into_iter().chain(unread_stack));
    Ok(profile)
}

/// Sorted files repeat most of the line above, so only the rest of each line is taken apart.
#[derive(Default)]
struct Stacks {
    frames: FxHashMap<Box<str>, FrameId>,
    above: String,
    /// Where each label of the line above ends, and the stack up to there.
    ends: Vec<(usize, StackId)>,
}

impl Stacks {
    fn add(&mut self, text: &str, tree: &mut CallTree) -> Result<Option<StackId>, ReadError> {
        // Whether a semicolon ends a label depends on the two bytes after it.
        let shared = shared_length(self.above.as_bytes(), text.as_bytes());
        self.ends
            .truncate(self.ends.partition_point(|(end, _)| end + 3 <= shared));
        let start = self.ends.last().map_or(0, |(end, _)| end + 1);
        for (label, end) in labels(&text[start..]) {
            let frame = self.frames.get(label).copied().unwrap_or_else(|| {
                let frame = tree.parse_label(label);
                *self
                    .frames
                    .entry(label.into())
                    .or_insert(tree.add_frame(frame))
            });
            self.ends.push((
                start + end,
                tree.push(self.ends.last().map(|it| it.1), frame),
            ));
            limits::check_depth(self.ends.len())?;
        }
        text.clone_into(&mut self.above);
        Ok(self.ends.last().map(|it| it.1))
    }
}

/// To the nearest block, which compares in a few instructions.
fn shared_length(one: &[u8], other: &[u8]) -> usize {
    const BLOCK: usize = 16;
    let blocks = one.as_chunks::<BLOCK>().0.iter().zip(other.as_chunks().0);
    BLOCK * blocks.take_while(|(one, other)| one == other).count()
}

fn split_count(line: &str) -> Option<(&str, f64)> {
    // py-spy writes a bare count for samples that have no stack.
    let (stack, count) = line
        .rsplit_once([' ', '\t', '\u{a0}'])
        .unwrap_or(("", line));
    let count: f64 = count.parse().ok()?;
    count.is_finite().then_some((stack.trim_end(), count))
}

fn refuse_localized(line: &str, index: usize) -> Result<(), ReadError> {
    let is_localized = |count: &str| {
        count.contains(',')
            && count
                .chars()
                .all(|it| it.is_ascii_digit() || ",.".contains(it))
    };
    if line.contains(';')
        && line
            .rsplit_once(' ')
            .is_some_and(|(_, count)| is_localized(count))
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

/// Splits at semicolons, but for those of `[u8; 32]` and `Ljava/io/File;::exists`. Each label
/// comes with where it ends.
fn labels(stack: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b';', stack.as_bytes()).chain([stack.len()]);
    ends.filter_map(move |end| {
        let (label, after) = (&stack[start..end], stack.get(end + 1..).unwrap_or(""));
        let in_array =
            after.starts_with(' ') && label.matches('[').count() > label.matches(']').count();
        if in_array || after.starts_with("::") && label.starts_with('L') {
            return None;
        }
        start = end + 1;
        Some((label.trim(), end)).filter(|(label, _)| !label.is_empty())
    })
}
