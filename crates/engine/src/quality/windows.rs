//! Tells recordings that a clock or a person stopped from those that ended with their work.
//! The total of such a window says how long it was, and not how much the work cost.
//!
//! The numbers here are set by hand.

use hotdiff_delta::Normalization;
use hotdiff_schema::{Doubt, Judgement, Measurement, Pair, Unit, Warning};

use crate::Run;

/// Recordings of fewer seconds than this last a round time too often by chance.
const SHORTEST_WINDOW: f64 = 5.0;
/// Below this share of one core, something else than its own work kept a program running.
const IDLE: f64 = 0.25;
/// Above this share, a program may have run flat out, and then its cost per second never changes.
const BUSY: f64 = 0.9;
/// Idle recordings whose lengths differ by less than this factor count as equally long.
const UNEQUAL: f64 = 1.25;
/// People choose multiples of five seconds, and a recorder takes a moment to stop. So a length
/// counts as such a multiple if it misses it by this many seconds.
const SLACK_OF_USUAL_LENGTH: std::ops::Range<f64> = -0.1..0.25;
/// Any other whole number of seconds must be met this closely.
const SLACK_OF_OTHER_LENGTH: std::ops::Range<f64> = -0.03..0.03;

/// Chooses how to compare runs for a user who named no mode. Windows of different lengths can only
/// be compared per second.
pub(crate) fn normalization(runs: &Pair<Vec<Run>>) -> Normalization {
    if are_round_and_unequal(runs) {
        Normalization::PerSecond
    } else {
        Normalization::Total
    }
}

/// Tells a user who named no mode that the recordings look like windows, if they do.
pub(super) fn warning(runs: &Pair<Vec<Run>>) -> Option<Warning> {
    let lengths = round_lengths(runs)?;
    let first = *lengths.first()?;
    Some(
        match lengths.into_iter().find(|seconds| *seconds != first) {
            Some(other) => Warning::UnequalWindows([first, other]),
            None => Warning::EqualWindows(first),
        },
    )
}

/// Raises a doubt if the lengths of the recordings, and not their work, could have decided the
/// judgement. That is per second or of the totals, as [`normalization`] chose.
pub(super) fn doubt(runs: &Pair<Vec<Run>>, judgement: &Judgement) -> Option<Doubt> {
    let seconds = mean_of(runs, |run| run.profile.capture.seconds)?;
    let cores = mean_of(runs, cores_in_use);
    let is_worse = judgement.measurement() == Measurement::Worse;

    let is_in_doubt = if are_round_and_unequal(runs) {
        // A program that runs flat out costs the same per second, however slow it gets.
        !is_worse && cores.is_none_or(|cores| cores.iter().any(|used| *used > BUSY))
    } else {
        // An idle program, such as a server, was stopped by someone, at no round time.
        let cores = cores.filter(|cores| cores.iter().all(|used| *used < IDLE))?;
        let shorter = seconds.before.min(seconds.after);
        let longer = seconds.before.max(seconds.after);
        let is_worse_per_second = cores.after > cores.before * (1.0 + judgement.threshold);
        longer > SHORTEST_WINDOW.max(shorter * UNEQUAL) && !(is_worse && is_worse_per_second)
    };
    is_in_doubt.then_some(Doubt::UnequalWindows { seconds })
}

/// Tells whether every recording lasts a round time, and not all of them the same.
fn are_round_and_unequal(runs: &Pair<Vec<Run>>) -> bool {
    round_lengths(runs).is_some_and(|lengths| lengths.iter().any(|seconds| *seconds != lengths[0]))
}

/// Returns the length of every recording in whole seconds, if all of them are round.
fn round_lengths(runs: &Pair<Vec<Run>>) -> Option<Vec<f64>> {
    runs.iter()
        .flatten()
        .map(|run| as_round(run.profile.capture.seconds?))
        .collect()
}

/// Returns the whole number of seconds that a person probably asked for, if there is one.
fn as_round(seconds: f64) -> Option<f64> {
    let whole = seconds.round();
    let slack = if whole % 5.0 == 0.0 {
        SLACK_OF_USUAL_LENGTH
    } else {
        SLACK_OF_OTHER_LENGTH
    };
    (whole >= SHORTEST_WINDOW && slack.contains(&(seconds - whole))).then_some(whole)
}

/// Returns how many cores a run kept busy on average, if it measures time and knows its length.
fn cores_in_use(run: &Run) -> Option<f64> {
    let seconds = run.profile.capture.seconds?;
    let is_time = run.profile.metric(run.metric).unit == Unit::Nanoseconds;
    is_time.then(|| run.profile.weight(run.metric).value / 1e9 / seconds)
}

/// Returns each side's mean of a figure, if every run has it.
fn mean_of(runs: &Pair<Vec<Run>>, figure: fn(&Run) -> Option<f64>) -> Option<Pair<f64>> {
    let means = runs.map(|runs| {
        runs.iter()
            .map(figure)
            .collect::<Option<Vec<_>>>()
            .map(hotdiff_stats::mean)
    });
    Some(Pair {
        before: means.before?,
        after: means.after?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normalization_of(before: f64, after: f64) -> Normalization {
        let mut runs = crate::testing::runs("a 1", "a 1");
        runs.before[0].profile.capture.seconds = Some(before);
        runs.after[0].profile.capture.seconds = Some(after);
        normalization(&runs)
    }

    #[test]
    fn only_round_lengths_that_differ_are_compared_per_second() {
        assert_eq!(normalization_of(10.1, 30.2), Normalization::PerSecond);
        assert_eq!(normalization_of(10.1, 10.2), Normalization::Total);
        assert_eq!(normalization_of(10.1, 31.2), Normalization::Total);
    }
}
