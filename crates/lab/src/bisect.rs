//! Finds the first slow commit of a range, and then explains it.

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

/// Follows first parents from the head to the base. The report is that of the first slow commit
/// against the last fast one, or of the two ends if they do not differ.
pub fn bisect(plan: &Plan, ranker: Ranker<'_>, listener: Listener<'_>) -> Result<Report, Error> {
    let recorder = plan.recorder.resolve()?;
    let mut lab = Lab::open(plan, listener)?;
    lab.may_stop_runs = true;

    let line = lab.line_of_commits()?;
    let commits = line.len() - 1;
    lab.note(Note::Bisecting {
        commits,
        builds: commits.max(1).ilog2() + FURTHER_BUILDS,
    });

    lab.build_sides()?;
    let timing = lab.time_sides()?;
    if timing.verdict != Verdict::Regression || commits == 0 {
        let known = Known {
            timing: Some(timing),
            bisection: None,
        };
        return lab.explain(recorder.as_ref(), ranker, known);
    }

    let bounds = narrow(line.len(), |next, left| {
        lab.judge_commit(&line[next], left, &timing)
    })?;
    let between = &line[bounds.last_fast + 1..bounds.first_slow];
    let bisection = Bisection {
        first_slow: lab.describe(&line[bounds.first_slow]),
        undecided: between.iter().map(|hash| lab.describe(hash)).collect(),
        commits,
    };

    lab.sides = Pair {
        before: line[bounds.last_fast].clone(),
        after: line[bounds.first_slow].clone(),
    };
    lab.explain(
        recorder.as_ref(),
        ranker,
        Known {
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
/// the position of a commit, and how many commits could still be the first slow one.
fn narrow(
    length: usize,
    mut judge: impl FnMut(usize, usize) -> Result<CommitSpeed, Error>,
) -> Result<Bounds, Error> {
    let mut last_fast = 0;
    let mut first_slow = length - 1;
    let mut skipped = Vec::new();
    loop {
        let open = (last_fast + 1..first_slow).filter(|position| !skipped.contains(position));
        let middlemost =
            open.min_by_key(|position| (2 * position).abs_diff(last_fast + first_slow));
        let Some(next) = middlemost else {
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

/// Tells whether a commit's whole interval lies nearer to one side than to the other.
fn is_like_one_side(
    Recovery {
        interval: [low, high],
        ..
    }: Recovery,
) -> bool {
    low > Verified::HALF || high < Verified::HALF
}

impl Lab<'_> {
    /// Lists the commits from the before side to the after side, both included.
    fn line_of_commits(&self) -> Result<Vec<String>, Error> {
        let repository = self.checkouts.scratch.repository();
        let Pair { before, after } = &self.sides;
        if !repository.is_ancestor(before, after) {
            return Err(Error::NoLine);
        }
        Ok([
            vec![before.clone()],
            repository.first_parents(before, after)?,
        ]
        .concat())
    }

    /// Builds and times a commit, until it is clear which of the two sides it is like.
    fn judge_commit(
        &mut self,
        hash: &str,
        left: usize,
        timing: &Timing,
    ) -> Result<CommitSpeed, Error> {
        self.step(Step::BuildingCommit { hash, left });

        // A program's result changes in the course of its history, so that is not compared.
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
        narrow(history.len(), speed).unwrap()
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
