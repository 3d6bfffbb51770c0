//! A chunk of a recording: its events, the classes that describe them, and the constants that
//! they refer to. Values stay in the file's bytes until they are asked for.

use rustc_hash::FxHashMap;

use super::damaged;
use super::metadata::{self, Class, Field, Shape};
use super::wire::{Text, Wire};
use crate::ReadError;
use crate::cursor::Cursor;

pub(super) const MAGIC: &[u8] = b"FLR\0";
const HEADER_BYTES: usize = 68;
const METADATA: u64 = 0;
const CONSTANTS: u64 = 1;
/// Real classes nest three or four deep.
const DEEPEST: usize = 16;

pub(super) struct Chunk<'a> {
    /// Nanoseconds since 1970 at which the chunk's clock read `start_ticks`.
    start_nanos: f64,
    start_ticks: f64,
    nanos_per_tick: f64,
    body: &'a [u8],
    classes: FxHashMap<u64, Class>,
    /// By class and key.
    constants: FxHashMap<(u64, u64), &'a [u8]>,
    pub is_whole: bool,
}

/// An event, or one of its fields.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    chunk: &'a Chunk<'a>,
    pub class: &'a Class,
    bytes: &'a [u8],
}

impl<'a> Chunk<'a> {
    /// Takes the first chunk off `file`. `None` if the file ends before the chunk's metadata.
    pub fn take(file: &mut &'a [u8]) -> Result<Option<Self>, ReadError> {
        let Some((header, rest)) = std::mem::take(file).split_first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        if !header.starts_with(MAGIC) {
            return Err(damaged("a chunk is followed by something else"));
        }
        let (major, has_short_integers) = (header[5], header[HEADER_BYTES - 1] & 1 == 1);
        if !(1..=2).contains(&major) || !has_short_integers {
            return Err(ReadError::Unsupported {
                what: format!(
                    "this is version {major}.{} of the flight recorder's format",
                    header[7]
                ),
                advice: "record with OpenJDK 8u272, JDK 11 or later, or with async-profiler",
            });
        }
        let word = |at: usize| u64::from_be_bytes(header.as_chunks().0[at]);
        let mut rest = Cursor(rest);
        // A recorder that was killed has not written the chunk's size.
        let length = word(1)
            .checked_sub(HEADER_BYTES as u64)
            .filter(|length| *length > 0);
        let body = length.and_then(|length| rest.take(length));
        *file = body.map_or(&[], |_| rest.0);
        let mut chunk = Self {
            start_nanos: word(4) as f64,
            start_ticks: word(6) as i64 as f64,
            nanos_per_tick: 1e9 / word(7).max(1) as f64,
            is_whole: body.is_some(),
            body: body.unwrap_or(rest.0),
            classes: FxHashMap::default(),
            constants: FxHashMap::default(),
        };
        let mut scanned = Wire::new(chunk.body);
        let events: Vec<_> = std::iter::from_fn(|| scanned.event())
            .filter(|(kind, _)| *kind <= CONSTANTS)
            .collect();
        if chunk.is_whole && !scanned.rest().is_empty() {
            return Err(damaged("an event's size is wrong"));
        }
        let Some((_, described)) = events.iter().rfind(|(kind, _)| *kind == METADATA) else {
            return Ok(None);
        };
        chunk.classes =
            metadata::classes(*described).ok_or_else(|| damaged("its metadata cannot be read"))?;
        for (_, pools) in events.into_iter().filter(|(kind, _)| *kind == CONSTANTS) {
            chunk
                .add_constants(pools)
                .ok_or_else(|| damaged("its constants cannot be read"))?;
        }
        Ok(Some(chunk))
    }

    pub fn events(&self) -> impl Iterator<Item = Value<'_>> {
        let mut body = Wire::new(self.body);
        let events = std::iter::from_fn(move || body.event()).filter(|(kind, _)| *kind > CONSTANTS);
        events.filter_map(|(kind, fields)| self.value(kind, fields.rest()))
    }

    pub fn class(&self, id: u64) -> Option<&Class> {
        self.classes.get(&id)
    }

    /// Seconds since 1970.
    pub fn time(&self, ticks: f64) -> f64 {
        (self.start_nanos + self.nanos(ticks - self.start_ticks)) / 1e9
    }

    pub fn nanos(&self, ticks: f64) -> f64 {
        ticks * self.nanos_per_tick
    }

    fn add_constants(&mut self, mut wire: Wire<'a>) -> Option<()> {
        let (_start, _duration, _previous) = (wire.integer()?, wire.integer()?, wire.integer()?);
        let _kind = wire.take(1)?;
        for _ in 0..wire.integer()? {
            let class = wire.integer()?;
            for _ in 0..wire.integer()? {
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

    /// Every value takes at least a byte, so that no count can make this run longer than the file.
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
        let count = if field.is_array { wire.integer()? } else { 1 };
        (0..count).try_for_each(|_| match field.is_constant {
            true => wire.integer().map(drop),
            false => self.skip(field.class, wire, depth),
        })
    }
}

impl<'a> Value<'a> {
    /// `None` if there is no such field, or if it is null.
    pub fn field(self, name: &str) -> Option<Self> {
        self.items(name).next()
    }

    /// The elements of a field that is an array.
    pub fn items(self, name: &str) -> impl Iterator<Item = Self> + use<'a> {
        let chunk = self.chunk;
        let mut found = self.seek(name);
        std::iter::from_fn(move || {
            let (field, wire, count) = found.as_mut()?;
            *count = count.checked_sub(1)?;
            if field.is_constant {
                return chunk.constant(field.class, wire.integer()?);
            }
            let bytes = wire.rest();
            chunk.skip(field.class, wire, 0)?;
            chunk.value(field.class, bytes)
        })
    }

    /// A field's description, its first element and their number.
    fn seek(self, name: &str) -> Option<(&'a Field, Wire<'a>, u64)> {
        let Shape::Fields(fields) = &self.class.shape else {
            return None;
        };
        let at = fields.iter().position(|field| field.name == name)?;
        let mut wire = Wire::new(self.bytes);
        fields[..at]
            .iter()
            .try_for_each(|field| self.chunk.skip_field(field, &mut wire, 0))?;
        let count = if fields[at].is_array {
            wire.integer()?
        } else {
            1
        };
        Some((&fields[at], wire, count))
    }

    /// The same for every reference to one constant of a chunk.
    pub fn identity(self) -> usize {
        self.bytes.as_ptr().addr()
    }

    pub fn number(self, name: &str) -> Option<f64> {
        let value = self
            .field(name)
            .filter(|value| matches!(value.class.shape, Shape::Integer))?;
        Wire::new(value.bytes)
            .integer()
            .map(|bits| bits as i64 as f64)
    }

    /// A field that is a string, or a class such as a symbol that only wraps one.
    pub fn text(self, name: &str) -> Option<String> {
        let mut value = self.field(name)?;
        for _ in 0..DEEPEST {
            value = match &value.class.shape {
                Shape::Fields(fields) => value.field(&fields.first()?.name)?,
                Shape::Text => match Wire::new(value.bytes).text()? {
                    Text::Given(text) => return Some(text.into_owned()),
                    Text::Constant(key) => self.chunk.constant(value.class.id, key)?,
                },
                _ => return None,
            };
        }
        None
    }
}
