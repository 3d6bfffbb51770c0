//! The two harnesses behind `cargo bench`: Criterion, and Rust's own libtest.

use std::sync::LazyLock;

use hotdiff_profile::base_name;
use regex::Regex;

use super::{nanoseconds, pattern};

/// Criterion prints `parse  time: [1.1 ms 1.2 ms 1.3 ms]`, with its estimate in the middle. A long
/// name gets a line of its own.
static CRITERION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(\S.*?)\s+time: +\[[\d.]+ \S+ ([\d.]+) (\S+) [\d.]+ \S+\]"));
static LIBTEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^test (.+?) +\.\.\. bench: +([\d,.]+) (ns)/iter"));

pub(super) fn read_criterion(output: &str) -> Vec<(String, f64)> {
    figures(&CRITERION, output)
}

pub(super) fn read_libtest(output: &str) -> Vec<(String, f64)> {
    figures(&LIBTEST, output)
}

/// Returns a `cargo bench` command that runs only one benchmark. These harnesses give a benchmark
/// no function of its name, so its samples could not be told from those of the others. Gives `None`
/// for any other command, and for one that may have a filter already, since only one is allowed.
pub(super) fn only_benchmark(command: &[String], benchmark: &str) -> Option<Vec<String>> {
    let is_cargo = base_name(command.first()?) == "cargo";
    let arguments = &command[command.iter().position(|word| word == "bench")?..];
    // A word after an option is taken to be that option's value.
    let has_filter = arguments.windows(2).any(|words| {
        !words[1].starts_with('-') && (words[0] == "--" || !words[0].starts_with('-'))
    });
    if !is_cargo || has_filter {
        return None;
    }

    let mut words = command.to_vec();
    if !words.iter().any(|word| word == "--") {
        words.push("--".to_owned());
    }
    words.extend(["--exact".to_owned(), benchmark.to_owned()]);
    Some(words)
}

/// Finds the matches of a pattern whose groups are a name, a number and its unit.
fn figures(line: &Regex, output: &str) -> Vec<(String, f64)> {
    let matches = line.captures_iter(output).map(|found| found.extract());
    matches
        .filter_map(|(_, [name, number, unit])| Some((name.to_owned(), nanoseconds(number, unit)?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harnesses::listed;

    #[test]
    fn criterions_estimate_is_read_and_its_change_is_not() {
        let output = "a rather long name/of a benchmark\n    time:   [1.0 µs 1.5 µs 2.0 µs]\n\
                      \x20change:\n    time:   [+1.0% +2.0% +3.0%] (p = 0.00 < 0.05)\n\
                      test sum ... bench:       1,200.50 ns/iter (+/- 9)\n";

        assert_eq!(
            listed(output),
            ["a rather long name/of a benchmark: 1500", "sum: 1200.5"]
        );
    }

    #[test]
    fn a_filter_is_added_only_where_there_is_none() {
        let filtered = |line: &str| {
            let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
            only_benchmark(&words, "sum").map(|words| words.join(" "))
        };

        assert_eq!(
            filtered("cargo bench -p a").unwrap(),
            "cargo bench -p a -- --exact sum"
        );
        assert_eq!(
            ["cargo bench -- su", "make bench"].map(filtered),
            [None, None]
        );
    }
}
