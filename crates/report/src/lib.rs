//! Renders reports as terminal text, Markdown, HTML, JSON and SARIF, and exports their call trees.
//! Nothing here computes a finding.
//!
//! `wording` makes sentences from typed values, `layout` arranges a [`Finding`] as a list of
//! blocks, and each module of `render` writes one of the [`OUTPUTS`].
//!
//! Names, paths and source lines come from the user's files, and stay text in every format.

mod checkup;
mod document;
mod layout;
mod printable;
mod redact;
mod render;
mod shell;
mod stacks;
pub mod wording;

use hotdiff_schema::{Baseline, Inventory, Listing, Report, Response, Review, Triage};

pub use checkup::{Check, Health};
pub use printable::printable;
pub use redact::redact;
pub use render::{OUTPUTS, Output, Renderer};
pub use shell::shell_line;
pub use stacks::Stacks;

use crate::document::Block;

/// The width of text that goes to no terminal.
pub const USUAL_WIDTH: usize = 100;

/// What a command found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Finding<'a> {
    /// The result of `compare`, `triage` and the commands that build.
    Report(&'a Report),
    /// The result of `top`, with the number of functions that text and Markdown show.
    Listing(&'a Listing, usize),
    /// The result of `doctor`.
    Checks(&'a [Check]),
    /// The result of `review`.
    Review(&'a Review),
    /// The result of `review --list`.
    Inventory(&'a Inventory),
    /// The result of `alert`.
    Alert(&'a Response),
    /// The result of `baseline`.
    Baselines(&'a [Baseline]),
}

/// Returns the JSON Schema of what `compare`, `triage`, `top`, `review`, `alert` and the commands
/// that build write.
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
    render::json::pretty(&schemars::schema_for!(Any))
}

impl<'a> Finding<'a> {
    /// Writes it as JSON, which `hotdiff report` can read back.
    pub fn to_json(self) -> String {
        render::json::write(self)
    }

    /// Writes it as Markdown.
    pub fn to_markdown(self) -> String {
        render::markdown::write(self)
    }

    /// Returns its call tree, if it has one.
    pub fn stacks(self) -> Option<Stacks<'a>> {
        if let Self::Listing(Listing { tree, top, .. }, _) = self {
            return Stacks::new(tree.as_ref(), &top.metric, top.unit, false);
        }
        let Report { tree, delta, .. } = self.comparison()?;
        Stacks::new(tree.as_ref(), &delta.metric, delta.unit, true)
    }

    /// Returns its comparison of two sides' profiles, if it has one.
    fn comparison(self) -> Option<&'a Report> {
        match self {
            Self::Report(report) => Some(report),
            Self::Review(review) => review.comparison.as_ref(),
            Self::Alert(response) => response.review.as_ref()?.comparison.as_ref(),
            _ => None,
        }
    }

    /// Returns its ranked suspects, if it has any place for them.
    fn triage(self) -> Option<&'a Triage> {
        match self {
            Self::Report(report) => report.triage.as_ref(),
            Self::Review(review) => Some(&review.triage),
            Self::Alert(response) => Some(&response.triage),
            _ => None,
        }
    }

    /// Arranges it as blocks. A web page gets figures that the other outputs cannot show.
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
}
