//! Finds the first slow commit, and then explains it.

use hotdiff_change::Repository;
use hotdiff_delta::Recovery;
use hotdiff_schema::{Bisection, Commit, Doubt, Pair, Report, Timing, Verdict};

use crate::lab::Lab;
use crate::rounds::{Goal, Trial};
use crate::{Error, Plan, Progress, Ranker};

/// A commit is slow if it has more than half of the regression.
const HALF: f64 = 0.5;

/// Follows first parents from the head to the base. The report is that of the first slow commit
/// against the last fast one, or of the two ends if they do not differ.
pub fn bisect(
    plan: &Plan,
    ranker: Ranker<'_>,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Report, Error> {
    let recorder = plan.recorder.working()?;
    let mut lab = Lab::open(plan, ranker, progress)?;
    lab.may_stop_runs = true;
    let (git, Pair { before, after }) = (lab.bench.pool.git(), &lab.sides);
    git.run(&["merge-base", "--is-ancestor", before, after])
        .map_err(|_| Error::NoLine)?;
    let listed = git.run(&[
        "rev-list",
        "--first-parent",
        "--reverse",
        &format!("{before}..{after}"),
    ])?;
    let line: Vec<_> = std::iter::once(before.as_str())
        .chain(listed.lines())
        .map(str::to_owned)
        .collect();
    let commits = line.len() - 1;
    lab.note(&format!(
        "Bisecting {commits} commit(s) takes about {} more builds, each with its runs.",
        commits.max(1).ilog2() + 3
    ));

    lab.build_sides()?;
    let timing = lab.time_sides()?;
    if timing.verdict != Verdict::Regression || commits == 0 {
        lab.timing = Some(timing);
        return lab.explain(&recorder);
    }
    let (fast, slow) = narrow(&mut lab, &line, &timing)?;
    let repository = Repository::open(&lab.bench.pool.path)?;
    let commit = |hash: &String| {
        let [hash, author, subject] = repository
            .describe(hash)
            .unwrap_or_else(|| [hash.clone(), String::new(), String::new()]);
        Commit {
            hash,
            author,
            subject,
        }
    };
    let bisection = Bisection::new(
        commit(&line[slow]),
        line[fast + 1..slow].iter().map(commit).collect(),
        commits,
    );
    lab.sides = Pair {
        before: line[fast].clone(),
        after: line[slow].clone(),
    };
    let mut report = lab.explain(&recorder)?;
    if report.verdict == Verdict::Regression {
        report
            .experiment
            .iter_mut()
            .for_each(|it| it.bisection = Some(bisection.clone()));
    } else {
        // The two ends do differ, so this is no pass.
        hotdiff_engine::add_doubt(&mut report, Doubt::NoSlowCommit);
        report
            .warnings
            .push(format!("bisection ended at commit {:.12}", line[slow]));
    }
    Ok(report)
}

/// The positions of the last commit known to be fast, and of the first known to be slow.
fn narrow(lab: &mut Lab<'_>, line: &[String], timing: &Timing) -> Result<(usize, usize), Error> {
    let (mut fast, mut slow, mut skipped) = (0, line.len() - 1, Vec::new());
    while let Some(next) = (fast + 1..slow)
        .filter(|at| !skipped.contains(at))
        .min_by_key(|at| (2 * at).abs_diff(fast + slow))
    {
        lab.step(&format!(
            "building {:.12}, with {} commit(s) left",
            line[next],
            slow - fast
        ));
        // Results change in the course of a history, so they are not compared.
        let is_clear = |it: Recovery| it.interval[0] > HALF || it.interval[1] < HALF;
        let goal = Goal {
            is_clear: &is_clear,
            needs_result: false,
        };
        let finding = match lab.try_commit(&line[next], timing, goal)? {
            Trial::Measured {
                recovery: Some(it), ..
            } if is_clear(it) && it.share > HALF => {
                fast = next;
                "is fast"
            }
            Trial::Measured {
                recovery: Some(it), ..
            } if is_clear(it) => {
                slow = next;
                "is slow"
            }
            Trial::Overran => {
                slow = next;
                "is far slower than both ends"
            }
            Trial::Measured { .. } => {
                skipped.push(next);
                "is skipped: it is like neither end, or the runs vary too much"
            }
            Trial::Failed(_) => {
                skipped.push(next);
                "is skipped: it does not build or run"
            }
        };
        lab.note(&format!("{:.12} {finding}.", line[next]));
    }
    Ok((fast, slow))
}
