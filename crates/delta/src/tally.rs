//! Sums the weights of stacks by a key of their frames, such as the function or the line.

use std::hash::Hash;

use hotdiff_profile::{CallTree, Frame, FrameId};
use rustc_hash::FxHashMap;

/// What a function, line or path costs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost<T = f64> {
    /// In its own code.
    pub own: T,
    /// With all that it calls. A stack that passes through it twice counts once.
    pub total: T,
}

/// Frames grouped by a key, ready to sum any weights over one tree.
#[derive(Debug)]
pub(crate) struct Tally<K> {
    /// Each distinct key, with the first frame that has it.
    pub keys: Vec<(K, FrameId)>,
    pub key_of_frame: Vec<Option<usize>>,
    /// For each stack: no caller has the same key as its leaf.
    is_outermost: Vec<bool>,
}

impl<K: Copy + Eq + Hash> Tally<K> {
    pub fn new(tree: &CallTree, key: impl Fn(&Frame) -> Option<K>) -> Self {
        let mut keys = Vec::new();
        let mut positions = FxHashMap::default();
        let mut position = |key, frame| {
            *positions.entry(key).or_insert_with(|| {
                keys.push((key, frame));
                keys.len() - 1
            })
        };
        let key_of_frame: Vec<_> = tree
            .frames()
            .map(|(id, frame)| key(frame).map(|key| position(key, id)))
            .collect();
        let is_outermost = outermost(tree, &key_of_frame, keys.len());
        Self {
            keys,
            key_of_frame,
            is_outermost,
        }
    }

    /// The cost of each key, given each stack's own weight.
    pub fn sum(&self, tree: &CallTree, own: &[f64]) -> Vec<Cost> {
        let mut costs = vec![Cost::default(); self.keys.len()];
        let mut below = own.to_vec();
        for stack in tree.stacks().rev() {
            let at = stack.index();
            if let Some(parent) = tree.parent(stack) {
                below[parent.index()] += below[at];
            }
            if let Some(key) = self.key_of_frame[tree.leaf(stack).index()] {
                costs[key].own += own[at];
                costs[key].total += if self.is_outermost[at] {
                    below[at]
                } else {
                    0.0
                };
            }
        }
        costs
    }
}

/// One depth-first walk, which counts how often each key is on the current path.
fn outermost(tree: &CallTree, key_of_frame: &[Option<usize>], keys: usize) -> Vec<bool> {
    let count = tree.stacks().len();
    // Stacks are numbered from one here, so that zero can be the root, and the end of a list.
    let (mut first_child, mut next_sibling) = (vec![0_u32; count + 1], vec![0_u32; count + 1]);
    let mut nodes = vec![(0, keys as u32); count + 1];
    for (stack, at) in tree.stacks().zip(1..) {
        let parent = tree.parent(stack).map_or(0, |parent| parent.index() + 1);
        next_sibling[at] = std::mem::replace(&mut first_child[parent], at as u32);
        nodes[at] = (
            parent as u32,
            key_of_frame[tree.leaf(stack).index()].unwrap_or(keys) as u32,
        );
    }
    let mut on_path = vec![0_u32; keys + 1];
    let mut is_outermost = vec![false; count];
    let mut next = first_child[0] as usize;
    while next != 0 {
        let mut at = next;
        is_outermost[at - 1] = on_path[nodes[at].1 as usize] == 0;
        on_path[nodes[at].1 as usize] += 1;
        next = first_child[at] as usize;
        while next == 0 && at != 0 {
            on_path[nodes[at].1 as usize] -= 1;
            (next, at) = (next_sibling[at] as usize, nodes[at].0 as usize);
        }
    }
    is_outermost
}
