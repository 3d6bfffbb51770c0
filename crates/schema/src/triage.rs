//! The part of a report that needs a diff: the suspects, and the evidence for each.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Pair, Verification, Verified};

/// The part of a report that needs a diff.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Triage {
    /// Whether the diff accounts for the regression. `None` if there is no regression, or no diff.
    pub explained: Option<bool>,
    /// The model that scored the suspects, if one did.
    pub model: Option<ModelIdentity>,
    /// The revisions of the diff, if it is from git.
    pub origin: Option<Origin>,
    /// How many logical changes the diff has.
    pub changes: usize,
    /// What speaks for none of them being the cause. `None` if there is no regression.
    pub innocence: Option<Innocence>,
    /// Best first.
    pub suspects: Vec<Suspect>,
    /// The changes in functions that ran, suspects or not, if there is a regression. At most 500.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub touches: Vec<Touch>,
    /// How the reverts ended, if hotdiff made any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// The command that judges a recording of a reverted build.
    pub recheck: Option<String>,
}

/// The answer that no change in the diff is the cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Innocence {
    /// Its share of the belief.
    pub share: f64,
    /// What that rests on. The names may change between releases.
    pub features: BTreeMap<String, f64>,
}

/// Which model ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelIdentity {
    /// Its name or file name.
    pub name: String,
    /// Of its GGUF file.
    pub sha256: String,
}

/// One logical change that may be the cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suspect {
    /// The same in every run on this diff.
    pub id: String,
    /// Its most telling part.
    #[serde(flatten)]
    pub place: Location,
    /// All of its parts.
    pub locations: Vec<Location>,
    /// The function or definition that it changes.
    pub function: Option<String>,
    /// How sure the measurements are.
    pub confidence: Confidence,
    /// The reason, in figures that can be checked.
    pub why: String,
    /// The first lines of the most telling part.
    pub quote: Vec<QuotedLine>,
    /// Its parts in their surroundings, with the cost of each line.
    #[serde(default)]
    pub excerpts: Vec<Excerpt>,
    /// The profiles' names for its function. For a constant or a type, those of the users that grew.
    #[serde(default)]
    pub frames: Vec<String>,
    /// The grown functions that it leads to.
    pub reaches: Vec<Reach>,
    /// The measurements.
    pub evidence: Evidence,
    /// The command that reverts it, and nothing else.
    pub verify: String,
    /// What reverting it showed, if that was tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified: Option<Verified>,
    /// The commit that made it, if the diff is from git and it is committed.
    pub commit: Option<Commit>,
}

/// Lines on the after side. A pure deletion sits at the line above.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// From the repository's root.
    pub file: String,
    /// The first and the last.
    pub lines: [u32; 2],
}

/// How sure the measurements are. The model has no say in this.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// Neither growth nor a chain ties it to the regression.
    Low,
    /// There is growth in it and there are rivals, or a chain leads from it to the growth.
    Medium,
    /// There is growth in it, and no close rival.
    High,
}

/// A line of a diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QuotedLine {
    /// `-` for a removed line and `+` for an added one. `…` stands for lines left out.
    pub mark: char,
    /// Its number on its own side.
    pub line: u32,
    /// Its text.
    pub text: String,
}

/// Some lines of one file of a diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Excerpt {
    /// From the repository's root.
    pub file: String,
    /// In order.
    pub lines: Vec<CostedLine>,
}

/// A line of a diff, and what it costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostedLine {
    /// `-` for a removed line, `+` for an added one and a space for others. `…` stands for a gap.
    pub mark: char,
    /// Its number on the after side, or on the before side if it was removed.
    pub line: u32,
    /// Its text.
    pub text: String,
    /// With all that it calls.
    pub cost: Pair<f64>,
}

/// A change in a function that ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Touch {
    /// As a suspect's.
    pub id: String,
    /// Its first part.
    #[serde(flatten)]
    pub place: Location,
    /// The profiles' names for its function.
    pub frames: Vec<String>,
}

/// A way from a suspect to a function that grew.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reach {
    /// From the changed definition to the grown function, both included.
    pub through: Vec<String>,
    /// Whether each calls the next. If not, each is named by the next.
    pub by_calls: bool,
    /// The cost at its end.
    pub cost: Pair<f64>,
}

/// What was measured about a suspect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// The cost of its old lines before, and of its new lines after, with all that they call.
    pub on_lines: Pair<f64>,
    /// The total cost of its function.
    pub in_function: Pair<f64>,
    /// Its share of the belief that the evidence leaves to all changes and to none.
    pub share: f64,
    /// The log-likelihood that the model gave the grown functions' names after reading it.
    pub model: Option<f64>,
    /// How little the model expected its new lines after its old ones, in nats per token.
    pub surprise: Option<f64>,
    /// The model's state after reading it, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Vec<f32>>,
    /// What it was ranked by.
    pub score: f64,
    /// The inputs of that score that are not zero. Their names may change between releases.
    pub features: BTreeMap<String, f64>,
}

/// A commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    /// In full.
    pub hash: String,
    /// Its author's name.
    pub author: String,
    /// The first line of its message.
    pub subject: String,
}

/// The revisions that a report's suspects are changes of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The repository.
    pub repo: PathBuf,
    /// The hash of the before side.
    pub base: String,
    /// The hash of the after side, or `None` for the work tree.
    pub head: Option<String>,
}

impl Triage {
    /// The first suspect, if the measurements support it.
    pub fn lead(&self) -> Option<&Suspect> {
        self.suspects
            .first()
            .filter(|it| it.confidence > Confidence::Low)
    }
}

impl Confidence {
    /// `low`, `medium` or `high`.
    pub fn name(self) -> &'static str {
        match self {
            Confidence::Low => "low",
            Confidence::Medium => "medium",
            Confidence::High => "high",
        }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.lines {
            [first, last] if first == last => write!(out, "{}:{first}", self.file),
            [first, last] => write!(out, "{}:{first}-{last}", self.file),
        }
    }
}
