//! Searches a simulated program, whose diff has one change in each of eight functions.

use hotdiff_change::FileDiff;

use super::*;

const FUNCTIONS: usize = 8;

/// A program in which changes are named by their positions in the diff.
#[derive(Default)]
struct Simulation {
    ids: Vec<String>,
    /// The share of the gap that some changes cause.
    causes: Vec<(usize, f64)>,
    /// What the profiles point to, best first.
    suspects: Vec<usize>,
    /// These changes build only if all of them are reverted, or none.
    inseparable: Vec<usize>,
    attempts: Vec<Attempt>,
}

impl Reverter for Simulation {
    fn revert(
        &mut self,
        changes: &[&Change],
        _: Widening,
        purpose: Purpose,
    ) -> Result<Verified, Error> {
        let asked = ids(changes);
        let is_reverted = |position: &usize| asked.contains(&self.ids[*position]);

        let reverted = self
            .inseparable
            .iter()
            .filter(|position| is_reverted(position))
            .count();
        let verified = if reverted == 0 || reverted == self.inseparable.len() {
            let causes = self
                .causes
                .iter()
                .filter(|(position, _)| is_reverted(position));
            recovering(causes.map(|(_, share)| share).sum())
        } else {
            Verified::unmeasured(Outcome::DoesNotBuild)
        };
        self.attempts.push(Attempt {
            asked,
            purpose,
            verified: verified.clone(),
        });
        Ok(verified)
    }

    fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    fn suspects(&self, _: &Trials) -> Result<Vec<String>, Error> {
        Ok(self
            .suspects
            .iter()
            .map(|position| self.ids[*position].clone())
            .collect())
    }

    fn note(&self, _: Note<'_>) {}
}

impl Simulation {
    fn searched(&mut self) -> Proof {
        let source = |value| -> String {
            (0..FUNCTIONS)
                .map(|name| format!("def f{name}(a):\n    return a * {value}\n\n"))
                .collect()
        };
        let diff = ChangeSet::new(vec![FileDiff::new(
            ("a.py", &source(2)),
            ("a.py", &source(3)),
        )]);
        self.ids = diff
            .changes
            .iter()
            .map(|change| change.id.clone())
            .collect();
        search(&diff, self).unwrap()
    }

    fn positions<'a>(&self, ids: impl Iterator<Item = &'a String>) -> Vec<usize> {
        ids.filter_map(|id| self.ids.iter().position(|own| own == id))
            .collect()
    }

    fn causes_in(&self, proof: &Proof) -> Vec<usize> {
        let causes = proof
            .trials
            .iter()
            .filter(|(_, verified)| verified.accounts_for() > 0.0);
        self.positions(causes.map(|(id, _)| id))
    }
}

fn recovering(share: f64) -> Verified {
    Verified::measured(share, Some([share - 0.05, share + 0.05]))
}

#[test]
fn a_right_suspect_takes_one_revert() {
    let mut program = Simulation {
        causes: vec![(5, 1.0)],
        suspects: vec![5, 2],
        ..Default::default()
    };
    let proof = program.searched();

    assert_eq!(program.causes_in(&proof), [5]);
    assert_eq!((proof.end, program.attempts.len()), (SearchEnd::Closed, 1));
}

#[test]
fn halving_finds_both_causes_that_the_profiles_missed() {
    let causes = vec![(1, 0.5), (6, 0.5)];
    let mut program = Simulation {
        causes,
        suspects: vec![3],
        ..Default::default()
    };
    let proof = program.searched();

    assert_eq!(program.causes_in(&proof), [1, 6]);
    assert_eq!(proof.end, SearchEnd::Closed);
}

#[test]
fn a_diff_whose_revert_recovers_nothing_is_innocent() {
    assert_eq!(Simulation::default().searched().end, SearchEnd::Innocent);
}

#[test]
fn changes_that_build_only_together_are_named_as_a_set() {
    let mut program = Simulation {
        causes: vec![(4, 1.0)],
        inseparable: vec![4, 5],
        ..Default::default()
    };
    let proof = program.searched();

    assert!(program.causes_in(&proof).is_empty());
    assert_eq!(proof.end, SearchEnd::Entangled);
    assert_eq!(
        program.positions(proof.guilty_set.unwrap().ids.iter()),
        [4, 5]
    );
}

#[test]
fn a_suspect_is_confirmed_only_if_its_companions_cost_nothing() {
    let outcome = |companions| own_part(recovering(1.0), &companions).outcome;

    assert_eq!(outcome(recovering(0.0)), Outcome::Confirmed);
    assert_eq!(outcome(recovering(0.5)), Outcome::Partial);
    assert_eq!(outcome(recovering(1.0)), Outcome::RuledOut);
    assert_eq!(
        outcome(Verified::unmeasured(Outcome::DoesNotBuild)),
        Outcome::Narrowed
    );
}

#[test]
fn a_wide_interval_confirms_nothing() {
    let lucky = Verified::measured(1.09, Some([0.41, 3.37]));

    assert_eq!(
        (lucky.outcome, lucky.accounts_for()),
        (Outcome::Inconclusive, 0.0)
    );
}
