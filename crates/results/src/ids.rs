//! Takes the ids out of the names of requests, so that those of one endpoint are counted together.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;

static QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?\S+"));
/// A step of a path. One that follows two slashes is a host.
static STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"(/+)([\w-]+)"));
static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:[0-9]+|[0-9a-f][0-9a-f-]{15,})$"));
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b[0-9a-f][0-9a-f-]{15,}\b|[0-9]+"));

/// `/orders/17?full=1` as `/orders/{id}`.
pub(crate) fn without_ids(name: &str) -> String {
    let step = |found: &regex::Captures<'_>| match &found[1] == "/" && ID.is_match(&found[2]) {
        true => "/{id}".to_owned(),
        false => found[0].to_owned(),
    };
    STEP.replace_all(&QUERY.replace_all(name, ""), step)
        .into_owned()
}

/// `Open order 17` as `Open order {id}`. It does the same to `Step 2`, so it takes more evidence.
pub(crate) fn without_numbers(name: &str) -> String {
    NUMBER.replace_all(name, "{id}").into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_host_and_a_version_are_no_ids() {
        let name = super::without_ids("GET http://127.0.0.1:80/v2/orders/17/2fa?full=1");
        assert_eq!(name, "GET http://127.0.0.1:80/v2/orders/{id}/2fa");
    }
}
