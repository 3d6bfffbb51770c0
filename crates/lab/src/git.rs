//! Every build is of a commit in a private repository, which borrows the user's objects and adds
//! its own. `git worktree` would write to the user's repository.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use hotdiff_change::{LOCATING_VARIABLES, Repository};

use crate::Error;

/// The author of the commits that hotdiff makes.
pub(crate) const AUTHOR: &str = "(not committed)";

/// The user's own settings must not keep a file from being copied as it is.
const SETTINGS: [&str; 4] = [
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.ignoreStat=false",
    "safe.bareRepository=all",
];

/// The private repository, which is bare.
pub(crate) struct Pool {
    pub path: PathBuf,
    user: PathBuf,
}

/// git in one folder, with further environment variables.
#[derive(Clone, Copy)]
pub(crate) struct Git<'a>(pub &'a Path, pub &'a [(&'a str, &'a OsStr)]);

impl Pool {
    /// `earlier` is another pool, whose commits this one can use too.
    pub fn create(path: PathBuf, user: &Path, earlier: Option<&Path>) -> Result<Self, Error> {
        let pool = Self {
            path,
            user: user.to_owned(),
        };
        pool.init(&pool.path, &["--bare"])?;
        let mut lenders = Vec::from_iter(earlier.map(|earlier| earlier.join("objects")));
        let mut repositories = vec![user.to_owned()];
        while let Some(repository) = repositories.pop() {
            lenders.push(git_path(&repository, "objects")?);
            repositories.extend(
                populated(Git(&repository, &[]))?
                    .iter()
                    .map(|path| repository.join(path)),
            );
        }
        lend(&pool.path, &lenders)?;
        _ = std::fs::copy(git_path(user, "shallow")?, pool.path.join("shallow"));
        Ok(pool)
    }

    pub fn git(&self) -> Git<'_> {
        Git(&self.path, &[])
    }

    /// A commit of a work tree as it is, with its new files and its submodules. Its date is fixed,
    /// so that the same files give the same commit.
    pub fn snapshot(&self, repository: &Path) -> Result<String, Error> {
        let index = tempfile::tempdir_in(&self.path).map_err(Error::io(&self.path))?;
        let (index, objects) = (index.path().join("index"), self.path.join("objects"));
        let own_index = git_path(repository, "index")?;
        // git compares each file's time with the index's to tell whether it can trust its entry.
        if let Ok(written) = own_index.metadata().and_then(|it| it.modified()) {
            let copy = std::fs::copy(&own_index, &index)
                .and_then(|_| std::fs::File::open(&index)?.set_modified(written));
            copy.map_err(Error::io(&index))?;
        }
        let variables = [
            ("GIT_INDEX_FILE", index.as_os_str()),
            ("GIT_OBJECT_DIRECTORY", objects.as_os_str()),
        ];
        let git = Git(repository, &variables);
        let unwatched: String = Repository::open(repository)?
            .unwatched()?
            .iter()
            .map(|it| format!("{it}\0"))
            .collect();
        for unmark in ["--no-assume-unchanged", "--no-skip-worktree"] {
            git.feed(&["update-index", "-z", unmark, "--stdin"], &unwatched)?;
        }
        let submodules = populated(git)?;
        // Repositories that git does not know of are listed as folders. hotdiff's own may lie here too.
        let others = git.run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let sessions = self
            .path
            .ancestors()
            .nth(2)
            .and_then(|it| it.strip_prefix(repository).ok()?.to_str());
        let foreign = others.split('\0').filter(|path| path.ends_with('/'));
        let sessions = sessions.filter(|own| {
            !own.is_empty()
                && others
                    .split('\0')
                    .any(|path| Path::new(path).starts_with(own))
        });
        let excluded: Vec<_> = foreign
            .chain(sessions)
            .map(|path| format!(":(exclude,literal){path}"))
            .collect();
        let large_files = format!("lfs.storage={}", self.path.join("lfs").display());
        let add = ["-c", &large_files, "add", "--all", "--", "."];
        git.run(
            &add.into_iter()
                .chain(excluded.iter().map(String::as_str))
                .collect::<Vec<_>>(),
        )?;
        for path in submodules {
            let entry = format!("160000,{},{path}", self.snapshot(&repository.join(&path))?);
            git.run(&["update-index", "--add", "--cacheinfo", &entry])?;
        }
        self.commit(
            &git.run(&["write-tree"])?,
            &git.run(&["rev-parse", "HEAD"])?,
        )
    }

    /// A child of `parent`, with a patch applied. `None` if it does not apply.
    pub fn patched(&self, parent: &str, patch: &str) -> Result<Option<String>, Error> {
        let index = self.path.join("patched-index");
        let variables = [("GIT_INDEX_FILE", index.as_os_str())];
        let git = Git(&self.path, &variables);
        git.run(&["read-tree", parent])?;
        match git.feed(
            &["apply", "--cached", "--unidiff-zero", "--whitespace=nowarn"],
            patch,
        ) {
            Ok(_) => self.commit(&git.run(&["write-tree"])?, parent).map(Some),
            Err(_) => Ok(None),
        }
    }

    /// A child of `parent`, with these paths as they are in `source`.
    pub fn restored(&self, parent: &str, source: &str, paths: &[&str]) -> Result<String, Error> {
        let index = self.path.join("patched-index");
        let variables = [("GIT_INDEX_FILE", index.as_os_str())];
        let git = Git(&self.path, &variables);
        git.run(&["read-tree", parent])?;
        let listing = git.run(&["diff-tree", "-r", "-z", "--raw", parent, source])?;
        let fields: Vec<_> = listing.split('\0').collect();
        // `:OLD_MODE NEW_MODE OLD_BLOB NEW_BLOB STATUS`. A mode of zero removes the path.
        let entry = |[header, path]: &[&str; 2]| {
            let header: Vec<_> = header.split(' ').collect();
            Some(format!("{} {}\t{path}\0", header.get(1)?, header.get(3)?))
                .filter(|_| paths.contains(path))
        };
        git.feed(
            &["update-index", "-z", "--index-info"],
            &fields
                .as_chunks()
                .0
                .iter()
                .filter_map(entry)
                .collect::<String>(),
        )?;
        self.commit(&git.run(&["write-tree"])?, parent)
    }

    /// Makes a folder hold a commit, and leaves alone the files that are right and those that git
    /// does not track. Returns the submodules that the user's repository does not have.
    pub fn check_out(&self, folder: &Path, commit: &str) -> Result<Vec<String>, Error> {
        let git = Git(folder, &[]);
        if !folder.join(".git").exists() {
            self.init(folder, &[])?;
            lend(&folder.join(".git"), &[self.path.join("objects")])?;
            _ = std::fs::copy(self.path.join("shallow"), folder.join(".git/shallow"));
            // Builds ask `git describe` for their version.
            let tags = Git(&self.user, &[]).run(&[
                "for-each-ref",
                "--format=%(objectname) %(refname)",
                "refs/tags",
            ])?;
            _ = std::fs::write(
                folder.join(".git/packed-refs"),
                tags.lines()
                    .map(|tag| format!("{tag}\n"))
                    .collect::<String>(),
            );
        }
        git.run(&[
            "checkout",
            "--quiet",
            "--force",
            "--no-recurse-submodules",
            "--detach",
            commit,
        ])?;
        let mut missing = Vec::new();
        for (commit, path) in submodules(git)? {
            match self.git().run(&["cat-file", "-e", &commit]) {
                Ok(_) => missing.extend(self.check_out(&folder.join(&path), &commit)?),
                Err(_) => missing.push(path),
            }
        }
        Ok(missing)
    }

    fn init(&self, folder: &Path, flags: &[&str]) -> Result<(), Error> {
        std::fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let format = Git(&self.user, &[]).run(&["rev-parse", "--show-object-format"])?;
        Git(folder, &[])
            .run(
                &[
                    &[
                        "init",
                        "--quiet",
                        "--template=",
                        &format!("--object-format={format}"),
                    ],
                    flags,
                ]
                .concat(),
            )
            .map(drop)
    }

    fn commit(&self, tree: &str, parent: &str) -> Result<String, Error> {
        if self
            .git()
            .run(&["rev-parse", &format!("{parent}^{{tree}}")])?
            == tree
        {
            return Ok(parent.to_owned());
        }
        let identity = [
            ("GIT_AUTHOR_NAME", AUTHOR),
            ("GIT_COMMITTER_NAME", AUTHOR),
            ("GIT_AUTHOR_EMAIL", ""),
            ("GIT_COMMITTER_EMAIL", ""),
            ("GIT_AUTHOR_DATE", "@4000000000 +0000"),
            ("GIT_COMMITTER_DATE", "@4000000000 +0000"),
        ];
        let identity = identity.map(|(name, value)| (name, OsStr::new(value)));
        Git(&self.path, &identity).run(&[
            "commit-tree",
            "--no-gpg-sign",
            "-p",
            parent,
            "-m",
            "Changes in the work tree",
            tree,
        ])
    }
}

impl Git<'_> {
    /// What it prints, without the last line's end.
    pub fn run(self, arguments: &[&str]) -> Result<String, Error> {
        self.feed(arguments, "")
    }

    /// For commands that read all their input before they print much.
    fn feed(self, arguments: &[&str], input: &str) -> Result<String, Error> {
        let name = arguments
            .iter()
            .find(|word| !word.contains(['=', '.']) && !word.starts_with('-'));
        let failed = |cause: String| Error::Git {
            command: name.copied().unwrap_or_default().to_owned(),
            cause,
        };
        let mut command = hotdiff_change::git_command();
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        LOCATING_VARIABLES
            .iter()
            .for_each(|name| _ = command.env_remove(name));
        command.env("GIT_LFS_SKIP_SMUDGE", "1");
        command
            .envs(self.1.iter().copied())
            .current_dir(self.0)
            .args(arguments);
        let started = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = started.map_err(|cause| failed(cause.to_string()))?;
        _ = child
            .stdin
            .take()
            .map(|mut stdin| stdin.write_all(input.as_bytes()));
        let output = child
            .wait_with_output()
            .map_err(|cause| failed(cause.to_string()))?;
        let text = |bytes| {
            String::from_utf8_lossy(bytes)
                .trim_end_matches('\n')
                .to_owned()
        };
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(failed(text(&output.stderr).replace('\n', " ")))
        }
    }
}

/// The commit and the path of each submodule in the index.
fn submodules(git: Git<'_>) -> Result<Vec<(String, String)>, Error> {
    let listing = git.run(&["ls-files", "--stage", "-z"])?;
    let submodule = |entry: &str| {
        let (commit, path) = entry.strip_prefix("160000 ")?.split_once('\t')?;
        Some((commit.split(' ').next()?.to_owned(), path.to_owned()))
    };
    Ok(listing.split('\0').filter_map(submodule).collect())
}

fn populated(git: Git<'_>) -> Result<Vec<String>, Error> {
    let paths = submodules(git)?.into_iter().map(|(_, path)| path);
    Ok(paths
        .filter(|path| git.0.join(path).join(".git").exists())
        .collect())
}

fn git_path(repository: &Path, name: &str) -> Result<PathBuf, Error> {
    Ok(repository.join(Git(repository, &[]).run(&["rev-parse", "--git-path", name])?))
}

fn lend(borrower: &Path, lenders: &[PathBuf]) -> Result<(), Error> {
    let list = borrower.join("objects/info/alternates");
    let lines: String = lenders
        .iter()
        .map(|lender| format!("{}\n", lender.display()))
        .collect();
    std::fs::write(&list, lines).map_err(Error::io(&list))
}
