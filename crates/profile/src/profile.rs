//! The profile that every reader produces: weights on the stacks of a call tree.

use std::ops::AddAssign;

use hotdiff_schema::ReadWarning;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::tree::id;
use crate::{CallTree, Format, Frame, Metric, Module, StackId, TextId, names};

id!(
    /// A [`Metric`] of a [`Profile`].
    MetricId
);
id!(
    /// A [`Thread`] of a [`Profile`].
    ThreadId
);

/// One recording. Samples of the same metric, thread and stack are summed.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The format that it was read from.
    pub format: Format,
    /// Its stacks.
    pub tree: CallTree,
    /// The metric to use when none is asked for.
    pub default_metric: MetricId,
    /// How it was recorded.
    pub capture: Capture,
    /// What the user should know before trusting it.
    pub warnings: Vec<ReadWarning>,
    metrics: Vec<Metric>,
    threads: IndexSet<Thread, FxBuildHasher>,
    pub(crate) samples: IndexMap<SampleKey, Weight, FxBuildHasher>,
}

/// What a file says about the recording, for telling whether two are comparable.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Capture {
    /// The machine's name.
    pub host: Option<String>,
    /// Its processor.
    pub cpu: Option<String>,
    /// The command that was profiled.
    pub command: Option<Vec<String>>,
    /// The environment variables that it names, each with a fingerprint of its value.
    pub variables: std::collections::BTreeMap<String, u8>,
    /// The commit that was built, with `+changes` after it if the work tree differed.
    pub revision: Option<String>,
    /// The time from the first sample to the last.
    pub seconds: Option<f64>,
    /// When it started, in seconds of a clock that all processes of a machine share.
    pub started: Option<f64>,
    /// Samples that the recorder dropped. For a part of a recording, that part's share of them.
    pub lost_samples: u64,
}

impl Capture {
    /// Scales the lost samples down when only `kept` of `all` samples remain, on the assumption
    /// that the losses were spread evenly.
    pub(crate) fn narrow_losses(&mut self, kept: f64, all: f64) {
        if kept < all {
            self.lost_samples = (self.lost_samples as f64 * kept / all).round() as u64;
        }
    }
}

/// A thread, as far as the format tells.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// Its name, or nothing.
    pub name: String,
    /// Its id.
    pub tid: Option<u64>,
    /// Its process's name, or nothing.
    pub process: String,
    /// Its process's id.
    pub pid: Option<u64>,
}

/// What samples are summed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SampleKey {
    /// What was measured.
    pub metric: MetricId,
    /// In which thread.
    pub thread: ThreadId,
    /// On which stack.
    pub stack: StackId,
}

/// A sum of samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Weight {
    /// In the metric's unit. It can be fractional or negative.
    pub value: f64,
    /// How many samples made it.
    pub samples: f64,
}

impl Profile {
    /// Makes a profile with nothing in it yet.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            tree: CallTree::default(),
            default_metric: MetricId::default(),
            capture: Capture::default(),
            warnings: Vec::new(),
            metrics: Vec::new(),
            threads: IndexSet::default(),
            samples: IndexMap::default(),
        }
    }

    /// Interns a metric. The first one is the default.
    pub fn add_metric(&mut self, metric: Metric) -> MetricId {
        let known = self.metrics.iter().position(|known| *known == metric);
        MetricId::at(known.unwrap_or_else(|| {
            self.metrics.push(metric);
            self.metrics.len() - 1
        }))
    }

    /// Interns a thread.
    pub fn add_thread(&mut self, thread: Thread) -> ThreadId {
        ThreadId::at(self.threads.insert_full(thread).0)
    }

    /// Adds weight to a stack.
    pub fn add_sample(
        &mut self,
        metric: MetricId,
        thread: ThreadId,
        stack: StackId,
        weight: Weight,
    ) {
        *self
            .samples
            .entry(SampleKey {
                metric,
                thread,
                stack,
            })
            .or_default() += weight;
    }

    /// Looks up a metric.
    pub fn metric(&self, id: MetricId) -> &Metric {
        &self.metrics[id.index()]
    }

    /// Lists every metric.
    pub fn metrics(&self) -> impl ExactSizeIterator<Item = (MetricId, &Metric)> {
        self.metrics
            .iter()
            .enumerate()
            .map(|(at, metric)| (MetricId::at(at), metric))
    }

    /// Finds the metric of that name, or else one that answers to it. The default is preferred.
    pub fn find_metric(&self, name: &str) -> Option<MetricId> {
        let exact = self.metrics().find(|(_, metric)| metric.name == name);
        let answering = self.metrics().filter(|(_, metric)| metric.answers_to(name));
        exact
            .or(answering.min_by_key(|(id, _)| *id != self.default_metric))
            .map(|(id, _)| id)
    }

    /// Looks up a thread.
    pub fn thread(&self, id: ThreadId) -> &Thread {
        &self.threads[id.index()]
    }

    /// Lists every thread.
    pub fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter()
    }

    /// Lists the summed samples of every metric, in the order in which the file first had them.
    pub fn samples(&self) -> impl Iterator<Item = (SampleKey, Weight)> {
        self.samples.iter().map(|(key, weight)| (*key, *weight))
    }

    /// Lists the summed samples of one metric.
    pub fn samples_of(&self, metric: MetricId) -> impl Iterator<Item = (StackId, Weight)> {
        self.samples()
            .filter(move |(key, _)| key.metric == metric)
            .map(|(key, weight)| (key.stack, weight))
    }

    /// Sums all samples of one metric.
    pub fn weight(&self, metric: MetricId) -> Weight {
        let mut sum = Weight::default();
        for (_, weight) in self.samples_of(metric) {
            sum += weight;
        }
        sum
    }

    /// Tells whether a part of the recording is missing from its file, or could not be read.
    pub fn is_cut_short(&self) -> bool {
        self.warnings.iter().any(|warning| {
            matches!(
                warning,
                ReadWarning::Truncated | ReadWarning::UnreadStack { .. }
            )
        })
    }

    /// Returns the exit status of the recorded command, if it is known to have failed.
    pub fn failed_with(&self) -> Option<i32> {
        self.warnings.iter().find_map(|warning| match warning {
            ReadWarning::CommandFailed { status } => Some(*status),
            _ => None,
        })
    }

    /// Adds the metric `waiting`: what each stack has of `time` beyond its `running` time.
    pub(crate) fn set_waiting_apart(&mut self, time: MetricId, running: MetricId) {
        /// More waiting than this in the default metric earns a warning. It was set by hand.
        const NOTABLE_SHARE: f64 = 0.25;

        let share = 1.0 - self.weight(running).value / self.weight(time).value;
        if !(0.0..1.0).contains(&share) {
            return;
        }

        let waiting = self.add_metric(Metric::sampled("waiting", self.metric(time).unit));
        for (key, all) in self
            .samples()
            .filter(|(key, _)| key.metric == time)
            .collect::<Vec<_>>()
        {
            let ran = self.samples.get(&SampleKey {
                metric: running,
                ..key
            });
            let value = all.value - ran.map_or(0.0, |ran| ran.value);
            if value > 0.0 {
                let samples = all.samples * value / all.value;
                self.add_sample(waiting, key.thread, key.stack, Weight { value, samples });
            }
        }

        if share > NOTABLE_SHARE && time == self.default_metric {
            let running = self.metric(running).name.clone();
            self.warnings
                .push(ReadWarning::IncludesWaiting { share, running });
        }
    }

    /// Adds a metric for the sum of each event that several kinds of core count apart.
    pub(crate) fn sum_kinds_of_core(&mut self) {
        let mut events: IndexMap<String, Vec<MetricId>> = IndexMap::new();
        for (id, metric) in self.metrics() {
            if let Some(event) = metric.event_of_core() {
                events.entry(event.to_owned()).or_default().push(id);
            }
        }

        for (name, parts) in events {
            // A profile that hotdiff saved may have the sum already.
            if parts.len() == 1 || self.metrics.iter().any(|metric| metric.name == name) {
                continue;
            }
            let sum = self.add_metric(Metric {
                name,
                ..self.metric(parts[0]).clone()
            });
            let samples = self
                .samples()
                .filter(|(key, _)| parts.contains(&key.metric));
            for (key, weight) in samples.collect::<Vec<_>>() {
                self.add_sample(sum, key.thread, key.stack, weight);
            }
            if parts.contains(&self.default_metric) {
                self.default_metric = sum;
            }
        }
    }

    /// Replaces all metrics by one, which is the sum of some `parts`. Each of their weights goes
    /// through `convert`. The samples of the other metrics are dropped.
    pub fn keep_only(
        &mut self,
        metric: Metric,
        parts: &[MetricId],
        convert: impl Fn(Weight) -> Weight,
    ) {
        self.metrics.clear();
        self.default_metric = self.add_metric(metric);
        // That warning is about the metric that was the default.
        self.warnings
            .retain(|warning| !matches!(warning, ReadWarning::IncludesWaiting { .. }));

        for (key, weight) in std::mem::take(&mut self.samples) {
            if parts.contains(&key.metric) {
                self.add_sample(self.default_metric, key.thread, key.stack, convert(weight));
            }
        }
    }

    /// Adds the samples of another thread of the same run, which has a file of its own.
    pub fn absorb(&mut self, other: &Profile) {
        let frames = self.tree.copy_frames(&other.tree, Module::clone);
        let stacks = self.tree.graft(&other.tree, &frames);
        for (key, weight) in other.samples() {
            let metric = self.add_metric(other.metric(key.metric).clone());
            let thread = self.add_thread(other.thread(key.thread).clone());
            if let Some(stack) = stacks[key.stack.index()] {
                self.add_sample(metric, thread, stack, weight);
            }
        }
    }

    /// Replaces each frame by the frames that `replace` returns for it, outermost first.
    pub fn replace_frames(&mut self, mut replace: impl FnMut(&mut CallTree, Frame) -> Vec<Frame>) {
        let old = self.tree.take_stacks();
        let frames: Vec<Vec<_>> = (old.frames())
            .map(|(_, frame)| {
                let new = replace(&mut self.tree, *frame);
                new.into_iter()
                    .map(|frame| self.tree.add_frame(frame))
                    .collect()
            })
            .collect();

        let stacks = self.tree.graft(&old, &frames);
        let samples = IndexMap::with_capacity_and_hasher(self.samples.len(), FxBuildHasher);
        for (key, weight) in std::mem::replace(&mut self.samples, samples) {
            if let Some(stack) = stacks[key.stack.index()] {
                self.add_sample(key.metric, key.thread, stack, weight);
            }
        }
    }

    /// Gives every frame the name that its function has in any build, and drops addresses.
    /// A frame that has no function is named for its module, in brackets.
    pub fn settle_names(&mut self) {
        let canonical = self.canonical_names();

        let mut settled = FxHashMap::default();
        self.replace_frames(|tree, frame| {
            let key = (frame.function, frame.module, frame.file);
            let function = *settled.entry(key).or_insert_with(|| {
                let name = match (frame.function, frame.module) {
                    (Some(raw), _) => canonical[&raw].clone(),
                    (None, Some(module)) => names::unresolved(tree.module(module).name()),
                    (None, None) => names::UNKNOWN.to_owned(),
                };
                let file = frame.file.map(|file| tree.text(file));
                tree.add_text(&names::distinguish(name, file))
            });
            vec![Frame {
                function: Some(function),
                address: None,
                ..frame
            }]
        });
    }

    /// Maps each function's name as the file spelled it to its name in any build.
    fn canonical_names(&self) -> FxHashMap<TextId, String> {
        let tree = &self.tree;
        let raw: FxHashSet<_> = tree
            .frames()
            .filter_map(|(_, frame)| frame.function)
            .collect();
        let mut canonical: FxHashMap<_, _> = raw
            .par_iter()
            .map(|name| (*name, names::canonical(tree.text(*name))))
            .collect();

        // Tools that fold stacks put the thread's name and ids in place of the outermost function.
        for root in tree.stacks().filter(|stack| tree.parent(*stack).is_none()) {
            let frame = tree.frame(tree.leaf(root));
            if frame.file.is_none()
                && frame.module.is_none()
                && let Some(name) = frame.function.and_then(|raw| canonical.get_mut(&raw))
            {
                *name = names::without_thread_ids(name);
            }
        }
        canonical
    }
}

impl Weight {
    /// Makes the weight of one sample of this value.
    pub fn one(value: f64) -> Self {
        Self {
            value,
            samples: 1.0,
        }
    }
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        self.value += other.value;
        self.samples += other.samples;
    }
}
