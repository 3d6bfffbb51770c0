//! Matches the source files that a profile names to those of the repository.
//!
//! The build may have run anywhere, so paths match by their ends. But every crate has a
//! `src/lib.rs`, so a match is believed only if the functions recorded under that prefix are
//! defined in the files that it leads to. All thresholds here are set by hand.
//!
//! That prefix is called a root. A function agrees by name if the file defines it, and by line if
//! it does so at the recorded line. A source is whole if all its lines are known, and not only a
//! patch's hunks.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use hotdiff_change::{Definition, DefinitionKind, Source};
use hotdiff_profile::{CallTree, Frame, TextId, base_name, names};
use hotdiff_schema::Side;
use rustc_hash::FxHashMap;

use super::Code;
use super::paths::{Root, normalize, shared_ending};

/// Where other people's code lives. The repository can be installed there too, but must prove it.
const FOREIGN_FOLDERS: [&str; 8] = [
    "/rustc/",
    "/.cargo/",
    "/site-packages/",
    "/node_modules/",
    "/usr/include/",
    "/usr/lib/",
    "/pkg/mod/",
    "/lib/python",
];
/// A bare file name can match many files. More than this are not worth parsing.
const MOST_GUESSES: usize = 8;
/// A root is believed if this share of its functions agree. Generated code and inlining keep even
/// the right source from agreeing in full.
const LEAST_AGREEMENT_OF_ROOT: f64 = 0.6;
/// Under a believed root, a file in which a smaller share agree is taken for another version.
const LEAST_AGREEMENT_OF_FILE: f64 = 0.3;
/// A file with fewer sampled functions than this says too little to overrule its root.
const FEWEST_FUNCTIONS_OF_FILE: f64 = 3.0;
/// Names alone prove a foreign folder only with this many functions, since a few common ones
/// such as `new` and `next` agree by chance.
const FEWEST_FUNCTIONS_OF_FOREIGN_ROOT: f64 = 5.0;

/// The repository's file for a recorded one.
#[derive(Clone, Copy)]
pub(super) struct FileMatch {
    /// The file's number in [`Code`].
    pub file: usize,
    /// This is false if the profile is of another version of the file.
    pub has_right_lines: bool,
}

/// A file of the repository that a recorded path may stand for.
struct Guess<'a> {
    recorded: TextId,
    path: &'a str,
    root: Root,
}

/// How many of the functions that a profile records for some files agree with their source.
#[derive(Clone, Copy, Default)]
struct Agreement {
    /// The functions that could be checked.
    checked: f64,
    /// Those that the source defines.
    by_name: f64,
    /// Those that it defines at the recorded lines.
    by_line: f64,
}

/// Finds and loads the repository's file for each path that the frames of one side name. It guesses
/// files by their paths, checks each against the frames, and sums the checks by root, so that a
/// file with few samples can rest on the others. A path with no accepted guess has no entry.
pub(super) fn match_files(
    code: &mut Code<'_>,
    tree: &CallTree,
    frames: &[&Frame],
    side: Side,
) -> FxHashMap<TextId, FileMatch> {
    let mut frames_by_file: BTreeMap<TextId, Vec<&Frame>> = BTreeMap::new();
    for frame in frames {
        if let Some(file) = frame.file {
            frames_by_file.entry(file).or_default().push(frame);
        }
    }
    let guesses = guess_files(code, tree, frames_by_file.keys().copied());
    code.load(guesses.iter().map(|guess| guess.path));

    let mut by_root: FxHashMap<&Root, Agreement> = FxHashMap::default();
    let mut checked = Vec::new();
    for guess in &guesses {
        if let Some(file) = code.find(side, guess.path) {
            let frames = &frames_by_file[&guess.recorded];
            let agreement = Agreement::of(code.source(side, file), frames, tree);
            *by_root.entry(&guess.root).or_default() += agreement;
            checked.push((guess, file, agreement));
        }
    }

    // Of several guesses for one path, the best is inserted last and so replaces the others.
    checked.sort_by(|(.., one), (.., other)| one.strength().total_cmp(&other.strength()));
    let mut matches = FxHashMap::default();
    for (guess, file, agreement) in checked {
        let source = code.source(side, file);
        if let Some(found) = accept(file, source, agreement, &guess.root, by_root[&guess.root]) {
            matches.insert(guess.recorded, found);
        }
    }
    matches
}

/// Lists, for each recorded path, the repository's files that share the longest ending with it.
fn guess_files<'a>(
    code: &Code<'a>,
    tree: &CallTree,
    recorded_paths: impl Iterator<Item = TextId>,
) -> Vec<Guess<'a>> {
    let mut by_base_name: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    for path in code.paths() {
        by_base_name.entry(base_name(path)).or_default().push(path);
    }

    let mut guesses = Vec::new();
    for recorded in recorded_paths {
        let text = normalize(tree.text(recorded));
        let Some(namesakes) = by_base_name.get(base_name(&text)) else {
            continue;
        };
        let longest = namesakes
            .iter()
            .map(|path| shared_ending(&text, path))
            .max();
        let best = namesakes
            .iter()
            .filter(|path| Some(shared_ending(&text, path)) == longest);
        for path in best.take(MOST_GUESSES) {
            guesses.push(Guess {
                recorded,
                path,
                root: Root::between(&text, path),
            });
        }
    }
    guesses
}

/// Decides whether a guessed file is the recorded one, and whether its line numbers can be used.
/// The evidence is that of the file itself and that of all files under the same root.
fn accept(
    file: usize,
    source: &Source,
    of_file: Agreement,
    root: &Root,
    of_root: Agreement,
) -> Option<FileMatch> {
    let is_foreign = FOREIGN_FOLDERS
        .iter()
        .any(|folder| root.recorded.contains(folder));
    let needed = LEAST_AGREEMENT_OF_ROOT * of_root.checked;

    let has_right_lines = if of_root.checked == 0.0 {
        // No function could be checked, so the path is all that there is to go by. A foreign folder
        // is then taken for a library. A bare patch can never prove otherwise, so it is spared
        // that, except in Rust's standard library.
        let is_library = (is_foreign && source.is_whole) || root.recorded.contains("/rustc/");
        if is_library || !root.is_full_match() {
            return None;
        }
        true
    } else if of_root.by_line >= needed {
        // The root is believed. The file's lines are too, unless enough of its own functions show
        // it to be another version.
        of_file.by_line >= LEAST_AGREEMENT_OF_FILE * of_file.checked
            || of_file.checked < FEWEST_FUNCTIONS_OF_FILE
    } else {
        // The lines are wrong, so at best this is another version of the same file. That takes
        // agreeing names, one path that ends with the whole of the other, and in a foreign folder
        // enough functions to rule out chance.
        let is_enough = !is_foreign || of_root.checked >= FEWEST_FUNCTIONS_OF_FOREIGN_ROOT;
        if of_root.by_name < needed || !root.is_full_match() || !is_enough {
            return None;
        }
        false
    };
    Some(FileMatch {
        file,
        has_right_lines,
    })
}

impl Agreement {
    /// Checks the frames that name one file against a source. Each function counts once, and agrees
    /// by line if most of its frames do. Nothing is checked against a source that is not whole or
    /// has no definitions, where a missing function would prove nothing.
    fn of(source: &Source, frames: &[&Frame], tree: &CallTree) -> Self {
        if !source.is_whole || source.definitions.is_empty() {
            return Self::default();
        }

        // For each function, this counts the frames that agree less those that do not.
        let mut majorities: FxHashMap<TextId, i64> = FxHashMap::default();
        for frame in frames {
            if let Some(function) = frame.function
                && let Some(agrees) = agrees_by_line(source, tree.text(function), frame)
            {
                *majorities.entry(function).or_default() += if agrees { 1 } else { -1 };
            }
        }

        let defined = majorities
            .keys()
            .filter(|function| defines(source, &names::segments(tree.text(**function))));
        Self {
            checked: majorities.len() as f64,
            by_name: defined.count() as f64,
            by_line: majorities
                .values()
                .filter(|majority| **majority > 0)
                .count() as f64,
        }
    }

    /// Returns a figure by which to choose among several files for one recorded path. A function
    /// that is also at its recorded line counts twice, since a copy of the file may have its name
    /// elsewhere. All of the files are held against the same frames, so plain counts will do.
    fn strength(self) -> f64 {
        self.by_line + self.by_name
    }
}

impl AddAssign for Agreement {
    fn add_assign(&mut self, other: Self) {
        self.checked += other.checked;
        self.by_name += other.by_name;
        self.by_line += other.by_line;
    }
}

/// Tells whether the source has this function at the frame's line, or anywhere if the frame has no
/// line. It returns `None` if the frame can be evidence of neither. That is so if its name has no
/// segments, or if its line is in a type or a value. A line outside every definition disagrees.
fn agrees_by_line(source: &Source, function: &str, frame: &Frame) -> Option<bool> {
    let segments = names::segments(function);
    if segments.is_empty() {
        return None;
    }
    let Some(line) = frame.line.or(frame.start_line) else {
        return Some(defines(source, &segments));
    };
    let Some(owner) = source.line(line).and_then(|line| line.owner) else {
        return Some(false);
    };

    let owner = &source.definitions[owner];
    match owner.kind {
        // A macro or a derive defines functions under any name.
        DefinitionKind::Value | DefinitionKind::Type => None,
        _ => Some(is_named_for(owner, &segments)),
    }
}

/// Tells whether a frame's name can be that of this definition. A closure's frame has the name of
/// the function around it as a qualifier, and a constructor's frame may have only its class's.
fn is_named_for(definition: &Definition, frame_segments: &[&str]) -> bool {
    let mut own_and_owner = definition.segments.iter().rev().take(2);
    own_and_owner.any(|name| frame_segments.last() == Some(&name.as_str()))
        || frame_segments.contains(&definition.short_name())
}

/// Tells whether the source defines anything under the last segment of a frame's name.
fn defines(source: &Source, frame_segments: &[&str]) -> bool {
    let mut definitions = source.definitions.iter();
    definitions.any(|definition| frame_segments.last() == Some(&definition.short_name()))
}
