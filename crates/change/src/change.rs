//! The changes of a diff, as plain data.

use std::ops::RangeInclusive;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::edits::{self, Edit};
use crate::matching::Matching;
use crate::{Definition, Gist, Line, Source, grouping, tokens};

/// One file of a diff. A file that was added or deleted is empty on the other side.
#[derive(Clone, Debug)]
pub struct FileDiff {
    /// The before side.
    pub old: Source,
    /// The after side.
    pub new: Source,
    /// What a patch says, where the files are not whole and so cannot be compared.
    pub(crate) stated_edits: Vec<Edit>,
}

/// A diff, taken apart.
#[derive(Clone, Debug, Default)]
pub struct ChangeSet {
    /// Every text file that differs.
    pub files: Vec<FileDiff>,
    /// Every change, in the order of the files.
    pub changes: Vec<Change>,
    successors: FxHashMap<DefinitionRef, DefinitionRef>,
    kept_lines: FxHashMap<(usize, u32), (usize, u32)>,
}

/// Edits that belong together.
#[derive(Clone, Debug)]
pub struct Change {
    /// Made from the path, the name and the text, so that it is the same in every run.
    pub id: String,
    /// What it changes.
    pub kind: ChangeKind,
    /// Its definition on the before side, unless it is new or outside all definitions.
    pub old: Option<DefinitionRef>,
    /// Its definition on the after side.
    pub new: Option<DefinitionRef>,
    /// Its edits. Never empty.
    pub parts: Vec<Part>,
    /// The helpers and imports that came or went because of it.
    pub support: Vec<Support>,
}

/// What a [`Change`] changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChangeKind {
    /// A function.
    Function,
    /// A constant, type, field or macro.
    Definition,
    /// An import.
    Import,
    /// A dependency's version or features.
    Dependency,
    /// How the program is built.
    Build,
    /// Code outside any known definition, or data.
    Other,
    /// A test, benchmark or example.
    Test,
    /// Comments, formatting, names or prose: nothing that runs differently.
    Inert,
}

/// A definition or import that a change needs.
#[derive(Clone, Debug)]
pub struct Support {
    /// Its edits.
    pub parts: Vec<Part>,
    /// Whether other changes need it too.
    pub is_shared: bool,
}

/// Adjacent lines that replace adjacent lines. Either may be none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// On the before side.
    pub old: Span,
    /// On the after side.
    pub new: Span,
}

/// Adjacent lines of one side of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// A position in [`ChangeSet::files`].
    pub file: usize,
    /// The number of the line above the first.
    pub above: u32,
    /// How many there are.
    pub length: u32,
}

/// A definition on one side of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DefinitionRef {
    /// A position in [`ChangeSet::files`].
    pub file: usize,
    /// A position in [`Source::definitions`].
    pub definition: usize,
}

impl FileDiff {
    /// Two whole versions of a file, each as (path, text).
    pub fn new(old: (&str, &str), new: (&str, &str)) -> Self {
        let (old, new) = rayon::join(
            || Source::parse(old.0, old.1),
            || Source::parse(new.0, new.1),
        );
        Self {
            old,
            new,
            stated_edits: Vec::new(),
        }
    }
}

impl ChangeSet {
    /// Finds the changes.
    pub fn new(files: Vec<FileDiff>) -> Self {
        let matching = Matching::new(&files);
        let whole_file: Vec<_> = files
            .par_iter()
            .enumerate()
            .map(|(at, file)| edits::of_file(at, file))
            .collect();
        let units = edits::of_definitions(&files, &whole_file, &matching);
        let changes = grouping::group(&files, &units, &matching);
        let kept_lines = units
            .iter()
            .flat_map(|unit| unit.kept_lines.iter().copied())
            .collect();
        Self {
            files,
            changes,
            successors: matching.successors,
            kept_lines,
        }
    }

    /// What a definition of the before side became, through renames and moves.
    pub fn successor(&self, old: DefinitionRef) -> Option<DefinitionRef> {
        self.successors.get(&old).copied()
    }

    /// Where an unchanged line of a definition went, as (file, line).
    pub fn follow_line(&self, file: usize, line: u32) -> Option<(usize, u32)> {
        self.kept_lines.get(&(file, line)).copied()
    }

    /// A change's definition, by its name on the after side if it has one there.
    pub fn subject(&self, change: &Change) -> Option<&Definition> {
        change.subject(&self.files)
    }

    /// What a change says, apart from its wording.
    pub fn gist(&self, change: &Change) -> Gist {
        Gist::of(change, &self.files)
    }

    /// The lines that a part removes.
    pub fn removed(&self, part: &Part) -> &[Line] {
        part.removed(&self.files)
    }

    /// The lines that a part adds.
    pub fn added(&self, part: &Part) -> &[Line] {
        part.added(&self.files)
    }
}

impl Change {
    /// Its own edits, then those of its support.
    pub fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts
            .iter()
            .chain(self.support.iter().flat_map(|support| &support.parts))
    }

    /// The identifiers and keywords on the lines that it adds.
    pub fn added_words<'a>(&'a self, files: &'a [FileDiff]) -> impl Iterator<Item = &'a str> {
        self.parts
            .iter()
            .flat_map(|part| part.added(files))
            .flat_map(|line| tokens::words(&line.code))
    }

    /// The identifiers and keywords on the lines that it removes.
    pub fn removed_words<'a>(&'a self, files: &'a [FileDiff]) -> impl Iterator<Item = &'a str> {
        self.parts
            .iter()
            .flat_map(|part| part.removed(files))
            .flat_map(|line| tokens::words(&line.code))
    }

    pub(crate) fn subject<'a>(&self, files: &'a [FileDiff]) -> Option<&'a Definition> {
        self.new
            .map(|at| at.on_new(files))
            .or(self.old.map(|at| at.on_old(files)))
    }
}

impl Part {
    pub(crate) fn removed<'a>(&self, files: &'a [FileDiff]) -> &'a [Line] {
        files[self.old.file].old.lines_in(self.old.numbers())
    }

    pub(crate) fn added<'a>(&self, files: &'a [FileDiff]) -> &'a [Line] {
        files[self.new.file].new.lines_in(self.new.numbers())
    }
}

impl Span {
    /// The numbers of its lines. The range is empty if it has none.
    pub fn numbers(&self) -> RangeInclusive<u32> {
        self.above + 1..=self.above + self.length
    }

    /// Its first and last line. If it has none, both are the line above.
    pub fn bounds(&self) -> [u32; 2] {
        [self.above + self.length.min(1), self.above + self.length]
    }
}

impl DefinitionRef {
    pub(crate) fn on_old(self, files: &[FileDiff]) -> &Definition {
        &files[self.file].old.definitions[self.definition]
    }

    pub(crate) fn on_new(self, files: &[FileDiff]) -> &Definition {
        &files[self.file].new.definitions[self.definition]
    }
}
