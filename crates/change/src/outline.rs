//! Finds definitions, imports and comments in a syntax tree.

use tree_sitter::{Node, Parser, Tree, TreeCursor};

use crate::language::Language;
use crate::{Definition, DefinitionKind, Line, tokens};

/// Definitions nested deeper than this belong to the one around them, which keeps names short.
const DEEPEST_NAME: usize = 32;
/// A Rust attribute that contains one of these marks code that is built only for tests.
const TEST_ATTRIBUTES: [&str; 3] = ["test]", "cfg(test)", "bench]"];

/// A syntax node that is yet to be looked at, with what is known from around it.
#[derive(Clone, Copy)]
struct Visit<'a> {
    node: Node<'a>,
    /// The grammar's name for the node. It is kept, because looking it up is slow.
    kind: &'a str,
    /// The position of the innermost definition around the node.
    scope: Option<usize>,
    /// The row in which the node starts, with the attributes and comments above it.
    first_row: usize,
    /// Whether one of those attributes marks it as a test.
    is_test: bool,
}

/// Attributes and comments in adjacent rows, which belong to the node directly below them.
#[derive(Clone, Copy)]
struct Preamble {
    first_row: usize,
    last_row: usize,
    marks_test: bool,
}

/// Returns the definitions in a file's text, each before those that it contains. It also blanks
/// the comments in `lines`, and marks the imports.
pub(crate) fn parse(language: &Language, text: &str, lines: &mut [Line]) -> Vec<Definition> {
    let Some(tree) = syntax_tree(language, text) else {
        return Vec::new();
    };

    let mut definitions: Vec<Definition> = Vec::new();
    let mut cursor = tree.walk();
    // Generated code can nest deeply enough to overflow the stack of a recursive walk.
    let mut pending = vec![Visit {
        node: tree.root_node(),
        kind: tree.root_node().kind(),
        scope: None,
        first_row: 0,
        is_test: false,
    }];
    while let Some(mut visit) = pending.pop() {
        if is_comment(visit, language) {
            blank(visit.node, lines);
            continue;
        }
        if language.imports.contains(&visit.kind) {
            mark_import(visit, lines);
        }

        let scope = visit.scope.map(|position| &definitions[position]);
        if let Some(definition) = define(visit, scope, language, text) {
            visit.scope = Some(definitions.len());
            definitions.push(definition);
        }
        if visit.node.named_child_count() > 0 {
            let children = children(visit, &mut cursor, language, text);
            pending.extend(children.into_iter().rev());
        }
    }

    if language.extensions == ["c"] && tree.root_node().has_error() {
        crate::old_c::mend(lines, &mut definitions);
    }
    definitions
}

/// Parses a text with a language's grammar. A syntax error does not make that fail.
fn syntax_tree(language: &Language, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&(language.grammar)()).ok()?;
    parser.parse(text, None)
}

/// Lists the children of a node, each with the attributes and comments directly above it. They are
/// in the parent's `scope`.
fn children<'a>(
    parent: Visit<'a>,
    cursor: &mut TreeCursor<'a>,
    language: &Language,
    text: &str,
) -> Vec<Visit<'a>> {
    let is_wrapper = language.wrappers.contains(&parent.kind);
    let mut visits = Vec::new();
    let mut preamble: Option<Preamble> = None;
    let mut previous_row = None;

    for node in parent.node.named_children(cursor) {
        let (kind, row) = (node.kind(), node.start_position().row);
        let attached = preamble.filter(|preamble| row <= preamble.last_row + 1);
        let first_row = attached.map_or(row, |preamble| preamble.first_row);
        let is_test = attached.is_some_and(|preamble| preamble.marks_test);
        visits.push(Visit {
            node,
            kind,
            scope: parent.scope,
            first_row: if is_wrapper {
                parent.first_row
            } else {
                first_row
            },
            is_test,
        });

        // A comment at the end of a line of code is about that code, and starts no preamble.
        let is_attribute = kind == "attribute_item";
        let is_trailing = preamble.is_none() && previous_row == Some(row);
        let is_preamble = (is_attribute || kind.ends_with("comment")) && !is_trailing;
        preamble = is_preamble.then(|| Preamble {
            first_row,
            last_row: last_row(node),
            marks_test: is_test || (is_attribute && marks_test(&text[node.byte_range()])),
        });
        previous_row = Some(last_row(node));
    }
    visits
}

/// Returns whether a Rust attribute marks a test, a benchmark or a module of them.
fn marks_test(attribute: &str) -> bool {
    TEST_ATTRIBUTES.iter().any(|mark| attribute.contains(mark))
}

/// Marks the lines of an import, with the attributes and comments above it.
fn mark_import(import: Visit<'_>, lines: &mut [Line]) {
    for line in lines
        .iter_mut()
        .take(last_row(import.node) + 1)
        .skip(import.first_row)
    {
        line.is_import = true;
    }
}

/// Returns the definition that a node makes, if it makes one with a name. `scope` is the
/// definition around it, from which it inherits its qualifiers.
fn define(
    visit: Visit<'_>,
    scope: Option<&Definition>,
    language: &Language,
    text: &str,
) -> Option<Definition> {
    let node = visit.node;
    let kind = defined_kind(visit, language)?;
    if scope.is_some_and(|scope| belongs_to_scope(node, kind, scope)) {
        return None;
    }
    let own_segments = name_parts(node, text);
    if own_segments.is_empty() {
        return None;
    }

    let mut segments = scope
        .map(|scope| scope.segments.clone())
        .unwrap_or_default();
    segments.extend(receiver_type(node, text));
    segments.extend(own_segments);

    let interface = node
        .child_by_field_name("trait")
        .map(|name| text[name.byte_range()].to_owned());
    Some(Definition {
        name: segments.join(language.separator),
        segments,
        kind,
        lines: visit.first_row as u32 + 1..=last_row(node) as u32 + 1,
        interface: interface.or_else(|| scope?.interface.clone()),
        is_test: visit.is_test || scope.is_some_and(|scope| scope.is_test),
    })
}

/// Returns what a node defines, if anything. A variable whose value is a function is a function,
/// and C's `struct name` without a body only mentions a type.
fn defined_kind(visit: Visit<'_>, language: &Language) -> Option<DefinitionKind> {
    let node = visit.node;
    let kind = language.defines(visit.kind)?;
    if visit.kind.ends_with("_specifier") && node.child_by_field_name("body").is_none() {
        return None;
    }

    let value = node
        .child_by_field_name("value")
        .or(node.child_by_field_name("right"));
    let is_function = value.is_some_and(|value| language.function_values.contains(&value.kind()));
    Some(if is_function {
        DefinitionKind::Function
    } else {
        kind
    })
}

/// Returns whether a node that defines something of this kind counts as part of the definition
/// around it, as a local variable does.
fn belongs_to_scope(node: Node<'_>, kind: DefinitionKind, scope: &Definition) -> bool {
    let is_local = matches!(scope.kind, DefinitionKind::Function | DefinitionKind::Value)
        && kind != DefinitionKind::Function;
    // `const f = function g() {}` is one function.
    let is_alias = scope.kind == kind
        && *scope.lines.end() == last_row(node) as u32 + 1
        && node.kind() == "function_expression";
    is_local || is_alias || scope.segments.len() > DEEPEST_NAME
}

/// Returns the name of the type that a Go method belongs to: `Cart` for `func (c *Cart[T]) Add()`.
fn receiver_type(node: Node<'_>, text: &str) -> Option<String> {
    let receiver = node.child_by_field_name("receiver")?.named_child(0)?;
    let written = &text[receiver.child_by_field_name("type")?.byte_range()];
    outer_words(written).into_iter().next()
}

/// Returns the parts of the name that a node defines: `A` and `f` for `int *A<T>::f(int)`. There
/// are none if it has no name, or binds several in a pattern.
fn name_parts(node: Node<'_>, text: &str) -> Vec<String> {
    if node.kind() == "impl_item" {
        let words = node
            .child_by_field_name("type")
            .map(|name| outer_words(&text[name.byte_range()]));
        return words.unwrap_or_default().pop().into_iter().collect();
    }

    // C wraps a name in a declarator for each `*`, `[]` and parameter list.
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

    // In JavaScript, `A.prototype.run` is the method `A.run`.
    let mut parts = outer_words(&text[name.byte_range()]);
    parts.retain(|part| {
        !matches!(part.as_str(), "prototype" | "this" | "exports" | "module")
            || name.kind().ends_with("identifier")
    });
    parts
}

/// Returns the words of a name that stand outside its type arguments.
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

/// Returns whether a node is a comment. In Python, a string that stands alone is one too.
fn is_comment(Visit { node, kind, .. }: Visit<'_>, language: &Language) -> bool {
    let is_docstring = || {
        kind == "expression_statement"
            && node.named_child_count() == 1
            && node
                .named_child(0)
                .is_some_and(|only| only.kind() == "string")
    };
    kind.ends_with("comment") || (language.indentation_matters && is_docstring())
}

/// Returns the last row in which a node has text. Some nodes include the line break that ends them,
/// and so seem to reach into the next row.
fn last_row(node: Node<'_>) -> usize {
    let end = node.end_position();
    if end.column == 0 {
        end.row.saturating_sub(1).max(node.start_position().row)
    } else {
        end.row
    }
}

/// Overwrites a comment with spaces in the code of its lines, so that columns stay as they are.
fn blank(comment: Node<'_>, lines: &mut [Line]) {
    let start = comment.start_position();
    let end = comment.end_position();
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
        let found = source.definitions.iter().map(|found| {
            let (first, last) = found.lines.clone().into_inner();
            format!("{:?} {} {first}-{last}", found.kind, found.name)
        });
        assert_eq!(found.collect::<Vec<_>>().join(", "), expected);
    }

    #[test]
    fn rust() {
        let text = "const N: u8 = 1;\nimpl<T> Sum for a::Cart<T> {\n  /// Adds.\n  \
                    #[inline]\n  fn add() {\n    const M: u8 = 2;\n  }\n}\n";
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
        let text = "namespace n {\ntemplate <class T>\nT &A<T>::get() const {\n}\n\
                    class B {\n  void put() {}\n};\n}\n";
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
        let text = "N = 4\nclass A:\n    @cache\n    def get(self):\n        \
                    x = 1\n        def inner(): pass\n";
        check(
            "a.py",
            text,
            "Value N 1-1, Type A 2-6, Function A.get 3-6, Function A.get.inner 6-6",
        );
    }

    #[test]
    fn javascript_and_typescript() {
        let text = "var f = function g() {\n  var x = 1;\n};\nA.prototype.run = () => {};\n\
                    module.exports = {\n  h: function () {},\n};\n";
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
