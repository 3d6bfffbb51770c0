//! `run` and `verify`, each as the list of its steps.

use std::path::PathBuf;

use hotdiff_engine::{Diff, DiffSource};
use hotdiff_schema::{Experiment, Origin, Pair, Report, Timing, Trials, Verdict};

use crate::bench::{Bench, Slot};
use crate::git::{AUTHOR, Pool};
use crate::input::Input;
use crate::result::Expected;
use crate::session::Session;
use crate::sides::WarmUp;
use crate::{Error, Plan, Progress, Recorder};

pub(crate) const SLOTS: Pair<Slot> = Pair {
    before: Slot::Base,
    after: Slot::Head,
};

/// Triages profiles: it adds the user's settings and model to what the lab has measured.
pub type Ranker<'a> = &'a dyn Fn(
    Pair<Vec<PathBuf>>,
    Diff,
    Experiment,
    Trials,
) -> Result<Report, hotdiff_engine::Error>;

pub(crate) struct Lab<'a> {
    pub plan: &'a Plan,
    pub bench: Bench<'a>,
    /// Commits of the bench's pool.
    pub sides: Pair<String>,
    pub session: Session,
    pub ranker: Ranker<'a>,
    /// Of reverts and of commits between the sides.
    pub builds: usize,
    /// Of the sides, if they have been timed.
    pub timing: Option<Timing>,
    pub warm_ups: Pair<WarmUp>,
    /// What each side's runs have printed and written so far.
    pub expected: Pair<Expected>,
    /// Whether a run that reaches `--timeout` is slow, and not broken.
    pub may_stop_runs: bool,
    progress: &'a dyn Fn(Progress<'_>),
}

/// Builds, times, records and triages both sides, and verifies the suspects if the plan says so.
pub fn run(
    plan: &Plan,
    ranker: Ranker<'_>,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Report, Error> {
    let recorder = plan.recorder.working()?;
    Lab::open(plan, ranker, progress)?.explain(&recorder)
}

/// Verifies the suspects of an earlier report. The plan has the revisions and the recipe.
pub fn verify(
    report: Report,
    plan: &Plan,
    ranker: Ranker<'_>,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Report, Error> {
    if report
        .triage
        .as_ref()
        .is_none_or(|triage| triage.explained.is_none())
    {
        return Err(Error::NothingToVerify);
    }
    let mut lab = Lab::open(plan, ranker, progress)?;
    let needs_input = report
        .experiment
        .as_ref()
        .is_some_and(|it| it.reads_standard_input);
    if needs_input && lab.bench.input.size() == 0 {
        return Err(Error::InputNeeded);
    }
    lab.resume("verify")?;
    let verified = lab.search(report)?;
    Ok(lab.finish(verified))
}

impl<'a> Lab<'a> {
    pub fn open(
        plan: &'a Plan,
        ranker: Ranker<'a>,
        progress: &'a dyn Fn(Progress<'_>),
    ) -> Result<Self, Error> {
        let session = Session::create(&plan.sessions)?;
        let earlier = plan.saved_changes.as_ref().map(|(pool, _)| pool.as_path());
        let pool = Pool::create(session.path.join("git"), &plan.repo, earlier)?;
        let after = match (&plan.head, &plan.saved_changes) {
            (Some(head), _) => head.clone(),
            (None, Some((_, saved))) => pool.git().run(&[
                "rev-parse",
                "--verify",
                "--end-of-options",
                &format!("{saved}^{{commit}}"),
            ])?,
            (None, None) => pool.snapshot(&plan.repo)?,
        };
        let input = Input::capture(&session.path, plan.timeout)?;
        let bench = Bench::new(pool, &plan.recipe, input, &plan.repo, session.work())?;
        Ok(Self {
            plan,
            bench,
            sides: Pair {
                before: plan.base.clone(),
                after,
            },
            session,
            ranker,
            builds: 0,
            timing: None,
            warm_ups: Pair::default(),
            expected: Pair::default(),
            may_stop_runs: false,
            progress,
        })
    }

    pub fn explain(mut self, recorder: &Recorder) -> Result<Report, Error> {
        if self.plan.verify {
            self.resume("run")?;
        }
        let mut report = match self.session.journal.report.clone() {
            Some(report) => report,
            None => self.triage(recorder)?,
        };
        if self.plan.verify && report.verdict == Verdict::Regression {
            self.session.journal.report = Some(report.clone());
            self.session.save()?;
            report = self.search(report)?;
        }
        Ok(self.finish(report))
    }

    pub fn diff(&self) -> Diff {
        let source = DiffSource::Revisions {
            base: self.sides.before.clone(),
            head: Some(self.sides.after.clone()),
        };
        Diff {
            folder: self.bench.pool.path.clone(),
            source,
        }
    }

    pub fn note(&self, text: &str) {
        (self.progress)(Progress::Note(text));
    }

    pub fn step(&self, text: &str) {
        (self.progress)(Progress::Step(text));
    }

    fn resume(&mut self, command: &str) -> Result<(), Error> {
        let Plan {
            repo,
            recipe,
            threshold,
            ..
        } = self.plan;
        let key = format!(
            "{:?}",
            (
                env!("CARGO_PKG_VERSION"),
                command,
                repo,
                &self.sides,
                recipe,
                threshold,
                self.bench.input.size()
            )
        );
        if self.session.resume(key)? {
            self.note(&format!(
                "Resuming an interrupted verification, with {} result(s) kept.",
                self.session.journal.attempts.len()
            ));
        }
        Ok(())
    }

    fn triage(&mut self, recorder: &Recorder) -> Result<Report, Error> {
        self.build_sides()?;
        let timing = self.timing.take().map_or_else(|| self.time_sides(), Ok)?;
        let reads_standard_input = self.bench.input.was_read();
        let mut warnings = Vec::new();
        let recorded = self.record_sides(recorder, &timing, &mut warnings)?;
        // Reverts take long, and the user may prefer to mend these first.
        if self.plan.verify {
            warnings
                .iter()
                .for_each(|warning| self.note(&format!("warning: {warning}")));
        }
        let profiles = match &recorded {
            Some(profiles) => profiles.clone(),
            None => self.save_as_profiles(&timing)?,
        };
        self.step("ranking");
        let (recipe, kept_in) = (self.plan.recipe.clone(), self.session.path.clone());
        let mut experiment = Experiment::new(
            recipe,
            self.sides.clone(),
            kept_in,
            recorded.unwrap_or_default(),
            timing,
        );
        experiment.reads_standard_input = reads_standard_input;
        experiment.has_other_input = self.has_other_input();
        if experiment.has_other_input {
            warnings.push("the sides read data files that differ, and their results differ too; code may be slower only because it has more to do".to_owned());
        }
        let mut report = (self.ranker)(profiles, self.diff(), experiment, Trials::new())?;
        let missing = self.bench.missing.iter().map(|path| format!("the submodule {path} is left empty, as its commit is not here; run `git submodule update --init --recursive`"));
        warnings.retain(|warning| !report.warnings.contains(warning));
        report.warnings.extend(missing.chain(warnings));
        Ok(report)
    }

    /// Makes the report speak of the user's repository, and not of the pool.
    fn finish(self, mut report: Report) -> Report {
        self.session.finish();
        let is_committed = |hash: &&String| {
            crate::git::Git(&self.plan.repo, &[])
                .run(&["cat-file", "-e", hash])
                .is_ok()
        };
        let (repo, base, head) = (
            self.plan.repo.clone(),
            self.sides.before.clone(),
            Some(&self.sides.after).filter(is_committed).cloned(),
        );
        let diff = Diff {
            folder: repo.clone(),
            source: DiffSource::Revisions {
                base: base.clone(),
                head: head.clone(),
            },
        };
        if let Some(triage) = &mut report.triage {
            triage.origin = Some(Origin { repo, base, head });
            for suspect in &mut triage.suspects {
                suspect.verify = hotdiff_engine::revert_command(&diff, &suspect.id);
                suspect.commit.take_if(|commit| commit.author == AUTHOR);
            }
        }
        report
    }
}
