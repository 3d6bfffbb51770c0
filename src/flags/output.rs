//! The flags that say how and where a result is written.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use hotdiff_engine::ReadSettings;
use hotdiff_report::{OUTPUTS, Output, redact};
use hotdiff_schema::TreeSize;
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// How to write the result
    #[arg(long, default_value = "text", ignore_case = true, value_parser = format_parser())]
    pub format: Output,
    /// Write the result to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Leave out source text, paths and commands; function names stay
    #[arg(long)]
    redact: bool,
}

impl OutputFlags {
    /// Returns a result as it may be shown: redacted if `--redact` was given.
    pub fn shared<T: Serialize + DeserializeOwned>(&self, result: T) -> serde_json::Result<T> {
        if self.redact {
            redact(&result)
        } else {
            Ok(result)
        }
    }

    /// Has the profiles read with no more work than the chosen format needs.
    pub fn suit(&self, reading: &mut ReadSettings) {
        reading.tree = self.tree_size();
        reading.skips_hashes = !self.format.shows_provenance();
    }

    /// Tells how much of the call tree a result must hold for the chosen format.
    pub fn tree_size(&self) -> TreeSize {
        self.format.tree_size
    }
}

/// Accepts the name of any output format. clap lists the names in `--help` and in completions.
fn format_parser() -> impl TypedValueParser<Value = Output> {
    let names = OUTPUTS
        .iter()
        .map(|output| PossibleValue::new(output.name).aliases(output.aliases));
    PossibleValuesParser::new(names).try_map(|name| Output::named(&name).ok_or("no such format"))
}
