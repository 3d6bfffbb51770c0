//! What a report was made from, for audits. Like the rest, it is also its JSON.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What it takes to make a report again. It holds no time, so the same inputs give the same report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    /// The version of hotdiff.
    pub version: String,
    /// Where the model that scored the suspects came from, and at which revision.
    pub model: Option<String>,
    /// Of the ranker's parameters.
    pub ranker_sha256: Option<String>,
    /// The values of the flags that decide the result, by their names.
    pub settings: BTreeMap<String, Vec<String>>,
    /// What was read.
    pub inputs: Vec<InputRecord>,
}

/// One file that was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InputRecord {
    /// What it was read as, such as `before`, `after` or `diff`.
    pub role: String,
    /// As it was given. For a diff from git, its revisions.
    pub path: String,
    /// Of its bytes as they are stored. For a diff from git, of the changed files of both sides.
    pub sha256: String,
    /// The commit that a profile says it was recorded at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The build id of each binary that a profile has samples in, by the binary's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub builds: BTreeMap<String, String>,
}

impl Provenance {
    /// By this release.
    pub fn new(
        settings: impl IntoIterator<Item = (&'static str, String)>,
        inputs: Vec<InputRecord>,
    ) -> Self {
        let mut this = Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            inputs,
            ..Self::default()
        };
        settings
            .into_iter()
            .for_each(|(name, value)| this.set(name, value));
        this
    }

    /// Adds a value to a setting.
    pub fn set(&mut self, name: &str, value: String) {
        self.settings
            .entry(name.to_owned())
            .or_default()
            .push(value);
    }
}

impl InputRecord {
    /// With no revision and no builds.
    pub fn new(role: &str, path: String, sha256: String) -> Self {
        Self {
            role: role.to_owned(),
            path,
            sha256,
            revision: None,
            builds: BTreeMap::new(),
        }
    }
}
