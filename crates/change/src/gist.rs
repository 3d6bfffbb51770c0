//! What an edit says that it did not say before, once its wording is set aside.
//!
//! A value that gets a name, a mirrored comparison or a pair of braces is not inert, since a lexer
//! cannot prove it harmless. But it is a far less likely cause than a call that came or went.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use crate::tokens::{is_word, tokens};
use crate::{Change, ChangeKind, DefinitionRef, FileDiff, Line, Part, Source};

const DECLARING: [&str; 10] = [
    "Self",
    "let",
    "var",
    "const",
    "mut",
    "auto",
    "__auto_type",
    "final",
    "pub",
    "self",
];
const STEERING: [&str; 9] = [
    "if", "elif", "else", "for", "while", "loop", "return", "break", "continue",
];

/// The names, literals and operators that only one side of a change has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gist {
    /// On its new lines.
    pub came: BTreeSet<String>,
    /// On its old lines.
    pub went: BTreeSet<String>,
    /// Whether a statement stands elsewhere now, such as inside a loop.
    pub moves: bool,
}

impl Gist {
    /// Whether both sides seem to say the same in other words.
    pub fn is_rewording(&self) -> bool {
        self.came.is_empty() && self.went.is_empty() && !self.moves
    }

    /// Whether a number came or went.
    pub fn has_number(&self) -> bool {
        self.terms()
            .any(|term| term.starts_with(|first: char| first.is_ascii_digit()))
    }

    /// Whatever came or went.
    pub fn terms(&self) -> impl Iterator<Item = &str> {
        self.came.iter().chain(&self.went).map(String::as_str)
    }

    pub(crate) fn of(change: &Change, files: &[FileDiff]) -> Self {
        let whole = |at: Option<DefinitionRef>, side: fn(&FileDiff) -> &Source| -> BTreeSet<&str> {
            let lines = at
                .into_iter()
                .flat_map(|at| side(&files[at.file]).own_lines(Some(at.definition)));
            lines.flat_map(|line| tokens(&line.code)).collect()
        };
        let (old, new) = (
            whole(change.old, |file| &file.old),
            whole(change.new, |file| &file.new),
        );
        let is_in_function =
            change.kind == ChangeKind::Function && change.old.is_some() && change.new.is_some();
        let terms = |lines: for<'a> fn(&Part, &'a [FileDiff]) -> &'a [Line],
                     other: &BTreeSet<&str>| {
            let support = change.support.iter().flat_map(|support| &support.parts);
            let support = support
                .flat_map(|part| lines(part, files))
                .filter(|line| !line.is_import);
            let all = change
                .parts
                .iter()
                .flat_map(|part| lines(part, files))
                .chain(support);
            let all: Vec<Vec<_>> = all.map(|line| tokens(&line.code).collect()).collect();
            let bound = all.iter().filter_map(|line| Some((line, binding(line)?)));
            let fresh = bound
                .map(|(line, (name, _))| line[name])
                .filter(|name| is_in_function && !other.contains(name));
            let mut terms = count_terms(&all, &fresh.collect());
            // `Self` and the type's own name are the same.
            let owner = change
                .subject(files)
                .and_then(|it| it.segments.iter().rev().nth(1));
            owner
                .iter()
                .for_each(|owner| _ = terms.remove(owner.as_str()));
            terms
        };
        let (removed, added) = (terms(Part::removed, &new), terms(Part::added, &old));
        let beyond = |one: &Terms<'_>, other: &Terms<'_>| {
            let more = one
                .iter()
                .filter(|(term, count)| other.get(*term).is_none_or(|known| known < count));
            more.map(|(term, _)| term.to_string()).collect()
        };
        Self {
            came: beyond(&added, &removed),
            went: beyond(&removed, &added),
            moves: moves(change, files),
        }
    }
}

/// Calls and branches are counted. Anything else is there or not, as in `x += 1` and `x = x + 1`.
type Terms<'a> = BTreeMap<Cow<'a, str>, usize>;

/// `fresh` are the variables that only these lines have.
fn count_terms<'a>(lines: &[Vec<&'a str>], fresh: &BTreeSet<&str>) -> Terms<'a> {
    let mut terms = Terms::new();
    for line in lines {
        let declaration = binding(line).filter(|(name, _)| fresh.contains(line[*name]));
        let mut rest = &line[declaration.map_or(0, |(_, value)| value)..];
        while !rest.is_empty() {
            let (length, meant) = meaning(rest);
            let is_counted =
                rest.get(1) == Some(&"(") && is_word(rest[0]) || STEERING.contains(&rest[0]);
            for term in meant.into_iter().filter(|term| !fresh.contains(&**term)) {
                let count = terms.entry(term).or_default();
                *count = if is_counted {
                    *count + 1
                } else {
                    1.max(*count)
                };
            }
            rest = &rest[length..];
        }
    }
    terms
}

/// How many of these tokens go together, and their terms. Spellings that compile alike get the same.
fn meaning<'a>(tokens: &[&'a str]) -> (usize, Vec<Cow<'a, str>>) {
    let power = |digits: &str| digits.parse().ok().and_then(|bits| 1_u64.checked_shl(bits));
    let mask = |digits: &str| {
        digits
            .parse::<u64>()
            .ok()?
            .checked_add(1)
            .filter(|size| size.is_power_of_two())
    };
    let with = |mark: &'a str, number: u64| vec![mark.into(), number.to_string().into()];
    match *tokens {
        [">", ">", bits, ..] if let Some(factor) = power(bits) => (3, with("/", factor)),
        ["<", "<", bits, ..] if let Some(factor) = power(bits) => (3, with("*", factor)),
        ["&", bits, ..] if let Some(size) = mask(bits) => (2, with("%", size)),
        ["<" | ">", "=", ..] => (2, vec!["<=".into()]),
        ["=", "=", "=", ..] => (3, vec!["==".into()]),
        ["=", "=", ..] => (2, vec!["==".into()]),
        ["&", "&", ..] => (2, vec!["&&".into()]),
        ["|", "|", ..] => (2, vec!["||".into()]),
        [module, ":", ":", ..] if module.starts_with(char::is_lowercase) => (3, Vec::new()),
        [">", ..] => (1, vec!["<".into()]),
        [token, ..] if !DECLARING.contains(&token) && !"(){}[],;:.=&".contains(token) => {
            (1, vec![token.into()])
        }
        _ => (1, Vec::new()),
    }
}

/// Where the name and the value are, if a line is `let name: Type = value` in any language.
fn binding(line: &[&str]) -> Option<(usize, usize)> {
    let equals = line
        .iter()
        .position(|token| *token == "=")
        .filter(|at| line.get(at + 1) != Some(&"="))?;
    let end = line[..equals]
        .iter()
        .position(|token| *token == ":")
        .unwrap_or(equals);
    let is_plain = line[..end]
        .iter()
        .all(|token| (is_word(token) || "*&".contains(token)) && !STEERING.contains(token));
    let name = end
        .checked_sub(1)
        .filter(|name| is_plain && is_word(line[*name]))?;
    Some((name, equals + 1))
}

fn moves(change: &Change, files: &[FileDiff]) -> bool {
    let is_statement = |line: &&Line| crate::tokens::words(&line.code).count() > 1;
    let mut removed = BTreeMap::new();
    for (at, part) in change.parts.iter().enumerate() {
        removed.extend(
            part.removed(files)
                .iter()
                .filter(is_statement)
                .map(|line| (line.code.trim(), (at, line))),
        );
    }
    change.parts.iter().enumerate().any(|(at, part)| {
        let indented = files[part.new.file].new.indentation_matters();
        part.added(files).iter().any(|line| {
            removed
                .get(line.code.trim())
                .is_some_and(|(from, old)| *from != at || (indented && old.code != line.code))
        })
    })
}

#[cfg(test)]
mod tests {
    use crate::{ChangeSet, FileDiff};

    /// What came, and what went.
    fn gist(old: &str, new: &str) -> String {
        let file =
            |body| format!("fn f(a: u8) {{\n    start(a);\n    {body}\n    finish(a);\n}}\n");
        let set = ChangeSet::new(vec![FileDiff::new(
            ("a.rs", &file(old)),
            ("a.rs", &file(new)),
        )]);
        let gist = set.gist(&set.changes[0]);
        let words = |terms: std::collections::BTreeSet<String>| Vec::from_iter(terms).join(" ");
        format!(
            "{}|{}{}",
            words(gist.came),
            words(gist.went),
            if gist.moves { " moves" } else { "" }
        )
    }

    #[test]
    fn other_words_for_the_same_thing_say_nothing() {
        for (old, new) in [
            ("use_it(a - 1);", "let less: u8 = a - 1;\nuse_it(less);"),
            ("if a < 3 { go() }", "if 3 > a { go() }"),
            ("a += 2;", "a = a + 2;"),
            ("go(a >> 3, a & 7);", "go(a / 8, a % 8);"),
            ("go(cmp::max(a, 1));", "go(a.max(1));"),
        ] {
            assert_eq!(gist(old, new), "|", "{new}");
        }
    }

    #[test]
    fn calls_numbers_types_and_moves_say_something() {
        assert_eq!(gist("go(a);", "go(a); go(a);"), "go|");
        assert_eq!(gist("go(15);", "go(11);"), "11|15");
        assert_eq!(gist("go(Fast::new());", "go(Slow::new());"), "Slow|Fast");
        assert_eq!(gist("if a < 3 { return; }", ""), "|3 < a if return");
        assert_eq!(
            gist(
                "let b = load(a);\nfor _ in 0..9 {\none();\ntwo(b);\n}",
                "for _ in 0..9 {\none();\nlet b = load(a);\ntwo(b);\n}"
            ),
            "| moves"
        );
    }
}
