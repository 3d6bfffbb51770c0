//! Tells the JSON formats apart by their top-level keys.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{cpuprofile, firefox, speedscope};
use crate::{Format, Profile, ReadError, TimeRange, limits};

/// Keys that come early in each format, for naming a file that is no longer valid JSON.
const EARLY_KEYS: [(&str, Format); 6] = [
    ("preprocessedProfileVersion", Format::Firefox),
    ("speedscope", Format::Speedscope),
    ("\"callFrame\"", Format::CpuProfile),
    ("\"functionName\"", Format::CpuProfile),
    ("\"meta\"", Format::Firefox),
    ("\"libs\"", Format::Firefox),
];

/// A folded stack can start with a bracket or a brace too, but not with these.
pub(super) fn recognizes(text: &str) -> bool {
    let mut marks = text.chars().filter(|letter| !letter.is_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some('{'), Some('"' | '}')) | (Some('['), Some('{'))
    )
}

pub(super) fn read(text: &str, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    limits::check_json_values(text)?;
    let something_else = |kind| {
        Err(ReadError::NotAProfile {
            looks_like: Some(kind),
        })
    };
    let keys: HashMap<String, &RawValue> = match serde_json::from_str(text) {
        Ok(keys) => keys,
        Err(cause) => {
            let start = &text[..text.floor_char_boundary(64 << 10)];
            return match EARLY_KEYS.iter().find(|(key, _)| start.contains(key)) {
                Some((_, format)) if !cause.is_data() => Err(ReadError::damaged(*format, cause)),
                _ => something_else("other JSON, or JSON that was cut short"),
            };
        }
    };
    let has = |key| keys.contains_key(key);
    if has("threads")
        && let Some(meta) = keys.get("meta")
    {
        firefox::read(text, meta.get(), time)
    } else if has("profiles") && has("shared") {
        speedscope::read(text, time)
    } else if (has("nodes") || has("head")) && has("startTime") {
        cpuprofile::read(text, time)
    } else if let Some(inner) = keys.get("profile") {
        // Firefox's developer tools and Node's inspector both wrap their profile, once.
        match serde_json::from_str::<HashMap<String, &RawValue>>(inner.get()) {
            Ok(keys) if !keys.contains_key("profile") => read(inner.get(), time),
            _ => something_else("other JSON"),
        }
    } else if has("traceEvents") {
        something_else("a Chrome trace; open it in speedscope and export it")
    } else {
        something_else("other JSON")
    }
}

pub(super) fn parse<'a, T: Deserialize<'a>>(text: &'a str, format: Format) -> Result<T, ReadError> {
    serde_json::from_str(text).map_err(|cause| ReadError::damaged(format, cause))
}

/// How deep the objects of a valid JSON text nest.
pub(super) fn nesting(text: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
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

/// A line number, where formats write 0 or -1 for none.
pub(super) fn line_number(number: f64) -> Option<u32> {
    (number >= 1.0).then_some(number as u32)
}
