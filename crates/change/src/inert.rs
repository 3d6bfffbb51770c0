//! Tells edits that cannot change what runs: comments, formatting and consistent renames.

use crate::edits::Unit;
use crate::matching::Matching;
use crate::tokens::{is_word, tokens};
use crate::{FileDiff, Line, Part};

/// Judges the edits of one unit.
pub(crate) struct Inertness<'a> {
    files: &'a [FileDiff],
    matching: &'a Matching,
    /// The tokens of the whole definition, before and after.
    pub old: Vec<&'a str>,
    pub new: Vec<&'a str>,
}

impl<'a> Inertness<'a> {
    pub fn new(files: &'a [FileDiff], matching: &'a Matching, unit: &Unit) -> Self {
        let old = unit
            .old
            .map(|at| significant(files[at.file].old.own_lines(Some(at.definition)), false));
        let new = unit
            .new
            .map(|at| significant(files[at.file].new.own_lines(Some(at.definition)), false));
        Self {
            files,
            matching,
            old: old.unwrap_or_default(),
            new: new.unwrap_or_default(),
        }
    }

    /// The unchanged lines between the parts count, so that a statement that moved is not inert.
    pub fn is_inert(&self, parts: &[Part]) -> bool {
        let (Some(first), Some(last)) = (parts.first(), parts.last()) else {
            return true;
        };
        let mut changed = parts.iter().flat_map(|part| {
            part.removed(self.files)
                .iter()
                .chain(part.added(self.files))
        });
        if !changed.any(Line::has_code) {
            return true;
        }
        let (old, new) = (
            &self.files[first.old.file].old,
            &self.files[first.new.file].new,
        );
        let indented = new.indentation_matters();
        let old = significant(
            old.lines_in(first.old.above + 1..=last.old.above + last.old.length)
                .iter(),
            indented,
        );
        let new = significant(
            new.lines_in(first.new.above + 1..=last.new.above + last.new.length)
                .iter(),
            indented,
        );
        old.len() == new.len()
            && old
                .iter()
                .zip(&new)
                .all(|(old, new)| old == new || self.is_rename(old, new))
    }

    fn is_rename(&self, old: &str, new: &str) -> bool {
        self.matching
            .renames
            .contains(&(old.to_owned(), new.to_owned()))
            || (is_local(old, &self.old)
                && is_local(new, &self.new)
                && !self.new.contains(&old)
                && !self.old.contains(&new))
    }
}

/// Tokens without trailing commas. If `indented`, a statement's indentation is one of them.
fn significant<'a>(lines: impl Iterator<Item = &'a Line>, indented: bool) -> Vec<&'a str> {
    let mut kept: Vec<&str> = Vec::new();
    let mut depth = 0;
    for line in lines.filter(|line| line.has_code()) {
        if indented && depth <= 0 {
            kept.push(&line.code[..line.code.len() - line.code.trim_start().len()]);
        }
        for token in tokens(&line.code) {
            depth += bracket_step(token);
            // In `(a,)` the comma makes a tuple, so it goes only where a formatter put it.
            if bracket_step(token) < 0
                && kept.last() == Some(&",")
                && line.code.trim_start().starts_with(token)
            {
                kept.pop();
            }
            kept.push(token);
        }
    }
    kept
}

pub(crate) fn bracket_step(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// Whether a definition binds this name itself, and uses it as nothing but a variable.
fn is_local(name: &str, tokens: &[&str]) -> bool {
    let uses = || tokens.windows(4).filter(|around| around[1] == name);
    let binds = |around: &[&str]| match *around {
        ["let" | "mut" | "for" | "var", ..] | ["|", _, "|" | ",", _] => true,
        [before, _, "=", next] => before != ":" && next != "=" && next != ">",
        [before, _, ":", next] => matches!(before, "(" | ",") && next != ":",
        _ => false,
    };
    let is_member_or_call =
        |around: &[&str]| matches!(*around, [".", ..] | [_, _, "(" | "!", _] | [_, _, ":", ":"]);
    is_word(name)
        && !name.starts_with(char::is_uppercase)
        && uses().count() > 1
        && uses().any(binds)
        && !uses().any(is_member_or_call)
}
