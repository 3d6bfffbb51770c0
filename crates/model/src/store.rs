//! The folder of installed models.
//!
//! A model is a folder with `model.gguf`, `manifest.json` and perhaps `LICENSE`. It is made under a
//! hidden name and then renamed, so it is either whole or absent.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Checkpoint, Entry, ModelError, Progress, Quantization};

/// The layout of a model's folder. Raise it only for a change that older releases would misread.
const VERSION: u32 = 1;
pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const WEIGHTS: &str = "model.gguf";
pub(crate) const LICENCE: &str = "LICENSE";
const LOCK: &str = ".lock";
const PARTIAL: &str = ".partial";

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
    /// At which commit, if that is known.
    pub revision: String,
    /// Its SPDX identifier, or `unknown`.
    pub licence: String,
    /// How its weights are stored.
    pub quantization: Quantization,
    /// Of its GGUF file.
    pub sha256: String,
    /// Its GGUF file.
    #[serde(skip)]
    pub path: PathBuf,
}

/// The right to change a store, which one process has at a time, and a hidden folder to work in.
pub(crate) struct Staging<'a> {
    pub store: &'a Store,
    _lock: File,
}

impl Store {
    /// The store in this folder, which need not exist yet.
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// `HOTDIFF_MODELS`, or else `hotdiff/models` in the user's data folder.
    pub fn for_user() -> Result<Self, ModelError> {
        let folder = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let data = || {
            folder("XDG_DATA_HOME")
                .or(folder("LOCALAPPDATA"))
                .or(Some(std::env::home_dir()?.join(".local/share")))
        };
        folder("HOTDIFF_MODELS")
            .or_else(|| Some(data()?.join("hotdiff/models")))
            .and_then(|root| std::path::absolute(root).ok())
            .map(Self::at)
            .ok_or(ModelError::NoStore)
    }

    /// The folder `models` beside the running program, which a release archive has.
    pub fn beside_program() -> Option<Self> {
        let program = std::env::current_exe().and_then(fs::canonicalize).ok()?;
        Some(program.with_file_name("models"))
            .filter(|root| root.is_dir())
            .map(Self::at)
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The names of its models, in order.
    pub fn names(&self) -> Vec<String> {
        let entries = self.root.read_dir().into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter(|entry| entry.path().join(MANIFEST).exists())
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| is_name(name))
            .collect();
        names.sort();
        names
    }

    /// The model of this name, if it is installed.
    pub fn get(&self, name: &str) -> Result<Option<Installed>, ModelError> {
        let folder = self.root.join(name);
        (is_name(name) && folder.join(MANIFEST).exists())
            .then(|| Installed::in_folder(&folder))
            .transpose()
    }

    /// Checks a checkpoint against the catalogue's hashes, quantizes it and installs it, in place
    /// of any model of that name.
    pub fn install(
        &self,
        entry: &Entry,
        checkpoint: &Checkpoint,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Installed, ModelError> {
        let staging = self.stage()?;
        staging.commit(staging.convert_pinned(entry, checkpoint, progress)?)
    }

    /// Waits for any other installation to end, and clears away what a killed one left.
    pub(crate) fn stage(&self) -> Result<Staging<'_>, ModelError> {
        let begin = || {
            fs::create_dir_all(&self.root)?;
            let lock = File::create(self.root.join(LOCK))?;
            lock.lock()?;
            let staging = Staging {
                store: self,
                _lock: lock,
            };
            _ = fs::remove_dir_all(staging.path(""));
            fs::create_dir_all(staging.folder())?;
            Ok(staging)
        };
        begin().map_err(ModelError::io(&self.root))
    }
}

impl Staging<'_> {
    /// A place for anything that is not to be installed.
    pub fn path(&self, name: &str) -> PathBuf {
        self.store.root.join(PARTIAL).join(name)
    }

    /// What will become the model's folder.
    pub fn folder(&self) -> PathBuf {
        self.path("new")
    }

    pub fn convert_pinned(
        &self,
        entry: &Entry,
        checkpoint: &Checkpoint,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Installed, ModelError> {
        check(&checkpoint.config, &entry.sha256.config)?;
        check(&checkpoint.tokenizer, &entry.sha256.tokenizer)?;
        check(&checkpoint.weights, &entry.sha256.weights)?;
        checkpoint.write_gguf(&self.folder().join(WEIGHTS), entry.quantization, progress)?;
        self.describe_pinned(entry)
    }

    /// The staged weights, which were made from this entry's.
    pub fn describe_pinned(&self, entry: &Entry) -> Result<Installed, ModelError> {
        Ok(Installed {
            repository: entry.repository.clone(),
            revision: entry.revision.clone(),
            licence: entry.licence.clone(),
            ..self.describe(&entry.name, entry.quantization)?
        })
    }

    /// The staged weights, of unknown origin.
    pub fn describe(
        &self,
        name: &str,
        quantization: Quantization,
    ) -> Result<Installed, ModelError> {
        let path = self.folder().join(WEIGHTS);
        Ok(Installed {
            version: VERSION,
            name: name.to_owned(),
            repository: String::new(),
            revision: String::new(),
            licence: "unknown".to_owned(),
            quantization,
            sha256: sha256(&path)?,
            path,
        })
    }

    /// Installs the staged folder, in place of any model of that name.
    pub fn commit(&self, model: Installed) -> Result<Installed, ModelError> {
        let folder = self.store.root.join(&model.name);
        let finish = || {
            let manifest = File::create(self.folder().join(MANIFEST))?;
            serde_json::to_writer_pretty(&manifest, &model)?;
            manifest.sync_all()?;
            File::options().write(true).open(&model.path)?.sync_all()?;
            _ = fs::rename(&folder, self.path("old"));
            fs::rename(self.folder(), &folder)
        };
        finish().map_err(ModelError::io(&folder))?;
        Ok(Installed {
            path: folder.join(WEIGHTS),
            ..model
        })
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(self.path(""));
    }
}

impl Installed {
    /// Checks that its file is still what was installed.
    pub fn verify(&self) -> Result<(), ModelError> {
        check(&self.path, &self.sha256)
    }

    /// The text of its licence, if one came with it.
    pub fn licence_text(&self) -> Option<Vec<u8>> {
        fs::read(self.path.with_file_name(LICENCE)).ok()
    }

    pub(crate) fn in_folder(folder: &Path) -> Result<Self, ModelError> {
        let path = folder.join(MANIFEST);
        let text = fs::read(&path).map_err(ModelError::io(&path))?;
        let installed: Self =
            serde_json::from_slice(&text).map_err(|cause| ModelError::unusable(&path, cause))?;
        if installed.version > VERSION {
            return Err(ModelError::unusable(&path, "a newer hotdiff installed it"));
        }
        Ok(Self {
            path: folder.join(WEIGHTS),
            ..installed
        })
    }
}

/// The SHA-256 of a file, in hex.
pub fn sha256(path: &Path) -> Result<String, ModelError> {
    let mut hash = Sha256::new();
    let copy = |file| {
        std::io::copy(
            &mut std::io::BufReader::with_capacity(1 << 20, file),
            &mut hash,
        )
    };
    File::open(path)
        .and_then(copy)
        .map_err(ModelError::io(path))?;
    Ok(hex::encode(hash.finalize()))
}

/// A name is also a folder's name, and a value of `--model`.
pub(crate) fn is_name(name: &str) -> bool {
    name != "none"
        && name.len() <= 100
        && name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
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
