//! Finds each series' counterpart on the other side.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use hotdiff_schema::{Doubt, Pair, ResultsWarning, Side};

use crate::series::{Importance, THROUGHPUT};
use crate::{Results, Series};

type Open<'a> = Pair<Vec<&'a Series>>;
/// What two series must share to be one, besides their unit.
type Identity<'a> = &'a dyn Fn(&Series) -> [String; 2];

/// Names may differ in letter case. A count that one side lacks is zero there.
pub(crate) fn pairs<'a>(
    sides: &'a Pair<Results>,
    warnings: &mut Vec<ResultsWarning>,
    doubts: &mut Vec<Doubt>,
) -> Vec<Pair<Cow<'a, Series>>> {
    let mut open = sides.map(|side| side.series.iter().collect::<Vec<_>>());
    let mut found = take(&mut open, &|it| [it.name.clone(), it.measure.clone()]);
    found.extend(take(&mut open, &|it| {
        [it.name.to_lowercase(), it.measure.to_lowercase()]
    }));
    found.extend(take_renamed(sides, &mut open, warnings, doubts));
    let mut found: Vec<_> = found
        .iter()
        .map(|pair| pair.map(|it| Cow::Borrowed(*it)))
        .collect();

    for (side, other) in [(Side::Before, &sides.after), (Side::After, &sides.before)] {
        let metrics: HashSet<_> = other.series.iter().map(metric_of).collect();
        let is_zero_there = |it: &mut &Series| {
            let has_stopped = side == Side::Before && it.importance == Importance::Secondary;
            it.is_count && (it.is_failure || has_stopped || metrics.contains(&metric_of(it)))
        };
        found.extend(open[side].extract_if(.., is_zero_there).map(|it| {
            Pair::from_fn(|at| {
                if at == side {
                    Cow::Borrowed(it)
                } else {
                    Cow::Owned(it.zeroed())
                }
            })
        }));
    }

    report_unpaired(sides, open, warnings, doubts);
    found
}

/// Takes the pairs that have the same identity out of `open`.
fn take<'a>(open: &mut Open<'a>, identity: Identity<'_>) -> Vec<Pair<&'a Series>> {
    let key = |it: &'a Series| (identity(it), &it.unit);
    let mut before: HashMap<_, _> = open.before.iter().map(|it| (key(it), *it)).collect();
    let pair = |after: &&'a Series| {
        Some(Pair {
            before: before.remove(&key(after))?,
            after: *after,
        })
    };
    let found: Vec<_> = open.after.iter().filter_map(pair).collect();

    let taken: HashSet<_> = found
        .iter()
        .flat_map(Pair::iter)
        .map(|it| &raw const **it)
        .collect();
    for side in Side::BOTH {
        open[side].retain(|it| !taken.contains(&&raw const **it));
    }
    found
}

/// If each side has one benchmark or one query only, they are compared whatever they are called.
fn take_renamed<'a>(
    sides: &Pair<Results>,
    open: &mut Open<'a>,
    warnings: &mut Vec<ResultsWarning>,
    doubts: &mut Vec<Doubt>,
) -> Vec<Pair<&'a Series>> {
    let is_one_query =
        |side: &Results| matches!(side.courses[..], [(_, it)] if it.window.is_some());
    if sides.iter().all(is_one_query) {
        return take(open, &|it| [it.name.clone(), String::new()]);
    }

    let is_one_benchmark = |side: &Results| {
        let names = side
            .series
            .iter()
            .map(|it| &it.name)
            .filter(|name| !name.is_empty());
        names.collect::<HashSet<_>>().len() == 1 && side.series.iter().all(|it| !it.is_count)
    };
    if !sides.iter().all(is_one_benchmark) {
        return Vec::new();
    }

    let found = take(open, &|it| {
        [it.name.is_empty().to_string(), it.measure.to_lowercase()]
    });
    if let Some(pair) = found.first() {
        warnings.push(ResultsWarning::Renamed(
            pair.map(|series| series.name.clone()),
        ));

        // Commands such as `./old` and `./new` are meant to differ. Any other name has vanished.
        let is_command = sides.before.courses.iter().all(|it| it.0 == "hyperfine");
        doubts.extend((!is_command).then(|| Doubt::NotMeasured {
            name: pair.before.name.clone(),
        }));
    }
    found
}

/// What a series has in common with those that differ from it only in their labels.
fn metric_of(series: &Series) -> (&str, &str) {
    (
        series.name.split('{').next().unwrap_or_default(),
        &series.measure,
    )
}

fn report_unpaired(
    sides: &Pair<Results>,
    mut open: Open<'_>,
    warnings: &mut Vec<ResultsWarning>,
    doubts: &mut Vec<Doubt>,
) {
    for side in Side::BOTH {
        open[side].retain(|it| it.importance != Importance::Listed);
    }

    // A spreadsheet rounds time stamps away, and with them the throughput, though not the run.
    let is_needed =
        |it: &mut &Series| it.importance == Importance::Main && it.measure != THROUGHPUT;
    let gone = open.before.extract_if(.., is_needed);
    doubts.extend(gone.map(|it| Doubt::NotMeasured { name: it.title() }));

    // What a query did not find before may be a new kind of failure.
    if sides.before.courses.iter().any(|it| it.1.is_empty_answer) {
        doubts.extend(
            open.after
                .drain(..)
                .map(|it| Doubt::NoBaseline { name: it.title() }),
        );
    }

    for side in Side::BOTH
        .into_iter()
        .filter(|side| !open[*side].is_empty())
    {
        let titles = open[side].iter().map(|series| series.title()).collect();
        warnings.push(ResultsWarning::Unpaired { side, titles });
    }
}
