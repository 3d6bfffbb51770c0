//! pytest-benchmark, which prints a table for each group of benchmarks.

use std::sync::LazyLock;

use regex::Regex;

use super::{nanoseconds, pattern};

/// A table begins with `Name (time in us)`, and then the names of the columns that the user chose.
static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^Name \(time in (\w+)\) +(.*)"));
/// Each figure may be followed by its ratio to the best one, such as `(1.0)` or `(>1000.0)`.
static RATIO: LazyLock<Regex> = LazyLock::new(|| pattern(r" \(>?(?:[\d.]+|inf)\)"));
/// A row's name may have single spaces in it, and is followed by several.
static ROW: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\S.*?)  +(\d.*)"));
/// The first of these columns that a table has is read. The median is the least upset by noise.
const COLUMNS: [&str; 3] = ["Median", "Mean", "Min"];

/// Finds the figure of each row. A table ends at a blank line.
pub(super) fn read(output: &str) -> Vec<(String, f64)> {
    let mut found = Vec::new();
    let mut lines = output.lines();
    while let Some(header) = lines.find_map(|line| HEADER.captures(line)) {
        let names = || header[2].split_whitespace();
        let Some(column) = COLUMNS
            .iter()
            .find_map(|wanted| names().position(|name| name == *wanted))
        else {
            continue;
        };

        let rows = lines.by_ref().take_while(|line| !line.trim().is_empty());
        found.extend(rows.filter_map(|line| {
            let row = ROW.captures(line)?;
            let figures = RATIO.replace_all(&row[2], "");
            let figure = figures.split_whitespace().nth(column)?;
            Some((row[1].to_owned(), nanoseconds(figure, &header[1])?))
        }));
    }
    found
}

#[cfg(test)]
mod tests {
    use crate::harnesses::listed;

    #[test]
    fn the_median_is_read_from_between_the_ratios() {
        let output = "Name (time in us)    Min          Median        Rounds\n-------\n\
                      test_a[x y]       1.0 (1.0)      2.0 (1.0)        9\n\
                      test_b        1,500.0 (>1000.0)  2,500.0 (>1000.0)  9\n-------\n\n\
                      total  12 13\n";

        assert_eq!(listed(output), ["test_a[x y]: 2000", "test_b: 2500000"]);
    }
}
