//! Joins edits into changes: those that must be reverted together make one.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};

use crate::edits::{Edit, Unit};
use crate::inert::{Inertness, bracket_step};
use crate::matching::Matching;
use crate::roles::{Role, role};
use crate::tokens::{is_word, tokens};
use crate::{Change, ChangeKind, DefinitionKind, FileDiff, Line, Part, Support};

/// A definition with this many edits that cover this much of it was rewritten as a whole.
const REWRITE_EDITS: usize = 3;
const REWRITE_SHARE: f64 = 0.5;
/// How far helpers that call helpers are followed.
const DEEPEST_SUPPORT: usize = 4;
/// A name that more changes than this start or stop using ties none of them to it.
const MOST_USERS: usize = 64;

pub(crate) fn group(files: &[FileDiff], units: &[Unit], matching: &Matching) -> Vec<Change> {
    let mut changes: Vec<Change> = (units.par_iter().filter(|unit| !unit.edits.is_empty()))
        .flat_map_iter(|unit| changes_of(files, unit, matching))
        .collect();
    changes.sort_by_key(|change| change.parts[0].new);
    let changes = join_manifest_entries(files, changes);
    let mut changes = attach_support(files, changes);
    assign_ids(files, &mut changes);
    changes
}

fn changes_of(files: &[FileDiff], unit: &Unit, matching: &Matching) -> Vec<Change> {
    let inertness = Inertness::new(files, matching, unit);
    let (inert, real): (Vec<&Edit>, Vec<&Edit>) =
        unit.edits.iter().partition(|edit| inertness.is_inert(edit));
    let inert: Vec<Part> = inert.into_iter().flatten().copied().collect();
    let change = |parts: Vec<Part>, is_inert: bool| {
        let mut change = Change {
            id: String::new(),
            kind: ChangeKind::Inert,
            old: unit.old,
            new: unit.new,
            parts,
            support: Vec::new(),
        };
        if !is_inert {
            change.kind = classify(files, &change);
        }
        change
    };
    let groups = join_edits(files, unit, &real, &inertness)
        .into_iter()
        .map(|parts| {
            let is_inert = inertness.is_inert(&parts);
            change(parts, is_inert)
        });
    groups
        .chain((!inert.is_empty()).then(|| change(inert, true)))
        .collect()
}

fn classify(files: &[FileDiff], change: &Change) -> ChangeKind {
    let subject = change.subject(files);
    let mut lines = change
        .parts
        .iter()
        .flat_map(|part| part.removed(files).iter().chain(part.added(files)))
        .filter(|line| line.has_code());
    match (
        role(&files[change.parts[0].new.file].new.path),
        subject.map(|it| it.kind),
    ) {
        (Role::Prose, _) => ChangeKind::Inert,
        (Role::Test, _) => ChangeKind::Test,
        _ if subject.is_some_and(|it| it.is_test) => ChangeKind::Test,
        (Role::Build, _) | (_, Some(DefinitionKind::Setting)) => ChangeKind::Build,
        (_, Some(DefinitionKind::Dependency)) => ChangeKind::Dependency,
        (_, Some(DefinitionKind::Function)) => ChangeKind::Function,
        _ if lines.all(|line| line.is_import) => ChangeKind::Import,
        (_, Some(DefinitionKind::Type | DefinitionKind::Value)) => ChangeKind::Definition,
        _ => ChangeKind::Other,
    }
}

/// Edits of one definition are joined if they touch, if one closes a bracket that another opens,
/// if they share a name that came or went, or if a line moved from one to the other.
fn join_edits(
    files: &[FileDiff],
    unit: &Unit,
    edits: &[&Edit],
    whole: &Inertness<'_>,
) -> Vec<Vec<Part>> {
    let removed = |edit: &'_ Edit| {
        edit.iter()
            .flat_map(|part| part.removed(files))
            .collect::<Vec<_>>()
    };
    let added = |edit: &'_ Edit| {
        edit.iter()
            .flat_map(|part| part.added(files))
            .collect::<Vec<_>>()
    };
    let changed: usize = edits
        .iter()
        .map(|edit| removed(edit).len().max(added(edit).len()))
        .sum();
    let is_definition = unit.new.is_some() && !unit.kept_lines.is_empty();
    let is_rewrite = is_definition
        && edits.len() >= REWRITE_EDITS
        && changed as f64 >= REWRITE_SHARE * (changed + unit.kept_lines.len()) as f64;
    let (old_tokens, new_tokens): (FxHashSet<_>, FxHashSet<_>) = (
        whole.old.iter().copied().collect(),
        whole.new.iter().copied().collect(),
    );

    let mut sets = Sets::new(edits.len());
    let mut first_with: FxHashMap<&str, usize> = FxHashMap::default();
    let mut first_adding: FxHashMap<&str, usize> = FxHashMap::default();
    let mut open_brackets = 0;
    for (at, edit) in edits.iter().enumerate() {
        let (removed, added) = (removed(edit), added(edit));
        if at > 0
            && (is_rewrite
                || (is_definition && open_brackets != 0)
                || are_close(files, edits[at - 1], edit))
        {
            sets.join(at - 1, at);
        }
        open_brackets += balance(&added) - balance(&removed);
        let came = variables(&added).filter(|name| !old_tokens.contains(name));
        let went = variables(&removed).filter(|name| !new_tokens.contains(name));
        for name in came.chain(went).filter(|_| is_definition) {
            sets.join(*first_with.entry(name).or_insert(at), at);
        }
        statements(&added).for_each(|statement| _ = first_adding.entry(statement).or_insert(at));
    }
    for (at, edit) in edits.iter().enumerate() {
        statements(&removed(edit))
            .filter_map(|statement| first_adding.get(statement))
            .for_each(|other| sets.join(*other, at));
    }
    let mut groups = vec![Vec::new(); edits.len()];
    edits
        .iter()
        .enumerate()
        .for_each(|(at, edit)| groups[sets.find(at)].extend(edit.iter()));
    groups.retain(|parts| !parts.is_empty());
    groups
}

/// Whether nothing but brackets and blank lines lies between two edits.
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

fn balance(lines: &[&Line]) -> i32 {
    lines
        .iter()
        .flat_map(|line| tokens(&line.code))
        .map(bracket_step)
        .sum()
}

/// Words that are not the names of methods or fields.
fn variables<'a>(lines: &[&'a Line]) -> impl Iterator<Item = &'a str> {
    const KEYWORDS: [&str; 14] = [
        "let", "mut", "if", "else", "for", "in", "while", "return", "as", "const", "var", "match",
        "not", "unsafe",
    ];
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

fn statements<'a>(lines: &[&'a Line]) -> impl Iterator<Item = &'a str> {
    lines
        .iter()
        .map(|line| line.code.trim())
        .filter(|code| crate::tokens::words(code).count() > 1)
}

/// One dependency's entries in a manifest and in its lock file are one change.
fn join_manifest_entries(files: &[FileDiff], changes: Vec<Change>) -> Vec<Change> {
    let mut joined: Vec<Change> = Vec::new();
    let mut positions = FxHashMap::default();
    for change in changes {
        let name = change
            .subject(files)
            .filter(|_| change.kind == ChangeKind::Dependency)
            .map(|it| &it.name);
        match name
            .map(|name| *positions.entry(name).or_insert(joined.len()))
            .and_then(|at| joined.get_mut(at))
        {
            Some(first) => first.parts.extend(change.parts),
            None => joined.push(change),
        }
    }
    let is_lock = |part: &Part| {
        ["lock", ".sum"]
            .iter()
            .any(|mark| files[part.new.file].new.path.contains(mark))
    };
    joined
        .iter_mut()
        .filter(|change| change.kind == ChangeKind::Dependency)
        .for_each(|change| change.parts.sort_by_key(is_lock));
    joined
}

/// A new helper or import belongs to the changes that start to use it, and a deleted one to those
/// that stop. It is no suspect on its own: it does nothing until it is called.
fn attach_support(files: &[FileDiff], mut changes: Vec<Change>) -> Vec<Change> {
    let needs = needs(files, &changes);
    let needed: FxHashSet<usize> = needs.iter().flatten().copied().collect();
    let closure = |root: usize| {
        let mut found = vec![root];
        let mut next = 0..1;
        for _ in 0..DEEPEST_SUPPORT {
            for helper in next
                .clone()
                .flat_map(|at| needs[found[at]].clone())
                .collect::<Vec<_>>()
            {
                if !found.contains(&helper) {
                    found.push(helper);
                }
            }
            next = next.end..found.len();
        }
        found.split_off(1)
    };
    let supports: Vec<_> = (0..changes.len())
        .map(|at| {
            if needed.contains(&at) {
                Vec::new()
            } else {
                closure(at)
            }
        })
        .collect();
    let mut users = vec![0; changes.len()];
    supports
        .iter()
        .flatten()
        .for_each(|helper| users[*helper] += 1);
    for (at, helpers) in supports.iter().enumerate() {
        changes[at].support = helpers
            .iter()
            .map(|helper| Support {
                parts: changes[*helper].parts.clone(),
                is_shared: users[*helper] > 1,
            })
            .collect();
    }
    changes
        .into_iter()
        .zip(users)
        .filter(|(_, users)| *users == 0)
        .map(|(change, _)| change)
        .collect()
}

/// For each change, the changes that add or remove a name that it starts or stops using.
fn needs(files: &[FileDiff], changes: &[Change]) -> Vec<Vec<usize>> {
    let defined = |source: fn(&FileDiff) -> &crate::Source| -> FxHashSet<&str> {
        files
            .iter()
            .flat_map(|file| &source(file).definitions)
            .map(|it| it.short_name())
            .collect()
    };
    let (old_names, new_names) = (defined(|file| &file.old), defined(|file| &file.new));
    let is_live = |change: &Change| {
        !matches!(
            change.kind,
            ChangeKind::Inert | ChangeKind::Test | ChangeKind::Dependency | ChangeKind::Build
        )
    };
    let words: Vec<[FxHashSet<&str>; 2]> = changes
        .iter()
        .map(|it| {
            [
                it.removed_words(files).collect(),
                it.added_words(files).collect(),
            ]
        })
        .collect();
    // By (whether it was added, name).
    let mut users: FxHashMap<(bool, &str), Vec<usize>> = FxHashMap::default();
    for (at, [removed, added]) in words
        .iter()
        .enumerate()
        .filter(|(at, _)| is_live(&changes[*at]) && changes[*at].kind != ChangeKind::Import)
    {
        added
            .difference(removed)
            .for_each(|name| users.entry((true, name)).or_default().push(at));
        removed
            .difference(added)
            .for_each(|name| users.entry((false, name)).or_default().push(at));
    }
    let mut needs = vec![Vec::new(); changes.len()];
    for (helper, change) in changes
        .iter()
        .enumerate()
        .filter(|(_, change)| is_live(change))
    {
        let [removed, added] = &words[helper];
        let names: Vec<(bool, &str)> = match change.subject(files) {
            _ if change.kind == ChangeKind::Import => added
                .symmetric_difference(removed)
                .map(|name| (added.contains(name), *name))
                .collect(),
            // Code that did not change can reach a trait's method, or a name that means something else now.
            Some(it) if it.interface.is_some() => Vec::new(),
            Some(it) if change.old.is_none() && !old_names.contains(it.short_name()) => {
                vec![(true, it.short_name())]
            }
            Some(it) if change.new.is_none() && !new_names.contains(it.short_name()) => {
                vec![(false, it.short_name())]
            }
            _ => Vec::new(),
        };
        let is_in_reach = |user: &usize| {
            *user != helper
                && (change.kind != ChangeKind::Import
                    || changes[*user].parts[0].new.file == change.parts[0].new.file)
        };
        for users in names
            .iter()
            .filter_map(|name| users.get(name))
            .filter(|users| users.len() <= MOST_USERS)
        {
            users
                .iter()
                .copied()
                .filter(is_in_reach)
                .for_each(|user| needs[user].push(helper));
        }
    }
    needs
}

fn assign_ids(files: &[FileDiff], changes: &mut [Change]) {
    let mut taken = FxHashSet::default();
    for change in changes {
        let mut hash = Sha256::new_with_prefix(&files[change.parts[0].new.file].new.path);
        hash.update(change.subject(files).map_or("", |it| &it.name));
        for part in &change.parts {
            for (mark, lines) in [("\n-", part.removed(files)), ("\n+", part.added(files))] {
                lines
                    .iter()
                    .for_each(|line| hash.update([mark, line.text.trim()].concat()));
            }
        }
        // Equal edits in one function are told apart by their order.
        while change.id.is_empty() || !taken.insert(change.id.clone()) {
            change.id = hex::encode(&hash.clone().finalize()[..4]);
            hash.update(&change.id);
        }
    }
}

/// Disjoint sets, each known by its smallest member.
struct Sets(Vec<usize>);

impl Sets {
    fn new(size: usize) -> Self {
        Self((0..size).collect())
    }

    fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.find(one), self.find(other));
        self.0[one.max(other)] = one.min(other);
    }
}
