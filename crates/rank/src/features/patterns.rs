//! The feature of a changed regular expression.
//!
//! A pattern often stands in a table, far from the one line that runs all patterns. No name leads
//! from it to there, but the profiles can show that matching is what grew.

use hotdiff_change::{Line, tokens};
use hotdiff_schema::Side;

use crate::Case;
use crate::attribute::{Attribution, Piece};
use crate::findings::Candidate;
use crate::locate::{Code, Subject};

/// These are common in regular expressions, and rare in other code.
#[rustfmt::skip]
const PATTERN_MARKS: [&str; 14] = [
    r"\s", r"\S", r"\w", r"\d", r"\b", "(?:", "(?=", "(?!", "(?<", "[^", "]+", ".*", ".+", "*?",
];
/// A word of the lines that run a pattern ends in one of these.
const MATCHING: [&str; 8] = [
    "match", "search", "exec", "test", "sub", "replace", "findall", "finditer",
];

/// Returns the share of the regression in running patterns, if a change edits one.
pub(super) fn pattern(candidate: &Candidate<'_>) -> f64 {
    let findings = candidate.findings;
    let changes = findings.case.changes;
    let parts = candidate.change.parts.iter();
    let mut lines = parts.flat_map(|part| changes.added(part).iter().chain(changes.removed(part)));

    let has_pattern = lines.any(|line| PATTERN_MARKS.iter().any(|mark| line.code.contains(mark)));
    f64::from(has_pattern) * findings.share_of_excess(findings.growth_of_matching)
}

/// Returns the excess cost of running patterns. V8 and native engines have frames for that. Python's
/// has none, so there it is the own cost of the lines that call it.
pub(crate) fn growth_of_matching(
    case: &Case<'_>,
    code: &Code<'_>,
    attribution: &Attribution,
) -> f64 {
    let scale = attribution.scale;
    let engines = (case.comparison.functions.iter())
        .filter(|function| function.name.to_lowercase().contains("regex"));
    let in_engines: f64 = engines.map(|function| scale.excess(function.own)).sum();

    let mut on_lines = 0.0;
    for (subject, function) in &attribution.functions {
        let Subject::Defined(Side::After, definition) = subject else {
            continue;
        };
        let source = code.source(Side::After, definition.file);
        let matching = function.pieces.iter().filter(|(piece, _)| {
            matches!(piece, Piece::Line(number) if source.line(*number).is_some_and(runs_pattern))
        });
        let growth: f64 = matching.map(|(_, cost)| scale.excess(*cost)).sum();
        on_lines += growth.min(scale.excess(function.own)).max(0.0);
    }
    in_engines.max(on_lines)
}

fn runs_pattern(line: &Line) -> bool {
    tokens::words(&line.code).any(|word| MATCHING.iter().any(|ending| word.ends_with(ending)))
}

#[cfg(test)]
mod tests {
    use crate::Feature::Pattern;
    use crate::fixture::Fixture;

    #[test]
    fn a_pattern_in_a_table_answers_for_growth_in_matching() {
        let old = "RULES = [r'a\\s']\ndef lex(rule):\n rule.match(text)\n emit()\n";
        let pattern = |after| {
            let new = old.replace(r"a\s", r"(a\s*)*");
            Fixture::new(old, &new, "lex:3 100\nlex:4 100", after).feature("RULES", Pattern)
        };
        assert_eq!(
            ["lex:3 900\nlex:4 100", "lex:3 100\nlex:4 900"].map(pattern),
            [1.0, 0.0]
        );
    }
}
