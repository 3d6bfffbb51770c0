//! The part of a report that needs a diff: the suspects, and the evidence for each.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Coverage, Pair, Verification, Verified};

/// The part of a report that needs a diff: the changes that may have caused the regression.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Triage {
    /// Whether the diff accounts for the regression. It is null without a regression or a diff.
    pub explained: Option<bool>,
    /// The language model that scored the suspects, if one did.
    pub model: Option<ModelIdentity>,
    /// The revisions of the diff, if it is from git.
    pub origin: Option<Origin>,
    /// The number of logical changes in the diff.
    pub changes: usize,
    /// Which of those changes ran, if hotdiff could count that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The case that no change in the diff is the cause. It is null if there is no regression.
    pub innocence: Option<Innocence>,
    /// The changes that may be the cause, the most likely first.
    pub suspects: Vec<Suspect>,
    /// Up to 500 changes in functions that ran, whether they are suspects or not. They are listed
    /// only if there is a regression.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub touches: Vec<Touch>,
    /// The outcome of reverting suspects, if hotdiff tried that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// The shell command that judges a recording of a build in which a suspect was reverted.
    pub recheck: Option<String>,
}

/// The hypothesis that no change in the diff is the cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Innocence {
    /// The probability, from 0 to 1, that no change in the diff is the cause.
    pub share: f64,
    /// The inputs of that probability, by name. The names may change between releases.
    pub features: BTreeMap<String, f64>,
}

/// The identity of a language model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelIdentity {
    /// The model's name, or the name of its file.
    pub name: String,
    /// The SHA-256 hash of the model's GGUF file.
    pub sha256: String,
}

/// One logical change that may be the cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suspect {
    /// The change's identifier, which is the same in every run on this diff.
    pub id: String,
    /// The part of the change that is most relevant to the regression.
    #[serde(flatten)]
    pub place: Location,
    /// The locations of all parts of the change.
    pub locations: Vec<Location>,
    /// The name of the function or definition that was changed.
    pub function: Option<String>,
    /// How firmly the measurements tie this change to the regression.
    pub confidence: Confidence,
    /// The reason for suspecting this change, in words and in figures that can be checked.
    pub why: String,
    /// The first lines of the diff of the most relevant part.
    pub quote: Vec<QuotedLine>,
    /// The parts of the change in their surroundings, with the cost of each line.
    #[serde(default)]
    pub excerpts: Vec<Excerpt>,
    /// The names that the changed function has in the profiles. For a constant or a type, the names
    /// of the functions that use it and grew.
    #[serde(default)]
    pub frames: Vec<String>,
    /// The chains that lead from the change to functions that grew.
    pub reaches: Vec<Reach>,
    /// The measurements that the change was ranked by.
    pub evidence: Evidence,
    /// How often the changed function was called in one run, before and after, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<Pair<u64>>,
    /// The shell command that reverts this change, and nothing else.
    pub verify: String,
    /// The outcome of reverting this change, if that was tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified: Option<Verified>,
    /// The commit that made the change, if the diff is from git and the change is committed.
    pub commit: Option<Commit>,
}

/// A range of lines on the after side. A pure deletion is placed at the line above it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// The file's path from the repository's root.
    pub file: String,
    /// The numbers of the first and the last line.
    pub lines: [u32; 2],
}

/// How firmly the measurements tie a change to the regression. The language model has no say in it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// The changed code did not grow, and no chain leads from it to code that did.
    Low,
    /// The changed code grew but other changes could explain that too, or a chain of calls or uses
    /// leads from the change to code that grew.
    Medium,
    /// The changed code grew, and no other change comes close as an explanation.
    High,
}

/// A line of a diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QuotedLine {
    /// `-` for a removed line and `+` for an added one. `…` stands for lines left out.
    pub mark: char,
    /// The line's number on the after side, or on the before side if it was removed.
    pub line: u32,
    /// The line's text.
    pub text: String,
}

/// Some lines of one file of a diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Excerpt {
    /// The file's path from the repository's root.
    pub file: String,
    /// The lines, in the order of the diff.
    pub lines: Vec<CostedLine>,
}

/// A line of a diff, and what it costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostedLine {
    /// `-` for a removed line, `+` for an added one and a space for others. `…` stands for a gap.
    pub mark: char,
    /// The line's number on the after side, or on the before side if it was removed.
    pub line: u32,
    /// The line's text.
    pub text: String,
    /// The cost of the line with all that it calls, before and after.
    pub cost: Pair<f64>,
}

/// A change in a function that ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Touch {
    /// The change's identifier, which is the same as its `id` as a suspect.
    pub id: String,
    /// The location of the first part of the change.
    #[serde(flatten)]
    pub place: Location,
    /// The names that the changed function has in the profiles.
    pub frames: Vec<String>,
}

/// A chain of calls or uses that leads from a suspect to a function that grew.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reach {
    /// The names along the chain, from the changed definition to the grown function, both included.
    pub through: Vec<String>,
    /// Whether each definition in the chain calls the next. If not, each is used by the next.
    pub by_calls: bool,
    /// The cost at the end of the chain, before and after.
    pub cost: Pair<f64>,
}

/// What was measured about a suspect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// The cost of the removed lines before, and of the added lines after, with all that they call.
    pub on_lines: Pair<f64>,
    /// The cost of the changed function with all that it calls, before and after.
    pub in_function: Pair<f64>,
    /// The probability, from 0 to 1, that this change is the cause. The rest goes to the other
    /// changes, and to the hypothesis that none of them is.
    pub share: f64,
    /// The log-likelihood that the language model gave to the names of the grown functions after it
    /// read the change.
    pub model: Option<f64>,
    /// How little the language model expected the added lines after the removed ones, in nats per
    /// token.
    pub surprise: Option<f64>,
    /// The score by which the suspects are ranked. A higher score is a likelier cause.
    pub score: f64,
    /// The inputs of the score that are not zero, by name. The names may change between releases.
    pub features: BTreeMap<String, f64>,
}

/// A git commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    /// The commit's full hash.
    pub hash: String,
    /// The name of the commit's author.
    pub author: String,
    /// The first line of the commit's message.
    pub subject: String,
}

/// The two git revisions whose difference was searched for suspects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The path of the repository.
    pub repo: PathBuf,
    /// The commit hash of the before side.
    pub base: String,
    /// The commit hash of the after side, or null if that side is the work tree.
    pub head: Option<String>,
}

impl Triage {
    /// Returns the first suspect, unless its confidence is low.
    pub fn lead(&self) -> Option<&Suspect> {
        self.suspects
            .first()
            .filter(|suspect| suspect.confidence > Confidence::Low)
    }
}

impl Location {
    /// Tells whether the two have a line in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.file == other.file
            && self.lines[0] <= other.lines[1]
            && other.lines[0] <= self.lines[1]
    }
}

impl Suspect {
    /// Returns the share of the regression that a revert has shown it to cause, or else zero.
    pub fn accounts_for(&self) -> f64 {
        self.verified.as_ref().map_or(0.0, Verified::accounts_for)
    }
}

impl Confidence {
    /// Returns `low`, `medium` or `high`.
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
