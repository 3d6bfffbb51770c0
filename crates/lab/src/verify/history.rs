//! Searches a range through its history: it finds the slow commit, searches that commit's own
//! changes, and makes sure that what it finds there is what is slow at the end of the range too.

use hotdiff_engine::{InCommit, Proof};
use hotdiff_schema::{Bisection, Note, Outcome, Pair, Timing, Verdict, Verified};

use super::attempt::{Direction, LabReverter, Method, Purpose};
use super::search::{Depth, Reverter};
use super::widen::Widening;
use super::{Found, Subject};
use crate::Error;
use crate::lab::Lab;
use crate::run::Known;

/// A range of fewer commits than this has nothing to bisect.
const FEWEST_COMMITS: usize = 2;

impl Lab<'_> {
    /// Lists the before side and the commits that lead from it to the after side, if they can be
    /// bisected. They cannot if the before side has commits that the after side lacks, since those
    /// may be why it is faster.
    pub(super) fn line_to_bisect(&self) -> Option<Vec<String>> {
        let Pair { before, after } = &self.sides;
        let is_straight = self
            .checkouts
            .scratch
            .repository()
            .is_ancestor(before, after);
        let line = self.line_of_commits().ok()?;
        (is_straight && line[1..].len() >= FEWEST_COMMITS).then_some(line)
    }

    /// Searches the slow commit of a `line`, or the whole range if the history does not lead to the
    /// cause. `so_far` is what the reverts of the likely suspects have shown.
    pub(super) fn search_history<'a>(
        &mut self,
        range: Subject<'_, 'a>,
        line: &[String],
        so_far: Proof,
    ) -> Found<'a> {
        let ends = self.sides.clone();
        let mut bisection = None;
        let found = self
            .search_slow_commit(range, line, &mut bisection)
            .and_then(|inner| match inner {
                Some(inner) => self.checked_on_range(inner, range, &ends, &so_far),
                None => Ok(None),
            });

        match found {
            Ok(Some(inner)) => return Found::InCommit(Box::new(inner)),
            // An old commit can fail in ways that the two sides do not, so only a stop ends here.
            Err(cause) if self.reason_to_stop().is_some() => {
                return Found::InRange(Box::new(Proof {
                    end: self.end_for(cause),
                    bisection,
                    ..so_far
                }));
            }
            Ok(None) | Err(_) => self.sides = ends,
        }
        Found::InRange(Box::new(match self.build_sides() {
            Ok(()) => self.search(range, Depth::Whole),
            Err(cause) => Proof {
                end: self.end_for(cause),
                ..so_far
            },
        }))
    }

    /// Finds the slow commit, makes it and the last fast one the sides, and searches its changes.
    /// Gives `None` if it holds too little of the regression, as when the cost crept in over many
    /// commits. `bisection` is filled in as soon as it is known, to be reported after a stop too.
    fn search_slow_commit<'a>(
        &mut self,
        range: Subject<'_, 'a>,
        line: &[String],
        bisection: &mut Option<Bisection>,
    ) -> Result<Option<InCommit<'a>>, Error> {
        let (sides, found) = self.find_slow_commit_in_branches(
            line,
            range.analysis.suspected_commit(),
            range.timing,
        )?;
        // hotdiff's own commit of the uncommitted changes would mean nothing to the user.
        let is_uncommitted = self.plan.head.is_none()
            && line.last() == Some(&sides.after)
            && !hotdiff_git::Repository::isolated(&self.plan.repo).has(&sides.after);
        *bisection = Some(found).filter(|_| !is_uncommitted);
        self.sides = sides;

        let analysis = self.analyse(range.analysis.ranker(), Known::default())?;
        let timing = analysis
            .experiment()
            .map(|experiment| experiment.timing.clone());
        let Some((share, timing)) =
            timing.and_then(|timing| Some((share_of_range(&timing, range.timing)?, timing)))
        else {
            return Ok(None);
        };

        if let Some(found) = bisection {
            self.note(Note::SearchingCommit {
                hash: &found.first_slow.hash,
                changes: analysis.changes().changes.len(),
            });
        }
        let commit = Subject {
            analysis: &analysis,
            timing: &timing,
        };
        let proof = Proof {
            bisection: bisection.clone(),
            ..self.search(commit, Depth::Whole)
        };
        Ok(Some(InCommit {
            analysis,
            proof,
            share,
            is_checked: false,
        }))
    }

    /// Checks that the causes of a commit's regression still matter at the end of the range, whose
    /// sides are `ends`. A later commit may have made them cheap, and another have been the real
    /// regression. Gives `None` if that is so.
    ///
    /// It is enough that the same function grew, and about as much. Otherwise the causes are
    /// reverted there too. That also corrects their share, which so far rests on two timings at
    /// different times.
    fn checked_on_range<'a>(
        &mut self,
        inner: InCommit<'a>,
        range: Subject<'_, 'a>,
        ends: &Pair<String>,
        so_far: &Proof,
    ) -> Result<Option<InCommit<'a>>, Error> {
        let causes = range.analysis.causes_found_in(&inner)?;
        let is_ruled_out = so_far.trials.iter().any(|(id, verified)| {
            verified.outcome == Outcome::RuledOut && causes.iter().any(|cause| cause.id == *id)
        });
        let is_alike = self.sides.after == ends.after || range.analysis.grew_like(&inner.analysis);
        let holds_all = inner.share >= 1.0;
        if causes.is_empty() || (is_alike && holds_all && !is_ruled_out) {
            return Ok(Some(InCommit {
                is_checked: true,
                ..inner
            }));
        }

        self.sides = ends.clone();
        let purpose = if holds_all {
            Purpose::Steer(Verified::LITTLE)
        } else {
            Purpose::Report
        };
        let method = Method {
            direction: Direction::Backwards,
            widening: Widening::ByChanges,
            purpose,
        };
        let reverted = self.build_sides().and_then(|()| {
            LabReverter {
                lab: self,
                subject: range,
            }
            .revert(&causes, method)
        });

        // A revert that fails or is stopped leaves the causes unchecked.
        Ok(match reverted.map(|verified| verified.outcome) {
            Ok(Outcome::RuledOut) => None,
            Ok(Outcome::Confirmed) => Some(InCommit {
                is_checked: true,
                share: 1.0,
                ..inner
            }),
            Ok(Outcome::Partial) => Some(InCommit {
                is_checked: true,
                ..inner
            }),
            _ => Some(InCommit {
                is_checked: is_alike && !is_ruled_out,
                ..inner
            }),
        })
    }
}

/// Returns the share of a range's regression that one commit's makes up, or `None` if that is too
/// small for the commit to be the cause. Relative changes are compared, because the machine's speed
/// is not the same for both timings.
fn share_of_range(commit: &Timing, range: &Timing) -> Option<f64> {
    let (own, whole) = (commit.metrics.get(range.lead_key())?, range.lead());
    // Slowdowns multiply over the commits of a range, so their logarithms add up.
    let is_main_step = own.change.ln_1p() >= Verified::HALF * whole.change.ln_1p();
    // A commit that may well hold most of the regression is taken to hold all of it.
    let may_hold_most = own.interval[1] >= Verified::MOST * whole.change;

    let share = if may_hold_most {
        1.0
    } else {
        own.change / whole.change
    };
    (commit.verdict == Verdict::Regression && is_main_step).then_some(share)
}
