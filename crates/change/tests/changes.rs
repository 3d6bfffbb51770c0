//! From two versions of a file, or from a patch, to logical changes and their reverts.

use std::io::Write;
use std::process::{Command, Stdio};

use hotdiff_change::{ChangeKind, ChangeSet, FileDiff, parse_patch};

fn changes(path: &str, old: &str, new: &str) -> ChangeSet {
    ChangeSet::new(vec![FileDiff::new((path, old), (path, new))])
}

/// Each change that is not inert as `kind name lines...`.
fn describe(set: &ChangeSet) -> Vec<String> {
    let live = set
        .changes
        .iter()
        .filter(|change| change.kind != ChangeKind::Inert);
    live.map(|change| {
        let lines: Vec<_> = change
            .all_parts()
            .map(|part| format!("{}-{}", part.new.bounds()[0], part.new.bounds()[1]))
            .collect();
        format!(
            "{:?} {} {}",
            change.kind,
            set.subject(change).map_or("", |it| &it.name),
            lines.join(" ")
        )
    })
    .collect()
}

#[track_caller]
fn check(path: &str, old: &str, new: &str, expected: &[&str]) {
    assert_eq!(describe(&changes(path, old, new)), expected);
}

#[test]
fn one_hunk_over_two_functions_is_two_changes() {
    check(
        "a.rs",
        "fn a() { x(1) }\nfn b() { y(1) }\n",
        "fn a() { x(2) }\nfn b() { y(2) }\n",
        &["Function a 1-1", "Function b 2-2"],
    );
}

#[test]
fn edits_of_a_function_are_joined_only_if_they_need_each_other() {
    let old = "fn a() {\n one(1);\n keep();\n stay();\n two(2);\n}\n";
    check(
        "a.rs",
        old,
        "fn a() {\n one(3);\n keep();\n stay();\n two(4);\n}\n",
        &["Function a 2-2", "Function a 5-5"],
    );
    check(
        "a.rs",
        old,
        "fn a() {\n let n = one(1);\n keep();\n stay();\n two(n);\n}\n",
        &["Function a 2-2 5-5"],
    );
}

#[test]
fn a_helper_and_its_import_go_with_the_change_that_calls_it() {
    let new = "use b::Tree;\nfn slow() { Tree::new() }\nfn a() {\n slow()\n}\n";
    check(
        "a.rs",
        "fn a() {\n 1\n}\n",
        new,
        &["Function a 4-4 2-2 1-1"],
    );
}

#[test]
fn a_go_import_goes_with_the_change_that_starts_or_stops_using_its_package() {
    let source = |path, call| {
        format!("package a\nimport (\n\t\"io\"\n{path})\nfunc f() int {{\n\treturn {call}\n}}\n")
    };
    let (with, without) = (
        source("\t\"math/rand/v2\"\n", "rand.Int()"),
        source("", "4"),
    );

    check("a.go", &without, &with, &["Function f 7-7 4-4"]);
    check("a.go", &with, &without, &["Function f 6-6 3-3"]);
}

#[test]
fn a_deletion_sits_at_the_line_above() {
    check(
        "a.c",
        "int f(int n)\n{\n  if (!n)\n    return 0;\n  return g(n);\n}\n",
        "int f(int n)\n{\n  return g(n);\n}\n",
        &["Function f 2-2"],
    );
    check(
        "a.rs",
        "const A: u8 = 1;\n#[inline]\nfn f() {}\n",
        "const A: u8 = 1;\nfn f() {}\n",
        &["Function f 1-1"],
    );
}

#[test]
fn comments_formatting_renames_and_moves_are_inert() {
    let old = "fn first(n: u8) {\n  let sum = add(n, 1);\n  show(sum);\n}\n\
               fn second() {\n  first(2);\n}\n";
    let new = "// Why.\nfn second() {\n  begin(2); // twice\n}\n\
               fn begin(n: u8) {\n  let total = add(\n    n,\n    1,\n  );\n  show(total);\n}\n";
    check("a.rs", old, new, &[]);
    check("README.md", "one\n", "two\n", &[]);
}

#[test]
fn look_alikes_of_inert_changes_are_not() {
    check(
        "a.rs",
        "fn f() {\n let x: u32 = g();\n h(x)\n}\n",
        "fn f() {\n let x: u64 = g();\n h(x)\n}\n",
        &["Function f 2-2"],
    );
    check(
        "a.py",
        "def f():\n    for x in y:\n        a(x)\n    b()\n",
        "def f():\n    for x in y:\n        a(x)\n        b()\n",
        &["Function f 4-4"],
    );
    let moved_in = changes(
        "a.c",
        "void f() {\n  sort(a, n);\n  for (;;) {\n    use(a);\n  }\n}\n",
        "void f() {\n  for (;;) {\n    sort(a, n);\n    use(a);\n  }\n}\n",
    );
    assert_eq!(describe(&moved_in).len(), 1);
}

#[test]
fn an_unknown_language_works_by_lines() {
    check(
        "a.rb",
        "def f\n  1\nend\n",
        "def f\n  2\nend\n",
        &["Other  2-2"],
    );
}

#[test]
fn a_dependency_is_one_change_in_manifest_and_lock_file() {
    let file = |path, text: &str| {
        FileDiff::new(
            (path, &text.replace('V', "1")),
            (path, &text.replace('V', "2")),
        )
    };
    let set = ChangeSet::new(vec![
        file("Cargo.lock", "[[package]]\nname = \"a\"\nversion = \"V\"\n"),
        file("Cargo.toml", "[dependencies]\na = \"V\"\n"),
    ]);
    assert_eq!(describe(&set), ["Dependency a 2-2 3-3"]);
}

const PATCH: &str = "diff --git a/a.c b/a.c\n--- a/a.c\n+++ b/a.c\n\
                     @@ -3,3 +3,3 @@ int f(void)\n   a();\n-  b(1);\n+  b(2);\n   c();\n";

#[test]
fn a_patch_gives_the_same_with_either_side_or_none() {
    let source = |number| {
        Some(format!(
            "int f(void)\n{{\n  a();\n  b({number});\n  c();\n}}\n"
        ))
    };
    for (current, is_whole) in [
        (source(1), true),
        (source(2), true),
        (source(3), false),
        (None, false),
    ] {
        for patch in [
            PATCH.to_owned(),
            PATCH.replace('\n', "\r\n"),
            PATCH.replace("diff --git a/a.c b/a.c\n", ""),
        ] {
            let set = ChangeSet::new(
                parse_patch(&patch, |path| current.clone().filter(|_| path == "a.c")).unwrap(),
            );
            assert_eq!(describe(&set), ["Function f 4-4"]);
            assert_eq!(set.files[0].new.is_whole, is_whole);
        }
    }
}

#[test]
fn damaged_patches_never_panic() {
    assert!(parse_patch("hello\n", |_| None).is_err());
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut bytes = PATCH.repeat(random.usize(1..3)).into_bytes();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = *random.choice(b"0919 +-@\n,}/").unwrap();
        }
        if let Ok(files) = parse_patch(&String::from_utf8_lossy(&bytes), |_| None) {
            let set = ChangeSet::new(files);
            assert!(
                set.changes
                    .iter()
                    .all(|change| set.revert_patch(&[change]).starts_with("--- "))
            );
        }
    }
}

/// Reverts all changes at once with git, and returns the result without its white space.
fn without_any_change(old: &str, new: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let set = changes("a.rs", old, new);
    let patch = set.revert_patch(&set.changes.iter().collect::<Vec<_>>());
    std::fs::write(folder.path().join("a.rs"), new).unwrap();
    std::fs::write(folder.path().join("patch"), patch).unwrap();

    let mut git = Command::new("git");
    git.args(["apply", "--unidiff-zero", "patch"]);
    assert!(git.current_dir(&folder).status().unwrap().success());
    let reverted = std::fs::read_to_string(folder.path().join("a.rs")).unwrap();
    reverted.split_whitespace().collect()
}

#[test]
fn a_deleted_helper_comes_back_inside_its_function() {
    let old = "fn f() {\n  fn g() {\n    a();\n  }\n  g();\n}\n";
    let new = "fn f() {\n  b();\n}\n";

    assert_eq!(without_any_change(old, new), "fnf(){fng(){a();}g();}");
}

#[test]
fn a_deleted_block_does_not_come_back_inside_another() {
    let old = "enum A {\n  X,\n}\nimpl A {\n  fn f() {\n  }\n}\n";
    let new = "enum A {\n  Y {\n  }\n}\n";

    assert_eq!(without_any_change(old, new), "enumA{X,}implA{fnf(){}}");
}

#[test]
fn a_block_that_was_only_split_in_two_keeps_its_braces() {
    let old = "impl A {\n  fn f() { a(1) }\n  fn g() { b() }\n}\n";
    let new = "impl A {\n  fn f() { a(2) }\n}\nimpl A {\n  fn g() { b() }\n}\n";

    assert_eq!(
        without_any_change(old, new),
        "implA{fnf(){a(1)}}implA{fng(){b()}}"
    );
    assert_eq!(without_any_change(new, old), "implA{fnf(){a(2)}fng(){b()}}");
}

#[test]
fn reverting_one_change_after_another_restores_the_old_code() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a b.rs");
    for seed in 0..25 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut version = || -> String {
            let function = |name| {
                let body: String = (0..6)
                    .map(|step| match random.u8(0..4) {
                        argument @ 0..2 => format!("    {name}_{step}({argument});\n"),
                        _ => String::new(),
                    })
                    .collect();
                if random.u8(0..5) == 0 {
                    String::new()
                } else {
                    format!("fn {name}() {{\n{body}}}\n")
                }
            };
            "use x;\n".to_owned() + &["alpha", "beta", "gamma"].map(function).concat()
        };
        let (old, mut new) = (version(), version());
        for _ in 0..30 {
            let set = changes("a b.rs", &old, &new);
            let Some(change) = set.changes.first() else {
                break;
            };
            std::fs::write(&path, &new).unwrap();
            let mut git = Command::new("git")
                .args(["apply", "--unidiff-zero"])
                .current_dir(&folder)
                .stdin(Stdio::piped())
                .spawn()
                .unwrap();
            git.stdin
                .take()
                .unwrap()
                .write_all(set.revert_patch(&[change]).as_bytes())
                .unwrap();
            assert!(git.wait().unwrap().success(), "seed {seed}");
            new = std::fs::read_to_string(&path).unwrap();
        }
        let sorted = |text: &str| {
            let mut functions: Vec<_> = text.split("fn ").map(str::to_owned).collect();
            functions.sort();
            functions
        };
        assert_eq!(sorted(&new), sorted(&old), "seed {seed}");
    }
}
