//! Guesses which other changes a revert needs, from what the compiler or interpreter said.
//!
//! The first guesses add single changes. If the revert still fails, later ones take whole files
//! from the before side, since each of those is at least consistent in itself.
//!
//! A change is one piece of the diff between the before side and the after side. To widen a revert
//! is to add changes to it, and those are its companions.

use std::collections::{BTreeSet, HashSet};

use hotdiff_change::{Change, ChangeKind, ChangeSet, tokens};
use hotdiff_profile::base_name;
use serde::{Deserialize, Serialize};

/// Each guess costs a build. This many may add single changes, and this many are made in all.
const MOST_GUESSES_BY_CHANGES: usize = 4;
const MOST_GUESSES: usize = 9;
/// A line of output with one of these in it is taken for an error message. Go's messages
/// have nothing in common but the place that they start with.
const ERROR_MARKS: [&str; 5] = ["error", "Error", "undefined", "-->", ".go:"];

/// How far a revert that fails may be widened.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum Widening {
    /// It is tried only as it is.
    Never,
    /// Single changes may be added.
    ByChanges,
    /// Single changes may be added, and then whole files.
    ByFiles,
    /// The files of its changes are restored whole from the start, and nothing more is added. It
    /// must have all the changes of those files.
    WholeFiles,
}

/// Some changes, and the companions that have been added to make their revert build.
pub(super) struct Revert<'a> {
    diff: &'a ChangeSet,
    /// All that it undoes. Those that were asked for come first.
    pub changes: Vec<&'a Change>,
    /// How many changes were asked for.
    asked: usize,
    /// The positions in the diff of the files that are restored whole. If there are any, they hold
    /// all of `changes`.
    files: BTreeSet<usize>,
    widening: Widening,
    guesses: usize,
}

/// What the error messages of a failed build or run refer to.
struct Complaints<'a> {
    /// The identifiers that they quote.
    names: HashSet<&'a str>,
    /// The positions in the diff of the files that they name.
    files: BTreeSet<usize>,
}

impl<'a> Revert<'a> {
    /// Starts with just the changes that are asked for.
    pub fn new(diff: &'a ChangeSet, changes: &[&'a Change], widening: Widening) -> Self {
        let files = match widening {
            Widening::WholeFiles => files_of(changes),
            _ => BTreeSet::new(),
        };
        Self {
            diff,
            changes: changes.to_vec(),
            asked: changes.len(),
            files,
            widening,
            guesses: 0,
        }
    }

    /// Returns the changes that have been added to those that were asked for.
    pub fn companions(&self) -> &[&'a Change] {
        &self.changes[self.asked..]
    }

    /// Returns the paths to restore whole. Each file gives its path on both sides, since it may
    /// have been renamed.
    pub fn whole_files(&self) -> Vec<&'a str> {
        let files = self
            .files
            .iter()
            .map(|position| &self.diff.files[*position]);
        files
            .flat_map(|file| [&*file.old.path, &*file.new.path])
            .collect()
    }

    /// Returns the paths of every file that its changes have lines in, with the helper definitions
    /// that were added or deleted for them. Each file gives its path on both sides, since it may
    /// have been renamed, and a path can come more than once.
    pub fn touched_files(&self) -> Vec<&'a str> {
        let parts = self.changes.iter().flat_map(|change| change.all_parts());
        let files = parts.flat_map(|part| [part.old.file, part.new.file]);
        files
            .map(|position| &self.diff.files[position])
            .flat_map(|file| [&*file.old.path, &*file.new.path])
            .collect()
    }

    /// Adds what could mend the failure that printed this output: single changes at first, and then
    /// whole files if that is allowed. Tells whether there is anything new to try, which there is
    /// not once the guesses are used up.
    pub fn widen(&mut self, output: &str) -> bool {
        self.guesses += 1;
        if !self.may_grow() || self.guesses > MOST_GUESSES {
            return false;
        }

        let complaints = Complaints::in_output(output, self.diff);
        let needed = self.needed(&complaints);
        if self.guesses <= MOST_GUESSES_BY_CHANGES && self.files.is_empty() && !needed.is_empty() {
            self.changes.extend(needed);
            return true;
        }
        if self.widen_to_function() {
            return true;
        }
        if self.widening == Widening::ByChanges {
            return false;
        }

        let more_files = self.next_files(&complaints, &needed);
        self.files.extend(&more_files);
        // Whole files replace the earlier guesses, so the companions are now their other changes.
        self.changes.truncate(self.asked);
        let inside: Vec<_> = self
            .others()
            .filter(|change| self.files.contains(&file_of(change)))
            .collect();
        self.changes.extend(inside);
        !more_files.is_empty()
    }

    /// Adds the other changes in the function of a single change, and tells whether there were any.
    /// Edits of one function often work only together, in ways that no error message shows.
    pub fn widen_to_function(&mut self) -> bool {
        let function = self.changes[0]
            .new
            .filter(|_| self.changes[0].kind == ChangeKind::Function);
        if function.is_none() || self.asked > 1 || !self.may_grow() {
            return false;
        }

        let beside: Vec<_> = self
            .others()
            .filter(|change| change.new == function)
            .collect();
        self.changes.extend(&beside);
        !beside.is_empty()
    }

    fn may_grow(&self) -> bool {
        matches!(self.widening, Widening::ByChanges | Widening::ByFiles)
    }

    /// Chooses more files to restore whole, by the first of these rules that gives a new one: the
    /// files of the changes that were asked for, those that hold a `needed` change or are a module
    /// that the errors name, those that the errors are in, and those in the first change's folder.
    /// The files are given by their positions in the diff.
    fn next_files(&self, complaints: &Complaints<'_>, needed: &[&Change]) -> BTreeSet<usize> {
        let path = |position: &usize| self.diff.files[*position].new.path.as_str();
        let folder = |position: &usize| path(position).rsplit_once('/').map(|(folder, _)| folder);
        let all = || 0..self.diff.files.len();

        // Complaints about a mix of both sides within one file say little, so the changes' own
        // files come first.
        let own = files_of(&self.changes[..self.asked]);
        let named_modules = all().filter(|position| {
            let module = base_name(path(position))
                .split('.')
                .next()
                .unwrap_or_default();
            complaints.names.contains(module)
        });
        let defining = needed
            .iter()
            .map(|change| file_of(change))
            .chain(named_modules)
            .collect();
        let first = file_of(self.changes[0]);
        let beside = all()
            .filter(|position| folder(position) == folder(&first))
            .collect();

        let rules: [BTreeSet<usize>; 4] = [own, defining, complaints.files.clone(), beside];
        let mut new_files = rules.iter().map(|files| files - &self.files);
        new_files
            .find(|files| !files.is_empty())
            .unwrap_or_default()
    }

    /// Guesses which other changes a failed revert needs. Each guess makes the revert say less
    /// about its suspect, so the narrowest comes first: the changes that define a name from the
    /// error messages.
    ///
    /// If there are none, it returns the changes that may depend on what was reverted. Those are in
    /// the same definition as a reverted change, or in a file with an error. There they must add or
    /// drop a name from the messages, or newly use a reverted definition, which is no longer what
    /// they were written for. Tests are left out, since the program does not depend on them.
    fn needed(&self, complaints: &Complaints<'_>) -> Vec<&'a Change> {
        let others: Vec<_> = self
            .others()
            .filter(|change| change.kind != ChangeKind::Test)
            .collect();
        let definers: Vec<_> = others
            .iter()
            .copied()
            .filter(|change| self.defines(change, &complaints.names))
            .collect();
        if !definers.is_empty() {
            return definers;
        }

        let reverted_names: HashSet<_> = (self.changes.iter())
            .filter_map(|change| Some(self.diff.subject(change)?.short_name()))
            .collect();
        let dependents = others.into_iter().filter(|change| {
            let shares_definition = change.new.is_some()
                && self
                    .changes
                    .iter()
                    .any(|reverted| reverted.new == change.new);
            let mut new_words = change.added_words(&self.diff.files);
            let uses_a_name = self.adds_or_drops(change, &complaints.names)
                || new_words.any(|word| reverted_names.contains(word));
            shares_definition || (complaints.files.contains(&file_of(change)) && uses_a_name)
        });
        dependents.collect()
    }

    /// Tells whether a change is to the definition of one of these names, or is a declaration or
    /// an import that adds or drops one.
    fn defines(&self, change: &Change, names: &HashSet<&str>) -> bool {
        // An inert change is one that should cost no time. A renamed function counts as one,
        // although its callers need the right name.
        let is_declaration = matches!(
            change.kind,
            ChangeKind::Inert | ChangeKind::Import | ChangeKind::Definition
        );
        self.diff
            .subject(change)
            .is_some_and(|subject| names.contains(subject.short_name()))
            || (is_declaration && self.adds_or_drops(change, names))
    }

    /// Tells whether one of these names is in only the removed lines of a change, or only the added
    /// ones. Reverting the change then brings the name back or takes it away.
    fn adds_or_drops(&self, change: &Change, names: &HashSet<&str>) -> bool {
        let removed: HashSet<_> = change.removed_words(&self.diff.files).collect();
        let added: HashSet<_> = change.added_words(&self.diff.files).collect();
        removed
            .symmetric_difference(&added)
            .any(|word| names.contains(word))
    }

    /// Returns the changes of the diff that this revert does not undo.
    pub fn others(&self) -> impl Iterator<Item = &'a Change> {
        let taken: HashSet<_> = self.changes.iter().map(|change| &change.id).collect();
        self.diff
            .changes
            .iter()
            .filter(move |change| !taken.contains(&change.id))
    }
}

impl<'a> Complaints<'a> {
    /// Picks the error messages out of a command's output, and finds what they refer to.
    fn in_output(output: &'a str, diff: &ChangeSet) -> Self {
        let errors: Vec<_> = output
            .lines()
            .filter(|line| ERROR_MARKS.iter().any(|mark| line.contains(mark)))
            .collect();
        let files = (0..diff.files.len()).filter(|position| {
            let file_name = base_name(&diff.files[*position].new.path);
            errors.iter().any(|line| line.contains(file_name))
        });
        Self {
            names: errors.iter().flat_map(|line| names_in(line)).collect(),
            files: files.collect(),
        }
    }
}

/// Returns the position in the diff of the file that a change starts in.
pub(super) fn file_of(change: &Change) -> usize {
    change.parts[0].new.file
}

/// Returns the positions in the diff of the files that some changes start in.
pub(super) fn files_of(changes: &[&Change]) -> BTreeSet<usize> {
    changes.iter().map(|change| file_of(change)).collect()
}

/// Finds the identifiers that an error message refers to, without their qualifiers. Most compilers
/// quote them, and Go and lld put them after "undefined".
fn names_in(message: &str) -> impl Iterator<Item = &str> {
    // Between quotation marks lies every second piece, starting with the second.
    let quoted = message.split(['`', '\'', '"', '‘', '’']).skip(1).step_by(2);
    let undefined = message
        .split_once("undefined: ")
        .or(message.split_once("undefined symbol: "));
    let paths = quoted.chain(undefined.map(|(_, path)| path));
    paths.filter_map(|path| tokens::words(path).last())
}

#[cfg(test)]
mod tests {
    use hotdiff_change::FileDiff;

    use super::*;

    /// The changes are in `main` and `idle` of one file, and in `scale` of another.
    fn diff() -> ChangeSet {
        let main = |call| {
            format!("int main() {{\n  return {call};\n}}\nint idle() {{\n  return -{call};\n}}\n")
        };
        let scale = |factor| format!("int scale(int a) {{\n  return a * {factor};\n}}\n");
        ChangeSet::new(vec![
            FileDiff::new(("main.c", &main("f(1)")), ("main.c", &main("f(2)"))),
            FileDiff::new(("math.c", &scale(2)), ("math.c", &scale(3))),
        ])
    }

    #[test]
    fn the_definition_of_a_name_in_an_error_comes_along() {
        let diff = diff();
        let mut revert = Revert::new(&diff, &[&diff.changes[0]], Widening::ByChanges);

        assert!(revert.widen("main.c:2: error: too few arguments to ‘scale’"));
        assert_eq!(revert.companions().len(), 1);
        assert_eq!(diff.subject(revert.companions()[0]).unwrap().name, "scale");
    }

    #[test]
    fn the_rest_of_a_function_comes_along_without_the_rest_of_its_file() {
        let source = |value| {
            format!(
                "def f(a):\n  a += {value}\n  log(a)\n  return a * {value}\ndef g():\n  return {value}\n"
            )
        };
        let diff = ChangeSet::new(vec![FileDiff::new(
            ("a.py", &source(2)),
            ("a.py", &source(3)),
        )]);
        let mut revert = Revert::new(&diff, &[&diff.changes[0]], Widening::ByFiles);

        assert!(revert.widen_to_function());
        assert_eq!((revert.changes.len(), diff.changes.len()), (2, 3));
    }

    #[test]
    fn a_revert_of_whole_files_takes_no_others() {
        let diff = diff();
        let mut revert = Revert::new(&diff, &[&diff.changes[2]], Widening::WholeFiles);

        assert_eq!(revert.whole_files(), ["math.c", "math.c"]);
        assert!(!revert.widen("main.c:2: error: too few arguments to ‘scale’"));
    }

    #[test]
    fn without_a_hint_whole_files_are_restored_until_none_is_left() {
        let diff = diff();
        let mut revert = Revert::new(&diff, &[&diff.changes[0]], Widening::ByFiles);

        assert!(revert.widen("Segmentation fault"));
        assert_eq!(revert.whole_files(), ["main.c", "main.c"]);
        assert!(revert.widen("Segmentation fault"));
        assert_eq!(revert.changes.len(), 3);
        assert!(!revert.widen("Segmentation fault"));
    }
}
