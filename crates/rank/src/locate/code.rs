//! Holds the parsed source of both sides: the diff's files, and those of the rest that matter.

use hotdiff_change::{Change, ChangeSet, Definition, DefinitionRef, Source, Span};
use hotdiff_profile::{TextId, base_name, names};
use hotdiff_schema::Side;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The most files that are parsed because of their names. It bounds the time; it is set by hand.
const MOST_FILES_BY_NAME: usize = 50;

/// The files of the after side, which the ranking reads without doing I/O itself.
pub trait Sources {
    /// Returns every path, from the repository's root.
    fn paths(&self) -> &[String];
    /// Returns the text of each of these files, or `None` for one that cannot be read.
    fn read(&self, paths: &[&str]) -> Vec<Option<String>>;
}

/// A function or other definition, with one identity on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Subject {
    /// It is defined on the after side, or on the before side if the diff deletes it.
    Defined(Side, DefinitionRef),
    /// No definition was found, so it is known only by its name in the profiles.
    Named(TextId),
}

/// One line of one side of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SourceLine {
    pub side: Side,
    /// The file's number in [`Code`].
    pub file: usize,
    pub number: u32,
}

/// The parsed files. They are numbered as in the change set, and unchanged ones follow.
pub(crate) struct Code<'a> {
    pub changes: &'a ChangeSet,
    sources: &'a dyn Sources,
    unchanged: Vec<Source>,
    numbers_by_path: FxHashMap<(Side, String), usize>,
}

impl<'a> Code<'a> {
    /// Starts with the files of the diff. Others are read from `sources` when they are asked for.
    pub fn new(changes: &'a ChangeSet, sources: &'a dyn Sources) -> Self {
        let mut numbers_by_path = FxHashMap::default();
        for (number, file) in changes.files.iter().enumerate() {
            numbers_by_path.insert((Side::Before, file.old.path.clone()), number);
            numbers_by_path.insert((Side::After, file.new.path.clone()), number);
        }
        Self {
            changes,
            sources,
            unchanged: Vec::new(),
            numbers_by_path,
        }
    }

    /// Returns every path of either side, whether it is loaded or not, sorted and once each.
    pub fn paths(&self) -> Vec<&'a str> {
        let changed = self
            .changes
            .files
            .iter()
            .flat_map(|file| [&file.old.path, &file.new.path]);
        let mut paths: Vec<_> = changed
            .chain(self.sources.paths())
            .map(String::as_str)
            .collect();
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// Reads and parses those of these files that are not loaded yet. Unreadable ones are skipped.
    pub fn load<'p>(&mut self, paths: impl Iterator<Item = &'p str>) {
        let mut wanted: Vec<_> = paths
            .filter(|path| {
                Side::BOTH
                    .iter()
                    .all(|side| self.find(*side, path).is_none())
            })
            .collect();
        wanted.sort_unstable();
        wanted.dedup();

        let texts = self.sources.read(&wanted);
        let parsed: Vec<_> = wanted
            .par_iter()
            .zip(&texts)
            .filter_map(|(path, text)| Some(Source::parse(path, text.as_ref()?)))
            .collect();

        for source in parsed {
            let number = self.file_count();
            for side in Side::BOTH {
                self.numbers_by_path
                    .insert((side, source.path.clone()), number);
            }
            self.unchanged.push(source);
        }
    }

    /// Loads the files that may define these functions, going by the two qualifiers nearest to
    /// each function's own name. For `shop.Cart.total`, those are `Cart.java` and `shop.py`.
    pub fn load_files_named_after<'n>(&mut self, functions: impl IntoIterator<Item = &'n str>) {
        let qualifiers: Vec<_> = functions
            .into_iter()
            .flat_map(|name| names::segments(name).into_iter().rev().skip(1).take(2))
            .collect();
        if qualifiers.is_empty() {
            return;
        }

        let mut paths = self.paths();
        paths.retain(|path| {
            // A file in a language that cannot be parsed would yield no definitions.
            let name = base_name(path).split_once('.');
            name.is_some_and(|(stem, _)| qualifiers.contains(&stem)) && Source::has_grammar(path)
        });
        self.load(paths.into_iter().take(MOST_FILES_BY_NAME));
    }

    /// Returns how many files are loaded, which is one more than the highest number.
    pub fn file_count(&self) -> usize {
        self.changes.files.len() + self.unchanged.len()
    }

    /// Returns the number of the loaded file that has this path on this side.
    pub fn find(&self, side: Side, path: &str) -> Option<usize> {
        self.numbers_by_path.get(&(side, path.to_owned())).copied()
    }

    /// Returns one side of the file with this number. An unchanged file is the same on both.
    pub fn source(&self, side: Side, file: usize) -> &Source {
        match (self.changes.files.get(file), side) {
            (Some(diff), Side::Before) => &diff.old,
            (Some(diff), Side::After) => &diff.new,
            (None, _) => &self.unchanged[file - self.changes.files.len()],
        }
    }

    /// Returns every definition in the loaded files of one side.
    pub fn definitions(&self, side: Side) -> impl Iterator<Item = (DefinitionRef, &Definition)> {
        (0..self.file_count()).flat_map(move |file| {
            let definitions = self.source(side, file).definitions.iter().enumerate();
            definitions.map(move |(definition, found)| (DefinitionRef { file, definition }, found))
        })
    }

    pub fn definition(&self, side: Side, at: DefinitionRef) -> &Definition {
        &self.source(side, at.file).definitions[at.definition]
    }

    /// Returns the identity of a definition. One of the before side is known by what it became,
    /// so that its costs on both sides meet even if it was renamed or moved.
    pub fn subject(&self, side: Side, at: DefinitionRef) -> Subject {
        if side == Side::After || !self.is_changed(at.file) {
            return Subject::Defined(Side::After, at);
        }
        match self.changes.successor(at) {
            Some(successor) => Subject::Defined(Side::After, successor),
            None => Subject::Defined(Side::Before, at),
        }
    }

    /// Returns the definition that a change is in: that of the after side, or else the deleted one
    /// of the before side. It returns `None` if the change is outside all definitions.
    pub fn subject_of(&self, change: &Change) -> Option<Subject> {
        match change.new {
            Some(new) => Some(self.subject(Side::After, new)),
            None => Some(self.subject(Side::Before, change.old?)),
        }
    }

    /// Returns the innermost definition that holds the first line of a span.
    pub fn owner(&self, side: Side, span: Span) -> Option<Subject> {
        let lines = self.source(side, span.file).lines_in(span.numbers());
        let definition = lines.first()?.owner?;
        Some(self.subject(
            side,
            DefinitionRef {
                file: span.file,
                definition,
            },
        ))
    }

    /// Returns the number that a line of the before side has on the after side, if it is kept.
    pub fn follow_line(&self, file: usize, line: u32) -> Option<u32> {
        if self.is_changed(file) {
            self.changes.follow_line(file, line).map(|(_, line)| line)
        } else {
            Some(line)
        }
    }

    fn is_changed(&self, file: usize) -> bool {
        file < self.changes.files.len()
    }
}
