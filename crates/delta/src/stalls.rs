//! A sampler that goes by the wall clock keeps sampling a thread that has lost its processor. On a
//! busy machine, a few such stalls move the profile's shape as far as a regression does.
//!
//! A stall puts all of its samples on one exact stack, so they are one event and not many. This
//! takes each stack's gain as the fewest events that could have made it, which is the
//! cluster-robust variance of Liang and Zeger (1986) with a limit on the size of a cluster.

use crate::{Delta, Input};

/// In samples. Stalls of 20 to 90 were seen with py-spy, with five busy processes on two cores.
const LONGEST_STALL: f64 = 50.0;
/// A browser's sampler is a thread of the program, and so mostly stalls with it.
const LONGEST_STALL_INSIDE: f64 = 5.0;
/// With this many runs a side, stalls show in how the runs differ among themselves.
const RUNS_THAT_SHOW_STALLS: usize = 3;
/// The share of the samples that a function must have gained beyond stalls.
const LEAST_GROWTH: f64 = 0.02;
/// The largest gain of many functions is tested, and the lengths of stalls have a long tail.
const STANDARD_ERRORS: f64 = 4.0;
/// A busy machine moves many stacks. If only one or two moved, it was quiet.
const FEWEST_STALLS: usize = 3;

/// The most samples that one stall can put on a stack. `None` if the sampler follows CPU time.
pub(crate) fn longest_stall(Input { profile, metric }: Input<'_>) -> Option<f64> {
    let length = if profile.format.sampler_runs_inside_program {
        LONGEST_STALL_INSIDE
    } else {
        LONGEST_STALL
    };
    profile
        .metric(metric)
        .may_follow_wall_clock()
        .then_some(length)
}

/// Whether stalls could have given every function the share that it gained.
pub(crate) fn could_be_stalls(delta: &Delta, drift: f64) -> bool {
    let has_few_runs = delta
        .runs
        .iter()
        .any(|runs| runs.len() < RUNS_THAT_SHOW_STALLS);
    let longest = delta.runs.after[0].longest_stall.filter(|_| has_few_runs);
    longest.is_some_and(|longest| {
        growth_beyond_stalls(delta, stall_length(delta, drift).min(longest)) < LEAST_GROWTH
    })
}

/// The largest share of the samples that one function gained, with all that it calls, beyond what
/// stalls of this length could have given it.
fn growth_beyond_stalls(delta: &Delta, stall: f64) -> f64 {
    let (totals, samples) = (delta.totals(), delta.samples());
    let means = delta.means();
    let gain = |(before, after): (&f64, &f64)| after / totals.after - before / totals.before;
    let gains: Vec<_> = means.before.iter().zip(&means.after).map(gain).collect();

    let variance = |gain: &f64| {
        let samples = if *gain > 0.0 {
            samples.after
        } else {
            samples.before
        };
        gain.abs() * gain.abs().min(stall / samples.max(1.0))
    };
    let variances: Vec<_> = gains.iter().map(variance).collect();
    let whole_variance: f64 = variances.iter().sum();

    let [gains, variances, costs] =
        [&gains, &variances, &means.after].map(|own| delta.by_function.sum(&delta.tree, own));
    let beyond_stalls = |function: usize| {
        // A stall elsewhere changes a function's share too, in proportion to that share.
        let (gain, inside) = (gains[function].total, variances[function].total);
        let share = costs[function].total / totals.after - gain / 2.0;
        let variance = inside + share.powi(2) * (whole_variance - inside).max(0.0);
        gain - STANDARD_ERRORS * variance.sqrt()
    };
    (0..gains.len()).map(beyond_stalls).fold(0.0, f64::max)
}

/// How many samples a stall may hold in these runs, going by the stacks that moved most.
fn stall_length(delta: &Delta, drift: f64) -> f64 {
    let per_sample = delta.sample_weight().after;
    let mut shifts: Vec<_> = delta
        .leaves()
        .map(|(_, own)| own.excess(drift).abs() / per_sample)
        .collect();
    shifts.sort_by(|one, other| other.total_cmp(one));
    shifts
        .get(FEWEST_STALLS - 1)
        .map_or(1.0, |shift| (2.0 * shift).max(1.0))
}
