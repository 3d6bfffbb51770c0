//! The commands that start from results: `review`, `alert` and `baseline`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hotdiff_engine::NewBaseline;
use hotdiff_report::Finding;
use hotdiff_schema::{Baseline, Inventory, Response, Review, TreeSize, Verdict};

use crate::flags::{AlertFlags, BaselineCommand, OutputFlags, ReviewFlags, SetFlags};
use crate::models::LocalModel;
use crate::{output, progress};

/// The folder at the project's root in which `--save` keeps reviews.
const SAVED_IN: &str = ".perf-reviews";
/// The name of a saved review if the version is unknown, or makes no file name.
const UNNAMED: &str = "review";

/// Runs `hotdiff review`. With `--list` nothing is judged, so there is no verdict.
pub fn review(flags: &ReviewFlags) -> Result<Option<Verdict>> {
    let sides = &flags.sides;
    if !flags.list.is_empty() {
        let inventory = progress::during(|steps| hotdiff_engine::list(&flags.list, &steps))?;
        show_inventory(inventory, &sides.output)?;
        return Ok(None);
    }

    let model = LocalModel::choose(sides.ranking.model.as_deref())?;
    let review = progress::during(|steps| {
        let mut settings = flags.settings(steps)?;
        // A saved review has its inputs' hashes. It may be rendered as a page later, and its flame
        // graph needs the call tree.
        if flags.save.is_some() {
            let reading = &mut settings.comparison.reading;
            reading.skips_hashes = false;
            if matches!(reading.tree, TreeSize::Nothing) {
                reading.tree = TreeSize::Largest;
            }
        }
        anyhow::Ok(hotdiff_engine::review(&settings, &model)?)
    })?;

    if let Some(stated_version) = flags.save.clone() {
        let version = stated_version.or_else(|| hotdiff_engine::version(&sides.diff.settings()));
        let name = file_stem(&version.unwrap_or_default());
        save(&sides.output.shared(review.clone())?, &name)?;
    }
    show_review(review, &sides.output).map(Some)
}

/// Runs `hotdiff alert`. Without replicates or profiles there is no verdict.
pub fn alert(flags: &AlertFlags) -> Result<Option<Verdict>> {
    let model = LocalModel::choose(flags.sides.ranking.model.as_deref())?;
    let response = progress::during(|steps| {
        let settings = flags.settings(steps)?;
        let circumstances = flags.circumstances();
        anyhow::Ok(hotdiff_engine::alert(
            &flags.file,
            circumstances,
            settings.as_ref(),
            &model,
        )?)
    })?;

    show_response(response, &flags.sides.output)
}

/// Runs one of the subcommands of `hotdiff baseline`.
pub fn baseline(command: BaselineCommand) -> Result<()> {
    let here = Path::new(".");
    match command {
        BaselineCommand::Set(flags) => store_baseline(&flags, None, None),
        BaselineCommand::Accept { reason, by, set } => store_baseline(&set, Some(reason), by),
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

/// Prints a review's warnings, writes the review, and returns its verdict.
pub fn show_review(review: Review, flags: &OutputFlags) -> Result<Verdict> {
    output::warnings(&review.warnings);
    let review = flags.shared(review)?;
    output::result(Finding::Review(&review), flags)?;
    Ok(review.verdict)
}

/// Prints the warnings of an alert's answer, writes the answer, and returns its verdict.
pub fn show_response(response: Response, flags: &OutputFlags) -> Result<Option<Verdict>> {
    output::warnings(&response.warnings);
    let response = flags.shared(response)?;
    output::result(Finding::Alert(&response), flags)?;
    Ok(response.verdict)
}

/// Prints the warnings of `review --list`, and writes what it found.
pub fn show_inventory(inventory: Inventory, flags: &OutputFlags) -> Result<()> {
    output::warnings(&inventory.warnings);
    output::result(Finding::Inventory(&flags.shared(inventory)?), flags)
}

/// Writes the records of some baselines.
pub fn show_baselines(baselines: Vec<Baseline>, flags: &OutputFlags) -> Result<()> {
    output::result(Finding::Baselines(&flags.shared(baselines)?), flags)
}

/// Stores a new version of a baseline, and shows its record. With a `reason`, the version is a
/// regression that `by` accepts.
fn store_baseline(flags: &SetFlags, reason: Option<String>, by: Option<String>) -> Result<()> {
    let baselines = flags.store.open(Path::new("."));
    let mut warnings = Vec::new();
    let stored = progress::during(|steps| {
        let new = NewBaseline {
            reason,
            by,
            ..flags.settings(steps)
        };
        baselines.store(&flags.name, &new, &mut warnings)
    })?;

    output::warnings(&hotdiff_report::wording::warnings(&warnings));
    show_baselines(vec![stored], &flags.output)
}

/// Makes the name of a file from a version, which may be any text. The name cannot lead into
/// another folder, and is not hidden.
fn file_stem(version: &str) -> String {
    let is_unsafe = |letter: char| !letter.is_alphanumeric() && !"._-+".contains(letter);
    match version.replace(is_unsafe, "-").trim_start_matches('.') {
        "" => UNNAMED.to_owned(),
        stem => stem.to_owned(),
    }
}

/// Saves a review in the project as JSON, which `hotdiff report` renders again, and as Markdown.
fn save(review: &Review, stem: &str) -> Result<()> {
    let folder = hotdiff_engine::project_root(Path::new(".")).join(SAVED_IN);
    let finding = Finding::Review(review);

    let path = write_under_free_name(&folder, stem, &finding.to_json()).with_context(|| {
        format!(
            "{}: the review cannot be saved there; check the folder and the free space",
            folder.display()
        )
    })?;
    let markdown = output::stage(&folder, |file| {
        file.write_all(finding.to_markdown().as_bytes())
    })?;
    markdown.persist(path.with_extension("md"))?;

    output::note(&format!(
        "saved as {}, and as Markdown beside it",
        path.display()
    ));
    Ok(())
}

/// Writes JSON to the first of `STEM.json`, `STEM-2.json` and so on that is free, and returns its
/// path. No file is ever replaced, even if another hotdiff saves a review at the same time.
fn write_under_free_name(folder: &Path, stem: &str, json: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let mut staged = output::stage(folder, |file| file.write_all(json.as_bytes()))?;

    let mut path = folder.join(format!("{stem}.json"));
    let mut number = 1;
    loop {
        match staged.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if path.symlink_metadata().is_ok() => staged = taken.file,
            Err(failure) => return Err(failure.error),
        }
        number += 1;
        path = folder.join(format!("{stem}-{number}.json"));
    }
}
