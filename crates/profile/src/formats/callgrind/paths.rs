//! Estimates stacks from a call graph, as gprof does: a function's own cost is shared among its
//! callers in proportion to what their calls of it cost.
//!
//! Each caller's part is shared among its own callers in the same way, up to a function that
//! nothing calls. A graph has exponentially many such paths, so a part that would be too small goes
//! to the costlier callers instead. No cost is lost, but a stack may be one that never ran.

use rustc_hash::FxHashMap;

use super::{Graph, Site};
use crate::{
    Address, CallTree, Frame, FrameId, MetricId, Module, Profile, StackId, Thread, Weight,
};

/// A path is split off only if it gets this share of the whole profile's cost.
const SMALLEST_SHARE_OF_PROFILE: f64 = 1e-4;
/// It must also get this share of its innermost function's own cost.
const SMALLEST_SHARE_OF_FUNCTION: f64 = 1.0 / 256.0;
/// Only this many of the costliest sites that call a function are considered.
const MOST_CALLERS: usize = 32;
/// A path ends after this many callers, which also bounds the recursion of the search.
const LONGEST_PATH: usize = 128;

/// Adds every site's own costs to the profile, on the stacks that are estimated for it.
///
/// `metrics` has each event's metric, and the factor that converts costs to its unit. The first
/// event decides the paths for all of them.
pub(super) fn add_samples(graph: &Graph<'_>, metrics: &[(MetricId, f64)], profile: &mut Profile) {
    let callers = callers_by_function(graph, &mut profile.tree);
    let own_costs = own_cost_by_function(graph);
    let total: f64 = own_costs.iter().sum();
    let thread = profile.add_thread(Thread::default());

    let mut paths_by_function = FxHashMap::default();
    for (site, costs) in &graph.own_costs {
        let paths = paths_by_function.entry(site.function).or_insert_with(|| {
            let smallest_part = SMALLEST_SHARE_OF_FUNCTION
                .max(SMALLEST_SHARE_OF_PROFILE * total / own_costs[site.function]);
            find_paths(site.function, &callers, smallest_part, &mut profile.tree)
        });

        let leaf = frame_at(*site, graph, &mut profile.tree);
        for (&cost, &(metric, factor)) in costs.iter().zip(metrics) {
            share_among_paths(cost, paths, |path, share| {
                let stack = profile.tree.push(path.callers, leaf);
                let weight = Weight {
                    value: share * factor,
                    samples: 0.0,
                };
                profile.add_sample(metric, thread, stack, weight);
            });
        }
    }
}

/// A site that calls some function.
#[derive(Clone, Copy)]
struct Caller {
    /// The function that the site is in.
    function: usize,
    frame: FrameId,
    /// What its calls cost, with all that they call.
    cost: f64,
}

/// One way in which a function is reached.
struct Path {
    /// The stack that calls the function, if any does.
    callers: Option<StackId>,
    /// The part of the function's own cost that goes to this path. All parts add up to one.
    part: f64,
}

/// Lists the callers of each function, costliest first.
fn callers_by_function(graph: &Graph<'_>, tree: &mut CallTree) -> Vec<Vec<Caller>> {
    let mut by_function = vec![Vec::new(); graph.functions.len()];
    for (&(site, callee), &cost) in graph.calls.iter().filter(|(_, cost)| **cost > 0.0) {
        by_function[callee].push(Caller {
            function: site.function,
            frame: frame_at(site, graph, tree),
            cost,
        });
    }

    for callers in &mut by_function {
        callers.sort_by(|one, other| other.cost.total_cmp(&one.cost));
        callers.truncate(MOST_CALLERS);
    }
    by_function
}

/// Sums the first event over each function's sites. A negative cost counts by its size.
fn own_cost_by_function(graph: &Graph<'_>) -> Vec<f64> {
    let mut sums = vec![0.0; graph.functions.len()];
    for (site, costs) in &graph.own_costs {
        sums[site.function] += costs.first().map_or(0.0, |cost| cost.abs());
    }
    sums
}

/// Calls `give` with each path and its share of `cost`, unless that share is zero.
fn share_among_paths(cost: f64, paths: &[Path], mut give: impl FnMut(&Path, f64)) {
    // Rounding the running sum keeps the shares whole, and their sum exact.
    let (mut parts_so_far, mut given) = (0.0, 0.0);
    for (index, path) in paths.iter().enumerate() {
        parts_so_far += path.part;
        let due = if index + 1 == paths.len() {
            cost
        } else {
            (cost * parts_so_far).round()
        };
        if due != given {
            give(path, due - given);
            given = due;
        }
    }
}

/// Finds the paths that lead to the function `leaf`. There is always at least one.
fn find_paths(
    leaf: usize,
    callers: &[Vec<Caller>],
    smallest_part: f64,
    tree: &mut CallTree,
) -> Vec<Path> {
    let mut search = Search {
        callers,
        leaf,
        smallest_part,
        trail: Vec::new(),
        found: Vec::new(),
    };
    search.climb(leaf, 1.0, tree);
    search.found
}

/// A depth-first search from one function, the leaf, up through its callers.
struct Search<'a> {
    /// The callers of each function, costliest first.
    callers: &'a [Vec<Caller>],
    leaf: usize,
    /// No path is split off with less than this part of the leaf's cost.
    smallest_part: f64,
    /// The callers that have been climbed so far, innermost first.
    trail: Vec<Caller>,
    found: Vec<Path>,
}

impl Search<'_> {
    /// Shares `part` among the callers of `function`, which the trail has reached.
    fn climb(&mut self, function: usize, part: f64, tree: &mut CallTree) {
        // A path has each function once, or recursion would make it endless.
        let mut callers: Vec<Caller> = self.callers[function]
            .iter()
            .filter(|caller| !self.has_visited(caller.function))
            .copied()
            .collect();
        if callers.is_empty() || self.trail.len() == LONGEST_PATH {
            let callers = tree.extend(None, self.trail.iter().rev().map(|caller| caller.frame));
            self.found.push(Path { callers, part });
            return;
        }

        // The costliest caller stays however small its part is, so that the path goes on.
        let least_cost = self.smallest_part * total_cost(&callers) / part;
        let large_enough = callers
            .iter()
            .filter(|caller| caller.cost >= least_cost)
            .count();
        callers.truncate(large_enough.max(1));

        let kept_cost = total_cost(&callers);
        for caller in callers {
            self.trail.push(caller);
            self.climb(caller.function, part * caller.cost / kept_cost, tree);
            self.trail.pop();
        }
    }

    fn has_visited(&self, function: usize) -> bool {
        function == self.leaf || self.trail.iter().any(|caller| caller.function == function)
    }
}

fn total_cost(callers: &[Caller]) -> f64 {
    callers.iter().map(|caller| caller.cost).sum()
}

/// Interns the frame of a site.
fn frame_at(site: Site<'_>, graph: &Graph<'_>, tree: &mut CallTree) -> FrameId {
    let (object, name) = graph.functions[site.function];
    // Valgrind writes `???` or an address where it knows no name.
    let is_known = |text: &&str| !(text.is_empty() || *text == "???" || text.starts_with("0x"));
    let frame = Frame {
        function: Some(name).filter(is_known).map(|name| tree.add_text(name)),
        file: Some(site.file)
            .filter(is_known)
            .map(|file| tree.add_text(file)),
        line: Some(site.line).filter(|line| *line > 0),
        module: Some(object)
            .filter(is_known)
            .map(|path| tree.add_module(Module::at_path(path))),
        address: site.address.map(Address::Absolute),
        ..Frame::default()
    };
    tree.add_frame(frame)
}
