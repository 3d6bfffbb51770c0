//! From a load test's files to a method and a line, on recordings of a real service.

use serde_json::{Value, json};

use crate::scratch::Scratch;

/// With the shop's source in `source`, patched as `build`, and its recordings in `runs` and `logs`.
pub fn shop(build: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.ok(&format!(
        "ln -s $SAMPLES/shop/recordings runs; ln -s $SAMPLES/shop/logs logs; cp -r $SAMPLES/shop/source .; cd source
         git init -q; git add .; git commit -qm first; git apply $SAMPLES/shop/{build}.diff; git commit -qam {build}; git tag v2"
    ));
    scratch
}

pub const DIFF: &str = "--repo source --base HEAD~ --head HEAD --model none";

fn first_line(review: &Value) -> &str {
    let quote = review["suspects"][0]["quote"].as_array().unwrap();
    quote.iter().find(|line| line["mark"] == "+").unwrap()["text"]
        .as_str()
        .unwrap()
}

#[test]
fn the_shop_passes_against_itself() {
    let review = shop("pool").json(&format!("review --before runs/base --after runs/again --before-logs logs/base --after-logs logs/again {DIFF}"));
    assert_eq!(
        [&review["verdict"], &review["decision"]["action"]],
        ["pass", "accept"],
        "{}",
        review["summary"]
    );
    assert_eq!(
        [
            &review["suspects"],
            &review["new_errors"],
            &review["missing"]
        ],
        [&json!([]); 3]
    );
}

#[test]
fn each_regression_leads_to_its_method_and_its_line() {
    for (build, growth, traced, method, line) in [
        (
            "heavier",
            "slower-code",
            "shop.Pricing.price",
            "shop.Pricing.bestDiscount",
            "rule++",
        ),
        (
            "pool",
            "waiting",
            "shop.Orders.",
            "shop.Orders.",
            "POOL_SIZE = 1",
        ),
        (
            "calls",
            "more-calls",
            "shop.Orders.stock",
            "shop.Orders.stock",
            "for (int item : basket)",
        ),
    ] {
        let scratch = shop(build);
        let review = scratch.json(&format!(
            "review --before runs/base --after runs/{build} {DIFF}"
        ));
        assert_eq!(
            [
                &review["verdict"],
                &review["decision"]["action"],
                &review["cause"]["growth"]
            ],
            ["regression", "block", growth]
        );
        assert!(
            review["cause"]["method"]
                .as_str()
                .unwrap()
                .starts_with(traced),
            "{}",
            review["cause"]
        );
        assert!(
            review["method"]["name"]
                .as_str()
                .unwrap()
                .starts_with(method),
            "{}",
            review["method"]
        );
        assert!((1..=10).contains(&review["method"]["quote"].as_array().unwrap().len()));
        assert!(
            review["method"]["share"].as_f64().unwrap() > 0.2
                && review["method"]["callers"][0].is_object()
        );
        assert!(
            first_line(&review).contains(line) && review["explained"] == true,
            "{}",
            review["suspects"]
        );

        let traced = scratch.json(&format!("review --before-traces runs/base/*.traces.* --after-traces runs/{build}/*.traces.* {DIFF}"));
        let suspects = traced["suspects"].as_array().unwrap();
        assert!(
            suspects
                .iter()
                .take(2)
                .any(|it| it["id"] == review["suspects"][0]["id"]),
            "{suspects:?}"
        );
        assert_eq!(suspects[0]["confidence"], "medium");
    }
}

#[test]
fn fewer_inputs_give_a_shallower_report_that_says_so() {
    let scratch = shop("pool");
    let results = "review --before runs/base/*.k6.json --after runs/pool/*.k6.json";
    let review = scratch.json(&format!(
        "{results} --before-logs logs/base --after-logs logs/pool"
    ));
    assert_eq!(
        [&review["cause"], &review["method"], &review["explained"]],
        [&Value::Null; 3]
    );
    assert_eq!(
        review["new_errors"][0]["text"],
        "ERROR no free connection for # ms"
    );
    assert!(
        ["traces", "profiles", "diff"]
            .iter()
            .all(|it| review["missing"].to_string().contains(it))
    );
    let text = scratch
        .run("hotdiff review --before runs/base/1.k6.json --after runs/pool/1.k6.json")
        .stdout;
    assert!(
        text.contains("one run") && text.contains("Missing inputs"),
        "{text}"
    );
}

#[test]
fn a_failed_objective_is_a_regression() {
    let scratch = shop("pool");
    let same = "review --before runs/base/*.k6.json --after runs/again/*.k6.json";
    assert_eq!(
        scratch.json(&format!("{same} --slo '/checkout p95 < 1s'"))["verdict"],
        "pass"
    );
    assert_eq!(
        scratch.json(&format!("{same} --slo '/cart p95 < 1s'"))["verdict"],
        "inconclusive"
    );
    scratch.write("hotdiff.toml", "slo = ['/checkout p95 < 2ms']");
    let review = scratch.json(same);
    assert_eq!(
        (&review["verdict"], &review["objectives"][0]["met"]),
        (&json!("regression"), &json!(false))
    );
}

#[test]
fn a_saved_review_is_named_by_version_and_never_replaced() {
    let scratch = shop("calls");
    let review = format!("hotdiff review --before runs/base --after runs/calls {DIFF}");
    let shown = scratch.run(&format!("{review} --save")).stdout;
    scratch.run(&format!("{review} --save || {review} --save ../x"));
    assert_eq!(
        scratch.ok("LC_ALL=C ls -A .perf-reviews | xargs"),
        "-x.json -x.md v2-2.json v2-2.md v2.json v2.md\n"
    );
    assert_eq!(scratch.ok("hotdiff report .perf-reviews/v2.json"), shown);
    let redacted = scratch.ok("hotdiff report .perf-reviews/v2.json --redact --format json");
    assert!(
        ["Orders.java", "WHERE", "basket"]
            .iter()
            .all(|it| !redacted.contains(it))
    );
    assert!(
        scratch
            .ok("hotdiff report $SAMPLES/stored/review-v1.json")
            .contains("More calls")
    );
}

#[test]
fn the_sdks_traces_give_a_route_and_a_query() {
    let scratch = Scratch::new();
    let listed = scratch.json("review --list $SAMPLES/opentelemetry/each.jsonl.gz");
    assert_eq!(
        [
            &listed["files"][0]["counts"]["traces"],
            &listed["files"][0]["services"]["blog"]
        ],
        [40, 280]
    );
    let cause = &scratch.json("review --before-traces $SAMPLES/opentelemetry/once* --after-traces $SAMPLES/opentelemetry/each*")["cause"];
    assert_eq!(
        [&cause["growth"], &cause["route"], &cause["query"]],
        [
            "more-calls",
            "/posts",
            "SELECT name FROM authors WHERE post = ?"
        ]
    );
    assert_eq!(cause["inferred"], true);
}

#[test]
fn jaegers_one_trace_files_and_old_attributes_give_a_method() {
    let scratch = Scratch::new();
    for (side, inner) in [("old", 100), ("new", 700)] {
        for at in 1..=12 {
            let tags = json!([{"key": "code.namespace", "value": "a.Cart"}, {"key": "code.function", "value": "sum"}]);
            let trace = format!("{at:x}");
            let spans = json!([
                {"traceID": trace, "spanID": "1", "operationName": format!("GET /cart/{at}"), "startTime": 0, "duration": inner + 50 + at},
                {"traceID": trace, "spanID": "2", "operationName": "sum", "startTime": 9, "duration": inner + at, "tags": tags,
                 "references": [{"refType": "CHILD_OF", "traceID": trace, "spanID": "1"}]},
            ]);
            scratch.write(
                &format!("{side}/{at}"),
                json!({"data": [{"spans": spans}]}).to_string(),
            );
        }
    }
    let review = scratch.json("review --before old --after new");
    assert_eq!(
        [&review["cause"]["transaction"], &review["cause"]["method"]],
        ["GET /cart/{id}", "a.Cart.sum"]
    );
    assert_eq!(review["metrics"][0]["runs"], json!([1, 1]));
}

#[test]
fn criterions_folder_is_read_and_stored_with_its_names() {
    let scratch = Scratch::new();
    for (side, time) in [("old", 100), ("new", 200)] {
        let times: Vec<_> = (0..20).map(|at| time + at).collect();
        scratch.write(
            &format!("{side}/parse/big/new/sample.json"),
            json!({"iters": vec![1; 20], "times": times}).to_string(),
        );
        scratch.write(
            &format!("{side}/parse/big/new/benchmark.json"),
            r#"{"full_id":"parse/big"}"#,
        );
    }
    scratch.ok("hotdiff baseline set main old");
    let review = scratch.json("review --baseline main --after new");
    assert_eq!(
        [&review["verdict"], &review["metrics"][0]["name"]],
        ["regression", "parse/big"]
    );
    assert_eq!(review["warnings"], json!([]));
}

#[test]
fn what_cannot_be_reviewed_is_named() {
    let scratch = shop("pool");
    scratch.write("notes.txt", "Dear team,\nit is slow.\n");
    scratch.write("go.txt", "BenchmarkA 1 2 ns/op\nBenchmarkB 1 2 ns/op\n");
    scratch.refused(
        "review --before notes.txt --after go.txt",
        &["notes.txt", "not a results"],
    );
    scratch.refused(
        "review --before runs/base/1.k6.json --after go.txt",
        &["no metric in common", "--list"],
    );
    scratch.refused(
        "review --list runs/base/1.jfr.gz",
        &["1.jfr.gz", "hotdiff top"],
    );
    scratch.refused("review --after go.txt", &["--before"]);
    scratch.refused("review --after go.txt --slo fast", &["p95 < 100ms"]);
}

#[test]
fn the_recheck_judges_as_the_review_did() {
    let flags = "--slo '/checkout p95 < 30ms' --lower-is-better checkout";
    let review = shop("calls").json(&format!(
        "review --before runs/base --after runs/calls {DIFF} {flags} --suspects 2"
    ));
    assert!(
        review["recheck"].as_str().unwrap().ends_with(flags),
        "{}",
        review["recheck"]
    );
    assert_eq!(review["suspects"].as_array().unwrap().len(), 2);
}

#[test]
fn a_profile_whose_names_look_like_results_is_a_profile() {
    let scratch = Scratch::new();
    scratch.write(
        "old",
        "main;Connection.getResponseCode 200\nmain;parse 200\n",
    );
    scratch.write(
        "new",
        "main;Connection.getResponseCode 900\nmain;parse 200\n",
    );
    assert_eq!(
        scratch.json("review --before old --after new")["verdict"],
        "regression"
    );
}

#[test]
fn a_redacted_list_has_no_paths_in_its_names() {
    let scratch = Scratch::new();
    scratch.write(
        "times.json",
        r#"{"results": [{"command": "app /home/me/secret", "times": [1.0, 1.1]}]}"#,
    );
    assert!(
        scratch
            .ok("hotdiff review --list times.json --format json")
            .contains("secret")
    );
    assert!(
        !scratch
            .ok("hotdiff review --list times.json --format json --redact")
            .contains("secret")
    );
}
