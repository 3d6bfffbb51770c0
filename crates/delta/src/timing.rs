//! Verdicts from timings that are taken in rounds, with one run of each build in every round.
//!
//! Whoever stops at the first round that looks clear will often stop on luck. So only some rounds
//! are looked at, and the chances of a false alarm and of a false pass are each split among all
//! those looks (Bonferroni).

use hotdiff_schema::{MISS_RATE, Pair, Timed, Verdict, is_bounded};
use hotdiff_stats::{mean, t_critical, t_quantile, variance};

/// The numbers of rounds after which a verdict may be given. The last is the most that are run.
pub const LOOKS: [usize; 11] = [3, 5, 8, 12, 17, 23, 30, 45, 70, 110, 200];
/// The chance of a false alarm at each look, for each of the two clocks.
const ALARMS_PER_LOOK: f64 = 0.005 / LOOKS.len() as f64;
/// The chance at each look that a slowdown of twice the threshold passes.
const MISSES_PER_LOOK: f64 = MISS_RATE / LOOKS.len() as f64;
/// A few runs can agree by chance more closely than any machine repeats itself.
const LEAST_NOISE: f64 = 0.01;

/// How much of the gap between two builds a third one closes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recovery {
    /// 1 is all of it.
    pub share: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
}

/// A paired t-interval on the logarithms. Growth below `least` nanoseconds is never a regression.
pub fn compare_rounds(runs: Pair<Vec<f64>>, threshold: f64, least: f64) -> Timed {
    let ratio = |(before, after): (&f64, &f64)| (after.max(1.0) / before.max(1.0)).ln();
    let logs: Vec<_> = runs.before.iter().zip(&runs.after).map(ratio).collect();
    let (centre, count) = (mean(logs.iter().copied()), logs.len().max(2) as f64);
    let error = (variance(&logs).max(LEAST_NOISE.powi(2)) / count).sqrt();
    let change_at = |errors: f64| (centre + errors * error).min(99.0).exp_m1();
    let change = change_at(0.0);
    let interval = [-1.0, 1.0].map(|sign| change_at(sign * t_critical(count - 1.0)));

    let lower_bound = change_at(-t_quantile(1.0 - ALARMS_PER_LOOK, count - 1.0));
    let upper_bound = change_at(t_quantile(1.0 - MISSES_PER_LOOK, count - 1.0));
    let threshold = threshold.max(least / mean(runs.before.iter().copied()).max(1.0));
    let verdict = if change > threshold && lower_bound > 0.0 {
        Some(Verdict::Regression)
    } else {
        is_bounded(change, upper_bound, threshold).then_some(Verdict::Pass)
    };
    Timed {
        runs,
        change,
        interval,
        verdict,
    }
}

impl Recovery {
    /// Each round is `[fast, slow, tried]`. The interval is Fieller's (1954) for a ratio of paired
    /// means. `None` if these rounds do not show that there is a gap.
    pub fn of(rounds: &[[f64; 3]]) -> Option<Self> {
        // A machine that slows down for a whole round then counts for no more than a quiet one.
        let scale = |[fast, slow, tried]: &[f64; 3]| (fast + slow + tried) / 3.0;
        let gaps: Vec<_> = rounds
            .iter()
            .map(|round| (round[1] - round[0]) / scale(round))
            .collect();
        let gains: Vec<_> = rounds
            .iter()
            .map(|round| (round[1] - round[2]) / scale(round))
            .collect();
        let count = rounds.len() as f64;
        let (gap, gain) = (mean(gaps.iter().copied()), mean(gains.iter().copied()));
        let products = gaps
            .iter()
            .zip(&gains)
            .map(|(one, other)| (one - gap) * (other - gain));
        let covariance = products.sum::<f64>() / (count - 1.0);
        let weight = t_critical(count - 1.0).powi(2) / count;
        let noisy = |values: &[f64]| weight * (variance(values) + LEAST_NOISE.powi(2));
        // The shares r for which (gain - r gap)² is within its own noise: a r² - 2 b r + c <= 0.
        let (a, b, c) = (
            gap * gap - noisy(&gaps),
            gap * gain - weight * covariance,
            gain * gain - noisy(&gains),
        );
        let half = (b * b - a * c).max(0.0).sqrt();
        (gap > 0.0 && a > 0.0).then(|| Self {
            share: gain / gap,
            interval: [(b - half) / a, (b + half) / a],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Like a busy machine: most runs are near their best, and some are far slower.
    fn run(random: &mut fastrand::Rng, cost: f64) -> f64 {
        cost * 1e9 * (1.0 - 0.15 * random.f64().ln())
    }

    #[test]
    fn the_interval_holds_the_true_share() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut holds = || {
            let rounds: Vec<_> = (0..8)
                .map(|_| [1.0, 2.0, 1.25].map(|cost| run(&mut random, cost)))
                .collect();
            Recovery::of(&rounds).is_some_and(
                |Recovery {
                     interval: [low, high],
                     ..
                 }| low < 0.75 && 0.75 < high,
            )
        };
        assert!((368..=396).contains(&(0..400).filter(|_| holds()).count()));
        assert_eq!(
            Recovery::of(&[[1.0, 1.1, 1.0], [1.1, 1.0, 1.0], [1.0, 1.0, 1.0]]),
            None
        );
    }
}
