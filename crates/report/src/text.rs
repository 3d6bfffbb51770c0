//! Writes a document for a terminal.

use anstyle::{AnsiColor, Style};
use hotdiff_rank::QuotedLine;

use crate::document::{Block, Span, Tone};

const WIDTH: usize = 100;
const INDENT: &str = "  ";
const ENTRY_INDENT: &str = "     ";
/// A line of minified source would fill the screen.
const LONGEST_CODE: usize = 160;

/// Spells out the characters that a terminal would obey, or that reorder the text around them.
pub fn printable(text: &str) -> String {
    let is_active = |letter: char| {
        letter.is_control()
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
    };
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\t' => safe.push_str("    "),
            _ if is_active(letter) => safe.extend(letter.escape_default()),
            _ => safe.push(letter),
        }
    }
    safe
}

pub(crate) fn write(blocks: &[Block]) -> String {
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
                lines.extend(table(header, rows));
            }
            Block::Diff(quote) => lines.extend(
                diff_lines(quote)
                    .into_iter()
                    .map(|(mark, line)| format!("{indent}{}", styled(&line, mark_style(mark)))),
            ),
            Block::Command(command) => {
                lines.push(format!("{INDENT}{INDENT}{}", printable(command)))
            }
            Block::Warnings(_) => {}
            Block::Summary(text) => lines.extend([String::new(), printable(text)]),
        }
        follows_table = matches!(block, Block::Table { .. });
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// Each with its mark, and without the indentation that all share.
pub(crate) fn diff_lines(quote: &[QuotedLine]) -> Vec<(char, String)> {
    let texts: Vec<_> = quote.iter().map(|line| printable(&line.text)).collect();
    let is_source = |at: &usize| quote[*at].mark != '…' && !texts[*at].trim().is_empty();
    let shared = (0..quote.len())
        .filter(is_source)
        .map(|at| texts[at].len() - texts[at].trim_start_matches(' ').len())
        .min()
        .unwrap_or(0);
    let line = |at: usize| {
        (
            quote[at].mark,
            format!(
                "{} {}",
                quote[at].mark,
                shortened(if is_source(&at) { &texts[at][shared..] } else { texts[at].trim() })
            ),
        )
    };
    (0..quote.len()).map(line).collect()
}

fn shortened(code: &str) -> String {
    code.char_indices()
        .nth(LONGEST_CODE)
        .map_or_else(|| code.to_owned(), |(end, _)| format!("{}…", &code[..end]))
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
fn wrap(spans: &[Span], first_indent: &str, indent: &str) -> Vec<String> {
    let pieces = spans.iter().flat_map(|span| match span {
        Span::Plain(text) => printable(text)
            .split_inclusive(' ')
            .map(|word| (word.to_owned(), Style::new()))
            .collect(),
        Span::Code(text) => vec![(printable(text), AnsiColor::Cyan.on_default())],
        Span::Strong(text, tone) => {
            let colour = match tone {
                Tone::Good => Some(AnsiColor::Green),
                Tone::Unsure => Some(AnsiColor::Yellow),
                Tone::Bad => Some(AnsiColor::Red),
                Tone::Neutral => None,
            };
            vec![(printable(text), Style::new().bold().fg_color(colour.map(Into::into)))]
        }
    });
    let (mut lines, mut line) = (Vec::new(), first_indent.to_owned());
    let mut used = line.len();
    for (piece, style) in pieces {
        if used + piece.trim_end().chars().count() > WIDTH
            && used > indent.len()
            && line.ends_with(' ')
        {
            lines.push(std::mem::replace(&mut line, indent.to_owned()));
            used = indent.len();
        }
        used += piece.chars().count();
        line.push_str(&styled(&piece, style));
    }
    lines.push(line);
    lines
}

fn table(header: &[&str], rows: &[Vec<String>]) -> Vec<String> {
    let header: Vec<String> = header.iter().map(|name| (*name).to_owned()).collect();
    let width = |column: usize| {
        rows.iter().chain([&header]).map(|row| row[column].chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..header.len() - 1).map(width).collect();
    let line = |row: &Vec<String>| {
        let figures: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}  ")).collect();
        format!("{INDENT}{figures}{}", shortened(&printable(&row[widths.len()])))
    };
    [styled(line(&header).trim_end(), Style::new().dimmed())]
        .into_iter()
        .chain(rows.iter().map(line))
        .collect()
}
