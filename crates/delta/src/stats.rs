//! The textbook statistics that the verdict is made of.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Intervals hold 95%.
const UPPER_QUANTILE: f64 = 0.975;

pub(crate) fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    values.fold(0.0, |sum, value| sum + value) / count
}

/// The unbiased variance, or zero for a single value.
pub(crate) fn variance(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    values
        .iter()
        .map(|value| (value - centre).powi(2))
        .sum::<f64>()
        / (values.len().max(2) - 1) as f64
}

/// How many standard errors an interval reaches to each side. Infinite freedom gives 1.96.
pub(crate) fn reach(freedom: f64) -> f64 {
    reach_at(UPPER_QUANTILE, freedom)
}

/// A quantile of Student's t.
pub(crate) fn reach_at(quantile: f64, freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, freedom) {
        Ok(student) if freedom < 1e4 => student.inverse_cdf(quantile),
        _ => Normal::standard().inverse_cdf(quantile),
    }
}

/// The chance of a standard normal value at least this far from zero.
pub fn two_sided_p(z: f64) -> f64 {
    if z.is_nan() {
        1.0
    } else {
        2.0 * Normal::standard().sf(z.abs())
    }
}

/// The largest p-value that Benjamini and Hochberg's (1995) procedure accepts at this false
/// discovery rate, or zero.
pub(crate) fn discovery_cutoff(p_values: &[f64], rate: f64) -> f64 {
    let mut sorted = p_values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let allowed = |rank: usize| rate * (rank + 1) as f64 / sorted.len() as f64;
    sorted
        .iter()
        .enumerate()
        .rfind(|(rank, p)| **p <= allowed(*rank))
        .map_or(0.0, |(_, p)| *p)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_agree_with_the_tables() {
        assert!((reach(4.0) - 2.776).abs() < 1e-3);
        assert!((reach(f64::INFINITY) - 1.960).abs() < 1e-3);
        assert!((two_sided_p(2.576) - 0.01).abs() < 1e-4);
    }

    #[test]
    fn discoveries_step_up() {
        // 0.03 misses its own bound of 0.025, and is carried by 0.035, which meets 0.0375.
        assert_eq!(discovery_cutoff(&[0.035, 0.001, 0.9, 0.03], 0.05), 0.035);
        assert_eq!(discovery_cutoff(&[0.2, 0.9], 0.05), 0.0);
    }
}
