//! The source of both sides: the diff's files, and those of the rest that matter.

use hotdiff_change::{Change, ChangeSet, Definition, DefinitionRef, Source, Span};
use hotdiff_profile::{TextId, base_name, names};
use hotdiff_schema::Side;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The files of the after side, which the ranking reads without doing I/O itself.
pub trait Sources {
    /// Every path, from the repository's root.
    fn paths(&self) -> &[String];
    /// The text of each of these files, if it can be read.
    fn read(&self, paths: &[&str]) -> Vec<Option<String>>;
}

/// A function or definition, the same on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Subject {
    /// On the after side, or on the before side if it was deleted.
    Defined(Side, DefinitionRef),
    /// Known only by its name in the profiles.
    Named(TextId),
}

/// Files are numbered as in the change set, and those that it does not have follow.
pub(crate) struct Code<'a> {
    pub changes: &'a ChangeSet,
    sources: &'a dyn Sources,
    untouched: Vec<Source>,
    numbers: FxHashMap<(Side, String), usize>,
}

impl<'a> Code<'a> {
    pub fn new(changes: &'a ChangeSet, sources: &'a dyn Sources) -> Self {
        let mut numbers = FxHashMap::default();
        for (at, file) in changes.files.iter().enumerate() {
            numbers.extend([
                ((Side::Before, file.old.path.clone()), at),
                ((Side::After, file.new.path.clone()), at),
            ]);
        }
        Self {
            changes,
            sources,
            untouched: Vec::new(),
            numbers,
        }
    }

    /// Every path of either side, loaded or not, in order and once each.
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

    /// Parses those of these files that are not here yet.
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
            self.numbers
                .extend(Side::BOTH.map(|side| ((side, source.path.clone()), number)));
            self.untouched.push(source);
        }
    }

    /// Parses the files that are named after a part of these functions' names, as a class's is.
    pub fn load_homes<'n>(&mut self, functions: impl IntoIterator<Item = &'n str>) {
        const MOST_HOMES: usize = 50;
        let owners: Vec<_> = functions
            .into_iter()
            .flat_map(|name| names::segments(name).into_iter().rev().skip(1).take(2))
            .collect();
        let is_home = |path: &&str| {
            base_name(path)
                .split_once('.')
                .is_some_and(|(stem, _)| owners.contains(&stem))
                && Source::has_grammar(path)
        };
        if !owners.is_empty() {
            self.load(self.paths().into_iter().filter(is_home).take(MOST_HOMES));
        }
    }

    pub fn file_count(&self) -> usize {
        self.changes.files.len() + self.untouched.len()
    }

    pub fn find(&self, side: Side, path: &str) -> Option<usize> {
        self.numbers.get(&(side, path.to_owned())).copied()
    }

    pub fn source(&self, side: Side, file: usize) -> &Source {
        match (self.changes.files.get(file), side) {
            (Some(diff), Side::Before) => &diff.old,
            (Some(diff), Side::After) => &diff.new,
            (None, _) => &self.untouched[file - self.changes.files.len()],
        }
    }

    /// Every definition of one side.
    pub fn definitions(&self, side: Side) -> impl Iterator<Item = (DefinitionRef, &Definition)> {
        (0..self.file_count()).flat_map(move |file| {
            let definitions = self.source(side, file).definitions.iter().enumerate();
            definitions.map(move |(definition, it)| (DefinitionRef { file, definition }, it))
        })
    }

    pub fn definition(&self, side: Side, at: DefinitionRef) -> &Definition {
        &self.source(side, at.file).definitions[at.definition]
    }

    pub fn subject(&self, side: Side, at: DefinitionRef) -> Subject {
        match side {
            Side::Before if at.file < self.changes.files.len() => self
                .changes
                .successor(at)
                .map_or(Subject::Defined(side, at), |new| {
                    Subject::Defined(Side::After, new)
                }),
            _ => Subject::Defined(Side::After, at),
        }
    }

    pub fn subject_of(&self, change: &Change) -> Option<Subject> {
        change
            .new
            .map(|at| self.subject(Side::After, at))
            .or(change.old.map(|at| self.subject(Side::Before, at)))
    }

    /// The definition that holds the first of some lines.
    pub fn owner(&self, side: Side, span: Span) -> Option<Subject> {
        let definition = self
            .source(side, span.file)
            .lines_in(span.numbers())
            .first()?
            .owner?;
        Some(self.subject(
            side,
            DefinitionRef {
                file: span.file,
                definition,
            },
        ))
    }

    /// Where an unchanged line of the before side is on the after side.
    pub fn follow_line(&self, file: usize, line: u32) -> Option<u32> {
        if file < self.changes.files.len() {
            self.changes.follow_line(file, line).map(|(_, line)| line)
        } else {
            Some(line)
        }
    }
}
