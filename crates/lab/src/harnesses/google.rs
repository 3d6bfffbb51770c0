//! Google Benchmark, which prints a table with rows such as `BM_sum/8  12.1 ns  12.0 ns  5600`.

use std::sync::LazyLock;

use regex::Regex;

use super::{nanoseconds, pattern};

static HEADER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^Benchmark +Time +CPU +Iterations"));
/// The columns are the name, the wall time, the CPU time and the number of iterations.
static ROW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(\S.*?) +([\d.e+]+) ([num]?s) +[\d.e+]+ [num]?s +\d+"));
/// Repetitions are followed by these rows. Their mean and their median are times like any other.
const SPREADS: [&str; 2] = ["_stddev", "_cv"];

/// Finds each row's wall time, which shows waiting too.
pub(super) fn read(output: &str) -> Vec<(String, f64)> {
    let table = HEADER
        .find(output)
        .map_or("", |header| &output[header.end()..]);
    let rows = ROW.captures_iter(table).map(|row| row.extract());
    rows.filter(|(_, [name, _, _])| !SPREADS.iter().any(|ending| name.ends_with(ending)))
        .filter_map(|(_, [name, number, unit])| {
            let name = name.trim_end_matches("_mean").trim_end_matches("_median");
            Some((name.to_owned(), nanoseconds(number, unit)?))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::harnesses::listed;

    #[test]
    fn the_spread_of_repetitions_is_no_benchmark() {
        let output = "Benchmark        Time      CPU   Iterations\n---------\n\
                      BM_sum/8        2.50 us  2.40 us   5600\n\
                      BM_sum/8_mean   2.50 us  2.40 us      3\n\
                      BM_sum/8_stddev 0.10 us  0.10 us      3\n";

        assert_eq!(listed(output), ["BM_sum/8: 2500"]);
    }
}
