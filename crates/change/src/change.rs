//! Holds the changes of a diff as plain data, and runs the steps that find them.

use std::ops::RangeInclusive;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::edits::{self, Edit};
use crate::matching::Matching;
use crate::{Definition, Gist, Line, Source, grouping};

/// One file of a diff. A file that was added or deleted is empty on the other side.
#[derive(Clone, Debug)]
pub struct FileDiff {
    /// The file on the before side.
    pub old: Source,
    /// The file on the after side.
    pub new: Source,
    /// The edits as a patch states them. They are used if the files are not whole, and so cannot be
    /// compared.
    pub(crate) stated_edits: Vec<Edit>,
}

/// A diff, taken apart into logical changes.
#[derive(Clone, Debug, Default)]
pub struct ChangeSet {
    /// Every text file that differs.
    pub files: Vec<FileDiff>,
    /// Every change, in the order of the files.
    pub changes: Vec<Change>,
    /// What each definition of the before side became.
    successors: FxHashMap<DefinitionRef, DefinitionRef>,
    /// Where each unchanged line went. Both places are a file's position and a line's number.
    kept_lines: FxHashMap<(usize, u32), (usize, u32)>,
}

/// One logical change: edits that belong together, and can only be reverted together.
#[derive(Clone, Debug)]
pub struct Change {
    /// A short hash of the path, the definition's name and the changed text, which is the same in
    /// every run.
    pub id: String,
    /// The kind of thing that was changed.
    pub kind: ChangeKind,
    /// The changed definition on the before side, unless the definition is new or the change lies
    /// outside all definitions.
    pub old: Option<DefinitionRef>,
    /// The changed definition on the after side, unless it was deleted or there is none.
    pub new: Option<DefinitionRef>,
    /// The lines that were replaced, in at least one part.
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

/// A definition or import that was added or deleted because of a change.
#[derive(Clone, Debug)]
pub struct Support {
    /// The lines that add or delete it.
    pub parts: Vec<Part>,
    /// Whether other changes need it too.
    pub is_shared: bool,
}

/// Adjacent lines that replace adjacent lines. Either may be none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// The lines that were removed from the before side.
    pub old: Span,
    /// The lines that were added on the after side.
    pub new: Span,
}

/// Adjacent lines of one side of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The file's position in [`ChangeSet::files`].
    pub file: usize,
    /// The number of the line above the first, which also places a span that has no lines.
    pub above: u32,
    /// The number of lines.
    pub length: u32,
}

/// A definition on one side of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DefinitionRef {
    /// The file's position in [`ChangeSet::files`].
    pub file: usize,
    /// The definition's position in [`Source::definitions`].
    pub definition: usize,
}

impl FileDiff {
    /// Parses two whole versions of a file, each given as its path and its text.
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

    /// Takes two versions of something that is not text, such as a binary file, each given as its
    /// path and a line that describes it. The file's grammar is not applied to those lines.
    pub fn described(old: (&str, &str), new: (&str, &str)) -> Self {
        let [old, new] = [old, new].map(|(path, description)| Source {
            path: path.to_owned(),
            ..Source::parse("", description)
        });
        Self {
            old,
            new,
            stated_edits: Vec::new(),
        }
    }
}

impl ChangeSet {
    /// Finds the logical changes in these files. It matches the definitions of the two sides,
    /// compares each pair line by line, and joins the edits that belong together.
    pub fn new(files: Vec<FileDiff>) -> Self {
        let matching = Matching::new(&files);
        let whole_file: Vec<_> = files
            .par_iter()
            .enumerate()
            .map(|(file, diff)| edits::of_file(file, diff))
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

    /// Returns what a definition of the before side became, through renames and moves.
    pub fn successor(&self, old: DefinitionRef) -> Option<DefinitionRef> {
        self.successors.get(&old).copied()
    }

    /// Returns the file and the line on the after side to which an unchanged line went.
    pub fn follow_line(&self, file: usize, line: u32) -> Option<(usize, u32)> {
        self.kept_lines.get(&(file, line)).copied()
    }

    /// Returns the definition that a change edits, as it is on the after side if it is still there.
    pub fn subject(&self, change: &Change) -> Option<&Definition> {
        change.subject(&self.files)
    }

    /// Finds what each change says that is new, once its wording is set aside.
    pub fn gists(&self) -> Vec<Gist> {
        self.changes
            .par_chunk_by(|one, next| (one.old, one.new) == (next.old, next.new))
            .flat_map_iter(|changes| Gist::of_each(changes, &self.files))
            .collect()
    }

    /// Returns the lines that a part removes.
    pub fn removed(&self, part: &Part) -> &[Line] {
        part.removed(&self.files)
    }

    /// Returns the lines that a part adds.
    pub fn added(&self, part: &Part) -> &[Line] {
        part.added(&self.files)
    }
}

impl Change {
    /// Lists the change's own parts, and then those of its helpers and imports.
    pub fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts
            .iter()
            .chain(self.support.iter().flat_map(|support| &support.parts))
    }

    /// Lists the identifiers and keywords on the lines that the change adds.
    pub fn added_words<'a>(&'a self, files: &'a [FileDiff]) -> impl Iterator<Item = &'a str> {
        self.parts
            .iter()
            .flat_map(|part| part.added(files))
            .flat_map(Line::words)
    }

    /// Lists the identifiers and keywords on the lines that the change removes.
    pub fn removed_words<'a>(&'a self, files: &'a [FileDiff]) -> impl Iterator<Item = &'a str> {
        self.parts
            .iter()
            .flat_map(|part| part.removed(files))
            .flat_map(Line::words)
    }

    /// Returns the edited definition, as it is on the after side if it is still there.
    pub(crate) fn subject<'a>(&self, files: &'a [FileDiff]) -> Option<&'a Definition> {
        self.new
            .map(|new| new.on_new(files))
            .or(self.old.map(|old| old.on_old(files)))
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
    /// Returns the numbers of the span's lines. The range is empty if it has none.
    pub fn numbers(&self) -> RangeInclusive<u32> {
        self.above + 1..=self.above + self.length
    }

    /// Returns the numbers of the first and the last line. If there are none, both are the line
    /// above.
    pub fn bounds(&self) -> [u32; 2] {
        [self.above + self.length.min(1), self.above + self.length]
    }
}

impl DefinitionRef {
    /// Looks the definition up on the before side.
    pub(crate) fn on_old(self, files: &[FileDiff]) -> &Definition {
        &files[self.file].old.definitions[self.definition]
    }

    /// Looks the definition up on the after side.
    pub(crate) fn on_new(self, files: &[FileDiff]) -> &Definition {
        &files[self.file].new.definitions[self.definition]
    }
}
