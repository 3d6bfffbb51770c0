//! `run` and `verify`, each as the list of its steps.
//!
//! The sides are the two commits that are compared, `before` and `after`. The suspects are the
//! changes between them that are likeliest to have made the program slow, and verifying a suspect
//! means reverting it and timing the program again. That takes long, so each finding is saved in
//! the session's journal, from which the same command can go on after an interruption.

use hotdiff_engine::{Analysis, CompareSettings, Findings, Ranker};
use hotdiff_schema::{Bisection, Experiment, Note, Report, Step, Timing, Verdict, Warning};

use crate::lab::Lab;
use crate::record::Recordings;
use crate::{Error, Listener, Plan};

/// Builds, times, records and ranks both sides, and verifies the suspects if the plan says so.
pub fn run(plan: &Plan, ranker: Ranker<'_>, listener: Listener<'_>) -> Result<Report, Error> {
    plan.recorder.check()?;
    Lab::open(plan, listener)?.explain(ranker, Known::default())
}

/// Verifies the suspects of an earlier report, and returns a report with what the reverts showed.
/// The plan has the revisions, and the recipe by which they are built and run. It fails if the
/// report has no regression or no diff, or if its workload read standard input and none is given.
pub fn verify(
    report: &Report,
    plan: &Plan,
    ranker: Ranker<'_>,
    listener: Listener<'_>,
) -> Result<Report, Error> {
    if !report.can_be_verified() {
        return Err(Error::NothingToVerify);
    }

    let mut lab = Lab::open(plan, listener)?;
    let needs_input = report
        .experiment
        .as_ref()
        .is_some_and(|earlier| earlier.reads_standard_input);
    if needs_input && lab.checkouts.input.size() == 0 {
        return Err(Error::InputNeeded);
    }

    // If the same `hotdiff verify` was interrupted earlier, its reverts need not be made again.
    lab.resume("verify")?;
    let mut analysis = Analysis::reopen(report, &lab.diff(), ranker)?;
    // The search sets aside changes whose functions were never called. Counts from other commits or
    // commands could hide the cause, so calls are counted unless the report has them for these.
    if !lab.is_counted_in(report) {
        lab.build_sides()?;
        analysis.recount(lab.count_calls().as_ref());
    }
    lab.prove(&analysis)
}

/// What has been found out about the sides before they are explained.
#[derive(Default)]
pub(crate) struct Known {
    /// Their timed runs, which then need not be repeated.
    pub timing: Option<Timing>,
    /// The bisection that chose them.
    pub bisection: Option<Bisection>,
}

impl Lab<'_> {
    /// Measures the sides and ranks their changes, unless an interrupted session has done that
    /// already. Then it verifies a regression, if the plan asks for that, and returns the report.
    pub fn explain(mut self, ranker: Ranker<'_>, known: Known) -> Result<Report, Error> {
        // Only a run that verifies saves its report, so no other has anything to resume.
        if self.plan.verify {
            self.resume("run")?;
        }
        let analysis = match &self.session.journal.report {
            Some(report) => Analysis::reopen(report, &self.diff(), ranker)?,
            None => self.analyse(ranker, known)?,
        };

        let unproven = analysis.report();
        if !self.plan.verify || unproven.verdict != Verdict::Regression {
            self.session.finish();
            return Ok(unproven);
        }

        // Reverts take long, so the warnings are shown now.
        for warning in &unproven.warnings {
            self.warn(&Warning::Saved(warning.clone()));
        }
        self.session.journal.report = Some(unproven);
        self.session.save()?;
        self.prove(&analysis)
    }

    /// Measures the sides, and ranks the changes. If there is a regression, it also counts the
    /// calls of functions, which show the changes that never ran. That takes further runs, which
    /// are not worth making otherwise.
    pub fn analyse<'r>(&mut self, ranker: Ranker<'r>, known: Known) -> Result<Analysis<'r>, Error> {
        let findings = self.measure(known)?;
        let counts = if findings.is_regression() {
            self.count_calls()
        } else {
            None
        };

        self.step(Step::Ranking);
        Ok(Analysis::new(
            findings,
            counts.as_ref(),
            &self.diff(),
            ranker,
        )?)
    }

    /// Builds both sides, times them unless their timing is `known`, and records their profiles.
    /// Returns the comparison of the two. Recordings that cannot be used and submodules that are
    /// missing only give warnings, since the timing stands without them.
    fn measure(&mut self, known: Known) -> Result<Findings, Error> {
        self.build_sides()?;
        self.warn_of_recorder();
        let timing = match known.timing {
            Some(timing) => timing,
            None => self.time_sides()?,
        };
        let reads_standard_input = self.checkouts.input.was_read();
        self.focus_on_lead(&timing);

        let missing = self.checkouts.missing_submodules.iter().cloned();
        let mut warnings: Vec<_> = missing
            .map(|path| Warning::EmptySubmodule { path })
            .collect();
        if self.lacks_counter {
            warnings.push(Warning::NoInstructionCounter);
        }
        let runs = match self.record_sides(&timing)? {
            Recordings::Made { runs, advice } => {
                warnings.extend(advice);
                Some(runs)
            }
            Recordings::Unusable(warning) => {
                warnings.push(warning);
                None
            }
            Recordings::NotWanted => None,
        };
        let paths = runs
            .as_ref()
            .map(hotdiff_engine::paths_of)
            .unwrap_or_default();

        let experiment = Experiment {
            recipe: self.checkouts.recipe.clone(),
            built: self.sides.clone(),
            kept_in: self.session.path.clone(),
            profiles: paths.clone(),
            timing,
            reads_standard_input,
            has_other_input: self.has_other_input(),
            bisection: known.bisection,
        };
        let mut settings = CompareSettings::new(paths);
        settings.threshold = self.plan.threshold;
        settings.workload.clone_from(&self.plan.workload);
        settings.reading.tree = self.plan.tree;
        Ok(Findings::of_experiment(
            experiment,
            runs.as_ref(),
            &settings,
            warnings,
        )?)
    }

    /// Takes over the journal of an interrupted session of the same `command`, and tells the user
    /// if there was one. The key holds what the saved measurements depend on, so that those of
    /// another experiment are not reused.
    fn resume(&mut self, command: &str) -> Result<(), Error> {
        let Plan {
            repo,
            recipe,
            threshold,
            ..
        } = self.plan;
        let version = env!("CARGO_PKG_VERSION");
        let input = self.checkouts.input.checksum()?;
        let key = (
            version,
            command,
            repo,
            &self.sides,
            recipe,
            threshold,
            input,
        );

        if self.session.resume(format!("{key:?}"))? {
            self.note(Note::Resuming {
                results: self.session.journal.attempts.len(),
            });
        }
        Ok(())
    }
}
