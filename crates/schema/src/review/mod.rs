//! The review of two sides' results, and the values that it is made of.

mod assessment;
mod baseline;
mod cause;
mod inventory;
mod metric;
mod results_warning;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::assessment::*;
pub use self::baseline::*;
pub use self::cause::*;
pub use self::inventory::*;
pub use self::metric::*;
pub use self::results_warning::*;
use crate::{Doubt, Provenance, Report, Triage, Verdict};

/// What `review` finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    /// The version of the JSON.
    pub schema: u32,
    /// It is always `review`.
    pub kind: FindingKind,
    /// Whether the after side is worse. A failure or a failed objective is a regression too.
    pub verdict: Verdict,
    /// The finding in one line.
    pub summary: String,
    /// What was measured, in the user's words.
    pub workload: Option<String>,
    /// What makes the finding less sure.
    pub warnings: Vec<String>,
    /// What bars a pass, and in some cases a regression too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// What to do about the build, and why.
    pub decision: Decision,
    /// Every metric that both sides have, the worst first.
    pub metrics: Vec<MetricChange>,
    /// What failed on the after side alone. Any of it is a regression.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    /// How the objectives fared.
    pub objectives: Vec<ObjectiveResult>,
    /// Where the traces lost their time.
    pub cause: Option<Cause>,
    /// The method in which the time went.
    pub method: Option<Method>,
    /// The errors that only the current side logged. `None` without the logs of both sides.
    pub new_errors: Option<Vec<NewError>>,
    /// Which change is to blame.
    #[serde(flatten)]
    pub triage: Triage,
    /// Each input that was not given, and what it would add.
    pub missing: Vec<String>,
    /// How noise was decided.
    pub noise_note: String,
    /// The comparison that the suspects rest on: of the profiles, or of the traces as a call tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Report>,
    /// What it was made from.
    pub provenance: Provenance,
}

/// Names the command that a saved finding comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FindingKind {
    /// It comes from `hotdiff review`.
    Review,
    /// It comes from `hotdiff alert`.
    Alert,
}

/// What to do about a build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// What to do, in one word.
    pub action: Action,
    /// Why that should be done, in one sentence.
    pub reason: String,
}

/// A decision in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It regressed, failed, or missed an objective.
    Block,
    /// It passed.
    Accept,
    /// It is inconclusive, or it passed and logged new errors.
    Investigate,
}

/// A benchmark or a test that did not run to a good end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// What failed.
    pub name: String,
    /// What its tool said.
    pub text: String,
}

/// How an objective fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectiveResult {
    /// The objective as it was written.
    pub objective: String,
    /// Whether it is met. It is `None` if nothing measures it.
    pub met: Option<bool>,
    /// The figure that was held to it, which is that of the current side's median run.
    pub value: Option<f64>,
    /// The unit of the value.
    pub unit: String,
}

/// A kind of error that the baseline's logs do not have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewError {
    /// The line that reports it, with `#` for each time, id and number.
    pub text: String,
    /// How many lines have it.
    pub count: u64,
}

impl Review {
    /// Returns whether a measurement got worse beyond noise. The verdict can be a regression
    /// without that, because of a failure or an objective.
    pub fn has_regressed(&self) -> bool {
        let profile_verdict = self.comparison.as_ref().map(|report| report.verdict);
        has_regressed(self.verdict, &self.metrics, profile_verdict)
    }
}

/// Asks the worst metric whether the after side is slower, or the profiles if there is no metric.
fn has_regressed(
    verdict: Verdict,
    metrics: &[MetricChange],
    profile_verdict: Option<Verdict>,
) -> bool {
    match metrics.first() {
        Some(worst) => worst.outcome == MetricOutcome::Regression && verdict == Verdict::Regression,
        None => profile_verdict == Some(Verdict::Regression),
    }
}
