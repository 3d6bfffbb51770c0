//! `go test -bench`, which prints `BenchmarkSum-8  5000  240.1 ns/op`.

use std::sync::LazyLock;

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

#[cfg(test)]
mod tests {
    use crate::harnesses::listed;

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
