//! Gives a function the same name in every build.
//!
//! Symbols carry things that change while the function does not: hashes, the mangling scheme,
//! the suffixes of compiler clones, lambda numbers, offsets, and the ids of threads and processes.
//! Type arguments and parameter lists go too,
//! because Rust's two schemes disagree on them and profilers drop them at will. So a generic
//! function's instances, and a function's overloads, count as one function.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::base_name;

/// The name of a frame of which nothing is known.
pub const UNKNOWN: &str = "[unknown]";
/// The name of a function that has none.
pub const ANONYMOUS: &str = "(anonymous)";

/// Names longer than this are left alone: the demanglers take quadratic time on them.
const LONGEST_TIDIED: usize = 16 << 10;

static REWRITES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        (r"( \[clone [^\]]*\])+$", ""),
        (r" ?\+ ?0x[0-9a-f]+(/0x[0-9a-f]+)?(\]?)$", "$2"),
        (r"::h[0-9a-f]{16}$", ""),
        (r"@@?[A-Z][A-Z_]*[\d._]*$", ""),
        (
            r"\{\{closure\}\}|\{closure(_env)?(:[^#}]*)?#\d+\}",
            "{closure}",
        ),
        (
            r"\{lambda\(.*?\)#\d+\}|'lambda\d*'|<lambda_[0-9a-f]+>|\$_\d+",
            "{lambda}",
        ),
        (
            r"\$\$Lambda(\$\d+)?([/.+_](0x)?[0-9a-f]*\d[0-9a-f]*\b)*",
            "$$$$Lambda",
        ),
        (r"(lambda\$[\w$]*?)(\$[0-9a-f]+)*\$\d+\b", "$1"),
        (r"\.(func|gowrap|deferwrap)\d+(\.\d+)*\b", ".$1"),
        (r"^L([\w/$]+);(::|\.)", "$1."),
        (
            r"(LambdaForm\$\w+)([/.+_](0x)?[0-9a-f]*\d[0-9a-f]*\b)+",
            "$1",
        ),
        (r"(\$Proxy|Generated\w+Accessor|jdk\.proxy)\d+\b", "$1"),
        (r"(CGLIB\$\$)[0-9a-f]+\b", "$1"),
        (r"^\[CPU-\d+\]$", "[CPU]"),
        (r#"^process \d+:".*"#, "process"),
        (r"\[abi:\w+\]", ""),
        (
            r"\(anonymous namespace\)|`anonymous namespace'",
            "{anonymous}",
        ),
    ]
    .map(|(pattern, with)| {
        (
            Regex::new(pattern).expect("a test uses every pattern"),
            with,
        )
    })
    .into()
});

/// A thread as py-spy and async-profiler put it into a stack: `thread (0x7F): name` and
/// `[name tid=7]`.
static THREAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^(?:thread \((?:0x)?[0-9a-fA-F]+\)(?:: (?<quoted>.*))?|\[(?<bracketed>.*?) ?tid=\d+\])$",
    )
    .expect("a test uses every pattern")
});
/// The numbers in `app-4100/4102` and `pool-2-thread-7`.
static THREAD_NUMBERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[-#](?:\d+|\?)(?:/\d+)?\b").expect("a test uses every pattern"));

/// The name that a symbol's function has in any build.
///
/// ```
/// use hotdiff_profile::names::canonical;
///
/// assert_eq!(canonical("_ZN3app4grow17h0123456789abcdefE.llvm.7"), "app::grow");
/// assert_eq!(canonical("_Z4calci.constprop.0"), "calc");
/// ```
pub fn canonical(symbol: &str) -> String {
    if symbol.len() > LONGEST_TIDIED {
        return symbol.to_owned();
    }
    if let Some(thread) = THREAD.captures(symbol) {
        let name = thread
            .name("quoted")
            .or(thread.name("bracketed"))
            .map_or("", |it| it.as_str());
        return format!("thread {}", without_numbers(name))
            .trim_end()
            .to_owned();
    }
    if symbol
        .strip_prefix("0x")
        .is_some_and(|rest| rest.bytes().all(|it| it.is_ascii_hexdigit()))
    {
        return UNKNOWN.to_owned();
    }

    let mut name = demangle(without_clone_suffixes(symbol.trim())).into_owned();
    if !name
        .chars()
        .all(|letter| letter.is_alphanumeric() || letter == '_')
    {
        for (pattern, with) in REWRITES.iter() {
            if let Cow::Owned(rewritten) = pattern.replace_all(&name, *with) {
                name = rewritten;
            }
        }
        name = without_signature(&without_go_type_arguments(&name));
    }
    if name.is_empty() {
        symbol.to_owned()
    } else {
        name
    }
}

/// The name for code in `module` that has no symbol.
pub fn unresolved(module: &str) -> String {
    // The files of generated code are named for their process.
    let is_generated = module.starts_with("perf-") || module.starts_with("jitted-");
    let module = if is_generated {
        without_thread_ids(module)
    } else {
        module.to_owned()
    };
    if module.starts_with('[') {
        module
    } else {
        format!("[{module}]")
    }
}

/// The outermost name of a stack, without the ids that it has if it is a thread's.
pub(crate) fn without_thread_ids(name: &str) -> String {
    THREAD_NUMBERS.replace_all(name, "").into_owned()
}

/// Which thread of a pool gets the work is a matter of chance.
fn without_numbers(thread: &str) -> String {
    without_thread_ids(thread)
        .trim_end_matches(|it: char| it.is_ascii_digit() || it == '_')
        .into()
}

/// Whether `name` stands for code that has no symbol.
pub fn is_unresolved(name: &str) -> bool {
    name.starts_with('[') && name.ends_with(']')
}

/// The identifiers that lead to a function, outermost first: `a`, `Cart`, `add` for
/// `<a::Cart as b::Sum>::add::{closure}`. A placeholder such as `<module>` has none.
pub fn segments(name: &str) -> Vec<&str> {
    if name.starts_with(['(', '[']) || (name.starts_with('<') && !name.contains(" as ")) {
        return Vec::new();
    }
    let (owner, rest) = match name
        .strip_prefix('<')
        .and_then(|name| name.split_once(" as "))
    {
        Some((owner, rest)) => (owner, rest.rsplit_once(">::").map_or("", |(_, rest)| rest)),
        None => ("", name.split([' ', '{']).next().unwrap_or(name)),
    };
    let rest = if name.contains("{anonymous}") {
        name
    } else {
        rest
    };
    let is_part = |letter: char| letter.is_alphanumeric() || "_{}".contains(letter);
    let is_generated = |word: &str| word.is_empty() || word.starts_with('{');
    [owner, rest]
        .into_iter()
        .flat_map(|part| part.split(move |letter| !is_part(letter)))
        .filter(|word| !is_generated(word))
        .collect()
}

/// Scripts have a `<module>` and anonymous functions in every file, so those take its name.
pub(crate) fn distinguish(name: String, file: Option<&str>) -> String {
    let is_placeholder = name == ANONYMOUS
        || name
            .strip_prefix('<')
            .and_then(|name| name.strip_suffix('>'))
            .is_some_and(|word| word.chars().all(char::is_alphabetic));
    match file {
        Some(file) if is_placeholder => format!("{name} {}", base_name(file)),
        _ => name,
    }
}

fn without_clone_suffixes(mut symbol: &str) -> &str {
    const NUMBERED: [&str; 10] = [
        "llvm",
        "constprop",
        "isra",
        "part",
        "cold",
        "lto_priv",
        "clone",
        "localalias",
        "specialized",
        "__uniq",
    ];
    let is_number =
        |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    loop {
        let Some((head, last)) = symbol.rsplit_once('.') else {
            return symbol;
        };
        symbol = match head.rsplit_once('.') {
            Some((stem, word)) if NUMBERED.contains(&word) && is_number(last) => stem,
            _ if matches!(last, "cold" | "localalias") => head,
            _ => return symbol,
        };
    }
}

fn demangle(symbol: &str) -> Cow<'_, str> {
    if symbol.starts_with("_R") || symbol.starts_with("__R") || symbol.contains("17h") {
        if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
            return format!("{rust:#}").into();
        }
    } else if symbol.contains("$LT$") || symbol.contains("$u7b$") {
        return unescape_rust(symbol).into();
    }
    let demangled = if symbol.starts_with("_Z") || symbol.starts_with("__Z") {
        let options = cpp_demangle::DemangleOptions::new()
            .no_params()
            .no_return_type();
        cpp_demangle::Symbol::new(symbol)
            .ok()
            .and_then(|parsed| parsed.demangle_with_options(&options).ok())
    } else if symbol.starts_with('?') && symbol.len() < 1024 {
        msvc_demangler::demangle(symbol, msvc_demangler::DemangleFlags::NAME_ONLY).ok()
    } else {
        // perf-map-agent writes `Ljava/io/File;::exists`.
        let java = symbol
            .strip_prefix('L')
            .and_then(|symbol| symbol.split_once(";::"));
        java.map(|(class, method)| format!("{}.{method}", class.replace('/', ".")))
    };
    demangled.map_or(symbol.into(), Cow::Owned)
}

/// A C++ demangler leaves Rust's escapes in place. Mangling its output again undoes that.
fn unescape_rust(symbol: &str) -> String {
    let parts: String = symbol
        .split("::")
        .map(|part| format!("{}{part}", part.len()))
        .collect();
    match rustc_demangle::try_demangle(&format!("_ZN{parts}E")) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => symbol.to_owned(),
    }
}

/// Go spells a generic function with the whole shape of its types, so a new field renames it.
/// Older versions write `[...]`, as this does.
fn without_go_type_arguments(name: &str) -> String {
    let is_go = |head: &str| {
        head.contains('.')
            && !head.contains([' ', ':', ';', '<'])
            && !head.ends_with('(')
            && (!head.contains('(') || head.contains(".("))
    };
    let Some((head, tail)) = name.split_once('[').filter(|(head, _)| is_go(head)) else {
        return name.to_owned();
    };
    match tail.rsplit_once(']') {
        Some((_, rest)) => format!("{head}[...]{rest}"),
        None => name.to_owned(),
    }
}

/// Drops type arguments, parameters and the return type, and spells Rust's `impl` blocks one way.
fn without_signature(name: &str) -> String {
    // Java's `Cart.<init>` and Python's `run.<locals>.step` hold no type arguments.
    let is_scripted = name.contains(".<") || (name.starts_with('<') && !name.contains("::"));
    if is_scripted || name.starts_with(['[', '(']) || name.starts_with("RegExp") {
        return name.to_owned();
    }
    let mut plain = String::new();
    let mut rest = name;
    while let Some(at) = rest.find(['<', '(']) {
        let (head, tail) = rest.split_at(at);
        plain.push_str(head);
        if plain.ends_with("operator") {
            let length = if tail.starts_with("()") {
                2
            } else {
                tail.find(|c| !"<=>".contains(c)).unwrap_or(tail.len())
            };
            plain.push_str(&tail[..length.max(1)]);
            rest = &tail[length.max(1)..];
            continue;
        }
        let Some((inside, after)) = bracketed(tail) else {
            return name.to_owned();
        };
        rest = after;
        if tail.starts_with('(') && plain.ends_with(['.', ' ']) {
            // Go's `pkg.(*Cart).Add`, or a remark in brackets.
            plain.push_str(&tail[..inside.len() + 2]);
        } else if tail.starts_with('(') {
            rest = [" const", " volatile", " &&", " &"]
                .iter()
                .fold(rest, |rest, word| rest.strip_prefix(word).unwrap_or(rest));
            // A JVM descriptor goes on with the return type.
            if !rest.starts_with([':', ' ']) {
                rest = "";
            }
        } else if plain.is_empty() || inside.starts_with("impl ") {
            plain = owner(inside);
        } else {
            plain.truncate(plain.trim_end_matches("::").trim_end().len());
        }
    }
    plain.push_str(rest);
    // Only a C++ signature has a return type in front.
    let had_signature =
        name.contains(['(', '<']) && !plain.starts_with('<') && !plain.contains(['(', '[']);
    let name_end = plain.find("operator").unwrap_or(plain.len());
    match plain[..name_end].rfind(' ') {
        Some(space) if had_signature && !name.starts_with('<') && !name.contains("<impl ") => {
            plain[space + 1..].to_owned()
        }
        _ => plain,
    }
}

/// `Type`, `Type as Trait`, `impl Type` or `impl Trait for Type`, without type arguments.
fn owner(text: &str) -> String {
    let mut plain = String::new();
    let mut depth = 0_usize;
    for letter in text.replace("->", "→").chars() {
        match letter {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            '→' if depth == 0 => plain.push_str("->"),
            _ if depth == 0 => plain.push(letter),
            _ => {}
        }
    }
    let plain = plain.strip_prefix("impl ").unwrap_or(&plain);
    match plain.split_once(" for ") {
        Some((interface, owner)) => format!("<{owner} as {interface}>"),
        None if plain.contains(" as ") => format!("<{plain}>"),
        None => plain.to_owned(),
    }
}

/// Splits `<inside>after` or `(inside)after` at the matching bracket.
fn bracketed(text: &str) -> Option<(&str, &str)> {
    let (open, close) = if text.starts_with('<') {
        (b'<', b'>')
    } else {
        (b'(', b')')
    };
    let bytes = text.as_bytes();
    let mut depth = 0;
    for (at, &byte) in bytes.iter().enumerate() {
        if byte == open {
            depth += 1;
        } else if byte == close && !(byte == b'>' && bytes[at - 1] == b'-') {
            depth -= 1;
            if depth == 0 {
                return Some((&text[1..at], &text[at + 1..]));
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(expected: &str, spellings: &[&str]) {
        for spelling in spellings {
            assert_eq!(canonical(spelling), expected, "from {spelling}");
        }
        assert_eq!(canonical(expected), expected, "a second pass");
    }

    #[test]
    fn rust_schemes_agree() {
        check(
            "shop::total",
            &[
                "_ZN4shop5total17h00000000deadbeefE.llvm.42",
                "_RNvCs9a_4shop5total",
                "shop::total::h00000000deadbeef",
                "shop::total::<u8>",
            ],
        );
        check(
            "alloc::vec::Vec::push",
            &["alloc::vec::Vec<T,A>::push", "<alloc::vec::Vec<u8>>::push"],
        );
        check(
            "<a::B as c::D>::e",
            &[
                "<a::B<T> as c::D<U>>::e",
                "x::<impl c::D for a::B<T>>::e",
                "_$LT$a..B$u20$as$u20$c..D$GT$::e::h00000000deadbeef",
            ],
        );
        check(
            "a::f::{closure}",
            &["a::f::{{closure}}", "a::f::<fn() -> u8>::{closure#3}"],
        );
        check(
            "core::ptr::drop_in_place",
            &["core::ptr::drop_in_place<alloc::vec::Vec<[u8; 4]>>"],
        );
    }

    #[test]
    fn c_and_cpp_clones_agree() {
        check(
            "scan",
            &[
                "scan.part.0.isra.1",
                "scan.cold",
                "scan.lto_priv.3",
                "_Z4scanPKc.cold.2",
                "scan(char const*) [clone .cold]",
                "scan@@LIB_1.2",
            ],
        );
        check(
            "a::B::get",
            &[
                "_ZNK1a1BIiE3getEv",
                "int a::B<int>::get() const",
                "?get@B@a@@QEAAHXZ",
                "a::B::get[abi:cxx11]()",
            ],
        );
        check(
            "f::{lambda}::operator()",
            &[
                "f(int)::{lambda(int)#2}::operator()(int) const",
                "f()::$_1::operator()()",
            ],
        );
        check("a::operator<<", &["a::operator<<(a::Out&, int)"]);
        check("operator new", &["operator new(unsigned long)", "_Znwm"]);
        check(
            "{anonymous}::step",
            &[
                "(anonymous namespace)::step(int)",
                "_ZN12_GLOBAL__N_14stepEi",
            ],
        );
    }

    #[test]
    fn lambda_numbers_go() {
        check(
            "A$$Lambda.run",
            &[
                "A$$Lambda$3/0x0000000800c01.run",
                "A$$Lambda/0x00007f01.run",
                "A$$Lambda$9.1831932724.run",
                "A$$Lambda$9+0x0800c01.123.run",
            ],
        );
        check("A.lambda$main", &["A.lambda$main$0", "A.lambda$main$12"]);
        check("main.run.func", &["main.run.func1", "main.run.func2.1"]);
        check(
            "java.io.File.exists",
            &["Ljava/io/File;::exists", "java.io.File.exists(I)Z"],
        );
    }

    #[test]
    fn what_differs_from_run_to_run_goes() {
        check("parse", &["parse+0x1f", "parse + 0x2a0", "parse+0x10/0x80"]);
        check("[libz.so.1]", &["[libz.so.1+0x41c]"]);
        check(UNKNOWN, &["0x7f3a5c001000"]);
        check(
            "thread pool-thread",
            &[
                "[pool-1-thread-3 tid=41]",
                "thread (0x7F1): pool-2-thread-9",
            ],
        );
        check("thread", &["[tid=41]", "thread (4100)"]);
        check("process", &[r#"process 41:"python3 /tmp/a/app.py""#]);
        check("[CPU]", &["[CPU-3]"]);
        check("com.sun.proxy.$Proxy.get", &["com.sun.proxy.$Proxy41.get"]);
        check(
            "LambdaForm$MH.invoke",
            &["LambdaForm$MH/0x0000000800c01400.invoke"],
        );
        assert_eq!(without_thread_ids("app-4100/4102"), "app");
        assert_eq!(unresolved("perf-4100.map"), "[perf.map]");
    }

    #[test]
    fn go_shapes_go() {
        check(
            "main.Scan[...]",
            &["main.Scan[go.shape.struct { ID int; Tags []string }]"],
        );
        check(
            "x/list.(*List[...]).Push.func",
            &["x/list.(*List[go.shape.int]).Push.func1"],
        );
        check("A.sum", &["A.sum([I)I", "A.sum(int[])"]);
    }

    #[test]
    fn other_names_stay() {
        for name in [
            "net/http.(*conn).serve",
            "A.<init>",
            "<module>",
            "(garbage collector)",
            "[libc.so.6]",
            "_start",
            "A.clone",
            "itable stub",
            "get size",
            "a<b",
            "é<é>é",
        ] {
            assert_eq!(canonical(name), name.replace("<é>", ""));
        }
    }

    #[test]
    fn segments_lead_to_the_function() {
        assert_eq!(
            segments("<a::Cart as b::Sum>::add::{closure}"),
            ["a", "Cart", "add"]
        );
        assert_eq!(segments("x/shop.(*Cart).Add"), ["x", "shop", "Cart", "Add"]);
        assert_eq!(segments("a::{anonymous}::step"), ["a", "step"]);
    }
}
