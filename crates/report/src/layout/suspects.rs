//! Lays out the three parts that need a diff: suspects, hot-path mapping and verification.

use hotdiff_schema::{Confidence, Reach, Report, Suspect, Triage, Unit, Verdict, Verified, amount};

use super::{experiment, steps};
use crate::document::{Block, Figure, Span, Tone, code, paragraph, plain};
use crate::wording::{Figures, outcome, what_ran};

/// Outside a web page, suspects after this many get one line each. Set by hand.
const MOST_IN_FULL: usize = 3;
/// A suspect of low confidence that is less probable than this gets one line too. Set by hand.
const LEAST_PROBABILITY_IN_FULL: f64 = 0.02;

/// Lays out the three parts, each under its heading.
pub(super) fn parts(report: &Report, triage: &Triage, is_page: bool) -> Vec<Block> {
    let mut blocks = vec![Block::Heading("Suspects".to_owned())];
    if let Some(experiment) = &report.experiment
        && let Some(bisection) = &experiment.bisection
    {
        blocks.extend(experiment::bisection(bisection));
    }
    blocks.extend(list(report, triage, is_page));

    blocks.push(Block::Heading("Hot-path mapping".to_owned()));
    blocks.extend(mapping(triage, report.delta.unit));

    blocks.push(Block::Heading("Verification".to_owned()));
    blocks.extend(verification(report, triage));
    blocks
}

/// Lays out the first suspect for the top of a page, if the measurements support it.
pub(super) fn lead(triage: &Triage) -> Option<Block> {
    let suspect = triage.lead()?;
    let blocks = vec![
        entry("Top suspect ", suspect),
        Block::Diff(suspect.quote.clone()),
        paragraph(&suspect.why),
    ];
    Some(Block::Figure(Figure::Card {
        suspect: Some(1),
        is_lead: true,
        blocks,
    }))
}

/// Lays out the ranked suspects and how they were ranked, or says why there are none.
fn list(report: &Report, triage: &Triage, is_page: bool) -> Vec<Block> {
    if let Some(reason) = why_nothing_is_ranked(report, triage) {
        return vec![paragraph(reason)];
    }

    let mut blocks = Vec::new();
    if triage.explained == Some(false) {
        blocks.push(paragraph(why_unexplained(report)));
    }

    for (suspect, number) in triage.suspects.iter().zip(1..) {
        let entry = entry(&format!("{number}. "), suspect);
        if is_page {
            blocks.push(Block::Figure(Figure::Card {
                suspect: Some(number),
                is_lead: false,
                blocks: in_full(entry, page_source(suspect, report.delta.unit), suspect),
            }));
        } else if is_shown_in_full(suspect, number) {
            blocks.extend(in_full(entry, Block::Diff(suspect.quote.clone()), suspect));
        } else {
            blocks.push(entry);
        }
    }

    if !triage.suspects.is_empty() {
        blocks.push(Block::Entry(vec![plain(ranking_method(triage))]));
    }
    if let Some(coverage) = &triage.coverage {
        blocks.push(Block::Entry(vec![plain(what_ran(
            coverage,
            triage.changes,
        ))]));
    }
    blocks
}

/// Says why no change was ranked. It returns `None` for a regression whose diff was read.
fn why_nothing_is_ranked(report: &Report, triage: &Triage) -> Option<&'static str> {
    Some(match report.verdict {
        Verdict::Pass if Figures::from(report).is_improvement() => {
            "None: the after side is the faster one. If you expected the opposite, check the \
             order of the two sides."
        }
        Verdict::Pass => "None: there is no regression.",
        Verdict::Inconclusive => "None: no regression is established.",
        Verdict::Regression if triage.explained.is_none() => "None: the diff could not be read.",
        Verdict::Regression => return None,
    })
}

/// Says why no suspect accounts for a regression, and what to do next.
fn why_unexplained(report: &Report) -> &'static str {
    if report.is_blind() {
        "The profiles do not show where the time went. Reverting finds the change without them."
    } else {
        "The diff does not account for this regression: the measurements tie none of its changes \
         to it firmly enough. Mend what any warning names, and check that both sides ran the same \
         input on the same machine, and that these are the revisions that were built."
    }
}

/// Tells whether the suspect with this number, counted from 1, is worth more than one line.
fn is_shown_in_full(suspect: &Suspect, number: usize) -> bool {
    let is_likely =
        suspect.confidence > Confidence::Low || suspect.evidence.share >= LEAST_PROBABILITY_IN_FULL;
    number == 1 || (number <= MOST_IN_FULL && is_likely)
}

/// Follows a suspect's first line and its source with the reason for it and its commit.
fn in_full(entry: Block, source: Block, suspect: &Suspect) -> Vec<Block> {
    let mut blocks = vec![entry, source, paragraph(&suspect.why)];
    if let Some(commit) = &suspect.commit {
        blocks.push(Block::Paragraph(experiment::commit("From ", commit)));
    }
    blocks
}

/// Lays out a suspect's source for a page, with the cost of each line if that is known.
fn page_source(suspect: &Suspect, unit: Unit) -> Block {
    if suspect.excerpts.is_empty() {
        Block::Diff(suspect.quote.clone())
    } else {
        Block::Figure(Figure::Excerpts(suspect.excerpts.clone(), unit))
    }
}

/// Says how many changes were ranked, and whether a model took part.
fn ranking_method(triage: &Triage) -> String {
    let method = match &triage.model {
        Some(model) => format!("evidence and the model {}", model.name),
        None => "evidence alone".to_owned(),
    };
    let plural = if triage.changes == 1 { "" } else { "s" };
    format!("Ranked from {} change{plural} by {method}.", triage.changes)
}

/// Lays out a suspect's first line: its confidence, its place, and what its revert showed.
fn entry(label: &str, suspect: &Suspect) -> Block {
    let tone = match suspect.confidence {
        Confidence::High => Tone::Bad,
        Confidence::Medium => Tone::Unsure,
        Confidence::Low => Tone::Neutral,
    };
    let mut line = vec![
        plain(label),
        Span::Strong(suspect.confidence.name().to_owned(), tone),
        plain(" "),
        code(suspect.place.to_string()),
    ];

    if let Some(function) = &suspect.function {
        line.extend([plain(" in "), code(function)]);
    }
    let places = suspect.locations.len();
    if places > 1 {
        line.push(plain(format!(", the most telling of {places} places")));
    }
    if let Some(verified) = &suspect.verified {
        line.push(plain(format!(" ({})", outcome(verified.outcome))));
    }
    Block::Entry(line)
}

/// Lays out how each of the likely suspects leads to the functions that grew.
fn mapping(triage: &Triage, unit: Unit) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (suspect, number) in triage.suspects.iter().zip(1..) {
        if is_shown_in_full(suspect, number) {
            blocks.extend(
                suspect
                    .reaches
                    .iter()
                    .map(|reach| chain(number, reach, unit)),
            );
        }
    }

    if blocks.is_empty() {
        blocks.push(paragraph("No suspect leads to a function that grew."));
    }
    blocks
}

/// Lays out one chain of calls or uses from a suspect to a function, with that function's costs.
fn chain(number: usize, reach: &Reach, unit: Unit) -> Block {
    let joint = if reach.by_calls {
        " → "
    } else {
        ", used by "
    };
    let before = amount(reach.cost.before, unit);
    let after = amount(reach.cost.after, unit);

    let mut line = vec![plain(format!("Suspect {number}: "))];
    line.extend(steps(&reach.through, joint));
    line.push(plain(format!(" ({before} → {after})")));
    Block::Entry(line)
}

/// Lays out what reverts have shown, and how to try the suspects that are left.
fn verification(report: &Report, triage: &Triage) -> Vec<Block> {
    let mut blocks = experiment::results(triage);

    let could_verify = report.verdict == Verdict::Regression && report.experiment.is_some();
    if could_verify && triage.verification.is_none() {
        blocks.push(paragraph(
            "Run the same command with --verify, and hotdiff reverts and measures for you.",
        ));
    }

    let reverts = reverts_to_try(triage);
    if let Some(recheck) = &triage.recheck
        && !reverts.is_empty()
    {
        blocks.push(paragraph(
            "On a checkout of the after side, revert one suspect.",
        ));
        blocks.extend(reverts);
        blocks.push(paragraph(
            "Build it, and record it as REVERTED. A pass confirms the suspect, and the same \
             regression rules it out:",
        ));
        blocks.push(Block::Command(recheck.clone()));
    }

    if blocks.is_empty() {
        blocks.push(paragraph("There is nothing to verify."));
    }
    blocks
}

/// Lists the command that reverts each untried suspect. The list is empty once the reverts that
/// were tried account for most of the regression.
fn reverts_to_try(triage: &Triage) -> Vec<Block> {
    let tried = triage
        .suspects
        .iter()
        .filter_map(|suspect| suspect.verified.as_ref());
    if tried.map(Verified::accounts_for).sum::<f64>() >= Verified::MOST {
        return Vec::new();
    }

    let numbered = triage.suspects.iter().zip(1..);
    numbered
        .filter(|(suspect, _)| suspect.verified.is_none())
        .flat_map(|(suspect, number)| {
            let label = paragraph(format!("Suspect {number}:"));
            [label, Block::Command(suspect.verify.clone())]
        })
        .collect()
}
