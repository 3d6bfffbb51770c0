//! What `top` finds in one profile.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Drill, ModuleCoverage, Provenance, Tree, Unit};

/// Where the cost of a single profile goes, as `hotdiff top` reports it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// Problems with the profile that make its figures less reliable.
    pub warnings: Vec<String>,
    /// The names of all metrics for which the profile has samples.
    pub metrics: Vec<String>,
    /// Each binary's share of the cost, and how much of that has a function's name.
    pub modules: Vec<ModuleCoverage>,
    /// The function that was asked for, in detail. Its costs before and after are the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<Drill>,
    /// The inputs and settings that the listing was made from. A saved listing may lack them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// The profile's total and its functions.
    #[serde(flatten)]
    pub top: Top,
    /// The source lines that hold at least a thousandth of the total, the most costly first.
    pub lines: Vec<ListedLine>,
    /// The call tree, if it was kept. Its costs before and after are the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Tree>,
}

/// One source line of one profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedLine {
    /// The source file, as the profile recorded it.
    pub file: String,
    /// The line's number.
    pub line: u32,
    /// The name of the function that the line ran in.
    pub function: String,
    /// The cost of the line's own code, without the functions that it calls.
    #[serde(rename = "self")]
    pub own: f64,
    /// The cost of the line with all that it calls.
    pub total: f64,
}

/// One profile's total and its functions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Top {
    /// The name of the metric that was measured.
    pub metric: String,
    /// The unit of every cost.
    pub unit: Unit,
    /// The cost of all samples together.
    pub total: f64,
    /// The number of samples, if the profile states it.
    pub samples: Option<u64>,
    /// The functions, the one with the largest own cost first.
    pub functions: Vec<TopFunction>,
}

/// One function of one profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopFunction {
    /// The function's name.
    pub name: String,
    /// The name of the executable or library that holds the function.
    pub module: Option<String>,
    /// The function's source file, as the profile recorded it.
    pub file: Option<String>,
    /// The cost of the function's own code, without the functions that it calls.
    #[serde(rename = "self")]
    pub own: f64,
    /// The cost of the function with all that it calls.
    pub total: f64,
}
