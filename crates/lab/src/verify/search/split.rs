//! Splits a confirmed change down to the places that hold its cost. A rewritten function of seventy
//! lines usually has two guilty ones.
//!
//! A change is confirmed if its revert is a cure, which means that it takes away most of the
//! slowdown. Its parts, or places, are its separate runs of changed lines, and the guilty ones are
//! those whose revert is a cure too.

use hotdiff_change::{Change, Part};
use hotdiff_schema::{Note, Outcome, Verified};

use super::{Search, for_report};
use crate::Error;
use crate::verify::attempt::{Direction, Method, Purpose};
use crate::verify::widen::Widening;

impl Search<'_> {
    /// Splits each cause that has several places, and that was confirmed by a revert of its own.
    /// Parts are reverted with no other changes, which is unlikely to build if the whole change
    /// needed others or could only be applied forwards.
    pub(super) fn split_causes(&mut self) -> Result<(), Error> {
        for change in self.causes() {
            let is_plain = self.trial_of(&change.id).is_some_and(|trial| {
                trial.outcome == Outcome::Confirmed
                    && trial.with.is_empty()
                    && !trial.applied_forwards
            });
            if is_plain && change.parts.len() > 1 {
                self.split(change)?;
            }
        }
        Ok(())
    }

    /// Looks for fewer of a change's parts whose revert is a cure too. That search times only
    /// roughly, so they are measured again as closely as the report needs. If that bears the cure
    /// out, it replaces the whole change's measurement in the proof.
    fn split(&mut self, change: &Change) -> Result<(), Error> {
        let guilty = self.fewest_guilty_parts(change)?;
        if guilty.len() == change.parts.len() {
            return Ok(());
        }

        let method = for_report(Direction::Backwards, Widening::Never);
        let verified = self.reverter.revert(&[&only(change, &guilty)], method)?;
        if verified.outcome == Outcome::Confirmed {
            self.reverter.note(Note::Split {
                places: guilty.len(),
                of: change.parts.len(),
            });
            self.proof.trials.retain(|(id, _)| *id != change.id);
            self.proof.trials.push((change.id.clone(), verified));
            self.proof.guilty_parts.push((change.id.clone(), guilty));
        }
        Ok(())
    }

    /// Returns the part that the profiles point to, if its revert is a cure. Otherwise it halves
    /// the parts for as long as one half is a cure, and returns those that are left. That is all of
    /// them if neither of the first two halves is.
    fn fewest_guilty_parts(&mut self, change: &Change) -> Result<Vec<Part>, Error> {
        let place = self.place_of(change)?;
        let pointed_to = change.parts.iter().find(|part| {
            let [first, last] = part.new.bounds();
            self.diff.files[part.new.file].new.path == place.file
                && (first..=last).contains(&place.lines[0])
        });
        if let Some(part) = pointed_to
            && self.is_cure(change, &[*part])?
        {
            return Ok(vec![*part]);
        }

        let mut parts = &change.parts[..];
        while parts.len() > 1 {
            let (first, second) = parts.split_at(parts.len() / 2);
            if self.is_cure(change, first)? {
                parts = first;
            } else if self.is_cure(change, second)? {
                parts = second;
            } else {
                break;
            }
        }
        Ok(parts.to_vec())
    }

    /// Tells whether reverting only these parts of a change takes away most of the slowdown. To
    /// save runs, it is timed only until it is clear whether that is more or less than half.
    fn is_cure(&mut self, change: &Change, parts: &[Part]) -> Result<bool, Error> {
        let purpose = Purpose::Steer(Verified::HALF);
        let method = Method {
            direction: Direction::Backwards,
            widening: Widening::Never,
            purpose,
        };
        Ok(self
            .reverter
            .revert(&[&only(change, parts)], method)?
            .outcome
            == Outcome::Confirmed)
    }
}

/// Makes a change of some of another's parts. Its id lists their positions, as in `id/0/2`, so that
/// what its revert shows is not taken for the whole change's. Reverting it brings back the helpers
/// that were deleted, and leaves the new ones for the other parts to use.
fn only(change: &Change, parts: &[Part]) -> Change {
    let positions = change
        .parts
        .iter()
        .enumerate()
        .filter(|(_, part)| parts.contains(part));
    let suffix: String = positions
        .map(|(position, _)| format!("/{position}"))
        .collect();

    let mut piece = Change {
        id: change.id.clone() + &suffix,
        parts: parts.to_vec(),
        ..change.clone()
    };
    piece
        .support
        // A helper with no lines on the after side is one that was deleted.
        .retain(|support| support.parts.iter().all(|part| part.new.length == 0));
    piece
}
