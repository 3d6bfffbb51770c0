//! The report. These types are also its JSON, so a field is never renamed or removed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Doubt, Drill, Experiment, FunctionDelta, Interval, Judgement, Named, Provenance, Tree, Triage,
    Unit, Verdict,
};

/// The version of the JSON.
pub const SCHEMA: u32 = 1;

/// What `compare` and `triage` find. Values are means per run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    pub schema: u32,
    /// Whether the after side is slower.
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
    /// What the report was made from. A saved report may lack this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// Every function, by the growth of its own cost.
    pub functions: Vec<FunctionDelta>,
    /// The call paths, if they were kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Tree>,
}

/// The change of the total, and where it lies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    /// What was measured.
    pub metric: String,
    /// The unit of every value in the report.
    pub unit: Unit,
    /// What the sides have in common, and so what the values are per.
    pub mode: Mode,
    /// The before side's total.
    pub before: f64,
    /// The after side's total.
    pub after: f64,
    /// The relative change, where 0.4 is 40% more. It is `None` if the before side's total is not positive.
    pub change: Option<f64>,
    /// The 95% interval of that change.
    pub interval: Option<Interval>,
    /// The call path that grew most, outermost first, with total costs.
    pub path: Vec<Named>,
    /// The functions whose own cost grew beyond noise, with inlined library code counted in.
    pub grown: Vec<Named>,
}

/// What the two sides have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Each run did the same work, so values are per run.
    Total,
    /// The load was the same, so values are per second of recording.
    PerSecond,
    /// Each side did a known number of operations, so values are per operation.
    PerOperation,
    /// They have nothing in common, so only the shares of functions are compared.
    Share,
}

/// The figures behind the verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Noise {
    /// What the figures mean, and what would settle an open question.
    pub note: String,
    /// The figures of the profiles. Timed runs, if there are any, decide in their place.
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
    /// The share of its samples that have a function's name.
    pub symbolized: f64,
}

impl Report {
    /// Tells whether timed runs show a regression that the profiles do not.
    pub fn is_blind(&self) -> bool {
        self.experiment
            .as_ref()
            .is_some_and(|experiment| experiment.is_blind(&self.delta))
    }

    /// Tells whether it has a regression and a diff, so that there is something to revert.
    pub fn can_be_verified(&self) -> bool {
        self.triage
            .as_ref()
            .is_some_and(|triage| triage.explained.is_some())
    }
}

impl Mode {
    /// Returns the name that `--mode` and the JSON use.
    pub fn name(self) -> &'static str {
        match self {
            Mode::Total => "total",
            Mode::PerSecond => "per-second",
            Mode::PerOperation => "per-operation",
            Mode::Share => "share",
        }
    }
}
