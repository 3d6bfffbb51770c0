//! Tests whether stalls could explain a change of shape.
//!
//! A sampler that goes by the wall clock keeps sampling a thread that has lost its processor. On a
//! busy machine, a few such stalls move the profile's shape as far as a regression does.
//!
//! A stall puts all of its samples on one exact stack, so they are one event and not many. This
//! module takes each stack's gain as the fewest events that could have made it, which is the
//! cluster-robust variance of Liang and Zeger (1986) with a limit on the size of a cluster.
//!
//! A *stall* is one such stretch without a processor, and the *shape* is each function's share of
//! the samples. A *gain* is the share after less the share before. `drift` is how many times slower
//! the after side's machine ran unchanged code, and a cost's *excess* is its growth beyond that.

use crate::{Delta, Input};

/// A stall is taken to hold at most this many samples. Stalls of 20 to 90 were seen with py-spy,
/// with five busy processes on two cores.
const LONGEST_STALL: f64 = 50.0;
/// A browser's sampler is a thread of the program, and mostly stalls with it. So it sees shorter
/// stalls, whose limit was set by hand.
const LONGEST_STALL_IN_PROCESS: f64 = 5.0;
/// With this many runs a side, stalls show in how the runs differ, and need no test of their own.
const RUNS_THAT_SHOW_STALLS: usize = 3;
/// Some function must have gained this share of the samples beyond stalls. It was set by hand.
const LEAST_GAIN: f64 = 0.02;
/// Stalls are allowed this many standard errors. It was set by hand, and high, because the largest
/// gain of many functions is tested and the lengths of stalls have a long tail.
const STANDARD_ERRORS: f64 = 4.0;
/// A busy machine moves at least this many stacks. If only one or two moved, it was quiet.
const FEWEST_STALLS: usize = 3;
/// A stall may be this many times as long as the one that is taken as typical. It was set by hand.
const LONGEST_TO_TYPICAL: f64 = 2.0;

/// Returns the most samples that one stall can put on a stack in this run, or `None` if its sampler
/// follows CPU time and so sees no stalls. A sampler inside the program mostly stalls with it, and
/// so gets a lower limit.
pub(crate) fn longest_stall(input: Input<'_>) -> Option<f64> {
    if !input.measured().may_follow_wall_clock() {
        return None;
    }
    if input.profile.format.sampler_runs_inside_program {
        Some(LONGEST_STALL_IN_PROCESS)
    } else {
        Some(LONGEST_STALL)
    }
}

/// Returns whether stalls could have given every function the share of the samples that it gained.
/// That needs a sampler that sees stalls, and too few runs for them to show as noise.
pub(crate) fn could_be_stalls(delta: &Delta, drift: f64) -> bool {
    // The runs are taken to share one sampler, so the first run after stands for all of them.
    let Some(longest_stall) = delta.runs.after[0].longest_stall else {
        return false;
    };
    if delta
        .runs
        .iter()
        .all(|runs| runs.len() >= RUNS_THAT_SHOW_STALLS)
    {
        return false;
    }

    // A stall is as long as these runs suggest, but no longer than the sampler's limit.
    let stall_samples = plausible_stall_length(delta, drift).min(longest_stall);
    largest_gain_beyond_stalls(delta, stall_samples) < LEAST_GAIN
}

/// Estimates how many samples a stall may hold in these runs, from how many samples each stack
/// gained or lost beyond the drift.
///
/// The one or two stacks that moved most may be a real regression. So the next one is taken as a
/// typical stall, and the result is [`LONGEST_TO_TYPICAL`] times that. If it hardly moved, or there
/// is no such stack, then the machine was quiet, and the result is the least possible: one sample.
fn plausible_stall_length(delta: &Delta, drift: f64) -> f64 {
    let sample_weight = delta.sample_weight().after;
    let mut moved_samples: Vec<_> = delta
        .leaves()
        .map(|(_, own)| own.excess(drift).abs() / sample_weight)
        .collect();
    moved_samples.sort_by(|one, other| other.total_cmp(one));

    moved_samples
        .get(FEWEST_STALLS - 1)
        .map_or(1.0, |typical| (LONGEST_TO_TYPICAL * typical).max(1.0))
}

/// Returns the largest share of the samples that one function gained, with all that it calls,
/// beyond what stalls of `stall_samples` samples each could have given it.
///
/// Each stack's gain gets the variance that it would have if stalls had made it. A function sums
/// the gains and the variances of its stacks, and [`STANDARD_ERRORS`] standard errors are taken off
/// its gain. The result is zero if no function has anything left.
fn largest_gain_beyond_stalls(delta: &Delta, stall_samples: f64) -> f64 {
    let totals = delta.totals();
    let samples = delta.samples();
    let weights = &delta.mean_weights;

    let stack_gains: Vec<_> = std::iter::zip(&weights.before, &weights.after)
        .map(|(before, after)| after / totals.after - before / totals.before)
        .collect();
    let stack_variances: Vec<_> = stack_gains
        .iter()
        .map(|gain| {
            // A stack that lost share would have stalled on the before side.
            let samples = if *gain > 0.0 {
                samples.after
            } else {
                samples.before
            };
            variance_from_stalls(gain.abs(), stall_samples / samples.max(1.0))
        })
        .collect();
    let whole_variance: f64 = stack_variances.iter().sum();

    let gains = delta.by_function.sum(&delta.tree, &stack_gains);
    let variances = delta.by_function.sum(&delta.tree, &stack_variances);
    let costs_after = delta.by_function.sum(&delta.tree, &weights.after);

    let mut largest = 0.0_f64;
    for (function, gain) in gains.iter().enumerate() {
        // A stall elsewhere changes a function's share too, in proportion to that share, so the
        // variance from outside it counts with the square of the share. The share used is halfway
        // between the sides: the share after, less half of the gain.
        let mean_share = costs_after[function].total / totals.after - gain.total / 2.0;
        let inside = variances[function].total;
        let outside = (whole_variance - inside).max(0.0);
        let variance = inside + mean_share.powi(2) * outside;

        largest = largest.max(gain.total - STANDARD_ERRORS * variance.sqrt());
    }
    largest
}

/// Returns the variance of a stack's gain if stalls made it. `gain` and `stall`, the size of one
/// stall, are both shares of all samples.
///
/// The gain is then `gain / stall` independent events of size `stall`. Their number is a Poisson
/// count, so the variance is that number times `stall²`, or `gain * stall`. A gain that is smaller
/// than a stall is a single event of its own size.
fn variance_from_stalls(gain: f64, stall: f64) -> f64 {
    gain * gain.min(stall)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    const BEFORE: &str = "m;a 100 / m;b 100 / m;c 100 / m;d 100";

    #[test]
    fn three_stacks_that_jump_could_be_stalls() {
        let delta = delta(BEFORE, "m;a 200 / m;b 130 / m;c 130 / m;d 100");
        assert!(could_be_stalls(&delta, 1.0));
    }

    #[test]
    fn one_stack_that_jumps_on_a_quiet_machine_is_no_stall() {
        let delta = delta(BEFORE, "m;a 300 / m;b 100 / m;c 100 / m;d 100");
        assert!(!could_be_stalls(&delta, 1.0));
    }
}
