//! The state of one experiment, which every step of it works on.
//!
//! An experiment compares two commits, its sides, which are called `before` and `after`. It may go
//! on to a search, which builds trials with changes reverted until it has the cause of a slowdown.

use std::time::{Duration, Instant};

use hotdiff_engine::{Diff, DiffSource};
use hotdiff_git::ScratchRepo;
use hotdiff_schema::{Experiment, Note, Pair, Progress, Step, Stop, Warning};

use crate::checkouts::Checkouts;
use crate::process::{Input, Usage, is_interrupted};
use crate::session::Session;
use crate::timing::{Expected, Trial, WarmUp};
use crate::{Error, Plan};

/// A function that is told what an experiment is doing.
pub type Listener<'a> = &'a dyn Fn(Progress<'_>);

/// An experiment in progress. Its methods are in the modules of the steps that they belong to.
pub(crate) struct Lab<'a> {
    pub plan: &'a Plan,
    pub checkouts: Checkouts<'a>,
    /// The two commits of the scratch repository that are compared.
    pub sides: Pair<String>,
    pub session: Session,
    /// How many trials have been built.
    pub trial_builds: usize,
    /// What the first run of each side showed.
    pub warm_ups: Pair<WarmUp>,
    /// What each side's timed runs have used since it was built.
    pub runs: Pair<Vec<Usage>>,
    /// The instructions that each side's counted runs have executed since it was built.
    pub instructions: Pair<Vec<f64>>,
    /// What counting the trial has shown since it was built.
    pub counted_trial: Option<Trial>,
    /// Whether instructions should have been counted, and no tool for that is installed.
    pub lacks_counter: bool,
    /// What each side's runs have printed and written so far.
    pub expected: Pair<Expected>,
    /// Whether a run that reaches its time limit counts as slow, and not as broken.
    pub may_stop_runs: bool,
    /// The longest time that a side took to build.
    pub longest_build: Duration,
    /// The time that the search by reverts has, once it has begun.
    pub allowance: Option<Allowance>,
    listener: Listener<'a>,
}

/// A span of time that has begun.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub began: Instant,
    pub limit: Duration,
}

impl<'a> Lab<'a> {
    /// Creates the experiment's folder and its scratch repository, and takes hold of standard input
    /// so that every run can be given the same. Nothing is built yet. The after side is the plan's
    /// head, or else the changes that an earlier experiment saved, or else a commit that is made
    /// now of the user's work tree.
    pub fn open(plan: &'a Plan, listener: Listener<'a>) -> Result<Self, Error> {
        let session = Session::create(&plan.sessions)?;
        // Saved changes are a commit that only the earlier experiment's scratch repository has.
        let earlier = plan
            .saved_changes
            .as_ref()
            .map(|saved| saved.scratch_repo.as_path());
        let scratch = ScratchRepo::create(
            &session.path.join(Experiment::REPOSITORY),
            &plan.repo,
            earlier,
        )?;

        let after = match (&plan.head, &plan.saved_changes) {
            (Some(head), _) => head.clone(),
            (None, Some(saved)) => scratch
                .repository()
                .resolve_commit(&saved.commit)?
                .hash()
                .to_owned(),
            (None, None) => {
                // Both sides get the files that are copied, so those are no change.
                let copied = plan.untracked_copies();
                let left_out: Vec<_> = copied.chain([session.parent().to_owned()]).collect();
                scratch.snapshot(&plan.repo, &left_out)?
            }
        };

        let input = Input::capture(&session.path, plan.timeout)?;
        Ok(Self {
            plan,
            checkouts: Checkouts::new(
                scratch,
                plan.recipe.clone(),
                input,
                &plan.repo,
                session.work(),
            )?,
            sides: Pair {
                before: plan.base.clone(),
                after,
            },
            session,
            trial_builds: 0,
            warm_ups: Pair::default(),
            runs: Pair::default(),
            instructions: Pair::default(),
            counted_trial: None,
            lacks_counter: false,
            expected: Pair::default(),
            may_stop_runs: false,
            longest_build: Duration::ZERO,
            allowance: None,
            listener,
        })
    }

    /// Describes the diff between the two sides.
    pub fn diff(&self) -> Diff {
        let source = DiffSource::Scratch {
            repository: self.checkouts.scratch.path().to_owned(),
            commits: self.sides.clone(),
        };
        Diff {
            folder: self.plan.repo.clone(),
            source,
        }
    }

    /// Lists the paths that differ between the two sides, from the top of the repository.
    pub fn changed_paths(&self) -> Result<Vec<String>, Error> {
        let Pair { before, after } = &self.sides;
        Ok(self
            .checkouts
            .scratch
            .repository()
            .changed_paths(before, after)?)
    }

    /// Returns how much longer the search may go on. Before it begins, there is no limit.
    pub fn time_left(&self) -> Duration {
        self.allowance.map_or(Duration::MAX, |time| {
            time.limit.saturating_sub(time.began.elapsed())
        })
    }

    /// Returns why the search must stop now, if it must: the user has interrupted, or its time is
    /// up.
    pub fn reason_to_stop(&self) -> Option<Stop> {
        if is_interrupted() {
            return Some(Stop::Interrupted);
        }
        let allowance = self.allowance.filter(|_| self.time_left().is_zero())?;
        Some(Stop::TimeLimit {
            seconds: allowance.limit.as_secs(),
        })
    }

    /// Tells the listener something that is worth keeping on the screen.
    pub fn note(&self, note: Note<'_>) {
        (self.listener)(Progress::Note(note));
    }

    /// Tells the listener of a warning ahead of the report.
    pub fn warn(&self, warning: &Warning) {
        (self.listener)(Progress::Warning(warning));
    }

    /// Tells the listener which step begins.
    pub fn step(&self, step: Step<'_>) {
        (self.listener)(Progress::Step(step));
    }
}
