//! Statistics for counts of instructions, which vary so little that two runs a side are enough.
//!
//! The *sides* are the fast build (before) and the slow one (after). The *threshold* is the
//! relative growth that counts as a regression, where 0.05 is 5%.

use hotdiff_schema::{Pair, Verdict, is_bounded};
use hotdiff_stats::{mean, t_critical, variance};

use crate::{PairedChange, Recovery};

/// Counts that agree exactly still move by about this share with the layout of a program's memory.
/// It was set by hand.
const LEAST_NOISE: f64 = 1e-4;

/// Compares two builds by Student's t-test on their counts. Both must have the same number of
/// counts, and at least two.
///
/// The rule is the one for timed runs. It is a regression if the estimate is over the threshold and
/// the growth is surely above zero. It is a pass if the estimate is within the threshold and twice
/// the threshold is ruled out. Otherwise there is no verdict.
pub fn compare_counts(counts: &Pair<Vec<f64>>, threshold: f64) -> PairedChange {
    let means = counts.map(|counts| mean(counts.iter().copied()));
    let estimate = means.growth() / means.before;
    // A mean of n counts has 1/n of the variance of one, and a difference of two means twice that.
    let margin =
        margin_of_one_count(counts) * (2.0 / counts.before.len() as f64).sqrt() / means.before;

    let verdict = if estimate > threshold && estimate > margin {
        Some(Verdict::Regression)
    } else {
        is_bounded(estimate, estimate + margin, threshold).then_some(Verdict::Pass)
    };
    PairedChange {
        estimate,
        interval: [estimate - margin, estimate + margin],
        verdict,
    }
}

impl Recovery {
    /// Estimates which share of the sides' difference a third build wins back, from one count of
    /// that `trial`. It is taken to vary as the sides do. Gives `None` if the sides' counts do not
    /// clearly differ.
    pub fn of_counts(sides: &Pair<Vec<f64>>, trial: f64) -> Option<Self> {
        let means = sides.map(|counts| mean(counts.iter().copied()));
        // The trial's own error adds to that of the mean that it is held against.
        let margin = margin_of_one_count(sides) * (1.0 + 1.0 / sides.after.len() as f64).sqrt();

        let share_of = |count: f64| (means.after - count) / means.growth();
        (means.growth() > margin).then(|| Self {
            share: share_of(trial),
            interval: [share_of(trial + margin), share_of(trial - margin)],
        })
    }
}

/// Returns how far one count may lie from its build's true mean, with 95% confidence. The two sides
/// are taken to vary alike, so their variances are pooled.
fn margin_of_one_count(counts: &Pair<Vec<f64>>) -> f64 {
    let pooled = mean(counts.iter().map(|counts| variance(counts)));
    let least = LEAST_NOISE * mean(counts.before.iter().copied());
    let degrees_of_freedom = (counts.before.len() + counts.after.len() - 2) as f64;
    t_critical(degrees_of_freedom) * pooled.sqrt().max(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sides(before: [f64; 2], after: [f64; 2]) -> Pair<Vec<f64>> {
        Pair { before, after }.map(|counts| counts.to_vec())
    }

    #[test]
    fn two_percent_is_found_only_if_the_counts_repeat() {
        let verdict = |before, after| compare_counts(&sides(before, after), 0.01).verdict;

        assert_eq!(
            verdict([1000.0, 1000.0], [1020.0, 1020.0]),
            Some(Verdict::Regression)
        );
        assert_eq!(
            verdict([1000.0, 1001.0], [1001.0, 1000.0]),
            Some(Verdict::Pass)
        );
        assert_eq!(verdict([990.0, 1010.0], [1010.0, 1030.0]), None);
    }

    #[test]
    fn one_count_places_a_trial_between_the_sides() {
        let recovery = Recovery::of_counts(&sides([1000.0; 2], [1020.0; 2]), 1005.0).unwrap();

        assert_eq!(recovery.share, 0.75);
        assert!(recovery.interval[0] > 0.7 && recovery.interval[1] < 0.8);
    }
}
