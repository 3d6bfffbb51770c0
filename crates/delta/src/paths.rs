//! Gives costs by call path. A path is a stack without its lines, so both builds can share it.
//!
//! A path's *own* cost is that of the samples that end in it, and its *total* cost adds all that it
//! calls. `drift` is how many times slower the after side's machine ran unchanged code, and a
//! cost's *excess* is its growth beyond that: `after - before * drift`.

use hotdiff_profile::{FrameId, TextId, Trie};
use hotdiff_schema::Pair;

use crate::{Cost, Delta};

/// The tree of all call paths.
#[derive(Debug)]
pub struct Paths {
    /// The paths, each after its caller. The first is the root, which stands above all stacks.
    pub nodes: Vec<PathNode>,
}

/// A function, as called along one path.
#[derive(Debug, Default)]
pub struct PathNode {
    /// The function's name and one of its frames, or `None` for the root.
    pub function: Option<(TextId, FrameId)>,
    /// The position of its caller in [`Paths::nodes`].
    pub parent: usize,
    /// The positions of the functions that it calls.
    pub children: Vec<usize>,
    /// Its mean cost per run along this path.
    pub cost: Cost<Pair<f64>>,
}

/// What a frame does to the path of a stack that passes through it.
#[derive(Clone, Copy)]
enum Step {
    /// The frame counts as its caller.
    Skip,
    /// The frame, and all that it calls, count as its caller.
    End,
    /// The frame adds this function to the path.
    Call(TextId),
}

/// The path to which a stack belongs. It is kept small because there are millions of stacks.
#[derive(Clone, Copy, Default)]
struct Position {
    node: u32,
    /// Whether the stack has passed a [`Step::End`].
    has_ended: bool,
}

impl Delta {
    /// Builds the paths through the frames that `keep` accepts. Other frames count as their
    /// callers, and direct recursion is one call however deep it goes.
    pub fn paths(&self, keep: impl Fn(FrameId) -> bool) -> Paths {
        self.paths_until(keep, |_| false)
    }

    /// Builds the tree of call paths, with their costs, through the frames that `keep` accepts.
    /// Other frames, and those without a function, count as their callers.
    ///
    /// Each path ends above the first function that `is_end` accepts, which saves building paths
    /// that the caller has no use for. The cost from there on counts as the own cost of the path's
    /// last function.
    pub fn paths_until(
        &self,
        keep: impl Fn(FrameId) -> bool,
        is_end: impl Fn(TextId) -> bool,
    ) -> Paths {
        let step_of_frame: Vec<_> = self
            .tree
            .frames()
            .map(|(id, frame)| match frame.function.filter(|_| keep(id)) {
                None => Step::Skip,
                Some(function) if is_end(function) => Step::End,
                Some(function) => Step::Call(function),
            })
            .collect();

        let mut paths = Paths {
            nodes: vec![PathNode::default()],
        };
        let mut numbering = Trie::default();
        let position_of_stack = self
            .tree
            .inherit(Position::default(), |mut position, frame| {
                match step_of_frame[frame.index()] {
                    Step::End => position.has_ended = true,
                    Step::Call(function) if !position.has_ended => {
                        let caller = position.node as usize;
                        position.node = paths.enter(&mut numbering, caller, function, frame) as u32;
                    }
                    Step::Call(_) | Step::Skip => {}
                }
                position
            });

        for (stack, own) in self.leaves() {
            let node = position_of_stack[stack.index()].node as usize;
            paths.nodes[node].cost.own += own;
        }
        paths.add_up_totals();
        paths
    }
}

impl Paths {
    /// Walks from the root to the callee whose total cost has the most excess, again and again,
    /// until no callee has an excess of `least`. Returns the calls on the way, the outermost first.
    pub fn hottest(&self, drift: f64, least: f64) -> Vec<&PathNode> {
        let mut path = Vec::new();
        let mut current = &self.nodes[0];
        while let Some(callee) = self.most_grown_callee(current, drift)
            && callee.cost.total.excess(drift) >= least
        {
            path.push(callee);
            current = callee;
        }
        path
    }

    /// Returns the callee whose total cost grew most beyond `drift`, if the caller has any.
    fn most_grown_callee(&self, caller: &PathNode, drift: f64) -> Option<&PathNode> {
        let callees = caller.children.iter().map(|child| &self.nodes[*child]);
        callees.max_by(|one, other| {
            let excess = one.cost.total.excess(drift);
            excess.total_cmp(&other.cost.total.excess(drift))
        })
    }

    /// Returns the node that the node `caller` reaches by calling `function`, and adds it if it is
    /// new. `numbering` remembers the known calls. A function that calls itself stays where it is,
    /// so that the depth of a recursion does not split its cost over many paths.
    fn enter(
        &mut self,
        numbering: &mut Trie,
        caller: usize,
        function: TextId,
        frame: FrameId,
    ) -> usize {
        if matches!(self.nodes[caller].function, Some((name, _)) if name == function) {
            return caller;
        }

        let callee = numbering.child(caller, function.index());
        // The trie numbers calls in order, so the next free number means that this call is new.
        if callee == self.nodes.len() {
            self.nodes[caller].children.push(callee);
            self.nodes.push(PathNode {
                function: Some((function, frame)),
                parent: caller,
                ..PathNode::default()
            });
        }
        callee
    }

    /// Computes every node's total cost from the own costs. A node comes after its caller, so
    /// going backwards finishes all of its callees before it.
    fn add_up_totals(&mut self) {
        for position in (0..self.nodes.len()).rev() {
            let node = &mut self.nodes[position];
            node.cost.total += node.cost.own;

            let PathNode { parent, cost, .. } = *node;
            // The root has no caller to add to.
            if position > 0 {
                self.nodes[parent].cost.total += cost.total;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    /// Returns the name, own cost and total cost on the after side of each path but the root.
    fn costs<'a>(delta: &'a Delta, paths: &Paths) -> Vec<(&'a str, f64, f64)> {
        paths.nodes[1..]
            .iter()
            .map(|node| {
                let name = delta.tree.text(node.function.unwrap().0);
                (name, node.cost.own.after, node.cost.total.after)
            })
            .collect()
    }

    #[test]
    fn lines_and_direct_recursion_make_no_new_path() {
        let delta = delta("m 1", "m;f (a.py:1) 2 / m;f (a.py:2);f (a.py:3) 3");
        let paths = delta.paths(|_| true);
        assert_eq!(costs(&delta, &paths), [("m", 0.0, 5.0), ("f", 5.0, 5.0)]);
    }

    #[test]
    fn a_skipped_frame_keeps_its_callees_and_an_end_does_not() {
        let delta = delta("m 1", "m;middle 2 / m;middle;leaf 3");
        let middle = delta.tree.find_text("middle");

        let skipped = delta.paths(|frame| delta.tree.frame(frame).function != middle);
        assert_eq!(
            costs(&delta, &skipped),
            [("m", 2.0, 5.0), ("leaf", 3.0, 3.0)]
        );

        let ended = delta.paths_until(|_| true, |function| Some(function) == middle);
        assert_eq!(costs(&delta, &ended), [("m", 5.0, 5.0)]);
    }
}
