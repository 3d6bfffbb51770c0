//! The checks that `doctor` makes, and their layout.

use serde::{Deserialize, Serialize};

use crate::document::{Block, Span, Tone, plain};

/// One thing that hotdiff needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// What was checked, in a word.
    pub name: String,
    /// Whether it is here.
    #[serde(rename = "status")]
    pub health: Health,
    /// What was found, or how to mend it.
    pub detail: String,
}

/// The outcome of a [`Check`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// It works.
    #[serde(rename = "ok")]
    Works,
    /// It works, less well than it could.
    Limited,
    /// The commands that need it will not work, or will do without.
    Missing,
}

/// The columns that the longest word for a [`Health`] and a space take.
const HEALTH_WIDTH: usize = 8;

/// Lays out one line for each check.
pub(crate) fn layout(checks: &[Check]) -> Vec<Block> {
    checks.iter().map(line).collect()
}

fn line(check: &Check) -> Block {
    let (word, tone) = match check.health {
        Health::Works => ("ok", Tone::Good),
        Health::Limited => ("limited", Tone::Unsure),
        Health::Missing => ("missing", Tone::Bad),
    };
    let padding = " ".repeat(HEALTH_WIDTH - word.len());

    Block::Entry(vec![
        Span::Strong(word.to_owned(), tone),
        plain(format!("{padding}{}: {}", check.name, check.detail)),
    ])
}
