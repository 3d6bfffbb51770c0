//! A prefix tree of numbers.
//!
//! Most nodes of a call tree have one child, so that one is kept in its parent, beside it in
//! memory. Only further children need a hash table, which misses the cache at every step.

use rustc_hash::FxHashMap;

/// Numbers each distinct sequence of keys. Node 0 is the empty one, and a child comes after its
/// parent.
#[derive(Clone, Debug)]
pub struct Trie {
    nodes: Vec<Node>,
    later_children: FxHashMap<(u32, u32), u32>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: u32,
    key: u32,
    /// This is zero if the node has no child.
    first_child: u32,
}

impl Default for Trie {
    fn default() -> Self {
        Self {
            nodes: vec![Node::default()],
            later_children: FxHashMap::default(),
        }
    }
}

impl Trie {
    /// Finds or makes the node that adds `key` to `parent`. A new one has the next number.
    #[inline]
    pub fn child(&mut self, parent: usize, key: usize) -> usize {
        let (next, key) = (self.nodes.len() as u32, key as u32);
        let child = match self.nodes[parent].first_child {
            0 => {
                self.nodes[parent].first_child = next;
                next
            }
            first if self.nodes[first as usize].key == key => first,
            _ => *self
                .later_children
                .entry((parent as u32, key))
                .or_insert(next),
        };
        if child == next {
            self.nodes.push(Node {
                parent: parent as u32,
                key,
                first_child: 0,
            });
        }
        child as usize
    }

    /// Returns a node's parent and its key.
    #[inline]
    pub fn get(&self, node: usize) -> (usize, usize) {
        let Node { parent, key, .. } = self.nodes[node];
        (parent as usize, key as usize)
    }

    /// Counts the nodes, without the empty sequence.
    #[inline]
    pub fn count(&self) -> usize {
        self.nodes.len() - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_numbers_as_a_hash_table_would() {
        let (mut random, mut trie, mut plain) = (
            fastrand::Rng::with_seed(5),
            Trie::default(),
            FxHashMap::default(),
        );
        for _ in 0..10_000 {
            let (step, next) = (
                (random.usize(..=trie.count().min(300)), random.usize(..4)),
                plain.len() + 1,
            );
            let node = trie.child(step.0, step.1);
            assert_eq!(
                (node, trie.get(node)),
                (*plain.entry(step).or_insert(next), step)
            );
        }
    }
}
