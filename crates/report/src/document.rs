//! What a report says and in which order, apart from how text, Markdown or HTML spells it.

use hotdiff_schema::{Excerpt, Pair, QuotedLine, Unit};

/// A part of a report that starts on a line of its own.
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
    /// Changed lines of source.
    Diff(Vec<QuotedLine>),
    /// A shell command, which is never wrapped or shortened, so that it can be copied.
    Command(String),
    /// The terminal gets these on standard error instead.
    Warnings(Vec<String>),
    /// One line to copy.
    Summary(String),
    /// Blocks that are folded away under a label. The terminal leaves them out.
    Details(&'static str, Vec<Block>),
    Figure(Figure),
}

/// A block that only a web page shows.
pub(crate) enum Figure {
    /// A large figure, and what it is.
    Headline(String, String),
    /// Blocks in a box, with the number of the suspect that they are about.
    Card {
        suspect: Option<usize>,
        is_lead: bool,
        blocks: Vec<Block>,
    },
    /// Changed source, with the cost of each line in this unit.
    Excerpts(Vec<Excerpt>, Unit),
    /// A plot of each side's runs, with the name and the unit of what they measure.
    Runs(String, Pair<Vec<f64>>, Unit),
    /// The flame graph, which a script draws.
    Flame,
    /// The table of all functions, which a script fills.
    Functions,
}

/// A piece of a line, in one style.
pub(crate) enum Span {
    Plain(String),
    Code(String),
    Strong(String, Tone),
}

/// What emphasized text means for the reader, which decides its colour.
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
