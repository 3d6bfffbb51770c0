//! Estimates stacks from a call graph, as gprof does: a function's own cost is shared among its
//! callers in proportion to what their calls of it cost.

use rustc_hash::FxHashMap;

use super::{Graph, Site};
use crate::{
    Address, CallTree, Frame, FrameId, MetricId, Module, Profile, StackId, Thread, Weight,
};

/// The paths of a call graph are exponentially many. One is split among callers only while it
/// has this share of the whole, and this share of its function.
const SMALLEST_SHARE: f64 = 1e-4;
const SMALLEST_PART: f64 = 1.0 / 256.0;
const MOST_CALLERS: usize = 32;
const DEEPEST: usize = 128;

/// `events` has the metric of each cost, and the factor to its unit.
pub(super) fn add_samples(graph: &Graph<'_>, events: &[(MetricId, f64)], profile: &mut Profile) {
    let mut callers = vec![Vec::new(); graph.functions.len()];
    for (&(site, callee), &cost) in graph.calls.iter().filter(|(_, cost)| **cost > 0.0) {
        let frame = frame_at(site, graph, &mut profile.tree);
        callers[callee].push(Caller {
            function: site.function,
            frame,
            cost,
        });
    }
    for callers in &mut callers {
        callers.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        callers.truncate(MOST_CALLERS);
    }
    let mut own = vec![0.0; graph.functions.len()];
    for (site, costs) in &graph.lines {
        own[site.function] += costs.first().map_or(0.0, |cost| cost.abs());
    }
    let total: f64 = own.iter().sum();
    let thread = profile.add_thread(Thread::default());
    let mut known = FxHashMap::default();
    for (site, costs) in &graph.lines {
        let paths = known.entry(site.function).or_insert_with(|| {
            let mut climb = Climb {
                callers: &callers,
                smallest: SMALLEST_PART.max(SMALLEST_SHARE * total / own[site.function]),
                path: Vec::new(),
                found: Vec::new(),
            };
            climb.from(site.function, site.function, 1.0, &mut profile.tree);
            climb.found
        });
        let leaf = frame_at(*site, graph, &mut profile.tree);
        for (&cost, &(metric, factor)) in costs.iter().zip(events) {
            // Rounding the running sum keeps the parts whole, and their sum exact.
            let (mut reached, mut given) = (0.0, 0.0);
            for (at, &(callers, part)) in paths.iter().enumerate() {
                reached += part;
                let due = if at + 1 == paths.len() {
                    cost
                } else {
                    (cost * reached).round()
                };
                if due != given {
                    let stack = profile.tree.push(callers, leaf);
                    let weight = Weight {
                        value: (due - given) * factor,
                        samples: 0.0,
                    };
                    profile.add_sample(metric, thread, stack, weight);
                    given = due;
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Caller {
    function: usize,
    frame: FrameId,
    cost: f64,
}

struct Climb<'a> {
    /// Of each function, costliest first.
    callers: &'a [Vec<Caller>],
    smallest: f64,
    /// Innermost first.
    path: Vec<Caller>,
    /// Stacks that call the leaf, each with its part of the leaf's cost.
    found: Vec<(Option<StackId>, f64)>,
}

impl Climb<'_> {
    fn from(&mut self, leaf: usize, function: usize, part: f64, tree: &mut CallTree) {
        let is_new = |caller: &&Caller| {
            caller.function != leaf
                && self
                    .path
                    .iter()
                    .all(|seen| seen.function != caller.function)
        };
        let mut callers: Vec<Caller> = self.callers[function]
            .iter()
            .filter(is_new)
            .copied()
            .collect();
        if callers.is_empty() || self.path.len() == DEEPEST {
            let stack = tree.extend(None, self.path.iter().rev().map(|caller| caller.frame));
            return self.found.push((stack, part));
        }
        let cost_of = |callers: &[Caller]| callers.iter().map(|caller| caller.cost).sum::<f64>();
        let least = self.smallest * cost_of(&callers) / part;
        callers.truncate(
            callers
                .iter()
                .filter(|caller| caller.cost >= least)
                .count()
                .max(1),
        );
        let cost = cost_of(&callers);
        for caller in callers {
            self.path.push(caller);
            self.from(leaf, caller.function, part * caller.cost / cost, tree);
            self.path.pop();
        }
    }
}

fn frame_at(site: Site<'_>, graph: &Graph<'_>, tree: &mut CallTree) -> FrameId {
    let (object, name) = graph.functions[site.function];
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
