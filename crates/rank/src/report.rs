//! The report. These types are also its JSON, so a field is never renamed or removed.

use std::collections::BTreeMap;

use hotdiff_change::{ChangeSet, Part};
use hotdiff_delta::{Doubt, FunctionDelta, Interval, Judgement, Pair, Top, Verdict};
use hotdiff_profile::Unit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Commit, Experiment, Origin, Provenance, Tree, Verification, Verified};

/// The version of the JSON.
pub const SCHEMA: u32 = 1;

/// What `compare` and `triage` find. Values are means per run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// Always [`SCHEMA`].
    pub schema: u32,
    /// Did it get slower?
    pub verdict: Verdict,
    /// The finding in one line.
    pub summary: String,
    /// What was measured, in the user's words.
    pub workload: Option<String>,
    /// What makes the finding less sure.
    pub warnings: Vec<String>,
    /// What bars a pass, and in some cases a regression too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// What got slower, and by how much.
    pub delta: Totals,
    /// Which change is to blame. Only `triage` has this.
    #[serde(flatten)]
    pub triage: Option<Triage>,
    /// Why this is, or is not, beyond noise.
    pub noise: Noise,
    /// What was built and run, if hotdiff did that itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub experiment: Option<Experiment>,
    /// How much of each module's time has a function's name.
    pub modules: Vec<ModuleCoverage>,
    /// The function that was asked for, in detail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<Drill>,
    /// What it was made from. A saved report may lack this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// Every function, by the growth of its own cost.
    pub functions: Vec<FunctionDelta>,
    /// The call paths, if they were kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Tree>,
}

/// What `top` finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Listing {
    /// What makes it less sure.
    pub warnings: Vec<String>,
    /// Every metric that the file has samples of.
    pub metrics: Vec<String>,
    /// How much of each module's time has a function's name.
    pub modules: Vec<ModuleCoverage>,
    /// The function that was asked for, in detail. Its two sides are the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<Drill>,
    /// What it was made from. A saved report may lack this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// The functions.
    #[serde(flatten)]
    pub top: Top,
    /// The source lines that at least a thousandth of the total passes through, the costliest first.
    pub lines: Vec<ListedLine>,
    /// The call paths, if they were kept. Their two sides are the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Tree>,
}

/// One source line of one profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedLine {
    /// Its file, as recorded.
    pub file: String,
    /// Its number.
    pub line: u32,
    /// The function that it ran in.
    pub function: String,
    /// The cost of its own code.
    #[serde(rename = "self")]
    pub own: f64,
    /// The cost with all that it calls.
    pub total: f64,
}

/// The change of the total, and where it lies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Totals {
    /// What was measured.
    pub metric: String,
    /// The unit of every value in the report.
    pub unit: Unit,
    /// `total`, `per-second`, `per-operation` or `share`.
    pub mode: String,
    /// The before side's total.
    pub before: f64,
    /// The after side's.
    pub after: f64,
    /// 0.4 is 40% more. `None` if the before side's total is not positive.
    pub change: Option<f64>,
    /// Its 95% interval.
    pub interval: Option<Interval>,
    /// The call path that grew most, outermost first, with total costs.
    pub path: Vec<Named>,
    /// The functions whose own cost grew beyond noise, with inlined library code counted in.
    pub grown: Vec<Named>,
}

/// A function and one of its costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Named {
    /// The function.
    pub name: String,
    /// The cost.
    pub cost: Pair<f64>,
}

/// The figures behind the verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Noise {
    /// What they mean, and what would settle an open question.
    pub note: String,
    /// The figures.
    #[serde(flatten)]
    pub judgement: Judgement,
}

/// How well one module was symbolized.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModuleCoverage {
    /// Its file name.
    pub name: String,
    /// The share of all samples that ran in it.
    pub share: f64,
    /// The share of those that have a function's name.
    pub symbolized: f64,
}

/// The part of a report that needs a diff.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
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
#[non_exhaustive]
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
#[non_exhaustive]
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
#[non_exhaustive]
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

/// One function in detail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Drill {
    /// Its full name.
    pub name: String,
    /// The cost of its own code.
    #[serde(rename = "self")]
    pub own: Pair<f64>,
    /// The cost with all that it calls.
    pub total: Pair<f64>,
    /// Its total cost under each caller.
    pub callers: Vec<Named>,
    /// The total cost of each function that it calls.
    pub callees: Vec<Named>,
    /// Its source file.
    pub file: Option<String>,
    /// Its source, or only the lines that cost something if that cannot be read.
    pub lines: Vec<AnnotatedLine>,
}

/// A source line and its total cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AnnotatedLine {
    /// Its number on each side that has it.
    pub number: Pair<Option<u32>>,
    /// Its text, if the source is at hand.
    pub text: Option<String>,
    /// Its cost, with all that it calls.
    pub cost: Pair<f64>,
}

impl Report {
    /// Whether timed runs show a regression that the profiles do not, as when a program sleeps.
    pub fn is_blind(&self) -> bool {
        self.experiment.as_ref().is_some_and(
            |Experiment {
                 profiles, timing, ..
             }| {
                let seen = self.delta.change.unwrap_or(0.0) * timing.cpu.means().before;
                let seen = if self.delta.unit == Unit::Nanoseconds {
                    self.delta.after - self.delta.before
                } else {
                    seen
                };
                profiles.before.is_empty()
                    || seen <= 0.0
                    || (timing.is_waiting() && seen < timing.wall.means().growth() / 3.0)
            },
        )
    }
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

impl Location {
    pub(crate) fn of(changes: &ChangeSet, part: &Part) -> Self {
        Self {
            file: changes.files[part.new.file].new.path.clone(),
            lines: part.new.bounds(),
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
