//! Measures how far the shape of the profile changed between the two sides.
//!
//! A slow machine scales every function alike, so that each keeps its share of the samples. A
//! regression moves samples from some functions to others. Sampling moves some too, so every
//! measure here counts only what chance does not explain.
//!
//! The *shape* is each function's share of the samples. A *group* holds the samples of one function
//! of the program, split by the library function that they end in. A frame's *role* names its
//! function and says whether that is the library's. A frame without one counts as its caller.

use std::f64::consts::FRAC_2_PI;

use hotdiff_schema::Pair;
use hotdiff_stats::{mean, variance};
use rustc_hash::FxHashSet;

use crate::Delta;
use crate::drift::estimate_drift;
use crate::groups::{Groups, Role, roles_of_frames};

/// A function's share must move by this many standard errors before any of it counts as rerouted.
/// The usual two are too few, because the largest of many moves is taken. It was set by hand.
const REROUTED_STANDARD_ERRORS: f64 = 3.5;

/// How the shape and the scale of the after side's profile differ from the before side's.
pub(crate) struct Shape {
    /// The share of the samples that moved between functions that both builds have. A function
    /// that only one has counts as its caller, so renaming and inlining move nothing.
    pub moved: f64,
    /// The share that moved if a function that only one build has counts as itself.
    pub replaced: f64,
    /// The largest change in one function's share, with all that it calls. This sees a caller that
    /// does more of the work that fills the profile anyway, which the other two miss.
    pub rerouted: f64,
    /// How many times slower the after side ran the code that was not affected.
    pub drift: f64,
}

/// The change in the share of the samples that a function or a group has.
struct Shift {
    /// The absolute difference between the sides' mean shares.
    size: f64,
    /// The variance that the difference has by chance.
    variance: f64,
}

impl Shape {
    /// Measures the change of shape in all three ways, and the drift.
    ///
    /// All but `replaced` use only the functions that ran on both sides, so that a function that
    /// was renamed or inlined in one build does not look like a change.
    pub fn of(delta: &Delta) -> Self {
        let all_roles = roles_of_frames(delta);
        let shared_roles: Vec<_> = all_roles
            .iter()
            .map(|role| role.filter(|role| runs_on_both_sides(delta, role.function)))
            .collect();

        let (shared_groups, all_groups) = rayon::join(
            || Groups::new(delta, &shared_roles),
            || Groups::new(delta, &all_roles),
        );
        Self {
            moved: distance_beyond_chance(&shared_groups, delta.samples()),
            replaced: distance_beyond_chance(&all_groups, delta.samples()),
            rerouted: largest_inclusive_shift(delta, &shared_roles),
            drift: estimate_drift(delta, &shared_groups),
        }
    }
}

/// Returns whether the function with this number has a cost in at least one run of each side.
fn runs_on_both_sides(delta: &Delta, function: usize) -> bool {
    delta.runs.iter().all(|runs| {
        runs.iter()
            .any(|run| run.function_costs[function].total != 0.0)
    })
}

/// Returns the share of the samples that moved between groups, less what chance would move.
///
/// That share is the total variation distance: half the sum of all shifts, since what one group
/// loses another gains. Noise alone makes the sum positive, so the mean and one standard deviation
/// of a sum of pure noise are taken off. `samples` is each side's number of samples.
fn distance_beyond_chance(groups: &Groups, samples: Pair<f64>) -> f64 {
    // A total is kept above zero, so that an empty run has shares of zero and not NaN.
    let run_totals: Pair<Vec<f64>> = groups.weights.map(|runs| {
        runs.iter()
            .map(|weights| weights.iter().sum::<f64>().max(f64::MIN_POSITIVE))
            .collect()
    });

    let mut observed = 0.0;
    let mut mean_by_chance = 0.0;
    let mut variance_by_chance = 0.0;
    for group in 0..groups.count {
        let share_by_run = Pair::from_fn(|side| {
            std::iter::zip(&groups.weights[side], &run_totals[side])
                .map(|(weights, total)| weights[group] / total)
                .collect()
        });
        let shift = Shift::between(&share_by_run, samples);
        observed += shift.size;

        // The size of a normal error is half-normal, which has this mean and this variance.
        mean_by_chance += (FRAC_2_PI * shift.variance).sqrt();
        variance_by_chance += (1.0 - FRAC_2_PI) * shift.variance;
    }
    ((observed - mean_by_chance - variance_by_chance.sqrt()) / 2.0).max(0.0)
}

/// Returns the largest change, beyond chance, in the share that one function has with all that it
/// calls, or zero if chance explains every change.
///
/// It considers the functions that have a role and are not the library's, because it looks for a
/// caller in the program that hands out more or less work.
fn largest_inclusive_shift(delta: &Delta, roles: &[Option<Role>]) -> f64 {
    let functions: FxHashSet<_> = roles
        .iter()
        .flatten()
        .filter(|role| !role.is_library)
        .map(|role| role.function)
        .collect();

    let samples = delta.samples();
    let mut largest = 0.0_f64;
    for function in functions {
        let share_by_run = delta.runs.map(|runs| {
            runs.iter()
                .map(|run| run.function_costs[function].total / run.total)
                .collect()
        });
        let shift = Shift::between(&share_by_run, samples);
        let beyond_chance = shift.size - REROUTED_STANDARD_ERRORS * shift.variance.sqrt();

        // A run whose total is zero has no shares.
        if beyond_chance.is_finite() {
            largest = largest.max(beyond_chance);
        }
    }
    largest
}

impl Shift {
    /// Compares the sides' mean shares, given the share in each run and each side's sample count.
    ///
    /// A share `p` of `n` samples has the binomial variance `p * (1 - p) / n`. If a side's runs
    /// vary more than that, the variance of their mean is used.
    fn between(share_by_run: &Pair<Vec<f64>>, samples: Pair<f64>) -> Self {
        let means = share_by_run.map(|shares| mean(shares.iter().copied()));
        // The variance by chance is that of sides that do not differ, so both use one `p`.
        let pooled = (means.before + means.after) / 2.0;

        let variances = Pair::from_fn(|side| {
            // `samples` covers all runs, so this is already the variance of the mean. That of
            // single runs, on the next line, must be divided by their number to become so.
            let binomial = pooled * (1.0 - pooled) / samples[side].max(1.0);
            let observed = variance(&share_by_run[side]) / share_by_run[side].len() as f64;
            binomial.max(observed)
        });
        Self {
            size: means.growth().abs(),
            variance: variances.before + variances.after,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    // Counts with a large common divisor would be taken for multiples of a sampling period.

    /// Returns what moved, was replaced and was rerouted, each to the nearest 5%.
    fn percentages(before: &str, after: &str) -> [f64; 3] {
        let shape = Shape::of(&delta(before, after));
        [shape.moved, shape.replaced, shape.rerouted].map(|share| 5.0 * (20.0 * share).round())
    }

    #[test]
    fn a_slower_machine_moves_nothing() {
        let found = percentages("m;a 30001 / m;b 10000", "m;a 45001 / m;b 15000");
        assert_eq!(found, [0.0; 3]);
    }

    #[test]
    fn a_quarter_of_the_samples_moves_only_if_there_are_enough() {
        let many = percentages("m;a 20001 / m;b 20000", "m;a 30001 / m;b 10000");
        assert_eq!(many, [25.0; 3]);
        assert_eq!(percentages("m;a 4 / m;b 4", "m;a 6 / m;b 2"), [0.0; 3]);
    }

    #[test]
    fn a_rename_counts_only_as_replaced() {
        let found = percentages("m;old 20001 / m;b 20000", "m;new 20001 / m;b 20000");
        assert_eq!(found, [0.0, 50.0, 0.0]);
    }

    #[test]
    fn more_calls_of_the_same_work_count_only_as_rerouted() {
        let before = "m;a;work 20001 / m;b;work 20000";
        let after = "m;a;work 60001 / m;b;work 20000";
        assert_eq!(percentages(before, after), [0.0, 0.0, 25.0]);
    }
}
