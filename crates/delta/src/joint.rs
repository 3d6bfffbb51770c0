//! Puts every run of both sides on one call tree, so that a stack has the same id in all of them.
//!
//! The *sides* are the builds before and after, and a *run* is one profile of a side. To *graft* a
//! run is to copy its stacks to the joint tree. To *normalize* it is to divide its values by what
//! makes the sides comparable, such as its duration. A stack's *own weight* is that of the samples
//! that end in it.

use hotdiff_profile::{CallTree, Counting, Metric, Module, StackId, TextId};
use hotdiff_schema::{Pair, Side};
use hotdiff_stats::mean;
use rayon::prelude::*;

use crate::sample_count::independent_samples;
use crate::stalls::longest_stall;
use crate::tally::Tally;
use crate::{Cost, Input, Mismatch, Normalization};

/// The runs of both sides, on one call tree.
#[derive(Debug)]
pub struct Delta {
    /// The metric that is compared.
    pub metric: Metric,
    /// What the values were divided by.
    pub mode: Normalization,
    /// The stacks of every run.
    pub tree: CallTree,
    /// The runs of each side, of which there is at least one.
    pub(crate) runs: Pair<Vec<Run>>,
    /// The stacks in which a sample of any run ends, in the order of their ids.
    pub(crate) sampled_stacks: Vec<StackId>,
    /// The own weight of each stack, as a mean over a side's runs.
    pub(crate) mean_weights: Pair<Vec<f64>>,
    /// Numbers the functions, and adds up weights for each.
    pub(crate) by_function: Tally<TextId>,
}

/// One run, with its values normalized.
#[derive(Debug)]
pub(crate) struct Run {
    /// The stacks of the joint tree in which its samples end, in order, each with their weight.
    /// With many runs, each has few of the tree's stacks.
    pub own_weights: Vec<(StackId, f64)>,
    /// The cost of each function, by its number in [`Delta::by_function`].
    pub function_costs: Vec<Cost>,
    /// The weight of all samples.
    pub total: f64,
    /// How many independent samples the total rests on. It is estimated if the file does not say.
    pub samples: f64,
    /// The most samples that one stall can hold, or `None` if the sampler cannot see stalls.
    pub longest_stall: Option<f64>,
}

/// A run whose stacks were copied to the joint tree, and whose samples are yet to be added up.
struct GraftedRun<'a> {
    input: Input<'a>,
    /// The id in the joint tree of each of the profile's own stacks.
    joint_stacks: Vec<Option<StackId>>,
    /// The number by which the run's values are to be divided.
    divisor: f64,
}

impl Delta {
    /// Joins the runs of both sides on one call tree, and normalizes their values as `mode` says.
    ///
    /// It fails if a side has no run, if a run measures something other than the first one does, or
    /// if values are to be per second and a run does not state its duration.
    pub fn new(inputs: Pair<&[Input<'_>]>, mode: Normalization) -> Result<Self, Mismatch> {
        if let Some(side) = Side::BOTH.into_iter().find(|side| inputs[*side].is_empty()) {
            return Err(Mismatch::NoRuns(side));
        }
        let metric = inputs.before[0].measured().clone();

        let mut tree = CallTree::default();
        let grafted = graft_runs(&mut tree, inputs, &metric, mode)?;

        let by_function = Tally::new(&tree, |frame| frame.function);
        let runs = map_in_parallel(&grafted, |runs| {
            let weighed = runs.par_iter().map(|run| run.weigh(&tree, &by_function));
            weighed.collect::<Vec<_>>()
        });

        let sampled_stacks = sampled_stacks(&tree, &runs);
        let mean_weights = map_in_parallel(&runs, |runs| mean_weights(&tree, runs));
        Ok(Self {
            metric,
            mode,
            tree,
            runs,
            sampled_stacks,
            mean_weights,
            by_function,
        })
    }

    /// Returns the mean weight per run of the samples that end in exactly this stack.
    pub fn own(&self, stack: StackId) -> Pair<f64> {
        self.mean_weights.map(|weights| weights[stack.index()])
    }

    /// Lists the stacks in which samples end, with their mean weights per run.
    pub fn leaves(&self) -> impl Iterator<Item = (StackId, Pair<f64>)> {
        self.sampled_stacks
            .iter()
            .map(|stack| (*stack, self.own(*stack)))
            .filter(|(_, own)| *own != Pair::default())
    }

    /// Returns the total of each run.
    pub fn run_totals(&self) -> Pair<Vec<f64>> {
        self.runs
            .map(|runs| runs.iter().map(|run| run.total).collect())
    }

    /// Returns each side's mean total per run.
    pub fn totals(&self) -> Pair<f64> {
        self.runs.map(|runs| mean(runs.iter().map(|run| run.total)))
    }

    /// Returns the number of independent samples in all runs of each side together.
    pub fn samples(&self) -> Pair<f64> {
        self.runs
            .map(|runs| runs.iter().map(|run| run.samples).sum())
    }

    /// Returns what one sample adds to a side's mean total, which converts costs to sample counts.
    ///
    /// The total is a mean per run and the samples are those of all runs, so more runs make each
    /// sample weigh less. A side counts as having at least one sample, so that the result is
    /// finite.
    pub fn sample_weight(&self) -> Pair<f64> {
        let totals = self.totals();
        let samples = self.samples();
        Pair::from_fn(|side| totals[side].abs() / samples[side].max(1.0))
    }

    /// Returns whether the costs were counted, as by a simulator, so that they have no noise.
    pub(crate) fn is_exact(&self) -> bool {
        self.metric.counting == Counting::Exact
    }
}

/// Converts the values of both sides, each on a thread of its own.
pub(crate) fn map_in_parallel<T: Sync, U: Send>(
    pair: &Pair<T>,
    convert: impl Fn(&T) -> U + Sync,
) -> Pair<U> {
    let (before, after) = rayon::join(|| convert(&pair.before), || convert(&pair.after));
    Pair { before, after }
}

/// Copies the stacks of every run to the joint tree. It fails at the first run that does not
/// measure `metric`, or that cannot be normalized.
fn graft_runs<'a>(
    joint: &mut CallTree,
    inputs: Pair<&[Input<'a>]>,
    metric: &Metric,
    mode: Normalization,
) -> Result<Pair<Vec<GraftedRun<'a>>>, Mismatch> {
    // If only shares are compared, every run is scaled to this total.
    let baseline = mean(inputs.before.iter().map(|input| input.total()));

    let mut grafted = Pair::from_fn(|_| Vec::new());
    for side in Side::BOTH {
        for (position, &input) in inputs[side].iter().enumerate() {
            let run = (side, position);
            if !metric.is_comparable_to(input.measured()) {
                return Err(Mismatch::OtherMetric {
                    run,
                    expected: metric.clone(),
                    found: input.measured().clone(),
                });
            }

            let divisor = mode
                .divisor(input, side, baseline)
                .ok_or(Mismatch::NoDuration { run })?;
            grafted[side].push(GraftedRun {
                input,
                joint_stacks: graft(joint, &input.profile.tree),
                divisor,
            });
        }
    }
    Ok(grafted)
}

/// Copies the stacks of one profile to the joint tree, and returns the id that each has there.
///
/// A binary keeps only its name, because its path and its build id differ between the builds.
fn graft(joint: &mut CallTree, tree: &CallTree) -> Vec<Option<StackId>> {
    let frames = joint.copy_frames(tree, |module| Module::at_path(module.name()));
    joint.graft(tree, &frames)
}

impl GraftedRun<'_> {
    /// Adds up the run's normalized samples, for each stack and for each function. It goes through
    /// the run's own tree and not the joint one, whose size grows with the number of runs.
    fn weigh(&self, joint: &CallTree, by_function: &Tally<TextId>) -> Run {
        let own_tree = &self.input.profile.tree;
        let mut weights = vec![0.0; own_tree.stacks().len()];
        for (stack, weight) in self.input.profile.samples_of(self.input.metric) {
            weights[stack.index()] += weight.value / self.divisor;
        }

        let in_joint_tree = |stack: StackId| self.joint_stacks[stack.index()];
        let sampled = own_tree
            .stacks()
            .filter(|stack| weights[stack.index()] != 0.0);
        let mut own_weights: Vec<_> = sampled
            .filter_map(|stack| Some((in_joint_tree(stack)?, weights[stack.index()])))
            .collect();
        own_weights.sort_by_key(|(stack, _)| *stack);

        Run {
            own_weights,
            function_costs: by_function.sum_of_part(joint, own_tree, in_joint_tree, &weights),
            total: self.input.total() / self.divisor,
            samples: independent_samples(self.input),
            longest_stall: longest_stall(self.input),
        }
    }
}

/// Lists the stacks in which a sample of any run ends. The tree's other stacks are their callers.
fn sampled_stacks(tree: &CallTree, runs: &Pair<Vec<Run>>) -> Vec<StackId> {
    let mut is_sampled = vec![false; tree.stacks().len()];
    for (stack, _) in runs.iter().flatten().flat_map(|run| &run.own_weights) {
        is_sampled[stack.index()] = true;
    }
    tree.stacks()
        .filter(|stack| is_sampled[stack.index()])
        .collect()
}

/// Averages each stack's own weight over some runs.
fn mean_weights(tree: &CallTree, runs: &[Run]) -> Vec<f64> {
    let mut sums = vec![0.0; tree.stacks().len()];
    for (stack, weight) in runs.iter().flat_map(|run| &run.own_weights) {
        sums[stack.index()] += weight;
    }
    sums.iter_mut().for_each(|sum| *sum /= runs.len() as f64);
    sums
}
