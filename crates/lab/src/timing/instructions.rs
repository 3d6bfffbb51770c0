//! Counts instructions where a change is too small for the clock.
//!
//! On a shared machine, two runs of one build differ by more than the few percent that a change
//! costs. Their counts of instructions hardly differ at all. Counts miss the effects of caches and
//! locks, so they add to the timed runs and never replace them.
//!
//! The sides are the two builds that are compared. The trial is a third build, such as a revert.

use std::ops::Range;
use std::time::Duration;

use hotdiff_delta::{Recovery, compare_counts};
use hotdiff_engine::USUAL_THRESHOLD;
use hotdiff_schema::{Note, Side, Step, Timed, Timing, Unit, Verdict};

use super::counter::Counter;
use super::result::{self, Facts};
use super::{FAR_SLOWER_FACTOR, FAR_SLOWER_MARGIN, Trial};
use crate::checkouts::Slot;
use crate::lab::Lab;
use crate::{Error, metrics, recorders, workload};

/// A change of CPU time in this range is small: each revert would take dozens of rounds to time,
/// and a sampled profile would hardly show it. A larger fall is more than moved code explains, so
/// it is a speed-up whatever the instructions do. Both ends are set by hand.
const SMALL_CHANGE: Range<f64> = -0.08..0.2;
/// Two counts a side are the fewest that show how much they vary. If that is too much for a
/// verdict, further ones are made up to this many.
const FEWEST_COUNTS: usize = 2;
const MOST_COUNTS: usize = 4;
/// Starting a process costs a simulator as much as this much CPU time does. That is allowed for up
/// to this many processes, since a first run that builds the program starts many more.
const START_UP: Duration = Duration::from_millis(25);
const MOST_PROCESSES: usize = 10;

impl Lab<'_> {
    /// Tells whether the `timing` so far is of a kind that counting would help. Its CPU time must
    /// have changed by little, and no other resource may be the trouble. A pass by the clock is
    /// only enough at the usual threshold, since any rebuild moves code, and that alone can hide a
    /// few percent.
    ///
    /// The instructions of a harness or a server depend on how long it runs. Those of a runtime
    /// that compiles as it goes, such as Java's, depend on when it does so.
    pub(super) fn would_counting_help(&self, timing: &Timing) -> bool {
        let cpu = timing.cpu();
        let is_open = cpu.verdict != Some(Verdict::Pass) || self.plan.threshold < USUAL_THRESHOLD;
        let is_small =
            is_open && timing.lead_key() == Timing::CPU && SMALL_CHANGE.contains(&cpu.change);
        let cpu_by_program = self.warm_ups.after.used.cpu_by_program();
        is_small
            && self.checkouts.recipe.load.is_none()
            && !recorders::compiles_as_it_runs(&cpu_by_program)
    }

    /// Counts both sides until their counts give a verdict. Gives `None` if they do not, if no tool
    /// can count here, or if that would take longer than the plan's budget. A workload that fails
    /// under the counter gives `None` too, since the timing stands without it.
    pub(super) fn count_sides(&mut self) -> Result<Option<Timed>, Error> {
        let Some(counter) = Counter::available() else {
            self.lacks_counter = true;
            return Ok(None);
        };
        let one_round = self.time_to_count(counter) * Side::BOTH.len() as u32;
        let affordable_rounds = self.plan.budget.div_duration_f64(one_round) as usize;
        if affordable_rounds < FEWEST_COUNTS {
            return Ok(None);
        }

        self.note(Note::CountingInstructions);
        for rounds in FEWEST_COUNTS..=MOST_COUNTS.min(affordable_rounds) {
            match self.count_sides_up_to(rounds, counter) {
                Err(Error::Failed { .. } | Error::NotCounted) => break,
                outcome => outcome?,
            }
            let change = compare_counts(&self.instructions, self.plan.threshold);
            if change.verdict.is_some() {
                let counts = self.instructions.clone();
                return Ok(Some(metrics::timed(
                    "instructions",
                    Unit::Count,
                    counts,
                    change,
                )));
            }
        }
        Ok(None)
    }

    /// Measures the trial that was built last by one count of its instructions. That count is kept
    /// until the next build, since another would hardly differ.
    pub(super) fn count_trial(&mut self) -> Result<Trial, Error> {
        if let Some(known) = &self.counted_trial {
            return Ok(known.clone());
        }
        let counter = Counter::available().ok_or(Error::NotCounted)?;
        // `hotdiff verify` has not counted the sides yet. It does not take the counts from the report
        // that it was given, since those may be of another machine.
        self.count_sides_up_to(FEWEST_COUNTS, counter)?;

        let trial = match self.count_once(Slot::Trial, counter) {
            Ok((count, facts)) => Trial::Measured {
                recovery: Recovery::of_counts(&self.instructions, count),
                keeps_result: result::is_mostly_kept(&self.expected, &[facts]),
            },
            Err(cause) => Trial::of_failure(cause)?,
        };
        Ok(self.counted_trial.insert(trial).clone())
    }

    /// Counts each side until it has this many counts.
    fn count_sides_up_to(&mut self, counts: usize, counter: Counter) -> Result<(), Error> {
        for side in Side::BOTH {
            while self.instructions[side].len() < counts {
                let (count, facts) = self.count_once(Slot::Side(side), counter)?;
                self.instructions[side].push(count);
                self.expected[side].learn(facts);
            }
        }
        Ok(())
    }

    /// Runs a build under the counter, and returns its count and its result.
    fn count_once(&mut self, slot: Slot, counter: Counter) -> Result<(f64, Facts), Error> {
        self.step(Step::CountingInstructions);
        self.checkouts.switch_to(slot)?;

        let work = self.session.work();
        let folder = tempfile::tempdir_in(&work).map_err(Error::io(&work))?;
        let command = counter.command(&self.checkouts.recipe.command, folder.path());
        let limit = FAR_SLOWER_FACTOR * self.time_to_count(counter) + FAR_SLOWER_MARGIN;
        let run = self
            .unless_stopped(|lab| workload::time(&lab.checkouts, command, limit))
            .map_err(|cause| cause.in_slot(slot))?;

        let count = counter.total(folder.path()).ok_or(Error::NotCounted)?;
        let written = &self.warm_ups.after.written;
        Ok((
            count,
            Facts::of(&run.output, &self.checkouts.current(), written),
        ))
    }

    /// Estimates how long one run of the after side takes under a counter.
    fn time_to_count(&self, counter: Counter) -> Duration {
        // The first run may have compiled the program, so a later one is a better guide.
        let warm_up = &self.warm_ups.after;
        let usual = self.runs.after.last().unwrap_or(&warm_up.usage);
        let start_up = START_UP * warm_up.used.processes.len().min(MOST_PROCESSES) as u32;
        usual.wall + (usual.cpu() + start_up) * counter.slowdown
    }
}
