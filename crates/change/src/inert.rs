//! Tells edits that cannot change what runs: comments, formatting and consistent renames.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::edits::Unit;
use crate::matching::Matching;
use crate::tokens::{is_word, tokens};
use crate::{FileDiff, Line, Part};

/// Tells which edits of one unit are inert, which means that they cannot change what runs.
pub(crate) struct Inertness<'a> {
    files: &'a [FileDiff],
    matching: &'a Matching,
    /// The tokens of the whole definition on the before side.
    pub old: Vec<&'a str>,
    /// The tokens of the whole definition on the after side.
    pub new: Vec<&'a str>,
    /// The local variables that only the before side has, and those that only the after side has.
    /// Few edits need them, so they are found when the first one does.
    one_sided_locals: OnceCell<[FxHashSet<&'a str>; 2]>,
}

impl<'a> Inertness<'a> {
    /// Collects the tokens of the unit's definition on both sides.
    pub fn new(files: &'a [FileDiff], matching: &'a Matching, unit: &Unit) -> Self {
        let old = unit.old.map(|old| {
            significant_tokens(files[old.file].old.own_lines(Some(old.definition)), false)
        });
        let new = unit.new.map(|new| {
            significant_tokens(files[new.file].new.own_lines(Some(new.definition)), false)
        });
        Self {
            files,
            matching,
            old: old.unwrap_or_default(),
            new: new.unwrap_or_default(),
            one_sided_locals: OnceCell::new(),
        }
    }

    /// Returns whether these parts leave the code the same, token for token, apart from renames.
    /// The unchanged lines between the parts count too, so that a statement that moved is not
    /// inert.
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

        let old_source = &self.files[first.old.file].old;
        let new_source = &self.files[first.new.file].new;
        let old_lines = old_source.lines_in(first.old.above + 1..=last.old.above + last.old.length);
        let new_lines = new_source.lines_in(first.new.above + 1..=last.new.above + last.new.length);

        let old = significant_tokens(old_lines.iter(), new_source.indentation_matters());
        let new = significant_tokens(new_lines.iter(), new_source.indentation_matters());
        old.len() == new.len()
            && old
                .iter()
                .zip(&new)
                .all(|(old, new)| old == new || self.is_rename(old, new))
    }

    /// Returns whether two different tokens name the same thing. They do if a definition was
    /// renamed so, or if one local variable took the place of another throughout this definition.
    fn is_rename(&self, old: &str, new: &str) -> bool {
        if !is_word(old) || !is_word(new) {
            return false;
        }
        let [went, came] = self.one_sided_locals.get_or_init(|| {
            [(&self.old, &self.new), (&self.new, &self.old)].map(|(own, other)| {
                let other: FxHashSet<_> = other.iter().copied().collect();
                &locals(own) - &other
            })
        });

        let renames = &self.matching.renames;
        (went.contains(old) && came.contains(new))
            || renames.contains(&(old.to_owned(), new.to_owned()))
    }
}

/// Returns the tokens of some lines, without the trailing commas that a formatter adds. If
/// `indented` is set, each statement's indentation is a token too, as it is in Python.
fn significant_tokens<'a>(lines: impl Iterator<Item = &'a Line>, indented: bool) -> Vec<&'a str> {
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

/// Returns 1 for an opening bracket, -1 for a closing one, and 0 for any other token.
pub(crate) fn bracket_step(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// Returns the names that a definition with these tokens binds itself, and uses as nothing but
/// variables.
fn locals<'a>(tokens: &[&'a str]) -> FxHashSet<&'a str> {
    let mut uses: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for context in tokens.windows(4) {
        uses.entry(context[1]).or_default().push(context);
    }

    uses.retain(|name, uses| {
        is_word(name)
            && !name.starts_with(char::is_uppercase)
            && uses.len() > 1
            && uses.iter().any(|context| is_binding(context))
            && !uses.iter().any(|context| is_member_or_call(context))
    });
    uses.into_keys().collect()
}

/// Returns whether the second of four tokens is a variable that is declared or assigned there, or
/// a parameter of a function or a closure.
fn is_binding(context: &[&str]) -> bool {
    match *context {
        ["let" | "mut" | "for" | "var", ..] | ["|", _, "|" | ",", _] => true,
        [before, _, "=", next] => before != ":" && next != "=" && next != ">",
        [before, _, ":", next] => matches!(before, "(" | ",") && next != ":",
        _ => false,
    }
}

/// Returns whether the second of four tokens names a member, a function, a macro or a module.
fn is_member_or_call(context: &[&str]) -> bool {
    matches!(
        *context,
        [".", ..] | [_, _, "(" | "!", _] | [_, _, ":", ":"]
    )
}
