//! The framing of a `perf.data` file: its header, its sections and its stream of records.

use std::io::{self, Read, Seek, SeekFrom};

use zstd::stream::raw::{Decoder, Operation};

use super::{Metadata, damaged};
use crate::cursor::Cursor;
use crate::{ReadError, limits};

const PIPE_HEADER_BYTES: u64 = 16;
const RECORD_HEADER_BYTES: usize = 8;
const CHUNK_BYTES: u64 = 256 << 10;
/// Sections that are needed are a few megabytes at most.
const LARGEST_SECTION: u64 = 256 << 20;

const TRACING_DATA: u32 = 66;
const AUXTRACE: u32 = 71;
const COMPRESSED: u32 = 81;
const COMPRESSED_ALIGNED: u32 = 83;
const DIRECTORY_FEATURE: usize = 24;

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    pub body: &'a [u8],
}

pub(super) struct Container<R> {
    input: R,
    file_bytes: u64,
    data_start: u64,
    data_end: u64,
    has_all_sections: bool,
}

impl<R: Read + Seek> Container<R> {
    /// Reads the header, and hands the sections that it points to to `metadata`.
    pub fn open(mut input: R, metadata: &mut Metadata) -> Result<Self, ReadError> {
        let file_bytes = input.seek(SeekFrom::End(0))?;
        let mut this = Self {
            input,
            file_bytes,
            data_start: PIPE_HEADER_BYTES,
            data_end: file_bytes,
            has_all_sections: true,
        };
        let header = this.section(0, file_bytes.min(104))?.unwrap_or_default();
        if header.starts_with(b"2ELIFREP") {
            return Err(ReadError::Unsupported {
                what: "this perf.data file is from a big-endian machine".to_owned(),
                advice: "pass the output of `perf script` instead",
            });
        }
        let words: Vec<u64> = header
            .as_chunks()
            .0
            .iter()
            .map(|word| u64::from_le_bytes(*word))
            .collect();
        match words[..] {
            [_, PIPE_HEADER_BYTES, ..] => {}
            [
                _,
                _,
                attribute_bytes,
                attributes_at,
                attributes_bytes,
                data_at,
                data_bytes,
                _,
                _,
                ref features @ ..,
            ] => {
                this.read_attributes(attributes_at, attributes_bytes, attribute_bytes, metadata)?;
                this.data_start = data_at;
                // perf fills in the size last, so a recorder that was killed leaves zero.
                match data_at.checked_add(data_bytes) {
                    Some(end) if data_bytes > 0 && end <= file_bytes => {
                        this.data_end = end;
                        this.read_features(features, metadata)?;
                    }
                    _ => this.has_all_sections = false,
                }
            }
            _ => return Err(damaged("it ends inside its header")),
        }
        Ok(this)
    }

    /// Visits every record, inflating those that are compressed. Tells whether the file is whole.
    pub fn each_record(
        &mut self,
        mut visit: impl FnMut(Record<'_>) -> Result<(), ReadError>,
    ) -> Result<bool, ReadError> {
        self.input
            .seek(SeekFrom::Start(self.data_start.min(self.file_bytes)))?;
        let mut data = (&mut self.input).take(self.data_end.saturating_sub(self.data_start));
        let (mut outer, mut inner) = (Framer::default(), Framer::default());
        let mut decoder = Decoder::new()?;
        while (&mut data)
            .take(CHUNK_BYTES)
            .read_to_end(&mut outer.pending)?
            > 0
        {
            let outcome = outer.drain(&mut |record| {
                let mut body = Cursor(record.body);
                let compressed = match record.kind {
                    COMPRESSED => record.body,
                    COMPRESSED_ALIGNED => body
                        .u64()
                        .and_then(|length| body.take(length))
                        .unwrap_or_default(),
                    _ => return visit(record),
                };
                inflate(&mut decoder, compressed, &mut inner.pending)?;
                inner.drain(&mut visit)
            });
            match outcome {
                // A killed recorder can leave anything after its last good record.
                Err(ReadError::Damaged { .. }) if !self.has_all_sections => return Ok(false),
                outcome => outcome?,
            }
        }
        Ok(self.has_all_sections && outer.pending.is_empty() && inner.pending.is_empty())
    }

    fn read_attributes(
        &mut self,
        at: u64,
        bytes: u64,
        each: u64,
        metadata: &mut Metadata,
    ) -> Result<(), ReadError> {
        let cut = || damaged("it ends inside its list of events");
        let section = self
            .section(at, bytes)?
            .filter(|_| (64..=bytes).contains(&each))
            .ok_or_else(cut)?;
        for entry in section.chunks_exact(each as usize) {
            let (attribute, ids) = entry.split_at(entry.len() - 16);
            let mut ids = Cursor(ids);
            let (at, bytes) = ids.u64().zip(ids.u64()).ok_or_else(cut)?;
            let ids = self.section(at, bytes.min(1 << 20))?.unwrap_or_default();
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
            let entry = self
                .section(self.data_end + 16 * position as u64, 16)?
                .unwrap_or_default();
            let mut entry = Cursor(&entry);
            match entry.u64().zip(entry.u64()) {
                Some((at, bytes)) => match self.section(at, bytes)? {
                    Some(section) => metadata.note_feature(feature as u64, &section),
                    None => self.has_all_sections &= bytes > LARGEST_SECTION,
                },
                None => self.has_all_sections = false,
            }
        }
        Ok(())
    }

    fn section(&mut self, at: u64, bytes: u64) -> io::Result<Option<Vec<u8>>> {
        if bytes > LARGEST_SECTION
            || at
                .checked_add(bytes)
                .is_none_or(|end| end > self.file_bytes)
        {
            return Ok(None);
        }
        let mut section = vec![0; bytes as usize];
        self.input.seek(SeekFrom::Start(at))?;
        self.input.read_exact(&mut section)?;
        Ok(Some(section))
    }
}

/// Cuts records out of bytes that arrive in pieces.
#[derive(Default)]
struct Framer {
    pending: Vec<u8>,
    /// Bytes of a payload that follows its record, and that have yet to arrive.
    to_skip: u64,
}

impl Framer {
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
            if usize::from(size) < RECORD_HEADER_BYTES {
                return Err(damaged("a record is shorter than its header"));
            }
            let Some(record) = rest.split_off(..usize::from(size)) else {
                break;
            };
            let body = &record[RECORD_HEADER_BYTES..];
            self.to_skip = match kind {
                AUXTRACE => Cursor(body).u64().unwrap_or(0),
                TRACING_DATA => Cursor(body).u32().map_or(0, u64::from),
                _ => 0,
            };
            visit(Record { kind, misc, body })?;
        }
        let used = self.pending.len() - rest.len();
        self.pending.drain(..used);
        Ok(())
    }
}

/// The compressed records of a file are pieces of one zstd stream.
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
        if compressed.is_empty() && step.bytes_written < buffer.len() {
            return Ok(());
        }
    }
}
