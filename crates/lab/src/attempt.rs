//! Reverts some changes with whatever they need, builds the result, and measures it.

use hotdiff_change::{Change, ChangeSet};
use hotdiff_delta::Recovery;
use hotdiff_schema::{Outcome, Timing, Verified};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::lab::Lab;
use crate::rounds::{Goal, Trial};
use crate::widen::Revert;

/// One revert that was made. Its result speaks for all that it undid, and for no one change.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// The ids of the changes that it set out to revert. `verified.with` has the others.
    pub asked: Vec<String>,
    pub purpose: Purpose,
    pub verified: Verified,
}

/// What a revert's result is used for.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// It goes into the report. Among many noisy reverts one looks like a cure by luck, so one that
    /// recovers anything is measured afresh, and only the new figures count.
    Report,
    /// It only steers the search, by whether it recovers more than this share.
    Steer(f64),
}

impl Attempt {
    /// The ids of all that it undid.
    pub fn reverted(&self) -> impl Iterator<Item = &String> {
        self.asked.iter().chain(&self.verified.with)
    }
}

impl Lab<'_> {
    /// `most_guesses` is how often a revert that does not build may be widened. An attempt that the
    /// journal has is not made again.
    pub fn attempt(
        &mut self,
        set: &ChangeSet,
        changes: &[&Change],
        most_guesses: usize,
        purpose: Purpose,
        timing: &Timing,
    ) -> Result<Verified, Error> {
        let asked = ids(changes);
        let mut earlier = self
            .session
            .journal
            .attempts
            .iter()
            .filter(|it| it.asked == asked);
        if let Some(known) =
            earlier.find(|it| it.purpose == purpose || it.purpose == Purpose::Report)
        {
            return Ok(known.verified.clone());
        }

        let mut revert = Revert::new(set, changes);
        let verified = loop {
            match self.try_revert(set, &revert, purpose, timing)? {
                Trial::Failed(output) if revert.widen(&output, most_guesses) => {}
                trial @ Trial::Measured { .. } => {
                    let mut verified = judge(&trial);
                    verified.with = ids(revert.added());
                    break verified;
                }
                trial => break judge(&trial),
            }
        };

        self.session.journal.attempts.push(Attempt {
            asked,
            purpose,
            verified: verified.clone(),
        });
        self.session.save()?;
        Ok(verified)
    }

    fn try_revert(
        &mut self,
        set: &ChangeSet,
        revert: &Revert<'_>,
        purpose: Purpose,
        timing: &Timing,
    ) -> Result<Trial, Error> {
        self.step(&format!(
            "building without {} change(s)",
            revert.changes.len()
        ));
        let (pool, sides) = (&self.bench.pool, &self.sides);
        let commit = match &revert.paths()[..] {
            [] => pool.patched(&sides.after, &set.revert_patch(&revert.changes))?,
            paths => Some(pool.restored(&sides.after, &sides.before, paths)?),
        };
        // A patch does not apply to a file that is not in UTF-8.
        let Some(commit) = commit else {
            return Ok(Trial::Failed(String::new()));
        };

        let goal = Goal {
            is_clear: &|recovery| purpose.is_served_by(recovery),
            needs_result: true,
        };
        let trial = self.try_commit(&commit, timing, goal)?;
        if purpose == Purpose::Report && judge(&trial).accounts_for() > 0.0 {
            return self.time_trial(timing, goal);
        }
        Ok(trial)
    }
}

impl Purpose {
    /// Whether more rounds are unlikely to change what follows from a measurement.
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
                let is_most = share >= Verified::MOST && low > 0.55;
                let is_little = share < Verified::LITTLE && high < 0.3;
                let is_between = low > 0.15 && high < 0.8 && high - low < 0.3;
                is_most || is_little || is_between
            }
        }
    }
}

fn judge(trial: &Trial) -> Verified {
    match trial {
        Trial::Failed(_) | Trial::Overran => Verified::unmeasured(Outcome::DoesNotBuild),
        Trial::Measured {
            keeps_result: false,
            ..
        } => Verified::unmeasured(Outcome::ChangesResult),
        Trial::Measured { recovery: None, .. } => Verified::unmeasured(Outcome::Inconclusive),
        Trial::Measured {
            recovery: Some(it), ..
        } => Verified::measured(it.share, Some(it.interval)),
    }
}

fn ids(changes: &[&Change]) -> Vec<String> {
    changes.iter().map(|change| change.id.clone()).collect()
}
