//! Finds the earlier runs in a log. JMeter appends to one that exists, and writes no second header.
//!
//! Only a pause in the time stamps shows where one run ends. After a very long one, the samples
//! before it are dropped. A shorter one may be a part of the test, so what comes before it stays,
//! and is only checked for hiding that what comes after is worse.

use hotdiff_schema::{MetricOutcome, Omission, Pair};

use super::{ENOUGH_SAMPLES, Sample, series};
use crate::formats::Contents;
use crate::{Results, judge, merge};

/// No test rests for this many milliseconds.
const BETWEEN_SESSIONS: f64 = 3_600_000.0;
/// JMeter takes longer than this to start again, though a test may pause for as long.
const BETWEEN_RUNS: f64 = 1500.0;
/// A last run must be this much worse to be told from the others.
const MUCH_WORSE: f64 = 0.15;

/// A stretch in which no request was under way.
#[derive(Clone, Copy)]
struct Pause {
    /// The stamp of the first sample after it.
    end: f64,
    milliseconds: f64,
}

impl Pause {
    /// Returns whether a sample comes after it. One without a time stamp counts as if it did.
    fn precedes(self, sample: &Sample) -> bool {
        sample.stamp.is_none_or(|stamp| stamp >= self.end)
    }
}

/// Returns the samples since the last long rest. It notes in `into` that others were dropped, and
/// whether these still seem to have earlier runs that hide the last.
pub(super) fn latest(mut samples: Vec<Sample>, into: &mut Contents) -> Vec<Sample> {
    let rests: Vec<_> = pauses(&samples)
        .into_iter()
        .filter(|pause| pause.milliseconds >= BETWEEN_SESSIONS)
        .collect();
    if let Some(rest) = rests.last() {
        samples.retain(|sample| rest.precedes(sample));
        into.omissions.push(Omission::EarlierRuns {
            total: rests.len() + 1,
        });
    }

    if let Some(restart) = last_possible_restart(&samples) {
        let (after, before) = samples
            .iter()
            .cloned()
            .partition(|sample| restart.precedes(sample));
        into.course.has_earlier_runs = is_much_worse(&Pair { before, after });
    }
    samples
}

/// Returns the length of the longest pause, in milliseconds.
pub(super) fn longest_pause(samples: &[Sample]) -> f64 {
    pauses(samples)
        .iter()
        .map(|pause| pause.milliseconds)
        .fold(0.0, f64::max)
}

/// Finds the last pause in which JMeter could have started again, and after which there are enough
/// samples to judge.
fn last_possible_restart(samples: &[Sample]) -> Option<Pause> {
    let has_enough_after = |pause: Pause| {
        // The later samples are near the end, so the search from there can stop early.
        let mut after = samples.iter().rev().filter(|sample| pause.precedes(sample));
        after.nth(ENOUGH_SAMPLES).is_some()
    };
    pauses(samples)
        .into_iter()
        .rfind(|pause| pause.milliseconds >= BETWEEN_RUNS && has_enough_after(*pause))
}

/// Lists the pauses in the order of time, which need not be that of the samples.
fn pauses(samples: &[Sample]) -> Vec<Pause> {
    let mut timed: Vec<_> = samples
        .iter()
        .filter_map(|sample| Some((sample.stamp?, sample.milliseconds.unwrap_or(0.0))))
        .collect();
    timed.sort_by(|(one, _), (other, _)| one.total_cmp(other));

    let mut busy_until = timed.first().map_or(0.0, |(stamp, _)| *stamp);
    let pause_before = |(stamp, milliseconds): (f64, f64)| {
        let idle = stamp - busy_until;
        busy_until = busy_until.max(stamp + milliseconds);
        (idle > 0.0).then_some(Pause {
            end: stamp,
            milliseconds: idle,
        })
    };
    timed.into_iter().filter_map(pause_before).collect()
}

/// Compares two parts of a log as two sides, and returns whether an endpoint regressed.
fn is_much_worse(parts: &Pair<Vec<Sample>>) -> bool {
    let sides = parts.map(|samples| {
        let of_endpoints = series(samples)
            .into_iter()
            .filter(|series| !series.name.is_empty());
        Results::default().with_series(merge(of_endpoints))
    });

    judge(&sides, MUCH_WORSE, &mut Vec::new())
        .metrics
        .iter()
        .any(|metric| metric.outcome == MetricOutcome::Regression)
}
