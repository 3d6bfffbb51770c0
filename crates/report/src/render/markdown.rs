//! Writes a finding as GitHub's Markdown, short enough for a comment there.

use hotdiff_schema::TreeSize;

use crate::document::{Block, Span};
use crate::printable::{diff_lines, printable, shortened};
use crate::{Finding, Output, Renderer};

pub(super) const OUTPUT: Output = Output {
    name: "markdown",
    aliases: &["md"],
    tree_size: TreeSize::Nothing,
    renderer: Renderer::Document(write),
};

/// GitHub refuses a comment of over 65,536 characters, and a pipeline may add a few of its own.
const MOST_BYTES: usize = 60_000;
/// The most columns of one name or sentence, so that none can fill the comment. Set by hand.
const LONGEST_TEXT: usize = 1000;
/// The most columns of one line of a quoted diff. Set by hand.
const LONGEST_CODE: usize = 200;
const CUT: &str =
    "*Some of the report is left out, so that it fits a comment. The JSON has all of it.*";

pub(crate) fn write(finding: Finding<'_>) -> String {
    document(&finding.layout(false))
}

/// Writes blocks with a blank line between them. Commands that follow each other share a fence.
fn document(blocks: &[Block]) -> String {
    let mut parts: Vec<_> = blocks
        .chunk_by(|first, second| command_of(first).is_some() && command_of(second).is_some())
        .map(part)
        .filter(|part| !part.is_empty())
        .collect();
    cut_to_fit(&mut parts);
    parts.join("\n\n") + "\n"
}

/// Replaces the longest parts with a note until the rest fits a comment, so that the verdict and
/// every heading stay. If only short parts are left, the last ones go.
fn cut_to_fit(parts: &mut Vec<String>) {
    while parts.iter().map(|part| part.len() + 2).sum::<usize>() > MOST_BYTES {
        match parts.iter_mut().max_by_key(|part| part.len()) {
            Some(longest) if longest.len() > CUT.len() => *longest = CUT.to_owned(),
            _ => drop(parts.pop()),
        }
        parts.dedup();
    }
}

/// Writes either one block or a run of commands.
fn part(blocks: &[Block]) -> String {
    match &blocks[0] {
        Block::Title(spans) => format!("# {}", inline(spans)),
        Block::Heading(text) => format!("## {}", escaped(text)),
        Block::Paragraph(spans) | Block::Entry(spans) => inline(spans),
        Block::Table { header, rows } => table(header, rows),
        Block::Diff(quote) if quote.is_empty() => String::new(),
        Block::Diff(quote) => {
            let lines = diff_lines(quote, LONGEST_CODE);
            fenced("diff", lines.into_iter().map(|line| line.text))
        }
        Block::Command(_) => fenced("sh", blocks.iter().filter_map(command_of).map(printable)),
        Block::Warnings(warnings) => warnings
            .iter()
            .map(|warning| format!("> **Warning:** {}", escaped(warning)))
            .collect::<Vec<_>>()
            .join("\n>\n"),
        Block::Summary(text) => format!("> {}", escaped(text)),
        Block::Details(label, blocks) => {
            let body = document(blocks);
            format!("<details><summary>{label}</summary>\n\n{body}\n</details>")
        }
        Block::Figure(_) => String::new(),
    }
}

fn command_of(block: &Block) -> Option<&str> {
    match block {
        Block::Command(command) => Some(command),
        _ => None,
    }
}

fn inline(spans: &[Span]) -> String {
    let written = spans.iter().map(|span| match span {
        Span::Plain(text) => escaped(text),
        Span::Code(text) => code(text),
        Span::Strong(text, _) => format!("**{}**", escaped(text)),
    });
    written.collect()
}

/// Escapes text so that markup, HTML, mentions and bare links in it all stay text.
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

/// Writes a code span, between more backticks than any run of them inside it.
fn code(text: &str) -> String {
    let text = shortened(&printable(text), LONGEST_TEXT);
    if text.trim().is_empty() {
        return String::new();
    }

    match longest_backtick_run(&text) {
        0 => format!("`{text}`"),
        longest => {
            let backticks = "`".repeat(longest + 1);
            format!("{backticks} {text} {backticks}")
        }
    }
}

/// Writes a code block, with a fence that none of its lines can close.
fn fenced(language: &str, lines: impl Iterator<Item = String>) -> String {
    let body = lines.collect::<Vec<_>>().join("\n");
    let fence = "`".repeat(longest_backtick_run(&body).max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}")
}

fn longest_backtick_run(text: &str) -> usize {
    let runs = text.split(|letter| letter != '`');
    runs.map(str::len).max().unwrap_or(0)
}

/// Writes a table whose figures are aligned to the right, and whose last column is code.
fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let figure_count = header.len() - 1;
    let alignments = " ---: |".repeat(figure_count);
    let mut table = format!("| {} |\n|{alignments} --- |", header.join(" | "));

    for row in rows {
        let figures: Vec<_> = row[..figure_count]
            .iter()
            .map(|cell| escaped(cell))
            .collect();
        // A bar ends a cell even inside code.
        let last = code(&row[figure_count]).replace('|', "\\|");
        table.push_str(&format!("\n| {} | {last} |", figures.join(" | ")));
    }
    table
}
