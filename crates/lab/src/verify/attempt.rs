//! Reverts some changes with whatever they need, builds the result, and measures it.

use hotdiff_change::Change;
use hotdiff_delta::Recovery;
use hotdiff_engine::Analysis;
use hotdiff_schema::{Note, Outcome, Step, Timing, Trials, Verified};
use serde::{Deserialize, Serialize};

use super::search::Reverter;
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
    /// The ids of the changes that it set out to revert. `verified.with` has the others.
    pub asked: Vec<String>,
    pub purpose: Purpose,
    pub verified: Verified,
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
    pub analysis: &'a Analysis<'a>,
    /// The timing of the two sides, which shows a regression.
    pub timing: &'a Timing,
}

impl Attempt {
    /// Returns the ids of all the changes that it undid.
    pub fn reverted(&self) -> impl Iterator<Item = &String> {
        self.asked.iter().chain(&self.verified.with)
    }
}

impl Reverter for LabReverter<'_, '_> {
    /// Reverts changes, and widens the revert for as long as it fails and may be widened. The
    /// result goes into the journal, and one that is there already is not measured again.
    fn revert(
        &mut self,
        changes: &[&Change],
        widening: Widening,
        purpose: Purpose,
    ) -> Result<Verified, Error> {
        let asked = ids(changes);
        // A measurement for the report is close enough for any purpose.
        let known = self.attempts().iter().find(|attempt| {
            attempt.asked == asked && [purpose, Purpose::Report].contains(&attempt.purpose)
        });
        if let Some(known) = known {
            return Ok(known.verified.clone());
        }

        let mut revert = Revert::new(self.analysis.changes(), changes, widening);
        let verified = loop {
            match self.build_and_time(&revert, purpose)? {
                Trial::Failed { output } if revert.widen(&output) => {}
                trial @ Trial::Measured { .. } => {
                    break Verified {
                        with: ids(revert.companions()),
                        ..judge(&trial)
                    };
                }
                trial => break judge(&trial),
            }
        };

        let session = &mut self.lab.session;
        session.journal.attempts.push(Attempt {
            asked,
            purpose,
            verified: verified.clone(),
        });
        session.save()?;
        Ok(verified)
    }

    fn attempts(&self) -> &[Attempt] {
        &self.lab.session.journal.attempts
    }

    fn suspects(&self, trials: &Trials) -> Result<Vec<String>, Error> {
        let suspects = self.analysis.rank(trials)?.suspects;
        Ok(suspects.into_iter().map(|suspect| suspect.id).collect())
    }

    fn note(&self, note: Note<'_>) {
        self.lab.note(note);
    }
}

impl LabReverter<'_, '_> {
    /// Commits a revert on top of the after side, builds it, and times it.
    fn build_and_time(&mut self, revert: &Revert<'_>, purpose: Purpose) -> Result<Trial, Error> {
        self.lab.step(Step::BuildingRevert {
            changes: revert.changes.len(),
        });
        let scratch = &self.lab.checkouts.scratch;
        let sides = &self.lab.sides;
        let commit = match &revert.whole_files()[..] {
            [] => {
                let patch = self.analysis.changes().revert_patch(&revert.changes);
                scratch.commit_patch(&sides.after, &patch)?
            }
            paths => Some(scratch.commit_restored(&sides.after, &sides.before, paths)?),
        };
        // A patch does not apply to a file that is not in UTF-8.
        let Some(commit) = commit else {
            return Ok(Trial::Failed {
                output: String::new(),
            });
        };

        let goal = Goal {
            is_clear: &|recovery| purpose.is_served_by(recovery),
            needs_result: true,
        };
        let trial = self.lab.try_commit(&commit, self.timing, goal)?;

        // Among many noisy reverts, one looks like a cure by luck. So a revert that will be
        // reported as a cause is measured afresh, and only the new figures count.
        if purpose == Purpose::Report && judge(&trial).accounts_for() > 0.0 {
            return self.lab.time_trial(self.timing, goal);
        }
        Ok(trial)
    }
}

impl Purpose {
    /// Tells whether a recovery is known so closely that more rounds would hardly change what
    /// follows from it.
    fn is_served_by(
        self,
        Recovery {
            share,
            interval: [low, high],
        }: Recovery,
    ) -> bool {
        match self {
            Self::Steer(enough) => low > enough || high < enough,
            Self::Report => {
                let is_cure = share >= Verified::MOST && low > CURE_ABOVE;
                let is_innocent = share < Verified::LITTLE && high < INNOCENT_BELOW;
                let is_partial = low > PARTIAL_WITHIN[0]
                    && high < PARTIAL_WITHIN[1]
                    && high - low < PARTIAL_WIDTH;
                is_cure || is_innocent || is_partial
            }
        }
    }
}

/// Says what a trial shows about the changes that it reverted. One that gives another result
/// proves nothing, however fast it is, because it may have skipped the work.
fn judge(trial: &Trial) -> Verified {
    match trial {
        Trial::Failed { .. } | Trial::Overran => Verified::unmeasured(Outcome::DoesNotBuild),
        Trial::Measured {
            keeps_result: false,
            ..
        } => Verified::unmeasured(Outcome::ChangesResult),
        Trial::Measured { recovery: None, .. } => Verified::unmeasured(Outcome::Inconclusive),
        Trial::Measured {
            recovery: Some(recovery),
            ..
        } => Verified::measured(recovery.share, Some(recovery.interval)),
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
            judge(&Trial::Measured {
                recovery,
                keeps_result,
            })
            .outcome
        };

        assert_eq!(
            [true, false].map(outcome),
            [Outcome::Confirmed, Outcome::ChangesResult]
        );
    }

    #[test]
    fn steering_needs_a_looser_interval_than_the_report() {
        let recovery = Recovery {
            share: 0.9,
            interval: [0.4, 1.4],
        };

        assert!(Purpose::Steer(0.33).is_served_by(recovery));
        assert!(!Purpose::Report.is_served_by(recovery));
    }
}
