//! Ranking, on a real repository with profiles that are written by hand, a line for each stack.

use serde_json::{Value, json};

use crate::scratch::{Scratch, warnings};

const SHOP: &str = "\
LIMIT = 64

def price(item):
    base = item.cost
    tax = base * 2
    return base + tax

def search(rows):
    for row in rows[:LIMIT]:
        row.check()

def checkout(cart):
    log(cart)
    for item in cart:
        price(item)
    search(cart)
";
const BEFORE: &str = "checkout:13 1000 / checkout:15;price:4 500 / checkout:15;price:5 500 / checkout:16;search:10 1000";
const FILES: &str = "--before before.txt --after after.txt --model none";

/// Commits the shop, makes these replacements in the work tree, and writes the profiles.
fn shop(edits: &[(&str, &str)], after: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("src/shop.py", SHOP);
    scratch.ok("git init -q; git add src; git commit -qm first");
    scratch.write(
        "src/shop.py",
        edits
            .iter()
            .fold(SHOP.to_owned(), |text, (old, new)| text.replace(old, new)),
    );
    scratch.write("before.txt", folded(BEFORE));
    scratch.write("after.txt", folded(after));
    scratch
}

fn folded(stacks: &str) -> String {
    let frame = regex::Regex::new(r"(\w+):(\d+)").unwrap();
    frame
        .replace_all(&stacks.replace(" / ", "\n"), "$1 (/ci/job/src/shop.py:$2)")
        .into_owned()
}

fn triage(scratch: &Scratch) -> Value {
    scratch.json(&format!("triage {FILES} --base HEAD"))
}

#[track_caller]
fn assert_first(report: &Value, line: u32, confidence: &str) {
    let first = &report["suspects"][0];
    assert_eq!(
        (&first["file"], &first["lines"], &first["confidence"]),
        (
            &json!("src/shop.py"),
            &json!([line, line]),
            &json!(confidence)
        ),
        "{}",
        report["suspects"]
    );
}

const SLOW_TAX: (&str, &str) = ("base * 2", "rate(item) * base");
const TOUCHED_CALL: (&str, &str) = ("        price(item)", "        price(item=item)");
const SLOW_TAX_AFTER: &str = "checkout:13 1000 / checkout:15;price:4 500 / checkout:15;price:5 4000 / checkout:16;search:10 1000";

#[test]
fn a_touched_caller_is_not_blamed_for_its_callee() {
    assert_first(
        &triage(&shop(&[SLOW_TAX, TOUCHED_CALL], SLOW_TAX_AFTER)),
        5,
        "high",
    );
}

#[test]
fn a_touched_callee_is_not_blamed_for_being_called_more() {
    let edits = [
        ("base * 2", "2 * base"),
        (
            "        price(item)",
            "        price(item) + price(item) + price(item)",
        ),
    ];
    let report = triage(&shop(
        &edits,
        "checkout:13 1000 / checkout:15;price:4 1500 / checkout:15;price:5 1500 / checkout:16;search:10 1000",
    ));
    assert_eq!(report["suspects"][0]["lines"], json!([15, 15]));
}

#[test]
fn a_loop_with_another_bound_is_blamed_for_its_body() {
    let edits = [
        ("rows[:LIMIT]", "rows[:LIMIT * 4]"),
        ("    search(cart)", "    search(list(cart))"),
    ];
    let after = BEFORE.replace("search:10 1000", "search:10 4000");
    assert_first(&triage(&shop(&edits, &after)), 9, "high");
}

#[test]
fn a_constant_is_tied_to_the_function_that_uses_it() {
    let report = triage(&shop(
        &[("64", "512"), ("base * 2", "2 * base")],
        &BEFORE.replace("search:10 1000", "search:10 8000"),
    ));
    assert_first(&report, 1, "medium");
    assert!(report["suspects"][0]["why"].as_str().unwrap().starts_with(
        "This changes LIMIT. That is used by search, whose cost went from 1000 to 8000"
    ));
}

#[test]
fn an_innocent_diff_is_not_blamed() {
    let report = triage(&shop(
        &[("base * 2", "2 * base")],
        &BEFORE.replace("search:10 1000", "search:10 8000"),
    ));
    assert_eq!(
        (&report["verdict"], &report["explained"]),
        (&json!("regression"), &json!(false))
    );
    assert!(
        report["suspects"]
            .as_array()
            .unwrap()
            .iter()
            .all(|suspect| suspect["confidence"] == "low")
    );
    assert_eq!(report["delta"]["grown"][0]["name"], "search");
}

#[test]
fn results_from_elsewhere_rank_the_rest_again() {
    let scratch = shop(&[SLOW_TAX, TOUCHED_CALL], SLOW_TAX_AFTER);
    let id = triage(&scratch)["suspects"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let tried = |share| scratch.json(&format!("triage {FILES} --base HEAD --tried {id}={share}"));
    let (cleared, proven) = (tried("2%"), tried("97%"));
    assert_eq!(cleared["suspects"][0]["lines"], json!([15, 15]));
    assert_eq!(cleared["suspects"][1]["verified"]["outcome"], "ruled-out");
    assert_first(&proven, 5, "high");
    assert_eq!(proven["suspects"][0]["verified"]["recovered"], 0.97);
    scratch.refused(
        &format!("triage {FILES} --base HEAD --tried 0000=5%"),
        &["`0000`"],
    );
}

#[test]
fn a_part_that_the_profiles_do_not_point_to_is_not_sure() {
    let edits = [SLOW_TAX, ("row.check()", "row.check(True)")];
    let first_id = |scratch: &Scratch| {
        triage(scratch)["suspects"][0]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let idle = first_id(&shop(
        &edits,
        &BEFORE.replace("search:10 1000", "search:10 4000"),
    ));
    let scratch = shop(&edits, SLOW_TAX_AFTER);

    let tried = format!("--tried {}=45% --tried {idle}=40%", first_id(&scratch));
    let report = scratch.json(&format!("triage {FILES} --base HEAD {tried}"));
    assert_first(&report, 5, "high");
    assert_eq!(report["suspects"][1]["confidence"], "medium");
    assert!(
        report["summary"]
            .as_str()
            .unwrap()
            .contains("partly caused by")
    );
}

#[test]
fn each_suspect_names_its_commit() {
    let scratch = shop(&[SLOW_TAX], SLOW_TAX_AFTER);
    scratch.ok("GIT_AUTHOR_NAME=Ada git commit -qam 'Look rates up'; echo '# end' >> src/shop.py; git commit -qam Comment");
    for head in ["--head HEAD", ""] {
        let commit =
            &scratch.json(&format!("triage {FILES} --base HEAD~2 {head}"))["suspects"][0]["commit"];
        assert_eq!(
            (&commit["author"], &commit["subject"]),
            (&json!("Ada"), &json!("Look rates up"))
        );
    }
}

#[test]
fn within_noise_there_are_no_suspects() {
    for (after, verdict) in [
        (BEFORE.to_owned(), "pass"),
        (
            BEFORE.replace("1000", "1400").replace("500", "700"),
            "inconclusive",
        ),
    ] {
        let report = triage(&shop(&[SLOW_TAX], &after));
        assert_eq!(
            (
                &report["verdict"],
                &report["explained"],
                &report["suspects"]
            ),
            (&json!(verdict), &json!(null), &json!([]))
        );
    }
}

#[test]
fn every_way_to_give_the_diff_names_the_same_suspect() {
    let scratch = shop(&[SLOW_TAX, TOUCHED_CALL], SLOW_TAX_AFTER);
    let state = "git status --porcelain -uno; sha256sum .git/index";
    let untouched = scratch.ok(state);
    let id = triage(&scratch)["suspects"][0]["id"].clone();
    assert_eq!(scratch.ok(state), untouched);
    scratch.ok("git diff > change.diff; git commit -qam second; mkdir empty");
    for diff in [
        "--base HEAD~ --head HEAD",
        "--base HEAD~ --repo src",
        "--diff change.diff",
        "--diff - < change.diff",
    ] {
        assert_eq!(
            scratch.json(&format!("triage {FILES} {diff}"))["suspects"][0]["id"],
            id,
            "{diff}"
        );
    }
    scratch.ok("rm -rf .git src");
    let alone = scratch.json(&format!("triage {FILES} --diff change.diff"));
    assert_eq!(alone["suspects"][0]["lines"], json!([5, 5]));
    assert!(warnings(&alone).contains("hunk headers alone"));
}

#[test]
fn frames_without_files_are_matched_by_name() {
    let scratch = shop(&[SLOW_TAX, TOUCHED_CALL], "");
    scratch.write(
        "before.txt",
        "shop.checkout 1000\nshop.checkout;shop.price 1000\nshop.checkout;other.price 1000",
    );
    scratch.write("after.txt", "shop.checkout 1000\nshop.checkout;shop.price 1000\nshop.checkout;shop.price;rate 4000\nshop.checkout;other.price 1000");
    assert_eq!(triage(&scratch)["suspects"][0]["function"], "price");
}

#[test]
fn without_lines_a_call_is_placed_by_the_name_that_it_calls() {
    let scratch = shop(
        &[
            ("log(cart)", "log(cart, 2)"),
            ("search(cart)", "search(cart * 9)"),
        ],
        "",
    );
    scratch.write("before.txt", "checkout;log 1000\ncheckout;search 1000");
    scratch.write("after.txt", "checkout;log 1000\ncheckout;search 9000");
    assert_first(&triage(&scratch), 16, "high");
}

#[test]
fn a_namesake_file_of_a_dependency_is_not_the_repositorys() {
    let scratch = shop(
        &[SLOW_TAX],
        &BEFORE.replace(
            "checkout:13 1000",
            "checkout:13 1000 / checkout:13;emit (/lib/site-packages/x/src/shop.py@5) 4000",
        ),
    );
    scratch.ok("sed -i s/@/:/ after.txt");
    assert_eq!(
        triage(&scratch)["suspects"][0]["evidence"]["on_lines"],
        json!([500.0, 500.0])
    );
}

#[test]
fn profiles_of_other_source_get_a_warning() {
    let shifted = triage(&shop(
        &[SLOW_TAX, ("LIMIT = 64", "LIMIT = 64\n\n\n\n\n\n\n")],
        SLOW_TAX_AFTER,
    ));
    assert!(
        warnings(&shifted).contains("after profile does not seem to come from this version"),
        "{}",
        warnings(&shifted)
    );
}

#[test]
fn without_git_there_is_still_a_report() {
    let scratch = shop(&[SLOW_TAX], SLOW_TAX_AFTER);
    let outcome = scratch.run(&format!(
        "PATH=$(dirname $(which hotdiff)) hotdiff triage {FILES} --base HEAD"
    ));
    assert_eq!(outcome.status, 1);
    assert!(
        outcome.stdout.contains("price") && outcome.stderr.contains("git could not be run"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn hostile_text_stays_text() {
    let scratch = shop(
        &[("base * 2", "rate(\"``` \x1b[2J <img src=x>\")")],
        SLOW_TAX_AFTER,
    );
    scratch.ok("mv before.txt \"it's \\$(touch owned).txt\"");
    let command = "hotdiff triage --before it* --after after.txt --model none --base HEAD --workload '<b>*x*' --format";
    let (text, markdown) = (
        scratch.run(&format!("{command} text")).stdout,
        scratch.run(&format!("{command} markdown")).stdout,
    );
    assert!(
        text.contains(r"\u{1b}[2J") && !markdown.contains('\x1b'),
        "{text}"
    );
    assert!(
        markdown.contains("````diff\n") && markdown.contains(r"&lt;b\>\*x\*"),
        "{markdown}"
    );
    let recheck = text
        .lines()
        .find(|line| line.contains("hotdiff compare"))
        .unwrap();
    assert_eq!(
        scratch
            .run(&recheck.replace("REVERTED", "after.txt"))
            .status,
        1
    );
    assert!(!scratch.path("owned").exists());
}

/// Triages two versions of one file, whose profiles are written as for [`shop`].
fn triage_of(old: &str, new: &str, before: &str, after: &str) -> Value {
    let scratch = shop(&[], after);
    scratch.write("src/shop.py", old);
    scratch.ok("git commit -qam second");
    scratch.write("src/shop.py", new);
    scratch.write("before.txt", folded(before));
    triage(&scratch)
}

#[test]
fn a_field_is_blamed_for_the_line_that_reads_it() {
    let old = "class Index:\n    def __init__(self, words):\n        self.stop = set(words)\n\n    def find(self, text):\n        parts = text.split()\n        kept = [it for it in parts if it not in self.stop]\n        return sorted(kept)\n";
    let new = old
        .replace("set(words)", "list(words)")
        .replace("sorted(kept)", "sorted(kept)[:9]");
    let profile = |lookups| format!("find:6 1000 / find:7 {lookups} / find:8 300 / __init__:2 900");

    // More stop words would give the same profile, so the suspect is first but not trusted.
    assert_first(
        &triage_of(old, &new, &profile(500), &profile(4000)),
        3,
        "low",
    );
}

#[test]
fn a_replaced_exit_is_blamed_in_a_function_that_fills_the_profile() {
    let old = "def search(rows, goal):\n    for row in rows:\n        if row == goal:\n            break\n        row.visit()\n\ndef main():\n    load()\n    search(ROWS, 1)\n";
    let new = old
        .replace("row == goal", "row.seen")
        .replace("break", "continue");
    let profile = |visits| format!("main:8 120 / main:9;search:5 {visits}");
    let report = triage_of(old, &new, &profile(800), &profile(6000));
    assert_eq!(
        [&report["explained"], &report["suspects"][0]["lines"]],
        [&json!(true), &json!([3, 4])]
    );
}

#[test]
fn swapped_sides_and_swapped_revisions_are_pointed_out() {
    let scratch = shop(&[SLOW_TAX], SLOW_TAX_AFTER);
    scratch.ok("git commit -qam second");
    let text = scratch.ok("hotdiff triage --before after.txt --after before.txt --base HEAD~");
    assert!(text.contains("the after side is the faster one"), "{text}");
    let warned =
        |range| warnings(&scratch.json(&format!("triage {FILES} {range}"))).contains("ancestor");
    assert_eq!(
        ["--base HEAD --head HEAD~", "--base HEAD~ --head HEAD"].map(warned),
        [true, false]
    );
}

#[test]
fn nothing_is_blamed_for_growing_from_a_side_without_names() {
    let scratch = shop(&[SLOW_TAX], SLOW_TAX_AFTER);
    scratch.write("before.txt", "[unknown] 3000");
    let report = triage(&scratch);
    assert_eq!(
        [&report["verdict"], &report["explained"]],
        [&json!("regression"), &json!(false)]
    );
}

#[test]
fn a_benchmark_that_runs_for_a_set_time_needs_its_operations() {
    let scratch = Scratch::new();
    scratch.write(
        "old",
        "testing.(*B).runN;parse 500\ntesting.(*B).runN;sum 500",
    );
    scratch.write(
        "new",
        "testing.(*B).runN;parse 800\ntesting.(*B).runN;sum 200",
    );
    let report = scratch.json("compare --before old --after new");
    assert_eq!(report["verdict"], "inconclusive");
    assert!(
        report["noise"]["note"]
            .as_str()
            .unwrap()
            .contains("-benchtime")
    );
    assert_eq!(
        scratch.json("compare --before old --after new --operations 5,2")["verdict"],
        "regression"
    );
}
