//! How and where a result is written.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hotdiff_report::{Format, redact};
use hotdiff_schema::TreeSize;
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// How to write the result
    #[arg(long, default_value = "text", ignore_case = true)]
    format: FormatName,
    /// Write the result to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Leave out source text, paths and commands; function names stay
    #[arg(long)]
    redact: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
    Html,
    Sarif,
    Pprof,
    Folded,
}

/// A whole report, or only its call tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Document(Format),
    Pprof,
    Folded,
}

impl OutputFlags {
    /// A result as it may be shown.
    pub fn shared<T: Serialize + DeserializeOwned>(&self, result: T) -> serde_json::Result<T> {
        if self.redact {
            redact(&result)
        } else {
            Ok(result)
        }
    }

    pub fn shape(&self) -> Shape {
        match self.format {
            FormatName::Text => Shape::Document(Format::Text),
            FormatName::Markdown => Shape::Document(Format::Markdown),
            FormatName::Json => Shape::Document(Format::Json),
            FormatName::Html => Shape::Document(Format::Html),
            FormatName::Sarif => Shape::Document(Format::Sarif),
            FormatName::Pprof => Shape::Pprof,
            FormatName::Folded => Shape::Folded,
        }
    }

    pub fn tree_size(&self) -> TreeSize {
        match self.shape() {
            Shape::Document(Format::Json | Format::Html) => TreeSize::Largest,
            Shape::Document(_) => TreeSize::Nothing,
            Shape::Pprof | Shape::Folded => TreeSize::Whole,
        }
    }
}
