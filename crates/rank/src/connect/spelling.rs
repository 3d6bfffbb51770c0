//! Tells a use of a name from a word that is only spelled like it.
//!
//! There is no type checker here. A name such as `token_cache` or `Lexer` is seldom shared by
//! chance, so its spelling is enough. A plain word, such as `group`, is also a method of a library
//! and a local variable somewhere. For that, the way in which it is written must fit too.
//!
//! A user is a definition that has the name in it. A receiver is what stands before the dot or the
//! arrow, as `match` does in `match.group`.

use hotdiff_change::tokens::{self, is_word};
use hotdiff_change::{Definition, DefinitionRef};
use hotdiff_profile::base_name;
use hotdiff_schema::Side;

use super::Uses;
use crate::locate::Subject;

/// The receivers that stand for the type whose method is running.
const OWN_RECEIVERS: [&str; 4] = ["self", "this", "cls", "Self"];
/// In files with these endings, a function of a neighbouring file needs no import.
const SHARING_A_FOLDER: [&str; 7] = ["c", "cc", "cpp", "cxx", "go", "h", "hpp"];
/// A file with one of these names is known by the name of its folder.
const NAMED_BY_FOLDER: [&str; 4] = ["__init__", "index", "lib", "mod"];

/// How a name is written at one place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Usage<'a> {
    pub name: &'a str,
    pub receiver: Option<&'a str>,
    pub is_call: bool,
}

impl<'a> Usage<'a> {
    /// Describes the token at a position of a line. Each mark is a token of its own, so `->` and
    /// `::` are two.
    pub fn at(tokens: &[&'a str], position: usize) -> Self {
        let receiver = match tokens[..position] {
            [.., receiver, "."] | [.., receiver, "-", ">"] | [.., receiver, ":", ":"] => {
                Some(receiver)
            }
            // The receiver is on the line above.
            ["."] => Some(""),
            _ => None,
        };
        Self {
            name: tokens[position],
            receiver,
            is_call: tokens.get(position + 1) == Some(&"("),
        }
    }

    /// Lists how each plain word of a line is written.
    pub fn of_plain_words(code: &'a str) -> Vec<Self> {
        let tokens: Vec<_> = tokens::tokens(code).collect();
        let plain = (0..tokens.len()).filter(|position| is_plain(tokens[*position]));
        plain.map(|position| Self::at(&tokens, position)).collect()
    }

    fn has_own_receiver(self) -> bool {
        self.receiver
            .is_some_and(|receiver| OWN_RECEIVERS.contains(&receiver))
    }
}

impl Uses<'_> {
    /// Tells whether a user of a definition's name can mean that definition.
    pub(super) fn can_mean(&self, user: DefinitionRef, name: &str, meant: DefinitionRef) -> bool {
        let callers = &self.costs(meant).callers;
        if !is_plain(name) || callers.contains_key(&Subject::Defined(Side::After, user)) {
            return true;
        }

        let mut usages = self.usages(user, name).iter();
        if let Some(owner) = owning_type(self.definition(meant)) {
            // Java and C++ need no receiver for a type's own members.
            let is_related = self.have_related_types(user, meant);
            usages.any(|usage| {
                usage.receiver == Some(owner)
                    || is_related && (usage.has_own_receiver() || usage.receiver.is_none())
            })
        } else {
            let module = self.module_name(meant.file);
            let is_in_scope = user.file == meant.file
                || self.imports(user.file, name)
                || self.imports(user.file, module)
                || self.share_a_namespace(user.file, meant.file);
            usages.any(|usage| usage.receiver.map_or(is_in_scope, |other| other == module))
        }
    }

    /// Tells whether a user of a field's name can mean the field that a change has. `changed` is the
    /// definition that the change is in, if there is one, and `file` is its file.
    pub(super) fn can_mean_field(
        &self,
        user: DefinitionRef,
        field: Usage<'_>,
        changed: Option<DefinitionRef>,
        file: usize,
    ) -> bool {
        if !is_plain(field.name) {
            return true;
        }

        let is_related = changed.is_some_and(|changed| self.have_related_types(user, changed));
        let table = changed.map(|changed| self.definition(changed).short_name());
        let mut usages = self.usages(user, field.name).iter();
        usages.any(|usage| match field.receiver {
            _ if usage.receiver.is_none() => false,
            // As in `group: /pattern/`, which the user reads as `rules.group`.
            None => usage.receiver == table || (user.file == file && !usage.is_call),
            _ if field.has_own_receiver() && usage.has_own_receiver() => is_related,
            _ => usage.receiver == field.receiver || (user.file == file && !usage.is_call),
        })
    }

    /// Tells whether two definitions are members of one type, or of types of which one names the
    /// other, as a class names its base.
    fn have_related_types(&self, one: DefinitionRef, other: DefinitionRef) -> bool {
        let [own_type, other_type] = [one, other].map(|at| owning_type(self.definition(at)));
        let Some((own_type, other_type)) = own_type.zip(other_type) else {
            return one.file == other.file;
        };
        let names = |user: &str, used| {
            let mut users = self.all_users(used).iter();
            users.any(|at| self.definition(*at).short_name() == user)
        };
        own_type == other_type || names(own_type, other_type) || names(other_type, own_type)
    }

    /// Returns the name by which other files import this one.
    fn module_name(&self, file: usize) -> &str {
        let path = &self.code.source(Side::After, file).path;
        let stem = base_name(path).split('.').next().unwrap_or_default();
        let folder = path.rsplit('/').nth(1);
        folder
            .filter(|_| NAMED_BY_FOLDER.contains(&stem))
            .unwrap_or(stem)
    }

    fn share_a_namespace(&self, one: usize, other: usize) -> bool {
        let [one, other] = [one, other].map(|file| &self.code.source(Side::After, file).path);
        let folder = |path: &'_ str| path.len() - base_name(path).len();
        let ending = one.rsplit('.').next().unwrap_or_default();
        one[..folder(one)] == other[..folder(other)] && SHARING_A_FOLDER.contains(&ending)
    }
}

/// Tells whether a name is one word in lower case.
fn is_plain(name: &str) -> bool {
    is_word(name) && name.chars().all(char::is_lowercase)
}

/// Returns the name of the type that a definition is a member of. A capital tells it from a module.
pub(crate) fn owning_type(definition: &Definition) -> Option<&str> {
    let owner = definition.segments.iter().rev().nth(1)?;
    owner.starts_with(char::is_uppercase).then_some(owner)
}

#[cfg(test)]
mod tests {
    use crate::Feature::{CallerChain, Mention};
    use crate::fixture::Fixture;

    const GROWN: [&str; 2] = ["scan:3 100", "scan:3 900"];

    #[test]
    fn a_function_is_not_linked_to_a_method_of_its_name() {
        let chain = |import: &str, line: &str| {
            let hot = format!("{import}\ndef scan(m):\n {line}\n");
            let files = [
                ["hot.py", &hot, &hot],
                ["cli.py", "def group():\n a()\n", "def group():\n b()\n"],
            ];
            Fixture::of_files(&files, GROWN[0], GROWN[1]).feature("group", CallerChain)
        };
        assert_eq!(chain("import cli", "m.group(1)"), 0.0);
        assert_eq!(chain("import re", "group = m"), 0.0);
        assert_eq!(chain("import cli", "cli.group()"), 1.0);
        assert_eq!(chain("from cli import group", "group()"), 1.0);
    }

    #[test]
    fn a_field_is_linked_only_to_its_own_type() {
        let mention = |header: &str| {
            let hot = format!("class {header}:\n def scan(self):\n  use(self.group)\n");
            let old = "class User:\n def setup(self):\n  self.group = 1\n";
            let files = [
                ["hot.py", &hot, &hot],
                ["user.py", old, &old.replace('1', "a")],
            ];
            Fixture::of_files(&files, GROWN[0], GROWN[1]).feature("User.setup", Mention)
        };
        assert_eq!([mention("Lexer"), mention("Admin(User)")], [0.0, 1.0]);
    }
}
