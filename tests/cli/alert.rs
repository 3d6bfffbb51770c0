//! Perfherder's alerts. The bugs here are made up, in Perfherder's layouts.

use serde_json::{Value, json};

use crate::scratch::Scratch;

const BUG: &str = "Perfherder has detected a browsertime performance change from push [0123456789ab](https://hg.invalid/pushloghtml?changeset=0123456789ab).
Please acknowledge this within 3 business days.

| **Regression** | **Test** | **Platform** | **Options** | **Absolute values [old vs new]** | **Performance Profiles** |
|--|--|--|--|--|--|
| [12%](https://th.invalid/graphs?series=autoland,1,1,13) | news load [(doc)](https://docs.invalid) | linux | cold fission | 1,000.00 ms -> 1,120.00 ms | [Before](https://profiler.firefox.com/from-url/a)/[After](https://profiler.firefox.com/from-url/b) |
| ... | ... | ... | ... | ... | ... |
| [4%](https://th.invalid) | motion | windows | | 50.00 score -> 48.00 score | |

| **Improvement** | **Test** | **Platform** | **Options** | **Absolute values [old vs new]** |
|--|--|--|--|--|
| [9%](https://th.invalid) | news paint | linux | cold | 100.00 ms -> 91.00 ms |

[Details](https://th.invalid/perfherder/alerts?id=4711), [PerfCompare](https://perf.compare/compare-results?baseRev=aaaaaaaaaaaa&baseRepo=autoland&newRev=0123456789ab&newRepo=autoland)";

const OLD_BUG: &str = "== Change summary for alert #12 (as of Mon, 03 Mar 2025) ==\r
### Regressions:\r
| **Ratio** | **Test** | **Platform** | **Options** | **Absolute values (old vs new)**|\r
|--|--|--|--|--|\r
| [2%](https://th.invalid) | [Base Content](https://docs.invalid) JS | linux | fission | [100.00](https://profiler.firefox.com/from-url/a) -> [102.00](https://profiler.firefox.com/from-url/b) |\r
### Improvements:\r
| **Ratio** | **Test** | **Platform** | **Options** | **Absolute values (old vs new)**|\r
| 5% | other | linux | | 100.00 -> 95.00 |";

fn tests(response: &Value) -> Vec<(&str, bool, i64)> {
    fn test(it: &Value) -> (&str, bool, i64) {
        (
            it["name"].as_str().unwrap(),
            it["is_regression"] == true,
            (it["change"].as_f64().unwrap() * 100.0).round() as i64,
        )
    }
    response["alert"]["tests"]
        .as_array()
        .unwrap()
        .iter()
        .map(test)
        .collect()
}

fn with_bug() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("bug", BUG);
    scratch
}

fn write_runs(scratch: &Scratch, file: &str, centre: f64, spread: f64) {
    let run = |at: u8| {
        let value = centre + spread * (f64::from(at) - 4.5);
        let suite = json!({"name": "news", "extraOptions": ["cold"], "subtests": [{"name": "load", "value": value, "unit": "ms"}]});
        format!(
            "PERFHERDER_DATA: {}\n",
            json!({"framework": {"name": "browsertime"}, "suites": [suite]})
        )
    };
    scratch.write(file, (0..10).map(run).collect::<String>());
}

#[test]
fn both_layouts_are_read() {
    let scratch = with_bug();
    let response = scratch.json("alert bug");
    assert_eq!(
        tests(&response),
        [
            ("news load", true, 12),
            ("motion", true, -4),
            ("news paint", false, -9)
        ]
    );
    let alert = &response["alert"];
    assert_eq!(
        [
            &alert["push"],
            &alert["base_revision"],
            &alert["repository"],
            &alert["framework"]
        ],
        ["0123456789ab", "aaaaaaaaaaaa", "autoland", "browsertime"]
    );
    assert_eq!(
        alert["tests"][0]["profile_links"][1],
        "https://profiler.firefox.com/from-url/b"
    );
    assert_eq!(
        response["confirm"],
        "./mach try perf --alert 4711 --rebuild 10"
    );
    assert!(
        response["warnings"][0]
            .as_str()
            .unwrap()
            .contains("leaves rows out")
    );

    scratch.write("old", OLD_BUG);
    let old = scratch.json("alert old");
    assert_eq!(
        tests(&old),
        [("Base Content JS", true, 2), ("other", false, -5)]
    );
    assert_eq!(
        [&old["confirm"], &old["iterate"]],
        [
            "./mach try perf --alert 12 --rebuild 15",
            "./mach try perf --tests 'Base Content' --non-pgo --rebuild 5"
        ]
    );
    scratch.write("notes", "It is slow.");
    scratch.refused("alert notes", &["notes", "not a Perfherder alert"]);
}

#[test]
fn the_clock_skips_weekends_and_critical_tests_have_none() {
    let scratch = Scratch::new();
    scratch.write("bug", json!({"bugs": {"1": {"comments": [{"text": BUG, "creation_time": "2026-03-05T10:00:00Z"}]}}}).to_string());
    let left = |day| {
        scratch.json(&format!("alert bug --today 2026-03-{day}"))["clock"]["business_days_left"]
            .clone()
    };
    assert_eq!(
        ["05", "06", "08", "09", "10", "20"].map(left),
        [3, 2, 2, 1, 0, 0]
    );

    let series =
        json!({"suite": "speedometer3", "test": "score", "machine_platform": "windows11-64"});
    let alert = json!({"is_regression": true, "prev_value": 20.0, "new_value": 19.0, "series_signature": series});
    scratch.write(
        "summary",
        json!({"results": [{"id": 9, "framework": 13, "revision": "b", "alerts": [alert]}]})
            .to_string(),
    );
    let response = scratch.json("alert summary");
    assert_eq!(tests(&response), [("speedometer3 score", true, -5)]);
    assert_eq!(
        (
            &response["alert"]["urgency"],
            &response["clock"]["business_days_left"]
        ),
        (&json!("critical"), &json!(0))
    );
}

#[test]
fn replicates_decide_the_resolution() {
    let scratch = with_bug();
    for (centre, spread, flags, expected) in [
        (1110.0, 3.0, "", ["reproduces", "regression", "OPEN"]),
        (
            1110.0,
            3.0,
            "--resolution wontfix",
            ["reproduces", "regression", "WONTFIX"],
        ),
        (
            1110.0,
            3.0,
            "--resolution fixed",
            ["reproduces", "regression", "OPEN"],
        ),
        (1010.0, 0.5, "", ["does-not-reproduce", "pass", "INVALID"]),
        (
            1001.0,
            3.0,
            "--resolution fixed",
            ["does-not-reproduce", "pass", "FIXED"],
        ),
        (1050.0, 40.0, "", ["ambiguous", "inconclusive", "OPEN"]),
    ] {
        write_runs(&scratch, "base", 1000.0, spread);
        write_runs(&scratch, "try", centre, spread);
        let response = scratch.json(&format!("alert bug --before base --after try {flags}"));
        assert_eq!(
            [
                &response["reproduction"],
                &response["verdict"],
                &response["resolution"]
            ],
            expected
        );
        assert!(
            response["comment"]
                .as_str()
                .unwrap()
                .contains("Not measured again: `motion`")
        );
    }
}

#[test]
fn profiles_and_the_push_rank_its_patches() {
    let scratch = with_bug();
    scratch.ok("git init -q; printf 'def hot():\\n    work(1)\\n\\ndef cold():\\n    rest(1)\\n' > a.py; git add a.py; git commit -qm first
        sed -i 's/work(1)/work(9)/' a.py; git commit -qam 'Work more'; sed -i 's/rest(1)/rest(2)/' a.py; git commit -qam 'Rest more'");
    write_runs(&scratch, "base", 1000.0, 3.0);
    write_runs(&scratch, "try", 1120.0, 3.0);
    scratch.write("old", "hot (a.py:2) 500\ncold (a.py:5) 500\n");
    scratch.write("new", "hot (a.py:2) 1500\ncold (a.py:5) 500\n");
    let command =
        "alert bug --before base old --after try new --base HEAD~2 --head HEAD --model none";
    let response = scratch.json(command);
    assert_eq!(
        [
            &response["patches"][0]["commit"]["subject"],
            &response["patches"][0]["confidence"]
        ],
        ["Work more", "high"]
    );
    assert!(response["comment"].as_str().unwrap().contains("`a.py:2`"));
    scratch.write("saved", response.to_string());
    assert_eq!(
        scratch.ok("hotdiff report saved"),
        scratch.run(&format!("hotdiff {command}")).stdout
    );
    assert!(
        scratch
            .ok("hotdiff report $SAMPLES/stored/alert-v1.json")
            .contains("Draft comment")
    );
}

#[test]
fn the_table_has_regressions_first_and_whole_names() {
    let scratch = Scratch::new();
    let name = format!("{}cold", "a-very-long-suite ".repeat(8));
    let rows = "### Improvements:\n| 50% | better | linux | | 2 -> 1 |\n### Regressions:\n";
    scratch.write(
        "bug",
        format!("{rows}| 9% | {name} | linux | | 100 -> 109 |"),
    );

    let text = scratch.ok("hotdiff alert bug");
    let first = text.lines().find(|line| line.contains(" linux ")).unwrap();
    assert!(first.contains("WORSE") && first.ends_with(&name), "{text}");
}
