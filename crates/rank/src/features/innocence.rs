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
///
/// With the same input, even growth still hints at a change elsewhere, such as a setting. If the
/// diff has no other change either, it says nothing.
pub(super) fn grew_alike(findings: &Findings<'_>) -> f64 {
    if findings.case.has_same_input && findings.case.changes.changes.len() == 1 {
        return 0.0;
    }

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
    use crate::Case;
    use crate::findings::Findings;
    use crate::fixture::Fixture;

    #[test]
    fn even_growth_does_not_excuse_the_only_change_of_an_experiment() {
        let old = "def f():\n a(1)\ndef g():\n b(1)\n";
        let alike = |new: &str, has_same_input| {
            let fixture = Fixture::new(old, new, "f:2 500", "f:2 2500");
            super::grew_alike(&Findings::gather(Case {
                has_same_input,
                ..fixture.case()
            }))
        };
        let (one_change, two_changes) = (old.replace("a(1)", "a(5)"), old.replace('1', "5"));

        assert_eq!(alike(&one_change, true), 0.0);
        assert_eq!(alike(&one_change, false), 1.0);
        assert_eq!(alike(&two_changes, true), 1.0);
    }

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
