//! Traces: spans, joined to requests and grouped by transaction.

mod cause;
mod read;

use std::collections::{BTreeMap, HashMap, HashSet};

use hotdiff_profile::{Format, Frame, Metric, Profile, Thread, Weight};
use hotdiff_schema::{Pair, Side, Unit};

pub use self::cause::find_grown_span;
pub(crate) use self::read::{read, recognizes};
use crate::ids::without_ids;
use crate::series::NANOSECONDS;
use crate::{Contents, Series, merge};

/// A file with fewer requests is a part of a run: Tempo and Jaeger save one trace to a file.
const FEWEST_IN_RUN: usize = 10;
const FAILED: &str = "failed spans";
/// One request in this many, the slowest, is left out of means, which a cold start would decide.
const TRIMMED: usize = 50;

/// One timed operation.
#[derive(Clone, Debug, Default)]
pub struct Span {
    trace: u128,
    id: u128,
    parent: Option<u128>,
    name: String,
    pub(crate) service: String,
    start: u64,
    end: u64,
    /// Whether it waits for another process.
    is_call: bool,
    has_failed: bool,
    method: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    route: Option<String>,
    query: Option<String>,
}

/// The traces of one side.
#[derive(Clone, Debug, Default)]
pub struct Traces {
    spans: Vec<Span>,
    /// Of each span, by their starts.
    children: Vec<Vec<usize>>,
    /// The root of each request and the number of its run, the fastest first.
    transactions: BTreeMap<String, Vec<(usize, usize)>>,
}

impl Span {
    fn duration(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// What spans of the same operation share. An HTTP span may be named by its method alone.
    fn operation(&self) -> String {
        match &self.route {
            Some(route) if !self.name.contains('/') => format!("{} {route}", self.name),
            _ => without_ids(&self.name),
        }
    }
}

impl Traces {
    /// A trace may be spread over files, and a span that is in two counts once.
    pub fn new(files: impl IntoIterator<Item = Vec<Span>>) -> Self {
        let (mut spans, mut homes, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
        for (file, span) in files
            .into_iter()
            .enumerate()
            .flat_map(|(at, all)| all.into_iter().map(move |it| (at, it)))
        {
            if *numbers.entry((span.trace, span.id)).or_insert(spans.len()) == spans.len() {
                spans.push(span);
                homes.push(file);
            }
        }
        let (mut children, mut roots) = (vec![Vec::new(); spans.len()], Vec::new());
        let mut in_file: HashMap<usize, usize> = HashMap::new();
        let mut order: Vec<_> = (0..spans.len()).collect();
        order.sort_by_key(|at| spans[*at].start);
        for at in order {
            match spans[at]
                .parent
                .and_then(|parent| numbers.get(&(spans[at].trace, parent)))
            {
                Some(parent) => children[*parent].push(at),
                None => {
                    roots.push(at);
                    *in_file.entry(homes[at]).or_default() += 1;
                }
            }
        }
        roots.sort_by_key(|at| spans[*at].duration());
        let mut transactions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for at in roots {
            let run = if in_file[&homes[at]] < FEWEST_IN_RUN {
                0
            } else {
                homes[at] + 1
            };
            transactions
                .entry(spans[at].operation())
                .or_default()
                .push((at, run));
        }
        Self {
            spans,
            children,
            transactions,
        }
    }

    /// Whether there is no request.
    pub fn is_empty(&self) -> bool {
        self.transactions.is_empty()
    }

    /// How long each transaction's requests took, and how many of them failed.
    pub fn series(&self) -> Vec<Series> {
        [self.durations(), self.failures()].concat()
    }

    /// How many requests have a span that failed, in all and for each transaction.
    pub fn failures(&self) -> Vec<Series> {
        let count = |requests: &[(usize, usize)]| {
            let failed = requests
                .iter()
                .filter(|(root, _)| self.holds_a_failure(*root));
            (failed.count() as u64, requests.len() as u64)
        };
        let counts: Vec<_> = self
            .transactions
            .iter()
            .map(|(name, all)| (name, count(all)))
            .collect();
        let (failed, of) = counts
            .iter()
            .fold((0, 0), |sum, (_, it)| (sum.0 + it.0, sum.1 + it.1));

        let each = counts
            .iter()
            .map(|(name, it)| Series::failures(name, FAILED, it.0, it.1));
        merge(
            [Series::failures("", FAILED, failed, of)]
                .into_iter()
                .chain(each.map(Series::secondary)),
        )
    }

    fn holds_a_failure(&self, root: usize) -> bool {
        let mut open = vec![root];
        while let Some(at) = open.pop() {
            if self.spans[at].has_failed {
                return true;
            }
            open.extend(&self.children[at]);
        }
        false
    }

    fn durations(&self) -> Vec<Series> {
        let mut runs: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for (name, requests) in &self.transactions {
            for (root, run) in requests {
                runs.entry((name, run))
                    .or_default()
                    .push(self.spans[*root].duration() as f64);
            }
        }
        merge(
            runs.into_iter()
                .map(|((name, _), times)| Series::latency(name, "duration", NANOSECONDS, times)),
        )
    }

    /// The spans' own time in an average request, with methods for names where they are known.
    /// Both sides get the after side's mix of transactions, so that another mix is no change.
    pub fn profiles(sides: &Pair<Self>) -> Pair<Profile> {
        let shared = || {
            sides
                .after
                .transactions
                .iter()
                .filter(|(name, _)| sides.before.transactions.contains_key(*name))
        };
        let requests: usize = shared().map(|(_, requests)| requests.len()).sum();
        Pair::from_fn(|side: Side| {
            let mut profile = Profile::new(Format::TRACES);
            let metric = profile.add_metric(Metric::sampled("span time", Unit::Nanoseconds));
            let thread = profile.add_thread(Thread::default());
            for (name, in_mix) in shared() {
                let traces = &sides[side];
                let scale = in_mix.len() as f64 / requests as f64 / traces.usual(name).len() as f64;
                traces.walk(name, None, |above, at| {
                    let (span, tree) = (&traces.spans[at], &mut profile.tree);
                    let frame = Frame {
                        function: Some(
                            tree.add_text(&span.method.clone().unwrap_or_else(|| span.operation())),
                        ),
                        file: span.file.as_ref().map(|file| tree.add_text(file)),
                        ..Frame::default()
                    };
                    let frame = tree.add_frame(frame);
                    let stack = tree.push(above, frame);
                    profile.add_sample(metric, thread, stack, Weight::one(traces.own(at) * scale));
                    Some(stack)
                });
            }
            profile
        })
    }

    fn usual(&self, transaction: &str) -> &[(usize, usize)] {
        let all = self
            .transactions
            .get(transaction)
            .map_or(&[][..], Vec::as_slice);
        &all[..all.len() - all.len() / TRIMMED]
    }

    /// Visits each span of a transaction with what its parent's visit gave. Spans in a cycle of
    /// parents are below no root, so it ends.
    fn walk<T: Copy>(&self, transaction: &str, top: T, mut visit: impl FnMut(T, usize) -> T) {
        let mut open: Vec<_> = self
            .usual(transaction)
            .iter()
            .map(|(root, _)| (top, *root))
            .collect();
        while let Some((above, at)) = open.pop() {
            let here = visit(above, at);
            open.extend(self.children[at].iter().map(|child| (here, *child)));
        }
    }

    /// The stretches of a span in which no child ran, each with the child that ended it.
    fn gaps(&self, at: usize) -> impl Iterator<Item = (u64, u64, Option<usize>)> {
        let Span {
            start: mut covered,
            end,
            ..
        } = self.spans[at];
        let children = self.children[at].iter().map(|child| {
            (
                self.spans[*child].start,
                self.spans[*child].end,
                Some(*child),
            )
        });
        children
            .chain([(end, end, None)])
            .filter_map(move |(start, child_end, child)| {
                let gap = (covered, start.min(end), child);
                covered = covered.max(child_end).max(start);
                (gap.0 < gap.1).then_some(gap)
            })
    }

    fn own(&self, at: usize) -> f64 {
        self.gaps(at).map(|(from, to, _)| (to - from) as f64).sum()
    }
}

/// Adds the totals of a file's spans, if it has any.
pub(crate) fn count(contents: &mut Contents) {
    let spans = std::mem::take(&mut contents.spans);
    let mut traces = HashSet::new();
    for span in &spans {
        contents.row("spans", &span.name);
        contents.count("traces", traces.insert(span.trace).into());
        contents.count("duration_sum_ns", span.duration());
    }

    let (first, last) = (
        spans.iter().map(|it| it.start).min(),
        spans.iter().map(|it| it.end).max(),
    );
    if let Some((first, last)) = first.zip(last) {
        contents.course.records = Some(traces.len() as u64);
        contents.course.seconds = Some(last.saturating_sub(first) as f64 / 1e9);
        contents.course.slack = spans.iter().map(Span::duration).max().unwrap_or(0) as f64 / 1e9;
    }
    contents.spans = spans;
}
