//! Lays out a review: the decision, what regressed, the root cause and the objectives.

use hotdiff_schema::{
    Action, Cause, Direction, Method, MetricChange, MetricOutcome, ObjectiveResult, Review,
    SPAN_TIME, Triage, Verdict, amount, percent,
};

use super::functions::costs;
use super::{provenance, steps, suspects, title};
use crate::document::{Block, Figure, Span, Tone, code, paragraph, plain};
use crate::wording::review::figure;

/// Off a page, the metrics beyond these are counted.
const MOST_METRICS: usize = 20;
const MOST_ON_PAGE: usize = 2000;
const MOST_ERRORS: usize = 10;

pub(crate) fn review(review: &Review, is_page: bool) -> Vec<Block> {
    let (word, tone) = match review.decision.action {
        Action::Block => ("Block", Tone::Bad),
        Action::Accept => ("Accept", Tone::Good),
        Action::Investigate => ("Investigate", Tone::Unsure),
    };
    let decision = vec![
        Span::Strong(word.to_owned(), tone),
        plain(format!(" because {}", review.decision.reason)),
    ];
    let mut blocks = vec![
        title(review.verdict, review.workload.as_deref(), is_page),
        Block::Paragraph(decision),
    ];
    blocks.extend(suspects::lead(&review.triage).filter(|_| is_page));
    blocks.push(Block::Warnings(review.warnings.clone()));
    if !review.failures.is_empty() {
        let rows = review
            .failures
            .iter()
            .map(|it| vec![it.name.clone(), it.text.clone()]);
        blocks.push(Block::Heading("What failed".to_owned()));
        blocks.push(Block::Table {
            header: vec!["name", "message"],
            rows: rows.collect(),
        });
    }
    if !review.metrics.is_empty() {
        let heading = if review.has_regressed() {
            "What regressed"
        } else {
            "Metrics"
        };
        blocks.push(Block::Heading(heading.to_owned()));
        blocks.extend(metrics(
            &review.metrics,
            if is_page { MOST_ON_PAGE } else { MOST_METRICS },
        ));
    }
    if !review.objectives.is_empty() {
        blocks.extend([
            Block::Heading("Objectives".to_owned()),
            objectives(&review.objectives),
        ]);
    }
    blocks.extend(explanation(review, &review.triage, is_page));
    blocks.extend([
        Block::Heading("Noise note".to_owned()),
        paragraph(&review.noise_note),
    ]);
    if review.verdict != Verdict::Pass && !review.missing.is_empty() {
        blocks.push(Block::Heading("Missing inputs".to_owned()));
        blocks.extend(review.missing.iter().map(paragraph));
    }
    if is_page && review.comparison.is_some() {
        blocks.extend([
            Block::Heading("Functions".to_owned()),
            Block::Figure(Figure::Functions),
        ]);
    }
    blocks.push(provenance::layout(&review.provenance, Some(&review.triage)));
    blocks.extend((!is_page).then(|| Block::Summary(review.summary.clone())));
    blocks
}

/// The root cause, the new errors and the suspects, as far as they are known.
pub(super) fn explanation(review: &Review, triage: &Triage, is_page: bool) -> Vec<Block> {
    let mut blocks: Vec<_> = review
        .cause
        .iter()
        .flat_map(cause)
        .chain(basis_of_span_times(review))
        .chain(review.method.iter().flat_map(method))
        .collect();
    if blocks.is_empty() && review.has_regressed() {
        blocks.push(paragraph(
            "Unknown: no trace or profile shows where the time went.",
        ));
    }
    let has_tree = review
        .comparison
        .as_ref()
        .and_then(|it| it.tree.as_ref())
        .is_some_and(|it| it.is_sound());
    let heading = if blocks.is_empty() {
        "Profiles"
    } else {
        "Root cause"
    };
    blocks.extend((is_page && has_tree).then_some(Block::Figure(Figure::Flame)));
    if !blocks.is_empty() {
        blocks.insert(0, Block::Heading(heading.to_owned()));
    }
    if let Some(errors) = &review.new_errors {
        blocks.push(Block::Heading("New errors".to_owned()));
        let rows = errors
            .iter()
            .take(MOST_ERRORS)
            .map(|it| vec![it.count.to_string(), it.text.clone()]);
        blocks.push(match errors.len() {
            0 => paragraph("None."),
            _ => Block::Table {
                header: vec!["times", "error"],
                rows: rows.collect(),
            },
        });
        blocks.extend(more(errors.len(), MOST_ERRORS));
    }
    if let Some(report) = review
        .comparison
        .as_ref()
        .filter(|_| triage.explained.is_some())
    {
        blocks.extend(suspects::parts(report, triage, is_page));
    }
    blocks
}

pub(super) fn more(count: usize, shown: usize) -> Option<Block> {
    (count > shown).then(|| paragraph(format!("The JSON has {} more.", count - shown)))
}

pub(super) fn interval(metric: &MetricChange) -> String {
    metric
        .interval
        .map(|[low, high]| format!("{} to {}", percent(low), percent(high)))
        .unwrap_or_default()
}

fn metrics(all: &[MetricChange], most: usize) -> Vec<Block> {
    let row = |it: &MetricChange| {
        let outcome = match it.outcome {
            MetricOutcome::Regression => "WORSE",
            MetricOutcome::Inconclusive => "unsure",
            MetricOutcome::Improvement => "better",
            MetricOutcome::Unchanged => "same",
        };
        let direction = if it.better == Direction::Higher {
            " (higher is better)"
        } else {
            ""
        };
        let change = it.change.map(percent).unwrap_or_default();
        vec![
            figure(it.before, &it.unit),
            figure(it.after, &it.unit),
            change,
            interval(it),
            outcome.to_owned(),
            it.title() + direction,
        ]
    };
    let header = vec![
        "before",
        "after",
        "change",
        "95% interval",
        "outcome",
        "metric",
    ];

    // A secondary metric is of interest only when it has moved.
    let shown = all
        .iter()
        .filter(|it| !it.secondary || it.outcome != MetricOutcome::Unchanged);
    let rows: Vec<_> = shown.take(most).map(row).collect();
    let rest = more(all.len(), rows.len());
    [Block::Table { header, rows }]
        .into_iter()
        .chain(rest)
        .collect()
}

fn objectives(all: &[ObjectiveResult]) -> Block {
    let row = |it: &ObjectiveResult| {
        let outcome = it.met.map_or(
            "not checked",
            |is_met| if is_met { "met" } else { "FAILED" },
        );
        vec![
            outcome.to_owned(),
            it.value
                .map(|value| figure(value, &it.unit))
                .unwrap_or_default(),
            it.objective.clone(),
        ]
    };
    Block::Table {
        header: vec!["outcome", "value", "objective"],
        rows: all.iter().map(row).collect(),
    }
}

/// Says what the figures after the cause are means of, if they come from traces. They differ from
/// the cause's own, which are of one kind of request.
fn basis_of_span_times(review: &Review) -> Option<Block> {
    (review.comparison.as_ref()?.delta.metric == SPAN_TIME).then(|| {
        paragraph(
            "The times below are means over all requests, and not only over those of that kind.",
        )
    })
}

fn cause(cause: &Cause) -> Vec<Block> {
    let fact = |label: &str, value: &String| Block::Paragraph(vec![plain(label), code(value)]);
    let mut blocks = vec![
        paragraph(&cause.explanation),
        Block::Paragraph(
            [plain("Spans: ")]
                .into_iter()
                .chain(steps(&cause.grown.through, " → "))
                .collect(),
        ),
    ];
    blocks.extend(
        cause
            .grown
            .method
            .iter()
            .map(|it| fact("Traced method: ", it)),
    );
    blocks.extend(
        cause
            .grown
            .route
            .iter()
            .filter(|_| cause.grown.inferred)
            .map(|it| fact("No span names a method. Inferred: the handler of ", it)),
    );
    blocks.extend(cause.grown.query.iter().map(|it| fact("Query: ", it)));
    blocks
}

fn method(method: &Method) -> Vec<Block> {
    let mut line = vec![plain("Method "), code(&method.name)];
    let first = method
        .quote
        .first()
        .map(|it| format!(":{}", it.line))
        .unwrap_or_default();
    line.extend(
        method
            .file
            .iter()
            .flat_map(|file| [plain(" at "), code(format!("{file}{first}"))]),
    );
    line.push(plain(format!(
        " went from {} to {}, and {:.0}% of the workload's {} passes through it.",
        amount(method.total.before, method.unit),
        amount(method.total.after, method.unit),
        method.share * 100.0,
        method.metric
    )));
    let mut blocks = vec![Block::Paragraph(line)];
    blocks.extend((!method.quote.is_empty()).then(|| Block::Diff(method.quote.clone())));
    blocks.extend(
        (!method.callers.is_empty())
            .then(|| costs(&method.callers, "called by", method.unit, true)),
    );
    blocks
}
