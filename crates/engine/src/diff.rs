//! Gets the changes, and the rest of the source, from git or from a patch and a folder.

use std::path::{Path, PathBuf};

use hotdiff_change::{ChangeSet, Repository, Revision, parse_patch};
use hotdiff_profile::{decode_text, read_at_most};
use hotdiff_rank::Sources;
use hotdiff_schema::InputRecord;

use crate::{Diff, DiffSource, Error, audit};

/// A folder that is no repository could be a whole home folder, so its listing is bounded.
const MOST_LISTED_ENTRIES: usize = 20_000;
/// Parsing a patch takes many times its size in memory.
pub(crate) const LARGEST_PATCH: u64 = 256 << 20;

/// The source of the after side.
pub(crate) struct SourceTree {
    pub root: PathBuf,
    /// With the revisions of the diff, if it is from git.
    pub git: Option<(Repository, Revision, Option<Revision>)>,
    paths: Vec<String>,
}

pub(crate) struct Opened {
    pub changes: ChangeSet,
    pub tree: SourceTree,
    pub record: InputRecord,
}

pub(crate) fn open(diff: &Diff) -> Result<Opened, Error> {
    if !diff.folder.is_dir() {
        return Err(Error::NoSourceFolder(diff.folder.clone()));
    }
    match &diff.source {
        DiffSource::Revisions { base, head } => {
            let repository = Repository::open(&diff.folder)?;
            let (base, head) = (
                repository.resolve(base)?,
                head.as_deref()
                    .map(|head| repository.resolve(head))
                    .transpose()?,
            );
            let changes = ChangeSet::new(repository.diff(&base, head.as_ref())?);
            let paths = repository.paths(head.as_ref())?;
            let range = format!(
                "{}..{}",
                base.hash(),
                head.as_ref().map_or("", Revision::hash)
            );
            let record = InputRecord::new("diff", range, audit::sha256_of_changed(&changes.files));
            let root = repository.root().to_owned();
            let tree = SourceTree {
                root,
                paths,
                git: Some((repository, base, head)),
            };
            Ok(Opened {
                changes,
                tree,
                record,
            })
        }
        DiffSource::Patch(path) => {
            let bytes = read_at_most(path, LARGEST_PATCH)
                .map_err(|cause| Error::PatchFile {
                    path: path.clone(),
                    cause,
                })?
                .ok_or_else(|| Error::PatchTooLarge(path.clone()))?;
            let text = decode_text(&bytes);
            let record =
                InputRecord::new("diff", path.display().to_string(), audit::sha256(&bytes));
            let parse = |root: &Path| {
                parse_patch(&text, |file| Repository::read_inside(root, file)).map_err(|cause| {
                    Error::Patch {
                        path: path.clone(),
                        cause,
                    }
                })
            };
            let has_source = |files: &[hotdiff_change::FileDiff]| {
                files.iter().any(|file| {
                    file.new.is_whole && !file.old.lines.is_empty() && !file.new.lines.is_empty()
                })
            };
            // git's paths start at the top of the repository, wherever it is run.
            let top = Repository::open(&diff.folder)
                .ok()
                .map(|repository| repository.root().to_owned());
            for root in [Some(diff.folder.clone()), top].into_iter().flatten() {
                let files = parse(&root)?;
                if has_source(&files) {
                    let tree = SourceTree::in_folder(root);
                    return Ok(Opened {
                        changes: ChangeSet::new(files),
                        tree,
                        record,
                    });
                }
            }
            let tree = SourceTree {
                root: diff.folder.clone(),
                git: None,
                paths: Vec::new(),
            };
            Ok(Opened {
                changes: ChangeSet::new(parse(&diff.folder)?),
                tree,
                record,
            })
        }
    }
}

impl SourceTree {
    /// The files that git tracks below `root`, or else those that lie there.
    pub fn in_folder(root: PathBuf) -> Self {
        let tracked = Repository::tracked_below(&root)
            .ok()
            .filter(|paths| !paths.is_empty());
        Self {
            paths: tracked.unwrap_or_else(|| list(&root)),
            root,
            git: None,
        }
    }
}

fn list(root: &Path) -> Vec<String> {
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules" || name == "target")
    };
    let entries = walkdir::WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_source)
        .flatten()
        .take(MOST_LISTED_ENTRIES);
    let relative = |entry: walkdir::DirEntry| {
        Some(
            entry
                .path()
                .strip_prefix(root)
                .ok()?
                .to_str()?
                .replace('\\', "/"),
        )
    };
    entries
        .filter(|entry| entry.file_type().is_file())
        .filter_map(relative)
        .collect()
}

impl Sources for SourceTree {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, paths: &[&str]) -> Vec<Option<String>> {
        match &self.git {
            Some((repository, _, head)) => {
                repository.read(head.as_ref(), paths).unwrap_or_default()
            }
            None => paths
                .iter()
                .map(|path| Repository::read_inside(&self.root, path))
                .collect(),
        }
    }
}
