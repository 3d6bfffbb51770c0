//! The call tree that a report carries for flame graphs and exports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Pair;

/// Every call path of both sides, by function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tree {
    /// The names of its functions.
    pub names: Vec<String>,
    /// Each comes after its caller. The first stands above all stacks.
    pub paths: Vec<TreePath>,
    /// What was left out, if anything.
    pub pruned: Option<Pruned>,
    /// How much a path's cost varies by chance.
    pub scatter: Scatter,
}

/// The position of its caller, the position of its name, its own cost before and after, and whether
/// it is library code that was inlined into its caller.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TreePath(pub usize, pub usize, pub f64, pub f64, pub bool);

/// The smallest paths, whose cost is kept under their callers as `[smaller calls]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pruned {
    /// How many there were.
    pub paths: usize,
    /// The share that the largest of them had of both sides' cost together.
    pub largest: f64,
    /// The share of all of them.
    pub share: f64,
}

/// How much of the call tree a report keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TreeSize {
    /// None of it.
    Nothing,
    /// As much as a web page shows quickly.
    #[default]
    Largest,
    /// Every path.
    Whole,
}

/// How much a mean cost varies by chance: its variance is `per_sample × cost + relative × cost²`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scatter {
    /// What one sample adds to a side's mean.
    pub per_sample: Pair<f64>,
    /// For functions that a busy machine slows unequally.
    pub relative: Pair<f64>,
}

impl Tree {
    /// Whether every position in it points where it may. A saved tree can have been edited.
    pub fn is_sound(&self) -> bool {
        let is_sound = |(at, TreePath(parent, name, ..)): (usize, &TreePath)| {
            *parent < at.max(1) && *name < self.names.len()
        };
        !self.paths.is_empty() && self.paths.iter().enumerate().all(is_sound)
    }
}
