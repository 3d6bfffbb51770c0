//! The call tree that a report carries for flame graphs and exports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Pair;

/// The call tree of both sides, with one entry for each chain of functions that call each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tree {
    /// The names of the functions. A path refers to one by its index here.
    pub names: Vec<String>,
    /// The call paths, each after its caller. The first is the root, which stands above all stacks.
    pub paths: Vec<TreePath>,
    /// A summary of the paths that were left out to keep the tree small, if any were.
    pub pruned: Option<Pruned>,
    /// How much a path's cost varies by chance.
    pub scatter: Scatter,
}

/// One call path, as an array of five values: the index of its caller in `paths`, the index of its
/// function in `names`, its own cost before, its own cost after, and whether it is library code
/// that was inlined into its caller.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TreePath(pub usize, pub usize, pub f64, pub f64, pub bool);

/// The small paths that were left out. Their cost is kept under their callers, in paths that are
/// named `[smaller calls]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pruned {
    /// The number of paths that were left out.
    pub paths: usize,
    /// The share, from 0 to 1, that the largest of these paths had of both sides' cost together.
    pub largest: f64,
    /// The share that all of these paths had of both sides' cost together.
    pub share: f64,
}

/// How much of the call tree a report keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TreeSize {
    /// The report has no tree.
    Nothing,
    /// The report keeps the largest paths, as many as a web page shows quickly.
    #[default]
    Largest,
    /// The report keeps every path.
    Whole,
}

/// How much a mean cost varies by chance: its variance is `per_sample × cost + relative × cost²`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scatter {
    /// The cost that one sample adds to a side's mean, before and after.
    pub per_sample: Pair<f64>,
    /// The relative variance that a busy machine adds by slowing functions unequally, before and
    /// after.
    pub relative: Pair<f64>,
}

impl Tree {
    /// Returns whether the tree has a root, every path comes after its caller, and every name
    /// exists. A saved tree may have been edited, and its readers index by these positions.
    pub fn is_sound(&self) -> bool {
        let is_sound = |(at, TreePath(parent, name, ..)): (usize, &TreePath)| {
            *parent < at.max(1) && *name < self.names.len()
        };
        !self.paths.is_empty() && self.paths.iter().enumerate().all(is_sound)
    }
}
