//! Lays out the answer to a Perfherder alert.

use hotdiff_schema::{AlertedTest, Remeasured, Response, Side, Urgency, percent};

use super::review::{explanation, interval};
use super::{experiment, provenance, title};
use crate::document::{Block, Figure, Span, Tone, code, paragraph, plain};
use crate::wording::alert::reproduction_phrase;

pub(crate) fn alert(response: &Response, is_page: bool) -> Vec<Block> {
    let alert = &response.alert;
    let name = format!(
        "alert {}",
        alert
            .id
            .map_or_else(|| "without a number".to_owned(), |id| id.to_string())
    );
    let heading = |text: &str| Block::Heading(text.to_owned());
    let mut blocks = vec![match response.verdict {
        Some(verdict) => title(verdict, Some(&name), is_page),
        None => Block::Title(vec![
            Span::Strong("Perfherder".to_owned(), Tone::Neutral),
            plain(format!(" {name}")),
        ]),
    }];
    let tone = if alert.urgency == Urgency::Critical {
        Tone::Bad
    } else {
        Tone::Neutral
    };
    blocks.push(Block::Paragraph(vec![
        Span::Strong("Clock".to_owned(), tone),
        plain(format!(" {}", response.clock.note)),
    ]));
    blocks.extend([Block::Warnings(response.warnings.clone()), heading("Alert")]);
    let facts = [
        ("Framework", &alert.framework),
        ("Repository", &alert.repository),
        ("Culprit push", &alert.push),
        ("Base revision", &alert.base_revision),
        ("New revision", &alert.new_revision),
    ];
    blocks.extend(facts.iter().filter_map(|(label, value)| {
        Some(Block::Paragraph(vec![
            plain(format!("{label}: ")),
            code(value.as_ref()?),
        ]))
    }));
    let mut worst_first: Vec<_> = alert.tests.iter().collect();
    worst_first.sort_by(|one, other| {
        let by_size = other.change.abs().total_cmp(&one.change.abs());
        other.is_regression.cmp(&one.is_regression).then(by_size)
    });
    blocks.push(Block::Table {
        header: vec!["before", "after", "change", "outcome", "platform", "test"],
        rows: worst_first.into_iter().map(test).collect(),
    });
    for test in &alert.tests {
        let link = |side: Side| Some(Block::Command(test.profile_links[side].clone()?));
        let links: Vec<_> = Side::BOTH.into_iter().filter_map(link).collect();
        blocks.extend((!links.is_empty()).then(|| {
            Block::Paragraph(vec![
                plain("Profiles of "),
                code(&test.name),
                plain(", before and after:"),
            ])
        }));
        blocks.extend(links);
    }
    if let Some(iterate) = &response.iterate {
        blocks.push(heading("Try pushes"));
        if let Some(confirm) = &response.confirm {
            blocks.push(paragraph(format!("To confirm it with {} runs a side, push the base revision, and the suspect patch alone on top of it:", response.runs)));
            blocks.push(Block::Command(confirm.clone()));
        }
        blocks.push(paragraph("To try a fix, choose one platform. This shows a direction only, so end with the whole alert and --no-artifact:"));
        blocks.push(Block::Command(iterate.clone()));
    }
    if let Some(reproduction) = response.reproduction {
        blocks.extend([
            heading("Replicates"),
            paragraph(format!(
                "Verdict on the alert: {}.",
                reproduction_phrase(reproduction)
            )),
        ]);
        blocks.push(Block::Table {
            header: vec![
                "claimed",
                "measured",
                "95% interval",
                "runs",
                "outcome",
                "test",
            ],
            rows: response.remeasured.iter().map(remeasured).collect(),
        });
    }
    if !response.patches.is_empty() {
        blocks.push(heading("Patches"));
        blocks.extend(response.patches.iter().zip(1..).map(|(patch, at)| {
            Block::Entry(experiment::commit(
                &format!("{at}. {} ", patch.confidence.name()),
                &patch.commit,
            ))
        }));
    }
    blocks.extend(
        response
            .review
            .iter()
            .flat_map(|review| explanation(review, &response.triage, is_page)),
    );
    blocks.push(heading("Draft comment"));
    blocks.extend(
        response
            .comment
            .lines()
            .map(|line| Block::Command(line.to_owned())),
    );
    if let Some(review) = &response.review {
        if is_page && review.comparison.is_some() {
            blocks.extend([heading("Functions"), Block::Figure(Figure::Functions)]);
        }
        blocks.push(provenance::layout(
            &review.provenance,
            Some(&response.triage),
        ));
    }
    blocks.push(Block::Summary(response.summary.clone()));
    blocks
}

fn test(test: &AlertedTest) -> Vec<String> {
    let value = |side: Side| {
        format!(
            "{} {}",
            test.values[side],
            test.unit.as_deref().unwrap_or_default()
        )
        .trim_end()
        .to_owned()
    };
    let outcome = if test.is_regression {
        "WORSE"
    } else {
        "better"
    };
    vec![
        value(Side::Before),
        value(Side::After),
        percent(test.change),
        outcome.to_owned(),
        test.platform.clone(),
        test.name.clone(),
    ]
}

fn remeasured(
    Remeasured {
        test,
        claimed,
        metric,
        reproduction,
        ..
    }: &Remeasured,
) -> Vec<String> {
    let runs = format!("{}, {}", metric.runs.before, metric.runs.after);
    vec![
        percent(*claimed),
        metric.change.map(percent).unwrap_or_default(),
        interval(metric),
        runs,
        reproduction_phrase(*reproduction).to_owned(),
        test.clone(),
    ]
}
