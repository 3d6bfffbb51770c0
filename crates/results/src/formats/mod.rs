//! One reader for each format, and the choice between them by content.

mod benchmarks;
mod go;
mod jmeter;
pub(crate) mod json;
mod k6;
mod perfherder;
mod prometheus;
mod spreadsheet;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{ObjectiveResult, ResultsError, Series, Span, Traces, merge, traces};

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
    /// The objectives that the tool checked itself.
    pub objectives: Vec<ObjectiveResult>,
    /// Whether it ends before its run did.
    pub is_cut_short: bool,
    /// What was passed over.
    pub warnings: Vec<String>,
    pub(crate) counts: BTreeMap<&'static str, u64>,
    pub(crate) names: BTreeMap<String, u64>,
}

/// Reads results or traces of any known format. criterion keeps a benchmark's name in another file
/// than its samples: `description` is the text of that `benchmark.json`.
pub fn read(text: &str, description: Option<&str>) -> Result<Contents, ResultsError> {
    let text = text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']);
    let mut contents = if json::recognizes(text) {
        read_json(text, description)?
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
    match contents.series.is_empty() && contents.spans.is_empty() {
        true => Err(ResultsError::Empty(contents.format)),
        false => Ok(contents),
    }
}

fn read_json(text: &str, description: Option<&str>) -> Result<Contents, ResultsError> {
    if k6::is_raw(text) {
        return k6::read_raw(text);
    }
    let (documents, is_cut) = json::documents(text)?;
    let first = documents.first().unwrap_or(&Value::Null);
    let has = |pointer: &str| first.pointer(pointer).is_some();
    let read: &dyn Fn(&Value, &mut Contents) -> Result<(), ResultsError> = match () {
        () if traces::recognizes(first) => &traces::read,
        () if has("/traces/0/traceID") => {
            return Err(ResultsError::unsupported(
                "this is a Tempo search result, which has no spans",
                "fetch each trace from /api/traces/ID",
            ));
        }
        () if has("/results/0/command") => &benchmarks::hyperfine,
        () if has("/0/primaryMetric") => &benchmarks::jmh,
        () if has("/benchmarks/0/stats") => &benchmarks::pytest,
        () if has("/benchmarks") => &benchmarks::google,
        () if has("/iters") && has("/times") => {
            &|it, into| benchmarks::criterion(it, description, into)
        }
        () if has("/metrics") || has("/results/metrics") => &k6::summary,
        () if has("/suites") && has("/framework") => &perfherder::blob,
        () if has("/data/resultType") => &prometheus::read,
        () if has("/Action") => {
            let output: String = documents.iter().filter_map(|it| it["Output"].as_str()).collect();
            return go::read(&output).ok_or(ResultsError::Empty("go test"));
        }
        () if text.contains(perfherder::MARK) => {
            let messages: Vec<_> =
                documents.iter().filter_map(|it| it["message"].as_str()).collect();
            return perfherder::read_log(&messages.join("\n"));
        }
        () => return Err(ResultsError::Unknown),
    };
    let mut contents = Contents::default();
    documents.iter().try_for_each(|document| read(document, &mut contents))?;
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
        Self { format, ..Self::default() }
    }

    fn cut_short(&mut self) {
        self.is_cut_short = true;
        self.warnings.push("it ends early; what could be read is used".to_owned());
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
