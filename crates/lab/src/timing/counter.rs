//! The tools that count the instructions of one run.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use crate::process::Process;
use crate::recorders::valgrind;

/// Counting `true` takes a moment, so a tool that needs this long has hung.
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
/// This share of a count may be of forked processes, as a script's subshells are. It is set by
/// hand.
const MOST_IN_FORKS: f64 = 0.02;

/// The first of these that works is used.
const COUNTERS: [Counter; 2] = [HARDWARE, CACHEGRIND];

/// The processor's own counter costs nothing, but most virtual machines do not have it.
const HARDWARE: Counter = Counter {
    name: "perf stat",
    slowdown: 1,
    command: |folder| {
        let mut command = Command::new("perf");
        command.args(["stat", "-x", ",", "-e", "instructions:u", "-o"]);
        command.arg(folder.join("counts")).arg("--");
        command
    },
    read: read_perf_stat,
};

/// Cachegrind simulates a processor, so it works anywhere.
const CACHEGRIND: Counter = Counter {
    name: "cachegrind",
    slowdown: 20,
    command: |folder| {
        let mut command = valgrind::command("cachegrind", folder);
        command.args(["--cache-sim=no", "--"]);
        command
    },
    read: |line| line.strip_prefix("summary: ")?.trim().parse().ok(),
};

/// A tool that counts instructions.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    pub name: &'static str,
    /// A program takes about this many times its usual CPU time under it.
    pub slowdown: u32,
    /// Makes its command line, to which the workload's words are added. It saves files in a folder.
    command: fn(&Path) -> Command,
    /// Reads a count from a line of those files, if the line has one.
    read: fn(&str) -> Option<f64>,
}

impl Counter {
    /// Returns the best counter that works here. They are tried only once.
    pub fn available() -> Option<Self> {
        static BEST: LazyLock<Option<Counter>> = LazyLock::new(|| {
            COUNTERS
                .into_iter()
                .find(|counter| counter.count_of_nothing().is_some())
        });
        *BEST
    }

    /// Makes the command that runs these words, and saves their counts in an empty `folder`.
    pub fn command(self, words: &[String], folder: &Path) -> Command {
        let mut command = (self.command)(folder);
        command.args(words);
        command
    }

    /// Adds up the counts of all processes in a `folder`. Gives `None` if there are none.
    ///
    /// Under Valgrind, a forked process starts with its parent's count, and has its parent's
    /// command line. If such processes make up more than a little, the sum would mislead, and is
    /// not given.
    pub fn total(self, folder: &Path) -> Option<f64> {
        let mut total = 0.0;
        let mut largest_by_command = HashMap::new();
        for file in fs::read_dir(folder).ok()? {
            let bytes = fs::read(file.ok()?.path()).ok()?;
            let text = String::from_utf8_lossy(&bytes);
            let count: f64 = text.lines().filter_map(self.read).sum();
            total += count;

            let command = text
                .lines()
                .find(|line| line.starts_with("cmd:"))
                .map(str::to_owned);
            let largest = largest_by_command.entry(command).or_insert(count);
            *largest = count.max(*largest);
        }

        let in_doubt = total - largest_by_command.values().sum::<f64>();
        (in_doubt < MOST_IN_FORKS * total).then_some(total)
    }

    /// Counts the command `true`, to see whether this works.
    fn count_of_nothing(self) -> Option<f64> {
        let folder = tempfile::tempdir().ok()?;
        Process::run(
            &mut self.command(&["true".to_owned()], folder.path()),
            PROBE_TIMEOUT,
        )
        .ok()?;
        self.total(folder.path())
    }
}

/// Reads a line of `perf stat`: the count, its unit, the event, how long it was counted, and for
/// what share of the run in percent. perf scales a count up to the whole run, as on a processor
/// with two kinds of core that each count apart, so that is undone.
fn read_perf_stat(line: &str) -> Option<f64> {
    let fields: Vec<_> = line.split(',').collect();
    let (count, percent) = (
        fields[0].parse::<f64>().ok()?,
        fields.get(4)?.parse::<f64>().ok()?,
    );
    Some(count * percent / 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_forks_has_no_count_under_valgrind() {
        let count = |ending: &str| {
            let folder = tempfile::tempdir().unwrap();
            let words = ["sh", "-c", ending].map(str::to_owned);
            Process::run(
                &mut CACHEGRIND.command(&words, folder.path()),
                PROBE_TIMEOUT,
            )
            .unwrap();
            CACHEGRIND.total(folder.path())
        };

        assert!(count(":").is_some());
        assert_eq!(count("(:); :"), None);
    }

    #[test]
    fn only_what_a_core_really_counted_is_read() {
        let lines = [
            "4000,,cpu_core/instructions:u/,900,75.00,,",
            "<not supported>,,instructions:u,0,100.00,,",
        ];

        assert_eq!(lines.map(read_perf_stat), [Some(3000.0), None]);
    }
}
