//! Lays out the three parts that need a diff: suspects, hot-path mapping and verification.

use hotdiff_schema::{Confidence, Report, Suspect, Triage, Unit, Verdict, Verified, amount};

use super::{experiment, steps};
use crate::document::{Block, Figure, Span, Tone, code, paragraph, plain};

/// Off a page, further suspects get one line each.
const MOST_IN_FULL: usize = 3;

pub(super) fn parts(report: &Report, triage: &Triage, is_page: bool) -> Vec<Block> {
    let is_likely = |(at, it): &(usize, &Suspect)| {
        *at == 0 || it.confidence > Confidence::Low || it.evidence.share >= 0.02
    };
    let in_full: Vec<_> = triage
        .suspects
        .iter()
        .enumerate()
        .take(MOST_IN_FULL)
        .filter(is_likely)
        .collect();
    let bisection = report
        .experiment
        .iter()
        .filter_map(|it| it.bisection.as_ref());
    let mut blocks = vec![Block::Heading("Suspects".to_owned())];
    blocks.extend(bisection.flat_map(experiment::bisection));
    blocks.extend(list(report, triage, &in_full, is_page));
    blocks.push(Block::Heading("Hot-path mapping".to_owned()));
    blocks.extend(mapping(&in_full, report.delta.unit));
    blocks.push(Block::Heading("Verification".to_owned()));
    blocks.extend(verification(report, triage));
    blocks
}

/// The first suspect, for the top of a page, if the measurements support it.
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

fn list(
    report: &Report,
    triage: &Triage,
    in_full: &[(usize, &Suspect)],
    is_page: bool,
) -> Vec<Block> {
    let mut blocks = match (report.verdict, triage.explained) {
        (Verdict::Pass, _) if is_faster(report) => {
            return vec![paragraph(
                "None: the after side is the faster one. If you expected the opposite, check the order of the two sides.",
            )];
        }
        (Verdict::Pass, _) => return vec![paragraph("None: there is no regression.")],
        (Verdict::Inconclusive, _) => {
            return vec![paragraph("None: no regression is established.")];
        }
        (_, None) => return vec![paragraph("None: the diff could not be read.")],
        (_, Some(true)) => Vec::new(),
        (_, Some(false)) if report.is_blind() => vec![paragraph(
            "The profiles do not show where the time went. Reverting finds the change without them.",
        )],
        (_, Some(false)) => vec![paragraph(
            "The diff does not account for this regression: the measurements tie none of its changes to it firmly enough. Mend what any warning names, and check that both sides ran the same input on the same machine, and that these are the revisions that were built.",
        )],
    };
    for (at, suspect) in triage.suspects.iter().enumerate() {
        let diff = match &suspect.excerpts[..] {
            [_, ..] if is_page => Block::Figure(Figure::Excerpts(
                suspect.excerpts.clone(),
                report.delta.unit,
            )),
            _ => Block::Diff(suspect.quote.clone()),
        };
        let mut own = vec![
            entry(&format!("{}. ", at + 1), suspect),
            diff,
            paragraph(&suspect.why),
        ];
        own.extend(
            suspect
                .commit
                .iter()
                .map(|it| Block::Paragraph(experiment::commit("From ", it))),
        );
        if is_page {
            own = vec![Block::Figure(Figure::Card {
                suspect: Some(at + 1),
                is_lead: false,
                blocks: own,
            })];
        } else if in_full.iter().all(|(shown, _)| *shown != at) {
            own.truncate(1);
        }
        blocks.extend(own);
    }
    if !triage.suspects.is_empty() {
        let method = triage.model.as_ref().map_or_else(
            || "evidence alone".to_owned(),
            |model| format!("evidence and the model {}", model.name),
        );
        blocks.push(Block::Entry(vec![plain(format!(
            "Ranked from {} change{} by {method}.",
            triage.changes,
            if triage.changes == 1 { "" } else { "s" }
        ))]));
    }
    blocks
}

fn is_faster(report: &Report) -> bool {
    let judgement = &report.noise.judgement;
    judgement
        .interval
        .is_some_and(|interval| interval.high < -judgement.threshold)
}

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
    line.extend(
        suspect
            .function
            .iter()
            .flat_map(|name| [plain(" in "), code(name)]),
    );
    line.extend((suspect.locations.len() > 1).then(|| {
        plain(format!(
            ", the most telling of {} places",
            suspect.locations.len()
        ))
    }));
    line.extend(suspect.verified.iter().map(|verified| {
        plain(format!(
            " ({})",
            crate::wording::outcome_phrase(verified.outcome)
        ))
    }));
    Block::Entry(line)
}

fn mapping(suspects: &[(usize, &Suspect)], unit: Unit) -> Vec<Block> {
    let reaches = suspects
        .iter()
        .flat_map(|(at, suspect)| suspect.reaches.iter().map(move |reach| (at, reach)));
    let line = |(at, reach): (&usize, &hotdiff_schema::Reach)| {
        let cost = plain(format!(
            " ({} → {})",
            amount(reach.cost.before, unit),
            amount(reach.cost.after, unit)
        ));
        let joint = if reach.by_calls {
            " → "
        } else {
            ", used by "
        };
        Block::Entry(
            [plain(format!("Suspect {}: ", at + 1))]
                .into_iter()
                .chain(steps(&reach.through, joint))
                .chain([cost])
                .collect(),
        )
    };
    let lines: Vec<_> = reaches.map(line).collect();
    if lines.is_empty() {
        vec![paragraph("No suspect leads to a function that grew.")]
    } else {
        lines
    }
}

fn verification(report: &Report, triage: &Triage) -> Vec<Block> {
    let mut blocks = experiment::results(triage);
    let numbered = triage.suspects.iter().zip(1..);
    let accounted: f64 = triage
        .suspects
        .iter()
        .filter_map(|it| it.verified.as_ref())
        .map(Verified::accounts_for)
        .sum();
    let is_open = |suspect: &Suspect| accounted < Verified::MOST && suspect.verified.is_none();
    let steps: Vec<_> = numbered
        .filter(|(suspect, _)| is_open(suspect))
        .map(|(suspect, number)| Block::Command(format!("{}  # {number}", suspect.verify)))
        .collect();
    if report.verdict == Verdict::Regression
        && report.experiment.is_some()
        && triage.verification.is_none()
    {
        blocks.push(paragraph(
            "Run the same command with --verify, and hotdiff reverts and measures for you.",
        ));
    }
    if let Some(recheck) = triage.recheck.as_ref().filter(|_| !steps.is_empty()) {
        blocks.push(paragraph(
            "On a checkout of the after side, revert one suspect:",
        ));
        blocks.extend(steps);
        blocks.push(paragraph("Build it, and record it as REVERTED. A pass confirms the suspect, and the same regression rules it out:"));
        blocks.push(Block::Command(recheck.clone()));
    }
    if blocks.is_empty() {
        vec![paragraph("There is nothing to verify.")]
    } else {
        blocks
    }
}
