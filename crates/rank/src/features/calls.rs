//! The features of changes to what a function calls, and to how it is called.
//!
//! A share of the regression is a cost's growth over the whole program's, from 0 to 1, both without
//! what a slower machine would explain. "Its function" is the function that the change is in.

use hotdiff_schema::Pair;
use rustc_hash::FxHashSet;

use super::words::density;
use crate::findings::Candidate;

/// The words that usually allocate or copy memory.
#[rustfmt::skip]
const ALLOCATIONS: [&str; 25] = [
    "clone", "cloned", "to_vec", "to_owned", "to_string", "collect", "format", "vec", "Box",
    "with_capacity", "reserve", "resize", "shrink_to_fit", "make", "malloc", "calloc",
    "realloc", "strdup", "memcpy", "memset", "copy", "deepcopy", "concat", "join", "list",
];
/// The words of the attributes that tell a compiler whether to inline a function.
const INLINING_HINTS: [&str; 6] = [
    "inline",
    "cold",
    "noinline",
    "always_inline",
    "__forceinline",
    "never",
];
/// A changed hint counts for at least this much, since many profiles do not show what was inlined.
/// The number is set by hand.
const LEAST_LOSS_OF_INLINING: f64 = 0.3;

/// Returns the largest share of the regression in any callee whose name a change adds.
pub(super) fn new_calls(candidate: &Candidate<'_>) -> f64 {
    let findings = candidate.findings;
    let excesses =
        callees_named(candidate, &candidate.words.came).map(|cost| findings.excess(cost));
    findings.share_of_excess(excesses.fold(0.0, f64::max))
}

/// Returns the share of the regression in a callee on a change's lines that the stacks show under
/// another function, as far as no changed function is blamed for it.
pub(super) fn hidden_call(candidate: &Candidate<'_>) -> f64 {
    let findings = candidate.findings;
    findings.share_of_excess(candidate.hidden_call.reached) * findings.unattributed_share()
}

/// Returns its function's share of the regression, as far as that function used to spend its time
/// in a callee whose name the change removes. A square root lets a cheap callee count too. The call
/// that went may have been a shortcut, such as a look into a cache. The result is zero if no such
/// callee lost time.
pub(super) fn lost_calls(candidate: &Candidate<'_>) -> f64 {
    let losses = callees_named(candidate, &candidate.words.went).map(|cost| -cost.growth());
    let lost = losses.fold(0.0, f64::max);
    if lost > 0.0 {
        (lost / candidate.function.inclusive.before).min(1.0).sqrt() * candidate.function_share()
    } else {
        0.0
    }
}

/// Returns how far a changed inlining hint stopped its function from being inlined, times the
/// square root of that function's share of the regression. The root is there because much of the
/// cost of a lost inline shows in the callers. It is zero if no hint came or went.
pub(super) fn inlining(candidate: &Candidate<'_>) -> f64 {
    let words = &candidate.words;
    if !INLINING_HINTS
        .iter()
        .any(|hint| words.came.contains(hint) || words.went.contains(hint))
    {
        return 0.0;
    }
    share_no_longer_inlined(candidate).max(LEAST_LOSS_OF_INLINING)
        * candidate.function_share().sqrt()
}

/// Returns the share of the regression in stacks that have no frame of the repository, as far as a
/// change in a function that ran adds allocations. Profilers often lose the callers of `malloc`.
pub(super) fn allocates(candidate: &Candidate<'_>) -> f64 {
    let Candidate {
        findings,
        gist,
        function,
        ..
    } = candidate;
    if function.inclusive == Pair::default() {
        return 0.0;
    }
    let allocations = gist
        .came
        .iter()
        .filter(|term| ALLOCATIONS.contains(&term.as_str()));
    density(allocations.count(), gist.came.len())
        * findings.share(findings.attribution.outside_repository)
}

/// Returns by how much the inlined share of a change's function fell. A function that had no
/// samples before is taken to have been inlined without a trace. One that has no samples after
/// gives zero, since nothing shows it to be called now.
pub(crate) fn share_no_longer_inlined(candidate: &Candidate<'_>) -> f64 {
    let inlined = candidate.function.inlined;
    let total = candidate.function.inclusive;
    let before = if total.before > 0.0 {
        inlined.before / total.before
    } else {
        1.0
    };
    if total.after > 0.0 {
        (before - inlined.after / total.after).max(0.0)
    } else {
        0.0
    }
}

/// Returns the costs of the functions below a change's function whose names are among `words`.
fn callees_named<'a>(
    candidate: &'a Candidate<'_>,
    words: &'a FxHashSet<&str>,
) -> impl Iterator<Item = Pair<f64>> {
    let callees = &candidate.function.callees_by_name;
    words
        .iter()
        .filter_map(|word| callees.get(*word))
        .flatten()
        .copied()
}

#[cfg(test)]
mod tests {
    use crate::Feature::{Allocates, Inlining, LostCalls, NewCalls};
    use crate::fixture::Fixture;

    #[test]
    fn a_swapped_call_is_both_new_and_lost() {
        let fixture = Fixture::new(
            "def f():\n quick()\n",
            "def f():\n bubble()\n",
            "f:2 75\nf:2;quick 25",
            "f:2 75\nf:2;bubble 825",
        );
        assert_eq!(
            [NewCalls, LostCalls].map(|feature| fixture.feature("f", feature)),
            [1.0, 0.5]
        );
    }

    #[test]
    fn a_new_copy_answers_for_growth_whose_callers_were_lost() {
        let allocates = |new| {
            let fixture =
                Fixture::new("def f():\n use(a)\n", new, "f:2 100", "f:2 100\nmalloc 800");
            fixture.feature("f", Allocates)
        };
        assert_eq!(allocates("def f():\n use(deepcopy(a))\n"), 1.0);
        assert_eq!(allocates("def f():\n use(check(a))\n"), 0.0);
    }

    #[test]
    fn a_changed_hint_counts_most_if_the_function_only_shows_after() {
        let old = "#[inline]\nfn f() {\n    work();\n}\n";
        let files = [["a.rs", old, &old.replace("inline", "inline(never)")]];
        let inlining =
            |before| Fixture::of_files(&files, before, "main 100\nf:3 900").feature("f", Inlining);
        assert_eq!(
            [inlining("main 100"), inlining("main 100\nf:3 100")],
            [1.0, 0.3]
        );
    }
}
