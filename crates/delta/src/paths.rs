//! Costs by call path: the tree with lines left out, so that it is the same in both builds.

use hotdiff_profile::{FrameId, TextId, Trie};
use hotdiff_schema::Pair;

use crate::{Cost, Delta};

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
        self.paths_until(keep, |_| false)
    }

    /// The same, but with each path ending above the first function that `is_end` accepts.
    pub fn paths_until(
        &self,
        keep: impl Fn(FrameId) -> bool,
        is_end: impl Fn(TextId) -> bool,
    ) -> Paths {
        let steps: Vec<_> = (self.tree.frames())
            .map(|(id, frame)| {
                frame
                    .function
                    .filter(|_| keep(id))
                    .map(|it| (it, is_end(it)))
            })
            .collect();
        let (mut nodes, mut known) = (vec![PathNode::default()], Trie::default());
        let node_of_stack = self.tree.inherit((0_u32, false), |above, frame| {
            let (parent, has_ended) = (above.0 as usize, above.1);
            match steps[frame.index()].filter(|_| !has_ended) {
                None => above,
                Some((_, true)) => (above.0, true),
                // Direct recursion is one step, however deep it goes.
                Some((function, _))
                    if nodes[parent].function.is_some_and(|it| it.0 == function) =>
                {
                    above
                }
                Some((function, _)) => {
                    let position = known.child(parent, function.index());
                    if position == nodes.len() {
                        nodes[parent].children.push(position);
                        nodes.push(PathNode {
                            function: Some((function, frame)),
                            parent,
                            ..PathNode::default()
                        });
                    }
                    (position as u32, false)
                }
            }
        });
        self.leaves().for_each(|(stack, own)| {
            nodes[node_of_stack[stack.index()].0 as usize].cost.own += own
        });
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
        std::iter::successors(Some(&self.nodes[0]), step)
            .skip(1)
            .collect()
    }
}
