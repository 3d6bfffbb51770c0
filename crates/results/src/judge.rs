//! Decides for each metric whether it got worse by more than noise.
//!
//! Runs are the unit wherever there are enough of them. The values within one run share its luck
//! with the machine, so a decision that rests on them must also clear Perfana's bands.

use hotdiff_delta::{Doubt, Measurement, Pair, is_bounded};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::pairing::pairs;
use crate::stats::{self, NORMAL_BOUND, NORMAL_REACH, mean, quantile};
use crate::{Direction, Series, Statistic};

/// The false discovery rate.
pub(crate) const LEVEL: f64 = 0.05;
/// PerfCompare's bound for Cliff's delta.
const NEGLIGIBLE: f64 = 0.15;
/// Perfana's defaults.
const PERCENT_BAND: f64 = 0.15;
const IQR_BAND: f64 = 2.0;
/// Perfherder's standard deviation for a value that stands alone, and ours for a steady one.
const ASSUMED_SPREAD: f64 = 0.15;
const STEADY_SPREAD: f64 = 0.01;
const ENOUGH_RUNS: usize = 3;
const ENOUGH_VALUES: usize = 4;
/// With fewer, the 95th percentile is one of a run's three largest values.
const ENOUGH_FOR_TAIL: usize = 60;
/// A rise by less than one failure in a thousand is no regression.
const LEAST_RATE: f64 = 0.001;

/// One metric on both sides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MetricChange {
    /// The benchmark or transaction. It is empty for the whole of a load test.
    pub name: String,
    /// What was measured of it.
    pub measure: String,
    /// `median`, `p95`, `mean` or `rate`.
    pub statistic: String,
    /// `nanoseconds`, `bytes`, `count`, `ratio`, or the file's own word.
    pub unit: String,
    /// Which way is better.
    pub better: Direction,
    /// The baseline's median run, or the rate in all its runs.
    pub before: f64,
    /// The same for the current side.
    pub after: f64,
    /// 0.4 is 40% more. `None` if the baseline is zero.
    pub change: Option<f64>,
    /// Its 95% interval. It covers the variation that `test` sees.
    pub interval: Option<[f64; 2]>,
    /// What was decided.
    pub outcome: Outcome,
    /// How many runs each side has.
    pub runs: Pair<usize>,
    /// How `p` was found.
    pub test: Test,
    /// Two-sided.
    pub p: f64,
    /// `p`, corrected for the number of metrics.
    pub adjusted_p: f64,
    /// From -1 to 1, and positive if the current values are the larger.
    pub cliffs_delta: Option<f64>,
    /// Where the current value lies against the baseline's runs.
    pub bands: Bands,
}

/// What became of a metric, from the worst to the best.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It got worse by more than the threshold, and noise does not explain that.
    Regression,
    /// Neither a regression nor a slowdown of twice the threshold can be ruled out.
    Inconclusive,
    /// It got better beyond noise.
    Improvement,
    /// It is within the threshold, and twice the threshold is ruled out.
    Unchanged,
}

/// A test for noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Test {
    /// Mann-Whitney, on one figure for each run.
    RanksOfRuns,
    /// Student's t on their logarithms, where the runs are too few for any ranks to count.
    StudentOfRuns,
    /// Mann-Whitney on the values within the runs. For a tail, Fisher's test of how many lie in it.
    WithinRuns,
    /// Fisher's exact test of the counts of failures.
    Failures,
    /// There is no replicate, so a spread is assumed.
    Assumed,
}

/// Perfana's checks. Each is true if every current run is outside the band, on one side of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bands {
    /// 15% around the baseline.
    pub percent: bool,
    /// Twice the interquartile range of the baseline's runs. `None` with under three runs.
    pub iqr: Option<bool>,
}

/// What two sides of results show.
#[derive(Clone, Debug, Default)]
pub struct Judged {
    /// Every metric that both sides have, the worst first.
    pub metrics: Vec<MetricChange>,
    /// What could not be judged.
    pub doubts: Vec<Doubt>,
}

/// A metric, with what deciding on it needs beyond its public figures.
struct Measured {
    metric: MetricChange,
    /// The worst change that the data allow, positive if it is for the worse.
    worst_case: Option<f64>,
    resolution: f64,
    is_guessed: bool,
}

/// `threshold` is 0.05 for 5%.
pub fn judge(sides: &Pair<Vec<Series>>, threshold: f64, warnings: &mut Vec<String>) -> Judged {
    let mut doubts = Vec::new();
    let wanted: Vec<_> = (pairs(sides, warnings, &mut doubts).into_iter())
        .flat_map(|pair| {
            let judged = pair.iter().map(|it| it.judged).find(|it| !it.is_empty());
            judged.unwrap_or_default().iter().map(move |statistic| (pair, *statistic))
        })
        .collect();
    let measured = wanted.iter().map(|(pair, statistic)| measure(*pair, *statistic, wanted.len()));
    let mut metrics: Vec<_> = measured.flatten().collect();

    // What cannot have raised an alarm, such as no failure on either side, is no reason for caution.
    let mut family: Vec<_> = metrics.iter_mut().map(|it| &mut it.metric).collect();
    family.retain(|it| it.before != it.after);
    let adjusted = stats::adjusted(&family.iter().map(|it| it.p).collect::<Vec<_>>());
    family.into_iter().zip(adjusted).for_each(|(metric, p)| metric.adjusted_p = p);

    for it in &mut metrics {
        it.metric.outcome = it.decide(threshold);
        if it.is_guessed && matches!(it.metric.outcome, Outcome::Regression | Outcome::Improvement)
        {
            it.metric.outcome = Outcome::Inconclusive;
            doubts.push(Doubt::UnknownDirection { name: it.metric.title() });
        }
    }
    let mut metrics: Vec<_> = metrics.into_iter().map(|it| it.metric).collect();
    metrics.sort_by(|one, other| {
        let order = |it: &MetricChange| (it.outcome, it.is_tail());
        order(one).cmp(&order(other)).then(other.worsening().total_cmp(&one.worsening()))
    });
    Judged { metrics, doubts }
}

fn measure(pair: Pair<&Series>, statistic: Statistic, family: usize) -> Option<Measured> {
    let (before, after) = (pair.before.figure(statistic)?, pair.after.figure(statistic)?);
    let (runs, values) = (pair.map(|it| it.by_run(statistic)), pair.map(|it| it.pooled()));
    let counts = runs.map(Vec::len);
    let is_thin =
        |it: &&Series| it.runs.iter().any(|run| (1..ENOUGH_FOR_TAIL).contains(&run.values().len()));
    if statistic == Statistic::TAIL && pair.iter().any(is_thin) {
        return None;
    }
    let has_values = values.before.len() > counts.before
        && values.iter().all(|values| values.len() >= ENOUGH_VALUES);
    let noise = match pair.map(|it| it.failed_of()) {
        Pair { before: Some(before), after: Some(after) } => of_failures(before, after),
        _ if has_values && counts.before.min(counts.after) < ENOUGH_RUNS => {
            within_runs(&values, statistic)
        }
        _ if counts.before.max(counts.after) >= ENOUGH_RUNS => of_runs(&runs, family)?,
        _ => assumed(&runs, if pair.after.is_steady { STEADY_SPREAD } else { ASSUMED_SPREAD }),
    };
    let is_outside = |reach: f64| {
        runs.after.iter().all(|it| *it > before + reach)
            || runs.after.iter().all(|it| *it < before - reach)
    };
    let iqr = quantile(&runs.before, 0.75) - quantile(&runs.before, 0.25);
    let ratio = Some(after / before).filter(|ratio| ratio.is_finite() && *ratio > 0.0);
    // The runs' interval is around their means, and is widened to hold the change of their medians.
    let centre = ratio.map(|ratio| match noise.test {
        Test::RanksOfRuns | Test::StudentOfRuns => {
            runs.map(|all| mean(&all.iter().map(|it| it.ln()).collect::<Vec<_>>())).growth().exp()
        }
        _ => ratio,
    });
    let interval = ratio.zip(centre).zip(noise.reach).map(|((ratio, centre), reach)| {
        [(centre / reach.exp()).min(ratio) - 1.0, (centre * reach.exp()).max(ratio) - 1.0]
    });
    let metric = MetricChange {
        name: pair.after.name.clone(),
        measure: pair.after.measure.clone(),
        statistic: if noise.test == Test::Failures {
            "rate".to_owned()
        } else {
            statistic.to_string()
        },
        unit: pair.after.unit.clone(),
        better: pair.after.better,
        before,
        after,
        change: Some((after - before) / before.abs()).filter(|it| it.is_finite()),
        interval: interval.filter(|bounds| bounds.iter().all(|it| it.is_finite())),
        outcome: Outcome::Unchanged,
        runs: counts,
        test: noise.test,
        p: noise.p,
        adjusted_p: noise.p,
        cliffs_delta: noise.delta,
        bands: Bands {
            percent: is_outside(PERCENT_BAND * before.abs()),
            iqr: (counts.before >= ENOUGH_RUNS).then(|| is_outside(IQR_BAND * iqr)),
        },
    };

    // With a single value a side nothing is known of the noise, and the report says so.
    let spread =
        noise.reach.filter(|_| noise.test != Test::Assumed && noise.test != Test::Failures);
    let worst_case = spread.filter(|it| it.is_normal()).zip(centre).map(|(reach, centre)| {
        let margin = (reach * noise.one_sided).exp();
        match metric.better {
            Direction::Lower => centre * margin - 1.0,
            Direction::Higher => 1.0 - centre / margin,
        }
    });
    let resolution = pair.before.resolution.max(pair.after.resolution);
    Some(Measured { metric, worst_case, resolution, is_guessed: pair.after.is_guessed })
}

struct Noise {
    test: Test,
    p: f64,
    delta: Option<f64>,
    /// Half the width of the interval for the logarithm of the ratio.
    reach: Option<f64>,
    /// The share of that width at which a one-sided bound lies.
    one_sided: f64,
}

fn of_runs(runs: &Pair<Vec<f64>>, family: usize) -> Option<Noise> {
    let is_positive = runs.iter().flatten().all(|it| *it > 0.0);
    let scaled = runs.map(|all| {
        all.iter().map(|it| if is_positive { it.ln() } else { *it }).collect::<Vec<_>>()
    });
    let student = stats::student(&scaled.before, &scaled.after)?;
    let ranks = stats::mann_whitney(&runs.before, &runs.after);
    // Ties make the rank test approximate, and then it cannot reach its least p-value either.
    let least = if ranks.delta.abs() == 1.0 {
        ranks.p
    } else {
        stats::least_rank_p(runs.before.len(), runs.after.len())
    };
    let (test, p) = match least * family as f64 <= LEVEL {
        true => (Test::RanksOfRuns, ranks.p),
        false => (Test::StudentOfRuns, student.p),
    };
    Some(Noise {
        test,
        p,
        delta: Some(ranks.delta),
        reach: is_positive.then_some(student.reach),
        one_sided: student.bound / student.reach,
    })
}

fn within_runs(values: &Pair<Vec<f64>>, statistic: Statistic) -> Noise {
    let error = values.map(|all| match statistic {
        Statistic::Mean => stats::error_of_mean(all) / mean(all),
        Statistic::Percentile(rank) => {
            stats::error_of_quantile(all, rank / 100.0) / quantile(all, rank / 100.0)
        }
    });
    let (p, delta) = if statistic == Statistic::TAIL {
        let mut all = [&values.before[..], &values.after].concat();
        all.sort_by(f64::total_cmp);
        let edge = quantile(&all, 0.95);
        let inside = values
            .map(|all| (all.iter().filter(|it| **it >= edge).count() as u64, all.len() as u64));
        (stats::fisher(inside.before, inside.after), None)
    } else {
        let ranks = stats::mann_whitney(&values.before, &values.after);
        (ranks.p, Some(ranks.delta))
    };
    Noise {
        test: Test::WithinRuns,
        p,
        delta,
        reach: Some(NORMAL_REACH * error.before.hypot(error.after)),
        one_sided: NORMAL_BOUND / NORMAL_REACH,
    }
}

/// The interval is that of Katz and others (1978).
fn of_failures(before: (u64, u64), after: (u64, u64)) -> Noise {
    let variance: f64 =
        [before, after].iter().map(|(failed, of)| 1.0 / *failed as f64 - 1.0 / *of as f64).sum();
    let reach = Some(NORMAL_REACH * variance.sqrt());
    Noise {
        test: Test::Failures,
        p: stats::fisher(before, after),
        delta: None,
        reach,
        one_sided: NORMAL_BOUND / NORMAL_REACH,
    }
}

fn assumed(runs: &Pair<Vec<f64>>, spread: f64) -> Noise {
    let error = spread * runs.iter().map(|all| 1.0 / all.len() as f64).sum::<f64>().sqrt();
    let p = hotdiff_delta::two_sided_p((mean(&runs.after) / mean(&runs.before)).ln() / error);
    Noise {
        test: Test::Assumed,
        p,
        delta: None,
        reach: Some(NORMAL_REACH * error),
        one_sided: NORMAL_BOUND / NORMAL_REACH,
    }
}

impl MetricChange {
    /// Its name, measure and statistic.
    pub fn title(&self) -> String {
        let statistic =
            if self.test == Test::Failures || self.unit == "/s" { "" } else { &self.statistic };
        let words = [&self.name, &self.measure, statistic];
        words.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// Whether a side has a single run.
    pub fn rests_on_one_run(&self) -> bool {
        self.runs.iter().any(|count| *count == 1)
    }

    /// The change, positive if it is for the worse.
    pub(crate) fn worsening(&self) -> f64 {
        let sign = if self.better == Direction::Lower { 1.0 } else { -1.0 };
        let from_zero = if self.after == self.before { 0.0 } else { f64::MAX.copysign(self.after) };
        sign * self.change.unwrap_or(from_zero)
    }

    fn is_tail(&self) -> bool {
        self.statistic == "p95"
    }

    /// Whether noise does not explain its change.
    fn is_clear(&self) -> bool {
        let leaves_bands = match self.test {
            Test::Failures | Test::Assumed => true,
            _ if self.runs.iter().all(|count| *count >= ENOUGH_RUNS) => true,
            _ => self.bands.percent && self.bands.iqr != Some(false),
        };
        let sign = (self.after - self.before).signum();
        let is_sizeable = self.cliffs_delta.is_none_or(|delta| delta * sign >= NEGLIGIBLE);
        self.adjusted_p <= LEVEL && leaves_bands && is_sizeable
    }
}

impl Outcome {
    /// What it amounts to in the rule for verdicts.
    pub fn measurement(self) -> Measurement {
        match self {
            Self::Regression => Measurement::Worse,
            Self::Inconclusive => Measurement::Unclear,
            Self::Improvement | Self::Unchanged => Measurement::Bounded,
        }
    }
}

impl Measured {
    fn decide(&self, threshold: f64) -> Outcome {
        let metric = &self.metric;
        // A tail moves with every hiccup of the machine.
        let threshold = if metric.is_tail() { threshold.max(PERCENT_BAND) } else { threshold };
        let least = if metric.test == Test::Failures { LEAST_RATE } else { self.resolution };
        let threshold = threshold.max(least / metric.before.abs());

        let worsening = metric.worsening();
        let has_moved = (metric.after - metric.before).abs() > least;
        let is_large = has_moved && (worsening.abs() > threshold || metric.before == 0.0);
        if is_large && metric.is_clear() {
            return if worsening > 0.0 { Outcome::Regression } else { Outcome::Improvement };
        }

        let is_worse = is_large && worsening > 0.0;
        if !is_worse && is_bounded(worsening, self.worst_case.unwrap_or(worsening), threshold) {
            Outcome::Unchanged
        } else {
            Outcome::Inconclusive
        }
    }
}
