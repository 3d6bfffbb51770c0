//! The demo, and the README's account of it.

use serde_json::json;

use crate::scratch::{Scratch, warnings};

#[test]
fn the_culprit_is_first_and_earns_high() {
    let report = Scratch::new().json("demo");
    let first = &report["suspects"][0];
    assert_eq!(
        (&first["file"], &first["lines"], &first["confidence"]),
        (&json!("sessions.c"), &json!([19, 19]), &json!("high"))
    );
    assert_eq!(
        (&report["explained"], &report["model"]),
        (&json!(true), &json!(null))
    );
    assert_eq!(warnings(&report), "[]");
}

#[test]
fn the_five_parts_come_in_order() {
    let scratch = Scratch::new();
    for (format, mark) in [("text", "\n"), ("markdown", "\n## ")] {
        let report = scratch.ok(&format!("hotdiff demo --format {format}"));
        let starts = [
            "Delta",
            "Suspects",
            "Hot-path mapping",
            "Verification",
            "Noise note",
        ]
        .map(|part| report.find(&format!("{mark}{part}\n")).unwrap());
        assert!(starts.is_sorted(), "{report}");
        assert!(
            report.contains("+ if (request->time != sessions->last_sweep)"),
            "{report}"
        );
        assert!(
            report.lines().last().unwrap().contains("sessions.c:19"),
            "{report}"
        );
    }
}

#[test]
fn the_result_does_not_depend_on_the_number_of_threads() {
    let scratch = Scratch::new();
    let [one, many] = [1, 5].map(|threads| {
        scratch.ok(&format!(
            "RAYON_NUM_THREADS={threads} hotdiff demo --format json"
        ))
    });
    assert_eq!(one, many);
}

#[test]
fn its_verification_step_reverts_the_culprit_and_nothing_else() {
    let scratch = Scratch::new();
    scratch.ok("mkdir profiles-samples; cp -r $SAMPLES/demo profiles-samples");
    scratch.ok(scratch.json("demo")["suspects"][0]["verify"]
        .as_str()
        .unwrap());
    let changed = scratch
        .run("diff -r $SAMPLES/demo/source profiles-samples/demo/source | grep '^>'")
        .stdout;
    assert_eq!(
        changed,
        ">     if (request->time - sessions->last_sweep >= 60)\n"
    );
}
