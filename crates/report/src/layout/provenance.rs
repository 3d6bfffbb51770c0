//! Lays out what a report was made from.

use hotdiff_schema::{Provenance, Triage};

use crate::document::{Block, code, plain};

const MOST_INPUTS: usize = 40;

pub(crate) fn layout(made: &Provenance, triage: Option<&Triage>) -> Block {
    let fact =
        |label: &str, value: &str| Block::Paragraph(vec![plain(format!("{label} ")), code(value)]);
    let flags = made
        .settings
        .iter()
        .flat_map(|(name, values)| values.iter().map(move |it| format!("--{name} {it}")));
    let flags: String = flags.map(|flag| format!(" {flag}")).collect();
    let mut blocks = vec![fact(
        "Program and settings:",
        &format!("hotdiff {}{flags}", made.version),
    )];
    if let Some(model) = triage.and_then(|triage| triage.model.as_ref()) {
        let origin = made.model.as_deref().unwrap_or(&model.name);
        blocks.push(fact(
            "Model:",
            &format!("{origin}, SHA-256 {}", model.sha256),
        ));
    }
    let rows = made
        .inputs
        .iter()
        .take(MOST_INPUTS)
        .map(|it| vec![it.role.clone(), format!("{}  {}", it.sha256, it.path)]);
    blocks.push(Block::Table {
        header: vec!["input", "SHA-256 and name"],
        rows: rows.collect(),
    });
    let more = made.inputs.len().saturating_sub(MOST_INPUTS);
    blocks.extend(
        (more > 0).then(|| Block::Paragraph(vec![plain(format!("The JSON has {more} more."))])),
    );
    Block::Details("What this report was made from", blocks)
}
