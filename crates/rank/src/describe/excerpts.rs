//! Shows a suspect's lines as a diff does, with the cost of each line beside it.
//!
//! The limits here are set by hand, to keep an excerpt to about a screen.
//!
//! A part is one run of adjacent lines of a change. A share of the regression is a cost's growth
//! over the whole program's, from 0 to 1, both without what a slower machine would explain.

use std::collections::BTreeMap;

use hotdiff_change::{Change, Line, Part};
use hotdiff_schema::{CostedLine, Excerpt, Pair, Side};
use rustc_hash::{FxHashMap, FxHashSet};

use super::WORTH_SHOWING;
use crate::attribute::Piece;
use crate::findings::{Candidate, Findings};
use crate::locate::{Code, SourceLine, Subject};

const MOST_PARTS: usize = 3;
/// Of a long part, each side shows this many first lines, and as many of its costliest.
const LINES_A_SIDE: usize = 5;
/// This many unchanged lines are shown above and below a part, as in a unified diff.
const CONTEXT: u32 = 3;

/// The inclusive cost of each line, on each side, of the files that have suspects.
pub(super) struct LineCosts<'a> {
    code: &'a Code<'a>,
    by_line: FxHashMap<SourceLine, f64>,
}

/// The rows of an excerpt of one file, in the order in which they are shown.
type Rows = BTreeMap<Position, CostedLine>;

/// Where a row is among those of a file. Removed lines sort right after the line above them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    /// The line's number on the after side, or for a removed line that of the line above it.
    after: u32,
    /// For a removed line, this is its number on the before side.
    removed: Option<u32>,
}

impl<'a> LineCosts<'a> {
    /// Sums the samples of each line in the files of these changes. A line that is on a stack
    /// several times, as in a recursion, counts once.
    pub fn in_files_of(
        findings: &'a Findings<'a>,
        changes: impl Iterator<Item = &'a Change>,
    ) -> Self {
        let parts = changes.flat_map(Change::all_parts);
        let files: FxHashSet<_> = parts
            .flat_map(|part| [part.old.file, part.new.file])
            .collect();

        let delta = findings.case.delta;
        let mut by_line = FxHashMap::default();
        let mut seen = FxHashSet::default();
        for (stack, cost) in delta.leaves() {
            for side in Side::BOTH.into_iter().filter(|side| cost[*side] != 0.0) {
                let places = delta
                    .tree
                    .walk(stack)
                    .filter_map(|frame| findings.places.of(side, frame));
                let lines = places
                    .filter(|place| files.contains(&place.file))
                    .filter_map(|place| {
                        Some(SourceLine {
                            side,
                            file: place.file,
                            number: place.line?,
                        })
                    });
                seen.clear();
                for line in lines.filter(|line| seen.insert(*line)) {
                    *by_line.entry(line).or_default() += cost[side];
                }
            }
        }
        Self {
            code: &findings.code,
            by_line,
        }
    }

    /// Returns a suspect's main parts in their surroundings, and the other lines of its function
    /// that grew. There is one excerpt for each file, and that of `main_part` comes first.
    pub fn excerpts(&self, candidate: &Candidate<'_>, main_part: &Part) -> Vec<Excerpt> {
        let parts = parts_to_excerpt(candidate, main_part);
        let mut seen = FxHashSet::default();
        let files = parts
            .iter()
            .map(|part| part.new.file)
            .filter(|file| seen.insert(*file));

        let excerpts = files.map(|file| {
            let mut rows = Rows::new();
            for part in parts.iter().filter(|part| part.new.file == file) {
                self.add_changed_lines(part, &mut rows);
                self.add_context(part, &mut rows);
            }
            self.add_grown_lines(candidate, file, &mut rows);
            Excerpt {
                file: self.code.source(Side::After, file).path.clone(),
                lines: with_gaps(rows),
            }
        });
        excerpts.collect()
    }

    /// Adds the lines that a part removes and those that it adds, each with its side's cost.
    fn add_changed_lines(&self, part: &Part, rows: &mut Rows) {
        let changes = self.code.changes;
        for (line, before) in self.worth_showing(Side::Before, part.old.file, changes.removed(part))
        {
            let position = Position {
                after: part.new.above,
                removed: Some(line.number),
            };
            rows.insert(position, row('-', line, Pair { before, after: 0.0 }));
        }
        for (line, after) in self.worth_showing(Side::After, part.new.file, changes.added(part)) {
            rows.insert(
                Position::of(line.number),
                row('+', line, Pair { before: 0.0, after }),
            );
        }
    }

    /// Adds the unchanged lines just above and below a part, up to where another change begins.
    fn add_context(&self, part: &Part, rows: &mut Rows) {
        let Part { old, new } = *part;
        // `old.above` and `new.above` number the line just above the part, so they also say how
        // many lines there are to show. `map_while` stops at the first line that differs.
        let above = (0..CONTEXT.min(old.above).min(new.above))
            .map_while(|up| self.unchanged_row(part, old.above - up, new.above - up));
        let below = (1..=CONTEXT).map_while(|down| {
            self.unchanged_row(
                part,
                old.above + old.length + down,
                new.above + new.length + down,
            )
        });
        for row in above.chain(below) {
            rows.entry(Position::of(row.line)).or_insert(row);
        }
    }

    /// Adds the unchanged lines of a suspect's function that hold a notable share of the
    /// regression, if that function is in this file.
    fn add_grown_lines(&self, candidate: &Candidate<'_>, file: usize, rows: &mut Rows) {
        let subject = candidate.costs.subject;
        if !matches!(subject, Some(Subject::Defined(Side::After, at)) if at.file == file) {
            return;
        }
        for (piece, cost) in &candidate.function.pieces {
            if let Piece::Line(number) = *piece
                && candidate.findings.share(*cost) >= WORTH_SHOWING
                && let Some(line) = self.code.source(Side::After, file).line(number)
            {
                rows.entry(Position::of(number))
                    .or_insert_with(|| row(' ', line, *cost));
            }
        }
    }

    /// Returns the row for a line of a part's file that has these numbers on the two sides, unless
    /// the two lines differ in more than indentation.
    fn unchanged_row(&self, part: &Part, old_number: u32, new_number: u32) -> Option<CostedLine> {
        let old = self
            .code
            .source(Side::Before, part.old.file)
            .line(old_number)?;
        let new = self
            .code
            .source(Side::After, part.new.file)
            .line(new_number)?;
        let cost = Pair {
            before: self.cost(Side::Before, part.old.file, old_number),
            after: self.cost(Side::After, part.new.file, new_number),
        };
        (old.text.trim() == new.text.trim()).then(|| row(' ', new, cost))
    }

    /// Returns the lines of one side of a part, each with its cost. Of a long part it returns only
    /// the first few, and the costliest of the rest. A part is long if it has more lines than those
    /// two groups could hold. Lines without samples are never among the costliest.
    fn worth_showing<'l>(
        &self,
        side: Side,
        file: usize,
        lines: &'l [Line],
    ) -> Vec<(&'l Line, f64)> {
        let mut shown: Vec<_> = lines
            .iter()
            .map(|line| (line, self.cost(side, file, line.number)))
            .collect();
        if lines.len() > 2 * LINES_A_SIDE {
            let mut rest = shown.split_off(LINES_A_SIDE);
            rest.sort_by(|(_, one), (_, other)| other.total_cmp(one));
            shown.extend(
                rest.into_iter()
                    .take(LINES_A_SIDE)
                    .filter(|(_, cost)| *cost > 0.0),
            );
        }
        shown
    }

    /// Returns the inclusive cost of one line of a file of the diff.
    pub fn cost(&self, side: Side, file: usize, number: u32) -> f64 {
        self.by_line
            .get(&SourceLine { side, file, number })
            .copied()
            .unwrap_or(0.0)
    }
}

impl Position {
    /// Returns the position of the line that has this number on the after side.
    fn of(after: u32) -> Self {
        Self {
            after,
            removed: None,
        }
    }

    /// Tells whether no line is left out between the row at `previous` and this one.
    fn follows(self, previous: Self) -> bool {
        match self.removed {
            None => self.after == previous.after + 1,
            // A removed line follows the line above it, or the line that was removed just before
            // it.
            Some(number) => {
                self.after == previous.after
                    && previous.removed.is_none_or(|last| number == last + 1)
            }
        }
    }
}

/// Returns a change's main part, and then those of its other parts whose cost moved most.
fn parts_to_excerpt<'a>(candidate: &Candidate<'a>, main_part: &'a Part) -> Vec<&'a Part> {
    let with_costs = candidate.change.all_parts().zip(&candidate.costs.parts);
    let mut others: Vec<_> = with_costs.filter(|(part, _)| *part != main_part).collect();
    others.sort_by(|(_, one), (_, other)| other.growth().abs().total_cmp(&one.growth().abs()));

    let others = others.into_iter().map(|(part, _)| part);
    std::iter::once(main_part)
        .chain(others)
        .take(MOST_PARTS)
        .collect()
}

fn row(mark: char, line: &Line, cost: Pair<f64>) -> CostedLine {
    CostedLine {
        mark,
        line: line.number,
        text: line.text.clone(),
        cost,
    }
}

/// Lists the rows in order, with a row of `…` wherever lines between them are left out.
fn with_gaps(rows: Rows) -> Vec<CostedLine> {
    let mut lines = Vec::new();
    let mut previous = None;
    for (position, row) in rows {
        if previous.is_some_and(|previous| !position.follows(previous)) {
            lines.push(CostedLine {
                mark: '…',
                line: position.after,
                text: String::new(),
                cost: Pair::default(),
            });
        }
        lines.push(row);
        previous = Some(position);
    }
    lines
}

#[cfg(test)]
mod tests {
    use crate::fixture::Fixture;

    #[test]
    fn an_excerpt_has_the_change_its_context_and_a_distant_line_that_grew() {
        let old = "def f():\n if old: return\n a()\n b()\n c()\n d()\n slow()\n";
        let fixture = Fixture::new(
            old,
            &old.replace("old", "new"),
            "f:2 50\nf:7 50",
            "f:2 60\nf:7 900",
        );

        let ranking = fixture.ranking();
        let rows = ranking.suspects[0].excerpts[0].lines.iter();
        let rows = rows.map(|row| {
            format!(
                "{}{} {}>{}",
                row.mark, row.line, row.cost.before, row.cost.after
            )
        });
        assert_eq!(
            rows.collect::<Vec<_>>().join(","),
            " 1 0>0,-2 50>0,+2 0>60, 3 0>0, 4 0>0, 5 0>0,…7 0>0, 7 50>900"
        );
    }
}
