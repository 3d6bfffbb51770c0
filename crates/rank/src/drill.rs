//! One function in detail: its callers, its callees, and its source with costs beside each line.

use std::collections::BTreeMap;

use hotdiff_change::ChangeSet;
use hotdiff_delta::Delta;
use hotdiff_profile::{TextId, base_name, names};
use hotdiff_schema::{AnnotatedLine, Drill, FunctionDelta, Named, Pair, Side};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Sources;
use crate::code::{Code, Subject};
use crate::places::Places;

const MOST_SUGGESTIONS: usize = 8;

/// Looks at the function with this name, or the only one whose name ends with or contains it.
/// If there is not exactly one, returns the costliest of those that could be meant.
pub fn drill_down(
    delta: &Delta,
    wanted: &str,
    changes: &ChangeSet,
    sources: &dyn Sources,
) -> Result<Drill, Vec<String>> {
    let found = find(delta, wanted)?;
    let mut code = Code::new(changes, sources);
    code.load_homes([found.name.as_str()]);
    let places = Places::new(delta, &mut code);
    look_at(delta, found, &code, &places)
}

fn look_at(
    delta: &Delta,
    found: FunctionDelta,
    code: &Code<'_>,
    places: &Places,
) -> Result<Drill, Vec<String>> {
    let function = delta.tree.find_text(&found.name).ok_or_else(Vec::new)?;
    let (mut callers, mut callees) = (FxHashMap::default(), FxHashMap::default());
    let paths = delta.paths(|_| true);
    let name_at = |node: usize| paths.nodes[node].function.map(|(name, _)| name);
    for (at, node) in paths
        .nodes
        .iter()
        .enumerate()
        .filter(|(at, _)| name_at(*at) == Some(function))
    {
        let mut above =
            std::iter::successors(Some(node.parent), |at| Some(paths.nodes[*at].parent))
                .take_while(|at| *at != 0);
        let is_outermost = above.all(|at| name_at(at) != Some(function));
        name_at(node.parent)
            .filter(|_| is_outermost)
            .iter()
            .for_each(|caller| *callers.entry(*caller).or_default() += paths.nodes[at].cost.total);
        for child in node.children.iter().filter(|_| is_outermost) {
            name_at(*child).iter().for_each(|callee| {
                *callees.entry(*callee).or_default() += paths.nodes[*child].cost.total
            });
        }
    }
    let sorted = |costs: FxHashMap<TextId, Pair<f64>>| {
        let mut named: Vec<_> = costs
            .into_iter()
            .map(|(name, cost)| Named {
                name: delta.tree.text(name).to_owned(),
                cost,
            })
            .collect();
        named.retain(|it| it.cost != Pair::default());
        named.sort_by(|one, other| {
            other
                .cost
                .after
                .total_cmp(&one.cost.after)
                .then_with(|| one.name.cmp(&other.name))
        });
        named
    };
    let (file, lines) = annotate(delta, function, code, places).map_or_else(
        || {
            (
                found.file.clone(),
                bare_lines(delta, function, found.file.as_deref()),
            )
        },
        |(file, lines)| (Some(file), lines),
    );
    Ok(Drill {
        name: found.name,
        own: found.own,
        total: found.total,
        callers: sorted(callers),
        callees: sorted(callees),
        file,
        lines,
    })
}

/// Looks at the first of these functions whose source is here, or else at the first that ran.
pub fn drill_into_source(
    delta: &Delta,
    wanted: &[&str],
    changes: &ChangeSet,
    sources: &dyn Sources,
) -> Option<Drill> {
    let mut code = Code::new(changes, sources);
    code.load_homes(wanted.iter().copied());
    let places = Places::new(delta, &mut code);
    let placed = delta
        .tree
        .frames()
        .filter(|(id, _)| places.of(Side::After, *id).is_some());
    let placed: FxHashSet<_> = placed
        .filter_map(|(_, frame)| Some(delta.tree.text(frame.function?)))
        .collect();
    let with_source = wanted.iter().filter(|name| placed.contains(**name));
    with_source
        .chain(wanted)
        .find_map(|name| look_at(delta, find(delta, name).ok()?, &code, &places).ok())
}

fn find(delta: &Delta, wanted: &str) -> Result<FunctionDelta, Vec<String>> {
    let mut functions = delta.functions(1.0);
    functions.sort_by(|one, other| other.total.after.total_cmp(&one.total.after));
    let (canonical, lower) = (names::canonical(wanted), wanted.to_lowercase());
    let ending = names::segments(&canonical);
    let tests: [&dyn Fn(&str) -> bool; 3] = [
        &|name| name == wanted || name == canonical,
        &|name| {
            !ending.is_empty() && !name.ends_with('}') && names::segments(name).ends_with(&ending)
        },
        &|name| name.to_lowercase().contains(&lower),
    ];
    for test in tests {
        match functions
            .iter()
            .filter(|function| test(&function.name))
            .collect::<Vec<_>>()[..]
        {
            [] => {}
            [only] => return Ok(only.clone()),
            ref several => {
                return Err(several
                    .iter()
                    .take(MOST_SUGGESTIONS)
                    .map(|function| function.name.clone())
                    .collect());
            }
        }
    }
    Err(Vec::new())
}

/// The recorded lines, for a function whose source is not here.
fn bare_lines(delta: &Delta, function: TextId, file: Option<&str>) -> Vec<AnnotatedLine> {
    let mut costs: BTreeMap<u32, Pair<f64>> = BTreeMap::new();
    for line in delta
        .lines()
        .into_iter()
        .filter(|line| line.function == function)
    {
        if Some(base_name(delta.tree.text(line.file))) == file.map(base_name) {
            *costs.entry(line.line).or_default() += line.cost.total;
        }
    }
    let row = |(line, cost)| AnnotatedLine {
        number: Pair::from_fn(|_| Some(line)),
        text: None,
        cost,
    };
    costs.into_iter().map(row).collect()
}

/// Both versions of the function's source, merged as in a diff.
fn annotate(
    delta: &Delta,
    function: TextId,
    code: &Code<'_>,
    places: &Places,
) -> Option<(String, Vec<AnnotatedLine>)> {
    let frames = || {
        delta
            .tree
            .frames()
            .filter(|(_, frame)| frame.function == Some(function))
            .map(|(id, _)| id)
    };
    let subject = [Side::After, Side::Before]
        .into_iter()
        .find_map(|side| frames().find_map(|frame| places.of(side, frame)))?
        .subject;
    let Subject::Defined(..) = subject else {
        return None;
    };

    let mut costs: FxHashMap<(Side, u32), f64> = FxHashMap::default();
    for (stack, own) in delta.leaves() {
        for side in Side::BOTH {
            let places = delta
                .tree
                .walk(stack)
                .filter_map(|frame| places.of(side, frame));
            let mut lines: Vec<_> = places
                .filter(|place| place.subject == subject)
                .filter_map(|place| place.line)
                .collect();
            lines.sort_unstable();
            lines.dedup();
            lines
                .into_iter()
                .for_each(|line| *costs.entry((side, line)).or_default() += own[side]);
        }
    }
    let versions = Pair::from_fn(|side| {
        code.definitions(side)
            .find(|(at, _)| code.subject(side, *at) == subject)
            .map(|(at, _)| at)
    });
    let lines_of = |side| {
        versions[side]
            .into_iter()
            .flat_map(move |at| code.source(side, at.file).own_lines(Some(at.definition)))
    };
    let row = |number: Pair<Option<u32>>, text: &str| AnnotatedLine {
        number,
        text: Some(text.to_owned()),
        cost: Pair::from_fn(|side| {
            number[side]
                .and_then(|line| costs.get(&(side, line)))
                .copied()
                .unwrap_or(0.0)
        }),
    };
    let mut new_lines = lines_of(Side::After).peekable();
    let mut rows = Vec::new();
    for old in lines_of(Side::Before) {
        let kept = versions
            .before
            .and_then(|at| code.follow_line(at.file, old.number));
        while let Some(added) = new_lines.next_if(|new| kept.is_some_and(|kept| new.number < kept))
        {
            rows.push(row(
                Pair {
                    before: None,
                    after: Some(added.number),
                },
                &added.text,
            ));
        }
        let new = new_lines.next_if(|new| kept == Some(new.number));
        rows.push(row(
            Pair {
                before: Some(old.number),
                after: new.map(|new| new.number),
            },
            &new.unwrap_or(old).text,
        ));
    }
    rows.extend(new_lines.map(|added| {
        row(
            Pair {
                before: None,
                after: Some(added.number),
            },
            &added.text,
        )
    }));
    let (side, at) = versions
        .after
        .map(|at| (Side::After, at))
        .or(versions.before.map(|at| (Side::Before, at)))?;
    Some((code.source(side, at.file).path.clone(), rows))
}
