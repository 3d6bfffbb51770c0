//! Finds the first slow commit of a range, and then explains it.
//!
//! The sides are the two commits that are compared: a fast one, `before`, and a slow one, `after`.
//! A line is the before side, followed by the commits that lead to the after side by first parents.
//! A commit is judged by the share of the sides' difference in time that it recovers, which is 1 if
//! it is as fast as the before side and 0 if it is as slow as the after side.

use hotdiff_delta::Recovery;
use hotdiff_engine::Ranker;
use hotdiff_schema::{
    Bisection, Commit, CommitSpeed, Note, Pair, Report, Step, Timing, Verdict, Verified,
};

use crate::lab::Lab;
use crate::run::Known;
use crate::timing::{Goal, Trial};
use crate::{Error, Listener, Plan};

/// Beyond its halvings, a bisection builds about this often: twice for the last two commits, and
/// once because the logarithm is rounded down.
const FURTHER_BUILDS: u32 = 3;

/// Bisects the commits from the plan's base to its head, and reports on the first slow commit
/// against the last fast one. If the head is not shown to be slower than the base, the report is on
/// those two. It fails if the base is no ancestor of the head.
pub fn bisect(plan: &Plan, ranker: Ranker<'_>, listener: Listener<'_>) -> Result<Report, Error> {
    plan.recorder.check()?;
    let mut lab = Lab::open(plan, listener)?;
    // The head may be so slow that it never ends. A bisection only asks whether a commit is fast or
    // slow, so a run that is stopped at its time limit can count as slow.
    lab.may_stop_runs = true;

    let Pair { before, after } = &lab.sides;
    if !lab
        .checkouts
        .scratch
        .repository()
        .is_ancestor(before, after)
    {
        return Err(Error::NoLine);
    }
    let line = lab.line_of_commits()?;

    lab.build_sides()?;
    let timing = lab.time_sides()?;
    // The line includes the base, so with fewer than two entries there is no commit to blame.
    if timing.verdict != Verdict::Regression || line.len() < 2 {
        let known = Known {
            timing: Some(timing),
            bisection: None,
        };
        return lab.explain(ranker, known);
    }

    // Nothing has been profiled yet, so no commit is suspected.
    let (sides, bisection) = lab.find_slow_commit(&line, None, &timing)?;
    lab.sides = sides;
    lab.explain(
        ranker,
        Known {
            // The timing above is of the base and the head, so the new sides need their own.
            timing: None,
            bisection: Some(bisection),
        },
    )
}

/// Positions in a line of commits. Any commit between them could not be judged.
#[derive(Debug, PartialEq)]
struct Bounds {
    last_fast: usize,
    first_slow: usize,
}

/// Bisects a line of `length` commits whose first is fast and whose last is slow. `judge` is given
/// the position of a commit, and how many commits could still be the first slow one. A `suspected`
/// commit and its parent are tried first, which takes two builds in all if the suspicion is right.
/// A commit that cannot be judged is skipped, and the search ends when only such commits lie
/// between the bounds.
fn narrow(
    length: usize,
    suspected: Option<usize>,
    mut judge: impl FnMut(usize, usize) -> Result<CommitSpeed, Error>,
) -> Result<Bounds, Error> {
    let mut last_fast = 0;
    let mut first_slow = length - 1;
    let mut skipped = Vec::new();
    loop {
        let mut open = (last_fast + 1..first_slow).filter(|position| !skipped.contains(position));
        // The position is doubled so that the middle of the bounds need not be rounded.
        let middlemost = open
            .clone()
            .min_by_key(|position| (2 * position).abs_diff(last_fast + first_slow));
        let hinted =
            open.find(|position| [Some(*position), Some(position + 1)].contains(&suspected));
        let Some(next) = hinted.or(middlemost) else {
            return Ok(Bounds {
                last_fast,
                first_slow,
            });
        };

        match judge(next, first_slow - last_fast)? {
            CommitSpeed::Fast => last_fast = next,
            CommitSpeed::Slow | CommitSpeed::FarSlower => first_slow = next,
            CommitSpeed::Unclear | CommitSpeed::Broken => skipped.push(next),
        }
    }
}

/// Tells whether a commit is clearly fast or clearly slow: the whole interval of its share lies on
/// one side of the midpoint between the two sides.
fn is_like_one_side(
    Recovery {
        interval: [low, high],
        ..
    }: Recovery,
) -> bool {
    low > Verified::HALF || high < Verified::HALF
}

impl Lab<'_> {
    /// Lists the before side, and then the commits that lead to the after side by first parents.
    pub(crate) fn line_of_commits(&self) -> Result<Vec<String>, Error> {
        let Pair { before, after } = &self.sides;
        let commits = self
            .checkouts
            .scratch
            .repository()
            .first_parents(before, after)?;
        Ok([vec![before.clone()], commits].concat())
    }

    /// Bisects a line of at least two commits. Returns the last fast one with the first slow one,
    /// and what a report says about them. `suspected` is the hash of a commit to try first, and
    /// `timing` is that of the two sides, against which each commit is judged.
    pub(crate) fn find_slow_commit(
        &mut self,
        line: &[String],
        suspected: Option<&str>,
        timing: &Timing,
    ) -> Result<(Pair<String>, Bisection), Error> {
        // The line's first entry is the before side, which cannot be to blame.
        let commits = line.len() - 1;
        self.note(Note::Bisecting {
            commits,
            builds: commits.ilog2() + FURTHER_BUILDS,
        });

        let suspected = line
            .iter()
            .position(|hash| Some(hash.as_str()) == suspected);
        let Bounds {
            last_fast,
            first_slow,
        } = narrow(line.len(), suspected, |next, left| {
            self.judge_commit(&line[next], left, timing)
        })?;

        let bisection = Bisection {
            first_slow: self.describe(&line[first_slow]),
            undecided: line[last_fast + 1..first_slow]
                .iter()
                .map(|hash| self.describe(hash))
                .collect(),
            commits,
        };
        Ok((
            Pair {
                before: line[last_fast].clone(),
                after: line[first_slow].clone(),
            },
            bisection,
        ))
    }

    /// Bisects a line of commits, and then the branch that the slow one merges, if it is a merge,
    /// since one commit of a branch has fewer changes to search. A branch is entered only if it
    /// starts fast and ends slow, which bisecting needs. Returns the last fast commit with the
    /// first slow one, and what a report says about them.
    pub(crate) fn find_slow_commit_in_branches(
        &mut self,
        line: &[String],
        suspected: Option<&str>,
        timing: &Timing,
    ) -> Result<(Pair<String>, Bisection), Error> {
        let (sides, bisection) = self.find_slow_commit(line, suspected, timing)?;

        let branch = self
            .checkouts
            .scratch
            .repository()
            .merged_branch(&sides.after);
        // A branch needs two commits after its fork, or it is no narrower than the merge itself.
        if let [fork, _, .., tip] = &branch[..]
            && matches!(
                self.judge_commit(tip, branch.len(), timing)?,
                CommitSpeed::Slow | CommitSpeed::FarSlower
            )
            && self.judge_commit(fork, branch.len(), timing)? == CommitSpeed::Fast
        {
            let (sides, in_branch) =
                self.find_slow_commit_in_branches(&branch, suspected, timing)?;
            return Ok((
                sides,
                Bisection {
                    commits: bisection.commits + in_branch.commits,
                    ..in_branch
                },
            ));
        }
        Ok((sides, bisection))
    }

    /// Builds and times a commit, until it is clear which of the two sides it is like or the rounds
    /// run out. The answer is saved in the session's journal, so no commit is built twice. `left`
    /// is how many commits could still be the first slow one, and is only shown to the user.
    fn judge_commit(
        &mut self,
        hash: &str,
        left: usize,
        timing: &Timing,
    ) -> Result<CommitSpeed, Error> {
        if let Some(known) = self.session.journal.commits.get(hash) {
            return Ok(*known);
        }
        self.step(Step::BuildingCommit { hash, left });

        // What a program prints and writes changes in the course of its history, so that is not
        // compared.
        let goal = Goal {
            is_clear: &is_like_one_side,
            needs_result: false,
        };
        let speed = match self.try_commit(hash, timing, goal)? {
            Trial::Measured {
                recovery: Some(recovery),
                ..
            } if is_like_one_side(recovery) => {
                if recovery.share > Verified::HALF {
                    CommitSpeed::Fast
                } else {
                    CommitSpeed::Slow
                }
            }
            Trial::Measured { .. } => CommitSpeed::Unclear,
            Trial::Overran => CommitSpeed::FarSlower,
            Trial::Failed { .. } => CommitSpeed::Broken,
        };

        self.note(Note::CommitJudged { hash, speed });
        self.session.journal.commits.insert(hash.to_owned(), speed);
        self.session.save()?;
        Ok(speed)
    }

    /// Looks up a commit's author and subject. If git cannot tell them, the hash alone will do.
    fn describe(&self, hash: &str) -> Commit {
        let found = self.checkouts.scratch.repository().commit(hash);
        found.unwrap_or_else(|| Commit {
            hash: hash.to_owned(),
            ..Commit::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bisects a history such as `ff?ss`, whose commits are fast, broken or slow.
    fn bisected(history: &str) -> Bounds {
        let speed = |position: usize, _| {
            Ok(match &history[position..=position] {
                "f" => CommitSpeed::Fast,
                "s" => CommitSpeed::Slow,
                _ => CommitSpeed::Broken,
            })
        };
        narrow(history.len(), None, speed).unwrap()
    }

    #[test]
    fn a_commit_that_is_rightly_suspected_takes_two_builds() {
        let mut built = Vec::new();
        let speed = |position, _| {
            built.push(position);
            Ok(if position < 90 {
                CommitSpeed::Fast
            } else {
                CommitSpeed::Slow
            })
        };

        assert_eq!(narrow(100, Some(90), speed).unwrap().first_slow, 90);
        assert_eq!(built, [89, 90]);
    }

    #[test]
    fn a_broken_commit_is_stepped_around() {
        assert_eq!(
            bisected("ffs?sss"),
            Bounds {
                last_fast: 1,
                first_slow: 2
            }
        );
    }

    #[test]
    fn broken_commits_just_before_the_slow_one_stay_undecided() {
        assert_eq!(
            bisected("ff??ss"),
            Bounds {
                last_fast: 1,
                first_slow: 4
            }
        );
    }
}
