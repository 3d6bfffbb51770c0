//! Finds out what one change causes by itself, even where it cannot be reverted by itself.
//!
//! The gap is how much slower the after side of the diff is than its before side, and what a change
//! causes is a share of it. A change is tested backwards, by reverting it on the after side, or
//! forwards, by applying it to the before side. Its companions are the other changes that must go
//! with it for the program to build and run. A set is guilty if its revert recovers most of the
//! gap.

use hotdiff_change::{Change, ChangeKind};
use hotdiff_engine::location_of;
use hotdiff_schema::{Confidence, Location, Note, Outcome, Verified};

use super::{Depth, Search, for_report, is_entangled};
use crate::Error;
use crate::verify::attempt::Direction::{self, Backwards, Forwards};
use crate::verify::widen::Widening;

/// A change that is applied without the rest of the diff can be slower than the after side is, as
/// when another change moves its cache elsewhere. Past this share, that is what has happened.
const MOST_BROUGHT_FORWARDS: f64 = 1.5;

impl<'a> Search<'a> {
    /// Tests one change, records the result, and sees whether the gap is now closed. Tells whether
    /// the change is shown to be a cause.
    pub(super) fn try_alone(&mut self, change: &'a Change) -> Result<bool, Error> {
        let verified = self.test_change(change)?;
        let place = self.place_of(change)?;
        self.reverter.note(Note::Tried {
            place: &place,
            verified: &verified,
        });

        let is_cause = verified.accounts_for() > 0.0;
        self.proof.trials.push((change.id.clone(), verified));
        self.try_causes_together()?;
        Ok(is_cause)
    }

    /// Returns where the report will say that a change is: the lines that the ranking points to if
    /// it is a suspect, and else the change's own.
    pub(super) fn place_of(&self, change: &Change) -> Result<Location, Error> {
        // Only the place is wanted and not the rank, so no earlier reverts are passed.
        let suspects = self.reverter.suspects(&Vec::new())?;
        let suspect = suspects.into_iter().find(|suspect| suspect.id == change.id);
        Ok(suspect.map_or_else(|| location_of(self.diff, change), |suspect| suspect.place))
    }

    /// Tries the ways to isolate a change, the cheapest first: reverting it with the single changes
    /// that it needs, applying it forwards, and reverting its pieces or whole files. A later way is
    /// tried only if the first gives no time to go by, or cannot tell the change from its
    /// companions. If no other way helps, what the first showed is returned.
    fn test_change(&mut self, change: &'a Change) -> Result<Verified, Error> {
        let reverted = self.isolate(change, Backwards, Widening::ByChanges)?;
        if !matches!(
            reverted.outcome,
            Outcome::DoesNotBuild | Outcome::ChangesResult | Outcome::Narrowed
        ) {
            return Ok(reverted);
        }

        // A change that costs nothing on the before side may still cost much beside the others, so
        // applying it can only convict it.
        let applied = self.isolate(change, Forwards, Widening::ByChanges)?;
        if applied.outcome == Outcome::Confirmed && applied.accounts_for() < MOST_BROUGHT_FORWARDS {
            return Ok(applied);
        }

        if self.depth == Depth::Whole
            && self.is_supported(change)?
            && let Some(of_piece) = self.try_pieces(change)?
        {
            return Ok(of_piece);
        }

        // Whole files are left to a whole search, since they take many builds. Where a guilty set
        // is known already, they would only lead back to it.
        let may_take_files = self.depth == Depth::Whole && self.guilty_attempts().is_empty();
        if reverted.outcome == Outcome::DoesNotBuild && may_take_files {
            return self.isolate(change, Backwards, Widening::ByFiles);
        }
        Ok(reverted)
    }

    /// Tests a change in one direction, and takes off what its companions cause without it. They
    /// are measured only if the test found a cost, and if one of them could hold any of it.
    fn isolate(
        &mut self,
        change: &Change,
        direction: Direction,
        widening: Widening,
    ) -> Result<Verified, Error> {
        let together = self
            .reverter
            .revert(&[change], for_report(direction, widening))?;

        let companions = self.changes_with(&together.with);
        // A change that is thought to do nothing, and yet seems to cost, casts doubt on that label.
        let are_harmless =
            self.may_cost(change) && !companions.iter().any(|other| self.may_cost(other));
        if together.accounts_for() == 0.0 || companions.is_empty() || are_harmless {
            return Ok(together);
        }

        // The companions are never widened, since that could bring the change itself back in.
        let mut theirs = self
            .reverter
            .revert(&companions, for_report(direction, Widening::Never))?;
        // What cannot be taken out without the change can often be put in without it.
        if is_entangled(&theirs) {
            let opposite = if direction == Backwards {
                Forwards
            } else {
                Backwards
            };
            theirs = self
                .reverter
                .revert(&companions, for_report(opposite, Widening::Never))?;
        }

        // Companions that cost nothing on the before side may still cost much beside the rest of
        // the diff. So they are cleared that way only in favour of what the profiles point to.
        if theirs.applied_forwards && direction == Backwards && !self.is_supported(change)? {
            theirs = Verified::unmeasured(Outcome::Inconclusive);
        }
        // New code stops running when its callers are reverted, so their cure does not clear it.
        if theirs.outcome == Outcome::Confirmed && change.old.is_none() && change.new.is_some() {
            theirs = Verified::unmeasured(Outcome::Inconclusive);
        }
        Ok(own_part(together, &theirs))
    }

    /// Tells whether a change ran, and makes a difference to what runs.
    fn may_cost(&self, change: &Change) -> bool {
        change.kind != ChangeKind::Inert && !self.reverter.never_ran(change)
    }

    /// Tells whether the profiles point to a change, given what the reverts have shown so far.
    fn is_supported(&self, change: &Change) -> Result<bool, Error> {
        let leads = self.reverter.suspects(&self.proof.trials)?;
        Ok(leads
            .iter()
            .any(|lead| lead.id == change.id && lead.confidence > Confidence::Low))
    }

    /// Reverts all known causes at once, if there are several whose shares add up to half of the
    /// gap but not to most of it, and notes whether that closes the gap. Shares that were measured
    /// apart add up their errors too, and this shows whether anything is left to find.
    fn try_causes_together(&mut self) -> Result<(), Error> {
        let causes = self.causes();
        if causes.len() > 1 && (Verified::HALF..Verified::MOST).contains(&self.accounted()) {
            let together = self
                .reverter
                .revert(&causes, for_report(Backwards, Widening::ByChanges))?;
            self.is_closed_jointly = together.outcome == Outcome::Confirmed;
        }
        Ok(())
    }
}

/// Returns what a revert says of its suspect alone. `together` is the revert of the suspect with
/// the companions that it needs, and `companions` is the revert of those without the suspect.
pub(super) fn own_part(together: Verified, companions: &Verified) -> Verified {
    match (
        companions.outcome,
        together.estimate().zip(companions.estimate()),
    ) {
        // The companions cost nothing, so the whole share is the suspect's.
        (Outcome::RuledOut, _) => together,
        (Outcome::Confirmed | Outcome::Partial, Some((all, theirs))) => {
            let (share, [low, high]) = all;
            let (their_share, [their_low, their_high]) = theirs;
            // The interval of the difference takes the worst case at each end.
            let own = Verified::measured(
                share - their_share,
                Some([low - their_high, high - their_low]),
            );
            Verified {
                with: together.with,
                applied_forwards: together.applied_forwards,
                ..own
            }
        }
        // Nothing is known of the companions, so the revert speaks only for the whole set.
        _ if together.outcome == Outcome::Confirmed => Verified {
            outcome: Outcome::Narrowed,
            ..together
        },
        _ => Verified {
            outcome: Outcome::Inconclusive,
            ..together
        },
    }
}
