//! Writes the patch that undoes some changes and leaves the rest of the diff in place.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use crate::{Change, ChangeSet, FileDiff, Line, Part, Source};

/// A hunk has this many unchanged lines around it, as it has by default in git.
const CONTEXT_LINES: u32 = 3;

/// A line of a hunk, after the mark that it gets: `-`, `+` or a space.
type MarkedLine<'a> = (char, &'a Line);

impl ChangeSet {
    /// Returns a unified diff against the after side that undoes these changes. It is meant for
    /// `git apply --unidiff-zero`.
    ///
    /// New helpers and imports stay while other changes use them. Deleted ones come back.
    pub fn revert_patch(&self, changes: &[&Change]) -> String {
        let reverted: FxHashSet<_> = changes.iter().map(|change| change.id.as_str()).collect();
        let still_needed: FxHashSet<_> = self
            .changes
            .iter()
            .filter(|other| !reverted.contains(other.id.as_str()))
            .flat_map(|other| &other.support)
            .flat_map(|support| &support.parts)
            .filter(|part| part.new.length > 0)
            .collect();

        let mut by_file: BTreeMap<usize, Vec<&Part>> = BTreeMap::new();
        for part in changes.iter().flat_map(|change| change.all_parts()) {
            if !still_needed.contains(part) {
                by_file.entry(part.new.file).or_default().push(part);
            }
        }

        let mut patch = String::new();
        for (file, mut parts) in by_file {
            parts.sort_by_key(|part| (part.new, part.old));
            parts.dedup();
            write_header(&self.files[file], &parts, &mut patch);
            self.write_hunks(&self.files[file].new, &parts, &mut patch);
        }
        patch
    }

    /// Returns the patch that makes a file executable, or makes it no longer so.
    pub fn mode_patch(&self, file: usize, make_executable: bool) -> String {
        let path = &self.files[file].new.path;
        let [from, to] = if make_executable {
            [644, 755]
        } else {
            [755, 644]
        };
        let [old_name, new_name] = ["a", "b"].map(|side| quoted(side, path));
        format!("diff --git {old_name} {new_name}\nold mode 100{from}\nnew mode 100{to}\n")
    }

    /// Appends the hunks that undo these parts of `source`, which must be in order. Parts whose
    /// context would touch share a hunk.
    fn write_hunks(&self, source: &Source, parts: &[&Part], patch: &mut String) {
        // A file that is known only from a patch may lack the lines around a part.
        let context = if source.is_whole { CONTEXT_LINES } else { 0 };
        let hunks =
            parts.chunk_by(|first, second| second.new.above <= last_line(first) + 2 * context);

        let mut lines_gained = 0;
        for hunk in hunks {
            let above = hunk[0].new.above.saturating_sub(context);
            let lines = self.lines_of_hunk(source, hunk, above, context);
            let old_length = lines.iter().filter(|(mark, _)| *mark != '+').count() as i64;
            let new_length = lines.iter().filter(|(mark, _)| *mark != '-').count() as i64;

            // A side without lines states the line above it, and any other its first line.
            let old_start = i64::from(above) + old_length.min(1);
            let new_start = i64::from(above) + lines_gained + new_length.min(1);
            _ = writeln!(
                patch,
                "@@ -{old_start},{old_length} +{new_start},{new_length} @@"
            );
            write_lines(source, &lines, patch);
            lines_gained += new_length - old_length;
        }
    }

    /// Lists the lines of the hunk that undoes these parts, from below the line `above` until
    /// `context` lines below the last part. What a part added is removed, and the reverse.
    fn lines_of_hunk<'a>(
        &'a self,
        source: &'a Source,
        parts: &[&Part],
        above: u32,
        context: u32,
    ) -> Vec<MarkedLine<'a>> {
        let mut lines = Vec::new();
        let mut listed_until = above;
        for part in parts {
            lines.extend(marked(
                ' ',
                source.lines_in(listed_until + 1..=part.new.above),
            ));
            lines.extend(marked('-', self.added(part)));
            lines.extend(marked('+', self.removed(part)));
            listed_until = listed_until.max(last_line(part));
        }

        let below = source.lines_in(listed_until + 1..=listed_until + context);
        lines.extend(marked(' ', below));
        lines
    }
}

/// Appends the two lines that name a file in a patch that undoes these parts of it. They say
/// `/dev/null` where the revert brings a deleted file back, or takes away all of a new one.
fn write_header(file: &FileDiff, parts: &[&Part], patch: &mut String) {
    let lines_left = parts.iter().fold(file.new.lines.len(), |lines, part| {
        (lines + part.old.length as usize).saturating_sub(part.new.length as usize)
    });
    let creates = is_absent(&file.new);
    let deletes = is_absent(&file.old) && lines_left == 0;

    for (mark, side, is_missing) in [("---", "a", creates), ("+++", "b", deletes)] {
        if is_missing {
            _ = writeln!(patch, "{mark} /dev/null");
        } else {
            _ = writeln!(patch, "{mark} {}", quoted(side, &file.new.path));
        }
    }
}

/// Appends the lines of a hunk. A line that comes back gets the line end that `source` uses,
/// because a work tree may have other line ends than the repository's blobs.
fn write_lines(source: &Source, lines: &[MarkedLine<'_>], patch: &mut String) {
    let ending_of_file = match source.lines.first() {
        Some(first) if !first.ending.is_empty() => first.ending,
        _ => "\n",
    };
    for (mark, line) in lines {
        let ending = match (mark, line.ending) {
            ('+', _) => ending_of_file,
            (_, "") => "\n\\ No newline at end of file\n",
            (_, own) => own,
        };
        _ = write!(patch, "{mark}{}{ending}", line.text);
    }
}

/// Gives each of these lines the same mark.
fn marked(mark: char, lines: &[Line]) -> impl Iterator<Item = MarkedLine<'_>> {
    lines.iter().map(move |line| (mark, line))
}

/// Returns the number of a part's last line on the after side, or of the line above if it has none.
fn last_line(part: &Part) -> u32 {
    part.new.above + part.new.length
}

/// Returns whether this side stands for a file that does not exist.
fn is_absent(source: &Source) -> bool {
    source.is_whole && source.lines.is_empty()
}

/// Writes a path below `a/` or `b/` as git does, in quotes and with escapes if it needs them.
fn quoted(side: &str, path: &str) -> String {
    if !path.contains(|letter: char| letter.is_ascii_control() || "\"\\ ".contains(letter)) {
        return format!("{side}/{path}");
    }

    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_ascii_control() => format!("\\{:03o}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!(
        "\"{side}/{}\"",
        path.chars().map(escape).collect::<String>()
    )
}
