//! Splits a confirmed change down to the places that hold its cost. A rewritten function of seventy
//! lines usually has two guilty ones.

use hotdiff_change::{Change, Part};
use hotdiff_schema::{Note, Outcome, Verified};

use super::{Search, for_report};
use crate::Error;
use crate::verify::attempt::{Direction, Method, Purpose};
use crate::verify::widen::Widening;

impl Search<'_> {
    /// Splits each cause that has several places, and that was confirmed by a revert of its own.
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

    /// Looks for fewer of a change's parts whose revert is a cure too. If a measurement for the
    /// report bears that out, it replaces the whole change's.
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

    /// Tries the part that the profiles point to, and then halves the parts for as long as one half
    /// is a cure. Returns all parts if neither is.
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

    /// Tells whether reverting only these parts of a change recovers most of the gap.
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

/// Makes a change of some of another's parts, with an id of its own. Reverting it brings back the
/// helpers that were deleted, and leaves the new ones for the other parts to use.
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
        .retain(|support| support.parts.iter().all(|part| part.new.length == 0));
    piece
}
