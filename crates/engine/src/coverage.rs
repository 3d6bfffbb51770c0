//! Finds out which of a diff's changes ran, from the calls that a run of each side counted.
//!
//! A change that is wrongly said never to have run hides the true cause. So every doubt is settled
//! in favour of "it ran" or "it is not known", and counts that look wrong are not used at all.

mod calls;
mod liveness;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hotdiff_change::{Change, ChangeKind, ChangeSet, DefinitionKind, FileDiff, Source};
use hotdiff_profile::names;
use hotdiff_rank::Sources;
use hotdiff_schema::{Coverage, FunctionDelta, Pair, Side};

pub(crate) use self::calls::{Sampling, apply};
use self::liveness::{Liveness, Version};
use crate::Findings;
use crate::diff::OpenDiff;

/// What one run counted, by the path of each file from the repository's root. Of a file that is
/// not listed, nothing is known.
pub type Counts = BTreeMap<String, FileCounts>;

/// What ran of one source file. A function that is not listed never ran.
#[derive(Clone, Debug, PartialEq)]
pub enum FileCounts {
    /// No interpreter loaded it.
    NotLoaded,
    /// An interpreter loaded it, and so ran all that is outside its functions.
    Interpreted(Vec<FunctionCount>),
    /// It is in a compiled language, where a declaration does nothing until it is used.
    Compiled(Vec<FunctionCount>),
}

/// A function that ran, or that could not be counted and so may have run.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionCount {
    /// The number of a line at its start.
    pub line: u32,
    /// Its name, with or without the names around it.
    pub name: String,
    /// How often it was called, if that is known.
    pub calls: Option<u64>,
}

impl FileCounts {
    /// Keeps which functions ran, and forgets how often.
    pub fn forget_calls(&mut self) {
        if let Self::Interpreted(functions) | Self::Compiled(functions) = self {
            functions
                .iter_mut()
                .for_each(|function| function.calls = None);
        }
    }

    fn functions(&self) -> &[FunctionCount] {
        match self {
            Self::NotLoaded => &[],
            Self::Interpreted(functions) | Self::Compiled(functions) => functions,
        }
    }
}

/// Maps the counts to a diff's changes, and checks them against the findings' profiles.
pub(crate) fn of_diff(
    counts: &Pair<Counts>,
    diff: &OpenDiff,
    findings: &Findings,
) -> Option<Coverage> {
    of_changes(
        counts,
        &diff.changes,
        &diff.sources,
        &findings.comparison.functions,
    )
}

/// Tells of each change whether it ran. It returns `None` if the counts speak for no change, or
/// cannot be right: if they miss a function that the `profiled` ones include, or if they leave no
/// change to explain the regression.
fn of_changes(
    counts: &Pair<Counts>,
    diff: &ChangeSet,
    sources: &dyn Sources,
    profiled: &[FunctionDelta],
) -> Option<Coverage> {
    let liveness = Liveness::find(counts, diff, sources);
    if liveness
        .versions()
        .any(|version| misses_samples(version, profiled))
    {
        return None;
    }

    let mut coverage = Coverage {
        files_never_ran: files_never_ran(&liveness, diff),
        ..Coverage::default()
    };
    for change in &diff.changes {
        match has_run(&liveness, diff, change) {
            Some(true) => {
                coverage.ran += 1;
                let calls = calls_of(&liveness, change);
                coverage
                    .calls
                    .extend(calls.map(|calls| (change.id.clone(), calls)));
            }
            Some(false) => _ = coverage.never_ran.insert(change.id.clone()),
            None => {}
        }
    }

    let may_be_cause = |change: &Change| {
        change.kind != ChangeKind::Inert && !coverage.never_ran.contains(&change.id)
    };
    let says_anything = coverage.ran > 0 || !coverage.never_ran.is_empty();
    (says_anything && diff.changes.iter().any(may_be_cause)).then_some(coverage)
}

/// Returns one side's version of a file.
fn source_of(file: &FileDiff, side: Side) -> &Source {
    match side {
        Side::Before => &file.old,
        Side::After => &file.new,
    }
}

/// Tells whether the old version of a change ran on the before side, or its new version on the
/// after side. It returns `None` if that is not known.
fn has_run(liveness: &Liveness<'_>, diff: &ChangeSet, change: &Change) -> Option<bool> {
    if matches!(change.kind, ChangeKind::Build | ChangeKind::Dependency) {
        return None;
    }

    let mut answers = Vec::new();
    for (side, subject) in [(Side::Before, change.old), (Side::After, change.new)] {
        if let Some(subject) = subject {
            let version = liveness.version(side, subject.file);
            answers.push(version.map(|version| version.is_live[subject.definition]));
        }
        for part in change.all_parts() {
            let span = if side == Side::Before {
                part.old
            } else {
                part.new
            };
            let version = liveness.version(side, span.file);
            let lines = source_of(&diff.files[span.file], side).lines_in(span.numbers());
            let code = lines
                .iter()
                .filter(|line| line.has_code() || change.kind == ChangeKind::Inert);
            answers.extend(code.map(|line| version.map(|version| version.has_run(line))));
        }
    }

    if answers.contains(&Some(true)) {
        Some(true)
    } else if answers.is_empty() || answers.contains(&None) {
        None
    } else {
        Some(false)
    }
}

/// Returns how often a change's function was called on each side, if it was called at all. A side
/// that lacks the function has no calls.
fn calls_of(liveness: &Liveness<'_>, change: &Change) -> Option<Pair<u64>> {
    let mut calls = Pair::default();
    for (side, subject) in [(Side::Before, change.old), (Side::After, change.new)] {
        if let Some(subject) = subject {
            calls[side] = liveness
                .version(side, subject.file)?
                .calls(subject.definition)?;
        }
    }
    (calls != Pair::default()).then_some(calls)
}

/// Lists the files of the diff that no side loaded, or of which no line ran.
fn files_never_ran(liveness: &Liveness<'_>, diff: &ChangeSet) -> BTreeSet<String> {
    let mut never_ran = BTreeSet::new();
    let mut may_have_run = BTreeSet::new();
    for (position, file) in diff.files.iter().enumerate() {
        for side in Side::BOTH {
            let source = source_of(file, side);
            match liveness.version(side, position) {
                Some(version) if version.is_idle() => never_ran.insert(source.path.clone()),
                // This side lacks a file that the diff adds or deletes.
                None if source.lines.is_empty() => false,
                _ => may_have_run.insert(source.path.clone()),
            };
        }
    }
    &never_ran - &may_have_run
}

/// Tells whether a function of this file has samples in its side's profiles, although the counts
/// say that no function of its name ran.
fn misses_samples(version: &Version<'_>, profiled: &[FunctionDelta]) -> bool {
    let source = version.source;
    let is_in_file = |function: &&FunctionDelta| {
        let file = function.file.as_deref();
        function.total[version.side] > 0.0
            && file.is_some_and(|file| Path::new(file).ends_with(&source.path))
    };

    profiled.iter().filter(is_in_file).any(|function| {
        let name = names::segments(&function.name).pop();
        let mut namesakes = (source.definitions.iter().zip(&version.is_live))
            .filter(|(definition, _)| definition.kind == DefinitionKind::Function)
            .filter(|(definition, _)| Some(definition.short_name()) == name)
            .peekable();
        namesakes.peek().is_some() && namesakes.all(|(_, is_live)| !is_live)
    })
}

#[cfg(test)]
mod tests;
