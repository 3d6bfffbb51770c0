//! The scratch checkouts of the two sides and of the trial.
//!
//! Each is moved to one and the same path while it is built or run. So a copy of a built checkout
//! builds incrementally even where the build system stores absolute paths, and no side runs faster
//! for the length of its path.
//!
//! The sides are the two commits that are compared, `before` and `after`. The trial is a third
//! build, such as a revert. The recipe has the user's commands for building and running them.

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
use crate::{Error, go_flags, search_paths, session};

/// The checkout that is in use lies in this folder.
const IN_USE: &str = "tree";
/// Hand-written makefiles often lack files with these endings among their dependencies.
const OFTEN_UNDECLARED: [&str; 8] = [
    ".h", ".hh", ".hpp", ".inc", ".inl", ".mk", "Makefile", "makefile",
];
/// These are the sources that may depend on such a file.
const C_FAMILY: [&str; 6] = ["*.c", "*.cc", "*.cpp", "*.cxx", "*.m", "*.S"];
/// A Cargo build script that compiles such sources often declares none of them.
const BUILD_SCRIPTS: [&str; 2] = ["build.rs", "*/build.rs"];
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
    /// This is the plan's recipe, with the proposed build once that has proved necessary.
    pub recipe: Recipe,
    /// The command that runs in place of the recipe's, once only one of its benchmarks matters.
    pub focused: Option<Vec<String>>,
    /// The submodules that a commit has and the user's repository does not.
    pub missing_submodules: BTreeSet<String>,
    pub input: Input,
    /// Whether trials are built clean, because the build has been seen to overlook a change.
    pub builds_clean: bool,
    /// Whether the trial was built on top of an earlier trial, whose products may be left in it.
    pub trial_may_be_stale: bool,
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
        recipe: Recipe,
        input: Input,
        user: &'a Path,
        work: PathBuf,
    ) -> Result<Self, Error> {
        Ok(Self {
            scratch,
            recipe,
            focused: None,
            missing_submodules: BTreeSet::new(),
            input,
            builds_clean: false,
            trial_may_be_stale: false,
            user,
            variables: search_paths::environment(user, &work.join(IN_USE), &work.join("python"))?,
            work,
            in_use: None,
            built: HashMap::new(),
        })
    }

    /// Returns the words of the command that is timed and recorded.
    pub fn command(&self) -> &[String] {
        self.focused.as_ref().unwrap_or(&self.recipe.command)
    }

    /// Returns the top of the checkout that is in use.
    pub fn current(&self) -> PathBuf {
        self.work.join(IN_USE)
    }

    /// Tells whether a checkout holds a finished build of this commit.
    pub fn has_built(&self, slot: Slot, commit: &str) -> bool {
        self.built.get(&slot).is_some_and(|built| built == commit)
    }

    /// Gives the recipe a build. What was checked out without it then no longer counts as built.
    pub fn use_build(&mut self, build: &str) {
        self.recipe.build = Some(build.to_owned());
        self.built.clear();
    }

    /// Checks a commit out, and runs the recipe's build on it for at most this long. A side is
    /// always built clean, since everything else is measured against it. A trial is built over an
    /// earlier build to save time, unless such builds have been seen to overlook a change.
    pub fn build(&mut self, slot: Slot, commit: &str, timeout: Duration) -> Result<(), Error> {
        self.built.remove(&slot);
        self.switch_to(slot)?;
        if slot != Slot::Trial || self.builds_clean {
            self.check_out_afresh(commit)?;
        } else {
            self.check_out_over_a_build(commit)?;
        }

        if let Some(build) = &self.recipe.build {
            Process::run(&mut self.in_checkout(shell(build)), timeout)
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

    /// Makes a command run in the checkout that is in use, and find its code there. Git's variables
    /// are removed, since they could point at the user's repository. Cargo is asked for debug
    /// information unless the user's environment says otherwise, and Go to run its tests afresh.
    pub fn in_checkout(&self, mut command: Command) -> Command {
        let folder = self.current().join(&self.recipe.folder);
        hotdiff_git::forget_repository(&mut command);
        go_flags::forbid_cached_tests(&mut command);
        command
            .envs(
                CARGO_SETTINGS
                    .into_iter()
                    .filter(|(name, _)| std::env::var_os(name).is_none()),
            )
            .envs(self.variables.iter().cloned())
            // Some programs go by this variable. Taking the components drops a trailing slash.
            .env("PWD", folder.components().as_path())
            .current_dir(folder);
        command
    }

    /// Returns where a checkout lies while it is not in use.
    fn parked(&self, slot: Slot) -> PathBuf {
        self.work.join(slot.name())
    }

    /// Replaces the checkout that is in use by a new one of a commit, with the files that the
    /// recipe copies from the user's work tree.
    fn check_out_afresh(&mut self, commit: &str) -> Result<(), Error> {
        let top = self.current();
        session::remove(&top);
        // If this is the trial's checkout, nothing of an earlier trial is left in it now.
        self.trial_may_be_stale &= self.in_use != Some(Slot::Trial);

        // These come first, so that a file that git tracks ends up as the commit has it.
        for path in &self.recipe.copy {
            copy(&self.user.join(path), &top.join(path))?;
        }
        self.missing_submodules
            .extend(self.scratch.check_out(&top, commit)?);
        Ok(())
    }

    /// Puts a commit into the trial's checkout, and keeps what was built there, so that only what
    /// differs is compiled. The first trial starts from a copy of the after side.
    ///
    /// git gives the files that differ a new time, but a build may not know which others depend on
    /// them, as on a header. Those are given a new time too.
    fn check_out_over_a_build(&mut self, commit: &str) -> Result<(), Error> {
        let top = self.current();
        // The folder exists only if an earlier trial was built in it.
        self.trial_may_be_stale = top.exists();
        if !top.exists() {
            copy(&self.parked(Slot::AFTER), &top)?;
        }

        let previous = Git::isolated(&top).run(&["rev-parse", "HEAD"])?;
        self.missing_submodules
            .extend(self.scratch.check_out(&top, commit)?);
        self.force_recompilation(&previous, commit)
    }

    /// Marks files as new that a build might not know to depend on what differs between two
    /// commits. A revert that is never compiled in would rule out the true cause. If a header or a
    /// makefile differs, all sources of the C family are marked. If one of those differs or is
    /// marked, so are Cargo's build scripts.
    fn force_recompilation(&self, from: &str, to: &str) -> Result<(), Error> {
        let changed = self.scratch.repository().changed_paths(from, to)?;
        let any_ends_in = |ending: &str| changed.iter().any(|path| path.ends_with(ending));

        let mut patterns = Vec::new();
        if OFTEN_UNDECLARED.into_iter().any(any_ends_in) {
            patterns.extend(C_FAMILY);
        }
        // A pattern without its leading `*` is the ending of a name.
        if !patterns.is_empty() || C_FAMILY.iter().any(|pattern| any_ends_in(&pattern[1..])) {
            patterns.extend(BUILD_SCRIPTS);
        } else {
            return Ok(());
        }

        let top = self.current();
        let now = SystemTime::now();
        for source in Git::isolated(&top).list(&[&["ls-files", "-z"][..], &patterns].concat())? {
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

    // Given `from/.`, cp copies the folder's contents, and does not nest it inside `to`.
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
