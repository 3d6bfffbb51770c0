//! Costs by call path: the tree with lines left out, so that it is the same in both builds.

use hotdiff_profile::{FrameId, TextId};
use rustc_hash::FxHashMap;

use crate::{Cost, Delta, Pair};

/// Every call path. A node comes after its parent.
#[derive(Debug)]
pub struct Paths {
    /// The first is the root, which stands above all stacks and has no function.
    pub nodes: Vec<PathNode>,
}

/// A function, as called along one path.
#[derive(Debug, Default)]
pub struct PathNode {
    /// The function, and one of its frames.
    pub function: Option<(TextId, FrameId)>,
    /// The position of its caller.
    pub parent: usize,
    /// The positions of the functions that it calls.
    pub children: Vec<usize>,
    /// Means per run.
    pub cost: Cost<Pair<f64>>,
}

impl Delta {
    /// The paths through the frames that `keep` accepts. Other frames count as their callers.
    pub fn paths(&self, keep: impl Fn(FrameId) -> bool) -> Paths {
        let mut nodes = vec![PathNode::default()];
        let mut known = FxHashMap::default();
        let node_of_stack = self.tree.inherit(0, |parent, frame| {
            let Some(function) = self.tree.frame(frame).function.filter(|_| keep(frame)) else {
                return parent;
            };
            // Direct recursion is one step, however deep it goes.
            if nodes[parent].function.is_some_and(|(caller, _)| caller == function) {
                return parent;
            }
            *known.entry((parent, function)).or_insert_with(|| {
                let position = nodes.len();
                nodes[parent].children.push(position);
                nodes.push(PathNode {
                    function: Some((function, frame)),
                    parent,
                    ..PathNode::default()
                });
                position
            })
        });
        self.leaves().for_each(|(stack, own)| nodes[node_of_stack[stack.index()]].cost.own += own);
        for at in (0..nodes.len()).rev() {
            let cost = &mut nodes[at].cost;
            cost.total += cost.own;
            let (total, parent) = (cost.total, nodes[at].parent);
            if at > 0 {
                nodes[parent].cost.total += total;
            }
        }
        Paths { nodes }
    }
}

impl Paths {
    /// The path that grew most, outermost first, for as far as it holds `least` of growth.
    pub fn hottest(&self, drift: f64, least: f64) -> Vec<&PathNode> {
        let growth = |node: &PathNode| node.cost.total.excess(drift);
        let step = |node: &&PathNode| {
            let children = node.children.iter().map(|child| &self.nodes[*child]);
            children
                .max_by(|one, other| growth(one).total_cmp(&growth(other)))
                .filter(|child| growth(child) >= least)
        };
        std::iter::successors(Some(&self.nodes[0]), step).skip(1).collect()
    }
}
