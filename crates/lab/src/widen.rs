//! Guesses which other changes a revert needs, from what the compiler or interpreter said.

use std::collections::{BTreeSet, HashSet};

use hotdiff_change::{Change, ChangeKind, ChangeSet};
use hotdiff_profile::base_name;

/// How many times a revert may be widened. The first guesses add single changes, and the later
/// ones take whole files from the before side.
pub(crate) const BY_CHANGES: usize = 2;
pub(crate) const BY_FILES: usize = 7;

/// Some changes, and what has been added to make their revert build.
pub(crate) struct Revert<'a> {
    set: &'a ChangeSet,
    /// Those that were asked for come first.
    pub changes: Vec<&'a Change>,
    asked: usize,
    /// If there are any, they are restored whole, and hold all of `changes`.
    files: BTreeSet<usize>,
    guesses: usize,
}

impl<'a> Revert<'a> {
    pub fn new(set: &'a ChangeSet, changes: &[&'a Change]) -> Self {
        Self {
            set,
            changes: changes.to_vec(),
            asked: changes.len(),
            files: BTreeSet::new(),
            guesses: 0,
        }
    }

    pub fn added(&self) -> &[&'a Change] {
        &self.changes[self.asked..]
    }

    /// The paths to restore whole, as both sides name them.
    pub fn paths(&self) -> Vec<&'a str> {
        self.files
            .iter()
            .map(|at| &self.set.files[*at])
            .flat_map(|file| [&*file.old.path, &*file.new.path])
            .collect()
    }

    /// Adds what could mend the failure that printed this. False if there is nothing more to try.
    pub fn widen(&mut self, output: &str, most_guesses: usize) -> bool {
        let is_complaint = |line: &&str| {
            ["error", "Error", "undefined", "-->"]
                .iter()
                .any(|word| line.contains(word))
        };
        let complaints: Vec<_> = output.lines().filter(is_complaint).collect();
        let is_blamed = |at: &usize| {
            complaints
                .iter()
                .any(|line| line.contains(base_name(&self.set.files[*at].new.path)))
        };
        let blamed: BTreeSet<_> = (0..self.set.files.len()).filter(is_blamed).collect();
        let names = complaints
            .iter()
            .flat_map(|line| quoted_names(line))
            .collect();
        let needed = self.needed(&names, &blamed);
        self.guesses += 1;
        if self.guesses <= BY_CHANGES && self.files.is_empty() && !needed.is_empty() {
            self.changes.extend(needed);
            return self.guesses <= most_guesses;
        }
        let known = self.files.len();
        self.changes.truncate(self.asked);
        self.files
            .extend(self.changes.iter().map(|change| file(change)));
        // Until now, the complaints were of a mix of both sides within one file, which says little.
        if known > 0 {
            let is_named = |at: &usize| {
                let stem = base_name(&self.set.files[*at].new.path).split('.').next();
                stem.is_some_and(|stem| names.contains(stem))
            };
            let modules: Vec<_> = (0..self.set.files.len()).filter(is_named).collect();
            self.files
                .extend(needed.into_iter().map(file).chain(modules));
            if self.files.len() == known {
                self.files.extend(blamed);
            }
            if self.files.len() == known {
                let folder = |at: usize| {
                    self.set.files[at]
                        .new
                        .path
                        .rsplit_once('/')
                        .map(|(folder, _)| folder)
                };
                let beside = (0..self.set.files.len())
                    .filter(|at| folder(*at) == folder(file(self.changes[0])));
                self.files.extend(beside);
            }
        }
        let inside: Vec<_> = self
            .others()
            .filter(|change| self.files.contains(&file(change)))
            .collect();
        self.changes.extend(inside);
        self.files.len() > known && self.guesses <= most_guesses && most_guesses > BY_CHANGES
    }

    /// The changes that define a name that was complained of, or else those that use what was reverted.
    fn needed(&self, names: &HashSet<&str>, blamed: &BTreeSet<usize>) -> Vec<&'a Change> {
        let set = self.set;
        let swaps_a_name = |change: &Change| {
            let removed: HashSet<_> = change.removed_words(&set.files).collect();
            removed
                .symmetric_difference(&change.added_words(&set.files).collect())
                .any(|word| names.contains(word))
        };
        let defines_a_name = |change: &&Change| {
            let is_declaration = matches!(
                change.kind,
                ChangeKind::Inert | ChangeKind::Import | ChangeKind::Definition
            );
            set.subject(change)
                .is_some_and(|it| names.contains(it.short_name()))
                || (is_declaration && swaps_a_name(change))
        };
        let subjects: HashSet<_> = self
            .changes
            .iter()
            .filter_map(|it| Some(set.subject(it)?.short_name()))
            .collect();
        let uses_what_was_reverted = |change: &&Change| {
            let uses = || {
                swaps_a_name(change)
                    || change
                        .added_words(&set.files)
                        .any(|word| subjects.contains(word))
            };
            self.changes
                .iter()
                .any(|it| it.new.is_some() && it.new == change.new)
                || (blamed.contains(&file(change)) && uses())
        };
        let others = || {
            self.others()
                .filter(|change| change.kind != ChangeKind::Test)
        };
        let definers: Vec<_> = others().filter(defines_a_name).collect();
        if definers.is_empty() {
            others().filter(uses_what_was_reverted).collect()
        } else {
            definers
        }
    }

    fn others(&self) -> impl Iterator<Item = &'a Change> {
        let taken: HashSet<_> = self.changes.iter().map(|change| &change.id).collect();
        self.set
            .changes
            .iter()
            .filter(move |change| !taken.contains(&change.id))
    }
}

fn file(change: &Change) -> usize {
    change.parts[0].new.file
}

/// Compilers quote a name in one of these ways, but Go and lld do not.
fn quoted_names(line: &str) -> impl Iterator<Item = &str> {
    let quoted = line.split(['`', '\'', '"', '‘', '’']).skip(1).step_by(2);
    let named = quoted.chain(
        line.split_once("undefined: ")
            .or(line.split_once("undefined symbol: "))
            .map(|(_, name)| name),
    );
    named.filter_map(|path| hotdiff_change::tokens::words(path).last())
}
