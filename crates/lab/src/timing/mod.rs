//! Times builds against each other, in rounds, until the answer is clear or the budget is spent.
//!
//! # Terms
//!
//! - The **sides** are the two builds that are compared, `before` and `after`. The **gap** is how
//!   much more the after side costs.
//! - The **trial** is a third build: the after side with some changes reverted, or a commit between
//!   the sides. It **recovers** the share of the gap that it does not have.
//! - A **round** runs each build once, so that a drifting machine affects them all alike.
//! - The **workload** is the user's command, and its **result** is what it prints and writes. A
//!   trial with another result may be fast only because it skips the work.
//! - A side's **warm-up** is its first run, which no verdict is drawn from.

mod counter;
mod focus;
mod glance;
mod instructions;
mod result;
mod same_code;
mod sides;
mod warm_up;

use std::fs::File;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use hotdiff_delta::{LOOKS, Recovery, TrialRound};
use hotdiff_schema::{Pair, Side, Step, Timing};
use regex::Regex;

pub(crate) use self::counter::Counter;
pub(crate) use self::result::Expected;
use self::result::Facts;
pub(crate) use self::warm_up::WarmUp;
use crate::checkouts::Slot;
use crate::lab::Lab;
use crate::process::{Ending, Usage};
use crate::{Error, harnesses, metrics, workload};

/// A trial is timed for at most this many rounds, or for as many as the sides needed if that is
/// more.
const USUAL_TRIAL_ROUNDS: usize = 30;
/// Growth of this much is beyond what a busy machine does to one run, so it takes fewer runs to
/// study. It is set by hand.
pub(crate) const LARGE_REGRESSION: f64 = 0.7;
/// This many rounds show which parts of a workload's result vary by themselves.
const ROUNDS_TO_LEARN_RESULT: usize = 5;
/// A run is far slower than another if it takes this many times as long, and this much more. Both
/// are set by hand, beyond what a busy machine or a cold start explains.
const FAR_SLOWER_FACTOR: u32 = 4;
const FAR_SLOWER_MARGIN: Duration = Duration::from_secs(3);

/// What became of a trial.
#[derive(Clone)]
pub(crate) enum Trial {
    /// It ran, and was timed beside both sides.
    Measured {
        /// This is `None` if the rounds were too noisy to show the gap between the sides.
        recovery: Option<Recovery>,
        /// Whether it printed and wrote what the sides do.
        keeps_result: bool,
    },
    /// Its build or its workload failed, and printed this.
    Failed { output: String },
    /// It ran far longer than both sides, twice.
    Overran,
}

/// Says when a trial has been timed enough.
#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    /// Tells whether a recovery is known closely enough for the caller.
    pub is_clear: &'a dyn Fn(Recovery) -> bool,
    /// If this is set, a trial that gives another result than the sides needs no more timing.
    pub needs_result: bool,
}

/// One run that ended, or that was stopped for being slow.
struct TimedRun {
    usage: Usage,
    /// A run that was stopped has no output.
    output: Option<File>,
}

impl Lab<'_> {
    /// Builds a commit as the trial, and measures how much of the gap in `timing` it recovers. A
    /// run or two of the trial alone often tell that. Otherwise it is timed in rounds. A build or a
    /// run of the trial that fails is an outcome, and not an error.
    pub fn try_commit(
        &mut self,
        commit: &str,
        timing: &Timing,
        goal: Goal<'_>,
    ) -> Result<Trial, Error> {
        self.trial_builds += 1;
        let glanced = self
            .build_trial(commit)
            .and_then(|()| self.glance(timing, goal));
        match glanced {
            Ok(Some(trial)) => Ok(trial),
            Ok(None) => self.time_trial(timing, goal),
            Err(cause) => Trial::of_failure(cause),
        }
    }

    /// Builds the trial again from a clean checkout, so that nothing of an earlier trial is left in
    /// it, and runs it once to warm the caches. Returns what became of it if that fails, and `None`
    /// if it is ready to be timed. Later trials are built as they were before.
    pub fn rebuild_trial_clean(&mut self, commit: &str) -> Result<Option<Trial>, Error> {
        let usual = std::mem::replace(&mut self.checkouts.builds_clean, true);
        let built = self.build_trial(commit);
        self.checkouts.builds_clean = usual;

        match built.and_then(|()| self.with_one_retry(Self::time_trial_once)) {
            Ok(_) => Ok(None),
            Err(cause) => Trial::of_failure(cause).map(Some),
        }
    }

    /// Builds a commit as the trial. Builds also fail by accident, when a download or a lock does,
    /// so a failure that points at no line of source is tried once more.
    fn build_trial(&mut self, commit: &str) -> Result<(), Error> {
        self.counted_trial = None;
        let build = |lab: &mut Self| {
            lab.unless_stopped(|lab| lab.checkouts.build(Slot::Trial, commit, lab.time_left()))
        };
        match build(self) {
            Err(Error::Failed { failure, .. }) if !points_at_source(&failure.output) => build(self),
            outcome => outcome,
        }
    }

    /// Times the trial that was built last, in rounds with both sides, until the goal is met or the
    /// time or the rounds run out. It is judged by the metric that shows the regression in
    /// `timing`. The after side runs again because the machine's speed may have changed since
    /// then, and so does the before side once its earlier rounds are used up. If the trial fails
    /// twice in a row, that failure is its outcome.
    pub fn time_trial(&mut self, timing: &Timing, goal: Goal<'_>) -> Result<Trial, Error> {
        let key = timing.lead_key();
        if key == Timing::INSTRUCTIONS {
            return self.count_trial();
        }

        let most_rounds = USUAL_TRIAL_ROUNDS.max(timing.rounds());
        let started = Instant::now();
        let mut rounds = Vec::new();
        let mut results = Vec::new();
        loop {
            self.step(Step::Timing {
                round: rounds.len() + 1,
            });
            let mut round = TrialRound::default();
            let known_ratio = self.ratio_of_distant_sides(timing, rounds.len());
            for slot in rotated([Slot::BEFORE, Slot::AFTER, Slot::Trial], rounds.len()) {
                match slot {
                    Slot::BEFORE if known_ratio.is_some() => {}
                    Slot::Side(side) => {
                        let usage = self.with_one_retry(|lab| lab.time_side(side))?;
                        round.sides[side] = metrics::read(key, &usage).ok_or(Error::NotReported)?;
                    }
                    Slot::Trial => match self.read_trial(key) {
                        Ok((reading, facts)) => {
                            round.trial = reading;
                            results.extend(facts);
                        }
                        Err(cause) => return Trial::of_failure(cause),
                    },
                }
            }
            if let Some(ratio) = known_ratio {
                round.sides.before = round.sides.after * ratio;
            }
            rounds.push(round);

            let recovery = Recovery::of(&rounds);
            let keeps_result = result::is_mostly_kept(&self.expected, &results);
            // The time of a trial with another result does not matter. A few rounds are still run,
            // since the sides may turn out to vary in the same way.
            let is_clear = if goal.needs_result && !keeps_result {
                rounds.len() >= ROUNDS_TO_LEARN_RESULT
            } else {
                recovery.is_some_and(goal.is_clear)
            };
            if self.has_timed_enough(rounds.len(), most_rounds, started, is_clear) {
                return Ok(Trial::Measured {
                    recovery,
                    keeps_result,
                });
            }
        }
    }

    /// Returns the before side's reading over the after side's in one of their earlier rounds. A
    /// change in the machine's speed leaves that ratio alone, so it can stand in for a new run of the
    /// before side.
    ///
    /// That is done only for a large regression: the rounds ended when they showed one, so they would
    /// overstate a small one. They must be this session's own, since a saved `timing` may be of another
    /// machine, and does not tell what the before side prints.
    fn ratio_of_distant_sides(&self, timing: &Timing, round: usize) -> Option<f64> {
        let reading = |side: Side| metrics::read(timing.lead_key(), self.runs[side].get(round)?);
        let ratio = reading(Side::Before)? / reading(Side::After)?;

        let has_own_rounds = self.runs.before.len() >= LOOKS[0] && round < timing.rounds();
        (has_own_rounds && timing.lead().change >= LARGE_REGRESSION).then_some(ratio)
    }

    /// Runs one side once, and returns what it used. That is also kept for glances. Its output adds
    /// to what is known of the workload's result, unless the run was stopped at its time limit and
    /// has none.
    fn time_side(&mut self, side: Side) -> Result<Usage, Error> {
        let run = self.run_in(Slot::Side(side), workload::command(&self.checkouts))?;
        if let Some(facts) = self.result_of(&run) {
            self.expected[side].learn(facts);
        }
        self.runs[side].push(run.usage.clone());
        Ok(run.usage)
    }

    /// Runs the trial, and returns its reading of the metric with this key, and its result.
    fn read_trial(&mut self, key: &str) -> Result<(f64, Option<Facts>), Error> {
        let (usage, facts) = self.with_one_retry(Self::time_trial_once)?;
        Ok((metrics::read(key, &usage).ok_or(Error::NotReported)?, facts))
    }

    /// Runs the trial once. Returns what it used, and its result unless it was stopped.
    fn time_trial_once(&mut self) -> Result<(Usage, Option<Facts>), Error> {
        let run = self.run_in(Slot::Trial, workload::command(&self.checkouts))?;
        let facts = self.result_of(&run);
        Ok((run.usage, facts))
    }

    /// Reads what the latest run printed, and the files that it wrote. Gives `None` for a run that
    /// was stopped. Only a warm-up is watched for the files that it writes, so those of the after
    /// side's are read for every build, which also makes the results comparable.
    ///
    /// A harness prints and writes measurements, so its result is only which benchmarks it ran.
    fn result_of(&self, run: &TimedRun) -> Option<Facts> {
        if !run.usage.benchmarks.is_empty() {
            return Some(Facts::of_names(run.usage.benchmarks.keys()));
        }
        let written = &self.warm_ups.after.written;
        Some(Facts::of(
            run.output.as_ref()?,
            &self.checkouts.current(),
            written,
        ))
    }

    /// Runs a command in the checkout of a side or of the trial. Where reaching the time limit only
    /// means "slow", the run counts with what it had used by then, and has no output. Any other
    /// failure is an error that names the checkout.
    fn run_in(&mut self, slot: Slot, command: Command) -> Result<TimedRun, Error> {
        self.checkouts.switch_to(slot)?;
        let limit = self.time_limit(slot);
        match self.unless_stopped(|lab| workload::time(&lab.checkouts, command, limit)) {
            Ok(run) => Ok(TimedRun {
                usage: Usage {
                    benchmarks: harnesses::read_file(&run.output),
                    ..run.usage
                },
                output: Some(run.output),
            }),
            Err(Error::Failed { failure, .. })
                if matches!(failure.ending, Ending::TimedOut(_)) && self.may_stop(slot) =>
            {
                Ok(TimedRun {
                    usage: *failure.usage,
                    output: None,
                })
            }
            Err(cause) => Err(cause.in_slot(slot)),
        }
    }

    /// Does something unless the search must stop, because the user has interrupted it or its time
    /// is up. A command that fails because it was stopped says nothing about its build, so the
    /// reason for stopping takes the place of that failure.
    fn unless_stopped<T>(
        &mut self,
        action: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some(stop) = self.reason_to_stop() {
            return Err(Error::Stopped(stop));
        }
        action(self).map_err(|cause| self.reason_to_stop().map_or(cause, Error::Stopped))
    }

    /// Repeats a run once if it fails. Runs also fail by accident, as when a port is still taken,
    /// and that must not count against a revert.
    fn with_one_retry<T>(
        &mut self,
        action: impl Fn(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        match action(self) {
            Err(Error::Failed { .. }) => action(self),
            outcome => outcome,
        }
    }

    /// Returns how long a run in this checkout may take. A side has the plan's timeout. A trial
    /// that is far slower than the warm-ups of both sides tells nothing more by running on, so it
    /// is stopped then.
    fn time_limit(&self, slot: Slot) -> Duration {
        let Pair { before, after } = self.warm_ups.map(|warm_up| warm_up.usage.wall);
        let usual = match slot {
            // Once the after side is known to reach the timeout, waiting for that tells nothing
            // new. It is enough to see that a run is far slower than the before side.
            Slot::AFTER | Slot::Trial if self.warm_ups.after.was_stopped => before,
            Slot::Trial => before.max(after),
            Slot::Side(_) => return self.plan.timeout,
        };
        (FAR_SLOWER_FACTOR * usual + FAR_SLOWER_MARGIN).min(self.plan.timeout)
    }

    /// Tells whether a run that reaches its time limit in this checkout counts as slow, and not as
    /// broken. Where the experiment allows that, it holds for the after side, and for a trial if
    /// the after side reached the limit too. The before side must end in under half of the timeout,
    /// or reaching that would not show a regression.
    fn may_stop(&self, slot: Slot) -> bool {
        let has_room = 2 * self.warm_ups.before.usage.wall < self.plan.timeout;
        let is_like_after = slot == Slot::Trial && self.warm_ups.after.was_stopped;
        self.may_stop_runs && has_room && (slot == Slot::AFTER || is_like_after)
    }

    /// Decides whether to stop after this many rounds. It stops after the `most` rounds, or once
    /// the plan's budget of time is spent and there are the fewest rounds that allow a verdict. A
    /// clear answer counts only at one of the [`LOOKS`], because stopping at the first round that
    /// looks clear would often stop on luck.
    fn has_timed_enough(
        &self,
        rounds: usize,
        most: usize,
        started: Instant,
        is_clear: bool,
    ) -> bool {
        let is_budget_spent = rounds >= LOOKS[0] && started.elapsed() >= self.plan.budget;
        is_budget_spent || rounds >= most || (is_clear && LOOKS.contains(&rounds))
    }
}

impl Trial {
    /// Takes a failed command or a missing benchmark as the trial's outcome. Any other error ends
    /// the experiment.
    fn of_failure(cause: Error) -> Result<Self, Error> {
        let failure = match cause {
            Error::Failed { failure, .. } => failure,
            Error::NotReported => {
                return Ok(Self::Failed {
                    output: String::new(),
                });
            }
            other => return Err(other),
        };
        Ok(match failure.ending {
            Ending::TimedOut(_) => Self::Overran,
            _ => Self::Failed {
                output: failure.output,
            },
        })
    }
}

/// Returns the order in which the builds run in a round. Each goes first in turn, so that a
/// machine that slowly speeds up or slows down favours none of them.
fn rotated<T, const N: usize>(mut builds: [T; N], round: usize) -> [T; N] {
    builds.rotate_left(round % N);
    builds
}

/// Tells whether a build's output has a place such as `src/a.c:12`, as a compiler's error does.
fn points_at_source(output: &str) -> bool {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\w\.[a-z]{1,4}[:(]\d").expect("a test uses this pattern"));
    PLACE.is_match(output)
}
