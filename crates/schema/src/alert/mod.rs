//! Perfherder's alerts, as their bugs and summaries state them.

mod assessment;
mod response;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::assessment::*;
pub use self::response::*;
use crate::Pair;

/// What a bug or an alert summary says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    /// The alert summary's number.
    pub id: Option<u64>,
    /// The test framework, such as `browsertime`.
    pub framework: Option<String>,
    /// The repository of the push, such as `autoland`.
    pub repository: Option<String>,
    /// The revision of the push that is blamed.
    pub push: Option<String>,
    /// The push before it.
    pub base_revision: Option<String>,
    /// The revision that measured worse.
    pub new_revision: Option<String>,
    /// The day on which the bug was filed.
    pub filed: Option<String>,
    /// How soon it needs an answer.
    pub urgency: Urgency,
    /// Whether the bug leaves rows out of its tables.
    pub is_cut_short: bool,
    /// The tests that regressed or improved.
    pub tests: Vec<AlertedTest>,
}

/// How soon an alert needs an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Urgency {
    /// It needs one within three business days.
    Normal,
    /// The push is backed out at once.
    Critical,
    /// It needs none.
    Informational,
}

/// One test on one platform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AlertedTest {
    /// Its suite.
    pub suite: String,
    /// Its suite and its own name.
    pub name: String,
    /// Its platform.
    pub platform: String,
    /// The options that it ran with, such as `fission`.
    pub options: Vec<String>,
    /// Whether it regressed. If not, it improved.
    pub is_regression: bool,
    /// Its old and new values.
    pub values: Pair<f64>,
    /// The change of its value: a score that regressed has a negative one.
    pub change: f64,
    /// The unit of its values.
    pub unit: Option<String>,
    /// Where its profiles are.
    pub profile_links: Pair<Option<String>>,
}

impl Alert {
    /// Returns the tests that regressed, with the largest change first.
    pub fn regressions(&self) -> Vec<&AlertedTest> {
        let mut tests: Vec<_> = self
            .tests
            .iter()
            .filter(|test| test.is_regression)
            .collect();
        tests.sort_by(|one, other| other.change.abs().total_cmp(&one.change.abs()));
        tests
    }
}
