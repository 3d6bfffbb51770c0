//! The weights of a linear model, which are checked to be complete when they are loaded.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The inputs of a linear model, as an enum.
pub trait Predictor: Copy + Ord + 'static {
    /// Every variant.
    const ALL: &[Self];

    /// Returns the name that stands for it in JSON.
    fn name(self) -> &'static str;
}

/// The values of some predictors. One that is absent is zero.
pub type Values<P> = BTreeMap<P, f64>;

/// A weight for every predictor, and for nothing else. In JSON it is an object, by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    try_from = "BTreeMap<String, f64>",
    into = "BTreeMap<String, f64>",
    bound = "P: Predictor"
)]
pub struct Weights<P>(Values<P>);

/// Why some weights do not fit this program.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WeightError {
    /// A predictor has no weight, and so would silently count for nothing.
    #[error("the ranker has no weight for `{0}`")]
    Missing(&'static str),
    /// A name is not that of any predictor.
    #[error("the ranker does not know `{0}`")]
    Unknown(String),
}

impl<P: Predictor> Weights<P> {
    /// Returns the sum of the values, each times its weight.
    pub fn apply(&self, values: &Values<P>) -> f64 {
        values.iter().fold(0.0, |sum, (predictor, value)| {
            sum + value * self.0[predictor]
        })
    }
}

impl<P: Predictor> TryFrom<BTreeMap<String, f64>> for Weights<P> {
    type Error = WeightError;

    /// Reads weights by name. It fails on an unknown name, and on a predictor that has no weight.
    fn try_from(by_name: BTreeMap<String, f64>) -> Result<Self, WeightError> {
        let weights = from_names(by_name)?;
        match P::ALL
            .iter()
            .find(|predictor| !weights.contains_key(*predictor))
        {
            Some(missing) => Err(WeightError::Missing(missing.name())),
            None => Ok(Self(weights)),
        }
    }
}

impl<P: Predictor> From<Weights<P>> for BTreeMap<String, f64> {
    fn from(weights: Weights<P>) -> Self {
        by_name(&weights.0)
    }
}

/// Keys values by their predictors' names, as JSON has them.
pub fn by_name<P: Predictor>(values: &Values<P>) -> BTreeMap<String, f64> {
    values
        .iter()
        .map(|(predictor, value)| (predictor.name().to_owned(), *value))
        .collect()
}

/// Keys values by the predictors that their names stand for. An unknown name is an error.
pub fn from_names<P: Predictor>(by_name: BTreeMap<String, f64>) -> Result<Values<P>, WeightError> {
    let mut values = Values::new();
    for (name, value) in by_name {
        let known = P::ALL.iter().find(|predictor| predictor.name() == name);
        values.insert(*known.ok_or(WeightError::Unknown(name))?, value);
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{SHIPPED_RANKER, shipped_parameters};
    use crate::{Feature, Parameters};

    #[test]
    fn a_missing_or_unknown_weight_is_an_error() {
        let mut weights = BTreeMap::from(shipped_parameters().weights);
        weights.remove("test");
        let error = Weights::<Feature>::try_from(weights.clone()).unwrap_err();
        assert_eq!(error, WeightError::Missing("test"));

        weights.insert("tset".to_owned(), 1.0);
        let error = Weights::<Feature>::try_from(weights).unwrap_err();
        assert_eq!(error, WeightError::Unknown("tset".to_owned()));
    }

    #[test]
    fn a_ranker_with_a_misspelt_signal_does_not_load() {
        let misspelt = SHIPPED_RANKER.replace("surprise", "suprise");
        let error = serde_json::from_str::<Parameters>(&misspelt).unwrap_err();
        assert!(error.to_string().contains("`suprise`"), "{error}");
    }

    #[test]
    fn no_two_features_share_a_name() {
        assert_eq!(
            BTreeMap::from(shipped_parameters().weights).len(),
            Feature::ALL.len()
        );
    }
}
