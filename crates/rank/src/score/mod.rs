//! Turns features into probabilities, confidences and an order, and lets a language model vote.
//!
//! From [`Contest`] to [`Standings`] this needs nothing but numbers. So the scores that are
//! published for the saved training tables come from this same code, by way of the `standings`
//! example.

mod contest;
mod parameters;
mod prompt;
mod scorer;
mod standings;
mod vote;
mod weights;

pub use contest::{Contender, Contest, Traces, looks_like_more_input};
pub use parameters::{Parameters, Thresholds};
pub(crate) use prompt::prompt;
pub use scorer::{Opinion, Prompt, Reply, Scorer, ScorerError};
pub use standings::{Standing, Standings};
pub use vote::Signal;
pub use weights::{Predictor, Values, WeightError, Weights, by_name, from_names};
