//! What goes into a ranking, and what comes out.
//!
//! A revert, or trial, measures the program with one change undone. It settles that change if it
//! shows it to be a cause or rules it out. The other suspects are open.

use hotdiff_change::{Change, ChangeSet};
use hotdiff_delta::{Comparison, Delta};
use hotdiff_schema::{
    Clue, Confidence, Coverage, Evidence, Excerpt, Explanation, Innocence, Judgement, Location,
    ModelIdentity, Outcome, QuotedLine, Reach, Touch, Verified, Warning,
};

use crate::{Parameters, Sources};

/// A regression that the profiles show, and the diff in which to look for its cause.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// The profiles of both sides.
    pub delta: &'a Delta,
    /// The figures behind the verdict on those profiles.
    pub judgement: &'a Judgement,
    /// The totals and the functions of the delta.
    pub comparison: &'a Comparison,
    /// What the program was doing, in the user's words. Only the language model reads it.
    pub workload: Option<&'a str>,
    /// The diff.
    pub changes: &'a ChangeSet,
    /// The rest of the source.
    pub sources: &'a dyn Sources,
    /// The weights and thresholds.
    pub parameters: &'a Parameters,
    /// What reverts have shown so far, by the id of the change. A later entry replaces an earlier.
    pub trials: &'a [(String, Verified)],
    /// Which changes ran, if that was counted. Those that never did are no suspects.
    pub coverage: Option<&'a Coverage>,
    /// What traces say about the regression, if there are any.
    pub clue: Option<&'a Clue>,
    /// Whether hotdiff ran both sides itself, so that they are known to have had the same input.
    pub has_same_input: bool,
    /// The most open suspects to list. Those that a revert has settled are listed besides.
    pub most_suspects: usize,
}

/// The suspects for a regression.
#[derive(Clone, Debug)]
pub struct Ranking {
    /// The open suspects, best first, and then the changes that a revert has settled.
    pub suspects: Vec<RankedChange>,
    /// What speaks for no change of the diff being the cause.
    pub innocence: Innocence,
    /// The changes in functions that ran, suspects or not.
    pub touches: Vec<Touch>,
    /// The language model that scored the suspects, if one did.
    pub model: Option<ModelIdentity>,
    /// That model's repository and revision, if they are known.
    pub model_origin: Option<String>,
    /// Whether any suspect is left that no revert has settled.
    pub has_open_suspects: bool,
    /// What makes the ranking less sure. A warning about the model comes last.
    pub warnings: Vec<Warning>,
}

/// One change of the diff, with the evidence that it caused the regression.
#[derive(Clone, Debug)]
pub struct RankedChange {
    /// The change's id, which is the same in every run on this diff.
    pub id: String,
    /// Where its main part is, which is the part whose cost moved most.
    pub place: Location,
    /// Where all of its parts are.
    pub locations: Vec<Location>,
    /// The function or definition that it changes.
    pub function: Option<String>,
    /// How sure the measurements are. Reverts and the language model have no say in this.
    pub confidence: Confidence,
    /// Why it is a suspect.
    pub explanation: Explanation,
    /// The first lines of its main part.
    pub quote: Vec<QuotedLine>,
    /// Its parts in their surroundings, with the cost of each line.
    pub excerpts: Vec<Excerpt>,
    /// The profiles' names for its function, or for the grown functions that use what it defines.
    pub frames: Vec<String>,
    /// The grown functions that it leads to.
    pub reaches: Vec<Reach>,
    /// The measurements and the score.
    pub evidence: Evidence,
}

impl Case<'_> {
    /// Tells whether a revert has shown that this change is not the cause.
    pub(crate) fn is_ruled_out(&self, change: &Change) -> bool {
        self.latest_trial(change)
            .is_some_and(|trial| trial.outcome == Outcome::RuledOut)
    }

    /// Tells whether this change is known to have run on neither side.
    pub(crate) fn never_ran(&self, change: &Change) -> bool {
        self.coverage
            .is_some_and(|coverage| coverage.never_ran.contains(&change.id))
    }

    /// Tells whether a revert has decided about this change, for it or against it.
    pub(crate) fn is_settled(&self, change: &Change) -> bool {
        let is_a_cause = self
            .latest_trial(change)
            .is_some_and(|trial| trial.accounts_for() > 0.0);
        is_a_cause || self.is_ruled_out(change)
    }

    /// Returns the share of the regression that reverts have left to explain. If they explain
    /// nearly all of it, the rest is too small to measure shares against, so the whole is used.
    pub(crate) fn unexplained_share(&self) -> f64 {
        let changes = self.changes.changes.iter();
        let trials = changes.filter_map(|change| self.latest_trial(change));
        let explained: f64 = trials.map(Verified::accounts_for).sum();
        if explained < Verified::MOST {
            1.0 - explained
        } else {
            1.0
        }
    }

    /// Tells whether the delta was made from the spans of traces, and not from profiles.
    pub(crate) fn has_only_traces(&self) -> bool {
        self.clue.is_some_and(|clue| clue.is_alone)
    }

    fn latest_trial(&self, change: &Change) -> Option<&Verified> {
        let (_, trial) = self.trials.iter().rfind(|(id, _)| *id == change.id)?;
        Some(trial)
    }
}
