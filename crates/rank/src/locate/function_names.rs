//! Finds a function's definition by its name, for frames whose file or line cannot be used.
//!
//! A name's segments are its parts, and its qualifiers are all but the last: `shop` and `Cart` in
//! `shop.Cart.total`. A qualifier is known if the definition's name or its file's path has it too.

use std::cmp::Reverse;

use hotdiff_change::{Definition, DefinitionKind, DefinitionRef, Source};
use hotdiff_profile::names;
use hotdiff_schema::Side;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Code;
use super::paths::folder;

/// The functions of one side that are not tests, by their unqualified names.
pub(super) struct FunctionIndex<'a> {
    code: &'a Code<'a>,
    side: Side,
    by_name: FxHashMap<&'a str, Vec<DefinitionRef>>,
    /// How many of the functions that ran each folder defines, which tells namesakes apart.
    sampled_by_folder: FxHashMap<&'a str, usize>,
}

/// How well a definition fits a frame's name. Fits compare field by field, and the greater wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    known_qualifiers: usize,
    holds_line: bool,
    sampled_in_folder: Option<usize>,
    /// Among equals, the first definition wins.
    definition: Reverse<DefinitionRef>,
}

impl<'a> FunctionIndex<'a> {
    /// Indexes the functions of the loaded files by name. `sampled` are the names of the frames
    /// that have no file. Each folder is credited with those that it defines, since of two
    /// namesakes, the one in the folder where more of the running code is has more likely run.
    pub fn new<'n>(code: &'a Code<'a>, side: Side, sampled: impl Iterator<Item = &'n str>) -> Self {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (at, definition) in code.definitions(side) {
            if definition.kind == DefinitionKind::Function && !definition.is_test {
                by_name.entry(definition.short_name()).or_default().push(at);
            }
        }

        let sampled: FxHashSet<_> = sampled
            .filter_map(|name| names::segments(name).pop())
            .collect();
        let mut sampled_by_folder = FxHashMap::default();
        for name in sampled {
            let namesakes = by_name.get(name).into_iter().flatten();
            let folders: FxHashSet<_> = namesakes
                .map(|at| folder(&code.source(side, at.file).path))
                .collect();
            for folder in folders {
                *sampled_by_folder.entry(folder).or_default() += 1;
            }
        }
        Self {
            code,
            side,
            by_name,
            sampled_by_folder,
        }
    }

    /// Returns the function that fits a frame's name best. If the frame's `file` is known, only
    /// that is searched. Its `line`, if it is known, tells overloads apart.
    pub fn find(
        &self,
        name: &str,
        file: Option<usize>,
        line: Option<u32>,
    ) -> Option<DefinitionRef> {
        let segments = segments_as_in_source(name);
        let (short_name, qualifiers) = segments.split_last()?;

        let fits = self.by_name.get(short_name)?.iter().filter_map(|at| {
            let source = self.code.source(self.side, at.file);
            let definition = self.code.definition(self.side, *at);
            let is_possible = match file {
                Some(file) => at.file == file,
                None => allows_qualifiers(source, definition, qualifiers),
            };
            is_possible.then(|| Fit {
                known_qualifiers: count_known_qualifiers(source, definition, qualifiers),
                holds_line: line.is_some_and(|line| definition.lines.contains(&line)),
                sampled_in_folder: self.sampled_by_folder.get(folder(&source.path)).copied(),
                definition: Reverse(*at),
            })
        });
        let Reverse(best) = fits.max()?.definition;
        Some(best)
    }
}

/// Splits a frame's name into segments, and undoes the JVM's names for a constructor, which the
/// source names after its class, and for a lambda, which is part of the method around it.
fn segments_as_in_source(name: &str) -> Vec<&str> {
    let mut segments = names::segments(name);
    if name.ends_with(".<init>") {
        segments.pop();
        segments.extend(segments.last().copied());
    }
    segments.retain(|segment| *segment != "lambda");
    segments
}

/// Tells whether a frame with these qualifiers and no file can be in this definition, and not in
/// a library's function of the same name.
fn allows_qualifiers(source: &Source, definition: &Definition, qualifiers: &[&str]) -> bool {
    let known = count_known_qualifiers(source, definition, qualifiers);
    // Outside the program itself, a bare name is not enough: every build script and example has a
    // `main`.
    if known == 0 && !source.is_program() {
        return false;
    }
    match definition.segments.iter().rev().nth(1) {
        // A member of a type or a namespace must have that owner among its qualifiers, if any.
        Some(owner) => qualifiers.is_empty() || qualifiers.contains(&owner.as_str()),
        // One unknown qualifier can be the crate's or the package's name. More suggest a library,
        // unless the source is only a patch's hunks, which may not show the owner.
        None => qualifiers.len() <= 1 || known > 0 || !source.is_whole,
    }
}

/// Counts the qualifiers, from the innermost outwards, that the definition's name or its file's
/// path has too. The count stops at the first that neither has.
fn count_known_qualifiers(source: &Source, definition: &Definition, qualifiers: &[&str]) -> usize {
    let known = qualifiers.iter().rev().take_while(|qualifier| {
        let mut components = source.path.split(['/', '.']);
        definition
            .segments
            .iter()
            .any(|segment| segment == *qualifier)
            || components.any(|component| component.replace('-', "_") == **qualifier)
    });
    known.count()
}
