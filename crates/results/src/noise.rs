//! Tests whether a change could be noise.
//!
//! Runs are the unit wherever there are enough of them. The values within one run share its luck
//! with the machine, so a decision that rests on them must also clear Perfana's bands.

use std::collections::HashSet;

use hotdiff_schema::{MISS_RATE, NoiseTest, Pair};
use hotdiff_stats::{self as stats, Proportion, Z_CRITICAL, Z_CRITICAL_ONE_SIDED, mean, quantile};

use crate::judge::LEVEL;
use crate::measure::Wanted;
use crate::{Series, Statistic};

/// With this many runs a side shows how its runs vary. It was set by hand.
pub(crate) const ENOUGH_RUNS: usize = 3;
/// With fewer values a side, a test of their ranks cannot give a p-value under 0.05.
const ENOUGH_VALUES: usize = 4;
/// The relative standard deviation that Perfherder assumes for a value that stands alone.
const ASSUMED_SPREAD: f64 = 0.15;
/// The same for a value that should not vary, such as a count of allocations. It was set by hand.
const STEADY_SPREAD: f64 = 0.01;
/// This many benchmarks without replicates show each other's spread. It was set by hand.
const ENOUGH_BENCHMARKS: usize = 20;
/// Single times have far more outliers than a normal distribution has, so they are taken to follow
/// Student's with these few degrees of freedom. The number was set by hand.
const DEGREES_OF_FREEDOM_OF_SINGLE_VALUES: f64 = 6.0;
/// The standard deviation of a normal distribution, in median absolute deviations.
const DEVIATIONS_PER_MAD: f64 = 1.4826;

/// What a test says of one metric's change.
pub(crate) struct Noise {
    pub test: NoiseTest,
    /// The two-sided p-value, before any correction for the number of metrics.
    pub p_value: f64,
    /// The size of the effect, if ranks were compared.
    pub cliffs_delta: Option<f64>,
    /// Half the width of the 95% interval for the logarithm of the ratio of the sides.
    pub log_margin: Option<f64>,
    /// The share of that margin at which a one-sided bound lies.
    pub one_sided_share: f64,
}

/// The standard deviation of the logarithm of a value that has no replicate.
#[derive(Clone, Copy)]
pub(crate) enum Spread {
    /// Nothing shows it, so it is a constant.
    Assumed(f64),
    /// It is estimated from how the changes of many benchmarks differ.
    Seen(f64),
}

impl Noise {
    /// Tests one metric. `family_size` is the number of metrics whose p-values are corrected
    /// together, and `spread` is used if there is no replicate.
    pub fn of(wanted: &Wanted<'_>, family_size: usize, spread: Spread) -> Option<Self> {
        let pair = wanted.pair;
        let runs = pair.map(|series| series.by_run(wanted.statistic));

        Some(match choose_test(wanted) {
            NoiseTest::Failures => {
                test_failures(pair.before.failure_count()?, pair.after.failure_count()?)
            }
            NoiseTest::WithinRuns => {
                test_within_runs(&pair.map(|series| series.pooled()), wanted.statistic)
            }
            NoiseTest::Assumed if is_steady(pair) => {
                test_without_replicates(&runs, Spread::Assumed(STEADY_SPREAD))
            }
            NoiseTest::Assumed => test_without_replicates(&runs, spread),
            NoiseTest::RanksOfRuns | NoiseTest::StudentOfRuns => {
                test_runs(&runs, family_size, pair.after.resolution)?
            }
        })
    }

    /// Makes a result whose interval comes from the normal distribution. `standard_error` is that
    /// of the logarithm of the ratio.
    fn with_normal_interval(test: NoiseTest, p_value: f64, standard_error: f64) -> Self {
        Self {
            test,
            p_value,
            cliffs_delta: None,
            log_margin: Some(Z_CRITICAL * standard_error),
            one_sided_share: Z_CRITICAL_ONE_SIDED / Z_CRITICAL,
        }
    }
}

impl Spread {
    /// Finds the spread for the metrics that have no replicate. Most of a suite's benchmarks do not
    /// change, so if many of them scatter widely, that scatter is the machine's noise.
    pub fn among(all: &[Wanted<'_>]) -> Self {
        // The figures of one benchmark move together, so the first of them speaks for it.
        let mut benchmarks = HashSet::new();
        let log_ratios: Vec<_> = all
            .iter()
            .filter(|wanted| !is_steady(wanted.pair) && choose_test(wanted) == NoiseTest::Assumed)
            .filter(|wanted| benchmarks.insert(&wanted.pair.after.name))
            .filter_map(
                |Wanted {
                     pair, statistic, ..
                 }| {
                    Some((pair.after.figure(*statistic)? / pair.before.figure(*statistic)?).ln())
                },
            )
            .filter(|log_ratio| log_ratio.is_finite() && *log_ratio != 0.0)
            .collect();

        // The median absolute deviation is not moved by the few benchmarks that really changed. A
        // ratio holds the noise of two values, so its deviation is √2 times that of one.
        let centre = median(log_ratios.clone());
        let mad = median(
            log_ratios
                .iter()
                .map(|log_ratio| (log_ratio - centre).abs())
                .collect(),
        );
        let spread = DEVIATIONS_PER_MAD * mad / 2_f64.sqrt();

        // A seen spread is tested with heavier tails, so it is used from half the assumed one on.
        if log_ratios.len() >= ENOUGH_BENCHMARKS && spread > ASSUMED_SPREAD / 2.0 {
            Self::Seen(spread.max(ASSUMED_SPREAD))
        } else {
            Self::Assumed(ASSUMED_SPREAD)
        }
    }
}

/// Chooses a test by how many runs and values the sides have. `RanksOfRuns` stands for both tests
/// of runs, between which [`test_runs`] chooses.
fn choose_test(wanted: &Wanted<'_>) -> NoiseTest {
    let pair = wanted.pair;
    let runs = pair.map(|series| series.by_run(wanted.statistic).len());
    let values = pair.map(|series| series.value_count());
    let has_values =
        values.before > runs.before && values.iter().all(|count| *count >= ENOUGH_VALUES);

    if pair.iter().all(|series| series.failure_count().is_some()) {
        NoiseTest::Failures
    } else if has_values && runs.before.min(runs.after) < ENOUGH_RUNS {
        NoiseTest::WithinRuns
    } else if runs.before.max(runs.after) >= ENOUGH_RUNS {
        NoiseTest::RanksOfRuns
    } else {
        NoiseTest::Assumed
    }
}

/// Compares one figure for each run. The Mann-Whitney test assumes least, so it gives the p-value,
/// unless the runs are so few that no order of them could pass the correction for `family_size`
/// metrics. Student's test gives the p-value then, and the interval always.
fn test_runs(runs: &Pair<Vec<f64>>, family_size: usize, resolution: f64) -> Option<Noise> {
    // Noise scales a time, so logarithms are compared wherever they exist.
    let is_positive = runs.iter().flatten().all(|figure| *figure > 0.0);
    // Rounded runs can agree exactly, and still each is off by up to half a step. An error that is
    // uniform over one step has a standard deviation of the step over √12.
    let rounding = resolution / 12_f64.sqrt();
    let student = if is_positive {
        let logs: Pair<Vec<_>> = runs.map(|runs| runs.iter().map(|figure| figure.ln()).collect());
        let log_rounding = (rounding / mean(runs.before.iter().copied())).ln_1p();
        stats::student_t_test(&logs.before, &logs.after, log_rounding)?
    } else {
        stats::student_t_test(&runs.before, &runs.after, rounding)?
    };

    // Ties make the rank test approximate, so sides that are wholly apart may still miss the
    // smallest p-value that their sizes allow. Theirs is then the best that can be had.
    let ranks = stats::mann_whitney(&runs.before, &runs.after);
    let smallest_p_value = if ranks.cliffs_delta.abs() == 1.0 {
        ranks.p_value
    } else {
        stats::smallest_mann_whitney_p_value(runs.before.len(), runs.after.len())
    };
    let (test, p_value) = if smallest_p_value * family_size as f64 <= LEVEL {
        (NoiseTest::RanksOfRuns, ranks.p_value)
    } else {
        (NoiseTest::StudentOfRuns, student.p_value)
    };

    let margin = stats::t_critical(student.degrees_of_freedom) * student.standard_error;
    let one_sided_margin =
        stats::t_quantile(1.0 - MISS_RATE, student.degrees_of_freedom) * student.standard_error;
    Some(Noise {
        test,
        p_value,
        cliffs_delta: Some(ranks.cliffs_delta),
        log_margin: is_positive.then_some(margin),
        one_sided_share: one_sided_margin / margin,
    })
}

/// Compares the sorted values of all runs, where the runs themselves are too few. A tail is tested
/// by how many values lie in it, and a centre by the Mann-Whitney test.
fn test_within_runs(values: &Pair<Vec<f64>>, statistic: Statistic) -> Noise {
    // To first order a relative error is the error of the logarithm, and the errors of independent
    // sides add in quadrature.
    let relative_errors = values.map(|values| match statistic {
        Statistic::Mean => stats::standard_error_of_mean(values) / mean(values.iter().copied()),
        Statistic::Percentile(rank) => {
            stats::standard_error_of_quantile(values, rank / 100.0) / quantile(values, rank / 100.0)
        }
    });
    let standard_error = relative_errors.before.hypot(relative_errors.after);

    if let Statistic::Percentile(rank) = statistic
        && statistic.is_tail()
    {
        let p_value = tail_p_value(values, rank);
        return Noise::with_normal_interval(NoiseTest::WithinRuns, p_value, standard_error);
    }

    let ranks = stats::mann_whitney(&values.before, &values.after);
    Noise {
        cliffs_delta: Some(ranks.cliffs_delta),
        ..Noise::with_normal_interval(NoiseTest::WithinRuns, ranks.p_value, standard_error)
    }
}

/// Finds a percentile of both sides' values together, and asks by Fisher's exact test whether one
/// side has more than its share of the values beyond it.
fn tail_p_value(values: &Pair<Vec<f64>>, rank: f64) -> f64 {
    let mut together = [&values.before[..], &values.after].concat();
    together.sort_by(f64::total_cmp);
    let edge = quantile(&together, rank / 100.0);

    let in_tail = values.map(|values| Proportion {
        hits: values.iter().filter(|value| **value >= edge).count() as u64,
        trials: values.len() as u64,
    });
    stats::fisher_exact(in_tail.before, in_tail.after)
}

/// Compares two rates of failure by Fisher's exact test. The interval is that of Katz and others
/// (1978), in which each side adds `1/failed - 1/all` to the variance of the ratio's logarithm.
fn test_failures(before: Proportion, after: Proportion) -> Noise {
    let variance: f64 = [before, after]
        .iter()
        .map(|side| 1.0 / side.hits as f64 - 1.0 / side.trials as f64)
        .sum();

    let p_value = stats::fisher_exact(before, after);
    Noise::with_normal_interval(NoiseTest::Failures, p_value, variance.sqrt())
}

/// Compares sides of one or two figures each, whose noise must come from `spread`. The difference
/// of the means of `n` and `m` values has a standard error of the spread times `√(1/n + 1/m)`.
fn test_without_replicates(runs: &Pair<Vec<f64>>, spread: Spread) -> Noise {
    let (Spread::Assumed(deviation) | Spread::Seen(deviation)) = spread;
    let inverse_sizes: f64 = runs.iter().map(|figures| 1.0 / figures.len() as f64).sum();
    let standard_error = deviation * inverse_sizes.sqrt();

    let means = runs.map(|figures| mean(figures.iter().copied()));
    let score = (means.after / means.before).ln() / standard_error;
    let p_value = match spread {
        Spread::Assumed(_) => stats::normal_p_value(score),
        Spread::Seen(_) => stats::t_p_value(score, DEGREES_OF_FREEDOM_OF_SINGLE_VALUES),
    };
    Noise::with_normal_interval(NoiseTest::Assumed, p_value, standard_error)
}

/// Returns whether a quantity should not vary between runs, and what replicates each side has bear
/// that out.
fn is_steady(pair: Pair<&Series>) -> bool {
    pair.iter().all(|series| {
        let values = series.pooled();
        let range = quantile(&values, 1.0) - quantile(&values, 0.0);
        let allowed = STEADY_SPREAD * mean(values.iter().copied());
        series.is_steady && range <= series.resolution.max(allowed)
    })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    quantile(&values, 0.5)
}
