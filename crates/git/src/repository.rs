//! Reads revisions and files from a repository, with plumbing commands that change nothing in it.

use std::io::BufRead;
use std::path::{Path, PathBuf};

use crate::text::{Content, read_inside};
use crate::{Git, GitError};

/// A git repository, which is only read.
#[derive(Clone, Debug)]
pub struct Repository {
    root: PathBuf,
    pub(crate) git: Git,
}

/// A commit or tree that a [`Repository`] has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision(String);

/// What a repository has under one name.
pub(crate) enum Object {
    /// It is a file.
    File(Content),
    /// There is no such object, or it is no file.
    Missing,
}

impl Revision {
    /// Returns its full hash.
    pub fn hash(&self) -> &str {
        &self.0
    }
}

impl Repository {
    /// Opens the repository that holds `folder`.
    pub fn open(folder: &Path) -> Result<Self, GitError> {
        if is_another_bare_repository(folder) {
            return Ok(Self::isolated(folder));
        }

        let refusal = |cause| GitError::NotARepository {
            folder: folder.to_owned(),
            cause,
        };
        let root = match Git::at(folder).run(&["rev-parse", "--show-cdup"]) {
            Ok(way_up) => folder.join(way_up),
            Err(GitError::Failed { cause, .. }) => return Err(refusal(cause)),
            Err(other) => return Err(other),
        };

        if is_redirected(folder, &root) {
            let cause = "its core.worktree setting points outside the repository";
            return Err(refusal(cause.to_owned()));
        }
        Ok(Self {
            git: Git::at(&root),
            root,
        })
    }

    /// Opens the repository at exactly this path, whichever one the environment names.
    pub fn isolated(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            git: Git::isolated(root),
        }
    }

    /// Returns the top of its work tree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Looks a revision up by any name that git knows.
    pub fn resolve(&self, name: &str) -> Result<Revision, GitError> {
        // `^main` is no revision, and neither is a blob, although git finds a hash for both.
        let names_a_tree = |hash: &String| {
            !hash.starts_with('^') && self.hash_of(&format!("{hash}^{{tree}}")).is_some()
        };
        let revision = self.hash_of(name).filter(names_a_tree).map(Revision);
        revision.ok_or_else(|| GitError::UnknownRevision {
            folder: self.root.clone(),
            revision: name.to_owned(),
        })
    }

    /// Looks a commit up. A tag gives the commit that it points to.
    pub fn resolve_commit(&self, name: &str) -> Result<Revision, GitError> {
        let revision = self.resolve(name)?;
        self.resolve(&format!("{}^{{commit}}", revision.hash()))
    }

    /// Tells whether it has the object with this hash.
    pub fn has(&self, hash: &str) -> bool {
        self.git.run(&["cat-file", "-e", hash]).is_ok()
    }

    /// Tells whether git tracks this path of the work tree.
    pub fn tracks(&self, path: &str) -> bool {
        self.git
            .run(&["ls-files", "--error-unmatch", "--", path])
            .is_ok()
    }

    /// Tells whether git is told to ignore this path of the work tree.
    pub fn ignores(&self, path: &str) -> bool {
        self.git.run(&["check-ignore", "--", path]).is_ok()
    }

    /// Lists every tracked path of a revision, or of the work tree.
    pub fn paths(&self, revision: Option<&Revision>) -> Result<Vec<String>, GitError> {
        match revision {
            Some(revision) => self
                .git
                .list(&["ls-tree", "-r", "-z", "--name-only", &revision.0]),
            None => self.git.list(&["ls-files", "-z"]),
        }
    }

    /// Reads files of a revision, or of the work tree. Any that is not text gives `None`.
    pub fn read(
        &self,
        revision: Option<&Revision>,
        paths: &[&str],
    ) -> Result<Vec<Option<String>>, GitError> {
        let Some(Revision(hash)) = revision else {
            return Ok(paths
                .iter()
                .map(|path| read_inside(&self.root, path))
                .collect());
        };

        // git takes one name from each line of its input.
        let names = paths
            .iter()
            .map(|path| format!("{hash}:{}", path.replace('\n', " ")));
        Ok(self
            .objects(names)?
            .into_iter()
            .map(Object::into_text)
            .collect())
    }

    /// Lists the files of the work tree that git is told not to look at there. They are marked as
    /// assume-unchanged or skip-worktree.
    pub(crate) fn unwatched(&self) -> Result<Vec<String>, GitError> {
        let entries = self.git.list(&["ls-files", "-v", "-z"])?;
        let paths = entries
            .iter()
            .filter_map(|entry| entry.split_once(' '))
            .filter(|(tag, path)| ["h", "s", "S"].contains(tag) && self.root.join(path).exists());
        Ok(paths.map(|(_, path)| path.to_owned()).collect())
    }

    /// Reads many objects with one run of git, and returns them in the order of their names.
    pub(crate) fn objects(
        &self,
        names: impl Iterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Object>, GitError> {
        let request: String = names.map(|name| format!("{}\n", name.as_ref())).collect();
        let answer = self
            .git
            .exchange(&["cat-file", "--batch"], request.as_bytes())?;

        let mut rest = &answer[..];
        Ok(std::iter::from_fn(|| next_object(&mut rest)).collect())
    }

    fn hash_of(&self, name: &str) -> Option<String> {
        self.git
            .run(&["rev-parse", "--verify", "--quiet", "--end-of-options", name])
            .ok()
    }
}

impl Object {
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::File(content) => content.into_text(),
            Self::Missing => None,
        }
    }
}

/// Takes one object from the answer of `cat-file --batch`. It is either the line `NAME missing`,
/// or the line `HASH TYPE SIZE` followed by that many bytes and a line end.
fn next_object(answer: &mut &[u8]) -> Option<Object> {
    let mut header = String::new();
    answer
        .read_line(&mut header)
        .ok()
        .filter(|length| *length > 0)?;

    let size = header
        .trim_end()
        .rsplit(' ')
        .next()
        .and_then(|size| size.parse::<usize>().ok());
    let Some(content) = size.and_then(|size| Some(&answer.split_off(..=size)?[..size])) else {
        return Some(Object::Missing);
    };

    Some(if header.contains(" blob ") {
        Object::File(Content::of(content))
    } else {
        Object::Missing
    })
}

/// Tells whether `folder` is a bare repository while `GIT_DIR` names another, as in a server's
/// hook. git would read that other one in its place.
fn is_another_bare_repository(folder: &Path) -> bool {
    let Some(named) = std::env::var_os("GIT_DIR") else {
        return false;
    };
    let is_bare = folder.join("HEAD").is_file() && folder.join("objects").is_dir();
    is_bare && Path::new(&named).canonicalize().ok() != folder.canonicalize().ok()
}

/// Tells whether a repository's own settings put its work tree somewhere else than around its
/// `.git`. It could then offer any file of the machine as its source.
fn is_redirected(folder: &Path, root: &Path) -> bool {
    let (Ok(folder), Ok(root)) = (folder.canonicalize(), root.canonicalize()) else {
        return true;
    };

    let is_users_choice = ["GIT_DIR", "GIT_WORK_TREE"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    let nearest = folder
        .ancestors()
        .find(|ancestor| ancestor.join(".git").exists());
    !is_users_choice && root != folder && nearest != Some(&root)
}
