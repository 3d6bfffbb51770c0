//! Time stamps, in the spellings that JMeter's `timestamp_format` and spreadsheets give them.

use std::sync::LazyLock;

use regex::Regex;

use super::spreadsheet;
use crate::pattern;

const DAY: f64 = 86_400_000.0;
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
/// Where the year, the month and the day can stand in a date.
const ORDERS: [[usize; 3]; 3] = [[0, 1, 2], [2, 0, 1], [2, 1, 0]];

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)([0-9]{1,2}):([0-9]{2}):([0-9]{2})(?:[.,:]([0-9]+))?\s*([ap]m)?",
        r"(?:\s*[+-][0-9]{2}:?[0-9]{2}\b)?",
    ))
});
/// A date and a time without any separator, such as `20260131235959500`.
static COMPACT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(20[0-9]{6})[ T_-]?([0-9]{2})([0-9]{2})([0-9]{2})\.?([0-9]*)$"));
static DATE_PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+|[A-Za-z]{3,}"));

/// Each in milliseconds. `None` unless all of them can be read to the second or better.
pub(super) fn read(cells: &[&str]) -> Option<Vec<f64>> {
    let first = cells.first()?;
    if !first.contains(':') && !COMPACT.is_match(first) {
        return numbers(cells);
    }

    // Only the distances between them matter, and the wrong order makes a night look like a month.
    let in_order = |order| {
        cells
            .iter()
            .map(|cell| date_and_time(cell, order))
            .collect()
    };
    let readings = ORDERS.into_iter().filter_map::<Vec<f64>, _>(in_order);
    let stamps = readings.min_by(|one, other| span(one).total_cmp(&span(other)))?;

    let has_date = TIME
        .replace(first, "")
        .contains(|it: char| it.is_ascii_digit());
    (has_date || span(&stamps) < DAY / 2.0).then_some(stamps)
}

fn span(stamps: &[f64]) -> f64 {
    let (first, last) = stamps
        .iter()
        .fold((f64::MAX, f64::MIN), |(first, last), it| {
            (first.min(*it), last.max(*it))
        });
    last - first
}

/// Milliseconds or seconds since 1970.
fn numbers(cells: &[&str]) -> Option<Vec<f64>> {
    let number = |cell: &&str| {
        let grouping = ['.', ',']
            .into_iter()
            .find(|mark| cell.matches(*mark).count() > 1);
        let number = spreadsheet::number(cell, grouping)?;
        Some(if (1e9..1e10).contains(&number) {
            number * 1e3
        } else {
            number
        })
    };
    let stamps: Vec<_> = cells.iter().map(number).collect::<Option<_>>()?;

    // A spreadsheet shows a long number as 1.76760E+12, and saves no more than it shows.
    let is_rounded = stamps.iter().all(|it| it % 10_000.0 == 0.0) && cells[0].contains(['E', 'e']);
    let is_date = stamps.iter().all(|it| (1e11..1e13).contains(it));
    (is_date && !is_rounded && stamps.iter().any(|it| it % 100_000.0 != 0.0)).then_some(stamps)
}

fn date_and_time(cell: &str, [year, month, day]: [usize; 3]) -> Option<f64> {
    let cell = &*COMPACT.replace(cell, "$1 $2:$3:$4.${5}0");
    let time = TIME.captures(cell)?;
    let part = |at: usize| time[at].parse::<f64>().ok();
    let hour = match time.get(5).map(|it| it.as_str().eq_ignore_ascii_case("pm")) {
        Some(is_afternoon) => part(1)? % 12.0 + if is_afternoon { 12.0 } else { 0.0 },
        None => part(1)?,
    };
    let fraction = time
        .get(4)
        .map_or(Ok(0.0), |it| format!("0.{}", it.as_str()).parse())
        .ok()?;
    let since_midnight =
        ((((hour * 60.0 + part(2)?) * 60.0 + part(3)?) + fraction) * 1e3_f64).round();

    let days = match date_parts(&TIME.replace(cell, " "))[..] {
        [] => 0,
        ref parts @ [_, _, _] => {
            let date = jiff::civil::Date::new(
                parts[year],
                parts[month].try_into().ok()?,
                parts[day].try_into().ok()?,
            );
            date.ok()?
                .duration_since(jiff::civil::Date::ZERO)
                .as_hours()
                / 24
        }
        _ => return None,
    };
    Some(days as f64 * DAY + since_midnight)
}

/// Its numbers, with a month's name as one. Days of the week and time zones are passed over.
fn date_parts(date: &str) -> Vec<i16> {
    let numbers = |part: regex::Match<'_>| match part.as_str().to_lowercase() {
        digits if digits.len() == 8 && digits.parse::<u32>().is_ok() => {
            [&digits[..4], &digits[4..6], &digits[6..]]
                .iter()
                .filter_map(|it| it.parse().ok())
                .collect()
        }
        word => {
            let month = MONTHS
                .iter()
                .zip(1..)
                .find(|it| word.starts_with(it.0))
                .map(|it| it.1);
            Vec::from_iter(month.or(word.parse().ok()))
        }
    };
    DATE_PART.find_iter(date).flat_map(numbers).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_spelling_gives_the_same_two_seconds_over_midnight() {
        for cells in [
            ["1767311999000", "1767312001000"],
            ["1767311999", "1767312001"],
            ["1.767.311.999.000", "1.767.312.001.000"],
            ["2026/01/01 23:59:59.500", "2026/01/02 00:00:01.500"],
            ["2026-01-31T23:59:59,5+01:00", "2026-02-01T00:00:01,5+01:00"],
            ["01/02/26 11:59:59 PM", "01/03/26 12:00:01 AM"],
            ["01.02.2026 23:59:59", "02.02.2026 00:00:01"],
            [
                "Sat Jan 31 23:59:59 UTC 2026",
                "Sun Feb 01 00:00:01 UTC 2026",
            ],
            ["20260131235959500", "20260201000001500"],
            ["20260131 23:59:59", "20260201 00:00:01"],
        ] {
            assert_eq!(
                super::read(&cells).map(|it| it[1] - it[0]),
                Some(2000.0),
                "{cells:?}"
            );
        }
    }

    #[test]
    fn what_a_spreadsheet_has_rounded_is_not_read() {
        for cells in [
            ["1,76731E+12", "1,76732E+12"],
            ["1.1.2026 22:13", "1.1.2026 22:14"],
        ] {
            assert_eq!(super::read(&cells), None, "{cells:?}");
        }
    }
}
