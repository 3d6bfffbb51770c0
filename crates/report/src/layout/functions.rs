//! Lays out tables of functions, modules and lines.

use hotdiff_schema::{Drill, Listing, ModuleCoverage, Named, Pair, Unit, amount};

use super::provenance;
use crate::document::{Block, Figure, Span, Tone, code, paragraph, plain};

const MOST_NEIGHBOURS: usize = 8;

pub(crate) fn listing(listing: &Listing, rows: usize, is_page: bool) -> Vec<Block> {
    let top = &listing.top;
    let samples = top
        .samples
        .map(|count| format!(" in {count} samples"))
        .unwrap_or_default();
    let heading = vec![
        Span::Strong(top.metric.clone(), Tone::Neutral),
        plain(format!(" {}{samples}", amount(top.total, top.unit))),
    ];
    let mut blocks = vec![
        Block::Title(heading),
        Block::Warnings(listing.warnings.clone()),
    ];
    if let Some(function) = &listing.function {
        blocks.extend(drill(function, top.unit, false));
        return blocks;
    }
    let made = listing
        .provenance
        .iter()
        .map(|made| provenance::layout(made, None));
    if is_page {
        blocks.extend(listing.tree.iter().map(|_| Block::Figure(Figure::Flame)));
        blocks.extend([
            Block::Heading("Functions".to_owned()),
            Block::Figure(Figure::Functions),
        ]);
        blocks.extend(unsymbolized(&listing.modules).into_iter().chain(made));
        return blocks;
    }
    let cells = |value: f64| {
        [
            amount(value, top.unit),
            if top.total > 0.0 {
                format!("{:.1}%", 100.0 * value / top.total)
            } else {
                String::new()
            },
        ]
    };
    let table = top.functions.iter().take(rows).map(|it| {
        cells(it.own)
            .into_iter()
            .chain(cells(it.total))
            .chain([it.name.clone()])
            .collect()
    });
    blocks.push(Block::Table {
        header: vec!["self", "share", "total", "share", "function"],
        rows: table.collect(),
    });
    if let Some(more) = top
        .functions
        .len()
        .checked_sub(rows)
        .filter(|more| *more > 0)
    {
        blocks.push(paragraph(format!("{more} more; --limit shows them.")));
    }
    let others: Vec<_> = listing
        .metrics
        .iter()
        .filter(|name| **name != top.metric)
        .map(String::as_str)
        .collect();
    blocks.extend(
        (!others.is_empty())
            .then(|| paragraph(format!("For --metric, it also has: {}.", others.join(", ")))),
    );
    blocks.extend(unsymbolized(&listing.modules).into_iter().chain(made));
    blocks
}

/// Nothing, unless a module that matters lacks names.
pub(super) fn unsymbolized(modules: &[ModuleCoverage]) -> Option<Block> {
    let notable = || modules.iter().filter(|module| module.share >= 0.01);
    let rows = notable().map(|it| {
        vec![
            format!("{:.0}%", it.share * 100.0),
            format!("{:.0}%", it.symbolized * 100.0),
            it.name.clone(),
        ]
    });
    notable()
        .any(|module| module.symbolized < 0.95)
        .then(|| Block::Table {
            header: vec!["samples", "symbolized", "module"],
            rows: rows.collect(),
        })
}

pub(super) fn drill(function: &Drill, unit: Unit, has_sides: bool) -> Vec<Block> {
    let named = |name: &str, cost| Named {
        name: name.to_owned(),
        cost,
    };
    let mut blocks = vec![
        Block::Heading(function.name.clone()),
        costs(
            &[named("self", function.own), named("total", function.total)],
            "",
            unit,
            has_sides,
        ),
    ];
    for (heading, neighbours) in [
        ("called by", &function.callers),
        ("calls", &function.callees),
    ] {
        blocks.extend((!neighbours.is_empty()).then(|| {
            costs(
                &neighbours[..neighbours.len().min(MOST_NEIGHBOURS)],
                heading,
                unit,
                has_sides,
            )
        }));
    }
    let Some(file) = function
        .file
        .as_ref()
        .filter(|_| !function.lines.is_empty())
    else {
        blocks.push(paragraph("The profile has no lines for it."));
        return blocks;
    };
    let skipped = usize::from(!has_sides);
    let row = |line: &hotdiff_schema::AnnotatedLine| {
        let cell = |value: f64| {
            if value == 0.0 {
                String::new()
            } else {
                amount(value, unit)
            }
        };
        let (mark, number) = match line.number {
            Pair {
                before: None,
                after,
            } => ("+", after),
            Pair {
                before,
                after: None,
            } => ("-", before),
            Pair { after, .. } => ("", after),
        };
        let cells = [
            cell(line.cost.before),
            cell(line.cost.after),
            format!("{mark}{}", number.unwrap_or(0)),
            line.text.clone().unwrap_or_default(),
        ];
        cells[skipped..].to_vec()
    };
    let header = if has_sides {
        vec!["before", "after", "line", "source"]
    } else {
        vec!["total", "line", "source"]
    };
    let has_source = function.lines.iter().any(|line| line.text.is_some());
    blocks.push(Block::Entry(vec![
        code(file),
        plain(if has_source {
            ""
        } else {
            " (run this in the source's folder to see its text)"
        }),
    ]));
    blocks.push(Block::Table {
        header,
        rows: function.lines.iter().map(row).collect(),
    });
    blocks
}

pub(super) fn costs(
    functions: &[Named],
    heading: &'static str,
    unit: Unit,
    has_sides: bool,
) -> Block {
    let row = |Named { name, cost }: &Named| {
        let growth = format!(
            "{}{}",
            if cost.growth() > 0.0 { "+" } else { "" },
            amount(cost.growth(), unit)
        );
        if has_sides {
            vec![
                amount(cost.before, unit),
                amount(cost.after, unit),
                growth,
                name.clone(),
            ]
        } else {
            vec![amount(cost.after, unit), name.clone()]
        }
    };
    let header = if has_sides {
        vec!["before", "after", "change", heading]
    } else {
        vec!["cost", heading]
    };
    Block::Table {
        header,
        rows: functions.iter().map(row).collect(),
    }
}
