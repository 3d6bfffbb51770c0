//! The framing of a `perf.data` file: its header, its sections and its stream of records.
//!
//! A *section* is a range of the file, which a pointer gives as an offset and a size. The header
//! points to the section of the events' attributes and to that of the records. It ends in a bitmap
//! of *features*, which are optional sections such as the host's name. Right after the records
//! comes a pointer for each bit that is set.
//!
//! A pipe cannot go back to fill in pointers. Its header is only the magic number and its own size,
//! and everything else comes as records.

use std::io::{self, Read, Seek, SeekFrom};

use zstd::stream::raw::{Decoder, Operation};

use super::damaged;
use super::metadata::Metadata;
use super::record::{self, Record, words};
use crate::cursor::Cursor;
use crate::{ReadError, limits};

/// The magic number is a word in the byte order of the recording machine.
pub(super) const MAGIC: &[u8] = b"PERFILE2";
pub(super) const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";

const FILE_HEADER_BYTES: u64 = 104;
const PIPE_HEADER_BYTES: u64 = 16;
const POINTER_BYTES: u64 = 16;
/// The size of the first version of `perf_event_attr`.
const SMALLEST_ATTRIBUTE_BYTES: u64 = 64;
/// The feature that marks a recording as a folder of files.
const DIRECTORY_FEATURE: usize = 24;

/// Records are read from the file in pieces of this size.
const CHUNK_BYTES: u64 = 256 << 10;
/// Sections that are needed are a few megabytes at most.
const LARGEST_SECTION: u64 = 256 << 20;
/// No more than this is read of one event's list of ids.
const MOST_ID_BYTES: u64 = 1 << 20;

/// An open recording, whose records can be visited any number of times.
pub(super) struct Container<R> {
    input: R,
    file_bytes: u64,
    /// The records lie between these two offsets.
    data_start: u64,
    data_end: u64,
    /// This is false if the file was cut short or never finished.
    has_all_sections: bool,
}

/// Where a section is.
#[derive(Clone, Copy)]
struct Pointer {
    offset: u64,
    bytes: u64,
}

/// Cuts records out of bytes that arrive in pieces.
#[derive(Default)]
struct Framer {
    /// The bytes that have arrived and have not been visited.
    pending: Vec<u8>,
    /// How much is left of a payload that follows its record.
    to_skip: u64,
}

impl<R: Read + Seek> Container<R> {
    /// Reads the header, and gives `metadata` the events and the features that it points to.
    pub fn open(mut input: R, metadata: &mut Metadata) -> Result<Self, ReadError> {
        let file_bytes = input.seek(SeekFrom::End(0))?;
        // These bounds are a pipe's. A file's header replaces them.
        let mut container = Self {
            input,
            file_bytes,
            data_start: PIPE_HEADER_BYTES,
            data_end: file_bytes,
            has_all_sections: true,
        };

        let header = Pointer::new(0, file_bytes.min(FILE_HEADER_BYTES));
        let header = container.section(header)?.unwrap_or_default();
        if header.starts_with(BIG_ENDIAN_MAGIC) {
            return Err(ReadError::Unsupported {
                what: "this perf.data file is from a big-endian machine".to_owned(),
                advice: "pass the output of `perf script` instead",
            });
        }

        match words(&header).collect::<Vec<_>>()[..] {
            [_magic, PIPE_HEADER_BYTES, ..] => {}
            [
                _magic,
                _header_bytes,
                entry_bytes,
                attributes_offset,
                attributes_bytes,
                data_offset,
                data_bytes,
                _event_types_offset,
                _event_types_bytes,
                ref features @ ..,
            ] => {
                let attributes = Pointer::new(attributes_offset, attributes_bytes);
                container.read_attributes(attributes, entry_bytes, metadata)?;

                container.data_start = data_offset;
                // perf fills in the size last, so a recorder that was killed leaves zero.
                match data_offset.checked_add(data_bytes) {
                    Some(end) if data_bytes > 0 && end <= file_bytes => {
                        container.data_end = end;
                        container.read_features(features, metadata)?;
                    }
                    _ => container.has_all_sections = false,
                }
            }
            _ => return Err(damaged("it ends inside its header")),
        }
        Ok(container)
    }

    /// Visits every record, inflating those that are compressed. Tells whether the file is whole.
    pub fn each_record(
        &mut self,
        mut visit: impl FnMut(Record<'_>) -> Result<(), ReadError>,
    ) -> Result<bool, ReadError> {
        let start = self.data_start.min(self.file_bytes);
        self.input.seek(SeekFrom::Start(start))?;
        let mut data = (&mut self.input).take(self.data_end.saturating_sub(self.data_start));

        // The compressed records are pieces of one zstd stream, which holds records in its turn.
        let (mut stored, mut inflated) = (Framer::default(), Framer::default());
        let mut decoder = Decoder::new()?;
        loop {
            let mut chunk = (&mut data).take(CHUNK_BYTES);
            if chunk.read_to_end(&mut stored.pending)? == 0 {
                break;
            }

            let outcome = stored.drain(&mut |record| match compressed_bytes(record) {
                Some(compressed) => {
                    inflate(&mut decoder, compressed, &mut inflated.pending)?;
                    inflated.drain(&mut visit)
                }
                None => visit(record),
            });
            match outcome {
                // A killed recorder can leave anything after its last good record.
                Err(ReadError::Damaged { .. }) if !self.has_all_sections => return Ok(false),
                outcome => outcome?,
            }
        }
        Ok(self.has_all_sections && stored.is_between_records() && inflated.is_between_records())
    }

    /// Reads the list of events. Each entry is a `perf_event_attr` and a pointer to its ids.
    fn read_attributes(
        &mut self,
        list: Pointer,
        entry_bytes: u64,
        metadata: &mut Metadata,
    ) -> Result<(), ReadError> {
        let cut_short = || damaged("it ends inside its list of events");
        let entries = self
            .section(list)?
            .filter(|_| (SMALLEST_ATTRIBUTE_BYTES..=list.bytes).contains(&entry_bytes))
            .ok_or_else(cut_short)?;

        for entry in entries.chunks_exact(entry_bytes as usize) {
            let (attribute, pointer) = entry.split_at(entry.len() - POINTER_BYTES as usize);
            let mut pointer = Pointer::parse(pointer).ok_or_else(cut_short)?;
            pointer.bytes = pointer.bytes.min(MOST_ID_BYTES);
            let ids = self.section(pointer)?.unwrap_or_default();
            metadata.events.add(attribute, &ids)?;
        }
        Ok(())
    }

    fn read_features(&mut self, bitmap: &[u64], metadata: &mut Metadata) -> Result<(), ReadError> {
        let present = (0..bitmap.len() * 64).filter(|bit| bitmap[bit / 64] >> (bit % 64) & 1 == 1);
        for (position, feature) in present.enumerate() {
            if feature == DIRECTORY_FEATURE {
                return Err(ReadError::Unsupported {
                    what: "this is part of a recording that `perf record --threads` split \
                           over several files"
                        .to_owned(),
                    advice: "pass the output of `perf script` instead",
                });
            }

            let entry_offset = self.data_end + POINTER_BYTES * position as u64;
            let entry = self.section(Pointer::new(entry_offset, POINTER_BYTES))?;
            let Some(pointer) = entry.as_deref().and_then(Pointer::parse) else {
                self.has_all_sections = false;
                continue;
            };
            match self.section(pointer)? {
                Some(section) => metadata.note_feature(feature as u64, &section),
                // A section that is too large to read is no sign that the file was cut short.
                None if pointer.bytes > LARGEST_SECTION => {}
                None => self.has_all_sections = false,
            }
        }
        Ok(())
    }

    /// Reads a section, or returns `None` if it is too large or runs past the end of the file.
    fn section(&mut self, Pointer { offset, bytes }: Pointer) -> io::Result<Option<Vec<u8>>> {
        let end = offset.checked_add(bytes);
        if bytes > LARGEST_SECTION || end.is_none_or(|end| end > self.file_bytes) {
            return Ok(None);
        }

        let mut section = vec![0; bytes as usize];
        self.input.seek(SeekFrom::Start(offset))?;
        self.input.read_exact(&mut section)?;
        Ok(Some(section))
    }
}

impl Pointer {
    fn new(offset: u64, bytes: u64) -> Self {
        Self { offset, bytes }
    }

    fn parse(encoded: &[u8]) -> Option<Self> {
        let mut encoded = Cursor(encoded);
        Some(Self::new(encoded.u64()?, encoded.u64()?))
    }
}

impl Framer {
    /// Tells whether the bytes so far end with a whole record, and with its payload if it has one.
    fn is_between_records(&self) -> bool {
        self.pending.is_empty() && self.to_skip == 0
    }

    /// Visits the records that have arrived whole, and keeps the start of the next for later.
    fn drain(
        &mut self,
        visit: &mut dyn FnMut(Record<'_>) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let mut rest = &self.pending[..];
        loop {
            let skipped = self.to_skip.min(rest.len() as u64);
            self.to_skip -= skipped;
            rest = &rest[skipped as usize..];

            let mut header = Cursor(rest);
            let (Some(kind), Some(misc), Some(size)) = (header.u32(), header.u16(), header.u16())
            else {
                break;
            };
            if size < record::HEADER_BYTES {
                return Err(damaged("a record is shorter than its header"));
            }
            let Some(whole) = rest.split_off(..usize::from(size)) else {
                break;
            };
            let body = &whole[usize::from(record::HEADER_BYTES)..];

            // These two are followed by a payload that the size in their header leaves out.
            self.to_skip = match kind {
                record::AUXTRACE => Cursor(body).u64().unwrap_or(0),
                record::TRACING_DATA => Cursor(body).u32().map_or(0, u64::from),
                _ => 0,
            };
            visit(Record { kind, misc, body })?;
        }

        let used = self.pending.len() - rest.len();
        self.pending.drain(..used);
        Ok(())
    }
}

/// Returns a record's piece of the zstd stream, or `None` if it is not a compressed record.
fn compressed_bytes(record: Record<'_>) -> Option<&[u8]> {
    match record.kind {
        record::COMPRESSED => Some(record.body),
        // This type is padded, so it starts with the length of its piece.
        record::COMPRESSED_ALIGNED => {
            let mut body = Cursor(record.body);
            let piece = body.u64().and_then(|length| body.take(length));
            Some(piece.unwrap_or_default())
        }
        _ => None,
    }
}

/// Appends to `out` what the next piece of the zstd stream inflates to.
fn inflate(
    decoder: &mut Decoder<'_>,
    mut compressed: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), ReadError> {
    let mut buffer = [0; 32 << 10];
    loop {
        let step = decoder
            .run_on_buffers(compressed, &mut buffer)
            .map_err(|error| damaged(&format!("zstd: {error}")))?;
        compressed = &compressed[step.bytes_read..];
        out.extend_from_slice(&buffer[..step.bytes_written]);
        if out.len() > limits::INFLATED_RECORD_BYTES {
            return Err(ReadError::too_many_bytes(
                "a compressed record",
                limits::INFLATED_RECORD_BYTES as u64,
            ));
        }

        // A decoder that filled the buffer may hold more output, even with no input left.
        if compressed.is_empty() && step.bytes_written < buffer.len() {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_whole_only_with_its_payload() {
        let mut framer = Framer::default();
        let mut is_whole_after = |bytes: &[u8]| {
            framer.pending.extend(bytes);
            framer.drain(&mut |_| Ok(())).unwrap();
            framer.is_between_records()
        };

        // The record has 16 bytes, and announces a payload of four.
        let header = [record::AUXTRACE.to_le_bytes(), [0, 0, 16, 0]].concat();
        assert!(!is_whole_after(&header));
        assert!(!is_whole_after(&4_u64.to_le_bytes()));
        assert!(is_whole_after(b"data"));
    }
}
