//! One version of one file: its lines, and the definitions that own them.

use std::ops::RangeInclusive;

use crate::language::Language;
use crate::roles::{Role, role};
use crate::{manifest, outline, tokens};

/// Generated and minified files past this size are compared by line only.
const LARGEST_PARSED: usize = 4 << 20;

/// A file, or as much of it as a patch shows.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// From the repository's root, with forward slashes.
    pub path: String,
    /// In order. All of them, if `is_whole`.
    pub lines: Vec<Line>,
    /// Each before those that it contains.
    pub definitions: Vec<Definition>,
    /// False if only a patch's hunks are known.
    pub is_whole: bool,
}

/// One line of a [`Source`].
#[derive(Clone, Debug, Default)]
pub struct Line {
    /// Counted from one.
    pub number: u32,
    /// As written, without its end.
    pub text: String,
    /// The same, with comments blanked.
    pub code: String,
    /// The position of the innermost definition that holds it.
    pub owner: Option<usize>,
    /// Whether it is part of an import.
    pub is_import: bool,
    pub(crate) ending: &'static str,
}

/// Something with a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// With the types and namespaces around it, as its language writes them.
    pub name: String,
    /// The parts of that name, outermost first. Never empty.
    pub segments: Vec<String>,
    /// What it is.
    pub kind: DefinitionKind,
    /// With the attributes and comments above it.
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
    /// Finds the definitions in a whole file.
    pub fn parse(path: &str, text: &str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let lines = text
            .split_inclusive('\n')
            .zip(1..)
            .map(|(line, number)| Line::new(number, line));
        let mut this = Self {
            path: path.to_owned(),
            lines: lines.collect(),
            definitions: Vec::new(),
            is_whole: true,
        };
        match Language::of(path).filter(|_| text.len() <= LARGEST_PARSED) {
            Some(language) => this.definitions = outline::parse(language, text, &mut this.lines),
            None => this.outline_without_grammar(),
        }
        this.assign_owners();
        this
    }

    /// The lines of a patch's hunks, with the functions that its headings suggest.
    pub(crate) fn fragment(path: &str, lines: Vec<Line>, definitions: Vec<Definition>) -> Self {
        let mut this = Self {
            path: path.to_owned(),
            lines,
            definitions,
            is_whole: false,
        };
        this.outline_without_grammar();
        this.assign_owners();
        this
    }

    /// Whether a file of this name can be parsed into functions.
    pub fn has_grammar(path: &str) -> bool {
        Language::of(path).is_some()
    }

    /// Whether the file is part of the program, and not of its tests, its build or its manual.
    pub fn is_program(&self) -> bool {
        role(&self.path) == Role::Program
    }

    /// The known lines in a range of numbers.
    pub fn lines_in(&self, numbers: RangeInclusive<u32>) -> &[Line] {
        let start = self
            .lines
            .partition_point(|line| line.number < *numbers.start());
        let end = self
            .lines
            .partition_point(|line| line.number <= *numbers.end());
        &self.lines[start..end.max(start)]
    }

    /// One line, if it is known.
    pub fn line(&self, number: u32) -> Option<&Line> {
        self.lines_in(number..=number).first()
    }

    /// The lines of a definition, without those of definitions inside it. For `None`, the lines
    /// outside every definition.
    pub fn own_lines(&self, definition: Option<usize>) -> impl Iterator<Item = &Line> {
        let lines = definition.map_or(&self.lines[..], |at| {
            self.lines_in(self.definitions[at].lines.clone())
        });
        lines.iter().filter(move |line| line.owner == definition)
    }

    /// The identifiers and keywords on a definition's own lines.
    pub fn words_of(&self, definition: usize) -> impl Iterator<Item = &str> {
        self.own_lines(Some(definition))
            .flat_map(|line| tokens::words(&line.code))
    }

    pub(crate) fn indentation_matters(&self) -> bool {
        Language::of(&self.path).is_none_or(|language| language.indentation_matters)
    }

    fn outline_without_grammar(&mut self) {
        let marks =
            Language::of(&self.path).map_or(["//", "# "], |language| [language.line_comment; 2]);
        for line in self.lines.iter_mut().filter(|line| {
            marks
                .iter()
                .any(|mark| line.code.trim_start().starts_with(mark))
        }) {
            line.code.clear();
        }
        if let Some(entries) = manifest::outline(&self.path, &mut self.lines) {
            self.definitions = entries;
        }
    }

    fn assign_owners(&mut self) {
        for (at, definition) in self.definitions.iter().enumerate() {
            let start = self
                .lines
                .partition_point(|line| line.number < *definition.lines.start());
            self.lines[start..]
                .iter_mut()
                .take_while(|line| line.number <= *definition.lines.end())
                .for_each(|line| line.owner = Some(at));
        }
    }
}

impl Line {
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

    /// Whether it holds more than comments and space.
    pub fn has_code(&self) -> bool {
        !self.code.trim().is_empty()
    }
}

impl Definition {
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

    /// Its name without those around it.
    pub fn short_name(&self) -> &str {
        self.segments.last().map_or(&self.name, String::as_str)
    }
}
