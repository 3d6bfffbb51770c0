//! Reads the text of `go test -bench`. Each line of results is a run, as it is for benchstat.
//!
//! ```text
//! pkg: example.com/shop
//! BenchmarkParse-8    1000    1052 ns/op    64 B/op
//! PASS
//! ok      example.com/shop    1.204s
//! ```
//!
//! A result has a name, a count of iterations, and *figures*, each a value and its unit. The name
//! can be printed before the benchmark runs, so whatever the benchmark prints may come between the
//! name and the rest.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use hotdiff_schema::Direction;
use regex::Regex;

use super::Contents;
use crate::direction::names_a_failure;
use crate::{Series, pattern};

/// The message for a failure of which nothing more is known.
const PLAIN_FAILURE: &str = "go test reports FAIL";
/// A package's output ends in two lines: the test binary's `PASS`, and the summary by `go test`.
/// These say how many of them a run has got through.
const CLOSED_BY_PASS: u8 = 1;
const CLOSED_BY_SUMMARY: u8 = 2;

/// The line that ends a package's output.
static CLOSING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(ok|FAIL)\s+(\S+)\s+(?:[0-9.]+s|\(cached\)|\[\w+ failed\])"));
/// The time that a CI service puts before each line of its log.
static STAMP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[?[0-9-]{10}T[0-9:.]+Z\]? "));
/// What is printed when the program panics or is killed. It may follow the name of a benchmark.
static DEATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|\t *)((?:panic: |fatal error: |\*\*\* Test killed|signal: |SIG[A-Z]+: ).*)")
});

/// What is known from the lines so far.
#[derive(Default)]
struct Reader<'a> {
    contents: Contents,
    package: &'a str,
    /// The benchmark whose name is printed, and whose figures are still to come.
    running: Option<&'a str>,
    /// What the program said last as it died.
    last_words: Option<&'a str>,
    /// Whether a `--- FAIL` line has named a failure in this package.
    has_package_failed: bool,
    /// Whether some line is one that only `go test` writes.
    is_recognized: bool,
    /// Which way is better for a unit, as lines such as `Unit ops/s better=higher` say.
    stated_directions: HashMap<&'a str, Direction>,
    /// The package and the name of each benchmark that has a result.
    benchmarks: HashSet<(&'a str, &'a str)>,
}

/// Returns `None` if the text is not the output of `go test`.
pub(super) fn read(text: &str) -> Option<Contents> {
    let mut reader = Reader {
        contents: Contents::of("go test"),
        ..Reader::default()
    };
    for line in text.split(['\n', '\r']) {
        reader.read_line(line);
    }
    reader.finish()
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: &'a str) {
        let line = &line[STAMP.find(line).map_or(0, |stamp| stamp.end())..];
        if let Some(words) = DEATH.captures(line).and_then(|death| death.get(1)) {
            self.last_words.get_or_insert(words.as_str());
        }
        if let Some(closing) = CLOSING.captures(line) {
            let package = closing.get(2).map_or("", |package| package.as_str());
            self.close_package(package, &closing[1] == "ok");
            return;
        }

        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["goos:", _] => self.is_recognized = true,
            ["pkg:", name] => self.package = name,
            ["PASS"] => self.contents.course.closing_lines = CLOSED_BY_PASS,
            ["Unit", unit, ref facts @ ..] => self.read_unit_facts(unit, facts),
            ["---", "FAIL:", name, ..] | [_, "---", "FAIL:", name, ..] => {
                self.contents.fail(&self.full_name(name), PLAIN_FAILURE);
                self.running = None;
                self.has_package_failed = true;
            }
            ["---", "SKIP:", ..] | [_, "---", "SKIP:", ..] => self.running = None,
            [name, ref rest @ ..] if is_benchmark(name) => {
                // With -v, each name has a line of its own too. Only a tab promises figures.
                if line.contains('\t') {
                    self.running = Some(name);
                }
                self.read_result(name, rest);
            }
            ref words => {
                if let Some(name) = self.running {
                    self.read_result(name, words);
                }
            }
        }
    }

    fn read_unit_facts(&mut self, unit: &'a str, facts: &[&str]) {
        for word in facts.iter().filter_map(|fact| fact.strip_prefix("better=")) {
            let better = if word == "higher" {
                Direction::Higher
            } else {
                Direction::Lower
            };
            self.stated_directions.insert(unit, better);
        }
    }

    /// Adds a run of a benchmark, if these words end in a result.
    fn read_result(&mut self, name: &'a str, words: &[&'a str]) {
        let Some(figures) = trailing_figures(words) else {
            return;
        };

        let is_new = self.benchmarks.insert((self.package, name));
        self.contents.row("result_lines", name);
        self.contents.count("benchmarks", is_new.into());

        // A result shows that the program lived on, whatever was printed before it.
        self.running = None;
        self.last_words = None;
        self.contents.course.closing_lines = 0;
        self.is_recognized = true;

        let name = self.full_name(name);
        let all = figures
            .chunks_exact(2)
            .map(|figure| series(&name, figure[0].parse().ok(), figure[1]));
        self.contents.series.extend(all);
    }

    fn close_package(&mut self, package: &'a str, is_ok: bool) {
        if !is_ok && !self.has_package_failed {
            self.package = package;
            self.fail_running();
        }

        self.contents.course.closing_lines = CLOSED_BY_SUMMARY;
        self.running = None;
        self.last_words = None;
        self.has_package_failed = false;
        self.is_recognized = true;
    }

    /// Settles how the text ended, and applies the directions that it stated.
    fn finish(mut self) -> Option<Contents> {
        // A test binary that is run by itself has nobody to write FAIL after it.
        if self.contents.course.closing_lines == 0 && !self.has_package_failed {
            if self.last_words.is_some() {
                self.fail_running();
            } else if self.running.is_some() {
                self.contents.cut_short();
            }
        }

        let mut contents = self.contents;
        contents.course.records = contents.counts.get("result_lines").copied();
        for series in &mut contents.series {
            if let Some(&better) = self.stated_directions.get(series.measure.as_str()) {
                series.better = Some(better);
            }
        }
        self.is_recognized.then_some(contents)
    }

    /// Notes a failure of the benchmark that is running, or of the package if none is.
    fn fail_running(&mut self) {
        let name = self
            .running
            .map_or(self.package.to_owned(), |name| self.full_name(name));
        self.contents
            .fail(&name, self.last_words.unwrap_or(PLAIN_FAILURE));
    }

    fn full_name(&self, name: &str) -> String {
        if self.package.is_empty() {
            name.to_owned()
        } else {
            format!("{}.{name}", self.package)
        }
    }
}

/// Follows Go's own rule, by which `BenchmarkParse` is a benchmark and `Benchmarking` is not.
fn is_benchmark(word: &str) -> bool {
    word.strip_prefix("Benchmark")
        .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// Returns the values and units that end a line, if a count of iterations stands before them.
fn trailing_figures<'a, 'b>(words: &'a [&'b str]) -> Option<&'a [&'b str]> {
    let is_figure =
        |pair: &&[&str]| pair[0].parse::<f64>().is_ok() && pair[1].parse::<f64>().is_err();
    let count = words.rchunks_exact(2).take_while(is_figure).count();
    let (before, figures) = words.split_at(words.len() - 2 * count);

    let has_iterations = before
        .last()
        .is_some_and(|word| word.parse::<u64>().is_ok());
    // What a benchmark prints can end in numbers and words too. So after other words, it takes a
    // unit such as `ns/op` to make a result.
    let stands_alone = before.len() == 1;
    let has_rate_unit = figures.iter().any(|word| word.contains('/'));
    (count > 0 && has_iterations && (has_rate_unit || stands_alone)).then_some(figures)
}

/// Makes the series of one figure. Its unit is all that says what was measured.
fn series(name: &str, value: Option<f64>, unit: &str) -> Series {
    let series = Series::new(name, unit, unit, [value]).better(crate::direction::of_unit(unit));
    match unit {
        // The harness's own allocations can round to a byte for each operation.
        "B/op" => Series {
            is_steady: true,
            resolution: 1.0,
            ..series
        },
        "allocs/op" => Series {
            is_steady: true,
            ..series
        },
        _ if names_a_failure(unit) => Series {
            is_count: true,
            is_failure: true,
            ..series
        },
        // It says what ns/op says.
        "MB/s" => series.secondary(),
        _ if unit.ends_with("/op") || unit.ends_with("/s") => series,
        _ => series.secondary(),
    }
}
