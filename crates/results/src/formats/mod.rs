//! One reader for each format, and the choice between them by content.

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

/// What is known of a file, besides its text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    /// Without its folder. It names a Prometheus query that has no name of its own.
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
    pub(crate) failures: Vec<Failure>,
    pub(crate) course: Course,
    pub(crate) counts: BTreeMap<&'static str, u64>,
    pub(crate) names: BTreeMap<String, u64>,
}

/// Reads results or traces of any known format.
pub fn read(text: &str, source: Source<'_>) -> Result<Contents, ResultsError> {
    let text = text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']);
    let mut contents = if json::recognizes(text) {
        read_json(text, source)?
    } else if text.starts_with('<') {
        jmeter::read_xml(text)?
    } else if text.contains(perfherder::MARK) {
        perfherder::read_log(text)?
    } else {
        go::read(text).map_or_else(|| jmeter::read_table(text), Ok)?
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

fn read_json(text: &str, source: Source<'_>) -> Result<Contents, ResultsError> {
    if k6::is_raw(text) {
        return k6::read_raw(text);
    }
    let (documents, is_cut) = json::documents(text)?;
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
        () if has("/benchmarks/0/stats") => &benchmarks::pytest,
        () if has("/benchmarks") => &benchmarks::google,
        () if has("/iters") && has("/times") => {
            &|it, into| benchmarks::criterion(it, source.description, into)
        }
        () if has("/metrics") || has("/results/metrics") => &k6::summary,
        () if has("/suites") && has("/framework") => &perfherder::blob,
        () if has("/data/resultType") || has("/errorType") => {
            &|it, into| prometheus::read(it, source.name, into)
        }
        () if has("/Action") => {
            let output: String = documents
                .iter()
                .filter_map(|it| it["Output"].as_str())
                .collect();
            let mut contents = go::read(&output).ok_or(ResultsError::Empty("go test"))?;
            if is_cut {
                contents.cut_short();
            }
            return Ok(contents);
        }
        () if text.contains(perfherder::MARK) => {
            let messages: Vec<_> = documents
                .iter()
                .filter_map(|it| it["message"].as_str())
                .collect();
            return perfherder::read_log(&messages.join("\n"));
        }
        () => return Err(ResultsError::Unknown),
    };
    let mut contents = Contents::default();
    documents
        .iter()
        .try_for_each(|document| read(document, &mut contents))?;
    traces::count(&mut contents);
    if is_cut {
        contents.cut_short();
    }
    Ok(contents)
}

impl Contents {
    /// Whether it holds traces, not results.
    pub fn is_traces(&self) -> bool {
        self.counts.contains_key("spans")
    }

    fn of(format: &'static str) -> Self {
        Self {
            format,
            ..Self::default()
        }
    }

    fn cut_short(&mut self) {
        self.course.is_cut_short = true;
        self.omissions.push(Omission::BrokenEnd);
    }

    fn fail(&mut self, name: &str, message: &str) {
        let text = message.trim().chars().take(LONGEST_MESSAGE).collect();
        self.failures.push(Failure {
            name: name.to_owned(),
            text,
        });
    }

    pub(crate) fn count(&mut self, what: &'static str, more: u64) {
        let count = self.counts.entry(what).or_default();
        *count = count.saturating_add(more);
    }

    /// Counts a row of the file under its name.
    pub(crate) fn row(&mut self, what: &'static str, name: &str) {
        self.count(what, 1);
        match self.names.get_mut(name) {
            Some(count) => *count += 1,
            None => _ = self.names.insert(name.to_owned(), 1),
        }
    }
}
