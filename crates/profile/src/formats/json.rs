//! Chooses among the JSON formats by a file's top-level members, and has what their readers share.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ENOUGH_TO_TELL, READERS, Syntax};
use crate::{Format, Profile, ReadError, TimeRange, limits};

/// The members of a JSON object by name, with their values still unparsed.
pub(super) type Members<'a> = HashMap<String, &'a RawValue>;

/// Tells whether a text starts as JSON. Two characters are checked, because a folded stack can
/// start with a bracket or a brace too.
pub(super) fn recognizes(text: &str) -> bool {
    let mut marks = text.chars().filter(|letter| !letter.is_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some('{'), Some('"' | '}')) | (Some('['), Some('{'))
    )
}

/// Reads a JSON text with the reader that recognizes its members.
pub(super) fn read(text: &str, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    limits::check_json_values(text)?;
    let members: Members<'_> =
        serde_json::from_str(text).map_err(|cause| explain_unparsed(text, &cause))?;

    for reader in READERS {
        if let Syntax::Json {
            recognizes, read, ..
        } = reader.syntax
            && recognizes(&members)
        {
            return read(text, &members, time);
        }
    }

    // Firefox's developer tools and Node's inspector both wrap their profile, once.
    if let Some(wrapped) = members.get("profile") {
        return match serde_json::from_str::<Members<'_>>(wrapped.get()) {
            Ok(inner) if !inner.contains_key("profile") => read(wrapped.get(), time),
            _ => Err(ReadError::looks_like("other JSON")),
        };
    }

    Err(ReadError::looks_like(
        if members.contains_key("traceEvents") {
            "a Chrome trace; open it in speedscope and export it"
        } else {
            "other JSON"
        },
    ))
}

/// Makes the error for a text that is no JSON object. If it is broken JSON, it is taken for the
/// format whose mark comes first in it, because a later mark may be only a function's name.
fn explain_unparsed(text: &str, cause: &serde_json::Error) -> ReadError {
    let start = &text[..text.floor_char_boundary(ENOUGH_TO_TELL)];
    let marked = READERS.iter().filter_map(|reader| {
        let Syntax::Json { early_marks, .. } = reader.syntax else {
            return None;
        };
        let position = early_marks
            .iter()
            .filter_map(|mark| start.find(mark))
            .min()?;
        Some((position, reader.format))
    });

    match marked.min_by_key(|(position, _)| *position) {
        Some((_, format)) if !cause.is_data() => ReadError::damaged(format, cause),
        _ => ReadError::looks_like("other JSON, or JSON that was cut short"),
    }
}

/// Parses a text that is known to be of this format, so that any failure means damage.
pub(super) fn parse<'a, T: Deserialize<'a>>(text: &'a str, format: Format) -> Result<T, ReadError> {
    serde_json::from_str(text).map_err(|cause| ReadError::damaged(format, cause))
}

/// Returns how deep the objects of a valid JSON text nest. Arrays do not count.
pub(super) fn nesting(text: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            // The byte after a backslash may be a quote that does not end the string.
            (b'\\', true) => _ = bytes.next(),
            (b'"', _) => in_string = !in_string,
            (b'{', false) => depth += 1,
            (b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Converts a line number that counts from 1. Formats write 0 or -1 for an unknown line.
pub(super) fn line_number(number: f64) -> Option<u32> {
    (number >= 1.0).then_some(number as u32)
}
