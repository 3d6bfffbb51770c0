//! The record of one stored version of a baseline. It is kept as JSON, so a field is never renamed or removed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// One version of a baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Baseline {
    /// The version of this format.
    pub version: u32,
    /// Its name.
    pub name: String,
    /// Counted from 1.
    pub number: u32,
    /// When it was stored, in UTC.
    pub stored: String,
    /// Set if it is a regression that someone accepted.
    pub accepted: Option<Acceptance>,
    /// What it holds.
    pub files: Vec<StoredFile>,
}

/// Who accepted a regression, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    /// Who.
    pub by: String,
    /// Why.
    pub reason: String,
    /// The number of the version that it is slower than.
    pub replaces: u32,
}

/// One file of a baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StoredFile {
    /// What it holds.
    pub role: Role,
    /// From the version's folder.
    pub path: String,
    /// Of its bytes.
    pub sha256: String,
}

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Of a benchmark or a load test.
    Results,
    /// Spans.
    Traces,
    /// Stacks.
    Profile,
    /// Lines.
    Logs,
}

impl Baseline {
    /// Stored now, and not yet numbered.
    pub fn new(name: &str, accepted: Option<Acceptance>, files: Vec<StoredFile>) -> Self {
        let stored = format!("{:.0}", jiff::Timestamp::now());
        Self {
            version: VERSION,
            name: name.to_owned(),
            number: 0,
            stored,
            accepted,
            files,
        }
    }

    /// Reads its JSON, or says why that cannot be done.
    pub fn parse(text: &str) -> Result<Self, String> {
        let value: serde_json::Value =
            serde_json::from_str(text).map_err(|cause| cause.to_string())?;
        match value["version"].as_u64() {
            Some(version) if version > VERSION.into() => {
                Err(format!("a newer hotdiff stored it, in version {version}"))
            }
            _ => serde_json::from_value(value).map_err(|cause| cause.to_string()),
        }
    }
}

impl Role {
    /// As in the JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Results => "results",
            Self::Traces => "traces",
            Self::Profile => "profile",
            Self::Logs => "logs",
        }
    }
}
