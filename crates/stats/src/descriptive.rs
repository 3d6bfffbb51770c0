//! Summarizes one sample: its centre, its spread, and how precisely these are known.

use crate::Z_CRITICAL;

/// Returns the arithmetic mean, or zero if there are no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0_usize;
    for value in values {
        sum += value;
        count += 1;
    }
    sum / count.max(1) as f64
}

/// Returns the unbiased sample variance, or zero for a single value.
pub fn variance(values: &[f64]) -> f64 {
    sum_of_squares(values) / (values.len().max(2) - 1) as f64
}

/// Returns the standard error of the mean, `sqrt(variance / n)`, or zero for a single value.
pub fn standard_error_of_mean(values: &[f64]) -> f64 {
    let divisor = values.len() * values.len().saturating_sub(1);
    (sum_of_squares(values) / divisor.max(1) as f64).sqrt()
}

/// Returns a quantile of sorted values, or zero if there are none. The median is at 0.5.
///
/// It interpolates linearly between neighbours, which is the seventh definition of Hyndman and
/// Fan (1996) and NumPy's default.
pub fn quantile(sorted: &[f64], probability: f64) -> f64 {
    let position = probability.clamp(0.0, 1.0) * sorted.len().saturating_sub(1) as f64;
    let [below, above] = [position.floor(), position.ceil()]
        .map(|index| sorted.get(index as usize).copied().unwrap_or(0.0));
    below + position.fract() * (above - below)
}

/// Estimates the standard error of a quantile of sorted values, whatever their distribution.
///
/// The number of values below the true quantile is binomial, which gives a 95% interval in ranks.
/// The width of that interval in values is then read as that of a normal interval, after McKean
/// and Schrader (1984).
pub fn standard_error_of_quantile(sorted: &[f64], probability: f64) -> f64 {
    let margin = Z_CRITICAL * (probability * (1.0 - probability) / sorted.len() as f64).sqrt();
    let width = quantile(sorted, probability + margin) - quantile(sorted, probability - margin);
    width / (2.0 * Z_CRITICAL)
}

/// Returns the sum of the squared deviations from the mean.
pub(crate) fn sum_of_squares(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    values.iter().map(|value| (value - centre).powi(2)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_sample_has_its_textbook_summary() {
        let values = [1.0, 3.0, 8.0];
        assert_eq!(mean(values), 4.0);
        assert_eq!(variance(&values), 13.0);
        assert_eq!(standard_error_of_mean(&values), (13.0_f64 / 3.0).sqrt());
        assert_eq!(quantile(&values, 0.75), 5.5);
    }

    #[test]
    fn too_few_values_give_zero() {
        assert_eq!(mean([]), 0.0);
        assert_eq!(quantile(&[], 0.5), 0.0);
        assert_eq!(variance(&[7.0]), 0.0);
        assert_eq!(standard_error_of_mean(&[7.0]), 0.0);
    }
}
