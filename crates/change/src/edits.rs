//! Compares each pair of definitions line by line.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, IndentHeuristic, IndentLevel, InternedInput, Token};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::matching::Matching;
use crate::placement::Placement;
use crate::{DefinitionRef, FileDiff, Line, Part, Source, Span};

/// A tab counts as this many columns of indentation, as it does in git.
const TAB_WIDTH: u8 = 8;

/// The parts of one difference. It has several where it runs past a nested definition.
pub(crate) type Edit = Vec<Part>;

/// A definition on one or both sides, or a file's lines outside all definitions, with its edits.
pub(crate) struct Unit {
    pub old: Option<DefinitionRef>,
    pub new: Option<DefinitionRef>,
    pub edits: Vec<Edit>,
    /// The file and the number of each unchanged line, before and after.
    pub kept_lines: Vec<((usize, u32), (usize, u32))>,
}

/// The lines that one side contributes to a unit. Those of nested definitions are left out.
struct OwnLines<'a> {
    file: usize,
    lines: Vec<&'a Line>,
}

/// Returns the differences in the file at this position as git would show them, regardless of
/// definitions.
pub(crate) fn of_file(file: usize, diff: &FileDiff) -> Vec<Part> {
    if !diff.new.is_whole {
        let stated_parts = diff.stated_edits.iter().flatten();
        return stated_parts
            .map(|part| Part {
                old: Span { file, ..part.old },
                new: Span { file, ..part.new },
            })
            .collect();
    }

    let [old, new] = [&diff.old, &diff.new].map(|source| source.lines.iter().collect::<Vec<_>>());
    let span = |range: Range<u32>| Span {
        file,
        above: range.start,
        length: range.len() as u32,
    };
    compare(&old, &new, true)
        .hunks()
        .map(|hunk| Part {
            old: span(hunk.before),
            new: span(hunk.after),
        })
        .collect()
}

/// Finds the edits of every definition in every file. `whole_file` holds what [`of_file`] returned
/// for each file.
pub(crate) fn of_definitions(
    files: &[FileDiff],
    whole_file: &[Vec<Part>],
    matching: &Matching,
) -> Vec<Unit> {
    files
        .par_iter()
        .enumerate()
        .flat_map_iter(|(file, diff)| {
            if diff.new.is_whole {
                units_of_whole_file(files, file, &whole_file[file], matching)
            } else {
                units_as_stated(file, diff, &whole_file[file], matching)
            }
        })
        .collect()
}

/// Makes a unit of a file's lines outside all definitions, one of each definition that it has on
/// the after side, and one of each that was deleted. `parts` are the whole file's differences.
fn units_of_whole_file(
    files: &[FileDiff],
    file: usize,
    parts: &[Part],
    matching: &Matching,
) -> Vec<Unit> {
    let diff = &files[file];
    let placement = Placement::new(file, diff, parts, matching);
    let mut units = vec![compare_unit(files, file, None, None)];

    for definition in 0..diff.new.definitions.len() {
        let new = DefinitionRef { file, definition };
        match matching.predecessors.get(&new) {
            Some(old) => units.push(compare_unit(files, file, Some(*old), Some(new))),
            None if placement.is_split_off(definition) => {}
            None => units.push(added_unit(&placement, new)),
        }
    }
    for definition in 0..diff.old.definitions.len() {
        let old = DefinitionRef { file, definition };
        if !matching.successors.contains_key(&old) && !placement.is_merged(definition) {
            units.push(deleted_unit(&placement, old, &units));
        }
    }

    for unit in &mut units {
        unit.edits.retain(|edit| !edit.is_empty());
    }
    units
}

/// Makes the unit of a new definition, whose one edit adds all of its lines.
fn added_unit(placement: &Placement<'_>, new: DefinitionRef) -> Unit {
    let edit = adjacent_spans(new.file, placement.diff.new.own_lines(Some(new.definition)))
        .into_iter()
        .map(|span| Part {
            old: placement.of_added(span),
            new: span,
        });
    Unit {
        old: None,
        new: Some(new),
        edits: vec![edit.collect()],
        kept_lines: Vec::new(),
    }
}

/// Makes the unit of a deleted definition, whose one edit removes all of its lines.
fn deleted_unit(placement: &Placement<'_>, old: DefinitionRef, units: &[Unit]) -> Unit {
    let edit = adjacent_spans(old.file, placement.diff.old.own_lines(Some(old.definition)))
        .into_iter()
        .map(|span| Part {
            old: span,
            new: placement.of_deleted(old.definition, span, units),
        });
    Unit {
        old: Some(old),
        new: None,
        edits: vec![edit.collect()],
        kept_lines: Vec::new(),
    }
}

/// Compares a definition in `file` with its predecessor, which may have been in another file.
/// Without definitions, it compares the lines of `file` that lie outside all of them.
fn compare_unit(
    files: &[FileDiff],
    file: usize,
    old: Option<DefinitionRef>,
    new: Option<DefinitionRef>,
) -> Unit {
    let old_file = old.map_or(file, |old| old.file);
    let before = OwnLines::new(old_file, &files[old_file].old, old);
    let after = OwnLines::new(file, &files[file].new, new);
    let diff = compare(
        &before.lines,
        &after.lines,
        files[file].new.indentation_matters(),
    );

    let kept_before = before.kept(|index| diff.is_removed(index));
    let kept_after = after.kept(|index| diff.is_added(index));
    Unit {
        old,
        new,
        edits: diff
            .hunks()
            .map(|hunk| edit_of_hunk(hunk, &before, &after))
            .collect(),
        kept_lines: kept_before.zip(kept_after).collect(),
    }
}

/// Converts a hunk, which counts in a unit's own lines, to parts, which count in lines of files.
/// If one side has fewer spans than the other, it is filled up with empty ones at its end.
fn edit_of_hunk(hunk: Hunk, before: &OwnLines<'_>, after: &OwnLines<'_>) -> Edit {
    let removed = before.spans(&hunk.before);
    let added = after.spans(&hunk.after);
    let end_before = before.empty_span_below(&hunk.before);
    let end_after = after.empty_span_below(&hunk.after);

    (0..removed.len().max(added.len()))
        .map(|index| Part {
            old: *removed.get(index).unwrap_or(&end_before),
            new: *added.get(index).unwrap_or(&end_after),
        })
        .collect()
}

impl<'a> OwnLines<'a> {
    /// Collects the lines of a definition, or for `None` the lines outside all definitions.
    fn new(file: usize, source: &'a Source, owner: Option<DefinitionRef>) -> Self {
        let lines = source.own_lines(owner.map(|owner| owner.definition));
        Self {
            file,
            lines: lines.collect(),
        }
    }

    /// Returns the spans of the file that the lines at these indices cover.
    fn spans(&self, indices: &Range<u32>) -> Vec<Span> {
        let lines = &self.lines[indices.start as usize..indices.end as usize];
        adjacent_spans(self.file, lines.iter().copied())
    }

    /// Returns a span with no lines that stands where the lines at these indices end.
    fn empty_span_below(&self, indices: &Range<u32>) -> Span {
        let above = match indices.end.checked_sub(1) {
            Some(last) => self.lines[last as usize].number,
            None => self.lines.first().map_or(0, |first| first.number - 1),
        };
        Span {
            file: self.file,
            above,
            length: 0,
        }
    }

    /// Lists the file and the number of each line whose index `is_changed` rejects.
    fn kept(&self, is_changed: impl Fn(u32) -> bool) -> impl Iterator<Item = (usize, u32)> {
        std::iter::zip(&self.lines, 0..)
            .filter(move |(_, index)| !is_changed(*index))
            .map(|(line, _)| (self.file, line.number))
    }
}

/// Compares two lists of lines as git does: by Myers's algorithm, with indentation deciding where
/// a hunk goes if it could go in several places. Space at the end of a line never counts.
fn compare(old: &[&Line], new: &[&Line], indentation_matters: bool) -> Diff {
    let trim = if indentation_matters {
        str::trim_end
    } else {
        str::trim
    };
    let mut input = InternedInput::default();
    input.update_before(old.iter().map(|line| trim(&line.text).to_owned()));
    input.update_after(new.iter().map(|line| trim(&line.text).to_owned()));
    let mut diff = Diff::compute(Algorithm::Myers, &input);

    let blank = IndentLevel::for_ascii_line([], TAB_WIDTH);
    let mut indents = vec![blank; input.interner.num_tokens() as usize];
    for (token, line) in input
        .before
        .iter()
        .zip(old)
        .chain(input.after.iter().zip(new))
    {
        indents[token.0 as usize] = IndentLevel::for_ascii_line(line.text.bytes(), TAB_WIDTH);
    }

    let heuristic = IndentHeuristic::new(|token: Token| indents[token.0 as usize]);
    diff.postprocess_with_heuristic(&input, heuristic);
    diff
}

/// Makes units for a file of which only a patch's hunks are known. Their parts stay as the patch
/// states them, and each goes to the function that it seems to be in.
fn units_as_stated(file: usize, diff: &FileDiff, parts: &[Part], matching: &Matching) -> Vec<Unit> {
    let mut units: Vec<Unit> = Vec::new();
    let mut positions = FxHashMap::default();
    for part in parts {
        let old = owner_of_span(file, &diff.old, part.old);
        let new = owner_of_span(file, &diff.new, part.new);

        // A part that only adds or only removes lines has an owner on one side alone.
        let new = new.or_else(|| matching.successors.get(&old?).copied());
        let old = old.or_else(|| matching.predecessors.get(&new?).copied());

        let position = *positions.entry((old, new)).or_insert_with(|| {
            units.push(Unit {
                old,
                new,
                edits: Vec::new(),
                kept_lines: Vec::new(),
            });
            units.len() - 1
        });
        units[position].edits.push(vec![*part]);
    }
    units
}

/// Returns the definition that holds the first line of code in a span.
fn owner_of_span(file: usize, source: &Source, span: Span) -> Option<DefinitionRef> {
    let lines = source.lines_in(span.numbers());
    let definition = lines.iter().find(|line| line.has_code())?.owner?;
    Some(DefinitionRef { file, definition })
}

/// Joins lines of one file, given in order, into spans of adjacent lines.
fn adjacent_spans<'a>(file: usize, lines: impl Iterator<Item = &'a Line>) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for line in lines {
        match spans.last_mut() {
            Some(last) if last.above + last.length + 1 == line.number => last.length += 1,
            _ => spans.push(Span {
                file,
                above: line.number - 1,
                length: 1,
            }),
        }
    }
    spans
}
