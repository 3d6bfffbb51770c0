//! Follows a transaction that got slower to the span that is to blame, and says how that grew.
//!
//! The shares and factors here were set by hand.

use std::sync::LazyLock;

use hotdiff_schema::{GrownSpan, Growth, MetricChange, MetricOutcome, Pair, Side};
use indexmap::IndexMap;
use regex::Regex;

use super::{Span, Traces};
use crate::ids::without_ids;
use crate::{Results, judge, pattern};

/// A span runs more often if its count grew by this factor. Less may be chance in the requests.
const MORE_OFTEN: f64 = 1.3;
/// More calls also exhaust a pool, so they are blamed for its waiting if their own time grew by at
/// least this share of the wait's growth.
const BEHIND_WAITING: f64 = 0.2;
/// A span is taken to wait for a pool if it was queued for more than this share of its own time.
const MOSTLY_QUEUED: f64 = 0.5;
/// A query is kept up to this many characters.
const LONGEST_QUERY: usize = 300;

/// Matches the names of spans and methods that wait for a pool or a lock.
static WAITS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i:acquire|get[ ._-]?conn|borrow|semaphore|mutex|pool[ ._-]?(?:get|connect|checkout))",
        r"|(?:^|[^a-zA-Z])(?i:a?wait(?:ing)?|lock|queued)(?:$|[^a-z])",
    ))
});
/// Matches a query's strings and numbers, which may hold users' data.
static LITERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"'(?:[^']|'')*'|\b[0-9]+(?:\.[0-9]+)?\b"));

/// Finds the span in which a slower transaction lost most of its time. The transaction is that of
/// the worst of `metrics` that got slower in the traces too, or else the traces' own worst.
/// Returns `None` if none got slower there.
pub fn find_grown_span(
    sides: &Pair<Traces>,
    metrics: &[MetricChange],
    threshold: f64,
) -> Option<GrownSpan> {
    let durations = sides.map(|traces| Results::default().with_series(traces.durations()));
    let traced = judge(&durations, threshold, &mut Vec::new());
    let transactions = slower_names(&traced.metrics, threshold);

    // A load test may call `/item/17` what the traces call `GET /item/{id}`.
    let in_both = slower_names(metrics, threshold)
        .into_iter()
        .filter(|name| !name.is_empty())
        .find_map(|name| {
            let ending = without_ids(name).to_lowercase();
            transactions
                .iter()
                .find(|traced| traced.to_lowercase().ends_with(&ending))
        });
    grown_span_of(sides, in_both.or(transactions.first())?)
}

/// All spans of a transaction that have the same operations from the root down.
struct Node<'a> {
    /// The index of the node above it.
    parent: Option<usize>,
    /// One of its spans, which is from the after side if that has any.
    example: &'a Span,
    /// Its time outside its children in an average request, in nanoseconds.
    own: Pair<f64>,
    /// How often it runs in an average request.
    count: Pair<f64>,
    /// The indices of its spans on the after side.
    spans: Vec<usize>,
}

/// Names the metrics that got worse by more than the threshold, whether or not noise is ruled out.
fn slower_names(metrics: &[MetricChange], threshold: f64) -> Vec<&str> {
    metrics
        .iter()
        .filter(|metric| metric.outcome <= MetricOutcome::Inconclusive)
        .filter(|metric| metric.worsening() > threshold)
        .map(|metric| metric.name.as_str())
        .collect()
}

/// Describes the span that is to blame in one transaction, and the code that it belongs to.
fn grown_span_of(sides: &Pair<Traces>, transaction: &str) -> Option<GrownSpan> {
    let nodes = merge_requests(sides, transaction);
    let (node, growth) = blame(&nodes, &sides.after)?;
    let up_to_root: Vec<_> =
        std::iter::successors(Some(node), |node| Some(&nodes[node.parent?])).collect();

    let responsible = responsible_spans(&up_to_root, growth);
    let with_method = responsible.iter().find(|span| span.method.is_some());
    let total_growth: f64 = nodes.iter().map(|node| node.own.growth()).sum();

    Some(GrownSpan {
        transaction: transaction.to_owned(),
        span: node.example.operation(),
        service: node.example.service.clone(),
        through: up_to_root
            .iter()
            .rev()
            .map(|node| node.example.operation())
            .collect(),
        growth,
        own: node.own,
        count: node.count,
        // Other spans may have become faster, and a share must not pass 100%.
        share: node.own.growth() / total_growth.max(node.own.growth()),
        method: with_method.and_then(|span| span.method.clone()),
        file: with_method.and_then(|span| span.file.clone()),
        line: with_method.and_then(|span| span.line),
        route: responsible.iter().find_map(|span| span.route.clone()),
        inferred: with_method.is_none(),
        query: node.example.query.as_deref().map(without_literals),
    })
}

/// Lays the usual requests of both sides over each other, as one tree of an average request.
fn merge_requests<'a>(sides: &'a Pair<Traces>, transaction: &str) -> Vec<Node<'a>> {
    let mut nodes: IndexMap<_, Node<'a>> = IndexMap::new();
    for side in [Side::After, Side::Before] {
        let traces = &sides[side];
        let weight = 1.0 / traces.usual_requests(transaction).len() as f64;

        traces.walk(transaction, None, |parent, index| {
            let span = &traces.spans[index];
            let entry = nodes.entry((parent, &span.service, span.operation()));
            let node_index = entry.index();
            let node = entry.or_insert(Node {
                parent,
                example: span,
                own: Pair::default(),
                count: Pair::default(),
                spans: Vec::new(),
            });

            node.own[side] += traces.own_time(index) * weight;
            node.count[side] += weight;
            if side == Side::After {
                node.spans.push(index);
            }
            Some(node_index)
        });
    }
    nodes.into_values().collect()
}

/// Chooses the node whose own time grew most, and says how it grew. If it waits, and another node
/// makes enough more calls to have exhausted the pool, that node is blamed in its place.
fn blame<'a>(nodes: &'a [Node<'a>], after: &Traces) -> Option<(&'a Node<'a>, Growth)> {
    let most_grown = most_grown_of(nodes.iter())?;
    let growth = most_grown.growth(after);

    if growth == Growth::Waiting {
        let callers = nodes.iter().filter(|node| {
            node.own.growth() > BEHIND_WAITING * most_grown.own.growth()
                && node.growth(after) == Growth::MoreCalls
        });
        if let Some(caller) = most_grown_of(callers) {
            return Some((caller, Growth::MoreCalls));
        }
    }
    Some((most_grown, growth))
}

/// Returns the node whose own time grew most, or `None` if none grew.
fn most_grown_of<'a>(nodes: impl Iterator<Item = &'a Node<'a>>) -> Option<&'a Node<'a>> {
    let grown = nodes.filter(|node| node.own.growth() > 0.0);
    grown.max_by(|one, other| one.own.growth().total_cmp(&other.own.growth()))
}

/// Returns the spans whose code is responsible for the first node of `up_to_root`, the nearest
/// first, as far as they are in one service. More calls are the doing of whoever makes them, so
/// for those the list starts at the first node that runs as often as before.
fn responsible_spans<'a>(up_to_root: &[&Node<'a>], growth: Growth) -> Vec<&'a Span> {
    let mut spans = up_to_root
        .iter()
        .skip_while(|node| {
            growth == Growth::MoreCalls && node.parent.is_some() && node.runs_more_often()
        })
        .map(|node| node.example)
        .peekable();

    let service = spans.peek().map(|span| &span.service);
    spans
        .take_while(|span| Some(&span.service) == service)
        .collect()
}

/// Replaces a query's literals by `?`, and shortens it.
fn without_literals(query: &str) -> String {
    LITERAL
        .replace_all(query, "?")
        .chars()
        .take(LONGEST_QUERY)
        .collect()
}

impl Node<'_> {
    /// Decides in which way its time grew, from its count, its name and what it does.
    fn growth(&self, after: &Traces) -> Growth {
        let span = self.example;
        let is_new = self.count.before == 0.0;

        // Time is count times cost per call. The count accounts for at least half of the growth,
        // on a logarithmic scale, if the square of its factor reaches the factor of the time.
        let count_factor = self.count.after / self.count.before;
        let is_mostly_count = is_new || count_factor.powi(2) >= self.own.after / self.own.before;
        let makes_more_calls = self.runs_more_often() && is_mostly_count;

        // A wait that is new is a new lock or pool. One that only runs more often is not the cause.
        if is_named_as_wait(span) && (is_new || !makes_more_calls) {
            Growth::Waiting
        } else if makes_more_calls {
            Growth::MoreCalls
        } else if is_call(span) {
            Growth::SlowerCall
        } else if self.queued_share(after) > MOSTLY_QUEUED {
            Growth::Waiting
        } else {
            Growth::SlowerCode
        }
    }

    fn runs_more_often(&self) -> bool {
        self.count.after > MORE_OFTEN * self.count.before
    }

    /// Returns the share of its own time that it spent ahead of a child, while its service had as
    /// many calls open as it ever had. That is how a pool that has no span of its own shows.
    fn queued_share(&self, after: &Traces) -> f64 {
        let calls = Calls::of(&self.example.service, after);
        let open_at_starts = calls.starts.iter().map(|time| calls.open_at(*time));
        let pool_size = open_at_starts.max().unwrap_or(0);

        let mut queued = 0.0;
        let mut total = f64::MIN_POSITIVE;
        for gap in self.spans.iter().flat_map(|index| after.gaps(*index)) {
            let is_exhausted =
                pool_size > 0 && calls.open_at(gap.start.midpoint(gap.end)) == pool_size;
            if gap.precedes_child && is_exhausted {
                queued += gap.duration();
            }
            total += gap.duration();
        }
        queued / total
    }
}

/// When the calls that one service makes to other processes start and end, each in rising order.
struct Calls {
    starts: Vec<u64>,
    ends: Vec<u64>,
}

impl Calls {
    fn of(service: &str, traces: &Traces) -> Self {
        let calls = traces
            .spans
            .iter()
            .filter(|span| is_call(span) && span.service == service);
        let (mut starts, mut ends): (Vec<_>, Vec<_>) =
            calls.map(|span| (span.start, span.end)).unzip();
        starts.sort_unstable();
        ends.sort_unstable();
        Self { starts, ends }
    }

    /// Counts the calls that have started by a time, and have not ended.
    fn open_at(&self, time: u64) -> usize {
        let started = self.starts.partition_point(|start| *start <= time);
        let ended = self.ends.partition_point(|end| *end <= time);
        started.saturating_sub(ended)
    }
}

/// Returns whether a span's name or method says that it waits. A query may have such a word too,
/// as `LOCK TABLE` does, and is still a call.
fn is_named_as_wait(span: &Span) -> bool {
    let mut names = std::iter::once(&span.name).chain(&span.method);
    span.query.is_none() && names.any(|name| WAITS.is_match(name))
}

/// Returns whether a span waits for the answer of another process.
fn is_call(span: &Span) -> bool {
    span.is_call || span.query.is_some()
}
