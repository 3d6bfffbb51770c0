//! Reads and hashes the files that the user names, and those in the folders that the user names.

use std::path::{Path, PathBuf};

use hotdiff_profile::{ReadError, ReadOptions, read_bytes, read_file, read_whole};
use hotdiff_schema::{Step, Warning};
use hotdiff_symbols::{Recording, Symbolizer};
use rayon::prelude::*;

use crate::{Error, ReadSettings, provenance};

/// The file that a recording was read from.
pub(super) struct Origin {
    /// The position of the group of paths that named it.
    pub group: usize,
    pub path: PathBuf,
    pub sha256: String,
}

/// Reads the profiles of one group of paths.
#[derive(Clone, Copy)]
struct Reader<'a> {
    group: usize,
    settings: &'a ReadSettings,
    symbolizer: &'a Symbolizer,
}

/// What one path that the user named has given.
#[derive(Default)]
struct Found {
    recordings: Vec<(Origin, Recording)>,
    /// The files of a folder that are no profiles.
    passed_over: Vec<PathBuf>,
}

/// Reads every file of every group, all at once. The result is in the order of the paths.
pub(super) fn read_all(
    groups: &[&[PathBuf]],
    settings: &ReadSettings,
    symbolizer: &Symbolizer,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(Origin, Recording)>, Error> {
    let outcomes: Vec<_> = (groups.par_iter().enumerate())
        .flat_map(|(group, paths)| {
            let reader = Reader {
                group,
                settings,
                symbolizer,
            };
            paths.par_iter().map(move |path| reader.read_named(path))
        })
        .collect();

    let mut recordings = Vec::new();
    for found in outcomes {
        let found = found?;
        recordings.extend(found.recordings);
        warnings.extend(found.passed_over.into_iter().map(Warning::NotAProfile));
    }
    Ok(recordings)
}

/// Tells whether a file in a folder counts as a run. Hidden files do not, and neither does perf's
/// `.old`, which is the previous recording and may be of another build.
pub(crate) fn is_run(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.is_file() && !name.starts_with('.') && !name.ends_with(".old")
}

impl Reader<'_> {
    /// Reads a file, which must be a profile, or the profiles in a folder.
    fn read_named(self, path: &Path) -> Result<Found, Error> {
        if path.is_dir() {
            return self.read_folder(path);
        }
        let recording = self
            .read_one(path)
            .map_err(|cause| unreadable(path, cause))?;
        Ok(Found {
            recordings: vec![recording],
            passed_over: Vec::new(),
        })
    }

    /// Reads the profiles in a folder, in the order of their names. Other files may lie beside
    /// them, but a damaged profile is an error.
    fn read_folder(self, folder: &Path) -> Result<Found, Error> {
        let entries = folder
            .read_dir()
            .map_err(|cause| unreadable(folder, cause.into()))?;
        let mut files: Vec<_> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|file| is_run(file))
            .collect();
        files.sort();
        let outcomes: Vec<_> = files.par_iter().map(|file| self.read_one(file)).collect();

        let mut found = Found::default();
        for (file, outcome) in files.into_iter().zip(outcomes) {
            match outcome {
                Ok(recording) => found.recordings.push(recording),
                Err(ReadError::NotAProfile { .. }) => found.passed_over.push(file),
                Err(cause) => return Err(unreadable(&file, cause)),
            }
        }
        if found.recordings.is_empty() {
            return Err(Error::NoProfiles(folder.to_owned()));
        }
        Ok(found)
    }

    /// Parses one file, and hashes it meanwhile if its hash is wanted.
    fn read_one(self, path: &Path) -> Result<(Origin, Recording), ReadError> {
        self.settings.steps.begin(Step::Reading(path));
        let saved_at = path
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok();
        let time = self.settings.time;

        let (profile, sha256) = if path.is_file() {
            let parse = || {
                read_file(
                    path,
                    ReadOptions {
                        time,
                        unwinder: Some(&mut self.symbolizer.unwinder(saved_at)),
                    },
                )
            };
            let hash = || match self.settings.skips_hashes {
                true => Ok(String::new()),
                false => provenance::sha256_of_file(path),
            };
            rayon::join(parse, hash)
        } else {
            // A pipe can be read only once.
            let bytes = read_whole(path)?;
            let options = ReadOptions {
                time,
                unwinder: Some(&mut self.symbolizer.unwinder(saved_at)),
            };
            (read_bytes(&bytes, options), Ok(provenance::sha256(&bytes)))
        };

        let recording = Recording {
            profile: profile?,
            saved_at,
            problems: Vec::new(),
        };
        Ok((
            Origin {
                group: self.group,
                path: path.to_owned(),
                sha256: sha256?,
            },
            recording,
        ))
    }
}

fn unreadable(path: &Path, cause: ReadError) -> Error {
    Error::Profile {
        path: path.to_owned(),
        cause,
    }
}
