//! Writes a finding as JSON, which holds all of it and is versioned by its `schema` field.

use hotdiff_schema::TreeSize;
use serde::Serialize;
use serde_json::json;

use crate::printable::is_active;
use crate::{Finding, Output, Renderer};

pub(super) const OUTPUT: Output = Output {
    name: "json",
    aliases: &[],
    tree_size: TreeSize::Largest,
    renderer: Renderer::Document(write),
};

pub(crate) fn write(finding: Finding<'_>) -> String {
    match finding {
        Finding::Report(report) => pretty(report),
        Finding::Listing(listing, _) => pretty(listing),
        Finding::Checks(checks) => pretty(&json!({ "checks": checks })),
        Finding::Review(review) => pretty(review),
        Finding::Inventory(inventory) => pretty(inventory),
        Finding::Alert(response) => pretty(response),
        Finding::Baselines(baselines) => pretty(&json!({ "baselines": baselines })),
    }
}

/// Writes indented JSON that is safe to show in a terminal. Of the characters that a terminal
/// obeys, serde escapes only the first 32, so the others are escaped here.
pub(crate) fn pretty(data: &impl Serialize) -> String {
    let text =
        serde_json::to_string_pretty(data).expect("every map in a report has text keys") + "\n";

    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter > '~' && is_active(letter) {
            safe.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            safe.push(letter);
        }
    }
    safe
}
