//! What an experiment is asked to do, and how it tells what it is doing.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use hotdiff_change::Repository;
use hotdiff_delta::LOOKS;
use hotdiff_engine::quote;
use hotdiff_rank::Recipe;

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
    /// For the repository that holds `folder`, with the defaults of the command line. The recipe's
    /// folder and what it copies are taken from `folder` too.
    pub fn new(
        folder: &Path,
        base: &str,
        head: Option<&str>,
        mut recipe: Recipe,
    ) -> Result<Self, Error> {
        let repository = Repository::open(folder)?;
        let repo = repository.root().canonicalize().map_err(Error::io(folder))?;
        let inside = |path: &Path| {
            Some(folder.join(path).canonicalize().ok()?.strip_prefix(&repo).ok()?.to_owned())
        };
        for path in &mut recipe.copy {
            // A link is copied as it is, wherever it leads.
            let named = path
                .file_name()
                .zip(path.parent())
                .and_then(|(name, parent)| Some(inside(parent)?.join(name)));
            let refused = |cause| Error::Copy { path: path.clone(), cause };
            let named = named.ok_or_else(|| refused("it is not in the repository"))?;
            repo.join(&named).symlink_metadata().map_err(|_| refused("there is no such file"))?;
            *path = named;
        }
        recipe.folder = inside(&recipe.folder).unwrap_or_default();
        let is_own = |word: &&String| {
            Path::new(word).components().next() == Some(Component::RootDir)
                && Path::new(word).starts_with(&repo)
        };
        if let Some(word) =
            recipe.command.first().filter(is_own).filter(|word| !word.contains("/bin/"))
        {
            return Err(Error::OutsideScratch(word.clone()));
        }
        let commit = |name: &str| {
            repository.resolve(name)?;
            Ok::<_, Error>(repository.resolve(&format!("{name}^{{commit}}"))?.hash().to_owned())
        };
        let variable =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let cache =
            variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let sessions = variable("HOTDIFF_RUNS")
            .unwrap_or_else(|| cache.unwrap_or_else(std::env::temp_dir).join("hotdiff/runs"));
        Ok(Self {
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
        })
    }

    /// What will be built and run, a line for each thing.
    pub fn outline(&self) -> Vec<String> {
        let Recipe { build, command, ready, load, copy, .. } = &self.recipe;
        let head =
            self.head.as_ref().map_or("the work tree".to_owned(), |head| format!("{head:.12}"));
        let command: Vec<_> = command.iter().map(|word| quote(word)).collect();
        let budget = self.budget.as_secs();
        let mut lines = vec![format!(
            "Comparing {:.12} with {head}, in scratch copies of {}.",
            self.base,
            self.repo.display()
        )];
        lines.extend(copy.iter().map(|path| format!("  copy    {}", path.display())));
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
