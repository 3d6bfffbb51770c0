//! Turns a work tree with uncommitted changes into a commit, and writes nothing to it.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::raw_listing::SUBMODULE_MODE;
use crate::scratch::{git_path, populated_submodules};
use crate::{Git, GitError, Repository, ScratchRepo};

impl ScratchRepo {
    /// Commits a work tree as it is, with its new files and its submodules. Untracked files
    /// at or below the absolute paths of `left_out` are no part of it.
    pub fn snapshot(&self, work_tree: &Path, left_out: &[PathBuf]) -> Result<String, GitError> {
        let folder =
            tempfile::tempdir_in(self.path()).map_err(GitError::unwritable(self.path()))?;
        let index = folder.path().join("index");
        copy_index(&git_path(work_tree, "index")?, &index)?;

        let git = Git::isolated(work_tree)
            .variable("GIT_INDEX_FILE", &index)
            .variable("GIT_OBJECT_DIRECTORY", self.path().join("objects"))
            .setting(&format!(
                "lfs.storage={}",
                self.path().join("lfs").display()
            ));
        watch_every_file(&git, work_tree)?;

        let submodules = populated_submodules(work_tree, &git)?;
        let inside = left_out
            .iter()
            .flat_map(|path| path.strip_prefix(work_tree));
        let excluded = exclusions(&git, &inside.collect::<Vec<_>>())?;
        let mut add = vec!["add", "--all", "--", "."];
        add.extend(excluded.iter().map(String::as_str));
        git.run(&add)?;

        for path in submodules {
            let commit = self.snapshot(&work_tree.join(&path), left_out)?;
            let entry = format!("{SUBMODULE_MODE},{commit},{path}");
            git.run(&["update-index", "--add", "--cacheinfo", &entry])?;
        }
        self.commit_index(&git, &git.run(&["rev-parse", "HEAD"])?)
    }
}

/// Copies an index with its time, by which git tells whether it can trust an entry. A new
/// repository has no index yet.
fn copy_index(from: &Path, to: &Path) -> Result<(), GitError> {
    let Ok(written) = from.metadata().and_then(|metadata| metadata.modified()) else {
        return Ok(());
    };
    std::fs::copy(from, to)
        .and_then(|_| File::open(to)?.set_modified(written))
        .map_err(GitError::unwritable(to))
}

/// Clears the marks, in the copy of the index, that would make git overlook a changed file.
fn watch_every_file(git: &Git, work_tree: &Path) -> Result<(), GitError> {
    let paths = Repository::isolated(work_tree).unwatched()?;
    let paths: String = paths.iter().map(|path| format!("{path}\0")).collect();
    for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
        git.exchange(&["update-index", "-z", flag, "--stdin"], paths.as_bytes())?;
    }
    Ok(())
}

/// Returns pathspecs for what must not be added: the paths that are `left_out`, and repositories
/// that lie in the work tree and are no submodules. git lists those as untracked folders.
fn exclusions(git: &Git, left_out: &[&Path]) -> Result<Vec<String>, GitError> {
    let untracked = git.list(&["ls-files", "-z", "--others", "--exclude-standard"])?;
    let repositories = untracked
        .iter()
        .map(String::as_str)
        .filter(|path| path.ends_with('/'));

    // git refuses a pathspec for a path that it ignores anyway.
    let unwanted = left_out
        .iter()
        .filter_map(|path| path.to_str())
        .filter(|unwanted| {
            !unwanted.is_empty()
                && untracked
                    .iter()
                    .any(|path| Path::new(path).starts_with(unwanted))
        });
    Ok(repositories
        .chain(unwanted)
        .map(|path| format!(":(exclude,literal){path}"))
        .collect())
}
