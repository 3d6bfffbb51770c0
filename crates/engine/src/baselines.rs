//! Stored runs: `NAME/0001/`, `NAME/0002/` and so on, each with its files and a `baseline.json`.
//!
//! A version is built in a hidden folder and renamed into place, and is never changed after that.
//! Renaming onto a folder that has files fails, so writers need no lock.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hotdiff_change::{Repository, git_command};
use hotdiff_results::{Acceptance, Baseline, Role, StoredFile};

use crate::gather::{File, description_of, expanded, gather};
use crate::{Error, Reading, audit, symbolize};

const FOLDER: &str = ".perf-baselines";
const RECORD: &str = "baseline.json";

/// The folder that holds baselines.
#[derive(Clone, Debug)]
pub struct Baselines {
    root: PathBuf,
}

/// What is to be stored.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewBaseline {
    /// Results, traces and profiles, or folders of them.
    pub runs: Vec<PathBuf>,
    /// Logs.
    pub logs: Vec<PathBuf>,
    /// How profiles find their symbols.
    pub reading: Reading,
    /// Why these runs replace the last version, if they are a regression that is meant.
    pub reason: Option<String>,
    /// Who says so. The default is git's user.
    pub by: Option<String>,
}

/// The top of the repository that holds a folder, or else the folder.
pub fn project_root(folder: &Path) -> PathBuf {
    let root =
        Repository::open(folder).map_or_else(|_| folder.to_owned(), |it| it.root().to_owned());
    root.components()
        .filter(|part| *part != std::path::Component::CurDir)
        .collect()
}

impl Baselines {
    /// Those in this very folder.
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// Those of the project that holds a folder.
    pub fn of_project(folder: &Path) -> Self {
        Self::at(project_root(folder).join(FOLDER))
    }

    /// The latest version of each.
    pub fn list(&self) -> Result<Vec<Baseline>, Error> {
        self.names().iter().map(|name| self.find(name)).collect()
    }

    /// Every version of `NAME`, the latest first, or the one of `NAME@2`.
    pub fn history(&self, wanted: &str) -> Result<Vec<Baseline>, Error> {
        self.numbers(wanted)?
            .into_iter()
            .rev()
            .map(|(name, number)| self.open(name, number))
            .collect()
    }

    /// The latest version of `NAME`, or the one of `NAME@2`.
    pub fn find(&self, wanted: &str) -> Result<Baseline, Error> {
        let (name, number) = self.numbers(wanted)?.pop().unwrap_or_default();
        self.open(name, number)
    }

    /// Its files of these kinds, once their hashes are checked.
    pub fn files(&self, baseline: &Baseline, roles: &[Role]) -> Result<Vec<PathBuf>, Error> {
        let folder = self.folder(&baseline.name, baseline.number);
        let checked = |file: &StoredFile| {
            let path = folder.join(&file.path);
            let is_inside = Path::new(&file.path)
                .components()
                .all(|it| matches!(it, std::path::Component::Normal(_)));
            match is_inside && audit::sha256_of_file(&path).is_ok_and(|found| found == file.sha256)
            {
                true => Ok(path),
                false => Err(Error::DamagedBaseline {
                    path,
                    cause: "it is missing, or has changed since it was stored".to_owned(),
                }),
            }
        };
        baseline
            .files
            .iter()
            .filter(|it| roles.contains(&it.role))
            .map(checked)
            .collect()
    }

    /// Adds a version. Profiles that need binaries are stored with their symbols resolved.
    pub fn store(
        &self,
        name: &str,
        new: &NewBaseline,
        warnings: &mut Vec<String>,
    ) -> Result<Baseline, Error> {
        check_name(name)?;
        let accepted = new.reason.as_ref().map(|reason| {
            let by = new.by.clone().or_else(user).ok_or(Error::Nobody)?;
            Ok::<_, Error>(Acceptance {
                by,
                reason: reason.clone(),
                replaces: self.find(name)?.number,
            })
        });
        let accepted = accepted.transpose()?;
        let files = gather(&new.runs, &new.reading.steps, warnings)?;
        let unwritable = |cause| Error::Unwritable {
            path: self.root.clone(),
            cause,
        };
        fs::create_dir_all(self.root.join(name)).map_err(unwritable)?;
        let staged = tempfile::Builder::new()
            .prefix(".new-")
            .tempdir_in(self.root.join(name))
            .map_err(unwritable)?;
        let mut stage = Stage {
            folder: staged.path().join("version"),
            files: Vec::new(),
        };
        for file in &files {
            stage.add_run(file, &new.reading, warnings)?;
        }
        expanded(&new.logs)
            .iter()
            .try_for_each(|log| stage.copy(Role::Logs, log).map(drop))?;
        // Without this, git could change the line ends, and with them the hashes.
        stage.write(".gitattributes", b"* -text\n")?;
        let mut baseline = Baseline::new(name, accepted, stage.files.clone());
        loop {
            baseline.number = self
                .versions(name)
                .last()
                .map_or(1, |last| last.saturating_add(1))
                .max(baseline.number + 1);
            let record = serde_json::to_string_pretty(&baseline)
                .map_err(|cause| unwritable(cause.into()))?;
            stage.write(RECORD, (record + "\n").as_bytes())?;
            let target = self.folder(name, baseline.number);
            match fs::rename(&stage.folder, &target) {
                Ok(()) => return Ok(baseline),
                Err(_) if target.exists() && baseline.number < u32::MAX => {}
                Err(cause) => return Err(unwritable(cause)),
            }
        }
    }

    fn folder(&self, name: &str, number: u32) -> PathBuf {
        self.root.join(name).join(format!("{number:04}"))
    }

    fn names(&self) -> Vec<String> {
        let mut names = entries(&self.root);
        names.retain(|name| check_name(name).is_ok() && !self.versions(name).is_empty());
        names
    }

    fn versions(&self, name: &str) -> Vec<u32> {
        let mut numbers: Vec<_> = entries(&self.root.join(name))
            .iter()
            .filter_map(|it| it.parse().ok())
            .collect();
        numbers.sort_unstable();
        numbers
    }

    /// Never empty.
    fn numbers<'a>(&self, wanted: &'a str) -> Result<Vec<(&'a str, u32)>, Error> {
        let (name, number) = wanted
            .split_once('@')
            .map_or((wanted, None), |(name, number)| {
                (name, Some(number.parse().ok()))
            });
        check_name(name)?;
        let found: Vec<_> = self
            .versions(name)
            .into_iter()
            .filter(|it| number.is_none_or(|number| number == Some(*it)))
            .map(|it| (name, it))
            .collect();
        match found.is_empty() {
            true => Err(Error::NoSuchBaseline {
                wanted: wanted.to_owned(),
                folder: self.root.clone(),
                known: self.names(),
            }),
            false => Ok(found),
        }
    }

    fn open(&self, name: &str, number: u32) -> Result<Baseline, Error> {
        let path = self.folder(name, number).join(RECORD);
        let text = fs::read(&path).map(|bytes| hotdiff_profile::decode_text(&bytes).into_owned());
        let read = text
            .map_err(|cause| cause.to_string())
            .and_then(|text| Baseline::parse(&text));
        let mut baseline = read.map_err(|cause| Error::DamagedBaseline { path, cause })?;
        // Its folder may have been renamed.
        (baseline.name, baseline.number) = (name.to_owned(), number);
        Ok(baseline)
    }
}

/// A version that is being built.
struct Stage {
    folder: PathBuf,
    files: Vec<StoredFile>,
}

impl Stage {
    fn add_run(
        &mut self,
        File { path, contents, .. }: &File,
        reading: &Reading,
        warnings: &mut Vec<String>,
    ) -> Result<(), Error> {
        let Some(contents) = contents else {
            let (profile, said) = symbolize(path, reading)?;
            warnings.extend(said);
            if !profile.format.may_need_binaries && !reading.alters() {
                return self.copy(Role::Profile, path).map(drop);
            }
            let mut bytes = Vec::new();
            hotdiff_profile::write_pprof(&profile, &mut bytes).map_err(|cause| {
                Error::Unwritable {
                    path: self.folder.clone(),
                    cause,
                }
            })?;
            return self
                .add(Role::Profile, &path.with_extension("pb.gz"), &bytes)
                .map(drop);
        };
        let stored = self.copy(
            if contents.is_traces() {
                Role::Traces
            } else {
                Role::Results
            },
            path,
        )?;
        match description_of(path).filter(|_| contents.format == "criterion") {
            Some(description) => self.write(
                Path::new(&stored).with_file_name("benchmark.json"),
                &read(&description)?,
            ),
            None => Ok(()),
        }
    }

    fn copy(&mut self, role: Role, path: &Path) -> Result<String, Error> {
        self.add(role, path, &read(path)?)
    }

    /// Each file has a folder of its own, so that it keeps its name.
    fn add(&mut self, role: Role, origin: &Path, bytes: &[u8]) -> Result<String, Error> {
        let path = format!(
            "{}/{}",
            self.files.len() + 1,
            origin.file_name().unwrap_or_default().to_string_lossy()
        );
        self.write(&path, bytes)?;
        self.files.push(StoredFile {
            role,
            path: path.clone(),
            sha256: audit::sha256(bytes),
        });
        Ok(path)
    }

    fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<(), Error> {
        let path = self.folder.join(name);
        let write = || -> io::Result<()> {
            fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
            let mut file = fs::File::create(&path)?;
            file.write_all(bytes)?;
            file.sync_all()
        };
        write().map_err(|cause| Error::Unwritable {
            path: path.clone(),
            cause,
        })
    }
}

/// A pipe has been read by now, and would be stored empty.
fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = if path.exists() && !path.is_file() {
        Err(io::Error::other("a baseline stores files, not pipes"))
    } else {
        fs::read(path)
    };
    bytes.map_err(|cause| Error::Profile {
        path: path.to_owned(),
        cause: cause.into(),
    })
}

fn entries(folder: &Path) -> Vec<String> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = found
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

fn check_name(name: &str) -> Result<(), Error> {
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|it| it.is_alphanumeric() || "._-+".contains(it));
    if is_plain {
        Ok(())
    } else {
        Err(Error::BaselineName(name.to_owned()))
    }
}

fn user() -> Option<String> {
    let said = git_command()
        .args(["var", "GIT_AUTHOR_IDENT"])
        .output()
        .ok()
        .filter(|it| it.status.success());
    let known = said.and_then(|it| {
        Some(
            String::from_utf8_lossy(&it.stdout)
                .split_inclusive('>')
                .next()?
                .to_owned(),
        )
    });
    known
        .or_else(|| {
            ["USER", "USERNAME", "LOGNAME"]
                .iter()
                .find_map(|name| std::env::var(name).ok())
        })
        .filter(|it| !it.trim().is_empty())
}
