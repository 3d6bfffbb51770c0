//! Tests whether two independent samples differ. Every p-value is two-sided.
//!
//! statrs 0.19 has two of these tests, but not for samples of the sizes that load tests give. Its
//! exact Mann-Whitney test visits every ordering, of which 8 values against 100 have 3e11. Its
//! Fisher test multiplies binomial coefficients, which overflow from about 1,000 trials on.

use statrs::function::factorial::ln_binomial;

use crate::descriptive::sum_of_squares;
use crate::{mean, normal_p_value, t_p_value};

/// The rank test is exact up to this size of the smaller sample, as it is in SciPy.
const MOST_VALUES_FOR_EXACT_RANKS: usize = 8;
/// The exact rank test needs memory for each pair of values. This limit was set by hand.
const MOST_PAIRS_FOR_EXACT_RANKS: usize = 100_000;
/// Fisher's test needs time for each hit. This limit was set by hand.
const MOST_HITS_FOR_FISHER: u64 = 1_000_000;
/// Two tables whose log probabilities are this close differ only by rounding.
const EQUALLY_LIKELY: f64 = 1e-7;

/// The result of [`student_t_test`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TTest {
    /// The probability of so large a difference if the true means are equal.
    pub p_value: f64,
    /// The standard error of the difference between the means.
    pub standard_error: f64,
    /// The degrees of freedom of that standard error.
    pub degrees_of_freedom: f64,
}

/// The result of [`mann_whitney`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MannWhitney {
    /// The probability of so little overlap if both samples have one distribution.
    pub p_value: f64,
    /// The share of the pairs in which the second sample's value is larger, less the share in
    /// which it is smaller. It is 1 or -1 if the samples do not overlap.
    pub cliffs_delta: f64,
}

/// How often something happened, out of how many opportunities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proportion {
    /// The number of trials in which it happened.
    pub hits: u64,
    /// The number of all trials.
    pub trials: u64,
}

/// Tests whether two samples have the same mean. Returns `None` for two values or fewer in all.
///
/// The variance is pooled, so that one sample may be a single value. The standard deviation is
/// taken to be at least `least_deviation`, because rounded values can agree exactly.
pub fn student_t_test(first: &[f64], second: &[f64], least_deviation: f64) -> Option<TTest> {
    let degrees_of_freedom = (first.len() + second.len()) as f64 - 2.0;
    if degrees_of_freedom <= 0.0 {
        return None;
    }

    let pooled_variance = (sum_of_squares(first) + sum_of_squares(second)) / degrees_of_freedom;
    let deviation = pooled_variance.sqrt().max(least_deviation);
    let standard_error = deviation * (1.0 / first.len() as f64 + 1.0 / second.len() as f64).sqrt();

    let difference = mean(second.iter().copied()) - mean(first.iter().copied());
    Some(TTest {
        p_value: t_p_value(difference / standard_error, degrees_of_freedom),
        standard_error,
        degrees_of_freedom,
    })
}

/// Tests whether one of two sorted samples tends to be larger, by Mann and Whitney's U test.
///
/// The p-value is exact for a small sample without ties. Otherwise it comes from the normal
/// approximation, corrected for ties and for continuity.
pub fn mann_whitney(first: &[f64], second: &[f64]) -> MannWhitney {
    let u = u_statistic(first, second);
    let ties = tie_correction(first, second);
    let pairs = first.len() as f64 * second.len() as f64;
    let smaller_size = first.len().min(second.len());
    let larger_size = first.len().max(second.len());

    let is_exact = ties == 0.0
        && smaller_size <= MOST_VALUES_FOR_EXACT_RANKS
        && smaller_size * larger_size <= MOST_PAIRS_FOR_EXACT_RANKS;
    let p_value = if is_exact {
        let as_extreme = count_orderings(smaller_size, larger_size, u.min(pairs - u) as usize);
        as_extreme * smallest_mann_whitney_p_value(smaller_size, larger_size)
    } else {
        let count = (first.len() + second.len()) as f64;
        let variance = pairs / 12.0 * (count + 1.0 - ties / (count * (count - 1.0)));
        normal_p_value(((u - pairs / 2.0).abs() - 0.5).max(0.0) / variance.sqrt())
    };

    MannWhitney {
        p_value: p_value.min(1.0),
        cliffs_delta: 2.0 * u / pairs - 1.0,
    }
}

/// Returns the smallest p-value that the exact U test can give for samples of these sizes.
///
/// That is the p-value of samples that do not overlap, as they do not in two of all orderings.
pub fn smallest_mann_whitney_p_value(first_size: usize, second_size: usize) -> f64 {
    2.0 * (-ln_binomial((first_size + second_size) as u64, first_size as u64)).exp()
}

/// Tests whether two proportions differ, by Fisher's exact test.
///
/// The p-value is the hypergeometric probability of all ways to divide the hits between the two
/// samples that are no likelier than the one observed. Huge counts get the normal approximation.
pub fn fisher_exact(first: Proportion, second: Proportion) -> f64 {
    let hits = first.hits.saturating_add(second.hits);
    let trials = first.trials.saturating_add(second.trials);
    if hits > MOST_HITS_FOR_FISHER || trials == u64::MAX {
        return two_proportion_z_test(first, second, hits as f64 / trials as f64);
    }

    let log_probability = |first_hits: u64| {
        ln_binomial(first.trials, first_hits) + ln_binomial(second.trials, hits - first_hits)
            - ln_binomial(trials, hits)
    };
    let observed = log_probability(first.hits) + EQUALLY_LIKELY;
    (hits.saturating_sub(second.trials)..=hits.min(first.trials))
        .map(log_probability)
        .filter(|possible| *possible <= observed)
        .map(f64::exp)
        .sum::<f64>()
        .min(1.0)
}

/// Returns the p-value of a difference in proportions, given the rate of both samples together.
fn two_proportion_z_test(first: Proportion, second: Proportion, pooled_rate: f64) -> f64 {
    let inverse_sizes = 1.0 / first.trials as f64 + 1.0 / second.trials as f64;
    let variance = pooled_rate * (1.0 - pooled_rate) * inverse_sizes;
    let first_rate = first.hits as f64 / first.trials as f64;
    let second_rate = second.hits as f64 / second.trials as f64;
    normal_p_value((second_rate - first_rate) / variance.sqrt())
}

/// Counts the pairs in which the second sample's value is the larger. A tie counts as a half.
fn u_statistic(sorted_first: &[f64], second: &[f64]) -> f64 {
    let mut halves = 0;
    for value in second {
        halves += sorted_first.partition_point(|other| other < value);
        halves += sorted_first.partition_point(|other| other <= value);
    }
    halves as f64 / 2.0
}

/// Sums `t³ - t` over the groups of `t` equal values, by which ties reduce the variance of U.
fn tie_correction(first: &[f64], second: &[f64]) -> f64 {
    let mut values = [first, second].concat();
    values.sort_by(f64::total_cmp);
    values
        .chunk_by(|one, other| one == other)
        .map(|group| (group.len() as f64).powi(3) - group.len() as f64)
        .sum()
}

/// Counts the ways to interleave two samples of these sizes that have a U of at most `largest_u`.
///
/// The number with exactly `u` is the coefficient of `x^u` in the Gaussian binomial coefficient,
/// the product of `(1 - x^(larger_size + i)) / (1 - x^i)` for `i` from 1 to `smaller_size`.
fn count_orderings(smaller_size: usize, larger_size: usize, largest_u: usize) -> f64 {
    let mut coefficients = vec![0.0; largest_u + 1];
    coefficients[0] = 1.0;

    for i in 1..=smaller_size {
        // The first loop multiplies by the numerator, and the second divides by the denominator.
        for u in (larger_size + i..=largest_u).rev() {
            coefficients[u] -= coefficients[u - larger_size - i];
        }
        for u in i..=largest_u {
            coefficients[u] += coefficients[u - i];
        }
    }
    coefficients.iter().sum()
}
