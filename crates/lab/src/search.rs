//! Reverts suspects one at a time, and then the other changes by halves, until the gap is closed.

use hotdiff_change::{Change, ChangeKind, ChangeSet};
use hotdiff_delta::{Recovery, Verdict};
use hotdiff_rank::{Confidence, Outcome, Report, Timing, Trials, Verification, Verified, recovery};

use crate::Error;
use crate::lab::Lab;
use crate::widen::{BY_CHANGES, BY_FILES, Revert};

/// After this many, halving needs fewer builds than going on down the list.
const MOST_SUSPECTS: usize = 5;
const MOST_HALVINGS: usize = 3;

struct Search<'l, 'a> {
    lab: &'l mut Lab<'a>,
    set: &'l ChangeSet,
    timing: Timing,
    trials: Trials,
}

/// Why a search ended with a gap left.
#[derive(Clone, Copy, PartialEq)]
enum DeadEnd {
    Innocent,
    NoBuild,
    Unclear,
}

impl Lab<'_> {
    /// The report with the results of all reverts.
    pub fn search(&mut self, mut report: Report) -> Result<Report, Error> {
        self.build_sides()?;
        let is_timed = |it: &&hotdiff_rank::Experiment| {
            it.built == self.sides && it.recipe == self.plan.recipe
        };
        let timing = match report.experiment.as_ref().filter(is_timed) {
            Some(experiment) => experiment.timing.clone(),
            None => self.time_sides()?,
        };
        let change = hotdiff_rank::percent(timing.telling().1.change);
        let (conclusion, is_innocent) = match timing.verdict {
            Verdict::Pass => (
                format!(
                    "Built and run here, the two sides differ by {change}: the diff is innocent, or this workload does not show it."
                ),
                true,
            ),
            Verdict::Inconclusive if report.experiment.is_none() => (
                format!(
                    "Built and run here, the two sides differ by {change}, which could be noise. Use a quieter machine or a larger --budget."
                ),
                false,
            ),
            _ => {
                let set = hotdiff_engine::changes(&self.diff())?;
                let mut search = Search { lab: self, set: &set, timing, trials: Trials::new() };
                let dead_end = search.run(&mut report)?;
                (
                    search.conclusion(dead_end),
                    dead_end == Some(DeadEnd::Innocent) && search.accounted() == 0.0,
                )
            }
        };
        if is_innocent {
            hotdiff_rank::acquit(&mut report);
        }
        report.triage.iter_mut().for_each(|triage| {
            triage.verification = Some(Verification::new(self.builds, conclusion.clone()))
        });
        Ok(report)
    }
}

impl<'l> Search<'l, '_> {
    fn run(&mut self, report: &mut Report) -> Result<Option<DeadEnd>, Error> {
        let original = report.clone();
        while !self.is_closed() && self.trials.len() < MOST_SUSPECTS {
            let suspects = report.triage.iter().flat_map(|triage| &triage.suspects);
            let mut changes = suspects.filter_map(|suspect| {
                Some((self.set.changes.iter().find(|it| it.id == suspect.id)?, suspect.confidence))
            });
            let Some((next, confidence)) = changes.find(|(change, _)| !self.was_tried(change))
            else {
                break;
            };
            self.try_alone(next, confidence)?;
            *report = self.ranked_again(&original)?;
        }
        let mut dead_end = None;
        for _ in 0..MOST_HALVINGS {
            if self.is_closed() || dead_end.is_some() {
                break;
            }
            dead_end = self.halve()?;
            *report = self.ranked_again(&original)?;
        }
        Ok(dead_end.or((!self.is_closed()).then_some(DeadEnd::Unclear)))
    }

    /// By evidence if the profiles are still there.
    fn ranked_again(&self, original: &Report) -> Result<Report, Error> {
        let (mut report, diff) = (original.clone(), self.lab.diff());
        let has_profiles = |it: &&hotdiff_rank::Experiment| {
            it.built == self.lab.sides
                && !it.profiles.before.is_empty()
                && it.profiles.iter().flatten().all(|path| path.is_file())
        };
        match original
            .experiment
            .as_ref()
            .filter(has_profiles)
            .filter(|_| !self.is_closed() && !original.is_blind())
        {
            Some(it) => {
                let ranked =
                    (self.lab.ranker)(it.profiles.clone(), diff, it.clone(), self.trials.clone())?;
                (report.triage, report.summary) = (ranked.triage, ranked.summary);
            }
            None => hotdiff_engine::settle(&mut report, &diff, &self.trials)?,
        }
        Ok(report)
    }

    /// `confidence` is what the profiles have earned it.
    fn try_alone(&mut self, change: &'l Change, confidence: Confidence) -> Result<f64, Error> {
        let mut verified = self.attempt(&[change], BY_FILES, is_clear)?;
        // What had to go with it may be what recovered the time.
        let others: Vec<_> = self
            .set
            .changes
            .iter()
            .filter(|it| verified.with.contains(&it.id) && can_matter(it))
            .collect();
        if verified.accounts_for() > 0.0 && !others.is_empty() {
            let theirs = self.attempt(&others, 0, is_clear)?;
            let is_rival = |(id, it): &(String, Verified)| {
                verified.with.contains(id) && it.outcome != Outcome::RuledOut
            };
            let has_the_best_claim =
                confidence > Confidence::Low && !self.trials.iter().any(is_rival);
            if theirs.recovered.is_none() && !has_the_best_claim {
                verified.outcome = Outcome::Inconclusive;
            } else if theirs.accounts_for() > 0.0 {
                let (less, with) = (theirs.accounts_for(), verified.with.clone());
                verified = Verified::measured(
                    verified.accounts_for() - less,
                    verified.interval.map(|it| it.map(|bound| bound - less)),
                );
                verified.with = with;
            }
        }
        self.lab.note(&format!("{} is {}.", self.place(change), recovery(&verified)));
        self.trials.push((change.id.clone(), verified));
        self.try_together()?;
        Ok(self.trials[self.trials.len() - 1].1.accounts_for())
    }

    /// Shares that were measured apart add up their errors too. Where they nearly close the gap,
    /// one revert of all of them settles their sum.
    fn try_together(&mut self) -> Result<(), Error> {
        let is_cause = |change: &&Change| {
            self.trials.iter().any(|(id, it)| *id == change.id && it.accounts_for() > 0.0)
        };
        let (causes, sum) =
            (self.set.changes.iter().filter(is_cause).collect::<Vec<_>>(), self.accounted());
        if causes.len() > 1 && (0.5..Verified::MOST).contains(&sum) {
            let factor = self.attempt(&causes, BY_CHANGES, is_clear)?.accounts_for().max(sum) / sum;
            for (_, it) in self.trials.iter_mut().filter(|(_, it)| it.accounts_for() > 0.0) {
                it.recovered = it.recovered.map(|share| share * factor);
                it.interval = it.interval.map(|[low, high]| [low, high * factor]);
            }
        }
        Ok(())
    }

    /// Finds one more cause among the changes that are left.
    fn halve(&mut self) -> Result<Option<DeadEnd>, Error> {
        let is_settled = |change: &Change| {
            self.trials.iter().any(|(id, it)| {
                *id == change.id
                    && !matches!(it.outcome, Outcome::DoesNotBuild | Outcome::Inconclusive)
            })
        };
        let left = self.set.changes.iter().filter(|it| !is_settled(it));
        // The workload can be a test or a benchmark, and what seems inert may not be.
        let (likely, unlikely): (Vec<_>, Vec<_>) = left.partition(|it| can_matter(it));
        // A half with a third of what is missing holds a cause.
        let enough = (1.0 - self.accounted()) / 3.0;
        let holds_cause = |search: &mut Self, changes: &[&'l Change]| {
            let verified = search.attempt(changes, BY_CHANGES, |it| {
                it.interval[0] > enough || it.interval[1] < enough
            })?;
            let counted: f64 = search
                .trials
                .iter()
                .filter(|(id, _)| verified.with.contains(id))
                .map(|(_, it)| it.accounts_for())
                .sum();
            let dead_end = if verified.outcome == Outcome::DoesNotBuild {
                DeadEnd::NoBuild
            } else {
                DeadEnd::Unclear
            };
            Ok::<_, Error>(verified.recovered.map(|share| share - counted > enough).ok_or(dead_end))
        };
        self.lab.note(&format!(
            "Searching the other {} change(s) by halves.",
            likely.len() + unlikely.len()
        ));
        let mut range = &[][..];
        for group in [&likely, &unlikely] {
            if range.is_empty() && !group.is_empty() && holds_cause(self, group)? != Ok(false) {
                range = group;
            }
        }
        if range.is_empty() {
            return Ok(Some(DeadEnd::Innocent));
        }
        while range.len() > 1 {
            let (first, second) = range.split_at(range.len() / 2);
            let is_in_first = match holds_cause(self, first)? {
                Err(_) => holds_cause(self, second)?.map(|is_in_second| !is_in_second),
                known => known,
            };
            match is_in_first {
                Ok(is_in_first) => range = if is_in_first { first } else { second },
                Err(dead_end) => return Ok(Some(dead_end)),
            }
        }
        self.trials.retain(|(id, _)| *id != range[0].id);
        Ok((self.try_alone(range[0], Confidence::Low)? == 0.0).then_some(DeadEnd::Unclear))
    }

    /// Reverts these changes with whatever they need, builds, and measures, unless that was done before.
    fn attempt(
        &mut self,
        changes: &[&'l Change],
        most_guesses: usize,
        is_clear: impl Fn(Recovery) -> bool,
    ) -> Result<Verified, Error> {
        let ids = |changes: &[&Change]| {
            changes.iter().map(|change| change.id.clone()).collect::<Vec<_>>()
        };
        if let Some((_, known)) =
            self.lab.session.journal.attempts.iter().find(|(known, _)| *known == ids(changes))
        {
            return Ok(known.clone());
        }
        let mut revert = Revert::new(self.set, changes);
        let verified = loop {
            self.lab.step(&format!("building without {} change(s)", revert.changes.len()));
            let (pool, sides) = (&self.lab.bench.pool, &self.lab.sides);
            let commit = match &revert.paths()[..] {
                [] => pool.patched(&sides.after, &self.set.revert_patch(&revert.changes))?,
                paths => Some(pool.restored(&sides.after, &sides.before, paths)?),
            };
            // A patch does not apply to a file that is not in UTF-8.
            let tried = commit.map(|commit| self.lab.try_commit(&commit, &self.timing, &is_clear));
            match tried.transpose()?.unwrap_or(Err(String::new())) {
                Ok(measured) => {
                    let unclear = || Verified::unmeasured(Outcome::Inconclusive);
                    let mut verified = measured
                        .map_or_else(unclear, |it| Verified::measured(it.share, Some(it.interval)));
                    verified.with = ids(revert.added());
                    break verified;
                }
                Err(output) if revert.widen(&output, most_guesses) => {}
                Err(_) => break Verified::unmeasured(Outcome::DoesNotBuild),
            }
        };
        self.lab.session.journal.attempts.push((ids(changes), verified.clone()));
        self.lab.session.save()?;
        Ok(verified)
    }

    fn was_tried(&self, change: &Change) -> bool {
        self.trials.iter().any(|(id, _)| *id == change.id)
    }

    fn accounted(&self) -> f64 {
        self.trials.iter().map(|(_, it)| it.accounts_for()).sum()
    }

    fn is_closed(&self) -> bool {
        self.accounted() >= Verified::MOST
    }

    fn conclusion(&self, dead_end: Option<DeadEnd>) -> String {
        let causes = self.trials.iter().filter(|(_, it)| it.accounts_for() > 0.0).count();
        let share = self.accounted().min(1.0) * 100.0;
        let found = match causes {
            0 => String::new(),
            1 => format!("One change accounts for {share:.0}% of the regression."),
            _ => format!("{causes} changes together account for {share:.0}% of the regression."),
        };
        let rest = match dead_end {
            None => "",
            Some(DeadEnd::Innocent) if causes > 0 => {
                " Reverting all the others recovers nothing more."
            }
            Some(DeadEnd::Innocent) => {
                "Reverting every change of the text recovers nothing, so those changes are innocent. Look at binary files, submodules and files' modes."
            }
            Some(DeadEnd::NoBuild) => {
                " The search ended where neither half of the remaining changes builds without the other. `hotdiff bisect` narrows it by commits."
            }
            Some(DeadEnd::Unclear) => {
                " No one change could be shown to cause what is left: it may be spread over many, or lost in noise."
            }
        };
        let is_faster =
            |(_, it): &(String, Verified)| it.interval.is_some_and(|[low, _]| low > 1.1);
        let caution = match self.trials.iter().any(is_faster) {
            true => {
                " Without it the program beats the before side: either other changes speed it up, or the revert makes it skip work."
            }
            false => "",
        };
        let together = self
            .smallest_guilty_set()
            .filter(|_| causes == 0 && dead_end != Some(DeadEnd::Innocent));
        let together = together
            .map(|places| format!(" Reverting these together does recover the time: {places}."));
        (found + caution + rest + &together.unwrap_or_default()).trim().to_owned()
    }

    /// Two causes can hide each other, as two jobs do that run side by side.
    fn smallest_guilty_set(&self) -> Option<String> {
        const MOST_NAMED: usize = 8;
        let guilty = self
            .lab
            .session
            .journal
            .attempts
            .iter()
            .filter(|(_, it)| it.outcome == Outcome::Confirmed);
        let (ids, _) =
            guilty.min_by_key(|(ids, _)| ids.len()).filter(|(ids, _)| ids.len() <= MOST_NAMED)?;
        let changes = self.set.changes.iter().filter(|change| ids.contains(&change.id));
        Some(changes.map(|change| self.place(change)).collect::<Vec<_>>().join(", "))
    }

    fn place(&self, change: &Change) -> String {
        let lines = change.parts[0].new;
        format!("{}:{}", self.set.files[lines.file].new.path, lines.bounds()[0])
    }
}

fn can_matter(change: &Change) -> bool {
    !matches!(change.kind, ChangeKind::Inert | ChangeKind::Test)
}

/// Whether more rounds are unlikely to change the outcome.
fn is_clear(Recovery { share, interval: [low, high] }: Recovery) -> bool {
    (share >= Verified::MOST && low > 0.55)
        || (share < Verified::LITTLE && high < 0.3)
        || (low > 0.15 && high < 0.8 && high - low < 0.3)
}
