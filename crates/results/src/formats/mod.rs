//! Has a reader for each tool's results, and chooses between them by a file's content.
//!
//! Every reader fills a [`Contents`] with [`Series`]. A series is one quantity of one benchmark,
//! and its values are grouped into *runs*, the repetitions from which noise is judged. Each reader
//! says what a run is in its format. It also decides how much a series weighs: it is *main* unless
//! it is made *secondary*, to count only when it changes a lot, or *listed*, to be left out of the
//! comparison.

mod benchmarks;
mod go;
mod hyperfine;
mod jmeter;
mod jmh;
pub(crate) mod json;
mod k6;
mod perfherder;
mod prometheus;

use std::collections::BTreeMap;

use hotdiff_schema::{Failure, ObjectiveResult, Omission};
use serde_json::Value;

use crate::results::Course;
use crate::{ResultsError, Series, Span, Traces, merge, traces};

/// A message is kept up to this many characters.
const LONGEST_MESSAGE: usize = 300;
const BYTE_ORDER_MARK: char = '\u{feff}';

const MILLISECONDS_PER_SECOND: f64 = 1e3;
const NANOSECONDS_PER_MILLISECOND: f64 = 1e6;

/// What is known of a file, besides its text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    /// Its name, without its folder. It names a Prometheus query that has no name of its own.
    pub name: &'a str,
    /// The text of the `benchmark.json` in which criterion keeps the name of a benchmark.
    pub description: Option<&'a str>,
}

/// What one file holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Contents {
    /// The tool that wrote it.
    pub format: &'static str,
    /// Its measurements. For traces, those of each transaction.
    pub series: Vec<Series>,
    /// Its spans, if it holds traces.
    pub spans: Vec<Span>,
    /// What was passed over.
    pub omissions: Vec<Omission>,
    /// The objectives that the tool checked itself.
    pub(crate) objectives: Vec<ObjectiveResult>,
    /// The benchmarks or tests that the tool reports as failed.
    pub(crate) failures: Vec<Failure>,
    pub(crate) course: Course,
    /// Totals of what was read, by which a user can check the reading with `review --list`.
    pub(crate) counts: BTreeMap<&'static str, u64>,
    /// How many rows each name has, for the same listing.
    pub(crate) names: BTreeMap<String, u64>,
}

/// Reads results or traces of any known format.
pub fn read(text: &str, source: Source<'_>) -> Result<Contents, ResultsError> {
    let text = text.trim_start_matches([BYTE_ORDER_MARK, ' ', '\t', '\r', '\n']);
    let mut contents = if json::recognizes(text) {
        read_json(text, source)?
    } else if text.starts_with('<') {
        jmeter::read_xml(text)?
    } else if text.contains(perfherder::MARK) {
        perfherder::read_log(text)?
    } else if let Some(contents) = go::read(text) {
        contents
    } else {
        jmeter::read_table(text)?
    };

    if !contents.spans.is_empty() {
        contents.series = Traces::new([contents.spans.clone()]).series();
    }
    contents.series = merge(contents.series);

    let is_empty = contents.series.is_empty() && contents.spans.is_empty();
    if is_empty && contents.failures.is_empty() && !contents.course.is_empty_answer {
        return Err(ResultsError::Empty(contents.format));
    }
    Ok(contents)
}

/// Reads one JSON document or many. Most formats are known by the fields of the first.
fn read_json(text: &str, source: Source<'_>) -> Result<Contents, ResultsError> {
    // k6 writes a document for every value, so these are read one by one and not kept as trees.
    if k6::is_raw(text) {
        return k6::read_raw(text);
    }

    let (documents, is_cut_short) = json::documents(text)?;
    let first = documents.first().unwrap_or(&Value::Null);
    let has = |pointer: &str| first.pointer(pointer).is_some();
    let read: &dyn Fn(&Value, &mut Contents) -> Result<(), ResultsError> = match () {
        // A collector's file has metrics and logs among its spans.
        () if documents.iter().any(traces::recognizes) => &traces::read,
        () if has("/traces/0/traceID") => {
            return Err(ResultsError::unsupported(
                "this is a Tempo search result, which has no spans",
                "fetch each trace from /api/traces/ID",
            ));
        }
        () if has("/results/0/command") => &hyperfine::read,
        () if has("/0/primaryMetric") => &jmh::read,
        () if has("/benchmarks/0/stats") => &benchmarks::read_pytest,
        () if has("/benchmarks") => &benchmarks::read_google,
        () if has("/iters") && has("/times") => {
            &|document, into| benchmarks::read_criterion(document, source.description, into)
        }
        () if has("/metrics") || has("/results/metrics") => &k6::read_summary,
        () if has("/suites") && has("/framework") => &perfherder::read_blob,
        () if has("/data/resultType") || has("/errorType") => {
            &|document, into| prometheus::read(document, source.name, into)
        }
        () if has("/Action") => return read_go_events(&documents, is_cut_short),
        () if text.contains(perfherder::MARK) => return read_structured_log(&documents),
        () => return Err(ResultsError::Unknown),
    };

    let mut contents = Contents::default();
    for document in &documents {
        read(document, &mut contents)?;
    }
    traces::count(&mut contents);
    if is_cut_short {
        contents.cut_short();
    }
    Ok(contents)
}

/// Reads the events of `go test -json`, which carry the usual text in pieces.
fn read_go_events(events: &[Value], is_cut_short: bool) -> Result<Contents, ResultsError> {
    let output: String = events
        .iter()
        .filter_map(|event| event["Output"].as_str())
        .collect();

    let mut contents = go::read(&output).ok_or(ResultsError::Empty("go test"))?;
    if is_cut_short {
        contents.cut_short();
    }
    Ok(contents)
}

/// Reads Perfherder's data from a log that has each of its lines in a JSON document.
fn read_structured_log(entries: &[Value]) -> Result<Contents, ResultsError> {
    let messages: Vec<_> = entries
        .iter()
        .filter_map(|entry| entry["message"].as_str())
        .collect();
    perfherder::read_log(&messages.join("\n"))
}

impl Contents {
    /// Returns whether it holds traces, not results.
    pub fn is_traces(&self) -> bool {
        self.counts.contains_key("spans")
    }

    fn of(format: &'static str) -> Self {
        Self {
            format,
            ..Self::default()
        }
    }

    /// Notes that the file shows a part of itself to be missing.
    fn cut_short(&mut self) {
        self.course.is_cut_short = true;
        self.omissions.push(Omission::BrokenEnd);
    }

    /// Notes that a benchmark or a test failed, with the tool's message.
    fn fail(&mut self, name: &str, message: &str) {
        let text = message.trim().chars().take(LONGEST_MESSAGE).collect();
        self.failures.push(Failure {
            name: name.to_owned(),
            text,
        });
    }

    /// Adds to one of the totals.
    pub(crate) fn count(&mut self, what: &'static str, more: u64) {
        let count = self.counts.entry(what).or_default();
        *count = count.saturating_add(more);
    }

    /// Counts a row of the file, both in the total `what` and under its name.
    pub(crate) fn row(&mut self, what: &'static str, name: &str) {
        self.count(what, 1);
        match self.names.get_mut(name) {
            Some(count) => *count += 1,
            None => _ = self.names.insert(name.to_owned(), 1),
        }
    }
}
