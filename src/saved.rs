//! Reads back what a command saved with `--format json`.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use hotdiff_report::Check;
use hotdiff_schema::{Baseline, Inventory, Listing, Report, Response, Review, SCHEMA};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// A saved result, of any kind that `hotdiff report` can render again.
pub enum Saved {
    Report(Box<Report>),
    Listing(Box<Listing>),
    Review(Box<Review>),
    Alert(Box<Response>),
    Inventory(Inventory),
    Baselines(Vec<Baseline>),
    Checks(Vec<Check>),
}

/// The top-level fields that tell one kind of saved result from another.
///
/// Only reviews and alerts state their `kind`. Files of version 1 have no tag for the others, and
/// must still open, so each of those is recognized by a field that no kind before it has.
#[derive(Deserialize)]
struct Markers {
    schema: Option<u32>,
    kind: Option<String>,
    metrics: Option<IgnoredAny>,
    files: Option<IgnoredAny>,
    baselines: Option<Vec<Baseline>>,
    checks: Option<Vec<Check>>,
}

/// Reads a saved result, which may be gzipped. The path `-` is standard input.
pub fn read(path: &Path) -> Result<Saved> {
    parse(path).map_err(|cause| {
        anyhow!(
            "{}: {cause}; pass a report that hotdiff saved with --format json",
            path.display()
        )
    })
}

/// Reads the text twice: once for its [`Markers`], and then as the type that they point to.
fn parse(path: &Path) -> Result<Saved> {
    let bytes = hotdiff_profile::read_inflated(path)?;
    let text = hotdiff_profile::decode_text(&bytes);
    ensure!(text.trim_start().starts_with('{'), "it is no JSON report");
    hotdiff_profile::limits::check_json_tree(&text)?;

    let markers: Markers = serde_json::from_str(&text)?;
    if let Some(schema) = markers.schema {
        ensure!(
            schema <= SCHEMA,
            "a newer hotdiff saved it, in schema {schema}"
        );
    }

    let kind = markers.kind.as_deref();
    Ok(if kind == Some("review") {
        Saved::Review(serde_json::from_str(&text)?)
    } else if kind == Some("alert") {
        Saved::Alert(serde_json::from_str(&text)?)
    } else if markers.schema.is_some() {
        Saved::Report(serde_json::from_str(&text)?)
    } else if markers.metrics.is_some() {
        Saved::Listing(serde_json::from_str(&text)?)
    } else if markers.files.is_some() {
        Saved::Inventory(serde_json::from_str(&text)?)
    } else if let Some(baselines) = markers.baselines {
        Saved::Baselines(baselines)
    } else if let Some(checks) = markers.checks {
        Saved::Checks(checks)
    } else {
        bail!("it is JSON of another kind")
    })
}
