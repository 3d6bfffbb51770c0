//! The rules of docs/architecture.md.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// Each crate, and those of the workspace that it may use.
const LAYERS: [(&str, &[&str]); 10] = [
    ("profile", &[]),
    ("change", &[]),
    ("model", &[]),
    ("symbols", &["profile"]),
    ("delta", &["profile"]),
    ("rank", &["profile", "delta", "change"]),
    ("results", &["profile", "delta", "rank"]),
    ("report", &["profile", "delta", "rank", "results"]),
    (
        "engine",
        &["profile", "symbols", "delta", "change", "rank", "results"],
    ),
    ("lab", &["profile", "delta", "change", "rank", "engine"]),
];
/// How the name of a library starts, and the only crate that may use it.
const FENCED: [(&str, &str); 6] = [
    ("candle", "model"),
    ("tokenizers", "model"),
    ("hf-hub", "model"),
    ("tree-sitter", "change"),
    ("clap", ""),
    ("anyhow", ""),
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn crates_depend_only_on_what_they_may() {
    let said = Command::new(env!("CARGO"))
        .args(["metadata", "--frozen", "--no-deps", "--format-version=1"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&said.stdout).unwrap();
    let name = |it: &Value| it["name"].as_str().unwrap().to_owned();
    for package in metadata["packages"].as_array().unwrap() {
        let own = name(package)
            .strip_prefix("hotdiff-")
            .unwrap_or_default()
            .to_owned();
        let allowed = LAYERS.iter().find(|(it, _)| *it == own).map(|it| it.1);
        for used in package["dependencies"].as_array().unwrap().iter().map(name) {
            let is_layered = used.strip_prefix("hotdiff-").is_none_or(|it| {
                own.is_empty()
                    || it == "schema"
                    || it == "stats"
                    || it == "report"
                    || allowed.unwrap().contains(&it)
            });
            let is_fenced = FENCED
                .iter()
                .all(|(start, home)| !used.starts_with(start) || *home == own);
            assert!(
                is_layered && is_fenced,
                "{} must not depend on {used}",
                name(package)
            );
        }
    }
}

#[test]
fn the_crates_that_decide_do_no_io() {
    for name in ["delta", "rank", "results"] {
        for file in
            sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("crates/{name}/src")))
        {
            let text = std::fs::read_to_string(&file).unwrap();
            let found = [
                "std::fs",
                "std::io",
                "std::net",
                "std::process",
                "std::env",
                "read_file(",
            ]
            .into_iter()
            .find(|it| text.contains(it));
            assert_eq!(found, None, "{}", file.display());
        }
    }
}
