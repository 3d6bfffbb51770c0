//! Works on both sides at once.

use hotdiff_schema::Pair;

/// Converts both values of a pair, each on a thread of its own.
pub(crate) fn map_both<T: Sync, U: Send>(
    pair: &Pair<T>,
    convert: impl Fn(&T) -> U + Sync,
) -> Pair<U> {
    let (before, after) = rayon::join(|| convert(&pair.before), || convert(&pair.after));
    Pair { before, after }
}
