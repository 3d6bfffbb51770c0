//! Lays a report out as a document. A page has room for figures, which other formats leave out.

mod alert;
mod experiment;
mod functions;
mod provenance;
mod review;
mod stored;
mod suspects;

use hotdiff_schema::{Basis, Mode, Pair, Report, Totals, Verdict, amount, percent};

pub(crate) use self::alert::alert;
pub(crate) use self::functions::listing;
use self::functions::{costs, drill, unsymbolized};
pub(crate) use self::review::review;
pub(crate) use self::stored::{baselines, inventory};
use crate::document::{Block, Figure, Span, Tone, code, paragraph, plain};

const MOST_PATH_STEPS: usize = 6;

pub(crate) fn report(report: &Report, is_page: bool) -> Vec<Block> {
    let summary = || Block::Summary(report.summary.clone());
    let mut blocks = vec![title(report.verdict, report.workload.as_deref(), is_page)];
    if is_page {
        match report.triage.as_ref().and_then(suspects::lead) {
            Some(lead) => blocks.extend(headline(report).into_iter().chain([lead])),
            None => blocks.push(summary()),
        }
    }
    blocks.push(Block::Warnings(report.warnings.clone()));
    blocks.extend(parts(report, is_page));
    blocks.extend(
        report
            .provenance
            .iter()
            .map(|it| provenance::layout(it, report.triage.as_ref())),
    );
    blocks.extend((!is_page).then(summary));
    blocks
}

fn parts(report: &Report, is_page: bool) -> Vec<Block> {
    let has_profiles = report
        .experiment
        .as_ref()
        .is_none_or(|it| !it.profiles.before.is_empty());
    let mut blocks = vec![Block::Heading("Delta".to_owned())];
    blocks.extend(report.experiment.iter().flat_map(experiment::timing));
    if has_profiles {
        blocks.extend(delta(&report.delta, report.experiment.is_some()));
        blocks.extend(
            report
                .tree
                .iter()
                .filter(|it| it.is_sound())
                .map(|_| Block::Figure(Figure::Flame)),
        );
    }
    blocks.extend(
        report
            .triage
            .iter()
            .flat_map(|triage| suspects::parts(report, triage, is_page)),
    );
    blocks.extend([
        Block::Heading("Noise note".to_owned()),
        paragraph(&report.noise.note),
    ]);
    blocks.extend(runs(report).into_iter().map(Block::Figure));
    blocks.extend(unsymbolized(&report.modules));
    blocks.extend(
        report
            .function
            .iter()
            .flat_map(|it| drill(it, report.delta.unit, true)),
    );
    if is_page && has_profiles {
        blocks.extend([
            Block::Heading("Functions".to_owned()),
            Block::Figure(Figure::Functions),
        ]);
    }
    blocks
}

fn title(verdict: Verdict, subject: Option<&str>, is_page: bool) -> Block {
    let (word, tone) = match verdict {
        Verdict::Pass => ("PASS", Tone::Good),
        Verdict::Regression => ("REGRESSION", Tone::Bad),
        Verdict::Inconclusive => ("INCONCLUSIVE", Tone::Unsure),
    };
    let subject = subject.map(|text| plain(format!("{} {text}", if is_page { "" } else { ":" })));
    Block::Title(
        [Span::Strong(word.to_owned(), tone)]
            .into_iter()
            .chain(subject)
            .collect(),
    )
}

/// Gives the large figure at the top of a page. Shares have no such figure.
fn headline(report: &Report) -> Option<Block> {
    let totals = &report.delta;
    let (name, change, cost, unit) = match &report.experiment {
        Some(experiment) => {
            let lead = experiment.timing.lead();
            (&lead.label, lead.change, lead.means(), lead.unit)
        }
        None if totals.mode == Mode::Share => return None,
        None => {
            let cost = Pair {
                before: totals.before,
                after: totals.after,
            };
            (&totals.metric, totals.change?, cost, totals.unit)
        }
    };

    let caption = format!("{name}, {}", crate::wording::from_to(cost, unit));
    Some(Block::Figure(Figure::Headline(percent(change), caption)))
}

/// Gives a plot of the single runs for each metric that the verdict rests on.
fn runs(report: &Report) -> Vec<Figure> {
    let Some(experiment) = &report.experiment else {
        let title = format!("Total {}", report.delta.metric);
        return vec![Figure::Runs(
            title,
            report.noise.judgement.runs.clone(),
            report.delta.unit,
        )];
    };

    let plots = experiment.timing.metrics.values().map(|metric| {
        Figure::Runs(
            experiment::capitalized(&metric.label),
            metric.runs.clone(),
            metric.unit,
        )
    });
    plots.collect()
}

/// Says how the profiles' total changed, and where. After the figures of timed runs, it says that
/// this one has another source.
fn delta(totals: &Totals, follows_timing: bool) -> Vec<Block> {
    let Totals {
        metric,
        unit,
        before,
        after,
        ..
    } = totals;
    let change = totals
        .change
        .map(|change| format!(": {}", percent(change)))
        .unwrap_or_default();
    let interval = totals.interval.map_or_else(String::new, |it| {
        format!(
            " (95% interval {} to {}{})",
            percent(it.low),
            percent(it.high),
            if it.basis == Basis::Sampling {
                ", sampling only"
            } else {
                ""
            }
        )
    });
    let mut blocks = vec![paragraph(match totals.mode {
        Mode::Share => format!(
            "Shares of {metric} are compared, with the after side scaled to the before side's {}.",
            amount(*before, *unit)
        ),
        mode => {
            let per = match mode {
                Mode::PerSecond => "second",
                Mode::PerOperation => "operation",
                Mode::Total | Mode::Share => "run",
            };
            let source = if follows_timing {
                "In the profiles, "
            } else {
                ""
            };
            format!(
                "{source}{metric} per {per} went from {} to {}{change}{interval}.",
                amount(*before, *unit),
                amount(*after, *unit)
            )
        }
    })];
    if !totals.path.is_empty() {
        let names: Vec<_> = totals.path.iter().map(|step| step.name.clone()).collect();
        blocks.push(Block::Paragraph(
            [plain("Path: ")]
                .into_iter()
                .chain(steps(&names, " → "))
                .collect(),
        ));
    }
    blocks.extend((!totals.grown.is_empty()).then(|| {
        costs(
            &totals.grown,
            "own cost, with inlined library code",
            *unit,
            true,
        )
    }));
    blocks
}

/// A long path loses its middle.
fn steps(names: &[String], joint: &str) -> Vec<Span> {
    let shown: Vec<Span> = match names.len().checked_sub(MOST_PATH_STEPS) {
        Some(excess @ 1..) => [code(&names[0]), plain("…")]
            .into_iter()
            .chain(names[excess + 2..].iter().map(code))
            .collect(),
        _ => names.iter().map(code).collect(),
    };
    shown
        .into_iter()
        .flat_map(|step| [plain(joint), step])
        .skip(1)
        .collect()
}
