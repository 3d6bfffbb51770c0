//! The events of a recording, and the samples whose layout they describe.
//!
//! A sample does not label its fields. They come in a fixed order, and the bits of `sample_type` in
//! its event's attribute (`perf_event_attr`) say which are present. To name that event, the sample
//! holds an *id*. An event has many ids, one for each processor or thread that it was opened on.
//!
//! A sample stands for a *period*: the number of times that its event occurred since the sample
//! before. It can also hold the running totals of a whole group of events.

use rustc_hash::FxHashMap;

use super::damaged;
use super::record::{Record, words};
use crate::cursor::Cursor;
use crate::{ReadError, limits};

// The offsets of fields in `perf_event_attr`, which starts with the event's type.
const CONFIG_OFFSET: usize = 8;
const PERIOD_OR_FREQUENCY_OFFSET: usize = 16;
const SAMPLE_TYPE_OFFSET: usize = 24;
const READ_FORMAT_OFFSET: usize = 32;
const FLAGS_OFFSET: usize = 40;
const BRANCH_SAMPLE_TYPE_OFFSET: usize = 72;
const USER_REGISTERS_OFFSET: usize = 80;

// The bits of `sample_type` (`PERF_SAMPLE_*`), in the order of their fields in a sample.
const IDENTIFIER: u64 = 1 << 16;
const IP: u64 = 1;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDR: u64 = 1 << 3;
const ID: u64 = 1 << 6;
const STREAM_ID: u64 = 1 << 9;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const READ: u64 = 1 << 4;
const CALLCHAIN: u64 = 1 << 5;
const RAW: u64 = 1 << 10;
const BRANCH_STACK: u64 = 1 << 11;
const REGS_USER: u64 = 1 << 12;
const STACK_USER: u64 = 1 << 13;

// The bits of `read_format` (`PERF_FORMAT_*`), which lay out a sample's `READ` field.
/// One bit each for how long a counter was enabled and how long it ran.
const READ_TIMES: u64 = 0b11;
const READ_ID: u64 = 1 << 2;
const READ_GROUP: u64 = 1 << 3;
const READ_LOST: u64 = 1 << 4;

const FLAG_INHERIT: u64 = 1 << 1;
const FLAG_FREQUENCY: u64 = 1 << 10;
const FLAG_SAMPLE_ID_ALL: u64 = 1 << 18;

/// The bit of `branch_sample_type` that puts one more word before the branches.
const BRANCH_HARDWARE_INDEX: u64 = 1 << 17;
/// A branch is its source, its target and its flags.
const WORDS_PER_BRANCH: u64 = 3;

const TYPE_HARDWARE: u32 = 0;
const TYPE_SOFTWARE: u32 = 1;
// The `config` of the two software events that count nanoseconds.
const CPU_CLOCK: u64 = 0;
const TASK_CLOCK: u64 = 1;

// The names of the usual events of each type, indexed by `config`.
const HARDWARE_NAMES: [&str; 6] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
];
const SOFTWARE_NAMES: [&str; 5] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
];

/// The events in the file's order. Other modules know each by its position.
#[derive(Default)]
pub(super) struct Events {
    events: Vec<Event>,
    position_by_id: FxHashMap<u64, usize>,
}

/// The last total of each counter, by its id and its thread. The thread is zero unless the event is
/// inherited.
pub(super) type CounterTotals = FxHashMap<(u64, u32), u64>;

/// The fields of a sample that are used. Those that it lacks are zero or empty.
#[derive(Default)]
pub(super) struct Sample<'a> {
    /// The position of its event.
    event: usize,
    period: Option<u64>,
    /// The running totals of a group's members, as (id, total).
    counters: Vec<(u64, u64)>,
    pub in_kernel: bool,
    /// The address of the instruction that was sampled.
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    /// In nanoseconds.
    pub time: Option<u64>,
    /// The words of the call chain that the kernel found, innermost first.
    pub callchain: &'a [u8],
    /// `registers` has a word for each bit that is set here, lowest first.
    register_mask: u64,
    registers: &'a [u8],
    /// A copy of the process's stack, from its stack pointer up.
    pub stack: &'a [u8],
}

/// The fields of a `perf_event_attr` that are used.
struct Event {
    /// The name that perf gave it, which is not in the attribute and so may be missing.
    name: Option<String>,
    kind: u32,
    /// Which event of its kind it is.
    config: u64,
    /// [`FLAG_FREQUENCY`] says which of the two this is.
    period_or_frequency: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    branch_sample_type: u64,
    /// The mask of the process's registers that a sample holds.
    user_registers: u64,
}

impl Events {
    /// Adds an event, given the bytes of its attribute and of its list of ids.
    pub fn add(&mut self, attribute: &[u8], ids: &[u8]) -> Result<(), ReadError> {
        if self.events.len() == limits::METRICS {
            return Err(ReadError::too_many("the number of events", limits::METRICS));
        }
        let event = Event::parse(attribute).ok_or_else(|| damaged("an event has no attributes"))?;

        let position = self.events.len();
        self.position_by_id
            .extend(words(ids).map(|id| (id, position)));
        self.events.push(event);
        Ok(())
    }

    pub fn set_name(&mut self, position: usize, name: String) {
        if let Some(event) = self.events.get_mut(position) {
            event.name = Some(name);
        }
    }

    /// Lists a name for every event, in order.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let name = |event: &Event| event.name.clone().unwrap_or_else(|| event.default_name());
        self.events.iter().map(name)
    }

    /// Parses a sample record. Returns `None` if its event is unknown or its body is too short.
    pub fn sample<'a>(&self, record: Record<'a>) -> Option<Sample<'a>> {
        // Every event of a file keeps its id in the same place, so the first can say where.
        let sample_type = self.events.first()?.sample_type;
        let words_before_id = if sample_type & IDENTIFIER != 0 {
            Some(0)
        } else if sample_type & ID != 0 {
            Some((sample_type & (IP | TID | TIME | ADDR)).count_ones())
        } else {
            None
        };
        let id = words_before_id.and_then(|count| words(record.body).nth(count as usize));
        let event = self.event_with_id(id)?;

        let sample = Sample {
            event,
            in_kernel: record.is_in_kernel(),
            ..Sample::default()
        };
        self.events[event].parse_sample(Cursor(record.body), sample)
    }

    /// Returns the time of a record that is not a sample.
    ///
    /// With `sample_id_all`, such a record ends in those of the fields `TID`, `TIME`, `ID`,
    /// `STREAM_ID`, `CPU` and `IDENTIFIER` that its event's samples have, in that order.
    pub fn time_of(&self, record: Record<'_>) -> Option<u64> {
        let from_end = |count: u32| words(record.body).nth_back(count as usize);
        let has_identifier = self.events.first()?.sample_type & IDENTIFIER != 0;
        let id = from_end(0).filter(|_| has_identifier);
        let event = &self.events[self.event_with_id(id).unwrap_or(0)];

        if event.flags & FLAG_SAMPLE_ID_ALL == 0 || event.sample_type & TIME == 0 {
            return None;
        }
        from_end((event.sample_type & (ID | STREAM_ID | CPU | IDENTIFIER)).count_ones())
    }

    /// Returns what a sample adds to each event, as (position, amount). That is its period, or, if
    /// it has counters, what each has gained since the reading in `totals`.
    pub fn weights(&self, sample: &Sample<'_>, totals: &mut CounterTotals) -> Vec<(usize, u64)> {
        let event = &self.events[sample.event];
        if sample.counters.is_empty() {
            let period = sample.period.unwrap_or_else(|| event.usual_period());
            return vec![(sample.event, period)];
        }

        // An inherited counter keeps one total for each thread.
        let is_inherited = event.flags & FLAG_INHERIT != 0;
        let thread = if is_inherited { sample.tid } else { 0 };
        let advance = |&(id, total): &(u64, u64)| {
            let previous = totals.insert((id, thread), total).unwrap_or(0);
            let gained = total.saturating_sub(previous);
            let position = *self.position_by_id.get(&id)?;
            (gained > 0).then_some((position, gained))
        };
        sample.counters.iter().filter_map(advance).collect()
    }

    /// Returns the position of an id's event. An id that is missing or zero means the first event,
    /// and so does any id if there is only one.
    fn event_with_id(&self, id: Option<u64>) -> Option<usize> {
        match id {
            Some(id) if self.events.len() > 1 && id != 0 => self.position_by_id.get(&id).copied(),
            _ => Some(0),
        }
    }
}

impl Sample<'_> {
    /// Returns a register of the process, by its number in `asm/perf_regs.h`.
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

impl Event {
    fn parse(attribute: &[u8]) -> Option<Self> {
        // Older kernels have shorter attributes, and a field that they lack counts as zero.
        let field = |offset: usize| {
            attribute
                .get(offset..)
                .and_then(|rest| Cursor(rest).u64())
                .unwrap_or(0)
        };
        Some(Self {
            name: None,
            kind: Cursor(attribute).u32()?,
            config: field(CONFIG_OFFSET),
            period_or_frequency: field(PERIOD_OR_FREQUENCY_OFFSET),
            sample_type: field(SAMPLE_TYPE_OFFSET),
            read_format: field(READ_FORMAT_OFFSET),
            flags: field(FLAGS_OFFSET),
            branch_sample_type: field(BRANCH_SAMPLE_TYPE_OFFSET),
            user_registers: field(USER_REGISTERS_OFFSET),
        })
    }

    /// Makes a name for an event that the file does not name.
    fn default_name(&self) -> String {
        let known = match self.kind {
            // The upper half of `config` may say which kind of core counts the event.
            TYPE_HARDWARE => HARDWARE_NAMES.get(self.config as u32 as usize),
            TYPE_SOFTWARE => SOFTWARE_NAMES.get(self.config as usize),
            _ => None,
        };
        match known {
            Some(name) => (*name).to_owned(),
            None => format!("event-{}-{:#x}", self.kind, self.config),
        }
    }

    /// Returns the period of a sample that does not give its own.
    fn usual_period(&self) -> u64 {
        let setting = self.period_or_frequency.max(1);
        let is_clock = self.kind == TYPE_SOFTWARE && matches!(self.config, CPU_CLOCK | TASK_CLOCK);
        if self.flags & FLAG_FREQUENCY == 0 {
            setting
        } else if is_clock {
            1_000_000_000 / setting
        } else {
            // The kernel varies the period to keep the frequency, so samples can only be counted.
            1
        }
    }

    /// Fills in `sample` from the body of its record.
    fn parse_sample<'a>(&self, mut body: Cursor<'a>, mut sample: Sample<'a>) -> Option<Sample<'a>> {
        let has = |field| self.sample_type & field != 0;
        // The fields that are skipped by this count take one word each.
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

        // The rest serves only for unwinding, which needs both the registers and the stack.
        if has(REGS_USER) && has(STACK_USER) {
            self.skip_raw_data_and_branches(&mut body)?;
            self.parse_registers_and_stack(body, &mut sample)?;
        }
        Some(sample)
    }

    /// Parses the `READ` field as (id, total). Without ids it yields nothing.
    fn parse_counters(&self, body: &mut Cursor<'_>) -> Option<Vec<(u64, u64)>> {
        let count = |fields: u64| u64::from((self.read_format & fields).count_ones());

        // A group has its times once, before its members. A lone counter has them after its total.
        let (members, times_before, times_after) = if self.read_format & READ_GROUP != 0 {
            (body.u64()?, count(READ_TIMES), 0)
        } else {
            (1, 0, count(READ_TIMES))
        };
        body.words(times_before)?;

        let mut counters = Vec::new();
        for _ in 0..members {
            let total = body.u64()?;
            body.words(times_after)?;
            if self.read_format & READ_ID != 0 {
                counters.push((body.u64()?, total));
            }
            body.words(count(READ_LOST))?;
        }
        Some(counters)
    }

    fn skip_raw_data_and_branches(&self, body: &mut Cursor<'_>) -> Option<()> {
        if self.sample_type & RAW != 0 {
            let length = body.u32()?;
            body.take(length.into())?;
        }
        if self.sample_type & BRANCH_STACK != 0 {
            let branches = body.u64()?;
            if self.branch_sample_type & BRANCH_HARDWARE_INDEX != 0 {
                body.words(1)?;
            }
            body.words(branches.checked_mul(WORDS_PER_BRANCH)?)?;
        }
        Some(())
    }

    fn parse_registers_and_stack<'a>(
        &self,
        mut body: Cursor<'a>,
        sample: &mut Sample<'a>,
    ) -> Option<()> {
        // A kernel thread has no user registers, which an ABI of zero says.
        let abi = body.u64()?;
        if abi != 0 {
            sample.register_mask = self.user_registers;
            sample.registers = body.words(self.user_registers.count_ones().into())?;
        }

        // The room for the stack is followed by the number of its bytes that were filled.
        let reserved = body.u64()?;
        if reserved != 0 {
            let mut room = Cursor(body.take(reserved)?);
            let filled = body.u64()?;
            sample.stack = room.take(filled.min(reserved))?;
        }
        Some(())
    }
}
