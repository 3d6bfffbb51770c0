//! What a report says and in which order, apart from how text, Markdown or HTML spells it.

use hotdiff_schema::{Excerpt, Pair, QuotedLine, Unit};

pub(crate) enum Block {
    Title(Vec<Span>),
    Heading(String),
    Paragraph(Vec<Span>),
    /// The first line of a numbered entry. The blocks that follow belong to it.
    Entry(Vec<Span>),
    /// The last column is code, and the others are figures.
    Table {
        header: Vec<&'static str>,
        rows: Vec<Vec<String>>,
    },
    Diff(Vec<QuotedLine>),
    Command(String),
    /// The terminal gets these on standard error instead.
    Warnings(Vec<String>),
    /// One line to copy.
    Summary(String),
    /// Folded away under a label. The terminal leaves it out.
    Details(&'static str, Vec<Block>),
    Figure(Figure),
}

/// What only a page shows.
pub(crate) enum Figure {
    /// A large figure, and what it is.
    Headline(String, String),
    /// Blocks in a box, with the number of the suspect that they are about.
    Card {
        suspect: Option<usize>,
        is_lead: bool,
        blocks: Vec<Block>,
    },
    Excerpts(Vec<Excerpt>, Unit),
    Runs(String, Pair<Vec<f64>>, Unit),
    Flame,
    Functions,
}

pub(crate) enum Span {
    Plain(String),
    Code(String),
    Strong(String, Tone),
}

#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Good,
    Unsure,
    Bad,
    Neutral,
}

impl Span {
    pub fn text(&self) -> &str {
        let (Self::Plain(text) | Self::Code(text) | Self::Strong(text, _)) = self;
        text
    }
}

pub(crate) fn plain(text: impl Into<String>) -> Span {
    Span::Plain(text.into())
}

pub(crate) fn code(text: impl Into<String>) -> Span {
    Span::Code(text.into())
}

pub(crate) fn paragraph(text: impl Into<String>) -> Block {
    Block::Paragraph(vec![plain(text)])
}
