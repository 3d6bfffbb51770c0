//! The numbers that turn evidence into a ranking.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The ranker. The program embeds it from `models/ranker.json`.
#[derive(Clone, Debug, Deserialize)]
pub struct Parameters {
    /// A change's score is the sum of its features, each times its weight here.
    pub weights: BTreeMap<String, f64>,
    /// The score of "no change in the diff is the cause".
    pub innocent: f64,
    /// What the model's favourite gains, and its least favourite loses.
    pub model_weight: f64,
    /// Where the confidences begin.
    pub thresholds: Thresholds,
}

/// The least share of the belief that earns each confidence, given the growth or chain it needs.
#[derive(Clone, Debug, Deserialize)]
pub struct Thresholds {
    /// For `high`.
    pub high: f64,
    /// For `medium`.
    pub medium: f64,
    /// For being listed at all.
    pub listed: f64,
}
