//! A profile can hold several costs, and only one is compared. This finds the others that grew,
//! such as a Java program's time in native methods, or the allocations in a heap profile.

use std::collections::BTreeMap;

use hotdiff_profile::{Counting, Metric, MetricId, Weight};
use hotdiff_schema::{Doubt, Judgement, Measurement, Pair, Side, Unit};

use crate::load::Run;

/// Another metric must grow at least this much more than the compared one. Waits and allocations
/// vary more from run to run than CPU time does.
const LEAST_GROWTH: f64 = 0.25;
/// Its growth must also pass this many standard errors of sampling.
const STANDARD_ERRORS: f64 = 3.0;

/// A doubt for each metric that got clearly worse, unless the compared one did too.
pub(crate) fn grown(runs: &Pair<Vec<Run>>, judgement: &Judgement) -> Vec<Doubt> {
    let Some(first) = runs
        .after
        .first()
        .filter(|_| judgement.measurement() != Measurement::Worse)
    else {
        return Vec::new();
    };
    let others = first
        .profile
        .metrics()
        .filter(|(id, _)| *id != first.metric);
    others
        .filter(|(_, metric)| is_clearly_worse(runs, metric, judgement.threshold))
        .map(|(_, metric)| Doubt::Unjudged {
            name: metric.name.clone(),
            function: most_grown_function(runs, metric),
        })
        .collect()
}

fn is_clearly_worse(runs: &Pair<Vec<Run>>, metric: &Metric, threshold: f64) -> bool {
    let compared = weights(runs, |run| Some(run.metric)).map(|all| mean(all));
    let each_run = weights(runs, |run| id_in(run, metric));
    let means = each_run.map(|all| mean(all));
    let first = &runs.after[0];
    let compared_metric = first.profile.metric(first.metric);
    // A part of what is compared has been judged with it.
    if metric.answers_to(&compared_metric.name) {
        return false;
    }

    // A longer or slower run has more of everything.
    let scale = (compared.after / compared.before).max(1.0);
    let growth = means.excess(scale);
    let is_large = growth > LEAST_GROWTH.max(threshold) * scale * means.before;
    let is_material = metric.unit != compared_metric.unit
        || metric.unit == Unit::Count
        || growth > threshold * compared.before;

    let runs_separate = each_run.after.iter().all(|after| {
        each_run
            .before
            .iter()
            .all(|before| after.value > before.value)
    });
    let variance: f64 = Side::BOTH
        .iter()
        .map(|side| {
            let samples: f64 = each_run[*side].iter().map(|it| it.samples).sum();
            means[*side].powi(2) / samples.max(1.0)
        })
        .sum();
    let is_beyond_sampling =
        metric.counting != Counting::Sampled || growth > STANDARD_ERRORS * variance.sqrt();

    is_large && is_material && runs_separate && is_beyond_sampling
}

fn most_grown_function(runs: &Pair<Vec<Run>>, metric: &Metric) -> Option<String> {
    let mut costs: BTreeMap<&str, Pair<f64>> = BTreeMap::new();
    for side in Side::BOTH {
        for run in &runs[side] {
            let tree = &run.profile.tree;
            let samples = id_in(run, metric)
                .into_iter()
                .flat_map(|id| run.profile.samples_of(id));
            for (stack, weight) in samples {
                let Some(function) = tree.frame(tree.leaf(stack)).function else {
                    continue;
                };
                costs.entry(tree.text(function)).or_default()[side] +=
                    weight.value / runs[side].len() as f64;
            }
        }
    }
    let most = costs
        .into_iter()
        .max_by(|one, other| one.1.growth().total_cmp(&other.1.growth()));
    most.map(|(name, _)| name.to_owned())
}

fn id_in(run: &Run, metric: &Metric) -> Option<MetricId> {
    run.profile
        .metrics()
        .find(|(_, it)| it.name == metric.name)
        .map(|(id, _)| id)
}

/// A run that lacks the metric has none of it.
fn weights(runs: &Pair<Vec<Run>>, metric: impl Fn(&Run) -> Option<MetricId>) -> Pair<Vec<Weight>> {
    let weigh = |run: &Run| {
        metric(run)
            .map(|id| run.profile.weight(id))
            .unwrap_or_default()
    };
    runs.map(|runs| runs.iter().map(weigh).collect())
}

fn mean(weights: &[Weight]) -> f64 {
    weights.iter().map(|weight| weight.value).sum::<f64>() / weights.len() as f64
}
