//! The text of `go test -bench`. Each line is a replicate, as it is for benchstat.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use hotdiff_schema::Direction;
use regex::Regex;

use super::Contents;
use crate::direction::names_a_failure;
use crate::{Series, pattern};

/// The line that ends a package's output.
static CLOSING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(ok|FAIL)\s+(\S+)\s+(?:[0-9.]+s|\(cached\)|\[\w+ failed\])"));
/// The time that a CI service puts before each line of its log.
static STAMP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[?[0-9-]{10}T[0-9:.]+Z\]? "));
static DEATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|\t *)((?:panic: |fatal error: |\*\*\* Test killed|signal: |SIG[A-Z]+: ).*)")
});

#[derive(Default)]
struct Reader<'a> {
    contents: Contents,
    package: &'a str,
    /// The benchmark whose name is printed, and whose figures are still to come.
    running: Option<&'a str>,
    /// What the program said last as it died.
    last_words: Option<&'a str>,
    has_package_failed: bool,
    /// Whether some line is one that only `go test` writes.
    is_recognized: bool,
    stated: HashMap<&'a str, Direction>,
    benchmarks: HashSet<(&'a str, &'a str)>,
}

/// `None` if it is not the output of `go test`.
pub(super) fn read(text: &str) -> Option<Contents> {
    let mut reader = Reader {
        contents: Contents::of("go test"),
        ..Reader::default()
    };
    text.split(['\n', '\r']).for_each(|line| reader.line(line));

    // A test binary that is run by itself has nobody to write FAIL after it.
    if reader.contents.course.closing_lines == 0 && !reader.has_package_failed {
        match reader.last_words {
            Some(_) => reader.fail_running(),
            None if reader.running.is_some() => reader.contents.cut_short(),
            None => {}
        }
    }

    let mut contents = reader.contents;
    contents.course.records = contents.counts.get("result_lines").copied();
    for series in &mut contents.series {
        series.better = reader
            .stated
            .get(series.measure.as_str())
            .copied()
            .or(series.better);
    }
    reader.is_recognized.then_some(contents)
}

impl<'a> Reader<'a> {
    fn line(&mut self, line: &'a str) {
        let line = &line[STAMP.find(line).map_or(0, |it| it.end())..];
        if let Some(words) = DEATH.captures(line).and_then(|it| it.get(1)) {
            self.last_words.get_or_insert(words.as_str());
        }
        if let Some(closing) = CLOSING.captures(line) {
            return self.close(
                closing.get(2).map_or("", |it| it.as_str()),
                &closing[1] == "ok",
            );
        }

        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["goos:", _] => self.is_recognized = true,
            ["pkg:", name] => self.package = name,
            ["PASS"] => self.contents.course.closing_lines = 1,
            ["Unit", unit, ref facts @ ..] => {
                for word in facts.iter().filter_map(|it| it.strip_prefix("better=")) {
                    let better = if word == "higher" {
                        Direction::Higher
                    } else {
                        Direction::Lower
                    };
                    self.stated.insert(unit, better);
                }
            }
            ["---", "FAIL:", name, ..] | [_, "---", "FAIL:", name, ..] => {
                self.contents
                    .fail(&self.full_name(name), "go test reports FAIL");
                (self.running, self.has_package_failed) = (None, true);
            }
            ["---", "SKIP:", ..] | [_, "---", "SKIP:", ..] => self.running = None,
            [name, ref rest @ ..] if is_benchmark(name) => {
                // With -v, each name has a line of its own too. Only a tab promises figures.
                if line.contains('\t') {
                    self.running = Some(name);
                }
                self.figures(name, rest);
            }
            ref words => {
                if let Some(name) = self.running {
                    self.figures(name, words);
                }
            }
        }
    }

    /// Reads the count of iterations and the figures that end a line, after whatever the
    /// benchmark printed.
    fn figures(&mut self, name: &'a str, words: &[&'a str]) {
        let is_figure =
            |it: &&[&str]| it[0].parse::<f64>().is_ok() && it[1].parse::<f64>().is_err();
        let count = words.rchunks_exact(2).take_while(is_figure).count();
        let (printed, figures) = words.split_at(words.len() - 2 * count);
        let has_iterations = printed.last().is_some_and(|it| it.parse::<u64>().is_ok());
        let has_unit = figures.iter().any(|it| it.contains('/'));
        if count == 0 || !has_iterations || !(has_unit || printed.len() == 1) {
            return;
        }

        self.contents.row("result_lines", name);
        self.contents.count(
            "benchmarks",
            self.benchmarks.insert((self.package, name)).into(),
        );
        (self.running, self.last_words, self.is_recognized) = (None, None, true);
        self.contents.course.closing_lines = 0;

        let name = self.full_name(name);
        let all = figures
            .chunks_exact(2)
            .map(|it| series(&name, it[0].parse().ok(), it[1]));
        self.contents.series.extend(all);
    }

    fn close(&mut self, package: &'a str, is_ok: bool) {
        if !is_ok && !self.has_package_failed {
            self.package = package;
            self.fail_running();
        }
        self.contents.course.closing_lines = 2;
        (self.running, self.last_words, self.has_package_failed) = (None, None, false);
        self.is_recognized = true;
    }

    fn fail_running(&mut self) {
        let name = self
            .running
            .map_or(self.package.to_owned(), |name| self.full_name(name));
        self.contents
            .fail(&name, self.last_words.unwrap_or("go test reports FAIL"));
    }

    fn full_name(&self, name: &str) -> String {
        if self.package.is_empty() {
            name.to_owned()
        } else {
            format!("{}.{name}", self.package)
        }
    }
}

fn is_benchmark(word: &str) -> bool {
    word.strip_prefix("Benchmark")
        .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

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
