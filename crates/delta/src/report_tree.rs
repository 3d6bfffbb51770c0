//! Builds the call tree that a report carries for flame graphs and exports.
//!
//! A large profile has millions of paths, so the smallest are pruned. Their cost is not lost: it
//! goes to one placeholder below the nearest caller that is kept.
//!
//! A *call path* is a chain of functions from the outermost caller inwards, without line numbers.
//! Its *own* cost is that of the samples that end in it. Costs can be negative, so sizes add up
//! their absolute values.

use hotdiff_profile::{CallTree, TextId, Trie};
use hotdiff_schema::{Pair, Pruned, Tree, TreePath, TreeSize};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Delta, is_shown};

/// A pruned tree takes about this many bytes of JSON. It was set by hand, for a page to open fast.
const BUDGET_BYTES: usize = 2_500_000;
/// This is a rough allowance for the JSON of one path, without its function's name.
const BYTES_PER_PATH: usize = 100;
/// The placeholder for the calls that were pruned from one path has this name.
const PRUNED_NAME: &str = "[smaller calls]";
/// The root, which stands above all stacks, has this name. So has a frame without a function.
const ROOT_NAME: &str = "all";

/// One call path of the unpruned tree. The first is the root, and each comes after its caller.
#[derive(Default)]
struct Node {
    parent: usize,
    function: Option<TextId>,
    is_inlined_library: bool,
    own: Pair<f64>,
    /// The absolute cost of the path and its callees, on both sides together. It is never more
    /// than the caller's, so keeping the largest nodes also keeps their callers.
    size: f64,
}

/// Collects the paths of a report's tree, and stores each name once.
#[derive(Default)]
struct TreeWriter<'a> {
    names: Vec<String>,
    position_of_name: FxHashMap<&'a str, usize>,
    paths: Vec<TreePath>,
    /// The position of the placeholder below each path that has lost callees.
    placeholders: FxHashMap<usize, usize>,
}

impl Delta {
    /// Builds as much of the call tree as `size` asks for, with one node for each call path.
    /// Returns `None` if it asks for nothing.
    pub fn report_tree(&self, size: TreeSize) -> Option<Tree> {
        match size {
            TreeSize::Nothing => None,
            TreeSize::Largest => Some(pruned_tree(self, BUDGET_BYTES)),
            TreeSize::Whole => Some(pruned_tree(self, usize::MAX)),
        }
    }
}

/// Builds a tree of the largest call paths that fit in about `budget_bytes` of JSON. The cost of
/// every other path goes to a placeholder below its nearest caller that is kept.
fn pruned_tree(delta: &Delta, budget_bytes: usize) -> Tree {
    let nodes = call_paths(delta);
    let is_kept = mark_largest(&delta.tree, &nodes, budget_bytes);

    let mut writer = TreeWriter::default();
    // This holds, for each node, the position of the written path that takes its cost.
    let mut destinations = vec![0; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        if !node.is_worth_listing(index) {
            continue;
        }

        let caller = destinations[node.parent];
        let destination = if is_kept[index] {
            writer.add_path(caller, node.name(&delta.tree), node.is_inlined_library)
        } else if is_kept[node.parent] {
            writer.placeholder_below(caller)
        } else {
            // The caller was pruned too, so its destination is already a placeholder.
            caller
        };
        writer.add_cost(destination, node.own);
        destinations[index] = destination;
    }

    Tree {
        names: writer.names,
        paths: writer.paths,
        pruned: summarize_pruned(&nodes, &is_kept),
        scatter: delta.scatter(),
    }
}

/// Merges the stacks that differ only in their lines into call paths, and adds up their costs.
///
/// Unlike [`Delta::paths`], it keeps recursion and inlined library code, which a flame graph shows.
fn call_paths(delta: &Delta) -> Vec<Node> {
    let is_inlined_library: Vec<_> = delta
        .tree
        .frames()
        .map(|(frame, _)| !is_shown(delta, frame))
        .collect();

    let mut nodes = vec![Node::default()];
    let mut numbering = Trie::default();
    let node_of_stack = delta.tree.inherit(0, |parent, frame| {
        let function = delta.tree.frame(frame).function;
        let is_inlined_library = is_inlined_library[frame.index()];

        // The key packs two facts into one number: the function, with zero for none, and in the
        // lowest bit whether it is inlined library code. So a function's inlined and called forms
        // are different paths.
        let name_key = function.map_or(0, |name| name.index() + 1);
        let key = name_key * 2 + usize::from(is_inlined_library);
        let node = numbering.child(parent, key);
        // The trie numbers paths in order, so the next free number means that this path is new.
        if node == nodes.len() {
            nodes.push(Node {
                parent,
                function,
                is_inlined_library,
                ..Node::default()
            });
        }
        node
    });

    for (stack, own) in delta.leaves() {
        nodes[node_of_stack[stack.index()]].own += own;
    }
    add_up_sizes(&mut nodes);
    nodes
}

/// Computes every node's size from the own costs. A node comes after its caller, so going
/// backwards finishes all of its callees before it.
fn add_up_sizes(nodes: &mut [Node]) {
    for index in (0..nodes.len()).rev() {
        let node = &mut nodes[index];
        node.size += node.own.before.abs() + node.own.after.abs();

        let Node { parent, size, .. } = *node;
        // The root has no caller to add to.
        if index > 0 {
            nodes[parent].size += size;
        }
    }
}

/// Says for each node whether it is among the largest that fit in about `budget_bytes` of JSON.
/// A function's name counts once, since the tree stores it once.
///
/// The node that crosses the budget is still kept, which is why the budget is only approximate.
fn mark_largest(tree: &CallTree, nodes: &[Node], budget_bytes: usize) -> Vec<bool> {
    let mut is_kept = vec![false; nodes.len()];
    let mut named_functions = FxHashSet::default();
    let mut used_bytes = 0;

    // No more nodes than this could fit even without names, so only these need sorting.
    for index in largest_first(nodes, budget_bytes / BYTES_PER_PATH) {
        is_kept[index] = true;
        used_bytes += BYTES_PER_PATH;
        if named_functions.insert(nodes[index].function) {
            used_bytes += nodes[index].name(tree).len();
        }
        if used_bytes > budget_bytes {
            break;
        }
    }
    is_kept
}

/// Returns the indices of the `count` largest nodes, the largest first. Among equals the earlier
/// node comes first, which puts a caller before its callees.
fn largest_first(nodes: &[Node], count: usize) -> Vec<usize> {
    let by_size = |one: &usize, other: &usize| {
        let larger_first = nodes[*other].size.total_cmp(&nodes[*one].size);
        larger_first.then(one.cmp(other))
    };

    let mut indices: Vec<_> = (0..nodes.len()).collect();
    if count < indices.len() {
        indices.select_nth_unstable_by(count, by_size);
        indices.truncate(count);
    }
    indices.sort_unstable_by(by_size);
    indices
}

/// Says how many paths were pruned, and what share of the whole cost they hold together and in
/// their largest branch. Returns `None` if none were. Paths without a cost do not count.
fn summarize_pruned(nodes: &[Node], is_kept: &[bool]) -> Option<Pruned> {
    let mut pruned = Pruned {
        paths: 0,
        largest: 0.0,
        share: 0.0,
    };
    for (index, node) in nodes.iter().enumerate() {
        if is_kept[index] || !node.is_worth_listing(index) {
            continue;
        }
        pruned.paths += 1;

        // A size includes the callees, so only the top of each pruned branch adds to the share.
        if is_kept[node.parent] {
            let share = node.size / nodes[0].size;
            pruned.largest = pruned.largest.max(share);
            pruned.share += share;
        }
    }
    (pruned.paths > 0).then_some(pruned)
}

impl Node {
    /// Returns the name that the report shows for this path's last call.
    fn name<'a>(&self, tree: &'a CallTree) -> &'a str {
        self.function.map_or(ROOT_NAME, |name| tree.text(name))
    }

    /// Returns whether the node at this index is the root or has a cost. A path without a cost,
    /// which only another metric sampled, counts neither as kept nor as pruned.
    fn is_worth_listing(&self, index: usize) -> bool {
        index == 0 || self.size > 0.0
    }
}

impl<'a> TreeWriter<'a> {
    /// Adds a path with no cost yet below the path at `caller`, and returns its position.
    fn add_path(&mut self, caller: usize, name: &'a str, is_inlined_library: bool) -> usize {
        let name = *self.position_of_name.entry(name).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        self.paths
            .push(TreePath(caller, name, 0.0, 0.0, is_inlined_library));
        self.paths.len() - 1
    }

    /// Returns the position of the placeholder for the pruned callees of the path at `caller`. It
    /// adds the placeholder on first use.
    fn placeholder_below(&mut self, caller: usize) -> usize {
        if let Some(position) = self.placeholders.get(&caller) {
            return *position;
        }
        let position = self.add_path(caller, PRUNED_NAME, false);
        self.placeholders.insert(caller, position);
        position
    }

    /// Adds to the own cost of the path at this position.
    fn add_cost(&mut self, position: usize, cost: Pair<f64>) {
        let TreePath(_, _, before, after, _) = &mut self.paths[position];
        *before += cost.before;
        *after += cost.after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    const STACKS: &str = "m;big 90 / m;small 4 / m;small;deep 2 / m;tiny 4";

    #[test]
    fn pruned_paths_leave_their_cost_in_one_placeholder() {
        let tree = pruned_tree(&delta(STACKS, STACKS), 3 * BYTES_PER_PATH);

        assert_eq!(tree.names, [ROOT_NAME, "m", "big", PRUNED_NAME]);
        assert_eq!(tree.paths[3..], [TreePath(1, 3, 10.0, 10.0, false)]);
        let expected = Pruned {
            paths: 3,
            largest: 0.06,
            share: 0.1,
        };
        assert_eq!(tree.pruned, Some(expected));
    }

    #[test]
    fn a_whole_tree_has_every_path() {
        let tree = delta(STACKS, STACKS).report_tree(TreeSize::Whole).unwrap();
        assert_eq!(tree.names, [ROOT_NAME, "m", "big", "small", "deep", "tiny"]);
        assert_eq!(tree.pruned, None);
    }
}
