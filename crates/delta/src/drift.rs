//! Estimates the drift: how many times slower the after side's machine was.
//!
//! A change affects few functions, so most of them grow by the machine's factor alone. Each group
//! of samples votes for its own ratio, and the drift is the ratio with the most support. That is a
//! mode and not a mean, so the few groups that a regression hit do not pull it along.
//!
//! A *group* holds the samples of one function of the program, split by the library function that
//! they end in. Ratios are handled as logarithms, so that halving and doubling are equally far from
//! no change. The *prior* is the belief, before any vote, that the machines were about equally
//! fast.

use hotdiff_schema::Pair;
use hotdiff_stats::mean;

use crate::Delta;
use crate::groups::Groups;

/// A busy machine does not slow all functions alike. This is the standard deviation, beyond
/// sampling, of their log ratios around the drift. It was set by hand.
pub(crate) const UNEVEN_DRIFT: f64 = 0.08;
/// This is the standard deviation of the normal prior on the logarithm of the drift. On a busy
/// machine, two runs of one build differ by 12% at the median and 48% at the 90th percentile.
const PRIOR_DEVIATION: f64 = 0.2;
/// The search covers log drifts up to this size, which is about that 90th percentile.
const LARGEST_LOG_DRIFT: f64 = 0.4;
/// The search takes this many steps in each direction, so that one step is half a percent.
const SEARCH_STEPS: i32 = 80;
/// A group needs this many samples on each side to vote. With fewer, a count is far from normal.
const FEWEST_SAMPLES_TO_VOTE: f64 = 5.0;

/// What one group of samples says about the drift.
struct Vote {
    /// The logarithm of the group's weight after, divided by its weight before.
    log_ratio: f64,
    /// The variance that this logarithm has around the true drift.
    variance: f64,
}

/// Returns the factor near one by which most groups of samples grew. It tries evenly spaced
/// candidates for its logarithm, and takes the one with the most support.
///
/// If the total grew, the drift takes at most half of that growth on the log scale, because a
/// caller that does more of everything looks the same as a slow machine. The data cannot tell the
/// two apart, so the half is a compromise that was set by hand.
pub(crate) fn estimate_drift(delta: &Delta, groups: &Groups) -> f64 {
    let sample_weight = delta.sample_weight();
    let votes: Vec<_> = (0..groups.count)
        .filter_map(|group| Vote::of_group(groups, group, sample_weight))
        .collect();

    let log_drift = (-SEARCH_STEPS..=SEARCH_STEPS)
        .map(|step| LARGEST_LOG_DRIFT * f64::from(step) / f64::from(SEARCH_STEPS))
        .map(|candidate| (candidate, support(&votes, candidate)))
        .max_by(|(_, one), (_, other)| one.total_cmp(other))
        .map_or(0.0, |(candidate, _)| candidate);

    let totals = delta.totals();
    let log_growth = (totals.after / totals.before).ln();
    if log_growth > 0.0 {
        log_drift.min(log_growth / 2.0).exp()
    } else {
        log_drift.exp()
    }
}

/// Scores a candidate for the logarithm of the drift. The higher the score, the better it fits.
///
/// The score is a kernel density estimate, with a normal curve around each vote, times a normal
/// prior around zero. One is added to the density, so that the prior decides if no vote is near.
fn support(votes: &[Vote], log_drift: f64) -> f64 {
    // Dividing by the standard deviation gives every curve the same area, so a precise vote is tall
    // and narrow, and no vote weighs more than another.
    let density: f64 = votes
        .iter()
        .map(|vote| bell_curve(vote.log_ratio - log_drift, vote.variance) / vote.variance.sqrt())
        .sum();
    (density + 1.0) * bell_curve(log_drift, PRIOR_DEVIATION.powi(2))
}

/// Returns the height of a normal curve at this distance from its peak, whose height is one.
fn bell_curve(distance: f64, variance: f64) -> f64 {
    (-distance.powi(2) / (2.0 * variance)).exp()
}

impl Vote {
    /// Returns the ratio by which one group of samples grew, or `None` if it has too few to tell.
    /// `sample_weight` is what one sample adds to a side's mean weight.
    fn of_group(groups: &Groups, group: usize, sample_weight: Pair<f64>) -> Option<Self> {
        let weights = groups
            .weights
            .map(|runs| mean(runs.iter().map(|weights| weights[group])));
        let samples = Pair::from_fn(|side| weights[side] / sample_weight[side]);
        let has_enough = samples.iter().all(|count| *count >= FEWEST_SAMPLES_TO_VOTE);

        // The logarithm of a Poisson count `n` has a variance of about `1 / n`. Each side's count
        // adds that, and the machine's uneven effect on functions adds the rest.
        has_enough.then(|| Self {
            log_ratio: (weights.after / weights.before).ln(),
            variance: 1.0 / samples.before + 1.0 / samples.after + UNEVEN_DRIFT.powi(2),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::fixtures::delta;

    fn assert_drift(before: &str, after: &str, expected: f64) {
        let drift = delta(before, after).judge(0.05).drift;
        assert!((drift - expected).abs() < 0.04, "{drift}");
    }

    #[test]
    fn most_functions_outvote_the_largest() {
        let before = "m;a 1000 / m;b 1000 / m;c 1000 / m;large 9000";
        assert_drift(before, "m;a 800 / m;b 800 / m;c 800 / m;large 12000", 0.8);
    }

    #[test]
    fn the_machine_explains_at_most_half_of_the_growth() {
        assert_drift("m;a 1000 / m;b 1000", "m;a 1440 / m;b 1440", 1.2);
    }
}
