//! Finds each series' counterpart on the other side.

use std::collections::{HashMap, HashSet};

use hotdiff_delta::{Doubt, Pair, Side};

use crate::Series;

const MOST_NAMED: usize = 5;

/// Names may differ in letter case. If each side has one benchmark only, they may differ wholly, as
/// the commands `./old` and `./new` do.
pub(crate) fn pairs<'a>(
    sides: &'a Pair<Vec<Series>>,
    warnings: &mut Vec<String>,
    doubts: &mut Vec<Doubt>,
) -> Vec<Pair<&'a Series>> {
    let is_single = |all: &Vec<Series>| all.iter().all(|it| it.name == all[0].name);
    let spellings: [&dyn Fn(&Series) -> String; 3] =
        [&|it| it.name.clone(), &|it| it.name.to_lowercase(), &|_| String::new()];
    let mut open = sides.map(|all| all.iter().collect::<Vec<_>>());
    let mut found: Vec<Pair<&Series>> = Vec::new();
    for spelling in &spellings[..2 + usize::from(sides.iter().all(is_single))] {
        let key = |it: &'a Series| (spelling(it), it.measure.to_lowercase(), &it.unit);
        let mut before: HashMap<_, _> = open.before.iter().map(|it| (key(it), *it)).collect();
        let pair =
            |after: &&'a Series| Some(Pair { before: before.remove(&key(after))?, after: *after });
        found.extend(open.after.iter().filter_map(pair));
        let taken: HashSet<_> =
            found.iter().flat_map(Pair::iter).map(|it| &raw const **it).collect();
        Side::BOTH
            .iter()
            .for_each(|side| open[*side].retain(|it| !taken.contains(&&raw const **it)));
    }
    let renamed =
        found.first().filter(|it| it.before.name.to_lowercase() != it.after.name.to_lowercase());
    warnings.extend(renamed.map(|Pair { before, after }| {
        format!("`{}` is compared with `{}`, as each is alone on its side", before.name, after.name)
    }));

    let Pair { before: gone, after: new } =
        open.map(|all| all.iter().copied().filter(|it| !it.judged.is_empty()).collect::<Vec<_>>());
    doubts.extend(gone.iter().map(|it| Doubt::NotMeasured { name: it.title() }));
    warnings.extend(
        (!new.is_empty())
            .then(|| format!("only the after side has {}, so that is not compared", titles(&new))),
    );
    found
}

fn titles(all: &[&Series]) -> String {
    let named: Vec<_> = all.iter().take(MOST_NAMED).map(|it| format!("`{}`", it.title())).collect();
    match all.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
