//! Statistics for runs that are made in rounds, with one run of each build in every round.
//!
//! Whoever stops at the first round that looks clear will often stop on luck. So only some rounds
//! are looked at, and the chances of a false alarm and of a false pass are each split among all
//! those looks (Bonferroni's correction).
//!
//! A *reading* is what one run measured, such as its time. The *sides* are the fast build (before)
//! and the slow one (after). The *threshold* is the relative growth that counts as a regression,
//! where 0.05 is 5%.

use hotdiff_schema::{MISS_RATE, Pair, Verdict, is_bounded};
use hotdiff_stats::{mean, t_critical, t_quantile, variance};

/// A verdict may be given after these numbers of rounds. The last is the most that are run.
pub const LOOKS: [usize; 11] = [3, 5, 8, 12, 17, 23, 30, 45, 70, 110, 200];
/// Over all looks, a metric of an unchanged program may seem worse once in 200 experiments.
const FALSE_ALARMS_PER_LOOK: f64 = 0.005 / LOOKS.len() as f64;
/// This is the chance at each look that a slowdown of twice the threshold passes.
const MISSES_PER_LOOK: f64 = MISS_RATE / LOOKS.len() as f64;
/// A few runs can agree by chance more closely than any machine repeats itself, so their relative
/// standard deviation is taken to be at least this. It was set by hand.
const LEAST_NOISE: f64 = 0.01;
/// Readings are tiny if the noise floor is more than this share of them.
const LEAST_THRESHOLD_OF_TINY: f64 = 1.0;
/// A logarithm is capped here, so that a very wide interval still has a finite end for the JSON.
const LARGEST_LOG_RATIO: f64 = 99.0;

/// How one metric changed from the before side to the after side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PairedChange {
    /// The relative change, where 0.4 is 40% more.
    pub estimate: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// This is `None` while more rounds could still change the answer.
    pub verdict: Option<Verdict>,
}

/// One round's readings of the two sides, and of a third build that is being tried.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrialRound {
    /// The readings of the fast build and of the slow one.
    pub sides: Pair<f64>,
    /// The reading of the third build.
    pub trial: f64,
}

/// How much of the gap between two builds a third one closes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recovery {
    /// This is 1 if the third build is as fast as the before side, and 0 if it is as slow as the
    /// after side.
    pub share: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
}

/// Compares two builds by a paired t-test on the logarithms of each round's ratio, which cancels
/// whatever slowed a whole round down.
///
/// It is a regression if the estimate is over the threshold and the growth is surely above zero. It
/// is a pass if the estimate is within the threshold and the growth is surely not over twice the
/// threshold. Otherwise there is no verdict yet. Growth of less than `noise_floor`, in the
/// readings' own unit, is never a regression. The metric is one of `family` benchmarks that are
/// judged together, and that share the chance of a false alarm.
pub fn compare_rounds(
    runs: &Pair<Vec<f64>>,
    threshold: f64,
    noise_floor: f64,
    family: usize,
) -> PairedChange {
    // A reading of zero has no logarithm, so readings count as at least one. That is negligible in
    // units as small as nanoseconds or bytes.
    let log_ratios: Vec<_> = (runs.before.iter().zip(&runs.after))
        .map(|(before, after)| (after.max(1.0) / before.max(1.0)).ln())
        .collect();
    // A t-test needs at least one degree of freedom, so a single round counts as two.
    let rounds = log_ratios.len().max(2) as f64;
    let degrees_of_freedom = rounds - 1.0;
    let centre = mean(log_ratios.iter().copied());
    let standard_error = (variance(&log_ratios).max(LEAST_NOISE.powi(2)) / rounds).sqrt();

    // This is the relative change that lies `t` standard errors from the estimate.
    let change_at = |t: f64| {
        (centre + t * standard_error)
            .min(LARGEST_LOG_RATIO)
            .exp_m1()
    };
    let estimate = change_at(0.0);
    let false_alarms = FALSE_ALARMS_PER_LOOK / family as f64;
    let lower_bound = change_at(-t_quantile(1.0 - false_alarms, degrees_of_freedom));
    let upper_bound = change_at(t_quantile(1.0 - MISSES_PER_LOOK, degrees_of_freedom));

    // The floor becomes a share of the mean reading before, and raises the threshold if larger.
    let threshold = threshold.max(noise_floor / mean(runs.before.iter().copied()).max(1.0));
    // Tiny readings can vary by large factors, and still stay below the floor in every round.
    let mut pairs = runs.before.iter().zip(&runs.after);
    let is_below_floor = pairs.all(|(before, after)| after - before < noise_floor);
    let verdict = if estimate > threshold && lower_bound > 0.0 {
        Some(Verdict::Regression)
    } else {
        let is_tiny = is_below_floor && threshold > LEAST_THRESHOLD_OF_TINY;
        (is_tiny || is_bounded(estimate, upper_bound, threshold)).then_some(Verdict::Pass)
    };

    // The interval that is shown is a plain 95% one, without the correction for many looks.
    let t = t_critical(degrees_of_freedom);
    PairedChange {
        estimate,
        interval: [change_at(-t), change_at(t)],
        verdict,
    }
}

impl Recovery {
    /// Estimates which share of a regression a third build, the trial, wins back. The *gap* is what
    /// the before side saves against the after side, the *gain* is what the trial saves against it,
    /// and the share is `gain / gap`. Gives `None` if these rounds do not show that there is a gap.
    ///
    /// The interval is Fieller's (1954) for a ratio of paired means. It holds each share `r` for
    /// which the mean of `gain - r × gap` does not differ significantly from zero: its square is at
    /// most `t²` times its variance. Written out, that is the quadratic inequality `a r² - 2 b r +
    /// c ≤ 0`, whose roots are its ends.
    pub fn of(rounds: &[TrialRound]) -> Option<Self> {
        let gaps: Vec<_> = rounds
            .iter()
            .map(|round| round.saving_of(round.sides.before))
            .collect();
        let gains: Vec<_> = rounds
            .iter()
            .map(|round| round.saving_of(round.trial))
            .collect();
        let gap = mean(gaps.iter().copied());
        let gain = mean(gains.iter().copied());

        let count = rounds.len() as f64;
        let products = gaps
            .iter()
            .zip(&gains)
            .map(|(one, other)| (one - gap) * (other - gain));
        let covariance = products.sum::<f64>() / (count - 1.0);

        // Dividing by the count turns the variances of single rounds into those of their means.
        // `LEAST_NOISE` is added to them so that rounds that agree by luck do not look certain.
        let t_squared_per_round = t_critical(count - 1.0).powi(2) / count;
        let a = gap * gap - t_squared_per_round * (variance(&gaps) + LEAST_NOISE.powi(2));
        let b = gap * gain - t_squared_per_round * covariance;
        let c = gain * gain - t_squared_per_round * (variance(&gains) + LEAST_NOISE.powi(2));

        // Unless `a` is positive, the gap itself could be zero, and the interval has no ends.
        let root = (b * b - a * c).max(0.0).sqrt();
        (gap > 0.0 && a > 0.0).then(|| Self {
            share: gain / gap,
            interval: [(b - root) / a, (b + root) / a],
        })
    }
}

impl TrialRound {
    /// Returns how much less than the after side a reading is, relative to the mean of the round's
    /// three readings. A round in which the whole machine was slow then counts for no more than a
    /// quiet one.
    fn saving_of(&self, reading: f64) -> f64 {
        let round_mean = (self.sides.before + self.sides.after + self.trial) / 3.0;
        (self.sides.after - reading) / round_mean
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round([before, after, trial]: [f64; 3]) -> TrialRound {
        TrialRound {
            sides: Pair { before, after },
            trial,
        }
    }

    /// As on a busy machine, most runs are near their best, and some are far slower.
    fn noisy(random: &mut fastrand::Rng, cost: f64) -> f64 {
        cost * 1e9 * (1.0 - 0.15 * random.f64().ln())
    }

    #[test]
    fn the_interval_holds_the_true_share_about_19_times_in_20() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut hits = 0;
        for _ in 0..400 {
            let rounds =
                [(); 8].map(|()| round([1.0, 2.0, 1.25].map(|cost| noisy(&mut random, cost))));
            let interval = Recovery::of(&rounds).map(|recovery| recovery.interval);
            hits += usize::from(interval.is_some_and(|[low, high]| low < 0.75 && 0.75 < high));
        }

        assert!((368..=396).contains(&hits), "{hits}");
    }

    #[test]
    fn without_a_gap_nothing_can_be_recovered() {
        let rounds = [[1.0, 1.1, 1.0], [1.1, 1.0, 1.0], [1.0, 1.0, 1.0]].map(round);

        assert_eq!(Recovery::of(&rounds), None);
    }
}
