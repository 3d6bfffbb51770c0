//! Finds the earlier runs in a log. JMeter appends to one that exists, and writes no second header.

use hotdiff_schema::{MetricOutcome, Omission, Pair};

use super::{MANY, Sample, series};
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

/// The samples since the last long rest. A shorter one may be a part of the test, so what comes
/// before it stays, and is only checked for hiding what comes after.
pub(super) fn latest(mut samples: Vec<Sample>, into: &mut Contents) -> Vec<Sample> {
    let is_since = |it: &Sample, pause: Pause| it.stamp.is_none_or(|stamp| stamp >= pause.end);

    let rests: Vec<_> = pauses(&samples)
        .into_iter()
        .filter(|it| it.milliseconds >= BETWEEN_SESSIONS)
        .collect();
    if let Some(rest) = rests.last() {
        samples.retain(|it| is_since(it, *rest));
        into.omissions.push(Omission::EarlierRuns {
            total: rests.len() + 1,
        });
    }

    let restart = pauses(&samples).into_iter().rev().find(|pause| {
        pause.milliseconds >= BETWEEN_RUNS
            && samples
                .iter()
                .rev()
                .filter(|it| is_since(it, *pause))
                .nth(MANY)
                .is_some()
    });
    if let Some(restart) = restart {
        let (after, before) = samples
            .iter()
            .cloned()
            .partition(|it| is_since(it, restart));
        into.course.has_earlier_runs = is_worse(&Pair { before, after });
    }
    samples
}

/// In milliseconds.
pub(super) fn longest_pause(samples: &[Sample]) -> f64 {
    pauses(samples)
        .iter()
        .map(|it| it.milliseconds)
        .fold(0.0, f64::max)
}

fn pauses(samples: &[Sample]) -> Vec<Pause> {
    let timed = samples
        .iter()
        .filter_map(|it| Some((it.stamp?, it.milliseconds.unwrap_or(0.0))));
    let mut timed: Vec<_> = timed.collect();
    timed.sort_by(|one, other| one.0.total_cmp(&other.0));

    let mut busy_until = timed.first().map_or(0.0, |it| it.0);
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

fn is_worse(parts: &Pair<Vec<Sample>>) -> bool {
    let sides = parts.map(|samples| {
        let of_endpoints = series(samples).into_iter().filter(|it| !it.name.is_empty());
        Results::default().with_series(merge(of_endpoints))
    });
    let judged = judge(&sides, MUCH_WORSE, &mut Vec::new());
    judged
        .metrics
        .iter()
        .any(|it| it.outcome == MetricOutcome::Regression)
}
