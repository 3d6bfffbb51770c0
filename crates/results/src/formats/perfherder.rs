//! `PERFHERDER_DATA`, in a log or alone. Each blob is a run.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Contents;
use super::json::{items, or_else, text};
use crate::{ResultsError, Series, pattern};

pub(super) const MARK: &str = "PERFHERDER_DATA:";
const FORMAT: &str = "Perfherder";

/// How Mozilla's harnesses report a test that failed, with its name and a message.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:TEST-UNEXPECTED-(?:FAIL|ERROR|CRASH|TIMEOUT)|PROCESS-CRASH) \|([^|]*)\|?(.*)")
});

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
            Some(Ok(document)) => blob(&document, &mut contents)?,
            _ => {
                return Err(ResultsError::damaged(
                    FORMAT,
                    format!("line {number} is not whole JSON"),
                ));
            }
        }
    }

    contents.course.records = contents.counts.get("blobs").copied();
    Ok(contents)
}

pub(super) fn blob(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    into.format = FORMAT;
    into.count("blobs", 1);
    // A test's log also reports on the job that ran it.
    let is_about_job = document["framework"]["name"] == "job_resource_usage";
    for suite in items(&document["suites"]) {
        let name = text(&suite["name"]);
        into.row("suites", name);
        into.count("subtests", items(&suite["subtests"]).len() as u64);
        let mut options: Vec<_> = items(&suite["extraOptions"]).map(text).collect();
        options.sort_unstable();
        let subtests =
            items(&suite["subtests"]).map(|it| (format!("{name} {}", text(&it["name"])), it));
        for (name, test) in [(name.to_owned(), suite)].into_iter().chain(subtests) {
            let values = or_else(&test["replicates"], &test["value"]);
            let series = Series::new(&name, &options.join(" "), text(&test["unit"]), [values])
                .higher_if(test["lowerIsBetter"] == false);
            let is_silent = is_about_job || test["shouldAlert"] == false;
            into.series
                .push(if is_silent { series.listed() } else { series });
        }
    }
    Ok(())
}
