//! Text that is read a piece at a time, so that memory does not follow a file's size.

use std::io::Read;

use crate::{ReadError, decode_text, limits};

const PIECE_BYTES: u64 = 1 << 20;

/// The text of a format that has a sample on each line, or on each few.
pub(crate) enum Text<'a> {
    Whole(&'a str),
    /// In an encoding whose line feeds are single bytes.
    Streamed(&'a mut dyn Read),
}

impl Text<'_> {
    /// Gives `read` whole lines, and whether they are the last. It returns how many of their bytes
    /// it has used, and gets the rest again with the next lines.
    pub fn each_piece(
        self,
        mut read: impl FnMut(&str, bool) -> Result<usize, ReadError>,
    ) -> Result<(), ReadError> {
        let input = match self {
            Text::Whole(text) => return read(text, true).map(drop),
            Text::Streamed(input) => input,
        };
        let (mut bytes, mut unused) = (Vec::new(), String::new());
        loop {
            // Asking for more with each failure keeps one huge sample from taking quadratic time.
            let wanted = PIECE_BYTES.max((bytes.len() + unused.len()) as u64);
            if wanted > limits::SAMPLE_BYTES {
                return Err(ReadError::too_many_bytes(
                    "one sample's text",
                    limits::SAMPLE_BYTES,
                ));
            }
            let is_last = (input.take(wanted).read_to_end(&mut bytes)? as u64) < wanted;
            let end = if is_last {
                bytes.len()
            } else {
                memchr::memrchr(b'\n', &bytes).map_or(0, |at| at + 1)
            };
            let mut text = decode_text(&bytes[..end]);
            if !unused.is_empty() {
                text = (unused + &text).into();
            }
            unused = text[read(&text, is_last)?..].to_owned();
            bytes.drain(..end);
            if is_last {
                return Ok(());
            }
        }
    }
}

/// Lines that end as on Unix, on Windows or on old Macs, each with the position of its first byte.
pub(super) fn placed_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mark = if text.contains('\n') { b'\n' } else { b'\r' };
    let unended = text
        .bytes()
        .last()
        .is_some_and(|last| last != mark)
        .then_some(text.len());
    memchr::memchr_iter(mark, text.as_bytes())
        .chain(unended)
        .scan(0, |next, end| {
            let start = std::mem::replace(next, end + 1);
            Some((start, text[start..end].trim_end_matches('\r')))
        })
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    placed_lines(text).map(|(_, line)| line)
}
