//! Writes a report as SARIF 2.1.0, so that a code review shows each suspect on its line.

use hotdiff_schema::{
    Assessment, Confidence, Location, Outcome, Provenance, Review, Suspect, TreeSize, Verdict,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::printable::printable;
use crate::{Finding, Output, Renderer, wording};

pub(super) const OUTPUT: Output = Output {
    name: "sarif",
    aliases: &[],
    tree_size: TreeSize::Nothing,
    renderer: Renderer::Document(write),
};

const RULE: &str = "performance-regression";
/// The characters of a path that are percent-encoded in its URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');
/// GitHub takes no more related locations for one result.
const MOST_RELATED: usize = 100;

/// What every finding that can have suspects concludes.
struct Conclusion<'a> {
    /// An alert that was not measured again has none.
    verdict: Option<Verdict>,
    summary: &'a str,
    /// The first clause of the summary, which says what was measured and blames nothing.
    headline: String,
    warnings: &'a [String],
    provenance: Option<&'a Provenance>,
}

/// Writes a result for each suspect. A result needs a line of source, so the summary and the
/// warnings are notifications.
fn write(finding: Finding<'_>) -> String {
    let Some(conclusion) = Conclusion::of(finding) else {
        let note = notification("note", "This command has no suspects.");
        return log(&[note], &[], &json!({}));
    };

    let level = match conclusion.verdict {
        None | Some(Verdict::Pass) => "note",
        Some(Verdict::Regression | Verdict::Inconclusive) => "warning",
    };
    let mut notifications = vec![notification(level, conclusion.summary)];
    for warning in conclusion.warnings {
        notifications.push(notification("warning", warning));
    }

    let results: Vec<_> = finding
        .triage()
        .into_iter()
        .flat_map(|triage| &triage.suspects)
        .filter(|suspect| !is_ruled_out(suspect))
        .map(|suspect| result(suspect, &conclusion.headline))
        .collect();
    let properties = json!({"verdict": conclusion.verdict, "provenance": conclusion.provenance});
    log(&notifications, &results, &properties)
}

impl<'a> Conclusion<'a> {
    /// Returns `None` for a finding that compares nothing, such as the listing of `top`.
    fn of(finding: Finding<'a>) -> Option<Self> {
        match finding {
            Finding::Report(report) => Some(Self {
                verdict: Some(report.verdict),
                summary: &report.summary,
                headline: wording::headline(report.into(), report.triage.as_ref()),
                warnings: &report.warnings,
                provenance: report.provenance.as_ref(),
            }),
            Finding::Review(review) => Some(Self {
                verdict: Some(review.verdict),
                summary: &review.summary,
                headline: review_headline(review),
                warnings: &review.warnings,
                provenance: Some(&review.provenance),
            }),
            Finding::Alert(response) => Some(Self {
                verdict: response.verdict,
                summary: &response.summary,
                headline: wording::alert::headline(&response.alert),
                warnings: &response.warnings,
                provenance: response.review.as_ref().map(|review| &review.provenance),
            }),
            _ => None,
        }
    }
}

/// Words a review's headline again, from the parts of its assessment that the review stores.
fn review_headline(review: &Review) -> String {
    let comparison = review.comparison.as_ref();
    let assessment = Assessment {
        verdict: review.verdict,
        doubts: review.doubts.clone(),
        metrics: review.metrics.clone(),
        failures: review.failures.clone(),
        objectives: review.objectives.clone(),
        profile_verdict: comparison.map(|report| report.verdict),
    };
    wording::review::headline(&assessment, comparison)
}

/// Writes the whole file, which has one run of one tool with one rule.
fn log(notifications: &[Value], results: &[Value], properties: &Value) -> String {
    let rule = json!({
        "id": RULE,
        "shortDescription": message("This change may have made the program slower"),
        "fullDescription": message(
            "Measurements of two builds tie this change to a regression. The level follows the \
             confidence."
        ),
        "help": message("Revert the change and measure again, or have `hotdiff verify` do that."),
    });

    super::json::pretty(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "hotdiff",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": [rule],
            }},
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": notifications,
            }],
            "results": results,
            "properties": properties,
        }],
    }))
}

fn notification(level: &str, text: &str) -> Value {
    json!({"level": level, "message": message(text)})
}

fn is_ruled_out(suspect: &Suspect) -> bool {
    let verified = suspect.verified.as_ref();
    verified.is_some_and(|verified| verified.outcome == Outcome::RuledOut)
}

/// Writes one suspect, at its most telling place. Its message is read alone, beside that line, so
/// it starts with the finding's headline.
fn result(suspect: &Suspect, headline: &str) -> Value {
    let level = match suspect.confidence {
        Confidence::High => "error",
        Confidence::Medium => "warning",
        Confidence::Low => "note",
    };
    let confidence = suspect.confidence.name();

    let why = &suspect.why;
    let mut text = format!("{headline}. This is a suspect of {confidence} confidence. {why}");
    if let Some(verified) = &suspect.verified {
        text += &format!(" It is {}.", wording::recovery(verified));
    }

    let related: Vec<_> = suspect
        .locations
        .iter()
        .filter(|location| **location != suspect.place)
        .zip(1..=MOST_RELATED)
        .map(|(location, id)| json!({"id": id, "physicalLocation": physical_location(location)}))
        .collect();

    json!({
        "ruleId": RULE,
        "level": level,
        "message": message(&text),
        "locations": [{"physicalLocation": physical_location(&suspect.place)}],
        "relatedLocations": related,
        "partialFingerprints": {"hotdiffChange/v1": suspect.id},
        "properties": {
            "confidence": confidence,
            "function": suspect.function,
            "verify": suspect.verify,
        },
    })
}

/// Writes a file and its lines, relative to the root of the repository.
fn physical_location(Location { file, lines }: &Location) -> Value {
    let uri = utf8_percent_encode(file.trim_start_matches('/'), RESERVED).to_string();
    json!({
        "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
        // A deletion at the top of a file sits at line 0.
        "region": {"startLine": lines[0].max(1), "endLine": lines[1].max(1)},
    })
}

/// Writes a message that stays literal. Even in plain text, SARIF takes braces for placeholders
/// and brackets for links (sections 3.11.5 and 3.11.6).
fn message(text: &str) -> Value {
    let escaped = printable(text)
        .replace('\\', r"\\")
        .replace('[', r"\[")
        .replace(']', r"\]")
        .replace('{', "{{")
        .replace('}', "}}");
    json!({ "text": escaped })
}
