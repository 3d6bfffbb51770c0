//! Reads V8's `.cpuprofile`, which is JSON with a tree of calls and the node that each sample hit.
//!
//! ```text
//! "nodes": [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]},
//!           {"id": 2, "callFrame": {"functionName": "main"}}],
//! "samples": [2, 2], "timeDeltas": [120, 1000]
//! ```
//!
//! A sample has a time but no weight, so it is taken to last until the next. It has no line either.
//! Only its node knows how many *ticks*, or samples, fell on each line in the whole recording.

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

/// The node that V8 puts above all others. It is no function, so stacks leave it out.
const ROOT: &str = "(root)";
/// The node that samples hit while the thread waits.
const IDLE: &str = "(idle)";

/// A sample lasts at most this many usual intervals. In a longer gap the sampler itself did not
/// run, and nothing is known of it.
const MOST_INTERVALS_PER_SAMPLE: f64 = 3.0;

const MICROSECONDS_PER_SECOND: f64 = 1e6;
const NANOSECONDS_PER_MICROSECOND: f64 = 1e3;

/// The call tree is a list called `nodes`, or in older files a nested object called `head`.
fn recognizes(members: &json::Members<'_>) -> bool {
    let has_tree = members.contains_key("nodes") || members.contains_key("head");
    has_tree && members.contains_key("startTime")
}

fn read(text: &str, time: Option<TimeRange>) -> Result<Profile, ReadError> {
    let mut file: File = json::parse(text, Format::CPU_PROFILE)?;
    if let Some(head) = file.head {
        file.nodes = unnest(head)?;
        file.start_time *= MICROSECONDS_PER_SECOND;
        file.end_time *= MICROSECONDS_PER_SECOND;
    }
    let positions = Positions::of(&file.nodes);

    let mut clock = Clock::new(time, None);
    let mut weights = vec![Weight::default(); file.nodes.len()];
    for sample in file.weighted_samples()? {
        let seconds = sample
            .microseconds
            .map(|time| time / MICROSECONDS_PER_SECOND);
        if clock.admits_optional(seconds, Format::CPU_PROFILE)? {
            weights[positions.get(sample.node_id)?] += sample.weight;
        }
    }

    let mut profile = build_profile(&file.nodes, &positions, &weights)?;
    profile.capture.seconds = clock.seconds();
    profile.capture.started = Some(file.start_time / MICROSECONDS_PER_SECOND);
    Ok(profile)
}

/// Makes the profile in which each node has the weight at its position.
fn build_profile(
    nodes: &[Node],
    positions: &Positions,
    weights: &[Weight],
) -> Result<Profile, ReadError> {
    let mut profile = Profile::new(Format::CPU_PROFILE);
    let time = profile.add_metric(Metric::sampled("time", Unit::Nanoseconds));
    let cpu = profile.add_metric(Metric::sampled("cpu", Unit::Nanoseconds));
    let thread = profile.add_thread(Thread::default());

    for (position, callers) in walk(nodes, positions, &mut profile.tree)? {
        let node = &nodes[position];
        for (line, weight) in node.share_among_lines(weights[position]) {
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
    Ok(profile)
}

/// A whole file. Its times are in microseconds.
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
    /// The id of the node that each sample hit.
    #[serde(default)]
    samples: Vec<i64>,
    /// The time of each sample since the one before, or since the start for the first.
    time_deltas: Option<Vec<f64>>,
    /// The time of each sample, in a file that has no deltas.
    timestamps: Option<Vec<f64>>,
}

/// A function as one path of calls reaches it. A file may link nodes by `parent` or by `children`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: i64,
    call_frame: CallFrame,
    parent: Option<i64>,
    #[serde(default)]
    children: Vec<i64>,
    /// The number of samples that hit this node itself.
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
    /// The function's first line, counted from 0.
    line_number: Option<f64>,
}

/// How many of a node's samples fell on one line, which is counted from 1.
#[derive(Deserialize)]
struct LineTicks {
    line: f64,
    #[serde(alias = "hitCount")]
    ticks: f64,
}

/// A node of an old file. Its children stay unparsed, so that a deep tree needs no recursion.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NestedNode<'a> {
    id: i64,
    function_name: String,
    #[serde(default)]
    url: String,
    /// The function's first line, counted from 1.
    line_number: Option<f64>,
    #[serde(default)]
    hit_count: f64,
    #[serde(default, alias = "lineTicks")]
    position_ticks: Vec<LineTicks>,
    #[serde(default, borrow)]
    children: Vec<&'a RawValue>,
}

/// One sample, or all samples of a node if the file does not list them.
struct Sample {
    node_id: i64,
    microseconds: Option<f64>,
    /// Its value is in nanoseconds.
    weight: Weight,
}

/// The position of each node in the file's list, by its id.
struct Positions(FxHashMap<i64, usize>);

impl Positions {
    fn of(nodes: &[Node]) -> Self {
        Self(nodes.iter().map(|node| node.id).zip(0..).collect())
    }

    fn get(&self, id: i64) -> Result<usize, ReadError> {
        let position = self.0.get(&id).copied();
        position.ok_or_else(|| damaged("a node is missing"))
    }
}

impl File<'_> {
    /// Lists the samples, each weighted by the time until the next one.
    fn weighted_samples(&self) -> Result<Vec<Sample>, ReadError> {
        let Some(times) = self.sample_times().filter(|_| !self.samples.is_empty()) else {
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
        timed.sort_by(|(one, _), (other, _)| one.total_cmp(other));

        // The last sample has no next one, so it gets the usual interval.
        let mut intervals: Vec<_> = timed.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        let usual = upper_median(&intervals).unwrap_or(self.duration());
        intervals.push(usual);

        let longest = if usual > 0.0 {
            MOST_INTERVALS_PER_SAMPLE * usual
        } else {
            f64::INFINITY
        };
        let weigh = |((time, node_id), interval): (_, f64)| Sample {
            node_id,
            microseconds: Some(time),
            weight: Weight::one(interval.min(longest) * NANOSECONDS_PER_MICROSECOND),
        };
        Ok(timed.into_iter().zip(intervals).map(weigh).collect())
    }

    /// Returns the time of each sample, if the file has them in either form.
    fn sample_times(&self) -> Option<Vec<f64>> {
        let Some(deltas) = &self.time_deltas else {
            return self.timestamps.clone();
        };
        let times = deltas.iter().scan(self.start_time, |time, delta| {
            *time += delta;
            Some(*time)
        });
        Some(times.collect())
    }

    /// Gives every sample an equal part of the recording, for a file without sample times. If it
    /// does not list its samples either, the nodes' hit counts stand in for them.
    fn spread_evenly(&self) -> Vec<Sample> {
        let hits: Vec<_> = if self.samples.is_empty() {
            let hits_of = |node: &Node| (node.id, node.hit_count);
            self.nodes.iter().map(hits_of).collect()
        } else {
            self.samples.iter().map(|id| (*id, 1.0)).collect()
        };

        let total: f64 = hits.iter().map(|(_, count)| count).sum();
        let nanoseconds_each = self.duration() * NANOSECONDS_PER_MICROSECOND / total.max(1.0);
        let weigh = |(node_id, samples)| Sample {
            node_id,
            microseconds: None,
            weight: Weight {
                value: samples * nanoseconds_each,
                samples,
            },
        };
        hits.into_iter().map(weigh).collect()
    }

    fn duration(&self) -> f64 {
        (self.end_time - self.start_time).max(0.0)
    }
}

/// Returns the middle value, or the greater of the two in the middle.
fn upper_median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied()
}

impl Node {
    /// Shares a weight among the node's lines, in proportion to their ticks. Lines that get no
    /// sample are left out.
    fn share_among_lines(&self, weight: Weight) -> Vec<(Option<u32>, Weight)> {
        let lines = self.position_ticks.iter().filter(|line| line.ticks > 0.0);
        let all_ticks: f64 = lines.clone().map(|line| line.ticks).sum();

        // Rounding the running sum gives each line whole samples, and loses none.
        let (mut ticks_so_far, mut samples_given) = (0.0, 0.0);
        let share = |line: &LineTicks| {
            ticks_so_far += line.ticks;
            let samples = (weight.samples * ticks_so_far / all_ticks).round() - samples_given;
            samples_given += samples;
            let value = weight.value * samples / weight.samples;
            (line_number(line.line), Weight { value, samples })
        };

        let mut shares = if all_ticks > 0.0 {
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

/// Lists the position of each node with the stack that called it, breadth first.
fn walk(
    nodes: &[Node],
    positions: &Positions,
    tree: &mut CallTree,
) -> Result<Vec<(usize, Option<StackId>)>, ReadError> {
    let mut children = vec![Vec::new(); nodes.len()];
    let mut reached = Vec::new();
    for (position, parent) in parents(nodes, positions)?.into_iter().enumerate() {
        match parent {
            Some(parent) => children[parent].push(position),
            None => reached.push((position, None)),
        }
    }

    // The result is also the queue of nodes whose children have yet to be added.
    let mut next = 0;
    while let Some(&(position, callers)) = reached.get(next) {
        let call = &nodes[position].call_frame;
        let is_root = callers.is_none() && call.function_name == ROOT;
        let stack = (!is_root).then(|| {
            let frame = call.frame(tree);
            let frame = tree.add_frame(frame);
            tree.push(callers, frame)
        });
        reached.extend(children[position].iter().map(|child| (*child, stack)));
        next += 1;
    }

    // Each node has one parent at most, so only a cycle can keep it from being reached.
    if reached.len() < nodes.len() {
        return Err(damaged("its nodes form a cycle"));
    }
    Ok(reached)
}

/// Returns the position of each node's parent. A list of children overrules a `parent` field.
fn parents(nodes: &[Node], positions: &Positions) -> Result<Vec<Option<usize>>, ReadError> {
    let mut parents = Vec::new();
    for node in nodes {
        parents.push(node.parent.map(|id| positions.get(id)).transpose()?);
    }
    for (position, node) in nodes.iter().enumerate() {
        for child in &node.children {
            parents[positions.get(*child)?] = Some(position);
        }
    }
    Ok(parents)
}

/// Converts the nested tree of an old file to a list of nodes.
fn unnest(head: &RawValue) -> Result<Vec<Node>, ReadError> {
    // A node's text is scanned again for each node above it, so the work grows with the depth.
    if json::nesting(head.get()) > limits::NESTING {
        return Err(ReadError::too_many(
            "the nesting of its tree",
            limits::NESTING,
        ));
    }

    let mut nodes = Vec::new();
    let mut pending = vec![(head, None)];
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
