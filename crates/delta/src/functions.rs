//! Gives each function's cost on both sides, and tests whether it changed by more than noise.
//!
//! The *sides* are the builds before and after, and a *run* is one profile of a side. An *own* cost
//! is that of the samples that end in a function, and a *total* cost adds all that it calls. The
//! *drift* is how many times slower the after side's machine ran the code that no change affected.
//! A cost's *excess* is its growth beyond that: `after - before * drift`.

use hotdiff_profile::{CallTree, FrameId, TextId, names};
use hotdiff_schema::{FunctionDelta, Pair, Scatter};
use hotdiff_stats::{benjamini_hochberg, mean, normal_p_value, variance};
use rayon::prelude::*;

use crate::drift::UNEVEN_DRIFT;
use crate::tally::Tally;
use crate::{Cost, Delta};

/// Of the functions that are called significant, this conventional share may be so by chance.
const FALSE_DISCOVERY_RATE: f64 = 0.05;

/// The names by which a report identifies a function.
pub(crate) struct Label {
    pub name: String,
    pub module: Option<String>,
    pub file: Option<String>,
}

/// A function's mean cost per run, and the test of whether its own cost changed.
struct TestedFunction {
    /// The function's number in [`Delta::by_function`].
    number: usize,
    cost: Cost<Pair<f64>>,
    p_value: f64,
}

impl Delta {
    /// Lists every function that has a cost on either side, the one whose own cost grew most first.
    ///
    /// A function is significant if its own cost changed by more than noise and `drift` explain.
    /// Among many functions some pass a test by chance, so the p-values are adjusted for their
    /// number. Exact counts have no noise, so any change in them is significant. An own cost that
    /// stayed the same never is, even if it differs from what the drift predicts. `drift` comes
    /// from [`Delta::judge`].
    pub fn functions(&self, drift: f64) -> Vec<FunctionDelta> {
        // This is the model of how much a cost varies by chance.
        let scatter = self.scatter();
        let tested: Vec<_> = (0..self.by_function.keys.len())
            .into_par_iter()
            .map(|number| self.test_function(number, drift, scatter))
            .filter(|function| function.cost != Cost::default())
            .collect();
        let p_values: Vec<_> = tested.iter().map(|function| function.p_value).collect();

        // A function is shown with the binary and the file that it has on the after side, where the
        // user will look for it. One that is gone there gets those of any of its frames.
        let frames = hottest_frames(&self.tree, &self.by_function, &self.mean_weights.after);
        let mut functions: Vec<_> = tested
            .into_par_iter()
            .zip(benjamini_hochberg(&p_values))
            .map(|(function, adjusted_p_value)| {
                let label = Label::of(&self.tree, frames[function.number]);
                let is_beyond_noise = self.is_exact() || adjusted_p_value <= FALSE_DISCOVERY_RATE;
                FunctionDelta {
                    name: label.name,
                    module: label.module,
                    file: label.file,
                    own: function.cost.own,
                    total: function.cost.total,
                    significant: function.cost.own.growth() != 0.0 && is_beyond_noise,
                }
            })
            .collect();

        functions.par_sort_by(|one, other| {
            let by_growth = other.own.growth().total_cmp(&one.own.growth());
            by_growth.then_with(|| one.name.cmp(&other.name))
        });
        functions
    }

    /// Returns the model of how much a mean cost varies by chance. Exact counts do not vary.
    ///
    /// One part is the error of sampling. The other is that a busy machine slows some functions
    /// more than others, by [`UNEVEN_DRIFT`] in each run. Its square is the relative variance of
    /// one run, and the mean of `n` runs has `1 / n` of that.
    pub fn scatter(&self) -> Scatter {
        if self.is_exact() {
            return Scatter::default();
        }
        Scatter {
            per_sample: self.sample_weight(),
            relative: self
                .runs
                .map(|runs| UNEVEN_DRIFT.powi(2) / runs.len() as f64),
        }
    }

    /// Averages the costs of the function with this number over the runs, and makes a z-test of
    /// whether its own cost changed by more than `drift` explains.
    fn test_function(&self, number: usize, drift: f64, scatter: Scatter) -> TestedFunction {
        let own_by_run: Pair<Vec<f64>> = self.runs.map(|runs| {
            runs.iter()
                .map(|run| run.function_costs[number].own)
                .collect()
        });
        let own = own_by_run.map(|costs| mean(costs.iter().copied()));
        let total = self
            .runs
            .map(|runs| mean(runs.iter().map(|run| run.function_costs[number].total)));

        let variances = Pair::from_fn(|side| {
            variance_of_mean_cost(
                &own_by_run[side],
                scatter.per_sample[side],
                scatter.relative[side],
            )
        });
        // The sides are independent, so the variance of their difference is the sum of theirs.
        let standard_error = (variances.before + variances.after).sqrt();
        TestedFunction {
            number,
            cost: Cost { own, total },
            p_value: normal_p_value(own.excess(drift) / standard_error),
        }
    }
}

impl Label {
    /// Reads the names of a frame's function, binary and source file. A frame without a function
    /// gets a placeholder name.
    pub fn of(tree: &CallTree, frame: FrameId) -> Self {
        let frame = tree.frame(frame);
        let name = frame.function.map_or(names::UNKNOWN, |id| tree.text(id));
        Self {
            name: name.to_owned(),
            module: frame.module.map(|id| tree.module(id).name().to_owned()),
            file: frame.file.map(|id| tree.text(id).to_owned()),
        }
    }
}

/// Returns for each function of a tally the frame of it that has the largest own cost.
///
/// One name can occur in several binaries or files, and a report shows those of this frame.
pub(crate) fn hottest_frames(
    tree: &CallTree,
    by_function: &Tally<TextId>,
    own_weights: &[f64],
) -> Vec<FrameId> {
    let mut frame_weights = vec![0.0; tree.frames().len()];
    for stack in tree.stacks() {
        frame_weights[tree.leaf(stack).index()] += own_weights[stack.index()];
    }

    let mut hottest: Vec<_> = by_function.keys.iter().map(|(_, frame)| *frame).collect();
    for (frame, _) in tree.frames() {
        if let Some(function) = by_function.key_of_frame[frame.index()]
            && frame_weights[frame.index()] > frame_weights[hottest[function].index()]
        {
            hottest[function] = frame;
        }
    }
    hottest
}

/// Estimates the variance of the mean of a function's costs in one side's runs. It is the larger of
/// what a model predicts and what the runs show, because a few runs can agree by luck.
///
/// `per_sample` is what one sample adds to the mean. `relative` is the variance, as a share of the
/// squared mean, that a busy machine adds by slowing some functions more than others. Both describe
/// the mean and not one run, so they already allow for the number of runs.
fn variance_of_mean_cost(cost_by_run: &[f64], per_sample: f64, relative: f64) -> f64 {
    let cost = mean(cost_by_run.iter().copied());
    // The mean rests on `n = cost / per_sample` samples, a Poisson count, which gives it the
    // variance `n * per_sample²`. One sample is added so that a cost of zero is uncertain too.
    let modelled = (cost.abs() + per_sample) * per_sample + relative * cost.powi(2);
    // `variance` is that of a single run, and the mean of `k` runs has `1 / k` of it.
    let observed = variance(cost_by_run) / cost_by_run.len() as f64;
    modelled.max(observed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    #[test]
    fn doubling_is_significant_only_with_enough_samples() {
        let delta = delta("m;many 1000 / m;few 3", "m;many 2000 / m;few 6");
        let functions = delta.functions(1.0);

        let found: Vec<_> = functions
            .iter()
            .map(|function| (function.name.as_str(), function.significant))
            .collect();
        assert_eq!(found, [("many", true), ("few", false), ("m", false)]);
    }

    #[test]
    fn runs_that_disagree_widen_the_modelled_noise() {
        assert_eq!(variance_of_mean_cost(&[100.0, 100.0], 1.0, 0.0), 101.0);
        assert_eq!(variance_of_mean_cost(&[50.0, 150.0], 1.0, 0.0), 2500.0);
    }
}
