//! The text of `go test -bench`. Each line is a replicate, as it is for benchstat.

use std::collections::{HashMap, HashSet};

use super::Contents;
use crate::Series;

/// `None` if no line is a result.
pub(super) fn read(text: &str) -> Option<Contents> {
    let mut contents = Contents::of("go test");
    let (mut package, mut stated) = ("", HashMap::new());
    let mut benchmarks = HashSet::new();
    for line in text.split(['\n', '\r']) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["pkg:", name] => package = name,
            ["Unit", unit, ref facts @ ..] => {
                stated.extend(
                    facts
                        .iter()
                        .filter_map(|it| Some((unit, it.strip_prefix("better=")? == "higher"))),
                );
            }
            ["---", "FAIL:", name, ..] => contents.warnings.push(format!("`{name}` failed")),
            [name, iterations, ref pairs @ ..]
                if name.starts_with("Benchmark") && iterations.parse::<u64>().is_ok() =>
            {
                let values = pairs
                    .chunks_exact(2)
                    .filter_map(|it| Some((it[0].parse::<f64>().ok()?, it[1])));
                let values: Vec<_> = values.collect();
                if values.is_empty() {
                    continue;
                }
                contents.row("result_lines", name);
                contents.count("benchmarks", benchmarks.insert((package, name)).into());
                let name =
                    if package.is_empty() { name.to_owned() } else { format!("{package}.{name}") };
                for (value, unit) in values {
                    let mut series = Series::new(&name, unit, unit, [[value]]);
                    series.is_steady = matches!(unit, "B/op" | "allocs/op");
                    let is_known =
                        unit.ends_with("/s") || unit.ends_with("/op") || stated.contains_key(unit);
                    let series =
                        series.higher_if(stated.get(unit).copied().unwrap_or(unit.ends_with("/s")));
                    // MB/s says what ns/op says, and a custom figure may be no cost at all.
                    contents.series.push(if is_known && unit != "MB/s" {
                        series
                    } else {
                        series.unjudged()
                    });
                }
            }
            _ => {}
        }
    }
    (!benchmarks.is_empty()).then_some(contents)
}
