//! The evidence about one regression, reduced to the numbers that scoring needs.

use super::{Values, Weights};
use crate::Feature;

// The next three weights are set by hand: no set of traced regressions is large enough to fit them.

/// Without profiles, a perfect fit to the traces counts as much as a line's whole growth would.
const WEIGHT_OF_TRACES_ALONE: f64 = 6.0;
/// Features that come from spans count for little, since a span's time holds that of all the
/// functions that have no span of their own.
const WEIGHT_OF_SPANS: f64 = 0.3;
/// Beside profiles, which know more, a fit to the traces only breaks ties.
const WEIGHT_OF_TRACES_BESIDE_PROFILES: f64 = 1.5;
/// More input shows less than this fraction of its cost as a change of shape. It is set by hand,
/// halfway between growth that is all alike and growth that is all in one place.
const MOST_SHAPE_OF_MORE_INPUT: f64 = 0.5;

/// The changes of one diff, competing with each other and with innocence to explain a regression.
#[derive(Clone, Debug, Default)]
pub struct Contest {
    /// There is one for each change that could be the cause.
    pub contenders: Vec<Contender>,
    /// The features of the answer that none of them is.
    pub innocence: Values<Feature>,
    /// Whether the after side may have had more input, and grew as if it had.
    pub could_be_input: bool,
    /// The part that traces have in the evidence.
    pub traces: Traces,
}

/// One change in a [`Contest`].
#[derive(Clone, Debug, Default)]
pub struct Contender {
    /// Its features that are not zero.
    pub features: Values<Feature>,
    /// How well it fits what traces say, from 0 to 1, if it does at all.
    pub trace_fit: Option<f64>,
    /// Whether a revert has decided about it, so that it no longer competes.
    pub is_settled: bool,
}

/// The part that traces have in the evidence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Traces {
    /// There are only profiles.
    #[default]
    Absent,
    /// The features come from profiles, and traces say more.
    BesideProfiles,
    /// There are no profiles, so the features come from the traces' spans.
    Alone,
}

/// Tells whether a program grew as it would with more input. `change` is the relative growth of its
/// total, and `shape` is the share of its samples that moved between functions.
///
/// A relative growth c makes up c / (1 + c) of the after side. A change adds that in one place, so
/// nearly all of it shows as shape. More input makes most of the program grow together. If the
/// growth is not known, the answer is no.
pub fn looks_like_more_input(change: Option<f64>, shape: f64) -> bool {
    let added_share = change.map_or(0.0, |change| change / (1.0 + change));
    shape < added_share * MOST_SHAPE_OF_MORE_INPUT
}

impl Contender {
    /// Returns the value of one of its features.
    pub fn feature(&self, feature: Feature) -> f64 {
        self.features.get(&feature).copied().unwrap_or(0.0)
    }

    /// Returns the logarithm of its odds of being the cause, up to a constant that all share. That
    /// is the weighted sum of its features, plus its fit to the traces, which counts for more if
    /// there are no profiles.
    pub(super) fn score(&self, weights: &Weights<Feature>, traces: Traces) -> f64 {
        let by_features = weights.apply(&self.features);
        let fit = self.trace_fit.unwrap_or(0.0);
        match traces {
            Traces::Absent => by_features,
            Traces::BesideProfiles => WEIGHT_OF_TRACES_BESIDE_PROFILES * fit + by_features,
            Traces::Alone => WEIGHT_OF_TRACES_ALONE * fit + WEIGHT_OF_SPANS * by_features,
        }
    }

    /// Returns its strongest evidence of any kind: growth in it, a link to growth, or traces. Each
    /// of those runs from 0 for none to 1 for the most there can be.
    ///
    /// A score can be high from the look of a change alone. This tells whether anything that was
    /// measured supports it.
    pub(super) fn strongest_evidence(&self) -> f64 {
        let in_profiles = self
            .feature(Feature::MostGrowth)
            .max(self.feature(Feature::BestLink));
        in_profiles.max(self.trace_fit.unwrap_or(0.0))
    }
}
