//! One reader for each format, and the choice between them by content.

mod callgrind;
mod cpuprofile;
mod firefox;
mod folded;
mod jfr;
mod json;
mod perf_data;
mod perf_script;
pub(crate) mod pprof;
mod speedscope;
mod text;

use std::io::{BufRead, Seek};

use self::text::{Text, lines};
use crate::{Profile, ReadError, ReadOptions, decode_text};

/// The first bytes of files that people mistake for profiles.
const LOOK_ALIKES: [(&[u8], &str); 11] = [
    (
        b"\x7fELF",
        "a program or library, which belongs in a --symbols folder",
    ),
    (b"\x89PNG", "a picture"),
    (b"PK\x03\x04", "a zip archive; unpack it"),
    (b"\x28\xb5\x2f\xfd", "a zstd file; decompress it"),
    (b"\xfd7zXZ", "an xz file; decompress it"),
    (
        b"\xdc\xdfJSLB",
        "the Firefox Profiler's binary container; save it as .json.gz",
    ),
    (
        b"SIMPLEPERF",
        "simpleperf's own report; convert perf.data with its report_sample.py",
    ),
    (b"BZh9", "a bzip2 file; decompress it"),
    (b"diff --git", "a patch, which belongs after --diff"),
    (
        b"<?xml",
        "XML or a flame graph's picture; pass the data that it was drawn from",
    ),
    (
        b"<!DOCTYPE",
        "a web page or a flame graph; pass the data that it was drawn from",
    ),
];

/// The formats, as far as their first bytes tell them apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    PerfData,
    Jfr,
    Pprof,
    Json,
    Callgrind,
    PerfScript,
    Folded,
}

pub(crate) fn read(bytes: &[u8], options: ReadOptions<'_>) -> Result<Profile, ReadError> {
    match binary_kind(bytes)? {
        Some(Kind::PerfData) => return perf_data::read(std::io::Cursor::new(bytes), options),
        Some(Kind::Jfr) => return jfr::read(bytes, options.time),
        Some(_) => return pprof::read(bytes),
        None => {}
    }
    let text = decode_text(bytes);
    match text_kind(&text)? {
        Kind::Json => json::read(&text, options.time),
        Kind::Callgrind => callgrind::read(&text),
        Kind::PerfScript => perf_script::read(Text::Whole(&text), options.time),
        _ => folded::read(Text::Whole(&text)),
    }
}

/// Reads a large file of a format that need not be in memory at once. Any other is left unread.
pub(crate) fn stream(
    file: &mut (impl BufRead + Seek),
    options: &mut ReadOptions<'_>,
) -> Result<Option<Profile>, ReadError> {
    const ENOUGH_TO_TELL: usize = 64 << 10;
    let start = file.fill_buf()?;
    let lines = &start[..memchr::memrchr(b'\n', start).unwrap_or(0)];
    let kind = match binary_kind(start)? {
        // A zero byte would be part of a wider character.
        None if lines.len() >= ENOUGH_TO_TELL && !lines.contains(&0) => {
            text_kind(&decode_text(lines)).ok()
        }
        kind => kind,
    };
    match kind {
        Some(Kind::PerfData) => perf_data::read(file, std::mem::take(options)).map(Some),
        Some(Kind::PerfScript) => perf_script::read(Text::Streamed(file), options.time).map(Some),
        Some(Kind::Folded) => folded::read(Text::Streamed(file)).map(Some),
        _ => Ok(None),
    }
}

fn binary_kind(bytes: &[u8]) -> Result<Option<Kind>, ReadError> {
    if let Some((_, kind)) = LOOK_ALIKES
        .iter()
        .find(|(start, _)| bytes.starts_with(start))
    {
        return Err(ReadError::NotAProfile {
            looks_like: Some(kind),
        });
    }
    Ok(match bytes {
        _ if perf_data::recognizes(bytes) => Some(Kind::PerfData),
        _ if jfr::recognizes(bytes) => Some(Kind::Jfr),
        _ => pprof::recognizes(bytes).then_some(Kind::Pprof),
    })
}

fn text_kind(text: &str) -> Result<Kind, ReadError> {
    let mistaken = |kind| {
        Err(ReadError::NotAProfile {
            looks_like: Some(kind),
        })
    };
    let is_wrapped_json = || {
        text.starts_with(['`', '/'])
            && text
                .split_once('\n')
                .is_some_and(|(_, rest)| json::recognizes(rest))
    };
    match text {
        _ if text.trim_start().is_empty() => Err(ReadError::Empty),
        _ if text.chars().take(4096).any(|letter| letter == '\0') => mistaken("binary data"),
        _ if json::recognizes(text) => Ok(Kind::Json),
        _ if is_wrapped_json() => mistaken("JSON after a comment or a code fence; remove that"),
        _ if callgrind::recognizes(text) => Ok(Kind::Callgrind),
        _ if perf_script::recognizes(text) => Ok(Kind::PerfScript),
        _ => Ok(Kind::Folded),
    }
}
