//! The answer to a Perfherder alert.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Alert, Commit, Confidence, Doubt, FindingKind, MetricChange, Review, Triage, Verdict};

/// What `alert` finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Response {
    /// The version of the JSON.
    pub schema: u32,
    /// It is always `alert`.
    pub kind: FindingKind,
    /// What the new runs show. It is `None` without replicates or profiles.
    pub verdict: Option<Verdict>,
    /// The finding in one line.
    pub summary: String,
    /// What makes the finding less sure.
    pub warnings: Vec<String>,
    /// What keeps the replicates from settling it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// What the file says.
    pub alert: Alert,
    /// The time that is left to answer.
    pub clock: Clock,
    /// The command that confirms it, if the alert's number is known.
    pub confirm: Option<String>,
    /// How many runs a side that makes.
    pub runs: u32,
    /// A narrower command, for trying a fix.
    pub iterate: Option<String>,
    /// What the replicates say of the whole alert.
    pub reproduction: Option<Reproduction>,
    /// What they say of each regression that they measure.
    pub remeasured: Vec<Remeasured>,
    /// The commits of the push that have suspects, the likeliest first.
    pub patches: Vec<Patch>,
    /// Which change is to blame.
    #[serde(flatten)]
    pub triage: Triage,
    /// The resolution of the bug that fits the findings.
    pub resolution: Resolution,
    /// A draft for the bug, in Markdown.
    pub comment: String,
    /// The review of the replicates and profiles, without its suspects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
}

/// The time that is left to answer. The policy names no holidays, so only weekends are skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Clock {
    /// The last day for an answer.
    pub due: Option<String>,
    /// The business days that are left after today. It is 0 for a critical test, and `None` if no
    /// clock runs or its start is unknown.
    pub business_days_left: Option<usize>,
    /// A sentence that says how much time is left.
    pub note: String,
}

/// What new runs say of an alert, from the worst news to the best.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Reproduction {
    /// It is beyond noise, and at least half as large as was claimed.
    Reproduces,
    /// The runs allow both.
    Ambiguous,
    /// Even the end of its interval is under half of the claim.
    DoesNotReproduce,
}

/// One of an alert's regressions, measured again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Remeasured {
    /// Its name in the alert.
    pub test: String,
    /// The change that the alert claims.
    pub claimed: f64,
    /// What the new runs measure.
    pub metric: MetricChange,
    /// Whether that bears the claim out.
    pub reproduction: Reproduction,
}

/// One commit of a push.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// The commit that holds the suspects.
    pub commit: Commit,
    /// The confidence of its best suspect.
    pub confidence: Confidence,
    /// The ids of its suspects.
    pub suspects: Vec<String>,
}

/// How a bug ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Resolution {
    /// It does not end yet.
    Open,
    /// A fix has landed.
    Fixed,
    /// It is worth its cost, if the sheriff agrees.
    Wontfix,
    /// It was noise.
    Invalid,
}
