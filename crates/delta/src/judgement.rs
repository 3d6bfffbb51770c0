//! Decides what two sets of profiles show, from the change of the total and the change of shape.
//!
//! A total that grew is not enough for a regression, because a busy machine does that too. Either
//! the shape must have moved, or every run must show the growth. Nor is an equal total enough for a
//! pass: a slowdown of twice the threshold must be ruled out, and the shape must not hide one.
//!
//! The *total* is a side's mean cost per run, and the *threshold* is the relative growth of it that
//! counts as a regression. A pass rules out twice the threshold, and not the threshold itself,
//! since noisy data cannot tell a growth just below a limit from one just above it.
//!
//! The *shape* is each function's share of the total. The *drift* is how many times slower the
//! after side's machine ran the code that no change affected. A *stall* is a stretch in which a
//! thread had lost its processor but was still sampled, which piles samples on one stack.

use hotdiff_schema::{Judgement, MISS_RATE, Pair, Reason, is_bounded};
use hotdiff_stats::t_quantile;

use crate::estimate::Estimate;
use crate::shape::Shape;
use crate::stalls::could_be_stalls;
use crate::{Delta, Normalization};

/// A side needs this many samples. With fewer, sampling alone moves its total by a fifth.
const FEWEST_SAMPLES: f64 = 100.0;
/// One side may have fewer samples if the total surely rose to more than double.
const SURELY_DOUBLED: f64 = 1.0;
/// One side may have fewer samples if the total surely fell to less than half.
const SURELY_HALVED: f64 = -0.5;
/// The shape has changed if more than this share of the samples moved. Two runs of one build seldom
/// differ by so much, as docs/accuracy.md shows.
const SHAPE_THRESHOLD: f64 = 0.08;
/// This smaller change of shape is enough to suspect that a faster machine masks a regression. It
/// was set by hand.
const MASKED_SHAPE_THRESHOLD: f64 = SHAPE_THRESHOLD / 2.0;
/// Time that moves into new functions counts only above this share. It was set by hand.
const REPLACED_THRESHOLD: f64 = 0.25;
/// A busy machine seldom grows a total by more than this: 48% was measured as the 90th percentile.
const BEYOND_BUSY_MACHINE: f64 = 0.5;

/// The measurements from which the rules choose a [`Reason`]. In all of them, 0.05 is 5%.
struct Figures {
    /// The relative growth that counts as a regression.
    threshold: f64,
    /// The relative change of the mean total. It is infinite for growth from nothing.
    growth: f64,
    /// The uncertainty of that change, if the totals are sampled and can be compared.
    estimate: Option<Estimate>,
    /// The share of the samples that moved between functions, beyond chance.
    moved: f64,
    /// Whether the shape changed, but in a way that stalls could explain.
    could_be_stalls: bool,
    /// How many times slower the after side ran the code that was not affected.
    drift: f64,
    /// The number of samples in all runs of each side.
    samples: Pair<f64>,
    /// Whether the costs were counted exactly, and so have no noise.
    is_exact: bool,
    /// Whether the totals mean nothing, so that only the shares of functions are compared.
    compares_shares: bool,
}

impl Delta {
    /// Judges whether the after side costs more than the before side by over `threshold`, where
    /// 0.05 is 5%. The result holds the conclusion, and the figures that it rests on.
    pub fn judge(&self, threshold: f64) -> Judgement {
        let figures = Figures::measure(self, threshold);
        Judgement {
            reason: figures.reason(),
            threshold,
            // A relative change means nothing unless the earlier total is positive.
            change: (self.totals().before > 0.0).then_some(figures.growth),
            interval: figures.estimate.map(Estimate::interval),
            shape: figures.moved,
            shape_threshold: SHAPE_THRESHOLD,
            drift: figures.drift,
            runs: self.run_totals(),
            samples: figures.samples,
        }
    }
}

impl Figures {
    /// Takes from the profiles every measurement that the rules need.
    fn measure(delta: &Delta, threshold: f64) -> Self {
        let is_exact = delta.is_exact();
        let compares_shares = delta.mode == Normalization::Share;
        let samples = delta.samples();

        let growth = relative_growth(delta.totals());
        // Exact totals have no uncertainty, and totals that were scaled to be equal say nothing.
        let estimate = if is_exact || compares_shares {
            None
        } else {
            Estimate::new(&delta.run_totals(), samples)
        };

        let shape = Shape::of(delta);
        let moved = share_that_moved(&shape, growth);
        Self {
            threshold,
            growth,
            estimate,
            moved,
            // Stalls need testing only if there is a change of shape for them to explain.
            could_be_stalls: moved > SHAPE_THRESHOLD && could_be_stalls(delta, shape.drift),
            // The speed of the machine does not affect exact counts.
            drift: if is_exact { 1.0 } else { shape.drift },
            samples,
            is_exact,
            compares_shares,
        }
    }

    /// Chooses the conclusion. Which rules apply depends on how the costs were measured, and on
    /// whether the total grew past the threshold.
    ///
    /// Sampled costs allow no conclusion if the samples are too few. Exact counts have no noise, so
    /// for them the threshold alone decides.
    fn reason(&self) -> Reason {
        if !self.is_exact && !self.has_enough_samples() {
            return Reason::TooFewSamples;
        }
        if self.compares_shares {
            return self.reason_from_shares();
        }

        let has_grown = self.growth > self.threshold;
        match (self.is_exact, has_grown) {
            (true, true) => Reason::CountedExactly,
            (true, false) => Reason::WithinThreshold,
            (false, true) => self.reason_if_total_grew(),
            (false, false) => self.reason_if_total_did_not_grow(),
        }
    }

    /// Returns whether there are enough samples to conclude anything. Both sides need them, unless
    /// one has few only because it is so much faster than the other.
    fn has_enough_samples(&self) -> bool {
        let has_enough = self.samples.map(|count| *count >= FEWEST_SAMPLES);
        let is_lopsided = self
            .estimate
            .map(Estimate::interval)
            .is_some_and(|change| change.low > SURELY_DOUBLED || change.high < SURELY_HALVED);

        if is_lopsided {
            has_enough.before || has_enough.after
        } else {
            has_enough.before && has_enough.after
        }
    }

    /// Chooses the conclusion when the totals cannot be compared. The share of the samples that
    /// moved between functions is then held against the threshold, in place of the growth.
    ///
    /// A regression must pass [`SHAPE_THRESHOLD`] too, because a smaller move could be noise, and
    /// stalls must not explain it. A pass needs data that rule out a move of twice the threshold.
    fn reason_from_shares(&self) -> Reason {
        // A share `p` of `n` samples has the variance `p * (1 - p) / n`, which is at most 0.25 / n.
        let variance: f64 = self.samples.iter().map(|count| 0.25 / count).sum();
        // This is the largest move that fits the data, with an error of `MISS_RATE`. With infinite
        // degrees of freedom, the t distribution is the normal one.
        let upper_bound = self.moved + t_quantile(1.0 - MISS_RATE, f64::INFINITY) * variance.sqrt();

        if self.could_be_stalls {
            Reason::CouldBeStalls
        } else if self.moved > self.threshold.max(SHAPE_THRESHOLD) {
            Reason::ShapeMoved
        } else if self.moved > self.threshold {
            Reason::CouldBeNoise
        } else if is_bounded(self.moved, upper_bound, self.threshold) {
            Reason::WithinThreshold
        } else {
            Reason::TooUncertain
        }
    }

    /// Chooses the conclusion for a total that grew past the threshold. A slower machine does that
    /// too, so a regression needs a change of shape, or runs that all show the growth.
    ///
    /// A change of shape is no evidence if stalls could have made it. Without either kind of
    /// evidence, the answer names what else could explain the growth: stalls, or plain noise.
    fn reason_if_total_grew(&self) -> Reason {
        if self.moved > SHAPE_THRESHOLD && !self.could_be_stalls {
            Reason::ShapeMoved
        } else if self.estimate.is_some_and(Estimate::runs_separate) {
            Reason::RunsSeparate
        } else if self.could_be_stalls {
            Reason::CouldBeStalls
        } else {
            Reason::CouldBeNoise
        }
    }

    /// Chooses the conclusion for a sampled total that did not grow past the threshold.
    ///
    /// It is too uncertain if the data also fit a growth of twice the threshold. Otherwise it
    /// passes, unless the change of shape suggests a regression that the total hides. That can
    /// happen in two ways. Both sides may have been recorded for the same length of time (a fixed
    /// window), so that the slower one did less work for the same total. Or the after side's
    /// machine may have been faster, and made up for the slower code.
    fn reason_if_total_did_not_grow(&self) -> Reason {
        // This is the largest growth that fits the data. The estimate needs the logarithm of each
        // run's total, so there is none if one is zero or negative. The measured growth stands in.
        let upper_bound = self.estimate.map_or(self.growth, Estimate::upper_bound);

        if !is_bounded(self.growth, upper_bound, self.threshold) {
            Reason::TooUncertain
        } else if self.could_be_hidden_by_fixed_window() || self.could_be_hidden_by_faster_machine()
        {
            Reason::HiddenGrowth
        } else {
            Reason::WithinThreshold
        }
    }

    /// Returns whether the shape changed while the total stayed level. A regression looks like that
    /// if both sides were recorded for the same time, and the slower one got less work done.
    ///
    /// The move must be beyond noise, and as large as a growth that would count. A total that fell
    /// by the threshold or more is not level, so that is taken for a real speed-up.
    fn could_be_hidden_by_fixed_window(&self) -> bool {
        self.moved > SHAPE_THRESHOLD.max(self.threshold) && self.growth > -self.threshold
    }

    /// Returns whether the total would have grown by twice the threshold, had the after side's
    /// machine not been faster. The drift is only an estimate, so the shape must have moved too.
    fn could_be_hidden_by_faster_machine(&self) -> bool {
        // `1 + growth` is the ratio of the totals, and dividing by the drift takes the machine out.
        let growth_beyond_drift = (1.0 + self.growth) / self.drift - 1.0;
        self.moved > MASKED_SHAPE_THRESHOLD && growth_beyond_drift > 2.0 * self.threshold
    }
}

/// Returns the change of the total as a share of the before side's total, where 0.05 is 5%.
///
/// A share of a total that is zero or negative has no meaning, yet callers need a number to compare
/// with a threshold. A rise from there is infinite, so that a cost that appears from nothing
/// exceeds every threshold. No change or a fall is zero, so that it exceeds none.
fn relative_growth(totals: Pair<f64>) -> f64 {
    if totals.before > 0.0 {
        totals.growth() / totals.before
    } else if totals.growth() > 0.0 {
        f64::INFINITY
    } else {
        0.0
    }
}

/// Reduces the measures of a change of shape to one share, given the total's relative growth. It
/// takes the larger of two measures, because each sees regressions that the other misses.
///
/// Time that moved into new functions (`replaced`) may be only a rename. It is used in place of
/// `moved` only if there is much of it, and the total also grew by more than a busy machine
/// accounts for.
fn share_that_moved(shape: &Shape, growth: f64) -> f64 {
    if shape.replaced > REPLACED_THRESHOLD && growth > BEYOND_BUSY_MACHINE {
        shape.replaced.max(shape.rerouted)
    } else {
        shape.moved.max(shape.rerouted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    #[test]
    fn a_faster_machine_does_not_mask_a_slower_function() {
        // The total fell by 7%. The machine was a quarter faster, and `d` still grew by a half.
        let delta = delta(
            "m;a 20000 / m;b 20000 / m;c 20000 / m;d 20000",
            "m;a 15000 / m;b 15000 / m;c 15000 / m;d 29500",
        );
        assert_eq!(delta.judge(0.05).reason, Reason::HiddenGrowth);
    }

    #[test]
    fn equal_totals_pass_only_if_twice_the_threshold_is_ruled_out() {
        let few = delta("m;a 200", "m;a 200").judge(0.05);
        let many = delta("m;a 2000", "m;a 2000").judge(0.05);
        assert_eq!(few.reason, Reason::TooUncertain);
        assert_eq!(many.reason, Reason::WithinThreshold);
    }
}
