//! Ties changes to the profiles' own functions, and a suspect's lines to their costs.

use std::collections::{BTreeMap, BTreeSet};

use hotdiff_change::{ChangeKind, DefinitionKind, Line, Part};
use hotdiff_profile::names;
use hotdiff_schema::{CostedLine, Excerpt, Pair, Side, Touch};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::Subject;
use crate::dependencies;
use crate::evidence::{Candidate, Findings};
use crate::measure::Piece;

const MOST_TOUCHES: usize = 500;
const MOST_FRAMES: usize = 200;
const MOST_PARTS: usize = 3;
/// Of a long part, each side shows this many first lines, and as many of its costliest.
const LINES_A_SIDE: usize = 5;
const CONTEXT: u32 = 3;
/// An unchanged line of a suspect's function is shown if it holds this share of the regression.
const NOTABLE: f64 = 0.1;

pub(crate) struct Links<'a> {
    findings: &'a Findings<'a>,
    /// The names that each function of the source has in the profiles.
    frames: FxHashMap<Subject, BTreeSet<&'a str>>,
    /// By side, file and line, with all that the line calls. Only the suspects' files are here.
    costs: FxHashMap<(Side, usize, u32), f64>,
}

impl<'a> Links<'a> {
    pub fn new(findings: &'a Findings<'a>, suspects: &[&Candidate<'_>]) -> Self {
        let Findings {
            delta,
            code,
            places,
            ..
        } = *findings;
        let mut frames: FxHashMap<_, BTreeSet<_>> = FxHashMap::default();
        for ((id, frame), dependency) in delta
            .tree
            .frames()
            .zip(dependencies::by_frame(delta, code, places))
        {
            let own = Side::BOTH.map(|side| places.of(side, id).map(|place| place.subject));
            for subject in own.into_iter().chain([dependency]).flatten() {
                frames
                    .entry(subject)
                    .or_default()
                    .extend(frame.function.map(|it| delta.tree.text(it)));
            }
        }
        // A compiler may give a function one of its neighbour's lines.
        for (subject, names) in &mut frames {
            let Subject::Defined(side, at) = *subject else {
                continue;
            };
            let own = code.definition(side, at).short_name();
            let is_named = |name: &&str| names::segments(name).contains(&own);
            if code.definition(side, at).kind == DefinitionKind::Function
                && names.iter().any(is_named)
            {
                names.retain(is_named);
            }
        }
        let parts = suspects.iter().flat_map(|it| it.change.all_parts());
        let files: FxHashSet<_> = parts
            .flat_map(|part| [part.old.file, part.new.file])
            .collect();
        let (mut costs, mut seen) = (FxHashMap::default(), FxHashSet::default());
        for (stack, own) in delta.leaves() {
            for side in Side::BOTH.into_iter().filter(|side| own[*side] != 0.0) {
                seen.clear();
                let places = delta
                    .tree
                    .walk(stack)
                    .filter_map(|frame| places.of(side, frame));
                let lines = places.filter(|it| files.contains(&it.file));
                for line in lines.filter_map(|it| Some((side, it.file, it.line?))) {
                    *costs.entry(line).or_default() +=
                        if seen.insert(line) { own[side] } else { 0.0 };
                }
            }
        }
        Self {
            findings,
            frames,
            costs,
        }
    }

    /// The changes in functions that ran, the costliest first.
    pub fn touches(&self) -> Vec<Touch> {
        let Findings {
            code, measurements, ..
        } = *self.findings;
        let mut ran: Vec<_> = (code.changes.changes.iter().zip(&measurements.changes))
            .filter(|(change, _)| change.kind != ChangeKind::Inert)
            .filter_map(|(change, measured)| {
                let total = measurements.function(measured.subject).total;
                Some((
                    total.before + total.after,
                    change,
                    self.frames.get(&measured.subject?)?,
                ))
            })
            .collect();
        ran.sort_by(|one, other| other.0.total_cmp(&one.0));
        (ran.into_iter().take(MOST_TOUCHES))
            .map(|(_, change, frames)| Touch {
                id: change.id.clone(),
                place: crate::location(code.changes, &change.parts[0]),
                frames: owned(frames.iter().copied()),
            })
            .collect()
    }

    /// Its own functions. One that never ran, such as a constant, has those that it reaches by name.
    pub fn frames(&self, candidate: &Candidate<'_>, suspect: &crate::RankedChange) -> Vec<String> {
        let by_name = suspect.reaches.iter().filter(|reach| !reach.by_calls);
        let reached: FxHashSet<_> = by_name.filter_map(|reach| reach.through.last()).collect();
        let is_its = |subject: &Subject| match *subject {
            _ if candidate.measured.subject == Some(*subject) => true,
            Subject::Defined(side, at) => {
                reached.contains(&self.findings.code.definition(side, at).name)
            }
            Subject::Named(_) => false,
        };
        let names = self
            .frames
            .iter()
            .filter(|(subject, _)| is_its(subject))
            .flat_map(|it| it.1);
        owned(names.copied().collect::<BTreeSet<_>>().into_iter())
    }

    /// Its parts in their surroundings, and the other lines of its function that grew.
    pub fn excerpts(&self, candidate: &Candidate<'_>, telling: &Part) -> Vec<Excerpt> {
        let code = self.findings.code;
        let parts = candidate.change.all_parts().zip(&candidate.measured.parts);
        let mut others: Vec<_> = parts.filter(|(part, _)| *part != telling).collect();
        others.sort_by(|one, other| other.1.growth().abs().total_cmp(&one.1.growth().abs()));
        let mut files: Vec<(usize, Rows)> = Vec::new();
        for part in std::iter::once(telling)
            .chain(others.into_iter().map(|it| it.0))
            .take(MOST_PARTS)
        {
            let known = files.iter().position(|(file, _)| *file == part.new.file);
            let at = known.unwrap_or_else(|| {
                files.push((part.new.file, Rows::new()));
                files.len() - 1
            });
            self.add_part(part, &mut files[at].1);
        }
        let home = match candidate.measured.subject {
            Some(Subject::Defined(Side::After, at)) => files.iter_mut().find(|it| it.0 == at.file),
            _ => None,
        };
        if let Some((file, rows)) = home {
            for (piece, cost) in &candidate.function.pieces {
                if let Piece::Line(number) = piece
                    && self.findings.share(*cost) >= NOTABLE
                    && let Some(line) = code.source(Side::After, *file).line(*number)
                {
                    rows.entry((*number, 0))
                        .or_insert_with(|| row(' ', line, *cost));
                }
            }
        }
        let excerpt = |(file, rows): (usize, Rows)| Excerpt {
            file: code.source(Side::After, file).path.clone(),
            lines: with_gaps(rows),
        };
        files.into_iter().map(excerpt).collect()
    }

    fn add_part(&self, part: &Part, rows: &mut Rows) {
        let (code, Part { old, new }) = (self.findings.code, *part);
        let cost = |side, file, line: u32| *self.costs.get(&(side, file, line)).unwrap_or(&0.0);
        for (line, before) in telling(code.changes.removed(part), |line| {
            cost(Side::Before, old.file, line)
        }) {
            rows.insert(
                (new.above, line.number),
                row('-', line, Pair { before, after: 0.0 }),
            );
        }
        for (line, after) in telling(code.changes.added(part), |line| {
            cost(Side::After, new.file, line)
        }) {
            rows.insert(
                (line.number, 0),
                row('+', line, Pair { before: 0.0, after }),
            );
        }
        // The surroundings end where another change begins.
        let unchanged = |(was, is): (u32, u32)| {
            let line = code.source(Side::After, new.file).line(is)?;
            code.source(Side::Before, old.file)
                .line(was)
                .filter(|it| it.text.trim() == line.text.trim())?;
            let (before, after) = (
                cost(Side::Before, old.file, was),
                cost(Side::After, new.file, is),
            );
            Some(row(' ', line, Pair { before, after }))
        };
        let above =
            (0..CONTEXT.min(old.above).min(new.above)).map(|up| (old.above - up, new.above - up));
        let below = (1..=CONTEXT)
            .map(|down| (old.above + old.length + down, new.above + new.length + down));
        for line in above.map_while(unchanged).chain(below.map_while(unchanged)) {
            rows.entry((line.line, 0)).or_insert(line);
        }
    }
}

/// By line of the after side. A removed line is under the line above it, by its own number.
type Rows = BTreeMap<(u32, u32), CostedLine>;

/// The lines of one side that are worth showing, each with its cost.
fn telling(lines: &[Line], cost: impl Fn(u32) -> f64) -> Vec<(&Line, f64)> {
    let mut costed: Vec<_> = lines.iter().map(|line| (line, cost(line.number))).collect();
    if lines.len() > 2 * LINES_A_SIDE {
        let mut rest = costed.split_off(LINES_A_SIDE);
        rest.sort_by(|one, other| other.1.total_cmp(&one.1));
        costed.extend(
            rest.into_iter()
                .take(LINES_A_SIDE)
                .filter(|(_, cost)| *cost > 0.0),
        );
    }
    costed
}

fn row(mark: char, line: &Line, cost: Pair<f64>) -> CostedLine {
    CostedLine {
        mark,
        line: line.number,
        text: line.text.clone(),
        cost,
    }
}

fn with_gaps(rows: Rows) -> Vec<CostedLine> {
    let (mut lines, mut last) = (Vec::new(), None);
    for ((at, removed), line) in rows {
        let follows = |(above, previous): (u32, u32)| match removed {
            0 => at == above + 1,
            _ => at == above && (previous == 0 || removed == previous + 1),
        };
        if !last.is_none_or(follows) {
            lines.push(CostedLine {
                mark: '…',
                line: at,
                text: String::new(),
                cost: Pair::default(),
            });
        }
        last = Some((at, removed));
        lines.push(line);
    }
    lines
}

fn owned<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.take(MOST_FRAMES).map(str::to_owned).collect()
}
