//! Decides what to revert: the suspects one at a time, and then the other changes by halves, until
//! the causes that were found close the gap. Each cause is then split down to its guilty places.
//!
//! # Terms
//!
//! - The **gap** is how much slower the after side of the diff is than its before side. A revert
//!   **recovers** some share of it. The gap is **closed** once the known causes explain most of it.
//! - An **attempt** is one revert of any set of changes. It can also go **forwards**, and apply
//!   them to the before side. A **trial** here is what was found out about one change by itself.
//! - A set is **guilty** if its revert recovers most of the gap.
//! - An attempt either only **steers** the search, or is timed more closely **for the report**.

mod halves;
mod shrink;
mod single;
mod split;

use std::time::Duration;

use hotdiff_change::{Change, ChangeSet};
use hotdiff_engine::{GuiltySet, Proof};
use hotdiff_schema::{Confidence, Location, Note, Outcome, SearchEnd, Trials, Verified};

use self::shrink::Unit;
use super::attempt::{Attempt, Direction, Method, Purpose};
use super::widen::Widening;
use crate::Error;

/// After this many suspects, halving needs fewer builds than going on down the list.
const MOST_SUSPECTS: usize = 4;
/// Where the history can be bisected, that is cheaper than trying more suspects than this.
const MOST_LIKELY_SUSPECTS: usize = 2;
/// Each search by halves finds one cause, and a regression seldom has more than this many.
const MOST_HALVINGS: usize = 3;
/// After this many reverts in a row that were lost in noise, the next would be too.
const MOST_UNCLEAR: usize = 3;

/// What the search needs of the lab. Tests put a simulated program in its place.
pub(super) trait Reverter {
    /// Reverts or applies these changes, and measures the share of the gap that they cause.
    fn revert(&mut self, changes: &[&Change], method: Method) -> Result<Verified, Error>;

    /// Returns every attempt that has been made on this diff.
    fn attempts(&self) -> Vec<&Attempt>;

    /// Returns the suspects, best first, given what has been tried.
    fn suspects(&self, trials: &Trials) -> Result<Vec<Lead>, Error>;

    /// Tells whether a change is known not to have run, so that it cannot be a cause.
    fn never_ran(&self, change: &Change) -> bool;

    /// Returns how much longer the search may go on.
    fn time_left(&self) -> Duration;

    /// Tells the user how the search is going.
    fn note(&self, note: Note<'_>);
}

/// A change that the evidence points to.
pub(super) struct Lead {
    pub id: String,
    /// The lines that the report will name.
    pub place: Location,
    pub confidence: Confidence,
}

/// How far a search goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// It tries only the suspects that the profiles support, and takes no whole files along.
    LikelySuspects,
    /// It goes on until it has the causes, or can get no further.
    Whole,
}

/// Searches the changes of a diff for the causes of its regression. What it has found is returned
/// even if an error ends it. If the gap stays open, that includes the smallest guilty set, which at
/// least tells the user where to look.
pub(super) fn search(
    diff: &ChangeSet,
    reverter: &mut dyn Reverter,
    depth: Depth,
) -> (Proof, Result<(), Error>) {
    // The end stays unclear unless a step finds out better.
    let proof = Proof::new(SearchEnd::Unclear);
    let mut search = Search {
        diff,
        reverter,
        depth,
        proof,
        is_closed_jointly: false,
    };
    let outcome = search.run();

    if search.is_closed() {
        search.proof.end = SearchEnd::Closed;
        // The cause is proven even if there was no time left to split it.
        return (search.proof, Ok(()));
    }
    search.proof.guilty_set = search.smallest_confirmed_set();
    search.restate_narrowed_suspects();
    (search.proof, outcome)
}

/// The state of a search.
struct Search<'a> {
    diff: &'a ChangeSet,
    reverter: &'a mut dyn Reverter,
    depth: Depth,
    /// What has been found so far.
    proof: Proof,
    /// Whether the causes that were found close the gap when they are reverted together.
    is_closed_jointly: bool,
}

impl<'a> Search<'a> {
    /// Tries the best suspects one at a time, and then, in a whole search, looks for further causes
    /// by halves. If that closes the gap, each cause is split down to its guilty places. If a whole
    /// search leaves it open, the smallest guilty set is measured and trimmed instead.
    fn run(&mut self) -> Result<(), Error> {
        let is_whole = self.depth == Depth::Whole;
        let most_suspects = if is_whole {
            MOST_SUSPECTS
        } else {
            MOST_LIKELY_SUSPECTS
        };
        while !self.is_over() && self.proof.trials.len() < most_suspects {
            let Some(suspect) = self.next_suspect()? else {
                break;
            };
            self.try_alone(suspect)?;
            if is_whole && !self.is_closed() {
                self.shrink_guilty_set(Unit::File)?;
            }
        }

        for _ in 0..MOST_HALVINGS {
            if self.is_over() || !is_whole {
                break;
            }
            if let Some(dead_end) = self.find_cause_by_halves()? {
                self.proof.end = dead_end;
                break;
            }
        }

        if is_whole && !self.is_closed() {
            self.shrink_diff_if_stuck()?;
        }
        for unit in [Unit::File, Unit::Change] {
            if is_whole && !self.is_closed() {
                self.measure_smallest_guilty_set()?;
                self.shrink_guilty_set(unit)?;
            }
        }

        if self.is_closed() {
            self.split_causes()?;
        }
        Ok(())
    }

    /// Returns the best suspect that has not been tried, and that could still be a cause. A search
    /// of only the likely suspects leaves out those of low confidence.
    fn next_suspect(&self) -> Result<Option<&'a Change>, Error> {
        let mut untried = self.possible_causes();
        untried.retain(|change| self.trial_of(&change.id).is_none());

        let mut suspects = self.reverter.suspects(&self.proof.trials)?;
        suspects
            .retain(|suspect| self.depth == Depth::Whole || suspect.confidence > Confidence::Low);
        Ok(suspects.iter().find_map(|suspect| {
            untried
                .iter()
                .find(|change| change.id == suspect.id)
                .copied()
        }))
    }

    /// Measures the smallest guilty set for the report, if there is one. The measurement that found
    /// it may only have been close enough to steer by. Nothing is returned, because the reverter
    /// keeps the new one among its attempts.
    fn measure_smallest_guilty_set(&mut self) -> Result<(), Error> {
        let Some(smallest) = self.guilty_attempts().into_iter().next() else {
            return Ok(());
        };
        let asked = self.changes_with(&smallest.asked);
        let method = Method {
            purpose: Purpose::Report,
            ..smallest.method
        };
        self.reverter.revert(&asked, method).map(drop)
    }

    /// Returns the smallest set that a measurement for the report has shown to close the gap.
    fn smallest_confirmed_set(&self) -> Option<GuiltySet> {
        let attempt = self.guilty_attempts().into_iter().find(|attempt| {
            attempt.method.purpose == Purpose::Report
                && attempt.verified.outcome == Outcome::Confirmed
        })?;
        let (recovered, interval) = attempt.verified.estimate()?;
        Some(GuiltySet {
            ids: attempt.reverted().cloned().collect(),
            recovered,
            interval,
        })
    }

    /// Returns the changes that could be a cause, which leaves out those that are known not to have
    /// run. Once a set is known to be guilty, only the changes of the smallest such set count.
    fn possible_causes(&self) -> Vec<&'a Change> {
        let mut changes = self
            .smallest_guilty_set()
            .unwrap_or_else(|| self.diff.changes.iter().collect());
        changes.retain(|change| !self.reverter.never_ran(change));
        changes
    }

    /// Returns the changes of the smallest set that is known to be guilty.
    fn smallest_guilty_set(&self) -> Option<Vec<&'a Change>> {
        let smallest = self.guilty_attempts().into_iter().next()?;
        Some(self.changes_with(&smallest.reverted().cloned().collect::<Vec<_>>()))
    }

    /// Tells whether reverting these changes takes away most of the slowdown. To save runs, it is
    /// timed only until it is clear whether that is more or less than half.
    fn is_guilty(&mut self, changes: &[&Change], widening: Widening) -> Result<bool, Error> {
        let method = Method {
            direction: Direction::Backwards,
            widening,
            purpose: Purpose::Steer(Verified::HALF),
        };
        Ok(self.reverter.revert(changes, method)?.outcome == Outcome::Confirmed)
    }

    /// Returns the reverts of several changes that recovered most of the gap, the smallest first.
    /// Sets that were applied forwards are left out: such a set shows that it can be slow, but not
    /// that the other changes are innocent.
    fn guilty_attempts(&self) -> Vec<&Attempt> {
        let mut attempts = self.reverter.attempts();
        attempts.retain(|attempt| {
            attempt.method.direction == Direction::Backwards
                && attempt.reverted().count() > 1
                && attempt.recovers_most()
        });
        attempts.sort_by_key(|attempt| attempt.reverted().count());
        attempts
    }

    /// Returns the changes that have these ids, in the order of the diff.
    fn changes_with(&self, ids: &[String]) -> Vec<&'a Change> {
        self.diff
            .changes
            .iter()
            .filter(|change| ids.contains(&change.id))
            .collect()
    }

    /// Returns the changes that are known to cause some of the gap.
    fn causes(&self) -> Vec<&'a Change> {
        self.diff
            .changes
            .iter()
            .filter(|change| self.share_of(&change.id) > 0.0)
            .collect()
    }

    /// Returns what trying a change by itself showed, if that was done.
    fn trial_of(&self, id: &str) -> Option<&Verified> {
        self.proof
            .trials
            .iter()
            .find(|(tried, _)| tried == id)
            .map(|(_, verified)| verified)
    }

    /// Returns the share of the gap that a change is known to cause, which is zero for most.
    fn share_of(&self, id: &str) -> f64 {
        self.trial_of(id).map_or(0.0, Verified::accounts_for)
    }

    /// Returns the share of the gap that all known causes explain.
    fn accounted(&self) -> f64 {
        self.proof
            .trials
            .iter()
            .map(|(_, verified)| verified.accounts_for())
            .sum()
    }

    /// Tells whether the known causes explain so much of the gap that no other is looked for.
    fn is_closed(&self) -> bool {
        self.is_closed_jointly || self.accounted() >= Verified::MOST
    }

    /// Tells whether more reverts are pointless: the gap is closed, or the machine is too noisy.
    fn is_over(&self) -> bool {
        let latest_first = self
            .proof
            .trials
            .iter()
            .rev()
            .map(|(_, verified)| verified.outcome);
        let unclear = latest_first
            .take_while(|outcome| *outcome == Outcome::Inconclusive)
            .count();
        self.is_closed() || unclear >= MOST_UNCLEAR
    }
}

/// Describes a measurement for the report.
fn for_report(direction: Direction, widening: Widening) -> Method {
    Method {
        direction,
        widening,
        purpose: Purpose::Report,
    }
}

/// Tells whether an attempt gave no time to go by, because it did not build, did not run, or
/// left out some of the work.
fn is_entangled(verified: &Verified) -> bool {
    matches!(
        verified.outcome,
        Outcome::DoesNotBuild | Outcome::ChangesResult | Outcome::SavesElsewhere
    )
}

#[cfg(test)]
mod tests;
