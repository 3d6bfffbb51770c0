//! Compares each pair of definitions line by line.

use imara_diff::{Algorithm, Diff, IndentHeuristic, IndentLevel, InternedInput};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::matching::Matching;
use crate::{DefinitionRef, FileDiff, Line, Part, Source, Span};

/// The parts of one difference. It has several where it runs past a nested definition.
pub(crate) type Edit = Vec<Part>;

/// A definition on one or both sides, or a file's lines outside all definitions.
pub(crate) struct Unit {
    pub old: Option<DefinitionRef>,
    pub new: Option<DefinitionRef>,
    pub edits: Vec<Edit>,
    /// Each unchanged line as (file, line), before and after.
    pub kept_lines: Vec<((usize, u32), (usize, u32))>,
}

/// The differences as git would show them, regardless of definitions.
pub(crate) fn of_file(file: usize, diff: &FileDiff) -> Vec<Part> {
    if !diff.new.is_whole {
        let in_file = |span: Span| Span { file, ..span };
        return diff
            .stated_edits
            .iter()
            .flatten()
            .map(|part| Part {
                old: in_file(part.old),
                new: in_file(part.new),
            })
            .collect();
    }
    let [old, new] = [&diff.old, &diff.new].map(|source| source.lines.iter().collect::<Vec<_>>());
    let span = |range: std::ops::Range<u32>| Span {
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

pub(crate) fn of_definitions(
    files: &[FileDiff],
    whole_file: &[Vec<Part>],
    matching: &Matching,
) -> Vec<Unit> {
    let of_one_file = |(file, diff): (usize, &FileDiff)| {
        let parts = &whole_file[file];
        if !diff.new.is_whole {
            return as_stated(file, diff, parts, matching);
        }
        let at = |definition| DefinitionRef { file, definition };
        let mut units = vec![compare_unit(files, (file, None), (file, None))];
        for new in (0..diff.new.definitions.len()).map(at) {
            units.push(match matching.predecessors.get(&new) {
                Some(old) => compare_unit(
                    files,
                    (old.file, Some(old.definition)),
                    (file, Some(new.definition)),
                ),
                None => {
                    let added = runs(file, diff.new.own_lines(Some(new.definition)));
                    let edit = added.into_iter().map(|new| Part {
                        old: counterpart(new, parts, |part| (part.new, part.old), &diff.old),
                        new,
                    });
                    Unit {
                        old: None,
                        new: Some(new),
                        edits: vec![edit.collect()],
                        kept_lines: Vec::new(),
                    }
                }
            });
        }
        for old in (0..diff.old.definitions.len())
            .map(at)
            .filter(|old| !matching.successors.contains_key(old))
        {
            let removed = runs(file, diff.old.own_lines(Some(old.definition)));
            let edit = removed.into_iter().map(|old| Part {
                old,
                new: counterpart(old, parts, |part| (part.old, part.new), &diff.new),
            });
            units.push(Unit {
                old: Some(old),
                new: None,
                edits: vec![edit.collect()],
                kept_lines: Vec::new(),
            });
        }
        units
            .iter_mut()
            .for_each(|unit| unit.edits.retain(|edit| !edit.is_empty()));
        units
    };
    files
        .par_iter()
        .enumerate()
        .flat_map_iter(of_one_file)
        .collect()
}

fn compare(old: &[&Line], new: &[&Line], indentation_matters: bool) -> Diff {
    let key = |line: &&'_ Line| {
        if indentation_matters {
            line.text.trim_end().to_owned()
        } else {
            line.text.trim().to_owned()
        }
    };
    let mut input = InternedInput::default();
    input.update_before(old.iter().map(key));
    input.update_after(new.iter().map(key));
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    let mut indents =
        vec![IndentLevel::for_ascii_line([], 8); input.interner.num_tokens() as usize];
    for (token, line) in input
        .before
        .iter()
        .zip(old)
        .chain(input.after.iter().zip(new))
    {
        indents[token.0 as usize] = IndentLevel::for_ascii_line(line.text.bytes(), 8);
    }
    diff.postprocess_with_heuristic(
        &input,
        IndentHeuristic::new(|token: imara_diff::Token| indents[token.0 as usize]),
    );
    diff
}

fn compare_unit(
    files: &[FileDiff],
    (old_file, old): (usize, Option<usize>),
    (new_file, new): (usize, Option<usize>),
) -> Unit {
    let old_lines: Vec<_> = files[old_file].old.own_lines(old).collect();
    let new_lines: Vec<_> = files[new_file].new.own_lines(new).collect();
    let diff = compare(
        &old_lines,
        &new_lines,
        files[new_file].new.indentation_matters(),
    );
    let spans = |file, lines: &[&Line], range: std::ops::Range<u32>| {
        let (start, end) = (range.start as usize, range.end as usize);
        let above = match start.checked_sub(1) {
            Some(previous) => lines[previous].number,
            None => lines.first().map_or(0, |first| first.number - 1),
        };
        let spans = runs(file, lines[start..end].iter().copied());
        let after_all = Span {
            file,
            above: spans.last().map_or(above, |last| last.above + last.length),
            length: 0,
        };
        (spans, after_all)
    };
    let edit = |hunk: imara_diff::Hunk| {
        let (removed, no_old) = spans(old_file, &old_lines, hunk.before);
        let (added, no_new) = spans(new_file, &new_lines, hunk.after);
        let part = |at: usize| Part {
            old: *removed.get(at).unwrap_or(&no_old),
            new: *added.get(at).unwrap_or(&no_new),
        };
        (0..removed.len().max(added.len())).map(part).collect()
    };
    let kept_old = old_lines
        .iter()
        .zip(0..)
        .filter(|(_, at)| !diff.is_removed(*at))
        .map(|(line, _)| (old_file, line.number));
    let kept_new = new_lines
        .iter()
        .zip(0..)
        .filter(|(_, at)| !diff.is_added(*at))
        .map(|(line, _)| (new_file, line.number));
    Unit {
        old: old.map(|definition| DefinitionRef {
            file: old_file,
            definition,
        }),
        new: new.map(|definition| DefinitionRef {
            file: new_file,
            definition,
        }),
        edits: diff.hunks().map(edit).collect(),
        kept_lines: kept_old.zip(kept_new).collect(),
    }
}

/// Where only hunks are known, their edits stand as they are, in the functions that they seem to be in.
fn as_stated(file: usize, diff: &FileDiff, parts: &[Part], matching: &Matching) -> Vec<Unit> {
    let mut units: Vec<Unit> = Vec::new();
    let mut positions = FxHashMap::default();
    for part in parts {
        let owner = |source: &Source, span: Span| {
            let line = source
                .lines_in(span.numbers())
                .iter()
                .find(|line| line.has_code())?;
            line.owner
                .map(|definition| DefinitionRef { file, definition })
        };
        let (old, new) = (owner(&diff.old, part.old), owner(&diff.new, part.new));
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

fn runs<'a>(file: usize, lines: impl Iterator<Item = &'a Line>) -> Vec<Span> {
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

/// Where lines that only one side has would stand on the `other` side. `sides` orders a part's
/// spans as (this side, other side).
fn counterpart(
    span: Span,
    parts: &[Part],
    sides: impl Fn(&Part) -> (Span, Span),
    other: &Source,
) -> Span {
    let above = match parts[..parts.partition_point(|part| sides(part).0.above <= span.above)]
        .last()
        .map(sides)
    {
        None => span.above,
        Some((this, other)) if span.above < this.above + this.length => other.above,
        Some((this, other)) => span.above - (this.above + this.length) + other.above + other.length,
    };
    // Matching braces can put that place in the middle of another function.
    let around = other
        .line(above)
        .and_then(|line| line.owner)
        .map(|owner| &other.definitions[owner]);
    let is_inside = |it: &&crate::Definition| {
        it.kind == crate::DefinitionKind::Function && above < *it.lines.end()
    };
    Span {
        above: around.filter(is_inside).map_or(above, |it| *it.lines.end()),
        length: 0,
        ..span
    }
}
