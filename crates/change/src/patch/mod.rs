//! Reads a patch file.
//!
//! If the source that it belongs to is at hand, on either side, the other side is computed and
//! the result is the same as from git. Otherwise only the hunks are known.

mod fragments;

use diffy::patch_set::{FileMode, FileOperation, ParseOptions, PatchSet};
use diffy::{Hunk, HunkRange};
use rayon::prelude::*;

use crate::FileDiff;

/// A patch that cannot be read, with the cause.
#[derive(Debug, thiserror::Error)]
#[error("not a usable patch: {0}; make one with `git diff` or `diff -ru`")]
pub struct BadPatch(String);

/// No real file is longer, and sums of line numbers stay far from overflowing.
const LAST_LINE: usize = 1 << 28;

/// What a patch does to one text file.
struct PatchedFile<'a> {
    old_path: String,
    new_path: String,
    hunks: &'a [Hunk<'a, str>],
    operation: &'a FileOperation<'a, str>,
}

/// A line of a hunk, and the sides that have it. A line of context is on both.
struct HunkLine<'a> {
    is_old: bool,
    is_new: bool,
    text: &'a str,
}

/// The way in which hunks are applied to a text.
#[derive(Clone, Copy)]
enum Direction {
    /// The text is the before side, and the result is the after side.
    Forwards,
    /// The text is the after side, and the result is the before side.
    Backwards,
}

/// Reads a unified diff, in git's format or the plain one, and returns the text files that it
/// changes. `current` gives the text of a file in the source tree, by its path there.
pub fn parse_patch(
    text: &str,
    current: impl Fn(&str) -> Option<String> + Sync,
) -> Result<Vec<FileDiff>, BadPatch> {
    let text = without_outer_returns(text);
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let patches: Vec<_> = PatchSet::parse(&text, dialect_of(&text))
        .collect::<Result<_, _>>()
        .map_err(|error| BadPatch(error.to_string()))?;

    let mut files: Vec<PatchedFile<'_>> = Vec::new();
    for patch in &patches {
        let hunks = patch
            .patch()
            .as_text()
            .map_or(&[][..], |patch| patch.hunks());
        check_line_numbers(hunks)?;

        // git writes a file that became a link, or the reverse, as a deletion and a creation. What
        // counts is the text that went or came, and a link has none.
        if [patch.old_mode(), patch.new_mode()].contains(&Some(&FileMode::Symlink)) {
            continue;
        }

        let operation = patch.operation();
        let (old_path, new_path) = paths(operation, &current);
        if files.iter().any(|earlier| earlier.new_path == new_path) {
            return Err(BadPatch(format!(
                "it changes {new_path} more than once, as a series of commits does"
            )));
        }
        if !patch.patch().is_binary() {
            files.push(PatchedFile {
                old_path,
                new_path,
                hunks,
                operation,
            });
        }
    }
    Ok(files.par_iter().map(|file| file.diff(&current)).collect())
}

impl PatchedFile<'_> {
    /// Builds both sides of the file. They are whole if `current` has either side of it, and
    /// otherwise they hold only the lines of the hunks.
    fn diff(&self, current: impl Fn(&str) -> Option<String>) -> FileDiff {
        // The hunks of a created or deleted file hold all of it, and its other side is empty.
        let is_created = self.operation.is_create();
        let known_text = |path| {
            if is_created || self.operation.is_delete() {
                Some(String::new())
            } else {
                current(path)
            }
        };

        if !is_created
            && let Some(after) = known_text(&self.new_path)
            && let Some(before) = apply(&after, self.hunks, Direction::Backwards)
        {
            return FileDiff::new((&self.old_path, &before), (&self.new_path, &after));
        }
        if let Some(before) = known_text(&self.old_path)
            && let Some(after) = apply(&before, self.hunks, Direction::Forwards)
        {
            return FileDiff::new((&self.old_path, &before), (&self.new_path, &after));
        }
        fragments::diff_of_hunks(&self.old_path, &self.new_path, self.hunks)
    }
}

/// Chooses git's format, which has renames and modes, if the patch has one of git's headers.
fn dialect_of(text: &str) -> ParseOptions {
    if text.starts_with("diff --git ") || text.contains("\ndiff --git ") {
        ParseOptions::gitdiff()
    } else {
        ParseOptions::unidiff()
    }
}

/// Refuses hunks whose line numbers are so large that arithmetic on them could overflow.
fn check_line_numbers(hunks: &[Hunk<'_, str>]) -> Result<(), BadPatch> {
    let mut ranges = hunks
        .iter()
        .flat_map(|hunk| [hunk.old_range(), hunk.new_range()]);
    if ranges.any(|range| range.start().max(range.len()) > LAST_LINE) {
        return Err(BadPatch("a hunk's line number is out of range".to_owned()));
    }
    Ok(())
}

/// Undoes the conversion of a whole patch to Windows line ends, and ends its last line.
///
/// A converted patch has carriage returns on its headers too. If they are only in the hunks, they
/// are the content of a Windows file, and stay.
fn without_outer_returns(text: &str) -> String {
    let was_converted = text
        .split('\n')
        .find(|line| line.starts_with("+++ "))
        .is_some_and(|line| line.ends_with('\r'));
    let mut text = if was_converted {
        text.replace("\r\n", "\n")
    } else {
        text.to_owned()
    };
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

/// Returns a file's paths before and after, from the root of the source tree. `current` reads a
/// file of that tree, which tells a real folder named `a` or `b` from git's prefix.
fn paths(
    operation: &FileOperation<'_, str>,
    current: impl Fn(&str) -> Option<String>,
) -> (String, String) {
    let (old, new) = match operation {
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            return (from.to_string(), to.to_string());
        }
        FileOperation::Modify { original, modified } => (original, modified),
        FileOperation::Create(path) | FileOperation::Delete(path) => (path, path),
    };

    // The prefixes are git's `a/` and `b/`, or the two folders that `diff -r` compared.
    let has_prefixes = match (old.split_once('/'), new.split_once('/')) {
        (Some((old_top, _)), Some((new_top, _))) => {
            old_top != new_top || (matches!(new_top, "a" | "b") && current(new).is_none())
        }
        _ => false,
    };
    let strip = |path: &str| {
        path.split_once('/')
            .filter(|_| has_prefixes)
            .map_or(path, |(_, rest)| rest)
            .trim_start_matches("./")
            .to_owned()
    };
    (strip(old), strip(new))
}

/// Returns the number of the line above a hunk. A hunk without lines states that number itself.
fn line_above(range: HunkRange) -> usize {
    range.start().saturating_sub(range.len().min(1))
}

/// Lists a hunk's lines, each with the sides that have it.
fn lines_of<'a>(hunk: &'a Hunk<'a, str>) -> impl Iterator<Item = HunkLine<'a>> {
    hunk.lines().iter().map(|line| {
        let (diffy::Line::Context(text) | diffy::Line::Delete(text) | diffy::Line::Insert(text)) =
            *line;
        HunkLine {
            is_old: !matches!(line, diffy::Line::Insert(_)),
            is_new: !matches!(line, diffy::Line::Delete(_)),
            text,
        }
    })
}

/// Applies hunks to one side of a file and returns the other side, or `None` if they do not fit.
///
/// A hunk must fit at exactly its stated lines, because profiles know lines by their numbers.
fn apply(text: &str, hunks: &[Hunk<'_, str>], direction: Direction) -> Option<String> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut result = String::new();
    let mut consumed = 0;

    for hunk in hunks {
        let start = match direction {
            Direction::Forwards => line_above(hunk.old_range()),
            Direction::Backwards => line_above(hunk.new_range()),
        };
        result.extend(lines.get(consumed..start)?.iter().copied());
        consumed = start;

        for line in lines_of(hunk) {
            let (is_in_text, is_in_result) = match direction {
                Direction::Forwards => (line.is_old, line.is_new),
                Direction::Backwards => (line.is_new, line.is_old),
            };
            if is_in_text {
                if content(lines.get(consumed)?) != content(line.text) {
                    return None;
                }
                consumed += 1;
            }
            if is_in_result {
                result.push_str(line.text);
            }
        }
    }

    result.extend(lines[consumed..].iter().copied());
    Some(result)
}

/// Strips a line of a byte order mark and of trailing space, which editors and mail may change.
fn content(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_end()
}
