//! Tells recordings that a clock or a person stopped from those that ended with their work.
//! The total of such a window says how long it was, and not how much the work cost.

use hotdiff_schema::{Doubt, Judgement, Measurement, Pair, Unit};

use crate::load::Run;

/// Shorter recordings last a round time too often by chance.
const SHORTEST_WINDOW: f64 = 5.0;
/// Below this share of one core, something else than its own work kept a program running.
const IDLE: f64 = 0.25;
/// Above this share, a program may have run flat out, and then its cost per second never changes.
const BUSY: f64 = 0.9;
/// Idle recordings whose lengths differ by less than this factor count as equally long.
const UNEQUAL: f64 = 1.25;

/// Whether every recording lasts a round time, and not all of them the same.
pub(crate) fn are_round_and_unequal(runs: &Pair<Vec<Run>>) -> bool {
    round_lengths(runs).is_some_and(|all| all.iter().any(|seconds| *seconds != all[0]))
}

/// What to tell a user who named no mode.
pub(crate) fn note(runs: &Pair<Vec<Run>>) -> Option<String> {
    let all = round_lengths(runs)?;
    let first = all.first()?;
    Some(match all.iter().find(|seconds| *seconds != first) {
        Some(other) => format!(
            "the recordings are windows of {first} s and {other} s, so they are compared per second; --mode total compares their totals"
        ),
        None => format!(
            "every recording lasts {first} s; unless each did the same work in that time, use --operations or --mode share"
        ),
    })
}

/// `judgement` is per second if the windows [are round and unequal](are_round_and_unequal).
pub(crate) fn doubt(runs: &Pair<Vec<Run>>, judgement: &Judgement) -> Option<Doubt> {
    let seconds = mean_of(runs, |run| run.profile.capture.seconds)?;
    let cores = mean_of(runs, cores_in_use);
    let is_worse = judgement.measurement() == Measurement::Worse;

    let is_in_doubt = if are_round_and_unequal(runs) {
        !is_worse && cores.is_none_or(|cores| cores.iter().any(|it| *it > BUSY))
    } else {
        let (shorter, longer) = (
            seconds.before.min(seconds.after),
            seconds.before.max(seconds.after),
        );
        let cores = cores.filter(|cores| cores.iter().all(|it| *it < IDLE))?;
        let is_worse_per_second = cores.after > cores.before * (1.0 + judgement.threshold);
        longer > SHORTEST_WINDOW.max(shorter * UNEQUAL) && !(is_worse && is_worse_per_second)
    };
    is_in_doubt.then_some(Doubt::UnequalWindows { seconds })
}

fn round_lengths(runs: &Pair<Vec<Run>>) -> Option<Vec<f64>> {
    runs.iter()
        .flatten()
        .map(|run| as_round(run.profile.capture.seconds?))
        .collect()
}

/// People choose multiples of five seconds, and a recorder takes a moment to stop. Other whole
/// seconds count only if they are met closely.
fn as_round(seconds: f64) -> Option<f64> {
    let whole = seconds.round();
    let slack = if whole % 5.0 == 0.0 {
        -0.1..0.25
    } else {
        -0.03..0.03
    };
    (whole >= SHORTEST_WINDOW && slack.contains(&(seconds - whole))).then_some(whole)
}

fn cores_in_use(run: &Run) -> Option<f64> {
    let seconds = run.profile.capture.seconds?;
    let is_time = run.profile.metric(run.metric).unit == Unit::Nanoseconds;
    is_time.then(|| run.profile.weight(run.metric).value / 1e9 / seconds)
}

/// `None` unless every run has the figure.
fn mean_of(runs: &Pair<Vec<Run>>, figure: fn(&Run) -> Option<f64>) -> Option<Pair<f64>> {
    let mean =
        |runs: &[Run]| Some(runs.iter().map(figure).sum::<Option<f64>>()? / runs.len() as f64);
    Some(Pair {
        before: mean(&runs.before)?,
        after: mean(&runs.after)?,
    })
}
