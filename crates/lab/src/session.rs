//! An experiment's folder, which holds what it has found so far.
//!
//! Whoever works in a folder holds its lock, which the kernel releases however the process ends.
//! So a folder whose lock is free has only leftovers in `work/`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hotdiff_schema::Report;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::attempt::Attempt;

/// Older folders than these many are removed.
const MOST_KEPT: usize = 20;
const PREFIX: &str = "run-";
const JOURNAL: &str = "journal.json";

pub(crate) struct Session {
    pub path: PathBuf,
    pub journal: Journal,
    _lock: File,
}

/// It is there only while a verification is unfinished.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Journal {
    /// Everything that its results depend on, the release of hotdiff included.
    pub key: String,
    /// The report that is being verified.
    pub report: Option<Report>,
    pub attempts: Vec<Attempt>,
}

impl Session {
    /// Also clears up after earlier ones.
    pub fn create(sessions: &Path) -> Result<Self, Error> {
        fs::create_dir_all(sessions).map_err(Error::io(sessions))?;
        // The kernel names open files by their real paths.
        let sessions = &sessions.canonicalize().map_err(Error::io(sessions))?;
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis();
        // It gets its name only once it is locked.
        let staged = tempfile::tempdir_in(sessions).map_err(Error::io(sessions))?;
        let lock = lock(staged.path()).map_err(Error::io(sessions))?;
        let path = sessions.join(format!("{PREFIX}{now:014}-{}", std::process::id()));
        fs::rename(staged.keep(), &path).map_err(Error::io(&path))?;
        for (age, (idle, _lock)) in idle(sessions).enumerate() {
            remove(&if age + 1 < MOST_KEPT {
                idle.join("work")
            } else {
                idle
            });
        }
        Ok(Self {
            path,
            journal: Journal::default(),
            _lock: lock,
        })
    }

    /// Takes over the results of an interrupted session with this key. False if there is none.
    pub fn resume(&mut self, key: String) -> Result<bool, Error> {
        let read = |path: &Path| {
            serde_json::from_slice::<Journal>(&fs::read(path.join(JOURNAL)).ok()?).ok()
        };
        let sessions = self.path.parent().unwrap_or(&self.path).to_owned();
        let earlier = idle(&sessions)
            .find_map(|(path, lock)| Some((read(&path).filter(|it| it.key == key)?, path, lock)));
        let Some((journal, path, _lock)) = earlier else {
            self.journal.key = key;
            return Ok(false);
        };
        self.journal = journal;
        self.save()?;
        _ = fs::remove_file(path.join(JOURNAL));
        Ok(true)
    }

    pub fn save(&self) -> Result<(), Error> {
        let attempt = || {
            let mut staged = tempfile::NamedTempFile::new_in(&self.path)?;
            staged.write_all(&serde_json::to_vec(&self.journal)?)?;
            staged.as_file().sync_all()?;
            staged
                .persist(self.path.join(JOURNAL))
                .map(drop)
                .map_err(|failure| failure.error)
        };
        attempt().map_err(Error::io(&self.path))
    }

    pub fn finish(&self) {
        _ = fs::remove_file(self.path.join(JOURNAL));
    }

    /// For what is of no use afterwards.
    pub fn work(&self) -> PathBuf {
        self.path.join("work")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        remove(&self.work());
    }
}

/// The folders that nobody works in, newest first, each with its lock.
fn idle(sessions: &Path) -> impl Iterator<Item = (PathBuf, File)> + use<> {
    let entries = fs::read_dir(sessions).into_iter().flatten().flatten();
    let ours = entries.filter(|entry| {
        entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.path().join("lock").is_file()
    });
    let mut paths: Vec<_> = ours.map(|entry| entry.path()).collect();
    paths.sort();
    paths
        .into_iter()
        .rev()
        .filter_map(|path| lock(&path).ok().map(|lock| (path, lock)))
}

fn lock(folder: &Path) -> std::io::Result<File> {
    let file = File::create(folder.join("lock"))?;
    file.try_lock()?;
    Ok(file)
}

/// Some builds leave folders that cannot be written.
fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() && folder.exists() {
        _ = std::process::Command::new("chmod")
            .args(["-R", "u+w"])
            .arg(folder)
            .output();
        _ = fs::remove_dir_all(folder);
    }
}
