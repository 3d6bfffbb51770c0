//! A private repository, which borrows the user's objects and adds its own.
//!
//! Everything that hotdiff builds is a commit here. `git worktree` would do the same job, but it
//! writes to the user's repository.

use std::path::{Path, PathBuf};

use crate::raw_listing::{self, SUBMODULE_MODE};
use crate::{Git, GitError, Repository};

/// hotdiff's commits all have this author and date, so that the same files give the same hash.
const AUTHOR: &str = "(not committed)";
const DATE: &str = "@4000000000 +0000";

/// A bare repository that can use every object of the user's repository and of its submodules.
#[derive(Debug)]
pub struct ScratchRepo {
    repository: Repository,
    user: PathBuf,
}

/// A submodule, as an index lists it.
pub(crate) struct Submodule {
    pub path: String,
    pub commit: String,
}

impl ScratchRepo {
    /// Creates one at `path`. It can also use the commits of an `earlier` scratch repository.
    pub fn create(path: &Path, user: &Path, earlier: Option<&Path>) -> Result<Self, GitError> {
        let this = Self {
            repository: Repository::isolated(path),
            user: user.to_owned(),
        };
        this.init(path, &["--bare"])?;

        let mut lenders = Vec::from_iter(earlier.map(|earlier| earlier.join("objects")));
        let mut pending = vec![user.to_owned()];
        while let Some(work_tree) = pending.pop() {
            lenders.push(git_path(&work_tree, "objects")?);
            let nested = populated_submodules(&work_tree, &Git::isolated(&work_tree))?;
            pending.extend(nested.iter().map(|path| work_tree.join(path)));
        }
        borrow_objects(path, &lenders)?;

        // Only a shallow clone has this file, which tells git where its history ends.
        _ = std::fs::copy(git_path(user, "shallow")?, path.join("shallow"));
        Ok(this)
    }

    /// Returns it as a repository to read from.
    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// Returns its folder.
    pub fn path(&self) -> &Path {
        self.repository.root()
    }

    /// Makes a child of `parent` with a patch applied. Gives `None` if the patch does not apply.
    pub fn commit_patch(&self, parent: &str, patch: &str) -> Result<Option<String>, GitError> {
        let git = self.with_index_of(parent)?;
        let apply = ["apply", "--cached", "--unidiff-zero", "--whitespace=nowarn"];
        if patch.is_empty() {
            return Ok(Some(parent.to_owned()));
        }
        if git.exchange(&apply, patch.as_bytes()).is_err() {
            return Ok(None);
        }
        self.commit_index(&git, parent).map(Some)
    }

    /// Makes a child of `parent` in which these paths are as they are in `source`.
    pub fn commit_restored(
        &self,
        parent: &str,
        source: &str,
        paths: &[&str],
    ) -> Result<String, GitError> {
        let git = self.with_index_of(parent)?;
        let listing = git.run(&["diff-tree", "-r", "-z", "--raw", parent, source])?;

        // A path that `source` lacks has the mode zero, which removes it from the index.
        let updates: String = raw_listing::parse(&listing)
            .into_iter()
            .map(|entry| entry.new)
            .filter(|version| paths.contains(&version.path))
            .map(|version| format!("{} {}\t{}\0", version.mode, version.blob, version.path))
            .collect();
        git.exchange(&["update-index", "-z", "--index-info"], updates.as_bytes())?;
        self.commit_index(&git, parent)
    }

    /// Makes a folder hold a commit with its submodules. Files that are right already, and files
    /// that git does not track, are left alone, so that the next build can be incremental.
    ///
    /// Returns the paths of the submodules whose commits the user's repository does not have.
    pub fn check_out(&self, folder: &Path, commit: &str) -> Result<Vec<String>, GitError> {
        if !folder.join(".git").exists() {
            self.init_checkout(folder)?;
        }
        let git = Git::isolated(folder);
        git.run(&[
            "checkout",
            "--quiet",
            "--force",
            "--no-recurse-submodules",
            "--detach",
            commit,
        ])?;

        let mut missing = Vec::new();
        for Submodule { path, commit } in submodules(&git)? {
            if self.repository.has(&commit) {
                missing.extend(self.check_out(&folder.join(&path), &commit)?);
            } else {
                missing.push(path);
            }
        }
        Ok(missing)
    }

    /// Commits the index that `git` uses as a child of `parent`. If nothing differs, the result is
    /// `parent` itself.
    pub(crate) fn commit_index(&self, git: &Git, parent: &str) -> Result<String, GitError> {
        let tree = git.run(&["write-tree"])?;
        let mut own = Git::isolated(self.path());
        if own.run(&["rev-parse", &format!("{parent}^{{tree}}")])? == tree {
            return Ok(parent.to_owned());
        }

        for role in ["AUTHOR", "COMMITTER"] {
            own = own
                .variable(format!("GIT_{role}_NAME"), AUTHOR)
                .variable(format!("GIT_{role}_EMAIL"), "")
                .variable(format!("GIT_{role}_DATE"), DATE);
        }
        let message = "Changes in the work tree";
        own.run(&[
            "commit-tree",
            "--no-gpg-sign",
            "-p",
            parent,
            "-m",
            message,
            &tree,
        ])
    }

    /// Returns a runner whose index holds a commit's files.
    fn with_index_of(&self, commit: &str) -> Result<Git, GitError> {
        let index = self.path().join("patched-index");
        let git = Git::isolated(self.path()).variable("GIT_INDEX_FILE", index);
        git.run(&["read-tree", commit])?;
        Ok(git)
    }

    /// Makes a folder a repository of its own that borrows this one's objects. It gets the user's
    /// tags too, because builds ask `git describe` for their version.
    fn init_checkout(&self, folder: &Path) -> Result<(), GitError> {
        self.init(folder, &[])?;
        let git_folder = folder.join(".git");
        borrow_objects(&git_folder, &[self.path().join("objects")])?;
        _ = std::fs::copy(self.path().join("shallow"), git_folder.join("shallow"));

        let list_tags = [
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/tags",
        ];
        let tags = Git::isolated(&self.user).exchange(&list_tags, b"")?;
        std::fs::write(git_folder.join("packed-refs"), tags).map_err(GitError::unwritable(folder))
    }

    /// Creates an empty repository that uses the same hash function as the user's.
    fn init(&self, folder: &Path, flags: &[&str]) -> Result<(), GitError> {
        std::fs::create_dir_all(folder).map_err(GitError::unwritable(folder))?;

        let format = Git::isolated(&self.user).run(&["rev-parse", "--show-object-format"])?;
        let init = [
            "init",
            "--quiet",
            "--template=",
            &format!("--object-format={format}"),
        ];
        Git::isolated(folder)
            .run(&[&init, flags].concat())
            .map(drop)
    }
}

/// Lists the paths of the submodules that are checked out in a work tree.
pub(crate) fn populated_submodules(work_tree: &Path, git: &Git) -> Result<Vec<String>, GitError> {
    let paths = submodules(git)?.into_iter().map(|submodule| submodule.path);
    Ok(paths
        .filter(|path| work_tree.join(path).join(".git").exists())
        .collect())
}

/// Returns where a file of a repository's `.git` really is. A linked work tree keeps it elsewhere.
pub(crate) fn git_path(work_tree: &Path, name: &str) -> Result<PathBuf, GitError> {
    Ok(work_tree.join(Git::isolated(work_tree).run(&["rev-parse", "--git-path", name])?))
}

/// Lists the submodules in an index, whose entries are `MODE HASH STAGE<tab>PATH`.
fn submodules(git: &Git) -> Result<Vec<Submodule>, GitError> {
    let entries = git.list(&["ls-files", "--stage", "-z"])?;
    let submodules = entries.iter().filter_map(|entry| {
        let (fields, path) = entry.strip_prefix(SUBMODULE_MODE)?.split_once('\t')?;
        let commit = fields.split_whitespace().next()?;
        Some(Submodule {
            path: path.to_owned(),
            commit: commit.to_owned(),
        })
    });
    Ok(submodules.collect())
}

/// Lets a repository read the objects in other repositories' object folders.
fn borrow_objects(git_folder: &Path, lenders: &[PathBuf]) -> Result<(), GitError> {
    let list = git_folder.join("objects/info/alternates");
    let lines: String = lenders
        .iter()
        .map(|lender| format!("{}\n", lender.display()))
        .collect();
    std::fs::write(&list, lines).map_err(GitError::unwritable(&list))
}
