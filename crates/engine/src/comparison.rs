//! Temporary.
use hotdiff_delta::Delta;
use hotdiff_report::wording::{self, explain_doubts};
use hotdiff_schema::*;
/// Temporary.
pub fn compare(delta: &Delta, judgement: Judgement, doubts: Vec<Doubt>) -> Report {
    let verdict = Verdict::decide(&[judgement.measurement()], &doubts);
    let found = hotdiff_delta::compare(delta, &judgement, verdict);
    let mut report = Report {
        schema: SCHEMA,
        verdict,
        summary: String::new(),
        workload: None,
        warnings: Vec::new(),
        doubts,
        delta: found.totals,
        triage: None,
        experiment: None,
        modules: found.modules,
        function: None,
        provenance: None,
        tree: None,
        functions: found.functions,
        noise: Noise {
            note: String::new(),
            judgement,
        },
    };
    conclude(&mut report);
    report
}
/// Lets timed runs decide the verdict: there are more of them, and they see waiting too. The
/// profiles add only what a clock cannot see.
pub fn add_experiment(report: &mut Report, experiment: Experiment) {
    let Judgement {
        reason,
        shape,
        shape_threshold,
        threshold,
        ..
    } = report.noise.judgement;
    let timing = &experiment.timing;
    let has_equal_times = [&timing.wall, &timing.cpu]
        .iter()
        .any(|it| it.change.abs() <= threshold)
        && timing.verdict == Verdict::Pass;

    report
        .doubts
        .retain(|doubt| matches!(doubt, Doubt::Harness { .. }));
    report.doubts.extend(timing.doubts.iter().cloned());
    let is_reshaped = shape > shape_threshold.max(threshold)
        && !matches!(reason, Reason::TooFewSamples | Reason::CouldBeStalls);
    if has_equal_times && is_reshaped {
        report.doubts.push(Doubt::ShapeMoved);
    }
    report.experiment = Some(experiment);
    conclude(report);
}

/// Weighs one more doubt.
pub fn add_doubt(report: &mut Report, doubt: Doubt) {
    report.doubts.push(doubt);
    conclude(report);
}

/// Sets the verdict, the noise note and the summary from the figures and the doubts.
fn conclude(report: &mut Report) {
    let judgement = &report.noise.judgement;
    let (measurements, mut note) = match &report.experiment {
        None => (
            vec![judgement.measurement()],
            wording::noise_note(judgement, report.delta.unit),
        ),
        Some(Experiment { timing, .. }) => {
            // Where the clock nearly shows a regression, a change of shape settles it.
            let is_borne_out = timing.cpu.verdict.is_none()
                && timing.cpu.change > judgement.threshold
                && timing.cpu.interval[0] > 0.0
                && judgement.reason == Reason::ShapeMoved;
            let cpu = if is_borne_out {
                Measurement::Worse
            } else {
                timing.cpu.measurement()
            };
            (
                vec![timing.wall.measurement(), cpu],
                wording::timing_note(timing, judgement),
            )
        }
    };

    report.verdict = Verdict::decide(&measurements, &report.doubts);
    if report.verdict == Verdict::Inconclusive {
        note += &explain_doubts(&report.doubts);
    }
    report.noise.note = note;
    report.summary = wording::summary(report);
}
