//! Finds the paths from a suspect to the functions that grew, by calls or by names.
//!
//! A share of the regression is a cost's growth over the whole program's, from 0 to 1, both without
//! what a slower machine would explain. A chain of names is a path through the source in which each
//! definition names the one before.

use hotdiff_change::ChangeKind;
use hotdiff_delta::is_shown;
use hotdiff_profile::{StackId, TextId};
use hotdiff_schema::{Pair, Reach, Side};
use rustc_hash::FxHashMap;

use super::WORTH_SHOWING;
use crate::attribute::Piece;
use crate::findings::Candidate;

/// A suspect shows this many call paths at most, to keep it short.
const MOST_CALL_PATHS: usize = 2;
/// A further path is shown if it grew by this share of the first one's growth. It is set by hand.
const LEAST_SHARE_OF_FIRST_PATH: f64 = 0.25;

/// Returns the paths from a change to the functions that grew most. They are paths of calls if the
/// change's own function grew, and else a chain of names. A dependency that grew has just one step,
/// into its function that grew most.
pub(super) fn reaches(candidate: &Candidate<'_>) -> Vec<Reach> {
    let has_grown = candidate.function_share() >= WORTH_SHOWING;
    match candidate.change.kind {
        ChangeKind::Dependency if has_grown => into_dependency(candidate).into_iter().collect(),
        _ if has_grown => by_calls(candidate),
        _ => by_names(candidate).into_iter().collect(),
    }
}

/// Returns the chain from a hidden call, from the name that a change defines, or else from a name
/// that it mentions, if any reaches a notable share of the regression.
fn by_names(candidate: &Candidate<'_>) -> Option<Reach> {
    let chains = [
        (&candidate.hidden_call, true),
        (&candidate.definition_chain, false),
        (&candidate.mention_chain, false),
    ];
    let (chain, by_calls) = chains
        .into_iter()
        .find(|(chain, _)| candidate.findings.share_of_excess(chain.reached) >= WORTH_SHOWING)?;
    Some(Reach {
        through: chain.names.clone(),
        by_calls,
        cost: chain.cost,
    })
}

/// Returns the step from a changed dependency to the one of its functions that grew most.
fn into_dependency(candidate: &Candidate<'_>) -> Option<Reach> {
    let tree = &candidate.findings.case.delta.tree;
    let functions = candidate
        .function
        .pieces
        .iter()
        .filter_map(|(piece, cost)| match piece {
            Piece::Call(Some(function)) => Some((tree.text(*function), *cost)),
            _ => None,
        });
    let (name, cost) = functions.max_by(|(one, one_cost), (other, other_cost)| {
        one_cost
            .growth()
            .total_cmp(&other_cost.growth())
            .then(one.cmp(other))
    })?;
    Some(Reach {
        through: vec![candidate.subject_name()?, name.to_owned()],
        by_calls: true,
        cost,
    })
}

/// Returns the few paths of calls that grew most, each from a change's function down to a leaf. A
/// path that grew far less than the first is left out. Equal paths go by their names' ids, so that
/// the order of a hash map does not decide.
fn by_calls(candidate: &Candidate<'_>) -> Vec<Reach> {
    let delta = candidate.findings.case.delta;
    let mut costs: FxHashMap<Vec<TextId>, Pair<f64>> = FxHashMap::default();
    for (stack, cost) in delta.leaves() {
        for side in Side::BOTH.into_iter().filter(|side| cost[*side] != 0.0) {
            if let Some(callees) = callees_on_stack(candidate, side, stack) {
                costs.entry(callees).or_default()[side] += cost[side];
            }
        }
    }

    let mut paths: Vec<_> = costs.into_iter().collect();
    paths.sort_by(|(one, one_cost), (other, other_cost)| {
        other_cost
            .growth()
            .total_cmp(&one_cost.growth())
            .then_with(|| one.cmp(other))
    });
    let most_growth = paths.first().map_or(0.0, |(_, cost)| cost.growth());
    paths.truncate(MOST_CALL_PATHS);
    paths.retain(|(_, cost)| cost.growth() >= LEAST_SHARE_OF_FIRST_PATH * most_growth);

    let reaches = paths.into_iter().map(|(callees, cost)| {
        let names = callees
            .into_iter()
            .rev()
            .map(|name| delta.tree.text(name).to_owned());
        let through = candidate.subject_name().into_iter().chain(names).collect();
        Reach {
            through,
            by_calls: true,
            cost,
        }
    });
    reaches.collect()
}

/// Returns the functions that a stack has below a change's function, from the leaf up, or `None`
/// if that function is not on it. Direct recursion and inlined library code are left out.
fn callees_on_stack(candidate: &Candidate<'_>, side: Side, stack: StackId) -> Option<Vec<TextId>> {
    let delta = candidate.findings.case.delta;
    let height = delta.tree.walk(stack).position(|frame| {
        let place = candidate.findings.places.of(side, frame);
        place.map(|place| place.subject) == candidate.costs.subject
    })?;

    let shown = delta
        .tree
        .walk(stack)
        .take(height)
        .filter(|frame| is_shown(delta, *frame));
    let mut callees: Vec<_> = shown
        .filter_map(|frame| delta.tree.frame(frame).function)
        .collect();
    callees.dedup();
    Some(callees)
}
