//! Tests and estimates for two samples. `tests/scipy.json` holds SciPy's answers to the same questions.

use hotdiff_delta::two_sided_p;
use hotdiff_schema::MISS_RATE;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::factorial::ln_binomial;

/// Intervals hold 95%.
const UPPER_QUANTILE: f64 = 0.975;
pub(crate) const NORMAL_REACH: f64 = 1.959_964;
/// A one-sided bound with an error of `MISS_RATE` lies this many standard errors out.
pub(crate) const NORMAL_BOUND: f64 = 1.644_854;
/// SciPy counts exactly up to this size of the smaller sample.
const MOST_EXACT: usize = 8;
const MOST_EXACT_PAIRS: usize = 100_000;

pub(crate) struct Ranks {
    /// Two-sided.
    pub p: f64,
    /// Cliff's delta. It is positive if the second sample is the larger.
    pub delta: f64,
}

pub(crate) struct Difference {
    pub p: f64,
    /// Half the width of its interval.
    pub reach: f64,
    /// How far out its one-sided bound lies.
    pub bound: f64,
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn squares(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum()
}

pub(crate) fn error_of_mean(values: &[f64]) -> f64 {
    (squares(values) / (values.len() * values.len().saturating_sub(1)).max(1) as f64).sqrt()
}

/// Of sorted values, by linear interpolation: Hyndman and Fan's seventh definition.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let at = share.clamp(0.0, 1.0) * sorted.len().saturating_sub(1) as f64;
    let value = |at: f64| sorted.get(at as usize).copied().unwrap_or(0.0);
    value(at.floor()) + at.fract() * (value(at.ceil()) - value(at.floor()))
}

/// From the width of the distribution-free interval, after McKean and Schrader (1984).
pub(crate) fn error_of_quantile(sorted: &[f64], share: f64) -> f64 {
    let reach = NORMAL_REACH * (share * (1.0 - share) / sorted.len() as f64).sqrt();
    (quantile(sorted, share + reach) - quantile(sorted, share - reach)) / (2.0 * NORMAL_REACH)
}

/// Mann and Whitney's test of two sorted samples: exact for a small one without ties, and else by
/// the normal approximation, corrected for ties and continuity.
pub(crate) fn mann_whitney(first: &[f64], second: &[f64]) -> Ranks {
    let wins = |value: &f64| {
        first.partition_point(|it| it < value) + first.partition_point(|it| it <= value)
    };
    let u = second.iter().map(wins).sum::<usize>() as f64 / 2.0;
    let mut all = [first, second].concat();
    all.sort_by(f64::total_cmp);
    let tied = |group: &[f64]| (group.len() as f64).powi(3) - group.len() as f64;
    let ties: f64 = all.chunk_by(|one, other| one == other).map(tied).sum();
    let (pairs, count) = (first.len() as f64 * second.len() as f64, all.len() as f64);
    let (fewer, more) = (first.len().min(second.len()), first.len().max(second.len()));
    let p = if ties == 0.0 && fewer <= MOST_EXACT && fewer * more <= MOST_EXACT_PAIRS {
        orderings(fewer, more, u.min(pairs - u) as usize) * least_rank_p(fewer, more)
    } else {
        let variance = pairs / 12.0 * (count + 1.0 - ties / (count * (count - 1.0)));
        two_sided_p(((u - pairs / 2.0).abs() - 0.5).max(0.0) / variance.sqrt())
    };
    Ranks {
        p: p.min(1.0),
        delta: 2.0 * u / pairs - 1.0,
    }
}

/// The p-value of two samples that do not overlap.
pub(crate) fn least_rank_p(first: usize, second: usize) -> f64 {
    2.0 * (-ln_binomial((first + second) as u64, first as u64)).exp()
}

/// How many orderings have a U of at most `most`: the coefficients of a Gaussian binomial.
fn orderings(fewer: usize, more: usize, most: usize) -> f64 {
    let mut ways = vec![0.0; most + 1];
    ways[0] = 1.0;
    for step in 1..=fewer {
        (more + step..=most)
            .rev()
            .for_each(|u| ways[u] -= ways[u - more - step]);
        (step..=most).for_each(|u| ways[u] += ways[u - step]);
    }
    ways.iter().sum()
}

/// Student's test with a pooled variance, so that one sample may be a single value. The values'
/// standard deviation is taken to be at least `least_deviation`.
pub(crate) fn student(first: &[f64], second: &[f64], least_deviation: f64) -> Option<Difference> {
    let freedom = (first.len() + second.len()) as f64 - 2.0;
    let distribution = StudentsT::new(0.0, 1.0, freedom).ok()?;
    let sizes = 1.0 / first.len() as f64 + 1.0 / second.len() as f64;
    let deviation = ((squares(first) + squares(second)) / freedom)
        .sqrt()
        .max(least_deviation);
    let error = deviation * sizes.sqrt();
    let p = student_p((mean(second) - mean(first)) / error, freedom);
    let [reach, bound] =
        [UPPER_QUANTILE, 1.0 - MISS_RATE].map(|it| distribution.inverse_cdf(it) * error);
    Some(Difference { p, reach, bound })
}

/// Two-sided.
pub(crate) fn student_p(t: f64, freedom: f64) -> f64 {
    let distribution = StudentsT::new(0.0, 1.0, freedom)
        .ok()
        .filter(|_| !t.is_nan());
    distribution.map_or(1.0, |it| 2.0 * it.sf(t.abs().min(1e100)))
}

/// Fisher's exact test, two-sided, of two counts of hits with the number of tries of each.
pub(crate) fn fisher(first: (u64, u64), second: (u64, u64)) -> f64 {
    const MOST_TABLES: u64 = 1_000_000;
    let (hits, tries) = (
        first.0.saturating_add(second.0),
        first.1.saturating_add(second.1),
    );
    if hits > MOST_TABLES || tries == u64::MAX {
        let (rate, pooled) = (
            |(hits, of)| hits as f64 / of as f64,
            hits as f64 / tries as f64,
        );
        let variance = pooled * (1.0 - pooled) * (1.0 / first.1 as f64 + 1.0 / second.1 as f64);
        return two_sided_p((rate(second) - rate(first)) / variance.sqrt());
    }
    let chance = |count: u64| {
        ln_binomial(first.1, count) + ln_binomial(second.1, hits - count) - ln_binomial(tries, hits)
    };
    let seen = chance(first.0) + 1e-7;
    let tables = (hits.saturating_sub(second.1)..=hits.min(first.1)).map(chance);
    tables
        .filter(|it| *it <= seen)
        .map(f64::exp)
        .sum::<f64>()
        .min(1.0)
}

/// The p-values, adjusted for their number after Benjamini and Hochberg (1995).
pub(crate) fn adjusted(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..p_values.len()).collect();
    order.sort_by(|one, other| p_values[*one].total_cmp(&p_values[*other]));
    let (mut all, mut least) = (p_values.to_vec(), 1.0_f64);
    for (rank, at) in order.into_iter().enumerate().rev() {
        least = least.min(p_values[at] * p_values.len() as f64 / (rank + 1) as f64);
        all[at] = least;
    }
    all
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn every_figure_is_scipys() {
        let answers: Value = serde_json::from_str(include_str!("../tests/scipy.json")).unwrap();
        let cases = |name: &str| answers[name].as_array().unwrap().iter();
        let numbers = |value: &Value| serde_json::from_value::<Vec<f64>>(value.clone()).unwrap();
        let check = |ours: &[f64], case: &Value| {
            let theirs = numbers(&case["answers"]);
            let agrees =
                |(one, other): (&f64, &f64)| (one - other).abs() <= 1e-6 * other.abs() + 1e-12;
            assert!(
                ours.len() == theirs.len() && ours.iter().zip(&theirs).all(agrees),
                "{ours:?} {case}"
            );
        };
        for case in cases("samples") {
            let (first, second) = (numbers(&case["first"]), numbers(&case["second"]));
            let (ranks, t) = (
                mann_whitney(&first, &second),
                student(&first, &second, 0.0).unwrap(),
            );
            check(
                &[ranks.p, ranks.delta, t.p, t.reach, quantile(&first, 0.95)],
                case,
            );
        }
        for case in cases("rates") {
            let count = |at: usize| case["counts"][at].as_u64().unwrap();
            check(&[fisher((count(0), count(1)), (count(2), count(3)))], case);
        }
        cases("families").for_each(|case| check(&adjusted(&numbers(&case["p"])), case));
    }
}
