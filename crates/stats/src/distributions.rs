//! Gives the quantiles and p-values of the normal distribution and of Student's t.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// A two-sided 95% normal interval extends this many standard errors to each side.
pub const Z_CRITICAL: f64 = 1.959_964;
/// A one-sided 95% normal bound lies this many standard errors from the estimate.
pub const Z_CRITICAL_ONE_SIDED: f64 = 1.644_854;

/// Returns how many standard errors a two-sided 95% interval extends to each side.
///
/// Infinite degrees of freedom give the normal distribution's 1.96.
pub fn t_critical(degrees_of_freedom: f64) -> f64 {
    t_quantile(0.975, degrees_of_freedom)
}

/// Returns the value that Student's t stays below with this probability.
///
/// It uses the normal distribution unless the degrees of freedom are positive and finite.
pub fn t_quantile(probability: f64, degrees_of_freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, degrees_of_freedom) {
        Ok(student) if degrees_of_freedom.is_finite() => student.inverse_cdf(probability),
        _ => Normal::standard().inverse_cdf(probability),
    }
}

/// Returns the two-sided p-value of a standard normal statistic, or one if `z` is not a number.
pub fn normal_p_value(z: f64) -> f64 {
    if z.is_nan() {
        1.0
    } else {
        2.0 * Normal::standard().sf(z.abs())
    }
}

/// Returns the two-sided p-value of a t statistic, or one if the test is not defined.
pub fn t_p_value(t: f64, degrees_of_freedom: f64) -> f64 {
    /// The statistic is squared on the way, which must not overflow.
    const LARGEST_T: f64 = 1e100;

    match StudentsT::new(0.0, 1.0, degrees_of_freedom) {
        Ok(student) if !t.is_nan() => 2.0 * student.sf(t.abs().min(LARGEST_T)),
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_agree_with_the_tables() {
        assert!((t_critical(4.0) - 2.776).abs() < 1e-3);
        assert!((t_critical(f64::INFINITY) - Z_CRITICAL).abs() < 1e-6);
        assert!((t_quantile(0.95, f64::INFINITY) - Z_CRITICAL_ONE_SIDED).abs() < 1e-6);
        assert!((normal_p_value(2.576) - 0.01).abs() < 1e-4);
    }
}
