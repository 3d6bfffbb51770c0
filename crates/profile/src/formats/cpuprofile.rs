//! V8's `.cpuprofile`: a tree of calls, and the node that each sample hit.

use hotdiff_schema::Unit;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{self, line_number};
use super::{Reader, Syntax};
use crate::input::Clock;
use crate::label::url_to_path;
use crate::{
    CallTree, Format, Frame, Metric, Profile, ReadError, StackId, Thread, TimeRange, Weight,
    limits, names,
};

impl Format {
    /// The `.cpuprofile` of Node.js and Chrome.
    pub const CPU_PROFILE: Self = Self {
        name: "V8 cpuprofile",
        has_sample_times: true,
        sampler_runs_inside_program: true,
        may_need_binaries: false,
    };
}

pub(super) const READER: Reader = Reader {
    format: Format::CPU_PROFILE,
    listed_as: "V8 cpuprofile",
    syntax: Syntax::Json {
        recognizes,
        early_marks: &["\"callFrame\"", "\"functionName\""],
        read: |text, _, time| read(text, time),
    },
};

const ROOT: &str = "(root)";
const IDLE: &str = "(idle)";
/// In usual intervals. In a longer gap the sampler itself did not run, and nothing is known of it.
const LONGEST_SAMPLE: f64 = 3.0;

/// The call tree is a list called `nodes`, or in older files a nested object called `head`.
fn recognizes(members: &json::Members<'_>) -> bool {
    let has_tree = members.contains_key("nodes") || members.contains_key("head");
    has_tree && members.contains_key("startTime")
}

fn read(text: &str, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    let mut file: File = json::parse(text, Format::CPU_PROFILE)?;
    if let Some(head) = file.head {
        file.nodes = unnest(head)?;
        (file.start_time, file.end_time) = (file.start_time * 1e6, file.end_time * 1e6);
    }
    let positions: FxHashMap<_, _> = file
        .nodes
        .iter()
        .zip(0..)
        .map(|(node, at)| (node.id, at))
        .collect();
    let position = |id| {
        positions
            .get(&id)
            .copied()
            .ok_or_else(|| damaged("a node is missing"))
    };

    let mut clock = Clock::new(time, None);
    let mut weights = vec![Weight::default(); file.nodes.len()];
    for (id, microseconds, weight) in file.samples()? {
        if clock.admits_optional(microseconds.map(|time| time / 1e6), Format::CPU_PROFILE)? {
            weights[position(id)?] += weight;
        }
    }

    let mut profile = Profile::new(Format::CPU_PROFILE);
    let [time, cpu] =
        ["time", "cpu"].map(|name| profile.add_metric(Metric::sampled(name, Unit::Nanoseconds)));
    let thread = profile.add_thread(Thread::default());
    for (at, callers) in walk(&file.nodes, position, &mut profile.tree)? {
        let node = &file.nodes[at];
        for (line, weight) in node.by_line(weights[at]) {
            let frame = Frame {
                line,
                ..node.call_frame.frame(&mut profile.tree)
            };
            let frame = profile.tree.add_frame(frame);
            let stack = profile.tree.push(callers, frame);
            profile.add_sample(time, thread, stack, weight);
            if node.call_frame.function_name != IDLE {
                profile.add_sample(cpu, thread, stack, weight);
            }
        }
    }
    profile.set_waiting_apart(time, cpu);
    profile.capture.seconds = clock.seconds();
    profile.capture.started = Some(file.start_time / 1e6);
    Ok(profile)
}

/// Times are in microseconds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    #[serde(default)]
    nodes: Vec<Node>,
    /// The tree as old versions nest it. Their start and end are in seconds.
    #[serde(borrow)]
    head: Option<&'a RawValue>,
    start_time: f64,
    end_time: f64,
    #[serde(default)]
    samples: Vec<i64>,
    time_deltas: Option<Vec<f64>>,
    timestamps: Option<Vec<f64>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: i64,
    call_frame: CallFrame,
    parent: Option<i64>,
    #[serde(default)]
    children: Vec<i64>,
    #[serde(default)]
    hit_count: f64,
    #[serde(default)]
    position_ticks: Vec<LineTicks>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallFrame {
    function_name: String,
    url: String,
    /// Counted from 0.
    line_number: Option<f64>,
}

#[derive(Deserialize)]
struct LineTicks {
    line: f64,
    #[serde(alias = "hitCount")]
    ticks: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NestedNode<'a> {
    id: i64,
    function_name: String,
    #[serde(default)]
    url: String,
    /// Counted from 1.
    line_number: Option<f64>,
    #[serde(default)]
    hit_count: f64,
    #[serde(default, alias = "lineTicks")]
    position_ticks: Vec<LineTicks>,
    #[serde(default, borrow)]
    children: Vec<&'a RawValue>,
}

impl File<'_> {
    /// The node, time and weight of each sample. A sample lasts until the next one.
    fn samples(&self) -> Result<Vec<(i64, Option<f64>, Weight)>, ReadError> {
        let after_start = |deltas: &Vec<f64>| {
            let add = |time: &mut f64, delta: &f64| {
                *time += delta;
                Some(*time)
            };
            deltas.iter().scan(self.start_time, add).collect()
        };
        let times: Option<Vec<f64>> = self
            .time_deltas
            .as_ref()
            .map(after_start)
            .or_else(|| self.timestamps.clone());
        let Some(times) = times.filter(|_| !self.samples.is_empty()) else {
            return Ok(self.spread_evenly());
        };
        if times.len() < self.samples.len() {
            return Err(damaged("it has more samples than times"));
        }
        // V8 sometimes logs a sample late.
        let mut timed: Vec<_> = times
            .into_iter()
            .zip(self.samples.iter().copied())
            .collect();
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut lengths: Vec<_> = timed.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        let mut sorted = lengths.clone();
        sorted.sort_by(f64::total_cmp);
        let usual = sorted
            .get(sorted.len() / 2)
            .copied()
            .unwrap_or((self.end_time - self.start_time).max(0.0));
        lengths.push(usual);
        let longest = if usual > 0.0 {
            LONGEST_SAMPLE * usual
        } else {
            f64::INFINITY
        };
        let weigh = |((time, id), length): (_, f64)| {
            (id, Some(time), Weight::one(length.min(longest) * 1e3))
        };
        Ok(timed.into_iter().zip(lengths).map(weigh).collect())
    }

    fn spread_evenly(&self) -> Vec<(i64, Option<f64>, Weight)> {
        let hits: Vec<_> = match self.samples[..] {
            [] => self
                .nodes
                .iter()
                .map(|node| (node.id, node.hit_count))
                .collect(),
            _ => self.samples.iter().map(|id| (*id, 1.0)).collect(),
        };
        let count: f64 = hits.iter().map(|(_, hits)| hits).sum();
        let nanos = (self.end_time - self.start_time).max(0.0) * 1e3 / count.max(1.0);
        let weigh = |(id, samples)| {
            (
                id,
                None,
                Weight {
                    value: samples * nanos,
                    samples,
                },
            )
        };
        hits.into_iter().map(weigh).collect()
    }
}

impl Node {
    /// Shares a node's samples among its lines, in whole samples.
    fn by_line(&self, weight: Weight) -> Vec<(Option<u32>, Weight)> {
        let lines = self.position_ticks.iter().filter(|line| line.ticks > 0.0);
        let ticks: f64 = lines.clone().map(|line| line.ticks).sum();
        let (mut seen, mut given) = (0.0, 0.0);
        let share = |line: &LineTicks| {
            seen += line.ticks;
            let samples = (weight.samples * seen / ticks).round() - given;
            given += samples;
            let value = weight.value * samples / weight.samples;
            (line_number(line.line), Weight { value, samples })
        };
        let mut shares = if ticks > 0.0 {
            lines.map(share).collect()
        } else {
            vec![(None, weight)]
        };
        shares.retain(|(_, weight)| weight.samples > 0.0);
        shares
    }
}

impl CallFrame {
    fn frame(&self, tree: &mut CallTree) -> Frame {
        let name = Some(self.function_name.as_str()).filter(|name| !name.is_empty());
        let file = Some(url_to_path(&self.url)).filter(|file| !file.is_empty());
        Frame {
            function: Some(tree.add_text(name.unwrap_or(names::ANONYMOUS))),
            start_line: self
                .line_number
                .and_then(|line| line_number(line + 1.0))
                .filter(|_| file.is_some()),
            file: file.map(|file| tree.add_text(&file)),
            ..Frame::default()
        }
    }
}

/// The position of each node, with the stack that called it.
fn walk(
    nodes: &[Node],
    position: impl Fn(i64) -> Result<usize, ReadError>,
    tree: &mut CallTree,
) -> Result<Vec<(usize, Option<StackId>)>, ReadError> {
    let mut parents = Vec::new();
    for node in nodes {
        parents.push(node.parent.map(&position).transpose()?);
    }
    for (at, node) in nodes.iter().enumerate() {
        for child in &node.children {
            parents[position(*child)?] = Some(at);
        }
    }
    let (mut children, mut walked) = (vec![Vec::new(); nodes.len()], Vec::new());
    for (at, parent) in parents.into_iter().enumerate() {
        match parent {
            Some(parent) => children[parent].push(at),
            None => walked.push((at, None)),
        }
    }
    let mut next = 0;
    while let Some(&(at, callers)) = walked.get(next) {
        let call = &nodes[at].call_frame;
        let stack = (callers.is_some() || call.function_name != ROOT).then(|| {
            let frame = call.frame(tree);
            let frame = tree.add_frame(frame);
            tree.push(callers, frame)
        });
        walked.extend(children[at].iter().map(|child| (*child, stack)));
        next += 1;
    }
    if walked.len() < nodes.len() {
        return Err(damaged("its nodes form a cycle"));
    }
    Ok(walked)
}

fn unnest(head: &RawValue) -> Result<Vec<Node>, ReadError> {
    if json::nesting(head.get()) > limits::NESTING {
        return Err(ReadError::too_many(
            "the nesting of its tree",
            limits::NESTING,
        ));
    }
    let (mut nodes, mut pending) = (Vec::new(), vec![(head, None)]);
    while let Some((text, parent)) = pending.pop() {
        let node: NestedNode = json::parse(text.get(), Format::CPU_PROFILE)?;
        pending.extend(node.children.iter().map(|child| (*child, Some(node.id))));
        nodes.push(Node {
            id: node.id,
            call_frame: CallFrame {
                function_name: node.function_name,
                url: node.url,
                line_number: node.line_number.map(|line| line - 1.0),
            },
            parent,
            children: Vec::new(),
            hit_count: node.hit_count,
            position_ticks: node.position_ticks,
        });
    }
    Ok(nodes)
}

fn damaged(cause: &str) -> ReadError {
    ReadError::damaged(Format::CPU_PROFILE, cause)
}
