//! What a format's module declares so that its files are recognized and read.

use std::io::{Read, Seek};

use super::json::Members;
use super::text::Text;
use crate::{Format, Profile, ReadError, ReadOptions, TimeRange};

/// The reader of one format.
pub(super) struct Reader {
    /// The format that a file is taken for when this reader recognizes it.
    pub format: Format,
    /// How it appears in the list of formats that a user sees when a file is none of them.
    pub listed_as: &'static str,
    /// How its files are recognized and read.
    pub syntax: Syntax,
}

/// The kind of input that a reader takes, with its functions for that input.
///
/// `recognizes` may be given only the start of a file. It should accept a damaged file of its
/// format too, so that `read` can say what is wrong with it.
pub(super) enum Syntax {
    /// Bytes, all in memory.
    Binary {
        recognizes: fn(&[u8]) -> bool,
        read: fn(&[u8], Option<TimeRange>) -> Outcome,
    },
    /// Bytes that are read from the file as they are needed, so the file may exceed the memory.
    StreamedBinary {
        recognizes: fn(&[u8]) -> bool,
        read: fn(&mut dyn Seekable, ReadOptions<'_>) -> Outcome,
    },
    /// Decoded text, all in memory.
    Text {
        recognizes: fn(&str) -> bool,
        read: fn(&str, Option<TimeRange>) -> Outcome,
    },
    /// Decoded text that is read some lines at a time, so the file may exceed the memory.
    StreamedText {
        recognizes: fn(&str) -> bool,
        read: fn(Text<'_>, Option<TimeRange>) -> Outcome,
    },
    /// A JSON object, which is recognized by its top-level members.
    Json {
        recognizes: fn(&Members<'_>) -> bool,
        /// Text that comes early in such a file. It names the format of a file that was cut
        /// short, and so has no members to go by.
        early_marks: &'static [&'static str],
        read: fn(&str, &Members<'_>, Option<TimeRange>) -> Outcome,
    },
}

/// A file, or bytes in memory that stand in for one.
pub(super) trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

type Outcome = Result<Profile, ReadError>;

impl Reader {
    /// Tells whether this is the reader of a binary format, and a file that starts so is of it.
    pub fn recognizes_bytes(&self, start: &[u8]) -> bool {
        match self.syntax {
            Syntax::Binary { recognizes, .. } | Syntax::StreamedBinary { recognizes, .. } => {
                recognizes(start)
            }
            Syntax::Text { .. } | Syntax::StreamedText { .. } | Syntax::Json { .. } => false,
        }
    }
}
