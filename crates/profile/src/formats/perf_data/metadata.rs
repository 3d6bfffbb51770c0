//! What a recording says about itself: events, build ids, machine and command.
//! A file has this in sections after its data, and a pipe has it in records.

use rustc_hash::FxHashMap;

use super::{Events, Record, damaged};
use crate::cursor::Cursor;
use crate::{Architecture, Capture, ReadError};

const RECORD_LOST: u32 = 2;
const RECORD_ATTRIBUTE: u32 = 64;
const RECORD_BUILD_ID: u32 = 67;
const RECORD_FEATURE: u32 = 80;

const FEATURE_BUILD_ID: u64 = 2;
const FEATURE_HOSTNAME: u64 = 3;
const FEATURE_ARCHITECTURE: u64 = 6;
const FEATURE_CPU: u64 = 8;
const FEATURE_COMMAND: u64 = 11;
const FEATURE_EVENTS: u64 = 12;

const MISC_BUILD_ID_HAS_SIZE: u16 = 1 << 15;

#[derive(Default)]
pub(super) struct Metadata {
    pub events: Events,
    /// By the binary's path.
    pub build_ids: FxHashMap<String, String>,
    pub architecture: Option<Architecture>,
    pub capture: Capture,
}

impl Metadata {
    pub fn note_record(&mut self, record: Record<'_>) -> Result<(), ReadError> {
        let mut body = Cursor(record.body);
        match record.kind {
            RECORD_LOST => {
                let lost = body.u64().and(body.u64()).unwrap_or(0);
                self.capture.lost_samples = self.capture.lost_samples.saturating_add(lost);
            }
            RECORD_ATTRIBUTE => {
                let size = body.u32().and(body.u32()).unwrap_or(u32::MAX);
                let parts = record.body.split_at_checked(size as usize);
                let (attribute, ids) = parts.ok_or_else(|| damaged("an event is cut short"))?;
                self.events.add(attribute, ids)?;
            }
            RECORD_BUILD_ID => _ = self.note_build_id(record.misc, body),
            RECORD_FEATURE => {
                if let Some(feature) = body.u64() {
                    self.note_feature(feature, body.0);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A damaged section is passed over: the samples can be read without any of them.
    pub fn note_feature(&mut self, feature: u64, section: &[u8]) {
        let mut section = Cursor(section);
        match feature {
            FEATURE_BUILD_ID => while self.note_listed_build_id(&mut section).is_some() {},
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

    fn note_listed_build_id(&mut self, list: &mut Cursor<'_>) -> Option<()> {
        let (_kind, misc, size) = (list.u32()?, list.u16()?, list.u16()?);
        self.note_build_id(misc, Cursor(list.take(size.checked_sub(8)?.into())?))
    }

    fn note_build_id(&mut self, misc: u16, mut body: Cursor<'_>) -> Option<()> {
        let (_pid, id) = (body.u32()?, body.array::<24>()?);
        // Before perf 5.11, a shorter id was padded to 20 bytes with zeros.
        let padding = id[..20]
            .rchunks(4)
            .take_while(|group| *group == [0; 4])
            .count()
            * 4;
        let length = if misc & MISC_BUILD_ID_HAS_SIZE != 0 {
            usize::from(id[20]).min(20)
        } else {
            20 - padding
        };
        if length > 0 {
            self.build_ids
                .insert(body.c_string(), hex::encode(&id[..length]));
        }
        Some(())
    }

    fn note_event_names(&mut self, mut section: Cursor<'_>) -> Option<()> {
        let (count, attribute_bytes) = (section.u32()?, section.u32()?);
        for position in 0..count {
            section.take(attribute_bytes.into())?;
            let ids = section.u32()?;
            self.events
                .set_name(position as usize, string(&mut section)?);
            section.words(ids.into())?;
        }
        Some(())
    }
}

fn string(section: &mut Cursor<'_>) -> Option<String> {
    let length = section.u32()?;
    Some(Cursor(section.take(length.into())?).c_string())
}

/// What follows `--` on perf's command line. Without that mark, its options cannot be told apart.
fn profiled_command(mut section: Cursor<'_>) -> Option<Vec<String>> {
    let count = section.u32()?;
    let words = (0..count).map_while(|_| string(&mut section));
    Some(
        words
            .skip_while(|word| word != "--")
            .skip(1)
            .collect::<Vec<_>>(),
    )
    .filter(|words| !words.is_empty())
}
