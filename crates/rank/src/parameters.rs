//! The numbers that turn evidence into a ranking.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The ranker. The program embeds it from `models/ranker.json`, which `models/training` fits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameters {
    /// A score is the sum of features, each times its weight here. The answer "no change in the
    /// diff is the cause" has features and a score too.
    pub weights: Weights,
    /// Where the confidences begin.
    pub thresholds: Thresholds,
    /// The weights of the signals that any language model gives.
    pub signals: Weights,
    /// What was fitted for one model in particular.
    pub head: Option<Head>,
}

/// By name.
pub type Weights = BTreeMap<String, f64>;

/// Shares of the belief. A confidence also needs the growth or the chain that defines it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Thresholds {
    /// The least for `high`.
    pub high: f64,
    /// The least for `medium`, as a share of the first suspect's.
    pub medium: f64,
    /// If the diff being innocent has more than this many times the first suspect's, all are `low`.
    pub innocent: f64,
    /// The least for being listed at all.
    pub listed: f64,
}

/// A linear function of a model's state after it has read a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Head {
    /// The model's name in the catalogue.
    pub model: String,
    /// One for each dimension of the state.
    pub direction: Vec<f32>,
    /// Replaces [`Parameters::signals`], and has a weight for `head`.
    pub signals: Weights,
}

pub(crate) fn weigh(weights: &Weights, values: &BTreeMap<&str, f64>) -> f64 {
    values.iter().fold(0.0, |sum, (name, value)| {
        sum + value * weights.get(*name).unwrap_or(&0.0)
    })
}
