//! Finds the C functions that macros or K&R parameter lists hide from the grammar, by the
//! convention that their braces stand in the first column.

use crate::tokens::{is_word, tokens};
use crate::{Definition, DefinitionKind, Line};

/// The most lines between a function's name and its brace.
const LONGEST_HEAD: usize = 24;

/// Replaces whatever the grammar made of such a function.
pub(crate) fn mend(lines: &[Line], definitions: &mut Vec<Definition>) {
    let mut missed = Vec::new();
    let mut opened = None;
    for (at, line) in lines.iter().enumerate() {
        match line.code.trim_end() {
            "{" => opened = head(&lines[at.saturating_sub(LONGEST_HEAD)..at]),
            "}" => missed.extend(opened.take().map(|(name, first)| Definition {
                name: name.to_owned(),
                segments: vec![name.to_owned()],
                kind: DefinitionKind::Function,
                lines: first..=line.number,
                interface: None,
                is_test: false,
            })),
            _ => {}
        }
    }
    let is_function = |it: &&Definition| it.kind == DefinitionKind::Function;
    let parsed: Vec<_> = definitions
        .iter()
        .filter(is_function)
        .map(|it| (*it.lines.end(), it.short_name().to_owned()))
        .collect();
    missed.retain(|it| {
        !parsed
            .iter()
            .any(|(end, name)| end == it.lines.end() && *name == it.name)
    });
    let overlaps = |one: &Definition, other: &Definition| {
        one.lines.start() <= other.lines.end() && other.lines.start() <= one.lines.end()
    };
    definitions.retain(|it| !missed.iter().any(|function| overlaps(it, function)));
    definitions.extend(missed);
    definitions.sort_by_key(|it| *it.lines.start());
}

/// The name and the number of the last line that starts in the first column, if it has parameters.
fn head(above: &[Line]) -> Option<(&str, u32)> {
    let line = above.iter().rfind(|line| {
        line.code
            .starts_with(|first: char| first.is_alphabetic() || "_}".contains(first))
    })?;
    let words: Vec<_> = tokens(&line.code).collect();
    let is_called =
        |pair: &&[&str]| is_word(pair[0]) && pair[1] == "(" && !pair[0].starts_with("__");
    let name = words.windows(2).find(is_called)?[0];
    (!words.contains(&"=") && name.contains(char::is_lowercase)).then_some((name, line.number))
}

#[cfg(test)]
mod tests {
    use crate::Source;

    #[test]
    fn macros_and_old_parameter_lists_hide_no_function() {
        let text = "#define N 4\nlocal unsigned long EXPORT sum(buf, len)\n    const char FAR *buf;\n    size len;\n{\n    int total;\n}\nint plain(void)\n{\n}\n";
        let source = Source::parse("a.c", text);
        let found: Vec<_> = source
            .definitions
            .iter()
            .map(|it| format!("{} {:?}", it.name, it.lines))
            .collect();
        assert_eq!(found, ["N 1..=1", "sum 2..=7", "plain 8..=10"]);
    }
}
