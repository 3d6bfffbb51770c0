//! Renders reports as terminal text, Markdown and JSON. Nothing here computes a finding.
//!
//! Names, paths and source lines come from the user's files, and stay text in every format.

mod checkup;
mod document;
mod experiment;
mod layout;
mod markdown;
mod text;

use hotdiff_rank::{Listing, Report};

pub use checkup::{Check, Health};
pub use text::printable;

/// An output format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// With ANSI styles, for the caller to strip where they are not wanted.
    Text,
    /// GitHub's flavour.
    Markdown,
    /// Complete, and versioned by its `schema` field.
    Json,
}

/// Renders what `compare` or `triage` found.
pub fn render(report: &Report, format: Format) -> String {
    write(report, format, || layout::report(report))
}

/// Renders what `top` found. Text and Markdown show the first `rows` functions, and JSON all.
pub fn render_listing(listing: &Listing, format: Format, rows: usize) -> String {
    write(listing, format, || layout::listing(listing, rows))
}

/// Renders what `doctor` found.
pub fn render_checks(checks: &[Check], format: Format) -> String {
    write(&serde_json::json!({ "checks": checks }), format, || checkup::layout(checks))
}

fn write(
    data: &impl serde::Serialize,
    format: Format,
    lay_out: impl Fn() -> Vec<document::Block>,
) -> String {
    match format {
        Format::Text => text::write(&lay_out()),
        Format::Markdown => markdown::write(&lay_out()),
        Format::Json => {
            serde_json::to_string_pretty(data).expect("every map in a report has text keys") + "\n"
        }
    }
}
