//! Estimates how much of a function's growth is its own fault.
//!
//! A sampling profile has no call counts, so it cannot say outright whether a function got slower
//! or is called more. There are two signs. More calls scale all lines of a function alike, while a
//! slowdown moves time between them. And more calls tend to make the callers' other work grow too.
//!
//! ```text
//! fault = evidence_inside × (1 − explained_by_callers²)
//! ```
//!
//! The square lets callers that grew a little excuse next to nothing, and callers that grew just
//! as much excuse all. This form and all constants here are set by hand, and were not fitted.
//!
//! A function's **pieces** are the places in it where samples fell: a change's lines, an unchanged
//! line, or a callee if there are no lines. A caller's **other work** is its cost outside that
//! function. **Drift** is how many times slower the machine ran unaffected code after the diff.

use hotdiff_schema::Pair;

use super::{FunctionCosts, Piece};

/// A ratio of fewer samples than this says little: its standard error is about 1/√12, or 30%.
const FEWEST_SAMPLES: f64 = 12.0;
/// Lines with fewer samples than this are taken not to have run. It allows for one stray sample.
const FEWEST_SAMPLES_OF_RUNNING: f64 = 2.0;
/// A caller's other work says little about a function if it is less than this share of it.
const LEAST_OTHER_WORK: f64 = 0.15;
/// The rest of a function counts as at least this share of it. If it is smaller, its shifts are
/// mostly noise, and dividing by its true share would magnify them.
const LEAST_SHARE_OF_REST: f64 = 0.35;
/// A function counts as having grown by at least about 1%, to keep a divisor away from zero.
const LEAST_LOG_GROWTH: f64 = 0.01;
/// The evidence where the profile cannot tell, which stands for even odds.
const UNDECIDED: f64 = 0.5;
/// A loss of share on changed lines counts beyond this many of its largest standard errors.
const STANDARD_ERRORS_OF_CHANCE: f64 = 2.0;
/// Where code starts to run that did not before, the cause is in that function or in its caller.
/// The function keeps this share, a little over half, because the deciding branch may be in it.
const ORIGIN_OF_NEWLY_EXECUTED: f64 = 0.6;

/// How far a function's growth is its own doing. Each number is from 0 to 1.
#[derive(Clone, Copy, Default)]
pub(crate) struct Blame {
    /// The share of its growth that it keeps, and does not hand to its callers.
    pub fault: f64,
    /// How far its callers' other work grew as it did, which suggests that it is only called more.
    pub explained_by_callers: f64,
    /// The share of its time that moved between its pieces, beyond chance.
    pub moved: f64,
    /// Whether its unchanged lines ran only on the after side, so that something steered work
    /// there.
    pub is_newly_executed: bool,
}

/// What is needed to compare the costs of the two sides.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    /// The cost that one sample stands for.
    pub per_sample: Pair<f64>,
    /// How many times slower the after side ran code that was not affected.
    pub drift: f64,
}

impl Scale {
    /// Returns how much a cost grew beyond the machine's drift.
    pub fn excess(self, cost: Pair<f64>) -> f64 {
        cost.excess(self.drift)
    }

    /// Returns the after cost over the before cost. One sample is added to each side, so that code
    /// that never ran before has a finite ratio.
    fn ratio(self, cost: Pair<f64>) -> f64 {
        (cost.after.max(0.0) + self.per_sample.after)
            / (cost.before.max(0.0) + self.per_sample.before)
    }
}

impl Blame {
    /// Samples cannot clear a function entirely, so every changed function keeps this much.
    pub const LEAST_FAULT: f64 = 0.1;
    /// Nor can they convict it, so a little is always left for its callers.
    const MOST_FAULT: f64 = 0.95;

    /// Weighs the signs of a slowdown inside a function against those of its being called more.
    pub fn of(function: &FunctionCosts, scale: Scale) -> Self {
        // A function that did not grow has nothing to hand to its callers, and a new one has no
        // earlier self to be compared with.
        let total = function.inclusive;
        if total.after <= total.before.max(0.0) || (function.is_new && total.before == 0.0) {
            return Self {
                fault: Self::MOST_FAULT,
                ..Self::default()
            };
        }

        let changed = cost_on_changed_lines(function);
        let unchanged = subtract(total, changed);
        // The unchanged lines had next to no samples before, and have enough now to be sure of.
        let is_newly_executed = function.has_lines
            && unchanged.before < FEWEST_SAMPLES_OF_RUNNING * scale.per_sample.before
            && unchanged.after >= FEWEST_SAMPLES * scale.per_sample.after;

        let moved = share_moved(function, scale);
        // Old lines that only began to run were sent their work, so they are no sign of a slowdown
        // inside the function.
        let inside = if is_newly_executed {
            0.0
        } else {
            evidence_inside(function, changed, moved, scale)
        };
        let explained_by_callers = explained_by_callers(function, scale);
        let fault = inside * (1.0 - explained_by_callers * explained_by_callers);
        Self {
            fault: fault.clamp(Self::LEAST_FAULT, Self::MOST_FAULT),
            explained_by_callers,
            moved,
            is_newly_executed,
        }
    }

    /// Returns the share of a function's growth that starts in it, whether or not it was changed.
    /// That is its fault, rescaled so that the least is zero: the floor is only there to allow for
    /// a change that the samples miss.
    ///
    /// The exception is a function that only began to run while its `caller` ran before. The work
    /// took a new path at that call, so the two split the growth in a fixed proportion.
    pub fn origin(self, caller: Self) -> f64 {
        if self.is_newly_executed && !caller.is_newly_executed {
            ORIGIN_OF_NEWLY_EXECUTED
        } else {
            (self.fault - Self::LEAST_FAULT).max(0.0) / (1.0 - Self::LEAST_FAULT)
        }
    }
}

/// Returns what some lines of a function cost on the after side, less what they would cost had they
/// grown only as the code around them did. Half a sample is added to their old cost, since lines
/// without samples may still have run. The code around them is the rest of the function or, if that
/// has too few samples to tell, its callers' other work.
pub(crate) fn growth_beyond_surroundings(
    lines: Pair<f64>,
    function: &FunctionCosts,
    scale: Scale,
) -> f64 {
    let rest = subtract(function.inclusive, lines);
    let ratio = if rest.after.max(rest.before) >= FEWEST_SAMPLES * scale.per_sample.after {
        scale.ratio(rest)
    } else {
        ratio_of_other_work(function, scale)
    };
    lines.after - (lines.before + scale.per_sample.before / 2.0) * ratio
}

/// Returns the strongest sign, from 0 to 1, that the growth starts inside a function. `changed` is
/// the cost of its changed lines, and `moved` is its [`share_moved`].
fn evidence_inside(function: &FunctionCosts, changed: Pair<f64>, moved: f64, scale: Scale) -> f64 {
    let total = function.inclusive;
    // The first sign is the share of the growth by which the changed lines outgrew the rest.
    let on_changed_lines = growth_beyond_surroundings(changed, function, scale) / total.growth();

    // The second is time that moved between pieces, against what one slowdown would move. A rewrite
    // can hide such a move: time that is on changed lines on both sides may or may not be the same
    // work, so its share is added at even odds.
    let rewritten = (changed.before / total.before).min(changed.after / total.after) * UNDECIDED;
    let by_movement = moved / share_moved_by_one_slowdown(function) + rewritten;

    // Without lines, a slowdown in the function's own code would move nothing that can be seen.
    let unseen = if function.has_lines { 0.0 } else { UNDECIDED };
    on_changed_lines.max(by_movement).max(unseen).min(1.0)
}

/// Returns the fraction of a function's growth, from 0 to 1, that more calls would explain.
///
/// Cost is calls times cost per call, so the logarithms of their ratios add up. The growth of the
/// callers' other work stands in for the unknown ratio of calls. The machine's drift is divided
/// out of both.
fn explained_by_callers(function: &FunctionCosts, scale: Scale) -> f64 {
    let of_calls = (ratio_of_other_work(function, scale) / scale.drift).ln();
    let of_cost = (scale.ratio(function.inclusive) / scale.drift).ln();
    (of_calls / of_cost.max(LEAST_LOG_GROWTH)).clamp(0.0, 1.0)
}

/// Returns how many times the other work of a function's nearest caller grew, passing over callers
/// that do too little else to tell. If all do, it returns the machine's drift.
fn ratio_of_other_work(function: &FunctionCosts, scale: Scale) -> f64 {
    let least =
        (FEWEST_SAMPLES * scale.per_sample.after).max(LEAST_OTHER_WORK * function.inclusive.after);
    let mut costs = function.other_work_of_callers.iter().map(|(_, cost)| *cost);
    match costs.find(|cost| cost.after.max(cost.before) >= least) {
        Some(cost) => scale.ratio(cost),
        None => scale.drift,
    }
}

/// Returns the share of a function's time that moved between its pieces beyond chance, or the share
/// that one change's lines lost if that is more. The pieces miss such a loss in a recursion.
///
/// Chance is allowed for in the loss too: a share of n samples has a standard error of at most
/// √(1/n).
fn share_moved(function: &FunctionCosts, scale: Scale) -> f64 {
    let standard_error = (scale.per_sample.before / function.inclusive.before).sqrt();
    let lost = function.share_lost_by_a_change - STANDARD_ERRORS_OF_CHANCE * standard_error;
    distance_between_sides(function, scale).max(lost)
}

/// Returns the total-variation distance between the two sides' splits of a function's time: half
/// the sum of the differences in each piece's share. Each difference is first reduced by its
/// standard error, which for a share p of n and of m samples is about √(p/n + p/m).
fn distance_between_sides(function: &FunctionCosts, scale: Scale) -> f64 {
    let total = function.inclusive;
    // A function without samples before has no earlier split to compare with.
    if total.before <= 0.0 {
        return 0.0;
    }

    let inverse_samples =
        scale.per_sample.before / total.before + scale.per_sample.after / total.after;
    let shifts = function.pieces.values().map(|cost| {
        let share = Pair::from_fn(|side| cost[side] / total[side]);
        let standard_error = (share.after.max(share.before) * inverse_samples).sqrt();
        (share.growth().abs() - standard_error).max(0.0) / 2.0
    });
    shifts.sum()
}

/// Returns the share of a function's time that would move if all its growth were in the one piece
/// that grew most. The share that did move is measured against this.
///
/// If a piece has the share p of a cost B, and growth G there makes the cost A = B + G, then its
/// share becomes (pB + G) / A. That is (1 − p) × G / A more than p.
fn share_moved_by_one_slowdown(function: &FunctionCosts) -> f64 {
    let total = function.inclusive;
    let most_grown = function
        .pieces
        .values()
        .max_by(|one, other| one.growth().total_cmp(&other.growth()));
    let share_of_rest = most_grown.map_or(1.0, |piece| 1.0 - piece.before / total.before);
    share_of_rest.max(LEAST_SHARE_OF_REST) * total.growth() / total.after
}

/// Sums the cost of a function's samples that were on the lines of any change.
fn cost_on_changed_lines(function: &FunctionCosts) -> Pair<f64> {
    let mut sum = Pair::default();
    for (piece, cost) in &function.pieces {
        if let Piece::Changed(_) = piece {
            sum += *cost;
        }
    }
    sum
}

/// Returns what is left of a cost without a part of it, which is never less than zero.
fn subtract(whole: Pair<f64>, part: Pair<f64>) -> Pair<f64> {
    Pair::from_fn(|side| (whole[side] - part[side]).max(0.0))
}
