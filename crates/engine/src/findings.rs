//! What the measurements of two sides show, before any diff is looked at.

use std::path::PathBuf;

use hotdiff_delta::{Comparison, Delta, Mismatch, Normalization};
use hotdiff_report::wording::{self, Figures};
use hotdiff_schema::{
    Coverage, Doubt, Drill, Experiment, Judgement, Mode, Noise, Pair, Provenance, Reason, Report,
    SCHEMA, Side, Step, Timed, Timing, Totals, Tree, Triage, Verdict, Warning,
};

use crate::load::load_sides;
use crate::quality::{self, Trust};
use crate::{CompareSettings, Error, Run, provenance, shell_commands, verdict};

/// All of a report except its suspects and its sentences, and the call trees behind that.
pub struct Findings {
    /// This is `None` if the runs were only timed, or if a saved report's recordings are gone.
    pub(crate) delta: Option<Delta>,
    pub(crate) verdict: Verdict,
    pub(crate) doubts: Vec<Doubt>,
    pub(crate) judgement: Judgement,
    pub(crate) comparison: Comparison,
    pub(crate) experiment: Option<Experiment>,
    /// Which of the diff's changes ran, if that was counted.
    pub(crate) coverage: Option<Coverage>,
    /// How far the profiles can be relied on to blame a change.
    pub(crate) trust: Trust,
    /// The commit that each side's profiles say they were recorded at.
    pub(crate) revisions: Pair<Option<String>>,
    /// The command that compares a recording of a reverted build with the before side.
    pub(crate) recheck: Option<String>,
    pub(crate) workload: Option<String>,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) provenance: Option<Provenance>,
    /// The function that the user asked to see in detail.
    pub(crate) function: Option<Drill>,
    tree: Option<Tree>,
}

impl Findings {
    /// Judges an experiment by its timed runs, since there are more of those than recordings and
    /// they see waiting too. The recorded `runs`, if there are any, show where the time went.
    pub fn of_experiment(
        mut experiment: Experiment,
        runs: Option<&Pair<Vec<Run>>>,
        settings: &CompareSettings,
        warnings: Vec<Warning>,
    ) -> Result<Self, Error> {
        let mut findings = match runs {
            Some(runs) => Self::of_recordings(runs, &experiment.timing, settings)?,
            None => Self::of_timing_alone(experiment.timing.lead(), settings),
        };
        findings.warnings.extend(warnings);
        // The recordings of a benchmark have been scaled to one of its operations.
        if runs.is_some() && experiment.timing.lead_key().starts_with(Timing::BENCHMARK) {
            findings.comparison.totals.mode = Mode::PerOperation;
        }
        if experiment.has_other_input {
            findings.trust = Trust::NONE;
            findings.warnings.push(Warning::OtherInput);
        }

        let timing = &experiment.timing;
        let measurements = verdict::measurements(timing, &findings.judgement);
        let mut doubts = verdict::doubts(timing, &findings.judgement, &findings.doubts);
        // The two ends of a bisection do differ, so finding no slow commit is no pass.
        if Verdict::decide(&measurements, &doubts) != Verdict::Regression
            && let Some(bisection) = experiment.bisection.take()
        {
            doubts.push(Doubt::NoSlowCommit);
            findings.warnings.push(Warning::BisectionEnded {
                commit: bisection.first_slow.hash,
            });
        }

        let verdict = Verdict::decide(&measurements, &doubts);
        Ok(Self {
            verdict,
            doubts,
            experiment: Some(experiment),
            ..findings
        })
    }

    /// Tells whether they show a regression.
    pub fn is_regression(&self) -> bool {
        self.verdict == Verdict::Regression
    }

    /// Reads the profiles that the settings name, and compares them.
    pub(crate) fn of_files(settings: &CompareSettings) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let runs = load_sides(&settings.runs, &settings.reading, &mut warnings)?;

        let findings = Self::of_runs(&runs, settings)?;
        Ok(Self {
            warnings: [warnings, findings.warnings].concat(),
            ..findings
        })
    }

    /// Compares two sides' profiles, and judges them.
    pub(crate) fn of_runs(
        runs: &Pair<Vec<Run>>,
        settings: &CompareSettings,
    ) -> Result<Self, Error> {
        settings.reading.steps.begin(Step::Comparing);
        let normalization = settings
            .normalization
            .unwrap_or_else(|| quality::normalization(runs));
        let (delta, warnings) = rayon::join(
            || join_runs(runs, normalization),
            || quality::warnings_of_sides(runs, settings),
        );
        let delta = delta?;

        let ((judgement, doubts, verdict, comparison), tree) = rayon::join(
            || {
                let judgement = delta.judge(settings.threshold);
                let doubts = quality::doubts(runs, &judgement, settings);
                let verdict = Verdict::decide(&[judgement.measurement()], &doubts);
                let comparison = hotdiff_delta::compare(&delta, &judgement, verdict);
                (judgement, doubts, verdict, comparison)
            },
            || delta.report_tree(settings.reading.tree),
        );

        Ok(Self {
            delta: Some(delta),
            verdict,
            doubts,
            judgement,
            comparison,
            experiment: None,
            coverage: None,
            trust: Trust::of(runs, settings),
            revisions: runs.map(|runs| {
                runs.iter()
                    .find_map(|run| run.profile.capture.revision.clone())
            }),
            recheck: Some(shell_commands::recheck(
                "compare",
                settings,
                &settings.flags(),
            )),
            workload: settings.workload.clone(),
            warnings,
            provenance: Some(Provenance::new(
                settings.flags(),
                provenance::of_sides(runs),
            )),
            function: None,
            tree,
        })
    }

    /// Compares an experiment's recordings. A busy machine can make their totals disagree with the
    /// timed runs. If those show a regression and the shape has clearly changed, the after side is
    /// scaled to the timed growth, so that the shape can still say where that went.
    fn of_recordings(
        runs: &Pair<Vec<Run>>,
        timing: &Timing,
        settings: &CompareSettings,
    ) -> Result<Self, Error> {
        let recorded = Self::of_runs(runs, settings)?;
        let Some(scale) = verdict::scale_to_timing(timing, &recorded.judgement, recorded.verdict)
        else {
            return Ok(recorded);
        };

        let normalization = Some(Normalization::PerOperation(Pair {
            before: 1.0,
            after: 1.0 / scale,
        }));
        let mut scaled = Self::of_runs(
            runs,
            &CompareSettings {
                normalization,
                ..settings.clone()
            },
        )?;
        scaled.comparison.totals.mode = Mode::Total;
        scaled.comparison.totals.interval = None;
        Ok(Self {
            delta: scaled.delta,
            judgement: scaled.judgement,
            comparison: scaled.comparison,
            tree: scaled.tree,
            ..recorded
        })
    }

    /// Takes the findings of a saved report as they are. If its `recordings` are still there, they
    /// are loaded too, so that the suspects can be ranked again.
    pub(crate) fn of_saved(
        report: &Report,
        recordings: Option<&Pair<Vec<PathBuf>>>,
    ) -> Result<Self, Error> {
        let mut delta = None;
        let mut trust = Trust::default();
        if let Some(paths) = recordings {
            let settings = CompareSettings::new(paths.clone());
            let runs = load_sides(paths, &settings.reading, &mut Vec::new())?;
            // The report's totals may have been scaled to its timed runs.
            let raw = join_runs(&runs, Normalization::Total)?.totals();
            let divisors = Pair {
                before: raw.before / report.delta.before,
                after: raw.after / report.delta.after,
            };
            delta = Some(join_runs(&runs, Normalization::PerOperation(divisors))?);
            trust = Trust::of(&runs, &settings);
        }

        let report = report.clone();
        if report
            .experiment
            .as_ref()
            .is_some_and(|runs| runs.has_other_input)
        {
            trust = Trust::NONE;
        }
        Ok(Self {
            delta,
            verdict: report.verdict,
            doubts: report.doubts,
            judgement: report.noise.judgement,
            comparison: Comparison {
                totals: report.delta,
                functions: report.functions,
                modules: report.modules,
            },
            experiment: report.experiment,
            coverage: report
                .triage
                .as_ref()
                .and_then(|triage| triage.coverage.clone()),
            trust,
            revisions: Pair::default(),
            recheck: report.triage.and_then(|triage| triage.recheck),
            workload: report.workload,
            warnings: report.warnings.into_iter().map(Warning::Saved).collect(),
            provenance: report.provenance,
            function: report.function,
            tree: report.tree,
        })
    }

    /// Builds the report. This is the only place that does, and nothing changes one afterwards.
    pub(crate) fn report(&self, triage: Option<Triage>) -> Report {
        Report {
            schema: SCHEMA,
            verdict: self.verdict,
            summary: wording::summary(self.figures(), triage.as_ref()),
            workload: self.workload.clone(),
            warnings: wording::warnings(&self.warnings),
            doubts: self.doubts.clone(),
            delta: self.comparison.totals.clone(),
            triage,
            noise: Noise {
                note: wording::noise_note(self.figures()),
                judgement: self.judgement.clone(),
            },
            experiment: self.experiment.clone(),
            modules: self.comparison.modules.clone(),
            function: self.function.clone(),
            provenance: self.provenance.clone(),
            functions: self.comparison.functions.clone(),
            tree: self.tree.clone(),
        }
    }

    /// Returns the figures that the summary and the noise note are worded from.
    pub(crate) fn figures(&self) -> Figures<'_> {
        Figures {
            verdict: self.verdict,
            doubts: &self.doubts,
            totals: &self.comparison.totals,
            judgement: &self.judgement,
            experiment: self.experiment.as_ref(),
        }
    }

    /// Returns the call trees if they show a regression, which is when they can blame a change.
    pub(crate) fn regressed_delta(&self) -> Option<&Delta> {
        let totals = &self.comparison.totals;
        let is_blind = self
            .experiment
            .as_ref()
            .is_some_and(|runs| runs.is_blind(totals));
        self.delta
            .as_ref()
            .filter(|_| self.verdict == Verdict::Regression && !is_blind)
    }

    /// Stands in for the profiles of runs that were only timed. The totals are the metric's, and
    /// there are no samples and no functions.
    fn of_timing_alone(metric: &Timed, settings: &CompareSettings) -> Self {
        let Pair { before, after } = metric.means();
        let change = (before > 0.0).then(|| (after - before) / before);
        let totals = Totals {
            metric: metric.label.clone(),
            unit: metric.unit,
            mode: Mode::Total,
            before,
            after,
            change,
            interval: None,
            path: Vec::new(),
            grown: Vec::new(),
        };
        let judgement = Judgement {
            reason: Reason::TooFewSamples,
            threshold: settings.threshold,
            change,
            interval: None,
            shape: 0.0,
            shape_threshold: 0.0,
            drift: 1.0,
            runs: metric.runs.clone(),
            samples: Pair::default(),
        };

        Self {
            delta: None,
            verdict: Verdict::Inconclusive,
            doubts: Vec::new(),
            judgement,
            comparison: Comparison {
                totals,
                functions: Vec::new(),
                modules: Vec::new(),
            },
            experiment: None,
            coverage: None,
            trust: Trust::default(),
            revisions: Pair::default(),
            recheck: None,
            workload: settings.workload.clone(),
            warnings: Vec::new(),
            provenance: Some(Provenance::new(settings.flags(), Vec::new())),
            function: None,
            tree: None,
        }
    }
}

/// Puts all runs on one call tree. If they cannot be compared, the error names the file at fault.
fn join_runs(runs: &Pair<Vec<Run>>, normalization: Normalization) -> Result<Delta, Error> {
    let inputs: Pair<Vec<_>> = runs.map(|runs| runs.iter().map(Run::input).collect());
    Delta::new(inputs.map(Vec::as_slice), normalization).map_err(|cause| {
        let path = match cause {
            Mismatch::OtherMetric {
                run: (side, position),
                ..
            }
            | Mismatch::NoDuration {
                run: (side, position),
            } => runs[side][position].path.clone(),
            Mismatch::NoRuns(side) => PathBuf::from(Side::name(side)),
        };
        Error::Mismatch {
            path,
            cause: cause.into(),
        }
    })
}
