//! The models that can be pulled by name.

use serde::{Deserialize, Serialize};

use crate::ModelError;

/// A list of pinned models, the default first.
#[derive(Clone, Debug, Deserialize)]
pub struct Catalogue {
    #[serde(rename = "model")]
    entries: Vec<Entry>,
}

/// One model at one commit.
#[derive(Clone, Debug, Deserialize)]
pub struct Entry {
    /// What users call it.
    pub name: String,
    /// `owner/name` on Hugging Face.
    pub repository: String,
    /// The commit.
    pub revision: String,
    /// Its SPDX identifier.
    pub licence: String,
    /// What it is stored as.
    pub quantization: Quantization,
    /// The size of its three files together.
    pub download_bytes: u64,
    /// Their hashes.
    pub sha256: Hashes,
}

/// The SHA-256 of each file of a checkpoint.
#[derive(Clone, Debug, Deserialize)]
pub struct Hashes {
    /// Of `config.json`.
    pub config: String,
    /// Of `tokenizer.json`.
    pub tokenizer: String,
    /// Of `model.safetensors`.
    pub weights: String,
}

/// A way to store weights, by its name in GGUF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Quantization {
    /// 8.5 bits a weight, for any width that is a multiple of 32.
    Q8_0,
    /// 4.5 bits a weight, for widths that are multiples of 256.
    #[serde(rename = "Q4_K")]
    Q4K,
    /// Whatever the GGUF file that was imported has.
    #[serde(rename = "as-imported")]
    AsImported,
}

impl Catalogue {
    /// Reads a catalogue from its TOML text.
    pub fn parse(text: &str) -> Result<Self, ModelError> {
        toml::from_str(text).map_err(|cause| ModelError::unusable("catalogue.toml".as_ref(), cause))
    }

    /// Every model, the default first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The model with this name or repository in any letter case, or the default.
    pub fn find(&self, name: Option<&str>) -> Result<&Entry, ModelError> {
        let answers = |entry: &&Entry| {
            let spellings = [
                &entry.name,
                &entry.repository,
                entry.repository.rsplit('/').next().unwrap_or_default(),
            ];
            name.is_none_or(|name| {
                spellings
                    .iter()
                    .any(|spelling| spelling.eq_ignore_ascii_case(name))
            })
        };
        self.entries
            .iter()
            .find(answers)
            .ok_or_else(|| ModelError::UnknownName {
                name: name.unwrap_or_default().to_owned(),
                known: self
                    .entries
                    .iter()
                    .map(|entry| entry.name.as_str())
                    .collect::<Vec<_>>()
                    .join(", "),
            })
    }
}
