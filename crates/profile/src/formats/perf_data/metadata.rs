//! What a recording says about itself: its events, build ids, machine and command.
//!
//! A file has most of this in the sections of its features, and a pipe has the same bytes in
//! records. Both report lost samples in records.

use rustc_hash::FxHashMap;

use super::damaged;
use super::events::Events;
use super::record::{self, Record};
use crate::cursor::Cursor;
use crate::{Architecture, Capture, ReadError};

// The features that are used, by their bits in the header (perf's `HEADER_*`).
const FEATURE_BUILD_ID: u64 = 2;
const FEATURE_HOSTNAME: u64 = 3;
const FEATURE_ARCHITECTURE: u64 = 6;
const FEATURE_CPU: u64 = 8;
const FEATURE_COMMAND: u64 = 11;
const FEATURE_EVENTS: u64 = 12;

/// The room that a record has for a build id, its length and padding.
const BUILD_ID_FIELD_BYTES: usize = 24;
const LONGEST_BUILD_ID: usize = 20;
/// Marks a build id whose length is given, in the byte after the longest id.
const MISC_BUILD_ID_HAS_SIZE: u16 = 1 << 15;

#[derive(Default)]
pub(super) struct Metadata {
    pub events: Events,
    /// Each binary's build id in hex, by its path.
    pub build_ids: FxHashMap<String, String>,
    /// This is `None` if it is not given, or is one whose stacks cannot be unwound.
    pub architecture: Option<Architecture>,
    pub capture: Capture,
}

impl Metadata {
    /// Takes in a record if it holds metadata, and ignores any other.
    pub fn note_record(&mut self, record: Record<'_>) -> Result<(), ReadError> {
        let mut body = Cursor(record.body);
        match record.kind {
            record::LOST => {
                let (_id, lost) = (body.u64(), body.u64().unwrap_or(0));
                self.capture.lost_samples = self.capture.lost_samples.saturating_add(lost);
            }
            record::ATTRIBUTE => {
                // The attribute gives its own size, and the event's ids fill the rest.
                let (_kind, size) = (body.u32(), body.u32());
                let (attribute, ids) = size
                    .and_then(|size| record.body.split_at_checked(size as usize))
                    .ok_or_else(|| damaged("an event is cut short"))?;
                self.events.add(attribute, ids)?;
            }
            record::BUILD_ID => _ = self.note_build_id(record.misc, body),
            record::FEATURE => {
                if let Some(feature) = body.u64() {
                    self.note_feature(feature, body.0);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes in a feature's section. A damaged one is no error, since samples can be read without.
    pub fn note_feature(&mut self, feature: u64, section: &[u8]) {
        let mut section = Cursor(section);
        match feature {
            FEATURE_BUILD_ID => _ = self.note_build_ids(section),
            FEATURE_HOSTNAME => self.capture.host = string(&mut section),
            FEATURE_CPU => self.capture.cpu = string(&mut section),
            FEATURE_COMMAND => self.capture.command = profiled_command(section),
            FEATURE_EVENTS => _ = self.note_event_names(section),
            FEATURE_ARCHITECTURE => {
                self.architecture = match string(&mut section).as_deref() {
                    Some("x86_64") => Some(Architecture::X86_64),
                    Some("aarch64" | "arm64") => Some(Architecture::Aarch64),
                    _ => None,
                }
            }
            _ => {}
        }
    }

    /// Takes in a section that is a series of build id records, up to the first that is damaged.
    fn note_build_ids(&mut self, mut section: Cursor<'_>) -> Option<()> {
        while !section.0.is_empty() {
            let (_kind, misc, size) = (section.u32()?, section.u16()?, section.u16()?);
            let body = section.take(size.checked_sub(record::HEADER_BYTES)?.into())?;
            self.note_build_id(misc, Cursor(body))?;
        }
        Some(())
    }

    fn note_build_id(&mut self, misc: u16, mut body: Cursor<'_>) -> Option<()> {
        let (_pid, field) = (body.u32()?, body.array::<BUILD_ID_FIELD_BYTES>()?);
        let length = if misc & MISC_BUILD_ID_HAS_SIZE != 0 {
            usize::from(field[LONGEST_BUILD_ID]).min(LONGEST_BUILD_ID)
        } else {
            // Before perf 5.11, a shorter id was padded with zeros. They are taken off in fours,
            // because an id may well end in a zero byte of its own.
            let groups = field[..LONGEST_BUILD_ID].rchunks(4);
            LONGEST_BUILD_ID - 4 * groups.take_while(|group| *group == [0; 4]).count()
        };

        if length > 0 {
            let path = body.c_string();
            self.build_ids.insert(path, hex::encode(&field[..length]));
        }
        Some(())
    }

    /// Takes the names from a section that lists the events again, in the same order.
    fn note_event_names(&mut self, mut section: Cursor<'_>) -> Option<()> {
        let (count, attribute_bytes) = (section.u32()?, section.u32()?);
        for position in 0..count {
            let _attribute = section.take(attribute_bytes.into())?;
            let id_count = section.u32()?;
            let name = string(&mut section)?;
            self.events.set_name(position as usize, name);
            let _ids = section.words(id_count.into())?;
        }
        Some(())
    }
}

/// Reads a string of a feature: a length, and that many bytes of text and trailing zeros.
fn string(section: &mut Cursor<'_>) -> Option<String> {
    let length = section.u32()?;
    Some(Cursor(section.take(length.into())?).c_string())
}

/// Returns what follows `--` on perf's command line. Without that mark, the command cannot be told
/// from perf's own options.
fn profiled_command(mut section: Cursor<'_>) -> Option<Vec<String>> {
    let count = section.u32()?;
    let command: Vec<_> = (0..count)
        .map_while(|_| string(&mut section))
        .skip_while(|argument| argument != "--")
        .skip(1)
        .collect();
    (!command.is_empty()).then_some(command)
}
