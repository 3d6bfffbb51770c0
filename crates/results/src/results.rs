//! All that the files of one side report, whichever tools wrote them.

use hotdiff_schema::{Failure, ObjectiveResult};
use indexmap::IndexMap;

use crate::{Contents, Series, merge};

/// One side's results.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// Each figure, with the runs of all files.
    pub series: Vec<Series>,
    pub(crate) failures: Vec<Failure>,
    pub(crate) objectives: Vec<ObjectiveResult>,
    /// The format of each file, and how its run went.
    pub(crate) courses: Vec<(&'static str, Course)>,
}

/// What a file shows of how its run went, apart from its figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Course {
    /// Whether the file itself shows that a part of it is missing.
    pub is_cut_short: bool,
    /// Whether it holds earlier runs that would hide its last one.
    pub has_earlier_runs: bool,
    /// Whether it is a valid answer that has no series.
    pub is_empty_answer: bool,
    /// How many of the lines that end a run it has.
    pub closing_lines: u8,
    /// How many requests, result lines or seconds of points it has, if it is of a format that can
    /// lose some unnoticed.
    pub records: Option<u64>,
    /// How long the run took.
    pub seconds: Option<f64>,
    /// By how many seconds two whole runs can differ: the longest request or pause.
    pub slack: f64,
    /// How many virtual users the test was set to.
    pub users: Option<u64>,
    /// The first and last second of a query that has no name.
    pub window: Option<(f64, f64)>,
}

impl Results {
    /// Collects the files of one side. Series that measure the same are joined, with each file's
    /// runs.
    pub fn of<'a>(files: impl IntoIterator<Item = &'a Contents>) -> Self {
        let mut results = Self::default();
        let mut by_format: IndexMap<_, Vec<&Contents>> = IndexMap::new();
        for file in files {
            results.failures.extend(file.failures.iter().cloned());
            results.objectives.extend(file.objectives.iter().cloned());
            results.courses.push((file.format, file.course));
            by_format.entry(file.format).or_default().push(file);
        }

        let mut seen = std::collections::HashSet::new();
        results
            .failures
            .retain(|failure| seen.insert(failure.name.clone()));
        results.series = merge(by_format.values().flat_map(|files| joined(files)));
        results
    }

    /// Returns whether it has neither a figure nor a failure.
    pub fn is_empty(&self) -> bool {
        self.series.is_empty() && self.failures.is_empty()
    }

    /// Replaces its series. A trace can be spread over files, so the series of traces must be made
    /// from all files at once.
    #[must_use]
    pub fn with_series(self, series: Vec<Series>) -> Self {
        Self { series, ..self }
    }

    /// Adds what the same side's traces say beside results: their series of `failures`, and whether
    /// one of their files is cut short.
    #[must_use]
    pub fn beside(mut self, traces: &Self, failures: Vec<Series>) -> Self {
        self.series.extend(failures);
        self.courses.extend(
            traces
                .courses
                .iter()
                .filter(|(_, course)| course.is_cut_short),
        );
        self
    }

    /// Returns the objectives that the tool checked itself. With several runs the median run
    /// decides, as it does for the user's.
    pub fn own_objectives(&self) -> Vec<ObjectiveResult> {
        let mut all: Vec<_> = self.objectives.iter().collect();
        all.sort_by_key(|result| (&result.objective, result.met));
        all.chunk_by(|one, other| one.objective == other.objective)
            .map(|runs| runs[(runs.len() - 1) / 2].clone())
            .collect()
    }
}

/// Joins the series of one tool's files. A count that only some runs have is zero in the others.
fn joined(files: &[&Contents]) -> Vec<Series> {
    let mut all = merge((0..files.len()).flat_map(|at| kept_apart(files[at], &files[..at])));

    let run_count = all
        .iter()
        .map(|series| series.runs.len())
        .max()
        .unwrap_or(0);
    for series in all.iter_mut().filter(|series| series.is_count) {
        let zero = series.runs[0].zeroed();
        series.runs.resize(run_count, zero);
    }
    all
}

/// Returns a file's series, with a number added to their measure if an earlier file answers a query
/// of the same name for the same stretch of time. Those are two queries, and not two runs of one.
fn kept_apart(file: &Contents, earlier: &[&Contents]) -> Vec<Series> {
    let mut all = file.series.clone();
    let (Some((start, end)), Some(first)) = (file.course.window, file.series.first()) else {
        return all;
    };

    let rivals = earlier.iter().filter(|other| {
        let window = other.course.window;
        window.is_some_and(|(other_start, other_end)| other_start < end && start < other_end)
            && other
                .series
                .iter()
                .any(|series| series.measure == first.measure)
    });
    let number = rivals.count() + 1;
    if number > 1 {
        for series in &mut all {
            series.measure = format!("{} #{number}", series.measure).trim().to_owned();
        }
    }
    all
}
