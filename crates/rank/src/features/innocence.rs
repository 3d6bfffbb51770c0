//! The features of the answer that no change in the diff is the cause.
//!
//! A share of the regression is a cost's growth over the whole program's, from 0 to 1, both without
//! what a slower machine would explain. A changed function is blamed for growth that seems to start
//! in it, rather than in a callee or in its being called more.

use crate::findings::Findings;

/// If this share of all samples moved, the program plainly did not grow alike. It is set by hand.
const PLAINLY_MOVED: f64 = 0.15;

/// Returns 1, so that this feature's weight is the score of innocence when nothing speaks for it.
pub(super) fn baseline(_: &Findings<'_>) -> f64 {
    1.0
}

/// Returns the share of the regression that no changed function is blamed for.
pub(super) fn unattributed(findings: &Findings<'_>) -> f64 {
    findings.unattributed_share()
}

/// Returns 1 if no time moved between functions or between the lines of any one function, and
/// falls to 0 as more did. A change slows one place, while more input makes everything grow alike.
pub(super) fn grew_alike(findings: &Findings<'_>) -> f64 {
    let total = findings.case.delta.totals().after;
    let functions = findings.attribution.functions.values();
    // `moved` is a share of one function's time, so it is scaled to the whole program's.
    let within_functions =
        functions.map(|function| function.blame.moved * function.inclusive.after / total);
    // `shape` is the share of the program's time that moved between functions.
    let moved = within_functions.fold(findings.case.judgement.shape, f64::max);
    (1.0 - moved / PLAINLY_MOVED).max(0.0)
}

#[cfg(test)]
mod tests {
    use crate::fixture::Fixture;

    #[test]
    fn time_that_moves_between_lines_speaks_against_innocence() {
        let alike = |after| {
            let source = "def f():\n a()\n b()\n";
            let fixture = Fixture::new(source, source, "f:2 500\nf:3 500", after);
            fixture.ranking().innocence.features["innocent_alike"]
        };
        assert_eq!(
            [alike("f:2 2000\nf:3 2000"), alike("f:2 500\nf:3 3500")],
            [1.0, 0.0]
        );
    }
}
