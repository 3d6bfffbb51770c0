//! speedscope's file format, with its sampled and its evented profiles.

use hotdiff_schema::Unit;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::json::{self, line_number};
use super::{Reader, Syntax};
use crate::input::Clock;
use crate::label::url_to_path;
use crate::{
    CallTree, Counting, Format, Frame, FrameId, Metric, Profile, ReadError, StackId, Thread,
    TimeRange, Weight, limits,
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

fn read(text: &str, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    let file: File = json::parse(text, Format::SPEEDSCOPE)?;
    let mut profile = Profile::new(Format::SPEEDSCOPE);
    let frames = add_frames(&file.shared.frames, &mut profile.tree);
    let start = file
        .profiles
        .iter()
        .map(|track| track.start_value * track.seconds_each().unwrap_or(0.0));
    let mut clock = Clock::new(time, start.reduce(f64::min));
    let is_sampled = file
        .profiles
        .iter()
        .all(|track| matches!(track.kind, Kind::Sampled));
    let counting = if is_sampled {
        Counting::Sampled
    } else {
        Counting::Unknown
    };
    for track in &file.profiles {
        let (unit, factor) = crate::metric::parse_unit(&track.unit);
        let spans = match track.kind {
            Kind::Sampled => track.sampled(&frames, &mut profile.tree)?,
            Kind::Evented => track.evented(&frames, &mut profile.tree)?,
        };
        let name = if unit == Unit::Nanoseconds {
            "time"
        } else {
            "weight"
        }
        .to_owned();
        let metric = profile.add_metric(Metric {
            name,
            unit,
            counting,
        });
        let thread = profile.add_thread(track.thread());
        for Span { stack, at, length } in spans {
            let seconds = track.seconds_each().map(|each| at * each);
            if clock.admits_optional(seconds, Format::SPEEDSCOPE)? {
                let samples = if unit == Unit::Count {
                    length.abs()
                } else {
                    1.0
                };
                profile.add_sample(
                    metric,
                    thread,
                    stack,
                    Weight {
                        value: length * factor,
                        samples,
                    },
                );
            }
        }
    }
    profile.capture.seconds = clock.seconds();
    Ok(profile)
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

#[derive(Deserialize)]
struct Place {
    name: Option<String>,
    file: Option<String>,
    line: Option<f64>,
}

/// What the format calls a profile: one thread.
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
    at: f64,
    frame: usize,
}

#[derive(Deserialize)]
enum EventKind {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

/// A stretch in which one stack ran, in its track's unit.
struct Span {
    stack: StackId,
    at: f64,
    length: f64,
}

/// The format does not say whether a line is the one that ran or the function's first. It is the
/// one that ran if any named function comes with two.
fn add_frames(places: &[Place], tree: &mut CallTree) -> Vec<FrameId> {
    let mut seen = FxHashMap::default();
    let is_named = |place: &&Place| {
        place
            .name
            .as_ref()
            .is_some_and(|name| !name.is_empty() && !name.starts_with('('))
    };
    let lines_ran = places
        .iter()
        .filter(is_named)
        .any(|place| *seen.entry((&place.name, &place.file)).or_insert(place.line) != place.line);
    let add = |place: &Place| {
        let mut frame = tree.parse_label(place.name.as_deref().unwrap_or_default());
        if let Some(file) = place.file.as_deref().filter(|file| !file.is_empty()) {
            let line = place.line.and_then(line_number);
            frame = Frame {
                file: Some(tree.add_text(&url_to_path(file))),
                line: line.filter(|_| lines_ran),
                start_line: line.filter(|_| !lines_ran),
                ..frame
            };
        }
        tree.add_frame(frame)
    };
    places.iter().map(add).collect()
}

impl Track {
    fn seconds_each(&self) -> Option<f64> {
        let (unit, factor) = crate::metric::parse_unit(&self.unit);
        (unit == Unit::Nanoseconds).then_some(factor / 1e9)
    }

    /// py-spy names a track `Process 12 Thread 34 "MainThread"`.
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

    fn sampled(&self, frames: &[FrameId], tree: &mut CallTree) -> Result<Vec<Span>, ReadError> {
        if self.samples.len() != self.weights.len() {
            return Err(damaged("its samples and weights differ in number"));
        }
        let (mut spans, mut at) = (Vec::new(), self.start_value);
        for (sample, &length) in self.samples.iter().zip(&self.weights) {
            limits::check_depth(sample.len())?;
            let mut stack = None;
            for index in sample {
                stack = Some(tree.push(stack, frame(frames, *index)?));
            }
            spans.extend(stack.map(|stack| Span { stack, at, length }));
            at += length;
        }
        Ok(spans)
    }

    fn evented(&self, frames: &[FrameId], tree: &mut CallTree) -> Result<Vec<Span>, ReadError> {
        let (mut spans, mut at, mut running) = (Vec::new(), self.start_value, None);
        let mut depth = 0;
        for event in &self.events {
            if let Some(stack) = running {
                if event.at < at {
                    return Err(damaged("its events are not in the order of time"));
                }
                spans.extend((event.at > at).then_some(Span {
                    stack,
                    at,
                    length: event.at - at,
                }));
            }
            let frame = frame(frames, event.frame)?;
            (running, depth) = match (&event.kind, running) {
                (EventKind::Open, _) => (Some(tree.push(running, frame)), depth + 1),
                (EventKind::Close, Some(stack)) if tree.leaf(stack) == frame => {
                    (tree.parent(stack), depth - 1)
                }
                (EventKind::Close, _) => return Err(damaged("it closes a frame that is not open")),
            };
            limits::check_depth(depth)?;
            at = event.at;
        }
        let unclosed = running.zip(self.end_value.filter(|end| *end > at));
        spans.extend(unclosed.map(|(stack, end)| Span {
            stack,
            at,
            length: end - at,
        }));
        Ok(spans)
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
