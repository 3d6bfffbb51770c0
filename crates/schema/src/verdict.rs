//! The one rule that turns measurements and doubts into a verdict, for every command.
//!
//! People gate merges on a pass, so it means "all of it was measured, and it is fine". It never
//! means "nothing was found".

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Doubt;

/// The answer to "did it get slower?".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Both sides are complete and comparable, and a slowdown of twice the threshold is ruled out.
    Pass,
    /// A cost grew past the threshold, and noise does not explain it.
    Regression,
    /// The data support neither a pass nor a regression.
    Inconclusive,
}

/// What the figures of one cost show, before any doubt about them is weighed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measurement {
    /// The cost grew past the threshold, and noise does not explain that.
    Worse,
    /// The estimated growth is within the threshold, and [`is_bounded`] holds.
    Bounded,
    /// The figures fit both a regression and no change.
    Unclear,
}

/// A slowdown of twice the threshold may pass at most this often.
pub const MISS_RATE: f64 = 0.05;

/// Returns whether a cost may pass: its estimated change is within the threshold, and twice the
/// threshold is ruled out. `upper_bound` is the largest change that the data allow with a one-sided
/// error of [`MISS_RATE`]. All three are shares, where 0.05 is 5%.
pub fn is_bounded(estimate: f64, upper_bound: f64, threshold: f64) -> bool {
    estimate <= threshold && upper_bound <= 2.0 * threshold
}

impl Verdict {
    /// One cost that got worse is a regression, and a pass needs every cost bounded. A doubt that
    /// could flip either answer makes it inconclusive, and so does having measured nothing.
    ///
    /// ```
    /// use hotdiff_schema::{Doubt, Measurement, Side, Verdict};
    ///
    /// let after_is_cut = [Doubt::CutShort { side: Side::After }];
    /// assert_eq!(Verdict::decide(&[Measurement::Bounded], &[]), Verdict::Pass);
    /// assert_eq!(Verdict::decide(&[Measurement::Bounded], &after_is_cut), Verdict::Inconclusive);
    /// assert_eq!(Verdict::decide(&[Measurement::Worse], &after_is_cut), Verdict::Regression);
    /// assert_eq!(Verdict::decide(&[], &[]), Verdict::Inconclusive);
    /// ```
    pub fn decide(measurements: &[Measurement], doubts: &[Doubt]) -> Self {
        let is_worse = measurements.contains(&Measurement::Worse);
        let is_bounded = !measurements.is_empty()
            && measurements
                .iter()
                .all(|cost| *cost == Measurement::Bounded);

        if is_worse && !doubts.iter().any(Doubt::could_fake_a_regression) {
            Self::Regression
        } else if is_bounded && doubts.is_empty() {
            Self::Pass
        } else {
            Self::Inconclusive
        }
    }
}
