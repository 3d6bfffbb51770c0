//! The patch that undoes some changes and leaves the rest of the diff in place.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use crate::{Change, ChangeSet, FileDiff, Line, Part, Source};

const CONTEXT_LINES: u32 = 3;

impl ChangeSet {
    /// A unified diff against the after side that undoes these changes, for `git apply --unidiff-zero`.
    ///
    /// New helpers and imports stay while other changes use them. Deleted ones come back.
    pub fn revert_patch(&self, changes: &[&Change]) -> String {
        let is_reverted = |change: &Change| changes.iter().any(|it| it.id == change.id);
        let others = self.changes.iter().filter(|change| !is_reverted(change));
        let needed: FxHashSet<_> = others
            .flat_map(Change::all_parts)
            .filter(|part| part.new.length > 0)
            .collect();
        let mut by_file: BTreeMap<usize, Vec<&Part>> = BTreeMap::new();
        for part in changes
            .iter()
            .flat_map(|change| change.all_parts())
            .filter(|part| !needed.contains(part))
        {
            by_file.entry(part.new.file).or_default().push(part);
        }
        let mut patch = String::new();
        for (file, mut parts) in by_file {
            parts.sort_by_key(|part| (part.new, part.old));
            parts.dedup();
            self.write_file(&self.files[file], &parts, &mut patch);
        }
        patch
    }

    fn write_file(
        &self,
        FileDiff {
            old, new: source, ..
        }: &FileDiff,
        parts: &[&Part],
        patch: &mut String,
    ) {
        let is_missing = |source: &Source| source.is_whole && source.lines.is_empty();
        let kept = parts.iter().fold(source.lines.len(), |kept, part| {
            (kept + part.old.length as usize).saturating_sub(part.new.length as usize)
        });
        let name = |side, is_missing| {
            if is_missing {
                "/dev/null".to_owned()
            } else {
                quoted(side, &source.path)
            }
        };
        _ = writeln!(
            patch,
            "--- {}\n+++ {}",
            name("a", is_missing(source)),
            name("b", is_missing(old) && kept == 0)
        );
        let context = if source.is_whole { CONTEXT_LINES } else { 0 };
        let end = |part: &Part| part.new.above + part.new.length;
        let mut shift = 0_i64;
        for hunk in parts.chunk_by(|first, second| second.new.above <= end(first) + 2 * context) {
            let above = hunk[0].new.above.saturating_sub(context);
            let mut lines: Vec<(char, &Line)> = Vec::new();
            let mut done = above;
            for part in hunk {
                lines.extend(
                    source
                        .lines_in(done + 1..=part.new.above)
                        .iter()
                        .map(|line| (' ', line)),
                );
                lines.extend(self.added(part).iter().map(|line| ('-', line)));
                lines.extend(self.removed(part).iter().map(|line| ('+', line)));
                done = done.max(end(part));
            }
            lines.extend(
                source
                    .lines_in(done + 1..=done + context)
                    .iter()
                    .map(|line| (' ', line)),
            );
            let count = |other| lines.iter().filter(|(mark, _)| *mark != other).count() as i64;
            let (from, to) = (count('+'), count('-'));
            _ = writeln!(
                patch,
                "@@ -{},{from} +{},{to} @@",
                i64::from(above) + from.min(1),
                i64::from(above) + shift + to.min(1)
            );
            shift += to - from;
            // A work tree may have other line ends than the repository's blobs.
            let ending = source
                .lines
                .first()
                .map(|line| line.ending)
                .filter(|ending| !ending.is_empty());
            for (mark, line) in lines {
                let ending = match (mark, line.ending) {
                    ('+', _) => ending.unwrap_or("\n"),
                    (_, "") => "\n\\ No newline at end of file\n",
                    (_, own) => own,
                };
                _ = write!(patch, "{mark}{}{ending}", line.text);
            }
        }
    }
}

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
