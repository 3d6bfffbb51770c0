//! Sums the weights of stacks by a key of their frames, such as the function or the line.

use std::hash::Hash;

use hotdiff_profile::{CallTree, Frame, FrameId, StackId};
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
pub(crate) struct Tally<'a, K> {
    tree: &'a CallTree,
    /// Each distinct key, with the first frame that has it.
    pub keys: Vec<(K, FrameId)>,
    pub key_of_frame: Vec<Option<usize>>,
    /// For each stack: no caller has the same key as its leaf.
    is_outermost: Vec<bool>,
}

impl<'a, K: Copy + Eq + Hash> Tally<'a, K> {
    pub fn new(tree: &'a CallTree, key: impl Fn(&Frame) -> Option<K>) -> Self {
        let mut keys = Vec::new();
        let mut positions = FxHashMap::default();
        let mut position = |key, frame| {
            *positions.entry(key).or_insert_with(|| {
                keys.push((key, frame));
                keys.len() - 1
            })
        };
        let key_of_frame: Vec<_> =
            tree.frames().map(|(id, frame)| key(frame).map(|key| position(key, id))).collect();
        let is_outermost = outermost(tree, &key_of_frame, keys.len());
        Self { tree, keys, key_of_frame, is_outermost }
    }

    /// The cost of each key, given each stack's own weight.
    pub fn sum(&self, own: &[f64]) -> Vec<Cost> {
        let mut costs = vec![Cost::default(); self.keys.len()];
        let mut below = own.to_vec();
        for stack in self.tree.stacks().rev() {
            let at = stack.index();
            if let Some(parent) = self.tree.parent(stack) {
                below[parent.index()] += below[at];
            }
            if let Some(key) = self.key_of_frame[self.tree.leaf(stack).index()] {
                costs[key].own += own[at];
                costs[key].total += if self.is_outermost[at] { below[at] } else { 0.0 };
            }
        }
        costs
    }
}

/// One depth-first walk, which counts how often each key is on the current path.
fn outermost(tree: &CallTree, key_of_frame: &[Option<usize>], keys: usize) -> Vec<bool> {
    let count = tree.stacks().len();
    let (mut first_child, mut next_sibling, mut first_root) =
        (vec![None; count], vec![None; count], None);
    for stack in tree.stacks() {
        let first =
            tree.parent(stack).map_or(&mut first_root, |parent| &mut first_child[parent.index()]);
        next_sibling[stack.index()] = first.replace(stack);
    }
    let key = |stack: StackId| key_of_frame[tree.leaf(stack).index()].unwrap_or(keys);
    let mut on_path = vec![0_u32; keys + 1];
    let mut is_outermost = vec![false; count];
    let mut next = first_root;
    while let Some(stack) = next {
        is_outermost[stack.index()] = on_path[key(stack)] == 0;
        on_path[key(stack)] += 1;
        next = first_child[stack.index()];
        let mut leaving = Some(stack);
        while let (None, Some(stack)) = (next, leaving) {
            on_path[key(stack)] -= 1;
            (next, leaving) = (next_sibling[stack.index()], tree.parent(stack));
        }
    }
    is_outermost
}
