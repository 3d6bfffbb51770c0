//! Tests whether a change could be noise.
//!
//! Runs are the unit wherever there are enough of them. The values within one run share its luck
//! with the machine, so a decision that rests on them must also clear Perfana's bands.

use std::collections::HashSet;

use hotdiff_schema::{NoiseTest, Pair};
use hotdiff_stats::{self as stats, Proportion, Z_CRITICAL, Z_CRITICAL_ONE_SIDED, mean, quantile};

use crate::judge::LEVEL;
use crate::measure::Wanted;
use crate::{Series, Statistic};

pub(crate) const ENOUGH_RUNS: usize = 3;
const ENOUGH_VALUES: usize = 4;
/// Perfherder's standard deviation for a value that stands alone, and ours for a steady one.
const ASSUMED_SPREAD: f64 = 0.15;
const STEADY_SPREAD: f64 = 0.01;
/// With this many benchmarks that have no replicate, they show each other's spread.
const ENOUGH_BENCHMARKS: usize = 20;
/// Single times have far more outliers than a normal distribution has.
const FREEDOM_OF_SINGLE_VALUES: f64 = 6.0;
/// The standard deviation of a normal distribution, in median absolute deviations.
const NORMAL_DEVIATIONS: f64 = 1.4826;

pub(crate) struct Noise {
    pub test: NoiseTest,
    pub p: f64,
    pub delta: Option<f64>,
    /// Half the width of the interval for the logarithm of the ratio.
    pub reach: Option<f64>,
    /// The share of that width at which a one-sided bound lies.
    pub one_sided: f64,
}

/// The standard deviation of the logarithm of a value that has no replicate.
#[derive(Clone, Copy)]
pub(crate) enum Spread {
    Assumed(f64),
    Seen(f64),
}

impl Spread {
    /// What is assumed, unless the metrics without replicates differ among themselves by more.
    pub fn among(all: &[Wanted<'_>]) -> Self {
        // The figures of one benchmark move together, so one of them speaks for it.
        let mut names = HashSet::new();
        let single = all.iter().filter(|it| {
            !is_steady(it.pair)
                && test_for(it) == NoiseTest::Assumed
                && names.insert(&it.pair.after.name)
        });
        let change = |it: &Wanted<'_>| {
            Some((it.pair.after.figure(it.statistic)? / it.pair.before.figure(it.statistic)?).ln())
        };
        let changes: Vec<_> = single
            .filter_map(change)
            .filter(|it| it.is_finite() && *it != 0.0)
            .collect();

        let centre = median(changes.clone());
        let deviation = median(changes.iter().map(|it| (it - centre).abs()).collect());
        let spread = NORMAL_DEVIATIONS * deviation / 2_f64.sqrt();
        if changes.len() >= ENOUGH_BENCHMARKS && spread > ASSUMED_SPREAD / 2.0 {
            Self::Seen(spread.max(ASSUMED_SPREAD))
        } else {
            Self::Assumed(ASSUMED_SPREAD)
        }
    }
}

/// Whether it should not vary, and what replicates there are bear that out.
fn is_steady(pair: Pair<&Series>) -> bool {
    pair.iter().all(|series| {
        let values = series.pooled();
        let range = quantile(&values, 1.0) - quantile(&values, 0.0);
        series.is_steady
            && range
                <= series
                    .resolution
                    .max(STEADY_SPREAD * mean(values.iter().copied()))
    })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    quantile(&values, 0.5)
}

/// `family` is the number of metrics that are corrected together.
pub(crate) fn of(wanted: &Wanted<'_>, family: usize, spread: Spread) -> Option<Noise> {
    let Wanted {
        pair, statistic, ..
    } = *wanted;
    let runs = pair.map(|it| it.by_run(statistic));
    match test_for(wanted) {
        NoiseTest::Failures => Some(of_failures(
            pair.before.failed_of()?,
            pair.after.failed_of()?,
        )),
        NoiseTest::WithinRuns => Some(within_runs(&pair.map(|it| it.pooled()), statistic)),
        NoiseTest::Assumed if is_steady(pair) => {
            Some(assumed(&runs, Spread::Assumed(STEADY_SPREAD)))
        }
        NoiseTest::Assumed => Some(assumed(&runs, spread)),
        NoiseTest::RanksOfRuns | NoiseTest::StudentOfRuns => {
            of_runs(&runs, family, pair.after.resolution)
        }
    }
}

/// Which of the two tests of runs is used depends on the family too.
fn test_for(
    &Wanted {
        pair, statistic, ..
    }: &Wanted<'_>,
) -> NoiseTest {
    let runs = pair.map(|it| it.by_run(statistic).len());
    let values = pair.map(|it| it.runs.iter().map(|run| run.values().len()).sum::<usize>());
    let has_values = values.before > runs.before && values.iter().all(|it| *it >= ENOUGH_VALUES);

    if pair.iter().all(|it| it.failed_of().is_some()) {
        NoiseTest::Failures
    } else if has_values && runs.before.min(runs.after) < ENOUGH_RUNS {
        NoiseTest::WithinRuns
    } else if runs.before.max(runs.after) >= ENOUGH_RUNS {
        NoiseTest::RanksOfRuns
    } else {
        NoiseTest::Assumed
    }
}

fn of_runs(runs: &Pair<Vec<f64>>, family: usize, resolution: f64) -> Option<Noise> {
    let is_positive = runs.iter().flatten().all(|it| *it > 0.0);
    let scaled = runs.map(|all| {
        all.iter()
            .map(|it| if is_positive { it.ln() } else { *it })
            .collect::<Vec<_>>()
    });

    // Rounded runs can agree exactly, and still each is off by up to half a step.
    let rounding = resolution / 12_f64.sqrt();
    let rounding = if is_positive {
        (rounding / mean(runs.before.iter().copied())).ln_1p()
    } else {
        rounding
    };
    let student = stats::student_t_test(&scaled.before, &scaled.after, rounding)?;

    let ranks = stats::mann_whitney(&runs.before, &runs.after);
    // Ties make the rank test approximate, and then it cannot reach its least p-value either.
    let least = if ranks.cliffs_delta.abs() == 1.0 {
        ranks.p_value
    } else {
        stats::smallest_mann_whitney_p_value(runs.before.len(), runs.after.len())
    };
    let (test, p) = match least * family as f64 <= LEVEL {
        true => (NoiseTest::RanksOfRuns, ranks.p_value),
        false => (NoiseTest::StudentOfRuns, student.p_value),
    };
    let reach = stats::t_critical(student.degrees_of_freedom) * student.standard_error;
    let bound = stats::t_quantile(1.0 - hotdiff_schema::MISS_RATE, student.degrees_of_freedom)
        * student.standard_error;
    Some(Noise {
        test,
        p,
        delta: Some(ranks.cliffs_delta),
        reach: is_positive.then_some(reach),
        one_sided: bound / reach,
    })
}

fn within_runs(values: &Pair<Vec<f64>>, statistic: Statistic) -> Noise {
    let error = values.map(|all| match statistic {
        Statistic::Mean => stats::standard_error_of_mean(all) / mean(all.iter().copied()),
        Statistic::Percentile(rank) => {
            stats::standard_error_of_quantile(all, rank / 100.0) / quantile(all, rank / 100.0)
        }
    });
    let (p, delta) = if let (true, Statistic::Percentile(rank)) = (statistic.is_tail(), statistic) {
        let mut all = [&values.before[..], &values.after].concat();
        all.sort_by(f64::total_cmp);
        let edge = quantile(&all, rank / 100.0);
        let inside = values.map(|all| Proportion {
            hits: all.iter().filter(|it| **it >= edge).count() as u64,
            trials: all.len() as u64,
        });
        (stats::fisher_exact(inside.before, inside.after), None)
    } else {
        let ranks = stats::mann_whitney(&values.before, &values.after);
        (ranks.p_value, Some(ranks.cliffs_delta))
    };
    Noise {
        test: NoiseTest::WithinRuns,
        p,
        delta,
        reach: Some(Z_CRITICAL * error.before.hypot(error.after)),
        one_sided: Z_CRITICAL_ONE_SIDED / Z_CRITICAL,
    }
}

/// The interval is that of Katz and others (1978).
fn of_failures(before: (u64, u64), after: (u64, u64)) -> Noise {
    let variance: f64 = [before, after]
        .iter()
        .map(|(failed, of)| 1.0 / *failed as f64 - 1.0 / *of as f64)
        .sum();
    let reach = Some(Z_CRITICAL * variance.sqrt());
    let [before, after] = [before, after].map(|(hits, trials)| Proportion { hits, trials });
    Noise {
        test: NoiseTest::Failures,
        p: stats::fisher_exact(before, after),
        delta: None,
        reach,
        one_sided: Z_CRITICAL_ONE_SIDED / Z_CRITICAL,
    }
}

fn assumed(runs: &Pair<Vec<f64>>, spread: Spread) -> Noise {
    let (Spread::Assumed(deviation) | Spread::Seen(deviation)) = spread;
    let error = deviation
        * runs
            .iter()
            .map(|all| 1.0 / all.len() as f64)
            .sum::<f64>()
            .sqrt();
    let distance =
        (mean(runs.after.iter().copied()) / mean(runs.before.iter().copied())).ln() / error;
    let p = match spread {
        Spread::Assumed(_) => stats::normal_p_value(distance),
        Spread::Seen(_) => stats::t_p_value(distance, FREEDOM_OF_SINGLE_VALUES),
    };
    Noise {
        test: NoiseTest::Assumed,
        p,
        delta: None,
        reach: Some(Z_CRITICAL * error),
        one_sided: Z_CRITICAL_ONE_SIDED / Z_CRITICAL,
    }
}
