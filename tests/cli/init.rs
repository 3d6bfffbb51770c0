//! `hotdiff init`: the settings that it writes, and the CI jobs.

use crate::commands::slowed;
use crate::lab::quiet;
use crate::scratch::Scratch;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Returns the command that `run` would measure after `init`, in a project of these files.
fn chosen_command(files: &[(&str, &str)]) -> String {
    let scratch = Scratch::new();
    for (name, text) in files {
        scratch.write(name, text);
    }
    scratch.ok("git init -qb trunk; git add .; git commit -qm first");
    let plan = scratch.ok("hotdiff init; hotdiff run --dry-run 2>&1");

    assert!(plan.contains("--base=trunk"), "{plan}");
    let command = plan.lines().find_map(|line| line.strip_prefix("  run "));
    command.unwrap().trim().to_owned()
}

#[test]
fn benchmarks_are_preferred_to_tests() {
    let go = |test| chosen_command(&[("go.mod", ""), ("a_test.go", test)]);
    assert_eq!(go("\nfunc TestA"), "go test '-count=1' ./...");
    assert!(go("\nfunc BenchmarkA").contains("-bench"));

    let scripts = r#"{"scripts": {"test": "a", "bench": "b"}}"#;
    for (files, expected) in [
        (&[("package.json", scripts)][..], "npm run bench"),
        (&[("Cargo.toml", ""), ("benches/a.rs", "")], "cargo bench"),
        (&[("test_a.py", "def test_a(): 1")], "python3 -m pytest -q"),
        (&[("Makefile", "all:\ncheck: all\n")], "make check"),
    ] {
        assert_eq!(chosen_command(files), expected);
    }
}

#[test]
fn no_file_is_replaced_and_no_command_is_made_up() {
    let scratch = Scratch::new();
    scratch.ok("git init -q");
    scratch.refused("init", &["hotdiff init -- ./app"]);

    scratch.ok("hotdiff init --ci gitlab -- ./app 'a \"b\"'; cp hotdiff.toml first");
    scratch.refused("init --ci gitlab -- other", &["hotdiff.yml", "move it"]);
    scratch.ok("cmp hotdiff.toml first");
}

/// The pull request makes a project in a folder slower. Its base has since got slower too, so only
/// the merge base shows the regression.
#[test]
fn each_job_finds_the_line_from_a_shallow_clone() {
    let code = "let sum = 0;\nfunction add() {\n  for (let i = 0; i < FACTOR * 1e8; i++) sum += i % 7;\n}\nadd();\n";
    let manifest = r#"{"scripts": {"bench": "node add.js"}}"#;
    let _turn = quiet();
    let scratch = slowed(&[("my app/add.js", code), ("my app/package.json", manifest)]);
    scratch.ok(&format!(
        "cd 'repo/my app'; git branch target HEAD~; git switch -qc request
         hotdiff init --ci github; hotdiff init --ci gitlab; git add ..; git commit -qm jobs
         cd ..; PATH=$PATH:'{ROOT}/target/tools/bin' actionlint
         git switch -q target; sed -i 's/1e8/9e8/' */add.js; git commit -qam later"
    ));

    for (job, summary) in [
        (".github/workflows/hotdiff.yml", "summary"),
        (".gitlab/hotdiff.yml", "clone/hotdiff.md"),
    ] {
        let outcome = scratch.run(&format!(
            "export BASE_BRANCH=target GITHUB_STEP_SUMMARY=~/summary CI_PROJECT_DIR=~/clone
             export CI_MERGE_REQUEST_DIFF_BASE_SHA=$(git -C repo merge-base target request)
             rm -rf clone; git clone -q --depth 1 --branch request file://$PWD/repo clone
             cd clone; bash -ec \"$(node '{ROOT}/tests/jobs/scripts-of-job.mjs' {job})\""
        ));
        assert_eq!(outcome.status, 1, "{}", outcome.stderr);

        let report = scratch.ok(&format!("cat {summary}"));
        assert!(report.contains("my app/add.js:3"), "{report}");
    }
}
