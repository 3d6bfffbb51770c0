//! Why a model cannot be had or run.

use std::path::{Path, PathBuf};

use thiserror::Error;

/// A failure with a model. Each message has the cause and the next step.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The catalogue has no such model.
    #[error("no model is called `{name}`; choose one of {known}, or give the path of a GGUF file")]
    UnknownName {
        /// What was asked for.
        name: String,
        /// The names that there are.
        known: String,
    },
    /// The model is known, and not in the store.
    #[error(
        "the model {0} is not installed; run `hotdiff model pull {0}`, or `hotdiff model import FILE`"
    )]
    NotInstalled(String),
    /// There is nowhere to keep models.
    #[error("no home folder is set; set HOTDIFF_MODELS to a folder for models")]
    NoStore,
    /// A file could not be read or written.
    #[error("{}: {cause}; check the path, its permissions and the free space", .path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A file is no model that can be run.
    #[error("{}: not a usable model ({cause}); pull or import it again, or pass --model none", .path.display())]
    Unusable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A file is not the one that was pinned or installed.
    #[error(
        "{file} has SHA-256 {found}, not {expected}; pull or import the model again, and check any proxy or mirror on the way"
    )]
    WrongHash {
        /// The file.
        file: String,
        /// The hash that it should have.
        expected: String,
        /// The hash that it has.
        found: String,
    },
    /// A file or folder holds no model that can be installed.
    #[error("{}: nothing was installed, because {cause}; copy it again, and pass a file from `hotdiff model export`, a GGUF file or a Hugging Face folder", .path.display())]
    NotImportable {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A model cannot be called this.
    #[error("`{0}` cannot be a model's name; pass --name with letters, digits, dashes and dots")]
    BadName(String),
    /// Another model has this name.
    #[error("another model is installed as {0}; pass --name to keep both, or --replace")]
    NameTaken(String),
    /// The environment forbids downloads.
    #[error(
        "HF_HUB_OFFLINE is set, so nothing is downloaded; unset it, or run `hotdiff model export` on another machine and `hotdiff model import` here"
    )]
    Offline,
    /// A download failed.
    #[error(
        "{file} could not be downloaded ({cause}); check the connection, or set HF_ENDPOINT to a mirror"
    )]
    Download {
        /// The repository and the file.
        file: String,
        /// What went wrong.
        cause: String,
    },
}

impl ModelError {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io {
            path: path.to_owned(),
            cause,
        }
    }

    /// What is wrong, for a message that names the file and the next step itself.
    pub(crate) fn into_cause(self) -> String {
        match self {
            Self::Unusable { cause, .. } => cause,
            Self::Io { path, cause } => {
                format!(
                    "of {} ({cause})",
                    path.file_name().unwrap_or_default().display()
                )
            }
            other => other.to_string(),
        }
    }

    /// Only the first line is kept: candle adds a backtrace if the environment asks for those.
    pub(crate) fn unusable(path: &Path, cause: impl ToString) -> Self {
        Self::Unusable {
            path: path.to_owned(),
            cause: cause
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
        }
    }
}
