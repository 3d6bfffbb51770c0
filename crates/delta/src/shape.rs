//! A slow machine scales every function alike, and a regression changes the profile's shape.
//! This measures the shape, and the scale.

use hotdiff_profile::FrameId;
use hotdiff_schema::Pair;
use hotdiff_stats::{mean, variance};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Delta, is_toolchain};

/// Two runs of one build differ in total by 12% at the median and 48% at the 90th percentile on a
/// busy machine. These describe that as a prior on the logarithm of the scale.
const DRIFT_SPREAD: f64 = 0.2;
const LARGEST_DRIFT: f64 = 0.4;
/// How much functions disagree on the scale, beyond sampling.
pub(crate) const DISAGREEMENT: f64 = 0.08;

pub(crate) struct Shape {
    /// The share of the samples that moved between functions that both builds have, beyond what
    /// chance would move. Renaming and inlining move nothing here.
    pub moved: f64,
    /// The same, with functions that only one build has counted as themselves.
    pub replaced: f64,
    /// The most that one function's share with all that it calls changed, beyond chance. This sees
    /// a caller that does more of the work that fills the profile anyway.
    pub rerouted: f64,
    /// How much slower the after side ran the code that was not affected.
    pub drift: f64,
}

/// For each run, the weight of each group of stacks.
type Groups = Pair<Vec<Vec<f64>>>;

impl Shape {
    pub fn of(delta: &Delta) -> Self {
        let functions = &delta.by_function;
        let mut is_ever_inlined = vec![false; functions.keys.len()];
        for ((_, frame), key) in delta.tree.frames().zip(&functions.key_of_frame) {
            key.iter()
                .for_each(|key| is_ever_inlined[*key] |= frame.inlined);
        }
        // The compiler spreads time over inlined library code as it pleases, so that counts as its caller.
        let roles: Vec<_> = (delta.tree.frames().zip(&functions.key_of_frame))
            .map(|((_, frame), key)| {
                key.map(|key| (key, is_toolchain(&delta.tree, frame)))
                    .filter(|&(key, is_library)| !(is_library && is_ever_inlined[key]))
            })
            .collect();
        let is_shared = |key: usize| {
            delta
                .runs
                .iter()
                .all(|runs| runs.iter().any(|run| run.functions[key].total != 0.0))
        };
        let shared_roles: Vec<_> = roles
            .iter()
            .map(|role| role.filter(|(key, _)| is_shared(*key)))
            .collect();
        let (shared, all) = rayon::join(
            || group(delta, |frame| shared_roles[frame.index()]),
            || group(delta, |frame| roles[frame.index()]),
        );
        Self {
            moved: distance(delta, &shared),
            replaced: distance(delta, &all),
            rerouted: rerouted(
                delta,
                &roles
                    .iter()
                    .flatten()
                    .filter(|(key, is_library)| !is_library && is_shared(*key))
                    .map(|(key, _)| *key)
                    .collect(),
            ),
            drift: drift(delta, &shared),
        }
    }
}

/// Groups stacks by their innermost function of the program, and the library function below it.
/// `role` gives a frame's function and whether that is the library's, or `None` to pass over it.
fn group(delta: &Delta, role: impl Fn(FrameId) -> Option<(usize, bool)>) -> Groups {
    const NONE: u32 = u32::MAX;
    let keys = delta
        .tree
        .inherit((NONE, NONE), |(own, library), frame| match role(frame) {
            Some((function, false)) => (function as u32, NONE),
            Some((function, true)) => (own, function as u32),
            None => (own, library),
        });
    let mut numbers = FxHashMap::default();
    let mut number = |key| {
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    };
    let groups: Vec<usize> = delta
        .leaves
        .iter()
        .map(|leaf| number(keys[leaf.index()]))
        .collect();
    let sum = |own: &[f64]| {
        let mut sums = vec![0.0; numbers.len()];
        groups
            .iter()
            .zip(&delta.leaves)
            .for_each(|(group, leaf)| sums[*group] += own[leaf.index()].abs());
        sums
    };
    delta
        .runs
        .map(|runs| runs.par_iter().map(|run| sum(&run.own)).collect())
}

/// The total-variation distance between the sides' mean shares, less what noise would give.
fn distance(delta: &Delta, groups: &Groups) -> f64 {
    let samples = delta.samples();
    let totals = groups.map(|runs| {
        runs.iter()
            .map(|sums| sums.iter().sum::<f64>().max(f64::MIN_POSITIVE))
            .collect::<Vec<_>>()
    });
    let (mut seen, mut expected, mut spread) = (0.0, 0.0, 0.0);
    for group in 0..groups.before[0].len() {
        let shares = Pair::from_fn(|side| {
            groups[side]
                .iter()
                .zip(&totals[side])
                .map(|(sums, total)| sums[group] / total)
                .collect::<Vec<_>>()
        });
        let (shift, noise) = shift_and_noise(&shares, samples);
        seen += shift;
        // The mean and the variance of the size of a normal error.
        expected += (std::f64::consts::FRAC_2_PI * noise).sqrt();
        spread += (1.0 - std::f64::consts::FRAC_2_PI) * noise;
    }
    ((seen - expected - spread.sqrt()) / 2.0).max(0.0)
}

fn rerouted(delta: &Delta, keys: &FxHashSet<usize>) -> f64 {
    /// Standard errors. The largest of many shifts is tested, so two are too few.
    const REACH: f64 = 3.5;
    let samples = delta.samples();
    let shift = |key: &usize| {
        let shares = delta.runs.map(|runs| {
            runs.iter()
                .map(|run| run.functions[*key].total / run.total)
                .collect::<Vec<_>>()
        });
        let (shift, noise) = shift_and_noise(&shares, samples);
        shift - REACH * noise.sqrt()
    };
    keys.iter()
        .map(shift)
        .filter(|shift| shift.is_finite())
        .fold(0.0, f64::max)
}

/// The size of the difference between the sides' mean shares, and its variance by chance.
fn shift_and_noise(shares: &Pair<Vec<f64>>, samples: Pair<f64>) -> (f64, f64) {
    let means = shares.map(|shares| mean(shares.iter().copied()));
    let pooled = (means.before + means.after) / 2.0;
    let noise = Pair::from_fn(|side| {
        let binomial = pooled * (1.0 - pooled) / samples[side].max(1.0);
        binomial.max(variance(&shares[side]) / shares[side].len() as f64)
    });
    (means.growth().abs(), noise.before + noise.after)
}

/// The ratio that most groups agree on, near one. It never takes more than half of the growth,
/// for a caller that does more of everything looks the same as a slow machine.
fn drift(delta: &Delta, groups: &Groups) -> f64 {
    const FEWEST_SAMPLES: f64 = 5.0;
    const STEPS: i32 = 80;
    let per_sample = delta.sample_weight();
    let votes: Vec<_> = (0..groups.before[0].len())
        .filter_map(|group| {
            let weights = groups.map(|runs| mean(runs.iter().map(|sums| sums[group])));
            let counts = Pair::from_fn(|side| weights[side] / per_sample[side]);
            let variance = 1.0 / counts.before + 1.0 / counts.after + DISAGREEMENT.powi(2);
            counts
                .iter()
                .all(|count| *count >= FEWEST_SAMPLES)
                .then(|| ((weights.after / weights.before).ln(), variance))
        })
        .collect();
    let support = |scale: f64| {
        let agreement: f64 = votes
            .iter()
            .map(|(ratio, variance)| {
                (-(ratio - scale).powi(2) / (2.0 * variance)).exp() / variance.sqrt()
            })
            .sum();
        (agreement + 1.0) * (-scale.powi(2) / (2.0 * DRIFT_SPREAD.powi(2))).exp()
    };
    let scales = (-STEPS..=STEPS).map(|step| LARGEST_DRIFT * f64::from(step) / f64::from(STEPS));
    let best = scales
        .map(|scale| (scale, support(scale)))
        .max_by(|one, other| one.1.total_cmp(&other.1))
        .map_or(0.0, |(scale, _)| scale);
    let totals = delta.totals();
    let growth = (totals.after / totals.before).ln();
    if growth > 0.0 {
        best.min(growth / 2.0).exp()
    } else {
        best.exp()
    }
}
