//! Holds one version of one file: its lines, and the definitions that own them.

use std::ops::{Range, RangeInclusive};

use crate::language::Language;
use crate::roles::{Role, role};
use crate::{manifest, outline, tokens};

/// A file with more bytes than this is taken to be generated or minified, and is only compared by
/// line. The limit was set by hand.
const LARGEST_PARSED: usize = 4 << 20;

/// A file, or as much of it as a patch shows.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The path from the repository's root, with forward slashes.
    pub path: String,
    /// The known lines, in order.
    pub lines: Vec<Line>,
    /// The definitions, each before those that it contains.
    pub definitions: Vec<Definition>,
    /// Whether all lines are known, and not only those in a patch's hunks.
    pub is_whole: bool,
}

/// One line of a [`Source`].
#[derive(Clone, Debug, Default)]
pub struct Line {
    /// The line's number, counted from one.
    pub number: u32,
    /// The line as it is written, without its line end.
    pub text: String,
    /// The text with its comments blanked out.
    pub code: String,
    /// The position in [`Source::definitions`] of the innermost definition that holds the line.
    pub owner: Option<usize>,
    /// Whether the line is part of an import.
    pub is_import: bool,
    /// The line end, which is empty for a last line that has none.
    pub(crate) ending: &'static str,
}

/// Something that a file defines by name, such as a function, a type or a dependency.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// The name with the types and namespaces around it, joined as its language joins them.
    pub name: String,
    /// The parts of that name, the outermost first. There is at least one.
    pub segments: Vec<String>,
    /// The kind of thing that is defined.
    pub kind: DefinitionKind,
    /// The numbers of its lines, including the attributes and comments above it.
    pub lines: RangeInclusive<u32>,
    /// The trait that it implements or is a method of.
    pub interface: Option<String>,
    /// Whether it is only built for tests.
    pub is_test: bool,
}

/// The kinds of [`Definition`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DefinitionKind {
    /// A function, method or constructor.
    Function,
    /// A struct, class, enum or alias.
    Type,
    /// A constant, variable, field or macro.
    Value,
    /// A module, namespace or `impl` block.
    Container,
    /// A manifest's entry for a dependency.
    Dependency,
    /// A manifest's entry that changes how the code is built.
    Setting,
}

impl Source {
    /// Splits a whole file into lines, and finds its definitions.
    pub fn parse(path: &str, text: &str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let lines = text
            .split_inclusive('\n')
            .zip(1..)
            .map(|(line, number)| Line::new(number, line));
        let mut source = Self {
            path: path.to_owned(),
            lines: lines.collect(),
            definitions: Vec::new(),
            is_whole: true,
        };

        match Language::of(path).filter(|_| text.len() <= LARGEST_PARSED) {
            Some(language) => {
                source.definitions = outline::parse(language, text, &mut source.lines)
            }
            None => source.outline_without_grammar(),
        }
        source.assign_owners();
        source
    }

    /// Makes a source of the lines in a patch's hunks, and the functions that they seem to be in.
    pub(crate) fn fragment(path: &str, lines: Vec<Line>, definitions: Vec<Definition>) -> Self {
        let mut source = Self {
            path: path.to_owned(),
            lines,
            definitions,
            is_whole: false,
        };
        source.outline_without_grammar();
        source.assign_owners();
        source
    }

    /// Returns whether a file of this name can be parsed into functions.
    pub fn has_grammar(path: &str) -> bool {
        Language::of(path).is_some()
    }

    /// Returns whether the file is part of the program, and not of its tests, its build or its
    /// manual.
    pub fn is_program(&self) -> bool {
        role(&self.path) == Role::Program
    }

    /// Returns the known lines whose numbers are in this range.
    pub fn lines_in(&self, numbers: RangeInclusive<u32>) -> &[Line] {
        &self.lines[self.positions_of(&numbers)]
    }

    /// Returns where the known lines whose numbers are in this range are among all known lines.
    fn positions_of(&self, numbers: &RangeInclusive<u32>) -> Range<usize> {
        let count_up_to = |number: u32| match self.is_whole {
            true => self.lines.len().min(number as usize),
            false => self.lines.partition_point(|line| line.number <= number),
        };
        let start = count_up_to(numbers.start().saturating_sub(1));
        start..count_up_to(*numbers.end()).max(start)
    }

    /// Returns the line with this number, if it is known.
    pub fn line(&self, number: u32) -> Option<&Line> {
        self.lines_in(number..=number).first()
    }

    /// Lists the lines of the definition at this position, without those of the definitions inside
    /// it. For `None`, it lists the lines outside every definition.
    pub fn own_lines(&self, definition: Option<usize>) -> impl Iterator<Item = &Line> {
        let lines = definition.map_or(&self.lines[..], |position| {
            self.lines_in(self.definitions[position].lines.clone())
        });
        lines.iter().filter(move |line| line.owner == definition)
    }

    /// Lists the identifiers and keywords on the own lines of the definition at this position.
    pub fn words_of(&self, definition: usize) -> impl Iterator<Item = &str> {
        self.own_lines(Some(definition))
            .flat_map(|line| tokens::words(&line.code))
    }

    /// Returns whether indentation can change what the file means. In an unknown language it can.
    pub(crate) fn indentation_matters(&self) -> bool {
        Language::of(&self.path).is_none_or(|language| language.indentation_matters)
    }

    /// Does for a file that is not parsed what can be done line by line: it clears the lines that
    /// are comments, and finds the entries if the file is a manifest.
    fn outline_without_grammar(&mut self) {
        let marks =
            Language::of(&self.path).map_or(["//", "# "], |language| [language.line_comment; 2]);
        for line in &mut self.lines {
            if marks
                .iter()
                .any(|mark| line.code.trim_start().starts_with(mark))
            {
                line.code.clear();
            }
        }

        if let Some(entries) = manifest::outline(&self.path, &mut self.lines) {
            self.definitions = entries;
        }
    }

    /// Gives each line its innermost definition. An inner one comes later, and so overwrites the
    /// outer.
    fn assign_owners(&mut self) {
        for (position, definition) in self.definitions.iter().enumerate() {
            let positions = self.positions_of(&definition.lines);
            for line in &mut self.lines[positions] {
                line.owner = Some(position);
            }
        }
    }
}

impl Line {
    /// Makes a line from its text and its line end. All of it counts as code until it is parsed.
    pub(crate) fn new(number: u32, with_ending: &str) -> Self {
        let ending = ["\r\n", "\n"]
            .into_iter()
            .find(|ending| with_ending.ends_with(ending))
            .unwrap_or("");
        let text = &with_ending[..with_ending.len() - ending.len()];
        Self {
            number,
            text: text.to_owned(),
            code: text.to_owned(),
            owner: None,
            is_import: false,
            ending,
        }
    }

    /// Returns whether the line holds more than comments and space.
    pub fn has_code(&self) -> bool {
        !self.code.trim().is_empty()
    }

    /// Lists the line's identifiers and keywords. A Go import also gives its package's name.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        let package = self.package_imported_by_path().unwrap_or_default();
        tokens::words(&self.code).chain(tokens::words(package))
    }

    /// Go imports a package by its quoted path alone, and names it after the path's last folder
    /// that is not a version. This returns that folder, such as `rand` for `"math/rand/v2"`.
    fn package_imported_by_path(&self) -> Option<&str> {
        let code = self.is_import.then_some(self.code.trim())?;
        let path = code.trim_start_matches("import").trim_start();
        let mut folders = path.strip_prefix('"')?.strip_suffix('"')?.rsplit('/');
        folders.find(|folder| folder.trim_start_matches('v').parse::<u32>().is_err())
    }

    /// Returns whether the line has enough words to be recognized if it moves. A line such as `}`
    /// or `else` occurs everywhere.
    pub(crate) fn is_statement(&self) -> bool {
        tokens::words(&self.code).count() > 1
    }
}

impl Definition {
    /// Makes a definition whose name has one part, and which is no test and belongs to no trait.
    pub(crate) fn plain(name: &str, kind: DefinitionKind, lines: RangeInclusive<u32>) -> Self {
        Self {
            name: name.to_owned(),
            segments: vec![name.to_owned()],
            kind,
            lines,
            interface: None,
            is_test: false,
        }
    }

    /// Returns the definition's name without the types and namespaces around it.
    pub fn short_name(&self) -> &str {
        self.segments.last().map_or(&self.name, String::as_str)
    }
}
