//! Adds each sample to the costs of the changes and the functions that are on its stack.
//!
//! A sample's steps are its frames in the repository or in a changed dependency, from the leaf to
//! the root, and a step's hits are the parts of changes whose lines it is on. A change is harmless
//! if it seems to say the same in other words (a rewording), or if a revert has ruled it out.

use hotdiff_change::{Change, ChangeKind, Gist};
use hotdiff_profile::CallTree;
use hotdiff_schema::{Pair, Side};
use rustc_hash::{FxHashMap, FxHashSet};

use super::walk::Sample;
use super::{Attribution, ChangeCosts};
use crate::Case;
use crate::locate::{Code, Place, Places, Subject};

/// What the diff makes of each change and function, which decides whose cost a sample is.
pub(super) struct Roles {
    /// For each change, whether it is a rewording or a revert has ruled it out. Such a change does
    /// not take the growth from the others.
    pub is_harmless: Vec<bool>,
    /// The changed functions, each with whether any of its changes is not harmless.
    pub may_harm: FxHashMap<Subject, bool>,
    /// The functions that came or went because of another change. Their time is their callers'.
    helpers: FxHashSet<Subject>,
}

impl Roles {
    /// Finds the roles in a case. `gists` and `costs` have an entry for each of its changes.
    pub fn new(case: &Case<'_>, code: &Code<'_>, gists: &[Gist], costs: &[ChangeCosts]) -> Self {
        let mut is_harmless = Vec::new();
        let mut may_harm = FxHashMap::default();
        let mut helpers = FxHashSet::default();

        for (position, change) in case.changes.changes.iter().enumerate() {
            is_harmless.push(gists[position].is_rewording() || case.is_ruled_out(change));
            // A function in which only comments, formatting or names changed counts as unchanged.
            if change.kind != ChangeKind::Inert
                && let Some(subject) = costs[position].subject
            {
                *may_harm.entry(subject).or_default() |= !is_harmless[position];
            }
            // A change's support is the definitions that were added or deleted for its sake.
            for part in change.support.iter().flat_map(|support| &support.parts) {
                helpers.extend(code.owner(Side::Before, part.old));
                helpers.extend(code.owner(Side::After, part.new));
            }
        }
        Self {
            is_harmless,
            may_harm,
            helpers,
        }
    }
}

impl Attribution {
    /// Adds a sample to the changes and parts whose lines are on its stack, once to each. The
    /// change nearest to the leaf also gets it as its `deepest` cost. A sample without steps is
    /// counted as outside the repository.
    pub(super) fn tally_changes(&mut self, sample: &Sample<'_>, roles: &Roles) {
        let Sample {
            side,
            weight,
            steps,
            ..
        } = *sample;
        if steps.is_empty() {
            self.outside_repository[side] += weight;
        }

        let mut hits: Vec<_> = steps.iter().flat_map(|step| step.hits).copied().collect();
        if let Some(deepest) = hits.first() {
            self.changes[deepest.change].deepest[side] += weight;
            // A harmless change hides nothing from the changes above it.
            if roles.is_harmless[deepest.change]
                && let Some(next) = hits.iter().find(|hit| !roles.is_harmless[hit.change])
            {
                self.changes[next.change].deepest[side] += weight;
            }
        }

        hits.sort_unstable();
        hits.dedup();
        for hit in &hits {
            self.changes[hit.change].parts[hit.part][side] += weight;
        }
        hits.dedup_by_key(|hit| hit.change);
        for hit in &hits {
            self.changes[hit.change].inclusive[side] += weight;
        }
    }

    /// Adds a sample to the functions on its stack, once to each even in a recursion. Each cost
    /// that it adds to is defined on its field of [`FunctionCosts`](super::FunctionCosts).
    pub(super) fn tally_functions(&mut self, sample: &Sample<'_>, roles: &Roles, tree: &CallTree) {
        let Sample { side, weight, .. } = *sample;
        let mut needs_owner = true;
        let mut is_deepest = true;

        for (step, caller) in sample.functions_with_callers() {
            let function = self.functions.entry(step.subject).or_default();
            function.inclusive[side] += weight;
            function.has_lines |= step.is_located;
            function.pieces.entry(step.piece).or_default()[side] += weight;
            if tree.frame(step.frame).inlined {
                function.inlined[side] += weight;
            }
            if let Some(caller) = caller {
                function.callers.entry(caller).or_default()[side] += weight;
            }

            // The sample is the own cost of the function nearest to the leaf that is not a helper.
            // Time in a dependency is its own, and also that of our function that calls it.
            if needs_owner && !roles.helpers.contains(&step.subject) {
                function.own[side] += weight;
                needs_owner = step.is_dependency;
            }

            // The remaining costs are kept only for changed functions.
            let Some(may_harm) = roles.may_harm.get(&step.subject) else {
                continue;
            };
            // A function with only harmless changes hides nothing from the changed ones above it.
            if is_deepest {
                function.deepest[side] += weight;
                is_deepest = !may_harm;
            }
            let below = tree.walk(sample.stack).take(step.height);
            let callees: FxHashSet<_> = below.filter_map(|id| tree.frame(id).function).collect();
            for callee in callees {
                function.callees.entry(callee).or_default()[side] += weight;
            }
        }
    }

    /// Notes for each changed function whether the diff adds it, and the largest share of its time
    /// that one change's lines lost. All samples must have been tallied.
    pub(super) fn compare_changes_with_functions(&mut self, changes: &[Change]) {
        for (change, costs) in changes.iter().zip(&self.changes) {
            let Some(function) = costs
                .subject
                .and_then(|subject| self.functions.get_mut(&subject))
            else {
                continue;
            };
            // On a side where the function has no samples this is NaN, which `max` ignores.
            let share = Pair::from_fn(|side| costs.inclusive[side] / function.inclusive[side]);
            function.share_lost_by_a_change = function
                .share_lost_by_a_change
                .max(share.before - share.after);
            // It is new if it has no old version, or had that in another file.
            function.is_new |= change
                .new
                .is_some_and(|new| change.old.is_none_or(|old| old.file != new.file));
        }
    }
}

/// Returns costs of zero for each change, with the function that it is in. Where no grammar found
/// that function, the lines that the profiles record for each function stand in for its extent.
pub(super) fn empty_change_costs(
    tree: &CallTree,
    code: &Code<'_>,
    places: &Places,
) -> Vec<ChangeCosts> {
    let extents = sampled_extents(tree, places);
    let costs = code.changes.changes.iter().map(|change| ChangeCosts {
        subject: code
            .subject_of(change)
            .or_else(|| narrowest_around(change, &extents)),
        parts: vec![Pair::default(); change.all_parts().count()],
        ..ChangeCosts::default()
    });
    costs.collect()
}

/// The first and the last line at which a function was seen, by its file and the function.
type Extents = FxHashMap<(usize, Subject), [u32; 2]>;

/// Finds the first and the last line that the after side's frames record for each function that is
/// known only by its name, because no definition of it was found in the source.
fn sampled_extents(tree: &CallTree, places: &Places) -> Extents {
    let mut extents = Extents::default();
    for (id, frame) in tree.frames() {
        let Some(Place {
            file,
            line,
            subject: subject @ Subject::Named(_),
        }) = places.of(Side::After, id)
        else {
            continue;
        };
        for line in line.into_iter().chain(frame.start_line) {
            let [first, last] = extents.entry((file, subject)).or_insert([line, line]);
            *first = line.min(*first);
            *last = line.max(*last);
        }
    }
    extents
}

/// Returns the function that a change is probably in: the shortest whose extent overlaps the
/// change's first part. The shortest is the innermost where functions nest. An extent that starts
/// on the very next line counts too, since a function's first line may have no samples.
fn narrowest_around(change: &Change, extents: &Extents) -> Option<Subject> {
    let span = change.parts[0].new;
    let [top, bottom] = span.bounds();
    let (_, subject) = extents
        .iter()
        .filter(|((file, _), [first, last])| {
            *file == span.file && *first <= bottom + 1 && top <= *last
        })
        .map(|((_, subject), [first, last])| (last - first, *subject))
        .min()?;
    Some(subject)
}
