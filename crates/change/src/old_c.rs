//! Finds the C functions that macros or K&R parameter lists hide from the grammar, by the
//! convention that their braces stand in the first column.

use crate::tokens::{is_word, tokens};
use crate::{Definition, DefinitionKind, Line};

/// A function's name is sought this many lines above its brace. The limit was set by hand.
const LONGEST_HEAD: usize = 24;

/// Adds the functions that the grammar missed to `definitions`, and removes whatever the grammar
/// made of their lines.
pub(crate) fn mend(lines: &[Line], definitions: &mut Vec<Definition>) {
    let mut missed = functions_by_braces(lines);
    missed.retain(|function| {
        !definitions.iter().any(|parsed| {
            parsed.kind == DefinitionKind::Function
                && parsed.lines.end() == function.lines.end()
                && parsed.short_name() == function.name
        })
    });

    definitions.retain(|parsed| !missed.iter().any(|function| overlap(parsed, function)));
    definitions.extend(missed);
    definitions.sort_by_key(|definition| *definition.lines.start());
}

/// Finds the functions whose opening and closing braces each stand alone in the first column.
fn functions_by_braces(lines: &[Line]) -> Vec<Definition> {
    let mut functions = Vec::new();
    let mut open_function = None;
    for (index, line) in lines.iter().enumerate() {
        let code = line.code.trim_end();
        if code == "{" {
            open_function = head(&lines[index.saturating_sub(LONGEST_HEAD)..index]);
        } else if code == "}"
            && let Some((name, first_line)) = open_function.take()
        {
            let lines = first_line..=line.number;
            functions.push(Definition::plain(name, DefinitionKind::Function, lines));
        }
    }
    functions
}

/// Returns whether two definitions have a line in common.
fn overlap(one: &Definition, other: &Definition) -> bool {
    one.lines.start() <= other.lines.end() && other.lines.start() <= one.lines.end()
}

/// Returns the name and the first line of the function whose brace follows the lines `above`.
///
/// Its head is the last line that starts in the first column, since K&R parameters are indented.
/// That line must have a parameter list, and be neither an initializer nor a macro in capitals.
fn head(above: &[Line]) -> Option<(&str, u32)> {
    let line = above.iter().rfind(|line| {
        line.code
            .starts_with(|first: char| first.is_alphabetic() || "_}".contains(first))
    })?;

    // A name like `__attribute__` has parentheses too.
    let words: Vec<_> = tokens(&line.code).collect();
    let name = words
        .windows(2)
        .find(|pair| is_word(pair[0]) && pair[1] == "(" && !pair[0].starts_with("__"))?[0];
    (!words.contains(&"=") && name.contains(char::is_lowercase)).then_some((name, line.number))
}

#[cfg(test)]
mod tests {
    use crate::Source;

    #[test]
    fn macros_and_old_parameter_lists_hide_no_function() {
        let text = "#define N 4\n\
                    local unsigned long EXPORT sum(buf, len)\n    const char FAR *buf;\n    \
                    size len;\n{\n    int total;\n}\nint plain(void)\n{\n}\n";
        let source = Source::parse("a.c", text);
        let found: Vec<_> = source
            .definitions
            .iter()
            .map(|definition| format!("{} {:?}", definition.name, definition.lines))
            .collect();
        assert_eq!(found, ["N 1..=1", "sum 2..=7", "plain 8..=10"]);
    }
}
