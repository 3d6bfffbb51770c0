//! Lays a report out as a document.

use hotdiff_delta::{Basis, Pair, Verdict};
use hotdiff_profile::Unit;
use hotdiff_rank::{
    Confidence, Drill, Listing, ModuleCoverage, Named, Report, Suspect, Totals, Triage, Verified,
    amount, percent,
};

use crate::document::{Block, Span, Tone, code, paragraph, plain};
use crate::experiment;

/// Further suspects get one line each.
const MOST_IN_FULL: usize = 3;
const MOST_PATH_STEPS: usize = 6;
const MOST_NEIGHBOURS: usize = 8;

pub(crate) fn report(report: &Report) -> Vec<Block> {
    let mut blocks = vec![
        title(report),
        Block::Warnings(report.warnings.clone()),
        Block::Heading("Delta".to_owned()),
    ];
    blocks.extend(report.experiment.iter().flat_map(experiment::timing));
    if report.experiment.as_ref().is_none_or(|it| !it.profiles.before.is_empty()) {
        blocks.extend(delta(&report.delta));
    }
    if let Some(triage) = &report.triage {
        let in_full: Vec<_> = triage
            .suspects
            .iter()
            .enumerate()
            .take(MOST_IN_FULL)
            .filter(|(at, it)| {
                *at == 0 || it.confidence > Confidence::Low || it.evidence.share >= 0.02
            })
            .collect();
        blocks.push(Block::Heading("Suspects".to_owned()));
        blocks.extend(
            report
                .experiment
                .iter()
                .filter_map(|it| it.bisection.as_ref())
                .flat_map(experiment::bisection),
        );
        blocks.extend(suspects(report, triage, &in_full));
        blocks.push(Block::Heading("Hot-path mapping".to_owned()));
        blocks.extend(mapping(&in_full, report.delta.unit));
        blocks.push(Block::Heading("Verification".to_owned()));
        blocks.extend(verification(report, triage));
    }
    blocks.extend([Block::Heading("Noise note".to_owned()), paragraph(&report.noise.note)]);
    blocks.extend(unsymbolized(&report.modules));
    blocks.extend(
        report.function.iter().flat_map(|function| drill(function, report.delta.unit, true)),
    );
    blocks.push(Block::Summary(report.summary.clone()));
    blocks
}

pub(crate) fn listing(listing: &Listing, rows: usize) -> Vec<Block> {
    let top = &listing.top;
    let samples = top.samples.map(|count| format!(" in {count} samples")).unwrap_or_default();
    let heading = vec![
        Span::Strong(top.metric.clone(), Tone::Neutral),
        plain(format!(" {}{samples}", amount(top.total, top.unit))),
    ];
    let mut blocks = vec![Block::Title(heading), Block::Warnings(listing.warnings.clone())];
    if let Some(function) = &listing.function {
        blocks.extend(drill(function, top.unit, false));
        return blocks;
    }
    let cells = |value: f64| {
        [
            amount(value, top.unit),
            if top.total > 0.0 {
                format!("{:.1}%", 100.0 * value / top.total)
            } else {
                String::new()
            },
        ]
    };
    let table = top.functions.iter().take(rows).map(|it| {
        cells(it.own).into_iter().chain(cells(it.total)).chain([it.name.clone()]).collect()
    });
    blocks.push(Block::Table {
        header: vec!["self", "share", "total", "share", "function"],
        rows: table.collect(),
    });
    if let Some(more) = top.functions.len().checked_sub(rows).filter(|more| *more > 0) {
        blocks.push(paragraph(format!("{more} more; --limit shows them.")));
    }
    let others: Vec<_> =
        listing.metrics.iter().filter(|name| **name != top.metric).map(String::as_str).collect();
    blocks.extend(
        (!others.is_empty())
            .then(|| paragraph(format!("For --metric, it also has: {}.", others.join(", ")))),
    );
    blocks.extend(unsymbolized(&listing.modules));
    blocks
}

fn title(report: &Report) -> Block {
    let (word, tone) = match report.verdict {
        Verdict::Pass => ("PASS", Tone::Good),
        Verdict::Regression => ("REGRESSION", Tone::Bad),
        Verdict::Inconclusive => ("INCONCLUSIVE", Tone::Unsure),
    };
    Block::Title(
        [Span::Strong(word.to_owned(), tone)]
            .into_iter()
            .chain(report.workload.iter().map(|workload| plain(format!(": {workload}"))))
            .collect(),
    )
}

fn delta(totals: &Totals) -> Vec<Block> {
    let Totals { metric, unit, before, after, .. } = totals;
    let change = totals.change.map(|change| format!(": {}", percent(change))).unwrap_or_default();
    let interval = totals.interval.map_or_else(String::new, |it| {
        format!(
            " (95% interval {} to {}{})",
            percent(it.low),
            percent(it.high),
            if it.basis == Basis::Sampling { ", sampling only" } else { "" }
        )
    });
    let mut blocks = vec![paragraph(match totals.mode.as_str() {
        "share" => format!(
            "Shares of {metric} are compared, with the after side scaled to the before side's {}.",
            amount(*before, *unit)
        ),
        mode => {
            let per = mode.strip_prefix("per-").unwrap_or("run");
            format!(
                "{metric} per {per} went from {} to {}{change}{interval}.",
                amount(*before, *unit),
                amount(*after, *unit)
            )
        }
    })];
    if !totals.path.is_empty() {
        let names: Vec<_> = totals.path.iter().map(|step| step.name.clone()).collect();
        blocks.push(Block::Paragraph(
            [plain("Path: ")].into_iter().chain(steps(&names, " → ")).collect(),
        ));
    }
    blocks.extend(
        (!totals.grown.is_empty())
            .then(|| costs(&totals.grown, "in the function itself", *unit, true)),
    );
    blocks
}

fn suspects(report: &Report, triage: &Triage, in_full: &[(usize, &Suspect)]) -> Vec<Block> {
    let mut blocks = match (report.verdict, triage.explained) {
        (Verdict::Pass, _) => return vec![paragraph("None: there is no regression.")],
        (Verdict::Inconclusive, _) => {
            return vec![paragraph("None: the difference is within noise.")];
        }
        (_, None) => return vec![paragraph("None: the diff could not be read.")],
        (_, Some(true)) => Vec::new(),
        (_, Some(false)) if report.is_blind() => vec![paragraph(
            "The profiles do not show where the time went. Reverting finds the change without them.",
        )],
        (_, Some(false)) => vec![paragraph(
            "The diff does not account for this regression: none of its changes is tied to the functions that grew. Check that both sides ran the same input on the same machine, and that these are the revisions that were built.",
        )],
    };
    for (at, suspect) in triage.suspects.iter().enumerate() {
        let tone = match suspect.confidence {
            Confidence::High => Tone::Bad,
            Confidence::Medium => Tone::Unsure,
            Confidence::Low => Tone::Neutral,
        };
        let mut line = vec![
            plain(format!("{}. ", at + 1)),
            Span::Strong(suspect.confidence.name().to_owned(), tone),
            plain(" "),
            code(suspect.place.to_string()),
        ];
        line.extend(suspect.function.iter().flat_map(|name| [plain(" in "), code(name)]));
        line.extend(
            (suspect.locations.len() > 1).then(|| {
                plain(format!(", the most telling of {} places", suspect.locations.len()))
            }),
        );
        line.extend(
            suspect
                .verified
                .iter()
                .map(|verified| plain(format!(" ({})", experiment::outcome(verified)))),
        );
        blocks.push(Block::Entry(line));
        if in_full.iter().any(|(shown, _)| *shown == at) {
            blocks.extend([Block::Diff(suspect.quote.clone()), paragraph(&suspect.why)]);
            blocks.extend(
                suspect
                    .commit
                    .iter()
                    .map(|commit| Block::Paragraph(experiment::commit("From ", commit))),
            );
        }
    }
    if !triage.suspects.is_empty() {
        let method = triage.model.as_ref().map_or_else(
            || "evidence alone".to_owned(),
            |model| format!("evidence and the model {}", model.name),
        );
        blocks.push(Block::Entry(vec![plain(format!(
            "Ranked from {} change{} by {method}.",
            triage.changes,
            if triage.changes == 1 { "" } else { "s" }
        ))]));
    }
    blocks
}

fn mapping(suspects: &[(usize, &Suspect)], unit: Unit) -> Vec<Block> {
    let reaches = suspects
        .iter()
        .flat_map(|(at, suspect)| suspect.reaches.iter().map(move |reach| (at, reach)));
    let line = |(at, reach): (&usize, &hotdiff_rank::Reach)| {
        let cost = plain(format!(
            " ({} → {})",
            amount(reach.cost.before, unit),
            amount(reach.cost.after, unit)
        ));
        let joint = if reach.by_calls { " → " } else { ", used by " };
        Block::Entry(
            [plain(format!("Suspect {}: ", at + 1))]
                .into_iter()
                .chain(steps(&reach.through, joint))
                .chain([cost])
                .collect(),
        )
    };
    let lines: Vec<_> = reaches.map(line).collect();
    if lines.is_empty() {
        vec![paragraph("No suspect leads to a function that grew.")]
    } else {
        lines
    }
}

fn verification(report: &Report, triage: &Triage) -> Vec<Block> {
    let mut blocks = experiment::results(triage);
    let numbered = triage.suspects.iter().zip(1..);
    let accounted: f64 = triage
        .suspects
        .iter()
        .filter_map(|it| it.verified.as_ref())
        .map(Verified::accounts_for)
        .sum();
    let is_open = |suspect: &Suspect| accounted < Verified::MOST && suspect.verified.is_none();
    let steps: Vec<_> = numbered
        .filter(|(suspect, _)| is_open(suspect))
        .map(|(suspect, number)| Block::Command(format!("{}  # {number}", suspect.verify)))
        .collect();
    if report.verdict == Verdict::Regression
        && report.experiment.is_some()
        && triage.verification.is_none()
    {
        blocks.push(paragraph(
            "Run the same command with --verify, and hotdiff reverts and measures for you.",
        ));
    }
    if let Some(recheck) = triage.recheck.as_ref().filter(|_| !steps.is_empty()) {
        blocks.push(paragraph("On a checkout of the after side, revert one suspect:"));
        blocks.extend(steps);
        blocks.push(paragraph("Build it, and record it as REVERTED. A pass confirms the suspect, and the same regression rules it out:"));
        blocks.push(Block::Command(recheck.clone()));
    }
    if blocks.is_empty() { vec![paragraph("There is nothing to verify.")] } else { blocks }
}

/// Nothing, unless a module that matters lacks names.
fn unsymbolized(modules: &[ModuleCoverage]) -> Option<Block> {
    let notable = || modules.iter().filter(|module| module.share >= 0.01);
    let rows = notable().map(|it| {
        vec![
            format!("{:.0}%", it.share * 100.0),
            format!("{:.0}%", it.symbolized * 100.0),
            it.name.clone(),
        ]
    });
    notable().any(|module| module.symbolized < 0.95).then(|| Block::Table {
        header: vec!["samples", "symbolized", "module"],
        rows: rows.collect(),
    })
}

fn drill(function: &Drill, unit: Unit, has_sides: bool) -> Vec<Block> {
    let named = |name: &str, cost| Named { name: name.to_owned(), cost };
    let mut blocks = vec![
        Block::Heading(function.name.clone()),
        costs(&[named("self", function.own), named("total", function.total)], "", unit, has_sides),
    ];
    for (heading, neighbours) in [("called by", &function.callers), ("calls", &function.callees)] {
        blocks.extend((!neighbours.is_empty()).then(|| {
            costs(&neighbours[..neighbours.len().min(MOST_NEIGHBOURS)], heading, unit, has_sides)
        }));
    }
    let Some(file) = function.file.as_ref().filter(|_| !function.lines.is_empty()) else {
        blocks.push(paragraph("The profile has no lines for it."));
        return blocks;
    };
    let skipped = usize::from(!has_sides);
    let row = |line: &hotdiff_rank::AnnotatedLine| {
        let cell = |value: f64| if value == 0.0 { String::new() } else { amount(value, unit) };
        let (mark, number) = match line.number {
            Pair { before: None, after } => ("+", after),
            Pair { before, after: None } => ("-", before),
            Pair { after, .. } => ("", after),
        };
        let cells = [
            cell(line.cost.before),
            cell(line.cost.after),
            format!("{mark}{}", number.unwrap_or(0)),
            line.text.clone().unwrap_or_default(),
        ];
        cells[skipped..].to_vec()
    };
    let header = if has_sides {
        vec!["before", "after", "line", "source"]
    } else {
        vec!["total", "line", "source"]
    };
    let has_source = function.lines.iter().any(|line| line.text.is_some());
    blocks.push(Block::Entry(vec![
        code(file),
        plain(if has_source { "" } else { " (run this in the source's folder to see its text)" }),
    ]));
    blocks.push(Block::Table { header, rows: function.lines.iter().map(row).collect() });
    blocks
}

fn costs(functions: &[Named], heading: &'static str, unit: Unit, has_sides: bool) -> Block {
    let row = |Named { name, cost }: &Named| {
        let growth = format!(
            "{}{}",
            if cost.growth() > 0.0 { "+" } else { "" },
            amount(cost.growth(), unit)
        );
        if has_sides {
            vec![amount(cost.before, unit), amount(cost.after, unit), growth, name.clone()]
        } else {
            vec![amount(cost.after, unit), name.clone()]
        }
    };
    let header =
        if has_sides { vec!["before", "after", "change", heading] } else { vec!["cost", heading] };
    Block::Table { header, rows: functions.iter().map(row).collect() }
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
    shown.into_iter().flat_map(|step| [plain(joint), step]).skip(1).collect()
}
