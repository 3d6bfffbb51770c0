//! Writes a document as one web page that needs no other file.
//!
//! Everything but the flame graph and the function table is plain HTML. Those two are drawn by
//! scripts from JSON, and the scripts put text into the page only as text.

mod data;
mod runs;

use hotdiff_schema::{CostedLine, Excerpt, Unit, amount};

pub(crate) use self::data::Data;
use crate::document::{Block, Figure, Span, Tone};
use crate::printable::{diff_lines, printable, shared_indent, shortened};

const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 4] = [
    include_str!("page.js"),
    include_str!("paths.js"),
    include_str!("flame.js"),
    include_str!("functions.js"),
];
const FLAME: &str = include_str!("flame.html");
const FUNCTIONS: &str = include_str!("functions.html");
/// Whatever the page holds, the browser fetches nothing for it.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
const LONGEST_LINE: usize = 400;

pub(crate) fn write(blocks: &[Block], data: Option<Data<'_>>) -> String {
    let title = blocks.iter().find_map(|block| match block {
        Block::Title(spans) => Some(spans.iter().map(Span::text).collect::<String>()),
        _ => None,
    });
    let link = |block: &Block| match block {
        Block::Heading(text) => Some(format!(
            r##"<a href="#{}">{}</a>"##,
            anchor(text),
            escaped(text)
        )),
        _ => None,
    };
    let scripts = data.map_or_else(String::new, |data| {
        let (json, code) = (data.json().replace('<', r"\u003c"), SCRIPTS.concat());
        format!(r#"<script type="application/json" id="data">{json}</script><script type="module">{code}</script>"#)
    });
    format!(
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{title} · hotdiff</title>
<style>{STYLE}</style></head>
<body><nav aria-label="Parts"><b>hotdiff</b>{links}</nav>
<main>{body}</main>
{scripts}</body></html>
"#,
        title = escaped(&title.unwrap_or_default()),
        links = blocks.iter().filter_map(link).collect::<String>(),
        body = all(blocks),
    )
}

fn all(blocks: &[Block]) -> String {
    blocks.iter().map(|block| one(block) + "\n").collect()
}

fn one(block: &Block) -> String {
    match block {
        Block::Title(spans) => format!("<h1>{}</h1>", inline(spans)),
        Block::Heading(text) => format!(r#"<h2 id="{}">{}</h2>"#, anchor(text), escaped(text)),
        Block::Paragraph(spans) => format!("<p>{}</p>", inline(spans)),
        Block::Entry(spans) => format!(r#"<p class="entry">{}</p>"#, inline(spans)),
        Block::Table { header, rows } => table(header, rows),
        Block::Diff(quote) => {
            let line = |(mark, line): (char, String)| {
                format!(
                    r#"<span class="{}">{}</span>"#,
                    mark_class(mark),
                    escaped(&line)
                )
            };
            let lines: String = diff_lines(quote, LONGEST_LINE)
                .into_iter()
                .map(line)
                .collect();
            format!(r#"<pre class="quote">{lines}</pre>"#)
        }
        Block::Command(command) => format!(r#"<pre class="command">{}</pre>"#, escaped(command)),
        Block::Warnings(warnings) => (warnings.iter())
            .map(|it| format!(r#"<p class="warning"><b>Warning:</b> {}</p>"#, escaped(it)))
            .collect(),
        Block::Summary(text) => format!(r#"<p class="summary">{}</p>"#, escaped(text)),
        Block::Details(summary, blocks) => {
            format!(
                "<details><summary>{summary}</summary>{}</details>",
                all(blocks)
            )
        }
        Block::Figure(figure) => self::figure(figure),
    }
}

fn figure(figure: &Figure) -> String {
    match figure {
        Figure::Headline(large, small) => {
            format!(
                r#"<p class="headline"><b>{}</b> {}</p>"#,
                escaped(large),
                escaped(small)
            )
        }
        Figure::Card {
            suspect,
            is_lead,
            blocks,
        } => {
            let id = suspect
                .filter(|_| !is_lead)
                .map(|at| format!(r#" id="suspect-{at}""#));
            let link = suspect.map(|at| format!(r#" data-suspect="{at}""#));
            let (id, link) = (id.unwrap_or_default(), link.unwrap_or_default());
            let class = if *is_lead { "card lead" } else { "card" };
            format!(
                r#"<article class="{class}"{id}{link}>{}</article>"#,
                all(blocks)
            )
        }
        Figure::Excerpts(excerpts, unit) => excerpts.iter().map(|it| excerpt(it, *unit)).collect(),
        Figure::Runs(name, runs, unit) => runs::plot(name, runs, *unit),
        Figure::Flame => FLAME.to_owned(),
        Figure::Functions => FUNCTIONS.to_owned(),
    }
}

fn inline(spans: &[Span]) -> String {
    let span = |span: &Span| match span {
        Span::Plain(text) => escaped(text),
        Span::Code(text) => format!("<code>{}</code>", escaped(text)),
        Span::Strong(text, tone) => {
            let class = match tone {
                Tone::Good => "good",
                Tone::Unsure => "unsure",
                Tone::Bad => "bad",
                Tone::Neutral => "neutral",
            };
            format!(r#"<b class="badge {class}">{}</b>"#, escaped(text))
        }
    };
    spans.iter().map(span).collect()
}

fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let row = |row: &Vec<String>| {
        let cells: String = row
            .iter()
            .map(|cell| format!("<td>{}</td>", escaped(cell)))
            .collect();
        format!("<tr>{cells}</tr>")
    };
    format!(
        r#"<div class="scrolls"><table class="figures"><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>"#,
        header
            .iter()
            .map(|name| format!("<th>{name}</th>"))
            .collect::<String>(),
        rows.iter().map(row).collect::<String>()
    )
}

fn excerpt(Excerpt { file, lines }: &Excerpt, unit: Unit) -> String {
    let costs = lines.iter().flat_map(|line| line.cost.iter());
    let most = costs.fold(0.0, |most: f64, cost| most.max(cost.abs()));
    let cell = |cost: f64| match cost {
        0.0 => "<td></td>".to_owned(),
        _ => format!(
            r#"<td style="--fill:{:.0}%">{}</td>"#,
            100.0 * cost.abs() / most,
            amount(cost, unit)
        ),
    };
    let texts: Vec<_> = lines.iter().map(|line| printable(&line.text)).collect();
    let indent = shared_indent(&texts);
    let row = |(
        CostedLine {
            mark, line, cost, ..
        },
        text,
    ): (&CostedLine, &String)| {
        format!(
            r#"<tr class="{}">{}{}<td>{}</td><td>{} {}</td></tr>"#,
            mark_class(*mark),
            cell(cost.before),
            cell(cost.after),
            if *mark == '…' {
                String::new()
            } else {
                line.to_string()
            },
            escaped(&mark.to_string()),
            escaped(&shortened(text.get(indent..).unwrap_or(""), LONGEST_LINE))
        )
    };
    let note = if most > 0.0 {
        "each line with all that it calls"
    } else {
        "no sample is on these lines"
    };
    format!(
        r#"<div class="scrolls"><table class="excerpt"><thead><tr><th>before</th><th>after</th><th>line</th><th>{} <i>{note}</i></th></tr></thead><tbody>{}</tbody></table></div>"#,
        escaped(file),
        lines.iter().zip(&texts).map(row).collect::<String>()
    )
}

fn mark_class(mark: char) -> &'static str {
    match mark {
        '-' => "removed",
        '+' => "added",
        _ => "kept",
    }
}

fn anchor(heading: &str) -> String {
    let slug = heading
        .to_lowercase()
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    format!("part-{slug}")
}

fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
