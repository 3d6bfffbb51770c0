//! Checks that a revert which made a program faster did so by undoing what had grown.
//!
//! A revert can also win time elsewhere, by skipping work that the workload never looks at, or by
//! moving code. The functions that grew then cost as much as they did without it.
//!
//! A *revert* is the slow build with a suspected change undone, and it is a *cure* if it undoes the
//! regression. A function has *grown* if its own cost takes a larger share of the program after the
//! regression than before. Shares are used because the machine's speed does not affect them.

use hotdiff_schema::Pair;
use rustc_hash::FxHashSet;

use crate::Delta;
use crate::comparison::own_costs_of_shown_functions;

/// A true cure must be due to take this much off the grown functions' share of the program, or one
/// recording could not tell. It is set by hand, at about ten times the error of sampling.
const LEAST_EXPECTED_FALL: f64 = 0.15;
/// What grew is still there if less than this part of it has gone. It is set by hand.
const MOST_GONE: f64 = 0.25;
/// A function with a smaller part of the regression may have grown by chance. It is set by hand.
const LEAST_PART_OF_GROWTH: f64 = 0.1;
/// If a function fell by more than this part of the regression, work has moved. It is set by hand.
const MOST_MOVED: f64 = 0.3;

/// Tells whether the functions that grew in a `regression` are clearly as costly as ever in the
/// recording of a revert. `reverted` has that recording on both of its sides.
///
/// That is so if their share of the program has clearly risen, or if both their share and their
/// cost have stayed. A slow moment of the machine can keep up the cost alone, and a cure that
/// speeds up everything alike keeps the share alone.
pub fn leaves_the_growth(regression: &Delta, reverted: &Delta) -> bool {
    let totals = regression.totals();
    let mut grown = own_costs_of_shown_functions(regression);
    // A function that was renamed or moved seems to have grown, and no cure takes that back. Its
    // old name has lost most of its cost then, which a busy machine does not cause.
    let has_moved = |cost: &Pair<f64>| {
        -cost.growth() > MOST_MOVED * totals.growth() && cost.after < cost.before / 2.0
    };
    if grown.values().any(has_moved) {
        return false;
    }
    grown.retain(|_, cost| {
        let has_gained_share = cost.after / totals.after > cost.before / totals.before;
        has_gained_share && cost.growth() >= LEAST_PART_OF_GROWTH * totals.growth()
    });

    let cost_before: f64 = grown.values().map(|cost| cost.before).sum();
    let cost_after: f64 = grown.values().map(|cost| cost.after).sum();
    let share_after = cost_after / totals.after;
    // A cure is expected to remove no more than the whole program grew by.
    let share_if_cured = cost_before.max(cost_after - totals.growth()) / totals.before;
    let expected_fall = share_after - share_if_cured;

    let names: FxHashSet<_> = grown
        .keys()
        .map(|name| regression.tree.text(*name))
        .collect();
    let mut still_there = own_costs_of_shown_functions(reverted);
    still_there.retain(|name, _| names.contains(reverted.tree.text(*name)));
    let cost_now: f64 = still_there.values().map(|cost| cost.after).sum();
    let share_now = cost_now / reverted.totals().after;

    // In turn: a cure would be visible, the share fell by only a small part of what a cure would
    // take off, and the cost fell by only a small part of itself.
    let part_gone = (share_after - share_now) / expected_fall;
    let has_cost_stayed = cost_after - cost_now < MOST_GONE * cost_after;
    expected_fall >= LEAST_EXPECTED_FALL
        && (part_gone < -MOST_GONE || (part_gone < MOST_GONE && has_cost_stayed))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    fn leaves(before: &str, after: &str, reverted: &str) -> bool {
        leaves_the_growth(&delta(before, after), &delta(reverted, reverted))
    }

    #[test]
    fn a_revert_that_skips_other_work_leaves_the_growth() {
        let (before, after) = ("list 10\nrest 100", "list 110\nrest 100");

        assert!(leaves(before, after, "list 110\nrest 10"));
        assert!(leaves(before, after, "list 55\nrest 5"));
        assert!(!leaves(before, after, "list 10\nrest 100"));
    }

    #[test]
    fn functions_that_grew_by_chance_do_not_count_as_undone() {
        let before = "list 5\na 5\nb 5\nc 5\nd 5\nrest 75";
        let after = "list 105\na 14\nb 14\nc 14\nd 14\nrest 75";

        assert!(leaves(before, after, "list 90\nrest 45"));
    }

    #[test]
    fn a_cure_is_believed_even_if_the_machine_was_slow_meanwhile() {
        assert!(!leaves(
            "list 50\nrest 100",
            "list 150\nrest 100",
            "list 125\nrest 250"
        ));
    }

    #[test]
    fn a_large_function_that_ran_a_little_faster_has_not_moved() {
        assert!(leaves(
            "list 20\nrest 300",
            "list 220\nrest 230",
            "list 220\nrest 10"
        ));
    }

    #[test]
    fn a_renamed_function_need_not_shrink() {
        let before = "old 600\nrest 400";

        assert!(!leaves(before, "new 600\nrest 500", "new 600\nrest 400"));
        assert!(!leaves(before, "new 1200\nrest 800", "new 600\nrest 400"));
    }
}
