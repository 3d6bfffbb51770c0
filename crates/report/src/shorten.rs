//! Shortens a function's name for a terminal, but never to what another function would become.

use std::sync::LazyLock;

use regex::Regex;
use unicode_width::UnicodeWidthStr;

/// Each leaves less of every qualified name in a function's name.
static STEPS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r"(?:\w+::)+(\w+::\w+)|(?:[\w.-]+/)+([\w.-])",
        r"(?:\w+::)+(\w+[ >]|\w+(?:::\{\w+\})*$)|(?:[\w.-]+/)+([\w.-])",
    ]
    .map(|pattern| Regex::new(pattern).expect("a test uses every pattern"))
});

/// The longest spelling that fits `room` and is still the name's own, or else the shortest such.
/// Text that is none of `names` stays as it is.
pub(crate) fn shorten(name: &str, room: usize, names: &[&str]) -> String {
    if name.width() <= room || !names.contains(&name) {
        return name.to_owned();
    }
    let ending = name.rsplit([':', '/']).next().unwrap_or(name);
    let others = || names.iter().filter(|other| **other != name);
    let mut best = name.to_owned();
    for step in STEPS.iter() {
        let short = |name: &str| step.replace_all(name, "…$1$2").into_owned();
        let own = short(name);
        if others().all(|other| !other.ends_with(ending) || short(other) != own) {
            best = own;
        }
        if best.width() <= room {
            return best;
        }
    }
    let letters: Vec<char> = name.chars().collect();
    let cut = |kept: usize, head: usize| {
        let [head, tail] =
            [&letters[..head], &letters[letters.len() - (kept - head)..]].map(String::from_iter);
        let is_own = others().all(|other| !(other.starts_with(&head) && other.ends_with(&tail)));
        is_own.then(|| format!("{head}…{tail}"))
    };
    let kept = room.saturating_sub(1).min(letters.len());
    [kept / 3, 0, kept]
        .into_iter()
        .find_map(|head| cut(kept, head))
        .unwrap_or(best)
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
            let (names, room): (Vec<_>, _) = (
                names.iter().map(String::as_str).collect(),
                random.usize(0..40),
            );
            let short: std::collections::HashSet<_> =
                names.iter().map(|it| shorten(it, room, &names)).collect();
            assert_eq!(short.len(), names.len(), "{names:?} {short:?}");
        }
    }
}
