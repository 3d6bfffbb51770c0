//! Lays out tables of functions, modules and lines.

use hotdiff_schema::{AnnotatedLine, Drill, Listing, ModuleCoverage, Named, Pair, Unit, amount};

use super::provenance;
use crate::document::{Block, Figure, Span, Tone, code, paragraph, plain};

/// The most callers, and the most callees, that are shown for one function. Set by hand.
const MOST_NEIGHBOURS: usize = 8;
/// A module with a smaller share of the samples is not worth a row. Set by hand.
const NOTABLE_SHARE: f64 = 0.01;
/// A module is taken to have its symbols if this share of its samples has a name. Set by hand.
const WELL_SYMBOLIZED: f64 = 0.95;

/// Lays out what `top` found: one function in detail if it was asked for, or else the costliest
/// `rows` functions. A page shows all of them, under a flame graph.
pub(crate) fn listing(listing: &Listing, rows: usize, is_page: bool) -> Vec<Block> {
    let top = &listing.top;
    let mut total = format!(" {}", amount(top.total, top.unit));
    if let Some(count) = top.samples {
        total += &format!(" in {count} samples");
    }
    let mut blocks = vec![
        Block::Title(vec![
            Span::Strong(top.metric.clone(), Tone::Neutral),
            plain(total),
        ]),
        Block::Warnings(listing.warnings.clone()),
    ];

    if let Some(function) = &listing.function {
        blocks.extend(drill(function, top.unit, false));
        return blocks;
    }

    if is_page {
        if listing.tree.is_some() {
            blocks.push(Block::Figure(Figure::Flame));
        }
        blocks.push(Block::Heading("Functions".to_owned()));
        blocks.push(Block::Figure(Figure::Functions));
    } else {
        blocks.extend(costliest_functions(listing, rows));
        blocks.extend(other_metrics(listing));
    }

    blocks.extend(unsymbolized(&listing.modules));
    if let Some(made) = &listing.provenance {
        blocks.push(provenance::layout(made, None));
    }
    blocks
}

/// Lays out how well each notable module is symbolized, but only if one of them lacks names.
pub(super) fn unsymbolized(modules: &[ModuleCoverage]) -> Option<Block> {
    let notable = modules
        .iter()
        .filter(|module| module.share >= NOTABLE_SHARE);
    if !notable
        .clone()
        .any(|module| module.symbolized < WELL_SYMBOLIZED)
    {
        return None;
    }

    let rows = notable.map(|module| {
        vec![
            format!("{:.0}%", module.share * 100.0),
            format!("{:.0}%", module.symbolized * 100.0),
            module.name.clone(),
        ]
    });
    Some(Block::Table {
        header: vec!["samples", "symbolized", "module"],
        rows: rows.collect(),
    })
}

/// Lays out one function in detail: its own costs, its callers, its callees and its lines.
/// `has_sides` is false for one profile, whose costs are on the after side.
pub(super) fn drill(function: &Drill, unit: Unit, has_sides: bool) -> Vec<Block> {
    let own_costs = [("self", function.own), ("total", function.total)].map(|(name, cost)| Named {
        name: name.to_owned(),
        cost,
    });
    let mut blocks = vec![
        Block::Heading(function.name.clone()),
        costs(&own_costs, "", unit, has_sides),
    ];

    for (heading, neighbours) in [
        ("called by", &function.callers),
        ("calls", &function.callees),
    ] {
        let shown = &neighbours[..neighbours.len().min(MOST_NEIGHBOURS)];
        if !shown.is_empty() {
            blocks.push(costs(shown, heading, unit, has_sides));
        }
    }

    match &function.file {
        Some(file) if !function.lines.is_empty() => {
            blocks.extend(annotated_source(file, &function.lines, unit, has_sides));
        }
        _ => blocks.push(paragraph("The profile has no lines for it.")),
    }
    blocks
}

/// Lays out a table of costs, with `heading` above their names.
pub(super) fn costs(
    functions: &[Named],
    heading: &'static str,
    unit: Unit,
    has_sides: bool,
) -> Block {
    let header = if has_sides {
        vec!["before", "after", "change", heading]
    } else {
        vec!["cost", heading]
    };

    let rows = functions.iter().map(|Named { name, cost }| {
        let after = amount(cost.after, unit);
        if !has_sides {
            return vec![after, name.clone()];
        }
        let sign = if cost.growth() > 0.0 { "+" } else { "" };
        let growth = format!("{sign}{}", amount(cost.growth(), unit));
        vec![amount(cost.before, unit), after, growth, name.clone()]
    });
    Block::Table {
        header,
        rows: rows.collect(),
    }
}

/// Lays out the first `count` functions of a listing, and says how many more there are.
fn costliest_functions(listing: &Listing, count: usize) -> Vec<Block> {
    let top = &listing.top;
    let rows = top.functions.iter().take(count).map(|function| {
        vec![
            amount(function.own, top.unit),
            share(function.own, top.total),
            amount(function.total, top.unit),
            share(function.total, top.total),
            function.name.clone(),
        ]
    });
    let mut blocks = vec![Block::Table {
        header: vec!["self", "share", "total", "share", "function"],
        rows: rows.collect(),
    }];

    let more = top.functions.len().saturating_sub(count);
    if more > 0 {
        blocks.push(paragraph(format!("{more} more; --limit shows them.")));
    }
    blocks
}

/// Writes a cost as a percentage. It is blank if the total is not positive, as in a diff profile.
fn share(cost: f64, total: f64) -> String {
    if total > 0.0 {
        format!("{:.1}%", 100.0 * cost / total)
    } else {
        String::new()
    }
}

/// Names the profile's metrics that are not shown, if it has any.
fn other_metrics(listing: &Listing) -> Option<Block> {
    let names = listing.metrics.iter().map(String::as_str);
    let others: Vec<_> = names.filter(|name| *name != listing.top.metric).collect();
    if others.is_empty() {
        return None;
    }
    Some(paragraph(format!(
        "For --metric, it also has: {}.",
        others.join(", ")
    )))
}

/// Lays out a function's file, and a table of its lines with their costs.
fn annotated_source(
    file: &str,
    lines: &[AnnotatedLine],
    unit: Unit,
    has_sides: bool,
) -> [Block; 2] {
    let hint = if lines.iter().any(|line| line.text.is_some()) {
        ""
    } else {
        " (run this in the source's folder to see its text)"
    };
    let header = if has_sides {
        vec!["before", "after", "line", "source"]
    } else {
        vec!["total", "line", "source"]
    };

    let mut rows = Vec::new();
    for line in lines {
        let mut row = Vec::new();
        if has_sides {
            row.push(amount_or_blank(line.cost.before, unit));
        }
        row.push(amount_or_blank(line.cost.after, unit));
        row.push(line_number(line));
        row.push(line.text.clone().unwrap_or_default());
        rows.push(row);
    }

    [
        Block::Entry(vec![code(file), plain(hint)]),
        Block::Table { header, rows },
    ]
}

fn amount_or_blank(cost: f64, unit: Unit) -> String {
    if cost == 0.0 {
        String::new()
    } else {
        amount(cost, unit)
    }
}

/// Writes a line's number, with `+` if only the after side has it, and `-` if only the before side.
fn line_number(line: &AnnotatedLine) -> String {
    let Pair { before, after } = line.number;
    match (before, after) {
        (None, after) => format!("+{}", after.unwrap_or(0)),
        (Some(before), None) => format!("-{before}"),
        (Some(_), Some(after)) => after.to_string(),
    }
}
