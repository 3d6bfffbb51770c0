//! Which way is better, as far as the whole words of a name or a unit say so.
//!
//! A name with words of both kinds, or of neither, says nothing, and is not guessed at.

use std::sync::LazyLock;

use hotdiff_schema::Direction;
use regex::Regex;

use crate::pattern;

const FAILURES: &str = "error errors err errs fail fails failed failure failures timeout timeouts \
    drop drops dropped rejected exception exceptions panic panics retries restarts oom 4xx 5xx";
/// These turn a failure round, as in `no_errors`.
const NEGATIONS: &str = "no not without free zero";
const TIMES: &str = "latency duration time seconds sec milliseconds ms us µs ns";
const COSTS: &str = "cpu memory mem heap rss gc alloc allocs allocated allocations queue queued \
    pending wait waiting lag pause miss misses flight inflight cycles instructions throttled";
const GAINS: &str = "throughput rps qps tps ops hit hits success successes successful succeeded up";
/// What is left of a resource. These turn a cost round, as in `memory_free_bytes`.
const SPARES: &str = "idle available free";

/// A word of `snake_case`, `camelCase` or `kebab-case`.
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Lu}*[\p{Ll}0-9]+|\p{Lu}+"));
static PERCENTILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^p[59][0-9]{1,2}$"));

/// Says which way is better for a name such as `packet_drops_total` or `cacheHits`.
pub(crate) fn of_name(name: &str) -> Option<Direction> {
    if has_word(name, FAILURES) && !names_a_failure(name) {
        return Some(Direction::Higher);
    }

    let is_cost = names_a_time(name) || has_word(name, COSTS);
    match (
        names_a_failure(name),
        is_cost,
        has_word(name, GAINS),
        has_word(name, SPARES),
    ) {
        (false, _, _, true) | (false, false, true, _) => Some(Direction::Higher),
        (true, _, false, false) | (_, true, false, false) => Some(Direction::Lower),
        _ => None,
    }
}

/// Says which way is better for a unit such as `MB/s`, `p99-ns` or `queries/op`.
pub(crate) fn of_unit(unit: &str) -> Option<Direction> {
    let (amount, per) = unit.split_once('/').unwrap_or((unit, ""));
    let stated = of_name(amount);
    match per {
        "s" | "sec" | "second" | "min" | "ms" | "us" | "ns" => stated.or(Some(Direction::Higher)),
        "op" => stated.or(Some(Direction::Lower)),
        _ => stated,
    }
}

pub(crate) fn names_a_failure(name: &str) -> bool {
    has_word(name, FAILURES) && !has_word(name, NEGATIONS)
}

pub(crate) fn names_a_time(name: &str) -> bool {
    has_word(name, TIMES) || words(name).any(|word| PERCENTILE.is_match(&word))
}

/// `wanted` is a list with spaces between its words.
pub(crate) fn has_word(name: &str, wanted: &str) -> bool {
    words(name).any(|word| wanted.split(' ').any(|it| it == word))
}

/// In lower case.
pub(crate) fn words(name: &str) -> impl Iterator<Item = String> {
    WORD.find_iter(name)
        .map(|word| word.as_str().to_lowercase())
}

#[cfg(test)]
mod tests {
    use hotdiff_schema::Direction::{Higher, Lower};

    use super::{of_name, of_unit};

    #[test]
    fn only_whole_words_that_agree_give_a_direction() {
        for (name, better) in [
            ("packet_drops_total", Some(Lower)),
            ("http_requests_in_flight", Some(Lower)),
            ("cacheHits", Some(Higher)),
            ("node_memory_MemAvailable_bytes", Some(Higher)),
            ("p99", Some(Lower)),
            ("open_shops", None),
            ("cache_hit_latency", None),
            ("error_free_days", Some(Higher)),
        ] {
            assert_eq!(of_name(name), better, "{name}");
        }

        let units = [
            "MB/s",
            "errors/s",
            "hits/op",
            "queries/op",
            "p99-ns",
            "ops/ms",
            "widgets",
        ];
        let expected = [Higher, Lower, Higher, Lower, Lower, Higher].map(Some);
        assert_eq!(units.map(of_unit)[..], [&expected[..], &[None]].concat());
    }
}
