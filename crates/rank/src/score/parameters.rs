//! The fitted numbers that turn evidence into a ranking.

use serde::{Deserialize, Serialize};

use super::{Signal, Weights};
use crate::Feature;

/// The ranker. The program embeds it from `models/ranker.json`, which `models/training` fits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameters {
    /// A score is the sum of features, each times its weight here. The answer that no change is
    /// the cause has features and a score too.
    pub weights: Weights<Feature>,
    /// The probabilities at which the confidences begin.
    pub thresholds: Thresholds,
    /// The weights of the language model's signals.
    pub signals: Weights<Signal>,
}

/// The probabilities that a suspect needs. A confidence also needs the evidence that defines it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Thresholds {
    /// The least probability for `high`.
    pub high: f64,
    /// The least probability for `medium`, as a fraction of the first suspect's.
    pub medium: f64,
    /// If innocence is more than this many times as probable as the first suspect, all are `low`.
    pub innocent: f64,
    /// The least probability for being listed at all. Zero asks for a full list.
    pub listed: f64,
}
