//! A profile can hold several costs, and only one is compared. This finds the others that grew,
//! such as a Java program's time in native methods, or the allocations in a heap profile.

use std::collections::BTreeMap;

use hotdiff_profile::{Counting, Metric, MetricId, Weight};
use hotdiff_schema::{Doubt, Judgement, Measurement, Pair, Side, Unit};

use crate::Run;

/// Another metric must grow at least this much more than the compared one. Waits and allocations
/// vary more from run to run than CPU time does.
const LEAST_GROWTH: f64 = 0.25;
/// Its growth must also pass this many standard errors of sampling.
const STANDARD_ERRORS: f64 = 3.0;

/// Raises a doubt for each metric that got clearly worse, unless the compared one did too.
pub(super) fn grown(runs: &Pair<Vec<Run>>, judgement: &Judgement) -> Vec<Doubt> {
    let Some(first) = runs.after.first() else {
        return Vec::new();
    };
    if judgement.measurement() == Measurement::Worse {
        return Vec::new();
    }

    let compared = first.profile.metric(first.metric);
    // A part of what is compared, such as one kind of core's cycles, has been judged with it.
    let others = (first.profile.metrics())
        .filter(|(id, metric)| *id != first.metric && !metric.answers_to(&compared.name));
    others
        .filter(|(_, metric)| is_clearly_worse(runs, metric, compared, judgement.threshold))
        .map(|(_, metric)| Doubt::Unjudged {
            name: metric.name.clone(),
            function: most_grown_function(runs, metric),
        })
        .collect()
}

/// Tells whether a metric grew by much, against the `compared` one, and in every run.
fn is_clearly_worse(
    runs: &Pair<Vec<Run>>,
    metric: &Metric,
    compared: &Metric,
    threshold: f64,
) -> bool {
    let of_compared = weights(runs, |run| Some(run.metric)).map(|weights| mean(weights));
    let by_run = weights(runs, |run| id_in(run, metric));
    let means = by_run.map(|weights| mean(weights));

    // A longer or slower run has more of everything.
    let scale = (of_compared.after / of_compared.before).max(1.0);
    let growth = means.excess(scale);
    let is_large = growth > LEAST_GROWTH.max(threshold) * scale * means.before;

    // A time that doubled can still be nothing beside the compared time.
    let has_same_unit = metric.unit == compared.unit && metric.unit != Unit::Count;
    let is_material = !has_same_unit || growth > threshold * of_compared.before;

    let runs_separate = (by_run.after.iter()).all(|after| {
        by_run
            .before
            .iter()
            .all(|before| after.value > before.value)
    });
    let is_beyond_sampling = metric.counting != Counting::Sampled
        || growth
            > STANDARD_ERRORS
                * by_run
                    .iter()
                    .map(|side| sampling_variance(side))
                    .sum::<f64>()
                    .sqrt();

    is_large && is_material && runs_separate && is_beyond_sampling
}

/// Returns the variance of a side's mean. A count of `n` samples has a relative variance of `1/n`.
fn sampling_variance(weights: &[Weight]) -> f64 {
    let samples: f64 = weights.iter().map(|weight| weight.samples).sum();
    mean(weights).powi(2) / samples.max(1.0)
}

/// Finds the function whose own cost in this metric grew most.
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
        .max_by(|(_, one), (_, other)| one.growth().total_cmp(&other.growth()));
    most.map(|(name, _)| name.to_owned())
}

/// Finds a metric in a run by its name, since each profile numbers its own.
fn id_in(run: &Run, metric: &Metric) -> Option<MetricId> {
    run.profile
        .metrics()
        .find(|(_, own)| own.name == metric.name)
        .map(|(id, _)| id)
}

/// Returns each run's total of a metric. A run that lacks the metric has none of it.
fn weights(runs: &Pair<Vec<Run>>, metric: impl Fn(&Run) -> Option<MetricId>) -> Pair<Vec<Weight>> {
    let total = |run: &Run| {
        metric(run)
            .map(|id| run.profile.weight(id))
            .unwrap_or_default()
    };
    runs.map(|runs| runs.iter().map(total).collect())
}

fn mean(weights: &[Weight]) -> f64 {
    hotdiff_stats::mean(weights.iter().map(|weight| weight.value))
}
