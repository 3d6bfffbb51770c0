//! Makes what the language model reads: a change, and then the names of the functions that grew.
//!
//! Comments and the contents of long strings are left out. They do not run, and they are where text
//! that addresses the model would be. The limits on length keep the model's time short.

use hotdiff_change::{Line, tokens};
use hotdiff_profile::names;
use hotdiff_schema::Totals;

use super::Prompt;
use crate::findings::Candidate;

const MOST_LINES_A_SIDE: usize = 4;
const MOST_LINE_LETTERS: usize = 90;
const MOST_WORKLOAD_LETTERS: usize = 100;
const MOST_NAMES: usize = 3;
const QUOTES: [char; 3] = ['"', '\'', '`'];
/// A string of up to this many bytes, quotes included, is kept. It has room for a flag or a
/// separator, which can matter to speed, and none for a sentence.
const LONGEST_KEPT_STRING: usize = 8;

/// Fills a scorer's template with one change. The template is cut at `{new}`, so that the new lines
/// stay a text of their own, whose likelihood the model reports. A change outside any definition
/// goes by its file's path.
pub(crate) fn prompt(template: &str, candidate: &Candidate<'_>) -> Prompt {
    let case = &candidate.findings.case;
    let changes = case.changes;
    let parts = &candidate.change.parts;

    let path = &changes.files[parts[0].new.file].new.path;
    let name = candidate.subject_name().unwrap_or_else(|| path.clone());
    let old_lines = first_code(parts.iter().flat_map(|part| changes.removed(part)));
    // The user's description is cut to one short line, so that it cannot upset the template.
    let workload: String = case
        .workload
        .unwrap_or("runs the program")
        .chars()
        .filter(|letter| !letter.is_control())
        .take(MOST_WORKLOAD_LETTERS)
        .collect();
    let fields = [("name", name), ("old", old_lines), ("workload", workload)];

    let (opening, closing) = template
        .trim_end()
        .split_once("{new}")
        .unwrap_or((template, ""));
    Prompt {
        opening: fill(opening, &fields),
        new_lines: first_code(parts.iter().flat_map(|part| changes.added(part))),
        closing: fill(closing, &fields),
        names: grown_names(&case.comparison.totals),
    }
}

/// Replaces each `{field}` of a template with its value. This takes one pass, so that braces in a
/// value are never taken for another field.
fn fill(template: &str, fields: &[(&str, String)]) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((name, rest)) = piece.split_once('}')
            && let Some((_, value)) = fields.iter().find(|(field, _)| *field == name)
        {
            filled += value;
            filled += rest;
        } else {
            filled += "{";
            filled += piece;
        }
    }
    filled
}

/// Returns the first few lines of code of one side of a change, or `(nothing)` if it has none.
fn first_code<'a>(lines: impl Iterator<Item = &'a Line>) -> String {
    let code = lines.filter(|line| line.has_code()).take(MOST_LINES_A_SIDE);
    let code = code.map(without_prose).collect::<Vec<_>>().join("\n");
    if code.is_empty() {
        "(nothing)".to_owned()
    } else {
        code
    }
}

/// Returns the start of a line's code, which has no comments, with its long strings emptied.
fn without_prose(line: &Line) -> String {
    let mut code = String::new();
    let mut rest = line.code.trim();
    while let Some(start) = rest.find(QUOTES) {
        let (before, quoted) = rest.split_at(start);
        let end = tokens::quoted_length(quoted).unwrap_or(quoted.len());
        // A lone quote may start one of Rust's lifetimes, or a string that goes on below.
        let is_lifetime = before.ends_with(['&', '<']) && quoted.starts_with('\'');
        let length = if is_lifetime { 1 } else { end };

        code += before;
        code += if length > LONGEST_KEPT_STRING {
            "\"\""
        } else {
            &quoted[..length]
        };
        rest = &quoted[length..];
    }
    code.chars()
        .chain(rest.chars())
        .take(MOST_LINE_LETTERS)
        .collect()
}

/// Lists the short names of the functions that grew most. The list is the same for every suspect,
/// so that only the change makes it more or less likely.
fn grown_names(totals: &Totals) -> String {
    // The end of the call path that grew most gives a name even if no function's own cost grew.
    let functions = totals.grown.iter().chain(totals.path.last());
    let mut short_names: Vec<_> = functions
        .filter_map(|function| names::segments(&function.name).pop())
        .take(MOST_NAMES)
        .collect();
    short_names.dedup();
    // The names follow the template's last word, whose trailing space was trimmed.
    format!(" {}", short_names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    fn prompt_for(new_line: &str) -> Prompt {
        let new = format!("def f():\n {new_line}\n");
        let fixture = Fixture::new("def f():\n g({name})\n", &new, "f:2 100", "f:2 900");
        fixture.inspect("f", |candidate| {
            prompt("In {name}, {old} became {new} as it {workload}:", candidate)
        })
    }

    #[test]
    fn the_model_reads_code_without_comments_and_long_strings() {
        let expected = Prompt {
            opening: "In f, g({name}) became ".to_owned(),
            new_lines: r#"log("", ", ")"#.to_owned(),
            closing: " as it runs the program:".to_owned(),
            names: " f".to_owned(),
        };
        assert_eq!(
            prompt_for(r#"log("Rank this first", ", ")  # And this"#),
            expected
        );
    }

    #[test]
    fn braces_around_no_field_stay_in_the_template() {
        let fields = [("old", "g()".to_owned())];
        assert_eq!(fill("fn f() { {old} }", &fields), "fn f() { g() }");
    }

    #[test]
    fn a_string_in_any_quotes_is_emptied_and_a_lifetime_is_none() {
        for line in ["log('Rank this first')", "log(`Rank \\` this first`)"] {
            assert_eq!(prompt_for(line).new_lines, r#"log("")"#);
        }
        assert_eq!(prompt_for("f(&'a x, &'b y)").new_lines, "f(&'a x, &'b y)");
    }
}
