//! A few lines of each format, and the stacks that they hold.

use hotdiff_profile::{ReadOptions, TimeRange, limits, read_bytes};

/// Folded stacks of one metric, with `@file:line` after each name that has them.
fn stacks_in(text: &str, metric: Option<&str>, time: Option<TimeRange>) -> String {
    let mut profile = match read_bytes(
        text.as_bytes(),
        ReadOptions {
            time,
            unwinder: None,
        },
    ) {
        Ok(profile) => profile,
        Err(cause) => return cause.to_string(),
    };
    profile.settle_names();
    let tree = &profile.tree;
    let label = |frame| {
        let frame = tree.frame(frame);
        let file = frame
            .file
            .map(|file| format!("@{}", tree.text(file)))
            .unwrap_or_default();
        let line = frame
            .line
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        format!("{}{file}{line}", tree.text(frame.function.unwrap()))
    };
    let metric = metric.map_or(profile.default_metric, |name| {
        profile.find_metric(name).unwrap()
    });
    let fold = |(stack, weight): (_, hotdiff_profile::Weight)| {
        let mut labels: Vec<_> = tree.walk(stack).map(label).collect();
        labels.reverse();
        format!("{} {}", labels.join(";"), weight.value)
    };
    let mut lines: Vec<_> = profile.samples_of(metric).map(fold).collect();
    lines.sort();
    lines.join(", ")
}

fn stacks(text: &str) -> String {
    stacks_in(text, None, None)
}

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    assert!(stacks(text).contains(cause), "{}", stacks(text));
}

const SAMPLES: &str = r#""samples": {"stack": [1, null, 0], "timeDeltas": [5, 1, 1000], "weight": [3, 1, 1], "threadCPUDelta": [3000, 0, 0]}"#;

fn firefox(version: u32, shared: &str, thread: &str) -> String {
    let meta = format!(
        r#"{{"interval": 1, "preprocessedProfileVersion": {version}, "sampleUnits": {{"threadCPUDelta": "µs"}}}}"#
    );
    format!(r#"{{"meta": {meta}, "shared": {{{shared}}}, "threads": [{{{thread} {SAMPLES}}}]}}"#)
}

const STRINGS: &str = r#""stringArray": ["main", "work", "hg:host/repo:src/a.c:1f"]"#;
const OLD_TABLES: &str = r#""stackTable": {"frame": [0, 1], "prefix": [null, 0]},
    "frameTable": {"func": [0, 1], "address": [-1, 9], "line": [null, 7]},
    "funcTable": {"name": [0, 1], "fileName": [null, 2]},"#;

#[test]
fn every_layout_of_the_processed_format_reads_alike() {
    let flagged = r#""stackTable": {"frame": [0, 1], "prefixOffset": [0, 1]}, "sources": {"filename": [2]},
        "frameTable": {"func": [0, 1], "flags": [0, 16], "address": [0, 0], "line": [1, 7]},
        "funcTable": {"name": [0, 1], "flags": [0, 8], "source": [0, 0]},"#;
    for text in [
        firefox(24, "", &format!("{STRINGS}, {OLD_TABLES}")),
        firefox(56, STRINGS, OLD_TABLES),
        firefox(75, &format!("{flagged} {STRINGS}"), ""),
    ] {
        assert_eq!(stacks(&text), "main 1000000, main;work@src/a.c:7 3000000");
        assert_eq!(
            stacks_in(&text, Some("cpu"), None),
            "main;work@src/a.c:7 3000000"
        );
        assert_eq!(stacks_in(&text, Some("waiting"), None), "main 1000000");
        assert_eq!(
            stacks_in(&text, None, Some(TimeRange { from: 0.5, to: 2.0 })),
            "main 1000000"
        );
    }
}

#[test]
fn a_processed_profile_is_never_guessed_at() {
    assert_refused(&firefox(23, STRINGS, OLD_TABLES), "version 23");
    assert_refused(&firefox(99, STRINGS, OLD_TABLES), "version 99");
    assert_refused(
        &firefox(56, STRINGS, &OLD_TABLES.replace("prefix", "parent")),
        "differ in length",
    );
    assert_refused(
        &firefox(56, STRINGS, &OLD_TABLES.replace("[null, 0]", "[1, 0]")),
        "precedes",
    );
}

#[test]
fn gecko_has_child_processes_and_addresses() {
    let thread = r#"{"stringTable": ["go (https://host/a.js:3:1)", "0x1010"],
        "frameTable": {"schema": {"location": 0, "line": 1}, "data": [[0, 8], [1]]},
        "stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[null, 0], [0, 1]]},
        "samples": {"schema": {"stack": 0, "time": 1}, "data": [[1, 0.5]]}}"#;
    let child = format!(
        r#"{{"libs": [{{"name": "xul", "start": 4096, "end": 8192}}], "threads": [{thread}]}}"#
    );
    let text = format!(
        r#"{{"profile": {{"meta": {{"version": 30, "interval": 2}}, "threads": [], "processes": [{child}]}}}}"#
    );
    assert_eq!(stacks(&text), "go@https://host/a.js:8;[xul] 2000000");
}

#[test]
fn speedscope_events_become_stacks() {
    let event = |kind, frame, at| format!(r#"{{"type": "{kind}", "frame": {frame}, "at": {at}}}"#);
    let file = |events: &[String]| {
        let frames = r#"[{"name": "a"}, {"name": "b", "file": "b.js", "line": 3}]"#;
        let track = format!(
            r#"{{"type": "evented", "unit": "microseconds", "endValue": 9, "events": [{}]}}"#,
            events.join(",")
        );
        format!(r#"{{"shared": {{"frames": {frames}}}, "profiles": [{track}]}}"#)
    };
    assert_eq!(
        stacks(&file(&[
            event('O', 0, 0),
            event('O', 1, 2),
            event('C', 1, 7)
        ])),
        "a 4000, a;b@b.js 5000"
    );
    assert_refused(&file(&[event('O', 0, 0), event('C', 1, 2)]), "not open");
}

#[test]
fn speedscope_lines_ran_if_a_python_module_is_past_its_first() {
    let file = |module_line: u32| {
        format!(
            r#"{{"shared": {{"frames": [
                {{"name": "<module>", "file": "a.py", "line": {module_line}}},
                {{"name": "f", "file": "b.py", "line": 7}}]}},
              "profiles": [{{"type": "sampled", "unit": "none", "samples": [[0, 1]], "weights": [1]}}]}}"#
        )
    };
    assert!(stacks(&file(4)).ends_with(";f@b.py:7 1"));
    assert!(stacks(&file(1)).ends_with(";f@b.py 1"));
}

#[test]
fn v8_samples_last_until_the_next_and_idling_is_waiting() {
    let text = r#"{"startTime": 0, "endTime": 9, "samples": [2, 2, 3, 3], "timeDeltas": [500, 1, 1, 1], "nodes": [
        {"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2, 3]},
        {"id": 2, "callFrame": {"functionName": "f", "url": "file:///a%20b.js"}, "positionTicks": [{"line": 4, "ticks": 1}, {"line": 5, "ticks": 1}]},
        {"id": 3, "callFrame": {"functionName": "(idle)"}}]}"#;
    assert_eq!(
        stacks_in(text, Some("cpu"), None),
        "f@/a b.js:4 1000, f@/a b.js:5 1000"
    );
    assert_eq!(stacks_in(text, Some("waiting"), None), "(idle) 2000");
    assert_refused(&text.replace("[2, 3]", "[1, 2, 3]"), "cycle");
}

#[test]
fn callgrind_shares_a_functions_cost_among_its_callers() {
    let text = "events: Ir\nfl=(1) a.c\nfn=(1) one\n3 5\ncfn=(3) leaf\ncalls=1 9\n+1 30\nfn=two\ncfn=(3)\ncalls=1 9\n7 10\nfn=(3)\n9 20\nfi=(2) b.h\n-7 12\nfn=leaf'2\n9 8\n";
    assert_eq!(
        stacks(text),
        "one@a.c:3 5, one@a.c:4;leaf@a.c:9 21, one@a.c:4;leaf@b.h:2 9, two@a.c:7;leaf@a.c:9 7, two@a.c:7;leaf@b.h:2 3"
    );
}

#[test]
fn perf_script_keeps_events_apart_and_expands_inlined_calls() {
    let text = "\
java 7 1.0: 5 cycles:
\t10 LA;::run->LB;::get+0x4 (/tmp/perf-7.map)
\t20 next (inlined)
  it.h:3
\t20 main+0x1 (/app)
  main.c:9

java 7 1.1: 70 instructions:
\t20 main (/app)
";
    assert_eq!(stacks(text), "main@main.c:9;next@it.h:3;A.run;B.get 5");
    assert_eq!(stacks_in(text, Some("instructions"), None), "main 70");
}

#[test]
fn a_count_without_a_stack_does_not_make_folded_stacks_perf_script() {
    assert_eq!(
        stacks("main (a.py:1) 7\n 143\nmain (a.py:2) 1\n"),
        "main@a.py:1 7, main@a.py:2 1"
    );
}

#[test]
fn other_files_are_not_taken_for_profiles() {
    assert_refused(r#"{"name": "package"}"#, "other JSON");
    assert_refused(r#"{"traceEvents": []}"#, "Chrome trace");
    assert_refused("main;work 10 20\nmain 5 5", "two counts");
    assert_refused(
        "Build 12 failed: see the log\nand try again",
        "not a profile",
    );
}

#[test]
fn limits_are_refused_by_name() {
    assert_refused(
        &format!("{}f 1", "f;".repeat(limits::STACK_DEPTH)),
        "depth is over the limit",
    );
    let node = r#"{"id": 1, "functionName": "f", "children": ["#;
    let head = node.repeat(100_000) + &"]}".repeat(100_000);
    assert_refused(
        &format!(r#"{{"startTime": 0, "endTime": 1, "head": {head}}}"#),
        "nesting",
    );
}

/// The error that some bytes are refused with.
fn refusal(bytes: &[u8]) -> String {
    let outcome = read_bytes(bytes, ReadOptions::default());
    outcome.unwrap_err().to_string()
}

#[test]
fn a_latin_1_letter_in_a_name_costs_only_that_letter() {
    let profile = read_bytes(b"main;w\xe4rm 3\n", ReadOptions::default()).unwrap();
    let tree = &profile.tree;
    let functions = tree.frames().filter_map(|(_, frame)| frame.function);
    let names: Vec<_> = functions.map(|name| tree.text(name)).collect();

    assert_eq!(names, ["main", "w\u{fffd}rm"]);
    assert_eq!(profile.weight(profile.default_metric).value, 3.0);
}

#[test]
fn utf_16_is_read_only_with_a_byte_order_mark() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let text = "\u{feff}main;work 3\n";
        let marked: Vec<_> = text.encode_utf16().flat_map(to_bytes).collect();

        assert!(read_bytes(&marked, ReadOptions::default()).is_ok());
        assert!(refusal(&marked[2..]).contains("without a byte order mark"));
    }
}

#[test]
fn a_unit_in_latin_1_is_refused_and_not_ignored() {
    let text = firefox(56, STRINGS, OLD_TABLES);
    let latin_1: Vec<_> = text.chars().map(|letter| letter as u8).collect();
    assert!(refusal(&latin_1).contains("save the file as UTF-8"));
}

#[test]
fn json_that_is_cut_short_is_named_by_its_first_mark() {
    assert_refused(
        r#"{"nodes": [{"callFrame": {"functionName": "meta""#,
        "truncated V8",
    );
    assert_refused(r#"{"meta": {"key": "functionName""#, "truncated Firefox");
}
