//! Decides which edits of one definition depend on each other, and so make one change.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::edits::{Edit, Unit};
use crate::inert::{Inertness, bracket_step};
use crate::tokens::{is_word, tokens};
use crate::{FileDiff, Line, Part};

/// A definition counts as rewritten only if it has this many edits. It was set by hand.
const REWRITE_EDITS: usize = 3;
/// The edits of a rewritten definition cover this share of its lines. It was set by hand.
const REWRITE_SHARE: f64 = 0.5;
/// These common words are not variables, so two edits that bring one in are not related by it.
const KEYWORDS: [&str; 14] = [
    "let", "mut", "if", "else", "for", "in", "while", "return", "as", "const", "var", "match",
    "not", "unsafe",
];

/// The lines that one edit removes and adds.
struct EditLines<'a> {
    removed: Vec<&'a Line>,
    added: Vec<&'a Line>,
}

/// Divides edits of one unit into groups that can be reverted on their own, and returns the parts
/// of each group. `whole` has the tokens of the unit's whole definition.
///
/// Edits are joined if they touch, or if a line moved from one to the other. Inside a definition
/// they are also joined if one closes a bracket that another opens, if they share a variable that
/// came or went, or if the definition was rewritten.
pub(super) fn join_edits(
    files: &[FileDiff],
    unit: &Unit,
    edits: &[&Edit],
    whole: &Inertness<'_>,
) -> Vec<Vec<Part>> {
    let lines: Vec<_> = edits
        .iter()
        .map(|edit| EditLines {
            removed: edit.iter().flat_map(|part| part.removed(files)).collect(),
            added: edit.iter().flat_map(|part| part.added(files)).collect(),
        })
        .collect();
    let is_edited_definition = unit.new.is_some() && !unit.kept_lines.is_empty();
    let is_rewritten = is_edited_definition && is_rewrite(&lines, unit.kept_lines.len());

    let mut sets = Sets::new(edits.len());
    for edit in 1..edits.len() {
        if is_rewritten || are_close(files, edits[edit - 1], edits[edit]) {
            sets.join(edit - 1, edit);
        }
    }
    join_by_moved_statements(&mut sets, &lines);
    if is_edited_definition {
        join_by_brackets(&mut sets, &lines);
        join_by_variables(&mut sets, &lines, whole);
    }

    let mut groups = vec![Vec::new(); edits.len()];
    for (index, edit) in edits.iter().enumerate() {
        groups[sets.find(index)].extend(edit.iter());
    }
    groups.retain(|parts| !parts.is_empty());
    groups
}

/// Returns whether edits are so many, and leave so few lines of their definition alone, that they
/// replace it as a whole.
fn is_rewrite(edits: &[EditLines<'_>], kept_lines: usize) -> bool {
    let changed_lines: usize = edits
        .iter()
        .map(|edit| edit.removed.len().max(edit.added.len()))
        .sum();
    edits.len() >= REWRITE_EDITS
        && changed_lines as f64 >= REWRITE_SHARE * (changed_lines + kept_lines) as f64
}

/// Returns whether nothing but brackets and blank lines lies between two edits.
fn are_close(files: &[FileDiff], first: &Edit, second: &Edit) -> bool {
    let (Some(first), Some(second)) = (first.last(), second.first()) else {
        return false;
    };
    let numbers = first.new.above + first.new.length + 1..=second.new.above;
    let between = files[first.new.file].new.lines_in(numbers.clone());
    between.len() == numbers.count()
        && between
            .iter()
            .all(|line| !line.code.contains(char::is_alphanumeric))
}

/// Joins each edit that removes a statement with the first edit that adds the same statement.
fn join_by_moved_statements(sets: &mut Sets, edits: &[EditLines<'_>]) {
    let mut first_adding = FxHashMap::default();
    for (index, edit) in edits.iter().enumerate() {
        for line in edit.added.iter().filter(|line| line.is_statement()) {
            first_adding.entry(line.code.trim()).or_insert(index);
        }
    }

    for (index, edit) in edits.iter().enumerate() {
        for line in &edit.removed {
            if let Some(adding) = first_adding.get(line.code.trim()) {
                sets.join(*adding, index);
            }
        }
    }
}

/// Joins an edit that unbalances the brackets with all edits up to the one that balances them
/// again. Reverting only some of those would not compile.
fn join_by_brackets(sets: &mut Sets, edits: &[EditLines<'_>]) {
    let mut open_brackets = 0;
    for (index, edit) in edits.iter().enumerate() {
        if open_brackets != 0 {
            sets.join(index - 1, index);
        }
        open_brackets += bracket_balance(&edit.added) - bracket_balance(&edit.removed);
    }
}

/// Joins the edits that mention the same variable, if only one side of the definition has that
/// variable. One of them declares it, and the others need that.
fn join_by_variables(sets: &mut Sets, edits: &[EditLines<'_>], whole: &Inertness<'_>) {
    let old_tokens: FxHashSet<_> = whole.old.iter().copied().collect();
    let new_tokens: FxHashSet<_> = whole.new.iter().copied().collect();

    let mut first_mention = FxHashMap::default();
    for (index, edit) in edits.iter().enumerate() {
        let came = variables(&edit.added).filter(|name| !old_tokens.contains(name));
        let went = variables(&edit.removed).filter(|name| !new_tokens.contains(name));
        for name in came.chain(went) {
            sets.join(*first_mention.entry(name).or_insert(index), index);
        }
    }
}

/// Returns how many more brackets these lines open than they close.
fn bracket_balance(lines: &[&Line]) -> i32 {
    lines
        .iter()
        .flat_map(|line| tokens(&line.code))
        .map(bracket_step)
        .sum()
}

/// Lists the words on these lines that may be variables, which leaves out keywords and the names
/// of methods and fields.
fn variables<'a>(lines: &[&'a Line]) -> impl Iterator<Item = &'a str> {
    lines.iter().flat_map(|line| {
        let previous = std::iter::once("").chain(tokens(&line.code));
        previous
            .zip(tokens(&line.code))
            .filter(|(previous, token)| {
                *previous != "." && is_word(token) && !KEYWORDS.contains(token)
            })
            .map(|(_, token)| token)
    })
}

/// A union-find structure over the indices of edits. Each index points to a smaller member of its
/// set, or to itself if it is the smallest.
struct Sets(Vec<usize>);

impl Sets {
    /// Puts each index below `size` in a set of its own.
    fn new(size: usize) -> Self {
        Self((0..size).collect())
    }

    /// Returns the smallest member of the set that holds `member`, and shortens the way there.
    fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Merges the sets that hold these two members.
    fn join(&mut self, one: usize, other: usize) {
        let one = self.find(one);
        let other = self.find(other);
        self.0[one.max(other)] = one.min(other);
    }
}
