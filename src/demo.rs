//! `hotdiff demo`: a real triage of the recordings in `profiles-samples/demo`.

use std::fs;

use anyhow::{Context, Result};
use hotdiff_engine::{Comparison, Diff, DiffSource, Steps, Triage};
use hotdiff_schema::{Pair, Report, TreeSize};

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

/// Where the same files are in a checkout, which is where the report's commands can be run.
const CHECKOUT_FOLDER: &str = "profiles-samples/demo";

pub fn run(model: &LocalModel, tree: TreeSize, steps: Steps) -> Result<Report> {
    let unpack = || {
        let folder = tempfile::tempdir()?;
        for (name, bytes) in FILES {
            let path = folder.path().join(name);
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, bytes)?;
        }
        std::io::Result::Ok(folder)
    };
    let folder = unpack()
        .context("the demo cannot be unpacked; set TMPDIR to a folder that can be written")?;
    let path = |name| folder.path().join(name);

    let mut comparison = Comparison::new(Pair::from_fn(|side| vec![path(side.name())]));
    comparison.workload = Some("summarizes an access log of 3 million requests".to_owned());
    comparison.reading.symbols.folders = vec![path("symbols")];
    (comparison.reading.tree, comparison.reading.steps) = (tree, steps);
    // The report is then the same on every machine.
    comparison.reading.symbols.only_folders = true;
    let diff = Diff {
        folder: path("source"),
        source: DiffSource::Patch(path("change.diff")),
    };
    let mut report = hotdiff_engine::triage(&Triage::new(comparison, diff, ranker()?), model)?;

    let mut texts: Vec<&mut String> = Vec::new();
    if let Some(triage) = &mut report.triage {
        texts.extend(
            triage
                .suspects
                .iter_mut()
                .map(|it| &mut it.verify)
                .chain(&mut triage.recheck),
        );
    }
    if let Some(provenance) = &mut report.provenance {
        texts.extend(provenance.inputs.iter_mut().map(|input| &mut input.path));
        texts.extend(provenance.settings.values_mut().flatten());
    }
    for text in texts {
        *text = text.replace(&*folder.path().to_string_lossy(), CHECKOUT_FOLDER);
    }
    Ok(report)
}
