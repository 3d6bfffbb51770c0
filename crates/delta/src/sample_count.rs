//! How many independent samples a profile rests on, which decides how uncertain its total is.

use std::collections::BTreeSet;

use hotdiff_profile::Counting;

use crate::Input;

/// Real counts do not share a divisor this large by chance, even on two stacks.
const SURE_PERIOD: u64 = 10_000;
/// A smaller divisor is a period if this many different counts share it.
const LIKELY_PERIOD: u64 = 100;
const COUNTS_FOR_LIKELY_PERIOD: usize = 8;
/// A profile of real counts has many stacks with a sample or two. If even its light stacks are
/// this heavy, its numbers are periods that vary, as perf's cycles do.
const SURE_WEIGHT: u64 = 100_000;

/// An estimate, if the file does not say.
pub(crate) fn independent_samples(Input { profile, metric }: Input<'_>) -> f64 {
    let weights = || profile.samples_of(metric).map(|(_, weight)| weight);
    let sizes = || {
        weights()
            .map(|weight| weight.value.abs())
            .filter(|size| *size > 0.0)
    };

    match profile.metric(metric).counting {
        Counting::Exact => sizes().sum(),
        // The lightest stack holds at least one sample.
        Counting::Unknown => sizes().sum::<f64>() / sizes().fold(f64::INFINITY, f64::min),
        // The file has one number for each stack, which tools also use for periods and times.
        Counting::Sampled if weights().all(|weight| weight.samples == weight.value.abs()) => {
            let counts = sizes().map(|size| size as u64).collect();
            sizes().sum::<f64>() / weight_of_one_sample(counts) as f64
        }
        Counting::Sampled => profile.weight(metric).samples,
    }
}

fn weight_of_one_sample(mut counts: Vec<u64>) -> u64 {
    if counts.is_empty() {
        return 1;
    }

    let divisor = counts.iter().copied().fold(0, greatest_common_divisor);
    if divisor >= LIKELY_PERIOD {
        let needed = if divisor >= SURE_PERIOD {
            2
        } else {
            COUNTS_FOR_LIKELY_PERIOD
        };
        if counts.iter().collect::<BTreeSet<_>>().len() >= needed {
            return divisor;
        }
    }

    // The very lightest stacks say little, because perf starts with periods of one cycle.
    let lower_quartile = counts.len() / 4;
    let light = *counts.select_nth_unstable(lower_quartile).1;
    if light >= SURE_WEIGHT { light } else { 1 }
}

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
