//! Turns the weights of stacks into own and total costs, for each function, line or other key.
//!
//! A *stack* is a node of the call tree: a chain of frames whose innermost one is its *leaf*. A
//! *key* is what frames are grouped by, such as their function.

use std::hash::Hash;

use hotdiff_profile::{CallTree, Frame, FrameId, StackId};
use rustc_hash::FxHashMap;

/// What a function, line or path costs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost<T = f64> {
    /// The cost of its own code.
    pub own: T,
    /// The cost with all that it calls. A stack that passes through it twice counts once.
    pub total: T,
}

/// Groups the frames of one tree by a key, such as their function, and numbers the keys.
///
/// It is prepared once, and can then add up the weights of any number of runs on that tree.
#[derive(Debug)]
pub(crate) struct Tally<K> {
    /// Each distinct key, with the first frame that has it. A key's position here is its number.
    pub keys: Vec<(K, FrameId)>,
    /// The number of each frame's key, if the frame has one.
    pub key_of_frame: Vec<Option<usize>>,
    /// Whether each stack's leaf is the outermost frame with its key, and so not a recursive call.
    is_outermost: Vec<bool>,
}

impl<K: Copy + Eq + Hash> Tally<K> {
    /// Groups the frames of a tree by `key_of`, which returns `None` for a frame to leave out.
    pub fn new(tree: &CallTree, key_of: impl Fn(&Frame) -> Option<K>) -> Self {
        let mut keys = Vec::new();
        let mut numbers = FxHashMap::default();
        let mut key_of_frame = Vec::with_capacity(tree.frames().len());
        for (id, frame) in tree.frames() {
            let number = key_of(frame).map(|key| {
                *numbers.entry(key).or_insert_with(|| {
                    keys.push((key, id));
                    keys.len() - 1
                })
            });
            key_of_frame.push(number);
        }

        Self {
            is_outermost: mark_outermost(tree, &key_of_frame, keys.len()),
            keys,
            key_of_frame,
        }
    }

    /// Returns the cost of each key, given the weight of the samples that end in each stack.
    pub fn sum(&self, tree: &CallTree, own_weights: &[f64]) -> Vec<Cost> {
        self.sum_of_part(tree, tree, Some, own_weights)
    }

    /// Does as [`Self::sum`] for the weights of a `part`: a tree that was copied into the `whole`
    /// one, which this tally is of. `in_whole` gives the id that each of its stacks has there.
    ///
    /// Only a key's outermost call adds to its total, or recursion would count a sample twice.
    pub fn sum_of_part(
        &self,
        whole: &CallTree,
        part: &CallTree,
        in_whole: impl Fn(StackId) -> Option<StackId>,
        own_weights: &[f64],
    ) -> Vec<Cost> {
        let mut costs = vec![Cost::default(); self.keys.len()];
        let mut with_callees = own_weights.to_vec();

        // A stack comes after its caller, so going backwards finishes all its callees before it.
        for stack in part.stacks().rev() {
            let index = stack.index();
            if let Some(caller) = part.parent(stack) {
                with_callees[caller.index()] += with_callees[index];
            }
            if let Some(stack) = in_whole(stack)
                && let Some(key) = self.key_of_frame[whole.leaf(stack).index()]
            {
                costs[key].own += own_weights[index];
                if self.is_outermost[stack.index()] {
                    costs[key].total += with_callees[index];
                }
            }
        }
        costs
    }
}

/// A stack with links for a depth-first walk. Stack `n` is node `n + 1`, so that zero can stand
/// both for the root and for the end of a list. The fields are small because there are millions.
#[derive(Clone, Copy, Default)]
struct Node {
    key: u32,
    parent: u32,
    first_child: u32,
    next_sibling: u32,
}

/// Says for each stack whether its leaf has a key that none of its callers has, which tells a first
/// call from a recursive one.
///
/// Checking each stack's callers would take time in proportion to its depth. One depth-first walk
/// avoids that, by counting how often each key occurs on the way from the root.
fn mark_outermost(tree: &CallTree, key_of_frame: &[Option<usize>], key_count: usize) -> Vec<bool> {
    let nodes = link_stacks(tree, key_of_frame, key_count);
    // The extra count is for the frames that have no key.
    let mut occurrences = vec![0_u32; key_count + 1];
    let mut is_outermost = vec![false; tree.stacks().len()];

    // Node 0 is the root, and as a link it means that there is none. Node `n` is stack `n - 1`.
    let mut next = nodes[0].first_child as usize;
    while next != 0 {
        let mut current = next;
        let key = nodes[current].key as usize;
        is_outermost[current - 1] = occurrences[key] == 0;
        occurrences[key] += 1;

        // Go down if possible. Otherwise leave nodes until one of them has a sibling.
        next = nodes[current].first_child as usize;
        while next == 0 && current != 0 {
            occurrences[nodes[current].key as usize] -= 1;
            next = nodes[current].next_sibling as usize;
            current = nodes[current].parent as usize;
        }
    }
    is_outermost
}

/// Links each stack to its callees, since the tree only knows its caller. The frames that have no
/// key share the spare number `key_count`.
fn link_stacks(tree: &CallTree, key_of_frame: &[Option<usize>], key_count: usize) -> Vec<Node> {
    let mut nodes = Vec::with_capacity(tree.stacks().len() + 1);
    nodes.push(Node::default());

    for stack in tree.stacks() {
        let parent = tree.parent(stack).map_or(0, |parent| parent.index() + 1);
        // The new node goes to the front of its caller's list of callees.
        let next_sibling = nodes[parent].first_child;
        nodes[parent].first_child = nodes.len() as u32;
        nodes.push(Node {
            key: key_of_frame[tree.leaf(stack).index()].unwrap_or(key_count) as u32,
            parent: parent as u32,
            first_child: 0,
            next_sibling,
        });
    }
    nodes
}

#[cfg(test)]
mod tests {
    use crate::fixtures::{input, profile};

    #[test]
    fn a_recursive_function_counts_each_sample_once() {
        let profile = profile("m;even;odd;even 5 / m;even;odd 2 / m;other;even 1");
        let functions = crate::top(input(&profile)).functions;

        let costs: Vec<_> = functions
            .iter()
            .map(|function| (function.name.as_str(), function.own, function.total))
            .collect();
        assert_eq!(costs[..2], [("even", 6.0, 8.0), ("odd", 2.0, 7.0)]);
    }
}
