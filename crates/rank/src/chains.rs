//! Ties changes that cost nothing themselves to the code that grew, through the names that they
//! define or set.

use std::cell::RefCell;

use hotdiff_change::tokens::{is_word, tokens};
use hotdiff_change::{Change, ChangeKind, DefinitionKind, DefinitionRef, Line};
use hotdiff_schema::{Pair, Side};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Code, Subject};
use crate::measure::{Measurements, Piece};

/// Each definition between a change and a grown function makes the tie this much weaker.
const DECAY: f64 = 0.8;
/// A constant that is computed from another loses less.
const DERIVED_DECAY: f64 = 0.95;
const CALLED_MORE: f64 = 0.4;
const MOST_HOPS: usize = 5;
/// A name that more definitions than this use leads everywhere.
const MOST_USERS: usize = 200;

/// A tie from a change to grown functions.
#[derive(Clone, Default)]
pub(crate) struct Chain {
    /// The growth that it reaches, weakened by distance.
    pub reached: f64,
    /// From the changed name to the function that grew most.
    pub through: Vec<String>,
    /// That function's cost.
    pub cost: Pair<f64>,
    /// The growth that starts on the very lines that have the name.
    pub on_lines: f64,
}

/// Which definitions of the after side use each word.
pub(crate) struct Uses<'a> {
    code: &'a Code<'a>,
    measurements: &'a Measurements,
    drift: f64,
    users: FxHashMap<&'a str, Vec<DefinitionRef>>,
    defined: FxHashMap<&'a str, Vec<DefinitionRef>>,
    /// How close to a file the nearest definition of a name is.
    closest: RefCell<FxHashMap<(&'a str, usize), Option<usize>>>,
}

impl<'a> Uses<'a> {
    pub fn new(code: &'a Code<'a>, measurements: &'a Measurements, drift: f64) -> Self {
        let (mut users, mut defined) = (
            FxHashMap::<_, Vec<_>>::default(),
            FxHashMap::<_, Vec<_>>::default(),
        );
        let definitions = code.definitions(Side::After);
        for (at, definition) in
            definitions.filter(|(_, it)| !it.is_test && it.kind != DefinitionKind::Container)
        {
            let mut words: FxHashSet<_> = code
                .source(Side::After, at.file)
                .words_of(at.definition)
                .collect();
            // A method uses its own type without naming it.
            words.extend(
                definition
                    .segments
                    .iter()
                    .rev()
                    .nth(1)
                    .map(String::as_str)
                    .filter(|owner| owner.starts_with(char::is_uppercase)),
            );
            words.remove(definition.short_name());
            words
                .into_iter()
                .for_each(|word| users.entry(word).or_default().push(at));
            defined.entry(definition.short_name()).or_default().push(at);
        }
        Self {
            code,
            measurements,
            drift,
            users,
            defined,
            closest: RefCell::default(),
        }
    }

    /// Follows the names that a change defines to the functions that use them.
    pub fn through_definition(&self, change: &'a Change) -> Chain {
        let files = &self.code.changes.files;
        let names = match (change.kind, self.code.changes.subject(change)) {
            (ChangeKind::Import, _) => change
                .added_words(files)
                .filter(|word| {
                    word.starts_with(char::is_uppercase)
                        || change.added_words(files).last() == Some(word)
                })
                .collect(),
            (ChangeKind::Definition, Some(subject)) if self.is_function(subject.short_name()) => {
                Vec::new()
            }
            (ChangeKind::Definition | ChangeKind::Function, Some(subject)) => {
                vec![subject.short_name()]
            }
            _ => Vec::new(),
        };
        let only_file = (change.kind == ChangeKind::Import).then_some(change.parts[0].new.file);
        self.follow(names, change.new, only_file, MOST_HOPS)
    }

    /// The rare name on a change's lines that leads to the most growth, such as a field that it
    /// sets and a hot loop reads.
    pub fn through_mentions(&self, change: &'a Change) -> Chain {
        let changes = self.code.changes;
        let lines = change
            .parts
            .iter()
            .flat_map(|part| changes.added(part).iter().chain(changes.removed(part)));
        let mut words: Vec<_> = lines.flat_map(shared_names).collect();
        words.sort_unstable();
        words.dedup();
        let chains = words.into_iter().filter_map(|word| {
            let users = self.users.get(word)?.len();
            let chain = self.follow(vec![word], change.new, None, 1);
            let rarity = (3.0 / users as f64).min(1.0);
            let on_lines = if chain.reached > 0.0 {
                self.on_lines_with(word, change.new)
            } else {
                0.0
            };
            Some(Chain {
                reached: chain.reached * rarity,
                on_lines: on_lines * rarity,
                ..chain
            })
        });
        let strength = |chain: &Chain| chain.reached + chain.on_lines;
        chains
            .max_by(|one, other| strength(one).total_cmp(&strength(other)))
            .unwrap_or_default()
    }

    /// The growth that starts on unchanged lines with this word, outside of the change's `own` definition.
    fn on_lines_with(&self, word: &str, own: Option<DefinitionRef>) -> f64 {
        let in_user = |at: &DefinitionRef| {
            let function = self
                .measurements
                .function(Some(Subject::Defined(Side::After, *at)));
            let has_word = |line: &Line| tokens(&line.code).any(|token| token == word);
            let source = self.code.source(Side::After, at.file);
            let growth = function.pieces.iter().map(|(piece, cost)| match piece {
                Piece::Line(number) if source.line(*number).is_some_and(has_word) => {
                    cost.excess(self.drift)
                }
                _ => 0.0,
            });
            growth
                .sum::<f64>()
                .min(function.originated.excess(self.drift))
                .max(0.0)
        };
        self.users
            .get(word)
            .into_iter()
            .flatten()
            .filter(|at| Some(**at) != own)
            .map(in_user)
            .sum()
    }

    /// A C prototype has its function's name, and does nothing itself.
    fn is_function(&self, name: &str) -> bool {
        let mut namesakes = self.defined.get(name).into_iter().flatten();
        namesakes.any(|at| self.code.definition(Side::After, *at).kind == DefinitionKind::Function)
    }

    fn follow(
        &self,
        names: Vec<&'a str>,
        start: Option<DefinitionRef>,
        only_file: Option<usize>,
        hops: usize,
    ) -> Chain {
        let mut seen: FxHashSet<DefinitionRef> = start.into_iter().collect();
        let is_of_values = start
            .is_some_and(|at| self.code.definition(Side::After, at).kind == DefinitionKind::Value);
        let first = |name| Link {
            path: vec![name],
            from: start,
            strength: 1.0,
            is_of_values,
        };
        let mut frontier: Vec<_> = names.into_iter().map(first).collect();
        let (mut chain, mut own, mut strongest) = (Chain::default(), 0.0, 0.0);
        for hop in 0..hops {
            for link in std::mem::take(&mut frontier) {
                let is_in_reach =
                    |at: &DefinitionRef| only_file.is_none_or(|file| hop > 0 || at.file == file);
                for at in self
                    .users_of(&link)
                    .filter(is_in_reach)
                    .filter(|at| seen.insert(*at))
                {
                    let user = self.code.definition(Side::After, at);
                    let function = self
                        .measurements
                        .function(Some(Subject::Defined(Side::After, at)));
                    // A function can make its callees grow, as a cache does that misses.
                    let (in_itself, started) = (
                        function.own.excess(self.drift),
                        function.originated.excess(self.drift),
                    );
                    own += link.strength * in_itself;
                    // A constant can also set how often they are called, which moves nothing inside it.
                    let is_direct_use = link.is_of_values && user.kind == DefinitionKind::Function;
                    let started = started.max(
                        f64::from(is_direct_use) * CALLED_MORE * function.total.excess(self.drift),
                    );
                    let growth = link.strength * in_itself.max(started);
                    if growth > strongest {
                        strongest = growth;
                        chain.cost = if in_itself >= started {
                            function.own
                        } else {
                            function.total
                        };
                        chain.through = link
                            .path
                            .iter()
                            .copied()
                            .chain([&*user.name])
                            .map(str::to_owned)
                            .collect();
                    }
                    let decay = match user.kind {
                        DefinitionKind::Value => DERIVED_DECAY,
                        DefinitionKind::Function if hop > 0 || user.short_name().len() <= 3 => {
                            continue;
                        }
                        _ => DECAY,
                    };
                    let path = [&link.path[..], &[user.short_name()]].concat();
                    frontier.push(Link {
                        path,
                        from: Some(at),
                        strength: link.strength * decay,
                        is_of_values: link.is_of_values && user.kind == DefinitionKind::Value,
                    });
                }
            }
        }
        Chain {
            reached: own.max(strongest),
            ..chain
        }
    }

    /// Those that use a name, unless a namesake is defined closer to them.
    fn users_of(&self, link: &Link<'a>) -> impl Iterator<Item = DefinitionRef> {
        let name = link.path[link.path.len() - 1];
        let users = self
            .users
            .get(name)
            .filter(|users| users.len() <= MOST_USERS);
        let namesakes = self.defined.get(name).map_or(&[][..], Vec::as_slice);
        let from = link
            .from
            .filter(|from| namesakes.len() > 1 && namesakes.contains(from));
        let is_meant = move |user: &DefinitionRef, from: DefinitionRef| {
            let closest = || {
                namesakes
                    .iter()
                    .map(|other| self.closeness(*other, *user))
                    .max()
            };
            let mut known = self.closest.borrow_mut();
            *known.entry((name, user.file)).or_insert_with(closest)
                <= Some(self.closeness(from, *user))
        };
        users
            .into_iter()
            .flatten()
            .copied()
            .filter(move |user| from.is_none_or(|from| is_meant(user, from)))
    }

    /// How many parts their paths start with alike.
    fn closeness(&self, one: DefinitionRef, other: DefinitionRef) -> usize {
        let path = |at: DefinitionRef| self.code.source(Side::After, at.file).path.split('/');
        path(one)
            .zip(path(other))
            .take_while(|(one, other)| one == other)
            .count()
    }
}

/// A name on the way from a change.
struct Link<'a> {
    /// From the changed name to this one.
    path: Vec<&'a str>,
    /// Where it is defined.
    from: Option<DefinitionRef>,
    strength: f64,
    /// Whether every name on the path is a constant or a variable.
    is_of_values: bool,
}

/// The fields and constants on some lines: a local variable's name ties nothing together.
fn shared_names(line: &Line) -> impl Iterator<Item = &str> {
    let tokens: Vec<_> = [""]
        .into_iter()
        .chain(tokens(&line.code))
        .chain(["", ""])
        .collect();
    let is_shared = |around: &&[&str]| match **around {
        [_, _, "(", _] => false,
        ["." | ">", ..] | ["", _, ":", _] => around[3] != ":",
        _ => !around[1].contains(char::is_lowercase),
    };
    let shared: Vec<_> = tokens
        .windows(4)
        .filter(is_shared)
        .map(|around| around[1])
        .collect();
    shared
        .into_iter()
        .filter(|name| is_word(name) && name.len() > 3)
}
