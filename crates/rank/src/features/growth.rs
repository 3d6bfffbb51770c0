//! The features that say how much of the regression is on a change's lines or in its function.
//!
//! Most return the share of the regression in one of the costs that `attribute` defines.
//!
//! A share of the regression is a cost's growth over the whole program's, from 0 to 1, both without
//! what a slower machine would explain. "The share" below is always that. A changed function is
//! blamed for growth that seems to start in it, rather than in a callee or in its being called
//! more.

use hotdiff_schema::Pair;

use crate::attribute::growth_beyond_surroundings;
use crate::findings::Candidate;

/// Returns the share of the regression on a change's lines and in all that they call.
pub(super) fn lines(candidate: &Candidate<'_>) -> f64 {
    candidate.findings.share(candidate.costs.inclusive)
}

/// Returns the share on a change's lines, leaving out stacks that go on into another change.
pub(super) fn lines_deepest(candidate: &Candidate<'_>) -> f64 {
    candidate.findings.share(candidate.costs.deepest)
}

/// Returns the share that is blamed on a change's function and passes through the change's lines.
pub(super) fn lines_attributed(candidate: &Candidate<'_>) -> f64 {
    candidate.findings.share(candidate.costs.attributed)
}

/// Returns the share by which a change's lines outgrew the code around them. Growth that belongs
/// to a change deeper in the stack does not count.
pub(super) fn lines_beyond_surroundings(candidate: &Candidate<'_>) -> f64 {
    let Candidate {
        findings,
        costs,
        function,
        ..
    } = candidate;
    let beyond = growth_beyond_surroundings(costs.inclusive, function, findings.attribution.scale);
    findings
        .share_of_excess(beyond)
        .min(lines_deepest(candidate))
}

/// Returns the share of the regression in a change's function and in all that it calls.
pub(super) fn function(candidate: &Candidate<'_>) -> f64 {
    candidate.function_share()
}

/// Returns the share in a change's function, without the repository's other functions that it
/// calls.
pub(super) fn function_own(candidate: &Candidate<'_>) -> f64 {
    candidate.findings.share(candidate.function.own)
}

/// Returns the share that is blamed on a change's function, when only changed ones can be blamed.
pub(super) fn function_attributed(candidate: &Candidate<'_>) -> f64 {
    candidate.findings.share(candidate.function.attributed)
}

/// Returns the share that starts in a change's function, when any function can be blamed.
pub(super) fn function_origin(candidate: &Candidate<'_>) -> f64 {
    candidate.findings.share(candidate.function.originated)
}

/// Returns 1 if any sample of either side is in a change's function, and else 0.
pub(super) fn function_sampled(candidate: &Candidate<'_>) -> f64 {
    f64::from(candidate.function.inclusive != Pair::default())
}

/// Returns the share that starts anywhere in a change's file, as far as no changed function is
/// blamed for the regression. A cause that has no samples tends to be near its effect.
pub(super) fn nearby(candidate: &Candidate<'_>) -> f64 {
    let findings = candidate.findings;
    findings.share_of_excess(candidate.growth_in_file) * findings.unattributed_share()
}

/// Returns the part of its function's share of the regression that more calls would explain.
pub(super) fn called_more(candidate: &Candidate<'_>) -> f64 {
    candidate.function.blame.explained_by_callers * candidate.function_share()
}

/// Returns its function's share of the regression if that function's unchanged lines only began to
/// run. The cause is then more likely whatever sent the work there.
pub(super) fn newly_executed(candidate: &Candidate<'_>) -> f64 {
    f64::from(candidate.function.blame.is_newly_executed) * candidate.function_share()
}

#[cfg(test)]
mod tests {
    use crate::Feature::{Function, Lines, LinesBeyond, NewlyExecuted};
    use crate::fixture::Fixture;

    const OLD: &str = "def f():\n keep()\n old()\n";
    const NEW: &str = "def f():\n keep()\n new()\n";

    #[test]
    fn lines_count_beyond_their_function_only_if_they_outgrew_it() {
        let features = |after| {
            let fixture = Fixture::new(OLD, NEW, "f:2 1000\nf:3 1000", after);
            [Function, Lines, LinesBeyond].map(|feature| fixture.feature("f", feature))
        };
        assert_eq!(features("f:2 1000\nf:3 9000"), [1.0, 1.0, 1.0]);
        assert_eq!(features("f:2 5000\nf:3 5000"), [1.0, 0.5, 0.0]);
    }

    #[test]
    fn old_lines_that_only_began_to_run_speak_against_their_function() {
        let feature =
            |before| Fixture::new(OLD, NEW, before, "f:2 900").feature("f", NewlyExecuted);
        assert_eq!([feature("f:3 100"), feature("f:2 100")], [1.0, 0.0]);
    }
}
