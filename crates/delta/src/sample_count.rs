//! Estimates how many independent samples a profile rests on, which decides how uncertain it is.
//!
//! Many files give only one number for each stack. That may be a count of samples, or the count
//! times a sampling period. Taking nanoseconds for samples would make any difference look certain.
//!
//! The *period* is how much of the metric, such as nanoseconds or cycles, one sample stands for.

use std::collections::BTreeSet;

use hotdiff_profile::Counting;

use crate::Input;

// These four were set by hand.

/// Real counts do not share a divisor this large by chance, even on two stacks.
const SURE_PERIOD: u64 = 10_000;
/// A divisor this large is a period if enough different counts share it.
const LIKELY_PERIOD: u64 = 100;
/// This many different counts are enough for a likely period.
const COUNTS_FOR_LIKELY_PERIOD: usize = 8;
/// A profile of real counts has many stacks with a sample or two. This limit was set by hand, far
/// above that: at 1,000 samples a second, it is 100 seconds in one light stack. Numbers this large
/// are taken for sums of periods that vary, as perf's cycles do.
const SURE_WEIGHT: u64 = 100_000;

/// Returns the number of independent samples in a run. If the file does not state it, it is
/// estimated from the weights of the stacks. A weight can be negative, so only its size is used.
pub(crate) fn independent_samples(Input { profile, metric }: Input<'_>) -> f64 {
    let weights = || profile.samples_of(metric).map(|(_, weight)| weight);
    let sizes = || {
        weights()
            .map(|weight| weight.value.abs())
            .filter(|size| *size > 0.0)
    };

    match profile.metric(metric).counting {
        // A simulator counts every event and skips none, so each counted event is one sample.
        Counting::Exact => sizes().sum(),
        // The file gives only sums. The lightest stack holds at least one sample, so taking it for
        // exactly one gives the fewest samples that fit, which is the cautious guess.
        Counting::Unknown => sizes().sum::<f64>() / sizes().fold(f64::INFINITY, f64::min),
        // If a file has only one number for each stack, as folded stacks do, its reader stores that
        // as both the value and the sample count. Tools also put periods and times there, so such a
        // count is not trusted, and is divided by a guess at what one sample weighs.
        Counting::Sampled if weights().all(|weight| weight.samples == weight.value.abs()) => {
            let counts = sizes().map(|size| size as u64).collect();
            sizes().sum::<f64>() / weight_of_one_sample(counts) as f64
        }
        // The file states its sample counts apart from its values.
        Counting::Sampled => profile.weight(metric).samples,
    }
}

/// Guesses how much one sample added to the numbers that a file gives for its stacks.
///
/// If they are all multiples of one period, that is the answer. Otherwise a light stack is taken to
/// hold a single sample, if it weighs at least [`SURE_WEIGHT`] and so is no plausible count. The
/// answer is one if they look like plain counts of samples, or if there are none.
fn weight_of_one_sample(mut counts: Vec<u64>) -> u64 {
    if counts.is_empty() {
        return 1;
    }
    if let Some(period) = fixed_period(&counts) {
        return period;
    }

    // The very lightest stacks mislead, because perf starts with periods of one cycle, and the
    // heavy ones hold many samples. The stack a quarter of the way up is chosen to avoid both.
    let lower_quartile = counts.len() / 4;
    let (_, &mut light, _) = counts.select_nth_unstable(lower_quartile);
    if light >= SURE_WEIGHT { light } else { 1 }
}

/// Returns the greatest common divisor of the counts, if it is too large to be a coincidence. The
/// counts are then multiples of a fixed sampling period.
///
/// The smaller the divisor, the more easily counts share it by chance, so the more different counts
/// must share it. Even a large one needs two, because a lone count is its own divisor.
fn fixed_period(counts: &[u64]) -> Option<u64> {
    let divisor = counts.iter().copied().fold(0, greatest_common_divisor);
    let needed = match divisor {
        SURE_PERIOD.. => 2,
        LIKELY_PERIOD.. => COUNTS_FOR_LIKELY_PERIOD,
        _ => return None,
    };

    let different_counts = counts.iter().collect::<BTreeSet<_>>().len();
    (different_counts >= needed).then_some(divisor)
}

/// Returns the largest number that divides both, by Euclid's algorithm.
fn greatest_common_divisor(one: u64, other: u64) -> u64 {
    if other == 0 {
        one
    } else {
        greatest_common_divisor(other, one % other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_are_told_from_counts() {
        assert_eq!(weight_of_one_sample(vec![750_000, 1_250_000]), 250_000);
        assert_eq!(
            weight_of_one_sample((1..=8).map(|count| count * 1000).collect()),
            1000
        );
        assert_eq!(
            weight_of_one_sample(vec![1, 701_113, 1_399_020, 5_612_007]),
            701_113
        );

        assert_eq!(weight_of_one_sample(vec![6000, 4000]), 1);
        assert_eq!(weight_of_one_sample(vec![1, 2, 7, 90_000_000]), 1);
    }
}
