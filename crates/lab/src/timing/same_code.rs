//! Finds signs that both sides ran the same code, in which case any slowdown would pass.
//!
//! That happens if the workload loads the user's own work tree, if it runs an installed program,
//! or if both builds write to one place outside their checkouts.
//!
//! The sides are the two commits that are compared, `before` and `after`. Each is built in a
//! checkout of its own below the session's folder, and the workload is the command that is timed
//! there. The work tree is the folder in which the user edits.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hotdiff_profile::base_name;
use hotdiff_schema::Doubt;
use walkdir::WalkDir;

use super::result::digest;
use crate::Error;
use crate::lab::Lab;
use crate::process::{FileUse, Usage};
use crate::project::{LOCKFILES, PACKAGES};

/// A folder that an argument names could be huge, so only this many of its entries are searched.
/// The number is set by hand.
const MOST_SEARCHED_ENTRIES: usize = 2000;
/// A first run is usually the slowest. If every later run takes this many times as long, and at
/// least this much more, the first was of another program. Both are set by hand.
const OTHER_PROGRAM_FACTOR: f64 = 1.5;
const OTHER_PROGRAM_MARGIN: Duration = Duration::from_millis(20);
/// No file system's clock ticks more seldom than FAT's, which is every two seconds.
const LONGEST_TICK: Duration = Duration::from_secs(2);

/// A file outside the checkout that the before side's build wrote, and that its workload uses.
pub(super) struct Output {
    path: PathBuf,
    digest: Option<u64>,
}

impl Lab<'_> {
    /// Lists the reasons to doubt that the sides ran different code, given the before side's timed
    /// runs. Neither may have opened its checkout or its source, both may have had the same
    /// packages, or the after side's build may have replaced the before side's program.
    pub(super) fn signs_of_same_code(&self, before_runs: &[Usage]) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        // A commit that is compared with itself is meant to run the same code.
        if self.sides.before == self.sides.after {
            return doubts;
        }

        if self.warm_ups.iter().all(|warm_up| !warm_up.uses_checkout) {
            doubts.push(Doubt::CheckoutUnused);
        } else if self.is_source_unused() {
            doubts.push(Doubt::NotBuilt);
        }
        if self.shares_changed_packages() {
            doubts.push(Doubt::SharedPackages);
        }
        // The before side's first run is the only one that came before the after side's build.
        if self.checkouts.recipe.build.is_some()
            && was_another_program(&self.warm_ups.before.usage, before_runs)
        {
            doubts.push(Doubt::SharedBuild);
        }
        doubts
    }

    /// Tells whether the diff changes a lockfile, while both sides got the user's installed
    /// packages and no build of the user's could install others.
    fn shares_changed_packages(&self) -> bool {
        let recipe = &self.plan.recipe;
        let is_shared =
            recipe.build.is_none() && recipe.copy.iter().any(|path| path.ends_with(PACKAGES));

        let changed = self.changed_paths();
        is_shared
            && changed
                .iter()
                .flatten()
                .any(|path| LOCKFILES.contains(&base_name(path)))
    }

    /// Finds a file of the user's work tree that a run used in place of the checkout's version:
    /// either a source that differs between the sides, or a program that the checkout has too.
    /// A program that `--copy` brought is the same on both sides anyway, so it does not count.
    pub(super) fn work_tree_code(
        &self,
        used: &FileUse,
        changed: &BTreeSet<PathBuf>,
    ) -> Option<PathBuf> {
        let changed_source = used.opened.iter().find(|path| {
            self.path_in_work_tree(path)
                .is_some_and(|inside| changed.contains(&inside))
        });
        let built_program = used.executed.iter().find(|path| {
            self.path_in_work_tree(path).is_some_and(|inside| {
                let is_copied = self
                    .checkouts
                    .recipe
                    .copy
                    .iter()
                    .any(|copy| inside.starts_with(copy));
                !is_copied && self.checkouts.current().join(inside).is_file()
            })
        });
        changed_source.or(built_program).cloned()
    }

    /// Returns the path of a file's source from the top of the work tree, if it lies there. The
    /// session's folder may lie there too, and does not count.
    fn path_in_work_tree(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(&self.plan.repo).ok()?;
        (!path.starts_with(&self.session.path)).then(|| source_of(inside))
    }
}

/// Lists the files outside the session's folder that a run used, and that were written during its
/// `build`, each with a hash of its bytes. The other side's build may overwrite those, which the
/// hash will show. The times are those of [`file_clock`].
pub(super) fn outputs_elsewhere(
    used: &FileUse,
    build: Range<Duration>,
    session: &Path,
) -> Vec<Output> {
    let is_elsewhere = |path: &PathBuf| {
        let is_virtual = ["/proc", "/sys", "/dev"]
            .iter()
            .any(|top| path.starts_with(top));
        !is_virtual && !path.starts_with(session)
    };

    let named = (used.named.iter())
        // A folder as general as /tmp holds what other programs write. The root is a component too,
        // so this leaves out the folders directly below it.
        .filter(|path| is_elsewhere(path) && (path.is_file() || path.components().count() > 2))
        .flat_map(|path| entries_below(path))
        .filter(|path| changed_at(path).is_some_and(|time| build.contains(&time)));
    // A workload such as `cargo run` builds too, so code counts even if it was written later.
    let code = (used.executed.iter())
        .filter(|path| changed_at(path).is_some_and(|time| time >= build.start))
        .cloned();

    let paths: BTreeSet<_> = named.chain(code).filter(is_elsewhere).collect();
    paths
        .into_iter()
        .map(|path| Output {
            digest: digest(&path),
            path,
        })
        .collect()
}

/// Fails if the after side's build has replaced a file that the before side's workload uses, since
/// both sides would then run that one. A file that is gone does not count, as neither can use it.
pub(super) fn check_unchanged(outputs: &[Output]) -> Result<(), Error> {
    for output in outputs {
        if digest(&output.path).is_some_and(|now| Some(now) != output.digest) {
            return Err(Error::SharedOutput(output.path.clone()));
        }
    }
    Ok(())
}

/// Returns a file time that is later than that of every file so far. The kernel stamps files by a
/// coarse clock of its own, so this writes a file in `folder` until that clock has ticked. It gives
/// up waiting after [`LONGEST_TICK`], so that a clock that stands still cannot hang it.
pub(super) fn file_clock(folder: &Path) -> Result<Duration, Error> {
    let marker = folder.join("clock");
    let started = Instant::now();
    let first = stamp(&marker).map_err(Error::io(&marker))?;
    loop {
        let now = stamp(&marker).map_err(Error::io(&marker))?;
        if now > first || started.elapsed() > LONGEST_TICK {
            return Ok(now);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Tells whether a side's first run was so much faster than all of its later ones that the program
/// must have been replaced in between.
fn was_another_program(first: &Usage, later: &[Usage]) -> bool {
    let is_much_longer = |time: Duration, than: Duration| {
        time > than
            .mul_f64(OTHER_PROGRAM_FACTOR)
            .max(than + OTHER_PROGRAM_MARGIN)
    };

    // A machine that became busy stretches wall time alone. So CPU time must have grown too,
    // unless the program mostly waits.
    let mostly_waits = first.cpu() < first.wall / 2;
    later.iter().all(|run| {
        is_much_longer(run.wall, first.wall)
            && (mostly_waits || is_much_longer(run.cpu(), first.cpu()))
    })
}

/// Lists a path itself and, if it is a folder, what lies below it at any depth. A workload that is
/// given a folder may use any file in it, so each could be an output of the build. To keep this
/// cheap, it stops after [`MOST_SEARCHED_ENTRIES`], and does not enter other file systems, which
/// may be slow or virtual. Entries that cannot be read are skipped.
fn entries_below(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(path)
        .same_file_system(true)
        .into_iter()
        .flatten();
    entries
        .take(MOST_SEARCHED_ENTRIES)
        .map(walkdir::DirEntry::into_path)
}

/// Writes a file and removes it again, only to see which time the kernel gives it.
fn stamp(marker: &Path) -> std::io::Result<Duration> {
    fs::write(marker, ".")?;
    // A time that cannot be read counts as later than that of any file.
    let time = changed_at(marker).unwrap_or(Duration::MAX);
    fs::remove_file(marker)?;
    Ok(time)
}

/// Returns when a regular file last changed. This is its `ctime`, which no program can set, while
/// a build that copies a file may keep its time of modification.
fn changed_at(path: &Path) -> Option<Duration> {
    let metadata = path.metadata().ok().filter(fs::Metadata::is_file)?;
    Some(Duration::new(
        metadata.ctime().try_into().ok()?,
        metadata.ctime_nsec().try_into().ok()?,
    ))
}

/// Returns the source file that an opened file stands for. Python opens
/// `a/__pycache__/b.cpython-311.pyc` in place of `a/b.py`.
fn source_of(path: &Path) -> PathBuf {
    let cache = path
        .parent()
        .filter(|folder| folder.ends_with("__pycache__"));
    match cache.zip(path.file_prefix()) {
        Some((cache, module)) => cache.with_file_name(module).with_extension("py"),
        None => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting(milliseconds: u64) -> Usage {
        Usage {
            wall: Duration::from_millis(milliseconds),
            ..Usage::default()
        }
    }

    #[test]
    fn a_first_run_was_another_program_only_if_every_later_run_is_much_slower() {
        assert!(was_another_program(
            &waiting(100),
            &[waiting(200), waiting(190)]
        ));
        assert!(!was_another_program(
            &waiting(100),
            &[waiting(200), waiting(110)]
        ));
        assert!(!was_another_program(&waiting(2), &[waiting(8), waiting(9)]));
    }

    #[test]
    fn compiled_python_stands_for_its_source() {
        assert_eq!(
            source_of(Path::new("a/__pycache__/b.cpython-311.pyc")),
            Path::new("a/b.py")
        );
    }
}
