//! JSON as tools write it: one document or many, with numbers that may be text.

use serde_json::Value;

use crate::ResultsError;

/// A log's lines may start with a bracket too.
pub(crate) fn recognizes(text: &str) -> bool {
    text.starts_with('{')
        || text
            .strip_prefix('[')
            .is_some_and(|rest| rest.trim_start().starts_with(['{', ']']))
}

/// Every document, and whether one more was cut short.
pub(crate) fn documents(text: &str) -> Result<(Vec<Value>, bool), ResultsError> {
    hotdiff_profile::limits::check_json_tree(text).map_err(ResultsError::TooLarge)?;
    let mut all = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter() {
        match document {
            Ok(document) => all.push(document),
            Err(cause) if cause.is_eof() && !all.is_empty() => return Ok((all, true)),
            Err(cause) => {
                return without_non_finite(text)
                    .ok_or_else(|| ResultsError::damaged("JSON", cause));
            }
        }
    }
    Ok((all, false))
}

/// Python and Google Benchmark write `NaN` and `Infinity`, which JSON does not have.
fn without_non_finite(text: &str) -> Option<(Vec<Value>, bool)> {
    let mended = [": NaN", ": -NaN", ": Infinity", ": -Infinity"]
        .iter()
        .fold(text.to_owned(), |text, word| text.replace(word, ": null"));
    Some((vec![serde_json::from_str(&mended).ok()?], false))
}

/// Nothing, if it is no array.
pub(crate) fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

pub(crate) fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(crate) fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.parse().ok())
        .filter(|number| number.abs() < 1e100)
}

pub(crate) fn numbers(value: &Value) -> Vec<f64> {
    items(value).filter_map(number).collect()
}

/// The replicates, or the summary if they were not saved.
pub(crate) fn or_else(replicates: &Value, summary: &Value) -> Vec<f64> {
    Some(numbers(replicates))
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| number(summary).into_iter().collect())
}

/// From a float only where that is exact, which it is not for a time in nanoseconds.
pub(crate) fn whole(value: &Value) -> Option<u64> {
    let exact = value
        .as_f64()
        .filter(|it| it.fract() == 0.0 && (0.0..9e15).contains(it));
    value
        .as_u64()
        .or(exact.map(|it| it as u64))
        .or_else(|| value.as_str()?.parse().ok())
}

/// Empty, if it is no string.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string without its quotes, and anything else as JSON.
pub(crate) fn spelled(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
