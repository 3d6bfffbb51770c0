//! The call tree that a report carries for flame graphs and exports. It is also its JSON.

use hotdiff_profile::{TextId, Trie};
use hotdiff_schema::{Pair, Pruned, Tree, TreePath, TreeSize};
use rustc_hash::FxHashMap;

use crate::{Delta, is_shown};

/// The largest paths are kept until they and their names take about this many bytes of JSON.
const BUDGET: usize = 2_500_000;
const BYTES_PER_PATH: usize = 100;
/// Stands for the calls that were pruned from one path.
const PRUNED: &str = "[smaller calls]";

#[derive(Default)]
struct Node {
    parent: usize,
    function: Option<TextId>,
    is_inlined_library: bool,
    own: Pair<f64>,
    /// With its callees, on both sides, whatever their signs. It is never more than its caller's.
    size: f64,
}

impl Delta {
    /// The call tree that a report carries.
    pub fn report_tree(&self, size: TreeSize) -> Option<Tree> {
        let delta = self;
        let budget = match size {
            TreeSize::Nothing => return None,
            TreeSize::Largest => BUDGET,
            TreeSize::Whole => usize::MAX,
        };
        let nodes = by_function(delta);
        let name = |node: &Node| node.function.map_or("all", |name| delta.tree.text(name));
        let is_kept = largest(&nodes, budget, |node| name(node).len());

        let (mut names, mut paths, mut numbers) = (Vec::new(), Vec::new(), FxHashMap::default());
        let mut add = |paths: &mut Vec<_>, parent, name, own: Pair<f64>, is_inlined_library| {
            let name = *numbers.entry(name).or_insert_with(|| {
                names.push(str::to_owned(name));
                names.len() - 1
            });
            paths.push(TreePath(
                parent,
                name,
                own.before,
                own.after,
                is_inlined_library,
            ));
            paths.len() - 1
        };
        let mut pruned = Pruned {
            paths: 0,
            largest: 0.0,
            share: 0.0,
        };
        let (mut positions, mut remainders) = (vec![0; nodes.len()], FxHashMap::default());
        for (at, node) in nodes
            .iter()
            .enumerate()
            .filter(|(at, it)| *at == 0 || it.size > 0.0)
        {
            let parent = positions[node.parent];
            if is_kept[at] {
                positions[at] = add(
                    &mut paths,
                    parent,
                    name(node),
                    node.own,
                    node.is_inlined_library,
                );
                continue;
            }
            positions[at] = parent;
            pruned.paths += 1;
            if is_kept[node.parent] {
                let share = node.size / nodes[0].size;
                (pruned.largest, pruned.share) = (pruned.largest.max(share), pruned.share + share);
                positions[at] = *remainders
                    .entry(parent)
                    .or_insert_with(|| add(&mut paths, parent, PRUNED, Pair::default(), false));
            }
            paths[positions[at]].2 += node.own.before;
            paths[positions[at]].3 += node.own.after;
        }
        let pruned = Some(pruned).filter(|it| it.paths > 0);
        Some(Tree {
            names,
            paths,
            pruned,
            scatter: delta.scatter(),
        })
    }
}

fn by_function(delta: &Delta) -> Vec<Node> {
    let (mut nodes, mut known) = (vec![Node::default()], Trie::default());
    let steps: Vec<_> = delta
        .tree
        .frames()
        .map(|(id, frame)| (frame.function, !is_shown(delta, id)))
        .collect();
    let node_of_stack = delta.tree.inherit(0, |parent, frame| {
        let (function, is_inlined_library) = steps[frame.index()];
        let key = function.map_or(0, TextId::index) * 2 + usize::from(is_inlined_library);
        let node = known.child(parent, key);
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
    delta
        .leaves()
        .for_each(|(stack, own)| nodes[node_of_stack[stack.index()]].own += own);
    for at in (0..nodes.len()).rev() {
        nodes[at].size += nodes[at].own.before.abs() + nodes[at].own.after.abs();
        let Node { parent, size, .. } = nodes[at];
        nodes[parent].size += if at > 0 { size } else { 0.0 };
    }
    nodes
}

/// Marks the largest nodes that fit the budget. A caller sorts before its callees.
fn largest(nodes: &[Node], budget: usize, name_bytes: impl Fn(&Node) -> usize) -> Vec<bool> {
    let mut order: Vec<_> = (0..nodes.len()).collect();
    let by_size = |one: &usize, other: &usize| {
        nodes[*other]
            .size
            .total_cmp(&nodes[*one].size)
            .then(one.cmp(other))
    };
    let most = budget / BYTES_PER_PATH;
    if most < order.len() {
        order.select_nth_unstable_by(most, by_size);
        order.truncate(most);
    }
    order.sort_unstable_by(by_size);
    let (mut is_kept, mut named, mut used) = (vec![false; nodes.len()], FxHashMap::default(), 0);
    for at in order {
        is_kept[at] = true;
        used += BYTES_PER_PATH;
        named
            .entry(nodes[at].function)
            .or_insert_with(|| used += name_bytes(&nodes[at]));
        if used > budget {
            break;
        }
    }
    is_kept
}
