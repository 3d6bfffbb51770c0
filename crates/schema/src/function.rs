//! The costs of single functions and of their lines.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Pair;

/// One function's costs on both sides. Each cost is a mean per run, in the report's unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionDelta {
    /// The function's name, in a form that is the same in both builds.
    pub name: String,
    /// The name of the executable or library that holds the function.
    pub module: Option<String>,
    /// The function's source file, as the profile recorded it.
    pub file: Option<String>,
    /// The cost of the function's own code, without the functions that it calls, before and after.
    #[serde(rename = "self")]
    pub own: Pair<f64>,
    /// The cost of the function with all that it calls, before and after.
    pub total: Pair<f64>,
    /// Whether the function's own cost changed by more than noise and the machine's speed explain.
    pub significant: bool,
}

/// A function and one of its costs. The field that holds it says which cost that is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Named {
    /// The function's name.
    pub name: String,
    /// The mean cost per run, before and after.
    pub cost: Pair<f64>,
}

/// One function in detail, with its callers, its callees and its source lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drill {
    /// The function's full name.
    pub name: String,
    /// The cost of the function's own code, without the functions that it calls, before and after.
    #[serde(rename = "self")]
    pub own: Pair<f64>,
    /// The cost of the function with all that it calls, before and after.
    pub total: Pair<f64>,
    /// The function's callers, each with the part of the function's total cost that it caused.
    pub callers: Vec<Named>,
    /// The functions that it calls, each with the total cost of those calls.
    pub callees: Vec<Named>,
    /// The function's source file.
    pub file: Option<String>,
    /// The function's source lines. If the source cannot be read, only those that have a cost.
    pub lines: Vec<AnnotatedLine>,
}

/// A source line and its total cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AnnotatedLine {
    /// The line's number before and after, or null on a side that does not have the line.
    pub number: Pair<Option<u32>>,
    /// The line's text, if the source could be read.
    pub text: Option<String>,
    /// The cost of the line with all that it calls, before and after.
    pub cost: Pair<f64>,
}
