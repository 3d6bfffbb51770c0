//! How the flight recorder writes integers, strings and events.

use std::borrow::Cow;

use crate::cursor::Cursor;

#[derive(Clone, Copy)]
pub(super) struct Wire<'a>(Cursor<'a>);

pub(super) enum Text<'a> {
    Given(Cow<'a, str>),
    /// A key into the chunk's strings.
    Constant(u64),
}

impl<'a> Wire<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Cursor(bytes))
    }

    pub fn rest(self) -> &'a [u8] {
        self.0.0
    }

    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.take(length)
    }

    /// Seven bits a byte, lowest first, and all eight of the ninth.
    pub fn integer(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.0.u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        Some(value | u64::from(self.0.u8()?) << 56)
    }

    pub fn text(&mut self) -> Option<Text<'a>> {
        let encoding = self.0.u8()?;
        let number = if encoding < 2 { 0 } else { self.integer()? };
        Some(Text::Given(match encoding {
            0 | 1 => Cow::Borrowed(""),
            2 => return Some(Text::Constant(number)),
            3 => String::from_utf8_lossy(self.take(number)?),
            4 => {
                let units = (0..number).map(|_| self.integer().map(|unit| unit as u16));
                String::from_utf16_lossy(&units.collect::<Option<Vec<_>>>()?).into()
            }
            5 => encoding_rs::mem::decode_latin1(self.take(number)?),
            _ => return None,
        }))
    }

    /// The class and the fields of the next event. Its size counts the size itself.
    pub fn event(&mut self) -> Option<(u64, Self)> {
        let mut ahead = *self;
        let mut event = Self::new(ahead.take({ *self }.integer()?)?);
        let (_size, class) = (event.integer()?, event.integer()?);
        *self = ahead;
        Some((class, event))
    }
}
