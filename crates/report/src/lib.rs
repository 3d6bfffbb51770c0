//! Renders reports as terminal text, Markdown, HTML, JSON and SARIF, and exports their call trees.
//! Nothing here computes a finding.
//!
//! Names, paths and source lines come from the user's files, and stay text in every format.

mod checkup;
mod document;
mod export;
mod html;
mod layout;
mod markdown;
mod printable;
mod redact;
mod sarif;
mod shorten;
mod text;
pub mod wording;

use hotdiff_results::{Baseline, Inventory, Response, Review};
use hotdiff_schema::{Listing, Report, Triage};
use serde::Serialize;

pub use checkup::{Check, Health};
pub use export::Stacks;
pub use printable::printable;
pub use redact::redact;

use crate::document::Block;

/// The width of text that goes to no terminal.
pub const USUAL_WIDTH: usize = 100;

/// An output format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// With ANSI styles, for the caller to strip where they are not wanted.
    Text,
    /// GitHub's flavour, and short enough for a comment there.
    Markdown,
    /// Complete, and versioned by its `schema` field.
    Json,
    /// One page that needs no other file.
    Html,
    /// SARIF 2.1.0, with a result for each suspect.
    Sarif,
}

/// What a command found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Finding<'a> {
    /// Of `compare`, `triage` and the commands that build.
    Report(&'a Report),
    /// Of `top`, with the number of functions that text and Markdown show.
    Listing(&'a Listing, usize),
    /// Of `doctor`.
    Checks(&'a [Check]),
    /// Of `review`.
    Review(&'a Review),
    /// Of `review --list`.
    Inventory(&'a Inventory),
    /// Of `alert`.
    Alert(&'a Response),
    /// Of `baseline`.
    Baselines(&'a [Baseline]),
}

/// Renders what `compare` or `triage` found.
pub fn render(report: &Report, format: Format) -> String {
    Finding::Report(report).render(format, USUAL_WIDTH)
}

/// Renders what `top` found. Text and Markdown show the first `rows` functions, and JSON all.
pub fn render_listing(listing: &Listing, format: Format, rows: usize) -> String {
    Finding::Listing(listing, rows).render(format, USUAL_WIDTH)
}

/// The JSON Schema of what `compare`, `triage`, `top`, `review`, `alert` and the commands that build write.
pub fn schema() -> String {
    #[derive(schemars::JsonSchema)]
    #[schemars(
        untagged,
        title = "hotdiff report",
        description = "Later releases may add fields."
    )]
    #[expect(dead_code, reason = "only its schema is used")]
    enum Any {
        Report(Box<Report>),
        Listing(Box<Listing>),
        Review(Box<Review>),
        Inventory(Box<Inventory>),
        Alert(Box<Response>),
    }
    json(&schemars::schema_for!(Any))
}

impl<'a> Finding<'a> {
    /// Text is fitted to `width` columns.
    pub fn render(self, format: Format, width: usize) -> String {
        match (format, self) {
            (Format::Text, _) => text::write(&self.layout(false), width, &self.names()),
            (Format::Markdown, _) => markdown::write(&self.layout(false)),
            (Format::Html, _) => html::write(&self.layout(true), self.page_data()),
            (Format::Json, Self::Report(report)) => json(report),
            (Format::Json, Self::Listing(listing, _)) => json(listing),
            (Format::Json, Self::Checks(checks)) => json(&serde_json::json!({ "checks": checks })),
            (Format::Json, Self::Review(review)) => json(review),
            (Format::Json, Self::Inventory(inventory)) => json(inventory),
            (Format::Json, Self::Alert(response)) => json(response),
            (Format::Json, Self::Baselines(all)) => json(&serde_json::json!({ "baselines": all })),
            (Format::Sarif, _) => json(&sarif::write(self)),
        }
    }

    /// Its call tree, if it has one.
    pub fn stacks(self) -> Option<Stacks<'a>> {
        if let Self::Listing(Listing { tree, top, .. }, _) = self {
            return Stacks::new(tree.as_ref(), &top.metric, top.unit, false);
        }
        let Report { tree, delta, .. } = self.comparison()?;
        Stacks::new(tree.as_ref(), &delta.metric, delta.unit, true)
    }

    fn comparison(self) -> Option<&'a Report> {
        match self {
            Self::Report(report) => Some(report),
            Self::Review(review) => review.comparison.as_ref(),
            Self::Alert(response) => response.review.as_ref()?.comparison.as_ref(),
            _ => None,
        }
    }

    fn triage(self) -> Option<&'a Triage> {
        match self {
            Self::Report(report) => report.triage.as_ref(),
            Self::Review(review) => Some(&review.triage),
            Self::Alert(response) => Some(&response.triage),
            _ => None,
        }
    }

    fn layout(self, is_page: bool) -> Vec<Block> {
        match self {
            Self::Report(report) => layout::report(report, is_page),
            Self::Listing(listing, rows) => layout::listing(listing, rows, is_page),
            Self::Checks(checks) => checkup::layout(checks),
            Self::Review(review) => layout::review(review, is_page),
            Self::Inventory(inventory) => layout::inventory(inventory),
            Self::Alert(response) => layout::alert(response, is_page),
            Self::Baselines(all) => layout::baselines(all),
        }
    }

    fn page_data(self) -> Option<html::Data<'a>> {
        match self {
            Self::Listing(listing, _) => Some(html::Data::of_listing(listing)),
            _ => Some(html::Data::of_report(self.comparison()?, self.triage())),
        }
    }

    fn names(self) -> Vec<&'a str> {
        match self {
            Self::Listing(listing, _) => listing.top.functions.iter().map(|it| &*it.name).collect(),
            _ => self
                .comparison()
                .iter()
                .flat_map(|it| &it.functions)
                .map(|it| &*it.name)
                .collect(),
        }
    }
}

/// JSON is shown in terminals too, and serde escapes only the first 32 of the characters that they obey.
fn json(data: &impl Serialize) -> String {
    let text =
        serde_json::to_string_pretty(data).expect("every map in a report has text keys") + "\n";
    let is_unescaped = |letter: char| letter > '~' && printable::is_active(letter);
    if !text.contains(is_unescaped) {
        return text;
    }
    let spell = |it: char| {
        if is_unescaped(it) {
            format!("\\u{:04x}", u32::from(it))
        } else {
            it.to_string()
        }
    };
    text.chars().map(spell).collect()
}
