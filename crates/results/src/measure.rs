//! Chooses the statistics of each pair of series, and measures how each of them changed.

use hotdiff_schema::{Bands, Direction, Doubt, MetricChange, MetricOutcome, NoiseTest, Pair};
use hotdiff_stats::{mean, quantile};

use crate::noise::{ENOUGH_RUNS, Noise, Spread};
use crate::series::Importance;
use crate::{Series, Statistic};

/// Perfana's default bands around a baseline are 15% of its value, and twice the interquartile
/// range of its runs.
pub(crate) const PERCENT_BAND: f64 = 0.15;
const IQR_BAND: f64 = 2.0;
/// With fewer values beyond it, a percentile is just one of a run's few largest values. The number
/// was set by hand.
const FEWEST_IN_TAIL: f64 = 3.0;
const FAR_TAIL: Statistic = Statistic::Percentile(99.0);

/// A metric, with what deciding on it needs beyond its public figures.
pub(crate) struct Measured {
    /// Its outcome and its corrected p-value are provisional, until `judge` has seen all metrics.
    pub metric: MetricChange,
    /// The worst change that the data allow, positive if it is for the worse.
    pub worst_case: Option<f64>,
    /// The factor between the two sides' nearest runs. It is under 1 if the sides overlap.
    pub least_factor: f64,
    /// A difference up to this size may be rounding.
    pub resolution: f64,
    /// Whether it is known which way is better.
    pub is_directed: bool,
    /// Whether its statistic is a percentile above the median.
    pub is_tail: bool,
}

/// A metric that is to be measured: one statistic of one pair of series.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub pair: Pair<&'a Series>,
    pub statistic: Statistic,
    is_secondary: bool,
}

/// Measures every metric of the pairs. A main series whose sides have no statistic in common
/// cannot be measured, and adds a doubt.
pub(crate) fn measure_all(pairs: &[Pair<&Series>], doubts: &mut Vec<Doubt>) -> Vec<Measured> {
    let mut all = Vec::new();
    for &pair in pairs {
        let importance = pair.before.importance.min(pair.after.importance);
        if importance == Importance::Listed {
            continue;
        }

        let statistics = Statistics::of(pair);
        if importance == Importance::Main && statistics.leading.is_empty() {
            doubts.push(Doubt::NotMeasured {
                name: pair.before.title(),
            });
        }
        for statistic in statistics.leading {
            all.push(Wanted {
                pair,
                statistic,
                is_secondary: importance == Importance::Secondary,
            });
        }
        for statistic in statistics.further {
            all.push(Wanted {
                pair,
                statistic,
                is_secondary: true,
            });
        }
    }

    let spread = Spread::among(&all);
    let main_count = all.iter().filter(|wanted| !wanted.is_secondary).count();
    all.iter()
        .filter_map(|wanted| {
            // Secondary metrics are held to a stricter level, which a test of ranks could seldom
            // reach. Counting them as endlessly many makes them use Student's test.
            let family_size = if wanted.is_secondary {
                usize::MAX
            } else {
                main_count
            };
            measure(wanted, &Noise::of(wanted, family_size, spread)?)
        })
        .collect()
}

/// The statistics by which a pair of series is compared.
struct Statistics {
    /// Those that stand for it: a centre, and for the times of requests a tail too.
    leading: Vec<Statistic>,
    /// The others that both sides have, which are secondary metrics.
    further: Vec<Statistic>,
}

impl Statistics {
    /// Chooses among the statistics that both sides have. A summary may lack the usual ones, and
    /// then the nearest that it states stand in.
    fn of(pair: Pair<&Series>) -> Self {
        let usual = pair.after.statistics;
        let stated = pair.after.stated();
        let is_shared =
            |statistic: &Statistic| pair.iter().all(|series| can_give(series, *statistic));

        let centre = [usual[0], Statistic::Mean, Statistic::MEDIAN]
            .into_iter()
            .find(is_shared);
        let stated_tails = stated
            .iter()
            .filter(|stated| stated.is_tail() && !stated.is_extreme());
        let tail = [Statistic::TAIL]
            .iter()
            .chain(stated_tails)
            .copied()
            .find(is_shared);
        let tail_matters = usual.contains(&Statistic::TAIL);

        let mut leading = Vec::from_iter(centre);
        if tail_matters || centre.is_none() {
            leading.extend(tail);
        }
        if leading.is_empty() {
            leading.extend(stated.iter().copied().rfind(is_shared));
        }

        // The least and the greatest value are those of one request, so they are left out.
        let mut further = Vec::new();
        if tail_matters && tail.is_some() {
            for statistic in [Statistic::Mean, Statistic::MEDIAN, FAR_TAIL]
                .into_iter()
                .chain(stated)
            {
                let is_new = !leading.contains(&statistic) && !further.contains(&statistic);
                if is_new && !statistic.is_extreme() && is_shared(&statistic) {
                    further.push(statistic);
                }
            }
        }
        Self { leading, further }
    }
}

/// Returns whether a series has a figure for a statistic, and for a tail, whether every run that
/// has values has enough of them beyond it.
fn can_give(series: &Series, statistic: Statistic) -> bool {
    let is_thin = match statistic {
        Statistic::Percentile(rank) if statistic.is_tail() => series.runs.iter().any(|run| {
            let count = run.values().len();
            count > 0 && count as f64 * (100.0 - rank) < FEWEST_IN_TAIL * 100.0
        }),
        _ => false,
    };
    !is_thin && series.figure(statistic).is_some()
}

/// Puts together the figures of one metric. Returns `None` if a side has no figure for it.
fn measure(wanted: &Wanted<'_>, noise: &Noise) -> Option<Measured> {
    let Wanted {
        pair,
        statistic,
        is_secondary,
    } = *wanted;
    let before = pair.before.figure(statistic)?;
    let after = pair.after.figure(statistic)?;
    let runs = pair.map(|series| series.by_run(statistic));
    let better = pair.after.better.or(pair.before.better);
    let ratio = Ratio::of(after / before, &runs, noise);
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
        change: Some((after - before) / before.abs()).filter(|change| change.is_finite()),
        interval: ratio.and_then(Ratio::interval_of_change),
        outcome: MetricOutcome::Unchanged,
        runs: runs.map(Vec::len),
        test: noise.test,
        p: noise.p_value,
        adjusted_p: noise.p_value,
        cliffs_delta: noise.cliffs_delta,
        bands: bands(before, &runs),
    };

    Some(Measured {
        worst_case: ratio.and_then(|ratio| ratio.worst_case(metric.better, noise)),
        least_factor: if after > before {
            runs.after.first()? / runs.before.last()?
        } else {
            runs.before.first()? / runs.after.last()?
        },
        resolution: pair.before.resolution.max(pair.after.resolution),
        is_directed: better.is_some(),
        is_tail: !is_rate && statistic.is_tail(),
        metric,
    })
}

/// The ratio of the after side's figure to the before side's, with its uncertainty.
#[derive(Clone, Copy)]
struct Ratio {
    /// The ratio of the two figures that the report shows.
    shown: f64,
    /// The ratio that the test estimates, around which its interval lies.
    centre: f64,
    /// Half the width of the 95% interval of the ratio's logarithm.
    margin: f64,
}

impl Ratio {
    /// Returns `None` if the ratio has no logarithm, or the test gives no interval.
    fn of(shown: f64, runs: &Pair<Vec<f64>>, noise: &Noise) -> Option<Self> {
        if !(shown.is_finite() && shown > 0.0) {
            return None;
        }

        // The report shows the median runs, but the interval of runs is for their geometric means.
        let centre = match noise.test {
            NoiseTest::RanksOfRuns | NoiseTest::StudentOfRuns => {
                let mean_logs = runs.map(|figures| mean(figures.iter().map(|figure| figure.ln())));
                mean_logs.growth().exp()
            }
            _ => shown,
        };
        Some(Self {
            shown,
            centre,
            margin: noise.log_margin?,
        })
    }

    /// Returns the 95% interval of the relative change, widened to hold the change that is shown.
    fn interval_of_change(self) -> Option<[f64; 2]> {
        let low = (self.centre / self.margin.exp()).min(self.shown) - 1.0;
        let high = (self.centre * self.margin.exp()).max(self.shown) - 1.0;
        (low.is_finite() && high.is_finite()).then_some([low, high])
    }

    /// Returns the one-sided bound of the change in the direction that is worse. There is none if
    /// the spread is only assumed, because nothing is then known of the noise, and none for a rate
    /// of failures, whose few counts could seldom be bounded.
    fn worst_case(self, better: Direction, noise: &Noise) -> Option<f64> {
        if !self.margin.is_normal()
            || matches!(noise.test, NoiseTest::Assumed | NoiseTest::Failures)
        {
            return None;
        }

        let factor = (self.margin * noise.one_sided_share).exp();
        Some(match better {
            Direction::Lower => self.centre * factor - 1.0,
            Direction::Higher => 1.0 - self.centre / factor,
        })
    }
}

/// Checks whether all runs of the after side lie outside each of Perfana's bands around the
/// `baseline` figure, on the same side of it.
fn bands(baseline: f64, runs: &Pair<Vec<f64>>) -> Bands {
    let is_outside = |half_width: f64| {
        runs.after
            .iter()
            .all(|figure| *figure > baseline + half_width)
            || runs
                .after
                .iter()
                .all(|figure| *figure < baseline - half_width)
    };

    let interquartile_range = quantile(&runs.before, 0.75) - quantile(&runs.before, 0.25);
    Bands {
        percent: is_outside(PERCENT_BAND * baseline.abs()),
        iqr: (runs.before.len() >= ENOUGH_RUNS).then(|| is_outside(IQR_BAND * interquartile_range)),
    }
}
