//! Splits a change down to the places that hold its cost. A rewritten function of seventy
//! lines usually has two guilty ones.
//!
//! A change is confirmed if its revert is a cure, which means that it takes away most of the
//! slowdown. Its parts, or places, are its separate runs of changed lines, and the guilty ones are
//! those whose revert is a cure too.
//!
//! A suspect that cannot be reverted whole is split as well. Its guilty line is often independent
//! of a new field or parameter that merely lies next to it.

use hotdiff_change::{Change, ChangeSet, Line, Part, Span, tokens};
use hotdiff_schema::{Location, Note, Outcome, Verified};

use super::{Search, for_report};
use crate::Error;
use crate::verify::attempt::Direction;
use crate::verify::widen::Widening;

/// Each piece of a suspect costs a build, so no more than this many are tried. It is set by hand.
const MOST_PIECES: usize = 8;

impl Search<'_> {
    /// Reverts the pieces of a change one at a time, and returns the measurement of the first that
    /// is a cure. Those at the lines that the profiles point to go first.
    pub(super) fn try_pieces(&mut self, change: &Change) -> Result<Option<Verified>, Error> {
        let place = self.place_of(change)?;
        let mut pieces = pieces(self.diff, change);
        pieces.sort_by_key(|piece| !is_at(self.diff, piece, &place));

        for piece in pieces.into_iter().take(MOST_PIECES) {
            if self.is_cure(change, &[piece])?
                && let Some(verified) = self.confirm(change, vec![piece])?
            {
                return Ok(Some(verified));
            }
        }
        Ok(None)
    }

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
            let is_split = self
                .proof
                .guilty_parts
                .iter()
                .any(|(id, _)| *id == change.id);
            if is_plain && !is_split && change.parts.len() > 1 {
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
        let (places, of) = (guilty.len(), change.parts.len());
        if places < of
            && let Some(verified) = self.confirm(change, guilty)?
        {
            self.reverter.note(Note::Split { places, of });
            self.proof.trials.retain(|(id, _)| *id != change.id);
            self.proof.trials.push((change.id.clone(), verified));
        }
        Ok(())
    }

    /// Measures the revert of some parts of a change for the report. If it is a cure, it notes them
    /// as the change's guilty ones, and returns the measurement.
    fn confirm(&mut self, change: &Change, parts: Vec<Part>) -> Result<Option<Verified>, Error> {
        let method = for_report(Direction::Backwards, Widening::Never);
        let verified = self.reverter.revert(&[&only(change, &parts)], method)?;
        if verified.outcome != Outcome::Confirmed {
            return Ok(None);
        }
        self.proof.guilty_parts.push((change.id.clone(), parts));
        Ok(Some(verified))
    }

    /// Returns the part that the profiles point to, if its revert is a cure. Otherwise it halves
    /// the parts for as long as one half is a cure, and returns those that are left. That is all of
    /// them if neither of the first two halves is.
    fn fewest_guilty_parts(&mut self, change: &Change) -> Result<Vec<Part>, Error> {
        let place = self.place_of(change)?;
        let pointed_to = change
            .parts
            .iter()
            .find(|part| is_at(self.diff, part, &place));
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

    /// Tells whether reverting only these parts of a change takes away most of the slowdown.
    fn is_cure(&mut self, change: &Change, parts: &[Part]) -> Result<bool, Error> {
        self.is_guilty(&[&only(change, parts)], Widening::Never)
    }
}

/// Lists what can be reverted of a change short of all of it: each of its parts, and in a part of
/// several lines each line that replaces an older form of itself.
fn pieces(diff: &ChangeSet, change: &Change) -> Vec<Part> {
    let mut pieces = Vec::new();
    for part in &change.parts {
        if change.parts.len() > 1 {
            pieces.push(*part);
        }
        if part.old.length.max(part.new.length) > 1 {
            pieces.extend(edited_lines(diff, part));
        }
    }
    pieces
}

/// Pairs each line that a part adds with the line that it removes and that begins with the same two
/// tokens, as `size = 9` and `size = 1` do. A line with several such is left out.
fn edited_lines(diff: &ChangeSet, part: &Part) -> Vec<Part> {
    let opening = |line: &Line| tokens::tokens(&line.code).take(2).collect::<String>();
    let span_of = |line: &Line, whole: Span| Span {
        above: line.number - 1,
        length: 1,
        ..whole
    };

    let mut pairs = Vec::new();
    for new in diff.added(part).iter().filter(|line| line.has_code()) {
        let alike: Vec<_> = diff
            .removed(part)
            .iter()
            .filter(|old| opening(old) == opening(new))
            .collect();
        if let [old] = alike[..]
            && old.code.trim() != new.code.trim()
        {
            pairs.push(Part {
                old: span_of(old, part.old),
                new: span_of(new, part.new),
            });
        }
    }
    pairs
}

/// Tells whether a part has any of the lines of a place.
fn is_at(diff: &ChangeSet, part: &Part, place: &Location) -> bool {
    let file = diff.files[part.new.file].new.path.clone();
    place.overlaps(&Location {
        file,
        lines: part.new.bounds(),
    })
}

/// Makes a change of some of another's lines. Its id lists where they are, as in `id/12+3`, so that
/// what its revert shows is not taken for the whole change's. Reverting it brings back the helpers
/// that were deleted, and leaves the new ones for the other parts to use.
fn only(change: &Change, parts: &[Part]) -> Change {
    let spans = parts.iter().map(|part| part.new);
    let suffix: String = spans
        .map(|span| format!("/{}+{}", span.above, span.length))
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

#[cfg(test)]
mod tests {
    use hotdiff_change::FileDiff;

    use super::*;

    #[test]
    fn an_edited_line_can_be_reverted_without_the_new_one_beside_it() {
        let old = "def f():\n  return make(\n    size=1,\n  )\n";
        let new = "def f():\n  return make(\n    extra=2,\n    size=999,\n  )\n";
        let diff = ChangeSet::new(vec![FileDiff::new(("a.py", old), ("a.py", new))]);
        let change = &diff.changes[0];

        let patch = diff.revert_patch(&[&only(change, &pieces(&diff, change))]);
        assert!(
            patch.contains("\n     extra=2,\n-    size=999,\n+    size=1,\n"),
            "{patch}"
        );
    }
}
