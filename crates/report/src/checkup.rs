//! What `doctor` finds.

use serde::{Deserialize, Serialize};

use crate::document::{Block, Span, Tone, plain};

/// One thing that hotdiff needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// In a word.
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

pub(crate) fn layout(checks: &[Check]) -> Vec<Block> {
    let line = |check: &Check| {
        let (word, tone) = match check.health {
            Health::Works => ("ok", Tone::Good),
            Health::Limited => ("limited", Tone::Unsure),
            Health::Missing => ("missing", Tone::Bad),
        };
        Block::Entry(vec![
            Span::Strong(word.to_owned(), tone),
            plain(format!(
                "{:1$}{2}: {3}",
                "",
                8 - word.len(),
                check.name,
                check.detail
            )),
        ])
    };
    checks.iter().map(line).collect()
}
