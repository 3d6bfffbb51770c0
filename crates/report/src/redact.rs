//! Takes source text and paths out of a report. Function names and figures stay.
//!
//! It works on the JSON, so that every string is seen, also those of fields that are added later.

use std::collections::HashMap;
use std::sync::LazyLock;

use hotdiff_profile::base_name;
use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const GONE: &str = "(redacted)";
const PATHS: [&str; 5] = ["file", "path", "repo", "kept_in", "folder"];
/// Source, commands, and messages that can quote either.
const TEXTS: [&str; 16] = [
    "text",
    "verify",
    "recheck",
    "build",
    "command",
    "ready",
    "load",
    "copy",
    "author",
    "subject",
    "symbols",
    "source-map",
    "focus",
    "ignore",
    "query",
    "comment",
];
const DROPPED: [&str; 3] = ["quote", "excerpts", "builds"];

/// A word, and the line numbers after it.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"([^\s()\[\]{}<>`'",;=|]+?)((?::\d+)*(?:-\d+)?[.:]?)(?:$|[\s()\[\]{}<>`'",;=|])"#)
});
/// A label whose value has a slash, as in k6's `{name:api/users}` and Prometheus's `{uri="/a b"}`.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([{,] ?[\w.-]+(?:=|: ?)"?)([^,"{}]*/(?:[^,"{}]|\{\w*\})*)"#));
/// The unit of a rate looks like a path.
const PER_SECOND: &str = "/s";
/// Go's and Java's names have slashes and dots too, so a path must show more than those.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:^|[:@])(?:\.{0,2}|~)/[\w.]|://|\w\\\w|\.(?:rs|c|cc|cpp|cxx|h|hh|hpp|go|java|kt|scala|py|pyx|rb|php|[cm]?js|jsx|tsx?|cs|swift|lua|so|dll|dylib|exe)(?:$|[:.]\d|:\w)",
    )
});

/// The report with each path replaced by `file-1`, `file-2` and so on, and with no line of source.
pub fn redact<T: Serialize + DeserializeOwned>(report: &T) -> Result<T, serde_json::Error> {
    let mut value = serde_json::to_value(report)?;
    let mut aliases = Aliases::default();
    aliases.remove_fields(&mut value);
    aliases.scrub_all(&mut value);
    if let Some(Value::Array(warnings)) = value.get_mut("warnings") {
        let others = warnings
            .iter()
            .filter(|it| !it.as_str().is_some_and(|it| it.starts_with("redacted:")))
            .count();
        let note = "redacted: source text, paths and commands are left out";
        *warnings = vec![match others {
            0 => note.into(),
            _ => format!("{note}, and so are {others} warning(s)").into(),
        }];
    }
    serde_json::from_value(value)
}

#[derive(Default)]
struct Aliases {
    /// A path's last part has the alias of the first path that ends in it.
    known: HashMap<String, String>,
    /// Those that are more than one word.
    spaced: Vec<String>,
    count: usize,
}

impl Aliases {
    fn of(&mut self, path: &str) -> String {
        if !self.known.contains_key(path) {
            self.count += 1;
            for spelling in [path, base_name(path)] {
                self.known
                    .entry(spelling.to_owned())
                    .or_insert(format!("file-{}", self.count));
                let is_spaced = WORD
                    .captures(spelling)
                    .is_some_and(|word| word[1] != *spelling);
                self.spaced.extend(is_spaced.then(|| spelling.to_owned()));
            }
        }
        self.known[path].clone()
    }

    fn remove_fields(&mut self, value: &mut Value) {
        let Value::Object(fields) = value else {
            return value
                .as_array_mut()
                .into_iter()
                .flatten()
                .for_each(|it| self.remove_fields(it));
        };
        let is_module = fields.contains_key("symbolized");
        for (key, field) in fields {
            match (key.as_str(), field) {
                (key, Value::String(path))
                    if PATHS.contains(&key) || key == "module" || (is_module && key == "name") =>
                {
                    *path = self.of(path);
                }
                (key, Value::Array(items)) if DROPPED.contains(&key) => items.clear(),
                (key, Value::Object(items)) if DROPPED.contains(&key) => items.clear(),
                (key, field) if TEXTS.contains(&key) => {
                    each_string(field, &mut |it| *it = GONE.to_owned())
                }
                ("profiles", field) => each_string(field, &mut |path| *path = self.of(path)),
                (_, field) => self.remove_fields(field),
            }
        }
    }

    fn scrub_all(&mut self, value: &mut Value) {
        self.spaced
            .sort_by_key(|path| std::cmp::Reverse(path.len()));
        each_string(value, &mut |text| *text = self.scrub(text));
        // These maps are keyed by the user's text, such as a benchmark's command.
        for file in value
            .get_mut("files")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            for key in ["names", "services"] {
                if let Some(Value::Object(counts)) = file.get_mut(key) {
                    let given = std::mem::take(counts).into_iter();
                    counts.extend(given.map(|(name, count)| (self.scrub(&name), count)));
                }
            }
        }
    }

    fn scrub(&mut self, text: &str) -> String {
        // V8 names the code of a regular expression by its source.
        let text = text
            .split_once("RegExp: ")
            .map_or(text.to_owned(), |(head, _)| format!("{head}RegExp"));
        let text = self
            .spaced
            .iter()
            .fold(text, |text, path| text.replace(path, &self.known[path]));
        let text = LABEL.replace_all(&text, |found: &Captures<'_>| {
            format!("{}{}", &found[1], self.of(&found[2]))
        });
        let replace = |found: &Captures<'_>| {
            let (word, rest) = (&found[1], &found[0][found[1].len()..]);
            // A file called `main` is not meant by every `main`.
            let is_marked = word.contains(['.', '/']) || found[2].len() > 1 || rest.ends_with(']');
            let is_path = (is_marked && self.known.contains_key(word)) || PATH.is_match(word);
            if is_path && word != PER_SECOND {
                self.of(word) + rest
            } else {
                found[0].to_owned()
            }
        };
        WORD.replace_all(&text, replace).into_owned()
    }
}

fn each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, visit)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| each_string(field, visit)),
        _ => {}
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a test uses every pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_go_and_names_stay() {
        let mut aliases = Aliases::default();
        ["src/my app/x y.txt", "Makefile", "main"]
            .iter()
            .for_each(|path| _ = aliases.of(path));
        for (text, expected) in [
            (
                "suspect src/my app/x y.txt:3-4 in main.",
                "suspect file-1:3-4 in main.",
            ),
            ("suspect Makefile:7 (low)", "suspect file-2:7 (low)"),
            ("[main]", "[file-3]"),
            ("<module> tool.py", "<module> file-4"),
            (r"run (C:\work\a:1:2) /opt/b", "run (file-5:1:2) file-6"),
            ("load{path:/home/pay/x}", "load{path:file-7}"),
            (
                r#"hits{code="200",uri="users/{id}/pay slips"}"#,
                r#"hits{code="200",uri="file-8"}"#,
            ),
            (
                "GET route:/users|/teams at 5 /s",
                "GET file-9|file-10 at 5 /s",
            ),
            ("RegExp: ^secret$", "RegExp"),
            (
                "net/http.(*conn).serve com/acme/A.parse a::b",
                "net/http.(*conn).serve com/acme/A.parse a::b",
            ),
        ] {
            assert_eq!(aliases.scrub(text), expected);
        }
    }
}
