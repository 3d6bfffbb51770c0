//! Chooses the statistics of each pair of series, and measures how each changed.

use std::borrow::Cow;

use hotdiff_schema::{Bands, Direction, Doubt, MetricChange, MetricOutcome, NoiseTest, Pair};
use hotdiff_stats::{mean, quantile};

use crate::noise::{self, ENOUGH_RUNS, Noise, Spread};
use crate::series::Importance;
use crate::{Series, Statistic};

/// Perfana's defaults.
pub(crate) const PERCENT_BAND: f64 = 0.15;
const IQR_BAND: f64 = 2.0;
/// With fewer values beyond it, a percentile is one of a run's few largest values.
const FEWEST_IN_TAIL: f64 = 3.0;
const FAR_TAIL: Statistic = Statistic::Percentile(99.0);

/// A metric, with what deciding on it needs beyond its public figures.
pub(crate) struct Measured {
    pub metric: MetricChange,
    /// The worst change that the data allow, positive if it is for the worse.
    pub worst_case: Option<f64>,
    /// The factor between the two sides' nearest runs. It is under 1 if the sides overlap.
    pub least_factor: f64,
    pub resolution: f64,
    /// Whether it is known which way is better.
    pub is_directed: bool,
    /// Whether its statistic is a percentile above the median.
    pub is_tail: bool,
}

/// One statistic of one pair of series.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub pair: Pair<&'a Series>,
    pub statistic: Statistic,
    is_secondary: bool,
}

pub(crate) fn measure_all(
    pairs: &[Pair<Cow<'_, Series>>],
    doubts: &mut Vec<Doubt>,
) -> Vec<Measured> {
    let mut wanted = Vec::new();
    for pair in pairs.iter().map(|pair| pair.map(|it| &**it)) {
        let importance = pair.before.importance.min(pair.after.importance);
        let (chosen, others) = statistics(pair);
        if importance == Importance::Main && chosen.is_empty() {
            doubts.push(Doubt::NotMeasured {
                name: pair.before.title(),
            });
        }

        if importance != Importance::Listed {
            let is_secondary = importance == Importance::Secondary;
            let want = |is_secondary| {
                move |statistic| Wanted {
                    pair,
                    statistic,
                    is_secondary,
                }
            };
            wanted.extend(chosen.into_iter().map(want(is_secondary)));
            wanted.extend(others.into_iter().map(want(true)));
        }
    }

    let spread = Spread::among(&wanted);
    let main = wanted.iter().filter(|it| !it.is_secondary).count();
    let family = |it: &Wanted<'_>| if it.is_secondary { usize::MAX } else { main };
    wanted
        .iter()
        .filter_map(|it| measure(it, noise::of(it, family(it), spread)?))
        .collect()
}

/// The statistics that stand for a pair, and the others that both sides have. A summary may lack
/// the usual ones, and then the nearest stand in.
fn statistics(pair: Pair<&Series>) -> (Vec<Statistic>, Vec<Statistic>) {
    let is_shared = |statistic: &Statistic| {
        pair.iter()
            .all(|it| it.figure(*statistic).is_some() && !is_thin(it, *statistic))
    };
    let usual = pair.after.statistics;
    let mut tails = pair.after.stated();
    tails.retain(|it| it.is_tail() && !it.is_extreme() && is_shared(it));

    let centre = [usual[0], Statistic::Mean, Statistic::MEDIAN]
        .into_iter()
        .find(is_shared);
    let has_tail = usual.contains(&Statistic::TAIL);
    let tail = Some(Statistic::TAIL)
        .filter(is_shared)
        .or(tails.first().copied());
    let tail = tail.filter(|_| has_tail || centre.is_none());
    let mut chosen: Vec<_> = centre.into_iter().chain(tail).collect();
    if chosen.is_empty() {
        chosen.extend(pair.after.stated().into_iter().rfind(is_shared));
    }

    // The least and the greatest value are those of one request, so they are left out.
    let mut others = Vec::new();
    let all = [Statistic::Mean, Statistic::MEDIAN, FAR_TAIL]
        .into_iter()
        .chain(pair.after.stated());
    for statistic in all.filter(|it| has_tail && tail.is_some() && !it.is_extreme()) {
        if is_shared(&statistic) && !chosen.contains(&statistic) && !others.contains(&statistic) {
            others.push(statistic);
        }
    }
    (chosen, others)
}

fn is_thin(series: &Series, statistic: Statistic) -> bool {
    let Statistic::Percentile(rank) = statistic else {
        return false;
    };
    let is_few = |count: usize| count > 0 && count as f64 * (100.0 - rank) < FEWEST_IN_TAIL * 100.0;
    statistic.is_tail() && series.runs.iter().any(|run| is_few(run.values().len()))
}

fn measure(
    &Wanted {
        pair,
        statistic,
        is_secondary,
    }: &Wanted<'_>,
    noise: Noise,
) -> Option<Measured> {
    let (before, after) = (
        pair.before.figure(statistic)?,
        pair.after.figure(statistic)?,
    );
    let runs = pair.map(|it| it.by_run(statistic));
    let better = pair.after.better.or(pair.before.better);

    // The runs' interval is around their means, and is widened to hold the change of their medians.
    let ratio = Some(after / before).filter(|ratio| ratio.is_finite() && *ratio > 0.0);
    let centre = ratio.map(|ratio| match noise.test {
        NoiseTest::RanksOfRuns | NoiseTest::StudentOfRuns => runs
            .map(|all| mean(all.iter().map(|it| it.ln())))
            .growth()
            .exp(),
        _ => ratio,
    });
    let interval = ratio
        .zip(centre)
        .zip(noise.reach)
        .map(|((ratio, centre), reach)| {
            [
                (centre / reach.exp()).min(ratio) - 1.0,
                (centre * reach.exp()).max(ratio) - 1.0,
            ]
        });

    let is_rate = noise.test == NoiseTest::Failures;
    let metric = MetricChange {
        name: pair.after.name.clone(),
        measure: pair.after.measure.clone(),
        statistic: if is_rate {
            "rate".to_owned()
        } else {
            statistic.to_string()
        },
        unit: pair.after.unit.clone(),
        better: better.unwrap_or(Direction::Lower),
        secondary: is_secondary,
        before,
        after,
        change: Some((after - before) / before.abs()).filter(|it| it.is_finite()),
        interval: interval.filter(|bounds| bounds.iter().all(|it| it.is_finite())),
        outcome: MetricOutcome::Unchanged,
        runs: runs.map(Vec::len),
        test: noise.test,
        p: noise.p,
        adjusted_p: noise.p,
        cliffs_delta: noise.delta,
        bands: bands(before, &runs),
    };

    // With a single value a side nothing is known of the noise, and the report says so.
    let reach = noise
        .reach
        .filter(|it| it.is_normal() && noise.test != NoiseTest::Assumed && !is_rate);
    let worst_case = reach.zip(centre).map(|(reach, centre)| {
        let margin = (reach * noise.one_sided).exp();
        match metric.better {
            Direction::Lower => centre * margin - 1.0,
            Direction::Higher => 1.0 - centre / margin,
        }
    });

    let [lower, higher] = if after > before {
        [&runs.before, &runs.after]
    } else {
        [&runs.after, &runs.before]
    };
    Some(Measured {
        metric,
        worst_case,
        least_factor: higher.first()? / lower.last()?,
        resolution: pair.before.resolution.max(pair.after.resolution),
        is_directed: better.is_some(),
        is_tail: !is_rate && statistic.is_tail(),
    })
}

fn bands(before: f64, runs: &Pair<Vec<f64>>) -> Bands {
    let is_outside = |reach: f64| {
        runs.after.iter().all(|it| *it > before + reach)
            || runs.after.iter().all(|it| *it < before - reach)
    };
    let iqr = quantile(&runs.before, 0.75) - quantile(&runs.before, 0.25);
    Bands {
        percent: is_outside(PERCENT_BAND * before.abs()),
        iqr: (runs.before.len() >= ENOUGH_RUNS).then(|| is_outside(IQR_BAND * iqr)),
    }
}
