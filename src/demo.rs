//! `hotdiff demo`: a real triage of the recordings in `profiles-samples/demo`.

use std::path::Path;
use std::{env, fs, io};

use anyhow::{Context, Result};
use hotdiff_engine::{CompareSettings, Diff, DiffSource, RankSettings, Ranker, Steps};
use hotdiff_schema::{Pair, Report, TreeSize};
use tempfile::TempDir;

use crate::models::{LocalModel, ranker};

macro_rules! embed {
    ($($path:literal),* $(,)?) => {
        [$(($path, include_bytes!(concat!("../profiles-samples/demo/", $path)) as &[u8])),*]
    };
}

const FILES: &[(&str, &[u8])] = &embed![
    "after/1.perf.data.gz",
    "after/2.perf.data.gz",
    "after/3.perf.data.gz",
    "before/1.perf.data.gz",
    "before/2.perf.data.gz",
    "before/3.perf.data.gz",
    "change.diff",
    "source/logstat.h",
    "source/main.c",
    "source/parse.c",
    "source/routes.c",
    "source/sessions.c",
    "symbols/after.debug",
    "symbols/before.debug",
];

/// This is where the same files are in a checkout, so the report's commands can be run there.
const FOLDER: &str = "profiles-samples/demo";

/// Unpacks the recordings, and triages them. It works in the temporary folder meanwhile, so that
/// the report's paths are the same on every machine.
pub fn run(model: &LocalModel, tree: TreeSize, steps: Steps) -> Result<Report> {
    let unpacked = unpack()
        .context("the demo cannot be unpacked; set TMPDIR to a folder that can be written")?;
    let users_folder = env::current_dir();

    env::set_current_dir(unpacked.path())?;
    let report = triage(model, tree, steps);
    if let Ok(folder) = users_folder {
        env::set_current_dir(folder)?;
    }
    report
}

/// Writes the embedded files to a temporary folder, below [`FOLDER`].
fn unpack() -> io::Result<TempDir> {
    let top = tempfile::tempdir()?;
    for (name, bytes) in FILES {
        let path = top.path().join(FOLDER).join(name);
        fs::create_dir_all(path.parent().unwrap_or(top.path()))?;
        fs::write(path, bytes)?;
    }
    Ok(top)
}

/// Does what `hotdiff triage` would with the demo's files.
fn triage(model: &LocalModel, tree: TreeSize, steps: Steps) -> Result<Report> {
    let path = |name| Path::new(FOLDER).join(name);

    let mut settings = CompareSettings::new(Pair::from_fn(|side| vec![path(side.name())]));
    settings.workload = Some("summarizes an access log of 3 million requests".to_owned());
    settings.reading.tree = tree;
    settings.reading.steps = steps;
    settings.reading.symbols.folders = vec![path("symbols")];
    // The machine's own libraries would make the report differ from one machine to the next.
    settings.reading.symbols.only_folders = true;

    let diff = Diff {
        folder: path("source"),
        source: DiffSource::Patch(path("change.diff")),
    };
    let ranker = Ranker {
        settings: &RankSettings::new(ranker()?),
        scorer: model,
    };
    let (report, _) = hotdiff_engine::triage(&settings, &diff, &Vec::new(), ranker)?;
    Ok(report)
}
