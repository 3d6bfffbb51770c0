//! Writes a document as Markdown.

use crate::document::{Block, Span};
use crate::printable::{diff_lines, printable, shortened};

/// GitHub refuses a comment of over 65,536 characters, and a pipeline may add a few of its own.
const MOST_BYTES: usize = 60_000;
const LONGEST_TEXT: usize = 1000;
const LONGEST_CODE: usize = 200;
const CUT: &str =
    "*Some of the report is left out, so that it fits a comment. The JSON has all of it.*";

pub(crate) fn write(blocks: &[Block]) -> String {
    let is_run_of_commands = |first: &Block, second: &Block| {
        matches!((first, second), (Block::Command(_), Block::Command(_)))
    };
    let mut parts: Vec<_> = blocks
        .chunk_by(is_run_of_commands)
        .map(part)
        .filter(|part| !part.is_empty())
        .collect();
    // The longest parts go, so that the verdict and every heading stay.
    while parts.iter().map(|part| part.len() + 2).sum::<usize>() > MOST_BYTES {
        match (0..parts.len()).max_by_key(|at| parts[*at].len()) {
            Some(longest) if parts[longest].len() > CUT.len() => parts[longest] = CUT.to_owned(),
            _ => drop(parts.pop()),
        }
        parts.dedup();
    }
    parts.join("\n\n") + "\n"
}

fn part(blocks: &[Block]) -> String {
    match &blocks[0] {
        Block::Title(spans) => format!("# {}", inline(spans)),
        Block::Heading(text) => format!("## {}", escaped(text)),
        Block::Paragraph(spans) | Block::Entry(spans) => inline(spans),
        Block::Table { header, rows } => table(header, rows),
        Block::Diff(quote) if quote.is_empty() => String::new(),
        Block::Diff(quote) => fenced(
            "diff",
            diff_lines(quote, LONGEST_CODE)
                .into_iter()
                .map(|(_, line)| line),
        ),
        Block::Command(_) => fenced(
            "sh",
            blocks.iter().filter_map(|block| {
                if let Block::Command(command) = block {
                    Some(printable(command))
                } else {
                    None
                }
            }),
        ),
        Block::Warnings(warnings) => warnings
            .iter()
            .map(|warning| format!("> **Warning:** {}", escaped(warning)))
            .collect::<Vec<_>>()
            .join("\n>\n"),
        Block::Summary(text) => format!("> {}", escaped(text)),
        Block::Details(label, blocks) => {
            format!(
                "<details><summary>{label}</summary>\n\n{}\n</details>",
                write(blocks)
            )
        }
        Block::Figure(_) => String::new(),
    }
}

fn inline(spans: &[Span]) -> String {
    let span = |span: &Span| match span {
        Span::Plain(text) => escaped(text),
        Span::Code(text) => code(text),
        Span::Strong(text, _) => format!("**{}**", escaped(text)),
    };
    spans.iter().map(span).collect()
}

/// Markup, HTML, mentions and bare links all stay text.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for letter in shortened(&printable(text), LONGEST_TEXT).chars() {
        match letter {
            '<' => safe.push_str("&lt;"),
            '&' => safe.push_str("&amp;"),
            // GitHub finds mentions after it has undone escapes, so only a word joiner stops them.
            '@' => safe.push_str("@&#8288;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '#' | '|' | '~' | '$' => {
                safe.extend(['\\', letter])
            }
            _ => safe.push(letter),
        }
    }
    safe.replace("//", "/&#8288;/")
        .replace("www.", "www&#8288;.")
}

fn code(text: &str) -> String {
    let text = shortened(&printable(text), LONGEST_TEXT);
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    match text.contains('`') {
        _ if text.trim().is_empty() => String::new(),
        true => format!("{ticks} {text} {ticks}"),
        false => format!("`{text}`"),
    }
}

fn fenced(language: &str, lines: impl Iterator<Item = String>) -> String {
    let body = lines.collect::<Vec<_>>().join("\n");
    let fence = "`".repeat(longest_ticks(&body).max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}")
}

fn longest_ticks(text: &str) -> usize {
    text.split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0)
}

fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let figures = header.len() - 1;
    // A bar ends a cell even inside code.
    let row = |row: &Vec<String>| {
        format!(
            "\n| {} | {} |",
            row[..figures]
                .iter()
                .map(|cell| escaped(cell))
                .collect::<Vec<_>>()
                .join(" | "),
            code(&row[figures]).replace('|', "\\|")
        )
    };
    format!(
        "| {} |\n|{} --- |{}",
        header.join(" | "),
        " ---: |".repeat(figures),
        rows.iter().map(row).collect::<String>()
    )
}
