//! Describes each suspect for a reader: where it is, why it is one, and which lines cost what.
//!
//! A part is one run of adjacent lines of a change. Besides its own parts, a change has those of
//! its helpers and imports, which came or went for its sake. A share of the regression is a cost's
//! growth over the whole program's, from 0 to 1, both without what a slower machine would explain.

mod excerpts;
mod explanation;
mod focus;
mod frames;
mod reaches;

use std::collections::HashSet;

use hotdiff_change::{Change, ChangeSet, Line, Part};
use hotdiff_schema::{Confidence, Evidence, Explanation, Location, Pair, QuotedLine, Side};

use self::excerpts::LineCosts;
pub(crate) use self::frames::FrameNames;
use crate::RankedChange;
use crate::findings::Candidate;
use crate::score::{Contender, Contest, Standing, by_name};

/// A link that reaches a smaller share of the regression is not worth a reader's time. It is set
/// by hand.
const WORTH_SHOWING: f64 = 0.1;
/// A helper is named in place of its caller if it holds this share of the regression.
const MOST_OF_REGRESSION: f64 = 0.5;
/// A quote shows this many lines of each side at most, to keep a suspect to part of a screen.
const MOST_QUOTED_A_SIDE: usize = 6;
/// The name under which a change's fit to the traces is listed among its features.
const TRACE_FEATURE: &str = "trace";

/// Returns where a part of a change is on the after side.
pub fn location(changes: &ChangeSet, part: &Part) -> Location {
    Location {
        file: changes.files[part.new.file].new.path.clone(),
        lines: part.new.bounds(),
    }
}

impl RankedChange {
    /// Describes a change that only a revert has made a suspect. The profiles say nothing for it,
    /// so it has no costs and low confidence, and its first part stands for it.
    pub fn without_evidence(changes: &ChangeSet, change: &Change) -> Self {
        let first = &change.parts[0];
        Self {
            id: change.id.clone(),
            place: location(changes, first),
            locations: locations(changes, change.all_parts()),
            function: changes.subject(change).map(|subject| subject.name.clone()),
            confidence: Confidence::Low,
            explanation: Explanation::NoEvidence,
            quote: quote(changes, first),
            excerpts: Vec::new(),
            frames: Vec::new(),
            reaches: Vec::new(),
            evidence: Evidence::default(),
        }
    }
}

/// Describes the `listed` contenders, in their order. `candidates` go with those of the contest.
pub(crate) fn suspects(
    frame_names: &FrameNames<'_>,
    candidates: &[Candidate<'_>],
    contest: &Contest,
    listed: &[Standing],
) -> Vec<RankedChange> {
    let findings = frame_names.findings;
    let changes = findings.case.changes;
    let listed_changes = listed
        .iter()
        .map(|standing| candidates[standing.contender].change);
    let line_costs = LineCosts::in_files_of(findings, listed_changes);

    let suspects = listed.iter().map(|standing| {
        let candidate = &candidates[standing.contender];
        let contender = &contest.contenders[standing.contender];
        // If the cost is in a long new helper, the report points there and not at its call.
        let helper = costly_helper(candidate);
        let main_part = helper.unwrap_or_else(|| main_part(candidate));
        let (place, quote) = place_and_quote(changes, main_part, &line_costs);
        let reaches = reaches::reaches(candidate);
        RankedChange {
            id: candidate.change.id.clone(),
            place,
            locations: locations(changes, parts_to_show(candidate)),
            function: helper
                .and_then(|part| name_of_owner(changes, part))
                .or_else(|| candidate.subject_name()),
            confidence: standing.confidence,
            explanation: explanation::explain(candidate, contender),
            quote,
            excerpts: line_costs.excerpts(candidate, main_part),
            frames: frame_names.of_suspect(candidate, &reaches),
            reaches,
            evidence: evidence(candidate, contender, standing),
        }
    });
    suspects.collect()
}

/// Returns the one of a change's own parts whose cost moved most, or the first among equals. A fall
/// counts too, since a fast path that is no longer taken shows as one. Parts are only compared with
/// each other, so the machine's speed is not corrected for.
fn main_part<'a>(candidate: &Candidate<'a>) -> &'a Part {
    let parts = &candidate.change.parts;
    // `max_by` takes the last among equals, hence the reversal.
    let with_costs = parts.iter().zip(&candidate.costs.parts).rev();
    let most_moved = with_costs
        .max_by(|(_, one), (_, other)| one.growth().abs().total_cmp(&other.growth().abs()));
    most_moved.map_or(&parts[0], |(part, _)| part)
}

/// Returns the part that adds a helper function, if that holds most of the regression and is long.
/// A reader takes in a short helper from the line that calls it, but needs to be led into a long
/// one. If such helpers call each other, it returns the innermost, which is the one with the least
/// inclusive cost.
fn costly_helper<'a>(candidate: &Candidate<'a>) -> Option<&'a Part> {
    let with_costs = candidate.change.all_parts().zip(&candidate.costs.parts);
    // `all_parts` lists the change's own parts first.
    let helpers = with_costs.skip(candidate.change.parts.len());
    let costly = helpers.filter(|(part, cost)| {
        part.new.length > focus::MOST_LINES
            && candidate.findings.share(**cost) >= MOST_OF_REGRESSION
    });
    let innermost = costly.min_by(|(_, one), (_, other)| one.after.total_cmp(&other.after));
    innermost.map(|(part, _)| part)
}

/// Returns the name of the definition that a part adds.
fn name_of_owner(changes: &ChangeSet, part: &Part) -> Option<String> {
    let owner = changes.added(part).iter().find_map(|line| line.owner)?;
    Some(
        changes.files[part.new.file].new.definitions[owner]
            .name
            .clone(),
    )
}

/// Returns the lines of a part that a report names, and quotes them. Of a long part, those are only
/// the few that hold its cost and those that feed them, if the line costs single any out.
fn place_and_quote(
    changes: &ChangeSet,
    part: &Part,
    costs: &LineCosts<'_>,
) -> (Location, Vec<QuotedLine>) {
    let whole = location(changes, part);
    let cost_of = |line: &Line| costs.cost(Side::After, part.new.file, line.number);
    let telling = focus::telling_lines(changes.added(part), cost_of).unwrap_or_default();

    match (telling.first(), telling.last()) {
        (Some(first), Some(last)) => {
            let place = Location {
                lines: [first.number, last.number],
                ..whole
            };
            (
                place,
                telling.iter().map(|line| quoted_line('+', line)).collect(),
            )
        }
        _ => (whole, quote(changes, part)),
    }
}

/// Returns a change's own parts, and those of its helpers and imports. A helper that other changes
/// need too is no part of this one, unless time went into it.
fn parts_to_show<'a>(candidate: &Candidate<'a>) -> Vec<&'a Part> {
    let mut parts: Vec<_> = candidate.change.parts.iter().collect();
    for support in &candidate.change.support {
        if !support.is_shared || support.parts.iter().any(|part| has_run(candidate, part)) {
            parts.extend(&support.parts);
        }
    }
    parts
}

/// Tells whether the function that holds a part of a change has any samples.
fn has_run(candidate: &Candidate<'_>, part: &Part) -> bool {
    let code = &candidate.findings.code;
    let owner = code
        .owner(Side::After, part.new)
        .or(code.owner(Side::Before, part.old));
    candidate.findings.attribution.function(owner).inclusive != Pair::default()
}

/// Returns where each part is on the after side, without repeating a place. Several helpers that
/// were deleted together all have the same one.
fn locations<'a>(changes: &ChangeSet, parts: impl IntoIterator<Item = &'a Part>) -> Vec<Location> {
    let mut seen = HashSet::new();
    let places = parts.into_iter().map(|part| location(changes, part));
    places
        .filter(|place| seen.insert((place.file.clone(), place.lines)))
        .collect()
}

/// Collects the figures that a suspect was ranked by, so that a reader can check the ranking.
fn evidence(candidate: &Candidate<'_>, contender: &Contender, standing: &Standing) -> Evidence {
    let mut features = by_name(&contender.features);
    if let Some(fit) = contender.trace_fit {
        features.insert(TRACE_FEATURE.to_owned(), fit);
    }

    let opinion = standing.opinion.as_ref();
    Evidence {
        on_lines: candidate.costs.inclusive,
        in_function: candidate.function.inclusive,
        share: standing.probability,
        model: opinion.map(|opinion| opinion.names),
        surprise: opinion.map(|opinion| opinion.surprise),
        score: standing.score,
        features,
    }
}

/// Quotes the first lines that a part removes, and then the first that it adds.
fn quote(changes: &ChangeSet, part: &Part) -> Vec<QuotedLine> {
    let mut quoted = quote_side('-', changes.removed(part));
    quoted.extend(quote_side('+', changes.added(part)));
    quoted
}

/// Quotes the first of some lines, and counts the rest. Comments and blank lines are quoted only
/// if there is room for all.
fn quote_side(mark: char, lines: &[Line]) -> Vec<QuotedLine> {
    let has_room = lines.len() <= MOST_QUOTED_A_SIDE;
    let wanted: Vec<_> = lines
        .iter()
        .filter(|line| has_room || line.has_code())
        .collect();
    let (shown, left_out) = wanted.split_at(wanted.len().min(MOST_QUOTED_A_SIDE));

    let mut quoted: Vec<_> = shown.iter().map(|line| quoted_line(mark, line)).collect();
    if let Some(next) = left_out.first() {
        quoted.push(QuotedLine {
            mark: '…',
            line: next.number,
            text: format!("{} more", left_out.len()),
        });
    }
    quoted
}

fn quoted_line(mark: char, line: &Line) -> QuotedLine {
    QuotedLine {
        mark,
        line: line.number,
        text: line.text.clone(),
    }
}

#[cfg(test)]
mod tests {
    use hotdiff_change::FileDiff;

    use super::*;

    #[test]
    fn a_place_is_listed_once() {
        let source = |value| format!("def f():\n  a({value})\ndef g():\n  b({value})\n");
        let diff = ChangeSet::new(vec![FileDiff::new(
            ("a.py", &source(1)),
            ("a.py", &source(2)),
        )]);
        let parts = [0, 1, 0].map(|position| &diff.changes[position].parts[0]);

        let lines: Vec<_> = locations(&diff, parts).iter().map(|it| it.lines).collect();
        assert_eq!(lines, [[2, 2], [4, 4]]);
    }
}
