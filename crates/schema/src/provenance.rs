//! What a report was made from, for audits.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The inputs and settings that a report was made from. It holds no time stamp, so the same inputs
/// give the same report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    /// The version of hotdiff that made the report.
    pub version: String,
    /// The source and the revision of the language model that scored the suspects, if one did.
    pub model: Option<String>,
    /// The SHA-256 hash of the ranker's parameters, if suspects were ranked.
    pub ranker_sha256: Option<String>,
    /// The values of the flags that decide the result, by the flags' names.
    pub settings: BTreeMap<String, Vec<String>>,
    /// The files and diffs that were read.
    pub inputs: Vec<InputRecord>,
}

/// One file or diff that was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InputRecord {
    /// The part that the input played, such as `before`, `after` or `diff`.
    pub role: String,
    /// The file's path as it was given. For a diff from git, the revisions that were compared.
    pub path: String,
    /// The SHA-256 hash of the file as it is stored. For a diff from git, the hash covers the
    /// changed files of both sides.
    pub sha256: String,
    /// The commit that a profile says it was recorded at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The build id of each binary that a profile has samples in, by the binary's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub builds: BTreeMap<String, String>,
}

impl Provenance {
    /// Records that this release of hotdiff made a report from these settings and inputs.
    pub fn new(
        settings: impl IntoIterator<Item = (&'static str, String)>,
        inputs: Vec<InputRecord>,
    ) -> Self {
        let mut this = Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            inputs,
            ..Self::default()
        };
        for (name, value) in settings {
            this.set(name, value);
        }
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
    /// Records an input that states no revision and no build ids.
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
