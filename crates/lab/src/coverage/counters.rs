//! Counts calls in compiled code, with a counter at the start of each function of the changed
//! files. They are inserted into a copy of the built checkout, which is then built again.
//!
//! That runs at nearly full speed, needs no tool but the project's own build, and also counts a
//! function that the compiler inlines or folds away. The counters are 64-bit numbers in one file,
//! which every process writes to as it goes, so they survive forks and kills.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hotdiff_engine::Counts;
use hotdiff_git::Git;

use super::insertion::{CompiledLanguage, FILE_SIZE, Instrumented, instrument_all};
use super::{Counting, has_extension};
use crate::process::{Process, shell};
use crate::{checkouts, workload};

/// An incremental build is expected to take at least this share of a clean one. Set by hand.
const LEAST_SHARE_OF_BUILD: f64 = 0.25;
/// A line of a compiler's output with one of these only gives context, as `included from` does.
const NOT_ERRORS: [&str; 3] = [" from ", "note:", "warning:"];

/// Keeps the real checkout aside while a copy is in its place, and puts it back when dropped.
struct SetAside {
    top: PathBuf,
    aside: PathBuf,
}

/// Builds and runs the checkout that is in use with counters in its changed files, and returns
/// their counts. It works on a copy, so that the build which is timed stays as it is. It returns
/// `None` if no file can have counters, if the time left is too short for the build, or if a step
/// fails.
pub(super) fn count(counting: &Counting<'_>, languages: &[CompiledLanguage]) -> Option<Counts> {
    let top = counting.checkouts.current();
    let counters = counting.folder.join("counters");
    let mut files = instrument_all(counting.changed, &top, &counters, languages)?;

    let rebuilt = extensions_to_rebuild(&files, languages);
    let share = if rebuilt.is_empty() {
        LEAST_SHARE_OF_BUILD
    } else {
        1.0
    };
    if files.is_empty() || !counting.has_time_for(counting.warm_up.build.mul_f64(share)) {
        return None;
    }

    File::create(&counters)
        .and_then(|file| file.set_len(FILE_SIZE as u64))
        .ok()?;
    let _real_checkout = SetAside::new(&top)?;
    mark_as_new(&top, &rebuilt)?;
    build(counting, &mut files)?;
    // A build can run counted code too, and those calls are not the workload's.
    let in_build = read_counters(&counters)?;
    counting.run(workload::command(counting.checkouts))?;
    let in_all = read_counters(&counters)?;

    Some(counts_of(files, languages, &in_build, &in_all))
}

/// Lists the extensions of the languages that need a full build because of these files.
fn extensions_to_rebuild(
    files: &[Instrumented],
    languages: &[CompiledLanguage],
) -> Vec<&'static str> {
    let mut extensions = Vec::new();
    for language in languages {
        let is_present = files
            .iter()
            .any(|file| has_extension(&file.path, language.extensions));
        if is_present && language.needs_full_build {
            extensions.extend(language.extensions);
        }
    }
    extensions
}

/// Reads each file's counts from the counters as they were after the build and after the run. A
/// language of which nothing was counted is left out, since it may not have been built again.
fn counts_of(
    mut files: Vec<Instrumented>,
    languages: &[CompiledLanguage],
    in_build: &[u64],
    in_all: &[u64],
) -> Counts {
    for language in languages {
        let is_its = |file: &Instrumented| has_extension(&file.path, language.extensions);
        if !files
            .iter()
            .any(|file| is_its(file) && file.is_counted(in_all))
        {
            files.retain(|file| !is_its(file));
        }
    }
    files
        .into_iter()
        .map(|file| file.counts(in_build, in_all))
        .collect()
}

/// Makes every tracked file with one of these extensions newer than what was built from it.
fn mark_as_new(top: &Path, extensions: &[&str]) -> Option<()> {
    let now = SystemTime::now();
    let tracked = Git::isolated(top)
        .list(&["ls-files", "-z", "--recurse-submodules"])
        .ok()?;
    for path in tracked
        .iter()
        .filter(|path| has_extension(path, extensions))
    {
        let path = top.join(path);
        // A link could lead out of the checkout.
        if !path.is_symlink() {
            _ = File::open(path).and_then(|file| file.set_modified(now));
        }
    }
    Some(())
}

/// Writes the `files` into the checkout, and runs the recipe's build if it has one. Macros can
/// mislead the parser, so a file that the compiler complains of gets its own text back and is taken
/// off the list, and the build is tried again. It returns `None` if the build fails without naming
/// one of them, or if the files or the time run out.
fn build(counting: &Counting<'_>, files: &mut Vec<Instrumented>) -> Option<()> {
    let top = counting.checkouts.current();
    for file in files.iter() {
        fs::write(top.join(&file.path), &file.text).ok()?;
    }
    let Some(line) = &counting.checkouts.recipe.build else {
        return Some(());
    };

    while !files.is_empty() && counting.has_time_for(Duration::ZERO) {
        let mut command = counting.checkouts.in_checkout(shell(line));
        let Err(failure) = Process::run(&mut command, counting.time_left()) else {
            return Some(());
        };

        let refused: Vec<_> = files
            .extract_if(.., |file| has_error_in(&failure.output, &file.path))
            .collect();
        if refused.is_empty() {
            break;
        }
        for file in refused {
            fs::write(top.join(file.path), file.original).ok()?;
        }
    }
    None
}

/// Tells whether a compiler's output places an error in a file of this name, as `NAME:LINE`.
fn has_error_in(output: &str, path: &str) -> bool {
    let place = format!("{}:", hotdiff_profile::base_name(path));
    let mut errors = output
        .lines()
        .filter(|line| NOT_ERRORS.iter().all(|mark| !line.contains(mark)));
    errors.any(|line| {
        line.split_once(&place)
            .is_some_and(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_digit()))
    })
}

/// Reads all counters from their file. It returns `None` if the file is missing or has another size
/// than it was made with, since the counters' numbers are used as indices.
fn read_counters(path: &Path) -> Option<Vec<u64>> {
    let bytes = fs::read(path)
        .ok()
        .filter(|bytes| bytes.len() == FILE_SIZE)?;
    let (numbers, _) = bytes.as_chunks();
    Some(numbers.iter().copied().map(u64::from_ne_bytes).collect())
}

impl SetAside {
    /// Replaces the checkout at `top` by a copy of itself. The copy has the same path, so that it
    /// builds incrementally even where the build system stores absolute paths.
    fn new(top: &Path) -> Option<Self> {
        let aside = top.with_file_name("uncounted");
        fs::rename(top, &aside).ok()?;
        // This is made before the copy, so that dropping it puts the checkout back if that fails.
        let real = Self {
            top: top.to_owned(),
            aside,
        };
        checkouts::copy(&real.aside, top).ok()?;
        Some(real)
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        crate::session::remove(&self.top);
        _ = fs::rename(&self.aside, &self.top);
    }
}
