//! Checks that both sides ran to their end, without failing, under the same load.
//!
//! The shares and factors here were set by hand.

use std::collections::BTreeSet;

use hotdiff_schema::{Doubt, Failure, Pair, Side};

use crate::results::Course;
use crate::series::{Importance, NANOSECONDS};
use crate::{Results, Series};

/// A run with this share of the other side's records, or of its time, is as long.
const AS_LONG: f64 = 0.98;
/// Where no time is known, a time limit may have given one run a few records less.
const AS_MANY: f64 = 0.9;
/// Two tests put the same load on a system if their numbers of users are within this factor.
const SAME_USERS: f64 = 1.1;
/// With this share of failures, a run's times are those of its failures.
const MOSTLY: f64 = 0.5;
/// Compression can shrink an answer tenfold, and hardly more.
const NEXT_TO_NOTHING: f64 = 0.05;

/// Returns the after side's failures that the before side does not share.
pub(crate) fn new_failures(sides: &Pair<Results>) -> Vec<Failure> {
    let mut failures = sides.after.failures.clone();
    failures.retain(|new| sides.before.failures.iter().all(|old| old.name != new.name));
    failures
}

/// Lists the signs that a side is not whole, or that the sides did not run the same test.
pub(crate) fn doubts(sides: &Pair<Results>) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for side in Side::BOTH {
        let courses = &sides[side].courses;
        if courses.iter().any(|(_, course)| course.is_cut_short) {
            doubts.push(Doubt::CutShort { side });
        }
        if courses.iter().any(|(_, course)| course.has_earlier_runs) {
            doubts.push(Doubt::EarlierRuns { side });
        }
    }

    // The length of a run can be compared only between files of one tool.
    let formats: BTreeSet<_> = sides
        .after
        .courses
        .iter()
        .map(|(format, _)| *format)
        .collect();
    for wanted in formats {
        let courses = sides.map(|side| {
            let of_format = side.courses.iter().filter(|(format, _)| *format == wanted);
            of_format.map(|(_, course)| *course).collect()
        });
        doubts.extend(other_load(&courses).or_else(|| shorter_run(&courses)));
    }

    doubts.extend(failed_runs(sides));
    doubts
}

/// Returns a doubt if something now takes no time, or gives next to no answer. It has then most
/// likely not done its work, and is no improvement.
pub(crate) fn less_work(pair: Pair<&Series>) -> Option<Doubt> {
    let series = pair.before;
    let centres = pair.map(|series| series.figure(series.statistics[0]));
    let before = centres.before?;

    let remainder = if series.shows_work {
        NEXT_TO_NOTHING * before
    } else if series.importance == Importance::Main && series.unit == NANOSECONDS {
        0.0
    } else {
        return None;
    };

    // A figure that was near its resolution can be rounded to nothing by chance.
    let has_vanished = centres.after? <= remainder && before > series.resolution / NEXT_TO_NOTHING;
    has_vanished.then(|| Doubt::LessWork {
        name: series.title(),
    })
}

/// Returns a doubt if the files say that the sides had clearly different numbers of virtual users.
fn other_load(courses: &Pair<Vec<Course>>) -> Option<Doubt> {
    let most = courses.map(|courses| courses.iter().filter_map(|course| course.users).max());
    let users = Pair {
        before: most.before?,
        after: most.after?,
    };

    let fewer = users.before.min(users.after);
    let more = users.before.max(users.after);
    (more as f64 > fewer as f64 * SAME_USERS).then_some(Doubt::OtherLoad { users })
}

/// Returns a doubt if a run of one side is shorter than every run of the other. A log that is cut
/// at the end of a line looks whole, and only the other side shows that it is not.
fn shorter_run(courses: &Pair<Vec<Course>>) -> Option<Doubt> {
    for (side, others) in [
        (Side::After, &courses.before),
        (Side::Before, &courses.after),
    ] {
        let others: Vec<_> = others
            .iter()
            .filter(|other| other.records.is_some())
            .collect();
        let mut runs = courses[side].iter();
        if !others.is_empty()
            && runs.any(|run| others.iter().all(|other| is_shorter(run, other, side)))
        {
            return Some(Doubt::ShorterRun { side });
        }
    }
    None
}

/// Returns whether a run of `side` seems to have been stopped, given a run of the other side.
///
/// A test with a time limit keeps its length, and one with a set number of requests keeps those.
/// Only a run that was stopped loses both. Without times, the lines that close a run decide.
fn is_shorter(run: &Course, other: &Course, side: Side) -> bool {
    let has_fewer_records = |share: f64| match (run.records, other.records) {
        (Some(own), Some(others)) => (own as f64) < others as f64 * share,
        _ => false,
    };
    let lacks_closing = run.closing_lines < other.closing_lines;

    match run.seconds.zip(other.seconds) {
        Some((own, others)) => {
            has_fewer_records(AS_LONG) && own < (others * AS_LONG).min(others - other.slack)
        }
        None if side == Side::Before => lacks_closing && has_fewer_records(1.0),
        None => lacks_closing || (run.closing_lines == 0 && has_fewer_records(AS_MANY)),
    }
}

/// Lists the doubts that come from failures: a side that mostly failed, an after side that failed
/// at all by its own tool's word, and each benchmark that has no baseline because it failed.
fn failed_runs(sides: &Pair<Results>) -> Vec<Doubt> {
    let rates = sides.map(worst_failure_rate);
    let mut doubts = Vec::new();

    // What fails is often quick, so a before side that failed more makes any after side look slow.
    if rates.before >= MOSTLY && rates.after < MOSTLY {
        doubts.push(Doubt::RunFailed { side: Side::Before });
    }

    let mut objectives = sides.after.objectives.iter();
    let broke_a_threshold = objectives.any(|result| result.met == Some(false));
    if rates.after >= MOSTLY || broke_a_threshold || !sides.after.failures.is_empty() {
        doubts.push(Doubt::RunFailed { side: Side::After });
    }

    for failure in &sides.before.failures {
        doubts.push(Doubt::NoBaseline {
            name: failure.name.clone(),
        });
    }
    doubts
}

/// Returns the highest rate of failures among a side's main series, or zero if none counts any.
fn worst_failure_rate(side: &Results) -> f64 {
    side.series
        .iter()
        .filter(|series| series.importance == Importance::Main)
        .filter_map(Series::failure_rate)
        .fold(0.0, f64::max)
}
