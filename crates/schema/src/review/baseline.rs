//! The record of one stored version of a baseline, which is kept as `baseline.json`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One version of a baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    /// The version of this format.
    pub version: u32,
    /// Its name.
    pub name: String,
    /// The number of this version of the baseline, counted from 1.
    pub number: u32,
    /// When it was stored, in UTC.
    pub stored: String,
    /// Who accepted this version and why, if it is a regression that is meant.
    pub accepted: Option<Acceptance>,
    /// What it holds.
    pub files: Vec<StoredFile>,
}

/// Who accepted a regression, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    /// The person who accepted it.
    pub by: String,
    /// The reason that they gave.
    pub reason: String,
    /// The number of the version that it is slower than.
    pub replaces: u32,
}

/// One file of a baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StoredFile {
    /// What the file holds.
    pub role: Role,
    /// Its path from the version's folder.
    pub path: String,
    /// The SHA-256 of its bytes, by which a later change is noticed.
    pub sha256: String,
}

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// It holds the results of a benchmark or a load test.
    Results,
    /// It holds the spans of traces.
    Traces,
    /// It holds the stacks of a profile.
    Profile,
    /// It holds the lines of a log.
    Logs,
}

impl Baseline {
    /// The version of the format that this release writes, and the latest that it reads.
    pub const VERSION: u32 = 1;
}

impl Role {
    /// Returns the word that the JSON has for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Results => "results",
            Self::Traces => "traces",
            Self::Profile => "profile",
            Self::Logs => "logs",
        }
    }
}
