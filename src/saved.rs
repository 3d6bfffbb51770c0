//! Reads back what a command saved with `--format json`.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use hotdiff_rank::{Listing, Report, SCHEMA};
use serde::Deserialize;
use serde::de::IgnoredAny;

pub enum Saved {
    Report(Box<Report>),
    Listing(Box<Listing>),
}

/// The fields that tell one kind from another.
#[derive(Deserialize)]
struct Kind {
    schema: Option<u32>,
    metrics: Option<IgnoredAny>,
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Saved> {
    parse(path).map_err(|cause| {
        anyhow!("{}: {cause}; pass a report that hotdiff saved with --format json", path.display())
    })
}

fn parse(path: &Path) -> Result<Saved> {
    let bytes = hotdiff_profile::read_inflated(path)?;
    let text = hotdiff_profile::decode_text(&bytes);
    ensure!(text.trim_start().starts_with('{'), "it is no JSON report");
    Ok(match serde_json::from_str(&text)? {
        Kind { schema: Some(schema), .. } if schema > SCHEMA => {
            bail!("a newer hotdiff saved it, in schema {schema}")
        }
        Kind { schema: Some(_), .. } => Saved::Report(serde_json::from_str(&text)?),
        Kind { metrics: Some(_), .. } => Saved::Listing(serde_json::from_str(&text)?),
        _ => bail!("it is JSON of another kind"),
    })
}
