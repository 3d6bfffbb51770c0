//! `run` must measure two different programs, each on the input that the user gave.

use crate::lab::{TIMED, quiet, script};
use crate::scratch::{Scratch, warnings};

fn verdict(scratch: &Scratch, prefix: &str, rest: &str) -> String {
    let report = scratch.json_of(&format!(
        "{prefix} hotdiff run --repo repo --base HEAD {TIMED} {rest}"
    ));
    report["verdict"].as_str().unwrap().to_owned()
}

/// A package in `src` that the work tree makes slower, and an environment that has no packages yet.
fn python_project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "repo/src/tally/__init__.py",
        "import time\ntime.sleep(0.05)\n",
    );
    scratch.write("repo/bench.py", "import tally\n");
    scratch.ok("python3 -m venv --without-pip venv; ln -s venv/lib/python*/site-packages site
        cd repo; echo __pycache__ > .gitignore; git init -q; git add .; git commit -qm first; sed -i s/0.05/0.4/ src/tally/__init__.py");
    scratch
}

#[test]
fn each_side_imports_its_own_code_from_an_editable_install() {
    let (_turn, scratch) = (quiet(), python_project());
    let python = "-- ~/venv/bin/python bench.py";
    scratch.ok("echo ~/repo/src > site/editable.pth");
    assert_eq!(verdict(&scratch, "", python), "regression");

    // For most layouts, setuptools installs a finder in place of a path.
    scratch.write("site/finder.py", "import os, sys, importlib.util\nclass Finder:\n    @classmethod\n    def find_spec(cls, name, path=None, target=None):\n        if name == 'tally':\n            return importlib.util.spec_from_file_location(name, os.path.expanduser('~/repo/src/tally/__init__.py'))\nsys.meta_path.append(Finder)\n");
    scratch.ok("echo 'import finder' > site/editable.pth");
    assert_eq!(verdict(&scratch, "", python), "regression");

    scratch.ok("rm site/editable.pth");
    assert_eq!(
        verdict(&scratch, "PYTHONPATH=~/repo/src", python),
        "regression"
    );
}

#[test]
fn the_users_own_sitecustomize_still_runs() {
    let (_turn, scratch) = (quiet(), python_project());
    scratch.write(
        "own/sitecustomize.py",
        "import sys\nsys.path.append('src')\n",
    );
    assert_eq!(
        verdict(
            &scratch,
            "PYTHONPATH=~/own",
            "-- ~/venv/bin/python bench.py"
        ),
        "regression"
    );
}

#[test]
fn code_that_can_only_come_from_the_work_tree_is_refused() {
    let scratch = python_project();
    scratch.ok("echo ~/repo/src > site/editable.pth; venv/bin/python repo/bench.py");
    let run = format!("run --repo repo --base HEAD {TIMED}");
    scratch.refused(
        &format!("{run} -- ~/venv/bin/python -I bench.py"),
        &["repo/src/tally", "your own work tree"],
    );

    let scratch = script("job.sh");
    scratch.refused(
        &format!("{run} -- sh -c '. ~/repo/job.sh'"),
        &["repo/job.sh", "your own work tree"],
    );
}

#[test]
fn a_build_that_writes_outside_its_checkout_never_passes() {
    let (_turn, scratch) = (quiet(), script("job.sh"));
    let build = "--build 'cp job.sh ~/installed.sh'";
    let run = format!("run --repo repo --base HEAD {TIMED} {build}");
    scratch.refused(
        &format!("{run} -- sh -c 'sh ~/installed.sh'"),
        &["installed.sh", "outside the checkout"],
    );

    // This one is read in an instant, and is named nowhere.
    let report = scratch.json_of(&format!("hotdiff run --repo repo --base HEAD --model none --recorder none {build} --format json -- sh -c 'cat job.sh; line=; read line < $HOME/installed.sh; $line'"));
    assert_eq!(report["doubts"][0]["kind"], "shared-build");
}

#[test]
fn a_program_that_ignores_the_checkout_never_passes() {
    let (_turn, scratch) = (quiet(), script("job.sh"));
    let report = scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD {TIMED} -- sleep 0.1"
    ));
    assert_eq!(
        [&report["verdict"], &report["doubts"][0]["kind"]],
        ["inconclusive", "checkout-unused"]
    );
}

#[test]
fn every_run_gets_the_standard_input() {
    let (_turn, scratch) = (quiet(), script("job.sh"));
    let each_line = "-- sh -c 'while read line; do sh job.sh; done'";
    assert_eq!(verdict(&scratch, "echo one |", each_line), "regression");

    scratch.write("lines", "one\n");
    let report = scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD {TIMED} {each_line} < lines | tee report.json"
    ));
    assert_eq!(report["verdict"], "regression");
    scratch.refused("verify report.json --yes --model none", &["standard input"]);
}

#[test]
fn edits_that_git_is_told_to_overlook_count() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let (_turn, scratch) = (quiet(), script("job.sh"));
        scratch.ok(&format!(r"cd repo; git update-index {mark} job.sh; git config core.autocrlf input; git config core.safecrlf true; printf 'a\r\n' > notes"));
        assert_eq!(verdict(&scratch, "", "-- sh job.sh"), "regression");

        scratch.write("fast", "main;job 500\nmain;rest 500\n");
        scratch.write("slow", "main;job 2000\nmain;rest 500\n");
        let triage =
            scratch.json("triage --before fast --after slow --repo repo --base HEAD --model none");
        assert_eq!(triage["changes"], 1);
    }
}

#[test]
fn a_workload_that_fails_only_under_the_recorder_is_noticed() {
    let (_turn, scratch) = (quiet(), script("job.sh"));
    let recorder = "--recorder 'RECORDED=1 {command}; echo \"main 500\" > {output}'";
    let workload =
        "sh -c 'sh job.sh; if [ $RECORDED ]; then echo no such module; exit 1; fi; echo done'";
    let report = scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD --model none --format json {recorder} -- {workload}"
    ));
    assert!(
        warnings(&report).contains("no such module"),
        "{}",
        warnings(&report)
    );
    assert_eq!(
        report["experiment"]["profiles"][0]
            .as_array()
            .unwrap()
            .len(),
        0
    );
}

#[test]
fn a_variable_that_the_program_names_is_input() {
    let scratch = Scratch::new();
    let program = "import os\nos.environ.get('ORDER')\nsum(range(30_000_000))\n";
    scratch.write("app.py", program);
    for (file, variables) in [
        ("a", "ORDER=1 JOB_ID=1"),
        ("b", "ORDER=1 JOB_ID=2"),
        ("c", "ORDER=2"),
    ] {
        scratch.ok(&format!(
            "{variables} hotdiff record --recorder perf-fp -o {file} -- python3 app.py"
        ));
    }

    let has_doubt = |after: &str| {
        let report = scratch.json(&format!("compare --before a --after {after}"));
        report["doubts"].to_string().contains("other-arguments")
    };
    assert_eq!(["b", "c"].map(has_doubt), [false, true]);
}
