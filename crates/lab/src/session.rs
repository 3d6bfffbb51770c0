//! An experiment's folder, which holds what it has found so far.
//!
//! Whoever works in a folder holds its lock, which the kernel releases however the process ends.
//! So a folder whose lock is free is idle, and its `work/` has only leftovers.
//!
//! A session is one experiment with its folder. Its journal is a file of the measurements that it
//! has finished, from which the same command can go on after an interruption.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hotdiff_schema::{CommitSpeed, Report};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::verify::Attempt;

/// This many folders are kept, so that recent reports can still be verified with their recordings.
const MOST_KEPT: usize = 20;
const PREFIX: &str = "run-";
const JOURNAL: &str = "journal.json";

/// The folder of the experiment in progress.
pub(crate) struct Session {
    pub path: PathBuf,
    pub journal: Journal,
    _lock: File,
}

/// What an interrupted verification needs to go on. It is on the disk only until that is finished.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Journal {
    /// Everything that its results depend on, the release of hotdiff included.
    pub key: String,
    /// The report that is being verified.
    pub report: Option<Report>,
    /// The reverts that have been made, in order.
    pub attempts: Vec<Attempt>,
    /// The commits that have been timed, by their hashes.
    pub commits: BTreeMap<String, CommitSpeed>,
    /// Whether the reverts have been found to need clean builds.
    pub builds_clean: bool,
}

/// The folder of an earlier experiment. It is locked for as long as this value lives.
struct IdleFolder {
    path: PathBuf,
    _lock: File,
}

impl Session {
    /// Creates a new folder in `sessions`, and clears up after earlier experiments. Of the idle
    /// folders, the newest lose only their `work/`, and those beyond [`MOST_KEPT`] are removed.
    pub fn create(sessions: &Path) -> Result<Self, Error> {
        fs::create_dir_all(sessions).map_err(Error::io(sessions))?;
        // The kernel names open files by their real paths.
        let sessions = &sessions.canonicalize().map_err(Error::io(sessions))?;

        // It gets its name only once it is locked, or another hotdiff could take it for idle.
        let staged = tempfile::tempdir_in(sessions).map_err(Error::io(sessions))?;
        let lock = lock(staged.path()).map_err(Error::io(sessions))?;
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis();
        // The time is padded so that the names sort by age.
        let path = sessions.join(format!("{PREFIX}{now:014}-{}", std::process::id()));
        fs::rename(staged.keep(), &path).map_err(Error::io(&path))?;

        // The count starts at one for the folder that was just made.
        for (newer_folders, idle) in (1..).zip(idle_folders(sessions)) {
            if newer_folders < MOST_KEPT {
                remove(&idle.path.join("work"));
            } else {
                remove(&idle.path);
            }
        }
        Ok(Self {
            path,
            journal: Journal::default(),
            _lock: lock,
        })
    }

    /// Takes over the journal of an interrupted session with this key, and tells whether there was
    /// one. If not, this session's own journal gets the key, so that a later one can find it.
    pub fn resume(&mut self, key: String) -> Result<bool, Error> {
        for idle in idle_folders(self.parent()) {
            let path = idle.path.join(JOURNAL);
            let saved = fs::read(&path).unwrap_or_default();
            if let Ok(journal) = serde_json::from_slice::<Journal>(&saved)
                && journal.key == key
            {
                self.journal = journal;
                self.save()?;
                // The old copy goes only once the new one is saved. Left there, it would be resumed
                // again after this session has finished.
                _ = fs::remove_file(path);
                return Ok(true);
            }
        }

        self.journal.key = key;
        Ok(false)
    }

    /// Writes the journal whole or not at all, so that an interruption loses no earlier result.
    pub fn save(&self) -> Result<(), Error> {
        self.write_journal().map_err(Error::io(&self.path))
    }

    /// Removes the journal, so that the same command starts afresh the next time.
    pub fn finish(&self) {
        _ = fs::remove_file(self.path.join(JOURNAL));
    }

    /// Returns the folder for checkouts and raw recordings, which goes when the session ends.
    pub fn work(&self) -> PathBuf {
        self.path.join("work")
    }

    /// Returns the folder that holds all sessions.
    pub fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Writes a temporary file, and renames it over the journal. A rename is atomic, so no reader
    /// ever finds half of a journal.
    fn write_journal(&self) -> io::Result<()> {
        let mut staged = tempfile::NamedTempFile::new_in(&self.path)?;
        staged.write_all(&serde_json::to_vec(&self.journal)?)?;
        staged.as_file().sync_all()?;
        staged.persist(self.path.join(JOURNAL))?;
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        remove(&self.work());
    }
}

/// Lists the session folders that nobody works in, newest first. Their names sort by their times.
/// Each is locked for as long as the caller keeps it, so that no other hotdiff clears it up
/// meanwhile.
fn idle_folders(sessions: &Path) -> impl Iterator<Item = IdleFolder> + use<> {
    let entries = fs::read_dir(sessions).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .map(|entry| entry.path())
        // A folder without a lock file is not hotdiff's, whatever its name.
        .filter(|path| path.join("lock").is_file())
        .collect();
    paths.sort();

    paths.into_iter().rev().filter_map(|path| {
        Some(IdleFolder {
            _lock: lock(&path).ok()?,
            path,
        })
    })
}

/// Takes a folder's lock, which is held until the file is closed. It fails if someone else has it.
fn lock(folder: &Path) -> io::Result<File> {
    let file = File::create(folder.join("lock"))?;
    file.try_lock()?;
    Ok(file)
}

/// Removes a folder as far as it can. Some builds leave folders that are read-only, as Go's module
/// cache is, so those are made writable for a second try.
pub(crate) fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() && folder.exists() {
        _ = std::process::Command::new("chmod")
            .args(["-R", "u+w"])
            .arg(folder)
            .output();
        _ = fs::remove_dir_all(folder);
    }
}
