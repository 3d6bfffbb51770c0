//! The arguments that several tools share, and the command line that they stand for.
//!
//! The comments on the fields are what an agent reads about them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Parser;
use schemars::JsonSchema;
use serde::Deserialize;

use super::folders::Folders;
use crate::flags::{Cli, Command};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Reading {
    /// Folders with the binaries or debug files of native profiles.
    #[serde(default)]
    symbols: Vec<PathBuf>,
    /// The event or sample type, if not the file's own default.
    metric: Option<String>,
    /// A regular expression. Only stacks with a function or file that matches count.
    focus: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Sides {
    /// The old build's files, one for each run, or folders of them.
    #[serde(default)]
    before: Vec<PathBuf>,
    /// The new build's.
    #[serde(default)]
    after: Vec<PathBuf>,
    /// The growth that counts as a regression. The default is "5%".
    threshold: Option<String>,
    /// What to compare: "total", "per-second" or "share". Leave it out unless a doubt asks for it.
    mode: Option<String>,
    #[serde(flatten)]
    reading: Reading,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Revisions {
    /// The git revision of the old build.
    base: Option<String>,
    /// That of the new build. The default is the work tree.
    head: Option<String>,
    /// The repository. The default is the server's first folder.
    pub repo: Option<PathBuf>,
}

/// The words of one of hotdiff's commands. Each value is joined to its flag, so none can be taken
/// for another flag.
pub(super) struct CommandLine<'a> {
    pub words: Vec<OsString>,
    pub folders: &'a Folders,
}

impl<'a> CommandLine<'a> {
    pub fn new(command: &str, folders: &'a Folders) -> Self {
        Self {
            words: vec![command.into(), "--format=json".into()],
            folders,
        }
    }

    /// Adds a flag once for each value.
    pub fn values(&mut self, flag: &str, values: impl IntoIterator<Item: Into<OsString>>) {
        for value in values {
            let mut word = OsString::from(format!("--{flag}="));
            word.push(value.into());
            self.words.push(word);
        }
    }

    /// Adds a flag once for each file or folder.
    pub fn inputs(&mut self, flag: &str, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            self.values(flag, [self.folders.input(path)?]);
        }
        Ok(())
    }

    /// Adds a file that has no flag. Its path is absolute, so it cannot start with a dash.
    pub fn operand(&mut self, path: &Path) -> Result<()> {
        self.words.push(self.folders.input(path)?.into());
        Ok(())
    }

    pub fn reading(&mut self, reading: &Reading) -> Result<()> {
        self.values("metric", &reading.metric);
        self.values("focus", &reading.focus);
        self.inputs("symbols", &reading.symbols)
    }

    pub fn sides(&mut self, sides: &Sides) -> Result<()> {
        self.values("threshold", &sides.threshold);
        self.values("mode", &sides.mode);
        self.inputs("before", &sides.before)?;
        self.inputs("after", &sides.after)?;
        self.reading(&sides.reading)
    }

    /// Adds the revisions and their repository, and returns the path of that. `has_diff` says that
    /// the command reads a diff even if no revision is named.
    pub fn revisions(&mut self, revisions: &Revisions, has_diff: bool) -> Result<PathBuf> {
        let has_diff = has_diff || revisions.base.is_some();
        let repository = self
            .folders
            .repository(revisions.repo.as_deref(), has_diff)?;
        self.values("base", &revisions.base);
        self.values("head", &revisions.head);
        self.values("repo", [&repository]);
        Ok(repository)
    }

    /// Reads the words as the command line is read, but without hotdiff.toml, whose paths could lead
    /// out of the folders.
    pub fn parse(self) -> Result<Command> {
        let words = std::iter::once("hotdiff".into()).chain(self.words);
        let parsed = Cli::try_parse_from(words).map_err(|error| {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default();
            anyhow!("{}", cause.trim_start_matches("error: ").replace("\n ", ""))
        });
        Ok(parsed?.command)
    }
}
