//! Searches a simulated program, whose diff changes two places in each of eight functions.

use hotdiff_change::FileDiff;
use hotdiff_engine::location_of;
use hotdiff_schema::Stop;

use super::single::own_part;
use super::*;
use crate::verify::attempt::ids;

const FUNCTIONS: usize = 8;

/// A program in which changes are named by their positions in the diff.
#[derive(Default)]
struct Simulation {
    diff: ChangeSet,
    /// The share of the gap that some changes cause. The cost is in their second places.
    causes: Vec<(usize, f64)>,
    /// What the profiles point to, best first.
    suspects: Vec<usize>,
    /// These changes build only if all of them are there, or none.
    inseparable: Vec<usize>,
    /// These changes can be applied to the before side, but not taken out of the after side.
    needed: Vec<usize>,
    /// These changes are known not to have run.
    idle: Vec<usize>,
    /// Whether each function is in a file of its own.
    has_many_files: bool,
    /// The search is interrupted after this many attempts.
    patience: Option<usize>,
    attempts: Vec<Attempt>,
}

impl Reverter for Simulation {
    fn revert(&mut self, changes: &[&Change], method: Method) -> Result<Verified, Error> {
        if self.patience == Some(self.attempts.len()) {
            return Err(Error::Stopped(Stop::Interrupted));
        }

        let parts: Vec<_> = changes.iter().flat_map(|change| &change.parts).collect();
        let is_tested = |position: &usize| parts.contains(&&self.diff.changes[*position].parts[1]);
        let is_torn =
            self.inseparable.iter().any(is_tested) && !self.inseparable.iter().all(is_tested);
        let applied_forwards = method.direction == Direction::Forwards;

        let measured = if is_torn || (!applied_forwards && self.needed.iter().any(is_tested)) {
            Verified::unmeasured(Outcome::DoesNotBuild)
        } else {
            let causes = self
                .causes
                .iter()
                .filter(|(position, _)| is_tested(position));
            recovering(causes.map(|(_, share)| share).sum())
        };
        let verified = Verified {
            applied_forwards,
            ..measured
        };
        self.attempts.push(Attempt {
            sides: Default::default(),
            asked: ids(changes),
            method,
            verified: verified.clone(),
        });
        Ok(verified)
    }

    fn attempts(&self) -> Vec<&Attempt> {
        self.attempts.iter().collect()
    }

    fn suspects(&self, _: &Trials) -> Result<Vec<Lead>, Error> {
        let changes = self
            .suspects
            .iter()
            .map(|position| &self.diff.changes[*position]);
        let leads = changes.map(|change| Lead {
            id: change.id.clone(),
            place: location_of(&self.diff, change),
            confidence: Confidence::Medium,
        });
        Ok(leads.collect())
    }

    fn never_ran(&self, change: &Change) -> bool {
        self.idle
            .iter()
            .any(|position| self.diff.changes[*position].id == change.id)
    }

    fn time_left(&self) -> Duration {
        Duration::MAX
    }

    fn note(&self, _: Note<'_>) {}
}

impl Simulation {
    fn searched(&mut self) -> Proof {
        // The two places of a function are one change, because one sets what the other uses.
        let source = |numbers: &[usize], first: &str, used: &str| -> String {
            let function =
                |number| format!("def f{number}(a):\n  {first}\n  log(a)\n  return {used}\n\n");
            numbers.iter().map(function).collect()
        };
        let numbers: Vec<_> = (0..FUNCTIONS).collect();
        let per_file = if self.has_many_files { 1 } else { FUNCTIONS };
        let files = numbers.chunks(per_file).map(|numbers| {
            let path = format!("f{}.py", numbers[0]);
            FileDiff::new(
                (&path, &source(numbers, "a.sort()", "a")),
                (&path, &source(numbers, "copied = list(a)", "copied")),
            )
        });
        self.diff = ChangeSet::new(files.collect());

        let (proof, outcome) = search(&self.diff.clone(), self, Depth::Whole);
        assert!(outcome.is_ok() || self.patience.is_some());
        proof
    }

    fn positions<'a>(&self, ids: impl Iterator<Item = &'a String>) -> Vec<usize> {
        ids.filter_map(|id| self.diff.changes.iter().position(|change| change.id == *id))
            .collect()
    }

    /// Lists the whole changes that each attempt tested. A part of a change is left out.
    fn tested(&self) -> Vec<Vec<usize>> {
        let tested = self
            .attempts
            .iter()
            .map(|attempt| self.positions(attempt.asked.iter()));
        tested.filter(|changes| !changes.is_empty()).collect()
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
    assert_eq!(
        (proof.end, program.tested()),
        (SearchEnd::Closed, vec![vec![5]])
    );
}

#[test]
fn a_cause_is_split_down_to_its_guilty_place() {
    let mut program = Simulation {
        causes: vec![(5, 1.0)],
        suspects: vec![5],
        ..Default::default()
    };
    let proof = program.searched();

    let cause = &program.diff.changes[5];
    assert_eq!(
        proof.guilty_parts,
        [(cause.id.clone(), vec![cause.parts[1]])]
    );
}

#[test]
fn what_never_ran_is_never_reverted() {
    let mut program = Simulation {
        causes: vec![(6, 1.0)],
        suspects: vec![0],
        idle: vec![0, 1, 2, 3, 4],
        ..Default::default()
    };
    let proof = program.searched();

    assert_eq!(program.causes_in(&proof), [6]);
    assert_eq!(program.tested().concat().into_iter().min(), Some(5));
}

#[test]
fn a_diff_is_not_called_innocent_on_the_word_of_one_counted_run() {
    let mut program = Simulation {
        causes: vec![(1, 1.0)],
        idle: vec![0, 1, 2],
        ..Default::default()
    };
    let proof = program.searched();

    assert_eq!(program.causes_in(&proof), [1]);
}

#[test]
fn a_change_that_cannot_be_reverted_is_applied_forwards() {
    let mut program = Simulation {
        causes: vec![(6, 1.0)],
        needed: vec![1, 6],
        ..Default::default()
    };
    let proof = program.searched();

    assert_eq!(program.causes_in(&proof), [6]);
    assert!(
        proof
            .trials
            .iter()
            .all(|(_, verified)| verified.applied_forwards)
    );
}

#[test]
fn an_interrupted_search_keeps_the_causes_that_it_has_found() {
    let mut program = Simulation {
        causes: vec![(1, 0.5), (6, 0.5)],
        suspects: vec![6],
        patience: Some(2),
        ..Default::default()
    };
    let proof = program.searched();

    assert_eq!(program.causes_in(&proof), [6]);
    assert_ne!(proof.end, SearchEnd::Closed);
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

/// Searches a program whose cause is change 6, which builds only together with change 1. Returns
/// the set that the search ends with.
fn set_around_inseparable_cause(has_many_files: bool, idle: Vec<usize>) -> Vec<usize> {
    let mut program = Simulation {
        causes: vec![(6, 1.0)],
        inseparable: vec![1, 6],
        has_many_files,
        idle,
        ..Default::default()
    };
    let proof = program.searched();
    program.positions(proof.guilty_set.unwrap().ids.iter())
}

#[test]
fn a_set_that_cannot_be_halved_loses_the_files_and_changes_that_it_does_not_need() {
    for has_many_files in [true, false] {
        assert_eq!(set_around_inseparable_cause(has_many_files, vec![]), [1, 6]);
    }
}

#[test]
fn a_search_in_which_no_set_has_built_starts_from_the_whole_diff() {
    // Change 1 never ran, so the halves leave it out, and none with the cause builds.
    assert_eq!(set_around_inseparable_cause(true, vec![1]), [1, 6]);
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
