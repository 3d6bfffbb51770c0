//! Finds where the cost grew: the functions that stand out, and the call path that leads there.
//!
//! This is the part of a report that needs no diff.
//!
//! The *drift* is how many times slower the after side's machine ran the code that no change
//! affected. A cost's *excess* is its growth beyond that: `after - before * drift`. An *own* cost
//! is that of the samples that end in a function, and a *total* cost adds all that it calls. The
//! *hot path* is the chain of calls that holds the most excess. A function is *shown* unless it is
//! library code that was inlined, which counts as its caller.

use hotdiff_profile::{CallTree, FrameId, TextId, names};
use hotdiff_schema::{FunctionDelta, Judgement, ModuleCoverage, Named, Pair, Totals, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::coverage::module_coverage;
use crate::{Delta, Normalization, is_shown, is_toolchain};

// These five were set by hand, to keep a report's headline to what a reader would act on.

/// At most this many functions are named as grown.
const MOST_GROWN: usize = 5;
/// A grown function has gained more than this share of the whole program's cost.
const LEAST_SHARE_OF_TOTAL: f64 = 0.01;
/// A grown function has gained more than this share of its own earlier cost.
const LEAST_RELATIVE_GROWTH: f64 = 0.2;
/// A grown function has gained more than this many standard errors of sampling.
const LEAST_STANDARD_ERRORS: f64 = 3.0;
/// The hot path is followed for as long as it holds this share of the growth.
const LEAST_SHARE_ON_PATH: f64 = 0.3;

/// Where the costs of the two sides differ.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The change of the total, with the path and the functions that grew most.
    pub totals: Totals,
    /// Every function, the one whose own cost grew most first.
    pub functions: Vec<FunctionDelta>,
    /// Each module's share of the cost, and how much of that has a function's name.
    pub modules: Vec<ModuleCoverage>,
}

/// One call on the hot path.
struct Call {
    function: TextId,
    frame: FrameId,
    total_cost: Pair<f64>,
}

/// Finds where the costs of the two sides differ. `verdict` is what the profiles alone amount to,
/// and only a regression gets a hot path.
pub fn compare(delta: &Delta, judgement: &Judgement, verdict: Verdict) -> Comparison {
    let totals = delta.totals();
    let functions = delta.functions(judgement.drift);

    // If the total grew and that is no regression, then the machine may explain all of it. The
    // drift is raised to the ratio of the totals, so that only what outgrew the whole is named.
    let drift = if verdict == Verdict::Regression || totals.growth() <= 0.0 {
        judgement.drift
    } else {
        judgement.drift.max(totals.after / totals.before)
    };
    let path = match verdict {
        Verdict::Regression => hot_path(delta, &functions, drift),
        Verdict::Pass | Verdict::Inconclusive => Vec::new(),
    };

    Comparison {
        totals: Totals {
            metric: delta.metric.name.clone(),
            unit: delta.metric.unit,
            mode: delta.mode.mode(),
            before: totals.before,
            after: totals.after,
            change: judgement.change,
            interval: judgement.interval,
            path,
            grown: grown_functions(delta, drift),
        },
        functions,
        modules: module_coverage(delta),
    }
}

/// Returns the cost that a regression added beyond the drift, which is what the suspected changes
/// of the diff must explain.
///
/// If only shares are compared, the totals were scaled to be equal, so this is the sum over the
/// call paths that gained. The result is always positive, so that callers can divide by it.
pub fn growth(delta: &Delta, drift: f64) -> f64 {
    let growth = if delta.mode == Normalization::Share {
        let paths = delta.paths(|frame| is_shown(delta, frame));
        let excesses = paths.nodes.iter().map(|node| node.cost.own.excess(drift));
        excesses.map(|excess| excess.max(0.0)).sum()
    } else {
        delta.totals().excess(drift)
    };
    growth.max(f64::MIN_POSITIVE)
}

/// Lists the few functions whose own cost grew clearly beyond the drift, the largest growth first.
fn grown_functions(delta: &Delta, drift: f64) -> Vec<Named> {
    let mut grown: Vec<_> = own_costs_of_shown_functions(delta)
        .into_iter()
        .filter(|(_, cost)| stands_out(delta, *cost, drift))
        .map(|(function, cost)| Named {
            name: delta.tree.text(function).to_owned(),
            cost,
        })
        .collect();

    grown.sort_by(|one, other| {
        let by_growth = other.cost.growth().total_cmp(&one.cost.growth());
        by_growth.then_with(|| one.name.cmp(&other.name))
    });
    grown.truncate(MOST_GROWN);
    grown
}

/// Returns whether a cost grew beyond the drift by enough to be named. The excess must be large
/// against the whole program, against sampling noise, and against the cost as it was before.
///
/// `drift` is how many times slower the machine ran unchanged code on the after side. On a faster
/// machine it is below 1, and a cost that fell can then exceed it, but is not said to have grown.
fn stands_out(delta: &Delta, cost: Pair<f64>, drift: f64) -> bool {
    let weight = delta.sample_weight();
    // Samples are a Poisson count, so `n` of them that each weigh `w` have the variance `n * w²`. A
    // cost is `n * w`, so that is `cost * w`, and the variances of the two sides add up.
    let variance = cost.before.abs() * weight.before + cost.after.abs() * weight.after;

    let least_excess = (LEAST_SHARE_OF_TOTAL * delta.totals().after)
        .max(LEAST_STANDARD_ERRORS * variance.sqrt())
        .max(LEAST_RELATIVE_GROWTH * cost.before);
    cost.excess(drift) > least_excess && cost.growth() > 0.0
}

/// Returns each function's own cost, including the library code that was inlined into it. A sample
/// goes to the innermost shown function of its stack, and is left out if there is none.
pub(crate) fn own_costs_of_shown_functions(delta: &Delta) -> FxHashMap<TextId, Pair<f64>> {
    let shown_function_of_frame: Vec<_> = delta
        .tree
        .frames()
        .map(|(id, frame)| frame.function.filter(|_| is_shown(delta, id)))
        .collect();

    let mut costs = FxHashMap::default();
    for (stack, own) in delta.leaves() {
        let mut from_leaf = delta.tree.walk(stack);
        if let Some(function) = from_leaf.find_map(|frame| shown_function_of_frame[frame.index()]) {
            *costs.entry(function).or_default() += own;
        }
    }
    costs
}

/// Finds the chain of calls along which the cost grew, from the program's entry inwards. It follows
/// the callee with the most excess, for as long as that holds [`LEAST_SHARE_ON_PATH`] of the
/// program's. Each function comes with its total cost along that chain.
fn hot_path(delta: &Delta, functions: &[FunctionDelta], drift: f64) -> Vec<Named> {
    let least_growth = LEAST_SHARE_ON_PATH * growth(delta, drift);

    // A function's excess is at most `|after| + drift * |before|`, even if costs are negative. If
    // that is below `least_growth`, it cannot be on the path. Nearly all paths lie below such a
    // function, and it saves much time not to build them.
    let large_functions: FxHashSet<_> = functions
        .iter()
        .filter(|function| {
            function.total.after.abs() + drift * function.total.before.abs() >= least_growth
        })
        .filter_map(|function| delta.tree.find_text(&function.name))
        .collect();
    let paths = delta.paths_until(
        |frame| is_shown(delta, frame),
        |function| !large_functions.contains(&function),
    );

    let calls: Vec<_> = paths
        .hottest(drift, least_growth)
        .into_iter()
        .filter_map(|node| {
            let (function, frame) = node.function?;
            Some(Call {
                function,
                frame,
                total_cost: node.cost.total,
            })
        })
        .collect();
    without_start_up(&delta.tree, &calls)
        .iter()
        .map(|call| Named {
            name: delta.tree.text(call.function).to_owned(),
            cost: call.total_cost,
        })
        .collect()
}

/// Drops the calls by which the runtime starts the program, since they tell a reader nothing.
///
/// The rest begins at the innermost function called `main`, because a runtime may have a `main` of
/// its own further out. Failing that, it begins at the first function that is not the toolchain's
/// (the standard library, the C library or the kernel). If there is neither, all calls are kept.
fn without_start_up<'a>(tree: &CallTree, calls: &'a [Call]) -> &'a [Call] {
    let main = calls
        .iter()
        .rposition(|call| names::segments(tree.text(call.function)).last() == Some(&"main"));
    let first_of_program = calls
        .iter()
        .position(|call| !is_toolchain(tree, tree.frame(call.frame)));
    &calls[main.or(first_of_program).unwrap_or(0)..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    fn names_of(functions: Vec<Named>) -> Vec<String> {
        functions.into_iter().map(|named| named.name).collect()
    }

    #[test]
    fn a_grown_function_is_large_against_the_program_and_itself() {
        let delta = delta(
            "m;doubled 5000 / m;by_a_tenth 50000 / m;negligible 10",
            "m;doubled 10000 / m;by_a_tenth 55000 / m;negligible 200",
        );
        assert_eq!(names_of(grown_functions(&delta, 1.0)), ["doubled"]);
    }

    #[test]
    fn neither_noise_nor_drift_makes_a_grown_function() {
        assert!(grown_functions(&delta("m;f 5", "m;f 12"), 1.0).is_empty());
        assert!(grown_functions(&delta("m;f 5000", "m;f 7000"), 1.4).is_empty());
    }

    #[test]
    fn the_hot_path_runs_from_main_to_where_the_growth_spreads_out() {
        let delta = delta(
            "start;main;idle 9000",
            "start;main;idle 9000 / start;main;f 250 / start;main;f;a 250 \
             / start;main;f;b 250 / start;main;f;c 250",
        );
        let path = hot_path(&delta, &delta.functions(1.0), 1.0);
        assert_eq!(names_of(path), ["main", "f"]);
    }
}
