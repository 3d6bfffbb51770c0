//! Counts the calls of functions, in one run of each side that is made only for that.
//!
//! Python and Node.js count through hooks that their environment switches on. Compiled languages
//! get a counter at the start of each function of the changed files, in a copy of the checkout.
//!
//! Counting is never needed for a report. Whatever fails here only leaves some files unknown.
//!
//! The sides are the two commits that are compared, and the workload is the command that is timed
//! on them. The counts show which changes never ran, and so cannot have made it slow.

mod c_family;
mod counters;
mod go;
mod insertion;
mod java;
mod node;
mod python;
mod rust;
mod scripts;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use hotdiff_engine::{Counts, FileCounts};
use hotdiff_schema::{Pair, Report, Side, Step};

use self::insertion::CompiledLanguage;
use self::scripts::Interpreter;
use crate::checkouts::{Checkouts, Slot};
use crate::lab::Lab;
use crate::timing::WarmUp;
use crate::workload;

/// The interpreters whose calls can be counted. Each gets a run of its own.
const INTERPRETERS: [Interpreter; 2] = [python::PYTHON, node::NODE];
/// The languages that counters can be written in. They share one build and one run.
const COMPILED_LANGUAGES: [CompiledLanguage; 4] =
    [c_family::C_FAMILY, go::GO, java::JAVA, rust::RUST];

/// All counting of one side, with its build, ends after this long. It was set by hand.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A counted run is given up after this many times its usual length, and [`START_UP`] more. That
/// is set by hand, well above the slowdown of Python, whose hook costs most.
const MOST_SLOWDOWN: u32 = 20;
/// This allows for a hook's start, and for a workload that compiles its program itself.
const START_UP: Duration = Duration::from_secs(10);

/// The counting of one side, whose checkout is in use.
struct Counting<'a> {
    checkouts: &'a Checkouts<'a>,
    warm_up: &'a WarmUp,
    /// The paths that differ between the sides.
    changed: &'a [String],
    /// An empty folder, for hooks and for what they write.
    folder: PathBuf,
    deadline: Instant,
}

impl Lab<'_> {
    /// Counts the calls of both sides, which must be built. It returns `None` if either gives no
    /// counts.
    pub fn count_calls(&mut self) -> Option<Pair<Counts>> {
        let changed = self.changed_paths().ok()?;

        // The slower side is the likelier to run out of time, which then spares the other.
        let after = self.count_side(Side::After, &changed)?;
        let before = self.count_side(Side::Before, &changed)?;
        Some(Pair { before, after })
    }

    /// Tells whether a report says what ran, for the same commits and the same commands as these.
    /// The calls then need not be counted again.
    pub fn is_counted_in(&self, report: &Report) -> bool {
        let is_counted = (report.triage.as_ref()).is_some_and(|triage| triage.coverage.is_some());
        let is_the_same = report.experiment.as_ref().is_some_and(|experiment| {
            experiment.built == self.sides && experiment.recipe == self.checkouts.recipe
        });
        is_counted && is_the_same
    }

    /// Counts one side in each way that suits its workload and the `changed` files. A way that
    /// fails adds nothing, and it returns `None` if none gives any counts.
    fn count_side(&mut self, side: Side, changed: &[String]) -> Option<Counts> {
        // A side whose first run was stopped at its time limit would not finish a counted one.
        if self.warm_ups[side].was_stopped {
            return None;
        }
        self.step(Step::Counting(side));
        self.checkouts.switch_to(Slot::Side(side)).ok()?;

        let folder = tempfile::tempdir_in(self.session.work()).ok()?;
        let counting = Counting {
            checkouts: &self.checkouts,
            warm_up: &self.warm_ups[side],
            changed,
            folder: folder.path().to_owned(),
            deadline: Instant::now() + TIME_LIMIT,
        };

        let mut counts = Counts::new();
        for interpreter in &INTERPRETERS {
            counts.extend(interpreter.count(&counting).unwrap_or_default());
        }
        counts.extend(counters::count(&counting, &COMPILED_LANGUAGES).unwrap_or_default());

        // A harness calls slower code less often, so the numbers of its two sides cannot be
        // compared.
        if !counting.warm_up.usage.benchmarks.is_empty() {
            counts.values_mut().for_each(FileCounts::forget_calls);
        }
        (!counts.is_empty()).then_some(counts)
    }
}

impl Counting<'_> {
    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Tells whether the time that is left is enough for a run at its usual speed, and this much.
    fn has_time_for(&self, more: Duration) -> bool {
        self.warm_up.usage.wall + more < self.time_left()
    }

    /// Runs the workload's command, and returns `None` unless it succeeds in time. It may take much
    /// longer than the side's first run did, because counting slows it down.
    fn run(&self, command: Command) -> Option<()> {
        let patience = self.warm_up.usage.wall * MOST_SLOWDOWN + START_UP;
        let finished = workload::time(self.checkouts, command, patience.min(self.time_left()));
        finished.ok().map(drop)
    }
}

/// Tells whether a path has one of these extensions.
fn has_extension(path: impl AsRef<Path>, extensions: &[&str]) -> bool {
    let extension = path
        .as_ref()
        .extension()
        .and_then(|extension| extension.to_str());
    extension.is_some_and(|extension| extensions.contains(&extension))
}

/// Lists the names of the files in a folder, in order.
fn names_in(folder: &Path) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).ok()? {
        names.push(entry.ok()?.file_name().into_string().ok()?);
    }
    names.sort();
    Some(names)
}
