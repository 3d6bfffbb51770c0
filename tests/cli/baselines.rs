//! Stored runs.

use serde_json::json;

use crate::scratch::Scratch;

fn with_results() -> Scratch {
    let scratch = Scratch::new();
    for (file, time) in [("fast.txt", 100), ("slow.txt", 200)] {
        scratch.write(
            file,
            (0..6)
                .map(|at| format!("BenchmarkA 1 {} ns/op\n", time + at))
                .collect::<String>(),
        );
    }
    scratch
}

#[test]
fn accepting_a_regression_records_who_and_why_and_keeps_the_old_version() {
    let scratch = with_results();
    scratch.refused(
        "baseline accept main slow.txt --reason TLS",
        &["no baseline `main`"],
    );
    scratch.ok("hotdiff baseline set main fast.txt; rm fast.txt");
    assert_eq!(
        scratch.json("review --baseline main --after slow.txt")["verdict"],
        "regression"
    );
    scratch.ok("hotdiff baseline accept main slow.txt --reason TLS");
    assert_eq!(
        scratch.json("review --baseline main --after slow.txt")["verdict"],
        "pass"
    );
    assert_eq!(
        scratch.json("review --baseline main@1 --after slow.txt")["verdict"],
        "regression"
    );
    let latest = &scratch.json("baseline show main")["baselines"][0];
    assert_eq!(
        latest["accepted"],
        json!({"by": "test <test>", "reason": "TLS", "replaces": 1})
    );
    assert!(latest["stored"].as_str().unwrap().ends_with('Z'));
    scratch.refused("baseline set ../main slow.txt", &["cannot name a baseline"]);
    scratch.refused("compare --baseline main --after slow.txt", &["no profile"]);
    scratch.ok("echo >> .perf-baselines/main/0002/1/slow.txt");
    scratch.refused(
        "review --baseline main --after slow.txt",
        &["slow.txt", "has changed"],
    );
}

#[test]
fn concurrent_and_killed_writers_lose_nothing() {
    let scratch = with_results();
    scratch.ok("for _ in $(seq 12); do hotdiff baseline set main fast.txt & done; wait");
    assert_eq!(scratch.json("baseline list")["baselines"][0]["number"], 12);
    for call in ["fsync:when=1", "fsync:when=3", "/^rename"] {
        let killed = scratch.run(&format!("strace -f -o /dev/null -e inject={call}:signal=KILL hotdiff baseline set main slow.txt; exit $?"));
        assert_eq!(killed.status, 137, "{}", killed.stderr);
    }
    assert_eq!(
        scratch.json("baseline show main")["baselines"]
            .as_array()
            .unwrap()
            .len(),
        12
    );
    assert_eq!(
        scratch.json("review --baseline main --after slow.txt")["verdict"],
        "regression"
    );
    assert_eq!(
        scratch.json("baseline set main slow.txt")["baselines"][0]["number"],
        13
    );
}

#[test]
fn stored_profiles_need_no_binaries() {
    let scratch = Scratch::new();
    scratch.ok("hotdiff baseline set main $SAMPLES/demo/before --symbols $SAMPLES/demo/symbols; mkdir new; cp $SAMPLES/demo/symbols/after.debug new");
    let report = scratch.json("triage --baseline main --after $SAMPLES/demo/after --symbols new --repo $SAMPLES/demo/source --diff $SAMPLES/demo/change.diff --model none");
    assert_eq!(
        [
            &report["suspects"][0]["function"],
            &report["suspects"][0]["confidence"]
        ],
        ["touch_session", "high"]
    );
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn the_first_version_of_the_format_opens() {
    let review = with_results()
        .json("review --baselines $SAMPLES/stored/baselines-v1 --baseline main --after slow.txt");
    assert_eq!(review["verdict"], "regression");
}

#[test]
fn a_stored_profile_is_narrowed_by_typed_flags_and_symbolized_by_the_teams_settings() {
    let scratch = Scratch::new();
    scratch.write("run.folded", "main;kept 300\nmain;dropped 700\n");
    scratch.ok("hotdiff baseline set main run.folded --ignore dropped");
    assert_eq!(
        scratch.json("compare --baseline main --after run.folded")["delta"]["before"],
        300.0
    );
    scratch.write("hotdiff.toml", "symbols = ['builds']\nignore = 'kept'");
    scratch.refused("baseline set main run.folded", &["builds"]);
    scratch.ok("mkdir builds; hotdiff baseline set main run.folded; cmp run.folded .perf-baselines/main/0002/1/run.folded");
}

#[test]
fn every_saved_result_renders_again() {
    let scratch = with_results();
    for command in [
        "baseline set main fast.txt >/dev/null; hotdiff baseline list",
        "review --list fast.txt",
        "doctor",
    ] {
        scratch.ok(&format!("hotdiff {command} --format json -o saved.json; hotdiff report saved.json --format json | cmp - saved.json"));
    }
}
