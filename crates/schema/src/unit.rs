//! Units, and how values in them are written for people.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The unit of a metric. Values in any other unit are converted to one of these as they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// The values are times, in nanoseconds.
    Nanoseconds,
    /// The values are amounts of memory, in bytes.
    Bytes,
    /// The values count samples, cycles, objects or anything else.
    Count,
}

impl fmt::Display for Unit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Unit::Nanoseconds => "nanoseconds",
            Unit::Bytes => "bytes",
            Unit::Count => "count",
        })
    }
}

/// Writes a value with three significant digits and a fitting unit.
///
/// ```
/// use hotdiff_schema::{Unit, amount};
///
/// assert_eq!(amount(1.234e9, Unit::Nanoseconds), "1.23 s");
/// assert_eq!(amount(2048.0, Unit::Bytes), "2.00 KiB");
/// assert_eq!(amount(1500.0, Unit::Count), "1500");
/// ```
pub fn amount(value: f64, unit: Unit) -> String {
    let (step, names): (f64, &[&str]) = match unit {
        _ if value == 0.0 => return "0".to_owned(),
        Unit::Count if value.abs() < 1e5 && (value.fract() == 0.0 || value.abs() >= 100.0) => {
            return format!("{value:.0}");
        }
        Unit::Count => (1e3, &["", "k", "M", "G", "T"]),
        Unit::Nanoseconds => (1e3, &[" ns", " µs", " ms", " s"]),
        Unit::Bytes => (1024.0, &[" B", " KiB", " MiB", " GiB", " TiB"]),
    };
    let (mut scaled, mut at) = (value, 0);
    while scaled.abs() >= 999.5 && at + 1 < names.len() {
        (scaled, at) = (scaled / step, at + 1);
    }
    let decimals = [99.95, 9.995]
        .iter()
        .filter(|bound| scaled.abs() < **bound)
        .count();
    format!("{scaled:.decimals$}{}", names[at])
}

/// Writes a relative change with its sign, such as `+40%` for 0.4. A change of under 10% gets a
/// decimal, and a thousandfold one is written as infinite.
pub fn percent(change: f64) -> String {
    match change {
        1000.0.. => "+∞".to_owned(),
        _ => format!(
            "{:+.*}%",
            usize::from(change.abs() < 0.0995),
            change * 100.0
        ),
    }
}
