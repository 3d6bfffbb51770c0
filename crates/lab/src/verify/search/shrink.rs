//! Takes the files and changes that it does not need out of a guilty set.
//!
//! A set of changes is guilty if its revert takes away most of the slowdown. A revert that does not
//! build is widened by guesses, and when it builds at last, most of those were needless. Halving
//! the set seldom removes them, because the few that need each other lie in both halves.
//! Leaving groups out does, as in delta debugging (Zeller and Hildebrandt, 2002).

use std::collections::HashSet;

use hotdiff_change::Change;
use hotdiff_schema::{Note, Outcome, SearchEnd, Verified};

use super::{Search, is_entangled};
use crate::Error;
use crate::verify::widen::{Widening, file_of, files_of};

/// The smallest thing that is left out of a set.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    File,
    Change,
}

impl<'a> Search<'a> {
    /// Leaves needless files or changes out of the smallest guilty set, if there is one.
    pub(super) fn shrink_guilty_set(&mut self, unit: Unit) -> Result<(), Error> {
        let Some(guilty) = self.smallest_guilty_set() else {
            return Ok(());
        };

        // Single changes can only be reverted by a patch, and some sets build only as whole files.
        if unit == Unit::Change && !self.is_guilty(&guilty, Widening::Never)? {
            return Ok(());
        }
        self.shrink(&guilty, unit)
    }

    /// Leaves needless files out of the whole diff, if the search has ended at reverts that do not
    /// build and has no guilty set. The whole diff always is one.
    pub(super) fn shrink_diff_if_stuck(&mut self) -> Result<(), Error> {
        let last_trial = self.proof.trials.last();
        let is_stuck = self.proof.end == SearchEnd::Entangled
            || (self.proof.end == SearchEnd::Unclear
                && last_trial.is_some_and(|(_, verified)| is_entangled(verified)));
        if !is_stuck || !self.guilty_attempts().is_empty() {
            return Ok(());
        }
        self.shrink(&Vec::from_iter(&self.diff.changes), Unit::File)
    }

    /// Shrinks a guilty set, and measures what is left for the report. The search then finds that
    /// among the reverter's attempts.
    fn shrink(&mut self, guilty: &[&'a Change], unit: Unit) -> Result<(), Error> {
        match self.needed_of(guilty, unit)?[..] {
            [only] if self.trial_of(&only.id).is_none() => self.try_alone(only).map(drop),
            ref needed if needed.len() < guilty.len() => self.measure_smallest_guilty_set(),
            _ => Ok(()),
        }
    }

    /// Leaves groups of units out of a guilty set for as long as the rest is still guilty, and
    /// returns that rest. A group that cannot be left out is split in two, down to single units.
    ///
    /// If most units are needed, that takes two builds for each. So it gets only half of the time
    /// that is left.
    fn needed_of(&mut self, guilty: &[&'a Change], unit: Unit) -> Result<Vec<&'a Change>, Error> {
        let mut by_file = guilty.to_vec();
        by_file.sort_by_key(|change| file_of(change));
        let units: Vec<_> = by_file
            .chunk_by(|one, next| unit == Unit::File && file_of(one) == file_of(next))
            .collect();

        let time_to_keep = self.reverter.time_left() / 2;
        let mut needed = guilty.to_vec();
        let mut groups = vec![&units[..]];
        while let Some(group) = groups.pop()
            && self.reverter.time_left() > time_to_keep
        {
            let left_out: HashSet<_> = group.concat().iter().map(|change| &change.id).collect();
            let mut rest = needed.clone();
            rest.retain(|change| !left_out.contains(&change.id));

            if !rest.is_empty() && self.is_guilty(&rest, self.way_to_revert(&rest))? {
                needed = rest;
                self.reverter.note(Note::Halving {
                    changes: needed.len(),
                    time_left: self.reverter.time_left(),
                });
            } else if group.len() > 1 {
                let (first, second) = group.split_at(group.len() / 2);
                groups.extend([second, first]);
            }
        }
        Ok(needed)
    }

    /// Chooses to restore whole files, if these changes are all that their files have. That builds
    /// more often than a patch, which leaves moved and renamed code as it is.
    fn way_to_revert(&self, changes: &[&Change]) -> Widening {
        let files = files_of(changes);
        let in_files = (self.diff.changes.iter()).filter(|change| files.contains(&file_of(change)));
        if in_files.count() == changes.len() {
            Widening::WholeFiles
        } else {
            Widening::Never
        }
    }

    /// Makes each suspect that was narrowed with a larger set speak of the final one, if it is in
    /// that. The report would otherwise say that it needs changes that it does not.
    pub(super) fn restate_narrowed_suspects(&mut self) {
        let Some(set) = &self.proof.guilty_set else {
            return;
        };
        for (id, verified) in &mut self.proof.trials {
            let was_larger =
                verified.outcome == Outcome::Narrowed && verified.with.len() >= set.ids.len();
            if was_larger && set.ids.contains(id) {
                let others = set.ids.iter().filter(|other| *other != id);
                *verified = Verified {
                    outcome: Outcome::Narrowed,
                    with: others.cloned().collect(),
                    ..Verified::measured(set.recovered, Some(set.interval))
                };
            }
        }
    }
}
