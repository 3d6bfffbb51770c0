//! Reduces each stack to its frames in the repository and in the dependencies that changed, and
//! tells for each such frame which changes' lines it is on.
//!
//! A part is one run of adjacent lines of a change, and a frame on those lines is a hit of it. A
//! span is one side of a part. A change's gist is the names, literals and operators that came or
//! went. A change is harmless if its gist is empty or a revert has ruled it out.

use hotdiff_change::{Change, ChangeKind, Gist, Line, Part, Source, Span, tokens};
use hotdiff_delta::{Delta, is_shown};
use hotdiff_profile::{FrameId, StackId, TextId, names};
use hotdiff_schema::Side;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Piece;
use crate::locate::{Code, Place, Places, SourceLine, Subject, changed_dependency_by_frame};

/// All samples of one side that have the same stack.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    pub side: Side,
    pub weight: f64,
    pub stack: StackId,
    /// The frames in the repository or in a changed dependency, from the leaf to the root.
    pub steps: &'a [Step<'a>],
}

/// One frame of one stack.
pub(super) struct Step<'a> {
    pub frame: FrameId,
    pub subject: Subject,
    pub piece: Piece,
    /// Whether `piece` tells where in the function the frame is, and not only what it calls.
    pub is_located: bool,
    pub is_dependency: bool,
    /// The parts of changes whose lines the frame is on.
    pub hits: &'a [Hit],
    /// How many frames of any kind are between it and the leaf, the leaf included.
    pub height: usize,
    /// Whether no frame nearer to the leaf is of the same function.
    is_innermost: bool,
}

/// One part of one change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Hit {
    /// The change's position in the change set.
    pub change: usize,
    /// The part's position in `Change::all_parts`.
    pub part: usize,
}

/// Turns the stacks of a delta into [`Sample`]s.
pub(super) struct Walker<'a> {
    delta: &'a Delta,
    code: &'a Code<'a>,
    places: &'a Places,
    dependency_by_frame: Vec<Option<Subject>>,
    hits_by_line: FxHashMap<SourceLine, Vec<Hit>>,
    /// The functions that have frames without a line, as callers do in V8's profiles.
    without_lines: FxHashSet<Subject>,
    /// For such a function, the hits by the name of a callee that only changed lines mention.
    hits_by_callee: FxHashMap<(Side, Subject, &'a str), Vec<Hit>>,
    /// How often each word occurs in such a function, which is counted once for all its changes.
    word_counts: FxHashMap<(Side, Subject), FxHashMap<&'a str, usize>>,
}

impl Sample<'_> {
    /// Returns each function on the stack once, from the leaf to the root, as its innermost frame
    /// together with the next function towards the root.
    pub fn functions_with_callers(&self) -> impl Iterator<Item = (&Step<'_>, Option<Subject>)> {
        let mut steps = self
            .steps
            .iter()
            .filter(|step| step.is_innermost)
            .peekable();
        std::iter::from_fn(move || Some((steps.next()?, steps.peek().map(|next| next.subject))))
    }
}

impl<'a> Walker<'a> {
    /// Indexes the lines of all changes but the inert ones, which are only comments, formatting or
    /// renaming. `gists` and `is_harmless` have an entry for each change.
    pub fn new(
        delta: &'a Delta,
        code: &'a Code<'a>,
        places: &'a Places,
        gists: &[Gist],
        is_harmless: &[bool],
    ) -> Self {
        let mut walker = Self {
            delta,
            code,
            places,
            dependency_by_frame: changed_dependency_by_frame(&delta.tree, code, places),
            hits_by_line: FxHashMap::default(),
            without_lines: functions_without_lines(delta, places),
            hits_by_callee: FxHashMap::default(),
            word_counts: FxHashMap::default(),
        };

        let changes = &code.changes.changes;
        for (position, change) in changes.iter().enumerate() {
            if change.kind != ChangeKind::Inert {
                walker.index_change(position, change);
            }
        }
        // This comes second, because a line that is itself changed belongs to that change.
        for (position, change) in changes.iter().enumerate() {
            // A number that came or went is the sign of another bound or step of a loop.
            if gists[position].has_number() && !is_harmless[position] {
                walker.index_loop_bodies(position, change);
            }
        }
        walker
    }

    /// Calls `visit` for each stack of each side that has samples, always in the same order.
    pub fn visit_samples(&self, mut visit: impl FnMut(&Sample<'_>)) {
        let tree = &self.delta.tree;
        let mut steps = Vec::new();
        let mut seen = FxHashSet::default();

        for (stack, cost) in self.delta.leaves() {
            for side in Side::BOTH.into_iter().filter(|side| cost[*side] != 0.0) {
                steps.clear();
                seen.clear();
                let mut callee = None;
                for (height, frame) in tree.walk(stack).enumerate() {
                    if let Some(mut step) = self.step(side, frame, height, callee) {
                        step.is_innermost = seen.insert(step.subject);
                        steps.push(step);
                    }
                    let function = tree.frame(frame).function;
                    // The next frame's callee is this one, unless this is nameless or is inlined
                    // library code, which counts as part of its caller.
                    callee = function.filter(|_| is_shown(self.delta, frame)).or(callee);
                }
                visit(&Sample {
                    side,
                    weight: cost[side],
                    stack,
                    steps: &steps,
                });
            }
        }
    }

    /// Makes the frames on a change's lines count as hits of it. A helper that several changes
    /// share is left out, since time in it says nothing about which of them to blame.
    fn index_change(&mut self, position: usize, change: &Change) {
        for (part_position, part) in change.all_parts().enumerate() {
            if is_shared(change, part) {
                continue;
            }
            let hit = Hit {
                change: position,
                part: part_position,
            };
            for (side, span) in [(Side::Before, part.old), (Side::After, part.new)] {
                for number in span.numbers() {
                    let line = SourceLine {
                        side,
                        file: span.file,
                        number,
                    };
                    self.hits_by_line.entry(line).or_default().push(hit);
                }
                self.index_callees(side, span, hit);
            }
        }
    }

    /// Stands in for line numbers in a function whose frames lack them. If a name is on these
    /// lines and on no other line of the function, a call of that name must come from them.
    fn index_callees(&mut self, side: Side, span: Span, hit: Hit) {
        let owner = self.code.owner(side, span);
        let Some(subject) = owner.filter(|subject| self.without_lines.contains(subject)) else {
            return;
        };

        let source = self.code.source(side, span.file);
        let lines = source.lines_in(span.numbers());
        let in_function = (self.word_counts.entry((side, subject)))
            .or_insert_with(|| count_words(source.own_lines(lines[0].owner)));
        let mut only_here = count_words(lines.iter());
        only_here.retain(|word, count| in_function.get(word).is_none_or(|all| all <= count));

        for word in only_here.into_keys() {
            self.hits_by_callee
                .entry((side, subject, word))
                .or_default()
                .push(hit);
        }
    }

    /// Makes the body of each loop whose first line a change edits count as part of that change. A
    /// loop with another bound or step grows evenly, and would else seem to be only called more.
    fn index_loop_bodies(&mut self, position: usize, change: &Change) {
        for (part_position, part) in change.parts.iter().enumerate() {
            let old_body = loop_body(self.code.source(Side::Before, part.old.file), part.old);
            let new_body = loop_body(self.code.source(Side::After, part.new.file), part.new);
            // Only a loop that is there on both sides has a body whose costs can be compared.
            let (Some(old_body), Some(new_body)) = (old_body, new_body) else {
                continue;
            };

            let hit = Hit {
                change: position,
                part: part_position,
            };
            for (side, file, body) in [
                (Side::Before, part.old.file, old_body),
                (Side::After, part.new.file, new_body),
            ] {
                for number in body {
                    let line = SourceLine { side, file, number };
                    self.hits_by_line.entry(line).or_insert_with(|| vec![hit]);
                }
            }
        }
    }

    /// Describes a frame that calls `callee` and has `height` frames below it. It returns `None` if
    /// the frame is neither in the repository nor in a changed dependency. A dependency counts as
    /// one function, whose pieces are its real functions. The caller corrects `is_innermost`, which
    /// takes the whole stack to know.
    fn step(
        &self,
        side: Side,
        frame: FrameId,
        height: usize,
        callee: Option<TextId>,
    ) -> Option<Step<'_>> {
        let Some(place) = self.places.of(side, frame) else {
            return Some(Step {
                frame,
                subject: self.dependency_by_frame[frame.index()]?,
                piece: Piece::Call(self.delta.tree.frame(frame).function),
                is_located: true,
                is_dependency: true,
                hits: &[],
                height,
                is_innermost: true,
            });
        };

        let hits = self
            .hits_at(side, place, callee)
            .map_or(&[][..], Vec::as_slice);
        // An unchanged line goes by its number on the after side, so that its two costs meet.
        let line_after = match side {
            Side::Before => place
                .line
                .and_then(|line| self.code.follow_line(place.file, line)),
            Side::After => place.line,
        };
        Some(Step {
            frame,
            subject: place.subject,
            piece: match (hits.first(), line_after) {
                (Some(hit), _) => Piece::Changed(hit.change),
                (None, Some(line)) => Piece::Line(line),
                (None, None) => Piece::Call(callee),
            },
            is_located: place.line.is_some(),
            is_dependency: false,
            hits,
            height,
            is_innermost: true,
        })
    }

    /// Looks up the changes at a place, by its line if it has one, and else by what it calls.
    fn hits_at(&self, side: Side, place: Place, callee: Option<TextId>) -> Option<&Vec<Hit>> {
        if let Some(number) = place.line {
            return self.hits_by_line.get(&SourceLine {
                side,
                file: place.file,
                number,
            });
        }
        let name = names::segments(self.delta.tree.text(callee?)).pop()?;
        self.hits_by_callee.get(&(side, place.subject, name))
    }
}

/// Returns the functions of the repository that have a frame without a line, on either side.
fn functions_without_lines(delta: &Delta, places: &Places) -> FxHashSet<Subject> {
    let frames = delta.tree.frames();
    frames
        .flat_map(|(frame, _)| Side::BOTH.map(|side| places.of(side, frame)))
        .flatten()
        .filter(|place| place.line.is_none())
        .map(|place| place.subject)
        .collect()
}

fn count_words<'a>(lines: impl Iterator<Item = &'a Line>) -> FxHashMap<&'a str, usize> {
    let mut counts = FxHashMap::default();
    for word in lines.flat_map(|line| tokens::words(&line.code)) {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

/// Tells whether a part of a change is a helper or an import that other changes need too.
fn is_shared(change: &Change, part: &Part) -> bool {
    change
        .support
        .iter()
        .any(|support| support.is_shared && support.parts.contains(part))
}

/// Returns the numbers of the lines in a loop's body, if the span is just that loop's first line.
/// The body is found by its indentation, which works in any language.
fn loop_body(source: &Source, span: Span) -> Option<Vec<u32>> {
    let header = source.line(span.above + 1).filter(|_| span.length == 1)?;
    if !matches!(tokens::words(&header.code).next(), Some("for" | "while")) {
        return None;
    }

    let below = source.lines_in(header.number + 1..=u32::MAX).iter();
    let body = below
        .filter(|line| line.has_code())
        // A brace on a line of its own is not indented, but the body goes on after it.
        .take_while(|line| indentation(line) > indentation(header) || line.code.trim() == "{");
    Some(body.map(|line| line.number).collect())
}

fn indentation(line: &Line) -> usize {
    line.text.len() - line.text.trim_start().len()
}
