//! Times builds against each other, in rounds, until the answer is clear or the budget is spent.

use std::fs::File;
use std::process::Command;
use std::time::{Duration, Instant};

use hotdiff_delta::{LOOKS, Recovery};
use hotdiff_schema::{Pair, Timed, Timing, Verdict};

use crate::bench::Slot;
use crate::lab::Lab;
use crate::process::children_cpu;
use crate::result::{self, Facts};
use crate::workload::{self, Took};
use crate::{Ending, Error};

/// Starting a process varies by about this many nanoseconds, and clocks tick no finer on some systems.
const LEAST_GROWTH: f64 = 2e6;
/// A third build is timed for at most this many rounds, or for as many as the sides needed.
const USUAL_TRIAL_ROUNDS: usize = 30;
/// This many rounds show which parts of a result vary by themselves.
const ROUNDS_TO_LEARN: usize = 5;
/// A run is far slower than another if it takes this many times as long, and this much more.
const FAR_SLOWER: (f64, Duration) = (4.0, Duration::from_secs(3));

/// What became of a third build, beside the two sides.
pub(crate) enum Trial {
    Measured {
        /// `None` if the rounds were too noisy to show the gap between the sides.
        recovery: Option<Recovery>,
        keeps_result: bool,
    },
    /// The build or the workload failed twice, and printed this.
    Failed(String),
    /// It ran far longer than both sides, twice.
    Overran,
}

/// When a third build has been timed enough.
#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    pub is_clear: &'a dyn Fn(Recovery) -> bool,
    /// Whether a build that gives another result needs no more timing.
    pub needs_result: bool,
}

impl Lab<'_> {
    /// Both sides must be built.
    pub fn time_sides(&mut self) -> Result<Timing, Error> {
        let (started, mut rounds) = (Instant::now(), Vec::new());
        loop {
            let mut round = [Took::default(); 2];
            for (at, slot) in self.next_round([Slot::Base, Slot::Head], rounds.len()) {
                (round[at], _) = self.time_once(slot)?;
            }
            rounds.push(round);

            let (wall, cpu) = clocks(&rounds, self.plan.threshold);
            let measurements = [wall.measurement(), cpu.measurement()];
            let is_clear = Verdict::decide(&measurements, &[]) != Verdict::Inconclusive;
            if self.is_over(rounds.len(), LOOKS[LOOKS.len() - 1], started, is_clear) {
                let doubts = self.doubts_about_sides(&wall, &cpu);
                let verdict = Verdict::decide(&measurements, &doubts);
                return Ok(Timing {
                    verdict,
                    doubts,
                    wall,
                    cpu,
                });
            }
        }
    }

    /// Builds a commit, and measures how much of the gap between the sides it closes.
    pub fn try_commit(
        &mut self,
        commit: &str,
        timing: &Timing,
        goal: Goal<'_>,
    ) -> Result<Trial, Error> {
        self.builds += 1;
        // Builds fail by accident too, when a download or a lock does.
        if self.bench.build(Slot::Trial, commit)?.is_err()
            && let Err(failure) = self.bench.build(Slot::Trial, commit)?
        {
            return Ok(Trial::Failed(failure.output));
        }
        match self.time_or_retry(Slot::Trial) {
            Ok(_) => self.time_trial(timing, goal),
            Err(cause) => as_trial(cause),
        }
    }

    /// Measures the build of the last [`Self::try_commit`] in rounds of its own.
    pub fn time_trial(&mut self, timing: &Timing, goal: Goal<'_>) -> Result<Trial, Error> {
        let most_rounds = USUAL_TRIAL_ROUNDS.max(timing.wall.runs.before.len());
        let (started, mut rounds, mut results) = (Instant::now(), Vec::new(), Vec::new());
        loop {
            let mut round = [0.0; 3];
            for (at, slot) in self.next_round([Slot::Base, Slot::Head, Slot::Trial], rounds.len()) {
                let (took, facts) = match self.time_or_retry(slot) {
                    Err(cause) if slot == Slot::Trial => return as_trial(cause),
                    run => run?,
                };
                round[at] = if timing.is_waiting() {
                    took.wall
                } else {
                    took.cpu
                };
                results.extend(facts);
            }
            rounds.push(round);

            let recovery = Recovery::of(&rounds);
            let kept = results
                .iter()
                .filter(|facts| result::is_kept(&self.expected, facts))
                .count();
            let keeps_result = 2 * kept >= results.len();
            let is_clear = if goal.needs_result && !keeps_result {
                rounds.len() >= ROUNDS_TO_LEARN
            } else {
                recovery.is_some_and(goal.is_clear)
            };
            if self.is_over(rounds.len(), most_rounds, started, is_clear) {
                return Ok(Trial::Measured {
                    recovery,
                    keeps_result,
                });
            }
        }
    }

    /// Runs a command in a slot's tree. A run that was stopped counts with the time that it had
    /// taken by then, and has no output.
    pub fn time_or_stop(
        &mut self,
        slot: Slot,
        command: Command,
    ) -> Result<(Took, Option<File>), Error> {
        self.bench.activate(slot)?;
        let cpu_before = children_cpu();
        match workload::time(&self.bench, command, self.time_limit(slot)) {
            Ok(run) => Ok((run.took, Some(run.output))),
            Err(Error::Failed {
                how: Ending::TimedOut(limit),
                ..
            }) if self.may_stop(slot) => Ok((Took::since(cpu_before, limit), None)),
            Err(cause) => Err(cause.on(slot.name())),
        }
    }

    /// What a side gives is learnt. What the trial gives is returned.
    fn time_once(&mut self, slot: Slot) -> Result<(Took, Option<Facts>), Error> {
        let (took, output) = self.time_or_stop(slot, workload::command(&self.bench))?;
        let (tree, written) = (self.bench.tree(), &self.warm_ups.after.written);
        let facts = output.map(|output| Facts::of(&output, &tree, written));
        match (slot, facts) {
            (Slot::Base, Some(facts)) => self.expected.before.learn(facts),
            (Slot::Head, Some(facts)) => self.expected.after.learn(facts),
            (_, facts) => return Ok((took, facts)),
        }
        Ok((took, None))
    }

    fn time_or_retry(&mut self, slot: Slot) -> Result<(Took, Option<Facts>), Error> {
        match self.time_once(slot) {
            Err(Error::Failed { .. }) => self.time_once(slot),
            run => run,
        }
    }

    fn time_limit(&self, slot: Slot) -> Duration {
        let Pair { before, after } = self.warm_ups.map(|it| it.took.wall);
        let reference = match slot {
            // Once the after side is known to reach the limit, waiting for that tells nothing new.
            Slot::Head | Slot::Trial if self.warm_ups.after.was_stopped => before,
            Slot::Trial => before.max(after),
            Slot::Base | Slot::Head => return self.plan.timeout,
        };
        let (factor, margin) = FAR_SLOWER;
        (Duration::from_nanos((factor * reference) as u64) + margin).min(self.plan.timeout)
    }

    /// A stopped run says that it is slower only if the before side ends well within the limit.
    fn may_stop(&self, slot: Slot) -> bool {
        let has_room = 2.0 * self.warm_ups.before.took.wall < self.plan.timeout.as_nanos() as f64;
        let is_like_after = slot == Slot::Trial && self.warm_ups.after.was_stopped;
        self.may_stop_runs && has_room && (slot == Slot::Head || is_like_after)
    }

    /// Each slot with its position. The order changes with every round, so that a drifting machine
    /// favours no build.
    fn next_round<const N: usize>(&self, slots: [Slot; N], done: usize) -> [(usize, Slot); N] {
        self.step(&format!("timing, round {}", done + 1));
        std::array::from_fn(|turn| (turn + done) % N).map(|at| (at, slots[at]))
    }

    fn is_over(&self, rounds: usize, most: usize, started: Instant, is_clear: bool) -> bool {
        let is_spent = rounds >= LOOKS[0] && started.elapsed() >= self.plan.budget;
        is_spent || rounds >= most || (is_clear && LOOKS.contains(&rounds))
    }
}

/// The wall clock and the CPU clock.
fn clocks(rounds: &[[Took; 2]], threshold: f64) -> (Timed, Timed) {
    let runs = |read: fn(&Took) -> f64| {
        Pair::from_fn(|side| {
            rounds
                .iter()
                .map(|round| read(&round[side as usize]))
                .collect()
        })
    };
    let wall = hotdiff_delta::compare_rounds(runs(|took| took.wall), threshold, LEAST_GROWTH);

    // In a program that mostly waits, CPU time is too small for its growth to matter.
    let least = LEAST_GROWTH.max(threshold * wall.means().before / 10.0);
    let cpu = hotdiff_delta::compare_rounds(runs(|took| took.cpu), threshold, least);
    (wall, cpu)
}

fn as_trial(cause: Error) -> Result<Trial, Error> {
    match cause {
        Error::Failed {
            how: Ending::TimedOut(_),
            ..
        } => Ok(Trial::Overran),
        Error::Failed { output, .. } => Ok(Trial::Failed(output)),
        other => Err(other),
    }
}
