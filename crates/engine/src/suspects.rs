//! Turns the ranker's answer into a report's suspects, each with its reason, its commit and the
//! command that reverts it.

use hotdiff_change::{Change, ChangeSet, Part};
use hotdiff_rank::{Case, RankedChange, Ranking, Scorer};
use hotdiff_report::wording;
use hotdiff_schema::{Clue, Location, Resource, Suspect, Triage, Trials, Unit, Verdict, Warning};
use rayon::prelude::*;

use crate::confidence::{self, Regression};
use crate::diff::OpenDiff;
use crate::{Error, Findings, RankSettings, coverage, shell_commands};

/// Finding a suspect's commit takes a run of git, so it is done for this many of the first only.
const MOST_WITH_COMMIT: usize = 12;

/// What ranks a diff's changes.
#[derive(Clone, Copy)]
pub struct Ranker<'a> {
    /// The weights, and how many suspects are wanted.
    pub settings: &'a RankSettings,
    /// The language model, which is asked only if it could change the first suspect.
    pub scorer: &'a dyn Scorer,
}

/// The findings and the diff that suspects are drawn from.
#[derive(Clone, Copy)]
pub(crate) struct Suspects<'a> {
    pub findings: &'a Findings,
    pub diff: &'a OpenDiff,
}

/// A report's suspects, and what the rest of the report should say about how they came about.
pub(crate) struct Ranked {
    pub triage: Triage,
    pub warnings: Vec<Warning>,
    /// The repository and revision of the model that scored them.
    pub model_origin: Option<String>,
}

/// Returns where a change starts on the after side.
pub fn location_of(diff: &ChangeSet, change: &Change) -> Location {
    hotdiff_rank::location(diff, &change.parts[0])
}

impl Suspects<'_> {
    /// Ranks the changes by the evidence, applies the results of reverts, and lowers whatever the
    /// profiles are too doubtful to support. Within noise there are no suspects.
    pub fn rank(
        self,
        ranker: Ranker<'_>,
        trials: &Trials,
        clue: Option<&Clue>,
    ) -> Result<Ranked, Error> {
        let mut ranked = match self.ask(ranker, trials, clue)? {
            Some(ranking) => self.worded(ranking),
            None => Ranked {
                triage: self.none(),
                warnings: Vec::new(),
                model_origin: None,
            },
        };
        if self.findings.verdict != Verdict::Regression {
            return Ok(ranked);
        }

        ranked.triage = self.with_trials(self.with_coverage(ranked.triage), trials);
        let suspects = &mut ranked.triage.suspects;
        confidence::cap(suspects, self.findings.trust.highest_confidence);

        let resource = self
            .findings
            .experiment
            .as_ref()
            .map(|runs| runs.timing.resource());
        if resource == Some(Resource::Waiting) && self.diff.changes.changes.len() > 1 {
            confidence::doubt_old_waits(suspects);
        }
        ranked.triage.explained = Some(confidence::any_is_supported(suspects));
        Ok(ranked)
    }

    /// Applies what is known to have run, and how often, to a regression's suspects.
    pub fn with_coverage(self, mut triage: Triage) -> Triage {
        triage.coverage.clone_from(&self.findings.coverage);
        if let Some(coverage) = &triage.coverage {
            let sampling = coverage::Sampling::of(&self.findings.judgement);
            coverage::apply(&mut triage.suspects, coverage, &self.diff.changes, sampling);
            triage.explained = Some(confidence::any_is_supported(&triage.suspects));
        }
        triage
    }

    /// Applies the results of reverts to a regression's suspects. A change that was tried becomes a
    /// suspect even if the profiles did not point to it.
    pub fn with_trials(self, triage: Triage, trials: &Trials) -> Triage {
        let mut suspects = triage.suspects;
        for (id, _) in trials {
            if let Ok(change) = self.diff.change(id)
                && suspects.iter().all(|suspect| suspect.id != *id)
            {
                let ranked = RankedChange::without_evidence(&self.diff.changes, change);
                suspects.push(self.suspect(ranked, true));
                if let Some(coverage) = &self.findings.coverage {
                    let added = suspects.len() - 1;
                    let sampling = coverage::Sampling::of(&self.findings.judgement);
                    coverage::apply(
                        &mut suspects[added..],
                        coverage,
                        &self.diff.changes,
                        sampling,
                    );
                }
            }
        }

        let totals = &self.findings.comparison.totals;
        let regression = Regression {
            growth: totals.after - totals.before,
            timed_change: self
                .findings
                .experiment
                .as_ref()
                .map(|runs| runs.timing.lead())
                .filter(|lead| lead.unit == Unit::Nanoseconds)
                .map(|lead| lead.change),
        };
        confidence::apply_trials(&mut suspects, trials, regression);
        Triage {
            explained: Some(confidence::any_is_supported(&suspects)),
            suspects,
            ..triage
        }
    }

    /// Drops from a suspect the parts of its change that are not `guilty`. If its main place does
    /// not lie within what is left, the first guilty part takes over.
    pub fn keep_parts(self, suspects: &mut [Suspect], id: &str, guilty: &[Part]) {
        let Ok(change) = self.diff.change(id) else {
            return;
        };
        let Some(suspect) = suspects.iter_mut().find(|suspect| suspect.id == id) else {
            return;
        };
        let locate = |part| hotdiff_rank::location(&self.diff.changes, part);
        let own: Vec<_> = change.parts.iter().map(locate).collect();
        suspect.locations.retain(|location| !own.contains(location));
        suspect.locations.splice(..0, guilty.iter().map(locate));

        let [first, last] = suspect.place.lines;
        let holds_place = |location: &Location| {
            location.file == suspect.place.file
                && location.lines[0] <= first
                && last <= location.lines[1]
        };
        if !suspect.locations.iter().any(holds_place) {
            let only_guilty = Change {
                parts: guilty.to_vec(),
                ..change.clone()
            };
            let shown = RankedChange::without_evidence(&self.diff.changes, &only_guilty);
            suspect.commit = self.diff.commit_of(id, &shown.place);
            suspect.place = shown.place;
            suspect.quote = shown.quote;
        }
    }

    /// Points a saved report's suspects at this diff, since the report may come from another
    /// machine, or from a patch.
    pub fn relocate(self, saved: Triage) -> Triage {
        let suspects = saved.suspects.into_iter().map(|suspect| Suspect {
            verify: shell_commands::revert(&self.diff.for_user, &suspect.id),
            commit: suspect
                .commit
                .or_else(|| self.diff.commit_of(&suspect.id, &suspect.place)),
            ..suspect
        });
        Triage {
            origin: self.diff.origin(),
            suspects: suspects.collect(),
            ..saved
        }
    }

    /// Runs the ranker, if the profiles show a regression.
    fn ask(
        self,
        ranker: Ranker<'_>,
        trials: &Trials,
        clue: Option<&Clue>,
    ) -> Result<Option<Ranking>, Error> {
        let findings = self.findings;
        let Some(delta) = findings.regressed_delta() else {
            return Ok(None);
        };

        let case = Case {
            delta,
            judgement: &findings.judgement,
            comparison: &findings.comparison,
            workload: findings.workload.as_deref(),
            changes: &self.diff.changes,
            sources: &self.diff.sources,
            parameters: &ranker.settings.parameters,
            trials,
            coverage: findings.coverage.as_ref(),
            clue,
            has_same_input: findings.experiment.is_some(),
            most_suspects: ranker.settings.most_suspects,
        };
        hotdiff_rank::rank(case, ranker.scorer)
            .map(Some)
            .map_err(Error::Model)
    }

    /// Describes the diff, with no suspect in it.
    fn none(self) -> Triage {
        let changes = self.diff.changes.changes.len();
        Triage {
            origin: self.diff.origin(),
            changes,
            ..Triage::default()
        }
    }

    /// Converts a ranking to what a report holds.
    fn worded(self, ranking: Ranking) -> Ranked {
        let suspects = (ranking.suspects.into_par_iter().enumerate())
            .map(|(position, ranked)| self.suspect(ranked, position < MOST_WITH_COMMIT));
        let triage = Triage {
            model: ranking.model,
            innocence: Some(ranking.innocence),
            suspects: suspects.collect(),
            touches: ranking.touches,
            recheck: self
                .findings
                .recheck
                .clone()
                .filter(|_| ranking.has_open_suspects),
            ..self.none()
        };
        Ranked {
            triage,
            warnings: ranking.warnings,
            model_origin: ranking.model_origin,
        }
    }

    /// Converts one ranked change to a suspect that no revert has tried yet.
    fn suspect(self, ranked: RankedChange, with_commit: bool) -> Suspect {
        Suspect {
            why: wording::explanation(&ranked.explanation),
            verify: shell_commands::revert(&self.diff.for_user, &ranked.id),
            calls: None,
            verified: None,
            commit: with_commit
                .then(|| self.diff.commit_of(&ranked.id, &ranked.place))
                .flatten(),
            id: ranked.id,
            place: ranked.place,
            locations: ranked.locations,
            function: ranked.function,
            confidence: ranked.confidence,
            quote: ranked.quote,
            excerpts: ranked.excerpts,
            frames: ranked.frames,
            reaches: ranked.reaches,
            evidence: ranked.evidence,
        }
    }
}
