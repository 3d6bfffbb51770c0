//! Reads the figures that benchmark harnesses print.
//!
//! A harness repeats an operation for a set time, so a slower operation does not make its run any
//! longer. Only the time of one operation, which it prints, shows a regression.
//!
//! To add a harness, write its module and name it in [`HARNESSES`].

mod cargo;
mod go;
mod google;
mod jmh;
mod pytest;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::sync::LazyLock;

use regex::Regex;

use crate::process::tail;

/// The nanoseconds that one operation takes, by the name of its benchmark.
pub(crate) type Benchmarks = BTreeMap<String, f64>;

/// Finds one harness's figures in an output: each benchmark's name, and its nanoseconds.
type Harness = fn(&str) -> Vec<(String, f64)>;

const HARNESSES: [Harness; 6] = [
    go::read,
    cargo::read_criterion,
    cargo::read_libtest,
    google::read,
    pytest::read,
    jmh::read,
];

/// Some harnesses colour their output even if it goes to a file.
static COLOURS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[\d;]*[mK]"));

/// Finds the benchmarks in what a command printed. Figures of one name get their geometric mean.
/// Most are repetitions, but if they are different benchmarks, a slow one then cannot hide a fast
/// one.
pub(crate) fn read(output: &str) -> Benchmarks {
    let output = COLOURS.replace_all(output, "");

    let mut repeats = BTreeMap::<_, Vec<_>>::new();
    for (name, nanoseconds) in HARNESSES.iter().flat_map(|read| read(&output)) {
        if nanoseconds.is_normal() {
            repeats.entry(name).or_default().push(nanoseconds);
        }
    }
    let means = repeats.into_iter().map(|(name, figures)| {
        let root = 1.0 / figures.len() as f64;
        (
            name,
            figures.iter().map(|figure| figure.powf(root)).product(),
        )
    });
    means.collect()
}

/// Finds the benchmarks in a file of output. Only the end is read unless that has some, since an
/// ordinary program may print gigabytes.
pub(crate) fn read_file(mut output: &File) -> Benchmarks {
    let at_end = read(&tail(output));
    let mut whole = Vec::new();
    if at_end.is_empty()
        || output
            .rewind()
            .and_then(|()| output.read_to_end(&mut whole))
            .is_err()
    {
        return at_end;
    }
    read(&String::from_utf8_lossy(&whole))
}

/// Rewrites a command so that it runs only one of its benchmarks, where its tool has a way to.
pub(crate) fn only_benchmark(command: &[String], benchmark: &str) -> Option<Vec<String>> {
    cargo::only_benchmark(command, benchmark).or_else(|| go::only_benchmark(command, benchmark))
}

/// Returns a pattern for the function that a benchmark is named after. That is `parse` for
/// `Json.parse size=9`, and `BM_parse` for `BM_parse/9`.
pub(crate) fn function_of(benchmark: &str) -> Option<Regex> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_.".contains(letter);
    let qualified = benchmark.split(|letter| !is_in_name(letter)).next()?;
    let function = qualified
        .rsplit('.')
        .next()
        .filter(|name| !name.is_empty())?;
    // A file's name can match too, and is told apart by the extension that follows.
    Regex::new(&format!(r"(^|[.:]){function}($|[(<:]|\.func)")).ok()
}

/// Converts a time, which may have commas between its thousands, to nanoseconds.
fn nanoseconds(number: &str, unit: &str) -> Option<f64> {
    let factor = match unit {
        "ps" => 1e-3,
        "ns" => 1.0,
        "us" | "µs" | "μs" => 1e3,
        "ms" => 1e6,
        "s" => 1e9,
        "min" => 6e10,
        _ => return None,
    };
    Some(number.replace(',', "").parse::<f64>().ok()? * factor)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a test uses every pattern")
}

/// Returns the benchmarks in an output in a form that is easy to compare with.
#[cfg(test)]
fn listed(output: &str) -> Vec<String> {
    let figures = read(output).into_iter();
    figures
        .map(|(name, time)| format!("{name}: {}", time as f32))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_benchmark_is_found_by_its_own_function_only() {
        let function = function_of("BenchmarkSum/small in shop").unwrap();

        assert!(function.is_match("shop.BenchmarkSum.func1"));
        assert!(!function.is_match("shop.BenchmarkSumAll"));
        assert!(!function_of("test_sum[9]").unwrap().is_match("test_sum.py"));
    }

    #[test]
    fn a_program_that_prints_its_own_times_has_no_benchmarks() {
        assert_eq!(
            listed("Benchmark done\nparse 12 ms 11 ms 300\ntime: 4 s\n"),
            [""; 0]
        );
    }
}
