//! Tells whether a revert leaves the workload's result as it is. One that skips the work is fast
//! too, and is no cure.
//!
//! A run's result is broken into facts: each line, each number in its line, and each file that it
//! wrote. The facts that hold in every run of a side are its result. The others vary by themselves.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hotdiff_schema::Pair;
use regex::Regex;

/// Of a long output, this many lines at each end become facts. The rest count only as a whole.
const LINES_AT_EACH_END: usize = 2000;
const LONGEST_LINE: u64 = 4096;

/// A faster run prints other durations and rates, and a later run another time of day. A few runs
/// can agree on those by chance, so they are not left to be learnt.
static TIMES: LazyLock<Regex> = LazyLock::new(|| {
    let duration =
        r"(?:\d+[hm])*\d[\d.,]* ?(?:[nuµm]?s|m?secs?|(?:milli)?seconds?|min|\w* ?/ ?(?:s|sec))\b";
    Regex::new(&format!(r" *(?:{duration}|\d+:\d\d(?::\d\d)?(?:[.,]\d+)?)"))
        .expect("a test uses every pattern")
});

/// What one run gave.
#[derive(Default)]
pub(crate) struct Facts {
    /// Of single lines and numbers.
    parts: HashSet<u64>,
    /// Of the output as a whole, and of each file.
    wholes: HashSet<u64>,
    last_line: String,
}

/// What the runs of one side have in common.
#[derive(Default)]
pub(crate) struct Expected {
    /// `None` before the first run.
    stable: Option<Facts>,
    most_parts: usize,
}

impl Facts {
    /// `written` are the files that the workload is known to write, below `root`.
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

    fn of_output(mut output: impl BufRead) -> Self {
        let (mut first, mut last) = (Vec::new(), VecDeque::new());
        let (mut whole, mut count) = (DefaultHasher::new(), 0_u64);
        let mut line = Vec::new();
        while matches!(
            (&mut output)
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line),
            Ok(1..)
        ) {
            whole.write(&line);
            count += 1;
            if first.len() < LINES_AT_EACH_END {
                first.push(std::mem::take(&mut line));
            } else {
                last.push_back(std::mem::take(&mut line));
                last.drain(..last.len().saturating_sub(LINES_AT_EACH_END));
            }
        }

        let mut facts = Self::default();
        facts
            .wholes
            .extend([hash(("bytes", whole.finish())), hash(("lines", count))]);
        for line in first.iter().chain(&last) {
            facts.add_line(without_times(&String::from_utf8_lossy(line)));
        }
        facts
    }

    /// A number is a fact together with its line's words and its place there, so that an id which
    /// varies does not hide the checksum beside it.
    fn add_line(&mut self, line: String) {
        let is_number = |word: &&str| word.contains(|letter: char| letter.is_ascii_digit());
        let words = line.split(|letter: char| !letter.is_alphanumeric() && letter != '.');
        let (numbers, wording): (Vec<_>, Vec<_>) =
            words.filter(|word| !word.is_empty()).partition(is_number);

        self.parts.insert(hash(&wording));
        self.parts.extend(
            numbers
                .iter()
                .enumerate()
                .map(|number| hash((&wording, number))),
        );
        if !line.is_empty() {
            self.last_line = line;
        }
    }
}

impl Expected {
    /// Takes one more run of this side into account.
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

    /// Whether a run got as far as the others do. `output` may have a recorder's lines too.
    pub fn is_reached_by(&self, output: &str) -> bool {
        let last_line = self.stable.as_ref().map_or("", |stable| &stable.last_line);
        last_line.is_empty()
            || output
                .lines()
                .any(|line| without_times(line).contains(last_line))
    }

    /// How many facts of a run vary by themselves.
    fn varying(&self) -> usize {
        self.most_parts - self.stable.as_ref().map_or(0, |stable| stable.parts.len())
    }
}

/// Whether a run keeps all that the sides agree on, and says nothing that neither of them does.
pub(crate) fn is_kept(sides: &Pair<Expected>, run: &Facts) -> bool {
    let (Some(before), Some(after)) = (&sides.before.stable, &sides.after.stable) else {
        return true;
    };
    let keeps_parts = before
        .parts
        .intersection(&after.parts)
        .all(|it| run.parts.contains(it));
    let keeps_wholes = before
        .wholes
        .intersection(&after.wholes)
        .all(|it| run.wholes.contains(it));

    let is_new = |fact: &&u64| !before.parts.contains(fact) && !after.parts.contains(fact);
    // Numbers that vary may also coincide, so there is room to spare.
    let may_be_new = 2 * sides.before.varying().max(sides.after.varying());
    keeps_parts && keeps_wholes && run.parts.iter().filter(is_new).count() <= may_be_new
}

/// Whether each side says something in every run that the other does not.
pub(crate) fn differ(sides: &Pair<Expected>) -> bool {
    let stable = sides
        .before
        .stable
        .as_ref()
        .zip(sides.after.stable.as_ref());
    stable.is_some_and(|(before, after)| {
        !before.parts.is_subset(&after.parts) && !after.parts.is_subset(&before.parts)
    })
}

/// A hash of a file's bytes. `None` if it cannot be read.
pub(crate) fn digest(path: &Path) -> Option<u64> {
    let file = path.is_file().then(|| File::open(path).ok()).flatten()?;
    let (mut file, mut hasher) = (BufReader::new(file), DefaultHasher::new());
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
