//! One renderer for each output format, and the list from which `--format` chooses.
//!
//! To add a format, write a module that declares an [`Output`], and add that to [`OUTPUTS`].
//! `folded.rs` is a short example.

mod folded;
mod html;
pub(crate) mod json;
pub(crate) mod markdown;
mod pprof;
mod sarif;
mod text;

use std::io;

use hotdiff_schema::TreeSize;

use crate::{Finding, Stacks};

/// Every output format, in the order in which `--help` lists them.
pub const OUTPUTS: &[Output] = &[
    text::OUTPUT,
    markdown::OUTPUT,
    json::OUTPUT,
    html::OUTPUT,
    sarif::OUTPUT,
    pprof::OUTPUT,
    folded::OUTPUT,
];

/// An output format.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The value of `--format` that chooses it.
    pub name: &'static str,
    /// Other values that choose it, which `--help` does not list.
    pub aliases: &'static [&'static str],
    /// How much of the call tree a finding must hold to be written in this format.
    pub tree_size: TreeSize,
    /// The function that writes it.
    pub renderer: Renderer,
}

/// A function that writes an output format, by what it takes and what it returns.
#[derive(Clone, Copy, Debug)]
pub enum Renderer {
    /// Writes a finding as text that fits a number of columns. The text has ANSI styles, for the
    /// caller to strip where they are not wanted.
    Terminal(fn(Finding<'_>, usize) -> String),
    /// Writes a finding as a document that is the same wherever it goes.
    Document(fn(Finding<'_>) -> String),
    /// Writes only a finding's call tree, as text.
    TreeAsText(fn(Stacks<'_>) -> String),
    /// Writes only a finding's call tree, as bytes that must not be sent to a terminal.
    TreeAsBinary(fn(Stacks<'_>) -> io::Result<Vec<u8>>),
}

impl Output {
    /// Tells whether it shows what a finding was made from, with the hash of each input.
    pub fn shows_provenance(&self) -> bool {
        matches!(self.renderer, Renderer::Document(_))
    }

    /// Finds the format that has this name or alias, in upper or lower case.
    pub fn named(wanted: &str) -> Option<Self> {
        OUTPUTS.iter().copied().find(|output| {
            let mut names = output.aliases.iter().chain([&output.name]);
            names.any(|name| name.eq_ignore_ascii_case(wanted))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_and_alias_chooses_its_own_output() {
        for output in OUTPUTS {
            for name in output.aliases.iter().chain([&output.name]) {
                let chosen = Output::named(&name.to_uppercase()).unwrap();
                assert_eq!(chosen.name, output.name);
            }
        }
    }
}
