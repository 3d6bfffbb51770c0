//! Reads JSON as tools write it: one document or many, with numbers that may be text.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::{ResultsError, pattern};

/// The statistics square values, which must not overflow.
const LARGEST_NUMBER: f64 = 1e100;
/// A float holds every whole number below this, which is just under 2 to the power of 53.
const EXACT_FLOAT_LIMIT: f64 = 9e15;

/// Matches a field's value that is not finite. It also matches whole strings, so that the search
/// steps over them, and never takes their text for such a value.
static STRING_OR_NON_FINITE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|: -?(?:NaN|Infinity)"#));

/// Returns whether a text starts like JSON. A bracket alone is not enough, because a log's lines
/// may start with one too.
pub(crate) fn recognizes(text: &str) -> bool {
    text.starts_with('{')
        || text
            .strip_prefix('[')
            .is_some_and(|rest| rest.trim_start().starts_with(['{', ']']))
}

/// Reads every document of a text, and says whether one more was cut short.
pub(crate) fn documents(text: &str) -> Result<(Vec<Value>, bool), ResultsError> {
    hotdiff_profile::limits::check_json_tree(text).map_err(ResultsError::TooLarge)?;
    let mut all = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter() {
        match document {
            Ok(document) => all.push(document),
            Err(cause) if cause.is_eof() && !all.is_empty() => return Ok((all, true)),
            Err(cause) => {
                return read_with_non_finite_fields(text)
                    .map(|document| (vec![document], false))
                    .ok_or_else(|| ResultsError::damaged("JSON", cause));
            }
        }
    }
    Ok((all, false))
}

/// Reads one document in which some fields are `NaN` or `Infinity`, as Python and Google Benchmark
/// write them. JSON has no such numbers, so they are read as `null`.
fn read_with_non_finite_fields(text: &str) -> Option<Value> {
    let mended = STRING_OR_NON_FINITE.replace_all(text, |found: &Captures<'_>| {
        let is_string = found[0].starts_with('"');
        if is_string {
            found[0].to_owned()
        } else {
            ": null".to_owned()
        }
    });
    serde_json::from_str(&mended).ok()
}

/// Yields the items of an array, and nothing for any other value.
pub(crate) fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// Yields the fields of an object, and nothing for any other value.
pub(crate) fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Reads a number, which may be written as a string. One that is too large to be squared by the
/// statistics is left out.
pub(crate) fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.parse().ok())
        .filter(|number| number.abs() < LARGEST_NUMBER)
}

/// Reads the numbers of an array, and leaves out its other items.
pub(crate) fn numbers(value: &Value) -> Vec<f64> {
    items(value).filter_map(number).collect()
}

/// Returns the replicates, or the summary if they were not saved.
pub(crate) fn replicates_or_summary(replicates: &Value, summary: &Value) -> Vec<f64> {
    Some(numbers(replicates))
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| number(summary).into_iter().collect())
}

/// Reads a whole number. A float counts only where it is exact, which it is not for a time stamp in
/// nanoseconds.
pub(crate) fn whole(value: &Value) -> Option<u64> {
    let exact = value
        .as_f64()
        .filter(|float| float.fract() == 0.0 && (0.0..EXACT_FLOAT_LIMIT).contains(float));
    value
        .as_u64()
        .or(exact.map(|float| float as u64))
        .or_else(|| value.as_str()?.parse().ok())
}

/// Returns the text of a string, and the empty text for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns a string without its quotes, and any other value as JSON.
pub(crate) fn spelled(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
