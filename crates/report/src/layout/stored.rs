//! Lays out what files and baselines hold.

use std::collections::BTreeMap;

use hotdiff_schema::{Baseline, Direction, Inventory, ListedSeries};

use crate::document::{Block, Span, Tone, code, paragraph, plain};
use crate::wording::review::figure;

pub(crate) fn inventory(inventory: &Inventory) -> Vec<Block> {
    let mut blocks = vec![
        title("What was read"),
        Block::Warnings(inventory.warnings.clone()),
    ];
    let counted = |all: &BTreeMap<String, u64>, heading| {
        let rows = all
            .iter()
            .map(|(name, count)| vec![count.to_string(), name.clone()]);
        (!all.is_empty()).then(|| Block::Table {
            header: vec!["count", heading],
            rows: rows.collect(),
        })
    };
    for file in &inventory.files {
        let counts: String = file
            .counts
            .iter()
            .map(|(name, count)| format!(", {} {count}", name.replace('_', " ")))
            .collect();
        blocks.extend([
            Block::Heading(file.file.clone()),
            paragraph(format!("{}{counts}", file.format)),
        ]);
        blocks.extend(
            counted(&file.names, "name")
                .into_iter()
                .chain(counted(&file.services, "service")),
        );
        let header = vec![
            "runs", "values", "mean", "median", "p95", "better", "metric",
        ];
        blocks.push(Block::Table {
            header,
            rows: file.series.iter().map(series).collect(),
        });
    }
    blocks
}

fn series(it: &ListedSeries) -> Vec<String> {
    let better = it.better.map_or("not judged", |better| {
        if better == Direction::Higher {
            "higher"
        } else {
            "lower"
        }
    });
    let figures = [it.mean, it.median, it.p95].map(|value| {
        value
            .map(|value| figure(value, &it.unit))
            .unwrap_or_default()
    });
    let title = format!("{} {}", it.name, it.measure).trim().to_owned();
    [it.runs.to_string(), it.values.to_string()]
        .into_iter()
        .chain(figures)
        .chain([better.to_owned(), title])
        .collect()
}

pub(crate) fn baselines(all: &[Baseline]) -> Vec<Block> {
    let mut blocks = vec![title("Baselines")];
    blocks.extend(
        all.is_empty()
            .then(|| paragraph("There is none; `hotdiff baseline set NAME FILE...` stores one.")),
    );
    for baseline in all {
        blocks.push(Block::Heading(format!(
            "{}@{}",
            baseline.name, baseline.number
        )));
        blocks.push(Block::Paragraph(match &baseline.accepted {
            Some(it) => vec![
                plain("Accepted by "),
                code(&it.by),
                plain(format!(
                    " at {}, in place of version {}: {}",
                    baseline.stored, it.replaces, it.reason
                )),
            ],
            None => vec![plain(format!("Stored at {}.", baseline.stored))],
        }));
        let rows = baseline
            .files
            .iter()
            .map(|it| vec![it.role.name().to_owned(), it.path.clone()]);
        blocks.push(Block::Table {
            header: vec!["kind", "file"],
            rows: rows.collect(),
        });
    }
    blocks
}

fn title(text: &str) -> Block {
    Block::Title(vec![Span::Strong(text.to_owned(), Tone::Neutral)])
}
