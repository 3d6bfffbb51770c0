//! Reads revisions from a git repository, with plumbing commands that change nothing in it.

use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rayon::prelude::*;

use crate::{DiffError, FileDiff};

/// Larger files are data, and are passed over like binary ones.
const LARGEST_FILE: usize = 64 << 20;

const SUBMODULE: &str = "160000";
/// The first version that takes settings from the environment, by which filters are switched off.
const OLDEST_GIT: (u32, u32) = (2, 31);

/// A hook that runs hotdiff has these set to the user's repository.
pub const LOCATING_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
];

/// A git repository.
#[derive(Clone, Debug)]
pub struct Repository {
    root: PathBuf,
}

/// A commit or tree that a [`Repository`] has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision(String);

/// git, set up to fetch nothing, to run no hook or monitor, and to leave the index as it is.
pub fn git_command() -> Command {
    let mut command = Command::new("git");
    command
        .args([
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.hooksPath=/dev/null",
        ])
        .envs([
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_LAZY_FETCH", "1"),
            // For versions that do not know the variable above.
            ("GIT_ALLOW_PROTOCOL", "none"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("LANGUAGE", "en"),
        ]);
    command
}

/// The version of the git that is installed, if it is new enough.
pub fn git_version() -> Result<String, DiffError> {
    let said = git_command()
        .arg("version")
        .output()
        .map_err(DiffError::NoGit)?
        .stdout;
    let version = String::from_utf8_lossy(&said)
        .split_whitespace()
        .nth(2)
        .unwrap_or("0")
        .to_owned();
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    match numbers.next().zip(numbers.next()) {
        Some(found) if found >= OLDEST_GIT => Ok(version),
        _ => Err(DiffError::OldGit(version)),
    }
}

impl Revision {
    /// Its full hash.
    pub fn hash(&self) -> &str {
        &self.0
    }
}

impl Repository {
    /// The repository that holds `folder`.
    pub fn open(folder: &Path) -> Result<Self, DiffError> {
        let inside = Self {
            root: folder.to_owned(),
        };
        match inside.git(&["rev-parse", "--show-cdup"], b"") {
            Ok(up) => match folder.join(String::from_utf8_lossy(&up).trim()) {
                root if is_elsewhere(folder, &root) => Err(DiffError::NotARepository {
                    folder: folder.to_owned(),
                    cause: "its core.worktree setting points outside the repository".to_owned(),
                }),
                root => Ok(Self { root }),
            },
            Err(DiffError::Git { cause, .. }) => Err(DiffError::NotARepository {
                folder: folder.to_owned(),
                cause,
            }),
            Err(other) => Err(other),
        }
    }

    /// The top of its work tree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Looks a revision up by any name that git knows.
    pub fn resolve(&self, revision: &str) -> Result<Revision, DiffError> {
        let verify = |name: &str| {
            self.git(
                &["rev-parse", "--verify", "--quiet", "--end-of-options", name],
                b"",
            )
            .ok()
        };
        let hash = verify(revision).map(|hash| String::from_utf8_lossy(&hash).trim().to_owned());
        let hash = hash
            .filter(|hash| !hash.starts_with('^') && verify(&format!("{hash}^{{tree}}")).is_some());
        hash.map(Revision)
            .ok_or_else(|| DiffError::UnknownRevision {
                folder: self.root.clone(),
                revision: revision.to_owned(),
            })
    }

    /// The text files that differ between two revisions, or between one and the work tree.
    pub fn diff(
        &self,
        base: &Revision,
        head: Option<&Revision>,
    ) -> Result<Vec<FileDiff>, DiffError> {
        let listing = match head {
            Some(head) => self.git(
                &["diff-tree", "-r", "-z", "-M", "--raw", &base.0, &head.0],
                b"",
            )?,
            None => self.run(
                self.without_filters()?,
                &[
                    "diff-index",
                    "-z",
                    "-M",
                    "--raw",
                    "--ignore-submodules=dirty",
                    &base.0,
                ],
                b"",
            )?,
        };
        let listing = String::from_utf8_lossy(&listing);
        let entries = parse_listing(&listing);
        let wanted = entries
            .iter()
            .flat_map(|entry| [&entry.old, &entry.new])
            .filter(|side| side.mode != SUBMODULE && !is_null(side.blob));
        let mut blobs = self.objects(wanted.map(|side| side.blob))?.into_iter();
        let mut texts = Vec::new();
        for entry in &entries {
            let mut text =
                |side: &Version<'_>, is_work_tree: bool| match (side.mode, is_null(side.blob)) {
                    ("000000", _) => Ok(Some(String::new())),
                    (SUBMODULE, _) => Ok(Some(format!("Subproject commit {}\n", side.blob))),
                    (_, true) => Ok(Self::read_inside(&self.root, side.path)),
                    (_, false) => match blobs.next() {
                        Some(Object::Found(text)) => Ok(text),
                        // In looking for renames, git hashes files that it has not stored.
                        _ if is_work_tree => Ok(Self::read_inside(&self.root, side.path)),
                        _ => Err(DiffError::NotFetched(self.root.clone())),
                    },
                };
            if let (Some(old), Some(new)) =
                (text(&entry.old, false)?, text(&entry.new, head.is_none())?)
            {
                texts.push((entry, old, new));
            }
        }
        // The work tree's listing has every file that was touched, changed or not.
        texts.retain(|(entry, old, new)| {
            entry.old.path != entry.new.path || !old.lines().eq(new.lines())
        });
        let mut files: Vec<_> = texts
            .par_iter()
            .map(|(entry, old, new)| FileDiff::new((entry.old.path, old), (entry.new.path, new)))
            .collect();
        if head.is_none() {
            self.add_unwatched(base, &mut files)?;
        }
        Ok(files)
    }

    /// The files that are in the work tree, though git is told not to look at them there. They are
    /// marked as assume-unchanged or skip-worktree.
    pub fn unwatched(&self) -> Result<Vec<String>, DiffError> {
        let listing = self.git(&["ls-files", "-v", "-z"], b"")?;
        let listing = String::from_utf8_lossy(&listing);
        let entries = listing
            .split('\0')
            .filter_map(|entry| entry.split_once(' '));
        let marked = entries.filter(|(tag, _)| ["h", "s", "S"].contains(tag));
        let present = marked.filter(|(_, path)| self.root.join(path).exists());
        Ok(present.map(|(_, path)| path.to_owned()).collect())
    }

    /// git's own listing has such files as they are in the index, whatever the build saw.
    fn add_unwatched(&self, base: &Revision, files: &mut Vec<FileDiff>) -> Result<(), DiffError> {
        let paths = self.unwatched()?;
        if paths.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = paths.iter().map(String::as_str).collect();
        files.retain(|file| !paths.contains(&file.new.path.as_str()));

        for (path, old) in paths.iter().zip(self.read(Some(base), &paths)?) {
            let old = old.unwrap_or_default();
            let new =
                Self::read_inside(&self.root, path).filter(|new| !old.lines().eq(new.lines()));
            files.extend(new.map(|new| FileDiff::new((path, &old), (path, &new))));
        }
        Ok(())
    }

    /// Every tracked path of a revision, or of the work tree.
    pub fn paths(&self, revision: Option<&Revision>) -> Result<Vec<String>, DiffError> {
        let listing = match revision {
            Some(revision) => {
                self.git(&["ls-tree", "-r", "-z", "--name-only", &revision.0], b"")?
            }
            None => self.git(&["ls-files", "-z"], b"")?,
        };
        Ok(String::from_utf8_lossy(&listing)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }

    /// The paths that git tracks below any folder of a work tree, relative to that folder.
    pub fn tracked_below(folder: &Path) -> Result<Vec<String>, DiffError> {
        Self {
            root: folder.to_owned(),
        }
        .paths(None)
    }

    /// The texts of files in a revision, or in the work tree. `None` for any that is not text.
    pub fn read(
        &self,
        revision: Option<&Revision>,
        paths: &[&str],
    ) -> Result<Vec<Option<String>>, DiffError> {
        match revision {
            Some(revision) => {
                let name = |path: &&str| format!("{}:{}", revision.0, path.replace('\n', " "));
                let text = |object| {
                    if let Object::Found(text) = object {
                        text
                    } else {
                        None
                    }
                };
                Ok(self
                    .objects(paths.iter().map(name))?
                    .into_iter()
                    .map(text)
                    .collect())
            }
            None => Ok(paths
                .iter()
                .map(|path| Self::read_inside(&self.root, path))
                .collect()),
        }
    }

    /// The text of a file below `root`. Neither `..` nor a link leads out of it, or into `.git`.
    pub fn read_inside(root: &Path, path: &str) -> Option<String> {
        let root = root.canonicalize().ok()?;
        let path = root.join(path).canonicalize().ok()?;
        if path
            .strip_prefix(&root)
            .ok()?
            .iter()
            .any(|part| part.eq_ignore_ascii_case(".git"))
        {
            return None;
        }
        path.metadata()
            .ok()
            .filter(|it| it.is_file() && it.len() <= LARGEST_FILE as u64)?;
        as_text(&std::fs::read(path).ok()?)
    }

    fn objects(
        &self,
        names: impl Iterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Object>, DiffError> {
        let request: String = names.map(|name| format!("{}\n", name.as_ref())).collect();
        let answer = self.git(&["cat-file", "--batch"], request.as_bytes())?;
        let (mut rest, mut header, mut texts) = (&answer[..], String::new(), Vec::new());
        while rest.read_line(&mut header).is_ok_and(|length| length > 0) {
            // `HASH TYPE SIZE`, or `NAME missing`.
            let size = header
                .trim_end()
                .rsplit(' ')
                .next()
                .and_then(|size| size.parse::<usize>().ok());
            let content = size.and_then(|size| Some(&rest.split_off(..=size)?[..size]));
            texts.push(content.map_or(Object::Missing, |content| {
                Object::Found(as_text(content).filter(|_| header.contains(" blob ")))
            }));
            header.clear();
        }
        Ok(texts)
    }

    /// git passes a file of the work tree through the repository's filters in order to compare it.
    fn without_filters(&self) -> Result<Command, DiffError> {
        git_version()?;
        let names = self.git(&["config", "-z", "--name-only", "--list"], b"")?;
        // A name that cannot be spelled cannot be switched off.
        let names = String::from_utf8(names).map_err(|_| DiffError::Git {
            command: "config".to_owned(),
            cause: "a setting's name is not UTF-8".to_owned(),
        })?;
        let filters: Vec<_> = names
            .split('\0')
            .filter(|it| it.starts_with("filter."))
            .collect();
        let mut command = git_command();
        // Callers may have passed settings this way too, such as safe.directory.
        let given = std::env::var("GIT_CONFIG_COUNT")
            .ok()
            .and_then(|it| it.parse().ok());
        let given = given.unwrap_or(0);
        for (name, at) in filters.iter().zip(given..) {
            command.env(format!("GIT_CONFIG_KEY_{at}"), name);
            command.env(format!("GIT_CONFIG_VALUE_{at}"), "");
        }
        command.env("GIT_CONFIG_COUNT", (given + filters.len()).to_string());
        Ok(command)
    }

    pub(crate) fn git(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, DiffError> {
        self.run(git_command(), arguments, input)
    }

    fn run(
        &self,
        mut git: Command,
        arguments: &[&str],
        input: &[u8],
    ) -> Result<Vec<u8>, DiffError> {
        if is_another_bare_repository(&self.root) {
            LOCATING_VARIABLES
                .iter()
                .for_each(|name| _ = git.env_remove(name));
        }
        let mut child = git
            .arg("-C")
            .arg(&self.root)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(DiffError::NoGit)?;
        let stdin = child.stdin.take();
        // git answers while it reads, so the two must not wait for each other.
        let output = std::thread::scope(|scope| {
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output().map_err(DiffError::NoGit)
        })?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            if said.contains("promisor remote") || said.contains("lazy fetching") {
                return Err(DiffError::NotFetched(self.root.clone()));
            }
            let cause = said
                .lines()
                .next()
                .unwrap_or("no message")
                .trim_start_matches("fatal: ")
                .to_owned();
            return Err(DiffError::Git {
                command: arguments[0].to_owned(),
                cause,
            });
        }
        Ok(output.stdout)
    }
}

/// Than the one that the environment names, which git would read in its place.
fn is_another_bare_repository(folder: &Path) -> bool {
    let is_other = |named| Path::new(&named).canonicalize().ok() != folder.canonicalize().ok();
    std::env::var_os("GIT_DIR").is_some_and(is_other)
        && folder.join("HEAD").is_file()
        && folder.join("objects").is_dir()
}

/// A repository's own settings can put its work tree anywhere, and so offer any file as its source.
fn is_elsewhere(folder: &Path, root: &Path) -> bool {
    let (Ok(folder), Ok(root)) = (folder.canonicalize(), root.canonicalize()) else {
        return true;
    };
    let is_given = ["GIT_DIR", "GIT_WORK_TREE"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    let nearest = folder.ancestors().find(|it| it.join(".git").exists());
    !is_given && root != folder && nearest != Some(&root)
}

enum Object {
    /// With its text, if it is a text file.
    Found(Option<String>),
    Missing,
}

struct Entry<'a> {
    old: Version<'a>,
    new: Version<'a>,
}

struct Version<'a> {
    mode: &'a str,
    blob: &'a str,
    path: &'a str,
}

/// `:OLD_MODE NEW_MODE OLD_BLOB NEW_BLOB STATUS`, then one path, or two for a rename.
fn parse_listing(listing: &str) -> Vec<Entry<'_>> {
    let mut fields = listing.split('\0');
    std::iter::from_fn(|| {
        let header: Vec<_> = fields.next()?.strip_prefix(':')?.split(' ').collect();
        let [old_mode, new_mode, old_blob, new_blob, status] = header[..] else {
            return None;
        };
        let old_path = fields.next()?;
        let new_path = if status.starts_with(['R', 'C']) {
            fields.next()?
        } else {
            old_path
        };
        Some(Entry {
            old: Version {
                mode: old_mode,
                blob: old_blob,
                path: old_path,
            },
            new: Version {
                mode: new_mode,
                blob: new_blob,
                path: new_path,
            },
        })
    })
    .collect()
}

fn is_null(blob: &str) -> bool {
    blob.bytes().all(|digit| digit == b'0')
}

fn as_text(bytes: &[u8]) -> Option<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &bytes
                .as_chunks()
                .0
                .iter()
                .map(|pair| unit(*pair))
                .collect::<Vec<_>>(),
        )
    };
    match bytes {
        _ if bytes.len() > LARGEST_FILE => None,
        [0xff, 0xfe, ..] => Some(utf16(u16::from_le_bytes)),
        [0xfe, 0xff, ..] => Some(utf16(u16::from_be_bytes)),
        _ => (!bytes[..bytes.len().min(8000)].contains(&0))
            .then(|| String::from_utf8_lossy(bytes).into_owned()),
    }
}
