//! Checks the layers and the rules of docs/architecture.md.

use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use serde_json::Value;

/// Each crate, and those of the workspace that it may use. The program may use any.
const LAYERS: [(&str, &[&str]); 13] = [
    ("schema", &[]),
    ("stats", &[]),
    ("model", &[]),
    ("change", &[]),
    ("git", &["schema"]),
    ("profile", &["schema"]),
    ("symbols", &["schema", "profile"]),
    ("delta", &["schema", "stats", "profile"]),
    ("results", &["schema", "stats", "profile"]),
    ("report", &["schema", "profile"]),
    ("rank", &["schema", "stats", "profile", "delta", "change"]),
    (
        "engine",
        &[
            "schema", "stats", "git", "profile", "symbols", "delta", "change", "rank", "results",
            "report",
        ],
    ),
    (
        "lab",
        &[
            "schema", "stats", "git", "profile", "delta", "change", "engine",
        ],
    ),
];

/// Stands for the root package in the tables here.
const PROGRAM: &str = "hotdiff";

/// How the name of a library starts, and the only crate that may use it.
const FENCED: [(&str, &str); 10] = [
    ("candle", "model"),
    ("tokenizers", "model"),
    ("hf-hub", "model"),
    ("tree-sitter", "change"),
    ("statrs", "stats"),
    ("maud", "report"),
    ("textwrap", "report"),
    ("clap", PROGRAM),
    ("anyhow", PROGRAM),
    ("rmcp", PROGRAM),
];

#[test]
fn crates_depend_only_on_what_they_may() {
    let arguments = ["metadata", "--frozen", "--no-deps", "--format-version=1"];
    let printed = Command::new(env!("CARGO"))
        .args(arguments)
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&printed.stdout).unwrap();

    for package in metadata["packages"].as_array().unwrap() {
        let own = package["name"]
            .as_str()
            .unwrap()
            .trim_start_matches("hotdiff-");
        for dependency in package["dependencies"].as_array().unwrap() {
            let used = dependency["name"].as_str().unwrap();
            assert!(may_use(own, used), "{own} must not depend on {used}");
        }
    }
}

#[test]
fn the_crates_that_decide_do_no_io() {
    let modules = r"\b(fs|net|process|env)::|\bstd::io\b|std::\{[^}]*\b(fs|io|net|process|env)\b";
    let calls = r"\.(is_file|is_dir|exists|canonicalize|metadata|read_dir)\(|\bread_file\(";

    let deciding = ["schema", "stats", "change", "delta", "rank", "results"];
    assert_eq!(
        files_matching(&format!("{modules}|{calls}"), &deciding),
        [""; 0]
    );
}

#[test]
fn git_is_started_in_one_place() {
    assert_eq!(
        files_matching(r#"Command::new\("git"\)"#, &all_crates()),
        ["git/src/runner.rs"]
    );
}

#[test]
fn a_report_is_built_in_one_place_and_never_changed() {
    assert_eq!(
        files_matching(r"\bReport \{\s+schema:", &all_crates()),
        ["engine/src/findings.rs"]
    );
    assert_eq!(
        files_matching(r"&mut (Report|Listing|Review|Response)\b", &all_crates()),
        [""; 0]
    );
}

/// Tells whether a crate may depend on a package, by the two tables above.
fn may_use(own: &str, used: &str) -> bool {
    match used.strip_prefix("hotdiff-") {
        Some(_) if own == PROGRAM => true,
        Some(used) => LAYERS
            .iter()
            .any(|(name, allowed)| *name == own && allowed.contains(&used)),
        None => FENCED
            .iter()
            .all(|(prefix, home)| !used.starts_with(prefix) || *home == own),
    }
}

fn all_crates() -> [&'static str; LAYERS.len()] {
    LAYERS.map(|(name, _)| name)
}

/// Lists the source files of some crates in which a pattern occurs, by their paths below `crates`.
fn files_matching(pattern: &str, crates: &[&str]) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates");

    let files = crates
        .iter()
        .flat_map(|name| rust_files(&top.join(name).join("src")));
    files
        .filter(|file| pattern.is_match(&std::fs::read_to_string(file).unwrap()))
        .map(|file| file.strip_prefix(&top).unwrap().display().to_string())
        .collect()
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}
