//! The part of the report that needs no diff.

use hotdiff_profile::{FrameId, TextId, names};
use hotdiff_schema::{
    FunctionDelta, Judgement, ListedLine, ModuleCoverage, Named, Pair, Top, Totals, Verdict,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Delta, Input, Normalization, is_toolchain};

const MOST_GROWN: usize = 5;
/// The hot path is followed for as long as it holds this share of the growth.
const PATH_SHARE: f64 = 0.3;

/// Where the costs of the two sides differ.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The change of the total, with the path and the functions that grew most.
    pub totals: Totals,
    /// Every function, by the growth of its own cost.
    pub functions: Vec<FunctionDelta>,
    /// How much of each module's time has a function's name.
    pub modules: Vec<ModuleCoverage>,
}

/// Finds where the costs differ. `verdict` is what the profiles alone amount to.
pub fn compare(delta: &Delta, judgement: &Judgement, verdict: Verdict) -> Comparison {
    let own = own_costs(delta);
    let (totals, functions) = (delta.totals(), delta.functions(judgement.drift));
    let name = |function: TextId| delta.tree.text(function).to_owned();
    let drift = if verdict == Verdict::Regression || totals.growth() <= 0.0 {
        judgement.drift
    } else {
        judgement.drift.max(totals.after / totals.before)
    };
    let stands_out = |cost: &Pair<f64>| {
        cost.excess(drift)
            > (0.01 * totals.after)
                .max(noise_of(delta, *cost))
                .max(0.2 * cost.before)
            && cost.growth() > 0.0
    };
    let mut grown: Vec<_> = own
        .into_iter()
        .filter(|(_, cost)| stands_out(cost))
        .map(|(function, cost)| Named {
            name: name(function),
            cost,
        })
        .collect();
    grown.sort_by(|one, other| {
        other
            .cost
            .growth()
            .total_cmp(&one.cost.growth())
            .then_with(|| one.name.cmp(&other.name))
    });
    grown.truncate(MOST_GROWN);

    let path = match verdict {
        Verdict::Regression => hottest_path(delta, &functions, drift),
        Verdict::Pass | Verdict::Inconclusive => Vec::new(),
    };
    let is_start_up = |frame: FrameId| is_toolchain(&delta.tree, delta.tree.frame(frame));
    let start = path.iter().rposition(|((function, _), _)| {
        names::segments(delta.tree.text(*function)).last() == Some(&"main")
    });
    let start = start
        .or(path.iter().position(|((_, frame), _)| !is_start_up(*frame)))
        .unwrap_or(0);

    Comparison {
        totals: Totals {
            metric: delta.metric.name.clone(),
            unit: delta.metric.unit,
            mode: delta.mode.mode(),
            before: totals.before,
            after: totals.after,
            change: judgement.change,
            interval: judgement.interval,
            path: path[start..]
                .iter()
                .map(|((function, _), cost)| Named {
                    name: name(*function),
                    cost: *cost,
                })
                .collect(),
            grown,
        },
        modules: coverage(delta),
        functions,
    }
}

/// Where the cost of a single profile goes.
#[derive(Clone, Debug)]
pub struct Overview {
    /// The profile's total, and its functions by their own cost.
    pub top: Top,
    /// The source lines that hold a visible share of the total, the most costly first.
    pub lines: Vec<ListedLine>,
    /// The names of all metrics for which the profile has samples.
    pub metrics: Vec<String>,
    /// Each module's share of the cost, and how much of that has a function's name.
    pub modules: Vec<ModuleCoverage>,
}

/// Lists one profile. `alone` is its delta against itself.
pub fn list(input: Input<'_>, alone: &Delta) -> Overview {
    let profile = input.profile;
    let metrics = profile
        .metrics()
        .filter(|(id, _)| profile.samples_of(*id).next().is_some())
        .map(|(_, metric)| metric.name.clone());
    let text = |id| alone.tree.text(id).to_owned();
    let least = alone.totals().after.abs() / 1000.0;
    let mut lines: Vec<_> = (alone
        .lines()
        .into_iter()
        .filter(|it| it.cost.total.after.abs() >= least))
    .map(|it| ListedLine {
        file: text(it.file),
        line: it.line,
        function: text(it.function),
        own: it.cost.own.after,
        total: it.cost.total.after,
    })
    .collect();
    lines.sort_by(|one, other| other.total.total_cmp(&one.total));
    Overview {
        lines,
        metrics: metrics.collect(),
        modules: coverage(alone),
        top: crate::top(input),
    }
}

/// Inlined library code is shown as part of the function that it was inlined into.
pub fn is_shown(delta: &Delta, frame: FrameId) -> bool {
    let frame = delta.tree.frame(frame);
    !(frame.inlined && is_toolchain(&delta.tree, frame))
}

/// What there is to explain: the growth of the total, or of the paths that gained if shares are compared.
pub fn growth(delta: &Delta, drift: f64) -> f64 {
    let gained = || {
        delta
            .paths(|frame| is_shown(delta, frame))
            .nodes
            .iter()
            .map(|node| node.cost.own.excess(drift).max(0.0))
            .sum()
    };
    if delta.mode == Normalization::Share {
        gained()
    } else {
        delta.totals().excess(drift)
    }
    .max(f64::MIN_POSITIVE)
}

/// The cost of each function's own code, with the library code that is inlined there.
fn own_costs(delta: &Delta) -> FxHashMap<TextId, Pair<f64>> {
    let shown: Vec<_> = delta
        .tree
        .frames()
        .map(|(id, it)| it.function.filter(|_| is_shown(delta, id)))
        .collect();
    let mut costs = FxHashMap::default();
    for (stack, own) in delta.leaves() {
        let function = delta
            .tree
            .walk(stack)
            .find_map(|frame| shown[frame.index()]);
        function
            .into_iter()
            .for_each(|function| *costs.entry(function).or_default() += own);
    }
    costs
}

/// A function that costs less in all than the path must hold cannot be on it, so the paths below
/// those, which are nearly all, are never built.
fn hottest_path(
    delta: &Delta,
    functions: &[FunctionDelta],
    drift: f64,
) -> Vec<((TextId, FrameId), Pair<f64>)> {
    let least = PATH_SHARE * growth(delta, drift);
    let large = functions
        .iter()
        .filter(|it| it.total.after.abs() + drift * it.total.before.abs() >= least);
    let large: FxHashSet<_> = large
        .filter_map(|it| delta.tree.find_text(&it.name))
        .collect();
    let paths = delta.paths_until(
        |frame| is_shown(delta, frame),
        |name| !large.contains(&name),
    );
    paths
        .hottest(drift, least)
        .iter()
        .filter_map(|node| Some((node.function?, node.cost.total)))
        .collect()
}

/// Three standard errors of sampling.
fn noise_of(delta: &Delta, cost: Pair<f64>) -> f64 {
    let each = delta.sample_weight();
    3.0 * (cost.before.abs() * each.before + cost.after.abs() * each.after).sqrt()
}

fn coverage(delta: &Delta) -> Vec<ModuleCoverage> {
    let tree = &delta.tree;
    let mut sums = vec![(0.0, 0.0); tree.modules().len()];
    let mut all = 0.0;
    for (stack, own) in delta.leaves() {
        let (frame, weight) = (
            tree.frame(tree.leaf(stack)),
            own.before.abs() + own.after.abs(),
        );
        all += weight;
        if let Some(module) = frame.module {
            let is_named = frame
                .function
                .is_some_and(|name| !names::is_unresolved(tree.text(name)));
            sums[module.index()].0 += weight;
            sums[module.index()].1 += if is_named { weight } else { 0.0 };
        }
    }
    let mut modules: Vec<_> = (tree
        .modules()
        .zip(sums)
        .filter(|(_, (weight, _))| *weight > 0.0))
    .map(|((_, module), (weight, named))| ModuleCoverage {
        name: module.name().to_owned(),
        share: weight / all,
        symbolized: named / weight,
    })
    .collect();
    modules.sort_by(|one, other| other.share.total_cmp(&one.share));
    modules
}
