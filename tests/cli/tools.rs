//! What load testers and benchmark harnesses really wrote, for a build that is slow, fails or is killed.

use serde_json::Value;

use crate::scratch::Scratch;

/// Each side is a pattern for files in one tool's folder.
fn review(tool: &str, before: &str, after: &str) -> Value {
    let folder = format!("$SAMPLES/results/{tool}");
    Scratch::new().json(&format!(
        "review --before {folder}/{before} --after {folder}/{after}"
    ))
}

fn summary(review: &Value) -> &str {
    review["summary"].as_str().unwrap()
}

/// Each tool, the ending of its files, and what its report calls the part that is slow.
const TOOLS: [(&str, &str, &str); 10] = [
    ("k6", ".json", "http_req"),
    ("k6", ".jsonl.gz", "/cart"),
    ("jmeter", ".csv*", "/cart"),
    ("jmeter", ".xml*", "/cart"),
    ("hyperfine", ".1.json*", "sh job.sh"),
    ("hyperfine", ".2.json*", "sh job.sh"),
    ("go", ".txt", "BenchmarkCart"),
    ("google", ".json*", "Cart"),
    ("pytest", ".json", "test_cart"),
    ("prometheus", "", "request_duration"),
];

#[test]
fn a_slow_build_is_a_regression_in_every_tool() {
    for (tool, ending, slow) in TOOLS {
        let review = review(tool, &format!("base{ending}"), &format!("slow{ending}"));
        let metrics = review["metrics"].as_array().unwrap();
        let worse = metrics.iter().filter(|it| it["outcome"] == "regression");
        assert_eq!(
            review["verdict"],
            "regression",
            "{tool}: {}",
            summary(&review)
        );
        assert!(
            worse.map(Value::to_string).any(|it| it.contains(slow)),
            "{tool}"
        );
    }
}

#[test]
fn a_build_that_fails_is_a_regression_wherever_the_file_shows_it() {
    for (tool, ending, _) in TOOLS {
        let review = review(tool, &format!("base{ending}"), &format!("fails{ending}"));
        // pytest-benchmark leaves out a test that failed.
        let expected = if tool == "pytest" {
            "inconclusive"
        } else {
            "regression"
        };
        assert_eq!(review["verdict"], expected, "{tool}: {}", summary(&review));
    }
    assert_eq!(
        review("google", "base*", "fails*")["failures"][0]["text"],
        "the cart is empty"
    );
}

#[test]
fn a_run_that_was_killed_is_named_as_such() {
    for (tool, ending, sign) in [
        ("k6", ".json", "shorter-run"),
        ("k6", ".jsonl.gz", "shorter-run"),
        ("jmeter", ".csv*", "shorter-run"),
        ("jmeter", ".xml*", "cut-short"),
        ("hyperfine", ".1.json*", "8 of 8 runs"),
        ("hyperfine", ".2.json*", "8 of 8 runs"),
        ("go", ".txt", "signal: killed"),
    ] {
        let review = review(tool, &format!("base{ending}"), &format!("killed{ending}"));
        let signs = format!("{} {}", review["doubts"], review["failures"]);
        assert!(
            review["verdict"] != "pass" && signs.contains(sign),
            "{tool}: {signs}"
        );
    }
    Scratch::new().refused("review --list $SAMPLES/results/google/killed*", &["killed"]);
}

#[test]
fn more_users_are_no_regression_and_no_pass() {
    for (tool, ending) in [("k6", ".json"), ("jmeter", ".csv*")] {
        let review = review(
            tool,
            &format!("base{ending}"),
            &format!("more-users{ending}"),
        );
        assert_eq!(review["verdict"], "inconclusive");
        assert!(
            summary(&review).contains("virtual users"),
            "{}",
            summary(&review)
        );
    }
}

#[test]
fn other_settings_and_versions_can_be_compared() {
    let titles = |review: Value| {
        let metrics = review["metrics"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["secondary"] != true);
        let title = |it: &Value| {
            ["name", "measure", "statistic"]
                .map(|key| it[key].as_str().unwrap())
                .join(" ")
        };
        let mut all: Vec<_> = metrics.map(title).collect();
        all.sort();
        all
    };
    let usual = titles(review("jmeter", "base.csv*", "slow.csv*"));
    assert!(
        usual.iter().any(|it| it.contains("throughput")),
        "{usual:?}"
    );
    assert_eq!(titles(review("jmeter", "dates.csv*", "slow.xml*")), usual);

    let medians = titles(review("k6", "other-statistics.json", "slow.json"));
    assert!(
        medians.contains(&" http_req_duration median".to_owned()),
        "{medians:?}"
    );
    assert_eq!(
        review("hyperfine", "base.1*", "slow.2*")["verdict"],
        "regression"
    );
}

#[test]
fn the_last_run_of_an_appended_log_is_not_hidden_by_the_others() {
    let review = review("jmeter", "base.csv*", "appended.csv*");
    assert_ne!(review["verdict"], "pass");
    assert!(
        review["doubts"].to_string().contains("earlier-runs"),
        "{}",
        review["doubts"]
    );
}
