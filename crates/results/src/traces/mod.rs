//! Joins spans into requests, and groups those by transaction: the operation of their root span.

mod cause;
mod read;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use hotdiff_profile::{Format, Frame, Metric, Profile, Thread, Weight};
use hotdiff_schema::{Pair, Unit};

pub use self::cause::find_grown_span;
pub(crate) use self::read::{read, recognizes};
use crate::ids::without_ids;
use crate::series::NANOSECONDS;
use crate::{Contents, Series, merge};

/// A file with fewer requests is a part of a run, because Tempo and Jaeger save one trace to a
/// file. The number was set by hand.
const FEWEST_IN_RUN: usize = 10;
const FAILED: &str = "failed spans";
/// The slowest one in this many requests is left out of means, which a cold start would otherwise
/// decide. The number was set by hand.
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
    /// The indices of each span's children, in the order of their starts.
    children: Vec<Vec<usize>>,
    /// The requests of each transaction, with the fastest first.
    transactions: BTreeMap<String, Vec<Request>>,
}

/// One execution of a transaction.
#[derive(Clone, Copy, Debug)]
struct Request {
    /// The index of its root span.
    root: usize,
    /// The number of the run that it belongs to.
    run: usize,
}

/// A stretch of a span, in nanoseconds, in which none of its children ran.
struct Gap {
    start: u64,
    end: u64,
    /// Whether a child starts after it. If not, it is the end of the span.
    precedes_child: bool,
}

impl Span {
    fn duration(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// Returns the name that all spans of the same operation share. Ids are taken out of it, and an
    /// HTTP span that is named by its method alone gets its route added.
    fn operation(&self) -> String {
        match &self.route {
            Some(route) if !self.name.contains('/') => format!("{} {route}", self.name),
            _ => without_ids(&self.name),
        }
    }
}

impl Traces {
    /// Joins the spans of one side's files into requests. A trace may be spread over files, and a
    /// span that is in two counts once. A span whose parent is missing is the root of a request.
    pub fn new(files: impl IntoIterator<Item = Vec<Span>>) -> Self {
        let mut spans = Vec::new();
        let mut file_of_span = Vec::new();
        let mut index_of_id = HashMap::new();
        for (file, file_spans) in files.into_iter().enumerate() {
            for span in file_spans {
                if let Entry::Vacant(entry) = index_of_id.entry((span.trace, span.id)) {
                    entry.insert(spans.len());
                    spans.push(span);
                    file_of_span.push(file);
                }
            }
        }

        let mut by_start: Vec<_> = (0..spans.len()).collect();
        by_start.sort_by_key(|index| spans[*index].start);
        let mut children = vec![Vec::new(); spans.len()];
        let mut roots = Vec::new();
        for index in by_start {
            let span = &spans[index];
            match span
                .parent
                .and_then(|id| index_of_id.get(&(span.trace, id)))
            {
                Some(parent) => children[*parent].push(index),
                None => roots.push(index),
            }
        }

        let transactions = group_requests(&spans, roots, &file_of_span);
        Self {
            spans,
            children,
            transactions,
        }
    }

    /// Returns whether there is no request.
    pub fn is_empty(&self) -> bool {
        self.transactions.is_empty()
    }

    /// Returns how long each transaction's requests took, and how many of them failed.
    pub fn series(&self) -> Vec<Series> {
        [self.durations(), self.failures()].concat()
    }

    /// Counts the requests that have a span that failed. The count of all requests is a main
    /// series, and that of each transaction a secondary one.
    pub fn failures(&self) -> Vec<Series> {
        let mut of_transactions = Vec::new();
        let mut all_failed = 0;
        let mut all_requests = 0;
        for (name, requests) in &self.transactions {
            let failed = requests
                .iter()
                .filter(|request| self.has_failed_span(request.root));
            let failed = failed.count() as u64;
            let count = requests.len() as u64;
            of_transactions.push(Series::failures(name, FAILED, failed, count).secondary());
            all_failed += failed;
            all_requests += count;
        }

        let overall = Series::failures("", FAILED, all_failed, all_requests);
        merge(std::iter::once(overall).chain(of_transactions))
    }

    /// Turns both sides' traces into profiles of an average request, so that a diff can be ranked
    /// against them. Each span is a frame that is charged its own time. Both sides get the after
    /// side's mix of the transactions that they share, so that another mix is no change.
    pub fn profiles(sides: &Pair<Self>) -> Pair<Profile> {
        let mix: Vec<_> = sides
            .after
            .transactions
            .iter()
            .filter(|(name, _)| sides.before.transactions.contains_key(*name))
            .map(|(name, requests)| (name.as_str(), requests.len()))
            .collect();
        sides.map(|traces| traces.profile(&mix))
    }

    /// Makes the profile of an average request. `mix` has a count of requests for each transaction.
    fn profile(&self, mix: &[(&str, usize)]) -> Profile {
        let mut profile = Profile::new(Format::TRACES);
        let metric = profile.add_metric(Metric::sampled(
            hotdiff_schema::SPAN_TIME,
            Unit::Nanoseconds,
        ));
        let thread = profile.add_thread(Thread::default());
        let total: usize = mix.iter().map(|(_, count)| count).sum();

        for &(name, count) in mix {
            // The requests of a transaction divide its share of the mix among themselves.
            let weight = count as f64 / total as f64 / self.usual_requests(name).len() as f64;
            self.walk(name, None, |caller, index| {
                let span = &self.spans[index];
                let tree = &mut profile.tree;
                let function = span.method.clone().unwrap_or_else(|| span.operation());
                let frame = Frame {
                    function: Some(tree.add_text(&function)),
                    file: span.file.as_ref().map(|file| tree.add_text(file)),
                    ..Frame::default()
                };
                let frame = tree.add_frame(frame);
                let stack = tree.push(caller, frame);
                profile.add_sample(
                    metric,
                    thread,
                    stack,
                    Weight::one(self.own_time(index) * weight),
                );
                Some(stack)
            });
        }
        profile
    }

    /// Returns a series for each transaction, with the durations of its requests in each run.
    fn durations(&self) -> Vec<Series> {
        let mut runs: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for (name, requests) in &self.transactions {
            for request in requests {
                let duration = self.spans[request.root].duration() as f64;
                runs.entry((name, request.run)).or_default().push(duration);
            }
        }

        let runs = runs.into_iter();
        merge(runs.map(|((name, _), times)| Series::latency(name, "duration", NANOSECONDS, times)))
    }

    /// Returns whether the span `root`, or any span below it, has failed.
    fn has_failed_span(&self, root: usize) -> bool {
        let mut pending = vec![root];
        while let Some(index) = pending.pop() {
            if self.spans[index].has_failed {
                return true;
            }
            pending.extend(&self.children[index]);
        }
        false
    }

    /// Returns a transaction's requests without the slowest few, which would decide a mean.
    fn usual_requests(&self, transaction: &str) -> &[Request] {
        let all = self
            .transactions
            .get(transaction)
            .map_or(&[][..], Vec::as_slice);
        &all[..all.len() - all.len() / TRIMMED]
    }

    /// Visits each span of a transaction's usual requests, parents first. A visit gets the span's
    /// index and what its parent's visit returned, or `at_root` for a root. Spans in a cycle of
    /// parents are below no root, so the walk ends.
    fn walk<T: Copy>(&self, transaction: &str, at_root: T, mut visit: impl FnMut(T, usize) -> T) {
        let requests = self.usual_requests(transaction).iter();
        let mut pending: Vec<_> = requests.map(|request| (at_root, request.root)).collect();

        while let Some((from_parent, index)) = pending.pop() {
            let for_children = visit(from_parent, index);
            pending.extend(
                self.children[index]
                    .iter()
                    .map(|child| (for_children, *child)),
            );
        }
    }

    /// Lists the stretches of a span in which none of its children ran. Children may overlap each
    /// other, and may reach beyond their parent.
    fn gaps(&self, index: usize) -> Vec<Gap> {
        let span = &self.spans[index];
        let mut gaps = Vec::new();
        let mut covered_until = span.start;
        for child in self.children[index].iter().map(|child| &self.spans[*child]) {
            gaps.push(Gap {
                start: covered_until,
                end: child.start.min(span.end),
                precedes_child: true,
            });
            covered_until = covered_until.max(child.end).max(child.start);
        }
        gaps.push(Gap {
            start: covered_until,
            end: span.end,
            precedes_child: false,
        });

        gaps.retain(|gap| gap.start < gap.end);
        gaps
    }

    /// Returns the nanoseconds that a span spent outside its children.
    fn own_time(&self, index: usize) -> f64 {
        self.gaps(index).iter().map(Gap::duration).sum()
    }
}

impl Gap {
    fn duration(&self) -> f64 {
        (self.end - self.start) as f64
    }
}

/// Groups the `roots` among the spans by their operation, with the fastest first, and numbers their
/// runs. A file with enough requests is a run of its own, and all smaller files together are run 0.
fn group_requests(
    spans: &[Span],
    mut roots: Vec<usize>,
    file_of_span: &[usize],
) -> BTreeMap<String, Vec<Request>> {
    let mut requests_in_file: HashMap<usize, usize> = HashMap::new();
    for root in &roots {
        *requests_in_file.entry(file_of_span[*root]).or_default() += 1;
    }

    roots.sort_by_key(|root| spans[*root].duration());
    let mut transactions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for root in roots {
        let file = file_of_span[root];
        let run = if requests_in_file[&file] < FEWEST_IN_RUN {
            0
        } else {
            file + 1
        };
        transactions
            .entry(spans[root].operation())
            .or_default()
            .push(Request { root, run });
    }
    transactions
}

/// Adds the totals of a file's spans to its contents, and notes how long its run was. A file
/// without spans is left as it is.
pub(crate) fn count(contents: &mut Contents) {
    let spans = std::mem::take(&mut contents.spans);
    let mut traces = HashSet::new();
    for span in &spans {
        contents.row("spans", &span.name);
        contents.count("traces", traces.insert(span.trace).into());
        contents.count("duration_sum_ns", span.duration());
    }

    let first_start = spans.iter().map(|span| span.start).min();
    let last_end = spans.iter().map(|span| span.end).max();
    if let Some((start, end)) = first_start.zip(last_end) {
        contents.course.records = Some(traces.len() as u64);
        contents.course.seconds = Some(end.saturating_sub(start) as f64 / 1e9);
        contents.course.slack = spans.iter().map(Span::duration).max().unwrap_or(0) as f64 / 1e9;
    }
    contents.spans = spans;
}
