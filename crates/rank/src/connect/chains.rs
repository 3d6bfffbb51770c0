//! Follows a changed name to the definitions that use it, and on to theirs, until it finds growth.
//!
//! All constants here are set by hand.
//!
//! A user of a name is a definition that has that name in it. Growth here is excess cost, which is
//! growth beyond what a slower machine would explain. It is weakened, by a factor for each
//! definition on the way, because a longer chain is more likely to be chance.

use hotdiff_change::tokens::tokens;
use hotdiff_change::{Change, ChangeKind, Definition, DefinitionKind, DefinitionRef, Line};
use hotdiff_schema::{Pair, Side};
use rustc_hash::FxHashSet;

use super::Uses;
use crate::attribute::Piece;

/// Each definition between a change and a grown function leaves this much of the chain's strength,
/// since it may not pass the change's effect on.
const DECAY: f64 = 0.8;
/// A constant that is computed from another nearly always passes it on, so it leaves more.
const DECAY_OF_VALUES: f64 = 0.95;
/// A constant can set how often a function makes its calls, which moves no time inside it. So this
/// share of the inclusive growth of a function that uses the constant counts in any case.
const SHARE_OF_INCLUSIVE_GROWTH: f64 = 0.4;
/// The most uses in one chain. By then, most names lead to most of a program.
const MOST_HOPS: usize = 5;
/// Shorter names of functions, such as `new` and `get`, are too common to be followed.
const SHORTEST_FOLLOWED_FUNCTION: usize = 4;

/// How a name in a change leads to functions that grew. The default is that it does not.
#[derive(Clone, Default)]
pub(crate) struct Chain {
    /// The excess cost that it reaches, weakened by distance.
    pub reached: f64,
    /// The names from the changed one to the function that grew most.
    pub names: Vec<String>,
    /// The cost of that function.
    pub cost: Pair<f64>,
    /// The excess cost that starts on the very lines that have the name, or that of a constant
    /// which is computed from it.
    pub reached_on_lines: f64,
}

/// Where a search for chains starts, and how far it goes.
pub(super) struct Search<'a, 'f> {
    pub names: Vec<&'a str>,
    /// The changed definition, which is never counted as a user.
    pub start: Option<DefinitionRef>,
    /// Tells whether a definition that has one of the names means what the change made of it.
    pub may_be_first: &'f dyn Fn(DefinitionRef) -> bool,
    pub most_hops: usize,
}

/// A name that the search has come to, and whose users it has yet to visit.
struct Link<'a> {
    name: &'a str,
    /// The names that led to it, starting with the changed one.
    earlier: Vec<&'a str>,
    definition: Option<DefinitionRef>,
    /// What the decays on the way have left of 1.
    strength: f64,
    /// Whether it and all earlier names are constants or variables.
    is_all_values: bool,
}

/// The growth that a search has found so far.
#[derive(Default)]
struct Found {
    /// The chain to the one function that has the most weakened growth.
    strongest: Chain,
    /// The weakened growth of all users' own costs. Those do not overlap, so they can be summed.
    sum_of_own: f64,
    /// The same for the lines on which the users have a changed name.
    sum_on_lines: f64,
}

impl Chain {
    /// Follows the names that a change defines or imports to the functions that use them. An import
    /// gives a name its meaning only in its own file, so the first users must be there.
    pub fn from_definition<'a>(uses: &Uses<'a>, change: &'a Change) -> Self {
        let is_in_scope = |user: DefinitionRef| {
            change.kind != ChangeKind::Import || user.file == change.parts[0].new.file
        };
        let search = Search {
            names: defined_names(uses, change),
            start: change.new,
            may_be_first: &is_in_scope,
            most_hops: MOST_HOPS,
        };
        search.run(uses)
    }
}

impl<'a> Search<'a, '_> {
    /// Visits the users of the names breadth first, each once. The result reaches the growth of the
    /// strongest user, or that of all users together if that is more. The strongest is the one with
    /// the most weakened growth, and the result names the chain to it either way.
    pub fn run(self, uses: &Uses<'a>) -> Chain {
        let is_value = self
            .start
            .is_some_and(|at| uses.definition(at).kind == DefinitionKind::Value);
        let first_links = self.names.into_iter().map(|name| Link {
            name,
            earlier: Vec::new(),
            definition: self.start,
            strength: 1.0,
            is_all_values: is_value,
        });
        let mut frontier: Vec<_> = first_links.collect();
        let mut seen: FxHashSet<_> = self.start.into_iter().collect();
        let mut found = Found::default();

        for hop in 0..self.most_hops {
            for link in std::mem::take(&mut frontier) {
                for user in uses.users_of(link.name, link.definition) {
                    if (hop > 0 || (self.may_be_first)(user)) && seen.insert(user) {
                        found.add(uses, &link, user);
                        frontier.extend(link.continued(user, uses.definition(user)));
                    }
                }
            }
        }
        Chain {
            reached: found.sum_of_own.max(found.strongest.reached),
            reached_on_lines: found.sum_on_lines,
            ..found.strongest
        }
    }
}

impl<'a> Link<'a> {
    /// Returns the link by which the search goes on from `user`, a user of this name, with a weaker
    /// strength. It returns `None` if the chain ends there. A function is followed only if it uses
    /// the changed name itself, or every chain would reach `main`, and only if its name is long
    /// enough to be distinctive.
    fn continued(&self, at: DefinitionRef, user: &'a Definition) -> Option<Self> {
        let name = user.short_name();
        let is_followed = self.earlier.is_empty() && name.len() >= SHORTEST_FOLLOWED_FUNCTION;
        if user.kind == DefinitionKind::Function && !is_followed {
            return None;
        }

        let is_value = user.kind == DefinitionKind::Value;
        Some(Self {
            name,
            earlier: [&self.earlier[..], &[self.name]].concat(),
            definition: Some(at),
            strength: self.strength * if is_value { DECAY_OF_VALUES } else { DECAY },
            is_all_values: self.is_all_values && is_value,
        })
    }
}

impl Found {
    /// Counts the growth of one user of a link's name. That is the growth of its own cost, or the
    /// growth that starts in it if that is more, as when a cache that misses makes its callees
    /// grow.
    fn add(&mut self, uses: &Uses<'_>, link: &Link<'_>, user: DefinitionRef) {
        let scale = uses.attribution.scale;
        let definition = uses.definition(user);
        let costs = uses.costs(user);

        let own = scale.excess(costs.own);
        // A function that a chain of constants leads to may just make its calls more often.
        let by_more_calls = if link.is_all_values && definition.kind == DefinitionKind::Function {
            SHARE_OF_INCLUSIVE_GROWTH * scale.excess(costs.inclusive)
        } else {
            0.0
        };
        let caused = scale.excess(costs.originated).max(by_more_calls);

        self.sum_of_own += link.strength * own;
        let reached = link.strength * own.max(caused);
        if reached > 0.0 && (link.earlier.is_empty() || link.is_all_values) {
            self.sum_on_lines += link.strength * growth_on_lines_with(uses, link.name, user);
        }
        if reached > self.strongest.reached {
            let names = link
                .earlier
                .iter()
                .copied()
                .chain([link.name, &definition.name]);
            self.strongest = Chain {
                reached,
                names: names.map(str::to_owned).collect(),
                // A reader is shown the cost that holds the growth which was counted.
                cost: if own >= caused {
                    costs.own
                } else {
                    costs.inclusive
                },
                reached_on_lines: 0.0,
            };
        }
    }
}

/// Returns the excess cost of a function's unchanged lines that have this name, but no more than
/// starts in the function. What those lines only pass up from a callee thus does not count.
fn growth_on_lines_with(uses: &Uses<'_>, name: &str, function: DefinitionRef) -> f64 {
    let scale = uses.attribution.scale;
    let costs = uses.costs(function);
    let source = uses.code.source(Side::After, function.file);

    let mut growth = 0.0;
    for (piece, cost) in &costs.pieces {
        if let Piece::Line(number) = piece
            && source
                .line(*number)
                .is_some_and(|line| has_token(line, name))
        {
            growth += scale.excess(*cost);
        }
    }
    growth.min(scale.excess(costs.originated)).max(0.0)
}

fn has_token(line: &Line, wanted: &str) -> bool {
    tokens(&line.code).any(|token| token == wanted)
}

/// Returns the names whose meaning a change alters for the rest of the program. Only a change to an
/// import, a definition or a function has any.
fn defined_names<'a>(uses: &Uses<'a>, change: &'a Change) -> Vec<&'a str> {
    let changes = uses.code.changes;
    match (change.kind, changes.subject(change)) {
        // An import brings in types, which have capitals, and whatever it names last.
        (ChangeKind::Import, _) => {
            let last = change.added_words(&changes.files).last();
            let words = change.added_words(&changes.files);
            words
                .filter(|word| word.starts_with(char::is_uppercase) || Some(*word) == last)
                .collect()
        }
        // A C prototype has its function's name, and does nothing itself.
        (ChangeKind::Definition, Some(subject)) if uses.is_function(subject.short_name()) => {
            Vec::new()
        }
        (ChangeKind::Definition | ChangeKind::Function, Some(subject)) => {
            vec![subject.short_name()]
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use crate::Feature;
    use crate::fixture::Fixture;

    #[test]
    fn a_constant_leads_through_another_to_the_function_that_grew() {
        let source = "SIZE = 64\nMASK = SIZE - 1\nIDLE = 64\ndef probe():\n scan(MASK)\n";
        let fixture = Fixture::new(
            source,
            &source.replace("64", "8"),
            "probe:5 100",
            "probe:5 900",
        );
        let chain = |name| fixture.inspect(name, |candidate| candidate.definition_chain.clone());

        assert_eq!(chain("SIZE").names, ["SIZE", "MASK", "probe"]);
        assert_eq!(chain("SIZE").reached, 0.95 * 800.0);
        assert_eq!(chain("IDLE").reached, 0.0);
    }

    #[test]
    fn a_chain_passes_through_one_function_at_most() {
        let source = "SIZE = 64\ndef first():\n a(SIZE)\ndef second():\n first()\n\
                      def third():\n second()\n";
        let reached = |frame: &str| {
            let [before, after] = [100, 900].map(|count| format!("{frame} {count}"));
            let fixture = Fixture::new(source, &source.replace("64", "8"), &before, &after);
            fixture.feature("SIZE", Feature::DefinitionChain)
        };
        assert_eq!(
            ["first:3", "second:5", "third:7"].map(reached),
            [1.0, 0.8, 0.0]
        );
    }

    #[test]
    fn a_user_means_the_nearest_definition_of_a_name() {
        let hot = "SIZE = 1\ndef probe():\n scan(SIZE)\n";
        let files = [
            ["a/hot.py", hot, hot],
            ["b/cold.py", "SIZE = 64\n", "SIZE = 8\n"],
        ];
        let fixture = Fixture::of_files(&files, "probe:3 100", "probe:3 900");
        assert_eq!(fixture.feature("SIZE", Feature::DefinitionChain), 0.0);
    }
}
