//! Text formats pack a frame's function, file and line into one label. This unpacks it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::{CallTree, Frame, Module, names};

/// Each pattern names its parts `name`, `file`, `line`, `start` and `module`.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        // V8's perf map: `JS:*parse /app/a.js:12:3`
        concat!(
            r"^(?:JS|LazyCompile|Function|InterpretedFunction|Script|Eval):[*~^+]?'?",
            r"(?<name>.*?) ?(?<file>\S+?):(?<start>\d+)(?::\d+)?$"
        ),
        // CPython's perf trampolines: `py::parse:/app/a.py`
        r"^py::(?<name>[^:]+):(?<file>.+)$",
        // perf's gecko script and Gecko itself: `parse (in libxul.so) + 12`
        r"^(?<name>.+) \(in (?<module>[^()]*)\)(?: \+ \d+| \((?<file>.+):(?<line>\d+)\))?$",
        // Gecko's scripts: `parse (https://host/a.js:12:3)[7]`
        r"^(?<name>.*?) ?\((?<file>[^()]+?):(?<start>\d+):\d+\)(?:\[\d+\])?$",
        // py-spy: `parse (app/a.py:12)` and `parse (app/a.py)`
        r"^(?<name>.+?) \((?<file>.+):(?<line>\d+)\)$",
        r"^(?<name>\S+) \((?<file>[^()]+\.(?:py|pyx|rb|js))\)$",
        // rbspy and pyroscope: `parse - app/a.rb:12`
        r"^(?<name>.+) - (?<file>\S+):(?<line>\d+)$",
        // DTrace: libc.so.1`memcpy+0x1f
        r"^(?<module>[^`\s]+)`(?<name>[^`']+?)(?:\+0x[0-9a-f]+)?$",
        // async-profiler with lines: `com/acme/A.parse:12`
        r"^(?<name>[\w/$]+\.[\w.$<>]+):(?<line>\d+)$",
    ]
    .iter()
    .map(|pattern| Regex::new(pattern).expect("a test uses every pattern"))
    .collect()
});

impl CallTree {
    /// Makes the frame that a label of a text format describes.
    pub fn parse_label(&mut self, label: &str) -> Frame {
        // Flame graph tools mark kernel, JIT and inlined frames with `_[k]`, `_[j]` and `_[i]`.
        let (label, mark) = match label.as_bytes() {
            [.., b'_', b'[', mark, b']'] if mark.is_ascii_alphanumeric() => {
                (&label[..label.len() - 4], *mark)
            }
            _ => (label, 0),
        };

        let could_hold_more = label.contains([' ', '`']) || label.replace("::", "").contains(':');
        let parts = could_hold_more
            .then(|| PATTERNS.iter().find_map(|pattern| pattern.captures(label)))
            .flatten();
        let part = |name| {
            parts
                .as_ref()
                .and_then(|parts| parts.name(name))
                .map(|found| found.as_str())
        };
        let number = |name| {
            part(name)
                .and_then(|digits| digits.parse().ok())
                .filter(|line| *line > 0)
        };

        let name = match part("name").unwrap_or(label) {
            "" => names::ANONYMOUS,
            name => name,
        };
        Frame {
            function: (name != names::UNKNOWN).then(|| self.add_text(name)),
            file: part("file").map(|file| self.add_text(&url_to_path(file))),
            line: number("line"),
            start_line: number("start"),
            inlined: mark == b'i',
            module: part("module").map(|path| self.add_module(Module::at_path(path))),
            address: None,
        }
    }
}

/// Returns the path of a `file:` URL. Anything else stays as it is.
pub(crate) fn url_to_path(url: &str) -> Cow<'_, str> {
    let Some(path) = url.strip_prefix("file://") else {
        return Cow::Borrowed(url);
    };
    let has_drive = matches!(path.as_bytes(), [b'/', _, b':', ..]);
    percent_encoding::percent_decode_str(&path[usize::from(has_drive)..]).decode_utf8_lossy()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(label: &str) -> String {
        let mut tree = CallTree::default();
        let frame = tree.parse_label(label);
        let text = |id: Option<_>| id.map_or("", |id| tree.text(id));
        let module = frame.module.map_or("", |id| tree.module(id).name());
        let (line, start) = (frame.line.unwrap_or(0), frame.start_line.unwrap_or(0));
        format!(
            "{}|{}|{line}|{start}|{module}",
            text(frame.function),
            text(frame.file)
        )
    }

    #[test]
    fn labels_are_unpacked() {
        for (label, expected) in [
            ("JS:*parse /app/a.js:12:3", "parse|/app/a.js|0|12|"),
            ("JS:~ /app/a.js:1:1", "(anonymous)|/app/a.js|0|1|"),
            (
                "JS:~go file:///C:/my%20app/a.js:1:1",
                "go|C:/my app/a.js|0|1|",
            ),
            ("py::Cart.add:/app/a.py", "Cart.add|/app/a.py|0|0|"),
            ("read (in libc.so.6)", "read||0|0|libc.so.6"),
            (
                "go (https://h:80/a.js:12:3)[7]",
                "go|https://h:80/a.js|0|12|",
            ),
            ("parse (my app/a.py:12)", "parse|my app/a.py|12|0|"),
            (
                "parse (C:\\Apps (x86)\\a.py:7)",
                "parse|C:\\Apps (x86)\\a.py|7|0|",
            ),
            ("parse (a.py)", "parse|a.py|0|0|"),
            ("block in run - lib/a.rb:9", "block in run|lib/a.rb|9|0|"),
            ("libc.so.1`memcpy+0x1f", "memcpy||0|0|libc.so.1"),
            ("com/acme/A.parse:12_[j]", "com/acme/A.parse||12|0|"),
            ("sys_read_[k]", "sys_read||0|0|"),
            ("add(int, int) const", "add(int, int) const||0|0|"),
        ] {
            assert_eq!(parts(label), expected);
        }
    }
}
