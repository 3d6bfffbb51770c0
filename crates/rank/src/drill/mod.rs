//! Shows one function in detail: its callers, its callees, and its source with each line's cost.

mod annotate;

use hotdiff_change::ChangeSet;
use hotdiff_delta::{Delta, Paths};
use hotdiff_profile::{TextId, names};
use hotdiff_schema::{Drill, FunctionDelta, Named, Pair, Side};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Sources;
use crate::locate::{Code, Places};

/// A name that could mean several functions is answered with this many of them at most.
const MOST_SUGGESTIONS: usize = 8;

/// Looks at the function with this name, or the only one whose name ends with or contains it.
/// If there is not exactly one, it returns the costliest of those that could be meant.
pub fn drill_down(
    delta: &Delta,
    wanted: &str,
    changes: &ChangeSet,
    sources: &dyn Sources,
) -> Result<Drill, Vec<String>> {
    let function = find_function(delta, wanted)?;
    let mut code = Code::new(changes, sources);
    code.load_files_named_after([function.name.as_str()]);
    let places = Places::new(delta, &mut code);
    look_at(delta, function, &code, &places).ok_or_else(Vec::new)
}

/// Looks at the first of the `wanted` functions whose source is in the repository, since only that
/// can be shown line by line. Failing that, it takes the first that the profiles have.
pub fn drill_into_source(
    delta: &Delta,
    wanted: &[&str],
    changes: &ChangeSet,
    sources: &dyn Sources,
) -> Option<Drill> {
    let mut code = Code::new(changes, sources);
    code.load_files_named_after(wanted.iter().copied());
    let places = Places::new(delta, &mut code);

    let with_source: FxHashSet<_> = delta
        .tree
        .frames()
        .filter(|(id, _)| places.of(Side::After, *id).is_some())
        .filter_map(|(_, frame)| Some(delta.tree.text(frame.function?)))
        .collect();
    let preferred = wanted.iter().filter(|name| with_source.contains(**name));
    preferred
        .chain(wanted)
        .find_map(|name| look_at(delta, find_function(delta, name).ok()?, &code, &places))
}

/// Finds the one function that a user's text means. It tries the exact name, then the name's last
/// segments, then any part of the name. If the first way that matches at all matches several
/// functions, the error lists them. If none matches, the error is empty.
fn find_function(delta: &Delta, wanted: &str) -> Result<FunctionDelta, Vec<String>> {
    // Only names and costs are used here, so the machine's speed need not be allowed for.
    let no_drift = 1.0;
    let mut functions = delta.functions(no_drift);
    // The costliest come first, so that they are the ones that an error lists.
    functions.sort_by(|one, other| other.total.after.total_cmp(&one.total.after));

    let canonical = names::canonical(wanted);
    let ending = names::segments(&canonical);
    let lowercase = wanted.to_lowercase();
    let ways: [&dyn Fn(&str) -> bool; 3] = [
        &|name| name == wanted || name == canonical,
        // A name that ends in `}` is a closure's, which must not pass for the function around it.
        &|name| {
            !ending.is_empty() && !name.ends_with('}') && names::segments(name).ends_with(&ending)
        },
        &|name| name.to_lowercase().contains(&lowercase),
    ];

    for is_meant in ways {
        let matches: Vec<_> = functions
            .iter()
            .filter(|function| is_meant(&function.name))
            .collect();
        match matches[..] {
            [] => {}
            [only] => return Ok(only.clone()),
            _ => {
                let costliest = matches.iter().take(MOST_SUGGESTIONS);
                return Err(costliest.map(|function| function.name.clone()).collect());
            }
        }
    }
    Err(Vec::new())
}

/// Collects the callers, the callees and the lines of a function. Without its source, the lines
/// are only the numbers that the profiles record.
fn look_at(
    delta: &Delta,
    function: FunctionDelta,
    code: &Code<'_>,
    places: &Places,
) -> Option<Drill> {
    let name = delta.tree.find_text(&function.name)?;
    let calls = Calls::of(&delta.paths(|_| true), name);

    let (file, lines) = match annotate::with_source(delta, name, code, places) {
        Some((file, lines)) => (Some(file), lines),
        None => {
            let lines = annotate::without_source(delta, name, function.file.as_deref());
            (function.file, lines)
        }
    };
    Some(Drill {
        name: function.name,
        own: function.own,
        total: function.total,
        callers: costliest_first(delta, calls.callers),
        callees: costliest_first(delta, calls.callees),
        file,
        lines,
    })
}

/// The inclusive costs of the calls into one function and out of it, by the other function's name.
#[derive(Default)]
struct Calls {
    callers: FxHashMap<TextId, Pair<f64>>,
    callees: FxHashMap<TextId, Pair<f64>>,
}

impl Calls {
    /// Sums the calls of a function over a call tree. Only its outermost call on each path counts,
    /// so that a recursion is not counted twice.
    fn of(paths: &Paths, function: TextId) -> Self {
        let mut calls = Self::default();
        for (position, node) in paths.nodes.iter().enumerate() {
            if name_at(paths, position) != Some(function) || has_ancestor(paths, position, function)
            {
                continue;
            }
            if let Some(caller) = name_at(paths, node.parent) {
                *calls.callers.entry(caller).or_default() += node.cost.total;
            }
            for &child in &node.children {
                if let Some(callee) = name_at(paths, child) {
                    *calls.callees.entry(callee).or_default() += paths.nodes[child].cost.total;
                }
            }
        }
        calls
    }
}

fn name_at(paths: &Paths, node: usize) -> Option<TextId> {
    paths.nodes[node].function.map(|(name, _)| name)
}

/// Tells whether a function is on the path between a node and the root, which is node 0.
fn has_ancestor(paths: &Paths, node: usize, function: TextId) -> bool {
    std::iter::successors(Some(node), |child| Some(paths.nodes[*child].parent))
        .skip(1)
        .take_while(|ancestor| *ancestor != 0)
        .any(|ancestor| name_at(paths, ancestor) == Some(function))
}

/// Lists the functions that have a cost, by their cost on the after side.
fn costliest_first(delta: &Delta, costs: FxHashMap<TextId, Pair<f64>>) -> Vec<Named> {
    let mut functions: Vec<_> = costs
        .into_iter()
        .filter(|(_, cost)| *cost != Pair::default())
        .map(|(name, cost)| Named {
            name: delta.tree.text(name).to_owned(),
            cost,
        })
        .collect();
    functions.sort_by(|one, other| {
        other
            .cost
            .after
            .total_cmp(&one.cost.after)
            .then_with(|| one.name.cmp(&other.name))
    });
    functions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn a_recursive_function_is_counted_once_and_shown_as_a_diff() {
        let fixture = Fixture::new(
            "def walk():\n old()\n walk()\n",
            "def walk():\n new()\n walk()\n",
            "main;walk:3;walk:3;walk:2 100",
            "main;walk:3;walk:3;walk:2 900",
        );
        let drill = drill_down(&fixture.delta, "WAL", &fixture.changes, &fixture).unwrap();

        let cost = Pair {
            before: 100.0,
            after: 900.0,
        };
        assert_eq!(
            drill.callers,
            [Named {
                name: "main".to_owned(),
                cost
            }]
        );
        let costs: Vec<_> = drill
            .lines
            .iter()
            .map(|line| [line.cost.before, line.cost.after])
            .collect();
        assert_eq!(
            costs,
            [[0.0, 0.0], [100.0, 0.0], [0.0, 900.0], [100.0, 900.0]]
        );
    }
}
