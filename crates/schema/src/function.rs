//! The costs of single functions and of their lines.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Pair;

/// One function on both sides. Values are means per run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionDelta {
    /// Its name, the same in both builds.
    pub name: String,
    /// The binary that holds it.
    pub module: Option<String>,
    /// Its source file, as recorded.
    pub file: Option<String>,
    /// The cost of its own code.
    #[serde(rename = "self")]
    pub own: Pair<f64>,
    /// The cost with all that it calls.
    pub total: Pair<f64>,
    /// Whether its own cost changed by more than noise and the machine's speed explain.
    pub significant: bool,
}

/// A function and one of its costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Named {
    /// The function.
    pub name: String,
    /// The cost.
    pub cost: Pair<f64>,
}

/// One function in detail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
