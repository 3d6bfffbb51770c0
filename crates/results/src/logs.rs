//! Finds the errors that only the current side's logs have.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hotdiff_schema::NewError;
use regex::Regex;
use serde_json::Value;

use crate::formats::json::{self, documents, items};
use crate::pattern;

const LONGEST_MESSAGE: usize = 300;
/// A longer line is searched as text, because its tree of values could fill the memory.
const LONGEST_JSON_LINE: usize = 1 << 20;

/// The names of a structured line's level and message, in lower case, and the likeliest first.
#[rustfmt::skip]
const LEVELS: [&str; 13] = [
    "levelname", "level_name", "level", "@l", "lvl", "severity", "severitytext", "severity_text",
    "log.level", "loglevel", "@level", "s", "status",
];
const MESSAGES: [&str; 9] = [
    "@mt",
    "messagetemplate",
    "message",
    "msg",
    "@m",
    "body",
    "event",
    "@message",
    "err.message",
];

/// A word for an error in a line of text. klog and .NET have theirs at the start of the line.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:ERROR|ERRO?|FATAL|FATA|FTL|SEVERE|PANIC|CRITICAL)\b",
        r"|^[EF][0-9]{4} [0-9]{2}:|^(?:fail|crit): ",
        r#"|(?i:\b(?:level|lvl|severity)"?[=:] ?"?"#,
        r"(?:err|eror|fatal|crit|d?panic|severe|emerg|alert)",
        r"|\[(?:\w+:)?(?:error|crit|fatal|emerg)\]|^error\b|^panic:|panicked at)",
        r"|\w(?:Exception|Error)(?::|$)",
    ))
});
static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m"));
/// Times, ids, addresses and counts, which differ between two reports of one error.
static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) +[0-9][0-9:, ]*(?:[ap]m\b)?",
        r"|\b(?:0x)?[a-f]*[0-9][0-9a-f]*",
        r"(?:[-:.,/T +][0-9a-f]*[0-9][0-9a-f]*|-[a-f]{4}\b)*(?:Z\b)?",
        r"|[0-9]+",
    ))
});

/// How often each kind of error was logged.
#[derive(Clone, Debug, Default)]
pub struct ErrorCounts(BTreeMap<String, u64>);

impl ErrorCounts {
    /// Adds a log: plain lines, JSON lines, or an export from Loki, logcli or Grafana.
    pub fn add(&mut self, log: &str) {
        let exported = documents(log).map(|(all, _)| all).unwrap_or_default();
        let lines: Vec<_> = exported.iter().flat_map(exported_lines).collect();
        if lines.is_empty() {
            for line in log.lines() {
                self.add_line(line, "");
            }
        }
        for (line, level) in lines {
            self.add_line(line, level);
        }
    }

    /// Counts a line if it reports an error, under its message with the varying parts taken out.
    /// `level` is what an export says of the line, and is used unless the line has its own.
    fn add_line(&mut self, line: &str, level: &str) {
        let line = COLOUR.replace_all(line.lines().next().unwrap_or_default().trim(), "");
        let line = &*line;

        // Docker Compose and Kubernetes put the name of a container, or a time, before the JSON.
        let object = line
            .find('{')
            .filter(|_| line.len() <= LONGEST_JSON_LINE)
            .map(|at| &line[at..]);
        let fields: Value = object
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();

        // Docker wraps each line of a container's output.
        if let (Some(inner), true) = (fields["log"].as_str(), fields["stream"].is_string()) {
            return self.add_line(inner, level);
        }

        // Text that is an error by itself only quotes the JSON after it.
        let prefix = &line[..line.len() - object.map_or(line.len(), str::len)];
        let fields = if ERROR.is_match(prefix) {
            Value::Null
        } else {
            fields
        };

        let level = field(&fields, &LEVELS).map_or(level, level_of);
        let message = field(&fields, &MESSAGES)
            .and_then(Value::as_str)
            .unwrap_or(line);
        if ERROR.is_match(message) || ERROR.is_match(&format!("level={level}")) {
            let kind = VARYING
                .replace_all(message, "#")
                .chars()
                .take(LONGEST_MESSAGE)
                .collect();
            *self.0.entry(kind).or_default() += 1;
        }
    }
}

/// Finds the first of these fields that a line has, in any letter case. A dot in a name can stand
/// for a nested field.
fn field<'a>(fields: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names.iter().find_map(|name| {
        let flat = json::fields(fields).find(|(key, _)| key.eq_ignore_ascii_case(name));
        flat.map(|(_, value)| value).or_else(|| {
            let (outer, inner) = name.split_once('.')?;
            fields[outer].get(inner)
        })
    })
}

/// Returns a level as a word. A number is an error from 1 to 3 in syslog, from 50 in pino, and from
/// 400 in Monolog.
fn level_of(level: &Value) -> &str {
    match level.as_u64() {
        Some(1..=3 | 50..100 | 400 | 500 | 550 | 600) => "error",
        _ if level == "E" || level == "F" => "error",
        _ => level.as_str().unwrap_or_default(),
    }
}

/// Returns the lines of an export, each with the level that its stream is labelled with.
fn exported_lines(document: &Value) -> Vec<(&str, &str)> {
    fn level(labels: &Value) -> &str {
        labels["level"]
            .as_str()
            .or(labels["detected_level"].as_str())
            .unwrap_or_default()
    }
    let streams = items(&document["data"]["result"]).chain(items(&document["streams"]));
    let streamed = streams.flat_map(|stream| {
        items(&stream["values"])
            .filter_map(|entry| Some((entry[1].as_str()?, level(&stream["stream"]))))
    });
    let entries = items(document).chain([document]);
    let single =
        entries.filter_map(|entry| Some((entry["line"].as_str()?, level(&entry["labels"]))));
    streamed.chain(single).collect()
}

/// Lists the kinds of error that only the after side logged, with the most frequent first.
pub fn new_errors(before: &ErrorCounts, after: &ErrorCounts) -> Vec<NewError> {
    let new = after
        .0
        .iter()
        .filter(|(kind, _)| !before.0.contains_key(*kind));
    let mut errors: Vec<_> = new
        .map(|(text, count)| NewError {
            text: text.clone(),
            count: *count,
        })
        .collect();
    errors.sort_by_key(|error| std::cmp::Reverse(error.count));
    errors
}
