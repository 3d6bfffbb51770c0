//! Folded stacks: one `outer;inner COUNT` a line.

use rustc_hash::FxHashMap;

use crate::error::SkippedLines;
use crate::{Format, Metric, Profile, ReadError, Thread, Unit, Weight, limits};

pub(crate) fn read(text: &str) -> Result<Profile, ReadError> {
    refuse_two_counts(text)?;
    let mut profile = Profile::new(Format::Folded);
    let metric = profile.add_metric(Metric::sampled("samples", Unit::Count));
    let thread = profile.add_thread(Thread::default());
    let mut frames = FxHashMap::default();
    let mut skipped = SkippedLines::default();
    let (mut read, mut with_calls) = (0, 0);
    // Sorted files repeat most of the line above, so its stacks are kept.
    let mut previous = Vec::new();
    for (index, line) in content_lines(text) {
        let Some((stack, count)) = split_count(line) else {
            if line.contains(';')
                && line.rsplit_once(' ').is_some_and(|(_, count)| is_localized(count))
            {
                return Err(ReadError::Unsupported {
                    what: format!(
                        "the count on line {} has a comma, which could mean two things",
                        index + 1
                    ),
                    advice: "write counts with a decimal point and no thousands separator",
                });
            }
            skipped.add(index);
            continue;
        };
        let (mut depth, mut leaf) = (0, None);
        for label in labels(stack) {
            if previous.get(depth).is_none_or(|(known, _)| *known != label) {
                previous.truncate(depth);
                let frame = *frames.entry(label).or_insert_with(|| {
                    let frame = profile.tree.parse_label(label);
                    profile.tree.add_frame(frame)
                });
                previous.push((label, profile.tree.push(leaf, frame)));
            }
            leaf = Some(previous[depth].1);
            depth += 1;
            limits::check_depth(depth)?;
        }
        read += 1;
        with_calls += usize::from(depth > 1);
        if let Some(leaf) = leaf {
            profile.add_sample(metric, thread, leaf, Weight { value: count, samples: count.abs() });
        }
    }
    // Any text has some lines that end in a number.
    let tolerated = if with_calls > 0 { read } else { read / 10 };
    if read == 0 || skipped.count > tolerated {
        return Err(ReadError::NotAProfile { looks_like: None });
    }
    profile.warnings.extend(skipped.warning());
    Ok(profile)
}

fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_content =
        |line: &str| !(line.is_empty() || line.starts_with('#') || line.starts_with("//"));
    super::lines(text).map(str::trim).enumerate().filter(move |(_, line)| is_content(line))
}

fn split_count(line: &str) -> Option<(&str, f64)> {
    // py-spy writes a bare count for samples that have no stack.
    let (stack, count) = line.rsplit_once([' ', '\t', '\u{a0}']).unwrap_or(("", line));
    let count: f64 = count.parse().ok()?;
    count.is_finite().then_some((stack.trim_end(), count))
}

fn is_localized(count: &str) -> bool {
    count.contains(',')
        && count.chars().all(|letter| letter.is_ascii_digit() || ",.".contains(letter))
}

/// `difffolded.pl` and inferno write `stack BEFORE AFTER`, which would pass for a stack whose
/// last name ends in a number.
fn refuse_two_counts(text: &str) -> Result<(), ReadError> {
    let stacks = content_lines(text).filter_map(|(_, line)| split_count(line));
    let mut stacks = stacks.filter(|(stack, _)| !stack.is_empty()).peekable();
    let has_count = |stack| split_count(stack).is_some_and(|(stack, _)| !stack.is_empty());
    if stacks.peek().is_some() && stacks.all(|(stack, _)| has_count(stack)) {
        return Err(ReadError::Unsupported {
            what: "this is a folded diff, with two counts a line".to_owned(),
            advice: "pass the two profiles that it was made from as --before and --after",
        });
    }
    Ok(())
}

/// Splits at semicolons, but for those of `[u8; 32]` and `Ljava/io/File;::exists`.
fn labels(stack: &str) -> impl Iterator<Item = &str> {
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
        Some(label.trim()).filter(|label| !label.is_empty())
    })
}
