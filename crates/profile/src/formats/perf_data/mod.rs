//! Reads `perf.data`, as `perf record` writes it to a file or a pipe.
//!
//! A recording lists its *events*, the things that were counted, such as `cycles`. Its data is a
//! stream of *records*. Most are samples, which hold bare addresses. Others say that a process
//! mapped a file, forked or was renamed, and only those give the addresses a meaning.
//!
//! perf writes each processor's records in batches, so a sample can precede the mapping that it
//! ran in. The file is therefore read twice: once for the history of every process, and once for
//! the samples, which are placed in that history by their time. Nothing is sorted or kept but
//! the history and the distinct stacks.
//!
//! The layout is that of `tools/perf/Documentation/perf.data-file-format.txt` and
//! `include/uapi/linux/perf_event.h` in Linux. The linux-perf-data crate is not used here because
//! it cannot open a truncated file, trusts lengths when it allocates, and misreads group samples.

mod container;
mod events;
mod history;
mod metadata;
mod record;
mod stacks;

use hotdiff_schema::ReadWarning;

use self::container::Container;
use self::events::CounterTotals;
use self::history::{Change, History};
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

/// What the first pass over the records finds, besides metadata.
struct Survey {
    changes: Vec<Change>,
    /// The time of the earliest sample, or `u64::MAX` if none has a time.
    first_time: u64,
    is_whole: bool,
}

fn recognizes(start: &[u8]) -> bool {
    start.starts_with(container::MAGIC) || start.starts_with(container::BIG_ENDIAN_MAGIC)
}

fn read(input: &mut dyn Seekable, options: ReadOptions<'_>) -> Result<Profile, ReadError> {
    let mut profile = Profile::new(Format::PERF_DATA);
    let mut metadata = Metadata::default();
    let mut container = Container::open(input, &mut metadata)?;

    let survey = survey(&mut container, &mut metadata)?;
    let history = History::new(survey.changes, &metadata, &mut profile.tree);
    let events = &metadata.events;
    let metrics: Vec<_> = events
        .names()
        .map(|name| profile.add_metric(Metric::perf_event(&name)))
        .collect();

    let mut clock = Clock::new(options.time, Some(seconds(survey.first_time)));
    let mut stacks = StackBuilder::new(&history, metadata.architecture, options.unwinder);
    let mut totals = CounterTotals::default();
    let (mut all_samples, mut kept_samples) = (0.0, 0.0);
    container.each_record(|record| {
        if record.kind != record::SAMPLE {
            return Ok(());
        }
        let sample = events
            .sample(record)
            .ok_or_else(|| damaged("a sample does not fit its event"))?;
        // A sample outside the time range is weighed too, or the next would get its counts.
        let weights = events.weights(&sample, &mut totals);
        all_samples += 1.0;

        if clock.admits_optional(sample.time.map(seconds), Format::PERF_DATA)? {
            kept_samples += 1.0;
            let (thread, stack) = stacks.place(&sample, &mut profile);
            for (event, period) in weights {
                profile.add_sample(metrics[event], thread, stack, Weight::one(period as f64));
            }
        }
        Ok(())
    })?;

    if !survey.is_whole {
        profile.warnings.push(ReadWarning::Truncated);
    }
    if stacks.left_stacks_wound {
        profile.warnings.push(ReadWarning::NotUnwound);
    }
    profile.capture = metadata.capture;
    profile.capture.seconds = clock.seconds();
    profile.capture.narrow_losses(kept_samples, all_samples);
    Ok(profile)
}

/// Makes the first pass, which also completes `metadata` with what the records say.
fn survey(
    container: &mut Container<impl Seekable>,
    metadata: &mut Metadata,
) -> Result<Survey, ReadError> {
    let mut changes = Vec::new();
    let mut first_time = u64::MAX;
    let is_whole = container.each_record(|record| {
        if record.kind == record::SAMPLE {
            let sample = metadata.events.sample(record);
            if let Some(time) = sample.and_then(|sample| sample.time) {
                first_time = first_time.min(time);
            }
        } else {
            metadata.note_record(record)?;
            changes.extend(Change::parse(record, &metadata.events));
        }
        Ok(())
    })?;
    Ok(Survey {
        changes,
        first_time,
        is_whole,
    })
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

fn damaged(cause: &str) -> ReadError {
    ReadError::damaged(Format::PERF_DATA, cause)
}
