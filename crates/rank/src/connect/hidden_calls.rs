//! Connects a change to a grown function that its lines call, where the stacks do not show the call.
//!
//! A compiler gives a function that calls nothing no frame of its own. A profiler that follows
//! frame pointers then skips that function's caller, and shows it under the caller's caller.

use hotdiff_change::{Change, DefinitionRef};
use hotdiff_schema::{Pair, Side};
use rustc_hash::FxHashSet;

use super::{Chain, Uses};
use crate::locate::Subject;

impl Chain {
    /// Returns the chain from a changed function to the callee on its new lines that grew most in
    /// stacks which skip that function.
    pub fn from_hidden_calls<'a>(uses: &Uses<'a>, change: &'a Change) -> Self {
        let Some(changed) = change.new else {
            return Self::default();
        };

        let mut strongest = Self::default();
        let mut seen = FxHashSet::default();
        let names = change.added_words(&uses.code.changes.files);
        for name in names.filter(|name| seen.insert(*name)) {
            for &callee in uses.sampled_definitions_of(name) {
                let cost = cost_with_caller_skipped(uses, callee, changed);
                let reached = uses.attribution.scale.excess(cost);
                if reached > strongest.reached && uses.can_mean(changed, name, callee) {
                    strongest = Self {
                        reached,
                        names: [changed, callee]
                            .map(|at| uses.definition(at).name.clone())
                            .into(),
                        cost,
                        reached_on_lines: 0.0,
                    };
                }
            }
        }
        strongest
    }
}

/// Sums a callee's cost under the functions that seem to call it, but whose source calls `skipped`
/// and not the callee.
fn cost_with_caller_skipped(
    uses: &Uses<'_>,
    callee: DefinitionRef,
    skipped: DefinitionRef,
) -> Pair<f64> {
    let names = |user, used| {
        let users = uses.all_users(uses.definition(used).short_name());
        users.binary_search(&user).is_ok()
    };

    let mut sum = Pair::default();
    for (caller, cost) in &uses.costs(callee).callers {
        if let Subject::Defined(Side::After, caller) = *caller
            && names(caller, skipped)
            && !names(caller, callee)
        {
            sum += *cost;
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use crate::Feature::HiddenCall;
    use crate::fixture::Fixture;

    #[test]
    fn a_call_counts_if_the_stacks_skip_the_function_that_makes_it() {
        let hidden = |main: &str| {
            let old =
                format!("def crunch(n):\n n\ndef settle():\n crunch(7)\ndef main():\n {main}\n");
            let new = old.replace('7', "42");
            Fixture::new(&old, &new, "main:6;crunch:2 100", "main:6;crunch:2 600")
                .feature("settle", HiddenCall)
        };
        assert_eq!(
            ["settle()", "settle(); crunch(1)", "other()"].map(hidden),
            [1.0, 0.0, 0.0]
        );
    }
}
