//! Lays out what a report was made from.

use hotdiff_schema::{Provenance, Triage};

use crate::document::{Block, code, paragraph, plain};

/// The most input files that are listed. It was set by hand, to fill about one screen.
const MOST_INPUTS: usize = 40;

/// Lays out the program, its settings, the model and the inputs, folded away under one label.
pub(crate) fn layout(made: &Provenance, triage: Option<&Triage>) -> Block {
    let mut program = format!("hotdiff {}", made.version);
    for (flag, values) in &made.settings {
        for value in values {
            program += &format!(" --{flag} {value}");
        }
    }
    let mut blocks = vec![fact("Program and settings:", program)];

    if let Some(model) = triage.and_then(|triage| triage.model.as_ref()) {
        let origin = made.model.as_deref().unwrap_or(&model.name);
        blocks.push(fact(
            "Model:",
            format!("{origin}, SHA-256 {}", model.sha256),
        ));
    }

    let listed = made.inputs.iter().take(MOST_INPUTS);
    blocks.push(Block::Table {
        header: vec!["input", "SHA-256 and name"],
        rows: listed
            .map(|input| {
                vec![
                    input.role.clone(),
                    format!("{}  {}", input.sha256, input.path),
                ]
            })
            .collect(),
    });
    let unlisted = made.inputs.len().saturating_sub(MOST_INPUTS);
    if unlisted > 0 {
        blocks.push(paragraph(format!("The JSON has {unlisted} more.")));
    }

    Block::Details("What this report was made from", blocks)
}

fn fact(label: &str, value: String) -> Block {
    Block::Paragraph(vec![plain(format!("{label} ")), code(value)])
}
