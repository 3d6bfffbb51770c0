//! The scratch checkouts of the two sides and of the trial.
//!
//! Each is moved to one and the same path while it is built or run. So a copy of a built checkout
//! builds incrementally even where the build system stores absolute paths, and no side runs faster
//! for the length of its path.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use hotdiff_git::{Git, ScratchRepo};
use hotdiff_schema::{Recipe, Side};

use crate::error::Task;
use crate::process::{Input, Process, shell};
use crate::{Error, search_paths};

/// The checkout that is in use lies in this folder.
const IN_USE: &str = "tree";
/// Hand-written makefiles often lack files with these endings among their dependencies.
const OFTEN_UNDECLARED: [&str; 8] = [
    ".h", ".hh", ".hpp", ".inc", ".inl", ".mk", "Makefile", "makefile",
];
/// These are the sources that may depend on such a file.
const C_FAMILY: [&str; 6] = ["*.c", "*.cc", "*.cpp", "*.cxx", "*.m", "*.S"];
/// Cargo's optimized builds have no lines or inlined functions unless they are asked for.
const CARGO_SETTINGS: [(&str, &str); 2] = [
    ("CARGO_PROFILE_RELEASE_DEBUG", "1"),
    ("CARGO_PROFILE_RELEASE_STRIP", "false"),
];

/// One of the three checkouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// It holds one of the two builds that are compared.
    Side(Side),
    /// It holds the revert or the commit that is being tried.
    Trial,
}

/// The three checkouts, and all that a command in one of them is given.
pub(crate) struct Checkouts<'a> {
    pub scratch: ScratchRepo,
    pub recipe: &'a Recipe,
    /// The submodules that a commit has and the user's repository does not.
    pub missing_submodules: BTreeSet<String>,
    pub input: Input,
    /// The top of the user's work tree.
    user: &'a Path,
    /// The folder that holds the checkouts.
    work: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    in_use: Option<Slot>,
    /// The commit that each checkout was last built from with success.
    built: HashMap<Slot, String>,
}

impl Slot {
    pub(crate) const BEFORE: Self = Self::Side(Side::Before);
    pub(crate) const AFTER: Self = Self::Side(Side::After);

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Side(side) => side.name(),
            Self::Trial => "trial",
        }
    }
}

impl<'a> Checkouts<'a> {
    /// Prepares for checkouts below the folder `work`. Each is made when it is first built.
    pub fn new(
        scratch: ScratchRepo,
        recipe: &'a Recipe,
        input: Input,
        user: &'a Path,
        work: PathBuf,
    ) -> Result<Self, Error> {
        Ok(Self {
            scratch,
            recipe,
            missing_submodules: BTreeSet::new(),
            input,
            user,
            variables: search_paths::environment(user, &work.join(IN_USE), &work.join("python"))?,
            work,
            in_use: None,
            built: HashMap::new(),
        })
    }

    /// Returns the top of the checkout that is in use.
    pub fn current(&self) -> PathBuf {
        self.work.join(IN_USE)
    }

    /// Tells whether a checkout holds a finished build of this commit.
    pub fn has_built(&self, slot: Slot, commit: &str) -> bool {
        self.built.get(&slot).is_some_and(|built| built == commit)
    }

    /// Checks a commit out, and runs the recipe's build on it.
    pub fn build(&mut self, slot: Slot, commit: &str) -> Result<(), Error> {
        self.built.remove(&slot);
        self.check_out(slot, commit)?;

        if let Some(build) = &self.recipe.build {
            Process::run(&mut self.in_checkout(shell(build)), Duration::MAX)
                .map_err(|failure| Task::Build.failed(failure).in_slot(slot))?;
        }
        self.built.insert(slot, commit.to_owned());
        Ok(())
    }

    /// Moves a checkout to the path at which commands run, and parks the one that was there.
    pub fn switch_to(&mut self, slot: Slot) -> Result<(), Error> {
        match self.in_use.replace(slot) {
            Some(previous) if previous == slot => return Ok(()),
            Some(previous) => move_if_present(&self.current(), &self.parked(previous))?,
            None => {}
        }
        move_if_present(&self.parked(slot), &self.current())
    }

    /// Makes a command run in the checkout that is in use, and find its code there.
    pub fn in_checkout(&self, mut command: Command) -> Command {
        let folder = self.current().join(&self.recipe.folder);
        hotdiff_git::forget_repository(&mut command);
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

    /// Returns where a checkout lies while it is not in use.
    fn parked(&self, slot: Slot) -> PathBuf {
        self.work.join(slot.name())
    }

    /// Makes a checkout hold a commit. The trial's starts as a copy of the after side's with its
    /// build, so that only what differs is compiled.
    fn check_out(&mut self, slot: Slot, commit: &str) -> Result<(), Error> {
        self.switch_to(slot)?;
        let top = self.current();
        if !top.exists() && slot == Slot::Trial {
            copy(&self.parked(Slot::AFTER), &top)?;
        }

        let mut previous = None;
        if top.exists() {
            previous = Some(Git::isolated(&top).run(&["rev-parse", "HEAD"])?);
        } else {
            // These come first, so that a file that git tracks ends up as the commit has it.
            for path in &self.recipe.copy {
                copy(&self.user.join(path), &top.join(path))?;
            }
        }

        self.missing_submodules
            .extend(self.scratch.check_out(&top, commit)?);
        previous.map_or(Ok(()), |previous| {
            self.force_recompilation(&previous, commit)
        })
    }

    /// Marks every C-family source as new if a header or a makefile differs between two commits.
    /// The build might not notice that by itself, and a revert that is never compiled in would
    /// rule out the true cause.
    fn force_recompilation(&self, from: &str, to: &str) -> Result<(), Error> {
        let changed = self.scratch.repository().changed_paths(from, to)?;
        let may_be_overlooked =
            |path: &String| OFTEN_UNDECLARED.iter().any(|ending| path.ends_with(ending));
        if !changed.iter().any(may_be_overlooked) {
            return Ok(());
        }

        let top = self.current();
        let now = SystemTime::now();
        for source in Git::isolated(&top).list(&[&["ls-files", "-z"][..], &C_FAMILY].concat())? {
            let path = top.join(source);
            // A link could lead out of the checkout.
            if !path.is_symlink() && path.is_file() {
                _ = File::open(path).and_then(|file| file.set_modified(now));
            }
        }
        Ok(())
    }
}

/// Copies a file or a folder with its times, because build systems go by those. A folder is merged
/// into one that is already there.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<(), Error> {
    if let Some(parent) = to.parent() {
        fs::create_dir_all(parent).map_err(Error::io(to))?;
    }

    let from = if to.is_dir() {
        from.join(".")
    } else {
        from.to_owned()
    };
    let done = Command::new("cp")
        .arg("-a")
        .args([&from, to])
        .output()
        .map_err(Error::io(to))?;
    if done.status.success() {
        return Ok(());
    }
    Err(Error::io(to)(std::io::Error::other(
        String::from_utf8_lossy(&done.stderr).trim(),
    )))
}

/// Renames a checkout's folder. One that has never been built has none yet.
fn move_if_present(from: &Path, to: &Path) -> Result<(), Error> {
    if from.exists() {
        fs::rename(from, to).map_err(Error::io(from))
    } else {
        Ok(())
    }
}
