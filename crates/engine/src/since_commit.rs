//! Carries what was found in one commit over to the range that holds it.
//!
//! A report's suspects are changes of the user's diff, at their lines on its after side. Later
//! commits have usually moved the slow commit's lines, and have sometimes rewritten them.

use std::collections::BTreeSet;

use hotdiff_change::{Change, ChangeSet};
use hotdiff_rank::location;
use hotdiff_report::wording;
use hotdiff_schema::{
    Confidence, Location, Member, Narrowed, Outcome, Suspect, Triage, Trials, Verification,
    Verified,
};

use crate::diff::OpenDiff;
use crate::{Error, Proof, confidence, location_of, shell_commands};

/// The way from one commit to the end of a range.
pub(crate) struct SinceCommit<'a> {
    /// The diff of the slow commit against its parent.
    commit: &'a OpenDiff,
    /// The diff of the whole range.
    range: &'a OpenDiff,
    /// What the commits after the slow one have changed.
    later: ChangeSet,
    /// The commit's share of the range's regression.
    share: f64,
}

impl<'a> SinceCommit<'a> {
    /// Finds what has changed between the after sides of two diffs from the same repository.
    pub fn new(commit: &'a OpenDiff, range: &'a OpenDiff, share: f64) -> Result<Self, Error> {
        let mut later = ChangeSet::default();
        if let Some((repository, inner)) = &commit.sources.git
            && let Some((_, outer)) = &range.sources.git
            && let (Some(from), Some(to)) = (&inner.head, &outer.head)
        {
            later = OpenDiff::from_git(repository.clone(), from.hash(), Some(to.hash()))?.changes;
        }
        Ok(Self {
            commit,
            range,
            later,
            share,
        })
    }

    /// Returns the range's suspects, given those of its slow commit and the proof that was found
    /// there. They come first, and the rest of the range's own become `low`.
    pub fn carry_over(&self, in_commit: Triage, proof: &Proof, of_range: &Triage) -> Triage {
        let carried = in_commit
            .suspects
            .into_iter()
            .filter_map(|suspect| self.suspect(suspect));
        let others = of_range.suspects.iter().map(|suspect| Suspect {
            confidence: Confidence::Low,
            ..suspect.clone()
        });
        let mut suspects: Vec<Suspect> = Vec::new();
        for suspect in carried.chain(others) {
            if suspects.iter().all(|listed| listed.id != suspect.id) {
                suspects.push(suspect);
            }
        }

        let verification = in_commit
            .verification
            .map(|found| self.verification(found, proof));
        let is_narrowed = verification
            .as_ref()
            .is_some_and(|found| found.narrowed.is_some());
        Triage {
            explained: Some(is_narrowed || confidence::any_is_supported(&suspects)),
            suspects,
            verification,
            ..of_range.clone()
        }
    }

    /// Restates how the search in the commit ended, in terms of the range.
    fn verification(&self, found: Verification, proof: &Proof) -> Verification {
        let bisection = found.bisection.as_ref();
        let commit = bisection
            .filter(|bisection| bisection.undecided.is_empty())
            .map(|bisection| bisection.first_slow.clone());
        let narrowed = found.narrowed.map(|set| Narrowed {
            changes: self.members(&set.changes),
            commit: set.commit.or(commit),
            ..set
        });

        let trials: Trials = proof
            .trials
            .iter()
            .map(|(id, verified)| (id.clone(), self.scaled(verified.clone())))
            .collect();
        let conclusion = wording::conclusion(&trials, &proof.end, narrowed.as_ref());
        Verification {
            conclusion: format!("{}{conclusion}", wording::SEARCHED_IN_COMMIT),
            narrowed,
            ..found
        }
    }

    /// Moves a suspect of the commit to the range's change that now holds its lines. Gives `None`
    /// if no change does, as when a later commit undid it.
    fn suspect(&self, suspect: Suspect) -> Option<Suspect> {
        let place = self.follow(&suspect.place);
        let id = self.change_at(&place)?.id.clone();

        let shift = i64::from(place.lines[0]) - i64::from(suspect.place.lines[0]);
        let mut quote = suspect.quote;
        for line in quote.iter_mut().filter(|line| line.mark == '+') {
            line.line = line.line.saturating_add_signed(shift as i32);
        }

        let mut verified = suspect.verified.map(|verified| Verified {
            with: self.companions(&verified.with, &id),
            ..self.scaled(verified)
        });
        let mut confidence = suspect.confidence;
        // The revert was of lines that are gone, so it says less about those that replaced them.
        if !self.has_survived(&suspect.place)
            && let Some(cause) = verified
                .as_mut()
                .filter(|verified| verified.accounts_for() > 0.0)
        {
            cause.outcome = Outcome::Narrowed;
            confidence = confidence.min(Confidence::Medium);
        }

        Some(Suspect {
            verify: shell_commands::revert(&self.range.for_user, &id),
            id,
            locations: suspect
                .locations
                .iter()
                .map(|location| self.follow(location))
                .collect(),
            place,
            quote,
            // Their line numbers are those of the commit.
            excerpts: Vec::new(),
            verified,
            confidence,
            ..suspect
        })
    }

    /// Moves the members of a guilty set to the range's changes that now hold their lines. Those
    /// that have become one change are listed as one.
    fn members(&self, in_commit: &[Member]) -> Vec<Member> {
        let mut members: Vec<Member> = Vec::new();
        for member in in_commit {
            let place = self.follow(&member.place);
            let Some(change) = self.change_at(&place) else {
                continue;
            };
            let locations = member
                .locations
                .iter()
                .map(|location| self.follow(location));

            match members.iter_mut().find(|listed| listed.id == change.id) {
                Some(listed) => listed.locations.extend(locations),
                None => members.push(Member {
                    id: change.id.clone(),
                    place,
                    locations: locations.collect(),
                }),
            }
        }
        members
    }

    /// Returns the ids that some of the commit's changes have in the range, other than `own`.
    fn companions(&self, in_commit: &[String], own: &str) -> Vec<String> {
        let changes = in_commit
            .iter()
            .filter_map(|id| self.commit.change(id).ok());
        let places = changes.map(|change| self.follow(&location_of(&self.commit.changes, change)));
        let ids: BTreeSet<_> = places
            .filter_map(|place| Some(&self.change_at(&place)?.id))
            .collect();
        ids.into_iter().filter(|id| *id != own).cloned().collect()
    }

    /// Turns a share of the commit's regression into a share of the range's. A commit that holds
    /// most of the regression counts as holding all of it, since its share is only an estimate too.
    fn scaled(&self, verified: Verified) -> Verified {
        match verified.estimate() {
            Some((share, interval))
                if self.share < Verified::MOST && verified.accounts_for() > 0.0 =>
            {
                let own = Verified::measured(
                    share * self.share,
                    Some(interval.map(|end| end * self.share)),
                );
                Verified {
                    with: verified.with,
                    applied_forwards: verified.applied_forwards,
                    ..own
                }
            }
            _ => verified,
        }
    }

    /// Finds the range's change that has lines at a place. A helper's lines belong to the first
    /// change that needs it, unless they are some change's own.
    fn change_at(&self, place: &Location) -> Option<&'a Change> {
        let diff = &self.range.changes;
        let is_there = |part| location(diff, part).overlaps(place);
        let owner = diff
            .changes
            .iter()
            .find(|change| change.parts.iter().any(is_there));
        owner.or_else(|| {
            diff.changes
                .iter()
                .find(|change| change.all_parts().any(is_there))
        })
    }

    /// Returns where some of the commit's lines are at the end of the range. If none is left, it
    /// returns the lines that replaced them.
    fn follow(&self, place: &Location) -> Location {
        let Some(file) = self.later_file(place) else {
            return place.clone();
        };
        let [first, last] = place.lines;

        let kept: Vec<_> = (first..=last)
            .filter_map(|line| self.later.follow_line(file, line))
            .collect();
        if let Some(&(new_file, new_first)) = kept.first() {
            let in_file = kept.iter().filter(|(other, _)| *other == new_file);
            let new_last = in_file.map(|(_, line)| *line).max().unwrap_or(new_first);
            return Location {
                file: self.later.files[new_file].new.path.clone(),
                lines: [new_first, new_last],
            };
        }

        let mut parts = self.later.changes.iter().flat_map(Change::all_parts);
        let replacing =
            parts.find(|part| part.old.file == file && part.old.numbers().contains(&first));
        replacing.map_or_else(|| place.clone(), |part| location(&self.later, part))
    }

    /// Tells whether any of these lines of the commit is still as it was at the end of the range.
    fn has_survived(&self, place: &Location) -> bool {
        let [first, last] = place.lines;
        self.later_file(place).is_none_or(|file| {
            (first..=last).any(|line| self.later.follow_line(file, line).is_some())
        })
    }

    /// Returns the position of a place's file among those that later commits changed, if it is one.
    fn later_file(&self, place: &Location) -> Option<usize> {
        self.later
            .files
            .iter()
            .rposition(|file| file.old.path == place.file)
    }
}
