//! Writes a finding for a terminal, with ANSI styles and fitted to a width.

mod shorten;
mod wrap;

use anstyle::{AnsiColor, Style};
use hotdiff_schema::TreeSize;
use unicode_width::UnicodeWidthStr;

use self::shorten::shorten;
use crate::document::Block;
use crate::printable::{diff_lines, printable, shortened};
use crate::{Finding, Output, Renderer};

pub(super) const OUTPUT: Output = Output {
    name: "text",
    aliases: &[],
    tree_size: TreeSize::Nothing,
    renderer: Renderer::Terminal(write),
};

const INDENT: &str = "  ";
/// This lines the blocks of an entry up with the text after its number, as in `  1. high`.
const ENTRY_INDENT: &str = "     ";
const COLUMN_GAP: &str = "  ";
/// The columns that the mark of a diff's line and the space after it take.
const MARK_WIDTH: usize = 2;
/// A narrower terminal is treated as this wide, because tables would be unreadable. Set by hand.
const NARROWEST: usize = 40;

/// The room that text has, and what is needed to shorten a name to fit it.
struct Screen<'a> {
    width: usize,
    /// All functions of the report, which a shortened name must not be mistaken for.
    names: Vec<&'a str>,
    keeps_cells_whole: bool,
}

/// Writes each block that a terminal shows as one or more lines.
fn write(finding: Finding<'_>, width: usize) -> String {
    let screen = Screen {
        width: width.max(NARROWEST),
        names: function_names(finding),
        keeps_cells_whole: matches!(finding, Finding::Alert(_)),
    };

    let mut lines = Vec::new();
    let mut indent = INDENT;
    let mut follows_table = false;
    for block in &finding.layout(false) {
        match block {
            Block::Warnings(_) | Block::Details(..) | Block::Figure(_) => continue,
            Block::Heading(_) => indent = INDENT,
            Block::Entry(_) => indent = ENTRY_INDENT,
            _ => {}
        }
        if follows_table && matches!(block, Block::Entry(_) | Block::Table { .. }) {
            lines.push(String::new());
        }
        lines.extend(screen.lines_of(block, indent));
        follows_table = matches!(block, Block::Table { .. });
    }

    lines
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}

impl Screen<'_> {
    /// Writes one block. `indent` is that of the heading or the entry that it belongs to.
    fn lines_of(&self, block: &Block, indent: &str) -> Vec<String> {
        match block {
            Block::Title(spans) => self.wrap(spans, "", ""),
            Block::Heading(text) => {
                vec![String::new(), styled(&printable(text), Style::new().bold())]
            }
            Block::Paragraph(spans) => self.wrap(spans, indent, indent),
            Block::Entry(spans) => self.wrap(spans, INDENT, ENTRY_INDENT),
            Block::Table { header, rows } => self.table(header, rows),
            Block::Diff(quote) => diff_lines(quote, self.width - indent.len() - MARK_WIDTH)
                .iter()
                .map(|line| format!("{indent}{}", styled(&line.text, mark_style(line.mark))))
                .collect(),
            Block::Command(command) => vec![format!("{INDENT}{INDENT}{}", printable(command))],
            Block::Summary(text) => vec![String::new(), printable(text)],
            Block::Warnings(_) | Block::Details(..) | Block::Figure(_) => Vec::new(),
        }
    }

    /// Writes a table, in which every column but the last is as wide as its widest cell.
    fn table(&self, header: &[&str], rows: &[Vec<String>]) -> Vec<String> {
        let header: Vec<String> = header.iter().map(|name| (*name).to_owned()).collect();
        let mut figure_widths = vec![0; header.len() - 1];
        for row in rows.iter().chain([&header]) {
            for (widest, cell) in figure_widths.iter_mut().zip(row) {
                *widest = printable(cell).width().max(*widest);
            }
        }

        let header_line = self.table_row(&header, &figure_widths);
        let mut lines = vec![styled(header_line.trim_end(), Style::new().dimmed())];
        lines.extend(rows.iter().map(|row| self.table_row(row, &figure_widths)));
        lines
    }

    /// Aligns a row's figures to the right, and shortens its last cell to the room that is left.
    /// The tests of an alert stay whole, since they differ only at their ends and must be typed.
    fn table_row(&self, row: &[String], figure_widths: &[usize]) -> String {
        let mut line = INDENT.to_owned();
        for (cell, width) in row.iter().zip(figure_widths) {
            let cell = printable(cell);
            line.push_str(&" ".repeat(width - cell.width()));
            line.push_str(&cell);
            line.push_str(COLUMN_GAP);
        }

        let last = row[figure_widths.len()].as_str();
        let room = self.width.saturating_sub(line.width()).max(NARROWEST / 2);
        if self.keeps_cells_whole {
            line + &printable(last)
        } else if self.names.contains(&last) {
            line + &printable(&shorten(last, room, &self.names))
        } else {
            line + &shortened(&printable(last), room)
        }
    }
}

/// Lists every function that the finding measured.
fn function_names(finding: Finding<'_>) -> Vec<&str> {
    if let Finding::Listing(listing, _) = finding {
        let functions = listing.top.functions.iter();
        return functions.map(|function| &*function.name).collect();
    }
    let reports = finding.comparison().into_iter();
    let functions = reports.flat_map(|report| &report.functions);
    functions.map(|function| &*function.name).collect()
}

fn mark_style(mark: char) -> Style {
    match mark {
        '-' => AnsiColor::Red.on_default(),
        '+' => AnsiColor::Green.on_default(),
        _ => Style::new().dimmed(),
    }
}

/// Puts the escape sequences that start and end a style around a text.
fn styled(text: &str, style: Style) -> String {
    format!("{style}{text}{style:#}")
}
