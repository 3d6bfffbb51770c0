//! Decides what to revert: the suspects one at a time, and then the other changes by halves, until
//! the causes that were found close the gap.

use hotdiff_change::{Change, ChangeKind, ChangeSet};
use hotdiff_engine::{GuiltySet, Proof, location_of};
use hotdiff_schema::{Note, Outcome, SearchEnd, Trials, Verified};

use super::attempt::{Attempt, Purpose, ids};
use super::widen::Widening;
use crate::Error;

/// After this many suspects, halving needs fewer builds than going on down the list.
const MOST_SUSPECTS: usize = 5;
/// Each search by halves finds one cause, and a regression seldom has more than this many.
const MOST_HALVINGS: usize = 3;
/// A set that cannot be halved is tried one change at a time if it is no larger than this.
const MOST_TRIED_SINGLY: usize = 8;
/// After this many reverts in a row that were lost in noise, the next would be too.
const MOST_UNCLEAR: usize = 3;

/// What the search needs of the lab. Tests put a simulated program in its place.
pub(super) trait Reverter {
    /// Reverts these changes, and measures how much of the gap that recovers.
    fn revert(
        &mut self,
        changes: &[&Change],
        widening: Widening,
        purpose: Purpose,
    ) -> Result<Verified, Error>;

    /// Returns every revert that has been made.
    fn attempts(&self) -> &[Attempt];

    /// Returns the ids of the suspects, best first, given what has been tried.
    fn suspects(&self, trials: &Trials) -> Result<Vec<String>, Error>;

    /// Tells the user how the search is going.
    fn note(&self, note: Note<'_>);
}

/// Searches the changes of a diff for the causes of its regression.
pub(super) fn search(diff: &ChangeSet, reverter: &mut dyn Reverter) -> Result<Proof, Error> {
    let mut search = Search {
        diff,
        reverter,
        trials: Trials::new(),
        is_closed_jointly: false,
    };

    while !search.is_over() && search.trials.len() < MOST_SUSPECTS {
        let Some(suspect) = search.next_suspect()? else {
            break;
        };
        search.try_alone(suspect)?;
    }

    let mut dead_end = None;
    for _ in 0..MOST_HALVINGS {
        if search.is_over() || dead_end.is_some() {
            break;
        }
        dead_end = search.find_cause_by_halves()?;
    }
    search.conclude(dead_end)
}

/// The state of a search.
struct Search<'a> {
    diff: &'a ChangeSet,
    reverter: &'a mut dyn Reverter,
    /// What is known about each change that was tried by itself.
    trials: Trials,
    /// Whether the causes that were found close the gap when they are reverted together.
    is_closed_jointly: bool,
}

/// What reverting a set of changes shows about it.
#[derive(Clone, Copy, PartialEq)]
enum SetFinding {
    /// It holds a cause that has not been found yet.
    Guilty,
    /// It holds none.
    Innocent,
    /// It cannot be reverted without other changes.
    Entangled,
    /// The runs varied too much to tell.
    Unclear,
}

impl<'a> Search<'a> {
    /// Returns the best suspect that has not been tried, and that could still be a cause.
    fn next_suspect(&self) -> Result<Option<&'a Change>, Error> {
        let mut untried = self.possible_causes();
        untried.retain(|change| self.trial_of(&change.id).is_none());

        let suspects = self.reverter.suspects(&self.trials)?;
        Ok(suspects
            .iter()
            .find_map(|id| untried.iter().find(|change| change.id == *id).copied()))
    }

    /// Reverts one change and records the result. Tells whether it is shown to be a cause.
    fn try_alone(&mut self, change: &'a Change) -> Result<bool, Error> {
        let mut verified = self
            .reverter
            .revert(&[change], Widening::ByFiles, Purpose::Report)?;

        // What had to go with it may be what recovered the time, so that is reverted by itself.
        let mut companions = self.changes_with(&verified.with);
        companions.retain(|companion| companion.kind != ChangeKind::Inert);
        if verified.accounts_for() > 0.0 && !companions.is_empty() {
            let theirs = self
                .reverter
                .revert(&companions, Widening::Never, Purpose::Report)?;
            verified = own_part(verified, &theirs);
        }

        let place = location_of(self.diff, change);
        self.reverter.note(Note::Tried {
            place: &place,
            verified: &verified,
        });
        let is_cause = verified.accounts_for() > 0.0;
        self.trials.push((change.id.clone(), verified));
        self.try_causes_together()?;
        Ok(is_cause)
    }

    /// Reverts all known causes at once, if their shares nearly close the gap. Shares that were
    /// measured apart add up their errors too, and this shows whether anything is left to find.
    fn try_causes_together(&mut self) -> Result<(), Error> {
        let causes: Vec<_> = self
            .diff
            .changes
            .iter()
            .filter(|change| self.share_of(&change.id) > 0.0)
            .collect();
        if causes.len() > 1 && (Verified::HALF..Verified::MOST).contains(&self.accounted()) {
            let together = self
                .reverter
                .revert(&causes, Widening::ByChanges, Purpose::Report)?;
            self.is_closed_jointly = together.outcome == Outcome::Confirmed;
        }
        Ok(())
    }

    /// Finds one more cause by a binary search over the changes that are left. If it finds none,
    /// it returns why.
    fn find_cause_by_halves(&mut self) -> Result<Option<SearchEnd>, Error> {
        let has_guilty_set = self.smallest_guilty_attempt().is_some();
        let Some(group) = self.group_to_halve()? else {
            return Ok(Some(if has_guilty_set {
                SearchEnd::Unclear
            } else {
                SearchEnd::Innocent
            }));
        };

        let mut range = &group[..];
        while range.len() > 1 {
            let (first, second) = range.split_at(range.len() / 2);
            range = match self.test_set(first)? {
                SetFinding::Guilty => first,
                SetFinding::Innocent => second,
                // If one half gives no answer, the other half may.
                SetFinding::Entangled | SetFinding::Unclear => match self.test_set(second)? {
                    SetFinding::Guilty => second,
                    SetFinding::Innocent => first,
                    SetFinding::Entangled => return self.try_singly(range),
                    SetFinding::Unclear => return Ok(Some(SearchEnd::Unclear)),
                },
            };
        }

        self.trials.retain(|(id, _)| *id != range[0].id);
        Ok(if self.try_alone(range[0])? {
            None
        } else {
            Some(SearchEnd::Unclear)
        })
    }

    /// Returns the unsettled changes among which a cause may lie, or `None` if reverting them all
    /// recovers nothing. Tests and inert changes come second: they seldom are the cause, but the
    /// workload can be a test, and what seems inert may not be.
    fn group_to_halve(&mut self) -> Result<Option<Vec<&'a Change>>, Error> {
        let mut left = self.possible_causes();
        left.retain(|change| {
            let trial = self.trial_of(&change.id);
            trial.is_none_or(|trial| {
                trial.outcome != Outcome::RuledOut && trial.accounts_for() == 0.0
            })
        });
        self.reverter.note(Note::Halving {
            changes: left.len(),
        });

        let (unlikely, likely): (Vec<_>, Vec<_>) = left
            .into_iter()
            .partition(|change| matches!(change.kind, ChangeKind::Inert | ChangeKind::Test));
        for group in [likely, unlikely] {
            if !group.is_empty() && self.test_set(&group)? != SetFinding::Innocent {
                return Ok(Some(group));
            }
        }
        Ok(None)
    }

    /// Tries each change of a small set whose halves cannot be reverted, until one is a cause. Both
    /// halves can hold a part of something that works only as a whole, while one change does not.
    fn try_singly(&mut self, changes: &[&'a Change]) -> Result<Option<SearchEnd>, Error> {
        if changes.len() <= MOST_TRIED_SINGLY {
            for change in changes {
                if self.trial_of(&change.id).is_none() && self.try_alone(change)? {
                    return Ok(None);
                }
            }
        }
        Ok(Some(SearchEnd::Entangled))
    }

    /// Reverts a set, and calls it guilty if that recovers a third of what is still unexplained.
    /// With two equal causes in different halves, each half is then clearly guilty.
    fn test_set(&mut self, changes: &[&'a Change]) -> Result<SetFinding, Error> {
        let enough = (1.0 - self.accounted()) / 3.0;
        let verified =
            self.reverter
                .revert(changes, Widening::ByChanges, Purpose::Steer(enough))?;
        if matches!(
            verified.outcome,
            Outcome::DoesNotBuild | Outcome::ChangesResult
        ) {
            return Ok(SetFinding::Entangled);
        }
        let Some((share, [low, high])) = verified.estimate() else {
            return Ok(SetFinding::Unclear);
        };

        // A known cause may have had to be reverted with the set, and its share is not the set's.
        let known: f64 = verified.with.iter().map(|id| self.share_of(id)).sum();
        Ok(if share > known + enough && low > known {
            SetFinding::Guilty
        } else if share <= known + enough && high < known + 2.0 * enough {
            SetFinding::Innocent
        } else {
            SetFinding::Unclear
        })
    }

    /// Sums the search up. If a gap is left, the smallest set that closes it is the best answer.
    fn conclude(mut self, dead_end: Option<SearchEnd>) -> Result<Proof, Error> {
        if self.is_closed() {
            return Ok(Proof {
                trials: self.trials,
                end: SearchEnd::Closed,
                guilty_set: None,
            });
        }

        let guilty_set = self.confirmed_guilty_set()?;
        let end = dead_end.unwrap_or(SearchEnd::Unclear);
        Ok(Proof {
            trials: self.trials,
            end,
            guilty_set,
        })
    }

    /// Returns the smallest guilty set, once a measurement of its own has borne it out. The one
    /// that found it may only have been close enough to steer by.
    fn confirmed_guilty_set(&mut self) -> Result<Option<GuiltySet>, Error> {
        let Some(smallest) = self.smallest_guilty_attempt() else {
            return Ok(None);
        };
        let asked = self.changes_with(&smallest.asked);

        let verified = self
            .reverter
            .revert(&asked, Widening::ByFiles, Purpose::Report)?;
        let estimate = verified
            .estimate()
            .filter(|_| verified.outcome == Outcome::Confirmed);
        let ids = [ids(&asked), verified.with].concat();
        Ok(estimate.map(|(recovered, interval)| GuiltySet {
            ids,
            recovered,
            interval,
        }))
    }

    /// Returns the changes of the smallest guilty set, or all changes while there is none.
    fn possible_causes(&self) -> Vec<&'a Change> {
        match self.smallest_guilty_attempt() {
            Some(attempt) => self.changes_with(&attempt.reverted().cloned().collect::<Vec<_>>()),
            None => self.diff.changes.iter().collect(),
        }
    }

    /// Of the reverts of several changes that recovered most of the gap, returns the smallest.
    fn smallest_guilty_attempt(&self) -> Option<&Attempt> {
        let guilty = self.reverter.attempts().iter().filter(|attempt| {
            let estimate = attempt.verified.estimate();
            attempt.reverted().count() > 1
                && estimate.is_some_and(|(share, [low, _])| {
                    share >= Verified::MOST && low > Verified::LITTLE
                })
        });
        guilty.min_by_key(|attempt| attempt.reverted().count())
    }

    /// Returns the changes that have these ids, in the order of the diff.
    fn changes_with(&self, ids: &[String]) -> Vec<&'a Change> {
        self.diff
            .changes
            .iter()
            .filter(|change| ids.contains(&change.id))
            .collect()
    }

    /// Returns what trying a change by itself showed, if that was done.
    fn trial_of(&self, id: &str) -> Option<&Verified> {
        self.trials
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
        self.trials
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

/// Returns what a revert says of its suspect alone. `together` is the revert of the suspect with
/// the companions that it needs, and `companions` is the revert of those without the suspect.
fn own_part(together: Verified, companions: &Verified) -> Verified {
    match (
        companions.outcome,
        together.estimate().zip(companions.estimate()),
    ) {
        (Outcome::RuledOut, _) => together,
        (Outcome::Confirmed | Outcome::Partial, Some((all, theirs))) => {
            let (share, [low, high]) = all;
            let (their_share, [their_low, their_high]) = theirs;
            let interval = [low - their_high, high - their_low];
            Verified {
                with: together.with,
                ..Verified::measured(share - their_share, Some(interval))
            }
        }
        // Nothing is known of the companions, so the revert speaks only for the whole set.
        _ if together.outcome == Outcome::Confirmed => Verified {
            outcome: Outcome::Narrowed,
            ..together
        },
        _ => Verified {
            outcome: Outcome::Inconclusive,
            ..together
        },
    }
}

#[cfg(test)]
mod tests;
