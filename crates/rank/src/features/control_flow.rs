//! The features of changes that cost nothing themselves, and send the work down another path.
//!
//! A share of the regression is a cost's growth over the whole program's, from 0 to 1, both without
//! what a slower machine would explain. "Its function" is the function that the change is in.

use hotdiff_change::ChangeKind;
use hotdiff_schema::Side;

use crate::attribute::Piece;
use crate::findings::Candidate;

const EXITS: [&str; 3] = ["return", "break", "continue"];
/// A branch can steer the lines above it only by way of a loop, so their growth counts for less.
/// The weight is set by hand.
const WEIGHT_OF_LINES_ABOVE: f64 = 0.5;

/// Returns the share of the regression on the lines that a changed branch can steer, times the
/// fraction of that growth that is the function's own doing. It is zero for a change that is in no
/// condition, loop or exit.
///
/// That fraction is normally the function's `fault`: the part of its growth that comes neither from
/// its callees nor from its being called more.
pub(super) fn branch(candidate: &Candidate<'_>) -> f64 {
    // A returned value steers the function's callers, and a recursive function is one of those.
    let steers_itself = || candidate.words.contains("return") && is_recursive(candidate);
    if !candidate.words.is_in_branch() && !steers_itself() {
        return 0.0;
    }

    // If the function's unchanged lines only began to run, `fault` is at its lowest, on the view
    // that something else sent the work there. But a changed branch is just such a thing, so
    // `fault` would clear the likely cause. The function then answers for all its growth but the
    // fraction that more calls would explain, which is `explained_by_callers`.
    let blame = candidate.function.blame;
    let fault = if blame.is_newly_executed {
        1.0 - blame.explained_by_callers
    } else {
        blame.fault
    };
    steered_share(candidate) * fault
}

/// Returns its function's share of the regression, as far as time left the change's own lines.
pub(super) fn vanished(candidate: &Candidate<'_>) -> f64 {
    time_lost_by_lines(candidate) * candidate.function_share()
}

/// Returns 1 if a change removes an early exit together with its `if`, since the work that the exit
/// skipped now always runs. If the exit goes but an `if` is still on the change's lines, that may
/// skip the same work, so it returns only the function's share of the regression.
///
/// It returns 0 if no exit goes, if the exit had no `if`, or if the change is not in a function
/// that remains.
pub(super) fn exit_lost(candidate: &Candidate<'_>) -> f64 {
    let Candidate {
        change,
        gist,
        words,
        ..
    } = candidate;
    let function_remains = change.kind == ChangeKind::Function && change.new.is_some();
    if !function_remains || !EXITS.iter().any(|exit| gist.went.contains(*exit)) {
        0.0
    } else if gist.went.contains("if") {
        1.0
    } else if words.contains("if") {
        candidate.function_share()
    } else {
        0.0
    }
}

/// Returns the square root of the share of its function's old cost that a change's lines lost. The
/// root lets a small loss count, since a fast path is cheap by nature. A function without samples
/// before had nothing to lose.
pub(crate) fn time_lost_by_lines(candidate: &Candidate<'_>) -> f64 {
    let lines = candidate.costs.inclusive;
    let function = candidate.function.inclusive;
    if function.before > 0.0 {
        ((lines.before - lines.after) / function.before)
            .clamp(0.0, 1.0)
            .sqrt()
    } else {
        0.0
    }
}

/// Tells whether a change's function has its own name in its body, besides where it is defined.
fn is_recursive(candidate: &Candidate<'_>) -> bool {
    let code = &candidate.findings.code;
    candidate.change.new.is_some_and(|function| {
        let name = code.definition(Side::After, function).short_name();
        let words = code
            .source(Side::After, function.file)
            .words_of(function.definition);
        words.filter(|word| *word == name).count() > 1
    })
}

/// Returns the share of the regression on the other lines of a change's function. Those below the
/// change count in full, and those above it for less. The change's own lines are left out, since
/// other features measure those.
fn steered_share(candidate: &Candidate<'_>) -> f64 {
    let Candidate {
        findings,
        function,
        position,
        ..
    } = *candidate;
    let own = function.pieces.get(&Piece::Changed(position));
    let above = function.cost_above(position, candidate.change.parts[0].new.above);

    let others = findings.excess(function.inclusive) - own.map_or(0.0, |own| findings.excess(*own));
    findings.share_of_excess(others - (1.0 - WEIGHT_OF_LINES_ABOVE) * findings.excess(above))
}

#[cfg(test)]
mod tests {
    use crate::Feature::{Branch, ExitLost, Vanished};
    use crate::fixture::Fixture;

    const GUARDED: &str = "def f():\n start()\n if cached: return fast()\n slow()\n";

    #[test]
    fn a_branch_answers_for_the_lines_below_it_more_than_for_those_above() {
        let new = GUARDED.replace("cached", "never");
        let branch =
            |after| Fixture::new(GUARDED, &new, "f:2 9000\nf:4 9000", after).feature("f", Branch);
        assert_eq!(branch("f:2 9000\nf:4 90000"), 0.95);
        assert_eq!(branch("f:2 90000\nf:4 9000"), 0.48);
    }

    #[test]
    fn a_returned_value_steers_only_a_function_that_calls_itself() {
        let branch = |callee: &str| {
            let old = format!("def f():\n {callee}()\n return 1\n");
            Fixture::new(&old, &old.replace('1', "2"), "f:2 9000", "f:2 90000").feature("f", Branch)
        };
        assert_eq!(branch("other"), 0.0);
        assert!(branch("f") > 0.0);
    }

    #[test]
    fn a_deleted_fast_path_loses_its_time_and_its_exit() {
        let new = "def f():\n start()\n slow()\n";
        let fixture = Fixture::new(GUARDED, new, "f:3 25\nf:4 75", "f:3 900");
        assert_eq!(
            [Vanished, ExitLost].map(|feature| fixture.feature("f", feature)),
            [0.5, 1.0]
        );
    }
}
