//! Keeps what a result was made from in memory, so that further questions about it read no profile.

use std::path::Path;

use hotdiff_delta::Delta;
use hotdiff_rank::drill_down;
use hotdiff_schema::{Drill, Report, Trials};

use crate::diff::OpenDiff;
use crate::suspects::Suspects;
use crate::{Diff, DiffSource, Error, Findings, Ranker};

/// The call trees and the diff behind a result.
pub struct Inquiry {
    pub(crate) measured: Measured,
    pub(crate) diff: Option<OpenDiff>,
}

pub(crate) enum Measured {
    /// One profile, as both sides of a delta.
    Profile(Box<Delta>),
    Sides(Box<Findings>),
}

impl Inquiry {
    /// Loads the recordings that a report of `run` has kept, and its diff in the user's `folder`.
    pub fn of_experiment(report: &Report, folder: &Path) -> Result<Self, Error> {
        let experiment = report.experiment.as_ref().ok_or(Error::NoCallTree)?;
        let recordings = Some(&experiment.profiles).filter(|paths| !paths.before.is_empty());
        let diff = Diff {
            folder: folder.to_owned(),
            source: DiffSource::Scratch {
                repository: experiment.repository(),
                commits: experiment.built.clone(),
            },
        };
        Ok(Self::of_sides(
            Findings::of_saved(report, recordings)?,
            Some(OpenDiff::open(&diff)?),
        ))
    }

    /// Looks into one function: its callers, its callees and the cost of its lines. Without a diff,
    /// its source is looked for in `folder`.
    pub fn function(&self, name: &str, folder: &Path) -> Result<Drill, Error> {
        let delta = match &self.measured {
            Measured::Profile(delta) => delta,
            Measured::Sides(findings) => findings.delta.as_ref().ok_or(Error::NoCallTree)?,
        };
        drill(delta, name, self.diff.as_ref(), folder)
    }

    /// Returns the patch that reverts the change with this id, and nothing else.
    pub fn revert_patch(&self, id: &str) -> Result<String, Error> {
        let diff = self.diff.as_ref().ok_or(Error::NoDiff)?;
        diff.revert_patch(&[diff.change(id)?])
    }

    /// Ranks the changes again in the light of the user's own reverts, and builds a new report.
    pub fn report_after(&self, trials: &Trials, ranker: Ranker<'_>) -> Result<Report, Error> {
        let (Measured::Sides(findings), Some(diff)) = (&self.measured, &self.diff) else {
            return Err(Error::NoDiff);
        };
        for (id, _) in trials {
            diff.change(id)?;
        }
        let ranked = Suspects { findings, diff }.rank(ranker, trials, None)?;
        Ok(findings.report(Some(ranked.triage)))
    }

    pub(crate) fn of_sides(findings: Findings, diff: Option<OpenDiff>) -> Self {
        Self {
            measured: Measured::Sides(Box::new(findings)),
            diff,
        }
    }
}

/// Looks into the function with this name. Without a diff, its source is looked for in `folder`.
pub(crate) fn drill(
    delta: &Delta,
    name: &str,
    diff: Option<&OpenDiff>,
    folder: &Path,
) -> Result<Drill, Error> {
    let diff = match diff {
        Some(diff) => diff,
        None => &OpenDiff::empty(folder),
    };

    drill_down(delta, name, &diff.changes, &diff.sources).map_err(|matches| {
        let wanted = name.to_owned();
        if matches.is_empty() {
            Error::NoSuchFunction(wanted)
        } else {
            Error::AmbiguousFunction { wanted, matches }
        }
    })
}
