//! How the search gets to a cause, and how it ends. The programs are shell scripts that sleep.

use serde_json::{Value, json};

use crate::lab::{TIMED, quiet};
use crate::proof::{confirmed, project, verify};
use crate::scratch::Scratch;

/// Commits a harmless edit together with what `change` does, after `set_up` has made the before
/// side. The workload is slow if the shell condition `is_slow` holds.
fn verify_beside_an_edit(set_up: &str, change: &str, is_slow: &str) -> (Scratch, Value) {
    let scratch = Scratch::new();
    scratch.ok(&format!(
        "git init -q repo; cd repo; echo x=1 > a.sh; {set_up}; git add .; git commit -qm first; \
         echo x=2 > a.sh; {change}; git add .; git commit -qm second"
    ));
    let report = verify(
        &scratch,
        &format!("sleep 0.05; if {is_slow}; then sleep 0.3; fi"),
    );
    (scratch, report)
}

/// Applies the revert that a report prints for its first suspect, and lists what still differs
/// from the before side.
fn left_after_printed_revert(scratch: &Scratch, report: &Value) -> String {
    let revert = report["suspects"][0]["verify"].as_str().unwrap();
    scratch.ok(&format!("cd repo; {revert}; git diff --name-only HEAD~"))
}

#[test]
fn a_binary_file_a_mode_and_a_link_are_each_reverted() {
    let _turn = quiet();
    for (set_up, change, is_slow) in [
        ("printf 'a\\0' > it", "printf 'b\\0' > it", "grep -aq b it"),
        ("echo same > it", "chmod +x it", "[ -x it ]"),
        ("ln -s old it", "ln -sf new it", "[ $(readlink it) = new ]"),
    ] {
        let (scratch, report) = verify_beside_an_edit(set_up, change, is_slow);

        assert_eq!(
            confirmed(&report),
            ["it"],
            "{change}: {}",
            report["verification"]
        );
        assert_eq!(
            left_after_printed_revert(&scratch, &report),
            "a.sh\n",
            "{change}"
        );
    }
}

#[test]
fn a_submodule_is_reverted() {
    let _turn = quiet();
    let (_, report) = verify_beside_an_edit(
        "git init -q ../library; git -C ../library commit -q --allow-empty -m old; \
         git -c protocol.file.allow=always submodule -q add \"$PWD/../library\" library",
        "(cd library; touch slow; git add slow; git commit -qm new)",
        "[ -e library/slow ]",
    );

    assert_eq!(
        confirmed(&report),
        ["library"],
        "{}",
        report["verification"]
    );
}

#[test]
fn the_history_leads_to_a_line_that_later_commits_have_moved() {
    let (_turn, scratch) = (
        quiet(),
        project(&[("job.sh", "pause=0.05\n", "pause=0.05\nx=1\n")]),
    );
    scratch.ok("cd repo; sed -i s/0.05/0.3/ job.sh; git commit -qam slow; \
         for n in 1 2 3; do sed -i \"1i y$n=1\\n\" job.sh; echo z=$n > $n.sh; git add .; \
         git commit -qm later; done");
    let report = scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD~5 --verify {TIMED} -- sh -c '. ./job.sh; sleep $pause'"
    ));

    let commit = &report["verification"]["bisection"]["first_slow"];
    assert_eq!(commit["subject"], "slow");
    assert_eq!(confirmed(&report), ["job.sh"]);
    assert_eq!(report["suspects"][0]["lines"], json!([7, 7]));
    let last_line = report["summary"].as_str().unwrap();
    assert!(
        last_line.contains(&commit["hash"].as_str().unwrap()[..12]),
        "{last_line}"
    );
}

#[test]
fn a_change_that_others_need_is_applied_to_the_before_side() {
    let (_turn, scratch) = (
        quiet(),
        project(&[
            ("one/a.sh", "sleep 0.05\n", "sleep 0.3; ready=1\n"),
            ("two/b.sh", "true\n", "test $ready\n"),
        ]),
    );
    let report = verify(&scratch, ". one/a.sh; . two/b.sh");

    assert_eq!(
        confirmed(&report),
        ["one/a.sh"],
        "{}",
        report["verification"]
    );
    assert_eq!(report["suspects"][0]["verified"]["applied_forwards"], true);
}

/// Makes a project in which the build of any revert waits for as long as the file `hold` exists.
/// Returns it with the command that verifies it.
fn with_stuck_reverts() -> (Scratch, String) {
    let scratch = project(&[
        ("a.sh", "x=1\n", "x=2\n"),
        ("b.sh", "sleep 0.05\n", "sleep 0.3\n"),
    ]);
    scratch.write("hold", "");
    scratch.write(
        "build.sh",
        "case $(cat a.sh b.sh) in x=1*0.3|x=2*0.05) touch ~/stuck; \
         while [ -e ~/hold ]; do sleep 0.1; done;; esac",
    );
    (
        scratch,
        format!("hotdiff run --repo repo --base HEAD~ --verify --build 'sh ~/build.sh' {TIMED}"),
    )
}

#[test]
fn the_time_limit_ends_in_a_report_that_says_how_to_go_on() {
    let (_turn, (scratch, command)) = (quiet(), with_stuck_reverts());
    let stopped = scratch.json_of(&format!("{command} --time-limit 3s -- sh b.sh"));

    let verification = &stopped["verification"];
    assert_eq!(
        verification["stopped"],
        json!({"kind": "time-limit", "seconds": 3})
    );
    assert!(
        verification["conclusion"]
            .as_str()
            .unwrap()
            .contains("run the same command again")
    );

    let finished = scratch.json_of(&format!("rm hold; {command} -- sh b.sh"));
    assert_eq!(confirmed(&finished), ["b.sh"]);
    assert_eq!(
        finished["experiment"]["timing"],
        stopped["experiment"]["timing"]
    );
}

#[test]
fn an_interrupt_ends_in_a_report() {
    let (_turn, (scratch, command)) = (quiet(), with_stuck_reverts());
    // The sender is a child that hotdiff inherits from the shell, and must leave alive.
    let report = scratch.json_of(&format!(
        "(until [ -e stuck ]; do sleep 0.1; done; kill -INT $$) & \
         exec {command} --time-limit 60s -- sh b.sh"
    ));

    assert_eq!(report["verdict"], "regression");
    assert_eq!(report["verification"]["stopped"]["kind"], "interrupted");
}

#[test]
fn a_build_that_overlooks_changes_confirms_no_innocent_one() {
    let (_turn, scratch) = (
        quiet(),
        project(&[
            ("a.sh", "x=1\n", "x=2\n"),
            ("b.sh", "sleep 0.05\n", "sleep 0.3\n"),
            ("c.sh", "y=1\n", "y=2\n"),
        ]),
    );
    // The first build makes the program again only when c.sh changes, and the second never does.
    for is_fresh in ["cmp -s c.sh seen", "[ -e program ]"] {
        let report = scratch.json_of(&format!(
            "hotdiff run --repo repo --base HEAD~ --verify {TIMED} \
             --build '{is_fresh} || cp b.sh program; cp c.sh seen' -- sh program"
        ));

        assert_eq!(
            confirmed(&report),
            ["b.sh"],
            "{is_fresh}: {}",
            report["verification"]
        );
    }
}

#[test]
fn the_history_is_followed_into_a_merged_branch() {
    let (_turn, scratch) = (
        quiet(),
        project(&[("job.sh", "sleep 0.05\n", "sleep 0.05\nx=1\n")]),
    );
    scratch.ok(
        "cd repo; git switch -qc topic; touch one; git add .; git commit -qm one; \
         sed -i s/0.05/0.3/ job.sh; git commit -qam slow; touch two; git add .; git commit -qm two; \
         git switch -q -; git merge -q --no-ff topic -m merge",
    );
    let report = scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD~2 --verify {TIMED} -- sh job.sh"
    ));

    assert_eq!(
        report["verification"]["bisection"]["first_slow"]["subject"],
        "slow"
    );
}

#[test]
fn a_revert_that_saves_time_elsewhere_is_no_cure() {
    // The loop stays in registers. One that counts in memory can be twice as slow in one build as in
    // the next, and a revert would then really recover only a part.
    let before = "#define WORK(n) for (register unsigned i = 0, x = 3; i < (n) * 8000000u; i++) x *= x\n\
                  void draw(void) { WORK(26); }\n\
                  void list(void) { WORK(2); }\n\
                  void page(void) { }\n\
                  int main(void) { list(); page(); draw(); }\n";
    // The drawing moves into `page`. Reverting that alone loses it, which outweighs what `list`
    // adds.
    let after = before
        .replace("WORK(2);", "WORK(22);")
        .replace(" draw(); }", " }")
        .replace("{ }", "{ draw(); }");
    let (_turn, scratch) = (quiet(), project(&[("app.c", before, &after)]));
    let mut report = scratch.json_of(
        "hotdiff run --repo repo --base HEAD~ --model none --suspects 9 --format json \
         --build 'gcc -g app.c' -- ./a.out",
    );

    let suspects = report["suspects"].as_array_mut().unwrap();
    suspects.sort_by_key(|suspect| suspect["function"] != "page");
    scratch.write("report.json", report.to_string());
    let proven = scratch.json("verify report.json --yes --model none");

    let outcome = |function: &str| {
        let mut suspects = proven["suspects"].as_array().unwrap().iter();
        suspects
            .find(|suspect| suspect["function"] == function)
            .unwrap()["verified"]["outcome"]
            .clone()
    };
    assert_eq!(
        ["list", "page"].map(outcome),
        ["confirmed", "saves-elsewhere"],
        "{}",
        proven["suspects"]
    );
}

#[test]
fn a_commit_whose_cost_was_later_taken_away_is_not_blamed() {
    let (_turn, scratch) = (
        quiet(),
        project(&[
            ("a.sh", "early=0.05\n", "early=0.3\n"),
            ("b.sh", "x=1\n", "x=2\n"),
        ]),
    );
    scratch.ok("cd repo; touch one; git add .; git commit -qm other; \
         echo 'early=0.05' > c.sh; echo 'late=0.25' > d.sh; git add .; git commit -qm last");
    let report = scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD~3 --verify {TIMED} -- \
         sh -c 'for file in *.sh; do . ./$file; done; sleep $early $late'"
    ));

    assert_eq!(confirmed(&report), ["d.sh"], "{}", report["verification"]);
}

#[test]
fn uncommitted_changes_are_not_called_a_commit() {
    let (_turn, scratch) = (
        quiet(),
        project(&[("job.sh", "sleep 0.05\n", "sleep 0.05\nx=1\n")]),
    );
    scratch.ok("cd repo; sed -i s/0.05/0.3/ job.sh");
    let report = verify(&scratch, "sh job.sh");

    assert_eq!(confirmed(&report), ["job.sh"]);
    assert!(!report["summary"].as_str().unwrap().contains("commit"));
    assert_eq!(report["verification"]["bisection"], Value::Null);
}
