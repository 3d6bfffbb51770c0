//! Costs by function and by line.

use hotdiff_profile::{CallTree, Counting, Frame, FrameId, TextId, names};
use hotdiff_schema::{FunctionDelta, Pair, Scatter, Top, TopFunction};
use hotdiff_stats::{benjamini_hochberg, mean, normal_p_value, variance};
use rayon::prelude::*;

use crate::parallel::map_both;
use crate::shape::DISAGREEMENT;
use crate::tally::Tally;
use crate::{Cost, Delta, Input};

const FALSE_DISCOVERY_RATE: f64 = 0.05;

/// One source line on both sides. The same number may be another line in the other build.
#[derive(Clone, Debug, PartialEq)]
pub struct LineDelta {
    /// The function that it ran in.
    pub function: TextId,
    /// Its file, as recorded.
    pub file: TextId,
    /// Its number.
    pub line: u32,
    /// Means per run.
    pub cost: Cost<Pair<f64>>,
}

/// Lists the functions of one profile.
pub fn top(Input { profile, metric }: Input<'_>) -> Top {
    let tree = &profile.tree;
    let mut own = vec![0.0; tree.stacks().len()];
    profile
        .samples_of(metric)
        .for_each(|(stack, weight)| own[stack.index()] += weight.value);
    let tally = Tally::new(tree, |frame| frame.function);
    let mut functions: Vec<_> = (tally
        .sum(tree, &own)
        .into_iter()
        .zip(hottest_frames(tree, &tally, &own)))
    .filter(|(cost, _)| *cost != Cost::default())
    .map(|(cost, frame)| {
        let (name, module, file) = describe(tree, frame);
        TopFunction {
            name,
            module,
            file,
            own: cost.own,
            total: cost.total,
        }
    })
    .collect();
    functions.sort_by(|one, other| {
        (other.own.total_cmp(&one.own))
            .then(other.total.total_cmp(&one.total))
            .then_with(|| one.name.cmp(&other.name))
    });
    let (weight, metric) = (profile.weight(metric), profile.metric(metric));
    let samples = (metric.counting == Counting::Sampled).then(|| weight.samples.round() as u64);
    Top {
        metric: metric.name.clone(),
        unit: metric.unit,
        total: weight.value,
        samples,
        functions,
    }
}

impl Delta {
    /// None at all, if the costs were counted exactly.
    pub fn scatter(&self) -> Scatter {
        let relative = self
            .runs
            .map(|runs| DISAGREEMENT.powi(2) / runs.len() as f64);
        match self.metric.counting {
            Counting::Exact => Scatter::default(),
            _ => Scatter {
                per_sample: self.sample_weight(),
                relative,
            },
        }
    }

    /// Every function of either side, by the growth of its own cost. `drift` is the judgement's.
    pub fn functions(&self, drift: f64) -> Vec<FunctionDelta> {
        let runs: Pair<Vec<_>> = self
            .runs
            .map(|runs| runs.iter().map(|run| &run.functions).collect());
        let Scatter {
            per_sample,
            relative,
        } = self.scatter();
        let describe_one = |(key, frame): (usize, &FrameId)| {
            let each_run =
                runs.map(|runs| runs.iter().map(|costs| costs[key].own).collect::<Vec<_>>());
            let own = each_run.map(|values| mean(values.iter().copied()));
            let total = runs.map(|runs| mean(runs.iter().map(|costs| costs[key].total)));
            // Overdispersed counts: Poisson, plus a share of the mean, or what the runs show if that is more.
            let noise = Pair::from_fn(|side| {
                let count = each_run[side].len() as f64;
                let modelled = (own[side].abs() + per_sample[side]) * per_sample[side]
                    + relative[side] * own[side].powi(2);
                modelled.max(variance(&each_run[side]) / count)
            });
            let p = normal_p_value(own.excess(drift) / (noise.before + noise.after).sqrt());
            let (name, module, file) = describe(&self.tree, *frame);
            (
                FunctionDelta {
                    name,
                    module,
                    file,
                    own,
                    total,
                    significant: false,
                },
                p,
            )
        };
        let frames = hottest_frames(&self.tree, &self.by_function, &self.means().after);
        let is_seen = |(function, _): &(FunctionDelta, f64)| {
            function.total != Pair::default() || function.own != Pair::default()
        };
        let (mut functions, p_values): (Vec<_>, Vec<_>) = frames
            .par_iter()
            .enumerate()
            .map(describe_one)
            .filter(is_seen)
            .unzip();
        let p_values = benjamini_hochberg(&p_values);
        let is_exact = self.metric.counting == Counting::Exact;
        for (function, p) in functions.iter_mut().zip(p_values) {
            function.significant =
                function.own.growth() != 0.0 && (is_exact || p <= FALSE_DISCOVERY_RATE);
        }
        functions.par_sort_by(|one, other| {
            other
                .own
                .growth()
                .total_cmp(&one.own.growth())
                .then_with(|| one.name.cmp(&other.name))
        });
        functions
    }

    /// Every source line that a sample passed through.
    pub fn lines(&self) -> Vec<LineDelta> {
        let tally = Tally::new(&self.tree, |frame| {
            Some((frame.function?, frame.file?, frame.line?))
        });
        let Pair { before, after } = map_both(self.means(), |means| tally.sum(&self.tree, means));
        (tally.keys.iter().zip(before).zip(after))
            .map(|((&((function, file, line), _), before), after)| {
                let cost = Cost {
                    own: Pair {
                        before: before.own,
                        after: after.own,
                    },
                    total: Pair {
                        before: before.total,
                        after: after.total,
                    },
                };
                LineDelta {
                    function,
                    file,
                    line,
                    cost,
                }
            })
            .filter(|line| line.cost != Cost::default())
            .collect()
    }
}

/// A name can stand in several modules or files. It is shown with the one where it costs most.
fn hottest_frames(tree: &CallTree, tally: &Tally<TextId>, own: &[f64]) -> Vec<FrameId> {
    let mut weights = vec![0.0; tree.frames().len()];
    tree.stacks()
        .for_each(|stack| weights[tree.leaf(stack).index()] += own[stack.index()]);
    let mut hottest: Vec<_> = tally.keys.iter().map(|(_, frame)| *frame).collect();
    for ((frame, _), key) in tree.frames().zip(&tally.key_of_frame) {
        if let Some(key) = key.filter(|key| weights[frame.index()] > weights[hottest[*key].index()])
        {
            hottest[key] = frame;
        }
    }
    hottest
}

fn describe(tree: &CallTree, frame: FrameId) -> (String, Option<String>, Option<String>) {
    let Frame {
        function,
        module,
        file,
        ..
    } = *tree.frame(frame);
    let name = function.map_or(names::UNKNOWN, |name| tree.text(name));
    (
        name.to_owned(),
        module.map(|id| tree.module(id).name().to_owned()),
        file.map(|id| tree.text(id).to_owned()),
    )
}
