//! Exports a call tree as folded stacks, which `flamegraph.pl` and inferno draw.

use hotdiff_schema::{Tree, TreePath, TreeSize};

use crate::printable::printable;
use crate::{Output, Renderer, Stacks};

pub(super) const OUTPUT: Output = Output {
    name: "folded",
    aliases: &[],
    tree_size: TreeSize::Whole,
    renderer: Renderer::TreeAsText(write),
};

/// Writes `outer;inner BEFORE AFTER` for each stack that has a cost. One profile has one count.
fn write(stacks: Stacks<'_>) -> String {
    let Tree { names, paths, .. } = stacks.tree;
    let names: Vec<_> = names
        .iter()
        .map(|name| printable(name).replace(';', ","))
        .collect();

    let mut lines = String::new();
    // The first path is the root, which is no function.
    for (index, &TreePath(_, _, before, after, _)) in paths.iter().enumerate().skip(1) {
        if before == 0.0 && after == 0.0 {
            continue;
        }
        lines.push_str(&stack_of(index, paths, &names));
        if stacks.has_sides {
            lines.push_str(&format!(" {}", to_six_places(before)));
        }
        lines.push_str(&format!(" {}\n", to_six_places(after)));
    }
    lines
}

/// Joins the names of the functions on a path, outermost first.
fn stack_of(mut index: usize, paths: &[TreePath], names: &[String]) -> String {
    let mut stack = Vec::new();
    while index > 0 {
        let TreePath(parent, name, ..) = paths[index];
        stack.push(names[name].as_str());
        index = parent;
    }
    stack.reverse();
    stack.join(";")
}

/// Rounds away the long tail of digits that a mean over runs has.
fn to_six_places(count: f64) -> f64 {
    (count * 1e6).round() / 1e6
}
