//! Reads time stamps, in the spellings that JMeter's `timestamp_format` and spreadsheets give them.
//!
//! A log does not say which spelling it has, so that is told from the whole column. Only the
//! distances between the stamps matter, so their origin is arbitrary and time zones are ignored.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::Date;
use regex::{Captures, Regex};

use super::spreadsheet;
use crate::formats::MILLISECONDS_PER_SECOND;
use crate::pattern;

const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;
/// A number in this range is taken for seconds since 1970. It covers the years 2001 to 2286.
const EPOCH_SECONDS: Range<f64> = 1e9..1e10;
/// Milliseconds since 1970 must be in this range, which covers the years 1973 to 2286.
const EPOCH_MILLISECONDS: Range<f64> = 1e11..1e13;
/// Stamps that are all multiples of this many milliseconds have been rounded.
const ROUNDING_STEP: f64 = 100_000.0;
/// A finer step is sign enough if they are written with an exponent.
const ROUNDING_STEP_WITH_EXPONENT: f64 = 10_000.0;

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
/// Where the year, the month and the day can stand in a date.
const ORDERS: [[usize; 3]; 3] = [[0, 1, 2], [2, 0, 1], [2, 1, 0]];

/// A time of day. Its groups are the hour, the minute, the second, a fraction, and `am` or `pm`. It
/// also takes in a zone's offset, so that this is not left over as a part of the date.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)([0-9]{1,2}):([0-9]{2}):([0-9]{2})(?:[.,:]([0-9]+))?\s*([ap]m)?",
        r"(?:\s*[+-][0-9]{2}:?[0-9]{2}\b)?",
    ))
});
/// A date and a time without any separator, such as `20260131235959500`.
static COMPACT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(20[0-9]{6})[ T_-]?([0-9]{2})([0-9]{2})([0-9]{2})\.?([0-9]*)$"));
/// A number, or a word that is long enough to name a month.
static DATE_PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+|[A-Za-z]{3,}"));

/// Reads a column as milliseconds. Returns `None` unless all of it can be read to the second or
/// better.
pub(super) fn read(cells: &[&str]) -> Option<Vec<f64>> {
    let first = cells.first()?;
    if !first.contains(':') && !COMPACT.is_match(first) {
        return since_1970(cells);
    }

    // The wrong order of a date's parts makes a night look like a month, so the order that gives
    // the shortest test is taken.
    let read_in_order = |order| -> Option<Vec<f64>> {
        cells
            .iter()
            .map(|cell| date_and_time(cell, order))
            .collect()
    };
    let readings = ORDERS.into_iter().filter_map(read_in_order);
    let stamps = readings.min_by(|one, other| span(one).total_cmp(&span(other)))?;

    // Without dates, a test that ran over midnight seems to last most of a day.
    let has_date = TIME
        .replace(first, "")
        .contains(|letter: char| letter.is_ascii_digit());
    (has_date || span(&stamps) < MILLISECONDS_PER_DAY / 2.0).then_some(stamps)
}

/// Returns the distance from the earliest stamp to the latest.
fn span(stamps: &[f64]) -> f64 {
    let (first, last) = stamps
        .iter()
        .fold((f64::MAX, f64::MIN), |(first, last), stamp| {
            (first.min(*stamp), last.max(*stamp))
        });
    last - first
}

/// Reads a column of milliseconds or seconds since 1970.
fn since_1970(cells: &[&str]) -> Option<Vec<f64>> {
    let milliseconds = |cell: &&str| {
        // A mark that comes more than once cannot be a decimal one.
        let grouping = ['.', ',']
            .into_iter()
            .find(|mark| cell.matches(*mark).count() > 1);
        let number = spreadsheet::number(cell, grouping)?;
        Some(if EPOCH_SECONDS.contains(&number) {
            number * MILLISECONDS_PER_SECOND
        } else {
            number
        })
    };
    let stamps: Vec<_> = cells.iter().map(milliseconds).collect::<Option<_>>()?;

    // A spreadsheet shows a long number as 1.76760E+12, and saves no more than it shows.
    let are_multiples_of = |step: f64| stamps.iter().all(|stamp| stamp % step == 0.0);
    let is_rounded = are_multiples_of(ROUNDING_STEP)
        || (are_multiples_of(ROUNDING_STEP_WITH_EXPONENT) && cells[0].contains(['E', 'e']));
    let are_dates = stamps
        .iter()
        .all(|stamp| EPOCH_MILLISECONDS.contains(stamp));
    (are_dates && !is_rounded).then_some(stamps)
}

/// Reads a time of day as milliseconds, with its date if it has one. `order` is one of [`ORDERS`].
fn date_and_time(cell: &str, order: [usize; 3]) -> Option<f64> {
    // The added zero keeps the fraction from being empty.
    let cell = &*COMPACT.replace(cell, "$1 $2:$3:$4.${5}0");
    let since_midnight = milliseconds_since_midnight(&TIME.captures(cell)?)?;

    let days = match date_parts(&TIME.replace(cell, " "))[..] {
        [] => 0,
        ref parts @ [_, _, _] => days_since_year_zero(order.map(|position| parts[position]))?,
        _ => return None,
    };
    Some(days as f64 * MILLISECONDS_PER_DAY + since_midnight)
}

/// Converts a match of [`TIME`].
fn milliseconds_since_midnight(time: &Captures<'_>) -> Option<f64> {
    let number = |group: usize| time[group].parse::<f64>().ok();
    let (hour, minute, second) = (number(1)?, number(2)?, number(3)?);
    let fraction: f64 = match time.get(4) {
        Some(digits) => format!("0.{}", digits.as_str()).parse().ok()?,
        None => 0.0,
    };
    let hour = match time.get(5) {
        Some(half) if half.as_str().eq_ignore_ascii_case("pm") => hour % 12.0 + 12.0,
        Some(_) => hour % 12.0,
        None => hour,
    };

    let seconds = (hour * 60.0 + minute) * 60.0 + second + fraction;
    Some((seconds * MILLISECONDS_PER_SECOND).round())
}

/// Returns `None` if there is no such date.
fn days_since_year_zero([year, month, day]: [i16; 3]) -> Option<i64> {
    let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.duration_since(Date::ZERO).as_hours() / 24)
}

/// Returns the numbers in a date, with a month's name as one. Days of the week and time zones are
/// passed over.
fn date_parts(date: &str) -> Vec<i16> {
    let numbers = |part: regex::Match<'_>| match part.as_str().to_lowercase() {
        // Eight digits are a whole date, such as `20260131`.
        digits if digits.len() == 8 && digits.parse::<u32>().is_ok() => {
            [&digits[..4], &digits[4..6], &digits[6..]]
                .iter()
                .filter_map(|field| field.parse().ok())
                .collect()
        }
        word => {
            let month = (1..)
                .zip(MONTHS)
                .find_map(|(number, name)| word.starts_with(name).then_some(number));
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
                super::read(&cells).map(|stamps| stamps[1] - stamps[0]),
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
