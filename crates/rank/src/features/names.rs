//! The features of changes that are linked to what grew by names in the source, and not by stacks.
//!
//! All constants here are set by hand.
//!
//! A share of the regression is a cost's growth over the whole program's, from 0 to 1, both without
//! what a slower machine would explain. A changed function is blamed for growth that seems to start
//! in it, rather than in a callee or in its being called more. Names are weaker evidence than
//! stacks, so several features here yield to such blame. A chain is a path in which each definition
//! names the one before, and `reached` is the growth that it leads to.

use std::collections::BTreeSet;

use hotdiff_change::{ChangeKind, DefinitionKind, tokens};
use hotdiff_schema::{Pair, Side};

use crate::findings::Candidate;

/// A type with more lines than this is taken for a structure with fields, and not for an alias.
const MOST_LINES_OF_ALIAS: u32 = 4;
/// All methods of a structure use it, but few use the field that changed, so its chain counts less.
const WEIGHT_OF_STRUCTURE: f64 = 0.5;
/// A type's code must have had this many samples for their absence to be more than chance.
const FEWEST_SAMPLES_BEFORE: f64 = 5.0;
/// Code counts as absent from a side on which it costs less than this share of its other cost.
const NEGLIGIBLE_SHARE: f64 = 0.1;
/// That the old type's code stopped running shows that the change took effect, but not that it
/// did harm, so it counts for less than 1.
const WEIGHT_OF_STOPPED_CODE: f64 = 0.7;

/// Returns the share of the regression in the functions that use a changed constant, type or
/// import. It counts for less if the type is a structure, and is zero for any other kind of change.
pub(super) fn definition_chain(candidate: &Candidate<'_>) -> f64 {
    if !is_definition(candidate) {
        return 0.0;
    }
    let weight = if is_structure(candidate) {
        WEIGHT_OF_STRUCTURE
    } else {
        1.0
    };
    candidate
        .findings
        .share_of_excess(candidate.definition_chain.reached)
        * weight
}

/// Returns [`definition_chain`], as far as no changed function is blamed for the regression.
pub(super) fn definition_unattributed(candidate: &Candidate<'_>) -> f64 {
    definition_chain(candidate) * candidate.findings.unattributed_share()
}

/// Returns the share of the regression that starts on the very lines that read a changed constant,
/// table or pattern.
pub(super) fn definition_lines(candidate: &Candidate<'_>) -> f64 {
    let on_lines = candidate.definition_chain.reached_on_lines;
    f64::from(is_definition(candidate)) * candidate.findings.share_of_excess(on_lines)
}

/// Returns the share of the regression in the functions that use a changed function, as far as no
/// changed function is blamed for it. A function can be cheap and yet return something costly.
pub(super) fn caller_chain(candidate: &Candidate<'_>) -> f64 {
    if candidate.change.kind != ChangeKind::Function {
        return 0.0;
    }
    let findings = candidate.findings;
    findings.share_of_excess(candidate.definition_chain.reached) * findings.unattributed_share()
}

/// Returns the share of the regression in the functions that use a field or a constant on a
/// change's lines, as far as no changed function is blamed for it.
pub(super) fn mention(candidate: &Candidate<'_>) -> f64 {
    let findings = candidate.findings;
    findings.share_of_excess(candidate.mention_chain.reached) * findings.unattributed_share()
}

/// Returns the share of the regression that starts on other functions' lines that use a field or a
/// constant on a change's lines.
pub(super) fn mention_lines(candidate: &Candidate<'_>) -> f64 {
    candidate
        .findings
        .share_of_excess(candidate.mention_chain.reached_on_lines)
}

/// Returns how clearly a changed definition swapped one type's code for another's: the types that
/// it stops naming stopped running, or those that it starts naming began to run. The new code's
/// share of the regression counts by its square root, since inlining hides much of it.
pub(super) fn swapped_code(candidate: &Candidate<'_>) -> f64 {
    let [stopped, started] = swapped_types(candidate);
    let started = started.map_or(0.0, |(_, cost)| candidate.findings.share(cost).sqrt());
    (f64::from(stopped.is_some()) * WEIGHT_OF_STOPPED_CODE + started).min(1.0)
}

/// Returns a type that a changed definition stops naming and whose code stopped running, and one that
/// it starts naming and whose code began to run, each with that code's cost.
pub(crate) fn swapped_types<'a>(candidate: &Candidate<'a>) -> [Option<(&'a str, Pair<f64>)>; 2] {
    if !is_definition(candidate) {
        return [None, None];
    }
    let enough = FEWEST_SAMPLES_BEFORE * candidate.findings.attribution.scale.per_sample.before;

    let stopped = types_among(candidate, &candidate.gist.went, Side::Before)
        .find(|(_, cost)| cost.before >= enough && cost.after < NEGLIGIBLE_SHARE * cost.before);
    let started = types_among(candidate, &candidate.gist.came, Side::After)
        .filter(|(_, cost)| cost.before < NEGLIGIBLE_SHARE * cost.after)
        .max_by(|(_, one), (_, other)| one.after.total_cmp(&other.after));
    [stopped, started]
}

/// Returns each term that starts with a capital and is in a frame's name, with the cost of its code.
/// The name must be a whole word of the change's own lines, and not in quotes as in a list of exports.
fn types_among<'a>(
    candidate: &Candidate<'a>,
    terms: &'a BTreeSet<String>,
    side: Side,
) -> impl Iterator<Item = (&'a str, Pair<f64>)> {
    let Candidate {
        findings, change, ..
    } = *candidate;
    let changes = findings.case.changes;
    let is_in_code = move |name: &&String| {
        let mut lines = change.parts.iter().flat_map(|part| match side {
            Side::Before => changes.removed(part),
            Side::After => changes.added(part),
        });
        lines.any(|line| {
            tokens::words(&line.code).any(|word| word == *name)
                && !line.code.contains(&format!("'{name}'"))
        })
    };

    let types = terms
        .iter()
        .filter(|term| term.starts_with(char::is_uppercase));
    types
        .filter(is_in_code)
        .filter_map(|name| Some((name.as_str(), *findings.cost_by_word.get(name.as_str())?)))
}

fn is_definition(candidate: &Candidate<'_>) -> bool {
    matches!(
        candidate.change.kind,
        ChangeKind::Definition | ChangeKind::Import
    )
}

/// Tells whether a change is in a type that is too long to be an alias.
fn is_structure(candidate: &Candidate<'_>) -> bool {
    let subject = candidate.findings.case.changes.subject(candidate.change);
    subject.is_some_and(|subject| {
        let line_count = subject.lines.end() - subject.lines.start() + 1;
        subject.kind == DefinitionKind::Type && line_count > MOST_LINES_OF_ALIAS
    })
}

#[cfg(test)]
mod tests {
    use crate::Feature::{CallerChain, DefinitionLines, NamesSwappedCode};
    use crate::fixture::Fixture;

    #[test]
    fn a_swapped_type_counts_if_the_old_one_stopped_or_the_new_one_began() {
        let files = [["a.rs", "type Hasher = Fast;\n", "type Hasher = Secure;\n"]];
        let swapped = |after| {
            Fixture::of_files(&files, "Fast::write 100", after).feature("Hasher", NamesSwappedCode)
        };
        assert_eq!(
            ["Secure::write 900", "other 900", "Fast::write 900"].map(swapped),
            [1.0, 0.7, 0.0]
        );
    }

    #[test]
    fn a_list_of_exports_swaps_no_code() {
        let fixture = Fixture::new(
            "__all__ = ['Fast']\n",
            "__all__ = ['Secure']\n",
            "Fast.write 100",
            "Secure.write 900",
        );
        assert_eq!(fixture.feature("__all__", NamesSwappedCode), 0.0);
    }

    #[test]
    fn exporting_a_new_class_does_not_start_the_code_of_its_base_class() {
        let old = "__all__ = []\n";
        let new = "__all__ = ['NewLexer']\nclass NewLexer(Lexer):\n pass\n";
        let fixture = Fixture::new(old, new, "Lexer.run 50", "Lexer.run 900");
        assert_eq!(fixture.feature("__all__", NamesSwappedCode), 0.0);
    }

    #[test]
    fn a_table_answers_for_the_growth_on_the_line_that_reads_it() {
        let old = "known = {1, 2}\ndef visit(x):\n other()\n x in known\n";
        let on_lines = |after| {
            Fixture::new(
                old,
                &old.replace("{1, 2}", "list(a)"),
                "visit:3 100\nvisit:4 100",
                after,
            )
            .feature("known", DefinitionLines)
        };
        assert!(on_lines("visit:3 100\nvisit:4 900") > 0.8);
        assert_eq!(on_lines("visit:3 900\nvisit:4 100"), 0.0);
    }

    #[test]
    fn a_cheap_function_answers_for_growth_that_starts_in_its_caller() {
        let old = "def make_key():\n return name\ndef lookup():\n make_key()\n compute()\n";
        let fixture = Fixture::new(
            old,
            &old.replace("name", "now()"),
            "lookup:5 100",
            "lookup:5 900",
        );
        assert_eq!(fixture.feature("make_key", CallerChain), 1.0);
    }
}
