//! `go test -bench`, which prints `BenchmarkSum-8  5000  240.1 ns/op`.

use std::sync::LazyLock;

use hotdiff_profile::base_name;
use regex::Regex;

use super::{nanoseconds, pattern};

/// A benchmark's name may end with the number of processors.
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(Benchmark\S*?)(?:-\d+)?(?:\s|$)"));
static FIGURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d\s+([\d.]+) ns/op"));

/// Finds each figure, and names it after the last benchmark and package above it. A benchmark that
/// prints something has its figure on a later line than its name.
pub(super) fn read(output: &str) -> Vec<(String, f64)> {
    let mut found = Vec::new();
    let mut package = String::new();
    let mut running = None;
    for line in output.lines() {
        if let Some(name) = line.strip_prefix("pkg: ") {
            package = format!(" in {name}");
        }
        if let Some(name) = NAME.captures(line) {
            running = Some(format!("{}{package}", &name[1]));
        }
        if let Some(figure) = FIGURE.captures(line) {
            found.extend(running.take().zip(nanoseconds(&figure[1], "ns")));
        }
    }
    found
}

/// Returns a `go test` command that runs one benchmark and no tests, or `None` for any other
/// command. The flags come last, since Go goes by the last of each.
pub(super) fn only_benchmark(command: &[String], benchmark: &str) -> Option<Vec<String>> {
    if base_name(command.first()?) != "go" || command.get(1)? != "test" {
        return None;
    }

    // Go matches each level of a name by a pattern of its own. A name's own number, as in
    // `size-8`, may have been taken for the number of processors.
    let name = benchmark.split(' ').next()?;
    let levels = regex::escape(name).replace('/', "$/^");
    let flags = ["-run=^$".to_owned(), format!(r"-bench=^{levels}(-\d+)?$")];

    // What follows `-args` is not read by the `go` command.
    let end = command.iter().position(|word| word == "-args");
    let (own, passed_on) = command.split_at(end.unwrap_or(command.len()));
    Some([own, &flags, passed_on].concat())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harnesses::listed;

    #[test]
    fn one_benchmark_is_chosen_by_each_level_of_its_name() {
        let filtered = |line: &str| {
            let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
            only_benchmark(&words, "BenchmarkSum/1.5 in shop").map(|words| words.join(" "))
        };

        assert_eq!(
            filtered("go test -bench . -args -big").unwrap(),
            r"go test -bench . -run=^$ -bench=^BenchmarkSum$/^1\.5(-\d+)?$ -args -big"
        );
        assert_eq!(filtered("make test"), None);
    }

    #[test]
    fn repeats_are_averaged_and_packages_are_kept_apart() {
        let output = "pkg: a\nBenchmarkSum-2 \t 50\t 10 ns/op\nBenchmarkSum-2 \t 50\t 40 ns/op\n\
                      pkg: b\nBenchmarkSum-2 \thello\n 9\t 0.5 ns/op\t 8 B/op\n";

        assert_eq!(
            listed(output),
            ["BenchmarkSum in a: 20", "BenchmarkSum in b: 0.5"]
        );
    }
}
