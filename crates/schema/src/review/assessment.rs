//! What a review has found before any of it is put into words. None of this is saved as JSON.

use crate::{Doubt, Failure, MetricChange, ObjectiveResult, Pair, Verdict};

/// The verdict on two sides' results, with all that it rests on.
#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    /// The verdict of the whole review.
    pub verdict: Verdict,
    /// What bars a pass, with the most informative doubt first.
    pub doubts: Vec<Doubt>,
    /// Every metric that both sides have, the worst first.
    pub metrics: Vec<MetricChange>,
    /// What failed on the after side alone.
    pub failures: Vec<Failure>,
    /// How the objectives fared.
    pub objectives: Vec<ObjectiveResult>,
    /// The verdict on the profiles alone, if both sides have some.
    pub profile_verdict: Option<Verdict>,
}

/// Says which sides were given each kind of input, so that a review can name what is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GivenInputs {
    /// Whether any file was given with `--before` and with `--after`.
    pub results: Pair<bool>,
    /// Whether those files hold traces.
    pub traces: Pair<bool>,
    /// Whether those files hold profiles.
    pub profiles: Pair<bool>,
    /// Whether logs were given.
    pub logs: Pair<bool>,
    /// Whether a diff between the sides was given.
    pub diff: bool,
}

impl Assessment {
    /// Returns whether a measurement got worse beyond noise, so that there is a cause to look for.
    pub fn has_regressed(&self) -> bool {
        super::has_regressed(self.verdict, &self.metrics, self.profile_verdict)
    }
}
