//! From a transaction that got slower to the span that is to blame, and the way in which it grew.

use std::sync::LazyLock;

use hotdiff_schema::{GrownSpan, Growth, MetricChange, MetricOutcome, Pair, Side};
use indexmap::IndexMap;
use regex::Regex;

use super::{Span, Traces};
use crate::ids::without_ids;
use crate::{Results, judge, pattern};

/// A count that grew by less may be chance in the requests.
const MORE_OFTEN: f64 = 1.3;
/// More calls also exhaust a pool, so they are blamed for its waiting from this share of it on.
const BEHIND_WAITING: f64 = 0.2;
const LONGEST_QUERY: usize = 300;

static WAITS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i:acquire|get[ ._-]?conn|borrow|semaphore|mutex|pool[ ._-]?(?:get|connect|checkout))|(?:^|[^a-zA-Z])(?i:a?wait(?:ing)?|lock|queued)(?:$|[^a-z])",
    )
});
static LITERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"'(?:[^']|'')*'|\b[0-9]+(?:\.[0-9]+)?\b"));

/// All spans with the same names from the root down.
struct Node<'a> {
    parent: Option<usize>,
    /// From the after side, if it has one.
    example: &'a Span,
    own: Pair<f64>,
    count: Pair<f64>,
    /// The after side's spans.
    spans: Vec<usize>,
}

/// Looks in the transaction of the worst of `metrics` that got slower in the traces too, or
/// else in the traces' own worst. `None` if none got slower there.
pub fn find_grown_span(
    sides: &Pair<Traces>,
    metrics: &[MetricChange],
    threshold: f64,
) -> Option<GrownSpan> {
    let is_worse = |it: &&MetricChange| {
        it.outcome <= MetricOutcome::Inconclusive && it.worsening() > threshold
    };
    let durations = sides.map(|it| Results::default().with_series(it.durations()));
    let traced = judge(&durations, threshold, &mut Vec::new());
    let slower = || traced.metrics.iter().filter(is_worse).map(|it| &it.name);
    let named = metrics
        .iter()
        .filter(is_worse)
        .filter(|it| !it.name.is_empty())
        .find_map(|metric| {
            let wanted = without_ids(&metric.name).to_lowercase();
            slower().find(|name| name.to_lowercase().ends_with(&wanted))
        });
    within(sides, named.or(slower().next())?)
}

fn within(sides: &Pair<Traces>, transaction: &str) -> Option<GrownSpan> {
    let nodes = nodes(sides, transaction);
    let largest = |is_wanted: &dyn Fn(&Node<'_>) -> bool| {
        let grown = nodes
            .iter()
            .filter(|it| it.own.growth() > 0.0 && is_wanted(it));
        grown.max_by(|one, other| one.own.growth().total_cmp(&other.own.growth()))
    };
    let first = largest(&|_| true)?;
    let (node, growth) = match growth_of(first, &sides.after) {
        Growth::Waiting => {
            let is_behind = |it: &Node<'_>| {
                it.own.growth() > BEHIND_WAITING * first.own.growth()
                    && growth_of(it, &sides.after) == Growth::MoreCalls
            };
            largest(&is_behind).map_or((first, Growth::Waiting), |it| (it, Growth::MoreCalls))
        }
        growth => (first, growth),
    };
    let upwards = || std::iter::successors(Some(node), |it| it.parent.map(|at| &nodes[at]));
    let callers = upwards().skip_while(|it| {
        growth == Growth::MoreCalls && it.parent.is_some() && it.runs_more_often()
    });
    let mut callers = callers.map(|it| it.example).peekable();
    let service = &callers.peek()?.service;
    let own_code: Vec<_> = callers.take_while(|it| it.service == *service).collect();
    let coded = own_code.iter().find(|it| it.method.is_some());
    let mut through: Vec<_> = upwards().map(|it| it.example.operation()).collect();
    through.reverse();
    let all: f64 = nodes.iter().map(|it| it.own.growth()).sum();
    let masked = |query: &String| {
        LITERAL
            .replace_all(query, "?")
            .chars()
            .take(LONGEST_QUERY)
            .collect()
    };
    Some(GrownSpan {
        transaction: transaction.to_owned(),
        span: node.example.operation(),
        service: node.example.service.clone(),
        through,
        growth,
        own: node.own,
        count: node.count,
        share: node.own.growth() / all.max(node.own.growth()),
        method: coded.and_then(|it| it.method.clone()),
        file: coded.and_then(|it| it.file.clone()),
        line: coded.and_then(|it| it.line),
        route: own_code.iter().find_map(|it| it.route.clone()),
        inferred: coded.is_none(),
        query: node.example.query.as_ref().map(masked),
    })
}

fn nodes<'a>(sides: &'a Pair<Traces>, transaction: &str) -> Vec<Node<'a>> {
    let mut nodes: IndexMap<_, Node<'a>> = IndexMap::new();
    for side in [Side::After, Side::Before] {
        let traces = &sides[side];
        let each = 1.0 / traces.usual(transaction).len() as f64;
        traces.walk(transaction, None, |parent, at| {
            let example = &traces.spans[at];
            let entry = nodes.entry((parent, &example.service, example.operation()));
            let number = entry.index();
            let node = entry.or_insert(Node {
                parent,
                example,
                own: Pair::default(),
                count: Pair::default(),
                spans: Vec::new(),
            });
            node.own[side] += traces.own(at) * each;
            node.count[side] += each;
            node.spans.extend((side == Side::After).then_some(at));
            Some(number)
        });
    }
    nodes.into_values().collect()
}

impl Node<'_> {
    fn runs_more_often(&self) -> bool {
        self.count.after > MORE_OFTEN * self.count.before
    }
}

fn growth_of(node: &Node<'_>, after: &Traces) -> Growth {
    let Node {
        example,
        own,
        count,
        ..
    } = node;
    let is_mostly_count =
        count.before == 0.0 || (count.after / count.before).powi(2) >= own.after / own.before;
    let is_named_wait = [Some(&example.name), example.method.as_ref()]
        .into_iter()
        .flatten()
        .any(|it| WAITS.is_match(it));
    match () {
        () if is_named_wait
            && example.query.is_none()
            && !(count.before > 0.0 && node.runs_more_often() && is_mostly_count) =>
        {
            Growth::Waiting
        }
        () if node.runs_more_often() && is_mostly_count => Growth::MoreCalls,
        () if is_call(example) => Growth::SlowerCall,
        () if queued_share(node, after) > 0.5 => Growth::Waiting,
        () => Growth::SlowerCode,
    }
}

fn is_call(span: &Span) -> bool {
    span.is_call || span.query.is_some()
}

/// The share of a node's own time that it spent ahead of a call, while its service had as many calls
/// open as it ever had. That is how a pool that has no span of its own shows.
fn queued_share(node: &Node<'_>, traces: &Traces) -> f64 {
    let calls = || {
        traces
            .spans
            .iter()
            .filter(|it| is_call(it) && it.service == node.example.service)
    };
    let [starts, ends] =
        [|it: &Span| it.start, |it: &Span| it.end].map(|time: fn(&Span) -> u64| {
            let mut times: Vec<_> = calls().map(time).collect();
            times.sort_unstable();
            times
        });
    let open_at = |time: u64| {
        starts
            .partition_point(|it| *it <= time)
            .saturating_sub(ends.partition_point(|it| *it <= time))
    };
    let most = starts.iter().map(|time| open_at(*time)).max().unwrap_or(0);
    let (mut queued, mut all) = (0.0, f64::MIN_POSITIVE);
    for (from, to, next) in node.spans.iter().flat_map(|at| traces.gaps(*at)) {
        let is_queued = next.is_some() && most > 0 && open_at(from.midpoint(to)) == most;
        queued += f64::from(is_queued) * (to - from) as f64;
        all += (to - from) as f64;
    }
    queued / all
}
