//! Writes a document for a terminal.

use anstyle::{AnsiColor, Style};
use hotdiff_rank::QuotedLine;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::document::{Block, Span, Tone};
use crate::shorten::shorten;

const INDENT: &str = "  ";
const ENTRY_INDENT: &str = "     ";
const NARROWEST: usize = 40;

/// Whether a terminal would obey a character, or reorder the text around it.
pub(crate) fn is_active(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Spells out the characters that a terminal would obey, or that reorder the text around them.
pub fn printable(text: &str) -> String {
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
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// Each with its mark, and without the indentation that all share.
pub(crate) fn diff_lines(quote: &[QuotedLine], width: usize) -> Vec<(char, String)> {
    let source =
        |line: &QuotedLine| if line.mark == '…' { String::new() } else { printable(&line.text) };
    let shared = shared_indent(&quote.iter().map(source).collect::<Vec<_>>());
    let line = |line: &QuotedLine| {
        let text = printable(&line.text);
        let text = if line.mark == '…' { &text } else { text.get(shared..).unwrap_or("") };
        (line.mark, format!("{} {}", printable(&line.mark.to_string()), shortened(text, width)))
    };
    quote.iter().map(line).collect()
}

pub(crate) fn shared_indent(lines: &[String]) -> usize {
    let indent = |line: &String| line.find(|letter| letter != ' ');
    lines.iter().filter_map(indent).min().unwrap_or(0)
}

/// A line of minified source would fill the screen.
pub(crate) fn shortened(code: &str, width: usize) -> String {
    if code.len() <= width || (code.width() <= width && code.len() <= 4 * width) {
        return code.to_owned();
    }
    let mut used = 0;
    let fits = |letter: &char| {
        used += letter.width().unwrap_or(0).max(1);
        used < width
    };
    code.chars().take_while(fits).chain(['…']).collect()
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
            vec![(printable(&shorten(text, width * 2 / 3, names)), AnsiColor::Cyan.on_default())]
        }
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
        rows.iter().chain([&header]).map(|row| printable(&row[column]).width()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..header.len() - 1).map(widest).collect();
    let line = |row: &Vec<String>| {
        let padded =
            |(cell, width): (String, &usize)| " ".repeat(width - cell.width()) + &cell + "  ";
        let figures: String =
            row.iter().map(|cell| printable(cell)).zip(&widths).map(padded).collect();
        let (last, room) = (
            &row[widths.len()],
            width.saturating_sub(INDENT.len() + figures.width()).max(NARROWEST / 2),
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
