//! Guesses from a file's path what the file is for.

/// What a file is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// The file is part of the program, as code or as data.
    Program,
    /// The file says how the program is built.
    Build,
    /// The file is a test, a benchmark or an example.
    Test,
    /// The file has no part in the program at all.
    Prose,
}

const BUILD_NAMES: [&str; 14] = [
    "makefile",
    "gnumakefile",
    "cmakelists.txt",
    "meson.build",
    "meson_options.txt",
    "configure.ac",
    "makefile.am",
    "build.bazel",
    ".bazelrc",
    "rust-toolchain",
    "rust-toolchain.toml",
    "build.rs",
    "tsconfig.json",
    "dockerfile",
];
const BUILD_ENDINGS: [&str; 8] = [
    ".mk",
    ".cmake",
    ".gradle",
    ".gradle.kts",
    ".gn",
    ".vcxproj",
    ".cargo/config.toml",
    ".cargo/config",
];
const PROSE_STARTS: [&str; 9] = [
    "readme",
    "license",
    "licence",
    "changelog",
    "changes",
    "authors",
    "notice",
    "copying",
    ".git",
];
const PROSE_ENDINGS: [&str; 8] = [
    ".md", ".rst", ".adoc", ".orig", ".map", ".d.ts", ".pyi", ".svg",
];
const PROSE_FOLDERS: [&str; 4] = ["doc", "docs", ".github", ".circleci"];
const TEST_FOLDERS: [&str; 9] = [
    "test",
    "tests",
    "__tests__",
    "testdata",
    "bench",
    "benches",
    "benchmarks",
    "examples",
    "fuzz",
];
const TEST_MARKS: [&str; 5] = ["_test.", "_tests.", ".test.", ".spec.", "tests.rs"];

/// Returns what the file at this path is for, by the usual names of files and folders.
pub(crate) fn role(path: &str) -> Role {
    let path = path.to_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));

    // A file such as `license.rs` or `docs/conf.py` is code, wherever it stands.
    let is_named_like_prose = has_any_folder(folders, &PROSE_FOLDERS)
        || folders.ends_with("-info")
        || PROSE_STARTS.iter().any(|start| name.starts_with(start));
    let is_code = crate::Source::has_grammar(name);

    if ends_with_any(&path, &PROSE_ENDINGS) || (is_named_like_prose && !is_code) {
        Role::Prose
    } else if has_any_folder(folders, &TEST_FOLDERS)
        || name.starts_with("test_")
        || TEST_MARKS.iter().any(|mark| name.contains(mark))
    {
        Role::Test
    } else if BUILD_NAMES.contains(&name) || ends_with_any(&path, &BUILD_ENDINGS) {
        Role::Build
    } else {
        Role::Program
    }
}

fn has_any_folder(path: &str, names: &[&str]) -> bool {
    path.split('/').any(|folder| names.contains(&folder))
}

fn ends_with_any(path: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| path.ends_with(ending))
}
