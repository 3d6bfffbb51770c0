//! The seam between the ranking and a language model: text goes in, and only numbers come back.

use hotdiff_schema::ModelIdentity;

/// A language model, which the ranking uses without knowing how it runs.
pub trait Scorer {
    /// Returns the text around a change, with the fields `{name}`, `{old}`, `{new}` and
    /// `{workload}`.
    fn template(&self) -> &str;

    /// Has the model read each prompt. This is called only if it could change the first suspect.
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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prompt {
    /// The text up to the change's new lines, which has its old lines.
    pub opening: String,
    /// The change's new lines.
    pub new_lines: String,
    /// The text between the new lines and the names.
    pub closing: String,
    /// The names of the functions that grew.
    pub names: String,
}

/// What the model made of a [`Prompt`].
#[derive(Clone, Debug)]
pub struct Opinion {
    /// The log-likelihood of the names of the grown functions, after the change.
    pub names: f64,
    /// The negated log-likelihood of the new lines, per token. It is low for a rewording, which
    /// follows from the old lines.
    pub surprise: f64,
}
