//! Counts calls in an interpreter, and decides which of the checkout's scripts that speaks for.
//!
//! A change in a script that never ran is set aside as a cause of the slowdown. So wherever a
//! script may have run unseen, it is left unknown. The workload is the user's command, and the hook
//! is the code that makes its interpreter count.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use hotdiff_engine::{Counts, FileCounts, FunctionCount};
use hotdiff_git::Git;

use super::{Counting, has_extension};
use crate::process::FileUse;
use crate::workload;

/// What is in these folders was installed or cached, and not made from the project's own code.
const NOT_BUILT: [&str; 4] = ["node_modules", "site-packages", "__pycache__", ".git"];
/// This script builds and installs a project, so it matters though no workload loads it.
const INSTALLER: &str = "setup.py";

/// An interpreter that can be made to count calls.
pub(super) struct Interpreter {
    /// The name of its program or of its library starts with one of these.
    pub programs: &'static [&'static str],
    /// The extensions of the files that it runs as they are.
    pub extensions: &'static [&'static str],
    /// Makes a command's interpreters write their counts into a folder.
    pub switch_on: fn(&mut Command, &Path) -> Option<()>,
    /// Reads that folder. It returns `None` if some process may have run code unseen.
    pub read: fn(&Path) -> Option<Loaded>,
}

/// The files that a run loaded, by their absolute paths, each with its functions that ran. A file
/// has `None` if what ran was not the text that it has on the disk.
pub(super) type Loaded = BTreeMap<PathBuf, Option<Vec<FunctionCount>>>;

impl Interpreter {
    /// Runs the workload with counting switched on, if it uses this interpreter and the diff
    /// changes any of its scripts, and returns what ran of each script that git tracks. It also
    /// returns `None` if there is no time for a run, if that fails, or if the workload uses files
    /// that were built in the checkout, into which any script may have gone.
    pub fn count(&self, counting: &Counting<'_>) -> Option<Counts> {
        let used = &counting.warm_up.used;
        let is_changed = (counting.changed.iter()).any(|path| has_extension(path, self.extensions));
        if !is_changed || !self.is_among(&used.executed) {
            return None;
        }
        if !counting.has_time_for(Duration::ZERO) {
            return None;
        }

        let top = counting.checkouts.current();
        let mut scripts = Git::isolated(&top).list(&["ls-files", "-z"]).ok()?;
        scripts.retain(|path| has_extension(path, self.extensions) && !top.join(path).is_symlink());

        let folder = tempfile::tempdir_in(&counting.folder).ok()?;
        let mut command = workload::command(counting.checkouts);
        (self.switch_on)(&mut command, folder.path())?;
        counting.run(command)?;
        let loaded = (self.read)(folder.path())?;

        if uses_built_files(&top, &loaded, used) {
            return None;
        }
        counts_of(&scripts, &top, &loaded, used)
    }

    /// Tells whether it is one of these programs and libraries.
    fn is_among(&self, executed: &BTreeSet<PathBuf>) -> bool {
        let mut names = executed
            .iter()
            .filter_map(|path| path.file_name()?.to_str());
        names.any(|name| {
            self.programs
                .iter()
                .any(|program| name.starts_with(program))
        })
    }
}

/// Says what ran of each of the `scripts` below `top`. It returns `None` if none was loaded, since
/// the workload then has its code from somewhere else.
///
/// A script that was not loaded stays unknown if a file of its name was used in any way. It may
/// have been copied, compiled or evaluated, or run by an interpreter that ignores the hook.
fn counts_of(scripts: &[String], top: &Path, loaded: &Loaded, used: &FileUse) -> Option<Counts> {
    let seen = loaded.keys().chain(&used.opened).chain(&used.executed);
    let seen: BTreeSet<_> = seen.map(|path| module_name(path)).collect();
    let tracked: BTreeSet<_> = scripts.iter().map(|script| top.join(script)).collect();
    let elsewhere = loaded.keys().filter(|path| !tracked.contains(*path));
    let loaded_elsewhere: BTreeSet<_> = elsewhere.map(|path| module_name(path)).collect();

    let mut counts = Counts::new();
    for script in scripts {
        let path = top.join(script);
        let name = module_name(&path);
        // A script at the top is installed into a folder of any name.
        let is_like = |other: &(String, String)| {
            other.1 == name.1 && (other.0 == name.0 || !script.contains('/'))
        };
        // The installer runs in the build, and the calls of a copy are not counted for the script.
        if script.ends_with(INSTALLER) || loaded_elsewhere.contains(&name) {
            continue;
        }

        match loaded.get(&path) {
            Some(Some(functions)) => {
                counts.insert(script.clone(), FileCounts::Interpreted(functions.clone()));
            }
            None if !seen.iter().any(is_like) => {
                counts.insert(script.clone(), FileCounts::NotLoaded);
            }
            _ => {}
        }
    }
    let is_any_loaded = counts.values().any(|file| *file != FileCounts::NotLoaded);
    is_any_loaded.then_some(counts)
}

/// Returns the name of a file's folder, and its own name up to the first dot. A copy of the file
/// and its compiled forms have the same.
fn module_name(path: &Path) -> (String, String) {
    let mut parts = (path.iter().rev())
        .map(|part| part.to_string_lossy())
        .filter(|part| part != "__pycache__");
    let name = parts.next().unwrap_or_default();
    let stem = name.split('.').next().unwrap_or_default().to_owned();
    (parts.next().unwrap_or_default().into_owned(), stem)
}

/// Tells whether the workload loads or reads a file that was made in its checkout, such as a
/// bundle or a generated table. Any script may have gone into that, or may have made it.
///
/// Such a file is newer than the checkout's `HEAD`, which git writes after the commit's files. Of
/// the files that the workload writes itself, only scripts count. Native code is left out, since
/// it is compiled from other files than scripts.
fn uses_built_files(top: &Path, loaded: &Loaded, used: &FileUse) -> bool {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let checked_out = modified(&top.join(".git/HEAD"));

    let read = used.opened.difference(&used.written);
    let mut files = loaded
        .keys()
        .chain(read.filter(|path| !used.executed.contains(*path)));
    files.any(|path| {
        let is_own = path.strip_prefix(top).is_ok_and(|inside| {
            inside
                .iter()
                .all(|part| NOT_BUILT.iter().all(|folder| part != *folder))
        });
        is_own && modified(path) > checked_out
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lists those of `pkg/a.py` and `pkg/b.py` that are known, with whether they were loaded.
    fn known(loaded: &[&str], opened: &[&str]) -> Option<Vec<bool>> {
        let loaded = loaded
            .iter()
            .map(|path| (path.into(), Some(Vec::new())))
            .collect();
        let used = FileUse {
            opened: opened.iter().map(PathBuf::from).collect(),
            ..FileUse::default()
        };
        let scripts = ["pkg/a.py", "pkg/b.py"].map(str::to_owned);

        let counts = counts_of(&scripts, Path::new("/top"), &loaded, &used)?;
        Some(
            counts
                .values()
                .map(|file| *file != FileCounts::NotLoaded)
                .collect(),
        )
    }

    #[test]
    fn a_script_is_not_loaded_only_if_nothing_of_its_name_was_used() {
        let a = "/top/pkg/a.py";

        assert_eq!(known(&[a], &[]), Some(vec![true, false]));
        assert_eq!(known(&[a, "/venv/pkg/b.py"], &[]), Some(vec![true]));
        assert_eq!(
            known(&[a], &["/top/pkg/__pycache__/b.311.pyc"]),
            Some(vec![true])
        );
        assert_eq!(known(&["/lib/os.py"], &[]), None);
    }
}
