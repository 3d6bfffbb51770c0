//! Lays out what was built, timed, reverted and bisected.

use std::collections::{BTreeMap, BTreeSet};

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
        .map(|other| commit("Or, as it could not be judged, ", other));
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
        blocks.extend(verification.bisection.iter().flat_map(bisection));
        blocks.push(paragraph(&verification.conclusion));
        blocks.extend(verification.narrowed.iter().flat_map(members));
    }
    blocks
}

/// Lists every place of a guilty set, with one line for each file.
fn members(narrowed: &Narrowed) -> Vec<Block> {
    let mut by_file: BTreeMap<&str, BTreeSet<[u32; 2]>> = BTreeMap::new();
    for member in &narrowed.changes {
        for place in std::iter::once(&member.place).chain(&member.locations) {
            by_file.entry(&place.file).or_default().insert(place.lines);
        }
    }

    let mut blocks = Vec::new();
    for (file, places) in by_file {
        let ranges: Vec<_> = places
            .into_iter()
            .map(|[first, last]| {
                if first == last {
                    first.to_string()
                } else {
                    format!("{first}-{last}")
                }
            })
            .collect();
        blocks.push(Block::Entry(vec![code(format!(
            "{file}:{}",
            ranges.join(", ")
        ))]));
    }
    blocks.extend(
        narrowed
            .commit
            .iter()
            .map(|origin| Block::Paragraph(commit("All are from ", origin))),
    );
    blocks
}
