//! Proves the cause of a regression by reverting changes, and timing what is left.
//!
//! The cheapest way comes first. Suspects that the profiles support are reverted. If that finds
//! nothing and the range has a history, its commits are bisected, since those build by
//! construction, and the search goes on inside the slow one. What is left is searched by halves.
//!
//! `history` goes through the commits, `search` decides what to revert next, `attempt` makes one
//! revert, and `widen` guesses what a revert that does not build is missing.
//!
//! # Terms
//!
//! - The **sides** are the two commits that are compared, and the **range** is the history between
//!   them. The **gap** is how much slower the after side is.
//! - A **trial** is a build with some changes reverted. It **recovers** some share of the gap, and
//!   a set of changes is **guilty** if its revert recovers most of it.
//! - The **journal** is the session's file of finished measurements. A search that is interrupted
//!   or that starts over takes its answers from there.

mod attempt;
mod history;
mod search;
mod widen;

use std::time::{Duration, Instant};

use hotdiff_engine::{Analysis, InCommit, Proof};
use hotdiff_schema::{Note, Outcome, Report, SearchEnd, Stop, Timing, Verdict};

pub(crate) use self::attempt::Attempt;
use self::attempt::LabReverter;
use self::search::Depth;
use crate::Error;
use crate::lab::{Allowance, Lab};
use crate::process::catch_interrupt;

/// Without `--time-limit`, a search may take this long, or as long as this many clean builds and
/// runs if that is longer. With incremental builds, that is enough for about thirty reverts.
const USUAL_TIME_LIMIT: Duration = Duration::from_secs(240);
const BUILDS_IN_TIME_LIMIT: u32 = 10;

/// What a search works on: the whole range, or one commit of it.
#[derive(Clone, Copy)]
struct Subject<'s, 'a> {
    analysis: &'s Analysis<'a>,
    /// The timing of its two sides, which shows a regression.
    timing: &'s Timing,
}

/// What a search found.
enum Found<'a> {
    /// It searched the changes of the whole range.
    InRange(Box<Proof>),
    /// It found the slow commit, and searched that one's own changes.
    InCommit(Box<InCommit<'a>>),
}

impl Lab<'_> {
    /// Searches for the cause of an analysis's regression, and returns the report with what it
    /// found. The sides are timed first unless the analysis has their timing, and if they then show
    /// no regression, nothing is reverted. There is a report however the search ends, once the two
    /// sides have been built and timed.
    pub fn prove(&mut self, analysis: &Analysis<'_>) -> Result<Report, Error> {
        self.build_sides()?;
        let timing = match self.earlier_timing(analysis) {
            Some(timing) => timing,
            None => {
                let timing = self.time_sides()?;
                if timing.verdict != Verdict::Regression {
                    self.session.finish();
                    let proof = Proof::new(SearchEnd::NotReproduced(timing));
                    // No trial has been built.
                    return Ok(analysis.proven_report(&proof, 0)?);
                }
                timing
            }
        };

        self.focus_on_lead(&timing);
        self.start_the_clock();
        let found = self.find_cause(Subject {
            analysis,
            timing: &timing,
        });
        let (report, end) = match &found {
            Found::InRange(proof) => (
                analysis.proven_report(proof, self.trial_builds)?,
                &proof.end,
            ),
            Found::InCommit(inner) => (
                analysis.report_of_commit(inner, self.trial_builds)?,
                &inner.proof.end,
            ),
        };

        // The journal of a search that was stopped lets the same command go on with it.
        if !matches!(end, SearchEnd::Stopped(_)) {
            self.session.finish();
        }
        Ok(report)
    }

    /// Returns the timing of an analysis, if that was of the same commits and the same commands. It
    /// then still holds, and the sides need not be timed again.
    fn earlier_timing(&self, analysis: &Analysis<'_>) -> Option<Timing> {
        let experiment = analysis.experiment()?;
        let is_the_same =
            experiment.built == self.sides && experiment.recipe == self.checkouts.recipe;
        is_the_same.then(|| experiment.timing.clone())
    }

    /// Begins the search's time limit, which is the plan's or else grows with what a trial costs.
    /// From now on, Ctrl-C stops the search and not hotdiff, so that what was found is reported.
    fn start_the_clock(&mut self) {
        let one_trial = self.longest_build + self.warm_ups.after.usage.wall;
        let usual = USUAL_TIME_LIMIT.max(BUILDS_IN_TIME_LIMIT * one_trial);
        let limit = self.plan.time_limit.unwrap_or(usual);

        self.allowance = Some(Allowance {
            began: Instant::now(),
            limit,
        });
        self.checkouts.builds_clean = self.session.journal.builds_clean;
        catch_interrupt();
        self.note(Note::SearchBegins { limit });
    }

    /// Reverts the likely suspects, and goes on through the history if they are not the cause. A
    /// range with nothing to bisect is searched whole at once. Each later step starts over with the
    /// results in the journal, so no revert is made twice.
    fn find_cause<'a>(&mut self, range: Subject<'_, 'a>) -> Found<'a> {
        let Some(line) = self.line_to_bisect() else {
            return Found::InRange(Box::new(self.search(range, Depth::Whole)));
        };

        let by_suspects = self.search(range, Depth::LikelySuspects);
        if matches!(by_suspects.end, SearchEnd::Closed | SearchEnd::Stopped(_)) {
            return Found::InRange(Box::new(by_suspects));
        }
        self.search_history(range, &line, by_suspects)
    }

    /// Searches the changes of the analysis of the present sides. If incremental builds seem to
    /// overlook changes, it starts over once with clean ones. An error does not lose what was
    /// found, and becomes the proof's reason for ending.
    fn search(&mut self, subject: Subject<'_, '_>, depth: Depth) -> Proof {
        let began_clean = self.checkouts.builds_clean;
        let mut reverter = LabReverter { lab: self, subject };
        let (proof, outcome) = search::search(subject.analysis.changes(), &mut reverter, depth);
        if let Err(cause) = outcome {
            return Proof {
                end: self.end_for(cause),
                ..proof
            };
        }

        if began_clean || depth != Depth::Whole || proof.end == SearchEnd::Closed {
            return proof;
        }

        // The sides differ in nothing but the diff, so a search that rules out its last change has
        // been misled, by noise or by the build.
        let last_outcome = proof.trials.last().map(|(_, verified)| verified.outcome);
        let is_misled = proof.end == SearchEnd::Innocent
            || (proof.end == SearchEnd::Unclear && last_outcome == Some(Outcome::RuledOut));
        // If builds have become clean during the search, it has caught one overlooking a change.
        if !is_misled && !self.checkouts.builds_clean {
            return proof;
        }

        self.distrust_incremental_builds();
        let again = self.search(subject, depth);
        // A guilty set has been measured on a build that can be trusted, so it still holds. It is
        // only needed if the second search has found neither the causes nor a set of its own.
        let is_closed = again.end == SearchEnd::Closed;
        Proof {
            guilty_set: again.guilty_set.or(proof.guilty_set.filter(|_| !is_closed)),
            ..again
        }
    }

    /// Builds all further trials clean, and forgets what the earlier ones showed, since their
    /// builds may have overlooked a revert. It does nothing if trials are built clean already.
    fn distrust_incremental_builds(&mut self) {
        if !std::mem::replace(&mut self.checkouts.builds_clean, true) {
            self.session.journal.builds_clean = true;
            self.session.journal.attempts.clear();
            self.note(Note::BuildingClean);
        }
    }

    /// Says how an error ended the search. Ctrl-C also reaches git, and then shows as its failure,
    /// so an interruption or the time limit is reported in place of the error that came with it.
    fn end_for(&self, cause: Error) -> SearchEnd {
        SearchEnd::Stopped(match cause {
            Error::Stopped(stop) => stop,
            other => self.reason_to_stop().unwrap_or(Stop::Failed {
                text: other.to_string(),
            }),
        })
    }
}
