//! What an experiment is asked to do, and how it tells what it is doing.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use hotdiff_change::Repository;
use hotdiff_delta::LOOKS;
use hotdiff_engine::quote;
use hotdiff_schema::{Experiment, Recipe};

use crate::git::Git;
use crate::{Error, Recorder};

/// An experiment's settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The top of the user's work tree.
    pub repo: PathBuf,
    /// The fast revision.
    pub base: String,
    /// The slow one, if not the work tree with its uncommitted changes.
    pub head: Option<String>,
    /// How to build and run them.
    pub recipe: Recipe,
    /// What records them.
    pub recorder: Recorder,
    /// The growth that counts as a regression, where 0.05 is 5%.
    pub threshold: f64,
    /// After this long, a comparison starts no further round of runs.
    pub budget: Duration,
    /// A run that takes longer has hung.
    pub timeout: Duration,
    /// Whether to revert suspects until the cause is found.
    pub verify: bool,
    /// The folder in which each experiment gets a folder of its own.
    pub sessions: PathBuf,
    /// The repository and the commit in which an earlier experiment kept its uncommitted changes.
    pub(crate) saved_changes: Option<(PathBuf, String)>,
}

/// What an experiment is doing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// Worth keeping.
    Note(&'a str),
    /// Replaces the last step.
    Step(&'a str),
}

impl Plan {
    /// For the repository that holds `folder`, with the defaults of the command line. The commands
    /// run in `folder`, and what the recipe copies is named from there.
    pub fn new(
        folder: &Path,
        base: &str,
        head: Option<&str>,
        mut recipe: Recipe,
    ) -> Result<Self, Error> {
        let repository = Repository::open(folder)?;
        let repo = repository
            .root()
            .canonicalize()
            .map_err(Error::io(folder))?;
        let inside = |path: &Path| {
            Some(
                folder
                    .join(path)
                    .canonicalize()
                    .ok()?
                    .strip_prefix(&repo)
                    .ok()?
                    .to_owned(),
            )
        };
        for path in &mut recipe.copy {
            let named = path
                .file_name()
                .zip(path.parent())
                .and_then(|(name, parent)| Some(inside(parent)?.join(name)));
            *path = named.ok_or_else(|| Error::Copy {
                path: path.clone(),
                cause: "it is not in the repository",
            })?;
        }
        recipe.folder = inside(Path::new("")).unwrap_or_default();
        let commit = |name: &str| {
            repository.resolve(name)?;
            Ok::<_, Error>(
                repository
                    .resolve(&format!("{name}^{{commit}}"))?
                    .hash()
                    .to_owned(),
            )
        };
        let variable = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let cache =
            variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let sessions = variable("HOTDIFF_RUNS").unwrap_or_else(|| {
            cache
                .unwrap_or_else(std::env::temp_dir)
                .join("hotdiff/runs")
        });
        let plan = Self {
            saved_changes: None,
            base: commit(base)?,
            head: head.map(commit).transpose()?,
            repo,
            recipe,
            recorder: Recorder::Any,
            threshold: 0.05,
            budget: Duration::from_secs(300),
            timeout: Duration::from_secs(600),
            verify: false,
            sessions: std::path::absolute(&sessions).map_err(Error::io(&sessions))?,
        };
        plan.check().map(|()| plan)
    }

    /// Takes from an earlier experiment whatever this plan leaves open. True if that is anything that runs.
    pub fn inherit(&mut self, earlier: &Experiment) -> Result<bool, Error> {
        let (own, stored) = (self.recipe.clone(), earlier.recipe.clone());
        let recipe = &mut self.recipe;
        (recipe.build, recipe.ready, recipe.load) = (
            own.build.clone().or(stored.build),
            own.ready.clone().or(stored.ready),
            own.load.clone().or(stored.load),
        );
        if recipe.command.is_empty() {
            recipe.command = stored.command;
        }
        recipe.copy.extend(
            stored
                .copy
                .into_iter()
                .filter(|path| !own.copy.contains(path)),
        );
        let pool = earlier.kept_in.join("git");
        self.saved_changes =
            (self.head.is_none() && pool.is_dir()).then(|| (pool, earlier.built.after.clone()));
        let inherits = *recipe != own || self.saved_changes.is_some();
        recipe.folder = stored.folder;
        self.check().map(|()| inherits)
    }

    /// Refuses what would reach from a scratch tree into the user's.
    fn check(&self) -> Result<(), Error> {
        let Recipe {
            folder,
            copy,
            command,
            ..
        } = &self.recipe;
        let is_inside = |path: &Path| {
            path.components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        for path in copy.iter().chain([folder]) {
            let own = self.repo.join(path);
            let cause = match own.symlink_metadata() {
                _ if !is_inside(path) => "it is not in the repository",
                Err(_) if path != folder => "there is no such file",
                _ if own
                    .read_link()
                    .is_ok_and(|target| target.starts_with(&self.repo)) =>
                {
                    "it is a link into your work tree"
                }
                _ => continue,
            };
            return Err(Error::Copy {
                path: path.clone(),
                cause,
            });
        }
        let is_shared = |(at, word): &(usize, &String)| {
            let is_tracked = || {
                Git(&self.repo, &[])
                    .run(&["ls-files", "--error-unmatch", "--", word])
                    .is_ok()
            };
            // A program in an untracked `bin` is likely a virtual environment's, which both sides can share.
            Path::new(word).starts_with(&self.repo)
                && (is_tracked() || (*at == 0 && !word.contains("/bin/")))
        };
        command
            .iter()
            .enumerate()
            .find(is_shared)
            .map_or(Ok(()), |(_, word)| Err(Error::OutsideScratch(word.clone())))
    }

    /// What will be built and run, a line for each thing.
    pub fn outline(&self) -> Vec<String> {
        let Recipe {
            build,
            command,
            ready,
            load,
            copy,
            folder,
            ..
        } = &self.recipe;
        let head = match (&self.head, &self.saved_changes) {
            (Some(head), _) => format!("{head:.12}"),
            (None, Some(_)) => "the uncommitted changes that were saved with the report".to_owned(),
            (None, None) => "the work tree".to_owned(),
        };
        let command: Vec<_> = command.iter().map(|word| quote(word)).collect();
        let budget = self.budget.as_secs();
        let mut lines = vec![format!(
            "Comparing {:.12} with {head}, in scratch copies of {}.",
            self.base,
            self.repo.display()
        )];
        lines.extend(
            folder
                .file_name()
                .map(|_| format!("  in      {}", folder.display())),
        );
        lines.extend(
            copy.iter()
                .map(|path| format!("  copy    {}", path.display())),
        );
        lines.extend(build.iter().map(|build| format!("  build   {build}")));
        lines.push(format!("  run     {}", command.join(" ")));
        lines.extend(ready.iter().map(|ready| format!("  ready   {ready}")));
        lines.extend(load.iter().map(|load| format!("  load    {load}")));
        let (least, most) = (LOOKS[0], LOOKS[LOOKS.len() - 1]);
        lines.push(format!("That takes two clean builds, and {least} to {most} timed runs of each for up to about {budget} s."));
        lines.extend(self.verify.then(|| {
            "Each revert adds an incremental build, and runs for up to as long again.".to_owned()
        }));
        lines
    }
}
