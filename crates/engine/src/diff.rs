//! Gets a diff's changes, and the rest of the source, from git or from a patch and a folder.

use std::path::{Path, PathBuf};

use hotdiff_change::{Change, ChangeSet, FileDiff, parse_patch};
use hotdiff_git::{Git, Opaque, Range, Repository, Revision, read_inside};
use hotdiff_profile::{decode_text, read_at_most};
use hotdiff_rank::Sources;
use hotdiff_schema::{InputRecord, Pair, Warning};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::{Diff, DiffSource, Error, provenance};

/// A folder that is no repository could be a whole home folder, so its listing is bounded.
const MOST_LISTED_ENTRIES: usize = 20_000;
/// Parsing a patch takes many times its size in memory.
pub(crate) const LARGEST_PATCH: u64 = 256 << 20;

/// A diff that has been read and taken apart.
pub(crate) struct OpenDiff {
    pub changes: ChangeSet,
    pub sources: SourceTree,
    /// For each file of `changes`, what differs in it if that is not text. A patch has none such.
    opaque: Vec<Option<Opaque>>,
    /// The diff as the user can name it in a command, with full hashes in place of branch names.
    pub for_user: Diff,
    /// What a report's provenance says about it. An empty stand-in for a diff has no record.
    pub record: Option<InputRecord>,
}

/// The source of the after side.
pub(crate) struct SourceTree {
    root: PathBuf,
    paths: Vec<String>,
    /// The repository and the range of the diff, if it is from git.
    pub git: Option<(Repository, Range)>,
}

impl OpenDiff {
    /// Reads a diff, and finds its changes.
    pub fn open(diff: &Diff) -> Result<Self, Error> {
        if !diff.folder.is_dir() {
            return Err(Error::NoSourceFolder(diff.folder.clone()));
        }
        match &diff.source {
            DiffSource::Revisions { base, head } => {
                Self::from_git(Repository::open(&diff.folder)?, base, head.as_deref())
            }
            DiffSource::Scratch {
                repository,
                commits,
            } => Self::from_scratch(repository, commits, &diff.folder),
            DiffSource::Patch(path) => Self::from_patch(path, &diff.folder),
        }
    }

    /// Stands in for a diff where there is none, and only the source in a folder is needed.
    pub fn empty(folder: &Path) -> Self {
        let source = DiffSource::Revisions {
            base: "HEAD".to_owned(),
            head: None,
        };
        Self {
            changes: ChangeSet::default(),
            sources: SourceTree::in_folder(folder),
            for_user: Diff {
                folder: folder.to_owned(),
                source,
            },
            opaque: Vec::new(),
            record: None,
        }
    }

    /// Finds the change with this id.
    pub fn change(&self, id: &str) -> Result<&Change, Error> {
        let found = self.changes.changes.iter().find(|change| change.id == id);
        found.ok_or_else(|| Error::NoSuchChange(id.to_owned()))
    }

    /// Returns the patch that undoes these changes on the after side, for `git apply`.
    pub fn revert_patch(&self, changes: &[&Change]) -> Result<String, Error> {
        let mut of_text = Vec::new();
        let mut of_modes = String::new();
        let mut restored_paths = Vec::new();
        for change in changes {
            let position = change.parts[0].new.file;
            let file = &self.changes.files[position];
            match self.opaque.get(position).copied().flatten() {
                None => of_text.push(*change),
                Some(Opaque::Content) => restored_paths.extend([&*file.old.path, &*file.new.path]),
                Some(Opaque::Mode { is_executable }) => {
                    of_modes += &self.changes.mode_patch(position, !is_executable);
                }
            }
        }

        // The parts with git's own headers come last, or those would claim the plain ones.
        let mut patch = self.changes.revert_patch(&of_text) + &of_modes;
        if let Some((repository, range)) = &self.sources.git
            && !restored_paths.is_empty()
        {
            patch += &repository.patch_to_restore(range, &restored_paths)?;
        }
        Ok(patch)
    }

    /// Lists the signs that this is not the diff that the user meant, or not all of it.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if self.is_backwards() {
            warnings.push(Warning::BackwardsRange);
        }
        if self.changes.changes.is_empty() {
            warnings.push(Warning::EmptyDiff);
        } else if self.changes.files.iter().any(|file| !file.new.is_whole) {
            warnings.push(Warning::PartialSource);
        }
        warnings
    }

    /// Compares two revisions of a repository, or one with its work tree.
    pub fn from_git(repository: Repository, base: &str, head: Option<&str>) -> Result<Self, Error> {
        let base = repository.resolve(base)?;
        let head = head.map(|head| repository.resolve(head)).transpose()?;
        let changed = repository.diff(&base, head.as_ref())?;
        let files = changed.par_iter().map(|file| {
            let (old, new) = (
                (&*file.old_path, &*file.old_text),
                (&*file.new_path, &*file.new_text),
            );
            if file.opaque.is_some() {
                FileDiff::described(old, new)
            } else {
                FileDiff::new(old, new)
            }
        });
        let changes = ChangeSet::new(files.collect());

        let name = format!(
            "{}..{}",
            base.hash(),
            head.as_ref().map_or("", Revision::hash)
        );
        let source = DiffSource::Revisions {
            base: base.hash().to_owned(),
            head: head.as_ref().map(|head| head.hash().to_owned()),
        };
        Ok(Self {
            record: Some(InputRecord::new(
                "diff",
                name,
                provenance::sha256_of_changed(&changes.files),
            )),
            changes,
            opaque: changed.iter().map(|file| file.opaque).collect(),
            for_user: Diff {
                folder: repository.root().to_owned(),
                source,
            },
            sources: SourceTree {
                root: repository.root().to_owned(),
                paths: repository.paths(head.as_ref())?,
                git: Some((repository, Range { base, head })),
            },
        })
    }

    /// Compares two commits of a scratch repository. If the repository of the `user` lacks the
    /// second, that is a snapshot, which the user knows as the work tree.
    fn from_scratch(scratch: &Path, commits: &Pair<String>, user: &Path) -> Result<Self, Error> {
        let diff = Self::from_git(
            Repository::isolated(scratch),
            &commits.before,
            Some(&commits.after),
        )?;

        let head = Some(commits.after.clone()).filter(|head| Repository::isolated(user).has(head));
        let source = DiffSource::Revisions {
            base: commits.before.clone(),
            head,
        };
        Ok(Self {
            for_user: Diff {
                folder: user.to_owned(),
                source,
            },
            ..diff
        })
    }

    /// Reads a patch, and completes its files from the source in `folder` if that is there.
    fn from_patch(path: &Path, folder: &Path) -> Result<Self, Error> {
        let bytes = read_at_most(path, LARGEST_PATCH)
            .map_err(|cause| Error::PatchFile {
                path: path.to_owned(),
                cause,
            })?
            .ok_or_else(|| Error::PatchTooLarge(path.to_owned()))?;
        let (files, sources) =
            parse_with_source(&decode_text(&bytes), folder).map_err(|cause| Error::Patch {
                path: path.to_owned(),
                cause,
            })?;

        let name = path.display().to_string();
        Ok(Self {
            changes: ChangeSet::new(files),
            opaque: Vec::new(),
            for_user: Diff {
                folder: sources.root.clone(),
                source: DiffSource::Patch(path.to_owned()),
            },
            sources,
            record: Some(InputRecord::new("diff", name, provenance::sha256(&bytes))),
        })
    }
}

impl SourceTree {
    /// Takes the files that git tracks below `root`, or else those that lie there.
    fn in_folder(root: &Path) -> Self {
        let tracked = Git::at(root).list(&["ls-files", "-z"]).unwrap_or_default();
        let paths = if tracked.is_empty() {
            files_below(root)
        } else {
            tracked
        };
        Self {
            root: root.to_owned(),
            paths,
            git: None,
        }
    }
}

impl Sources for SourceTree {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, paths: &[&str]) -> Vec<Option<String>> {
        match &self.git {
            Some((repository, range)) => repository
                .read(range.head.as_ref(), paths)
                .unwrap_or_default(),
            None => paths
                .iter()
                .map(|path| read_inside(&self.root, path))
                .collect(),
        }
    }
}

/// Parses a patch against the source in `folder`. If its files are not there, it tries the top of
/// that folder's repository, since git's paths start there wherever it was run.
fn parse_with_source(
    patch: &str,
    folder: &Path,
) -> Result<(Vec<FileDiff>, SourceTree), hotdiff_change::BadPatch> {
    let files = parse_patch(patch, |path| read_inside(folder, path))?;
    if files.iter().any(was_found) {
        return Ok((files, SourceTree::in_folder(folder)));
    }

    if let Ok(repository) = Repository::open(folder) {
        let from_top = parse_patch(patch, |path| read_inside(repository.root(), path))?;
        if from_top.iter().any(was_found) {
            return Ok((from_top, SourceTree::in_folder(repository.root())));
        }
    }
    Ok((
        files,
        SourceTree {
            root: folder.to_owned(),
            paths: Vec::new(),
            git: None,
        },
    ))
}

/// Tells whether a patch's file was found on the disk. One that the patch adds or deletes is whole
/// without that, and so shows nothing.
fn was_found(file: &FileDiff) -> bool {
    file.new.is_whole && !file.old.lines.is_empty() && !file.new.lines.is_empty()
}

/// Lists the files below a folder by their paths from there, with forward slashes.
fn files_below(root: &Path) -> Vec<String> {
    let entries = WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(may_be_source);
    let files = entries
        .flatten()
        .take(MOST_LISTED_ENTRIES)
        .filter(|entry| entry.file_type().is_file());
    files
        .filter_map(|file| {
            Some(
                file.path()
                    .strip_prefix(root)
                    .ok()?
                    .to_str()?
                    .replace('\\', "/"),
            )
        })
        .collect()
}

/// Tells whether an entry is neither hidden nor a folder of dependencies or of build output.
fn may_be_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules" || name == "target")
}
