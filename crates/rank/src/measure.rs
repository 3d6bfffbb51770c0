//! What the samples say about each change and each function.

use hotdiff_change::{Change, ChangeKind, Gist, Part};
use hotdiff_delta::Delta;
use hotdiff_profile::{StackId, TextId};
use hotdiff_schema::{Pair, Side};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::blame::{Blame, Scale};
use crate::code::{Code, Subject};
use crate::places::{Place, Places};
use crate::walk::{Step, Walker};

const MOST_CALLERS_CLIMBED: usize = 8;

pub(crate) struct Measurements {
    pub changes: Vec<OnChange>,
    pub functions: FxHashMap<Subject, InFunction>,
    /// Samples with no frame of the repository.
    pub outside: Pair<f64>,
    /// What no changed function kept.
    pub unclaimed: Pair<f64>,
    pub scale: Scale,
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
    /// What its function claimed of samples that pass through its lines.
    pub claimed: Pair<f64>,
    /// As `lines`, for each of its parts.
    pub parts: Vec<Pair<f64>>,
}

/// A dependency whose version changed counts as one function.
#[derive(Default)]
pub(crate) struct InFunction {
    pub total: Pair<f64>,
    /// With library code, dependencies and new helpers, but no other function of the repository.
    pub own: Pair<f64>,
    /// Where no other changed function is deeper in the stack.
    pub deepest: Pair<f64>,
    /// What it keeps when samples are handed up through the changed functions.
    pub claimed: Pair<f64>,
    /// What it keeps when they are handed up through all functions.
    pub originated: Pair<f64>,
    /// The part of `total` in which it was inlined.
    pub inlined: Pair<f64>,
    /// Whether the diff adds it, or brings it from another file.
    pub is_newcomer: bool,
    /// The most of its time that left the lines of one change. `pieces` misses that in a recursion.
    pub vacated: f64,
    pub blame: Blame,
    /// Whether its frames tell where in it they are.
    pub has_lines: bool,
    pub pieces: FxHashMap<Piece, Pair<f64>>,
    /// Its total under each function of the repository that calls it.
    pub callers: FxHashMap<Subject, Pair<f64>>,
    /// Its main caller, that one's, and so on, each with its cost where this function is not on
    /// the stack. Only changed functions have this.
    pub surroundings: Vec<(Subject, Pair<f64>)>,
    /// Everything that runs below it, by name. Only changed functions have this.
    pub callees: FxHashMap<TextId, Pair<f64>>,
}

/// Where in a function a sample was.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Piece {
    /// On the lines of this change.
    Changed(usize),
    /// On an unchanged line, by its number on the after side.
    Line(u32),
    /// Where there are no lines: in this callee, or in the function itself.
    Call(Option<TextId>),
}

/// One side of one stack.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub side: Side,
    pub weight: f64,
    pub stack: StackId,
}

impl Measurements {
    /// `is_harmless` says of each change whether it is a rewording or was ruled out.
    pub fn new(
        delta: &Delta,
        code: &Code<'_>,
        places: &Places,
        gists: &[Gist],
        is_harmless: &[bool],
        drift: f64,
    ) -> Self {
        let changes = &code.changes.changes;
        let spans = sampled_spans(delta, places);
        let on_change = |change: &Change| OnChange {
            subject: code
                .subject_of(change)
                .or_else(|| surrounding(change, &spans)),
            parts: vec![Pair::default(); change.all_parts().count()],
            ..OnChange::default()
        };
        let mut this = Self {
            changes: changes.iter().map(on_change).collect(),
            functions: FxHashMap::default(),
            outside: Pair::default(),
            unclaimed: Pair::default(),
            scale: Scale {
                per_sample: delta.sample_weight(),
                drift,
            },
            unsampled: InFunction::default(),
        };
        let mut walker = Walker::new(delta, code, places);
        // Whether any change of a function may do harm.
        let mut changed: FxHashMap<Subject, bool> = FxHashMap::default();
        for (at, change) in changes
            .iter()
            .enumerate()
            .filter(|(_, it)| it.kind != ChangeKind::Inert)
        {
            if let Some(subject) = this.changes[at].subject {
                *changed.entry(subject).or_default() |= !is_harmless[at];
            }
            let parts = change
                .all_parts()
                .enumerate()
                .filter(|(_, part)| !is_shared(change, part));
            parts.for_each(|(position, part)| walker.watch(part, (at, position)));
        }
        // A loop with another bound or step grows evenly, just as if it were called more often.
        for (at, change) in changes
            .iter()
            .enumerate()
            .filter(|(at, _)| gists[*at].has_number() && !is_harmless[*at])
        {
            change
                .parts
                .iter()
                .enumerate()
                .for_each(|(position, part)| walker.watch_loop(part, (at, position)));
        }
        let helpers = helpers(code);
        walker.each_stack(|sample, steps| {
            this.tally_changes(sample, steps, is_harmless);
            this.tally_functions(sample, steps, &changed, &helpers, delta);
        });
        for (change, measured) in changes.iter().zip(&this.changes) {
            let function = measured
                .subject
                .and_then(|subject| this.functions.get_mut(&subject));
            let is_newcomer = change
                .new
                .is_some_and(|new| change.old.is_none_or(|old| old.file != new.file));
            if let Some(function) = function {
                let share = |side: Side| measured.lines[side] / function.total[side];
                function.vacated = function
                    .vacated
                    .max(share(Side::Before) - share(Side::After));
                function.is_newcomer |= is_newcomer;
            }
        }
        for subject in changed.keys() {
            let callers = this.main_callers(*subject);
            this.functions
                .entry(*subject)
                .and_modify(|function| function.surroundings = callers);
        }
        walker.each_stack(|sample, steps| this.leave_out_of_surroundings(sample, steps));
        this.functions
            .values_mut()
            .for_each(|it| it.blame = Blame::of(it, this.scale));
        walker.each_stack(|sample, steps| this.hand_up(sample, steps, &changed));
        this
    }

    /// All zeros for a function that has no samples.
    pub fn function(&self, subject: Option<Subject>) -> &InFunction {
        subject
            .and_then(|subject| self.functions.get(&subject))
            .unwrap_or(&self.unsampled)
    }

    fn tally_changes(
        &mut self,
        Sample { side, weight, .. }: Sample,
        steps: &[Step<'_>],
        is_harmless: &[bool],
    ) {
        let mut hits: Vec<_> = steps.iter().flat_map(|step| step.hits).copied().collect();
        // A harmless change hides nothing from the changes above it.
        let hiding = hits.iter().position(|(change, _)| !is_harmless[*change]);
        let mut deepest: Vec<_> = hits
            .first()
            .into_iter()
            .chain(hiding.map(|at| &hits[at]))
            .collect();
        deepest.dedup();
        deepest
            .iter()
            .for_each(|(change, _)| self.changes[*change].deepest[side] += weight);
        hits.sort_unstable();
        hits.dedup();
        hits.iter()
            .for_each(|(change, part)| self.changes[*change].parts[*part][side] += weight);
        hits.dedup_by_key(|(change, _)| *change);
        hits.iter()
            .for_each(|(change, _)| self.changes[*change].lines[side] += weight);
        self.outside[side] += if steps.is_empty() { weight } else { 0.0 };
    }

    fn tally_functions(
        &mut self,
        Sample {
            side,
            weight,
            stack,
        }: Sample,
        steps: &[Step<'_>],
        changed: &FxHashMap<Subject, bool>,
        helpers: &FxHashSet<Subject>,
        delta: &Delta,
    ) {
        let tree = &delta.tree;
        let (mut needs_owner, mut is_deepest) = (true, true);
        let mut firsts = steps.iter().filter(|step| step.is_first).peekable();
        while let Some(step) = firsts.next() {
            let function = self.functions.entry(step.subject).or_default();
            function.total[side] += weight;
            function.inlined[side] += if tree.frame(step.frame).inlined {
                weight
            } else {
                0.0
            };
            function.has_lines |= step.is_located;
            function.pieces.entry(step.piece).or_default()[side] += weight;
            if let Some(caller) = firsts.peek() {
                function.callers.entry(caller.subject).or_default()[side] += weight;
            }
            if needs_owner && !helpers.contains(&step.subject) {
                function.own[side] += weight;
                needs_owner = step.is_dependency;
            }
            let Some(matters) = changed.get(&step.subject) else {
                continue;
            };
            function.deepest[side] += if is_deepest { weight } else { 0.0 };
            is_deepest &= !matters;
            let below = tree.walk(stack).take(step.height);
            let below: FxHashSet<_> = below
                .filter_map(|frame| tree.frame(frame).function)
                .collect();
            below
                .into_iter()
                .for_each(|callee| function.callees.entry(callee).or_default()[side] += weight);
        }
    }

    /// Each with its total cost.
    fn main_callers(&self, subject: Subject) -> Vec<(Subject, Pair<f64>)> {
        let main_caller = |subject: &Subject| {
            let callers = self.function(Some(*subject)).callers.iter();
            let main = callers.max_by(|one, other| {
                one.1
                    .growth()
                    .total_cmp(&other.1.growth())
                    .then(one.0.cmp(other.0))
            });
            main.map(|(caller, _)| *caller)
        };
        let callers =
            std::iter::successors(main_caller(&subject), main_caller).take(MOST_CALLERS_CLIMBED);
        callers
            .map(|caller| (caller, self.function(Some(caller)).total))
            .collect()
    }

    fn leave_out_of_surroundings(&mut self, sample: Sample, steps: &[Step<'_>]) {
        let subjects: FxHashSet<_> = steps.iter().map(|step| step.subject).collect();
        for subject in &subjects {
            let callers = self
                .functions
                .get_mut(subject)
                .into_iter()
                .flat_map(|it| &mut it.surroundings);
            callers
                .filter(|(caller, _)| subjects.contains(caller))
                .for_each(|(_, cost)| cost[sample.side] -= sample.weight);
        }
    }

    /// Each function on the way from the leaf to the root keeps the part that it is to blame for.
    fn hand_up(&mut self, sample: Sample, steps: &[Step<'_>], changed: &FxHashMap<Subject, bool>) {
        let (side, mut unclaimed, mut unexplained) = (sample.side, sample.weight, sample.weight);
        let mut firsts = steps.iter().filter(|step| step.is_first).peekable();
        while let Some(step) = firsts.next() {
            let caller = self
                .function(firsts.peek().map(|caller| caller.subject))
                .blame;
            let function = self.functions.entry(step.subject).or_default();
            let started = unexplained * function.blame.origin(caller);
            function.originated[side] += started;
            unexplained -= started;
            if let Some(&matters) = changed.get(&step.subject) {
                let kept = unclaimed
                    * if matters {
                        function.blame.fault
                    } else {
                        Blame::LEAST
                    };
                function.claimed[side] += kept;
                step.hits
                    .iter()
                    .for_each(|(change, _)| self.changes[*change].claimed[side] += kept);
                unclaimed -= kept;
            }
        }
        self.unclaimed[side] += unclaimed;
    }
}

/// Time in a helper that several changes call says nothing about which of them to blame.
fn is_shared(change: &Change, part: &Part) -> bool {
    change
        .support
        .iter()
        .any(|support| support.is_shared && support.parts.contains(part))
}

/// The functions that came or went with some change, whose time is their callers'.
fn helpers(code: &Code<'_>) -> FxHashSet<Subject> {
    let parts = code
        .changes
        .changes
        .iter()
        .flat_map(|change| &change.support)
        .flat_map(|support| &support.parts);
    parts
        .flat_map(|part| {
            [
                code.owner(Side::Before, part.old),
                code.owner(Side::After, part.new),
            ]
        })
        .flatten()
        .collect()
}

/// For functions that no grammar found: the file, and the first and last line that was sampled after.
fn sampled_spans(delta: &Delta, places: &Places) -> FxHashMap<(usize, Subject), (u32, u32)> {
    let mut spans = FxHashMap::default();
    for (id, frame) in delta.tree.frames() {
        if let Some(Place {
            file,
            line,
            subject: subject @ Subject::Named(_),
        }) = places.of(Side::After, id)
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
    around
        .map(|((_, subject), span)| (span.1 - span.0, *subject))
        .min()
        .map(|(_, subject)| subject)
}
