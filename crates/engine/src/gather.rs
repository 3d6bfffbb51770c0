//! Sorts one side's files by their content into results, traces and profiles, and reads the first
//! two kinds. Profiles are only recognized here, because loading one takes symbols and settings.

use std::io::Read;
use std::path::{Path, PathBuf};

use hotdiff_profile::{ReadError, ReadOptions, decode_text, read_file, read_inflated};
use hotdiff_results::{Contents, ResultsError, Source};
use hotdiff_schema::{InputRecord, ResultsWarning, Step};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::load::is_run;
use crate::{Error, Steps, provenance};

/// This much of a file's start tells whether it is a profile, unless it is JSON or compressed.
const ENOUGH_TO_TELL: u64 = 256 << 10;
/// Criterion keeps a sample at `GROUP/FUNCTION/VALUE/new/sample.json`. One more level lets the
/// folder above criterion's own be named.
const DEEPEST_SAMPLE: usize = 6;
/// The file beside a sample in which criterion keeps the name of the benchmark.
pub(crate) const CRITERION_DESCRIPTION: &str = "benchmark.json";
const RESULTS_EXTENSIONS: [&str; 4] = ["json", "jtl", "csv", "xml"];

/// A file that holds results, traces or a profile.
pub(crate) struct File {
    pub path: PathBuf,
    /// What was read from it, which is `None` for a profile.
    pub contents: Option<Contents>,
    /// The hash of its bytes, which is empty for a profile.
    pub sha256: String,
}

/// The text of a file, after any decompression.
pub(crate) struct TextFile {
    pub path: PathBuf,
    pub text: String,
    /// The hash of the bytes as they are stored.
    pub sha256: String,
}

/// Returns whether a file holds a profile, results or traces, and so would be read from a side's
/// folder.
pub fn is_recording(path: &Path) -> bool {
    !matches!(
        File::read(path),
        Err(Error::Results {
            cause: ResultsError::Unknown,
            ..
        })
    )
}

/// Reads the files of one side. A folder stands for the files in it that hotdiff knows.
pub(crate) fn gather(
    paths: &[PathBuf],
    steps: &Steps,
    warnings: &mut Vec<ResultsWarning>,
) -> Result<Vec<File>, Error> {
    let mut files = Vec::new();
    for path in paths {
        steps.begin(Step::Reading(path));
        if path.is_dir() {
            files.extend(read_folder(path, warnings)?);
        } else {
            files.push(File::read(path)?);
        }
    }

    for file in &files {
        for omission in file
            .contents
            .iter()
            .flat_map(|contents| &contents.omissions)
        {
            warnings.push(ResultsWarning::PartlyRead {
                path: file.path.clone(),
                omission: omission.clone(),
            });
        }
    }
    Ok(files)
}

/// Replaces each folder among the paths by its files.
pub(crate) fn expand_folders(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(files_in(path));
        } else {
            files.push(path.clone());
        }
    }
    files
}

/// Finds the file that names the benchmark of one of criterion's samples.
pub(crate) fn description_of(sample: &Path) -> Option<PathBuf> {
    let description = sample.with_file_name(CRITERION_DESCRIPTION);
    (description.is_file() && description != sample).then_some(description)
}

impl File {
    pub fn is_profile(&self) -> bool {
        self.contents.is_none()
    }

    /// Reads a file as results or traces, or else recognizes it as a profile.
    fn read(path: &Path) -> Result<Self, Error> {
        if starts_as_profile(path) {
            return Ok(Self::profile(path));
        }

        let file = TextFile::read(path)?;
        let description = description_of(path).and_then(|path| TextFile::read(&path).ok());
        let source = Source {
            name: &path.file_name().unwrap_or_default().to_string_lossy(),
            description: description.as_ref().map(|file| file.text.as_str()),
        };

        match hotdiff_results::read(&file.text, source) {
            Ok(contents) => Ok(Self {
                path: file.path,
                contents: Some(contents),
                sha256: file.sha256,
            }),
            Err(cause) if path.is_file() && reads_as_profile(path, &cause) => {
                Ok(Self::profile(path))
            }
            Err(cause) => Err(Error::Results {
                path: file.path,
                cause,
            }),
        }
    }

    fn profile(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            contents: None,
            sha256: String::new(),
        }
    }
}

impl TextFile {
    /// Reads a file or a pipe, decompresses it if need be, and decodes its text.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let unreadable = |cause| Error::Profile {
            path: path.to_owned(),
            cause,
        };
        let bytes = read_inflated(path).map_err(unreadable)?;
        let text = decode_text(&bytes);
        hotdiff_profile::refuse_unmarked_utf16(&text).map_err(unreadable)?;

        // A pipe can be read only once, so its hash is that of the decompressed bytes.
        let sha256 = if path.is_file() {
            provenance::sha256_of_file(path).map_err(|cause| unreadable(cause.into()))?
        } else {
            provenance::sha256(&bytes)
        };

        Ok(Self {
            path: path.to_owned(),
            text: text.into_owned(),
            sha256,
        })
    }

    /// Records for the provenance that it was read as `role`.
    pub fn record(&self, role: &str) -> InputRecord {
        InputRecord::new(role, self.path.display().to_string(), self.sha256.clone())
    }
}

/// Reads a folder's files in parallel. A file of an unknown kind is left out with a warning, but a
/// damaged one is an error, and so is a folder with nothing to read.
fn read_folder(folder: &Path, warnings: &mut Vec<ResultsWarning>) -> Result<Vec<File>, Error> {
    let outcomes: Vec<_> = files_in(folder)
        .par_iter()
        .map(|path| File::read(path))
        .collect();

    let mut files = Vec::new();
    for outcome in outcomes {
        match outcome {
            Ok(file) => files.push(file),
            Err(Error::Results { path, .. }) if is_unwritten(&path) => {
                let cause = ResultsError::Empty("results");
                return Err(Error::Results { path, cause });
            }
            Err(Error::Results {
                path,
                cause: ResultsError::Unknown,
            }) => {
                warnings.push(ResultsWarning::UnknownFile(path));
            }
            Err(error) => return Err(error),
        }
    }

    if files.is_empty() {
        return Err(Error::NoResults(folder.to_owned()));
    }
    Ok(files)
}

/// Returns whether a file is empty and named like results. A tool that is killed leaves such a
/// file behind, and to pass over it would hide a failed run.
fn is_unwritten(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    RESULTS_EXTENSIONS.iter().any(|known| extension == *known)
        && path.metadata().is_ok_and(|metadata| metadata.len() == 0)
}

/// Lists the files that a folder stands for. In a folder of criterion's they are the latest samples
/// at any depth, and in any other they are the files at its top.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut samples = files_below(folder, DEEPEST_SAMPLE);
    samples.retain(|path| {
        let is_latest = path.ends_with("new/sample.json") || *path == folder.join("sample.json");
        is_latest && description_of(path).is_some()
    });

    if samples.is_empty() {
        files_below(folder, 1)
    } else {
        samples
    }
}

/// Lists the files that could be recordings down to a depth, in the order of their names.
fn files_below(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let walk = WalkDir::new(folder).max_depth(depth).sort_by_file_name();
    let paths = walk.into_iter().flatten().map(DirEntry::into_path);
    paths.filter(|path| is_run(path)).collect()
}

/// Tells from a file's start that it is a profile, so that a large one is not read whole only to
/// learn what it is. A pipe is left alone, because the look would consume its start.
fn starts_as_profile(path: &Path) -> bool {
    let mut start = Vec::new();
    if path.is_file()
        && let Ok(file) = std::fs::File::open(path)
    {
        // If the file cannot be read, the attempt to read all of it says why.
        _ = file.take(ENOUGH_TO_TELL).read_to_end(&mut start);
    }
    hotdiff_profile::is_start_of_profile(&start)
}

/// Returns whether a file that the readers of results refused is a profile.
///
/// Function names can look like a part of some results, so any file that reads as a profile is one.
/// A damaged one counts if it looks like nothing else, so that its own reader says what is wrong.
fn reads_as_profile(path: &Path, refusal: &ResultsError) -> bool {
    match read_file(path, ReadOptions::default()) {
        Ok(_) => true,
        Err(ReadError::NotAProfile { .. } | ReadError::Empty) => false,
        Err(_) => matches!(refusal, ResultsError::Unknown),
    }
}
