//! Inserts a counter at the start of each function of a source file, and reads its counts back.

use std::fs;
use std::path::Path;

use hotdiff_change::tokens::{tokens, words};
use hotdiff_change::{Definition, DefinitionKind, Line, Source};
use hotdiff_engine::{FileCounts, FunctionCount};

use super::has_extension;

/// The file of counters has room for this many. It is sparse, so the unused ones cost nothing.
const MOST_COUNTERS: usize = 1 << 17;
/// The size of that file in bytes.
pub(super) const FILE_SIZE: usize = MOST_COUNTERS * size_of::<u64>();

/// How to write counters in one language.
pub(super) struct CompiledLanguage {
    /// The extensions of its files.
    pub extensions: &'static [&'static str],
    /// Whether a build may overlook that one of its files has changed, as makefiles do with
    /// headers. All of its files are then compiled again.
    pub needs_full_build: bool,
    /// A function gets no counter if one of these words is in its heading, be it as a part of a
    /// macro's name.
    pub uncountable: &'static [&'static str],
    /// Returns the statement, on one line, that adds one to the counter with this number.
    pub statement: fn(&Names<'_>, usize) -> String,
    /// Adds what those statements need to the text of a file.
    pub add_support: fn(&Names<'_>, &str) -> Option<String>,
}

/// What the inserted code of one source file refers to.
pub(super) struct Names<'a> {
    /// The path of the file of counters, as a string literal.
    pub counters: &'a str,
    /// A number that no other source file has, which keeps their declarations apart.
    pub unique: usize,
}

/// A source file with counters in it.
pub(super) struct Instrumented {
    pub path: String,
    /// Its text with the counters.
    pub text: String,
    /// Its text without them.
    pub original: String,
    /// Each function, with the number of its counter if it has one.
    functions: Vec<(FunctionCount, Option<usize>)>,
}

impl CompiledLanguage {
    /// Tells whether a token is an uncountable word, or a macro for one such as `MY_CONSTEXPR14`.
    fn rules_out(&self, token: &str) -> bool {
        let token = token.to_ascii_lowercase();
        let mut parts = token.split(|letter: char| !letter.is_ascii_alphabetic());
        parts.any(|part| self.uncountable.contains(&part))
    }
}

impl Instrumented {
    /// Tells whether any of its counters is above zero, which shows that the text with the counters
    /// was really compiled and run.
    pub fn is_counted(&self, counters: &[u64]) -> bool {
        let mut own = self.functions.iter().filter_map(|(_, counter)| *counter);
        own.any(|counter| counters[counter] > 0)
    }

    /// Returns its path, and lists the functions that ran or have no counter, given the counters
    /// after the build and after the run. A function that is not listed counts as never having run,
    /// which is not known of one without a counter. What ran in the build, as a code generator
    /// does, has run too, but only the calls of the run are counted.
    pub fn counts(self, in_build: &[u64], in_all: &[u64]) -> (String, FileCounts) {
        let functions = self
            .functions
            .into_iter()
            .filter_map(|(function, counter)| {
                let Some(counter) = counter else {
                    return Some(function);
                };
                let calls = Some(in_all[counter].saturating_sub(in_build[counter]));
                (in_all[counter] > 0).then_some(FunctionCount { calls, ..function })
            });
        (self.path, FileCounts::Compiled(functions.collect()))
    }
}

/// Inserts counters into the text of each `changed` file below `top` that is in one of the
/// languages. Nothing is written yet, and `counters` is the file that the code will count in. A
/// file that cannot be read is left out, and so is a link, which could lead out of the checkout. It
/// returns `None` if the functions need more than [`MOST_COUNTERS`].
pub(super) fn instrument_all(
    changed: &[String],
    top: &Path,
    counters: &Path,
    languages: &[CompiledLanguage],
) -> Option<Vec<Instrumented>> {
    // A JSON string serves as a string literal in each of these languages.
    let counters = serde_json::to_string(counters).ok()?;
    let mut files = Vec::new();
    let mut next_counter = 0;

    for (unique, path) in changed.iter().enumerate() {
        let names = Names {
            counters: &counters,
            unique,
        };
        let file = top.join(path);
        if let Some(language) = languages
            .iter()
            .find(|one| has_extension(path, one.extensions))
            && file.canonicalize().is_ok_and(|real| real == file)
            && let Ok(text) = fs::read_to_string(&file)
        {
            files.extend(instrument(path, &text, language, &names, &mut next_counter));
        }
    }
    (next_counter <= MOST_COUNTERS).then_some(files)
}

/// Inserts a counter into each function of a file that can have one, numbered from `next_counter`,
/// which it advances. The other functions are listed without a counter. A file that gets none keeps
/// its text. It returns `None` if the language cannot add the code that counters need.
fn instrument(
    path: &str,
    text: &str,
    language: &CompiledLanguage,
    names: &Names<'_>,
    next_counter: &mut usize,
) -> Option<Instrumented> {
    let source = Source::parse(path, text);
    let mut functions = Vec::new();
    let mut insertions = Vec::new();
    for definition in &source.definitions {
        if definition.kind != DefinitionKind::Function {
            continue;
        }
        let body = start_of_body(&source, definition, language);
        let function = FunctionCount {
            line: body.map_or(*definition.lines.start(), |(line, _)| line),
            name: definition.short_name().to_owned(),
            calls: None,
        };
        functions.push((function, body.map(|_| *next_counter)));
        if let Some(place) = body {
            insertions.push((place, (language.statement)(names, *next_counter)));
            *next_counter += 1;
        }
    }

    // From the last to the first, so that no insertion moves the place of another.
    insertions.sort();
    let mut lines: Vec<_> = source.lines.iter().map(|line| line.text.clone()).collect();
    for ((line, column), statement) in insertions.iter().rev() {
        lines[*line as usize - 1].insert_str(*column, statement);
    }
    let original = text.to_owned();
    let text = match insertions.len() {
        0 => text.to_owned(),
        _ => (language.add_support)(names, &(lines.join("\n") + "\n"))?,
    };
    Some(Instrumented {
        path: path.to_owned(),
        text,
        original,
        functions,
    })
}

/// Finds the line and the column just after the brace that opens a function's body. It returns
/// `None` for a function that is not safe to count.
fn start_of_body(
    source: &Source,
    function: &Definition,
    language: &CompiledLanguage,
) -> Option<(u32, usize)> {
    // A constructor must start with its call of another, and in C++ it matters even if uncalled. It
    // is known by having its type's name, which means nothing special in Go or Rust.
    if matches!(&function.segments[..], [.., owner, name] if owner == name)
        && !has_extension(&source.path, &["go", "rs"])
    {
        return None;
    }
    let lines = source.lines_in(function.lines.clone());
    if may_have_two_headings(lines.iter().map(|line| line.code.as_str())) {
        return None;
    }
    // Another function on the same line would be taken for this one.
    let first = lines.iter().find(|line| line.has_code())?;
    let mut neighbours = source.definitions.iter().filter(|other| *other != function);
    if neighbours.any(|other| [other.lines.start(), other.lines.end()].contains(&&first.number)) {
        return None;
    }

    opening_brace(lines, language)
}

/// Finds the line and the column just after the first brace outside all brackets. It returns `None`
/// if the heading before that is uncountable, or has no parameters and so is not a function's, or
/// if the brackets do not match.
fn opening_brace(lines: &[Line], language: &CompiledLanguage) -> Option<(u32, usize)> {
    let mut has_parameters = false;
    let mut depth = 0_usize;
    let mut previous = "";
    for line in lines {
        for token in tokens(&line.code) {
            match token {
                // Go's `interface{}` and `struct{}` are types.
                "{" if depth == 0 && !["interface", "struct"].contains(&previous) => {
                    // The token is a slice of the line, so their addresses give its offset.
                    let column = token.as_ptr().addr() - line.code.as_ptr().addr() + 1;
                    return has_parameters.then_some((line.number, column));
                }
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.checked_sub(1)?,
                _ if depth == 0 && language.rules_out(token) => return None,
                _ => {}
            }
            has_parameters |= token == "(";
            previous = token;
        }
    }
    None
}

/// Tells whether a function's first conditional directive ends a branch that began above it. The
/// counter could then land in a branch that is not compiled, while the rest of the body is.
fn may_have_two_headings<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let directives = lines.filter_map(|line| words(line.trim_start().strip_prefix('#')?).next());
    // These are `if`, `ifdef`, `ifndef`, `elif`, `endif` and `else`. Only the first three open one.
    let mut conditionals = directives.filter(|word| word.contains("if") || *word == "else");
    conditionals
        .next()
        .is_some_and(|word| !word.starts_with("if"))
}

#[cfg(test)]
mod tests {
    use super::super::COMPILED_LANGUAGES;
    use super::*;

    /// Checks that counters go where the text has `¶`, and nowhere else.
    #[track_caller]
    fn check(path: &str, marked: &str) {
        let mut languages = COMPILED_LANGUAGES.into_iter();
        let language = CompiledLanguage {
            statement: |_, _| "¶".to_owned(),
            add_support: |_, text| Some(text.to_owned()),
            ..languages
                .find(|one| has_extension(path, one.extensions))
                .unwrap()
        };
        let names = Names {
            counters: "",
            unique: 0,
        };

        let file = instrument(path, &marked.replace('¶', ""), &language, &names, &mut 0);
        assert_eq!(file.unwrap().text, marked);
    }

    #[test]
    fn braces_in_a_heading_do_not_open_the_body() {
        check(
            "a.go",
            "package a\nfunc f(s struct{}) interface{} {¶\n\treturn s\n}\n",
        );
        check(
            "A.java",
            "class A {\n  @B({1})\n  int f() /* é{ */ {¶ return 1; }\n}\n",
        );
        check(
            "a.c",
            "int f(void)\n{¶\n#if A\n  g();\n#else\n  h();\n#endif\n}\n",
        );
    }

    #[test]
    fn what_may_run_in_the_compiler_gets_no_counter() {
        check("a.rs", "const fn f() {}\nfn g(p: *const u8) {¶}\n");
        check(
            "a.cpp",
            "constexpr int f() { return 1; }\nint g() {¶ return 1; }\n",
        );
    }

    #[test]
    fn macros_do_not_make_functions_countable() {
        check("a.cpp", "MY_CONSTEXPR14 int f() { return 1; }\n");
        check("a.cpp", "namespace a VISIBLE(default)\n{\nint x;\n}\n");
        check("a.cpp", "class EXPORT A\n{\nint x;\n};\n");
    }

    #[test]
    fn constructors_and_functions_on_a_shared_line_get_no_counter() {
        check(
            "A.java",
            "class A {\n  A() { super(); }\n  void f() {} void g() {}\n}\n",
        );
    }

    #[test]
    fn a_heading_in_a_conditional_branch_is_noticed() {
        assert!(may_have_two_headings(
            ["int f(int a) {", "#else", "int f() {"].into_iter()
        ));
    }

    #[test]
    fn a_function_without_a_counter_or_called_by_the_build_may_have_run() {
        let function = |line| FunctionCount {
            line,
            name: String::new(),
            calls: None,
        };
        let file = Instrumented {
            path: String::new(),
            text: String::new(),
            original: String::new(),
            functions: [None, Some(0), Some(1), Some(2)]
                .map(|counter| (function(1), counter))
                .into(),
        };

        let (_, FileCounts::Compiled(ran)) = file.counts(&[0, 4, 1], &[0, 4, 8]) else {
            panic!("the file is not compiled");
        };
        let calls: Vec<_> = ran.iter().map(|function| function.calls).collect();
        assert_eq!(calls, [None, Some(0), Some(7)]);
    }
}
