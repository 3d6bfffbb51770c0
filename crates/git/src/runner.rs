//! The one place that starts git.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::GitError;

/// This is the first version that takes settings from the environment, which is how a
/// repository's filters are switched off.
const OLDEST_VERSION: (u32, u32) = (2, 31);

/// These tell git which repository to use. A hook that runs hotdiff has them set to the user's.
const LOCATING_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
];

/// These keep git from starting programs that a repository names.
const SETTINGS: [&str; 2] = ["core.fsmonitor=false", "core.hooksPath=/dev/null"];

/// These keep git from refreshing the index, from using the network, and from asking questions.
const VARIABLES: [(&str, &str); 5] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    // Older versions do not know the variable above.
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // A partial clone's failure can only be told from others by its message.
    ("LANGUAGE", "en"),
];

/// A way to run git in one folder.
#[derive(Clone, Debug)]
pub struct Git {
    folder: PathBuf,
    settings: Vec<String>,
    variables: Vec<(OsString, OsString)>,
    ignores_callers_repository: bool,
}

/// Returns the version of the git that is installed, if it is new enough.
pub fn version() -> Result<String, GitError> {
    let answer = Git::at(Path::new("/")).run(&["version"])?;
    let version = answer.split_whitespace().nth(2).unwrap_or("0").to_owned();

    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    match numbers.next().zip(numbers.next()) {
        Some(found) if found >= OLDEST_VERSION => Ok(version),
        _ => Err(GitError::TooOld(version)),
    }
}

/// Keeps a command, and any git that it starts, from using the repository that hotdiff's own
/// environment names.
pub fn forget_repository(command: &mut Command) {
    for name in LOCATING_VARIABLES {
        command.env_remove(name);
    }
}

impl Git {
    /// Runs git as the user would in this folder, so `GIT_DIR` and its like still count.
    pub fn at(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            settings: SETTINGS.map(str::to_owned).into(),
            variables: VARIABLES
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            ignores_callers_repository: false,
        }
    }

    /// Runs git on the repository that holds this folder, whichever one the environment names.
    /// The user's settings cannot keep it from copying a file exactly as it is.
    pub fn isolated(folder: &Path) -> Self {
        Self {
            ignores_callers_repository: true,
            ..Self::at(folder)
        }
        .setting("core.splitIndex=false")
        .setting("core.safecrlf=false")
        .setting("core.ignoreStat=false")
        .setting("safe.bareRepository=all")
        .variable("GIT_LFS_SKIP_SMUDGE", "1")
    }

    /// Adds a setting of the form `NAME=VALUE`.
    pub(crate) fn setting(mut self, setting: &str) -> Self {
        self.settings.push(setting.to_owned());
        self
    }

    /// Adds an environment variable.
    pub(crate) fn variable(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables
            .push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Runs a subcommand, and returns what it prints without the last line's end.
    pub fn run(&self, arguments: &[&str]) -> Result<String, GitError> {
        let output = self.exchange(arguments, b"")?;
        Ok(String::from_utf8_lossy(&output)
            .trim_end_matches('\n')
            .to_owned())
    }

    /// Runs a subcommand that was given `-z`, and returns the entries that it lists.
    pub fn list(&self, arguments: &[&str]) -> Result<Vec<String>, GitError> {
        let listing = self.run(arguments)?;
        Ok(listing.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Runs a subcommand with this standard input, and returns the bytes that it prints.
    pub(crate) fn exchange(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        let mut child = self
            .command(arguments)
            .spawn()
            .map_err(GitError::NotInstalled)?;
        let stdin = child.stdin.take();

        // git answers while it still reads, so a second thread does the writing.
        let output = std::thread::scope(|scope| {
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output().map_err(GitError::NotInstalled)
        })?;

        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(self.failure(arguments[0], &String::from_utf8_lossy(&output.stderr)))
        }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        if self.ignores_callers_repository {
            forget_repository(&mut command);
        }
        command
            .envs(self.variables.iter().cloned())
            .args(self.settings.iter().flat_map(|setting| ["-c", setting]))
            .arg("-C")
            .arg(&self.folder)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Turns what a failed subcommand printed into an error. Warnings can come before the cause.
    fn failure(&self, subcommand: &str, message: &str) -> GitError {
        if message.contains("promisor remote") || message.contains("lazy fetching") {
            return GitError::NotFetched(self.folder.clone());
        }

        let mut lines = message.lines();
        let cause = lines
            .find(|line| !line.starts_with("warning: "))
            .unwrap_or("no message");
        GitError::Failed {
            command: subcommand.to_owned(),
            cause: cause.trim_start_matches("fatal: ").to_owned(),
        }
    }
}
