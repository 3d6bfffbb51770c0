//! Applies the counts to a report's suspects: to their reasons, their confidence and their order.

use hotdiff_change::{Change, ChangeKind, ChangeSet};
use hotdiff_report::wording;
use hotdiff_schema::{CallGrowth, Confidence, Coverage, Pair, Suspect};

use super::liveness::words;

/// Gives each suspect its calls, and says what they show. A suspect that never ran becomes `low`
/// and comes last. `drift` is how many times slower the machine ran on the after side.
pub(crate) fn apply(suspects: &mut [Suspect], coverage: &Coverage, diff: &ChangeSet, drift: f64) {
    for suspect in suspects.iter_mut() {
        if coverage.never_ran.contains(&suspect.id) {
            suspect.confidence = Confidence::Low;
            suspect.why += wording::NEVER_RAN;
        }
        // One that has its calls is from a saved report, and has its sentence too.
        let Some(calls) = coverage
            .calls
            .get(&suspect.id)
            .filter(|_| suspect.calls.is_none())
        else {
            continue;
        };

        let growth = call_growth(*calls, suspect.evidence.in_function, drift);
        suspect.calls = Some(*calls);
        suspect.why += &wording::call_growth(growth);

        let is_only_called_more =
            growth.is_called_more() && growth.is_each_call_slower() == Some(false);
        if is_only_called_more && !can_explain_calls(&suspect.id, coverage, diff) {
            suspect.confidence = suspect.confidence.min(Confidence::Medium);
        }
    }
    suspects.sort_by_key(|suspect| coverage.never_ran.contains(&suspect.id));
}

/// Divides a function's inclusive `cost` by its calls on each side, and compares the results.
fn call_growth(calls: Pair<u64>, cost: Pair<f64>, drift: f64) -> CallGrowth {
    let each = Pair::from_fn(|side| cost[side] / calls[side] as f64);
    let ratio = each.after / (each.before * drift);
    CallGrowth {
        calls,
        cost_ratio: Some(ratio).filter(|ratio| ratio.is_normal()),
    }
}

/// Tells whether the change with this id could itself make its function be called more. It could
/// if the function calls itself, if the change edits a decorator such as a cache, or if no other
/// change is left to blame.
fn can_explain_calls(id: &str, coverage: &Coverage, diff: &ChangeSet) -> bool {
    let Some(change) = diff.changes.iter().find(|change| change.id == id) else {
        return true;
    };
    let has_rival = diff.changes.iter().any(|other| {
        other.id != id && other.kind != ChangeKind::Inert && !coverage.never_ran.contains(&other.id)
    });
    let edits_decorator = (change.parts.iter())
        .flat_map(|part| diff.removed(part).iter().chain(diff.added(part)))
        .any(|line| line.code.trim_start().starts_with('@'));

    !has_rival || edits_decorator || is_recursive(change, diff)
}

/// Tells whether a change's function has its own name once more than in its heading.
fn is_recursive(change: &Change, diff: &ChangeSet) -> bool {
    change.new.is_some_and(|function| {
        let source = &diff.files[function.file].new;
        let definition = &source.definitions[function.definition];
        let lines = source.lines_in(definition.lines.clone());
        let all_words = lines.iter().flat_map(|line| words(&line.code));
        all_words
            .filter(|word| *word == definition.short_name())
            .count()
            > 1
    })
}
