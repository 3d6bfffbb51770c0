//! Lists the lines of one function with the inclusive cost of each, on both sides.

use std::collections::BTreeMap;

use hotdiff_change::{DefinitionRef, Line};
use hotdiff_delta::Delta;
use hotdiff_profile::{TextId, base_name};
use hotdiff_schema::{AnnotatedLine, Pair, Side};
use rustc_hash::FxHashMap;

use crate::locate::{Code, Places, Subject};

/// Returns the path of a function's file, and both versions of its source merged as in a diff. It
/// returns `None` if no definition of the function is known.
pub(super) fn with_source(
    delta: &Delta,
    function: TextId,
    code: &Code<'_>,
    places: &Places,
) -> Option<(String, Vec<AnnotatedLine>)> {
    let subject = subject_of(delta, function, places)?;
    let versions = Pair::from_fn(|side| {
        let mut definitions = code.definitions(side).map(|(at, _)| at);
        definitions.find(|at| code.subject(side, *at) == subject)
    });
    let source = match versions.after {
        Some(at) => code.source(Side::After, at.file),
        None => code.source(Side::Before, versions.before?.file),
    };

    let costs = line_costs(delta, subject, places);
    let rows = merge_versions(code, versions).into_iter().map(|lines| {
        let number = lines.map(|line| line.map(|line| line.number));
        AnnotatedLine {
            number,
            text: lines.after.or(lines.before).map(|line| line.text.clone()),
            cost: Pair::from_fn(|side| {
                let cost = number[side].and_then(|number| costs[side].get(&number));
                cost.copied().unwrap_or(0.0)
            }),
        }
    });
    Some((source.path.clone(), rows.collect()))
}

/// Returns the line numbers that the profiles record for a function in this file, with their costs.
/// This stands in for source that is not at hand, so the rows have no text, and a number is taken
/// to mean the same line on both sides.
pub(super) fn without_source(
    delta: &Delta,
    function: TextId,
    file: Option<&str>,
) -> Vec<AnnotatedLine> {
    let mut costs: BTreeMap<u32, Pair<f64>> = BTreeMap::new();
    for line in delta.lines() {
        // The sides may have been built in different folders.
        if line.function == function
            && Some(base_name(delta.tree.text(line.file))) == file.map(base_name)
        {
            *costs.entry(line.line).or_default() += line.cost.total;
        }
    }
    let rows = costs.into_iter().map(|(number, cost)| AnnotatedLine {
        number: Pair::from_fn(|_| Some(number)),
        text: None,
        cost,
    });
    rows.collect()
}

/// Returns the function of the source that a name in the profiles stands for. The first frame of
/// that name that was found in the source decides, and the after side is tried first.
fn subject_of(delta: &Delta, function: TextId, places: &Places) -> Option<Subject> {
    let place = [Side::After, Side::Before].into_iter().find_map(|side| {
        let mut frames = delta
            .tree
            .frames()
            .filter(|(_, frame)| frame.function == Some(function));
        frames.find_map(|(id, _)| places.of(side, id))
    })?;
    Some(place.subject)
}

/// Sums the inclusive cost of each line of a function on each side, by the line's number there. A
/// line that is on a stack several times counts once.
fn line_costs(delta: &Delta, subject: Subject, places: &Places) -> Pair<FxHashMap<u32, f64>> {
    Pair::from_fn(|side| {
        let mut costs = FxHashMap::default();
        for (stack, cost) in delta.leaves() {
            let mut lines: Vec<_> = delta
                .tree
                .walk(stack)
                .filter_map(|frame| places.of(side, frame))
                .filter(|place| place.subject == subject)
                .filter_map(|place| place.line)
                .collect();
            lines.sort_unstable();
            lines.dedup();
            for line in lines {
                *costs.entry(line).or_default() += cost[side];
            }
        }
        costs
    })
}

/// Pairs the lines of a function's two versions, in the order of a diff. A line that was removed
/// or added has `None` on the other side.
fn merge_versions<'a>(
    code: &'a Code<'_>,
    versions: Pair<Option<DefinitionRef>>,
) -> Vec<Pair<Option<&'a Line>>> {
    let lines_of = |side| {
        let version = versions[side].into_iter();
        version.flat_map(move |at| code.source(side, at.file).own_lines(Some(at.definition)))
    };
    let mut new_lines = lines_of(Side::After).peekable();
    let mut merged = Vec::new();

    for old in lines_of(Side::Before) {
        let kept_as = versions
            .before
            .and_then(|at| code.follow_line(at.file, old.number));
        // New lines above the place where this old line is kept were added. A removed line has no
        // such place, so it comes before the lines that replace it.
        while let Some(added) =
            new_lines.next_if(|new| kept_as.is_some_and(|kept| new.number < kept))
        {
            merged.push(Pair {
                before: None,
                after: Some(added),
            });
        }
        let new = new_lines.next_if(|new| kept_as == Some(new.number));
        merged.push(Pair {
            before: Some(old),
            after: new,
        });
    }
    merged.extend(new_lines.map(|added| Pair {
        before: None,
        after: Some(added),
    }));
    merged
}
