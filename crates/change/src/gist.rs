//! Finds what an edit says that the code did not say before, once its wording is set aside.
//!
//! A value that gets a name, a mirrored comparison or a pair of braces is not inert, since a lexer
//! cannot prove it harmless. But it is a far less likely cause than a call that came or went.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use crate::tokens::{is_word, tokens};
use crate::{Change, ChangeKind, DefinitionRef, FileDiff, Line, Part, Source};

/// These words only declare something, and say nothing about what runs.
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
/// These words steer the flow of control, so each occurrence counts.
const STEERING: [&str; 9] = [
    "if", "elif", "else", "for", "while", "loop", "return", "break", "continue",
];

/// The terms that only one side of a change has. A term is a name, a literal or an operator.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gist {
    /// The terms that the added lines have, and the removed lines lack.
    pub came: BTreeSet<String>,
    /// The terms that the removed lines have, and the added lines lack.
    pub went: BTreeSet<String>,
    /// Whether a statement was moved, such as into a loop.
    pub moves: bool,
}

impl Gist {
    /// Returns whether both sides seem to say the same in other words.
    pub fn is_rewording(&self) -> bool {
        self.came.is_empty() && self.went.is_empty() && !self.moves
    }

    /// Returns whether a number came or went.
    pub fn has_number(&self) -> bool {
        self.terms()
            .any(|term| term.starts_with(|first: char| first.is_ascii_digit()))
    }

    /// Lists the terms that came, and then those that went.
    pub fn terms(&self) -> impl Iterator<Item = &str> {
        self.came.iter().chain(&self.went).map(String::as_str)
    }

    /// Compares, for each of some changes of one definition, the terms on the lines that it removes
    /// with those on the lines that it adds. The definition is read once for all of them.
    pub(crate) fn of_each(changes: &[Change], files: &[FileDiff]) -> Vec<Self> {
        let old_tokens = tokens_of_definition(changes[0].old, files, |file| &file.old);
        let new_tokens = tokens_of_definition(changes[0].new, files, |file| &file.new);

        let gists = changes.iter().map(|change| {
            let removed = terms_of_side(change, files, Part::removed, &new_tokens);
            let added = terms_of_side(change, files, Part::added, &old_tokens);
            Self {
                came: surplus(&added, &removed),
                went: surplus(&removed, &added),
                moves: moves_a_statement(change, files),
            }
        });
        gists.collect()
    }
}

/// How often each term occurs. Only calls and branches are counted beyond one, so that `x += 1`
/// and `x = x + 1` have the same terms.
type Terms<'a> = BTreeMap<Cow<'a, str>, usize>;

/// Where a line that assigns to a variable has that variable's name, and where its value starts.
/// Both are indices into the line's tokens.
struct Binding {
    name: usize,
    value: usize,
}

/// Collects all tokens of a definition on the side that `side` selects.
fn tokens_of_definition(
    definition: Option<DefinitionRef>,
    files: &[FileDiff],
    side: fn(&FileDiff) -> &Source,
) -> FxHashSet<&str> {
    let Some(DefinitionRef { file, definition }) = definition else {
        return FxHashSet::default();
    };
    let lines = side(&files[file]).own_lines(Some(definition));
    lines.flat_map(|line| tokens(&line.code)).collect()
}

/// Counts the terms on one side of a change and of its helpers. `lines_of` selects the side, and
/// `other_side` holds the tokens of the whole definition on the other.
fn terms_of_side<'a>(
    change: &Change,
    files: &'a [FileDiff],
    lines_of: fn(&Part, &'a [FileDiff]) -> &'a [Line],
    other_side: &FxHashSet<&str>,
) -> Terms<'a> {
    let own_lines = change.parts.iter().flat_map(|part| lines_of(part, files));
    let helper_lines = change
        .support
        .iter()
        .flat_map(|support| &support.parts)
        .flat_map(|part| lines_of(part, files))
        .filter(|line| !line.is_import);
    let lines: Vec<Vec<_>> = own_lines
        .chain(helper_lines)
        .map(|line| tokens(&line.code).collect())
        .collect();

    // A variable that only this side of a function has merely gives a name to a value.
    let is_in_function =
        change.kind == ChangeKind::Function && change.old.is_some() && change.new.is_some();
    let temporaries = lines
        .iter()
        .filter_map(|line| Some(line[binding(line)?.name]))
        .filter(|name| is_in_function && !other_side.contains(name))
        .collect();
    let mut terms = count_terms(&lines, &temporaries);

    // `Self` is no term, so the name of the type that it stands for must not be one either.
    if let Some(subject) = change.subject(files)
        && let [.., owner, _] = &subject.segments[..]
    {
        terms.remove(owner.as_str());
    }
    terms
}

/// Returns the terms that occur more often in `one` than in `other`.
fn surplus(one: &Terms<'_>, other: &Terms<'_>) -> BTreeSet<String> {
    one.iter()
        .filter(|(term, count)| other.get(*term).is_none_or(|known| known < count))
        .map(|(term, _)| term.to_string())
        .collect()
}

/// Counts the terms in lines of tokens. It leaves out the variables in `temporaries`, and of their
/// declarations it reads only the value.
fn count_terms<'a>(lines: &[Vec<&'a str>], temporaries: &BTreeSet<&str>) -> Terms<'a> {
    let mut terms = Terms::new();
    for line in lines {
        let declaration = binding(line).filter(|found| temporaries.contains(line[found.name]));
        let mut rest = &line[declaration.map_or(0, |found| found.value)..];

        while !rest.is_empty() {
            let is_call = rest.get(1) == Some(&"(") && is_word(rest[0]);
            let is_counted = is_call || STEERING.contains(&rest[0]);

            let (length, meant) = meaning(rest);
            for term in meant
                .into_iter()
                .filter(|term| !temporaries.contains(&**term))
            {
                let count = terms.entry(term).or_default();
                if is_counted || *count == 0 {
                    *count += 1;
                }
            }
            rest = &rest[length..];
        }
    }
    terms
}

/// Reads the first tokens that go together, and returns how many they are and their terms.
/// Spellings that compile alike, such as `>> 3` and `/ 8`, get the same terms.
fn meaning<'a>(tokens: &[&'a str]) -> (usize, Vec<Cow<'a, str>>) {
    let with = |mark: &'a str, number: u64| vec![mark.into(), number.to_string().into()];
    match *tokens {
        [">", ">", bits, ..] if let Some(factor) = power_of_two(bits) => (3, with("/", factor)),
        ["<", "<", bits, ..] if let Some(factor) = power_of_two(bits) => (3, with("*", factor)),
        ["&", bits, ..] if let Some(size) = modulus_of_mask(bits) => (2, with("%", size)),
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

/// Returns the factor by which a shift of this many bits multiplies or divides.
fn power_of_two(bits: &str) -> Option<u64> {
    1_u64.checked_shl(bits.parse().ok()?)
}

/// Returns `n` if `& mask` is the same as `% n`, as it is for a mask of one less than a power of
/// two.
fn modulus_of_mask(mask: &str) -> Option<u64> {
    let modulus = mask.parse::<u64>().ok()?.checked_add(1)?;
    modulus.is_power_of_two().then_some(modulus)
}

/// Finds the name and the value in a line like `let name: Type = value`, in any language.
fn binding(line: &[&str]) -> Option<Binding> {
    let equals = line
        .iter()
        .position(|token| *token == "=")
        .filter(|equals| line.get(equals + 1) != Some(&"="))?;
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
    Some(Binding {
        name,
        value: equals + 1,
    })
}

/// Returns whether a statement that one part of a change removes is added by another part, or at
/// another depth in a language where indentation matters.
fn moves_a_statement(change: &Change, files: &[FileDiff]) -> bool {
    let mut removed = BTreeMap::new();
    for (index, part) in change.parts.iter().enumerate() {
        for line in part
            .removed(files)
            .iter()
            .filter(|line| line.is_statement())
        {
            removed.insert(line.code.trim(), (index, line));
        }
    }

    change.parts.iter().enumerate().any(|(index, part)| {
        let indented = files[part.new.file].new.indentation_matters();
        part.added(files).iter().any(|line| {
            removed
                .get(line.code.trim())
                .is_some_and(|(from, old)| *from != index || (indented && old.code != line.code))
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
        let gist = set.gists().remove(0);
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
