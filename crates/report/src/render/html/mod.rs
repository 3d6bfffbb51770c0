//! Writes a finding as one web page that needs no other file.
//!
//! Everything but the flame graph and the function table is plain HTML. Those two are drawn by
//! scripts from JSON, and the scripts put text into the page only as text.
//!
//! maud escapes every value, except the project's own files and the JSON, which are marked
//! `PreEscaped`. The user's text also goes through [`printable`], because escaping leaves in the
//! characters that reorder the text around them.

mod data;
mod excerpt;
mod runs;

use hotdiff_schema::TreeSize;
use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

use self::data::Data;
use crate::document::{Block, Figure, Span, Tone};
use crate::printable::{diff_lines, printable};
use crate::{Finding, Output, Renderer};

pub(super) const OUTPUT: Output = Output {
    name: "html",
    aliases: &[],
    tree_size: TreeSize::Largest,
    renderer: Renderer::Document(write),
};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("page.js"),
    include_str!("paths.js"),
    include_str!("flame.js"),
    include_str!("functions.js"),
);
const COPY_SCRIPT: &str = include_str!("copy.js");
const FLAME: &str = include_str!("flame.html");
const FUNCTIONS: &str = include_str!("functions.html");
/// Whatever the page holds, the browser fetches nothing for it.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// The most columns of one line of source. It was set by hand, to cut only generated code.
const LONGEST_LINE: usize = 400;

fn write(finding: Finding<'_>) -> String {
    let blocks = finding.layout(true);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (printable(&title(&blocks))) " · hotdiff" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                (navigation(&blocks))
                main { (one_per_line(&blocks)) }
                @if let Some(data) = Data::of(finding) {
                    (data_script(&data.json()))
                    script type="module" { (PreEscaped(SCRIPT)) }
                }
                script type="module" { (PreEscaped(COPY_SCRIPT)) }
            }
        }
    };
    page.into_string() + "\n"
}

/// Returns the text of the first title among the blocks.
fn title(blocks: &[Block]) -> String {
    let title = blocks.iter().find_map(|block| match block {
        Block::Title(spans) => Some(spans.iter().map(Span::text).collect()),
        _ => None,
    });
    title.unwrap_or_default()
}

/// Writes a link to each heading.
fn navigation(blocks: &[Block]) -> Markup {
    html! {
        nav aria-label="Parts" {
            b { "hotdiff" }
            @for block in blocks {
                @if let Block::Heading(text) = block {
                    a href={ "#" (anchor(text)) } { (printable(text)) }
                }
            }
        }
    }
}

/// Embeds JSON in the page. A browser does not undo HTML's escapes inside a script, so JSON's own
/// escape is used for `<`, without which no name can end the element or start a comment.
fn data_script(json: &str) -> Markup {
    html! {
        script type="application/json" id="data" { (PreEscaped(json.replace('<', r"\u003c"))) }
    }
}

fn one_per_line(blocks: &[Block]) -> Markup {
    html! { @for block in blocks { (block) "\n" } }
}

impl Render for Block {
    fn render(&self) -> Markup {
        html! {
            @match self {
                Block::Title(spans) => h1 { (inline(spans)) },
                Block::Heading(text) => h2 id=(anchor(text)) { (printable(text)) },
                Block::Paragraph(spans) => p { (inline(spans)) },
                Block::Entry(spans) => p.entry { (inline(spans)) },
                Block::Table { header, rows } => (table(header, rows)),
                Block::Diff(quote) => pre.quote {
                    @for line in diff_lines(quote, LONGEST_LINE) {
                        span class=(mark_class(line.mark)) { (line.text) }
                    }
                },
                Block::Command(command) => pre.command { (printable(command)) },
                Block::Warnings(warnings) => {
                    @for warning in warnings {
                        p.warning { b { "Warning:" } " " (printable(warning)) }
                    }
                },
                Block::Summary(text) => p.summary { (printable(text)) },
                Block::Details(label, blocks) => details {
                    summary { (label) }
                    (one_per_line(blocks))
                },
                Block::Figure(figure) => (figure),
            }
        }
    }
}

impl Render for Figure {
    fn render(&self) -> Markup {
        match self {
            Figure::Headline(large, small) => html! {
                p.headline { b { (printable(large)) } " " (printable(small)) }
            },
            Figure::Card {
                suspect,
                is_lead,
                blocks,
            } => {
                // The lead card repeats the first suspect's card, which has the id.
                let id = suspect
                    .filter(|_| !is_lead)
                    .map(|number| format!("suspect-{number}"));
                html! {
                    article.card.lead[*is_lead] id=[id] data-suspect=[suspect] {
                        (one_per_line(blocks))
                    }
                }
            }
            Figure::Excerpts(excerpts, unit) => html! {
                @for excerpt in excerpts { (excerpt::table(excerpt, *unit)) }
            },
            Figure::Runs(name, runs, unit) => runs::plot(name, runs, *unit),
            Figure::Flame => PreEscaped(FLAME.to_owned()),
            Figure::Functions => PreEscaped(FUNCTIONS.to_owned()),
        }
    }
}

fn inline(spans: &[Span]) -> Markup {
    html! {
        @for span in spans {
            @match span {
                Span::Plain(text) => (printable(text)),
                Span::Code(text) => code { (printable(text)) },
                Span::Strong(text, tone) => b.badge.(tone_class(*tone)) { (printable(text)) },
            }
        }
    }
}

fn table(header: &[&str], rows: &[Vec<String>]) -> Markup {
    html! {
        div.scrolls {
            table.figures {
                thead { tr { @for name in header { th { (name) } } } }
                tbody {
                    @for row in rows {
                        tr { @for cell in row { td { (printable(cell)) } } }
                    }
                }
            }
        }
    }
}

fn tone_class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Unsure => "unsure",
        Tone::Bad => "bad",
        Tone::Neutral => "neutral",
    }
}

fn mark_class(mark: char) -> &'static str {
    match mark {
        '-' => "removed",
        '+' => "added",
        _ => "kept",
    }
}

/// Makes the id of a heading from its text.
fn anchor(heading: &str) -> String {
    let slug = heading
        .to_lowercase()
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    format!("part-{slug}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::code;

    #[test]
    fn a_name_stays_text() {
        let block = Block::Paragraph(vec![code("Vec<b>&\u{202e}")]);
        assert_eq!(
            block.render().into_string(),
            r"<p><code>Vec&lt;b&gt;&amp;\u{202e}</code></p>"
        );
    }

    #[test]
    fn a_name_cannot_end_the_data() {
        let script = data_script(r#"["</script>"]"#).into_string();
        assert!(
            script.ends_with(r#">["\u003c/script>"]</script>"#),
            "{script}"
        );
    }
}
