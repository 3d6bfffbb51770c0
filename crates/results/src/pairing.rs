//! Finds each series' counterpart on the other side.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use hotdiff_schema::{Doubt, Pair, ResultsWarning, Side};

use crate::series::{Importance, THROUGHPUT};
use crate::{Results, Series};

/// The series of each side that have no counterpart yet.
type Unpaired<'a> = Pair<Vec<&'a Series>>;

/// Pairs the series of two sides by ever looser rules, and reports those that are left over.
pub(crate) fn pair_series<'a>(
    sides: &'a Pair<Results>,
    warnings: &mut Vec<ResultsWarning>,
    doubts: &mut Vec<Doubt>,
) -> Vec<Pair<Cow<'a, Series>>> {
    let mut unpaired = sides.map(|side| side.series.iter().collect());
    let same_name = take_pairs(&mut unpaired, |series| (&series.name, &series.measure));
    let other_case = take_pairs(&mut unpaired, |series| {
        (series.name.to_lowercase(), series.measure.to_lowercase())
    });
    let renamed = take_renamed(sides, &mut unpaired, warnings, doubts);

    let mut pairs: Vec<_> = [same_name, other_case, renamed]
        .iter()
        .flatten()
        .map(|pair| pair.map(|series| Cow::Borrowed(*series)))
        .collect();
    for counted in take_counts(&mut unpaired.before, Side::Before, &sides.after) {
        pairs.push(Pair {
            before: Cow::Borrowed(counted),
            after: Cow::Owned(counted.zeroed()),
        });
    }
    for counted in take_counts(&mut unpaired.after, Side::After, &sides.before) {
        pairs.push(Pair {
            before: Cow::Owned(counted.zeroed()),
            after: Cow::Borrowed(counted),
        });
    }

    report_unpaired(sides, unpaired, warnings, doubts);
    pairs
}

/// Takes the series that have the same unit and the same `identity` out of both sides, and returns
/// them as pairs in the order of the after side.
fn take_pairs<'a, Identity: Eq + std::hash::Hash>(
    unpaired: &mut Unpaired<'a>,
    identity: impl Fn(&'a Series) -> Identity,
) -> Vec<Pair<&'a Series>> {
    let key = |series: &'a Series| (identity(series), &series.unit);
    let mut candidates: HashMap<_, _> = unpaired
        .before
        .iter()
        .map(|series| (key(series), *series))
        .collect();

    let mut pairs = Vec::new();
    unpaired.after.retain(|&after| {
        let before = candidates.remove(&key(after));
        pairs.extend(before.map(|before| Pair { before, after }));
        before.is_none()
    });

    // Two series can have one identity, so those that were taken are known by their addresses.
    let taken: HashSet<_> = pairs
        .iter()
        .map(|pair| std::ptr::from_ref(pair.before))
        .collect();
    unpaired
        .before
        .retain(|series| !taken.contains(&std::ptr::from_ref(*series)));
    pairs
}

/// Pairs series whatever they are called, if each side has only one query or only one benchmark.
fn take_renamed<'a>(
    sides: &Pair<Results>,
    unpaired: &mut Unpaired<'a>,
    warnings: &mut Vec<ResultsWarning>,
    doubts: &mut Vec<Doubt>,
) -> Vec<Pair<&'a Series>> {
    // A query without a name takes its measure from its file's name, which may well differ.
    if sides.iter().all(is_one_unnamed_query) {
        return take_pairs(unpaired, |series| &series.name);
    }
    if !sides.iter().all(is_one_benchmark) {
        return Vec::new();
    }

    let pairs = take_pairs(unpaired, |series| {
        (series.name.is_empty(), series.measure.to_lowercase())
    });
    if let Some(pair) = pairs.first() {
        warnings.push(ResultsWarning::Renamed(
            pair.map(|series| series.name.clone()),
        ));

        // Commands such as `./old` and `./new` are meant to differ. Any other name has vanished.
        let is_command = sides
            .before
            .courses
            .iter()
            .all(|(format, _)| *format == "hyperfine");
        if !is_command {
            doubts.push(Doubt::NotMeasured {
                name: pair.before.name.clone(),
            });
        }
    }
    pairs
}

fn is_one_unnamed_query(side: &Results) -> bool {
    matches!(side.courses[..], [(_, course)] if course.window.is_some())
}

/// Returns whether all named series of a side have the same name. A side with counts does not
/// qualify, because a count with a new name is more likely a new kind of event than a renamed one.
fn is_one_benchmark(side: &Results) -> bool {
    let names = side.series.iter().map(|series| &series.name);
    let names: HashSet<_> = names.filter(|name| !name.is_empty()).collect();
    names.len() == 1 && side.series.iter().all(|series| !series.is_count)
}

/// Takes out the counts that only `side` has, and that are therefore zero on the `other` side.
///
/// A tool writes a count only once it has counted something. Its absence means zero if it counts
/// failures, if it is a secondary one that has stopped, or if the other side has the same metric
/// with other labels. Any other count may just not have been collected.
fn take_counts<'a>(unpaired: &mut Vec<&'a Series>, side: Side, other: &Results) -> Vec<&'a Series> {
    let other_metrics: HashSet<_> = other.series.iter().map(without_labels).collect();

    let zero_elsewhere = unpaired.extract_if(.., |series| {
        let has_stopped = side == Side::Before && series.importance == Importance::Secondary;
        let is_collected = other_metrics.contains(&without_labels(series));
        series.is_count && (series.is_failure || has_stopped || is_collected)
    });
    zero_elsewhere.collect()
}

/// Returns the name and the measure that a series shares with those that differ from it only in
/// their labels, as `requests{code="200"}` and `requests{code="500"}` do.
fn without_labels(series: &Series) -> (&str, &str) {
    let name = series.name.split('{').next().unwrap_or_default();
    (name, &series.measure)
}

/// Reports the series that have no counterpart. One that could hide a regression is a doubt, and
/// any other is named in a warning.
fn report_unpaired(
    sides: &Pair<Results>,
    mut unpaired: Unpaired<'_>,
    warnings: &mut Vec<ResultsWarning>,
    doubts: &mut Vec<Doubt>,
) {
    for side in Side::BOTH {
        unpaired[side].retain(|series| series.importance != Importance::Listed);
    }

    // A spreadsheet rounds time stamps away, and with them the throughput, though not the run.
    let vanished = unpaired.before.extract_if(.., |series| {
        series.importance == Importance::Main && series.measure != THROUGHPUT
    });
    doubts.extend(vanished.map(|series| Doubt::NotMeasured {
        name: series.title(),
    }));

    // What a query did not find before may be a new kind of failure.
    if sides
        .before
        .courses
        .iter()
        .any(|(_, course)| course.is_empty_answer)
    {
        let appeared = unpaired.after.drain(..);
        doubts.extend(appeared.map(|series| Doubt::NoBaseline {
            name: series.title(),
        }));
    }

    for side in Side::BOTH {
        if !unpaired[side].is_empty() {
            let titles = unpaired[side].iter().map(|series| series.title()).collect();
            warnings.push(ResultsWarning::Unpaired { side, titles });
        }
    }
}
