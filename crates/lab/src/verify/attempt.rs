//! Reverts some changes with whatever they need, builds the result, and measures it.
//!
//! # Terms
//!
//! - The **gap** is how much slower the after side of the diff is than its before side.
//! - A **trial** is a build with some changes reverted. It **recovers** a share of the gap, and is
//!   a **cure** if that is most of it. The changes of a cure are **guilty**.
//! - A revert that fails is **widened** by further changes that it needs, its **companions**.
//! - The workload's **result** is what it prints and writes.
//! - The **journal** is the session's file of finished attempts, which spares repeating them.

use std::time::Duration;

use hotdiff_change::Change;
use hotdiff_delta::Recovery;
use hotdiff_schema::{Note, Outcome, Pair, Step, Trials, Verified};
use serde::{Deserialize, Serialize};

use super::Subject;
use super::search::{Lead, Reverter};
use super::widen::{Revert, Widening};
use crate::Error;
use crate::lab::Lab;
use crate::timing::{Goal, Trial};

// A revert is timed until its interval lies within one of these ranges. They are set by hand, a
// little stricter than the outcomes need, so that a further round would seldom change the outcome.
/// The interval of a cure must lie above this share.
const CURE_ABOVE: f64 = 0.55;
/// The interval of an innocent change must lie below this share.
const INNOCENT_BELOW: f64 = 0.3;
/// The interval of a partial cause must lie in this range, and be at most this wide.
const PARTIAL_WITHIN: [f64; 2] = [0.15, 0.8];
const PARTIAL_WIDTH: f64 = 0.3;

/// One revert that was made. Its result speaks for all that it undid, and for no one change.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// The two commits whose gap it was measured against.
    pub sides: Pair<String>,
    /// The ids of the changes that it set out to revert. `verified.with` has the others.
    pub asked: Vec<String>,
    pub method: Method,
    pub verified: Verified,
}

/// How some changes are put to the test.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Method {
    pub direction: Direction,
    pub widening: Widening,
    pub purpose: Purpose,
}

/// Which side a trial starts from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Direction {
    /// The changes are taken out of the after side.
    Backwards,
    /// The changes are put into the before side. That often builds where a revert does not, because
    /// nothing there depends on them yet.
    Forwards,
}

/// What a revert's result is used for, which decides how closely it is measured.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// It goes into the report.
    Report,
    /// It only steers the search, by whether it recovers more than this share.
    Steer(f64),
}

/// Makes the search's reverts with real builds and runs.
pub(super) struct LabReverter<'a, 'lab> {
    pub lab: &'a mut Lab<'lab>,
    pub subject: Subject<'a, 'a>,
}

impl Attempt {
    /// Returns the ids of all the changes that it undid.
    pub fn reverted(&self) -> impl Iterator<Item = &String> {
        self.asked.iter().chain(&self.verified.with)
    }

    /// Tells whether it recovered most of the gap, so that a cause is among its changes. The
    /// interval need only rule out that it recovered next to nothing, because a measurement that
    /// steers the search is too loose to show more.
    pub fn recovers_most(&self) -> bool {
        let estimate = self.verified.estimate();
        estimate.is_some_and(|(share, [low, _])| share >= Verified::MOST && low > Verified::LITTLE)
    }

    /// Tells whether an attempt on the changes with the ids `asked`, by this method, would only
    /// repeat this one.
    fn answers(&self, asked: &[String], method: Method) -> bool {
        let is_close_enough = match self.verified.outcome {
            // A failure says nothing about a revert that may be widened further.
            Outcome::DoesNotBuild => self.method.widening >= method.widening,
            // Timing it more closely would not change these.
            Outcome::ChangesResult | Outcome::SavesElsewhere => true,
            // A measurement for the report is close enough for any purpose.
            _ => [method.purpose, Purpose::Report].contains(&self.method.purpose),
        };
        // It must not have taken companions by a wider rule than `method` allows.
        let is_narrow_enough =
            self.verified.with.is_empty() || self.method.widening <= method.widening;
        // Restoring files and patching them can give different trees.
        let restores_files = |method: Method| method.widening == Widening::WholeFiles;
        self.asked == asked
            && restores_files(self.method) == restores_files(method)
            && self.method.direction == method.direction
            && is_close_enough
            && is_narrow_enough
    }
}

impl Reverter for LabReverter<'_, '_> {
    /// Reverts changes, and widens the revert for as long as it fails and may be widened. A cure
    /// whose profile still has the cost that grew is not accepted. What the attempt shows goes into
    /// the journal, and one that is there already is not made again.
    fn revert(&mut self, changes: &[&Change], method: Method) -> Result<Verified, Error> {
        let asked = ids(changes);
        if let Some(known) = self
            .attempts()
            .into_iter()
            .find(|attempt| attempt.answers(&asked, method))
        {
            return Ok(known.verified.clone());
        }

        let mut revert = Revert::new(self.subject.analysis.changes(), changes, method.widening);
        let verified = loop {
            if let Some(known) = self.foregone_result(&revert, method) {
                break known;
            }
            match self.build_and_time(&revert, method)? {
                Trial::Failed { output } if revert.widen(&output) => {}
                Trial::Measured {
                    keeps_result: false,
                    ..
                } if revert.widen_to_function() => {}
                trial @ Trial::Measured { .. } => {
                    let mut verified = judge(&trial, method.direction);
                    if self.saves_elsewhere(&verified, method)? {
                        verified = Verified::unmeasured(Outcome::SavesElsewhere);
                    }
                    break Verified {
                        with: ids(revert.companions()),
                        ..verified
                    };
                }
                trial => break judge(&trial, method.direction),
            }
        };

        let sides = self.lab.sides.clone();
        let session = &mut self.lab.session;
        session.journal.attempts.push(Attempt {
            sides,
            asked,
            method,
            verified: verified.clone(),
        });
        session.save()?;
        Ok(verified)
    }

    /// Leaves out the attempts on other sides. The journal has those too, once the search
    /// has moved from the whole range to one commit.
    fn attempts(&self) -> Vec<&Attempt> {
        let all = self.lab.session.journal.attempts.iter();
        all.filter(|attempt| attempt.sides == self.lab.sides)
            .collect()
    }

    /// Ranks the changes again with what `trials` showed, and keeps what the search needs of each.
    fn suspects(&self, trials: &Trials) -> Result<Vec<Lead>, Error> {
        let suspects = self.subject.analysis.rank(trials)?.suspects;
        let leads = suspects.into_iter().map(|suspect| Lead {
            id: suspect.id,
            place: suspect.place,
            confidence: suspect.confidence,
        });
        Ok(leads.collect())
    }

    fn never_ran(&self, change: &Change) -> bool {
        self.subject.analysis.never_ran(change)
    }

    fn time_left(&self) -> Duration {
        self.lab.time_left()
    }

    fn note(&self, note: Note<'_>) {
        self.lab.note(note);
    }
}

impl LabReverter<'_, '_> {
    /// Returns what a revert would show, if earlier attempts tell that without a build. It may have
    /// been widened into a set that was measured for the report before. Or it may have grown past a
    /// set that is known to be guilty. It then shows only that the changes cannot be taken out
    /// without that set, and so counts as one that does not build.
    fn foregone_result(&self, revert: &Revert<'_>, method: Method) -> Option<Verified> {
        let reverted = ids(&revert.changes);
        // These are the earlier attempts that undid nothing beyond what this revert does.
        let mut inside = self.attempts();
        inside.retain(|attempt| {
            attempt.method.direction == method.direction
                && attempt.reverted().all(|id| reverted.contains(id))
        });

        let (same, smaller): (Vec<_>, Vec<_>) = inside
            .into_iter()
            .partition(|attempt| attempt.reverted().count() == reverted.len());
        let is_fit = |attempt: &&Attempt| {
            attempt.method.purpose == Purpose::Report && attempt.verified.estimate().is_some()
        };
        if let Some(attempt) = same.into_iter().find(is_fit) {
            return Some(Verified {
                with: ids(revert.companions()),
                ..attempt.verified.clone()
            });
        }

        let has_outgrown = !revert.companions().is_empty()
            && smaller.iter().any(|attempt| attempt.recovers_most());
        has_outgrown.then(|| Verified::unmeasured(Outcome::DoesNotBuild))
    }

    /// Commits a revert in the method's direction, builds it, and times it. If it is meant for the
    /// report and may be a cause, it is timed a second time, and only that timing is returned.
    fn build_and_time(&mut self, revert: &Revert<'_>, method: Method) -> Result<Trial, Error> {
        let changes = revert.changes.len();
        let commit = match method.direction {
            Direction::Backwards => {
                self.lab.step(Step::BuildingRevert { changes });
                self.commit_without(revert)?
            }
            Direction::Forwards => {
                self.lab.step(Step::ApplyingForwards { changes });
                self.commit_with(revert)?
            }
        };
        // There is no commit if the patch did not apply, as with a file that is not in UTF-8.
        let Some(commit) = commit else {
            return Ok(Trial::Failed {
                output: String::new(),
            });
        };

        // Among many noisy reverts, one looks like a cure by luck. So a first measurement only has
        // to show whether there is anything, and a cause is then measured afresh for the report.
        let Method {
            direction, purpose, ..
        } = method;
        let is_worth =
            |recovery| purpose.is_served_at_first_by(direction.share_of_changes(recovery));
        let first = self.lab.try_commit(
            &commit,
            self.subject.timing,
            Goal {
                is_clear: &is_worth,
                needs_result: true,
            },
        )?;
        let may_be_cause = judge(&first, direction)
            .recovered
            .is_some_and(|share| share >= Verified::LITTLE);
        if purpose != Purpose::Report || !may_be_cause {
            return Ok(first);
        }

        self.measure_for_report(&commit, direction, &judge(&first, direction))
    }

    /// Times a trial that looked like a cause at `first` once more, as closely as the report needs.
    ///
    /// An incremental build can overlook a change, and leave the program of an earlier trial in
    /// place. So a trial that was built over another is built clean first. If that turns a cure
    /// into nothing, all later builds are clean too.
    fn measure_for_report(
        &mut self,
        commit: &str,
        direction: Direction,
        first: &Verified,
    ) -> Result<Trial, Error> {
        // Even the first trial is built over the after side, which misleads if it should be slow.
        let checkouts = &self.lab.checkouts;
        let may_be_stale = checkouts.trial_may_be_stale
            || (direction == Direction::Forwards && !checkouts.builds_clean);
        if may_be_stale {
            self.lab.step(Step::BuildingClean);
            if let Some(failure) = self.lab.rebuild_trial_clean(commit)? {
                return Ok(failure);
            }
        }

        let is_clear = |recovery| is_fit_to_report(direction.share_of_changes(recovery));
        let second = self.lab.time_trial(
            self.subject.timing,
            Goal {
                is_clear: &is_clear,
                needs_result: true,
            },
        )?;
        let outcomes = [first.outcome, judge(&second, direction).outcome];
        if may_be_stale && outcomes == [Outcome::Confirmed, Outcome::RuledOut] {
            self.lab.distrust_incremental_builds();
        }
        Ok(second)
    }

    /// Profiles a revert that is about to be reported as a cure, and tells whether the functions
    /// that grew in the regression still cost as much. The revert has then won its time somewhere
    /// else, and is not the cause. Without a recorder, a recording or any function that grew,
    /// nothing speaks against the cure, and the answer is no.
    fn saves_elsewhere(&mut self, verified: &Verified, method: Method) -> Result<bool, Error> {
        // A trial that applies changes forwards is meant to be slow, so it has what grew.
        let is_cure = verified.outcome == Outcome::Confirmed
            && method.purpose == Purpose::Report
            && method.direction == Direction::Backwards;
        if !is_cure || !self.subject.analysis.shows_growth() {
            return Ok(false);
        }

        let recording = self.lab.record_trial(self.subject.timing);
        match (recording, self.lab.reason_to_stop()) {
            (Some(run), _) => Ok(self.subject.analysis.is_growth_left_in(&run)),
            (None, Some(stop)) => Err(Error::Stopped(stop)),
            (None, None) => Ok(false),
        }
    }

    /// Commits the after side without a revert's changes, and returns the commit's hash. A revert
    /// of whole files takes them from the before side. Any other is a patch, and gives `None` if
    /// that does not apply.
    fn commit_without(&self, revert: &Revert<'_>) -> Result<Option<String>, Error> {
        let scratch = &self.lab.checkouts.scratch;
        let Pair { before, after } = &self.lab.sides;
        Ok(match &revert.whole_files()[..] {
            [] => scratch
                .commit_patch(after, &self.subject.analysis.revert_patch(&revert.changes)?)?,
            paths => Some(scratch.commit_restored(after, before, paths)?),
        })
    }

    /// Commits the before side with a revert's changes, and returns the commit's hash. Their files
    /// are taken from the after side, once a patch has reverted every other change there. Gives
    /// `None` if that patch does not apply.
    fn commit_with(&self, revert: &Revert<'_>) -> Result<Option<String>, Error> {
        let scratch = &self.lab.checkouts.scratch;
        let Pair { before, after } = &self.lab.sides;
        let patch = self
            .subject
            .analysis
            .revert_patch(&revert.others().collect::<Vec<_>>())?;
        let Some(only_these) = scratch.commit_patch(after, &patch)? else {
            return Ok(None);
        };
        Ok(Some(scratch.commit_restored(
            before,
            &only_these,
            &revert.touched_files(),
        )?))
    }
}

impl Direction {
    /// Returns the share of the gap that the tested changes cause, given what the trial recovers.
    /// A trial that has only those changes recovers all that they do not cause.
    fn share_of_changes(self, recovery: Recovery) -> Recovery {
        let Recovery {
            share,
            interval: [low, high],
        } = recovery;
        match self {
            Self::Backwards => recovery,
            Self::Forwards => Recovery {
                share: 1.0 - share,
                interval: [1.0 - high, 1.0 - low],
            },
        }
    }
}

impl Purpose {
    /// Tells whether a first measurement shows enough. To steer, its interval must lie on one side
    /// of the share in question. For the report, it must show either that the changes cause more
    /// than a little and so are worth a second measurement, or that they can be ruled out.
    fn is_served_at_first_by(
        self,
        Recovery {
            share,
            interval: [low, high],
        }: Recovery,
    ) -> bool {
        match self {
            Self::Steer(enough) => low > enough || high < enough,
            Self::Report => {
                low > Verified::LITTLE || (share < Verified::LITTLE && high < Verified::HALF)
            }
        }
    }
}

/// Tells whether a share is known so closely that more rounds would hardly change its outcome.
fn is_fit_to_report(
    Recovery {
        share,
        interval: [low, high],
    }: Recovery,
) -> bool {
    let is_cure = share >= Verified::MOST && low > CURE_ABOVE;
    let is_innocent = share < Verified::LITTLE && high < INNOCENT_BELOW;
    let is_partial =
        low > PARTIAL_WITHIN[0] && high < PARTIAL_WITHIN[1] && high - low < PARTIAL_WIDTH;
    is_cure || is_innocent || is_partial
}

/// Says what a trial shows about the changes that it tested. One that gives another result proves
/// nothing, however fast it is, because it may have skipped the work. One that fails or runs far
/// too long gives no time to go by, and both count as not building.
fn judge(trial: &Trial, direction: Direction) -> Verified {
    let verified = match trial {
        Trial::Failed { .. } | Trial::Overran => Verified::unmeasured(Outcome::DoesNotBuild),
        Trial::Measured {
            keeps_result: false,
            ..
        } => Verified::unmeasured(Outcome::ChangesResult),
        Trial::Measured { recovery: None, .. } => Verified::unmeasured(Outcome::Inconclusive),
        Trial::Measured {
            recovery: Some(recovery),
            ..
        } => {
            let Recovery { share, interval } = direction.share_of_changes(*recovery);
            Verified::measured(share, Some(interval))
        }
    };
    Verified {
        applied_forwards: direction == Direction::Forwards,
        ..verified
    }
}

/// Lists the ids of some changes, by which the journal and the report name them.
pub(super) fn ids(changes: &[&Change]) -> Vec<String> {
    changes.iter().map(|change| change.id.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fast_revert_with_another_result_is_no_cure() {
        let recovery = Some(Recovery {
            share: 1.0,
            interval: [0.9, 1.1],
        });
        let outcome = |keeps_result| {
            judge(
                &Trial::Measured {
                    recovery,
                    keeps_result,
                },
                Direction::Backwards,
            )
            .outcome
        };

        assert_eq!(
            [true, false].map(outcome),
            [Outcome::Confirmed, Outcome::ChangesResult]
        );
    }

    #[test]
    fn a_file_that_cannot_be_restored_alone_may_still_be_widened() {
        let method = |widening| Method {
            direction: Direction::Backwards,
            widening,
            purpose: Purpose::Report,
        };
        let failed = Attempt {
            sides: Pair::default(),
            asked: vec!["a".to_owned()],
            method: method(Widening::WholeFiles),
            verified: Verified::unmeasured(Outcome::DoesNotBuild),
        };

        assert!(failed.answers(&failed.asked, method(Widening::WholeFiles)));
        assert!(!failed.answers(&failed.asked, method(Widening::ByChanges)));
    }

    #[test]
    fn steering_needs_a_looser_interval_than_the_report() {
        let recovery = Recovery {
            share: 0.9,
            interval: [0.4, 1.4],
        };

        assert!(Purpose::Steer(0.33).is_served_at_first_by(recovery));
        assert!(!is_fit_to_report(recovery));
    }
}
