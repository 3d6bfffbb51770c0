//! Connects a change to grown code through a field or a constant that both name, as when a
//! constructor sets a field that a hot loop reads.
//!
//! A user of a name is a definition that has that name in it. A cost's excess is its growth beyond
//! what a slower machine would explain.

use hotdiff_change::tokens::{is_word, tokens};
use hotdiff_change::{Change, ChangeKind};

use super::chains::Search;
use super::spelling::Usage;
use super::{Chain, Uses};

/// A name with up to this many users counts in full. One with more counts in inverse proportion,
/// since it is the more likely to reach growth by chance. The number is set by hand.
const USERS_OF_RARE_NAME: f64 = 3.0;
/// Shorter names, such as `len` and `id`, are shared by unrelated types. This is set by hand.
const SHORTEST_NAME: usize = 4;

impl Chain {
    /// Returns the strongest chain from any field or constant on a change's lines to a function
    /// that uses the same name. Changes to tests, the build or dependencies have none, since the
    /// names on their lines are not set for the program's own code.
    pub fn from_mentions<'a>(uses: &Uses<'a>, change: &'a Change) -> Self {
        if matches!(
            change.kind,
            ChangeKind::Test | ChangeKind::Build | ChangeKind::Dependency
        ) {
            return Self::default();
        }

        let changes = uses.code.changes;
        let mut names: Vec<_> = change
            .parts
            .iter()
            .flat_map(|part| changes.added(part).iter().chain(changes.removed(part)))
            .flat_map(|line| fields_and_constants(&line.code))
            .filter(|field| !uses.all_users(field.name).is_empty())
            .collect();
        names.sort_unstable();
        names.dedup();

        let chains = names
            .into_iter()
            .map(|field| chain_from_field(uses, field, change));
        chains
            .max_by(|one, other| strength(one).total_cmp(&strength(other)))
            .unwrap_or_default()
    }
}

fn strength(chain: &Chain) -> f64 {
    chain.reached + chain.reached_on_lines
}

/// Returns the chain from one field or constant to its direct users other than the changed
/// definition, weakened if its name is common. The chain also has the growth on just those lines of
/// the users that have the name, which is closer evidence.
fn chain_from_field<'a>(uses: &Uses<'a>, field: Usage<'a>, change: &Change) -> Chain {
    let file = change.parts[0].new.file;
    let is_meant = |user| uses.can_mean_field(user, field, change.new, file);
    let chain = Search {
        names: vec![field.name],
        start: change.new,
        may_be_first: &is_meant,
        most_hops: 1,
    }
    .run(uses);

    let rarity = (USERS_OF_RARE_NAME / uses.all_users(field.name).len() as f64).min(1.0);
    Chain {
        reached: chain.reached * rarity,
        reached_on_lines: chain.reached_on_lines * rarity,
        ..chain
    }
}

/// Returns the names on a line of code that look like fields or constants. A local variable's name
/// would connect nothing, since another function's variable of that name is another variable.
fn fields_and_constants(code: &str) -> Vec<Usage<'_>> {
    let tokens: Vec<_> = tokens(code).collect();
    let mut names = Vec::new();
    for (position, name) in tokens.iter().enumerate() {
        let before = &tokens[..position];
        let after = &tokens[position + 1..];
        if is_word(name) && name.len() >= SHORTEST_NAME && is_field_or_constant(before, name, after)
        {
            names.push(Usage::at(&tokens, position));
        }
    }
    names
}

/// Guesses from the tokens on either side whether a name is a field or a constant. Each mark is a
/// token of its own, so `->` ends in `>`, and `::` is two colons.
fn is_field_or_constant(before: &[&str], name: &str, after: &[&str]) -> bool {
    // As in `name(…)`.
    let is_call = matches!(after, ["(", ..]);
    // As in `object.name` and `pointer->name`.
    let is_accessed = matches!(before, [.., "." | ">"]);
    // As in `name: value`, at the start of a line.
    let is_initialized = before.is_empty() && matches!(after, [":", ..]);
    // As in `name::item`. Only the second colon is looked at.
    let starts_path = matches!(after, [_, ":", ..]);

    // A call names a function, and the start of a path a module or a type. Any other name that is
    // not used as a field is a constant only if it is in capitals.
    if is_call {
        false
    } else if is_accessed || is_initialized {
        !starts_path
    } else {
        !name.contains(char::is_lowercase)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Feature;
    use crate::fixture::Fixture;

    #[test]
    fn fields_and_constants_are_told_from_other_names() {
        for (code, expected) in [
            ("self.items = node->next + local", "items next"),
            ("limit: MAX_SIZE,", "limit MAX_SIZE"),
            ("self.reset(); ASSERT(self.len)", ""),
            ("module::item = iter.collect::<T>()", ""),
        ] {
            let found = fields_and_constants(code).into_iter();
            let names: Vec<_> = found.map(|field| field.name).collect();
            assert_eq!(names.join(" "), expected, "{code}");
        }
    }

    #[test]
    fn a_field_leads_to_the_grown_line_that_reads_it() {
        let source = "def setup(self):\n self.seen = set()\n\
                      def visit(self):\n other()\n x in self.seen\n";
        let new = source.replace("set()", "list()");
        let feature = |after| {
            let fixture = Fixture::new(source, &new, "visit:4 100\nvisit:5 100", after);
            [Feature::Mention, Feature::MentionLines].map(|one| fixture.feature("setup", one))
        };
        assert_eq!(feature("visit:4 100\nvisit:5 900"), [1.0, 0.82]);
        assert_eq!(feature("visit:4 900\nvisit:5 100"), [1.0, 0.0]);
    }
}
