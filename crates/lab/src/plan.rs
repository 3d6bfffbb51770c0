//! What an experiment is asked to do.
//!
//! An experiment compares a fast commit, the before side, with a slow one, the after side. Each is
//! built in a scratch checkout, apart from the work tree in which the user edits. The recipe has
//! the commands that build and run them, and the untracked files that are copied into each
//! checkout.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use hotdiff_delta::LOOKS;
use hotdiff_git::Repository;
use hotdiff_schema::{AfterSide, Experiment, PlanOutline, Recipe, TreeSize};

use crate::error::CopyFault;
use crate::project::Project;
use crate::{Error, RecorderChoice};

/// These are the defaults of `--budget` and `--timeout`.
const USUAL_BUDGET: Duration = Duration::from_secs(300);
const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

/// An experiment's settings.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The top of the user's work tree.
    pub repo: PathBuf,
    /// The hash of the fast revision.
    pub base: String,
    /// The hash of the slow revision, or `None` for the work tree with its uncommitted changes.
    pub head: Option<String>,
    /// How to build and run them.
    pub recipe: Recipe,
    /// The build that the project evidently has. It is used if the command proves to need one.
    pub(crate) proposed_build: Option<String>,
    /// What records them.
    pub recorder: RecorderChoice,
    /// The growth that counts as a regression, where 0.05 is 5%.
    pub threshold: f64,
    /// After this long, a comparison starts no further round of runs.
    pub budget: Duration,
    /// A run that takes longer than this has hung.
    pub timeout: Duration,
    /// Whether to revert suspects until the cause is found.
    pub verify: bool,
    /// How long the search by reverts may take, or `None` to go by the time of a build and a run.
    pub time_limit: Option<Duration>,
    /// What is measured, in the user's words.
    pub workload: Option<String>,
    /// How much of the call tree the report keeps.
    pub tree: TreeSize,
    /// The folder in which each experiment gets a folder of its own.
    pub sessions: PathBuf,
    /// If this is set, it is the after side in place of the work tree.
    pub(crate) saved_changes: Option<SavedChanges>,
}

/// The uncommitted changes that an earlier experiment measured, and kept as a commit.
#[derive(Clone, Debug)]
pub(crate) struct SavedChanges {
    pub scratch_repo: PathBuf,
    pub commit: String,
}

impl Plan {
    /// Plans for the repository that holds `folder`, with the defaults of the command line. The
    /// commands run in `folder`, and what the recipe copies is named from there. It fails if a
    /// revision is unknown, or if the recipe would reach into the user's work tree.
    pub fn new(
        folder: &Path,
        base: &str,
        head: Option<&str>,
        recipe: Recipe,
    ) -> Result<Self, Error> {
        let repository = Repository::open(folder)?;
        let repo = repository
            .root()
            .canonicalize()
            .map_err(Error::io(folder))?;
        let hash_of = |name| {
            repository
                .resolve_commit(name)
                .map(|found| found.hash().to_owned())
        };
        let sessions = sessions_folder();

        let plan = Self {
            recipe: from_repository_root(recipe, folder, &repo)?,
            base: hash_of(base)?,
            head: head.map(hash_of).transpose()?,
            repo,
            proposed_build: None,
            recorder: RecorderChoice::Any,
            threshold: hotdiff_engine::USUAL_THRESHOLD,
            budget: USUAL_BUDGET,
            timeout: USUAL_TIMEOUT,
            verify: false,
            time_limit: None,
            workload: None,
            tree: TreeSize::Largest,
            sessions: std::path::absolute(&sessions).map_err(Error::io(&sessions))?,
            saved_changes: None,
        };
        plan.check()?;
        Ok(plan)
    }

    /// Adds what the command evidently needs and the user has not said: the untracked files that it
    /// names, and a proposal for the project's build.
    pub fn complete(&mut self) -> Result<(), Error> {
        let project = Project::at(&self.repo, &self.recipe.folder);
        if self.recipe.build.is_none() {
            self.proposed_build = project.evident_build(&self.recipe.command);
        }
        if let Some(program) = self.recipe.command.first_mut()
            && let Some(shared) = project.in_virtual_environment(program)
        {
            *program = shared;
        }

        let mut needed = project.untracked_needs(&self.recipe);
        needed.retain(|path| {
            let is_copied = self
                .recipe
                .copy
                .iter()
                .any(|copied| path.starts_with(copied));
            !is_copied && self.copy_fault(path).is_none()
        });
        self.recipe.copy.extend(needed);
        self.check()
    }

    /// Takes from an earlier experiment whatever this plan leaves open. Tells whether that includes
    /// anything that will be executed, since a report can come from a stranger and the user must
    /// then agree to it.
    pub fn inherit(&mut self, earlier: &Experiment) -> Result<bool, Error> {
        let own = self.recipe.clone();
        let stored = earlier.recipe.clone();

        let recipe = &mut self.recipe;
        recipe.build = own.build.clone().or(stored.build);
        recipe.ready = own.ready.clone().or(stored.ready);
        recipe.load = own.load.clone().or(stored.load);
        if recipe.command.is_empty() {
            recipe.command = stored.command;
        }
        recipe.copy.extend(
            stored
                .copy
                .into_iter()
                .filter(|path| !own.copy.contains(path)),
        );

        // The user's work tree may have changed since. So the earlier experiment's snapshot of it
        // is used, for as long as that experiment's scratch repository exists.
        let scratch_repo = earlier.repository();
        if self.head.is_none() && scratch_repo.is_dir() {
            let commit = earlier.built.after.clone();
            self.saved_changes = Some(SavedChanges {
                scratch_repo,
                commit,
            });
        }
        let runs_stored_code = *recipe != own || self.saved_changes.is_some();

        // The commands' paths are relative to the folder that they first ran in, so they run there
        // again wherever the user is now. That needs no consent, so it comes after the comparison.
        recipe.folder = stored.folder;
        self.check()?;
        Ok(runs_stored_code)
    }

    /// Lists the absolute paths that the recipe copies, and of which git tracks nothing.
    pub(crate) fn untracked_copies(&self) -> impl Iterator<Item = PathBuf> {
        let repository = Repository::isolated(&self.repo);
        let copied = self.recipe.copy.iter();
        copied
            .filter(move |path| !repository.tracks(&path.to_string_lossy()))
            .map(|path| self.repo.join(path))
    }

    /// Returns what the user is told before anything is built or run.
    pub fn outline(&self) -> PlanOutline<'_> {
        PlanOutline {
            repo: &self.repo,
            base: &self.base,
            after: match (&self.head, &self.saved_changes) {
                (Some(head), _) => AfterSide::Commit(head),
                (None, Some(_)) => AfterSide::SavedChanges,
                (None, None) => AfterSide::WorkTree,
            },
            recipe: &self.recipe,
            proposed_build: self.proposed_build.as_deref(),
            rounds: LOOKS[0]..=LOOKS[LOOKS.len() - 1],
            budget: self.budget,
            verifies: self.verify,
        }
    }

    /// Refuses a recipe that would reach from a scratch checkout into the user's work tree, since
    /// both sides would then run the same files. It also refuses a path to copy that is missing or
    /// lies outside the repository.
    fn check(&self) -> Result<(), Error> {
        for path in self.recipe.copy.iter().chain([&self.recipe.folder]) {
            if let Some(cause) = self.copy_fault(path) {
                return Err(Error::Copy {
                    path: path.clone(),
                    cause,
                });
            }
        }

        for (position, word) in self.recipe.command.iter().enumerate() {
            // The first word is the program, and the others are its arguments.
            if self.names_users_code(word, position == 0) {
                return Err(Error::OutsideScratch(word.clone()));
            }
        }
        Ok(())
    }

    /// Checks a path of the recipe, which may come from a stranger's report. The recipe's folder
    /// need not exist in the work tree, but a file that is to be copied must.
    ///
    /// Links are copied as links. One with an absolute target in the work tree would lead both
    /// sides back to the user's own files, while a relative one stays inside the checkout.
    fn copy_fault(&self, path: &Path) -> Option<CopyFault> {
        let in_work_tree = self.repo.join(path);
        if !path
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            Some(CopyFault::Outside)
        } else if in_work_tree.symlink_metadata().is_err() && path != self.recipe.folder {
            Some(CopyFault::Missing)
        } else if in_work_tree
            .read_link()
            .is_ok_and(|target| target.starts_with(&self.repo))
        {
            Some(CopyFault::LinkIntoWorkTree)
        } else {
            None
        }
    }

    /// Tells whether a word of the command is the absolute path of a source file or a built
    /// program in the work tree. Both sides would then run that one file.
    fn names_users_code(&self, word: &str, is_program: bool) -> bool {
        // A program in an untracked `bin` is likely a virtual environment's, which can be shared.
        let is_built = is_program && !word.contains("/bin/");
        Path::new(word).starts_with(&self.repo)
            && (is_built || Repository::isolated(&self.repo).tracks(word))
    }
}

/// Rewrites the paths of a recipe that was given in `folder`, so that they start at the top of the
/// repository and mean the same in any checkout. It fails if the folder of a path to copy is
/// missing or lies outside the repository.
fn from_repository_root(mut recipe: Recipe, folder: &Path, repo: &Path) -> Result<Recipe, Error> {
    let from_root = |path: &Path| {
        Some(
            folder
                .join(path)
                .canonicalize()
                .ok()?
                .strip_prefix(repo)
                .ok()?
                .to_owned(),
        )
    };

    for path in &mut recipe.copy {
        // Only its folder is resolved, so that a link is copied as a link.
        let Some((parent, name)) = path.parent().and_then(from_root).zip(path.file_name()) else {
            return Err(Error::Copy {
                path: path.clone(),
                cause: CopyFault::Outside,
            });
        };
        *path = parent.join(name);
    }
    recipe.folder = from_root(Path::new("")).unwrap_or_default();
    Ok(recipe)
}

/// Returns the folder that holds all experiments: `HOTDIFF_RUNS`, or else hotdiff's folder in the
/// user's cache, or in the temporary folder if the user has no home. An empty variable counts as
/// unset.
fn sessions_folder() -> PathBuf {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let cache = variable("XDG_CACHE_HOME")
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .unwrap_or_else(std::env::temp_dir);
    variable("HOTDIFF_RUNS").unwrap_or_else(|| cache.join("hotdiff/runs"))
}
