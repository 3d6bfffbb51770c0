//! Writes a report as SARIF 2.1.0, so that a code review shows each suspect on its line.

use hotdiff_schema::{Confidence, Location, Outcome, Suspect, TreeSize, Verdict};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::printable::printable;
use crate::wording::recovery;
use crate::{Finding, Output, Renderer};

pub(super) const OUTPUT: Output = Output {
    name: "sarif",
    aliases: &[],
    tree_size: TreeSize::Nothing,
    renderer: Renderer::Document(write),
};

const RULE: &str = "performance-regression";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');
/// GitHub takes no more.
const MOST_RELATED: usize = 100;

fn write(finding: Finding<'_>) -> String {
    super::json::pretty(&value(finding))
}

fn value(finding: Finding<'_>) -> Value {
    let (verdict, summary, warnings, provenance) = match finding {
        Finding::Report(it) => (
            Some(it.verdict),
            &it.summary,
            &it.warnings,
            it.provenance.as_ref(),
        ),
        Finding::Review(it) => (
            Some(it.verdict),
            &it.summary,
            &it.warnings,
            Some(&it.provenance),
        ),
        Finding::Alert(it) => (
            it.verdict,
            &it.summary,
            &it.warnings,
            it.review.as_ref().map(|it| &it.provenance),
        ),
        _ => {
            return log(
                Verdict::Pass,
                "This command has no suspects.",
                &[],
                Vec::new(),
                json!({}),
            );
        }
    };
    let suspects = finding
        .triage()
        .into_iter()
        .flat_map(|triage| &triage.suspects);
    let results = suspects
        .filter_map(|suspect| result(suspect, summary))
        .collect();
    let properties = json!({"verdict": verdict, "provenance": provenance});
    log(
        verdict.unwrap_or(Verdict::Pass),
        summary,
        warnings,
        results,
        properties,
    )
}

/// A result needs a line, so the verdict and the warnings are notifications.
fn log(
    verdict: Verdict,
    summary: &str,
    warnings: &[String],
    results: Vec<Value>,
    properties: Value,
) -> Value {
    let level = if verdict == Verdict::Pass {
        "note"
    } else {
        "warning"
    };
    let notes = [(level, summary)]
        .into_iter()
        .chain(warnings.iter().map(|it| ("warning", &**it)));
    let notes: Vec<_> = notes
        .map(|(level, text)| json!({"level": level, "message": message(text)}))
        .collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "hotdiff",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": [{
                    "id": RULE,
                    "shortDescription": message("This change may have made the program slower"),
                    "fullDescription": message("Measurements of two builds tie this change to a regression. The level follows the confidence."),
                    "help": message("Revert the change and measure again, or have `hotdiff verify` do that."),
                }],
            }},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notes}],
            "results": results,
            "properties": properties,
        }],
    })
}

/// None for a suspect that a revert has ruled out.
fn result(suspect: &Suspect, summary: &str) -> Option<Value> {
    if suspect
        .verified
        .as_ref()
        .is_some_and(|it| it.outcome == Outcome::RuledOut)
    {
        return None;
    }
    let level = match suspect.confidence {
        Confidence::High => "error",
        Confidence::Medium => "warning",
        Confidence::Low => "note",
    };
    let proof = suspect
        .verified
        .as_ref()
        .map(|it| format!(" It is {}.", recovery(it)));
    let (confidence, why) = (suspect.confidence.name(), &suspect.why);
    let measured = summary
        .split(';')
        .next()
        .unwrap_or(summary)
        .trim_end_matches('.');
    let text = format!(
        "{measured}. This is a suspect of {confidence} confidence. {why}{}",
        proof.unwrap_or_default()
    );
    let others = suspect
        .locations
        .iter()
        .filter(|it| **it != suspect.place)
        .take(MOST_RELATED);
    let related = others
        .zip(1..)
        .map(|(it, id)| json!({"id": id, "physicalLocation": physical(it)}));
    Some(json!({
        "ruleId": RULE,
        "level": level,
        "message": message(&text),
        "locations": [{"physicalLocation": physical(&suspect.place)}],
        "relatedLocations": related.collect::<Vec<_>>(),
        "partialFingerprints": {"hotdiffChange/v1": suspect.id},
        "properties": {"confidence": confidence, "function": suspect.function, "verify": suspect.verify},
    }))
}

fn physical(Location { file, lines }: &Location) -> Value {
    let uri = utf8_percent_encode(file.trim_start_matches('/'), RESERVED).to_string();
    json!({
        "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
        // A deletion at the top of a file sits at line 0.
        "region": {"startLine": lines[0].max(1), "endLine": lines[1].max(1)},
    })
}

/// Even in plain text, braces are placeholders and brackets are links (sections 3.11.5 and 3.11.6).
fn message(text: &str) -> Value {
    let escapes = [
        ("\\", r"\\"),
        ("[", r"\["),
        ("]", r"\]"),
        ("{", "{{"),
        ("}", "}}"),
    ];
    json!({"text": escapes.iter().fold(printable(text), |text, (from, to)| text.replace(from, to))})
}
