//! From paths to profiles that are ready to compare: read, symbolized, named and narrowed.

mod files;
mod node_threads;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hotdiff_delta::Input;
use hotdiff_profile::{Format, Frame, MetricId, ModuleId, Profile, ReadError, Weight};
use hotdiff_schema::{Pair, Step, SymbolProblem, Warning};
use hotdiff_symbols::{Recording, Symbolizer};
use rayon::prelude::*;

pub(crate) use self::files::is_run;
use self::files::{Origin, read_all};
pub(crate) use self::node_threads::overlap;
use crate::{Error, ReadSettings, provenance};

/// An error that suggests threads names at most this many.
const MOST_THREADS_NAMED: usize = 12;

/// One recorded run of a program.
pub struct Run {
    /// Its samples, with their functions resolved.
    pub profile: Profile,
    /// The metric of the profile that is compared.
    pub(crate) metric: MetricId,
    pub(crate) path: PathBuf,
    pub(crate) sha256: String,
    /// The files of its other threads, each with its SHA-256.
    pub(crate) other_files: Vec<(PathBuf, String)>,
    /// Why some of its modules lack symbols.
    pub(crate) problems: Vec<(ModuleId, SymbolProblem)>,
}

impl Run {
    /// Loads the profile in one file.
    pub fn read(path: &Path, reading: &ReadSettings) -> Result<Self, Error> {
        if path.is_dir() {
            return Err(Error::NotAFile(path.to_owned()));
        }
        let [mut runs] = load([&[path.to_owned()]], reading, &mut Vec::new())?;
        Ok(runs.remove(0))
    }

    /// Loads what a recorder saved of one run: a file, or a folder with a file for each process.
    /// A process that ended before it was sampled is left out.
    pub fn read_recording(path: &Path, reading: &ReadSettings) -> Result<Self, Error> {
        let Ok(entries) = std::fs::read_dir(path) else {
            return Self::read(path, reading);
        };
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.sort();

        let mut whole: Option<Self> = None;
        for file in files {
            match (Self::read(&file, reading), &mut whole) {
                (
                    Err(Error::Profile {
                        cause: ReadError::NoSamples(_),
                        ..
                    }),
                    _,
                ) => {}
                (process, Some(whole)) => whole.profile.absorb(&process?.profile),
                (process, None) => whole = Some(process?),
            }
        }
        whole.ok_or(Error::NothingRecorded)
    }

    /// Writes it as pprof, with its symbols. From then on, reports name that file as its source.
    pub fn save_as(self, path: PathBuf) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        hotdiff_profile::write_pprof(&self.profile, &mut bytes)
            .and_then(|()| std::fs::write(&path, &bytes))
            .map_err(|cause| Error::Unwritable {
                path: path.clone(),
                cause,
            })?;
        Ok(Self {
            path,
            sha256: provenance::sha256(&bytes),
            ..self
        })
    }

    /// Changes its profile. The profile's default metric is compared from then on.
    #[must_use]
    pub fn edited(mut self, edit: impl FnOnce(&mut Profile)) -> Self {
        edit(&mut self.profile);
        self.metric = self.profile.default_metric;
        self
    }

    /// Sums its samples of the metric that is compared.
    pub fn weight(&self) -> Weight {
        self.profile.weight(self.metric)
    }

    /// Tells whether it has any sample of the metric that is compared.
    pub fn has_samples(&self) -> bool {
        has_samples(&self.profile, self.metric)
    }

    /// Returns its profile, with the metric that was chosen as the default.
    pub fn into_profile(mut self) -> Profile {
        self.profile.default_metric = self.metric;
        self.profile
    }

    /// Makes a run of a profile that has no file of its own, such as one made from traces.
    pub(crate) fn derived(mut profile: Profile) -> Self {
        profile.settle_names();
        Self {
            path: profile.format.to_string().into(),
            sha256: String::new(),
            other_files: Vec::new(),
            metric: profile.default_metric,
            profile,
            problems: Vec::new(),
        }
    }

    pub(crate) fn input(&self) -> Input<'_> {
        Input {
            profile: &self.profile,
            metric: self.metric,
        }
    }

    /// Returns its path with links resolved, by which two names of one file are recognised.
    pub(crate) fn real_path(&self) -> PathBuf {
        self.path
            .canonicalize()
            .unwrap_or_else(|_| self.path.clone())
    }

    /// Chooses a symbolized recording's metric, and drops the samples that were not asked for.
    /// `first` is the run that the others must be comparable with.
    fn new(
        origin: Origin,
        recording: Recording,
        reading: &ReadSettings,
        first: Option<&Run>,
    ) -> Result<Self, Error> {
        let Recording {
            mut profile,
            mut problems,
            ..
        } = recording;
        let metric = match &reading.metric {
            Some(wanted) => named_metric(&origin.path, &profile, wanted)?,
            None => metric_like(first, &profile),
        };
        reading.narrowing.apply(&mut profile);

        if reading.is_fresh {
            problems.retain(|(_, problem)| !matches!(problem, SymbolProblem::Unverified { .. }));
        }
        let Origin { path, sha256, .. } = origin;
        Ok(Self {
            profile,
            metric,
            path,
            sha256,
            other_files: Vec::new(),
            problems,
        })
    }

    /// Fails if narrowing has left no sample. The error names the threads that could be asked for.
    fn check_for_samples(&self) -> Result<(), Error> {
        if self.has_samples() {
            return Ok(());
        }
        let names = self.profile.threads().map(|thread| thread.name.clone());
        let names: BTreeSet<_> = names.filter(|name| !name.is_empty()).collect();
        let threads = names.into_iter().take(MOST_THREADS_NAMED).collect();
        Err(Error::NothingLeft {
            path: self.path.clone(),
            threads,
        })
    }
}

/// Returns the file of each run.
pub fn paths_of(runs: &Pair<Vec<Run>>) -> Pair<Vec<PathBuf>> {
    runs.map(|runs| runs.iter().map(|run| run.path.clone()).collect())
}

/// Loads the runs of both sides. A path may be a folder of runs.
pub(crate) fn load_sides(
    paths: &Pair<Vec<PathBuf>>,
    reading: &ReadSettings,
    warnings: &mut Vec<Warning>,
) -> Result<Pair<Vec<Run>>, Error> {
    let [before, after] = load([&paths.before, &paths.after], reading, warnings)?;
    Ok(Pair { before, after })
}

/// Loads groups of runs together, so that an address that they share is resolved once.
fn load<const N: usize>(
    groups: [&[PathBuf]; N],
    reading: &ReadSettings,
    warnings: &mut Vec<Warning>,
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
    let (origins, mut recordings): (Vec<_>, Vec<_>) =
        read_all(&groups, reading, &symbolizer, warnings)?
            .into_iter()
            .unzip();

    reading.steps.begin(Step::ResolvingSymbols);
    if reading.is_fresh {
        recordings
            .iter_mut()
            .for_each(|recording| prefer_addresses(&mut recording.profile));
    }
    symbolizer.symbolize(&mut recordings);
    recordings.par_iter_mut().for_each(|recording| {
        map_sources(&mut recording.profile, &reading.source_map);
        recording.profile.settle_names();
    });

    let mut runs: [Vec<Run>; N] = std::array::from_fn(|_| Vec::new());
    for (origin, recording) in origins.into_iter().zip(recordings) {
        let group = origin.group;
        let run = Run::new(origin, recording, reading, runs[0].first())?;
        runs[group].push(run);
    }

    let runs = runs.map(|runs| node_threads::join(without_repeats(runs, warnings)));
    runs.iter().flatten().try_for_each(Run::check_for_samples)?;
    Ok(runs)
}

/// Makes callgrind's frames be resolved from their addresses, which needs the binaries at hand.
/// Callgrind knows nothing of inlined functions, so by its names a line that calls a small library
/// function seems to cost nothing.
fn prefer_addresses(profile: &mut Profile) {
    if profile.format == Format::CALLGRIND {
        profile.replace_frames(|_, frame| match (frame.module, frame.address) {
            (module @ Some(_), address @ Some(_)) => vec![Frame {
                module,
                address,
                ..Frame::default()
            }],
            _ => vec![frame],
        });
    }
}

/// Drops a file that is given again. Counted twice, it would make its side seem steadier than it
/// is.
fn without_repeats(mut runs: Vec<Run>, warnings: &mut Vec<Warning>) -> Vec<Run> {
    let mut seen = BTreeSet::new();
    runs.retain(|run| {
        let is_new = seen.insert(run.real_path());
        if !is_new {
            warnings.push(Warning::RepeatedRun(run.path.clone()));
        }
        is_new
    });
    runs
}

/// Finds the metric that the user asked for. The error lists those that the file has.
fn named_metric(path: &Path, profile: &Profile, wanted: &str) -> Result<MetricId, Error> {
    let found = profile
        .find_metric(wanted)
        .filter(|metric| has_samples(profile, *metric));
    found.ok_or_else(|| {
        let known = profile
            .metrics()
            .filter(|(id, _)| has_samples(profile, *id));
        Error::NoSuchMetric {
            path: path.to_owned(),
            wanted: wanted.to_owned(),
            known: known.map(|(_, metric)| metric.name.clone()).collect(),
        }
    })
}

/// Chooses the profile's default metric, unless another of its metrics is the one that the `first`
/// run has. On a hybrid processor, one run may have used both kinds of core and another only one.
fn metric_like(first: Option<&Run>, profile: &Profile) -> MetricId {
    let default = profile.default_metric;
    first
        .map(|first| &first.profile.metric(first.metric).name)
        .filter(|name| !profile.metric(default).answers_to(name))
        .and_then(|name| profile.find_metric(name))
        .filter(|metric| has_samples(profile, *metric))
        .unwrap_or(default)
}

fn has_samples(profile: &Profile, metric: MetricId) -> bool {
    profile.samples_of(metric).next().is_some()
}

/// Rewrites the profile's source paths by the first rule of `--source-map` that fits each.
fn map_sources(profile: &mut Profile, source_map: &[(String, String)]) {
    if source_map.is_empty() {
        return;
    }
    profile.replace_frames(|tree, frame| {
        let mapped = frame.file.and_then(|file| {
            source_map
                .iter()
                .find_map(|(old, new)| replace_prefix(tree.text(file), old, new))
        });
        vec![Frame {
            file: mapped.map(|path| tree.add_text(&path)).or(frame.file),
            ..frame
        }]
    });
}

/// Replaces the folder `old` at the start of a path by `new`. Only whole components match, and
/// either kind of slash does.
fn replace_prefix(path: &str, old: &str, new: &str) -> Option<String> {
    let path = path.replace('\\', "/");
    let rest = path.strip_prefix(old.replace('\\', "/").trim_end_matches('/'))?;
    let rest = match rest.strip_prefix('/') {
        Some(below) => below,
        None if rest.is_empty() || old.is_empty() => rest,
        None => return None,
    };
    Some(
        Path::new(new)
            .join(rest)
            .to_string_lossy()
            .trim_end_matches('/')
            .to_owned(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_map_matches_whole_folders_with_either_slash() {
        assert_eq!(
            replace_prefix(r"C:\ci\a.c", "C:/ci/", "src").as_deref(),
            Some("src/a.c")
        );
        assert_eq!(replace_prefix("/ci-old/a.c", "/ci", "src"), None);
    }
}
