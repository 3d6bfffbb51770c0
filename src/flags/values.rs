//! The values of flags that are more than a word or a number.

use std::time::Duration;

use hotdiff_profile::TimeRange;
use hotdiff_schema::{Pair, Resource, Verified};

fn non_negative(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number| *number >= 0.0)
}

/// A bare 0.05 could mean 5% or 0.05%, so it is refused.
pub fn threshold(text: &str) -> Result<f64, &'static str> {
    let percent = match text.strip_suffix('%') {
        Some(number) => non_negative(number),
        None => non_negative(text).filter(|number| *number > 1.0 || *number == 0.0),
    };
    percent
        .filter(|percent| percent.is_finite())
        .map(|percent| percent / 100.0)
        .ok_or("write a percentage with its sign, such as 5%")
}

pub fn operations(text: &str) -> Result<Pair<f64>, &'static str> {
    let count = |text| non_negative(text).filter(|count| count.is_normal());
    let pair = text.split_once(',').and_then(|(before, after)| {
        Some(Pair {
            before: count(before)?,
            after: count(after)?,
        })
    });
    pair.ok_or("write two positive numbers, such as 1000,1200")
}

pub fn time_range(text: &str) -> Result<TimeRange, &'static str> {
    let seconds = |text: &str, open: f64| {
        if text.is_empty() {
            Some(open)
        } else {
            seconds(text)
        }
    };
    let range = text.split_once("..").and_then(|(from, to)| {
        Some(TimeRange {
            from: seconds(from, 0.0)?,
            to: seconds(to, f64::INFINITY)?,
        })
    });
    range
        .filter(|range| range.from < range.to)
        .ok_or("write a range such as 2..10, 500ms.. or ..1m")
}

pub fn replacement(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(old, new)| (old.to_owned(), new.to_owned()))
        .ok_or("write OLD=NEW, such as /build/src=src")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let time = seconds(text).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("write a time such as 500ms, 30s or 5m")
}

pub fn tried(text: &str) -> Result<(String, Verified), &'static str> {
    let parsed = text
        .split_once('=')
        .and_then(|(id, share)| Some((id, share.strip_suffix('%')?.trim().parse::<f64>().ok()?)));
    let (id, percent) = parsed
        .filter(|(_, percent)| percent.is_finite())
        .ok_or("write ID=PERCENT, such as 3074111a=25%")?;
    Ok((id.to_lowercase(), Verified::measured(percent / 100.0, None)))
}

fn seconds(text: &str) -> Option<f64> {
    let units = [
        ("ms", 1e-3),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
        ("", 1.0),
    ];
    units
        .iter()
        .find_map(|(unit, factor)| Some(non_negative(text.strip_suffix(unit)?)? * factor))
}

/// Reads the name of a resource.
pub fn resource(text: &str) -> Result<Resource, String> {
    match text {
        "cpu" => Ok(Resource::Cpu),
        "waiting" => Ok(Resource::Waiting),
        "memory" => Ok(Resource::Memory),
        "instructions" => Ok(Resource::Instructions),
        _ => Err("write cpu, waiting, memory or instructions".to_owned()),
    }
}
