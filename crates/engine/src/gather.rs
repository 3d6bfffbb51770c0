//! Sorts one side's files by their content into results, traces and profiles, and reads the first two.

use std::io::Read;
use std::path::{Path, PathBuf};

use hotdiff_profile::{ReadError, ReadOptions, decode_text, read_file, read_inflated};
use hotdiff_results::{Contents, ErrorCounts, ResultsError, Source};
use hotdiff_schema::InputRecord;
use rayon::prelude::*;

use crate::load::is_run;
use crate::{Error, Steps, audit};

/// Recordings that are too large to read only to learn what they are.
const PROFILE_MARKS: [&[u8]; 2] = [b"PERFILE2", b"FLR\0"];

pub(crate) struct File {
    pub path: PathBuf,
    /// `None` for a profile.
    pub contents: Option<Contents>,
    pub sha256: String,
}

impl File {
    pub fn record(&self, role: &str) -> InputRecord {
        InputRecord::new(role, self.path.display().to_string(), self.sha256.clone())
    }
}

/// A folder stands for the files in it that can be read.
pub(crate) fn gather(
    paths: &[PathBuf],
    steps: &Steps,
    warnings: &mut Vec<String>,
) -> Result<Vec<File>, Error> {
    let mut all = Vec::new();
    for path in paths {
        steps.begin(&format!("reading {}", path.display()));
        if !path.is_dir() {
            all.push(read(path)?);
            continue;
        }
        let known = all.len();
        for outcome in files_in(path)
            .par_iter()
            .map(|file| read(file))
            .collect::<Vec<_>>()
        {
            match outcome {
                Err(Error::Results { path, .. }) if is_unwritten(&path) => {
                    return Err(Error::Results {
                        path,
                        cause: ResultsError::Empty("results"),
                    });
                }
                Err(Error::Results {
                    path,
                    cause: ResultsError::Unknown,
                }) => warnings.push(format!(
                    "{}: no results, traces or profile, so left out",
                    path.display()
                )),
                outcome => all.push(outcome?),
            }
        }
        if all.len() == known {
            return Err(Error::NoResults(path.clone()));
        }
    }
    for File { path, contents, .. } in &all {
        warnings.extend(
            contents
                .iter()
                .flat_map(|it| &it.warnings)
                .map(|it| format!("{}: {it}", path.display())),
        );
    }
    Ok(all)
}

/// A tool that is killed leaves an empty file where its results were to go.
fn is_unwritten(path: &Path) -> bool {
    let is_for_results = ["json", "jtl", "csv", "xml"]
        .iter()
        .any(|it| path.extension() == Some(it.as_ref()));
    is_for_results && path.metadata().is_ok_and(|it| it.len() == 0)
}

/// The errors in some logs. `None` if there is no log.
pub(crate) fn errors(
    paths: &[PathBuf],
    role: &str,
    records: &mut Vec<InputRecord>,
) -> Result<Option<ErrorCounts>, Error> {
    let mut counts = None::<ErrorCounts>;
    for path in expanded(paths) {
        let (text, sha256) = text_of(&path)?;
        counts.get_or_insert_default().add(&text);
        records.push(InputRecord::new(role, path.display().to_string(), sha256));
    }
    Ok(counts)
}

/// With each folder replaced by its files.
pub(crate) fn expanded(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths
        .iter()
        .flat_map(|path| {
            if path.is_dir() {
                files_in(path)
            } else {
                vec![path.clone()]
            }
        })
        .collect()
}

/// With the SHA-256 of the file.
pub(crate) fn text_of(path: &Path) -> Result<(String, String), Error> {
    let failed = |cause| Error::Profile {
        path: path.to_owned(),
        cause,
    };
    let bytes = read_inflated(path).map_err(failed)?;
    // A pipe can be read only once.
    let sha256 = match path.is_file() {
        true => audit::sha256_of_file(path).map_err(|cause| failed(cause.into()))?,
        false => audit::sha256(&bytes),
    };
    Ok((decode_text(&bytes).into_owned(), sha256))
}

/// The file that names the benchmark of criterion's `sample.json`.
pub(crate) fn description_of(sample: &Path) -> Option<PathBuf> {
    Some(sample.with_file_name("benchmark.json")).filter(|it| it.is_file() && it != sample)
}

/// Those at its top or, in criterion's folder, the latest samples at any depth.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let below = |depth| {
        let entries = walkdir::WalkDir::new(folder)
            .max_depth(depth)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        entries
            .map(walkdir::DirEntry::into_path)
            .filter(|path| is_run(path))
    };
    let is_sample =
        |path: &PathBuf| path.ends_with("new/sample.json") || *path == folder.join("sample.json");
    let samples: Vec<_> = below(6)
        .filter(|path| is_sample(path) && description_of(path).is_some())
        .collect();
    if samples.is_empty() {
        below(1).collect()
    } else {
        samples
    }
}

fn read(path: &Path) -> Result<File, Error> {
    let profile = || File {
        path: path.to_owned(),
        contents: None,
        sha256: String::new(),
    };
    let mut start = Vec::new();
    if path.is_file() {
        _ = std::fs::File::open(path).and_then(|file| file.take(8).read_to_end(&mut start));
    }
    if PROFILE_MARKS.iter().any(|mark| start.starts_with(mark)) {
        return Ok(profile());
    }
    let (text, sha256) = text_of(path)?;
    let description = description_of(path)
        .and_then(|path| text_of(&path).ok())
        .map(|it| it.0);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match hotdiff_results::read(
        &text,
        Source {
            name: &name,
            description: description.as_deref(),
        },
    ) {
        Ok(contents) => Ok(File {
            contents: Some(contents),
            sha256,
            ..profile()
        }),
        Err(cause) if path.is_file() && is_profile(path, &cause) => Ok(profile()),
        Err(cause) => Err(Error::Results {
            path: path.to_owned(),
            cause,
        }),
    }
}

/// Function names can look like a part of some results, so any file that reads as a profile is one.
/// A damaged one counts if it looks like nothing else, so that its own reader says what is wrong.
fn is_profile(path: &Path, as_results: &ResultsError) -> bool {
    match read_file(path, ReadOptions::default()) {
        Ok(_) => true,
        Err(ReadError::NotAProfile { .. } | ReadError::Empty) => false,
        Err(_) => matches!(as_results, ResultsError::Unknown),
    }
}

/// Whether a file holds a profile, results or traces, and so would be read from a side's folder.
pub fn is_recording(path: &Path) -> bool {
    !matches!(
        read(path),
        Err(Error::Results {
            cause: ResultsError::Unknown,
            ..
        })
    )
}
