//! Finds the files that differ between two revisions, or between one and the work tree.

use crate::raw_listing::{self, ABSENT_MODE, Entry, LINK_MODE, SUBMODULE_MODE, Version};
use crate::repository::Object;
use crate::text::Content;
use crate::{Git, GitError, Range, Repository, Revision, read_inside};

/// Both versions of a file. One that was added or deleted is empty on the other side.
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
    /// If this is set, what differs is not text, and each text is one line that describes it.
    pub opaque: Option<Opaque>,
}

/// A difference between two versions of a file that has no lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opaque {
    /// The file is binary, a link or a submodule.
    Content,
    /// The file became executable, or stopped being so.
    Mode {
        /// Whether it is executable on the after side.
        is_executable: bool,
    },
}

impl ChangedFile {
    /// Pairs two versions of a file's content. If either is not text, both are only described.
    fn of_content(entry: &Entry<'_>, old: Content, new: Content) -> Self {
        match (old, new) {
            (Content::Text(old), Content::Text(new)) => Self::new(entry, old, new, None),
            (old, new) => Self::new(
                entry,
                old.described(),
                new.described(),
                Some(Opaque::Content),
            ),
        }
    }

    /// Describes a file that became executable, or stopped being so.
    fn of_mode(entry: &Entry<'_>) -> Option<Self> {
        let [old, new] = [&entry.old, &entry.new].map(|version| format!("mode {}\n", version.mode));
        let differs = entry.old.is_regular() && entry.new.is_regular() && old != new;
        let is_executable = entry.new.mode.ends_with("755");
        differs.then(|| Self::new(entry, old, new, Some(Opaque::Mode { is_executable })))
    }

    fn new(entry: &Entry<'_>, old_text: String, new_text: String, opaque: Option<Opaque>) -> Self {
        let [old_path, new_path] = [entry.old.path, entry.new.path].map(str::to_owned);
        Self {
            old_path,
            old_text,
            new_path,
            new_text,
            opaque,
        }
    }

    /// Tells whether more than its line ends differ.
    fn differs(&self) -> bool {
        self.old_path != self.new_path || !self.old_text.lines().eq(self.new_text.lines())
    }
}

impl Repository {
    /// Returns the files that differ from `base` in `head`, or else in the work tree. A file whose
    /// mode and content both differ is listed twice.
    pub fn diff(
        &self,
        base: &Revision,
        head: Option<&Revision>,
    ) -> Result<Vec<ChangedFile>, GitError> {
        let listing = self.compare(base, head, &["-z", "-M", "--raw"], &[])?;
        let entries = raw_listing::parse(&listing);

        let versions = entries.iter().flat_map(|entry| [&entry.old, &entry.new]);
        let stored = versions
            .filter(|version| version.has_blob())
            .map(|version| version.blob);
        let mut blobs = self.objects(stored)?.into_iter();

        let mut files = Vec::new();
        for entry in &entries {
            files.extend(ChangedFile::of_mode(entry));
            let old = self.content_of(&entry.old, &mut blobs, false)?;
            let new = self.content_of(&entry.new, &mut blobs, head.is_none())?;
            if let (Some(old), Some(new)) = (old, new) {
                files.push(ChangedFile::of_content(entry, old, new));
            }
        }
        if head.is_none() {
            self.add_unwatched(base, &mut files)?;
        }

        // The work tree's listing has every file that was touched, whether it changed or not.
        files.retain(ChangedFile::differs);
        Ok(files)
    }

    /// Returns git's own patch that takes these paths from a range's head back to its base. Unlike
    /// a patch of lines, it can hold binary files, links and submodules.
    pub fn patch_to_restore(&self, range: &Range, paths: &[&str]) -> Result<String, GitError> {
        let flags = ["-p", "-R", "--binary", "--no-textconv", "--no-ext-diff"];
        self.compare(&range.base, range.head.as_ref(), &flags, paths)
    }

    /// Lists every path that differs between two commits, binary files included.
    pub fn changed_paths(&self, from: &str, to: &str) -> Result<Vec<String>, GitError> {
        self.git
            .list(&["diff-tree", "-r", "-z", "--name-only", from, to])
    }

    /// Has git compare `base` with `head`, or else with the work tree. Only these `paths` are
    /// compared, if there are any.
    fn compare(
        &self,
        base: &Revision,
        head: Option<&Revision>,
        flags: &[&str],
        paths: &[&str],
    ) -> Result<String, GitError> {
        let (git, command, revisions) = match head {
            Some(head) => (
                self.git.clone(),
                ["diff-tree", "-r"],
                vec![base.hash(), head.hash()],
            ),
            None => (
                self.without_filters()?,
                ["diff-index", "--ignore-submodules=dirty"],
                vec![base.hash()],
            ),
        };

        let git = git.variable("GIT_LITERAL_PATHSPECS", "1");
        let output = git.exchange(&[&command, flags, &revisions, &["--"], paths].concat(), b"")?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    /// Returns what one version of a file holds, or `None` if a file of the work tree cannot be
    /// read. If the version has a blob, that is the next of `blobs`.
    fn content_of(
        &self,
        version: &Version<'_>,
        blobs: &mut impl Iterator<Item = Object>,
        is_in_work_tree: bool,
    ) -> Result<Option<Content>, GitError> {
        let stored = if version.has_blob() {
            blobs.next()
        } else {
            None
        };
        Ok(match (version.mode, stored) {
            (ABSENT_MODE, _) => Some(Content::Text(String::new())),
            (SUBMODULE_MODE, _) => Some(Content::Other(format!("submodule at {}", version.blob))),
            (LINK_MODE, Some(Object::File(Content::Text(target)))) => Some(Content::link(&target)),
            (_, Some(Object::File(content))) => Some(content),
            // While it looks for renames, git also hashes files that it has not stored.
            _ if is_in_work_tree => Content::on_disk(self.root(), version.path),
            _ => return Err(GitError::NotFetched(self.root().to_owned())),
        })
    }

    /// Compares the files that git is told not to watch. Its own listing has them as they are in
    /// the index, although a build sees them as they are on the disk.
    fn add_unwatched(&self, base: &Revision, files: &mut Vec<ChangedFile>) -> Result<(), GitError> {
        let paths = self.unwatched()?;
        if paths.is_empty() {
            return Ok(());
        }
        files.retain(|file| file.opaque.is_some() || !paths.contains(&file.new_path));

        let names: Vec<_> = paths.iter().map(String::as_str).collect();
        for (path, old_text) in paths.iter().zip(self.read(Some(base), &names)?) {
            if let Some(new_text) = read_inside(self.root(), path) {
                files.push(ChangedFile {
                    old_path: path.clone(),
                    old_text: old_text.unwrap_or_default(),
                    new_path: path.clone(),
                    new_text,
                    opaque: None,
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
