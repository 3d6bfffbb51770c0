//! Narrows a suite of benchmarks down to the one that got worst.
//!
//! The verdict needs every benchmark, but the search for the cause goes by only one. A suite can
//! take a minute where that one takes a second, and each recording and revert runs it again.

use hotdiff_schema::{Note, Pair, Side, Timing};

use crate::checkouts::Slot;
use crate::lab::Lab;
use crate::{Error, harnesses, workload};

impl Lab<'_> {
    /// Makes all later runs leave out every benchmark but the one that `timing` leads with. Nothing
    /// changes if the command cannot be told to, or if that benchmark does not run by itself.
    pub fn focus_on_lead(&mut self, timing: &Timing) -> Result<(), Error> {
        let is_suite = self.warm_ups.after.usage.benchmarks.len() > 1;
        let lead = timing.lead_key().strip_prefix(Timing::BENCHMARK);
        let Some(benchmark) = lead.filter(|_| is_suite && self.checkouts.focused.is_none()) else {
            return Ok(());
        };

        self.checkouts.focused = harnesses::only_benchmark(self.checkouts.command(), benchmark);
        if self.checkouts.focused.is_none() || !self.runs_benchmark(benchmark) {
            self.checkouts.focused = None;
            return Ok(());
        }
        self.note(Note::Focusing { benchmark });

        // What the sides printed and how long they took was of the whole suite.
        self.runs = Pair::default();
        self.expected = Pair::default();
        for side in Side::BOTH {
            self.warm_ups[side].usage = self.time_side(side)?;
        }
        Ok(())
    }

    /// Tells whether the command succeeds on both sides, and reports this benchmark.
    fn runs_benchmark(&mut self, benchmark: &str) -> bool {
        Side::BOTH.into_iter().all(|side| {
            let run = self.run_in(Slot::Side(side), workload::command(&self.checkouts));
            run.is_ok_and(|run| run.usage.benchmarks.contains_key(benchmark))
        })
    }
}
