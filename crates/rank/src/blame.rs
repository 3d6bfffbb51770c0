//! How much of a function's growth starts in it.
//!
//! A caller passes all growth through, and a function that is only called more grows through no
//! fault of its own. Growth starts where time moved between a function's lines, and where the
//! code around the function did not grow alike.

use hotdiff_schema::Pair;

use crate::measure::{InFunction, Piece};

/// A ratio of fewer samples than this says little.
const FEWEST_SAMPLES: f64 = 12.0;
/// Other work that is smaller than this share of a function says little about it.
const LEAST_SURROUNDINGS: f64 = 0.15;

/// Where the rest of a function is a smaller share of it than this, its shifts are mostly noise.
const LEAST_OTHERS: f64 = 0.35;

/// Each is from 0 to 1.
#[derive(Clone, Copy, Default)]
pub(crate) struct Blame {
    /// The share of its growth that it keeps.
    pub fault: f64,
    /// How far its callers' other work grew as it did.
    pub carried: f64,
    /// The share of its time that moved between its pieces, beyond chance.
    pub moved: f64,
    /// Whether lines that it had before only started to run.
    pub woke: bool,
}

/// What is needed to compare the sides' costs.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub per_sample: Pair<f64>,
    pub drift: f64,
}

impl Scale {
    /// A sample is added to each side, so that code that never ran before has a finite ratio.
    pub fn ratio(self, cost: Pair<f64>) -> f64 {
        (cost.after.max(0.0) + self.per_sample.after)
            / (cost.before.max(0.0) + self.per_sample.before)
    }
}

impl Blame {
    /// Samples cannot clear a function entirely, nor convict it.
    pub const LEAST: f64 = 0.1;
    const MOST: f64 = 0.95;

    pub fn of(function: &InFunction, scale: Scale) -> Self {
        let total = function.total;
        if total.after <= total.before.max(0.0) || (function.is_newcomer && total.before == 0.0) {
            return Self {
                fault: Self::MOST,
                ..Self::default()
            };
        }
        let mut changed = Pair::default();
        let on_changes = function
            .pieces
            .iter()
            .filter(|(piece, _)| matches!(piece, Piece::Changed(_)));
        on_changes.for_each(|(_, cost)| changed += *cost);
        let rest = less(total, changed);
        let woke = function.has_lines
            && rest.before < 2.0 * scale.per_sample.before
            && rest.after >= FEWEST_SAMPLES * scale.per_sample.after;
        let around = ratio_around(function, Pair::default(), scale);
        let carried =
            (around / scale.drift).ln() / (scale.ratio(total) / scale.drift).ln().max(0.01);
        let carried = carried.clamp(0.0, 1.0);

        let on_lines = beyond(changed, function, scale) / total.growth();
        // Time that stays on changed lines may or may not be the same work.
        let rewritten = (changed.before / total.before).min(changed.after / total.after) / 2.0;
        let chance = 2.0 * (scale.per_sample.before / total.before).sqrt();
        let moved = moved(function, scale).max(function.vacated - chance);
        let unseen = if function.has_lines { 0.0 } else { 0.5 };
        // New work in one place takes its share from the others, so from less if that place was large.
        let grown = function
            .pieces
            .values()
            .max_by(|one, other| one.growth().total_cmp(&other.growth()));
        let others = grown
            .map_or(1.0, |piece| 1.0 - piece.before / total.before)
            .max(LEAST_OTHERS);
        let most_moved = others * total.growth() / total.after;
        let inside = if woke {
            0.0
        } else {
            on_lines.max(moved / most_moved + rewritten).max(unseen)
        };
        let fault = (inside.min(1.0) * (1.0 - carried * carried)).clamp(Self::LEAST, Self::MOST);
        Self {
            fault,
            carried,
            moved,
            woke,
        }
    }

    /// The share of the growth that starts here, with no allowance for a change that samples miss.
    /// Where code begins to run that did not before, the cause is in it or in its caller.
    pub fn origin(self, caller: Self) -> f64 {
        if self.woke && !caller.woke {
            0.6
        } else {
            (self.fault - Self::LEAST).max(0.0) / (1.0 - Self::LEAST)
        }
    }
}

/// What some lines of a function cost after, beyond what they would had they grown as the code
/// around them did.
pub(crate) fn beyond(lines: Pair<f64>, function: &InFunction, scale: Scale) -> f64 {
    let around = ratio_around(function, less(function.total, lines), scale);
    lines.after - (lines.before + scale.per_sample.before / 2.0) * around
}

/// How much the `rest` of a function grew, or if that is too little, the other work of its callers.
fn ratio_around(function: &InFunction, rest: Pair<f64>, scale: Scale) -> f64 {
    let fewest = FEWEST_SAMPLES * scale.per_sample.after;
    let is_enough = |cost: &Pair<f64>, least: f64| cost.after.max(cost.before) >= least;
    let mut callers = function.surroundings.iter().map(|(_, cost)| *cost);
    let around = Some(rest).filter(|rest| is_enough(rest, fewest));
    let least = fewest.max(LEAST_SURROUNDINGS * function.total.after);
    let around = around.or_else(|| callers.find(|cost| is_enough(cost, least)));
    around.map_or(scale.drift, |cost| scale.ratio(cost))
}

fn moved(function: &InFunction, Scale { per_sample, .. }: Scale) -> f64 {
    let Pair { before, after } = function.total;
    if before <= 0.0 {
        return 0.0;
    }
    let shifts = function.pieces.values().map(|cost| {
        let (old, new) = (cost.before / before, cost.after / after);
        let chance =
            (new.max(old) * (per_sample.before / before + per_sample.after / after)).sqrt();
        ((new - old).abs() - chance).max(0.0) / 2.0
    });
    shifts.sum()
}

fn less(whole: Pair<f64>, part: Pair<f64>) -> Pair<f64> {
    Pair::from_fn(|side| (whole[side] - part[side]).max(0.0))
}
