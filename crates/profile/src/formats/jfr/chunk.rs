//! A chunk of a recording: its events, the classes that describe them, and the constants that
//! they refer to.
//!
//! A chunk is a header of big-endian numbers, and then events. Two kinds of event serve the format
//! itself: one describes the classes, and the other holds *constants*. Those are values such as
//! threads, methods and stack traces, which are written once and then referred to by a key.
//!
//! Values stay in the file's bytes until they are asked for. They vary in size, so a field is found
//! by skipping those before it.

use rustc_hash::FxHashMap;

use super::damaged;
use super::metadata::{self, Class, Field, Shape};
use super::wire::{Text, Wire};
use crate::ReadError;
use crate::cursor::Cursor;

pub(super) const MAGIC: &[u8] = b"FLR\0";
const HEADER_BYTES: usize = 68;

// The offsets of single bytes in the header. Of each 16-bit version, only the low byte is read.
const MAJOR_VERSION_BYTE: usize = 5;
const MINOR_VERSION_BYTE: usize = 7;
const FLAGS_BYTE: usize = 67;
/// The flag that says that integers vary in length, which is the only way that [`Wire`] reads them.
const COMPRESSED_INTEGERS: u8 = 1;

// The positions of 64-bit words in the header.
const SIZE_WORD: usize = 1;
const START_NANOS_WORD: usize = 4;
const START_TICKS_WORD: usize = 6;
const TICKS_PER_SECOND_WORD: usize = 7;

// The class ids of the format's own events. All others are greater.
const METADATA: u64 = 0;
const CONSTANTS: u64 = 1;

/// Real classes nest three or four deep, but those of a damaged file can contain themselves.
const DEEPEST: usize = 16;

pub(super) struct Chunk<'a> {
    /// Nanoseconds since 1970 at which the chunk's clock read `start_ticks`.
    start_nanos: f64,
    start_ticks: f64,
    nanos_per_tick: f64,
    /// All that follows the header.
    body: &'a [u8],
    classes: FxHashMap<u64, Class>,
    /// The bytes that start with each constant, by its class and its key.
    constants: FxHashMap<(u64, u64), &'a [u8]>,
    /// This is false if the chunk was cut short or never finished.
    pub is_whole: bool,
}

/// An event, a constant, or a field of either.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    chunk: &'a Chunk<'a>,
    pub class: &'a Class,
    /// These start with the value, and may go on past its end.
    bytes: &'a [u8],
}

impl<'a> Chunk<'a> {
    /// Takes the first chunk off `file`. Returns `None` if the chunk ends before its metadata.
    pub fn take(file: &mut &'a [u8]) -> Result<Option<Self>, ReadError> {
        // This leaves `file` empty unless the chunk turns out to be whole.
        let Some((header, rest)) = std::mem::take(file).split_first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        check_header(header)?;
        let word = |position: usize| u64::from_be_bytes(header.as_chunks().0[position]);

        // A recorder that was killed has not written the chunk's size.
        let mut rest = Cursor(rest);
        let whole_body = word(SIZE_WORD)
            .checked_sub(HEADER_BYTES as u64)
            .filter(|length| *length > 0)
            .and_then(|length| rest.take(length));
        if whole_body.is_some() {
            *file = rest.0;
        }

        let chunk = Self {
            start_nanos: word(START_NANOS_WORD) as f64,
            start_ticks: word(START_TICKS_WORD) as i64 as f64,
            nanos_per_tick: 1e9 / word(TICKS_PER_SECOND_WORD).max(1) as f64,
            body: whole_body.unwrap_or(rest.0),
            classes: FxHashMap::default(),
            constants: FxHashMap::default(),
            is_whole: whole_body.is_some(),
        };
        chunk.with_classes_and_constants()
    }

    /// Lists the recorded events in the file's order, except those of an unknown class.
    pub fn events(&self) -> impl Iterator<Item = Value<'_>> {
        let mut body = Wire::new(self.body);
        std::iter::from_fn(move || body.event())
            .filter(|(class, _)| *class > CONSTANTS)
            .filter_map(|(class, fields)| self.value(class, fields.rest()))
    }

    pub fn class(&self, id: u64) -> Option<&Class> {
        self.classes.get(&id)
    }

    /// Converts a reading of the chunk's clock to seconds since 1970.
    pub fn time(&self, ticks: f64) -> f64 {
        (self.start_nanos + self.nanos(ticks - self.start_ticks)) / 1e9
    }

    /// Converts a duration on the chunk's clock to nanoseconds.
    pub fn nanos(&self, ticks: f64) -> f64 {
        ticks * self.nanos_per_tick
    }

    /// Reads the format's own events, wherever they are. Returns `None` if there is no metadata.
    fn with_classes_and_constants(mut self) -> Result<Option<Self>, ReadError> {
        let mut body = Wire::new(self.body);
        let events: Vec<_> = std::iter::from_fn(|| body.event())
            .filter(|(class, _)| matches!(*class, METADATA | CONSTANTS))
            .collect();
        if self.is_whole && !body.rest().is_empty() {
            return Err(damaged("an event's size is wrong"));
        }

        // A chunk can describe its classes more than once, and the last description holds.
        let Some((_, fields)) = events.iter().rfind(|(class, _)| *class == METADATA) else {
            return Ok(None);
        };
        self.classes =
            metadata::classes(*fields).ok_or_else(|| damaged("its metadata cannot be read"))?;

        for (_, fields) in events.into_iter().filter(|(class, _)| *class == CONSTANTS) {
            self.add_constants(fields)
                .ok_or_else(|| damaged("its constants cannot be read"))?;
        }
        Ok(Some(self))
    }

    /// Notes where each constant of an event starts. They come in pools, each of one class.
    fn add_constants(&mut self, mut wire: Wire<'a>) -> Option<()> {
        let (_start, _duration, _previous) = (wire.integer()?, wire.integer()?, wire.integer()?);
        let _kind = wire.take(1)?;

        let pools = wire.integer()?;
        for _ in 0..pools {
            let (class, count) = (wire.integer()?, wire.integer()?);
            for _ in 0..count {
                let (key, bytes) = (wire.integer()?, wire.rest());
                self.skip(class, &mut wire, 0)?;
                self.constants.insert((class, key), bytes);
            }
        }
        Some(())
    }

    fn value(&'a self, class: u64, bytes: &'a [u8]) -> Option<Value<'a>> {
        Some(Value {
            chunk: self,
            class: self.class(class)?,
            bytes,
        })
    }

    fn constant(&'a self, class: u64, key: u64) -> Option<Value<'a>> {
        self.value(class, self.constants.get(&(class, key))?)
    }

    /// Moves `wire` past one value of a class.
    ///
    /// A class without fields is refused. Every value thus takes at least a byte, and no count can
    /// make this run longer than the file.
    fn skip(&self, class: u64, wire: &mut Wire<'_>, depth: usize) -> Option<()> {
        match &self.class(class)?.shape {
            Shape::Bytes(count) => wire.take(*count).map(drop),
            Shape::Integer => wire.integer().map(drop),
            Shape::Text => wire.text().map(drop),
            Shape::Fields(fields) if fields.is_empty() || depth > DEEPEST => None,
            Shape::Fields(fields) => fields
                .iter()
                .try_for_each(|field| self.skip_field(field, wire, depth + 1)),
        }
    }

    fn skip_field(&self, field: &Field, wire: &mut Wire<'_>, depth: usize) -> Option<()> {
        for _ in 0..element_count(field, wire)? {
            if field.is_constant {
                let _key = wire.integer()?;
            } else {
                self.skip(field.class, wire, depth)?;
            }
        }
        Some(())
    }
}

impl<'a> Value<'a> {
    /// Returns a field, or `None` if there is none of that name or its key has no constant.
    pub fn field(self, name: &str) -> Option<Self> {
        self.items(name).next()
    }

    /// Lists the elements of a field, up to the first that cannot be read.
    pub fn items(self, name: &str) -> impl Iterator<Item = Self> + use<'a> {
        let chunk = self.chunk;
        let mut found = self.seek(name);
        std::iter::from_fn(move || {
            let (field, wire, elements_left) = found.as_mut()?;
            *elements_left = elements_left.checked_sub(1)?;
            if field.is_constant {
                return chunk.constant(field.class, wire.integer()?);
            }

            let bytes = wire.rest();
            chunk.skip(field.class, wire, 0)?;
            chunk.value(field.class, bytes)
        })
    }

    /// Returns a number that is the same for every reference to one constant, as a key for caches.
    pub fn identity(self) -> usize {
        self.bytes.as_ptr().addr()
    }

    /// Returns a field that is an integer, whose bits are taken as a signed 64-bit number.
    pub fn number(self, name: &str) -> Option<f64> {
        let value = self
            .field(name)
            .filter(|value| matches!(value.class.shape, Shape::Integer))?;
        let bits = Wire::new(value.bytes).integer()?;
        Some(bits as i64 as f64)
    }

    /// Returns a field that is a string, or is of a class such as a symbol that only wraps one.
    pub fn text(self, name: &str) -> Option<String> {
        let mut value = self.field(name)?;
        for _ in 0..DEEPEST {
            value = match &value.class.shape {
                Shape::Fields(fields) => value.field(&fields.first()?.name)?,
                Shape::Text => match Wire::new(value.bytes).text()? {
                    Text::Given(text) => return Some(text.into_owned()),
                    Text::Constant(key) => self.chunk.constant(value.class.id, key)?,
                },
                Shape::Bytes(_) | Shape::Integer => return None,
            };
        }
        None
    }

    /// Returns a field's description, the place of its first element, and the number of elements.
    fn seek(self, name: &str) -> Option<(&'a Field, Wire<'a>, u64)> {
        let Shape::Fields(fields) = &self.class.shape else {
            return None;
        };
        let position = fields.iter().position(|field| field.name == name)?;

        let mut wire = Wire::new(self.bytes);
        for earlier in &fields[..position] {
            self.chunk.skip_field(earlier, &mut wire, 0)?;
        }

        let field = &fields[position];
        let count = element_count(field, &mut wire)?;
        Some((field, wire, count))
    }
}

/// Refuses a header that is not a chunk's, or is of a version that cannot be read.
fn check_header(header: &[u8; HEADER_BYTES]) -> Result<(), ReadError> {
    if !header.starts_with(MAGIC) {
        return Err(damaged("a chunk is followed by something else"));
    }

    let (major, minor) = (header[MAJOR_VERSION_BYTE], header[MINOR_VERSION_BYTE]);
    if !(1..=2).contains(&major) || header[FLAGS_BYTE] & COMPRESSED_INTEGERS == 0 {
        return Err(ReadError::Unsupported {
            what: format!("this is version {major}.{minor} of the flight recorder's format"),
            advice: "record with OpenJDK 8u272, JDK 11 or later, or with async-profiler",
        });
    }
    Ok(())
}

/// Reads the count that an array starts with. Any other field has one element.
fn element_count(field: &Field, wire: &mut Wire<'_>) -> Option<u64> {
    if field.is_array {
        wire.integer()
    } else {
        Some(1)
    }
}
