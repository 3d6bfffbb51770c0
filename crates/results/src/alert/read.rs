//! An alert from the text of its bug, from Bugzilla's JSON or from an alert summary.

use std::sync::LazyLock;

use hotdiff_schema::{Alert, AlertedTest, Pair, Urgency};
use jiff::civil::Date;
use regex::Regex;
use serde_json::Value;

use crate::formats::json::{self, documents, items, number, text, whole};
use crate::{ResultsError, pattern};

/// Treeherder's test frameworks, by the ids that an alert summary gives them.
const FRAMEWORKS: [(u64, &str); 12] = [
    (1, "talos"),
    (2, "build_metrics"),
    (4, "awsy"),
    (5, "awfy"),
    (6, "platform_microbench"),
    (11, "js-bench"),
    (12, "devtools"),
    (13, "browsertime"),
    (14, "vcs"),
    (15, "mozperftest"),
    (16, "fxrecord"),
    (17, "telemetry"),
];

static LINK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\[([^\[\]]*)\]\(([^()\s]*(?:\([^()\s]*\)[^()\s]*)*)\)"));
static VALUES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(-?[0-9][0-9,]*(?:\.[0-9]+)?) *(.*?) *(?:->|→) *(-?[0-9][0-9,]*(?:\.[0-9]+)?)")
});

/// Reads an alert from the text of its bug, from Bugzilla's JSON or from an alert summary. The
/// three are told apart by their content.
pub fn read_alert(file: &str) -> Result<Alert, ResultsError> {
    let file = file.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']);
    let alert = if json::recognizes(file) {
        let (documents, _) = documents(file)?;
        documents
            .iter()
            .find_map(|document| in_json(document, None))
    } else {
        of_bug(file)
    };
    alert.ok_or(ResultsError::NoAlert)
}

/// Bugzilla and Treeherder wrap what matters in several ways. serde_json bounds the depth.
fn in_json(value: &Value, filed: Option<Date>) -> Option<Alert> {
    let filed = filed.or_else(|| day(&value["creation_time"]));
    match value {
        Value::Object(_) if value["alerts"][0]["series_signature"].is_object() => {
            Some(of_summary(value))
        }
        Value::Object(fields) => fields.values().find_map(|it| in_json(it, filed)),
        Value::Array(items) => items.iter().find_map(|it| in_json(it, filed)),
        Value::String(comment) => of_bug(comment).map(|alert| Alert {
            filed: filed.map(|it| it.to_string()),
            ..alert
        }),
        _ => None,
    }
}

fn day(time: &Value) -> Option<Date> {
    time.as_str()?.get(..10)?.parse().ok()
}

fn of_bug(comment: &str) -> Option<Alert> {
    let comment = comment.replace("&gt;", ">").replace("&amp;", "&");
    let comment = comment.replace('\r', "\n").replace('\u{a0}', " ");
    let (mut tests, mut is_regression, mut is_cut_short) = (Vec::new(), true, false);
    for line in comment
        .lines()
        .map(|line| line.trim_start_matches(['>', ' ', '\t']).trim_end())
    {
        let cells: Vec<_> = line
            .trim_start_matches('|')
            .split('|')
            .map(str::trim)
            .collect();
        let first = cells[0].trim_matches(['#', '*', ':', ' ']).to_lowercase();
        match first.as_str() {
            "regression" | "regressions" => is_regression = true,
            "improvement" | "improvements" => is_regression = false,
            "..." | "…" if cells.len() > 1 => is_cut_short = true,
            _ => tests.extend(row(&cells, is_regression)),
        }
    }
    if tests.is_empty() {
        return None;
    }
    let find = |wanted: &str| {
        pattern(wanted)
            .captures(&comment)
            .map(|found| found[1].to_owned())
    };
    let says = |words: &str| comment.to_lowercase().contains(words);
    let push = find(r"from push \[?([0-9a-f]{7,40})")
        .or_else(|| find(r"(?:changeset=|/commit/|/rev/)([0-9a-f]{7,40})"));
    let urgency = match () {
        () if says("immediate back out") || says("critical test(s):") => Urgency::Critical,
        () if says("no action is required") || tests.iter().all(|it| !it.is_regression) => {
            Urgency::Informational
        }
        () => Urgency::Normal,
    };
    Some(Alert {
        id: find(r"(?:alerts\?id=|--alert |alert #)([0-9]+)").and_then(|id| id.parse().ok()),
        framework: find(r"detected an? ([\w-]+) performance"),
        repository: find(r"(?:newRepo|series)=([\w-]+)"),
        base_revision: find(r"baseRev=([0-9a-f]{7,40})"),
        new_revision: find(r"newRev=([0-9a-f]{7,40})").or_else(|| push.clone()),
        push,
        filed: None,
        urgency,
        is_cut_short,
        tests,
    })
}

fn row(cells: &[&str], is_regression: bool) -> Option<AlertedTest> {
    let [ratio, test, platform, options, values, rest @ ..] = cells else {
        return None;
    };
    let words = |cell: &str| {
        LINK.replace_all(cell, "$1")
            .replace("(doc)", "")
            .split_whitespace()
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let stated: f64 = words(ratio)
        .concat()
        .trim_matches('*')
        .strip_suffix('%')?
        .parse()
        .ok()?;
    let values = words(values).join(" ");
    let found = VALUES.captures(&values)?;
    let value = |at: usize| {
        found[at]
            .replace(',', "")
            .parse::<f64>()
            .ok()
            .filter(|it| it.is_finite())
    };
    let values = Pair {
        before: value(1)?,
        after: value(3)?,
    };
    // The old layout's suite is a link, which shows where a name with spaces ends.
    let linked = LINK
        .captures(test)
        .filter(|link| test.starts_with(&link[0]))
        .map(|link| link[1].to_owned());
    let links = [cells[4]]
        .into_iter()
        .chain(rest.iter().copied())
        .flat_map(|cell| LINK.captures_iter(cell));
    let links: Vec<_> = links
        .map(|link| link[2].to_owned())
        .filter(|url| url.contains("profiler.firefox.com"))
        .collect();
    Some(AlertedTest {
        suite: linked.or_else(|| words(test).first().cloned())?,
        name: words(test).join(" "),
        platform: (*platform).to_owned(),
        options: words(options),
        is_regression,
        change: change(values)
            .unwrap_or((stated / 100.0).clamp(-1e9, 1e9).copysign(values.growth())),
        values,
        unit: Some(found[2].to_owned()).filter(|unit| !unit.is_empty()),
        profile_links: Pair {
            before: links.first().cloned(),
            after: links.get(1).cloned(),
        },
    })
}

fn change(values: Pair<f64>) -> Option<f64> {
    Some(values.growth() / values.before.abs()).filter(|it| it.is_normal())
}

fn of_summary(summary: &Value) -> Alert {
    const INVALID: u64 = 3;
    let owned = |value: &Value| {
        value
            .as_str()
            .filter(|it| !it.is_empty())
            .map(str::to_owned)
    };
    // One that was moved to another summary is that summary's now.
    let own = items(&summary["alerts"]).filter(|it| it["related_summary_id"].is_null());
    let test = |alert: &Value| {
        let series = &alert["series_signature"];
        let (suite, test) = (text(&series["suite"]), text(&series["test"]));
        let values = Pair {
            before: number(&alert["prev_value"])?,
            after: number(&alert["new_value"])?,
        };
        Some(AlertedTest {
            suite: suite.to_owned(),
            name: if test == suite {
                suite.to_owned()
            } else {
                format!("{suite} {test}").trim().to_owned()
            },
            platform: text(&series["machine_platform"]).to_owned(),
            options: items(&series["extra_options"]).filter_map(owned).collect(),
            is_regression: alert["is_regression"] == true,
            values,
            change: change(values).unwrap_or(0.0),
            unit: owned(&series["measurement_unit"]),
            profile_links: Pair {
                before: owned(&alert["prev_profile_url"]),
                after: owned(&alert["profile_url"]),
            },
        })
    };
    let tests: Vec<_> = own
        .chain(items(&summary["related_alerts"]))
        .filter(|it| it["status"] != INVALID)
        .filter_map(test)
        .collect();
    let regressions = || tests.iter().filter(|it| it.is_regression);
    let urgency = match () {
        () if regressions().any(is_critical) => Urgency::Critical,
        () if regressions().next().is_none() => Urgency::Informational,
        () => Urgency::Normal,
    };
    let framework = FRAMEWORKS
        .iter()
        .find(|(id, _)| summary["framework"] == *id);
    Alert {
        id: whole(&summary["id"]),
        framework: framework.map(|(_, name)| (*name).to_owned()),
        repository: owned(&summary["repository"]),
        push: owned(&summary["revision"]),
        base_revision: owned(&summary["prev_push_revision"]),
        new_revision: owned(&summary["revision"]),
        // The clock starts with the bug, which is when the summary got its number.
        filed: day(&summary["bug_updated"])
            .filter(|_| !summary["bug_number"].is_null())
            .map(|it| it.to_string()),
        urgency,
        is_cut_short: false,
        tests,
    }
}

/// A summary does not say so itself. These are the tests that Treeherder lists as critical.
fn is_critical(test: &AlertedTest) -> bool {
    let is_score = test.name == test.suite || test.name.ends_with(" score");
    (test.suite == "speedometer3" && is_score && test.platform.starts_with("windows11"))
        || (test.suite == "newssite-applink-startup" && test.platform.contains("a55"))
}
