//! The folder of installed models.
//!
//! A model is a folder with `model.gguf` and `manifest.json`. It is made under a hidden name and
//! then renamed, so it is either whole or absent.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::{Checkpoint, Entry, ModelError, Progress, Quantization};

/// The layout of a model's folder. Raise it only for a change that older releases would misread.
const VERSION: u32 = 1;
const MANIFEST: &str = "manifest.json";
const WEIGHTS: &str = "model.gguf";

/// A folder of models.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

/// A model in a [`Store`], as its manifest describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    version: u32,
    /// What users call it.
    pub name: String,
    /// Where it came from.
    pub repository: String,
    /// At which commit.
    pub revision: String,
    /// Its SPDX identifier.
    pub licence: String,
    /// How its weights are stored.
    pub quantization: Quantization,
    /// Of its GGUF file.
    pub sha256: String,
    /// Its GGUF file.
    #[serde(skip)]
    pub path: PathBuf,
}

impl Store {
    /// The store in this folder, which need not exist yet.
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// `HOTDIFF_MODELS`, or else `hotdiff/models` in the user's data folder.
    pub fn for_user() -> Result<Self, ModelError> {
        let folder =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let data = || {
            folder("XDG_DATA_HOME")
                .or(folder("LOCALAPPDATA"))
                .or(Some(std::env::home_dir()?.join(".local/share")))
        };
        folder("HOTDIFF_MODELS")
            .or_else(|| Some(data()?.join("hotdiff/models")))
            .map(Self::at)
            .ok_or(ModelError::NoStore)
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The model of this name, if it is installed.
    pub fn get(&self, name: &str) -> Result<Option<Installed>, ModelError> {
        let path = self.root.join(name).join(MANIFEST);
        if !path.exists() {
            return Ok(None);
        }
        let text = fs::read(&path).map_err(ModelError::io(&path))?;
        let installed: Installed =
            serde_json::from_slice(&text).map_err(|cause| ModelError::unusable(&path, cause))?;
        if installed.version > VERSION {
            return Err(ModelError::unusable(&path, "a newer hotdiff installed it"));
        }
        Ok(Some(Installed { path: path.with_file_name(WEIGHTS), ..installed }))
    }

    /// Checks a checkpoint against the catalogue's hashes, quantizes it and installs it, in place
    /// of any model of that name.
    pub fn install(
        &self,
        entry: &Entry,
        checkpoint: &Checkpoint,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Installed, ModelError> {
        let hashes = &entry.sha256;
        for (path, expected) in [
            (&checkpoint.config, &hashes.config),
            (&checkpoint.tokenizer, &hashes.tokenizer),
            (&checkpoint.weights, &hashes.weights),
        ] {
            check(path, expected)?;
        }
        let scratch = self.scratch()?;
        let (staged, folder) = (scratch.path().join("new"), self.root.join(&entry.name));
        fs::create_dir(&staged).map_err(ModelError::io(&staged))?;
        checkpoint.write_gguf(&staged.join(WEIGHTS), entry.quantization, progress)?;
        let installed = Installed {
            version: VERSION,
            name: entry.name.clone(),
            repository: entry.repository.clone(),
            revision: entry.revision.clone(),
            licence: entry.licence.clone(),
            quantization: entry.quantization,
            sha256: sha256(&staged.join(WEIGHTS))?,
            path: folder.join(WEIGHTS),
        };
        let write_manifest = || {
            let file = File::create(staged.join(MANIFEST))?;
            serde_json::to_writer_pretty(&file, &installed)?;
            file.sync_all()
        };
        write_manifest().map_err(ModelError::io(&staged))?;
        _ = fs::rename(&folder, scratch.path().join("old"));
        match fs::rename(&staged, &folder) {
            Ok(()) => Ok(installed),
            // Another installation of the same model may have finished in between.
            Err(cause) => self.get(&entry.name)?.ok_or_else(|| ModelError::io(&folder)(cause)),
        }
    }

    /// A hidden folder on the store's file system, which is removed when dropped.
    pub(crate) fn scratch(&self) -> Result<TempDir, ModelError> {
        let make = || {
            fs::create_dir_all(&self.root)
                .and_then(|()| TempDir::with_prefix_in(".partial-", &self.root))
        };
        make().map_err(ModelError::io(&self.root))
    }
}

impl Installed {
    /// Checks that its file is still what was installed.
    pub fn verify(&self) -> Result<(), ModelError> {
        check(&self.path, &self.sha256)
    }
}

/// The SHA-256 of a file, in hex.
pub fn sha256(path: &Path) -> Result<String, ModelError> {
    let mut hash = Sha256::new();
    let copy =
        |file| std::io::copy(&mut std::io::BufReader::with_capacity(1 << 20, file), &mut hash);
    File::open(path).and_then(copy).map_err(ModelError::io(path))?;
    Ok(hex::encode(hash.finalize()))
}

fn check(path: &Path, expected: &str) -> Result<(), ModelError> {
    let found = sha256(path)?;
    if found != expected {
        return Err(ModelError::WrongHash {
            file: path.display().to_string(),
            expected: expected.to_owned(),
            found,
        });
    }
    Ok(())
}
