//! From a file to a checked profile: undoes compression and text encodings, and picks the
//! reader by content.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use hotdiff_schema::ReadWarning;

use crate::{Format, Profile, ReadError, Unwinder, formats, limits};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
/// The first buffer is all that a streamed file's format is told from, so it must hold more than
/// the 64 KiB of whole lines that this takes.
const BUFFER_BYTES: usize = 256 << 10;
/// Statistics square weights, so one near the end of the range of `f64` is as bad as infinity.
const LARGEST_WEIGHT: f64 = 1e100;

/// How to read a profile.
#[derive(Default)]
pub struct ReadOptions<'a> {
    /// Keep only the samples in this range.
    pub time: Option<TimeRange>,
    /// Unwinds `perf record --call-graph dwarf`. Without one, such samples have no callers.
    pub unwinder: Option<&'a mut dyn Unwinder>,
}

/// A range of seconds, counted from a recording's first sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeRange {
    /// The start, included.
    pub from: f64,
    /// The end, excluded. It may be infinite.
    pub to: f64,
}

/// Reads a profile of any known format from a file or a pipe.
pub fn read_file(path: &Path, mut options: ReadOptions<'_>) -> Result<Profile, ReadError> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let mut file = BufReader::with_capacity(BUFFER_BYTES, file);

    let time = options.time;
    if metadata.is_file()
        && !file.fill_buf()?.starts_with(GZIP_MAGIC)
        && let Some(profile) = formats::stream(&mut file, &mut options)?
    {
        return checked(profile, time);
    }
    read_bytes(&read_limited(file, metadata.len())?, options)
}

/// Reads all of a file or a pipe, unless it is larger than any profile that is read into memory.
pub fn read_whole(path: &Path) -> Result<Vec<u8>, ReadError> {
    let file = File::open(path)?;
    read_limited(&file, file.metadata()?.len())
}

/// Reads all of a file, or of standard input for `-`. Returns `None` if it has more than `limit`
/// bytes.
pub fn read_at_most(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    if path == Path::new("-") {
        return read_within(io::stdin(), 0, limit);
    }
    let file = File::open(path)?;
    read_within(&file, file.metadata()?.len(), limit)
}

/// Reads all of a stream, and refuses one of over [`limits::FILE_BYTES`].
fn read_limited(file: impl Read, expected: u64) -> Result<Vec<u8>, ReadError> {
    read_within(file, expected, limits::FILE_BYTES)?
        .ok_or_else(|| ReadError::too_many_bytes("the file's size", limits::FILE_BYTES))
}

/// Reads all of a stream, or returns `None` if it has more than `limit` bytes. `expected` is the
/// size that the file system states, which is zero for a pipe.
fn read_within(file: impl Read, expected: u64, limit: u64) -> io::Result<Option<Vec<u8>>> {
    if expected > limit {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(expected as usize);
    let length = file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((length as u64 <= limit).then_some(bytes))
}

/// Reads a profile of any known format from memory. Of gzip data that is cut short, the part that
/// inflates is read, with a warning.
pub fn read_bytes(bytes: &[u8], options: ReadOptions<'_>) -> Result<Profile, ReadError> {
    let time = options.time;
    if !bytes.starts_with(GZIP_MAGIC) {
        return checked(formats::read(bytes, options)?, time);
    }

    let (inflated, outcome) = inflate(bytes)?;
    match outcome {
        Ok(_) => checked(formats::read(&inflated, options)?, time),
        Err(cut) if cut.kind() == io::ErrorKind::UnexpectedEof => {
            let partial =
                formats::read(&inflated, options).and_then(|profile| checked(profile, time));
            let mut profile = partial.map_err(|_| ReadError::Gzip(cut))?;
            if !profile.warnings.contains(&ReadWarning::Truncated) {
                profile.warnings.push(ReadWarning::Truncated);
            }
            Ok(profile)
        }
        Err(damage) => Err(ReadError::Gzip(damage)),
    }
}

/// Reads all of a file, or of standard input for `-`, and undoes any gzip around it.
pub fn read_inflated(path: &Path) -> Result<Vec<u8>, ReadError> {
    let bytes = if path == Path::new("-") {
        read_limited(io::stdin(), 0)?
    } else {
        read_whole(path)?
    };
    if !bytes.starts_with(GZIP_MAGIC) {
        return Ok(bytes);
    }
    let (inflated, outcome) = inflate(&bytes)?;
    outcome.map(|_| inflated).map_err(ReadError::Gzip)
}

/// Inflates gzip data. Returns as much as could be inflated, and whether that ended well.
fn inflate(bytes: &[u8]) -> Result<(Vec<u8>, io::Result<usize>), ReadError> {
    let mut inflated = Vec::new();
    let outcome = MultiGzDecoder::new(bytes)
        .take(limits::INFLATED_BYTES + 1)
        .read_to_end(&mut inflated);
    if inflated.len() as u64 > limits::INFLATED_BYTES {
        return Err(ReadError::too_many_bytes(
            "the inflated size",
            limits::INFLATED_BYTES,
        ));
    }
    Ok((inflated, outcome))
}

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark, and drops the mark.
///
/// No other encoding is guessed at. A byte that is not valid becomes U+FFFD, so that one Latin-1
/// letter in a name does not stop a file from being read.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Refuses the result of [`decode_text`] if the file was UTF-16 without a byte order mark.
///
/// Every other character of such a text is a zero. A reader that passes over the lines that it
/// does not know, as that of logs does, would find nothing in it and report no problem.
pub fn refuse_unmarked_utf16(text: &str) -> Result<(), ReadError> {
    let zeros: Vec<_> = text.chars().take(4).map(|letter| letter == '\0').collect();
    match zeros[..] {
        [false, true, false, true] | [true, false, true, false] => Err(ReadError::UnmarkedUtf16),
        _ => Ok(()),
    }
}

/// Makes the checks that hold for every format, so that later stages need none.
fn checked(mut profile: Profile, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    let format = profile.format;
    if time.is_some() && !format.has_sample_times {
        return Err(ReadError::NoTimes(format));
    }

    let Some((first, _)) = profile.samples().next() else {
        return Err(if profile.warnings.contains(&ReadWarning::Truncated) {
            ReadError::damaged(format, "it ends before its first sample")
        } else if time.is_some() {
            ReadError::EmptyTimeRange
        } else {
            ReadError::NoSamples(format)
        });
    };
    if profile.samples_of(profile.default_metric).next().is_none() {
        profile.default_metric = first.metric;
    }
    profile.sum_kinds_of_core();

    let is_sane = |number: f64| number.abs() < LARGEST_WEIGHT;
    if !profile
        .samples()
        .all(|(_, weight)| is_sane(weight.value) && is_sane(weight.samples))
    {
        return Err(ReadError::damaged(
            format,
            "a weight is not a usable number",
        ));
    }

    let depths = profile.tree.inherit(0_u32, |depth, _| depth + 1);
    limits::check_depth(depths.into_iter().max().unwrap_or(0) as usize)?;
    Ok(profile)
}

/// Follows the times of a file's samples, and applies the time range.
pub(crate) struct Clock {
    range: Option<TimeRange>,
    start: Option<f64>,
    admitted: Option<(f64, f64)>,
}

impl Clock {
    /// `start` is the time of the earliest sample. Without it, the first one seen is taken.
    pub fn new(range: Option<TimeRange>, start: Option<f64>) -> Self {
        Self {
            range,
            start,
            admitted: None,
        }
    }

    /// Tells whether a sample taken at this time, in seconds, is wanted.
    pub fn admits(&mut self, time: f64) -> bool {
        let since = (time - *self.start.get_or_insert(time)).max(0.0);
        let wanted = self
            .range
            .is_none_or(|range| (range.from..range.to).contains(&since));
        if wanted {
            let (first, last) = self.admitted.unwrap_or((time, time));
            self.admitted = Some((first.min(time), last.max(time)));
        }
        wanted
    }

    /// Does as [`Self::admits`], for formats in which times are optional. A sample without a time
    /// is an error if a time range was asked for.
    pub fn admits_optional(
        &mut self,
        time: Option<f64>,
        format: Format,
    ) -> Result<bool, ReadError> {
        match (time, self.range) {
            (Some(time), _) => Ok(self.admits(time)),
            (None, None) => Ok(true),
            (None, Some(_)) => Err(ReadError::NoTimes(format)),
        }
    }

    /// Returns the time that the wanted samples span.
    pub fn seconds(&self) -> Option<f64> {
        self.admitted
            .map(|(first, last)| last - first)
            .filter(|seconds| *seconds > 0.0)
    }
}
