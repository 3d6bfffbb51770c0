//! Makes what it can of a file of which only a patch's hunks are known.
//!
//! Such fragments cannot be parsed, so functions are guessed from the hunks' headings and from
//! lines that look like declarations.

use diffy::{Hunk, HunkRange};

use super::{line_above, lines_of};
use crate::tokens::{is_word, tokens};
use crate::{Definition, DefinitionKind, FileDiff, Line, Part, Source, Span};

/// These words declare a function in one language or another.
const FUNCTION_KEYWORDS: [&str; 6] = ["fn", "def", "function", "func", "fun", "sub"];

/// Builds both sides of a file from its hunks alone. Each run of changed lines is one edit.
pub(super) fn diff_of_hunks(old_path: &str, new_path: &str, hunks: &[Hunk<'_, str>]) -> FileDiff {
    let mut old = Fragment::default();
    let mut new = Fragment::default();
    let mut parts = Vec::new();

    for hunk in hunks {
        old.start_hunk(hunk.old_range(), hunk.function_context());
        new.start_hunk(hunk.new_range(), hunk.function_context());

        let mut open_part: Option<Part> = None;
        for line in lines_of(hunk) {
            if line.is_old && line.is_new {
                parts.extend(open_part.take());
            } else {
                let part = open_part.get_or_insert(Part {
                    old: old.end(),
                    new: new.end(),
                });
                part.old.length += u32::from(line.is_old);
                part.new.length += u32::from(line.is_new);
            }

            if line.is_old {
                old.push(line.text);
            }
            if line.is_new {
                new.push(line.text);
            }
        }
        parts.extend(open_part);
    }

    FileDiff {
        old: Source::fragment(old_path, old.lines, old.functions),
        new: Source::fragment(new_path, new.lines, new.functions),
        stated_edits: parts.into_iter().map(|part| vec![part]).collect(),
    }
}

/// Collects the lines that one side has in a file's hunks, and the functions that they seem to be
/// in.
#[derive(Default)]
struct Fragment {
    lines: Vec<Line>,
    functions: Vec<Definition>,
    /// The number of the line that was added or skipped last.
    last_number: u32,
    /// Whether the next line belongs to the last of `functions`.
    is_in_function: bool,
}

impl Fragment {
    /// Skips to the start of a hunk, and enters the function that its heading names, if any.
    fn start_hunk(&mut self, range: HunkRange, heading: Option<&str>) {
        self.last_number = self.last_number.max(line_above(range) as u32);
        self.is_in_function = false;
        if let Some(name) = heading.and_then(declared_function) {
            self.enter(name);
        }
    }

    /// Adds the next line. A declaration starts a function, and a brace in the first column ends
    /// it.
    fn push(&mut self, text: &str) {
        if let Some(name) = declared_function(text) {
            self.enter(name);
        }

        self.last_number += 1;
        self.lines.push(Line::new(self.last_number, text));

        if let Some(function) = self.functions.last_mut().filter(|_| self.is_in_function) {
            function.lines = *function.lines.start()..=self.last_number;
        }
        self.is_in_function &= !text.starts_with('}');
    }

    /// Returns an empty span below the last line. Its file is filled in once files are numbered.
    fn end(&self) -> Span {
        Span {
            file: 0,
            above: self.last_number,
            length: 0,
        }
    }

    /// Starts a function at the next line, or continues the last one if it has this name.
    fn enter(&mut self, name: &str) {
        self.is_in_function = true;
        if self.functions.last().is_none_or(|last| last.name != name) {
            self.functions.push(Definition::plain(
                name,
                DefinitionKind::Function,
                self.last_number + 1..=self.last_number,
            ));
        }
    }
}

/// Returns the name of the function that a line seems to start, in any language.
fn declared_function(line: &str) -> Option<&str> {
    if line.trim_start().starts_with(['/', '#', '*']) {
        return None;
    }

    let tokens: Vec<&str> = tokens(line).collect();
    let name_before_parameters = tokens
        .windows(2)
        .find(|pair| is_word(pair[0]) && pair[1] == "(" && pair[0] != "func")
        .map(|pair| pair[0]);

    match tokens
        .iter()
        .position(|token| FUNCTION_KEYWORDS.contains(token))
    {
        // In Go, a receiver can stand between the keyword and the name.
        Some(keyword) if tokens[keyword] == "func" => name_before_parameters,
        Some(keyword) => tokens
            .get(keyword + 1)
            .copied()
            .filter(|name| is_word(name)),
        None if could_be_head(line, &tokens) => {
            name_before_parameters.filter(|name| !matches!(*name, "if" | "for" | "while" | "pub"))
        }
        None => None,
    }
}

/// Returns whether a line could start a function in a language that has no keyword for that, such
/// as C or Java. It must start in the first column or with a visibility, and be no statement.
fn could_be_head(line: &str, tokens: &[&str]) -> bool {
    let has_visibility = matches!(tokens.first(), Some(&("public" | "private" | "protected")));
    let is_statement = line.trim_end().ends_with(';') || tokens.contains(&"=");
    (line.starts_with(char::is_alphabetic) || has_visibility) && !is_statement
}
