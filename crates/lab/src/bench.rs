//! The scratch trees of the two sides and of the revert that is being tried.
//!
//! Each is moved to one and the same path while it is built or run. So a copy of a built tree
//! builds incrementally even where the build system stores absolute paths, and no side runs faster
//! for the length of its path.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use hotdiff_schema::Recipe;

use crate::git::{Git, Pool};
use crate::input::Input;
use crate::process::{Failure, Process, shell};
use crate::{Error, own_code};

/// The folder of the tree that is in use.
const IN_USE: &str = "tree";
/// Hand-written makefiles often lack these among their dependencies.
const OFTEN_UNDECLARED: [&str; 8] = [
    ".h", ".hh", ".hpp", ".inc", ".inl", ".mk", "Makefile", "makefile",
];
/// Cargo's optimized builds have no lines or inlined functions unless they are asked for.
const CARGO_SETTINGS: [(&str, &str); 2] = [
    ("CARGO_PROFILE_RELEASE_DEBUG", "1"),
    ("CARGO_PROFILE_RELEASE_STRIP", "false"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Base,
    Head,
    Trial,
}

pub(crate) struct Bench<'a> {
    pub pool: Pool,
    pub recipe: &'a Recipe,
    /// Submodules that a commit has and the user's repository does not.
    pub missing: BTreeSet<String>,
    pub input: Input,
    user: &'a Path,
    work: PathBuf,
    /// What every command's environment gets.
    variables: Vec<(&'static str, OsString)>,
    active: Option<Slot>,
    /// By slot: the commit that it was last built from with success.
    built: [Option<String>; 3],
}

impl Slot {
    pub fn name(self) -> &'static str {
        match self {
            Slot::Base => "before",
            Slot::Head => "after",
            Slot::Trial => "trial",
        }
    }
}

impl<'a> Bench<'a> {
    pub fn new(
        pool: Pool,
        recipe: &'a Recipe,
        input: Input,
        user: &'a Path,
        work: PathBuf,
    ) -> Result<Self, Error> {
        Ok(Self {
            pool,
            recipe,
            missing: BTreeSet::new(),
            input,
            user,
            variables: own_code::environment(user, &work.join(IN_USE), &work.join("python"))?,
            work,
            active: None,
            built: Default::default(),
        })
    }

    /// The top of the tree that is in use.
    pub fn tree(&self) -> PathBuf {
        self.work.join(IN_USE)
    }

    pub fn holds(&self, slot: Slot, commit: &str) -> bool {
        self.built[slot as usize].as_deref() == Some(commit)
    }

    /// Checks a commit out and builds it. The trial's tree starts as a copy of the head's.
    pub fn build(&mut self, slot: Slot, commit: &str) -> Result<Result<(), Failure>, Error> {
        let tree = self.tree();
        self.activate(slot)?;
        if !tree.exists() && slot == Slot::Trial {
            copy(&self.parked(Slot::Head), &tree)?;
        }
        let previous = tree
            .exists()
            .then(|| Git(&tree, &[]).run(&["rev-parse", "HEAD"]))
            .transpose()?;
        self.built[slot as usize] = None;
        if previous.is_none() {
            // First, so that a file that git tracks is each side's own.
            self.recipe
                .copy
                .iter()
                .try_for_each(|path| copy(&self.user.join(path), &tree.join(path)))?;
        }
        let missing = self.pool.check_out(&tree, commit)?;
        self.missing.extend(missing);
        previous
            .iter()
            .try_for_each(|previous| self.touch_if_in_doubt(previous, commit))?;
        let outcome = match &self.recipe.build {
            Some(build) => Process::start(&mut self.in_tree(shell(build)))
                .and_then(|it| it.finish(Duration::MAX))
                .map(drop),
            None => Ok(()),
        };
        self.built[slot as usize] = outcome.is_ok().then(|| commit.to_owned());
        Ok(outcome)
    }

    pub fn activate(&mut self, slot: Slot) -> Result<(), Error> {
        let shift = |from: PathBuf, to: PathBuf| {
            if from.exists() {
                fs::rename(&from, to).map_err(Error::io(&from))
            } else {
                Ok(())
            }
        };
        match self.active.replace(slot) {
            Some(active) if active == slot => return Ok(()),
            Some(active) => shift(self.tree(), self.parked(active))?,
            None => {}
        }
        shift(self.parked(slot), self.tree())
    }

    /// Makes a command run in the tree that is in use.
    pub fn in_tree(&self, mut command: Command) -> Command {
        let folder = self.tree().join(&self.recipe.folder);
        hotdiff_change::LOCATING_VARIABLES
            .iter()
            .for_each(|name| _ = command.env_remove(name));
        command
            .envs(
                CARGO_SETTINGS
                    .into_iter()
                    .filter(|(name, _)| std::env::var_os(name).is_none()),
            )
            .envs(self.variables.iter().cloned())
            .env("PWD", folder.components().as_path())
            .current_dir(folder);
        command
    }

    fn parked(&self, slot: Slot) -> PathBuf {
        self.work.join(slot.name())
    }

    /// A revert that is not compiled in would rule out the true cause.
    fn touch_if_in_doubt(&self, from: &str, to: &str) -> Result<(), Error> {
        let changed = self
            .pool
            .git()
            .run(&["diff-tree", "-r", "-z", "--name-only", from, to])?;
        if changed
            .split('\0')
            .any(|path| OFTEN_UNDECLARED.iter().any(|ending| path.ends_with(ending)))
        {
            let (tree, now) = (self.tree(), SystemTime::now());
            let sources = Git(&tree, &[]).run(&[
                "ls-files", "-z", "*.c", "*.cc", "*.cpp", "*.cxx", "*.m", "*.S",
            ])?;
            let files = sources
                .split('\0')
                .map(|path| tree.join(path))
                .filter(|path| !path.is_symlink() && path.is_file());
            files.for_each(|path| _ = File::open(path).and_then(|file| file.set_modified(now)));
        }
        Ok(())
    }
}

/// With its times, which builds go by. A folder is merged into one that is there.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<(), Error> {
    let attempt = || {
        to.parent().map(fs::create_dir_all).transpose()?;
        let from = if to.is_dir() {
            from.join(".")
        } else {
            from.to_owned()
        };
        let done = Command::new("cp").arg("-a").args([&from, to]).output()?;
        let said = String::from_utf8_lossy(&done.stderr);
        if done.status.success() {
            Ok(())
        } else {
            Err(std::io::Error::other(said.trim()))
        }
    };
    attempt().map_err(Error::io(to))
}
