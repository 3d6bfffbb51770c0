//! Adds a version to a baseline.
//!
//! A version is built in a hidden folder and renamed into place, and is never changed after that.
//! Renaming onto a folder that has files fails, so writers need no lock.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hotdiff_git::Git;
use hotdiff_results::Contents;
use hotdiff_schema::{Acceptance, Baseline, Role, StoredFile, Warning};

use super::{Baselines, RECORD, check_name};
use crate::gather::{CRITERION_DESCRIPTION, description_of, expand_folders, gather};
use crate::{Error, ReadSettings, provenance, symbolize};

/// What is to be stored as a new version.
#[derive(Clone, Debug, Default)]
pub struct NewBaseline {
    /// Results, traces and profiles, or folders of them.
    pub runs: Vec<PathBuf>,
    /// Logs, or folders of them.
    pub logs: Vec<PathBuf>,
    /// How profiles find their symbols.
    pub reading: ReadSettings,
    /// Why these runs replace the last version, if they are a regression that is meant.
    pub reason: Option<String>,
    /// Who says so. The default is git's user.
    pub by: Option<String>,
}

impl Baselines {
    /// Stores runs and logs as the next version of a baseline, and returns its record.
    pub fn store(
        &self,
        name: &str,
        new: &NewBaseline,
        warnings: &mut Vec<Warning>,
    ) -> Result<Baseline, Error> {
        check_name(name)?;
        let accepted = self.acceptance(name, new)?;

        let mut reading_warnings = Vec::new();
        let files = gather(&new.runs, &new.reading.steps, &mut reading_warnings)?;
        warnings.extend(reading_warnings.into_iter().map(Warning::Results));

        let mut stage = Stage::inside(&self.root.join(name)).map_err(unwritable(&self.root))?;
        for file in &files {
            match &file.contents {
                Some(contents) => stage.add_results(&file.path, contents)?,
                None => stage.add_profile(&file.path, &new.reading, warnings)?,
            }
        }
        for log in expand_folders(&new.logs) {
            stage.add(Role::Logs, &log, &read_regular_file(&log)?)?;
        }
        // Without this, git could change the line ends, and with them the hashes.
        stage.write(".gitattributes", b"* -text\n")?;

        self.publish(name, &stage, accepted)
    }

    /// Records who accepts a regression against the latest version, if a reason is given.
    fn acceptance(&self, name: &str, new: &NewBaseline) -> Result<Option<Acceptance>, Error> {
        let Some(reason) = &new.reason else {
            return Ok(None);
        };

        Ok(Some(Acceptance {
            by: new.by.clone().or_else(current_user).ok_or(Error::Nobody)?,
            reason: reason.clone(),
            replaces: self.find(name)?.number,
        }))
    }

    /// Writes the record of a staged version, and renames it into place under the next number. If
    /// another writer takes that number first, it tries a higher one.
    fn publish(
        &self,
        name: &str,
        stage: &Stage,
        accepted: Option<Acceptance>,
    ) -> Result<Baseline, Error> {
        let stored = format!("{:.0}", jiff::Timestamp::now());
        let mut number = 0;
        loop {
            let latest = self.versions(name).last().copied().unwrap_or(0);
            number = latest.max(number).saturating_add(1);
            let baseline = Baseline {
                version: Baseline::VERSION,
                name: name.to_owned(),
                number,
                stored: stored.clone(),
                accepted: accepted.clone(),
                files: stage.files.clone(),
            };
            let record = serde_json::to_string_pretty(&baseline).map_err(io::Error::from);
            let record = record.map_err(unwritable(&self.root))? + "\n";
            stage.write(RECORD, record.as_bytes())?;

            let target = self.folder(name, number);
            match fs::rename(stage.folder(), &target) {
                Ok(()) => return Ok(baseline),
                Err(_) if target.exists() && number < u32::MAX => {}
                Err(cause) => return Err(unwritable(&self.root)(cause)),
            }
        }
    }
}

/// A version that is being built. What is left of it is deleted when it is dropped.
struct Stage {
    hidden: tempfile::TempDir,
    files: Vec<StoredFile>,
}

impl Stage {
    /// Makes an empty stage in a baseline's own folder, because a rename cannot cross file systems.
    fn inside(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let hidden = tempfile::Builder::new()
            .prefix(".new-")
            .tempdir_in(parent)?;
        Ok(Self {
            hidden,
            files: Vec::new(),
        })
    }

    /// Returns the folder that becomes the version.
    fn folder(&self) -> PathBuf {
        self.hidden.path().join("version")
    }

    /// Copies a results or trace file. A sample of criterion's takes along the file that names it.
    fn add_results(&mut self, path: &Path, contents: &Contents) -> Result<(), Error> {
        let role = if contents.is_traces() {
            Role::Traces
        } else {
            Role::Results
        };
        let stored = self.add(role, path, &read_regular_file(path)?)?;

        if contents.format == "criterion"
            && let Some(description) = description_of(path)
        {
            let beside = stored.with_file_name(CRITERION_DESCRIPTION);
            self.write(beside, &read_regular_file(&description)?)?;
        }
        Ok(())
    }

    /// Stores a profile so that it can be read when the binaries of its build are gone. One that
    /// may need them, or that the settings alter, is stored as pprof with its symbols resolved.
    fn add_profile(
        &mut self,
        path: &Path,
        reading: &ReadSettings,
        warnings: &mut Vec<Warning>,
    ) -> Result<(), Error> {
        let (profile, profile_warnings) = symbolize(path, reading)?;
        warnings.extend(profile_warnings);

        if profile.format.may_need_binaries || reading.alters() {
            let mut pprof = Vec::new();
            hotdiff_profile::write_pprof(&profile, &mut pprof)
                .map_err(unwritable(&self.folder()))?;
            self.add(Role::Profile, &path.with_extension("pb.gz"), &pprof)?;
        } else {
            self.add(Role::Profile, path, &read_regular_file(path)?)?;
        }
        Ok(())
    }

    /// Writes a file under the name that `origin` ends in, lists it in the record, and returns its
    /// path within the version. Each file gets a numbered folder, because names may repeat.
    fn add(&mut self, role: Role, origin: &Path, bytes: &[u8]) -> Result<PathBuf, Error> {
        let name = origin.file_name().unwrap_or_default().to_string_lossy();
        let path = format!("{}/{name}", self.files.len() + 1);
        self.write(&path, bytes)?;

        self.files.push(StoredFile {
            role,
            path: path.clone(),
            sha256: provenance::sha256(bytes),
        });
        Ok(path.into())
    }

    /// Writes a file into the version, without listing it in the record.
    fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<(), Error> {
        let path = self.folder().join(name);
        write_durably(&path, bytes).map_err(unwritable(&path))
    }
}

/// Writes a file and its folders, and waits for the disk, so that a crash after the rename cannot
/// leave a version with empty files.
fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }

    let mut file = fs::File::create(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}

/// Returns the conversion of a failure to write `path` into the engine's error.
fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Unwritable {
        path: path.to_owned(),
        cause,
    }
}

/// Reads the bytes to be stored. A pipe is refused, because it has been read once already, and
/// would be stored empty.
fn read_regular_file(path: &Path) -> Result<Vec<u8>, Error> {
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

/// Names the person who runs hotdiff, as git knows them or else as the system does.
fn current_user() -> Option<String> {
    let variables = ["USER", "USERNAME", "LOGNAME"];
    git_author()
        .or_else(|| variables.iter().find_map(|name| std::env::var(name).ok()))
        .filter(|user| !user.trim().is_empty())
}

/// Asks git for `Name <address>`. Git adds the time after that, which is cut off.
fn git_author() -> Option<String> {
    let identity = Git::at(Path::new("."))
        .run(&["var", "GIT_AUTHOR_IDENT"])
        .ok()?;
    identity.split_inclusive('>').next().map(str::to_owned)
}
