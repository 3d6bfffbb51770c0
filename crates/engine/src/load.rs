//! From paths to profiles that are ready to compare: read, symbolized, named and narrowed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hotdiff_delta::Input;
use hotdiff_profile::{
    Frame, MetricId, ModuleId, Profile, ReadError, ReadOptions, read_bytes, read_file, read_whole,
};
use hotdiff_symbols::{Problem, Recording, Symbolizer};
use rayon::prelude::*;

use crate::{Error, Reading, audit, node_threads};

const MOST_THREADS_NAMED: usize = 12;

/// With the SHA-256 of its file.
type Hashed = (Recording, String);

/// One run.
pub(crate) struct Run {
    pub path: PathBuf,
    pub sha256: String,
    /// The files of its other threads, each with its SHA-256.
    pub other_files: Vec<(PathBuf, String)>,
    pub profile: Profile,
    pub metric: MetricId,
    pub problems: Vec<(ModuleId, Problem)>,
}

impl Run {
    /// One that has no file of its own.
    pub fn derived(mut profile: Profile) -> Self {
        profile.settle_names();
        let path = profile.format.to_string().into();
        Self {
            path,
            sha256: String::new(),
            other_files: Vec::new(),
            metric: profile.default_metric,
            profile,
            problems: Vec::new(),
        }
    }

    pub fn input(&self) -> Input<'_> {
        Input {
            profile: &self.profile,
            metric: self.metric,
        }
    }
}

/// Loads groups of runs together, so that an address that they share is resolved once.
pub(crate) fn load<const N: usize>(
    groups: [&[PathBuf]; N],
    reading: &Reading,
    warnings: &mut Vec<String>,
) -> Result<[Vec<Run>; N], Error> {
    if let Some(missing) = reading
        .symbols
        .folders
        .iter()
        .find(|folder| !folder.exists())
    {
        return Err(Error::NoSymbolFolder(missing.clone()));
    }
    let symbolizer = Symbolizer::new(reading.symbols.clone());
    let named: Vec<(usize, &PathBuf)> = groups
        .iter()
        .enumerate()
        .flat_map(|(group, paths)| paths.iter().map(move |path| (group, path)))
        .collect();
    let read: Vec<_> = named
        .par_iter()
        .map(|(_, path)| read_named(path, reading, &symbolizer))
        .collect();
    let (mut origins, mut recordings) = (Vec::new(), Vec::new());
    for ((group, _), files) in named.iter().zip(read) {
        for (path, recording) in files? {
            match recording {
                Some((recording, sha256)) => {
                    origins.push((*group, path, sha256));
                    recordings.push(recording);
                }
                None => warnings.push(format!(
                    "{}: not a profile, so not counted as a run",
                    path.display()
                )),
            }
        }
    }
    reading.steps.begin("resolving symbols");
    symbolizer.symbolize(&mut recordings);
    recordings.par_iter_mut().for_each(|recording| {
        map_sources(&mut recording.profile, &reading.source_map);
        recording.profile.settle_names();
    });

    let mut runs: [Vec<Run>; N] = std::array::from_fn(|_| Vec::new());
    for (
        (group, path, sha256),
        Recording {
            mut profile,
            mut problems,
            ..
        },
    ) in origins.into_iter().zip(recordings)
    {
        let metric = choose_metric(&path, &profile, reading, runs[0].first())?;
        reading.narrowing.apply(&mut profile);
        problems.retain(|(_, it)| !(reading.is_fresh && matches!(it, Problem::Unverified { .. })));
        runs[group].push(Run {
            path,
            sha256,
            other_files: Vec::new(),
            profile,
            metric,
            problems,
        });
    }

    let runs = runs.map(|runs| node_threads::join(without_repeats(runs, warnings)));
    runs.iter().flatten().try_for_each(check_for_samples)?;
    Ok(runs)
}

/// A file that counted twice would make its side seem steadier than it is.
fn without_repeats(mut runs: Vec<Run>, warnings: &mut Vec<String>) -> Vec<Run> {
    let mut seen = BTreeSet::new();
    runs.retain(|run| {
        let is_new = seen.insert(run.path.canonicalize().unwrap_or_else(|_| run.path.clone()));
        if !is_new {
            warnings.push(format!(
                "{} is given twice, and counts once",
                run.path.display()
            ));
        }
        is_new
    });
    runs
}

fn check_for_samples(
    Run {
        path,
        profile,
        metric,
        ..
    }: &Run,
) -> Result<(), Error> {
    if profile.samples_of(*metric).next().is_some() {
        return Ok(());
    }
    let names = profile.threads().map(|thread| thread.name.clone());
    let names: BTreeSet<_> = names.filter(|name| !name.is_empty()).collect();
    let threads = names.into_iter().take(MOST_THREADS_NAMED).collect();
    Err(Error::NothingLeft {
        path: path.clone(),
        threads,
    })
}

/// A file, or the files of a folder. There, one that is no profile is passed over as `None`.
fn read_named(
    path: &Path,
    reading: &Reading,
    symbolizer: &Symbolizer,
) -> Result<Vec<(PathBuf, Option<Hashed>)>, Error> {
    let read = |path: &Path| read_one(path, reading, symbolizer);
    let failed = |path: &Path, cause| Error::Profile {
        path: path.to_owned(),
        cause,
    };
    if !path.is_dir() {
        return Ok(vec![(
            path.to_owned(),
            Some(read(path).map_err(|cause| failed(path, cause))?),
        )]);
    }
    let mut files: Vec<_> = path
        .read_dir()
        .map_err(|cause| failed(path, cause.into()))?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    files.retain(|file| is_run(file));
    files.sort();
    let read: Vec<_> = files.par_iter().map(|file| read(file)).collect();
    let keep = |(file, outcome): (PathBuf, Result<Hashed, ReadError>)| match outcome {
        Ok(recording) => Ok((file, Some(recording))),
        Err(ReadError::NotAProfile { .. }) => Ok((file, None)),
        Err(cause) => Err(failed(&file, cause)),
    };
    let found = files
        .into_iter()
        .zip(read)
        .map(keep)
        .collect::<Result<Vec<_>, _>>()?;
    if found.iter().all(|(_, recording)| recording.is_none()) {
        return Err(Error::NoProfiles(path.to_owned()));
    }
    Ok(found)
}

/// Whether a file in a folder counts. perf keeps the previous recording, which may be of another
/// build, as `.old`.
pub(crate) fn is_run(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.is_file() && !name.starts_with('.') && !name.ends_with(".old")
}

fn read_one(path: &Path, reading: &Reading, symbolizer: &Symbolizer) -> Result<Hashed, ReadError> {
    reading.steps.begin(&format!("reading {}", path.display()));
    let saved_at = path
        .metadata()
        .and_then(|metadata| metadata.modified())
        .ok();
    let read = |read: &dyn Fn(ReadOptions<'_>) -> Result<Profile, ReadError>| {
        read(ReadOptions {
            time: reading.time,
            unwinder: Some(&mut symbolizer.unwinder(saved_at)),
        })
    };
    let (profile, sha256) = if path.is_file() {
        rayon::join(
            || read(&|options| read_file(path, options)),
            || audit::sha256_of_file(path),
        )
    } else {
        // A pipe can be read only once.
        let bytes = read_whole(path)?;
        (
            read(&|options| read_bytes(&bytes, options)),
            Ok(audit::sha256(&bytes)),
        )
    };
    Ok((
        Recording {
            profile: profile?,
            saved_at,
            problems: Vec::new(),
        },
        sha256?,
    ))
}

/// The metric that was asked for, or else the one that matches the first run's.
fn choose_metric(
    path: &Path,
    profile: &Profile,
    reading: &Reading,
    first: Option<&Run>,
) -> Result<MetricId, Error> {
    let has_samples = |metric: &MetricId| profile.samples_of(*metric).next().is_some();
    let Some(wanted) = &reading.metric else {
        // One run may have used both kinds of core, and another only one.
        let name = first.map(|first| &first.profile.metric(first.metric).name);
        let differs = |name: &&String| !profile.metric(profile.default_metric).answers_to(name);
        let shared = name
            .filter(differs)
            .and_then(|name| profile.find_metric(name));
        return Ok(shared.filter(has_samples).unwrap_or(profile.default_metric));
    };
    profile
        .find_metric(wanted)
        .filter(has_samples)
        .ok_or_else(|| Error::NoSuchMetric {
            path: path.to_owned(),
            wanted: wanted.clone(),
            known: profile
                .metrics()
                .filter(|(id, _)| has_samples(id))
                .map(|(_, metric)| metric.name.clone())
                .collect(),
        })
}

fn map_sources(profile: &mut Profile, source_map: &[(String, String)]) {
    if source_map.is_empty() {
        return;
    }
    let mapped = |path: &str| {
        let path = path.replace('\\', "/");
        source_map.iter().find_map(|(old, new)| {
            let rest = path.strip_prefix(old.replace('\\', "/").trim_end_matches('/'))?;
            let rest = rest
                .strip_prefix('/')
                .or(Some(rest).filter(|rest| rest.is_empty() || old.is_empty()))?;
            Some(
                Path::new(new)
                    .join(rest)
                    .to_string_lossy()
                    .trim_end_matches('/')
                    .to_owned(),
            )
        })
    };
    profile.replace_frames(|tree, frame| {
        let file = frame
            .file
            .map(|file| mapped(tree.text(file)).map_or(file, |path| tree.add_text(&path)));
        vec![Frame { file, ..frame }]
    });
}
