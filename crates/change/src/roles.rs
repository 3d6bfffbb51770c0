//! What a file is for, by its path.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Program,
    Build,
    Test,
    /// It has no part in the program at all.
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

pub(crate) fn role(path: &str) -> Role {
    let path = path.to_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let in_folder = |names: &[&str]| folders.split('/').any(|folder| names.contains(&folder));
    let ends = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
    let is_code = crate::Source::has_grammar(name);
    let is_described = in_folder(&PROSE_FOLDERS)
        || folders.ends_with("-info")
        || PROSE_STARTS.iter().any(|start| name.starts_with(start));
    if ends(&PROSE_ENDINGS) || (is_described && !is_code) {
        Role::Prose
    } else if in_folder(&TEST_FOLDERS)
        || name.starts_with("test_")
        || TEST_MARKS.iter().any(|mark| name.contains(mark))
    {
        Role::Test
    } else if BUILD_NAMES.contains(&name) || ends(&BUILD_ENDINGS) {
        Role::Build
    } else {
        Role::Program
    }
}
