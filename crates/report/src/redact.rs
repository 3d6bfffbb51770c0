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

/// What stands in for a text that is left out.
const GONE: &str = "(redacted)";
/// The warning that a redacted report carries.
const NOTE: &str = "redacted: source text, paths and commands are left out";
/// The fields that hold a path, which gets an alias.
const PATHS: [&str; 5] = ["file", "path", "repo", "kept_in", "folder"];
/// The fields that hold source, a command, or a message that can quote either.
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
/// The lists and maps that are emptied, because their very shape shows source or paths.
const DROPPED: [&str; 4] = ["quote", "excerpts", "builds", "files_never_ran"];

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
    pattern(concat!(
        // It starts as a path or a URL does, or has a Windows separator,
        r"(?i)(?:^|[:@])(?:\.{0,2}|~)/[\w.]|://|\w\\\w",
        // or it has the extension of a source file or a binary.
        r"|\.(?:rs|c|cc|cpp|cxx|h|hh|hpp|go|java|kt|scala|py|pyx|rb|php|[cm]?js|jsx|tsx?",
        r"|cs|swift|lua|so|dll|dylib|exe)(?:$|[:.]\d|:\w)",
    ))
});

/// Returns the report with each path replaced by `file-1`, `file-2` and so on, and with no line of
/// source.
pub fn redact<T: Serialize + DeserializeOwned>(report: &T) -> Result<T, serde_json::Error> {
    let mut value = serde_json::to_value(report)?;
    let mut aliases = Aliases::default();
    aliases.remove_fields(&mut value);
    aliases.scrub_all(&mut value);

    if let Some(Value::Array(warnings)) = value.get_mut("warnings") {
        *warnings = vec![note_in_place_of(warnings).into()];
    }
    serde_json::from_value(value)
}

/// Makes the one warning that a redacted report has. The others can quote anything, so only their
/// number stays. The note of an earlier redaction is not counted.
fn note_in_place_of(warnings: &[Value]) -> String {
    let texts = warnings.iter().filter_map(Value::as_str);
    match texts.filter(|text| !text.starts_with(NOTE)).count() {
        0 => NOTE.to_owned(),
        others => format!("{NOTE}, and so are {others} warning(s)"),
    }
}

/// The aliases that paths have been given, so that a path has the same one throughout a report.
#[derive(Default)]
struct Aliases {
    /// A path's last part has the alias of the first path that ends in it.
    known: HashMap<String, String>,
    /// The known paths that are more than one word, which a search by words would miss.
    spaced: Vec<String>,
    count: usize,
}

impl Aliases {
    /// Returns a path's alias, and gives it the next one if it has none.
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
                if is_spaced {
                    self.spaced.push(spelling.to_owned());
                }
            }
        }
        self.known[path].clone()
    }

    /// Empties or replaces the fields whose names say that they hold paths, source or commands.
    fn remove_fields(&mut self, value: &mut Value) {
        let Value::Object(fields) = value else {
            for item in value.as_array_mut().into_iter().flatten() {
                self.remove_fields(item);
            }
            return;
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
                    each_string(field, &mut |text| *text = GONE.to_owned())
                }
                ("profiles", field) => each_string(field, &mut |path| *path = self.of(path)),
                (_, field) => self.remove_fields(field),
            }
        }
    }

    /// Replaces the paths inside every string, and inside the keys that are the user's text.
    fn scrub_all(&mut self, value: &mut Value) {
        // The longest go first, so that no path is replaced inside a longer one.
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

    /// Replaces the paths inside one text: those that are known, and words that look like one.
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
        let text = WORD.replace_all(&text, |found: &Captures<'_>| self.scrub_word(found));
        text.into_owned()
    }

    /// Replaces the word in a match of [`WORD`] if it is a path, and keeps what follows it.
    fn scrub_word(&mut self, found: &Captures<'_>) -> String {
        let word = &found[1];
        let rest = &found[0][word.len()..];

        // A file called `main` is not meant by every `main`.
        let is_marked = word.contains(['.', '/']) || found[2].len() > 1 || rest.ends_with(']');
        let is_path = (is_marked && self.known.contains_key(word)) || PATH.is_match(word);
        if is_path && word != PER_SECOND {
            self.of(word) + rest
        } else {
            found[0].to_owned()
        }
    }
}

/// Visits every string in a value, at any depth. Keys are not visited.
fn each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => {
            for item in items {
                each_string(item, visit);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                each_string(field, visit);
            }
        }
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
        for path in ["src/my app/x y.txt", "Makefile", "main"] {
            aliases.of(path);
        }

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
