//! One reader for each format, and the choice between them by content.

mod callgrind;
mod cpuprofile;
mod firefox;
mod folded;
mod jfr;
mod json;
pub(crate) mod perf_data;
mod perf_script;
pub(crate) mod pprof;
mod speedscope;

use crate::{Profile, ReadError, ReadOptions, decode_text};

/// The first bytes of files that people mistake for profiles.
const LOOK_ALIKES: [(&[u8], &str); 11] = [
    (b"\x7fELF", "a program or library, which belongs in a --symbols folder"),
    (b"\x89PNG", "a picture"),
    (b"PK\x03\x04", "a zip archive; unpack it"),
    (b"\x28\xb5\x2f\xfd", "a zstd file; decompress it"),
    (b"\xfd7zXZ", "an xz file; decompress it"),
    (b"\xdc\xdfJSLB", "the Firefox Profiler's binary container; save it as .json.gz"),
    (b"SIMPLEPERF", "simpleperf's own report; convert perf.data with its report_sample.py"),
    (b"BZh9", "a bzip2 file; decompress it"),
    (b"diff --git", "a patch, which belongs after --diff"),
    (b"<?xml", "XML or a flame graph's picture; pass the data that it was drawn from"),
    (b"<!DOCTYPE", "a web page or a flame graph; pass the data that it was drawn from"),
];

pub(crate) fn read(bytes: &[u8], options: ReadOptions<'_>) -> Result<Profile, ReadError> {
    if perf_data::recognizes(bytes) {
        return perf_data::read(std::io::Cursor::new(bytes), options);
    }
    if let Some((_, kind)) = LOOK_ALIKES.iter().find(|(start, _)| bytes.starts_with(start)) {
        return Err(ReadError::NotAProfile { looks_like: Some(kind) });
    }
    if jfr::recognizes(bytes) {
        return jfr::read(bytes, options.time);
    }
    if pprof::recognizes(bytes) {
        return pprof::read(bytes);
    }
    let text = decode_text(bytes);
    if text.trim_start().is_empty() {
        return Err(ReadError::Empty);
    }
    if text.chars().take(4096).any(|letter| letter == '\0') {
        return Err(ReadError::NotAProfile { looks_like: Some("binary data") });
    }
    if json::recognizes(&text) {
        json::read(&text, options.time)
    } else if text.starts_with(['`', '/'])
        && text.split_once('\n').is_some_and(|(_, rest)| json::recognizes(rest))
    {
        Err(ReadError::NotAProfile {
            looks_like: Some("JSON after a comment or a code fence; remove that"),
        })
    } else if callgrind::recognizes(&text) {
        callgrind::read(&text)
    } else if perf_script::recognizes(&text) {
        perf_script::read(&text, options.time)
    } else {
        folded::read(&text)
    }
}

/// Lines that end as on Unix, on Windows or on old Macs.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let end = if text.contains('\n') { '\n' } else { '\r' };
    text.split_terminator(end).map(|line| line.trim_end_matches('\r'))
}
