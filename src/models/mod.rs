//! What is embedded from `models/`, and the model as the ranking sees it.

mod commands;
mod shelf;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hotdiff_engine::Triage;
use hotdiff_model::{Installed, Model, ModelError, Passage, PassageOutput};
use hotdiff_rank::{Opinion, Parameters, Prompt, Scorer};
use hotdiff_schema::{ModelIdentity, Provenance, Report};

pub use self::commands::{pull, run};
pub use self::shelf::Shelf;

const PROMPT: &str = include_str!("../../models/prompt.txt");
const RANKER: &str = include_str!("../../models/ranker.json");

pub const NO_MODEL: &str = match cfg!(feature = "pull") {
    true => {
        "no model is installed; `hotdiff model pull` installs one, or `hotdiff model import FILE` without a network"
    }
    false => "no model is installed; `hotdiff model import FILE` installs one",
};

pub fn ranker() -> Result<Parameters> {
    Ok(serde_json::from_str(RANKER)?)
}

/// The model that `--model` stands for. It is loaded only if there are suspects to score.
pub struct LocalModel {
    choice: Choice,
    warning: Cell<Option<String>>,
}

enum Choice {
    Declined,
    /// Nothing was asked for, so a model that is missing or broken is only worth a warning.
    Default(Result<Option<Installed>, ModelError>),
    Named(Installed),
    File(PathBuf),
}

impl LocalModel {
    pub fn choose(flag: Option<&str>) -> Result<Self> {
        let shelf = Shelf::open()?;
        let is_file = |name: &str| {
            let looks_like_path = name.contains(['/', '\\']) || name.ends_with(".gguf");
            Path::new(name).is_file() || (looks_like_path && !shelf.knows(name))
        };
        let choice = match flag {
            None => Choice::Default(shelf.first()),
            Some("none") => Choice::Declined,
            Some(path) if is_file(path) => {
                Model::check(path.as_ref())?;
                Choice::File(path.into())
            }
            Some(_) => {
                let installed = shelf.require(flag)?;
                Model::check(&installed.path)?;
                Choice::Named(installed)
            }
        };
        Ok(Self {
            choice,
            warning: Cell::new(None),
        })
    }

    pub fn triage(&self, triage: &Triage) -> Result<Report, hotdiff_engine::Error> {
        let mut report = hotdiff_engine::triage(triage, self)?;
        self.account(
            report.triage.as_ref(),
            &mut report.warnings,
            report.provenance.as_mut(),
        );
        Ok(report)
    }

    /// Says where the model came from if it ran, and why not if it should have.
    pub fn account(
        &self,
        triage: Option<&hotdiff_schema::Triage>,
        warnings: &mut Vec<String>,
        provenance: Option<&mut Provenance>,
    ) {
        warnings.extend(self.warning.take());
        let has_run = triage.is_some_and(|triage| triage.model.is_some());
        if let Some(provenance) = provenance.filter(|_| has_run)
            && let Choice::Named(model) | Choice::Default(Ok(Some(model))) = &self.choice
        {
            let origin = format!("{} {}", model.repository, model.revision);
            provenance.model = Some(origin.trim_end().to_owned());
        }
    }
}

impl Scorer for LocalModel {
    type Error = ModelError;

    fn template(&self) -> &str {
        PROMPT
    }

    fn read(
        &self,
        prompts: &[Prompt],
    ) -> Result<Option<(ModelIdentity, Vec<Opinion>)>, ModelError> {
        let run = |name: &str, path: &Path, sha256| {
            let identity = ModelIdentity {
                name: name.to_owned(),
                sha256,
            };
            Ok::<_, ModelError>(Some((identity, opinions(&Model::load(path)?, prompts)?)))
        };
        let run_installed = |model: &Installed| {
            model
                .verify()
                .and_then(|()| run(&model.name, &model.path, model.sha256.clone()))
        };
        let go_without = |cause: &dyn ToString| {
            self.warning.set(Some(format!(
                "ranked by evidence alone: {}",
                cause.to_string()
            )));
            Ok(None)
        };
        match &self.choice {
            Choice::Declined => Ok(None),
            Choice::Named(model) => run_installed(model),
            Choice::File(path) => run(
                &path.file_name().unwrap_or_default().to_string_lossy(),
                path,
                hotdiff_model::sha256(path)?,
            ),
            Choice::Default(Ok(Some(model))) => {
                run_installed(model).or_else(|cause| go_without(&cause))
            }
            Choice::Default(Ok(None)) => go_without(&NO_MODEL),
            Choice::Default(Err(cause)) => go_without(cause),
        }
    }
}

fn opinions(model: &Model, prompts: &[Prompt]) -> Result<Vec<Opinion>, ModelError> {
    fn passages(
        Prompt {
            opening,
            new_lines,
            closing,
            names,
        }: &Prompt,
    ) -> [Passage<'_>; 4] {
        [
            Passage::Read(opening),
            Passage::Scored(new_lines),
            Passage::Read(closing),
            Passage::Scored(names),
        ]
    }
    let opinion = |[_, new_lines, closing, names]: [PassageOutput; 4]| Opinion {
        names: names.log_likelihood,
        surprise: -new_lines.log_likelihood / new_lines.tokens.max(1) as f64,
        state: new_lines
            .state
            .iter()
            .zip(closing.state)
            .map(|(one, other)| (one + other) / 2.0)
            .collect(),
    };
    Ok(model
        .read(&prompts.iter().map(passages).collect::<Vec<_>>())?
        .into_iter()
        .map(opinion)
        .collect())
}
