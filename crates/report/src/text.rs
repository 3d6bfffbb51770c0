//! Writes a document for a terminal.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::document::{Block, Span, Tone};
use crate::printable::{diff_lines, printable, shortened};
use crate::shorten::shorten;

const INDENT: &str = "  ";
const ENTRY_INDENT: &str = "     ";
const NARROWEST: usize = 40;

/// `names` are all functions of the report, which a shortened name must not be mistaken for.
pub(crate) fn write(blocks: &[Block], width: usize, names: &[&str]) -> String {
    let width = width.max(NARROWEST);
    let wrap = |spans, first_indent, indent| wrap(spans, [first_indent, indent], width, names);
    let mut lines: Vec<String> = Vec::new();
    let mut indent = INDENT;
    let mut follows_table = false;
    for block in blocks {
        match block {
            Block::Title(spans) => lines.extend(wrap(spans, "", "")),
            Block::Heading(text) => {
                lines.extend([String::new(), styled(&printable(text), Style::new().bold())]);
                indent = INDENT;
            }
            Block::Paragraph(spans) => lines.extend(wrap(spans, indent, indent)),
            Block::Entry(spans) => {
                lines.extend(follows_table.then(String::new));
                lines.extend(wrap(spans, INDENT, ENTRY_INDENT));
                indent = ENTRY_INDENT;
            }
            Block::Table { header, rows } => {
                lines.extend(follows_table.then(String::new));
                lines.extend(table(header, rows, width, names));
            }
            Block::Diff(quote) => lines.extend(
                diff_lines(quote, width - indent.len() - 2)
                    .into_iter()
                    .map(|(mark, line)| format!("{indent}{}", styled(&line, mark_style(mark)))),
            ),
            Block::Command(command) => {
                lines.push(format!("{INDENT}{INDENT}{}", printable(command)))
            }
            Block::Warnings(_) | Block::Details(..) | Block::Figure(_) => continue,
            Block::Summary(text) => lines.extend([String::new(), printable(text)]),
        }
        follows_table = matches!(block, Block::Table { .. });
    }
    lines
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}

fn mark_style(mark: char) -> Style {
    match mark {
        '-' => AnsiColor::Red.on_default(),
        '+' => AnsiColor::Green.on_default(),
        _ => Style::new().dimmed(),
    }
}

fn styled(text: &str, style: Style) -> String {
    format!("{style}{text}{style:#}")
}

/// Breaks lines at the spaces of plain text. Code stays whole, so that it can be copied.
fn wrap(
    spans: &[Span],
    [first_indent, indent]: [&str; 2],
    width: usize,
    names: &[&str],
) -> Vec<String> {
    let pieces = spans.iter().flat_map(|span| match span {
        Span::Plain(text) => printable(text)
            .split_inclusive(' ')
            .map(|word| (word.to_owned(), Style::new()))
            .collect(),
        Span::Code(text) => {
            vec![(
                printable(&shorten(text, width * 2 / 3, names)),
                AnsiColor::Cyan.on_default(),
            )]
        }
        Span::Strong(text, tone) => {
            let colour = match tone {
                Tone::Good => Some(AnsiColor::Green),
                Tone::Unsure => Some(AnsiColor::Yellow),
                Tone::Bad => Some(AnsiColor::Red),
                Tone::Neutral => None,
            };
            vec![(
                printable(text),
                Style::new().bold().fg_color(colour.map(Into::into)),
            )]
        }
    });
    let (mut lines, mut line) = (Vec::new(), first_indent.to_owned());
    let mut used = line.len();
    for (piece, style) in pieces {
        if used + piece.trim_end().width() > width && used > indent.len() && line.ends_with(' ') {
            lines.push(std::mem::replace(&mut line, indent.to_owned()));
            used = indent.len();
        }
        used += piece.width();
        line.push_str(&styled(&piece, style));
    }
    lines.push(line);
    lines
}

fn table(header: &[&str], rows: &[Vec<String>], width: usize, names: &[&str]) -> Vec<String> {
    let header: Vec<String> = header.iter().map(|name| (*name).to_owned()).collect();
    let widest = |column: usize| {
        rows.iter()
            .chain([&header])
            .map(|row| printable(&row[column]).width())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..header.len() - 1).map(widest).collect();
    let line = |row: &Vec<String>| {
        let padded =
            |(cell, width): (String, &usize)| " ".repeat(width - cell.width()) + &cell + "  ";
        let figures: String = row
            .iter()
            .map(|cell| printable(cell))
            .zip(&widths)
            .map(padded)
            .collect();
        let (last, room) = (
            &row[widths.len()],
            width
                .saturating_sub(INDENT.len() + figures.width())
                .max(NARROWEST / 2),
        );
        let last = match names.contains(&last.as_str()) {
            true => printable(&shorten(last, room, names)),
            false => shortened(&printable(last), room),
        };
        format!("{INDENT}{figures}{last}")
    };
    [styled(line(&header).trim_end(), Style::new().dimmed())]
        .into_iter()
        .chain(rows.iter().map(line))
        .collect()
}
