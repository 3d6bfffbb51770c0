//! What is embedded from `models/`, the `model` commands, and the model as the ranking sees it.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use hotdiff_engine::Triage;
use hotdiff_model::{Catalogue, Impression, Installed, Model, ModelError, Passage, Store};
use hotdiff_rank::{ModelIdentity, Opinion, Parameters, Prompt, Report, Scorer};

const CATALOGUE: &str = include_str!("../models/catalogue.toml");
const PROMPT: &str = include_str!("../models/prompt.txt");
const RANKER: &str = include_str!("../models/ranker.json");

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
        let catalogue = Catalogue::parse(CATALOGUE)?;
        let choice = match flag {
            Some("none") => Choice::Declined,
            Some(path)
                if Path::new(path).is_file()
                    || (catalogue.find(flag).is_err()
                        && (path.contains(['/', '\\']) || path.ends_with(".gguf"))) =>
            {
                Model::check(path.as_ref())?;
                Choice::File(path.into())
            }
            Some(_) => {
                let name = &catalogue.find(flag)?.name;
                let installed = Store::for_user()?
                    .get(name)?
                    .ok_or_else(|| ModelError::NotInstalled(name.clone()))?;
                Model::check(&installed.path)?;
                Choice::Named(installed)
            }
            None => Choice::Default(Store::for_user().and_then(|store| {
                catalogue
                    .entries()
                    .iter()
                    .find_map(|entry| store.get(&entry.name).transpose())
                    .transpose()
            })),
        };
        Ok(Self { choice, warning: Cell::new(None) })
    }

    pub fn triage(&self, triage: &Triage) -> Result<Report, hotdiff_engine::Error> {
        let mut report = hotdiff_engine::triage(triage, self)?;
        report.warnings.extend(self.warning.take());
        Ok(report)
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
            let identity = ModelIdentity { name: name.to_owned(), sha256 };
            Ok::<_, ModelError>(Some((identity, opinions(&Model::load(path)?, prompts)?)))
        };
        let run_installed = |model: &Installed| {
            model.verify().and_then(|()| run(&model.name, &model.path, model.sha256.clone()))
        };
        let go_without = |cause: &dyn ToString| {
            self.warning.set(Some(format!("ranked by evidence alone: {}", cause.to_string())));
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
            Choice::Default(Ok(None)) => {
                go_without(&"no model is installed; `hotdiff model pull` installs one")
            }
            Choice::Default(Err(cause)) => go_without(cause),
        }
    }
}

fn opinions(model: &Model, prompts: &[Prompt]) -> Result<Vec<Opinion>, ModelError> {
    fn passages(Prompt { opening, new_lines, closing, names }: &Prompt) -> [Passage<'_>; 4] {
        [
            Passage::Read(opening),
            Passage::Scored(new_lines),
            Passage::Read(closing),
            Passage::Scored(names),
        ]
    }
    let opinion = |[_, new_lines, closing, names]: [Impression; 4]| Opinion {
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

#[cfg(feature = "pull")]
pub fn pull(name: Option<&str>) -> Result<()> {
    use hotdiff_model::Progress;
    use indicatif::{ProgressBar, ProgressStyle};

    let (catalogue, store) = (Catalogue::parse(CATALOGUE)?, Store::for_user()?);
    let entry = catalogue.find(name)?;
    if !matches!(store.get(&entry.name), Ok(Some(_))) {
        crate::output::note(&format!(
            "Downloading {} ({} MB, {}).",
            entry.repository,
            entry.download_bytes / 1_000_000,
            entry.licence
        ));
    }
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{msg:12} {wide_bar} {percent:>3}%")?);
    let shown = bar.clone();
    let show = move |progress| {
        let (step, done, total) = match progress {
            Progress::Downloading(done, total) => ("downloading", done, total),
            Progress::Quantizing(done, total) => ("quantizing", done, total),
        };
        shown.set_message(step);
        shown.set_length(total);
        shown.set_position(done);
    };
    let installed = hotdiff_model::pull(&store, entry, std::sync::Arc::new(show));
    bar.finish_and_clear();
    crate::output::note(&format!("{} is installed as {}.", entry.name, installed?.path.display()));
    Ok(())
}

#[cfg(not(feature = "pull"))]
pub fn pull(_: Option<&str>) -> Result<()> {
    bail!(
        "this build has no network code; pull the model with another build, and copy its folder to {}",
        Store::for_user()?.root().display()
    )
}

pub fn list() -> Result<String> {
    let (catalogue, store) = (Catalogue::parse(CATALOGUE)?, Store::for_user()?);
    let line = |entry: &hotdiff_model::Entry| {
        let state = match store.get(&entry.name) {
            Ok(Some(_)) => "installed",
            Ok(None) => "not installed",
            Err(_) => "damaged",
        };
        format!(
            "{:<14}{state:<15}{:>5} MB download  {}  {}\n",
            entry.name,
            entry.download_bytes / 1_000_000,
            entry.licence,
            entry.repository
        )
    };
    Ok(catalogue.entries().iter().map(line).collect())
}

pub fn verify(name: Option<&str>) -> Result<String> {
    let (catalogue, store) = (Catalogue::parse(CATALOGUE)?, Store::for_user()?);
    let wanted = &catalogue.find(name)?.name;
    let mut lines = String::new();
    for entry in catalogue.entries().iter().filter(|entry| name.is_none() || entry.name == *wanted)
    {
        if let Some(installed) = store.get(&entry.name)? {
            installed.verify()?;
            lines += &format!("{}: intact, SHA-256 {}\n", entry.name, installed.sha256);
        }
    }
    if lines.is_empty() {
        bail!(ModelError::NotInstalled(wanted.clone()));
    }
    Ok(lines)
}
