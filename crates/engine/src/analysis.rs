//! One regression and one diff, held in memory so that new evidence can be weighed at any time.

use std::path::PathBuf;

use hotdiff_change::{Change, ChangeSet, Part};
use hotdiff_delta::{Delta, Normalization};
use hotdiff_report::wording;
use hotdiff_schema::{
    Bisection, Confidence, Experiment, Member, Narrowed, Pair, Report, SearchEnd, Triage, Trials,
    Verdict, Verification,
};

use crate::diff::OpenDiff;
use crate::since_commit::SinceCommit;
use crate::suspects::Suspects;
use crate::{
    Counts, Diff, DiffSource, Error, Findings, Inquiry, Ranker, Run, confidence, coverage,
    location_of, provenance,
};

/// The findings about two sides, the diff between them, and the suspects so far.
pub struct Analysis<'a> {
    findings: Findings,
    pub(crate) diff: OpenDiff,
    ranker: Ranker<'a>,
    /// The suspects before any revert that hotdiff makes itself.
    unproven: Triage,
}

/// What a search by reverts found.
#[derive(Clone, Debug)]
pub struct Proof {
    /// What is known about each change that was reverted by itself.
    pub trials: Trials,
    /// Why the search stopped.
    pub end: SearchEnd,
    /// The smallest set that closes the gap, if no single changes could be shown to.
    pub guilty_set: Option<GuiltySet>,
    /// For each cause that was split, its id and the parts that its trial speaks for.
    pub guilty_parts: Vec<(String, Vec<Part>)>,
    /// The commit that brought the cost in, if the history was bisected.
    pub bisection: Option<Bisection>,
}

/// A search among the changes of the one commit that made a range slow.
pub struct InCommit<'a> {
    /// The analysis of that commit against its parent.
    pub analysis: Analysis<'a>,
    /// What the search found there.
    pub proof: Proof,
    /// The commit's share of the whole range's regression.
    pub share: f64,
    /// Whether its causes are known to matter at the end of the range too.
    pub is_checked: bool,
}

/// Changes whose revert together recovers a regression.
#[derive(Clone, Debug)]
pub struct GuiltySet {
    /// Their ids.
    pub ids: Vec<String>,
    /// The share of the regression that went with them.
    pub recovered: f64,
    /// The 95% interval of that share.
    pub interval: [f64; 2],
}

impl Proof {
    /// Describes a search that ended before it reverted anything.
    pub fn new(end: SearchEnd) -> Self {
        Self {
            trials: Trials::new(),
            end,
            guilty_set: None,
            guilty_parts: Vec::new(),
            bisection: None,
        }
    }
}

impl<'a> Analysis<'a> {
    /// Reads a diff, and ranks its changes as causes of what the findings show. With the `counts`
    /// of what ran, the changes that never did are left out.
    pub fn new(
        mut findings: Findings,
        counts: Option<&Pair<Counts>>,
        diff: &Diff,
        ranker: Ranker<'a>,
    ) -> Result<Self, Error> {
        let diff = OpenDiff::open(diff)?;
        findings.coverage = counts.and_then(|counts| coverage::of_diff(counts, &diff, &findings));
        Self::with_trials(findings, diff, &Trials::new(), ranker)
    }

    /// Takes up the analysis that a saved report was made from. It keeps that report's suspects.
    pub fn reopen(report: &Report, diff: &Diff, ranker: Ranker<'a>) -> Result<Self, Error> {
        let findings = Findings::of_saved(report, recordings_of(report, diff))?;
        let diff = OpenDiff::open(diff)?;

        let saved = report.triage.clone().unwrap_or_default();
        let unproven = Suspects {
            findings: &findings,
            diff: &diff,
        }
        .relocate(saved);
        Ok(Self {
            findings,
            diff,
            ranker,
            unproven,
        })
    }

    /// Ranks a diff's changes, given what the user's own reverts have shown.
    pub(crate) fn with_trials(
        mut findings: Findings,
        diff: OpenDiff,
        trials: &Trials,
        ranker: Ranker<'a>,
    ) -> Result<Self, Error> {
        let ranked = Suspects {
            findings: &findings,
            diff: &diff,
        }
        .rank(ranker, trials, None)?;

        findings.warnings.extend(diff.warnings());
        findings
            .warnings
            .extend(diff.other_revisions(&findings.revisions));
        findings.warnings.extend(ranked.warnings);
        if let Some(made_from) = &mut findings.provenance {
            made_from.inputs.extend(diff.record.clone());
            provenance::add_ranking(made_from, ranker.settings, trials, ranked.model_origin);
        }
        Ok(Self {
            findings,
            diff,
            ranker,
            unproven: ranked.triage,
        })
    }

    /// Keeps its findings and its diff, and lets go of the ranker.
    pub(crate) fn into_inquiry(self) -> Inquiry {
        Inquiry::of_sides(self.findings, Some(self.diff))
    }

    /// Returns the changes of its diff.
    pub fn changes(&self) -> &ChangeSet {
        &self.diff.changes
    }

    /// Tells whether a change is known to have run on neither side.
    pub fn never_ran(&self, change: &Change) -> bool {
        let coverage = self.findings.coverage.as_ref();
        coverage.is_some_and(|coverage| coverage.never_ran.contains(&change.id))
    }

    /// Replaces what a saved report says has run by what these `counts` show, or by nothing.
    pub fn recount(&mut self, counts: Option<&Pair<Counts>>) {
        self.findings.coverage =
            counts.and_then(|counts| coverage::of_diff(counts, &self.diff, &self.findings));
        self.unproven = self.suspects().with_coverage(self.unproven.clone());
    }

    /// Returns what hotdiff built and ran, if it did that itself.
    pub fn experiment(&self) -> Option<&Experiment> {
        self.findings.experiment.as_ref()
    }

    /// Returns what ranks its changes.
    pub fn ranker(&self) -> Ranker<'a> {
        self.ranker
    }

    /// Returns the hash of the commit that made the first suspect, if the profiles support that.
    pub fn suspected_commit(&self) -> Option<&str> {
        Some(&self.unproven.lead()?.commit.as_ref()?.hash)
    }

    /// Returns the patch that undoes some of its changes on the after side.
    pub fn revert_patch(&self, changes: &[&Change]) -> Result<String, Error> {
        self.diff.revert_patch(changes)
    }

    /// Tells whether its profiles show what grew, so that a revert's can be held against them.
    pub fn shows_growth(&self) -> bool {
        self.findings.regressed_delta().is_some()
    }

    /// Tells whether the functions that grew are clearly as costly as ever in a revert's recording.
    pub fn is_growth_left_in(&self, reverted: &Run) -> bool {
        let inputs = [reverted.input()];
        let alone = Delta::new(Pair::from_fn(|_| &inputs[..]), Normalization::Total).ok();
        let deltas = self.findings.regressed_delta().zip(alone);
        deltas
            .is_some_and(|(regression, alone)| hotdiff_delta::leaves_the_growth(regression, &alone))
    }

    /// Ranks the changes again in the light of some reverts. A change that was ruled out no longer
    /// hides the growth from others. Without call trees, the first order is only adjusted.
    pub fn rank(&self, trials: &Trials) -> Result<Triage, Error> {
        if trials.is_empty() || self.findings.regressed_delta().is_none() {
            return Ok(self.suspects().with_trials(self.unproven.clone(), trials));
        }
        Ok(self.suspects().rank(self.ranker, trials, None)?.triage)
    }

    /// Builds the report as it stands before hotdiff reverts anything.
    pub fn report(&self) -> Report {
        self.findings.report(Some(self.unproven.clone()))
    }

    /// Builds the report with the results of a search that took this many builds.
    pub fn proven_report(&self, proof: &Proof, builds: usize) -> Result<Report, Error> {
        Ok(self.findings.report(Some(self.proven(proof, builds)?)))
    }

    /// Builds the report of the whole range from a search inside one of its commits. That commit's
    /// suspects are shown where their lines are now.
    pub fn report_of_commit(&self, inner: &InCommit<'_>, builds: usize) -> Result<Report, Error> {
        let in_commit = inner.analysis.proven(&inner.proof, builds)?;
        let since = SinceCommit::new(inner, &self.diff)?;
        let triage = since.carry_over(in_commit, &self.unproven);
        Ok(self.findings.report(Some(triage)))
    }

    /// Returns its changes that hold the lines of the causes which were found in one of its commits.
    pub fn causes_found_in(&self, inner: &InCommit<'_>) -> Result<Vec<&Change>, Error> {
        let since = SinceCommit::new(inner, &self.diff)?;
        let mut causes = inner.analysis.proven(&inner.proof, 0)?.suspects;
        causes.retain(|suspect| suspect.accounts_for() > 0.0);

        let ids: Vec<_> = causes
            .iter()
            .filter_map(|cause| since.id_now(&cause.place))
            .collect();
        Ok(self
            .changes()
            .changes
            .iter()
            .filter(|change| ids.contains(&change.id))
            .collect())
    }

    /// Tells whether the function that grew most in its profiles has also grown in another's.
    pub fn grew_like(&self, other: &Analysis<'_>) -> bool {
        let [own, others] =
            [&self.findings, &other.findings].map(|findings| &findings.comparison.totals.grown);
        let has_the_same = own
            .first()
            .is_some_and(|most| others.iter().any(|function| function.name == most.name));
        has_the_same && self.shows_growth() && other.shows_growth()
    }

    /// Returns the suspects in the light of a search that took this many builds.
    fn proven(&self, proof: &Proof, builds: usize) -> Result<Triage, Error> {
        let ranked = match proof.end {
            // With nothing left to explain, the evidence is best shown as it first was.
            SearchEnd::Closed => self
                .suspects()
                .with_trials(self.unproven.clone(), &proof.trials),
            _ => self.rank(&proof.trials)?,
        };
        let mut suspects = ranked.suspects;
        for (id, parts) in &proof.guilty_parts {
            self.suspects().keep_parts(&mut suspects, id, parts);
        }
        let narrowed = proof.guilty_set.as_ref().map(|set| self.narrowed(set));

        // A suspect that is first only because its rivals were ruled out has not earned `high`.
        if !matches!(proof.end, SearchEnd::NotReproduced(_)) {
            confidence::cap(&mut suspects, Confidence::Medium);
        }
        if let Some(narrowed) = &narrowed {
            confidence::confine(&mut suspects, |id| narrowed.holds(id));
        } else if clears_the_diff(proof) {
            confidence::confine(&mut suspects, |_| false);
        }

        let verification = Verification {
            builds,
            conclusion: wording::conclusion(&proof.trials, &proof.end, narrowed.as_ref()),
            narrowed,
            bisection: proof.bisection.clone(),
            stopped: match &proof.end {
                SearchEnd::Stopped(stop) => Some(stop.clone()),
                _ => None,
            },
        };
        Ok(Triage {
            explained: Some(
                verification.narrowed.is_some() || confidence::any_is_supported(&suspects),
            ),
            suspects,
            verification: Some(verification),
            ..ranked
        })
    }

    fn suspects(&self) -> Suspects<'_> {
        Suspects {
            findings: &self.findings,
            diff: &self.diff,
        }
    }

    /// Finds the places of a guilty set's changes, and the commit that made them if there is one.
    fn narrowed(&self, set: &GuiltySet) -> Narrowed {
        let all = &self.diff.changes;
        let changes: Vec<_> = all
            .changes
            .iter()
            .filter(|change| set.ids.contains(&change.id))
            .collect();
        let members = changes.iter().map(|change| Member {
            id: change.id.clone(),
            place: location_of(all, change),
            locations: change
                .all_parts()
                .map(|part| hotdiff_rank::location(all, part))
                .collect(),
        });

        Narrowed {
            changes: members.collect(),
            commit: self.diff.commit_of_all(&changes),
            recovered: set.recovered,
            interval: set.interval,
        }
    }
}

/// Tells whether a search has shown that no change of the diff is a cause: either the sides do not
/// differ, or reverting every change recovers nothing.
fn clears_the_diff(proof: &Proof) -> bool {
    match &proof.end {
        SearchEnd::NotReproduced(timing) => timing.verdict == Verdict::Pass,
        SearchEnd::Innocent => proof
            .trials
            .iter()
            .all(|(_, tried)| tried.accounts_for() == 0.0),
        _ => false,
    }
}

/// Returns the paths of a report's recordings, if they are of this diff's sides and still exist.
fn recordings_of<'a>(report: &'a Report, diff: &Diff) -> Option<&'a Pair<Vec<PathBuf>>> {
    let DiffSource::Scratch { commits, .. } = &diff.source else {
        return None;
    };
    let experiment = report
        .experiment
        .as_ref()
        .filter(|runs| runs.built == *commits)?;

    let are_there = experiment
        .profiles
        .iter()
        .flatten()
        .all(|path| path.is_file());
    (are_there && !report.is_blind()).then_some(&experiment.profiles)
}

#[cfg(test)]
mod tests;
