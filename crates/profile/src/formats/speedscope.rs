//! Reads speedscope's JSON.
//!
//! A file has one list of frames, and a *track* for each thread that refers to them by index. A
//! sampled track lists stacks and their weights. An evented one says when each frame opens and
//! closes. These two are the same:
//!
//! ```text
//! "samples": [[0]], "weights": [5]
//! "events": [{"type": "O", "frame": 0, "at": 0}, {"type": "C", "frame": 0, "at": 5}]
//! ```
//!
//! Weights and positions are in the track's own unit, which need not be one of time.

use hotdiff_schema::Unit;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::json::{self, line_number};
use super::{Reader, Syntax};
use crate::input::Clock;
use crate::label::url_to_path;
use crate::metric::parse_unit;
use crate::{
    CallTree, Counting, Format, FrameId, Metric, Profile, ReadError, StackId, Thread, TimeRange,
    Weight, limits,
};

impl Format {
    /// speedscope's own JSON.
    pub const SPEEDSCOPE: Self = Self {
        name: "speedscope",
        has_sample_times: true,
        sampler_runs_inside_program: false,
        may_need_binaries: false,
    };
}

pub(super) const READER: Reader = Reader {
    format: Format::SPEEDSCOPE,
    listed_as: "speedscope",
    syntax: Syntax::Json {
        recognizes: |members| members.contains_key("profiles") && members.contains_key("shared"),
        early_marks: &["speedscope"],
        read: |text, _, time| read(text, time),
    },
};

const NANOSECONDS_PER_SECOND: f64 = 1e9;

fn read(text: &str, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    let file: File = json::parse(text, Format::SPEEDSCOPE)?;
    let mut profile = Profile::new(Format::SPEEDSCOPE);
    let frames = add_frames(&file.shared.frames, &mut profile.tree);

    let counting = file.counting();
    let mut clock = Clock::new(time, file.start_seconds());
    for track in &file.profiles {
        let spans = match track.kind {
            Kind::Sampled => track.spans_of_samples(&frames, &mut profile.tree)?,
            Kind::Evented => track.spans_of_events(&frames, &mut profile.tree)?,
        };
        add_track(track, spans, counting, &mut clock, &mut profile)?;
    }

    profile.capture.seconds = clock.seconds();
    Ok(profile)
}

/// Adds a track as a thread, with those of its spans that start in the clock's time range.
fn add_track(
    track: &Track,
    spans: Vec<Span>,
    counting: Counting,
    clock: &mut Clock,
    profile: &mut Profile,
) -> Result<(), ReadError> {
    let (unit, factor) = parse_unit(&track.unit);
    let name = match unit {
        Unit::Nanoseconds => "time",
        _ => "weight",
    };
    let metric = profile.add_metric(Metric {
        name: name.to_owned(),
        unit,
        counting,
    });
    let thread = profile.add_thread(track.thread());

    let seconds_per_unit = track.seconds_per_unit();
    for span in spans {
        let seconds = seconds_per_unit.map(|per_unit| span.start * per_unit);
        if !clock.admits_optional(seconds, Format::SPEEDSCOPE)? {
            continue;
        }

        // A weight without a unit is taken for a number of samples.
        let samples = match unit {
            Unit::Count => span.length.abs(),
            _ => 1.0,
        };
        let value = span.length * factor;
        profile.add_sample(metric, thread, span.stack, Weight { value, samples });
    }
    Ok(())
}

#[derive(Deserialize)]
struct File {
    shared: Shared,
    profiles: Vec<Track>,
}

#[derive(Deserialize)]
struct Shared {
    frames: Vec<Place>,
}

/// A frame as the file describes it.
#[derive(Deserialize)]
struct Place {
    name: Option<String>,
    file: Option<String>,
    line: Option<f64>,
}

/// The recording of one thread, which the format calls a profile.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Track {
    #[serde(rename = "type")]
    kind: Kind,
    name: Option<String>,
    unit: String,
    #[serde(default)]
    start_value: f64,
    end_value: Option<f64>,
    /// The frames of each sample, outermost first.
    #[serde(default)]
    samples: Vec<Vec<usize>>,
    #[serde(default)]
    weights: Vec<f64>,
    #[serde(default)]
    events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Sampled,
    Evented,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: EventKind,
    #[serde(rename = "at")]
    position: f64,
    frame: usize,
}

#[derive(Deserialize)]
enum EventKind {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

/// A stretch of a track in which one stack ran. It is measured in the track's unit.
struct Span {
    stack: StackId,
    start: f64,
    length: f64,
}

/// Interns the file's frames, and returns them in the same order.
fn add_frames(places: &[Place], tree: &mut CallTree) -> Vec<FrameId> {
    let has_running_lines = has_running_lines(places);
    let add = |place: &Place| {
        let mut frame = tree.parse_label(place.name.as_deref().unwrap_or_default());
        if let Some(file) = place.file.as_deref().filter(|file| !file.is_empty()) {
            let line = place.line.and_then(line_number);
            frame.file = Some(tree.add_text(&url_to_path(file)));
            frame.line = line.filter(|_| has_running_lines);
            frame.start_line = line.filter(|_| !has_running_lines);
        }
        tree.add_frame(frame)
    };
    places.iter().map(add).collect()
}

/// Tells whether the frames' lines are those that ran, and not the first of each function.
///
/// The format does not say, but a function that comes with two lines gives it away. A name like
/// `(anonymous)` proves nothing, because many functions share it. A Python module begins at line 1,
/// so any later line of one gives it away too.
fn has_running_lines(places: &[Place]) -> bool {
    let is_inside_module =
        |place: &Place| place.name.as_deref() == Some("<module>") && place.line > Some(1.0);
    if places.iter().any(is_inside_module) {
        return true;
    }

    let is_named = |place: &&Place| {
        place
            .name
            .as_ref()
            .is_some_and(|name| !name.is_empty() && !name.starts_with('('))
    };

    let mut first_seen = FxHashMap::default();
    places.iter().filter(is_named).any(|place| {
        let function = (&place.name, &place.file);
        *first_seen.entry(function).or_insert(place.line) != place.line
    })
}

impl File {
    /// Returns when the earliest track starts. One that does not measure time starts at zero.
    fn start_seconds(&self) -> Option<f64> {
        self.profiles
            .iter()
            .map(|track| track.start_value * track.seconds_per_unit().unwrap_or(0.0))
            .reduce(f64::min)
    }

    /// Tells whether the number of samples is known. An evented track does not give it.
    fn counting(&self) -> Counting {
        let is_sampled = |track: &Track| matches!(track.kind, Kind::Sampled);
        if self.profiles.iter().all(is_sampled) {
            Counting::Sampled
        } else {
            Counting::Unknown
        }
    }
}

impl Track {
    /// Returns `None` if the track measures something other than time.
    fn seconds_per_unit(&self) -> Option<f64> {
        let (unit, factor) = parse_unit(&self.unit);
        (unit == Unit::Nanoseconds).then_some(factor / NANOSECONDS_PER_SECOND)
    }

    /// Makes the track's thread, with the ids from a name like py-spy's
    /// `Process 12 Thread 34 "MainThread"`.
    fn thread(&self) -> Thread {
        let name = self.name.clone().unwrap_or_default();
        let number_after = |word| name.split_once(word)?.1.split(' ').next()?.parse().ok();
        let (pid, tid) = (number_after("Process "), number_after("Thread "));
        Thread {
            name,
            tid,
            pid,
            ..Thread::default()
        }
    }

    /// Lays the samples end to end, each as long as its weight. One without frames leaves a gap.
    fn spans_of_samples(
        &self,
        frames: &[FrameId],
        tree: &mut CallTree,
    ) -> Result<Vec<Span>, ReadError> {
        if self.samples.len() != self.weights.len() {
            return Err(damaged("its samples and weights differ in number"));
        }

        let mut spans = Vec::new();
        let mut start = self.start_value;
        for (sample, &length) in self.samples.iter().zip(&self.weights) {
            limits::check_depth(sample.len())?;
            let mut stack = None;
            for index in sample {
                stack = Some(tree.push(stack, frame(frames, *index)?));
            }
            spans.extend(stack.map(|stack| Span {
                stack,
                start,
                length,
            }));
            start += length;
        }
        Ok(spans)
    }

    /// Replays the events. The stretch between two of them goes to the stack that was open.
    fn spans_of_events(
        &self,
        frames: &[FrameId],
        tree: &mut CallTree,
    ) -> Result<Vec<Span>, ReadError> {
        let mut spans = Vec::new();
        let mut start = self.start_value;
        let mut open_stack = None;
        let mut depth = 0;
        for event in &self.events {
            if let Some(stack) = open_stack {
                if event.position < start {
                    return Err(damaged("its events are not in the order of time"));
                }
                spans.extend(Span::between(start, event.position, stack));
            }

            let frame = frame(frames, event.frame)?;
            (open_stack, depth) = match (&event.kind, open_stack) {
                (EventKind::Open, _) => (Some(tree.push(open_stack, frame)), depth + 1),
                (EventKind::Close, Some(stack)) if tree.leaf(stack) == frame => {
                    (tree.parent(stack), depth - 1)
                }
                (EventKind::Close, _) => return Err(damaged("it closes a frame that is not open")),
            };
            limits::check_depth(depth)?;
            start = event.position;
        }

        // Frames that are never closed run until the track ends.
        if let (Some(stack), Some(end)) = (open_stack, self.end_value) {
            spans.extend(Span::between(start, end, stack));
        }
        Ok(spans)
    }
}

impl Span {
    /// Makes a span, unless it would be empty.
    fn between(start: f64, end: f64, stack: StackId) -> Option<Self> {
        (end > start).then_some(Self {
            stack,
            start,
            length: end - start,
        })
    }
}

fn frame(frames: &[FrameId], index: usize) -> Result<FrameId, ReadError> {
    frames
        .get(index)
        .copied()
        .ok_or_else(|| damaged("it names a frame that is missing"))
}

fn damaged(cause: &str) -> ReadError {
    ReadError::damaged(Format::SPEEDSCOPE, cause)
}
