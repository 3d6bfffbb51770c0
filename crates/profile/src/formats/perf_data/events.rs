//! The events of a recording (`perf_event_attr`), which say how its samples are laid out.

use rustc_hash::FxHashMap;

use super::{Record, damaged};
use crate::cursor::Cursor;
use crate::{ReadError, limits};

// Bits of `sample_type`.
const IP: u64 = 1;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDR: u64 = 1 << 3;
const READ: u64 = 1 << 4;
const CALLCHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const STREAM_ID: u64 = 1 << 9;
const RAW: u64 = 1 << 10;
const BRANCH_STACK: u64 = 1 << 11;
const REGS_USER: u64 = 1 << 12;
const STACK_USER: u64 = 1 << 13;
const IDENTIFIER: u64 = 1 << 16;

// Bits of `read_format`.
const READ_TIMES: u64 = 0b11;
const READ_ID: u64 = 1 << 2;
const READ_GROUP: u64 = 1 << 3;
const READ_LOST: u64 = 1 << 4;

const FLAG_INHERIT: u64 = 1 << 1;
const FLAG_FREQUENCY: u64 = 1 << 10;
const FLAG_SAMPLE_ID_ALL: u64 = 1 << 18;
const BRANCH_HARDWARE_INDEX: u64 = 1 << 17;

#[derive(Default)]
pub(super) struct Events {
    events: Vec<Event>,
    by_id: FxHashMap<u64, usize>,
}

struct Event {
    name: Option<String>,
    kind: u32,
    config: u64,
    period_or_frequency: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    branch_sample_type: u64,
    user_registers: u64,
}

#[derive(Default)]
pub(super) struct Sample<'a> {
    event: usize,
    period: Option<u64>,
    /// The running totals of a group's members, as (id, total).
    counters: Vec<(u64, u64)>,
    pub in_kernel: bool,
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub time: Option<u64>,
    pub callchain: &'a [u8],
    register_mask: u64,
    registers: &'a [u8],
    pub stack: &'a [u8],
}

impl Events {
    pub fn add(&mut self, attribute: &[u8], ids: &[u8]) -> Result<(), ReadError> {
        if self.events.len() == limits::METRICS {
            return Err(ReadError::too_many("the number of events", limits::METRICS));
        }
        let kind = Cursor(attribute)
            .u32()
            .ok_or_else(|| damaged("an event has no attributes"))?;
        // Older kernels have shorter attributes.
        let field = |at: usize| {
            attribute
                .get(at..)
                .and_then(|rest| Cursor(rest).u64())
                .unwrap_or(0)
        };
        self.by_id
            .extend(words(ids).map(|id| (id, self.events.len())));
        self.events.push(Event {
            name: None,
            kind,
            config: field(8),
            period_or_frequency: field(16),
            sample_type: field(24),
            read_format: field(32),
            flags: field(40),
            branch_sample_type: field(72),
            user_registers: field(80),
        });
        Ok(())
    }

    pub fn set_name(&mut self, position: usize, name: String) {
        if let Some(event) = self.events.get_mut(position) {
            event.name = Some(name);
        }
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        const HARDWARE: [&str; 6] = [
            "cycles",
            "instructions",
            "cache-references",
            "cache-misses",
            "branches",
            "branch-misses",
        ];
        const SOFTWARE: [&str; 5] = [
            "cpu-clock",
            "task-clock",
            "page-faults",
            "context-switches",
            "cpu-migrations",
        ];
        self.events.iter().map(|event| {
            let known = match event.kind {
                0 => HARDWARE.get(event.config as u32 as usize),
                1 => SOFTWARE.get(event.config as usize),
                _ => None,
            };
            let name = event
                .name
                .clone()
                .or_else(|| known.map(|name| (*name).to_owned()));
            name.unwrap_or_else(|| format!("event-{}-{:#x}", event.kind, event.config))
        })
    }

    pub fn sample<'a>(&self, record: Record<'a>) -> Option<Sample<'a>> {
        let first = self.events.first()?.sample_type;
        // Every event of a file keeps its id in the same place.
        let id_at = match first {
            _ if first & IDENTIFIER != 0 => Some(0),
            _ if first & ID != 0 => Some((first & (IP | TID | TIME | ADDR)).count_ones()),
            _ => None,
        };
        let event = self.event_with_id(id_at.and_then(|at| words(record.body).nth(at as usize)))?;
        let in_kernel = record.misc & 7 == 1;
        self.events[event].parse(
            Cursor(record.body),
            Sample {
                event,
                in_kernel,
                ..Sample::default()
            },
        )
    }

    /// The time in the trailer that `sample_id_all` adds to other records.
    pub fn time_of(&self, record: Record<'_>) -> Option<u64> {
        let from_end = |count: u32| words(record.body).nth_back(count as usize);
        let has_identifier = self.events.first()?.sample_type & IDENTIFIER != 0;
        let event = &self.events[self
            .event_with_id(from_end(0).filter(|_| has_identifier))
            .unwrap_or(0)];
        if event.flags & FLAG_SAMPLE_ID_ALL == 0 || event.sample_type & TIME == 0 {
            return None;
        }
        from_end((event.sample_type & (ID | STREAM_ID | CPU | IDENTIFIER)).count_ones())
    }

    /// What a sample adds to each event. `totals` remembers each counter's last reading.
    pub fn weights(
        &self,
        sample: &Sample<'_>,
        totals: &mut FxHashMap<(u64, u32), u64>,
    ) -> Vec<(usize, u64)> {
        if sample.counters.is_empty() {
            return vec![(
                sample.event,
                sample
                    .period
                    .unwrap_or_else(|| self.events[sample.event].usual_period()),
            )];
        }
        // An inherited counter keeps one total for each thread.
        let is_inherited = self.events[sample.event].flags & FLAG_INHERIT != 0;
        let thread = if is_inherited { sample.tid } else { 0 };
        let advance = |&(id, total): &(u64, u64)| {
            let gained = total.saturating_sub(totals.insert((id, thread), total).unwrap_or(0));
            Some((*self.by_id.get(&id)?, gained)).filter(|_| gained > 0)
        };
        sample.counters.iter().filter_map(advance).collect()
    }

    fn event_with_id(&self, id: Option<u64>) -> Option<usize> {
        match id {
            Some(id) if self.events.len() > 1 && id != 0 => self.by_id.get(&id).copied(),
            _ => Some(0),
        }
    }
}

impl Event {
    fn usual_period(&self) -> u64 {
        let is_clock = self.kind == 1 && self.config <= 1;
        match (
            self.flags & FLAG_FREQUENCY != 0,
            self.period_or_frequency.max(1),
        ) {
            (false, period) => period,
            (true, frequency) if is_clock => 1_000_000_000 / frequency,
            (true, _) => 1,
        }
    }

    fn parse<'a>(&self, mut body: Cursor<'a>, mut sample: Sample<'a>) -> Option<Sample<'a>> {
        let has = |field| self.sample_type & field != 0;
        let count = |fields: u64| u64::from((self.sample_type & fields).count_ones());
        body.words(count(IDENTIFIER))?;
        if has(IP) {
            sample.ip = body.u64()?;
        }
        if has(TID) {
            (sample.pid, sample.tid) = (body.u32()?, body.u32()?);
        }
        if has(TIME) {
            sample.time = Some(body.u64()?);
        }
        body.words(count(ADDR | ID | STREAM_ID | CPU))?;
        if has(PERIOD) {
            sample.period = Some(body.u64()?);
        }
        if has(READ) {
            sample.counters = self.parse_counters(&mut body)?;
        }
        if has(CALLCHAIN) {
            let length = body.u64()?;
            sample.callchain = body.words(length)?;
        }
        if !has(REGS_USER) || !has(STACK_USER) {
            return Some(sample);
        }
        if has(RAW) {
            let length = body.u32()?;
            body.take(length.into())?;
        }
        if has(BRANCH_STACK) {
            let branches = body.u64()?;
            body.words(u64::from(
                self.branch_sample_type & BRANCH_HARDWARE_INDEX != 0,
            ))?;
            body.words(branches.checked_mul(3)?)?;
        }
        // Kernel threads have no user registers.
        if body.u64()? != 0 {
            sample.register_mask = self.user_registers;
            sample.registers = body.words(self.user_registers.count_ones().into())?;
        }
        let reserved = body.u64()?;
        if reserved != 0 {
            let mut stack = Cursor(body.take(reserved)?);
            sample.stack = stack.take(body.u64()?.min(reserved))?;
        }
        Some(sample)
    }

    fn parse_counters(&self, body: &mut Cursor<'_>) -> Option<Vec<(u64, u64)>> {
        let count = |fields: u64| u64::from((self.read_format & fields).count_ones());
        let is_group = count(READ_GROUP) == 1;
        let (members, times_inside) = if is_group {
            (body.u64()?, 0)
        } else {
            (1, count(READ_TIMES))
        };
        body.words(count(READ_TIMES) - times_inside)?;
        let mut counters = Vec::new();
        for _ in 0..members {
            let total = body.u64()?;
            body.words(times_inside)?;
            counters.extend(words(body.words(count(READ_ID))?).map(|id| (id, total)));
            body.words(count(READ_LOST))?;
        }
        Some(counters)
    }
}

impl Sample<'_> {
    /// A user register, by its number in `asm/perf_regs.h`.
    pub fn register(&self, number: u32) -> Option<u64> {
        let position = (self.register_mask & ((1 << number) - 1)).count_ones();
        words(self.registers)
            .nth(position as usize)
            .filter(|_| self.register_mask >> number & 1 == 1)
    }

    pub fn has_registers(&self) -> bool {
        !self.registers.is_empty()
    }
}

pub(super) fn words(bytes: &[u8]) -> impl DoubleEndedIterator<Item = u64> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u64::from_le_bytes(*word))
}
