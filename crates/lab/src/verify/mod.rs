//! Proves the cause of a regression by reverting changes, and timing what is left.
//!
//! `search` decides what to revert next, `attempt` makes one revert, and `widen` guesses what a
//! revert that does not build is missing.

mod attempt;
mod search;
mod widen;

use hotdiff_engine::{Analysis, Proof};
use hotdiff_schema::{Report, SearchEnd, Timing, Verdict};

pub(crate) use self::attempt::Attempt;
use self::attempt::LabReverter;
use crate::Error;
use crate::lab::Lab;

impl Lab<'_> {
    /// Searches by reverts for the cause of an analysis's regression, and returns the report with
    /// what they showed. If the regression does not show here, nothing is reverted.
    pub fn prove(&mut self, analysis: &Analysis<'_>) -> Result<Report, Error> {
        self.build_sides()?;
        let timing = match self.earlier_timing(analysis) {
            Some(timing) => timing,
            None => {
                let timing = self.time_sides()?;
                if timing.verdict != Verdict::Regression {
                    return self.conclude(analysis, Proof::new(SearchEnd::NotReproduced(timing)));
                }
                timing
            }
        };

        let mut reverter = LabReverter {
            lab: self,
            analysis,
            timing: &timing,
        };
        let proof = search::search(analysis.changes(), &mut reverter)?;
        self.conclude(analysis, proof)
    }

    /// Returns the timing of an analysis, if that was of the same commits and the same commands.
    fn earlier_timing(&self, analysis: &Analysis<'_>) -> Option<Timing> {
        let experiment = analysis.experiment()?;
        let is_the_same = experiment.built == self.sides && experiment.recipe == self.plan.recipe;
        is_the_same.then(|| experiment.timing.clone())
    }

    /// Makes the final report. From then on there is nothing to resume.
    fn conclude(&self, analysis: &Analysis<'_>, proof: Proof) -> Result<Report, Error> {
        let report = analysis.proven_report(&proof, self.trial_builds)?;
        self.session.finish();
        Ok(report)
    }
}
