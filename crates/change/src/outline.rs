//! Finds definitions, imports and comments in a syntax tree.

use tree_sitter::{Node, Parser};

use crate::language::Language;
use crate::{Definition, DefinitionKind, Line, tokens};

/// Definitions nested deeper than this belong to the one around them.
const DEEPEST_NAME: usize = 32;

/// Returns the definitions, and marks comments and imports in `lines`.
pub(crate) fn parse(language: &Language, text: &str, lines: &mut [Line]) -> Vec<Definition> {
    let mut parser = Parser::new();
    let Some(tree) = parser
        .set_language(&(language.grammar)())
        .ok()
        .and_then(|()| parser.parse(text, None))
    else {
        return Vec::new();
    };
    let mut definitions: Vec<Definition> = Vec::new();
    let mut cursor = tree.walk();
    let mut pending = vec![Visit {
        node: tree.root_node(),
        scope: None,
        first_row: 0,
        is_test: false,
    }];
    while let Some(visit) = pending.pop() {
        let Visit {
            node, mut scope, ..
        } = visit;
        if is_comment(node, language) {
            blank(node, lines);
            continue;
        }
        if language.imports.contains(&node.kind()) {
            lines
                .iter_mut()
                .take(last_row(node) + 1)
                .skip(visit.first_row)
                .for_each(|line| line.is_import = true);
        }
        if let Some(definition) = define(visit, scope.map(|at| &definitions[at]), language, text) {
            scope = Some(definitions.len());
            definitions.push(definition);
        }
        let is_wrapper = language.wrappers.contains(&node.kind());
        let first_child = pending.len();
        // The first and last row of the attributes and comments directly above, and whether they mark a test.
        let mut lead: Option<(usize, usize, bool)> = None;
        let mut previous_row = None;
        for child in node.named_children(&mut cursor) {
            let row = child.start_position().row;
            let (first_row, is_test) = lead
                .filter(|(_, last, _)| row <= last + 1)
                .map_or((row, false), |(first, _, is_test)| (first, is_test));
            let is_attribute = child.kind() == "attribute_item";
            let leads = (is_attribute || child.kind().ends_with("comment"))
                && (lead.is_some() || previous_row != Some(row));
            let marks_test = is_attribute
                && ["test]", "cfg(test)", "bench]"]
                    .iter()
                    .any(|mark| text[child.byte_range()].contains(mark));
            lead = leads.then(|| (first_row, last_row(child), is_test || marks_test));
            previous_row = Some(last_row(child));
            pending.push(Visit {
                node: child,
                scope,
                first_row: if is_wrapper {
                    visit.first_row
                } else {
                    first_row
                },
                is_test,
            });
        }
        pending[first_child..].reverse();
    }
    if language.extensions == ["c"] && tree.root_node().has_error() {
        crate::old_c::mend(lines, &mut definitions);
    }
    definitions
}

#[derive(Clone, Copy)]
struct Visit<'a> {
    node: Node<'a>,
    scope: Option<usize>,
    /// Where it starts, with the attributes and comments above it.
    first_row: usize,
    is_test: bool,
}

fn define(
    visit: Visit<'_>,
    scope: Option<&Definition>,
    language: &Language,
    text: &str,
) -> Option<Definition> {
    let node = visit.node;
    let mut kind = language.defines(node.kind())?;
    let value = node
        .child_by_field_name("value")
        .or(node.child_by_field_name("right"));
    if value.is_some_and(|value| language.function_values.contains(&value.kind())) {
        kind = DefinitionKind::Function;
    }
    let lines = visit.first_row as u32 + 1..=last_row(node) as u32 + 1;
    let is_local = scope.is_some_and(|scope| {
        matches!(scope.kind, DefinitionKind::Function | DefinitionKind::Value)
    });
    let is_mention =
        node.kind().ends_with("_specifier") && node.child_by_field_name("body").is_none();
    // `const f = function g() {}` is one function.
    let is_alias = scope.is_some_and(|scope| {
        scope.kind == kind
            && scope.lines.end() == lines.end()
            && node.kind() == "function_expression"
    });
    if (is_local && kind != DefinitionKind::Function)
        || is_mention
        || is_alias
        || scope.is_some_and(|scope| scope.segments.len() > DEEPEST_NAME)
    {
        return None;
    }
    let own = name_parts(node, text);
    if own.is_empty() {
        return None;
    }
    let receiver = node
        .child_by_field_name("receiver")
        .and_then(|list| list.named_child(0)?.child_by_field_name("type"));
    let mut segments = scope
        .map(|scope| scope.segments.clone())
        .unwrap_or_default();
    segments.extend(
        receiver.and_then(|receiver| outer_words(&text[receiver.byte_range()]).into_iter().next()),
    );
    segments.extend(own);
    let interface = node
        .child_by_field_name("trait")
        .map(|name| text[name.byte_range()].to_owned());
    Some(Definition {
        name: segments.join(language.separator),
        segments,
        kind,
        lines,
        interface: interface.or_else(|| scope?.interface.clone()),
        is_test: visit.is_test || scope.is_some_and(|scope| scope.is_test),
    })
}

/// `A` and `f` for `int *A<T>::f(int)`.
fn name_parts(node: Node<'_>, text: &str) -> Vec<String> {
    if node.kind() == "impl_item" {
        let words = node
            .child_by_field_name("type")
            .map(|name| outer_words(&text[name.byte_range()]));
        return words.unwrap_or_default().pop().into_iter().collect();
    }
    let mut name = ["name", "declarator", "left", "key", "property"]
        .iter()
        .find_map(|field| node.child_by_field_name(field));
    while let Some(outer) = name.filter(|name| name.kind().ends_with("declarator")) {
        name = outer
            .child_by_field_name("declarator")
            .or(outer.child_by_field_name("name"))
            .or(outer.named_child(0));
    }
    let Some(name) = name.filter(|name| !name.kind().ends_with("pattern")) else {
        return Vec::new();
    };
    let mut parts = outer_words(&text[name.byte_range()]);
    parts.retain(|part| {
        !matches!(part.as_str(), "prototype" | "this" | "exports" | "module")
            || name.kind().ends_with("identifier")
    });
    parts
}

/// The words of a name that stand outside its type arguments.
fn outer_words(name: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let mut words = Vec::new();
    for token in tokens::tokens(name) {
        match token {
            "<" => depth += 1,
            ">" => depth = depth.saturating_sub(1),
            _ if depth == 0 && tokens::is_word(token) => words.push(token.to_owned()),
            _ => {}
        }
    }
    words
}

fn is_comment(node: Node<'_>, language: &Language) -> bool {
    let is_docstring = || {
        node.kind() == "expression_statement"
            && node.named_child_count() == 1
            && node
                .named_child(0)
                .is_some_and(|only| only.kind() == "string")
    };
    node.kind().ends_with("comment") || (language.indentation_matters && is_docstring())
}

/// Some nodes take in the end of their last line.
fn last_row(node: Node<'_>) -> usize {
    let end = node.end_position();
    if end.column == 0 {
        end.row.saturating_sub(1).max(node.start_position().row)
    } else {
        end.row
    }
}

fn blank(comment: Node<'_>, lines: &mut [Line]) {
    let (start, end) = (comment.start_position(), comment.end_position());
    for (row, line) in lines
        .iter_mut()
        .enumerate()
        .take(end.row + 1)
        .skip(start.row)
    {
        let from = if row == start.row {
            start.column.min(line.code.len())
        } else {
            0
        };
        let to = if row == end.row {
            end.column.min(line.code.len())
        } else {
            line.code.len()
        };
        if line.code.get(from..to).is_some() {
            line.code.replace_range(from..to, &" ".repeat(to - from));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Source;

    #[track_caller]
    fn check(path: &str, text: &str, expected: &str) {
        let source = Source::parse(path, text);
        let found = source.definitions.iter().map(|it| {
            format!(
                "{:?} {} {}-{}",
                it.kind,
                it.name,
                it.lines.start(),
                it.lines.end()
            )
        });
        assert_eq!(found.collect::<Vec<_>>().join(", "), expected);
    }

    #[test]
    fn rust() {
        let text = "const N: u8 = 1;\nimpl<T> Sum for a::Cart<T> {\n  /// Adds.\n  #[inline]\n  fn add() {\n    const M: u8 = 2;\n  }\n}\n";
        check(
            "a.rs",
            text,
            "Value N 1-1, Container Cart 2-8, Function Cart::add 3-7",
        );
    }

    #[test]
    fn c_and_cpp() {
        check(
            "a.c",
            "#define N 4\nstatic char *find(struct t *x)\n{\n  int y;\n}\n",
            "Value N 1-1, Function find 2-5",
        );
        let text = "namespace n {\ntemplate <class T>\nT &A<T>::get() const {\n}\nclass B {\n  void put() {}\n};\n}\n";
        check(
            "a.cpp",
            text,
            "Container n 1-8, Function n::A::get 2-4, Type n::B 5-7, Function n::B::put 6-6",
        );
    }

    #[test]
    fn go_and_java() {
        check(
            "a.go",
            "package a\nconst n = 4\nfunc (c *Cart[T]) Add() {\n}\n",
            "Value n 2-2, Function Cart.Add 3-4",
        );
        let text = "class A {\n  static int N = 4;\n  A() {}\n  @Override\n  void run() {}\n}\n";
        check(
            "A.java",
            text,
            "Type A 1-6, Value A.N 2-2, Function A.A 3-3, Function A.run 4-5",
        );
    }

    #[test]
    fn python() {
        let text = "N = 4\nclass A:\n    @cache\n    def get(self):\n        x = 1\n        def inner(): pass\n";
        check(
            "a.py",
            text,
            "Value N 1-1, Type A 2-6, Function A.get 3-6, Function A.get.inner 6-6",
        );
    }

    #[test]
    fn javascript_and_typescript() {
        let text = "var f = function g() {\n  var x = 1;\n};\nA.prototype.run = () => {};\nmodule.exports = {\n  h: function () {},\n};\n";
        check(
            "a.js",
            text,
            "Function f 1-3, Function A.run 4-4, Function h 6-6",
        );
        check(
            "a.ts",
            "type K = string;\nexport class A {\n  get(k: K): number { return 1; }\n}\n",
            "Type K 1-1, Type A 2-4, Function A.get 3-3",
        );
    }

    #[test]
    fn comments_are_not_code() {
        let source = Source::parse(
            "a.py",
            "def f():\n    \"\"\"Says\n    é.\"\"\"\n    return '#'  # why\n",
        );
        let code: Vec<_> = source.lines.iter().map(|line| line.code.trim()).collect();
        assert_eq!(code, ["def f():", "", "", "return '#'"]);
    }
}
