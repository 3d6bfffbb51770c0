//! Embeds the ranker and the prompt from `models/`, and runs the language model for the ranking.

mod commands;
mod shelf;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use hotdiff_model::{Installed, Model, ModelError, Passage, PassageOutput};
use hotdiff_rank::{Opinion, Parameters, Prompt, Reply, Scorer, ScorerError};
use hotdiff_schema::ModelIdentity;

pub use self::commands::{pull, run};
pub use self::shelf::Shelf;

const PROMPT: &str = include_str!("../../models/prompt.txt");
const RANKER: &str = include_str!("../../models/ranker.json");

/// What to tell a user whose store has no model.
pub const NO_MODEL: &str = match cfg!(feature = "pull") {
    true => {
        "no model is installed; `hotdiff model pull` installs one, or `hotdiff model import FILE` \
         without a network"
    }
    false => "no model is installed; `hotdiff model import FILE` installs one",
};

/// Returns the ranker's weights and thresholds, which are part of the program.
pub fn ranker() -> Result<Parameters> {
    Ok(serde_json::from_str(RANKER)?)
}

/// The model that `--model` stands for. It is verified and loaded when there first are rivals to
/// choose among, and never again.
pub struct LocalModel {
    choice: Choice,
    loaded: OnceCell<Result<Loaded, Arc<ModelError>>>,
}

enum Choice {
    Declined,
    /// Nothing was asked for, so a model that is missing or broken is only worth a warning.
    Default(Result<Option<Installed>, ModelError>),
    Named(Installed),
    /// The path is absolute, because the demo reads the model from another working folder.
    File(PathBuf),
}

/// A model in memory, with what a report says about it.
struct Loaded {
    model: Model,
    identity: ModelIdentity,
    origin: Option<String>,
}

impl LocalModel {
    /// Finds the model for the value of `--model`. One that is asked for by name or path gets a
    /// quick check here, so that a mistake shows before any long work.
    pub fn choose(flag: Option<&str>) -> Result<Self> {
        let shelf = Shelf::open()?;
        let choice = match flag {
            None => Choice::Default(shelf.first()),
            Some("none") => Choice::Declined,
            Some(path) if is_file(path, &shelf) => {
                Model::check(path.as_ref())?;
                Choice::File(std::path::absolute(path)?)
            }
            Some(_) => {
                let installed = shelf.require(flag)?;
                Model::check(&installed.path)?;
                Choice::Named(installed)
            }
        };
        Ok(Self {
            choice,
            loaded: OnceCell::new(),
        })
    }

    /// Has the model read the prompts. Only the first call runs `load`, whether or not it succeeds.
    fn read_with(
        &self,
        load: impl FnOnce() -> Result<Loaded, ModelError>,
        prompts: &[Prompt],
    ) -> Result<Reply, ScorerError> {
        let loaded = self.loaded.get_or_init(|| load().map_err(Arc::new));
        let loaded = loaded.as_ref().map_err(Arc::clone)?;

        let passages: Vec<_> = prompts.iter().map(passages).collect();
        let outputs = loaded.model.read(&passages)?;
        Ok(Reply::Read {
            model: loaded.identity.clone(),
            origin: loaded.origin.clone(),
            opinions: outputs.into_iter().map(opinion).collect(),
        })
    }
}

impl Scorer for LocalModel {
    fn template(&self) -> &str {
        PROMPT
    }

    fn read(&self, prompts: &[Prompt]) -> Result<Reply, ScorerError> {
        let cause = match &self.choice {
            Choice::Declined => return Ok(Reply::Declined),
            Choice::Named(model) => return self.read_with(|| Loaded::installed(model), prompts),
            Choice::File(path) => return self.read_with(|| Loaded::file(path), prompts),
            Choice::Default(Ok(Some(model))) => {
                match self.read_with(|| Loaded::installed(model), prompts) {
                    Ok(reply) => return Ok(reply),
                    Err(error) => error.to_string(),
                }
            }
            Choice::Default(Ok(None)) => NO_MODEL.to_owned(),
            Choice::Default(Err(error)) => error.to_string(),
        };
        Ok(Reply::Unavailable { cause })
    }
}

impl Loaded {
    /// Loads a model from the store, if it is still what was installed.
    fn installed(installed: &Installed) -> Result<Self, ModelError> {
        let origin = format!("{} {}", installed.repository, installed.revision);
        Ok(Self {
            model: Model::load_installed(installed)?,
            identity: ModelIdentity {
                name: installed.name.clone(),
                sha256: installed.sha256.clone(),
            },
            origin: Some(origin.trim_end().to_owned()),
        })
    }

    /// Loads a GGUF file of the user's own, which goes by its file name.
    fn file(path: &Path) -> Result<Self, ModelError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            identity: ModelIdentity {
                name: name.into_owned(),
                sha256: hotdiff_model::sha256(path)?,
            },
            model: Model::load(path)?,
            origin: None,
        })
    }
}

/// Tells whether the value of `--model` is meant as a path and not as a model's name.
fn is_file(flag: &str, shelf: &Shelf) -> bool {
    let looks_like_path = flag.contains(['/', '\\']) || flag.ends_with(".gguf");
    Path::new(flag).is_file() || (looks_like_path && !shelf.knows(flag))
}

/// Splits a prompt into the passages that the model only reads and those whose likelihood it gives.
fn passages(prompt: &Prompt) -> [Passage<'_>; 4] {
    [
        Passage::Read(&prompt.opening),
        Passage::Scored(&prompt.new_lines),
        Passage::Read(&prompt.closing),
        Passage::Scored(&prompt.names),
    ]
}

/// Turns the model's output for each of the [`passages`] into the numbers that the ranking uses.
fn opinion([_, new_lines, _, names]: [PassageOutput; 4]) -> Opinion {
    Opinion {
        names: names.log_likelihood,
        surprise: -new_lines.log_likelihood / new_lines.tokens.max(1) as f64,
    }
}
