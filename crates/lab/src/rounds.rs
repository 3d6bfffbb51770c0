//! Times builds against each other, in rounds, until the answer is clear or the budget is spent.

use std::time::Instant;

use hotdiff_delta::{LOOKS, Pair, Recovery, Timed, Verdict};
use hotdiff_rank::Timing;

use crate::Error;
use crate::bench::Slot;
use crate::lab::Lab;
use crate::workload::{self, Took};

/// Starting a process varies by about this many nanoseconds, and clocks tick no finer on some systems.
const LEAST_GROWTH: f64 = 2e6;
/// When the rounds run out, a pass may leave at most this much growth beyond the threshold unseen.
const MOST_UNSEEN: f64 = 0.2;

impl Lab<'_> {
    /// Both sides must be built.
    pub fn time_sides(&mut self) -> Result<Timing, Error> {
        let threshold = self.plan.threshold;
        let judge = |rounds: &[[Took; 2]]| {
            let clock = |read: fn(&Took) -> f64, least| {
                let runs = Pair::from_fn(|side| {
                    rounds.iter().map(|round| read(&round[side as usize])).collect()
                });
                Timed::new(runs, threshold, least)
            };
            let wall = clock(|took| took.wall, LEAST_GROWTH);
            // In a program that mostly waits, CPU time is too small for its growth to matter.
            let cpu =
                clock(|took| took.cpu, LEAST_GROWTH.max(threshold * wall.means().before / 10.0));
            let verdicts = [wall.verdict, cpu.verdict];
            let is_flat = |clock: &Timed| {
                clock.verdict == Some(Verdict::Pass)
                    || (clock.change <= threshold && clock.interval[1] <= threshold + MOST_UNSEEN)
            };
            let verdict = match () {
                () if verdicts.contains(&Some(Verdict::Regression)) => Verdict::Regression,
                () if is_flat(&wall) && is_flat(&cpu) => Verdict::Pass,
                () => Verdict::Inconclusive,
            };
            (
                Timing { verdict, wall, cpu },
                verdict == Verdict::Regression || !verdicts.contains(&None),
            )
        };
        let rounds = self.rounds([Slot::Base, Slot::Head], |rounds| judge(rounds).1)?;
        Ok(judge(&rounds).0)
    }

    /// Builds a commit and measures it between the sides. The error within is what a build or a
    /// workload that failed has printed.
    pub fn try_commit(
        &mut self,
        commit: &str,
        timing: &Timing,
        is_clear: impl Fn(Recovery) -> bool,
    ) -> Result<Result<Option<Recovery>, String>, Error> {
        self.builds += 1;
        if let Err(failure) = self.bench.build(Slot::Trial, commit)? {
            return Ok(Err(failure.output));
        }
        match self.time_once(Slot::Trial) {
            Err(Error::Failed { output, .. }) => Ok(Err(output)),
            warmed => warmed.and_then(|_| self.time_trial(timing, is_clear)).map(Ok),
        }
    }

    /// How much of the gap between the sides the trial's build closes, on the clock that shows it.
    fn time_trial(
        &mut self,
        timing: &Timing,
        is_clear: impl Fn(Recovery) -> bool,
    ) -> Result<Option<Recovery>, Error> {
        let read = |took: Took| if timing.is_waiting() { took.wall } else { took.cpu };
        let recovery = |rounds: &[[Took; 3]]| {
            Recovery::of(&rounds.iter().map(|round| round.map(read)).collect::<Vec<_>>())
        };
        let rounds = self.rounds([Slot::Base, Slot::Head, Slot::Trial], |rounds| {
            recovery(rounds).is_some_and(&is_clear)
        })?;
        Ok(recovery(&rounds))
    }

    pub fn time_once(&mut self, slot: Slot) -> Result<Took, Error> {
        self.bench.activate(slot)?;
        workload::time(&self.bench, self.plan.timeout).map_err(|cause| cause.on(slot.name()))
    }

    /// The order changes with every round, so that a drifting machine favours no build.
    fn rounds<const N: usize>(
        &mut self,
        slots: [Slot; N],
        is_clear: impl Fn(&[[Took; N]]) -> bool,
    ) -> Result<Vec<[Took; N]>, Error> {
        let (started, mut rounds) = (Instant::now(), Vec::new());
        loop {
            self.step(&format!("timing, round {}", rounds.len() + 1));
            let mut round = [Took { wall: 0.0, cpu: 0.0 }; N];
            for at in (0..N).map(|turn| (turn + rounds.len()) % N) {
                round[at] = self.time_once(slots[at])?;
            }
            rounds.push(round);
            let is_spent = rounds.len() >= LOOKS[0] && started.elapsed() >= self.plan.budget;
            if is_spent
                || LOOKS.last() == Some(&rounds.len())
                || (LOOKS.contains(&rounds.len()) && is_clear(&rounds))
            {
                return Ok(rounds);
            }
        }
    }
}
