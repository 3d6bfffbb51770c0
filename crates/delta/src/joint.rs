//! Puts every run of both sides on one call tree.

use hotdiff_profile::{CallTree, Metric, MetricId, Module, Profile, StackId, TextId};
use hotdiff_schema::{Mode, Pair, Side};
use rayon::prelude::*;
use thiserror::Error;

use crate::Cost;
use crate::parallel::map_both;
use crate::sample_count::independent_samples;
use crate::stalls::longest_stall;
use crate::tally::Tally;

/// One run: a profile, and the metric of it to compare.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    /// With settled names.
    pub profile: &'a Profile,
    /// One of its metrics.
    pub metric: MetricId,
}

/// What the two sides have in common, and so what their values are divided by.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Normalization {
    /// Each run did the same work.
    #[default]
    Total,
    /// The load was the same, and the recordings differ in length.
    PerSecond,
    /// Each run of a side did this many operations.
    PerOperation(Pair<f64>),
    /// Nothing: only the shares of functions can be compared.
    Share,
}

impl Normalization {
    /// Returns the mode that a report names.
    pub fn mode(self) -> Mode {
        match self {
            Self::Total => Mode::Total,
            Self::PerSecond => Mode::PerSecond,
            Self::PerOperation(_) => Mode::PerOperation,
            Self::Share => Mode::Share,
        }
    }
}

/// Why runs cannot be compared. A run is named by its side and its position there.
#[derive(Debug, Error)]
pub enum Mismatch {
    /// A side has no run.
    #[error("the {} side has no profile", .0.name())]
    NoRuns(Side),
    /// A run measures something else than the first.
    #[error(
        "it measures {found}, and the first profile measures {expected}; record both the same way, or pick a shared metric with --metric"
    )]
    OtherMetric {
        /// Which run.
        run: (Side, usize),
        /// What the first measures.
        expected: Metric,
        /// What this one does.
        found: Metric,
    },
    /// Values per second need to know the seconds.
    #[error("it does not say how long it was recorded for; use another --mode")]
    NoDuration {
        /// Which run.
        run: (Side, usize),
    },
}

/// The runs of both sides, on one tree.
#[derive(Debug)]
pub struct Delta {
    /// What is compared.
    pub metric: Metric,
    /// What the values were divided by.
    pub mode: Normalization,
    /// The stacks of every run.
    pub tree: CallTree,
    pub(crate) runs: Pair<Vec<Run>>,
    /// The stacks in which samples end, in order.
    pub(crate) leaves: Vec<StackId>,
    means: Pair<Vec<f64>>,
    pub(crate) by_function: Tally<TextId>,
}

#[derive(Debug)]
pub(crate) struct Run {
    /// The weight of each stack itself.
    pub own: Vec<f64>,
    /// By key of `Delta::by_function`.
    pub functions: Vec<Cost>,
    pub total: f64,
    /// How many independent samples the total rests on. An estimate if the file does not say.
    pub samples: f64,
    pub longest_stall: Option<f64>,
}

impl Delta {
    /// Joins the runs.
    pub fn new(inputs: Pair<&[Input<'_>]>, mode: Normalization) -> Result<Self, Mismatch> {
        let metric_of = |input: &Input<'_>| input.profile.metric(input.metric).clone();
        let metric = metric_of(
            inputs
                .before
                .first()
                .ok_or(Mismatch::NoRuns(Side::Before))?,
        );
        inputs.after.first().ok_or(Mismatch::NoRuns(Side::After))?;
        let baseline = hotdiff_stats::mean(
            inputs
                .before
                .iter()
                .map(|input| input.profile.weight(input.metric).value),
        );

        let mut tree = CallTree::default();
        let mut grafted = Pair::from_fn(|_| Vec::new());
        for side in Side::BOTH {
            for (position, input) in inputs[side].iter().enumerate() {
                let run = (side, position);
                if !metric.is_comparable_to(&metric_of(input)) {
                    return Err(Mismatch::OtherMetric {
                        run,
                        expected: metric,
                        found: metric_of(input),
                    });
                }
                let total = input.profile.weight(input.metric).value;
                let divisor = match mode {
                    Normalization::PerSecond => input
                        .profile
                        .capture
                        .seconds
                        .ok_or(Mismatch::NoDuration { run })?,
                    Normalization::PerOperation(operations) => operations[side],
                    Normalization::Share if total > 0.0 && baseline > 0.0 => total / baseline,
                    Normalization::Share | Normalization::Total => 1.0,
                };
                grafted[side].push((*input, graft(&mut tree, &input.profile.tree), divisor));
            }
        }
        let size = tree.stacks().len();
        let weigh = || {
            let runs: Pair<Vec<Run>> = map_both(&grafted, |runs| {
                runs.par_iter()
                    .map(|(input, stacks, divisor)| Run::new(*input, stacks, *divisor, size))
                    .collect()
            });
            let is_leaf = |stack: &StackId| {
                runs.iter()
                    .flatten()
                    .any(|run| run.own[stack.index()] != 0.0)
            };
            let leaves: Vec<_> = tree.stacks().filter(is_leaf).collect();
            let means = map_both(&runs, |runs| {
                let mut means = vec![0.0; size];
                for at in leaves.iter().map(|leaf| leaf.index()) {
                    means[at] = hotdiff_stats::mean(runs.iter().map(|run| run.own[at]));
                }
                means
            });
            (runs, leaves, means)
        };
        let ((mut runs, leaves, means), by_function) =
            rayon::join(weigh, || Tally::new(&tree, |frame| frame.function));
        let all = runs.before.par_iter_mut().chain(&mut runs.after);
        all.for_each(|run| run.functions = by_function.sum(&tree, &run.own));
        Ok(Self {
            metric,
            mode,
            tree,
            runs,
            leaves,
            means,
            by_function,
        })
    }

    /// The mean weight per run of samples that end in exactly this stack.
    pub fn own(&self, stack: StackId) -> Pair<f64> {
        self.means.map(|means| means[stack.index()])
    }

    /// The stacks in which samples end, with their mean weights.
    pub fn leaves(&self) -> impl Iterator<Item = (StackId, Pair<f64>)> {
        (self.leaves.iter())
            .map(|stack| (*stack, self.own(*stack)))
            .filter(|(_, own)| *own != Pair::default())
    }

    /// The total of each run.
    pub fn run_totals(&self) -> Pair<Vec<f64>> {
        self.runs
            .map(|runs| runs.iter().map(|run| run.total).collect())
    }

    /// The mean total per run.
    pub fn totals(&self) -> Pair<f64> {
        self.runs
            .map(|runs| hotdiff_stats::mean(runs.iter().map(|run| run.total)))
    }

    /// The samples of all runs together.
    pub fn samples(&self) -> Pair<f64> {
        self.runs
            .map(|runs| runs.iter().map(|run| run.samples).sum())
    }

    /// What one sample adds to a side's mean.
    pub fn sample_weight(&self) -> Pair<f64> {
        let (totals, samples) = (self.totals(), self.samples());
        Pair::from_fn(|side| totals[side].abs() / samples[side].max(1.0))
    }

    pub(crate) fn means(&self) -> &Pair<Vec<f64>> {
        &self.means
    }
}

impl Run {
    fn new(input: Input<'_>, stacks: &[Option<StackId>], divisor: f64, size: usize) -> Self {
        let mut own = vec![0.0; size];
        for (stack, weight) in input.profile.samples_of(input.metric) {
            if let Some(stack) = stacks[stack.index()] {
                own[stack.index()] += weight.value / divisor;
            }
        }
        Self {
            own,
            functions: Vec::new(),
            total: input.profile.weight(input.metric).value / divisor,
            samples: independent_samples(input),
            longest_stall: longest_stall(input),
        }
    }
}

/// Modules are known by name alone from here on, since their ids differ by design.
fn graft(joint: &mut CallTree, tree: &CallTree) -> Vec<Option<StackId>> {
    let frames = joint.copy_frames(tree, |module| Module::at_path(module.name()));
    joint.graft(tree, &frames)
}
