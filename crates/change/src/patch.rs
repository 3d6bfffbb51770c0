//! Reads a patch file.
//!
//! If the source that it belongs to is at hand, on either side, the other side is computed and
//! the result is the same as from git. Otherwise only the hunks are known.

use diffy::patch_set::{FileMode, FileOperation, ParseOptions, PatchSet};
use diffy::{Hunk, HunkRange};
use rayon::prelude::*;

use crate::tokens::{is_word, tokens};
use crate::{Definition, DefinitionKind, DiffError, FileDiff, Line, Part, Source, Span};

/// No real file is longer, and sums of line numbers stay far from overflowing.
const LAST_LINE: usize = 1 << 28;

type Edits<'a> = (&'a [Hunk<'a, str>], &'a FileOperation<'a, str>);

/// `current` gives the text of a file in the source tree, by its path there.
pub fn parse_patch(
    text: &str,
    current: impl Fn(&str) -> Option<String> + Sync,
) -> Result<Vec<FileDiff>, DiffError> {
    let text = without_outer_returns(text);
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let is_git = text.starts_with("diff --git ") || text.contains("\ndiff --git ");
    let options = if is_git {
        ParseOptions::gitdiff()
    } else {
        ParseOptions::unidiff()
    };
    let patches: Vec<_> = PatchSet::parse(&text, options)
        .collect::<Result<_, _>>()
        .map_err(|error| DiffError::BadPatch(error.to_string()))?;
    let mut files = Vec::new();
    for patch in &patches {
        let hunks = patch
            .patch()
            .as_text()
            .map_or(&[][..], |patch| patch.hunks());
        if hunks
            .iter()
            .flat_map(|hunk| [hunk.old_range(), hunk.new_range()])
            .any(|range| range.start().max(range.len()) > LAST_LINE)
        {
            return Err(DiffError::BadPatch(
                "a hunk's line number is out of range".to_owned(),
            ));
        }
        let (old, new) = paths(patch.operation(), &current);
        // git writes a file that became a link, or the reverse, as a deletion and a creation. What
        // counts is the text that went or came, and a link has none.
        let is_link = |mode: Option<&FileMode>| mode == Some(&FileMode::Symlink);
        if is_link(patch.old_mode()) || is_link(patch.new_mode()) {
            continue;
        }
        if files.iter().any(|(_, earlier, _)| *earlier == new) {
            return Err(DiffError::BadPatch(format!(
                "it changes {new} more than once, as a series of commits does"
            )));
        }
        if !patch.patch().is_binary() {
            files.push((old, new, (hunks, patch.operation())));
        }
    }
    let file = |(old, new, (hunks, operation)): &(String, String, Edits<'_>)| {
        let present = |path| {
            if operation.is_create() || operation.is_delete() {
                Some(String::new())
            } else {
                current(path)
            }
        };
        let from_after = || {
            present(new)
                .filter(|_| !operation.is_create())
                .and_then(|text| Some((apply(&text, hunks, true)?, text)))
        };
        let from_before = || {
            present(old)
                .and_then(|text| Some((apply(&text, hunks, false)?, text)))
                .map(|(after, before)| (before, after))
        };
        match from_after().or_else(from_before) {
            Some((before, after)) => FileDiff::new((old, &before), (new, &after)),
            None => fragments(old, new, hunks),
        }
    };
    Ok(files.par_iter().map(file).collect())
}

/// A patch that went through Windows has returns on its headers too. Those of a Unix patch to
/// a Windows file are content.
fn without_outer_returns(text: &str) -> String {
    let was_converted = text
        .split('\n')
        .find(|line| line.starts_with("+++ "))
        .is_some_and(|line| line.ends_with('\r'));
    let mut text = if was_converted {
        text.replace("\r\n", "\n")
    } else {
        text.to_owned()
    };
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

fn paths(
    operation: &FileOperation<'_, str>,
    current: impl Fn(&str) -> Option<String>,
) -> (String, String) {
    let (old, new) = match operation {
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            return (from.to_string(), to.to_string());
        }
        FileOperation::Modify { original, modified } => (original, modified),
        FileOperation::Create(path) | FileOperation::Delete(path) => (path, path),
    };
    // git's `a/` and `b/`, or the two folders that `diff -r` compared.
    let has_prefixes = match (old.split_once('/'), new.split_once('/')) {
        (Some((old_top, _)), Some((new_top, _))) => {
            old_top != new_top || (matches!(new_top, "a" | "b") && current(new).is_none())
        }
        _ => false,
    };
    let strip = |path: &str| {
        path.split_once('/')
            .filter(|_| has_prefixes)
            .map_or(path, |(_, rest)| rest)
            .trim_start_matches("./")
            .to_owned()
    };
    (strip(old), strip(new))
}

fn above(range: HunkRange) -> usize {
    range.start().saturating_sub(range.len().min(1))
}

/// A hunk's lines, each as (on the before side, on the after side, text).
fn sides<'a>(hunk: &'a Hunk<'a, str>) -> impl Iterator<Item = (bool, bool, &'a str)> {
    hunk.lines().iter().map(|line| match *line {
        diffy::Line::Context(text) => (true, true, text),
        diffy::Line::Delete(text) => (true, false, text),
        diffy::Line::Insert(text) => (false, true, text),
    })
}

/// Applies hunks at exactly their stated lines, since profiles know lines by number.
fn apply(text: &str, hunks: &[Hunk<'_, str>], backwards: bool) -> Option<String> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let (mut result, mut done) = (String::new(), 0);
    let bare = |line: &'_ str| line.trim_start_matches('\u{feff}').trim_end().to_owned();
    for hunk in hunks {
        let start = above(if backwards {
            hunk.new_range()
        } else {
            hunk.old_range()
        });
        result.extend(lines.get(done..start)?.iter().copied());
        done = start;
        for (in_old, in_new, line) in sides(hunk) {
            let (is_present, is_wanted) = if backwards {
                (in_new, in_old)
            } else {
                (in_old, in_new)
            };
            if is_present && bare(lines.get(done)?) != bare(line) {
                return None;
            }
            done += usize::from(is_present);
            result.push_str(if is_wanted { line } else { "" });
        }
    }
    result.extend(lines[done..].iter().copied());
    Some(result)
}

fn fragments(old_path: &str, new_path: &str, hunks: &[Hunk<'_, str>]) -> FileDiff {
    let (mut old, mut new) = (Fragment::default(), Fragment::default());
    let mut stated_edits: Vec<Vec<Part>> = Vec::new();
    for hunk in hunks {
        old.start_hunk(hunk.old_range(), hunk.function_context());
        new.start_hunk(hunk.new_range(), hunk.function_context());
        let mut open: Option<Part> = None;
        for (in_old, in_new, text) in sides(hunk) {
            if in_old && in_new {
                stated_edits.extend(open.take().map(|part| vec![part]));
            } else {
                let empty = |above| Span {
                    file: 0,
                    above,
                    length: 0,
                };
                let part = open.get_or_insert(Part {
                    old: empty(old.done),
                    new: empty(new.done),
                });
                part.old.length += u32::from(in_old);
                part.new.length += u32::from(in_new);
            }
            [(in_old, &mut old), (in_new, &mut new)]
                .into_iter()
                .filter(|(has_line, _)| *has_line)
                .for_each(|(_, side)| side.push(text));
        }
        stated_edits.extend(open.map(|part| vec![part]));
    }
    FileDiff {
        old: Source::fragment(old_path, old.lines, old.functions),
        new: Source::fragment(new_path, new.lines, new.functions),
        stated_edits,
    }
}

/// One side of a file's hunks.
#[derive(Default)]
struct Fragment {
    lines: Vec<Line>,
    functions: Vec<Definition>,
    done: u32,
    is_in_function: bool,
}

impl Fragment {
    fn start_hunk(&mut self, range: HunkRange, heading: Option<&str>) {
        self.done = self.done.max(above(range) as u32);
        self.is_in_function = false;
        if let Some(name) = heading.and_then(declared_function) {
            self.enter(name);
        }
    }

    fn push(&mut self, text: &str) {
        if let Some(name) = declared_function(text) {
            self.enter(name);
        }
        self.done += 1;
        self.lines.push(Line::new(self.done, text));
        if let Some(function) = self.functions.last_mut().filter(|_| self.is_in_function) {
            function.lines = *function.lines.start()..=self.done;
        }
        self.is_in_function &= !text.starts_with('}');
    }

    fn enter(&mut self, name: &str) {
        self.is_in_function = true;
        if self.functions.last().is_none_or(|last| last.name != name) {
            self.functions.push(Definition::plain(
                name,
                DefinitionKind::Function,
                self.done + 1..=self.done,
            ));
        }
    }
}

/// The function that a line seems to start, in any language.
fn declared_function(line: &str) -> Option<&str> {
    if line.trim_start().starts_with(['/', '#', '*']) {
        return None;
    }
    let tokens: Vec<&str> = tokens(line).collect();
    let is_name = |pair: &&[&str]| is_word(pair[0]) && pair[1] == "(" && pair[0] != "func";
    let called = tokens.windows(2).find(is_name).map(|pair| pair[0]);
    match tokens
        .iter()
        .position(|token| matches!(*token, "fn" | "def" | "function" | "func" | "fun" | "sub"))
    {
        Some(keyword) if tokens[keyword] == "func" => called,
        Some(keyword) => tokens
            .get(keyword + 1)
            .copied()
            .filter(|name| is_word(name)),
        None => {
            let is_declared = line.starts_with(char::is_alphabetic)
                || matches!(tokens.first(), Some(&("public" | "private" | "protected")));
            called.filter(|name| {
                is_declared
                    && !line.trim_end().ends_with(';')
                    && !tokens.contains(&"=")
                    && !matches!(*name, "if" | "for" | "while" | "pub")
            })
        }
    }
}
