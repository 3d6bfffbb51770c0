//! Finds the text files that differ between two revisions, or between one and the work tree.

use crate::raw_listing::{self, ABSENT_MODE, SUBMODULE_MODE, Version};
use crate::repository::Object;
use crate::{Git, GitError, Repository, Revision, read_inside};

/// Both versions of a text file. One that was added or deleted is empty on the other side.
#[derive(Debug)]
pub struct ChangedFile {
    /// Its path on the before side.
    pub old_path: String,
    /// Its text on the before side.
    pub old_text: String,
    /// Its path on the after side.
    pub new_path: String,
    /// Its text on the after side.
    pub new_text: String,
}

impl ChangedFile {
    /// Tells whether more than its line ends differ.
    fn differs(&self) -> bool {
        self.old_path != self.new_path || !self.old_text.lines().eq(self.new_text.lines())
    }
}

impl Repository {
    /// Returns the text files that differ from `base` in `head`, or else in the work tree.
    pub fn diff(
        &self,
        base: &Revision,
        head: Option<&Revision>,
    ) -> Result<Vec<ChangedFile>, GitError> {
        let listing = self.raw_listing(base, head)?;
        let entries = raw_listing::parse(&listing);

        let versions = entries.iter().flat_map(|entry| [&entry.old, &entry.new]);
        let stored = versions
            .filter(|version| version.has_blob())
            .map(|version| version.blob);
        let mut blobs = self.objects(stored)?.into_iter();

        let mut files = Vec::new();
        for entry in &entries {
            let old_text = self.text_of(&entry.old, &mut blobs, false)?;
            let new_text = self.text_of(&entry.new, &mut blobs, head.is_none())?;
            if let (Some(old_text), Some(new_text)) = (old_text, new_text) {
                files.push(ChangedFile {
                    old_path: entry.old.path.to_owned(),
                    old_text,
                    new_path: entry.new.path.to_owned(),
                    new_text,
                });
            }
        }
        if head.is_none() {
            self.add_unwatched(base, &mut files)?;
        }

        // The work tree's listing has every file that was touched, whether it changed or not.
        files.retain(ChangedFile::differs);
        Ok(files)
    }

    /// Lists every path that differs between two commits, binary files included.
    pub fn changed_paths(&self, from: &str, to: &str) -> Result<Vec<String>, GitError> {
        self.git
            .list(&["diff-tree", "-r", "-z", "--name-only", from, to])
    }

    fn raw_listing(&self, base: &Revision, head: Option<&Revision>) -> Result<String, GitError> {
        let base = base.hash();
        match head {
            Some(head) => {
                self.git
                    .run(&["diff-tree", "-r", "-z", "-M", "--raw", base, head.hash()])
            }
            None => {
                let command = [
                    "diff-index",
                    "-z",
                    "-M",
                    "--raw",
                    "--ignore-submodules=dirty",
                    base,
                ];
                self.without_filters()?.run(&command)
            }
        }
    }

    /// Returns the text of one version of a file. If it has a blob, that is the next of `blobs`.
    fn text_of(
        &self,
        version: &Version<'_>,
        blobs: &mut impl Iterator<Item = Object>,
        is_in_work_tree: bool,
    ) -> Result<Option<String>, GitError> {
        match version.mode {
            ABSENT_MODE => return Ok(Some(String::new())),
            SUBMODULE_MODE => return Ok(Some(format!("Subproject commit {}\n", version.blob))),
            _ if !version.has_blob() => return Ok(read_inside(self.root(), version.path)),
            _ => {}
        }

        match blobs.next().unwrap_or(Object::Missing) {
            // While it looks for renames, git hashes files that it has not stored.
            Object::Missing if is_in_work_tree => Ok(read_inside(self.root(), version.path)),
            Object::Missing => Err(GitError::NotFetched(self.root().to_owned())),
            found => Ok(found.into_text()),
        }
    }

    /// Compares the files that git is told not to watch. Its own listing has them as they are in
    /// the index, although a build sees them as they are on the disk.
    fn add_unwatched(&self, base: &Revision, files: &mut Vec<ChangedFile>) -> Result<(), GitError> {
        let paths = self.unwatched()?;
        if paths.is_empty() {
            return Ok(());
        }
        files.retain(|file| !paths.contains(&file.new_path));

        let names: Vec<_> = paths.iter().map(String::as_str).collect();
        for (path, old_text) in paths.iter().zip(self.read(Some(base), &names)?) {
            if let Some(new_text) = read_inside(self.root(), path) {
                files.push(ChangedFile {
                    old_path: path.clone(),
                    old_text: old_text.unwrap_or_default(),
                    new_path: path.clone(),
                    new_text,
                });
            }
        }
        Ok(())
    }

    /// Returns a runner with the repository's filters switched off. They are programs of its own
    /// choice, and git would run them to compare a file of the work tree.
    fn without_filters(&self) -> Result<Git, GitError> {
        crate::version()?;
        let names = self
            .git
            .exchange(&["config", "-z", "--name-only", "--list"], b"")?;
        // A setting whose name cannot be spelled cannot be switched off.
        let names = String::from_utf8(names).map_err(|_| GitError::Failed {
            command: "config".to_owned(),
            cause: "a setting's name is not UTF-8".to_owned(),
        })?;

        // The caller may have passed settings in the same way, such as safe.directory.
        let given = std::env::var("GIT_CONFIG_COUNT")
            .ok()
            .and_then(|count| count.parse().ok());
        let mut count: usize = given.unwrap_or(0);
        let mut git = self.git.clone();
        for name in names.split('\0').filter(|name| name.starts_with("filter.")) {
            git = git
                .variable(format!("GIT_CONFIG_KEY_{count}"), name)
                .variable(format!("GIT_CONFIG_VALUE_{count}"), "");
            count += 1;
        }
        Ok(git.variable("GIT_CONFIG_COUNT", count.to_string()))
    }
}
