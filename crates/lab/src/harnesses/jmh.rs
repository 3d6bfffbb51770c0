//! JMH, which ends with a table of rows such as `Json.parse  9  avgt  5  1.2 ± 0.1  us/op`.

use std::sync::LazyLock;

use regex::Regex;

use super::{nanoseconds, pattern};

/// The columns are the name, any parameters, the mode, the count, the score, its error and its
/// unit. A single iteration has no count and no error. A name with a colon is a secondary figure.
/// A build tool may put its `[info]` before each line.
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^(?:\[\w+\] )?([\w.$]+(?: .*?)?) +(thrpt|avgt|sample|ss) +(?:\d+ +)?([\d.,]+) +(?:\S+ +[\d.,]+ +)?(\w+)/(\w+)\s*$",
    )
});

/// Finds each row's score. Its name includes its parameters and its mode, and a throughput is
/// turned into a time.
pub(super) fn read(output: &str) -> Vec<(String, f64)> {
    let rows = ROW.captures_iter(output).map(|row| row.extract());
    rows.filter_map(|(_, [name, mode, score, above, below])| {
        // JMH writes a score in the user's locale, which may have a decimal comma.
        let score = score.replace(',', ".");
        let time = match (above, below) {
            ("ops", unit) => nanoseconds("1", unit)? / score.parse::<f64>().ok()?,
            (unit, _) => nanoseconds(&score, unit)?,
        };
        let words: Vec<_> = name.split_whitespace().chain([mode]).collect();
        Some((words.join(" "), time))
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use crate::harnesses::listed;

    #[test]
    fn a_throughput_becomes_a_time() {
        let output = "Benchmark    (size)   Mode  Cnt   Score   Error   Units\n\
                      Json.parse       9  thrpt    5  500,000 ± 1,000  ops/ms\n\
                      [info] Json.print N/A   avgt         1.500           us/op\n\
                      Json.print:gc.time N/A avgt  5    3.000           ms/op\n";

        assert_eq!(
            listed(output),
            ["Json.parse 9 thrpt: 2000", "Json.print N/A avgt: 1500"]
        );
    }
}
