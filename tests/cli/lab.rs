//! `run`, `verify`, `bisect` and `record`, with real git, gcc, make and perf.

use std::sync::{Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::scratch::{Scratch, share, warnings};

const SHOP: &str = r#"#include <stdio.h>
#include <unistd.h>
#include "limits.h"
static volatile unsigned sink;
#define WORK(rounds) for (unsigned i = 0, x = 1; i < (rounds) * 2000000u; i++) __asm__ volatile("" : "=r"(x) : "0"(x * 2654435761u))
__attribute__((noinline)) void price(void) {
    WORK(6);
    sink += 1;
}
__attribute__((noinline)) void search(void) {
    sink += 2;
    WORK(PROBES);
}
__attribute__((noinline)) void ship(void) {
    sink += 3;
}
int main(void) {
    price();
    search();
    ship();
    return 0;
}
"#;
/// As in many real makefiles, the header is not among the dependencies.
const MAKEFILE: &str =
    "shop: shop.c\n\tgcc -O1 -g -Werror=implicit-function-declaration shop.c -o shop\n";
const SHOP_FLAGS: &str = "--repo repo --base before --model none --build make";
const SLOW_PRICE: (&str, &str) = ("WORK(6);", "WORK(66);");

/// These tests judge timings, so they take turns.
pub fn quiet() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// The shop committed as `before`, with these replacements in the work tree.
fn shop(edits: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    for (name, text) in [
        ("shop.c", SHOP),
        ("limits.h", "#define PROBES 6\n"),
        ("Makefile", MAKEFILE),
        (".gitignore", "/shop\n/vendor\n"),
    ] {
        scratch.write(&format!("repo/{name}"), text);
    }
    scratch.ok("cd repo; git init -q; git add .; git commit -qm first; git tag before");
    edit(&scratch, edits);
    scratch
}

fn edit(scratch: &Scratch, edits: &[(&str, &str)]) {
    for name in ["repo/shop.c", "repo/limits.h"] {
        let text = std::fs::read_to_string(scratch.path(name)).unwrap();
        scratch.write(
            name,
            edits
                .iter()
                .fold(text, |text, (old, new)| text.replace(old, new)),
        );
    }
}

fn report(scratch: &Scratch, command: &str, flags: &str) -> Value {
    scratch.json_of(&format!(
        "hotdiff {command} {SHOP_FLAGS} --format json {flags} -- ./shop"
    ))
}

/// The function and the outcome of each suspect that a revert found to be a cause.
fn causes(report: &Value) -> Vec<String> {
    let suspects = report["suspects"].as_array().unwrap().iter();
    let proven = suspects.filter(|it| {
        ["confirmed", "partial"]
            .iter()
            .any(|word| it["verified"]["outcome"] == *word)
    });
    let mut causes: Vec<_> = proven
        .map(|it| format!("{} {}", it["function"], it["confidence"]).replace('"', ""))
        .collect();
    causes.sort();
    causes
}

/// Every byte and time of the user's repository.
const STATE: &str = "cd repo; find . -type f -not -path './.git/objects/*' -printf '%p %s %T@\\n' | sort; find .git/objects | sort";

#[test]
fn a_cold_culprit_is_confirmed_beside_a_hot_decoy() {
    let (_turn, scratch) = (
        quiet(),
        shop(&[
            ("PROBES 6", "PROBES 66"),
            ("WORK(PROBES);", "WORK(PROBES * 1);"),
        ]),
    );
    scratch.ok("cd repo; echo note > untracked.txt; git add limits.h");
    let before = scratch.ok(STATE);
    let report = report(&scratch, "run", "--verify");
    assert_eq!(causes(&report), ["PROBES high"], "{}", report["suspects"]);
    assert_eq!(
        (
            &report["suspects"][0]["verified"]["outcome"],
            &report["explained"]
        ),
        (&json!("confirmed"), &json!(true))
    );
    assert!(
        report["summary"]
            .as_str()
            .unwrap()
            .contains("caused by limits.h:1")
    );
    assert_eq!(scratch.ok(STATE), before);
    let kept = report["experiment"]["kept_in"].as_str().unwrap();
    scratch.ok(&format!("cd '{kept}'; test ! -e work; ! cmp -s binaries/before/shop binaries/after/shop; test -x binaries/after/shop"));
}

#[test]
fn two_culprits_share_the_gap() {
    let (_turn, scratch) = (
        quiet(),
        shop(&[
            SLOW_PRICE,
            ("sink += 3;", "WORK(60);"),
            ("sink += 2;", "sink += 5;"),
        ]),
    );
    let report = report(&scratch, "run", "--verify");
    assert_eq!(
        causes(&report),
        ["price high", "ship high"],
        "{}",
        report["suspects"]
    );
}

#[test]
fn a_revert_is_widened_to_the_change_that_it_needs() {
    let (_turn, scratch) = (
        quiet(),
        shop(&[
            (
                "WORK(6);",
                "WORK(6); sink += sizeof(struct cart){.items = 1};",
            ),
            ("#define WORK", "struct cart { int items; };\n#define WORK"),
        ]),
    );
    scratch.ok("cd repo; git commit -qam cart; git tag -f before");
    edit(
        &scratch,
        &[
            (
                "WORK(6); sink += sizeof(struct cart){.items = 1};",
                "WORK(66);",
            ),
            ("int items;", "long weight;"),
        ],
    );
    let report = report(&scratch, "run", "--verify");
    assert_eq!(causes(&report), ["price high"], "{}", report["suspects"]);
    assert_eq!(
        report["suspects"][0]["verified"]["with"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_sleep_is_a_regression_and_is_found_by_halving() {
    let edits = [
        ("sink += 1;", "sink += 7;"),
        ("sink += 2;", "sink += 8;"),
        ("sink += 3;", "usleep(400000);"),
    ];
    let (_turn, scratch) = (quiet(), shop(&edits));
    let report = report(&scratch, "run", "--verify");
    assert!(
        report["summary"]
            .as_str()
            .unwrap()
            .starts_with("Regression: wall time"),
        "{}",
        report["summary"]
    );
    assert_eq!(causes(&report), ["ship high"], "{}", report["suspects"]);
}

#[test]
fn a_server_is_started_driven_and_stopped() {
    const SERVER: &str = "import socket\n\ndef answer():\n    return sum(range(100_000))\n\nlistener = socket.create_server(('127.0.0.1', 0))\nprint(listener.getsockname()[1], file=open('port', 'w'), flush=True)\nwhile True:\n    with listener.accept()[0] as client:\n        client.sendall(b'%d' % answer())\n";
    let (_turn, scratch) = (quiet(), Scratch::new());
    scratch.write("server.py", SERVER);
    scratch.write("ask.sh", "for _ in $(seq $1); do read -r reply </dev/tcp/127.0.0.1/$(cat port) || test -n \"$reply\" || exit 1; done");
    scratch.ok("git init -q; echo .cache > .gitignore; git add .; git commit -qm first; sed -i s/100_000/2_000_000/ server.py");
    let report = scratch.json_of("hotdiff run --base HEAD --verify --model none --format json --ready 'bash ask.sh 1' --load 'bash ask.sh 10' -- python3 -S server.py");
    assert_eq!(causes(&report), ["answer high"], "{}", report["suspects"]);
}

#[test]
fn without_a_regression_nothing_is_reverted() {
    let (_turn, scratch) = (quiet(), shop(&[("WORK(6);", "WORK(1);")]));
    let report = report(&scratch, "run", "--verify");
    assert_eq!(
        (
            &report["verdict"],
            &report["suspects"],
            &report["verification"]
        ),
        (&json!("pass"), &json!([]), &json!(null))
    );
}

#[test]
fn failures_are_never_a_pass() {
    let refused = |edit, flags, expected: &[&str]| {
        shop(&[edit]).refused(&format!("run {SHOP_FLAGS} {flags} -- ./shop"), expected)
    };
    refused(
        ("price();", "prize();"),
        "",
        &["build of the after side exited with status 2", "prize"],
    );
    refused(
        ("return 0;", "fputs(\"no cart\", stderr); __builtin_trap();"),
        "",
        &["workload of the after side ended with signal", "no cart"],
    );
    refused(
        ("return 0;", "pause();"),
        "--timeout 3s",
        &["did not end within 3 s"],
    );
    refused(
        ("", ""),
        "--copy ../elsewhere",
        &["--copy", "not in the repository"],
    );
}

#[test]
fn submodules_and_copied_files_come_along() {
    let (_turn, scratch) = (quiet(), shop(&[]));
    scratch.ok("git init -q part; cd part; echo '#define ROUNDS 6' > part.h; git add .; git commit -qm first; cd ../repo
        git -c protocol.file.allow=always submodule -q add ../part; mkdir vendor; echo > vendor/lib.h
        printf '#include \"part/part.h\"\\n#include \"vendor/lib.h\"\\n' >> limits.h; sed -i 's/WORK(6)/WORK(ROUNDS)/' shop.c
        git commit -qam second; git tag -f before; sed -i s/6/66/ part/part.h");
    scratch.refused(
        &format!("run {SHOP_FLAGS} -- ./shop"),
        &["vendor/lib.h", "--copy"],
    );
    let report = report(&scratch, "run", "--copy vendor --recorder none");
    assert_eq!(report["verdict"], "regression");
}

#[test]
fn twenty_commits_are_bisected_past_those_that_do_not_build() {
    let (_turn, scratch) = (quiet(), shop(&[]));
    for number in 1..=20 {
        match number {
            10 => edit(&scratch, &[("ship();", "shipp();")]),
            11 => edit(&scratch, &[("shipp();", "ship();")]),
            13 => edit(&scratch, &[SLOW_PRICE]),
            _ => {}
        }
        scratch.ok(&format!("cd repo; echo {number} > NEWS; git add .; GIT_AUTHOR_NAME=author{number} git commit -qm 'step {number}'"));
    }
    let report = report(&scratch, "bisect", "--head HEAD");
    let bisection = &report["experiment"]["bisection"];
    assert_eq!(
        (&bisection["first_slow"]["subject"], &bisection["undecided"]),
        (&json!("step 13"), &json!([]))
    );
    assert_eq!(
        (
            &report["suspects"][0]["lines"],
            &report["suspects"][0]["commit"]["author"]
        ),
        (&json!([7, 7]), &json!("author13"))
    );
}

#[test]
fn a_kill_leaves_nothing_running_and_the_next_run_resumes() {
    let (_turn, scratch) = (quiet(), shop(&[SLOW_PRICE, ("sink += 3;", "WORK(60);")]));
    // Each side is built twice, once with counters, so the sixth build is the second revert's.
    scratch.write("build.sh", "echo >> ~/builds; if [ $(wc -l < ~/builds) = 6 ]; then echo $$ > ~/stuck; exec sleep 600; fi; make");
    let command = "hotdiff run --repo repo --base before --model none --verify --format json --build 'sh ~/build.sh' -- ./shop";
    let before = scratch.ok(STATE);
    scratch.ok(&format!("{command} >/dev/null 2>&1 & until [ -s stuck ]; do kill -0 $!; sleep 0.1; done; kill -KILL $!"));
    scratch.ok("timeout 20 sh -c 'while ps -o state= -p $(cat stuck) | grep -q S; do sleep 0.1; done'; ls -d .cache/hotdiff/runs/*/work");
    assert_eq!(scratch.ok(STATE), before);

    let report = scratch.json_of(command);
    assert_eq!(
        (causes(&report).len(), &report["verification"]["builds"]),
        (2, &json!(1)),
        "{}",
        report["suspects"]
    );
    assert_eq!(scratch.run("ls -d .cache/hotdiff/runs/*/work").stdout, "");
}

#[test]
fn a_saved_report_is_verified_later_with_consent() {
    let (_turn, scratch) = (quiet(), shop(&[SLOW_PRICE]));
    scratch.write("report.json", report(&scratch, "run", "").to_string());
    scratch.ok("cd repo; git checkout -q .");
    scratch.refused(
        "verify report.json",
        &["build   make", "run     ./shop", "--yes"],
    );
    assert_eq!(
        causes(&scratch.json("verify report.json --yes --model none")),
        ["price high"]
    );
    assert!(
        scratch
            .ok("hotdiff verify report.json --dry-run 2>&1")
            .contains("two clean builds")
    );
}

#[test]
fn a_report_of_version_1_opens() {
    let scratch = shop(&[]);
    let plan = scratch.ok("hotdiff verify $SAMPLES/stored/report-v1.json --repo repo --base before --head before --dry-run 2>&1");
    assert!(
        plan.contains("build   make") && plan.contains("run     ./logstat"),
        "{plan}"
    );
}

#[test]
fn recordings_travel_and_a_diff_that_changes_nothing_is_acquitted() {
    let (_turn, scratch) = (quiet(), shop(&[("PROBES 6", "PROBES 80")]));
    scratch.ok("cd repo; git commit -qam longer; git tag -f before; make -s; hotdiff record -o ../before.pb.gz -- ./shop");
    edit(
        &scratch,
        &[(
            "WORK(6);",
            "int size = access(\"../slow\", F_OK) ? 6 : 300; WORK(size);",
        )],
    );
    scratch.ok("touch slow; cd repo; git commit -qam second; make -s; hotdiff record -o ../after.pb.gz -- ./shop; rm shop");
    assert!(share(&scratch.json("top after.pb.gz"), "price", "self") > 0.6);
    let triage = "triage --repo repo --before before.pb.gz --after after.pb.gz --model none";
    assert!(
        warnings(&scratch.json(&format!("{triage} --base HEAD --head before")))
            .contains("was recorded at commit")
    );

    scratch.write(
        "report.json",
        scratch
            .json(&format!("{triage} --base before --head HEAD"))
            .to_string(),
    );
    let report = scratch
        .json_of("hotdiff verify report.json --repo repo --threshold 200% --build make --format json -- ./shop");
    assert_eq!(report["explained"], false);
    assert!(
        report["verification"]["conclusion"]
            .as_str()
            .unwrap()
            .contains("innocent")
    );
}

#[test]
fn a_running_process_is_recorded() {
    let scratch = shop(&[("WORK(6);", "WORK(2000);")]);
    scratch.ok("cd repo; make -s; ./shop & trap \"kill $!\" EXIT; hotdiff record --pid $! --duration 500ms -o ../shop.pb.gz");
    assert!(share(&scratch.json("top shop.pb.gz"), "price", "self") > 0.8);
}

pub const TIMED: &str = "--model none --recorder none --budget 3s --format json";

/// A repository whose workload is a shell script, which the work tree makes slower.
pub fn script(path: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(&format!("repo/{path}"), "sleep 0.05\n");
    scratch.ok(&format!(
        "cd repo; git init -q; git add .; git commit -qm first; echo 'sleep 0.4' > {path}"
    ));
    scratch
}

#[test]
fn a_cause_in_the_benchmark_itself_is_found_from_its_folder_and_later() {
    let (_turn, scratch) = (quiet(), script("benches/load.sh"));
    scratch.ok("cd repo; git init -q stray");
    scratch.write(
        "report.json",
        scratch
            .json_of(&format!(
                "cd repo/benches; hotdiff run --base HEAD {TIMED} -- sh load.sh"
            ))
            .to_string(),
    );
    let report = scratch
        .json_of("cd repo/benches; hotdiff verify ~/report.json --yes --budget 3s --format json");
    assert_eq!(
        report["suspects"][0]["verified"]["outcome"], "confirmed",
        "{}",
        report["verification"]
    );
}

#[test]
fn both_sides_never_run_the_users_own_file() {
    let (_turn, scratch) = (quiet(), script("bin/load.sh"));
    scratch.refused(
        "run --repo repo --base HEAD -- sh $(pwd -P)/repo/bin/load.sh",
        &["in your own work tree"],
    );
    let report = scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD --copy bin {TIMED} -- sh bin/load.sh"
    ));
    assert_eq!(report["verdict"], "regression");
}

#[test]
fn one_stalled_run_is_no_pass() {
    let (_turn, scratch) = (quiet(), script("load.sh"));
    let stall = "echo >> ~/runs; if [ $(wc -l < ~/runs) = 3 ]; then sleep 3; fi; sleep 0.1";
    let report = scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD {TIMED} -- sh -c '{stall}'"
    ));
    assert_eq!(report["verdict"], "inconclusive");
}

#[test]
fn reverting_a_new_file_removes_it() {
    let (_turn, scratch) = (quiet(), script("load.sh"));
    scratch.ok("cd repo; git checkout -q .; echo on > checks.conf");
    let workload = "sh -c 'if [ -e checks.conf ]; then sleep 0.4; fi; sleep 0.05'";
    let report = scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD --verify {TIMED} -- {workload}"
    ));
    assert!(
        report["summary"]
            .as_str()
            .unwrap()
            .contains("caused by checks.conf:1"),
        "{}",
        report["summary"]
    );
}

#[test]
fn a_process_that_leaves_its_group_is_ended_too() {
    let scratch = script("load.sh");
    scratch.refused("run --repo repo --base HEAD --recorder none --timeout 2s -- sh -c 'setsid sleep 600 & echo $! > ~/stray; wait'", &["did not end"]);
    scratch.ok("test ! -e /proc/$(cat stray)");
}

#[test]
fn a_hook_may_run_it_and_verify_keeps_the_reports_threshold() {
    let (_turn, scratch) = (quiet(), shop(&[SLOW_PRICE]));
    let run = format!("hotdiff run {SHOP_FLAGS} --threshold 12% --format json -- ./shop");
    let report = scratch.json_of(&format!("GIT_DIR=$PWD/repo/.git {run} | tee saved.json"));
    assert_eq!(report["suspects"][0]["function"], "price");
    let verified = scratch.json("verify saved.json --yes --model none");
    assert_eq!(verified["noise"]["threshold"], 0.12);

    let id = report["suspects"][0]["id"].as_str().unwrap();
    scratch.ok(&format!("hotdiff verify --print-patch {id} --repo repo --base before -o undo; grep -q '^+.*WORK(6)' undo"));
}

#[test]
fn a_plain_cargo_project_is_built_with_its_lines() {
    let (_turn, scratch) = (quiet(), Scratch::new());
    scratch.write(
        "app/Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[profile.release]\nstrip = true",
    );
    scratch.write("app/src/main.rs", "fn spin() {\n    (0..30_000_000u32).for_each(|it| _ = std::hint::black_box(it));\n}\nfn main() {\n    spin();\n}\n");
    scratch
        .ok("cd app; git init -q; git add .; git commit -qm first; sed -i s/30_/900_/ src/main.rs");
    let report = scratch.json_of("unset CARGO_TARGET_DIR; hotdiff run --repo app --base HEAD --model none --format json --build 'cargo build --release' -- target/release/app");
    assert!(
        report["functions"].to_string().contains("app::spin"),
        "{}",
        warnings(&report)
    );
}
