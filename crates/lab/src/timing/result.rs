//! Tells whether a revert leaves the workload's result as it is. One that skips the work is fast
//! too, and is no cure.
//!
//! A run's result is broken into facts: each line, each number in its line, and each file that it
//! wrote. The facts that hold in every run of a side are its result. The others vary by themselves.
//!
//! The sides are the two builds that are compared, `before` and `after`. A trial is a third build,
//! such as a revert, whose runs are held against theirs.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hotdiff_schema::Pair;
use regex::Regex;

/// Of a long output, this many lines at each end become facts. The rest count only as a whole, so
/// that memory stays bounded.
const LINES_AT_EACH_END: usize = 2000;
/// A line of more bytes than this is cut into several, for the same reason.
const LONGEST_LINE: u64 = 4096;

/// A faster run prints other durations and rates, and a later run another time of day. A few runs
/// can agree on those by chance, so they are removed, and not left to be learnt.
static TIMES: LazyLock<Regex> = LazyLock::new(|| {
    let unit = r"(?:[nuµm]?s|m?secs?|(?:milli)?seconds?|min|\w* ?/ ?(?:s|sec))\b";
    let duration = format!(r"(?:\d+[hm])*\d[\d.,]* ?{unit}");
    let time_of_day = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?";
    Regex::new(&format!(" *(?:{duration}|{time_of_day})")).expect("a test uses this pattern")
});

/// What one run gave, with each fact as a hash.
#[derive(Default)]
pub(crate) struct Facts {
    /// The facts about single lines and numbers.
    parts: HashSet<u64>,
    /// The facts about the output as a whole, and about each file.
    wholes: HashSet<u64>,
    /// The last line that is not blank.
    last_line: String,
}

/// What the runs of one side have in common.
#[derive(Default)]
pub(crate) struct Expected {
    /// The facts that held in every run, or `None` before the first.
    stable: Option<Facts>,
    /// The most facts about lines and numbers that any one run had.
    most_parts: usize,
}

impl Facts {
    /// Reads a run's output, and the files below `root` that the workload is known to write. Each
    /// file gives one fact, which is its path with a hash of its bytes or with its absence.
    pub fn of(mut output: &File, root: &Path, written: &[PathBuf]) -> Self {
        _ = output.rewind();
        let mut facts = Self::of_output(BufReader::new(output));
        facts.wholes.extend(
            written
                .iter()
                .map(|path| hash((path, digest(&root.join(path))))),
        );
        facts
    }

    /// Makes one fact of each name.
    pub fn of_names<'a>(names: impl Iterator<Item = &'a String>) -> Self {
        Self {
            parts: names.map(hash).collect(),
            ..Self::default()
        }
    }

    /// Breaks an output into facts: its hash, its number of lines, and its first and last lines.
    fn of_output(mut output: impl BufRead) -> Self {
        let mut first_lines = Vec::new();
        let mut last_lines = VecDeque::new();
        let mut whole = DefaultHasher::new();
        let mut count = 0_u64;
        while let Some(line) = next_line(&mut output) {
            whole.write(&line);
            count += 1;
            if first_lines.len() < LINES_AT_EACH_END {
                first_lines.push(line);
            } else {
                last_lines.push_back(line);
                last_lines.drain(..last_lines.len().saturating_sub(LINES_AT_EACH_END));
            }
        }

        let mut facts = Self::default();
        facts
            .wholes
            .extend([hash(("bytes", whole.finish())), hash(("lines", count))]);
        for line in first_lines.iter().chain(&last_lines) {
            facts.add_line(without_times(&String::from_utf8_lossy(line)));
        }
        facts
    }

    /// Adds a line's words as one fact, and each of its numbers as another. A number goes with
    /// those words and its place among the numbers, so that an id which varies does not hide the
    /// checksum beside it.
    fn add_line(&mut self, line: String) {
        let (numbers, words): (Vec<_>, Vec<_>) = line
            .split(|letter: char| !letter.is_alphanumeric() && letter != '.')
            .filter(|token| !token.is_empty())
            .partition(|token| token.contains(|letter: char| letter.is_ascii_digit()));

        self.parts.insert(hash(&words));
        self.parts.extend(
            numbers
                .iter()
                .enumerate()
                .map(|number| hash((&words, number))),
        );
        if !line.is_empty() {
            self.last_line = line;
        }
    }
}

impl Expected {
    /// Takes one more run of this side into account, and forgets every fact that it lacks.
    pub fn learn(&mut self, run: Facts) {
        self.most_parts = self.most_parts.max(run.parts.len());
        let Some(stable) = &mut self.stable else {
            self.stable = Some(run);
            return;
        };

        stable.parts.retain(|fact| run.parts.contains(fact));
        stable.wholes.retain(|fact| run.wholes.contains(fact));
        if stable.last_line != run.last_line {
            stable.last_line.clear();
        }
    }

    /// Tells whether a run printed the line that this side always ends with, which shows that it
    /// did all of its work. That line need not be the last of `output`, which may have a profiler's
    /// lines too. If the side has no such line, every run passes.
    pub fn is_reached_by(&self, output: &str) -> bool {
        let last_line = self.stable.as_ref().map_or("", |stable| &stable.last_line);
        last_line.is_empty()
            || output
                .lines()
                .any(|line| without_times(line).contains(last_line))
    }

    /// Returns how many facts of a run vary by themselves, as a process id does.
    fn varying(&self) -> usize {
        self.most_parts - self.stable.as_ref().map_or(0, |stable| stable.parts.len())
    }
}

/// Tells whether at least half of a trial's runs gave the sides' result. One odd run, such as a
/// rare warning, then does not count against it.
pub(super) fn is_mostly_kept(sides: &Pair<Expected>, runs: &[Facts]) -> bool {
    2 * runs.iter().filter(|run| is_kept(sides, run)).count() >= runs.len()
}

/// Tells whether every run of each side has printed the same lines and numbers so far. A trial that
/// prints something else then differs for real, and not by a variation that has yet to be learnt.
pub(super) fn is_steady(sides: &Pair<Expected>) -> bool {
    sides.iter().all(|side| side.varying() == 0)
}

/// Tells whether each side says something in every run that the other does not. Output that one
/// side merely adds, such as a log line, is no other result. The answer is no until both have run.
pub(super) fn differ(sides: &Pair<Expected>) -> bool {
    let stable = sides
        .before
        .stable
        .as_ref()
        .zip(sides.after.stable.as_ref());
    stable.is_some_and(|(before, after)| {
        !before.parts.is_subset(&after.parts) && !after.parts.is_subset(&before.parts)
    })
}

/// Hashes a regular file's bytes. Gives `None` if there is no such file, or it cannot be read.
pub(super) fn digest(path: &Path) -> Option<u64> {
    // Opening a pipe would block.
    if !path.is_file() {
        return None;
    }

    let mut file = BufReader::new(File::open(path).ok()?);
    let mut hasher = DefaultHasher::new();
    loop {
        let bytes = file.fill_buf().ok()?;
        if bytes.is_empty() {
            return Some(hasher.finish());
        }
        hasher.write(bytes);
        let length = bytes.len();
        file.consume(length);
    }
}

/// Tells whether one run of a trial gave the sides' result, and so did the same work. It must have
/// every fact that both sides always have. It may have a fact that only one side has, since a
/// revert mixes the two. Facts that neither always has are allowed only in about the number that
/// vary in the sides' own runs.
fn is_kept(sides: &Pair<Expected>, run: &Facts) -> bool {
    // A side that has not finished a run has no result that the trial could differ from.
    let (Some(before), Some(after)) = (&sides.before.stable, &sides.after.stable) else {
        return true;
    };
    let keeps_parts = (&before.parts & &after.parts).is_subset(&run.parts);
    let keeps_wholes = (&before.wholes & &after.wholes).is_subset(&run.wholes);

    // What varies, such as a process id, is new in every run. Twice as much is allowed, because
    // some of it may have been equal by chance in the runs so far.
    let new = run
        .parts
        .difference(&before.parts)
        .filter(|fact| !after.parts.contains(fact));
    let may_be_new = 2 * sides.before.varying().max(sides.after.varying());
    keeps_parts && keeps_wholes && new.count() <= may_be_new
}

/// Reads a line with its end, or as much of it as is allowed. Gives `None` once there is no more.
fn next_line(output: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    output
        .take(LONGEST_LINE)
        .read_until(b'\n', &mut line)
        .ok()?;
    (!line.is_empty()).then_some(line)
}

fn without_times(line: &str) -> String {
    TIMES.replace_all(line, " ").trim().to_owned()
}

fn hash(fact: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    fact.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sides(before: &[&str], after: &[&str]) -> Pair<Expected> {
        Pair { before, after }.map(|runs| {
            let mut expected = Expected::default();
            runs.iter()
                .for_each(|run| expected.learn(Facts::of_output(run.as_bytes())));
            expected
        })
    }

    fn keeps(sides: &Pair<Expected>, output: &str) -> bool {
        is_kept(sides, &Facts::of_output(output.as_bytes()))
    }

    #[test]
    fn what_varies_by_itself_hides_nothing_beside_it() {
        let sides = sides(
            &["pid 41: ok 90 bad 0 in 0.5s", "pid 57: ok 90 bad 0 in 0.5s"],
            &["pid 63: ok 90 bad 0 in 1.5s", "pid 70: ok 90 bad 0 in 1.5s"],
        );
        assert!(keeps(&sides, "pid 88: ok 90 bad 0 in 480 ms"));
        assert!(!keeps(&sides, "pid 88: ok 0 bad 90 in 0.1s"));
        assert!(!keeps(&sides, ""));
        assert!(!differ(&sides));
    }

    #[test]
    fn a_revert_may_mix_the_sides_but_not_invent() {
        let sides = sides(&["version 1\nsum 10"], &["version 2\nsum 12"]);
        assert!(keeps(&sides, "version 2\nsum 10"));
        assert!(!keeps(&sides, "version 2\nsum 0"));
        assert!(differ(&sides));
    }

    #[test]
    fn order_counts_only_where_it_is_steady() {
        assert!(!keeps(&sides(&["a\nb\n"], &["a\nb\n"]), "b\na\n"));
        assert!(keeps(
            &sides(&["a\nb\nc\n", "b\na\nc\n"], &["a\nb\nc\n"]),
            "c\nb\na\n"
        ));
    }

    #[test]
    fn a_recorded_run_must_reach_the_last_line() {
        let expected = sides(&["start\nsum 7 in 2 s"], &[]).before;
        assert!(expected.is_reached_by("spy> sampling\nstart\nsum 7 in 3 s\nspy> done"));
        assert!(!expected.is_reached_by("spy> sampling\nstart\nno module\nspy> done"));
    }
}
