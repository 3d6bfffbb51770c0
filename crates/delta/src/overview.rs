//! Lists where the cost of a single profile goes, with nothing to compare it to.
//!
//! An *own* cost is that of the samples that end in a function or line, and a *total* cost adds all
//! that it calls. A *metric* is one thing that the profile measured, such as CPU time.

use hotdiff_profile::Counting;
use hotdiff_schema::{ListedLine, ModuleCoverage, Top, TopFunction};

use crate::coverage::module_coverage;
use crate::functions::{Label, hottest_frames};
use crate::tally::Tally;
use crate::{Cost, Delta, Input};

/// A line is listed if it holds one part in this many of the total. This keeps the list short.
const SMALLEST_LISTED_PART: f64 = 1000.0;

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

/// Lists the functions, lines, metrics and binaries of one profile. Metrics without samples are
/// left out.
///
/// `alone` must be a [`Delta`] with this profile as both its before and its after side. The code
/// that adds up lines and binaries is written for comparisons, and this lets one profile use it.
pub fn list(input: Input<'_>, alone: &Delta) -> Overview {
    let profile = input.profile;
    let metrics = profile
        .metrics()
        .filter(|(id, _)| profile.samples_of(*id).next().is_some())
        .map(|(_, metric)| metric.name.clone())
        .collect();

    Overview {
        top: top(input),
        lines: costly_lines(alone),
        metrics,
        modules: module_coverage(alone),
    }
}

/// Returns the total of one profile, and its functions with the largest own cost first. The number
/// of samples is given only for a sampled metric, because other kinds do not state one.
pub fn top(input: Input<'_>) -> Top {
    let metric = input.measured();
    let weight = input.profile.weight(input.metric);
    let is_sampled = metric.counting == Counting::Sampled;

    let mut functions = functions_that_ran(input);
    functions.sort_by(|one, other| {
        let by_own_cost = other.own.total_cmp(&one.own);
        by_own_cost
            .then(other.total.total_cmp(&one.total))
            .then_with(|| one.name.cmp(&other.name))
    });

    Top {
        metric: metric.name.clone(),
        unit: metric.unit,
        total: weight.value,
        samples: is_sampled.then(|| weight.samples.round() as u64),
        functions,
    }
}

/// Adds up the own and total cost of every function that a sample of the profile passed through.
fn functions_that_ran(Input { profile, metric }: Input<'_>) -> Vec<TopFunction> {
    let tree = &profile.tree;
    let mut own_weights = vec![0.0; tree.stacks().len()];
    for (stack, weight) in profile.samples_of(metric) {
        own_weights[stack.index()] += weight.value;
    }

    let by_function = Tally::new(tree, |frame| frame.function);
    let costs = by_function.sum(tree, &own_weights);
    // One name can occur in several binaries or files. Those of its costliest frame are shown.
    let frames = hottest_frames(tree, &by_function, &own_weights);

    std::iter::zip(costs, frames)
        .filter(|(cost, _)| *cost != Cost::default())
        .map(|(cost, frame)| {
            let label = Label::of(tree, frame);
            TopFunction {
                name: label.name,
                module: label.module,
                file: label.file,
                own: cost.own,
                total: cost.total,
            }
        })
        .collect()
}

/// Lists the source lines whose total cost is at least one part in [`SMALLEST_LISTED_PART`] of the
/// profile's, the most costly first. `delta` has the same profile on both sides, so only the after
/// side is read.
fn costly_lines(delta: &Delta) -> Vec<ListedLine> {
    let least_cost = delta.totals().after.abs() / SMALLEST_LISTED_PART;
    let mut lines: Vec<_> = delta
        .lines()
        .into_iter()
        .filter(|line| line.cost.total.after.abs() >= least_cost)
        .map(|line| ListedLine {
            file: delta.tree.text(line.file).to_owned(),
            line: line.line,
            function: delta.tree.text(line.function).to_owned(),
            own: line.cost.own.after,
            total: line.cost.total.after,
        })
        .collect();
    lines.sort_by(|one, other| other.total.total_cmp(&one.total));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    #[test]
    fn a_line_with_under_a_thousandth_of_the_cost_is_not_listed() {
        let stacks = "m;f (a.py:1) 1 / m;f (a.py:2) 10 / m;f (a.py:3) 5000";
        let lines = costly_lines(&delta(stacks, stacks));

        let numbers: Vec<_> = lines.iter().map(|line| line.line).collect();
        assert_eq!(numbers, [3, 2]);
    }
}
