//! Reads the results that Mozilla's test harnesses write for Perfherder, its dashboard.
//!
//! A *blob* is one JSON document, which stands alone or follows [`MARK`] on a line of a log. Each
//! blob is a run. It has *suites*, and both a suite and each of its subtests can have values.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Contents;
use super::json::{items, replicates_or_summary, text};
use crate::{ResultsError, Series, pattern};

pub(super) const MARK: &str = "PERFHERDER_DATA:";
const FORMAT: &str = "Perfherder";

/// How Mozilla's harnesses report a test that failed, with its name and a message.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:TEST-UNEXPECTED-(?:FAIL|ERROR|CRASH|TIMEOUT)|PROCESS-CRASH) \|([^|]*)\|?(.*)")
});

/// Reads the blobs and the failures in a log.
pub(super) fn read_log(log: &str) -> Result<Contents, ResultsError> {
    let mut contents = Contents::of(FORMAT);
    for (line, number) in log.lines().zip(1..) {
        if let Some(failure) = FAILURE.captures(line) {
            contents.fail(failure[1].trim(), &failure[2]);
        }

        let Some((_, data)) = line
            .split_once(MARK)
            .filter(|(_, data)| data.trim_start().starts_with('{'))
        else {
            continue;
        };
        match serde_json::Deserializer::from_str(data).into_iter().next() {
            Some(Ok(document)) => read_blob(&document, &mut contents)?,
            _ => {
                let cause = format!("line {number} is not whole JSON");
                return Err(ResultsError::damaged(FORMAT, cause));
            }
        }
    }

    contents.course.records = contents.counts.get("blobs").copied();
    Ok(contents)
}

pub(super) fn read_blob(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = FORMAT;
    into.count("blobs", 1);

    // A test's log also reports on the job that ran it.
    let is_about_job = document["framework"]["name"] == "job_resource_usage";
    for suite in items(&document["suites"]) {
        add_suite(suite, is_about_job, into);
    }
    Ok(())
}

/// Adds a series for the suite itself, and one for each of its subtests.
fn add_suite(suite: &Value, is_about_job: bool, into: &mut Contents) {
    let suite_name = text(&suite["name"]);
    into.row("suites", suite_name);
    into.count("subtests", items(&suite["subtests"]).len() as u64);

    // One suite can be run with several sets of options, which must not be taken for one series.
    let mut options: Vec<_> = items(&suite["extraOptions"]).map(text).collect();
    options.sort_unstable();
    let measure = options.join(" ");

    let mut add_test = |name: &str, test: &Value| {
        let values = replicates_or_summary(&test["replicates"], &test["value"]);
        let series = Series::new(name, &measure, text(&test["unit"]), [values])
            .higher_if(test["lowerIsBetter"] == false);
        let is_silent = is_about_job || test["shouldAlert"] == false;
        into.series
            .push(if is_silent { series.listed() } else { series });
    };
    add_test(suite_name, suite);
    for subtest in items(&suite["subtests"]) {
        add_test(&format!("{suite_name} {}", text(&subtest["name"])), subtest);
    }
}
