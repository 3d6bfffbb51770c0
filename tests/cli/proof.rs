//! What a revert may claim. The programs are shell scripts that sleep, so their times are exact.

use serde_json::Value;

use crate::lab::{TIMED, quiet};
use crate::scratch::Scratch;

/// Each file has its text before and after, and the after side is committed.
pub fn project(files: &[(&str, &str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    files
        .iter()
        .for_each(|(name, before, _)| scratch.write(&format!("repo/{name}"), before));
    scratch.ok("cd repo; git init -q; git add .; git commit -qm first");
    files
        .iter()
        .for_each(|(name, _, after)| scratch.write(&format!("repo/{name}"), after));
    scratch.ok("cd repo; git commit -qam second");
    scratch
}

pub fn verify(scratch: &Scratch, workload: &str) -> Value {
    scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD~ --verify {TIMED} -- sh -ec '{workload}'"
    ))
}

pub fn confirmed(report: &Value) -> Vec<&str> {
    let suspects = report["suspects"].as_array().unwrap().iter();
    let proven = suspects.filter(|it| it["verified"]["outcome"] == "confirmed");
    proven.map(|it| it["file"].as_str().unwrap()).collect()
}

#[test]
fn changes_that_work_only_together_are_narrowed_and_not_confirmed() {
    let (_turn, scratch) = (
        quiet(),
        project(&[
            ("one/a.sh", "old=1\n", "new=1\n"),
            (
                "one/b.sh",
                "test $old; sleep 0.05\n",
                "test $new; sleep 0.3\n",
            ),
        ]),
    );
    let report = verify(&scratch, ". one/a.sh; . one/b.sh");
    let narrowed = &report["verification"]["narrowed"];
    assert_eq!(confirmed(&report), [""; 0]);
    assert_eq!(
        narrowed["changes"].as_array().unwrap().len(),
        2,
        "{}",
        report["verification"]
    );
    assert_eq!(narrowed["commit"]["subject"], "second");
    assert!(
        report["summary"]
            .as_str()
            .unwrap()
            .contains("narrowed to 2 changes of commit")
    );
}

#[test]
fn a_revert_that_skips_the_work_is_no_cure() {
    let (_turn, scratch) = (
        quiet(),
        project(&[
            ("a.sh", "key=old\n", "key=new\n"),
            ("b.sh", "lock=old\n", "lock=new\n"),
            ("c.sh", "sleep 0.05\n", "sleep 0.3\n"),
        ]),
    );
    let workload = ". ./a.sh; . ./b.sh; served=0; if [ $key = $lock ]; then . ./c.sh; served=9; fi";
    for result in ["echo process $$ served $served", "echo $served > result"] {
        let report = verify(&scratch, &format!("{workload}; {result}"));
        assert_eq!(confirmed(&report), ["c.sh"], "{}", report["verification"]);
    }
}

#[test]
fn a_revert_that_looks_like_a_cure_only_once_is_not_confirmed() {
    let (_turn, scratch) = (
        quiet(),
        project(&[
            ("a.sh", "lucky=1\n", "lucky=\n"),
            ("b.sh", "slow=\n", "slow=1\n"),
        ]),
    );
    // Without the first change the program is fast for three runs, which are enough to steer by, to
    // measure it once and to warm up its clean build. Then its luck is over.
    let workload = ". ./a.sh; . ./b.sh; sleep 0.05; if [ $slow ]; then [ $lucky ] && echo >> ~/luck && [ $(wc -l < ~/luck) -le 3 ] || sleep 0.3; fi";
    let report = verify(&scratch, workload);
    assert!(
        !confirmed(&report).contains(&"a.sh"),
        "{}",
        report["suspects"]
    );
}

#[test]
fn a_revert_that_fails_once_is_tried_again_and_one_that_hangs_is_stopped() {
    let (_turn, scratch) = (
        quiet(),
        project(&[
            ("a.sh", "hangs=1\n", "hangs=\n"),
            ("b.sh", "slow=\n", "slow=1\n"),
        ]),
    );
    let workload = ". ./a.sh; . ./b.sh; sleep 0.05; case $hangs-$slow in 1-1) sleep 600;; -1) sleep 0.3;; -) echo >> ~/runs; [ $(wc -l < ~/runs) != 2 ];; esac";
    assert_eq!(confirmed(&verify(&scratch, workload)), ["b.sh"]);
}

#[test]
fn to_bisect_a_run_that_reaches_the_timeout_is_slow() {
    let (_turn, scratch) = (
        quiet(),
        project(&[("job.sh", "sleep 0.05\n", "sleep 0.05 # the same\n")]),
    );
    scratch.ok("cd repo; echo 'sleep 600' > job.sh; git commit -qam hang; echo >> job.sh; git commit -qam last");
    let report = scratch.json_of(&format!(
        "hotdiff bisect --repo repo --base HEAD~3 --head HEAD --timeout 500ms {TIMED} -- sh job.sh"
    ));
    assert_eq!(
        report["experiment"]["bisection"]["first_slow"]["subject"],
        "hang"
    );
}

/// The slow change adds 1 to the result, and the other change takes it away again.
#[test]
fn a_saved_run_is_not_confirmed_by_a_revert_that_changes_the_result() {
    let program = |work: &str, rest: &str| {
        format!(
            "def work():\n    return {work}\n\ndef rest():\n    return {rest}\n\n\
             print(work() + rest())\n"
        )
    };
    let before = program("0", "5");
    let after = program("min(range(1, 20_000_000))", "4");
    let (_turn, scratch) = (quiet(), project(&[("app.py", &before, &after)]));

    scratch.run("cd repo; hotdiff run --base HEAD~ --format json -o ../saved -- python3 app.py");
    let report = scratch.json_of("cd repo; hotdiff verify ../saved --yes --format json");
    let first = &report["suspects"][0];
    assert_eq!(first["function"], "work");
    assert_ne!(first["verified"]["outcome"], "confirmed", "{first}");
}
