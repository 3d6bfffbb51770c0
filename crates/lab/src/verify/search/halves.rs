//! Finds a cause that the profiles missed, by a binary search over the changes.
//!
//! The gap is how much slower the after side of the diff is than its before side. A set of changes
//! is tested backwards, by reverting it on the after side, or forwards, by applying it to the
//! before side. Either gives the share of the gap that it causes. Its companions are the other
//! changes that must go with it for the program to build and run. An inert change is one that
//! should cost no time, such as a renaming.

use hotdiff_change::{Change, ChangeKind};
use hotdiff_schema::{Note, Outcome, SearchEnd};

use super::{Search, is_entangled};
use crate::Error;
use crate::verify::attempt::{Direction, Method, Purpose, ids};
use crate::verify::widen::Widening;

/// A set that cannot be halved is tried one change at a time if it is no larger than this.
const MOST_TRIED_SINGLY: usize = 8;

/// What testing a set of changes shows about it.
#[derive(PartialEq)]
enum SetFinding {
    /// It, or one of the companions with these ids, is a cause that has not been found yet.
    Guilty { with: Vec<String> },
    /// Neither it nor the companions with these ids hold a cause.
    Innocent { with: Vec<String> },
    /// It cannot be tested without other changes.
    Entangled,
    /// The runs varied too much to tell.
    Unclear,
}

impl<'a> Search<'a> {
    /// Finds one more cause among the changes that are left, by halving them down to one and
    /// testing that by itself. The cause goes into the proof, and `None` is returned. If it finds
    /// none, it returns why.
    pub(super) fn find_cause_by_halves(&mut self) -> Result<Option<SearchEnd>, Error> {
        let has_guilty_set = !self.guilty_attempts().is_empty();
        let Some(mut range) = self.group_to_halve()? else {
            // If an earlier revert of a set recovered most of the gap, the measurements disagree,
            // and the changes cannot be called innocent.
            return Ok(Some(if has_guilty_set {
                SearchEnd::Unclear
            } else {
                SearchEnd::Innocent
            }));
        };

        while range.len() > 1 {
            self.reverter.note(Note::Halving {
                changes: range.len(),
                time_left: self.reverter.time_left(),
            });
            range = match self.guilty_part(&range)? {
                Ok(smaller) => smaller,
                Err(SearchEnd::Entangled) => return self.try_singly(&range),
                Err(dead_end) => return Ok(Some(dead_end)),
            };
        }

        // The change may have been tried before with no clear answer, which this test replaces.
        self.proof.trials.retain(|(id, _)| *id != range[0].id);
        Ok(if self.try_alone(range[0])? {
            None
        } else {
            Some(SearchEnd::Unclear)
        })
    }

    /// Returns a smaller part of a guilty range that holds a cause, or else, as the inner error,
    /// why there is none. An answer about either half will do, in either direction: if a half is
    /// innocent, the cause is in the rest. Companions that a half needs share its fate, so the part
    /// can be more or less than a half.
    fn guilty_part(
        &mut self,
        range: &[&'a Change],
    ) -> Result<Result<Vec<&'a Change>, SearchEnd>, Error> {
        let (first, second) = range.split_at(middle_of(range));
        let mut obstacle = SearchEnd::Entangled;
        for direction in [Direction::Backwards, Direction::Forwards] {
            for half in [first, second] {
                let (is_guilty, with) = match self.test_set(half, direction)? {
                    SetFinding::Guilty { with } => (true, with),
                    SetFinding::Innocent { with } => (false, with),
                    SetFinding::Entangled => continue,
                    SetFinding::Unclear => {
                        obstacle = SearchEnd::Unclear;
                        continue;
                    }
                };

                let tested = [ids(half), with].concat();
                let mut part = range.to_vec();
                part.retain(|change| tested.contains(&change.id) == is_guilty);
                // Companions can make the part empty or the whole range, which is no progress.
                if (1..range.len()).contains(&part.len()) {
                    return Ok(Ok(part));
                }
            }
            // Noise would hide the answer in the other direction too.
            if obstacle == SearchEnd::Unclear {
                break;
            }
        }
        Ok(Err(obstacle))
    }

    /// Returns the first of three groups of changes whose revert does not show it to be innocent,
    /// or `None` if all are. First come the changes that are neither ruled out nor known causes.
    /// Tests and inert changes come second: they seldom are the cause, but the workload can be a
    /// test, and what seems inert may not be. Last come the changes that did not run when calls
    /// were counted, because one run can miss a path that others take.
    fn group_to_halve(&mut self) -> Result<Option<Vec<&'a Change>>, Error> {
        let mut left = self.possible_causes();
        left.retain(|change| {
            let trial = self.trial_of(&change.id);
            trial.is_none_or(|trial| {
                trial.outcome != Outcome::RuledOut && trial.accounts_for() == 0.0
            })
        });

        let (unlikely, likely): (Vec<_>, Vec<_>) = left
            .into_iter()
            .partition(|change| matches!(change.kind, ChangeKind::Inert | ChangeKind::Test));
        // The counts are doubted only while nothing that did run has been found to cost time.
        let mut idle: Vec<_> = self.diff.changes.iter().collect();
        idle.retain(|change| {
            self.reverter.never_ran(change)
                && self.guilty_attempts().is_empty()
                && self.accounted() == 0.0
        });

        for group in [likely, unlikely, idle] {
            if !group.is_empty()
                && !matches!(
                    self.test_set(&group, Direction::Backwards)?,
                    SetFinding::Innocent { .. }
                )
            {
                return Ok(Some(group));
            }
        }
        Ok(None)
    }

    /// Tries each untried change of a small set whose halves cannot be tested, until one is a
    /// cause. Both halves can hold a part of something that works only as a whole, while one change
    /// does not. Returns `None` once it has a cause, and else that the set cannot be taken apart.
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

    /// Tests a set, and calls it guilty if it causes more than a third of the share of the gap that
    /// is still unexplained. The line is a third and not a half so that, with two equal causes in
    /// different halves, each half is clearly guilty.
    fn test_set(
        &mut self,
        changes: &[&'a Change],
        direction: Direction,
    ) -> Result<SetFinding, Error> {
        let enough = (1.0 - self.accounted()) / 3.0;
        let method = Method {
            direction,
            widening: Widening::ByChanges,
            purpose: Purpose::Steer(enough),
        };
        let verified = self.reverter.revert(changes, method)?;
        if is_entangled(&verified) {
            return Ok(SetFinding::Entangled);
        }
        let Some((share, [low, high])) = verified.estimate() else {
            return Ok(SetFinding::Unclear);
        };

        // A known cause may have had to come along with the set, and its share is not the set's.
        let known: f64 = verified.with.iter().map(|id| self.share_of(id)).sum();
        // The estimate decides, and its interval may cross the line by less than `enough` either
        // way, since a noisy machine would otherwise leave most sets unclear. So a guilty set must
        // surely cause something of its own, and an innocent one surely less than twice `enough`.
        Ok(if share > known + enough && low > known {
            SetFinding::Guilty {
                with: verified.with,
            }
        } else if share <= known + enough && high < known + 2.0 * enough {
            SetFinding::Innocent {
                with: verified.with,
            }
        } else {
            SetFinding::Unclear
        })
    }
}

/// Chooses where to cut a range of at least two changes. A cut between two files is taken if
/// one lies in the middle half, since the changes of one file tend to need each other.
fn middle_of(range: &[&Change]) -> usize {
    let middle = range.len() / 2;
    let file = |position: usize| range[position].parts[0].new.file;
    let between_files = (1..range.len()).filter(|position| file(position - 1) != file(*position));
    let nearest = between_files.min_by_key(|position| position.abs_diff(middle));
    nearest
        .filter(|position| position.abs_diff(middle) <= range.len() / 4)
        .unwrap_or(middle)
}
