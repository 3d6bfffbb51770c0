//! Shortens a function's name for a terminal, but never to what another function would become.

use std::sync::LazyLock;

use regex::Regex;
use unicode_width::UnicodeWidthStr;

/// Patterns that find the qualifiers in a name. The first leaves `module::Type` of each qualified
/// name, and the second only `Type`. Both drop the folders of a Go package.
static STEPS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r"(?:\w+::)+(\w+::\w+)|(?:[\w.-]+/)+([\w.-])",
        r"(?:\w+::)+(\w+[ >]|\w+(?:::\{\w+\})*$)|(?:[\w.-]+/)+([\w.-])",
    ]
    .map(|pattern| Regex::new(pattern).expect("a test uses every pattern"))
});

/// Shortens a function's name to `room` columns, first by dropping qualifiers and then by cutting
/// out its middle. A spelling that could also mean another of `names` is never used, so the result
/// can still be too long. Text that is none of `names` stays as it is.
pub(super) fn shorten(name: &str, room: usize, names: &[&str]) -> String {
    if name.width() <= room || !names.contains(&name) {
        return name.to_owned();
    }
    let others: Vec<_> = names
        .iter()
        .copied()
        .filter(|other| *other != name)
        .collect();

    // Only a name with the same last part can become the same, and that is quick to check.
    let last_part = name.rsplit([':', '/']).next().unwrap_or(name);
    let mut shortest = name.to_owned();
    for step in STEPS.iter() {
        let short = drop_qualifiers(name, step);
        let is_ambiguous = others
            .iter()
            .any(|other| other.ends_with(last_part) && drop_qualifiers(other, step) == short);
        if !is_ambiguous {
            shortest = short;
        }
        if shortest.width() <= room {
            return shortest;
        }
    }

    cut_middle(name, room, &others).unwrap_or(shortest)
}

fn drop_qualifiers(name: &str, step: &Regex) -> String {
    step.replace_all(name, "…$1$2").into_owned()
}

/// Keeps the two ends of a name, mostly the last, which says the most. If another name has the same
/// ends, it tries the last end alone and then the first alone. `None` means that all are ambiguous.
fn cut_middle(name: &str, room: usize, others: &[&str]) -> Option<String> {
    let letters: Vec<char> = name.chars().collect();
    let kept = room.saturating_sub(1).min(letters.len());

    for head_length in [kept / 3, 0, kept] {
        let head = String::from_iter(&letters[..head_length]);
        let tail = String::from_iter(&letters[letters.len() - (kept - head_length)..]);
        let is_ambiguous = others
            .iter()
            .any(|other| other.starts_with(&head) && other.ends_with(&tail));
        if !is_ambiguous {
            return Some(format!("{head}…{tail}"));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn qualifiers_go_first() {
        let name = "<app::text::words::Split as core::iter::traits::Iterator>::next";
        assert_eq!(
            shorten(name, 60, &[name]),
            "<…words::Split as …traits::Iterator>::next"
        );
        assert_eq!(shorten(name, 30, &[name]), "<…Split as …Iterator>::next");
        let go = "github.com/acme/shop/cart.(*Cart).Add";
        assert_eq!(shorten(go, 20, &[go]), "…cart.(*Cart).Add");
    }

    #[test]
    fn different_functions_stay_different() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let mut part = || ["alpha", "beta", "gamma_delta"][random.usize(..3)];
            let mut names: Vec<_> = (0..8)
                .map(|_| [(); 5].map(|()| part()).join("::"))
                .collect();
            names.sort();
            names.dedup();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            let room = random.usize(0..40);
            let short: std::collections::HashSet<_> = names
                .iter()
                .map(|name| shorten(name, room, &names))
                .collect();
            assert_eq!(short.len(), names.len(), "{names:?} {short:?}");
        }
    }
}
