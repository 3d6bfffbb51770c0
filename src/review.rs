//! The commands that start from results: `review`, `alert` and `baseline`.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use hotdiff_report::Finding;
use hotdiff_schema::{Baseline, Inventory, Response, Review, TreeSize, Verdict};

use crate::flags::{AlertFlags, BaselineCommand, OutputFlags, ReviewFlags, SetFlags};
use crate::models::LocalModel;
use crate::{output, progress};

const SAVED_IN: &str = ".perf-reviews";

pub fn review(flags: &ReviewFlags) -> Result<Option<Verdict>> {
    let sides = &flags.sides;
    if !flags.list.is_empty() {
        let inventory = progress::during(|steps| hotdiff_engine::list(&flags.list, &steps))?;
        return show_inventory(inventory, &sides.output).map(|()| None);
    }
    let model = LocalModel::choose(sides.ranking.model.as_deref())?;
    let review = progress::during(|steps| {
        let mut settings = flags.settings(steps)?;
        let tree = &mut settings.comparison.reading.tree;
        if flags.save.is_some() && matches!(tree, TreeSize::Nothing) {
            *tree = TreeSize::Largest;
        }
        anyhow::Ok(hotdiff_engine::review(&settings, &model)?)
    })?;
    if let Some(version) = &flags.save {
        let version = version
            .clone()
            .or_else(|| hotdiff_engine::version(&sides.diff.settings()));
        save(
            &sides.output.shared(review.clone())?,
            version.as_deref().unwrap_or("review"),
        )?;
    }
    show_review(review, &sides.output).map(Some)
}

pub fn show_inventory(inventory: Inventory, flags: &OutputFlags) -> Result<()> {
    output::warnings(&inventory.warnings);
    output::result(Finding::Inventory(&flags.shared(inventory)?), flags)
}

pub fn show_review(review: Review, flags: &OutputFlags) -> Result<Verdict> {
    output::warnings(&review.warnings);
    let review = flags.shared(review)?;
    output::result(Finding::Review(&review), flags)?;
    Ok(review.verdict)
}

pub fn alert(flags: &AlertFlags) -> Result<Option<Verdict>> {
    let model = LocalModel::choose(flags.sides.ranking.model.as_deref())?;
    let response = progress::during(|steps| {
        anyhow::Ok(hotdiff_engine::alert(
            &flags.file,
            flags.circumstances(),
            flags.settings(steps)?.as_ref(),
            &model,
        )?)
    })?;
    show_response(response, &flags.sides.output)
}

pub fn show_response(response: Response, flags: &OutputFlags) -> Result<Option<Verdict>> {
    output::warnings(&response.warnings);
    let response = flags.shared(response)?;
    output::result(Finding::Alert(&response), flags)?;
    Ok(response.verdict)
}

pub fn baseline(command: BaselineCommand) -> Result<()> {
    let here = Path::new(".");
    let store = |flags: &SetFlags, reason, by| {
        let mut warnings = Vec::new();
        let stored = progress::during(|steps| {
            let mut new = flags.settings(steps);
            (new.reason, new.by) = (reason, by);
            flags
                .store
                .open(here)
                .store(&flags.name, &new, &mut warnings)
        })?;
        output::warnings(&warnings);
        show_baselines(vec![stored], &flags.output)
    };
    match command {
        BaselineCommand::Set(flags) => store(&flags, None, None),
        BaselineCommand::Accept { reason, by, set } => store(&set, Some(reason), by),
        BaselineCommand::List { store, output } => {
            show_baselines(store.open(here).list()?, &output)
        }
        BaselineCommand::Show {
            name,
            store,
            output,
        } => show_baselines(store.open(here).history(&name)?, &output),
    }
}

pub fn show_baselines(all: Vec<Baseline>, flags: &OutputFlags) -> Result<()> {
    output::result(Finding::Baselines(&flags.shared(all)?), flags)
}

/// As JSON, which `hotdiff report` renders again, and as Markdown. An earlier review of the version stays.
fn save(review: &Review, version: &str) -> Result<()> {
    let folder = hotdiff_engine::project_root(Path::new(".")).join(SAVED_IN);
    let name = version.replace(
        |it: char| !it.is_alphanumeric() && !"._-+".contains(it),
        "-",
    );
    let name = Some(name.trim_start_matches('.'))
        .filter(|it| !it.is_empty())
        .unwrap_or("review");
    let finding = Finding::Review(review);
    let claim = || {
        fs::create_dir_all(&folder)?;
        let mut staged =
            output::stage(&folder, |file| file.write_all(finding.to_json().as_bytes()))?;
        let mut count = 1;
        loop {
            let path = folder.join(if count == 1 {
                format!("{name}.json")
            } else {
                format!("{name}-{count}.json")
            });
            match staged.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(taken) if path.symlink_metadata().is_ok() => {
                    (staged, count) = (taken.file, count + 1)
                }
                Err(failure) => return Err(failure.error),
            }
        }
    };
    let path = claim().with_context(|| {
        format!(
            "{}: the review cannot be saved there; check the folder and the free space",
            folder.display()
        )
    })?;
    output::stage(&folder, |file| {
        file.write_all(finding.to_markdown().as_bytes())
    })?
    .persist(path.with_extension("md"))?;
    output::note(&format!(
        "saved as {}, and as Markdown beside it",
        path.display()
    ));
    Ok(())
}
