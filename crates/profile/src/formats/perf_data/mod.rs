//! `perf.data`, as `perf record` writes it to a file or a pipe.
//!
//! The layout is that of `tools/perf/Documentation/perf.data-file-format.txt` and
//! `include/uapi/linux/perf_event.h` in Linux. The linux-perf-data crate is not used here because
//! it cannot open a truncated file, trusts lengths when it allocates, and misreads group samples.
//!
//! perf writes each processor's records in batches, so a sample can precede the mapping that it
//! ran in. The file is therefore read twice: once for the history of every process, and once for
//! the samples, which are placed in that history by their time. Nothing is sorted or kept but
//! the history and the distinct stacks.

mod container;
mod events;
mod history;
mod metadata;
mod stacks;

use hotdiff_schema::ReadWarning;
use rustc_hash::FxHashMap;

use self::container::{Container, Record};
use self::events::Events;
use self::history::History;
use self::metadata::Metadata;
use self::stacks::StackBuilder;
use super::reader::Seekable;
use super::{Reader, Syntax};
use crate::input::Clock;
use crate::{Format, Metric, Profile, ReadError, ReadOptions, Weight};

impl Format {
    /// The binary file of `perf record`.
    pub const PERF_DATA: Self = Self {
        name: "perf.data",
        has_sample_times: true,
        sampler_runs_inside_program: false,
        may_need_binaries: true,
    };
}

pub(super) const READER: Reader = Reader {
    format: Format::PERF_DATA,
    listed_as: "perf.data",
    syntax: Syntax::StreamedBinary { recognizes, read },
};

const SAMPLE: u32 = 9;

fn recognizes(start: &[u8]) -> bool {
    start.starts_with(b"PERFILE2") || start.starts_with(b"2ELIFREP")
}

fn read(input: &mut dyn Seekable, options: ReadOptions<'_>) -> Result<Profile, ReadError> {
    let mut profile = Profile::new(Format::PERF_DATA);
    let mut metadata = Metadata::default();
    let mut container = Container::open(input, &mut metadata)?;

    let mut changes = Vec::new();
    let mut first_time = u64::MAX;
    let is_whole = container.each_record(|record| {
        if record.kind == SAMPLE {
            let time = metadata
                .events
                .sample(record)
                .and_then(|sample| sample.time);
            first_time = first_time.min(time.unwrap_or(u64::MAX));
        } else {
            metadata.note_record(record)?;
            changes.extend(history::Change::parse(record, &metadata.events));
        }
        Ok(())
    })?;
    let history = History::new(changes, &metadata, &mut profile.tree);

    let events = &metadata.events;
    let metrics: Vec<_> = events
        .names()
        .map(|name| profile.add_metric(Metric::perf_event(&name)))
        .collect();
    let mut clock = Clock::new(options.time, Some(first_time as f64 / 1e9));
    let mut stacks = StackBuilder::new(&history, metadata.architecture, options.unwinder);
    let (mut counters, mut all, mut kept) = (FxHashMap::default(), 0.0, 0.0);
    container.each_record(|record| {
        if record.kind != SAMPLE {
            return Ok(());
        }
        let sample = events
            .sample(record)
            .ok_or_else(|| damaged("a sample does not fit its event"))?;
        let weights = events.weights(&sample, &mut counters);
        all += 1.0;
        if clock.admits_optional(sample.time.map(|time| time as f64 / 1e9), Format::PERF_DATA)? {
            kept += 1.0;
            let (thread, stack) = stacks.place(&sample, &mut profile);
            for (event, period) in weights {
                profile.add_sample(metrics[event], thread, stack, Weight::one(period as f64));
            }
        }
        Ok(())
    })?;

    profile
        .warnings
        .extend((!is_whole).then_some(ReadWarning::Truncated));
    profile
        .warnings
        .extend(stacks.left_stacks_wound.then_some(ReadWarning::NotUnwound));
    profile.capture = metadata.capture;
    profile.capture.seconds = clock.seconds();
    profile.capture.narrow_losses(kept, all);
    Ok(profile)
}

fn damaged(cause: &str) -> ReadError {
    ReadError::damaged(Format::PERF_DATA, cause)
}
