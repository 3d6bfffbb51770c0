//! Reads the identifiers and keywords on a change's lines, which several features go by.

use hotdiff_change::{Change, ChangeSet, tokens};
use rustc_hash::FxHashSet;

#[rustfmt::skip]
const BRANCHES: [&str; 14] = [
    "if", "else", "elif", "break", "continue", "match", "switch", "case", "while", "for",
    "loop", "goto", "try", "range",
];
/// A change counts as wholly about something if one in this many of its words is. It is set by
/// hand.
const WORDS_PER_FIND: f64 = 6.0;

/// The words on a change's lines.
pub(crate) struct Words<'a> {
    /// The words that only its new lines have.
    pub came: FxHashSet<&'a str>,
    /// The words that only its old lines have.
    pub went: FxHashSet<&'a str>,
    all: FxHashSet<&'a str>,
    /// Whether it has an `and` or an `or`, as a condition does that starts on a line above.
    has_logic: bool,
    /// Whether it only gives another value to a `return` that stays, which skips no line.
    only_changes_result: bool,
}

impl<'a> Words<'a> {
    /// Collects the words of a change's own parts, without those of its helpers and imports. A
    /// `return` on every line, on both sides, means that only the returned value changed.
    pub fn of(changes: &'a ChangeSet, change: &'a Change) -> Self {
        let added: FxHashSet<_> = change.added_words(&changes.files).collect();
        let removed: FxHashSet<_> = change.removed_words(&changes.files).collect();
        let parts = change.parts.iter();
        let lines: Vec<_> = parts
            .flat_map(|part| changes.added(part).iter().chain(changes.removed(part)))
            .collect();

        let all_return = lines
            .iter()
            .all(|line| tokens::words(&line.code).any(|word| word == "return"));
        Self {
            came: &added - &removed,
            went: &removed - &added,
            all: &added | &removed,
            has_logic: lines.iter().any(|line| has_logic(&line.code)),
            only_changes_result: all_return
                && added.contains("return")
                && removed.contains("return"),
        }
    }

    /// Tells whether the old or the new lines have this word.
    pub fn contains(&self, word: &str) -> bool {
        self.all.contains(word)
    }

    /// Tells whether the change is in a condition, a loop or an exit, and so can steer other lines.
    pub fn is_in_branch(&self) -> bool {
        let moves_return = self.contains("return") && !self.only_changes_result;
        self.has_logic || moves_return || BRANCHES.iter().any(|word| self.contains(word))
    }
}

/// Returns how far, from 0 to 1, a change is about something that `found` of its `words` name. A
/// mere count would not do, because a long change has any word by chance.
pub(super) fn density(found: usize, words: usize) -> f64 {
    (WORDS_PER_FIND * found as f64 / words.max(1) as f64).min(1.0)
}

fn has_logic(code: &str) -> bool {
    code.contains("&&")
        || code.contains("||")
        || tokens::words(code).any(|word| matches!(word, "and" | "or"))
}
