//! Whether both sides ran to their end, without failing, under the same load.

use hotdiff_schema::{Doubt, Failure, Pair, Side};

use crate::results::Course;
use crate::series::{Importance, NANOSECONDS};
use crate::{Results, Series};

/// A run with this share of the other side's records, or of its time, is as long.
const AS_LONG: f64 = 0.98;
/// Where no time is known, a time limit may have given one run a few records less.
const AS_MANY: f64 = 0.9;
const SAME_USERS: f64 = 1.1;
/// With this share of failures, a run's times are those of its failures.
const MOSTLY: f64 = 0.5;
/// Compression can shrink an answer tenfold, and hardly more.
const NEXT_TO_NOTHING: f64 = 0.05;

/// The after side's failures that the before side does not share.
pub(crate) fn new_failures(sides: &Pair<Results>) -> Vec<Failure> {
    let is_new = |it: &&Failure| sides.before.failures.iter().all(|old| old.name != it.name);
    sides
        .after
        .failures
        .iter()
        .filter(is_new)
        .cloned()
        .collect()
}

pub(crate) fn doubts(sides: &Pair<Results>) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for side in Side::BOTH {
        let has = |sign: fn(&Course) -> bool| sides[side].courses.iter().any(|it| sign(&it.1));
        doubts.extend(has(|it| it.is_cut_short).then_some(Doubt::CutShort { side }));
        doubts.extend(has(|it| it.has_earlier_runs).then_some(Doubt::EarlierRuns { side }));
    }

    let mut formats: Vec<_> = sides.after.courses.iter().map(|it| it.0).collect();
    formats.sort_unstable();
    formats.dedup();
    for format in formats {
        let courses = sides.map(|side| {
            side.courses
                .iter()
                .filter(|it| it.0 == format)
                .map(|it| it.1)
                .collect::<Vec<_>>()
        });
        doubts.extend(other_load(&courses).or_else(|| shorter_run(&courses)));
    }

    doubts.extend(failed_runs(sides));
    doubts
}

/// What takes no time, or gives next to no answer, has most likely not done its work.
pub(crate) fn less_work(pair: Pair<&Series>) -> Option<Doubt> {
    let centre = |it: &Series| it.figure(it.statistics[0]);
    let (before, after) = (centre(pair.before)?, centre(pair.after)?);
    let is_main_time =
        pair.before.importance == Importance::Main && pair.before.unit == NANOSECONDS;

    let left = if pair.before.shows_work {
        NEXT_TO_NOTHING * before
    } else {
        0.0
    };
    let has_vanished = after <= left && before > pair.before.resolution / NEXT_TO_NOTHING;
    (has_vanished && (is_main_time || pair.before.shows_work)).then(|| Doubt::LessWork {
        name: pair.before.title(),
    })
}

fn other_load(courses: &Pair<Vec<Course>>) -> Option<Doubt> {
    let most = courses.map(|all| all.iter().filter_map(|it| it.users).max());
    let users = Pair {
        before: most.before?,
        after: most.after?,
    };
    let (fewer, more) = (users.before.min(users.after), users.before.max(users.after));
    (more as f64 > fewer as f64 * SAME_USERS).then_some(Doubt::OtherLoad { users })
}

/// A log that is cut at the end of a line looks whole, and only the other side shows that it is not.
fn shorter_run(courses: &Pair<Vec<Course>>) -> Option<Doubt> {
    let has_shorter = |side: Side, others: &[Course]| {
        let others: Vec<_> = others.iter().filter(|it| it.records.is_some()).collect();
        let is_shortest = |it| others.iter().all(|other| is_shorter(it, other, side));
        (!others.is_empty() && courses[side].iter().any(is_shortest))
            .then_some(Doubt::ShorterRun { side })
    };
    has_shorter(Side::After, &courses.before).or_else(|| has_shorter(Side::Before, &courses.after))
}

/// A test with a time limit keeps its length, and one with a set number of requests keeps those.
/// Only a run that was stopped loses both.
fn is_shorter(run: &Course, other: &Course, side: Side) -> bool {
    let has_fewer = |share: f64| {
        run.records
            .zip(other.records)
            .is_some_and(|(own, all)| (own as f64) < all as f64 * share)
    };
    match run.seconds.zip(other.seconds) {
        Some((own, all)) => has_fewer(AS_LONG) && own < (all * AS_LONG).min(all - other.slack),
        None if side == Side::Before => run.closing_lines < other.closing_lines && has_fewer(1.0),
        None if run.closing_lines < other.closing_lines => true,
        None => run.closing_lines == 0 && has_fewer(AS_MANY),
    }
}

fn failed_runs(sides: &Pair<Results>) -> Vec<Doubt> {
    let rates = sides.map(|side| {
        let main = side
            .series
            .iter()
            .filter(|it| it.importance == Importance::Main);
        let counts = main.filter_map(Series::failed_of);
        counts
            .map(|(failed, of)| failed as f64 / of as f64)
            .fold(0.0, f64::max)
    });
    let mut doubts = Vec::new();

    // What fails is often quick, so a before side that failed more makes any after side look slow.
    if rates.before >= MOSTLY && rates.after < MOSTLY {
        doubts.push(Doubt::RunFailed { side: Side::Before });
    }

    let broke_a_threshold = sides
        .after
        .objectives
        .iter()
        .any(|it| it.met == Some(false));
    if rates.after >= MOSTLY || broke_a_threshold || !sides.after.failures.is_empty() {
        doubts.push(Doubt::RunFailed { side: Side::After });
    }

    let unmeasured = sides.before.failures.iter();
    doubts.extend(unmeasured.map(|it| Doubt::NoBaseline {
        name: it.name.clone(),
    }));
    doubts
}
