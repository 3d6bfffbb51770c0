//! What a report says and in which order, apart from how text or Markdown spells it.

use hotdiff_rank::QuotedLine;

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

pub(crate) fn plain(text: impl Into<String>) -> Span {
    Span::Plain(text.into())
}

pub(crate) fn code(text: impl Into<String>) -> Span {
    Span::Code(text.into())
}

pub(crate) fn paragraph(text: impl Into<String>) -> Block {
    Block::Paragraph(vec![plain(text)])
}
