//! Walks each stack through the functions of the repository and of the dependencies that changed.

use hotdiff_change::{Line, Part, Span, tokens};
use hotdiff_delta::{Delta, is_shown};
use hotdiff_profile::{FrameId, TextId, names};
use hotdiff_schema::Side;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Code, Subject};
use crate::dependencies;
use crate::measure::{Piece, Sample};
use crate::places::Places;

/// A change's position, and the position of one of its parts.
type Hit = (usize, usize);

/// One frame of one stack.
pub(crate) struct Step<'a> {
    pub frame: FrameId,
    pub subject: Subject,
    pub piece: Piece,
    /// Whether `piece` tells where in the function it is, and not only what it calls.
    pub is_located: bool,
    pub is_dependency: bool,
    /// The changes whose lines it is on.
    pub hits: &'a [Hit],
    /// How many frames are below it.
    pub height: usize,
    /// Whether this is the innermost frame of its function.
    pub is_first: bool,
}

pub(crate) struct Walker<'a> {
    delta: &'a Delta,
    code: &'a Code<'a>,
    places: &'a Places,
    /// By frame.
    dependencies: Vec<Option<Subject>>,
    /// By side, file and line.
    hits: FxHashMap<(Side, usize, u32), Vec<Hit>>,
    /// Functions with frames that have no line, as V8's callers do.
    lineless: FxHashSet<Subject>,
    /// For those: by the names that no other line of the function has, and so no other line calls.
    calls: FxHashMap<(Side, Subject, &'a str), Vec<Hit>>,
}

impl<'a> Walker<'a> {
    pub fn new(delta: &'a Delta, code: &'a Code<'a>, places: &'a Places) -> Self {
        let dependencies = dependencies::by_frame(delta, code, places);
        let placed = delta
            .tree
            .frames()
            .flat_map(|(frame, _)| Side::BOTH.map(|side| places.of(side, frame)))
            .flatten();
        let lineless = placed
            .filter(|place| place.line.is_none())
            .map(|place| place.subject)
            .collect();
        let (hits, calls) = Default::default();
        Self {
            delta,
            code,
            places,
            dependencies,
            hits,
            lineless,
            calls,
        }
    }

    /// Steps on the lines of this part will have this hit.
    pub fn watch(&mut self, part: &Part, hit: Hit) {
        for (side, span) in [(Side::Before, part.old), (Side::After, part.new)] {
            span.numbers().for_each(|line| {
                self.hits
                    .entry((side, span.file, line))
                    .or_default()
                    .push(hit)
            });
            let Some(subject) = self
                .code
                .owner(side, span)
                .filter(|it| self.lineless.contains(it))
            else {
                continue;
            };
            let source = self.code.source(side, span.file);
            let lines = source.lines_in(span.numbers());
            let mut only_here: FxHashSet<_> = lines
                .iter()
                .flat_map(|line| tokens::words(&line.code))
                .collect();
            let others = source
                .own_lines(lines[0].owner)
                .filter(|line| !span.numbers().contains(&line.number));
            others
                .flat_map(|line| tokens::words(&line.code))
                .for_each(|word| _ = only_here.remove(word));
            only_here.into_iter().for_each(|word| {
                self.calls
                    .entry((side, subject, word))
                    .or_default()
                    .push(hit)
            });
        }
    }

    /// Steps in the body of the loop that this part starts will have this hit, unless they have another.
    pub fn watch_loop(&mut self, part: &Part, hit: Hit) {
        let body = |side, span: Span| {
            let source = self.code.source(side, span.file);
            let header = source.line(span.above + 1).filter(|_| span.length == 1)?;
            let indent = |line: &Line| line.text.len() - line.text.trim_start().len();
            let below = source
                .lines_in(header.number + 1..=u32::MAX)
                .iter()
                .filter(|line| line.has_code());
            let inside = below
                .take_while(move |line| indent(line) > indent(header) || line.code.trim() == "{");
            matches!(tokens::words(&header.code).next(), Some("for" | "while"))
                .then(|| inside.map(move |line| (side, span.file, line.number)))
        };
        if let Some((old, new)) = body(Side::Before, part.old).zip(body(Side::After, part.new)) {
            old.chain(new)
                .for_each(|line| _ = self.hits.entry(line).or_insert_with(|| vec![hit]));
        }
    }

    /// Steps come innermost first.
    pub fn each_stack(&self, mut visit: impl FnMut(Sample, &[Step<'_>])) {
        let tree = &self.delta.tree;
        let (mut steps, mut seen) = (Vec::new(), FxHashSet::default());
        for (stack, own) in self.delta.leaves() {
            for side in Side::BOTH.into_iter().filter(|side| own[*side] != 0.0) {
                steps.clear();
                seen.clear();
                let mut callee = None;
                for (height, frame) in tree.walk(stack).enumerate() {
                    if let Some(step) = self.step(side, frame, callee) {
                        steps.push(Step {
                            height,
                            is_first: seen.insert(step.subject),
                            ..step
                        });
                    }
                    let function = tree.frame(frame).function;
                    callee = function.filter(|_| is_shown(self.delta, frame)).or(callee);
                }
                visit(
                    Sample {
                        side,
                        weight: own[side],
                        stack,
                    },
                    &steps,
                );
            }
        }
    }

    fn step(&self, side: Side, frame: FrameId, callee: Option<TextId>) -> Option<Step<'_>> {
        let step = |subject, piece, is_located, hits| {
            let is_dependency = self.dependencies[frame.index()].is_some();
            Some(Step {
                frame,
                subject,
                piece,
                is_located,
                is_dependency,
                hits,
                height: 0,
                is_first: true,
            })
        };
        let Some(place) = self.places.of(side, frame) else {
            let piece = Piece::Call(self.delta.tree.frame(frame).function);
            return step(self.dependencies[frame.index()]?, piece, true, &[]);
        };
        let hits = match place.line {
            Some(line) => self.hits.get(&(side, place.file, line)),
            None => callee
                .and_then(|callee| names::segments(self.delta.tree.text(callee)).pop())
                .and_then(|name| self.calls.get(&(side, place.subject, name))),
        };
        let hits = hits.map_or(&[][..], Vec::as_slice);
        let line = place.line.and_then(|line| match side {
            Side::Before => self.code.follow_line(place.file, line),
            Side::After => Some(line),
        });
        let piece = hits
            .first()
            .map(|(change, _)| Piece::Changed(*change))
            .or(line.map(Piece::Line));
        step(
            place.subject,
            piece.unwrap_or(Piece::Call(callee)),
            place.line.is_some(),
            hits,
        )
    }
}
