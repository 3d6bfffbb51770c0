//! Estimates the ratio of the two sides' totals, and how uncertain that ratio is.
//!
//! It works on logarithms, because a busy machine multiplies a run's time and does not add to it.
//!
//! A *side* is the build before or after, and a *run* is one profile of it. `exp_m1` turns the
//! logarithm of a ratio back into a relative change, in which 0.1 is 10% more.

use hotdiff_schema::{Basis, Interval, MISS_RATE, Pair};
use hotdiff_stats::{mean, t_critical, t_quantile, variance};

/// The runs of one build may separate by chance this often. It was set by hand, far below the
/// usual 5%, because a false alarm blocks a merge.
const FALSE_ALARM_RATE: f64 = 0.005;

/// The ratio of the after side's total to the before side's, with its uncertainty.
#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    /// The natural logarithm of the ratio.
    log_ratio: f64,
    /// The standard error of that logarithm.
    standard_error: f64,
    /// The degrees of freedom of the t distribution that the error follows.
    degrees_of_freedom: f64,
    /// Whether the error covers the variation between runs, or only that of sampling.
    basis: Basis,
}

impl Estimate {
    /// Estimates the log ratio as the difference between the sides' mean log totals, without
    /// assuming that the sides vary alike (Welch's method). `samples` is the number of samples in
    /// all runs of each side. Returns `None` if a total is zero or negative, and so has no
    /// logarithm.
    pub fn new(run_totals: &Pair<Vec<f64>>, samples: Pair<f64>) -> Option<Self> {
        let logs: Pair<Vec<f64>> =
            run_totals.map(|totals| totals.iter().map(|total| total.ln()).collect());
        if !logs.iter().flatten().all(|log| log.is_finite()) {
            return None;
        }

        let run_counts = logs.map(Vec::len);
        let variances = variances_of_means(&logs, samples);
        // One run on each side shows nothing of how runs vary, which leaves only sampling error.
        let basis = if run_counts.iter().all(|count| *count == 1) {
            Basis::Sampling
        } else {
            Basis::Runs
        };

        Some(Self {
            log_ratio: logs.map(|logs| mean(logs.iter().copied())).growth(),
            standard_error: (variances.before + variances.after).sqrt(),
            degrees_of_freedom: degrees_of_freedom(variances, run_counts),
            basis,
        })
    }

    /// Returns the 95% confidence interval of the relative change, in which 0.1 is 10% more.
    pub fn interval(self) -> Interval {
        let margin = t_critical(self.degrees_of_freedom) * self.standard_error;
        Interval {
            low: (self.log_ratio - margin).exp_m1(),
            // JSON has no infinity.
            high: (self.log_ratio + margin).exp_m1().min(f64::MAX),
            basis: self.basis,
        }
    }

    /// Returns whether the after side is slower by more than the runs vary among themselves, by a
    /// one-sided t-test. One run a side cannot show that.
    pub fn runs_separate(self) -> bool {
        self.basis == Basis::Runs && self.log_ratio > self.one_sided_margin(FALSE_ALARM_RATE)
    }

    /// Returns the largest relative change that fits the data, with an error of [`MISS_RATE`].
    pub fn upper_bound(self) -> f64 {
        (self.log_ratio + self.one_sided_margin(MISS_RATE)).exp_m1()
    }

    /// Returns the error of the log ratio that chance exceeds, in one direction, at this rate.
    fn one_sided_margin(self, error_rate: f64) -> f64 {
        t_quantile(1.0 - error_rate, self.degrees_of_freedom) * self.standard_error
    }
}

/// Estimates the variance of each side's mean, given the logarithms of its runs' totals.
///
/// A side with one run borrows the variance of the other side's runs. Runs can agree by luck, so
/// the result is at least what sampling gives: the logarithm of a Poisson count `n` varies by
/// `1/n`.
fn variances_of_means(logs: &Pair<Vec<f64>>, samples: Pair<f64>) -> Pair<f64> {
    let observed = logs.map(|logs| variance(logs));
    Pair::from_fn(|side| {
        let run_count = logs[side].len();
        let between_runs = if run_count > 1 {
            observed[side]
        } else {
            // A single run's variance is zero, so the larger one is the other side's.
            observed.before.max(observed.after)
        };
        // The mean of `k` runs has `1 / k` of their variance. `samples` already covers all runs,
        // and counts as at least one so that the quotient is finite.
        (between_runs / run_count as f64).max(1.0 / samples[side].max(1.0))
    })
}

/// Returns the degrees of freedom of the difference of two means that have these variances.
///
/// In general that is the Welch-Satterthwaite equation. If only one side has several runs, those
/// gave the whole variance. If neither has, it came from the sample counts and is taken as known.
fn degrees_of_freedom(variances: Pair<f64>, run_counts: Pair<usize>) -> f64 {
    // A side of `k` runs has `k - 1` degrees of freedom. A known variance has infinitely many.
    match (run_counts.before - 1, run_counts.after - 1) {
        (0, 0) => f64::INFINITY,
        (0, degrees) | (degrees, 0) => degrees as f64,
        (before, after) => {
            (variances.before + variances.after).powi(2)
                / (variances.before.powi(2) / before as f64
                    + variances.after.powi(2) / after as f64)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::pair;

    fn estimate(before: &[f64], after: &[f64], samples: f64) -> Option<Estimate> {
        let run_totals = Pair { before, after }.map(|totals| totals.to_vec());
        Estimate::new(&run_totals, pair(samples, samples))
    }

    #[test]
    fn one_run_a_side_has_only_sampling_error_and_never_separates() {
        let estimate = estimate(&[1.0], &[2.0], 200.0).unwrap();
        assert!((estimate.standard_error - 0.1).abs() < 1e-12);
        assert!(!estimate.runs_separate());
    }

    #[test]
    fn a_single_run_borrows_the_variance_of_the_other_side() {
        // The logarithms before are -1, 0 and 1, whose variance is one.
        let before = [-1.0, 0.0, 1.0].map(f64::exp);
        let estimate = estimate(&before, &[2.0], 1e6).unwrap();
        assert!((estimate.standard_error.powi(2) - (1.0 / 3.0 + 1.0)).abs() < 1e-12);
        assert_eq!(estimate.degrees_of_freedom, 2.0);
    }

    #[test]
    fn a_total_of_zero_has_no_estimate() {
        assert!(estimate(&[0.0], &[2.0], 200.0).is_none());
    }
}
