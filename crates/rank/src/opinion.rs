//! Lets a language model reorder the shortlist, within bounds.

use std::collections::BTreeMap;

use hotdiff_schema::ModelIdentity;

use crate::Parameters;
use crate::parameters::weigh;

/// No signal counts for more than this many of its usual spreads.
const LARGEST_SIGNAL: f64 = 2.0;
/// The usual spread of each signal among the suspects of one diff.
const NAMES_SPREAD: f64 = 2.0;
const SURPRISE_SPREAD: f64 = 1.0;

/// A language model, which the ranking uses without knowing how it runs.
pub trait Scorer {
    /// The text around a change, with the fields `{name}`, `{old}`, `{new}` and `{workload}`.
    fn template(&self) -> &str;

    /// Has the model read each prompt. This is called only if there are suspects.
    fn read(&self, prompts: &[Prompt]) -> Result<Reply, ScorerError>;
}

/// Why a model that the user asked for could not run.
pub type ScorerError = Box<dyn std::error::Error + Send + Sync>;

/// What came of asking a [`Scorer`].
#[derive(Clone, Debug)]
pub enum Reply {
    /// The user wants no model.
    Declined,
    /// The default model is missing or broken. The ranking goes on without it, and warns.
    Unavailable {
        /// The message of the error that kept it from running.
        cause: String,
    },
    /// The model read the prompts.
    Read {
        /// Which model it was.
        model: ModelIdentity,
        /// Its repository and revision, if they are known.
        origin: Option<String>,
        /// One opinion for each prompt, in their order.
        opinions: Vec<Opinion>,
    },
}

/// What the model reads about one change, in this order.
#[derive(Clone, Debug)]
pub struct Prompt {
    /// Up to its new lines.
    pub opening: String,
    /// Its new lines.
    pub new_lines: String,
    /// From there to the names.
    pub closing: String,
    /// The functions that grew.
    pub names: String,
}

/// What the model made of a [`Prompt`].
#[derive(Clone, Debug)]
pub struct Opinion {
    /// The log-likelihood of the names.
    pub names: f64,
    /// The negated log-likelihood of the new lines, per token. A rewording follows from the old ones.
    pub surprise: f64,
    /// Its mean state from the new lines to the names.
    pub state: Vec<f32>,
}

/// What each suspect's score gains. Signals count as differences from the shortlist's mean.
pub(crate) fn votes(
    opinions: &[Opinion],
    model: &ModelIdentity,
    parameters: &Parameters,
) -> Vec<f64> {
    let head = parameters
        .head
        .as_ref()
        .filter(|head| head.model == model.name);
    let along = |opinion: &Opinion| {
        let products = head
            .iter()
            .flat_map(|head| &head.direction)
            .zip(&opinion.state);
        products
            .map(|(weight, value)| f64::from(weight * value))
            .sum()
    };
    let centred = |signal: &dyn Fn(&Opinion) -> f64, opinion| {
        let mean = opinions.iter().map(signal).sum::<f64>() / opinions.len() as f64;
        (signal(opinion) - mean).clamp(-LARGEST_SIGNAL, LARGEST_SIGNAL)
    };
    let vote = |opinion| {
        let signals = BTreeMap::from([
            ("names", centred(&|it| it.names / NAMES_SPREAD, opinion)),
            (
                "surprise",
                centred(&|it| it.surprise / SURPRISE_SPREAD, opinion),
            ),
            ("head", centred(&along, opinion)),
        ]);
        weigh(
            head.map_or(&parameters.signals, |head| &head.signals),
            &signals,
        )
    };
    opinions.iter().map(vote).collect()
}
