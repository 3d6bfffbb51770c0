//! One reader for each profile format, and the choice between them by a file's content.
//!
//! To add a format, write a module that declares a [`Format`](crate::Format) and a [`Reader`],
//! and add the reader to [`READERS`]. `speedscope.rs` is a short example.

mod callgrind;
mod cpuprofile;
mod firefox;
mod folded;
mod jfr;
mod json;
mod perf_data;
mod perf_script;
pub(crate) mod pprof;
mod reader;
mod speedscope;
mod text;

use std::io::{BufRead, Cursor, Seek};

use self::reader::{Reader, Syntax};
use self::text::{Text, lines};
use crate::{Profile, ReadError, ReadOptions, decode_text, refuse_unmarked_utf16};

/// Every reader. Binary formats are tried first, then JSON, then other text. Among those of one
/// kind, the first that recognizes a file reads it, so a format with a weak signature comes late:
/// pprof has no magic number, and folded stacks accept any text.
const READERS: &[Reader] = &[
    perf_data::READER,
    jfr::READER,
    pprof::READER,
    firefox::READER,
    speedscope::READER,
    cpuprofile::READER,
    callgrind::READER,
    perf_script::READER,
    folded::READER,
];

/// How many bytes at the start of a text are taken to be enough to tell its format. It was set by
/// hand, to be far longer than any format's header.
const ENOUGH_TO_TELL: usize = 64 << 10;

/// How many characters at the start of a text are searched for a zero, which no text format has.
/// It was set by hand. A zero further on costs only the line that holds it.
const SEARCHED_FOR_ZERO: usize = 4096;

/// The first bytes of files that people mistake for profiles, each with what to tell them.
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

/// Reads a file that is in memory, with the reader that recognizes it.
pub(crate) fn read(bytes: &[u8], options: ReadOptions<'_>) -> Result<Profile, ReadError> {
    match binary_syntax(bytes)? {
        Some(Syntax::Binary { read, .. }) => return read(bytes, options.time),
        Some(Syntax::StreamedBinary { read, .. }) => return read(&mut Cursor::new(bytes), options),
        _ => {}
    }

    let text = decode_text(bytes);
    refuse_unreadable_text(&text)?;
    if json::recognizes(&text) {
        return json::read(&text, options.time);
    }

    match text_syntax(&text) {
        Some(Syntax::Text { read, .. }) => read(&text, options.time),
        Some(Syntax::StreamedText { read, .. }) => read(Text::Whole(&text), options.time),
        _ => Err(ReadError::NotAProfile { looks_like: None }),
    }
}

/// Reads a file without loading all of it, if its format allows that. Otherwise this returns
/// `None` and leaves the file unread, for [`read`].
pub(crate) fn stream(
    file: &mut (impl BufRead + Seek),
    options: &mut ReadOptions<'_>,
) -> Result<Option<Profile>, ReadError> {
    let start = file.fill_buf()?;
    match binary_syntax(start)?.or_else(|| long_text_syntax(start)) {
        Some(Syntax::StreamedBinary { read, .. }) => read(file, std::mem::take(options)).map(Some),
        Some(Syntax::StreamedText { read, .. }) => {
            read(Text::Streamed(file), options.time).map(Some)
        }
        _ => Ok(None),
    }
}

/// Tells whether a file that starts with these bytes is surely a profile. If not, it may still be
/// one: the start of JSON or of a short text does not tell.
pub fn is_start_of_profile(start: &[u8]) -> bool {
    if [perf_data::READER, jfr::READER]
        .iter()
        .any(|reader| reader.recognizes_bytes(start))
    {
        return true;
    }

    // Lines of results can end in numbers, as folded stacks do, but those have no callers.
    let whole_lines = &start[..memchr::memrchr(b'\n', start).unwrap_or(0)];
    long_text_syntax(start).is_some()
        && read(whole_lines, ReadOptions::default()).is_ok_and(|profile| {
            let mut stacks = profile.tree.stacks();
            profile.warnings.is_empty() && stacks.any(|stack| profile.tree.parent(stack).is_some())
        })
}

/// Lists the formats that can be read, as "a, b and c".
pub(crate) fn list() -> String {
    let mut names: Vec<_> = READERS.iter().map(|reader| reader.listed_as).collect();
    let last = names.pop().unwrap_or_default();
    format!("{} and {last}", names.join(", "))
}

/// Finds the binary format of a file that starts with these bytes. A file that is known to be no
/// profile, such as a zip archive, is an error.
fn binary_syntax(start: &[u8]) -> Result<Option<&'static Syntax>, ReadError> {
    for (magic, description) in LOOK_ALIKES {
        if start.starts_with(magic) {
            return Err(ReadError::looks_like(description));
        }
    }

    let reader = READERS.iter().find(|reader| reader.recognizes_bytes(start));
    Ok(reader.map(|reader| &reader.syntax))
}

/// Finds the format of a text that is not JSON.
fn text_syntax(text: &str) -> Option<&'static Syntax> {
    let mut syntaxes = READERS.iter().map(|reader| &reader.syntax);
    syntaxes.find(|syntax| match syntax {
        Syntax::Text { recognizes, .. } | Syntax::StreamedText { recognizes, .. } => {
            recognizes(text)
        }
        Syntax::Binary { .. } | Syntax::StreamedBinary { .. } | Syntax::Json { .. } => false,
    })
}

/// Finds a text's format from the whole lines at its start. It returns `None` for a text that has
/// to be loaded whole: a short one, JSON, or one with zero bytes. The last is UTF-16, which cannot
/// be cut into lines before it is decoded.
fn long_text_syntax(start: &[u8]) -> Option<&'static Syntax> {
    let whole_lines = &start[..memchr::memrchr(b'\n', start)?];
    if whole_lines.len() < ENOUGH_TO_TELL || whole_lines.contains(&0) {
        return None;
    }

    let text = decode_text(whole_lines);
    if refuse_unreadable_text(&text).is_err() || json::recognizes(&text) {
        return None;
    }
    text_syntax(&text)
}

/// Refuses text that no reader should be given, with a message that says what it seems to be.
fn refuse_unreadable_text(text: &str) -> Result<(), ReadError> {
    if text.trim_start().is_empty() {
        return Err(ReadError::Empty);
    }

    refuse_unmarked_utf16(text)?;
    let mut start = text.chars().take(SEARCHED_FOR_ZERO);
    if start.any(|letter| letter == '\0') {
        return Err(ReadError::looks_like("binary data"));
    }

    if text.starts_with(['`', '/'])
        && let Some((_, after_first_line)) = text.split_once('\n')
        && json::recognizes(after_first_line)
    {
        return Err(ReadError::looks_like(
            "JSON after a comment or a code fence; remove that",
        ));
    }
    Ok(())
}
