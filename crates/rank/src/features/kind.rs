//! The features that say what kind of edit a change is, wherever it is.
//!
//! A share of the regression is a cost's growth over the whole program's, from 0 to 1, both without
//! what a slower machine would explain. A changed function is blamed for growth that seems to start
//! in it, rather than in a callee or in its being called more. A change's gist is the terms (names,
//! literals and operators) that came or went.

use hotdiff_change::ChangeKind;

use crate::findings::Candidate;

/// Returns the share of the regression that no changed function is blamed for, if a change alters
/// nothing but numbers. A size or a limit often takes effect far from where it is set.
pub(super) fn number(candidate: &Candidate<'_>) -> f64 {
    let gist = candidate.gist;
    let mut terms = gist.terms();
    let is_only_numbers = terms.all(|term| term.starts_with(|first: char| first.is_ascii_digit()));
    // A number must have gone. That excludes a mere addition, and a gist with no terms at all.
    if is_only_numbers && !gist.went.is_empty() && !sets_a_version(candidate) {
        candidate.findings.unattributed_share()
    } else {
        0.0
    }
}

/// Tells whether a change is to a version's number, as one of nearly every release is.
fn sets_a_version(candidate: &Candidate<'_>) -> bool {
    let files = &candidate.findings.case.changes.files;
    let mut words = candidate.change.added_words(files);
    words.any(|word| word.to_lowercase().contains("version"))
}

/// Returns 1 if a change seems to say the same in other words, and else 0.
pub(super) fn reworded(candidate: &Candidate<'_>) -> f64 {
    f64::from(candidate.gist.is_rewording())
}

/// Returns 1 if a change is in a test, a benchmark or an example, and else 0.
pub(super) fn test(candidate: &Candidate<'_>) -> f64 {
    f64::from(candidate.change.kind == ChangeKind::Test)
}

#[cfg(test)]
mod tests {
    use crate::Feature::{BestLink, Number, Reworded};
    use crate::fixture::Fixture;

    #[test]
    fn another_number_is_told_from_another_wording() {
        let features = |new: &str| {
            let old = "def f(n):\n n += 2\n";
            let fixture = Fixture::new(
                old,
                &old.replace("n += 2", new),
                "f:2 99",
                "f:2 99\nother 900",
            );
            [Number, Reworded].map(|feature| fixture.feature("f", feature))
        };
        assert_eq!(
            ["n += 3", "n = n + 2", "n += m"].map(features),
            [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]
        );
    }

    #[test]
    fn a_new_version_is_no_new_limit() {
        let number = |name: &str| {
            let [old, new] = [1, 2].map(|number| format!("{name} = {number}\n"));
            Fixture::new(&old, &new, "other 100", "other 900").feature(name, Number)
        };
        assert_eq!(["LIMIT", "__version__"].map(number), [1.0, 0.0]);
    }

    #[test]
    fn a_rewording_is_not_linked_to_the_growth_of_its_function() {
        let best_link = |new: &str| {
            let old = "def f(n):\n n += 2\n work()\n";
            Fixture::new(old, &old.replace("n += 2", new), "f:3 100", "f:3 900")
                .feature("f", BestLink)
        };
        assert_eq!(["n += m", "n = n + 2"].map(best_link), [1.0, 0.0]);
    }
}
