//! Reads back what a command saved with `--format json`.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use hotdiff_report::Check;
use hotdiff_results::{Baseline, Inventory, Response, Review};
use hotdiff_schema::{Listing, Report, SCHEMA};
use serde::Deserialize;
use serde::de::IgnoredAny;

pub enum Saved {
    Report(Box<Report>),
    Listing(Box<Listing>),
    Review(Box<Review>),
    Alert(Box<Response>),
    Inventory(Inventory),
    Baselines(Vec<Baseline>),
    Checks(Vec<Check>),
}

/// The fields that tell one kind from another.
#[derive(Deserialize)]
struct Kind {
    schema: Option<u32>,
    kind: Option<String>,
    metrics: Option<IgnoredAny>,
    files: Option<IgnoredAny>,
    baselines: Option<Vec<Baseline>>,
    checks: Option<Vec<Check>>,
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Saved> {
    parse(path).map_err(|cause| {
        anyhow!(
            "{}: {cause}; pass a report that hotdiff saved with --format json",
            path.display()
        )
    })
}

fn parse(path: &Path) -> Result<Saved> {
    let bytes = hotdiff_profile::read_inflated(path)?;
    let text = hotdiff_profile::decode_text(&bytes);
    ensure!(text.trim_start().starts_with('{'), "it is no JSON report");
    hotdiff_profile::limits::check_json_tree(&text)?;
    Ok(match serde_json::from_str(&text)? {
        Kind {
            schema: Some(schema),
            ..
        } if schema > SCHEMA => {
            bail!("a newer hotdiff saved it, in schema {schema}")
        }
        Kind {
            kind: Some(kind), ..
        } if kind == "review" => Saved::Review(serde_json::from_str(&text)?),
        Kind {
            kind: Some(kind), ..
        } if kind == "alert" => Saved::Alert(serde_json::from_str(&text)?),
        Kind {
            schema: Some(_), ..
        } => Saved::Report(serde_json::from_str(&text)?),
        Kind {
            metrics: Some(_), ..
        } => Saved::Listing(serde_json::from_str(&text)?),
        Kind { files: Some(_), .. } => Saved::Inventory(serde_json::from_str(&text)?),
        Kind {
            baselines: Some(all),
            ..
        } => Saved::Baselines(all),
        Kind {
            checks: Some(checks),
            ..
        } => Saved::Checks(checks),
        _ => bail!("it is JSON of another kind"),
    })
}
