//! Lays out what was built, timed, reverted and bisected.

use hotdiff_schema::{Bisection, Commit, Experiment, Narrowed, Triage, percent};

use crate::document::{Block, Span, code, paragraph, plain};
use crate::wording::{from_to, recovery};

/// Gives one sentence for each metric of the timed runs.
pub(crate) fn timing(experiment: &Experiment) -> Vec<Block> {
    let sentences = experiment.timing.metrics.values().map(|metric| {
        let [low, high] = metric.interval.map(percent);
        paragraph(format!(
            "{} went {}: {} (95% interval {low} to {high}).",
            capitalized(&metric.label),
            from_to(metric.means(), metric.unit),
            percent(metric.change)
        ))
    });
    sentences.collect()
}

/// Makes a metric's label fit the start of a sentence or a heading.
pub(super) fn capitalized(label: &str) -> String {
    let mut letters = label.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

pub(crate) fn commit(opening: &str, commit: &Commit) -> Vec<Span> {
    let hash: String = commit.hash.chars().take(12).collect();
    vec![
        plain(opening),
        code(hash),
        plain(format!(" by {}: {}", commit.author, commit.subject)),
    ]
}

pub(crate) fn bisection(bisection: &Bisection) -> Vec<Block> {
    let first = commit(
        &format!("Of {} commits, the first slow one is ", bisection.commits),
        &bisection.first_slow,
    );
    let undecided = bisection
        .undecided
        .iter()
        .map(|it| commit("Or, as it could not be judged, ", it));
    std::iter::once(first)
        .chain(undecided)
        .map(Block::Entry)
        .collect()
}

pub(crate) fn results(triage: &Triage) -> Vec<Block> {
    let numbered = triage.suspects.iter().zip(1..);
    let tried = numbered.filter_map(|(suspect, number)| {
        Some(paragraph(format!(
            "Suspect {number} is {}.",
            recovery(suspect.verified.as_ref()?)
        )))
    });
    let mut blocks: Vec<_> = tried.collect();
    if let Some(verification) = &triage.verification {
        blocks.push(paragraph(&verification.conclusion));
        blocks.extend(verification.narrowed.iter().flat_map(members));
    }
    blocks
}

fn members(narrowed: &Narrowed) -> Vec<Block> {
    const MOST_LISTED: usize = 12;

    let listed = narrowed.changes.iter().take(MOST_LISTED);
    let mut blocks: Vec<_> = listed
        .map(|it| Block::Entry(vec![code(it.place.to_string())]))
        .collect();
    if let Some(rest @ 1..) = narrowed.changes.len().checked_sub(MOST_LISTED) {
        blocks.push(Block::Entry(vec![plain(format!(
            "and {rest} more, which the JSON lists"
        ))]));
    }
    blocks.extend(
        narrowed
            .commit
            .iter()
            .map(|it| Block::Paragraph(commit("All are from ", it))),
    );
    blocks
}
