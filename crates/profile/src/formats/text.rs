//! Text that is read a piece at a time, so that memory does not follow a file's size.

use std::io::Read;

use crate::{ReadError, decode_text, limits};

/// How many bytes are read at a time, unless one sample needs more.
const PIECE_BYTES: u64 = 1 << 20;

/// The text of a format that has a sample on each line, or on each few.
pub(crate) enum Text<'a> {
    /// Decoded text that is in memory. It makes one piece.
    Whole(&'a str),
    /// Bytes that have yet to be read. They are cut into lines before they are decoded, so a line
    /// feed must be a single byte in their encoding.
    Streamed(&'a mut dyn Read),
}

impl Text<'_> {
    /// Calls `read` with each piece of whole lines, and tells it whether that piece is the last.
    ///
    /// `read` returns how many bytes of the piece it has used. It gets the rest again at the start
    /// of the next piece, so it can put off a sample that may be incomplete.
    pub fn each_piece(
        self,
        mut read: impl FnMut(&str, bool) -> Result<usize, ReadError>,
    ) -> Result<(), ReadError> {
        let input = match self {
            Text::Whole(text) => return read(text, true).map(drop),
            Text::Streamed(input) => input,
        };

        let mut undecoded = Vec::new();
        let mut unused = String::new();
        loop {
            // Doubling what is left over keeps one huge sample from taking quadratic time.
            let wanted = PIECE_BYTES.max((undecoded.len() + unused.len()) as u64);
            if wanted > limits::SAMPLE_BYTES {
                return Err(ReadError::too_many_bytes(
                    "one sample's text",
                    limits::SAMPLE_BYTES,
                ));
            }
            let received = input.take(wanted).read_to_end(&mut undecoded)?;
            let is_last = (received as u64) < wanted;

            let end = if is_last {
                undecoded.len()
            } else {
                memchr::memrchr(b'\n', &undecoded).map_or(0, |line_feed| line_feed + 1)
            };
            let mut piece = decode_text(&undecoded[..end]);
            if !unused.is_empty() {
                piece = (unused + &piece).into();
            }

            let used = read(&piece, is_last)?;
            unused = piece[used..].to_owned();
            undecoded.drain(..end);
            if is_last {
                return Ok(());
            }
        }
    }
}

/// Lists the lines of a text, each with the position of its first byte. They may end as on Unix,
/// on Windows or on old Macs.
pub(super) fn placed_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let terminator = if text.contains('\n') { b'\n' } else { b'\r' };
    let end_of_unterminated_line = text
        .bytes()
        .last()
        .is_some_and(|last| last != terminator)
        .then_some(text.len());

    memchr::memchr_iter(terminator, text.as_bytes())
        .chain(end_of_unterminated_line)
        .scan(0, |next_start, end| {
            let start = std::mem::replace(next_start, end + 1);
            Some((start, text[start..end].trim_end_matches('\r')))
        })
}

/// Does as [`placed_lines`], without the positions.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    placed_lines(text).map(|(_, line)| line)
}
