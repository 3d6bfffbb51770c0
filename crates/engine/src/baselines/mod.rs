//! Keeps runs as named baselines, so that a later review can be compared with them.
//!
//! The versions of a baseline are the folders `NAME/0001/`, `NAME/0002/` and so on, each with its
//! files and a `baseline.json`. This file finds and reads them, and [`store`] adds one.

mod store;

use std::fs;
use std::path::{Component, Path, PathBuf};

use hotdiff_git::Repository;
use hotdiff_schema::{Baseline, Role, StoredFile};

pub use self::store::NewBaseline;
use crate::{Error, provenance};

const FOLDER: &str = ".perf-baselines";
const RECORD: &str = "baseline.json";

/// The folder that holds baselines.
#[derive(Clone, Debug)]
pub struct Baselines {
    root: PathBuf,
}

/// Returns the top of the repository that holds a folder, or the folder itself if none does.
pub fn project_root(folder: &Path) -> PathBuf {
    let root = match Repository::open(folder) {
        Ok(repository) => repository.root().to_owned(),
        Err(_) => folder.to_owned(),
    };
    root.components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}

impl Baselines {
    /// Opens the baselines in this very folder, which need not exist yet.
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// Opens the baselines of the project that holds a folder.
    pub fn of_project(folder: &Path) -> Self {
        Self::at(project_root(folder).join(FOLDER))
    }

    /// Returns the latest version of each baseline, in the order of their names.
    pub fn list(&self) -> Result<Vec<Baseline>, Error> {
        self.names().iter().map(|name| self.find(name)).collect()
    }

    /// Returns every version for `NAME`, with the latest first, or only the second for `NAME@2`.
    pub fn history(&self, wanted: &str) -> Result<Vec<Baseline>, Error> {
        let (name, numbers) = self.select(wanted)?;
        numbers
            .iter()
            .rev()
            .map(|number| self.open(name, *number))
            .collect()
    }

    /// Returns the latest version for `NAME`, or the second for `NAME@2`.
    pub fn find(&self, wanted: &str) -> Result<Baseline, Error> {
        let (name, numbers) = self.select(wanted)?;
        self.open(name, numbers.last().copied().unwrap_or_default())
    }

    /// Returns the paths of a version's files that have one of these roles. It is an error if one
    /// of them is missing or has changed.
    pub fn files(&self, baseline: &Baseline, roles: &[Role]) -> Result<Vec<PathBuf>, Error> {
        let folder = self.folder(&baseline.name, baseline.number);
        let wanted = baseline
            .files
            .iter()
            .filter(|file| roles.contains(&file.role));
        wanted.map(|file| checked_path(&folder, file)).collect()
    }

    fn folder(&self, name: &str, number: u32) -> PathBuf {
        self.root.join(name).join(format!("{number:04}"))
    }

    /// Lists the names of the baselines that have at least one version.
    fn names(&self) -> Vec<String> {
        let mut names = entry_names(&self.root);
        names.retain(|name| check_name(name).is_ok() && !self.versions(name).is_empty());
        names
    }

    /// Lists the numbers of a baseline's versions in rising order.
    fn versions(&self, name: &str) -> Vec<u32> {
        let entries = entry_names(&self.root.join(name));
        let mut numbers: Vec<_> = entries
            .iter()
            .filter_map(|entry| entry.parse().ok())
            .collect();
        numbers.sort_unstable();
        numbers
    }

    /// Resolves `NAME` or `NAME@2` to the name and the numbers of the versions that it stands for,
    /// in rising order. It is an error if there is none.
    fn select<'a>(&self, wanted: &'a str) -> Result<(&'a str, Vec<u32>), Error> {
        let (name, version) = match wanted.split_once('@') {
            Some((name, version)) => (name, Some(version)),
            None => (wanted, None),
        };
        check_name(name)?;

        let mut numbers = self.versions(name);
        if let Some(version) = version {
            numbers.retain(|number| version.parse() == Ok(*number));
        }
        if numbers.is_empty() {
            return Err(Error::NoSuchBaseline {
                wanted: wanted.to_owned(),
                folder: self.root.clone(),
                known: self.names(),
            });
        }
        Ok((name, numbers))
    }

    /// Reads the record of one version. Its folder may have been renamed, so the name and the
    /// number are taken from the folder and not from the record.
    fn open(&self, name: &str, number: u32) -> Result<Baseline, Error> {
        let path = self.folder(name, number).join(RECORD);
        match read_record(&path) {
            Ok(record) => Ok(Baseline {
                name: name.to_owned(),
                number,
                ..record
            }),
            Err(cause) => Err(Error::DamagedBaseline {
                path,
                cause: cause.to_string(),
            }),
        }
    }
}

/// Why a `baseline.json` cannot be read.
#[derive(Debug, thiserror::Error)]
enum RecordError {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error(transparent)]
    Damaged(#[from] serde_json::Error),
    #[error("a newer hotdiff stored it, in version {0}")]
    Newer(u64),
}

/// Reads a `baseline.json`. Its version is checked first, because a later format may have other
/// fields, and would then look damaged.
fn read_record(path: &Path) -> Result<Baseline, RecordError> {
    let bytes = fs::read(path)?;
    let record: serde_json::Value = serde_json::from_str(&hotdiff_profile::decode_text(&bytes))?;

    match record["version"].as_u64() {
        Some(version) if version > Baseline::VERSION.into() => Err(RecordError::Newer(version)),
        _ => Ok(serde_json::from_value(record)?),
    }
}

/// Returns the path of a stored file, if it lies inside its version's folder and still has the
/// hash that was recorded. Anyone may have edited the record, so its path is not trusted.
fn checked_path(folder: &Path, file: &StoredFile) -> Result<PathBuf, Error> {
    let path = folder.join(&file.path);
    let mut parts = Path::new(&file.path).components();
    let is_inside = parts.all(|part| matches!(part, Component::Normal(_)));

    if is_inside && provenance::sha256_of_file(&path).is_ok_and(|hash| hash == file.sha256) {
        Ok(path)
    } else {
        let cause = "it is missing, or has changed since it was stored".to_owned();
        Err(Error::DamagedBaseline { path, cause })
    }
}

/// Lists the names in a folder in order. A folder that cannot be read has none.
fn entry_names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

/// Refuses a name that could lead out of the folder of baselines, be hidden there, or be taken
/// for a flag.
fn check_name(name: &str) -> Result<(), Error> {
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|letter| letter.is_alphanumeric() || "._-+".contains(letter));

    if is_plain {
        Ok(())
    } else {
        Err(Error::BaselineName(name.to_owned()))
    }
}
