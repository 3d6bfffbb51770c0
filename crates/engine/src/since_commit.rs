//! Carries what was found in one commit over to the range that holds it.
//!
//! A report's suspects are changes of the user's diff, at their lines on its after side. Later
//! commits have usually moved the slow commit's lines, and have sometimes rewritten them.

use std::collections::BTreeSet;

use hotdiff_change::{Change, ChangeSet};
use hotdiff_rank::location;
use hotdiff_report::wording;
use hotdiff_schema::{
    Confidence, Location, Member, Narrowed, Suspect, Triage, Trials, Verification, Verified,
};

use crate::diff::OpenDiff;
use crate::{Error, InCommit, confidence, location_of, shell_commands};

/// The way from one commit to the end of a range.
pub(crate) struct SinceCommit<'a> {
    /// The slow commit, and what was found in it.
    found: &'a InCommit<'a>,
    /// The diff of the whole range.
    range: &'a OpenDiff,
    /// What the commits after the slow one have changed.
    later: ChangeSet,
}

impl<'a> SinceCommit<'a> {
    /// Finds what has changed between the after sides of two diffs from the same repository.
    pub fn new(found: &'a InCommit<'a>, range: &'a OpenDiff) -> Result<Self, Error> {
        let mut later = ChangeSet::default();
        if let Some((repository, inner)) = &found.analysis.diff.sources.git
            && let Some((_, outer)) = &range.sources.git
            && let (Some(from), Some(to)) = (&inner.head, &outer.head)
        {
            later = OpenDiff::from_git(repository.clone(), from.hash(), Some(to.hash()))?.changes;
        }
        Ok(Self {
            found,
            range,
            later,
        })
    }

    /// Returns the id of the range's change that holds these lines of the commit, if one does.
    pub fn id_now(&self, place: &Location) -> Option<String> {
        Some(self.change_at(&self.follow(place))?.id.clone())
    }

    /// Returns the range's suspects, given those of its slow commit.
    /// They come first, and the rest of the range's own become `low`.
    pub fn carry_over(&self, in_commit: Triage, of_range: &Triage) -> Triage {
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
            .map(|found| self.verification(found, &suspects));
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
    fn verification(&self, found: Verification, suspects: &[Suspect]) -> Verification {
        let bisection = found.bisection.as_ref();
        let commit = bisection
            .filter(|bisection| bisection.undecided.is_empty())
            .map(|bisection| bisection.first_slow.clone());
        let narrowed = found.narrowed.map(|set| Narrowed {
            changes: self.members(&set.changes),
            commit: set.commit.or(commit),
            recovered: set.recovered * self.found.share,
            interval: set.interval.map(|end| end * self.found.share),
        });

        let trials: Trials = suspects
            .iter()
            .filter_map(|suspect| Some((suspect.id.clone(), suspect.verified.clone()?)))
            .collect();
        let conclusion = wording::conclusion(&trials, &self.found.proof.end, narrowed.as_ref());
        let opening = if bisection.is_some() {
            wording::SEARCHED_IN_COMMIT
        } else {
            ""
        };
        Verification {
            conclusion: format!("{opening}{conclusion}"),
            narrowed,
            ..found
        }
    }

    /// Moves a suspect of the commit to the range's change that now holds its lines. Gives `None`
    /// if no change does, as when a later commit undid it.
    fn suspect(&self, suspect: Suspect) -> Option<Suspect> {
        let place = self.follow(&suspect.place);
        let id = self.id_now(&suspect.place)?;

        let shift = i64::from(place.lines[0]) - i64::from(suspect.place.lines[0]);
        let mut quote = suspect.quote;
        for line in quote.iter_mut().filter(|line| line.mark == '+') {
            line.line = line.line.saturating_add_signed(shift as i32);
        }

        let verified = suspect.verified.map(|verified| Verified {
            with: self.companions(&verified.with, &id),
            ..self.scaled(verified)
        });
        let mut confidence = suspect.confidence;
        let mut why = suspect.why;
        // A revert of lines that are gone says less about those that replaced them.
        if !self.found.is_checked || !self.has_survived(&suspect.place) {
            confidence = confidence.min(Confidence::Medium);
            why += wording::ONLY_IN_COMMIT;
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
            why,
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
            .filter_map(|id| self.found.analysis.diff.change(id).ok());
        let places =
            changes.map(|change| self.follow(&location_of(self.found.analysis.changes(), change)));
        let ids: BTreeSet<_> = places
            .filter_map(|place| Some(&self.change_at(&place)?.id))
            .collect();
        ids.into_iter().filter(|id| *id != own).cloned().collect()
    }

    /// Turns a share of the commit's regression into a share of the range's.
    fn scaled(&self, verified: Verified) -> Verified {
        match verified.estimate() {
            Some((share, interval)) if self.found.share < 1.0 && verified.accounts_for() > 0.0 => {
                let own = Verified::measured(
                    share * self.found.share,
                    Some(interval.map(|end| end * self.found.share)),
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

    /// Tells whether at least half of these lines of the commit are as they were at the end of the
    /// range. One alone could be a closing brace.
    fn has_survived(&self, place: &Location) -> bool {
        let [first, last] = place.lines;
        self.later_file(place).is_none_or(|file| {
            let kept = (first..=last).filter(|line| self.later.follow_line(file, *line).is_some());
            2 * kept.count() >= (first..=last).count()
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
