//! How the flight recorder writes integers, strings and events.
//!
//! An integer of any type takes from one to nine bytes. A string starts with a byte that names its
//! encoding. An event is its size, the id of its class, and then its fields.

use std::borrow::Cow;

use crate::cursor::Cursor;

// The encodings of a string.
const NULL: u8 = 0;
const EMPTY: u8 = 1;
const CONSTANT: u8 = 2;
const UTF8: u8 = 3;
/// Java's `char`s, which are units of UTF-16, each written as an integer.
const CHARS: u8 = 4;
const LATIN1: u8 = 5;

/// The bit of an integer's byte that says that another byte follows.
const CONTINUES: u8 = 0x80;
/// The first eight bytes of an integer hold seven bits each.
const NINTH_BYTE_SHIFT: u32 = 56;

/// A place in a chunk to read from. A read gives `None` if the bytes are damaged or run out.
#[derive(Clone, Copy)]
pub(super) struct Wire<'a>(Cursor<'a>);

/// A string as it is written.
pub(super) enum Text<'a> {
    Given(Cow<'a, str>),
    /// The key of a string among the chunk's constants.
    Constant(u64),
}

impl<'a> Wire<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Cursor(bytes))
    }

    /// Returns the bytes that have not been read.
    pub fn rest(self) -> &'a [u8] {
        self.0.0
    }

    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.take(length)
    }

    /// Reads an integer, lowest bits first. A ninth byte is always the last, so all its bits count.
    pub fn integer(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..NINTH_BYTE_SHIFT).step_by(7) {
            let byte = self.0.u8()?;
            value |= u64::from(byte & !CONTINUES) << shift;
            if byte & CONTINUES == 0 {
                return Some(value);
            }
        }
        Some(value | u64::from(self.0.u8()?) << NINTH_BYTE_SHIFT)
    }

    /// Reads a string. A null one is taken to be empty.
    pub fn text(&mut self) -> Option<Text<'a>> {
        let text = match self.0.u8()? {
            NULL | EMPTY => Cow::Borrowed(""),
            CONSTANT => return self.integer().map(Text::Constant),
            UTF8 => String::from_utf8_lossy(self.counted_bytes()?),
            CHARS => {
                let length = self.integer()?;
                let units = (0..length).map(|_| self.integer().map(|unit| unit as u16));
                String::from_utf16_lossy(&units.collect::<Option<Vec<_>>>()?).into()
            }
            LATIN1 => encoding_rs::mem::decode_latin1(self.counted_bytes()?),
            _ => return None,
        };
        Some(Text::Given(text))
    }

    /// Reads an event, and returns its class and its fields. If that fails, nothing is consumed.
    pub fn event(&mut self) -> Option<(u64, Self)> {
        // The size counts its own bytes, so it is read from a copy.
        let size = Self::new(self.rest()).integer()?;
        let mut after = *self;
        let mut event = Self::new(after.take(size)?);
        let (_size, class) = (event.integer()?, event.integer()?);

        *self = after;
        Some((class, event))
    }

    /// Reads a length, and then that many bytes.
    fn counted_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.integer()?;
        self.take(length)
    }
}
