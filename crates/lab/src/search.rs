//! Reverts suspects one at a time, and then the other changes by halves, until the gap is closed.

use hotdiff_change::{Change, ChangeKind, ChangeSet, Repository};
use hotdiff_report::wording::{explain_doubts, recovery};
use hotdiff_schema::{
    Commit, Confidence, Experiment, Member, Narrowed, Outcome, Report, Timing, Trials, Verdict,
    Verification, Verified, percent,
};

use crate::Error;
use crate::attempt::{Attempt, Purpose};
use crate::conclusion::{DeadEnd, conclusion};
use crate::git::AUTHOR;
use crate::lab::Lab;
use crate::widen::{BY_CHANGES, BY_FILES};

/// After this many, halving needs fewer builds than going on down the list.
const MOST_SUSPECTS: usize = 5;
const MOST_HALVINGS: usize = 3;
/// A set of this size that cannot be halved is tried one change at a time.
const MOST_TRIED_SINGLY: usize = 8;
/// After this many reverts in a row that were lost in noise, the next would be too.
const MOST_UNCLEAR: usize = 3;

struct Search<'l, 'a> {
    lab: &'l mut Lab<'a>,
    set: &'l ChangeSet,
    timing: Timing,
    trials: Trials,
    /// Whether the causes that were found close the gap when they are reverted together.
    close_it_together: bool,
}

impl Lab<'_> {
    /// The report with the results of all reverts.
    pub fn search(&mut self, mut report: Report) -> Result<Report, Error> {
        self.build_sides()?;
        let is_timed = |it: &&Experiment| it.built == self.sides && it.recipe == self.plan.recipe;
        let (timing, is_regression) = match report.experiment.as_ref().filter(is_timed) {
            Some(experiment) => (experiment.timing.clone(), true),
            None => self
                .time_sides()
                .map(|it| (it.clone(), it.verdict == Verdict::Regression))?,
        };

        if is_regression {
            let set = hotdiff_engine::changes(&self.diff())?;
            let trials = Trials::new();
            return Search {
                lab: self,
                set: &set,
                timing,
                trials,
                close_it_together: false,
            }
            .run(report);
        }

        let change = percent(timing.telling().1.change);
        let ending = if timing.verdict == Verdict::Pass {
            hotdiff_engine::acquit(&mut report);
            ": the diff is innocent, or this workload does not show it.".to_owned()
        } else if timing.doubts.is_empty() {
            ", which could be noise. Use a quieter machine or a larger --budget.".to_owned()
        } else {
            format!(".{}", explain_doubts(&timing.doubts))
        };
        let text = format!("Built and run here, the two sides differ by {change}{ending}");
        self.conclude(&mut report, text);
        Ok(report)
    }

    fn conclude(&self, report: &mut Report, conclusion: String) {
        if let Some(triage) = &mut report.triage {
            triage.verification = Some(Verification::new(self.builds, conclusion));
        }
    }
}

impl<'l> Search<'l, '_> {
    fn run(mut self, original: Report) -> Result<Report, Error> {
        let mut report = original.clone();
        while !self.is_over() && self.trials.len() < MOST_SUSPECTS {
            let Some(next) = self.next_suspect(&report) else {
                break;
            };
            self.try_alone(next)?;
            report = self.ranked_again(&original)?;
        }

        let mut dead_end = None;
        for _ in 0..MOST_HALVINGS {
            if self.is_over() || dead_end.is_some() {
                break;
            }
            dead_end = self.halve()?;
            report = self.ranked_again(&original)?;
        }

        let dead_end = dead_end.or((!self.is_closed()).then_some(DeadEnd::Unclear));
        let narrowed = if self.is_closed() {
            None
        } else {
            self.narrowed()?
        };
        let dead_end = dead_end.filter(|it| narrowed.is_none() || *it != DeadEnd::Innocent);

        // A suspect that is first only because its rivals were ruled out has not earned `high`.
        hotdiff_engine::cap(&mut report, Confidence::Medium);
        self.lab.conclude(
            &mut report,
            conclusion(&self.trials, dead_end, narrowed.as_ref()),
        );
        match narrowed {
            Some(narrowed) => hotdiff_engine::narrow(&mut report, narrowed),
            None if dead_end == Some(DeadEnd::Innocent) && self.accounted() == 0.0 => {
                hotdiff_engine::acquit(&mut report);
            }
            None => {}
        }
        Ok(report)
    }

    /// The best suspect that has not been tried, and that lies in the guilty set if there is one.
    fn next_suspect(&self, report: &Report) -> Option<&'l Change> {
        let open = self
            .smallest_guilty_set()
            .unwrap_or_else(|| self.set.changes.iter().collect());
        let suspects = report.triage.iter().flat_map(|triage| &triage.suspects);
        let mut changes = suspects.filter_map(|suspect| open.iter().find(|it| it.id == suspect.id));
        changes
            .find(|change| self.trial_of(&change.id).is_none())
            .copied()
    }

    /// Runs the triage again if its recordings are still there. Otherwise it only adds the results
    /// of the reverts.
    fn ranked_again(&self, original: &Report) -> Result<Report, Error> {
        let (mut report, diff) = (original.clone(), self.lab.diff());
        let has_profiles = |it: &&Experiment| {
            it.built == self.lab.sides
                && !it.profiles.before.is_empty()
                && it.profiles.iter().flatten().all(|path| path.is_file())
        };
        let experiment = original.experiment.as_ref().filter(has_profiles);
        match experiment.filter(|_| !self.is_closed() && !original.is_blind()) {
            Some(it) => {
                let ranked =
                    (self.lab.ranker)(it.profiles.clone(), diff, it.clone(), self.trials.clone())?;
                (report.triage, report.summary) = (ranked.triage, ranked.summary);
            }
            None => hotdiff_engine::settle(&mut report, &diff, &self.trials)?,
        }
        Ok(report)
    }

    /// Returns the share of the regression that this change is shown to account for.
    fn try_alone(&mut self, change: &'l Change) -> Result<f64, Error> {
        let mut verified = self.attempt(&[change], BY_FILES, Purpose::Report)?;

        // What had to go with it may be what recovered the time.
        let mut others = self.changes(&verified.with);
        others.retain(|it| it.kind != ChangeKind::Inert);
        if verified.accounts_for() > 0.0 && !others.is_empty() {
            verified = own_part(verified, &self.attempt(&others, 0, Purpose::Report)?);
        }

        let place = member(self.set, change).place;
        self.lab
            .note(&format!("{place} is {}.", recovery(&verified)));
        let share = verified.accounts_for();
        self.trials.push((change.id.clone(), verified));
        self.try_together()?;
        Ok(share)
    }

    /// Shares that were measured apart add up their errors too. Where they nearly close the gap,
    /// one revert of all of them shows whether anything is left to find.
    fn try_together(&mut self) -> Result<(), Error> {
        let causes = self.trials.iter().filter(|(_, it)| it.accounts_for() > 0.0);
        let causes = self.changes(&causes.map(|(id, _)| id.clone()).collect::<Vec<_>>());
        if causes.len() > 1 && (Verified::HALF..Verified::MOST).contains(&self.accounted()) {
            let together = self.attempt(&causes, BY_CHANGES, Purpose::Report)?;
            self.close_it_together = together.outcome == Outcome::Confirmed;
        }
        Ok(())
    }

    /// Finds one more cause among the changes that are left.
    fn halve(&mut self) -> Result<Option<DeadEnd>, Error> {
        let guilty = self.smallest_guilty_set();
        let mut left = guilty
            .clone()
            .unwrap_or_else(|| self.set.changes.iter().collect());
        left.retain(|change| {
            let trial = self.trial_of(&change.id);
            trial.is_none_or(|it| it.outcome != Outcome::RuledOut && it.accounts_for() == 0.0)
        });
        self.lab
            .note(&format!("Searching {} change(s) by halves.", left.len()));

        // The workload can be a test or a benchmark, and what seems inert may not be.
        let is_likely = |it: &&Change| !matches!(it.kind, ChangeKind::Inert | ChangeKind::Test);
        let (likely, unlikely): (Vec<_>, Vec<_>) = left.into_iter().partition(is_likely);
        let mut range = &[][..];
        for group in [&likely, &unlikely] {
            if range.is_empty() && !group.is_empty() && self.holds_cause(group)? != Ok(false) {
                range = group;
            }
        }
        if range.is_empty() {
            return Ok(Some(if guilty.is_some() {
                DeadEnd::Unclear
            } else {
                DeadEnd::Innocent
            }));
        }

        while range.len() > 1 {
            let (first, second) = range.split_at(range.len() / 2);
            let is_in_first = match self.holds_cause(first)? {
                Err(_) => self.holds_cause(second)?.map(|is_in_second| !is_in_second),
                known => known,
            };
            match is_in_first {
                Ok(is_in_first) => range = if is_in_first { first } else { second },
                Err(DeadEnd::Entangled) if range.len() <= MOST_TRIED_SINGLY => {
                    return self.try_each(range);
                }
                Err(dead_end) => return Ok(Some(dead_end)),
            }
        }
        self.trials.retain(|(id, _)| *id != range[0].id);
        Ok((self.try_alone(range[0])? == 0.0).then_some(DeadEnd::Unclear))
    }

    /// Halves can each hold a part of something that works only as a whole, and single changes need not.
    fn try_each(&mut self, changes: &[&'l Change]) -> Result<Option<DeadEnd>, Error> {
        for change in changes {
            if self.trial_of(&change.id).is_none() && self.try_alone(change)? > 0.0 {
                return Ok(None);
            }
        }
        Ok(Some(DeadEnd::Entangled))
    }

    /// Whether reverting these changes recovers a third of what is still missing.
    fn holds_cause(&mut self, changes: &[&'l Change]) -> Result<Result<bool, DeadEnd>, Error> {
        let enough = (1.0 - self.accounted()) / 3.0;
        let verified = self.attempt(changes, BY_CHANGES, Purpose::Steer(enough))?;
        if matches!(
            verified.outcome,
            Outcome::DoesNotBuild | Outcome::ChangesResult
        ) {
            return Ok(Err(DeadEnd::Entangled));
        }

        let known = verified.with.iter().filter_map(|id| self.trial_of(id));
        let known: f64 = known.map(Verified::accounts_for).sum();
        Ok(match verified.recovered.zip(verified.interval) {
            Some((share, [low, _])) if share > known + enough && low > known => Ok(true),
            Some((share, [_, high])) if share <= known + enough && high < known + 2.0 * enough => {
                Ok(false)
            }
            _ => Err(DeadEnd::Unclear),
        })
    }

    /// The smallest guilty set, once a measurement of its own has borne it out.
    fn narrowed(&mut self) -> Result<Option<Narrowed>, Error> {
        let Some(smallest) = self.smallest_guilty_attempt().cloned() else {
            return Ok(None);
        };
        let verified = self.attempt(&self.changes(&smallest.asked), BY_FILES, Purpose::Report)?;
        let (Outcome::Confirmed, Some(recovered), Some(interval)) =
            (verified.outcome, verified.recovered, verified.interval)
        else {
            return Ok(None);
        };

        let changes = self.changes(&[smallest.asked, verified.with].concat());
        Ok(Some(Narrowed {
            changes: changes
                .iter()
                .map(|change| member(self.set, change))
                .collect(),
            commit: self.commit_of_all(&changes),
            recovered,
            interval,
        }))
    }

    fn smallest_guilty_set(&self) -> Option<Vec<&'l Change>> {
        let ids: Vec<_> = self
            .smallest_guilty_attempt()?
            .reverted()
            .cloned()
            .collect();
        Some(self.changes(&ids))
    }

    /// Of the reverts of several changes that recovered most of the regression, the smallest.
    fn smallest_guilty_attempt(&self) -> Option<&Attempt> {
        let is_guilty = |attempt: &&Attempt| {
            let Verified {
                recovered,
                interval,
                ..
            } = attempt.verified;
            recovered.is_some_and(|share| share >= Verified::MOST)
                && interval.is_some_and(|[low, _]| low > Verified::LITTLE)
        };
        let sets = self
            .lab
            .session
            .journal
            .attempts
            .iter()
            .filter(|it| it.reverted().count() > 1);
        sets.filter(is_guilty)
            .min_by_key(|attempt| attempt.reverted().count())
    }

    /// The commit that made all of these changes, if there is one.
    fn commit_of_all(&self, changes: &[&Change]) -> Option<Commit> {
        let repository = Repository::open(&self.lab.bench.pool.path).ok()?;
        let sides = &self.lab.sides;
        let (base, head) = (
            repository.resolve(&sides.before).ok()?,
            repository.resolve(&sides.after).ok()?,
        );

        let parts = changes
            .iter()
            .filter(|it| it.kind != ChangeKind::Inert)
            .map(|it| &it.parts[0]);
        let mut commits = parts.map(|part| {
            let path = &self.set.files[part.new.file].new.path;
            let (removed, added) = (self.set.removed(part), self.set.added(part));
            repository.commit_of(&base, Some(&head), path, removed, added)
        });
        let first = commits.next()??;
        let is_shared = commits.all(|commit| commit.as_ref() == Some(&first));

        let [hash, author, subject] = first;
        (is_shared && author != AUTHOR).then_some(Commit {
            hash,
            author,
            subject,
        })
    }

    fn attempt(
        &mut self,
        changes: &[&Change],
        most_guesses: usize,
        purpose: Purpose,
    ) -> Result<Verified, Error> {
        self.lab
            .attempt(self.set, changes, most_guesses, purpose, &self.timing)
    }

    /// The changes with these ids, in the order of the diff.
    fn changes(&self, ids: &[String]) -> Vec<&'l Change> {
        self.set
            .changes
            .iter()
            .filter(|change| ids.contains(&change.id))
            .collect()
    }

    fn trial_of(&self, id: &str) -> Option<&Verified> {
        self.trials
            .iter()
            .find(|(tried, _)| tried == id)
            .map(|(_, verified)| verified)
    }

    fn accounted(&self) -> f64 {
        self.trials.iter().map(|(_, it)| it.accounts_for()).sum()
    }

    fn is_closed(&self) -> bool {
        self.close_it_together || self.accounted() >= Verified::MOST
    }

    fn is_over(&self) -> bool {
        let latest = self.trials.iter().rev();
        let unclear = latest
            .take_while(|(_, it)| it.outcome == Outcome::Inconclusive)
            .count();
        self.is_closed() || unclear >= MOST_UNCLEAR
    }
}

fn member(set: &ChangeSet, change: &Change) -> Member {
    Member {
        id: change.id.clone(),
        place: hotdiff_engine::location(set, &change.parts[0]),
    }
}

/// What a revert says of its suspect, given what its companions recover without the suspect.
fn own_part(mut together: Verified, companions: &Verified) -> Verified {
    let measured = |it: &Verified| it.recovered.zip(it.interval);
    match (
        companions.outcome,
        measured(&together),
        measured(companions),
    ) {
        (Outcome::RuledOut, ..) => together,
        (
            Outcome::Confirmed | Outcome::Partial,
            Some((all, [low, high])),
            Some((theirs, bounds)),
        ) => {
            let mut own =
                Verified::measured(all - theirs, Some([low - bounds[1], high - bounds[0]]));
            own.with = together.with;
            own
        }
        _ => {
            let is_whole = together.outcome == Outcome::Confirmed;
            together.outcome = if is_whole {
                Outcome::Narrowed
            } else {
                Outcome::Inconclusive
            };
            together
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recovering(share: f64) -> Verified {
        Verified::measured(share, Some([share - 0.05, share + 0.05]))
    }

    #[test]
    fn a_suspect_is_confirmed_only_if_its_companions_cost_nothing() {
        let outcome = |companions| own_part(recovering(1.0), &companions).outcome;
        assert_eq!(outcome(recovering(0.0)), Outcome::Confirmed);
        assert_eq!(outcome(recovering(0.5)), Outcome::Partial);
        assert_eq!(outcome(recovering(1.0)), Outcome::RuledOut);
        assert_eq!(
            outcome(Verified::unmeasured(Outcome::DoesNotBuild)),
            Outcome::Narrowed
        );
    }

    #[test]
    fn a_wide_interval_confirms_nothing() {
        let lucky = Verified::measured(1.09, Some([0.41, 3.37]));
        assert_eq!(
            (lucky.outcome, lucky.accounts_for()),
            (Outcome::Inconclusive, 0.0)
        );
    }
}
