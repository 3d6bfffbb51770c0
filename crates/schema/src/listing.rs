//! What `top` finds in one profile.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Drill, ModuleCoverage, Provenance, Tree, Unit};

/// What `top` finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

/// One profile's functions, the costliest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Top {
    /// What was measured.
    pub metric: String,
    /// The unit of every value.
    pub unit: Unit,
    /// The sum of all samples.
    pub total: f64,
    /// Their number, if the format tells.
    pub samples: Option<u64>,
    /// Sorted by own cost, descending.
    pub functions: Vec<TopFunction>,
}

/// One function of one profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopFunction {
    /// Its name.
    pub name: String,
    /// The binary that holds it.
    pub module: Option<String>,
    /// Its source file, as recorded.
    pub file: Option<String>,
    /// The cost of its own code.
    #[serde(rename = "self")]
    pub own: f64,
    /// The cost with all that it calls.
    pub total: f64,
}
