//! What the samples say about each change and each function.
//!
//! A touched caller passes all growth through, and a function that is only called more grows
//! through no fault of its own. So growth is handed from each sample's leaf towards its root, and
//! each changed function on the way keeps the part that its inside accounts for: much if time
//! moved between its lines, little if they all grew alike.

use hotdiff_change::{Change, ChangeKind, Part};
use hotdiff_delta::{Delta, Pair, Side};
use hotdiff_profile::{FrameId, StackId, TextId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Code, Subject};
use crate::comparison::is_shown;
use crate::places::{Place, Places};

/// Samples cannot clear a changed function entirely, nor convict it.
const LEAST_FAULT: f64 = 0.15;
const MOST_FAULT: f64 = 0.95;

pub(crate) struct Measurements {
    pub changes: Vec<OnChange>,
    functions: FxHashMap<Subject, InFunction>,
    /// Samples with no frame of the repository, by their innermost function.
    pub outside: FxHashMap<TextId, Pair<f64>>,
    /// What no changed function kept.
    pub unclaimed: Pair<f64>,
    unsampled: InFunction,
}

#[derive(Clone, Default)]
pub(crate) struct OnChange {
    /// The function that it is in.
    pub subject: Option<Subject>,
    /// Its lines, with all that they call.
    pub lines: Pair<f64>,
    /// The same, where no other change's line is deeper in the stack.
    pub deepest: Pair<f64>,
    /// What its function kept of samples that pass through its lines.
    pub claimed: Pair<f64>,
    /// As `lines`, for each of its parts.
    pub parts: Vec<Pair<f64>>,
}

#[derive(Default)]
pub(crate) struct InFunction {
    pub total: Pair<f64>,
    /// With library code and new helpers, but no other function of the repository.
    pub own: Pair<f64>,
    /// Where no other changed function is deeper in the stack.
    pub deepest: Pair<f64>,
    pub claimed: Pair<f64>,
    /// The part of `total` in which it was inlined.
    pub inlined: Pair<f64>,
    /// How much of its growth starts in it, from 0 to 1.
    pub fault: f64,
    /// Whether its frames have lines.
    pub has_lines: bool,
    pub pieces: FxHashMap<Piece, Pair<f64>>,
    /// Everything that runs below it, by name.
    pub callees: FxHashMap<TextId, Pair<f64>>,
}

/// Where in a changed function a sample was.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Piece {
    /// On the lines of this change.
    Changed(usize),
    /// On an unchanged line, by its number on the after side.
    Line(u32),
    /// Where there are no lines: in this callee, or in the function itself.
    Call(Option<TextId>),
}

/// A frame of the repository in one stack.
struct Step<'a> {
    frame: FrameId,
    place: Place,
    /// The changes whose lines it is on, each with the position of the part.
    hits: &'a [(usize, usize)],
    /// The function that it calls.
    callee: Option<TextId>,
    /// How many frames are below it.
    height: usize,
    /// Whether this is the innermost frame of its function.
    is_first: bool,
}

struct Walker<'a> {
    delta: &'a Delta,
    places: &'a Places,
    hits: FxHashMap<(Side, usize, u32), Vec<(usize, usize)>>,
    changed: FxHashSet<Subject>,
}

impl Measurements {
    pub fn new(delta: &Delta, code: &Code<'_>, places: &Places) -> Self {
        let changes = &code.changes.changes;
        let spans = sampled_spans(delta, places);
        let on_change = |change: &Change| OnChange {
            subject: code.subject_of(change).or_else(|| surrounding(change, &spans)),
            parts: vec![Pair::default(); change.all_parts().count()],
            ..OnChange::default()
        };
        let mut this = Self {
            changes: changes.iter().map(on_change).collect(),
            functions: FxHashMap::default(),
            outside: FxHashMap::default(),
            unclaimed: Pair::default(),
            unsampled: InFunction::default(),
        };
        let live =
            || changes.iter().enumerate().filter(|(_, change)| change.kind != ChangeKind::Inert);
        let mut walker = Walker {
            delta,
            places,
            hits: FxHashMap::default(),
            changed: live().filter_map(|(at, _)| this.changes[at].subject).collect(),
        };
        for (at, change) in live() {
            for (position, part) in
                change.all_parts().enumerate().filter(|(_, part)| !is_shared(change, part))
            {
                for (side, span) in [(Side::Before, part.old), (Side::After, part.new)] {
                    span.numbers().for_each(|line| {
                        walker.hits.entry((side, span.file, line)).or_default().push((at, position))
                    });
                }
            }
        }
        let helpers = helpers(code);
        walker.each_stack(|side, weight, stack, steps| {
            this.tally(side, weight, stack, steps, &walker, code, &helpers)
        });
        let per_sample = delta.sample_weight();
        this.functions
            .values_mut()
            .for_each(|function| function.fault = function.fault(per_sample));
        walker.each_stack(|side, weight, _, steps| {
            this.hand_up(side, weight, steps, &walker.changed)
        });
        this
    }

    /// All zeros for a function that has no samples.
    pub fn function(&self, subject: Option<Subject>) -> &InFunction {
        subject.and_then(|subject| self.functions.get(&subject)).unwrap_or(&self.unsampled)
    }

    #[expect(clippy::too_many_arguments, reason = "the first four are one sample")]
    fn tally(
        &mut self,
        side: Side,
        weight: f64,
        stack: StackId,
        steps: &[Step<'_>],
        walker: &Walker<'_>,
        code: &Code<'_>,
        helpers: &FxHashSet<Subject>,
    ) {
        let tree = &walker.delta.tree;
        if steps.is_empty() {
            tree.frame(tree.leaf(stack))
                .function
                .iter()
                .for_each(|leaf| self.outside.entry(*leaf).or_default()[side] += weight);
            return;
        }
        let mut hits: Vec<_> = steps.iter().flat_map(|step| step.hits).copied().collect();
        hits.first().iter().for_each(|(change, _)| self.changes[*change].deepest[side] += weight);
        hits.sort_unstable();
        hits.dedup();
        hits.iter().for_each(|(change, part)| self.changes[*change].parts[*part][side] += weight);
        hits.dedup_by_key(|(change, _)| *change);
        hits.iter().for_each(|(change, _)| self.changes[*change].lines[side] += weight);

        let (mut needs_owner, mut is_deepest) = (true, true);
        for step in steps.iter().filter(|step| step.is_first) {
            let function = self.functions.entry(step.place.subject).or_default();
            function.total[side] += weight;
            function.inlined[side] += if tree.frame(step.frame).inlined { weight } else { 0.0 };
            function.has_lines |= step.place.line.is_some();
            if needs_owner && !helpers.contains(&step.place.subject) {
                (function.own[side], needs_owner) = (function.own[side] + weight, false);
            }
            if !walker.changed.contains(&step.place.subject) {
                continue;
            }
            function.deepest[side] += if std::mem::take(&mut is_deepest) { weight } else { 0.0 };
            let line = step.place.line.and_then(|line| {
                if side == Side::Before {
                    code.follow_line(step.place.file, line)
                } else {
                    Some(line)
                }
            });
            let piece = step
                .hits
                .first()
                .map(|(change, _)| Piece::Changed(*change))
                .or(line.map(Piece::Line));
            function.pieces.entry(piece.unwrap_or(Piece::Call(step.callee))).or_default()[side] +=
                weight;
            let mut below: Vec<_> = tree
                .walk(stack)
                .take(step.height)
                .filter_map(|frame| tree.frame(frame).function)
                .collect();
            below.sort_unstable();
            below.dedup();
            below
                .into_iter()
                .for_each(|callee| function.callees.entry(callee).or_default()[side] += weight);
        }
    }

    fn hand_up(
        &mut self,
        side: Side,
        mut weight: f64,
        steps: &[Step<'_>],
        changed: &FxHashSet<Subject>,
    ) {
        for step in
            steps.iter().filter(|step| step.is_first && changed.contains(&step.place.subject))
        {
            let function = self.functions.entry(step.place.subject).or_default();
            let kept = weight * function.fault;
            function.claimed[side] += kept;
            step.hits.iter().for_each(|(change, _)| self.changes[*change].claimed[side] += kept);
            weight -= kept;
        }
        self.unclaimed[side] += weight;
    }
}

impl InFunction {
    fn fault(&self, per_sample: Pair<f64>) -> f64 {
        let Pair { before, after } = self.total;
        if after <= before || after <= 0.0 {
            return MOST_FAULT;
        }
        let mut changed = Pair::default();
        self.pieces
            .iter()
            .filter(|(piece, _)| matches!(piece, Piece::Changed(_)))
            .for_each(|(_, cost)| changed += *cost);
        // What the changed lines would cost had they grown as the others did. A sample is added to
        // each side of that ratio, so that a function that never ran before has even odds.
        let expected = (after - changed.after) * (changed.before + per_sample.before)
            / (before - changed.before + per_sample.before);
        let on_lines = (changed.after - expected) / (after - before);
        if before <= 0.0 {
            return on_lines.clamp(LEAST_FAULT, MOST_FAULT);
        }
        // New work in one place moves at most this share of the function's time.
        let most_moved = (after - before) / after;
        let moved = self.pieces.values().map(|cost| {
            let (old, new) = (cost.before / before, cost.after / after);
            let chance =
                (new.max(old) * (per_sample.before / before + per_sample.after / after)).sqrt();
            ((new - old).abs() - chance).max(0.0) / 2.0
        });
        // Time that stays on changed lines may or may not be the same work.
        let rewritten = (changed.before / before).min(changed.after / after) / 2.0;
        let unseen = if self.has_lines { 0.0 } else { 0.5 };
        on_lines
            .max(moved.sum::<f64>() / most_moved + rewritten)
            .max(unseen)
            .clamp(LEAST_FAULT, MOST_FAULT)
    }
}

impl Walker<'_> {
    /// Visits each side of each stack with its frames in the repository, innermost first.
    fn each_stack(&self, mut visit: impl FnMut(Side, f64, StackId, &[Step<'_>])) {
        let tree = &self.delta.tree;
        let (mut steps, mut seen) = (Vec::new(), FxHashSet::default());
        for (stack, own) in self.delta.leaves() {
            for side in Side::BOTH.into_iter().filter(|side| own[*side] != 0.0) {
                steps.clear();
                seen.clear();
                let mut callee = None;
                for (height, frame) in tree.walk(stack).enumerate() {
                    if let Some(place) = self.places.of(side, frame) {
                        let hits = place
                            .line
                            .and_then(|line| self.hits.get(&(side, place.file, line)))
                            .map_or(&[][..], Vec::as_slice);
                        steps.push(Step {
                            frame,
                            place,
                            hits,
                            callee,
                            height,
                            is_first: seen.insert(place.subject),
                        });
                    }
                    callee = tree
                        .frame(frame)
                        .function
                        .filter(|_| is_shown(self.delta, frame))
                        .or(callee);
                }
                visit(side, own[side], stack, &steps);
            }
        }
    }
}

/// Time in a helper that several changes call says nothing about which of them to blame.
fn is_shared(change: &Change, part: &Part) -> bool {
    change.support.iter().any(|support| support.is_shared && support.parts.contains(part))
}

/// The functions that came or went with some change, whose time is their callers'.
fn helpers(code: &Code<'_>) -> FxHashSet<Subject> {
    let parts = code
        .changes
        .changes
        .iter()
        .flat_map(|change| &change.support)
        .flat_map(|support| &support.parts);
    let owner = |side, span: hotdiff_change::Span| {
        let definition = code.source(side, span.file).lines_in(span.numbers()).first()?.owner?;
        Some(code.subject(side, hotdiff_change::DefinitionRef { file: span.file, definition }))
    };
    parts
        .flat_map(|part| [owner(Side::Before, part.old), owner(Side::After, part.new)])
        .flatten()
        .collect()
}

/// For functions that no grammar found: the file, and the first and last line that was sampled after.
fn sampled_spans(delta: &Delta, places: &Places) -> FxHashMap<(usize, Subject), (u32, u32)> {
    let mut spans = FxHashMap::default();
    for (id, frame) in delta.tree.frames() {
        if let Some(Place { file, line, subject: subject @ Subject::Named(_) }) =
            places.of(Side::After, id)
        {
            for line in line.into_iter().chain(frame.start_line) {
                let span = spans.entry((file, subject)).or_insert((line, line));
                *span = (span.0.min(line), span.1.max(line));
            }
        }
    }
    spans
}

fn surrounding(
    change: &Change,
    spans: &FxHashMap<(usize, Subject), (u32, u32)>,
) -> Option<Subject> {
    let (file, [first, last]) = (change.parts[0].new.file, change.parts[0].new.bounds());
    let around = spans
        .iter()
        .filter(|((own, _), span)| *own == file && span.0 <= last + 1 && first <= span.1);
    around.map(|((_, subject), span)| (span.1 - span.0, *subject)).min().map(|(_, subject)| subject)
}
