//! What the model reads: a change, and then the names of the functions that grew.
//!
//! Comments and the contents of strings are left out. They do not run, and they are where text
//! that addresses the model would be.

use crate::Case;
use hotdiff_change::{Line, tokens};
use hotdiff_profile::names;

use crate::Prompt;
use crate::evidence::{Candidate, Findings};
use crate::reasons::name_of;

const MOST_LINES_A_SIDE: usize = 4;
const MOST_LINE_LETTERS: usize = 90;
const MOST_WORKLOAD_LETTERS: usize = 100;
const MOST_NAMES: usize = 3;

pub(crate) fn prompt(
    template: &str,
    findings: &Findings<'_>,
    candidate: &Candidate<'_>,
    case: &Case<'_>,
) -> Prompt {
    let (changes, parts) = (findings.code.changes, &candidate.change.parts);
    let side = |lines: &mut dyn Iterator<Item = &Line>| {
        let lines = lines
            .filter(|line| line.has_code())
            .take(MOST_LINES_A_SIDE)
            .map(without_strings);
        Some(lines.collect::<Vec<_>>().join("\n"))
            .filter(|text| !text.is_empty())
            .unwrap_or("(nothing)".to_owned())
    };
    let old = side(&mut parts.iter().flat_map(|part| changes.removed(part)));
    let workload = case.workload.unwrap_or("runs the program").chars();
    let workload: String = workload
        .filter(|letter| !letter.is_control())
        .take(MOST_WORKLOAD_LETTERS)
        .collect();
    let name = name_of(findings, candidate)
        .unwrap_or_else(|| changes.files[parts[0].new.file].new.path.clone());
    // One pass, so that a field's text is never taken for another field.
    let fill = |piece: &str| match piece.split_once('}') {
        Some(("name", rest)) => format!("{name}{rest}"),
        Some(("old", rest)) => format!("{old}{rest}"),
        Some(("workload", rest)) => format!("{workload}{rest}"),
        _ => piece.to_owned(),
    };
    let (opening, closing) = template
        .trim_end()
        .split_once("{new}")
        .unwrap_or((template, ""));
    Prompt {
        opening: opening.split('{').map(fill).collect(),
        new_lines: side(&mut parts.iter().flat_map(|part| changes.added(part))),
        closing: closing.split('{').map(fill).collect(),
        names: grown_names(case),
    }
}

/// The same for every suspect, so that only the change makes it more or less likely.
fn grown_names(case: &Case<'_>) -> String {
    let functions = case
        .comparison
        .totals
        .grown
        .iter()
        .chain(case.comparison.totals.path.last());
    let mut short: Vec<_> = functions
        .filter_map(|function| names::segments(&function.name).pop())
        .take(MOST_NAMES)
        .collect();
    short.dedup();
    format!(" {}", short.join(", "))
}

fn without_strings(line: &Line) -> String {
    let mut code = line.code.trim().to_owned();
    for text in
        tokens::tokens(&line.code).filter(|token| token.len() > 8 && token.starts_with(['"', '\'']))
    {
        code = code.replacen(text, "\"\"", 1);
    }
    code.chars().take(MOST_LINE_LETTERS).collect()
}
