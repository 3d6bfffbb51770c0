//! The textbook statistics that hotdiff's verdicts are made of.
//!
//! Nothing here knows about profiles or benchmarks. `tests/scipy.rs` checks the hypothesis tests
//! against SciPy's answers to the same questions.

mod descriptive;
mod distributions;
mod false_discovery;
mod two_samples;

pub use descriptive::{
    mean, quantile, standard_error_of_mean, standard_error_of_quantile, variance,
};
pub use distributions::{
    Z_CRITICAL, Z_CRITICAL_ONE_SIDED, normal_p_value, t_critical, t_p_value, t_quantile,
};
pub use false_discovery::benjamini_hochberg;
pub use two_samples::{
    MannWhitney, Proportion, TTest, fisher_exact, mann_whitney, smallest_mann_whitney_p_value,
    student_t_test,
};
