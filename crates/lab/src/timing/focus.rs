//! Narrows a suite of benchmarks down to the one that got worst.
//!
//! The verdict needs every benchmark, but the search for the cause goes by only one. A suite can
//! take a minute where that one takes a second, and each recording and revert runs it again.

use std::mem::take;

use hotdiff_schema::{Note, Pair, Side, Timing};

use crate::harnesses;
use crate::lab::Lab;
use crate::process::Usage;

impl Lab<'_> {
    /// Makes all later runs leave out every benchmark but the one that `timing` leads with. Nothing
    /// changes if the command cannot be told to, or if that benchmark does not run by itself.
    pub fn focus_on_lead(&mut self, timing: &Timing) {
        let is_suite = self.warm_ups.after.usage.benchmarks.len() > 1;
        let lead = timing.lead_key().strip_prefix(Timing::BENCHMARK);
        let Some(benchmark) = lead.filter(|_| is_suite && self.checkouts.focused.is_none()) else {
            return;
        };

        self.checkouts.focused = harnesses::only_benchmark(self.checkouts.command(), benchmark);
        if self.checkouts.focused.is_none() {
            return;
        }

        // What the sides printed and how long they took was of the whole suite.
        let of_suite = (take(&mut self.runs), take(&mut self.expected));
        let Some(usages) = self.time_benchmark(benchmark) else {
            self.checkouts.focused = None;
            (self.runs, self.expected) = of_suite;
            return;
        };
        self.warm_ups.before.usage = usages.before;
        self.warm_ups.after.usage = usages.after;
        self.note(Note::Focusing { benchmark });
    }

    /// Runs each side once. Gives `None` unless both succeed, and report this benchmark.
    fn time_benchmark(&mut self, benchmark: &str) -> Option<Pair<Usage>> {
        let mut time = |side| {
            let usage = self.time_side(side).ok()?;
            usage.benchmarks.contains_key(benchmark).then_some(usage)
        };
        Some(Pair {
            before: time(Side::Before)?,
            after: time(Side::After)?,
        })
    }
}
