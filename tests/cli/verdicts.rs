//! Profiles and results that must not pass, and others that must not raise an alarm.

use serde_json::{Value, json};

use crate::scratch::Scratch;

const COMPARE: &str = "compare --before before --after after";

/// A folder for each side, with one file for each text.
fn sides(before: &[&str], after: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for (side, texts) in [("before", before), ("after", after)] {
        for (number, text) in texts.iter().enumerate() {
            scratch.write(&format!("{side}/{number}"), text);
        }
    }
    scratch
}

/// The verdict, and the kind of each doubt.
fn outcome(report: &Value) -> String {
    let doubts = report["doubts"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| &it["kind"]);
    let words: Vec<_> = [&report["verdict"]]
        .into_iter()
        .chain(doubts)
        .map(Value::as_str)
        .collect();
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn compared(before: &[&str], after: &[&str]) -> String {
    outcome(&sides(before, after).json(COMPARE))
}

/// The text of `perf script`: `count` samples of 1 ms in one function, spread over `seconds`.
fn samples(event: &str, function: &str, count: u32, seconds: f64) -> String {
    let sample = |number| {
        let time = 100.0 + seconds * f64::from(number) / f64::from(count - 1);
        format!(
            "app 7 {time:.6}: 1000000 {event}:\n\t11a0 {function} (/app)\n\t1100 main (/app)\n\n"
        )
    };
    (0..count).map(sample).collect()
}

#[test]
fn a_pass_needs_a_bound() {
    assert_eq!(
        compared(
            &["m 7000", "m 9900", "m 15000"],
            &["m 7500", "m 9800", "m 14000"]
        ),
        "inconclusive"
    );
    assert_eq!(
        compared(
            &["m 9900", "m 9950", "m 9990"],
            &["m 9910", "m 9970", "m 9980"]
        ),
        "pass"
    );
    assert_eq!(compared(&["m 150"], &["m 150"]), "inconclusive");
}

#[test]
fn a_side_that_is_cut_short_never_passes() {
    let whole = samples("cpu-clock", "work", 2000, 2.0);
    let last_call = whole.rfind("\t1100").unwrap();
    for cut in [&whole[..last_call], &whole[..last_call + 9]] {
        assert_eq!(compared(&[&whole], &[cut]), "inconclusive cut-short");
    }
    assert_eq!(compared(&[&whole], &[whole.trim_end()]), "pass");
    assert_eq!(
        compared(&["m;a 5000\n"], &["m;a 5000\nm;b"]),
        "inconclusive cut-short"
    );

    // What is missing after can only add to a regression. What is missing before can fake one.
    assert_eq!(
        compared(&["m;a 900\nm;b 900\n"], &["m;a 9000\nm;b 900\nm;c"]),
        "regression cut-short"
    );
    assert_eq!(
        compared(&["m;a 900\nm;b 900\nm;c"], &["m;a 9000\nm;b 900\n"]),
        "inconclusive cut-short"
    );
}

#[test]
fn the_demo_does_not_pass_once_its_files_are_cut() {
    let scratch = Scratch::new();
    scratch.ok("mkdir cut; for file in $SAMPLES/demo/after/*; do gzip -dcf $file > whole; head -c $(($(wc -c < whole) * 4 / 10)) whole > cut/${file##*/}; done");
    let report = scratch
        .json("compare --before $SAMPLES/demo/before --after cut --symbols $SAMPLES/demo/symbols");
    assert!(
        outcome(&report).starts_with("inconclusive cut-short"),
        "{}",
        report["summary"]
    );
}

#[test]
fn a_recording_of_a_failed_run_never_passes() {
    let scratch = Scratch::new();
    let record = "hotdiff record -o $name.pb.gz -- node -e 'for (const end = Date.now() + 300; Date.now() < end; ); process.exit(+process.env.STATUS)'";
    scratch.ok(&format!(
        "name=good; STATUS=0 {record}; name=bad; STATUS=3 {record}"
    ));
    let report = scratch.json("compare --before good.pb.gz --after bad.pb.gz --threshold 900%");
    assert_eq!(outcome(&report), "inconclusive run-failed");
}

#[test]
fn both_kinds_of_core_count() {
    let run = |efficient| {
        samples("cpu_core/cycles/", "fast", 1000, 1.0)
            + &samples("cpu_atom/cycles/", "slow", efficient, 1.0)
    };
    let report = sides(&[&run(1000)], &[&run(3000)]).json(COMPARE);
    assert_eq!(
        (&report["verdict"], &report["delta"]["change"]),
        (&json!("regression"), &json!(1.0))
    );

    let one_kind = samples("cpu_core/cycles/", "fast", 1000, 1.0);
    assert_eq!(
        sides(&[&one_kind], &[&run(3000)]).json(COMPARE)["delta"]["change"],
        3.0
    );
}

#[test]
fn another_metric_that_grew_bars_a_pass_until_one_is_chosen() {
    let run = |faults| {
        samples("cpu-clock", "work", 2000, 2.0) + &samples("page-faults", "grow", faults, 2.0)
    };
    let scratch = sides(&[&run(100)], &[&run(900)]);
    let report = scratch.json(COMPARE);
    assert_eq!(outcome(&report), "inconclusive unjudged");
    assert!(
        report["summary"]
            .as_str()
            .unwrap()
            .contains("page-faults grew, most of all in grow")
    );
    assert_eq!(
        outcome(&scratch.json(&format!("{COMPARE} --metric cpu-clock"))),
        "pass"
    );
}

#[test]
fn the_threads_of_one_node_process_are_one_run() {
    let scratch = Scratch::new();
    scratch.write(
        "app.js",
        "const { Worker, isMainThread } = require('worker_threads');
        function spin() { for (const end = Date.now() + 200; Date.now() < end; ); }
        const next = (left) => left && new Worker(__filename).on('exit', () => next(left - 1));
        if (isMainThread) next(+process.argv[2]); else spin();",
    );
    scratch.ok("node --cpu-prof --cpu-prof-dir=before app.js 1; node --cpu-prof --cpu-prof-dir=after app.js 4");
    let report = scratch.json(COMPARE);
    assert_ne!(report["verdict"], "pass");
    assert_eq!(report["noise"]["runs"][1].as_array().unwrap().len(), 1);
    assert_eq!(report["provenance"]["inputs"].as_array().unwrap().len(), 7);
}

#[test]
fn equal_totals_prove_nothing_once_the_shape_has_moved() {
    let scratch = sides(
        &["m;a 3000\nm;b 3000\nm;c 3000"],
        &["m;a 5000\nm;b 2000\nm;c 2000"],
    );
    assert_eq!(outcome(&scratch.json(COMPARE)), "inconclusive shape-moved");
    assert_eq!(
        outcome(&scratch.json(&format!("{COMPARE} --mode total"))),
        "pass"
    );

    let benchmark = "testing.(*B).runN;main.BenchmarkParse 5000";
    assert_eq!(compared(&[benchmark], &[benchmark]), "inconclusive harness");
}

#[test]
fn unequal_windows_are_compared_per_second_or_not_at_all() {
    let window = |count, seconds| samples("cpu-clock", "serve", count, seconds);
    let three =
        |before: String, after: String| compared(&[before.as_str(); 3], &[after.as_str(); 3]);
    assert_eq!(three(window(1000, 10.0), window(3000, 30.0)), "pass");
    assert_eq!(three(window(3000, 30.0), window(2000, 10.0)), "regression");
    assert_eq!(
        three(window(1000, 13.4), window(3000, 40.4)),
        "inconclusive unequal-windows"
    );
    // A program that runs flat out may have ended after a round time by chance.
    assert_eq!(
        three(window(5000, 5.0), window(10_000, 10.0)),
        "inconclusive unequal-windows"
    );
}

#[test]
fn periods_and_microseconds_are_not_samples() {
    let few = |before, after| sides(&[before], &[after]).json(COMPARE)["noise"]["samples"].clone();
    assert_eq!(
        few("m;a 1250000\nm;b 750000", "m;a 1250000\nm;b 1500000"),
        json!([8.0, 11.0])
    );
    assert_eq!(
        few(
            "P1;T0:1;a.py:f:1 10012\n",
            "P9;T0:9;a.py:f:1 9987\nP9;T0:9;a.py:g:5 10040\n"
        ),
        json!([1.0, 2.0])
    );
}

#[test]
fn ids_and_offsets_split_no_function() {
    let run = |id: u32, cost: u32| {
        format!("app-{id}/{id};[pool-1-thread-{id} tid={id}];m;Scan[go.shape.struct {{ F{id} int }}] 3000\napp-{id}/{id};[pool-1-thread-{id} tid={id}];m;emit+0x{id} {cost}\n").replace("Scan", "main.Scan")
    };
    let report = sides(&[&run(11, 1000)], &[&run(22, 4000)]).json(COMPARE);
    assert_eq!(
        report["delta"]["grown"],
        json!([{"name": "emit", "cost": [1000.0, 4000.0]}])
    );
    assert_eq!(report["delta"]["path"][0]["cost"], json!([4000.0, 7000.0]));
}

#[test]
fn a_review_follows_the_same_rule() {
    let go = |name: &str, times: [u32; 4]| {
        times
            .map(|it| format!("Benchmark{name} 9 {it} ns/op\n"))
            .concat()
    };
    let reviewed = |before: &str, after: &str| {
        outcome(&sides(&[before], &[after]).json("review --before before --after after"))
    };
    let (steady, other) = (go("A", [100, 101, 99, 100]), go("B", [50, 50, 51, 50]));
    assert_eq!(reviewed(&steady, &go("A", [101, 100, 99, 101])), "pass");
    assert_eq!(
        reviewed(&steady, &go("A", [70, 130, 90, 110])),
        "inconclusive"
    );
    assert_eq!(
        reviewed(&(steady.clone() + &other), &steady),
        "inconclusive not-measured shorter-run"
    );
}

#[test]
fn growth_all_over_is_not_blamed_on_a_change_that_merely_lies_in_it() {
    let scratch = Scratch::new();
    let program =
        |start| format!("def split(text):\n    words = text[{start}:]\n    return scan(words)\n");
    scratch.write("app.py", program("0"));
    scratch.ok("git init -q; git add .; git commit -qm first");
    scratch.write("app.py", program("skip(text)"));

    let explained = |[split, scan, count, rest]: [u32; 4]| {
        let profile = |[split, scan, count, rest]: [u32; 4]| {
            format!(
                "main;split (app.py:2) {split}\nmain;split (app.py:3);scan {scan}\nmain;count {count}\nmain;rest {rest}\n"
            )
        };
        for run in 0..5 {
            scratch.write(
                &format!("before/{run}"),
                profile([1000, 1000, 1000, 1000 + run]),
            );
            scratch.write(
                &format!("after/{run}"),
                profile([split, scan, count, rest + run]),
            );
        }
        scratch.json("triage --before before --after after --base HEAD --model none")["explained"]
            .clone()
    };
    assert_eq!(explained([5000, 1000, 1000, 1000]), true);
    assert_eq!(explained([5000, 3000, 3500, 1000]), false);
}
