//! Follows growth from callees to callers: what else the callers did, and who keeps each sample.
//!
//! A function's main caller is the one under which it grew most. A caller's other work is its cost
//! outside that function. If the other work grew too, the function is probably only called more.

use hotdiff_schema::Pair;
use rustc_hash::FxHashSet;

use super::tally::Roles;
use super::walk::Sample;
use super::{Attribution, Blame};
use crate::locate::Subject;

/// How far up the callers are searched for other work to compare a function with. The bound also
/// ends the search in a recursion. It is set by hand.
const MOST_CALLERS_CLIMBED: usize = 8;

impl Attribution {
    /// Gives each changed function, as the keys of `may_harm` list them, its main caller, that
    /// one's main caller and so on, each with its inclusive cost.
    /// [`Self::subtract_from_other_work`] then takes the function's own samples out of those costs.
    pub(super) fn find_main_callers(&mut self, roles: &Roles) {
        for subject in roles.may_harm.keys() {
            let callers: Vec<(Subject, Pair<f64>)> =
                std::iter::successors(self.main_caller(*subject), |last| self.main_caller(*last))
                    .take(MOST_CALLERS_CLIMBED)
                    .map(|caller| (caller, self.function(Some(caller)).inclusive))
                    .collect();
            self.functions
                .entry(*subject)
                .and_modify(|function| function.other_work_of_callers = callers);
        }
    }

    /// Takes a sample out of a caller's other work, wherever both that caller and the function
    /// that it is listed for are on the sample's stack.
    pub(super) fn subtract_from_other_work(&mut self, sample: &Sample<'_>) {
        let on_stack: FxHashSet<_> = sample.steps.iter().map(|step| step.subject).collect();
        for subject in &on_stack {
            let Some(function) = self.functions.get_mut(subject) else {
                continue;
            };
            for (caller, cost) in &mut function.other_work_of_callers {
                if on_stack.contains(caller) {
                    cost[sample.side] -= sample.weight;
                }
            }
        }
    }

    /// Hands a sample from the leaf of its stack to the root. Each function keeps the fraction of
    /// what is left that it is to blame for, so a slow callee leaves little to its callers.
    ///
    /// This is done twice over: among all functions, to find where growth starts, and among the
    /// changed ones, to find which change it is attributed to.
    pub(super) fn hand_up(&mut self, sample: &Sample<'_>, roles: &Roles) {
        let side = sample.side;
        let mut without_origin = sample.weight;
        let mut unattributed = sample.weight;

        for (step, caller) in sample.functions_with_callers() {
            let blame_of_caller = self.function(caller).blame;
            let function = self.functions.entry(step.subject).or_default();

            let originated = without_origin * function.blame.origin(blame_of_caller);
            function.originated[side] += originated;
            without_origin -= originated;

            // A function whose changes all seem harmless keeps only the least that any changed one
            // does, and an unchanged function keeps nothing.
            let fault = match roles.may_harm.get(&step.subject) {
                Some(true) => function.blame.fault,
                Some(false) => Blame::LEAST_FAULT,
                None => continue,
            };
            let kept = unattributed * fault;
            function.attributed[side] += kept;
            // The changes whose lines this frame is on are charged with the same cost.
            for hit in step.hits {
                self.changes[hit.change].attributed[side] += kept;
            }
            unattributed -= kept;
        }
        self.unattributed[side] += unattributed;
    }

    /// Returns the caller under which a function grew most, if it has any. Ties go by the callers'
    /// identities, so that the order of a hash map does not decide.
    fn main_caller(&self, subject: Subject) -> Option<Subject> {
        let callers = self.function(Some(subject)).callers.iter();
        let (caller, _) = callers.max_by(|(one, one_cost), (other, other_cost)| {
            one_cost
                .growth()
                .total_cmp(&other_cost.growth())
                .then(one.cmp(other))
        })?;
        Some(*caller)
    }
}
