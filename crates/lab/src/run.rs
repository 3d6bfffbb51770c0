//! `run` and `verify`, each as the list of its steps.

use hotdiff_engine::{Analysis, CompareSettings, Findings, Ranker};
use hotdiff_schema::{Bisection, Experiment, Note, Report, Step, Timing, Verdict, Warning};

use crate::lab::Lab;
use crate::record::Recordings;
use crate::{Error, Listener, Plan, Recorder};

/// Builds, times, records and ranks both sides, and verifies the suspects if the plan says so.
pub fn run(plan: &Plan, ranker: Ranker<'_>, listener: Listener<'_>) -> Result<Report, Error> {
    let recorder = plan.recorder.resolve()?;
    Lab::open(plan, listener)?.explain(recorder.as_ref(), ranker, Known::default())
}

/// Verifies the suspects of an earlier report. The plan has the revisions and the recipe.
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

    lab.resume("verify")?;
    let mut analysis = Analysis::reopen(report, &lab.diff(), ranker)?;
    if !lab.is_counted_in(report) {
        lab.build_sides()?;
        analysis.recount(lab.count_calls().as_ref());
    }

    // A recorder only helps to rank the changes of one commit, so the search can do without.
    let recorder = plan.recorder.resolve().unwrap_or_default();
    lab.prove(&analysis, recorder.as_ref())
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
    /// Measures and ranks the sides, unless an interrupted session has done that already. Then it
    /// verifies a regression, if the plan asks for that.
    pub fn explain(
        mut self,
        recorder: Option<&Recorder>,
        ranker: Ranker<'_>,
        known: Known,
    ) -> Result<Report, Error> {
        if self.plan.verify {
            self.resume("run")?;
        }
        let analysis = match &self.session.journal.report {
            Some(report) => Analysis::reopen(report, &self.diff(), ranker)?,
            None => self.analyse(recorder, ranker, known)?,
        };

        let unproven = analysis.report();
        if !self.plan.verify || unproven.verdict != Verdict::Regression {
            self.session.finish();
            return Ok(unproven);
        }

        // Reverts take long, and the user may prefer to mend these first.
        for warning in &unproven.warnings {
            self.note(Note::Warning(warning));
        }
        self.session.journal.report = Some(unproven);
        self.session.save()?;
        self.prove(&analysis, recorder)
    }

    /// Measures the sides, counts what they run if there is a regression, and ranks the changes.
    pub fn analyse<'r>(
        &mut self,
        recorder: Option<&Recorder>,
        ranker: Ranker<'r>,
        known: Known,
    ) -> Result<Analysis<'r>, Error> {
        let findings = self.measure(recorder, known)?;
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

    /// Builds, times and records both sides, and returns what that shows.
    fn measure(&mut self, recorder: Option<&Recorder>, known: Known) -> Result<Findings, Error> {
        self.build_sides()?;
        let timing = match known.timing {
            Some(timing) => timing,
            None => self.time_sides()?,
        };
        let reads_standard_input = self.checkouts.input.was_read();

        let missing = self.checkouts.missing_submodules.iter().cloned();
        let mut warnings: Vec<_> = missing
            .map(|path| Warning::EmptySubmodule { path })
            .collect();
        let runs = match self.record_sides(recorder, &timing)? {
            Recordings::Made(runs) => Some(runs),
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
            recipe: self.plan.recipe.clone(),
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

    /// Takes over the results of an interrupted session that was doing exactly the same.
    fn resume(&mut self, command: &str) -> Result<(), Error> {
        let Plan {
            repo,
            recipe,
            threshold,
            ..
        } = self.plan;
        let version = env!("CARGO_PKG_VERSION");
        let input_size = self.checkouts.input.size();
        let key = (
            version,
            command,
            repo,
            &self.sides,
            recipe,
            threshold,
            input_size,
        );

        if self.session.resume(format!("{key:?}"))? {
            self.note(Note::Resuming {
                results: self.session.journal.attempts.len(),
            });
        }
        Ok(())
    }
}
