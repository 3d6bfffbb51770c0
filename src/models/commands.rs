//! `hotdiff model`: pull, import, export, list and verify.

use std::io::BufWriter;

use anyhow::{Result, bail, ensure};
use hotdiff_model::{Import, Installed, Model, Progress, Store};
use indicatif::{ProgressBar, ProgressStyle};

use super::shelf::Shelf;
use crate::flags::ModelCommand;
use crate::output;

/// The catalogue's models are published with the name of this licence, and without its text.
const APACHE: (&str, &[u8]) = ("Apache-2.0", include_bytes!("../../LICENSE-APACHE"));

pub fn run(command: ModelCommand) -> Result<()> {
    let shelf = Shelf::open()?;
    match command {
        ModelCommand::Pull { name } => pull(name.as_deref()),
        ModelCommand::Import {
            source,
            name,
            replace,
        } => {
            let import = Import {
                source: &source,
                name: name.as_deref(),
                replace,
                catalogue: &shelf.catalogue,
            };
            install(|show| Ok(Store::for_user()?.import(import, &show)?))
        }
        ModelCommand::Export { name, output } => {
            let model = shelf.require(name.as_deref())?;
            export(
                &model,
                &output.unwrap_or_else(|| format!("{}.tar", model.name).into()),
            )
        }
        ModelCommand::List => output::verbatim(list(&shelf)),
        ModelCommand::Verify { name } => verify(&shelf, name.as_deref()),
    }
}

#[cfg(feature = "pull")]
pub fn pull(name: Option<&str>) -> Result<()> {
    let shelf = Shelf::open()?;
    let entry = shelf.catalogue.find(name)?;
    if !matches!(Store::for_user()?.get(&entry.name), Ok(Some(_))) {
        output::note(&format!(
            "Downloading {} ({} MB, {}).",
            entry.repository,
            entry.download_bytes / 1_000_000,
            entry.licence
        ));
    }
    install(|show| {
        Ok(hotdiff_model::pull(
            &Store::for_user()?,
            entry,
            std::sync::Arc::new(show),
        )?)
    })
}

/// A model that is here already needs no network, so a script can ask for it in any build.
#[cfg(not(feature = "pull"))]
pub fn pull(name: Option<&str>) -> Result<()> {
    let shelf = Shelf::open()?;
    let name = &shelf.catalogue.find(name)?.name;
    ensure!(
        shelf
            .require(Some(name))
            .is_ok_and(|model| model.verify().is_ok()),
        "this build has no network code; run `hotdiff model export` on a machine that has {name}, and `hotdiff model import` here"
    );
    Ok(())
}

fn install(
    work: impl FnOnce(Box<dyn Fn(Progress) + Send + Sync>) -> Result<Installed>,
) -> Result<()> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(
        "{msg:12} {wide_bar} {percent:>3}%",
    )?);
    let shown = bar.clone();
    let installed = work(Box::new(move |progress| {
        let (step, done, total) = match progress {
            Progress::Downloading(done, total) => ("downloading", done, total),
            Progress::Quantizing(done, total) => ("quantizing", done, total),
        };
        shown.set_message(step);
        shown.set_length(total);
        shown.set_position(done);
    }));
    bar.finish_and_clear();
    let Installed { name, path, .. } = installed?;
    output::note(&format!("{name} is installed as {}.", path.display()));
    Ok(())
}

fn export(model: &Installed, path: &std::path::Path) -> Result<()> {
    model.verify()?;
    let known = model
        .licence
        .eq_ignore_ascii_case(APACHE.0)
        .then(|| APACHE.1.to_vec());
    let licence = model.licence_text().or(known);
    if licence.is_none() {
        output::warnings(&[format!(
            "{} came without the text of its licence ({}); check that you may pass it on",
            model.name, model.licence
        )]);
    }
    output::save(path, |file| {
        model.export(licence.as_deref(), BufWriter::new(file))
    })?;
    output::note(&format!(
        "{} is in {}. `hotdiff model import` installs that file on another machine.",
        model.name,
        path.display()
    ));
    Ok(())
}

fn list(shelf: &Shelf) -> String {
    let names = shelf.names();
    let width = names.iter().map(String::len).max().unwrap_or(0) + 2;
    let line = |name: &String| {
        let found = shelf.get(name);
        let model = found.as_ref().ok().and_then(Option::as_ref);
        let state = match &found {
            Ok(None) => "not installed",
            Ok(Some(model)) if Model::check(&model.path).is_ok() => "installed",
            _ => "damaged",
        };
        let origin = match (shelf.catalogue.find(Some(name)), model) {
            (Ok(entry), _) if model.is_none_or(|it| it.revision == entry.revision) => format!(
                "{:>5} MB download  {}  {}",
                entry.download_bytes / 1_000_000,
                entry.licence,
                entry.repository
            ),
            (_, Some(model)) => format!(
                "{:>5} MB imported  {}  {}",
                model.path.metadata().map_or(0, |it| it.len() / 1_000_000),
                model.licence,
                model.repository
            ),
            (_, None) => String::new(),
        };
        hotdiff_report::printable(&format!("{name:width$}{state:<15}{origin}")) + "\n"
    };
    names.iter().map(line).collect()
}

/// Goes on past a damaged model, so that one run tells of all.
fn verify(shelf: &Shelf, name: Option<&str>) -> Result<()> {
    let found: Vec<_> = match name {
        Some(_) => vec![shelf.require(name)],
        None => shelf
            .names()
            .iter()
            .filter_map(|name| shelf.get(name).transpose())
            .collect(),
    };
    if found.is_empty() {
        bail!(super::NO_MODEL);
    }
    let mut failures = Vec::new();
    for model in found {
        match model.and_then(|model| model.verify().map(|()| model)) {
            Ok(model) => output::verbatim(format!(
                "{}: intact, SHA-256 {}\n",
                model.name, model.sha256
            ))?,
            Err(cause) => failures.push(cause.to_string()),
        }
    }
    ensure!(failures.is_empty(), failures.join(". "));
    Ok(())
}
