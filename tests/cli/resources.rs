//! Waiting, memory and instructions are judged, and located on their lines as CPU time is.

use serde_json::Value;

use crate::commands::{assert_blames, run, slowed};
use crate::lab::quiet;
use crate::proof::{confirmed, project};
use crate::scratch::{CC, Scratch, assert_is_program, share};

const BUILD_C: &str = "--build 'cc -g app.c -o app'";

/// Slows a program of one file down, and checks that the regression is in this metric and on this
/// line. `rest` has any flags, and the command.
#[track_caller]
fn assert_located(file: (&str, &str), rest: &str, metric: &str, line: u32) -> Value {
    let (_turn, scratch) = (quiet(), slowed(&[file]));
    let report = run(&scratch, rest);

    let summary = report["summary"].as_str().unwrap();
    assert!(
        summary.starts_with(&format!("Regression: {metric}")),
        "{summary}"
    );
    assert_blames(&report, file.0, line);
    report
}

#[test]
fn a_native_sleep_is_located_with_its_callers() {
    let program = "#include <unistd.h>\nvoid retry(void) {\n  usleep(FACTOR * 80000);\n}\nint main(void) { retry(); }\n";
    let report = assert_located(
        ("app.c", program),
        &format!("{BUILD_C} -- ./app"),
        "wall time",
        3,
    );

    let functions = report["functions"].as_array().unwrap();
    assert!(functions.iter().any(|function| function["name"] == "main"));
}

#[test]
fn a_sleep_in_python_is_located() {
    let program = "import time\ndef retry():\n    time.sleep(FACTOR * 0.15)\nretry()\n";
    assert_located(("app.py", program), "-- python3 app.py", "wall time", 3);
}

#[test]
fn a_timer_in_node_is_located_where_it_was_set() {
    let program =
        "function retry(then) {\n  setTimeout(then, FACTOR * 150);\n}\nretry(() => {});\n";
    assert_located(("app.js", program), "-- node app.js", "wall time", 2);
}

#[test]
fn short_sleeps_of_a_jvm_behind_a_script_are_located() {
    let program = "class App {\n  static void retry() throws Exception {\n    Thread.sleep(FACTOR);\n  }\n\
                   public static void main(String[] words) throws Exception {\n\
                   for (int i = 0; i < 150; i++) retry();\n  }\n}\n";
    assert_located(
        ("App.java", program),
        "--build 'javac App.java' -- sh -c 'java App; true'",
        "wall time",
        3,
    );
}

#[test]
fn native_memory_is_located_and_proven() {
    let program = "#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\nchar *table(void) {\n\
                   size_t size = FACTOR * 10 << 20; return memset(malloc(size), 1, size);\n}\n\
                   int main(void) { table(); for (volatile long i = 0; i < 300000000; i++); }\n";
    let report = assert_located(
        ("app.c", program),
        &format!("{BUILD_C} --verify -- ./app"),
        "peak memory",
        5,
    );

    assert_eq!(confirmed(&report), ["app.c"]);
}

#[test]
fn pythons_memory_is_located_although_it_is_freed_before_the_end() {
    let program = "import time\ndef load():\n    table = b'x' * (FACTOR * 12 << 20)\n    time.sleep(0.3)\n\
                   load()\nfor _ in range(8_000_000): pass\n";
    assert_located(("app.py", program), "-- python3 app.py", "peak memory", 3);
}

#[test]
fn record_takes_a_resource() {
    let scratch = Scratch::new();
    scratch.write("app.js", "function load() { return Array.from({ length: 3e5 }, (_, i) => ({ i })); }\nglobalThis.kept = load();");
    scratch.write("App.java", "class App { static Object kept;\n static void load() { for (int i = 0; i < 3000; i++) kept = new byte[99999]; }\n public static void main(String[] words) { load(); } }");
    scratch.ok("javac App.java");

    for (command, function) in [("node app.js", "load"), ("java App", "App.load")] {
        scratch.ok(&format!(
            "hotdiff record --resource memory -o heap.pb.gz -- {command}"
        ));
        let top = scratch.json("top heap.pb.gz");
        assert!(
            top["unit"] == "bytes" && share(&top, function, "total") > 0.5,
            "{top}"
        );
    }
    scratch.refused(
        "record --resource memory --recorder wall-clock -o heap.pb.gz -- true",
        &["cannot record"],
    );
}

#[test]
fn two_percent_is_found_and_proven_by_counting_instructions() {
    // The kernel's work for `getrandom` varies from run to run, and adds no instructions. It is
    // noise that no clock could see through.
    let program = |checks, prices| {
        format!(
            "void price(void) {{\n  for (volatile long i = 0; i < {prices}; i++);\n}}\n\
             void check(void) {{\n  for (volatile long i = 0; i < {checks}; i++);\n}}\n\
             #include <sys/random.h>\nchar noise[1 << 18];\nint main(void) {{\n  getrandom(noise, 1, 0);\n\
             for (int i = 0, size = (noise[0] & 255) << 10; i < 200; i++) getrandom(noise, size, 0);\n\
             price(); check();\n}}\n"
        )
    };
    let sides = [program("1", "50000000"), program("1000000", "5 * 10000000")];
    let (_turn, scratch) = (quiet(), project(&[("app.c", &sides[0], &sides[1])]));
    let report = run(
        &scratch,
        &format!("{BUILD_C} --threshold 1% --verify -- ./app"),
    );

    assert!(
        report["summary"]
            .as_str()
            .unwrap()
            .starts_with("Regression: instructions +2.0%"),
        "{}",
        report["summary"]
    );
    assert_blames(&report, "app.c", 5);
    assert_eq!(confirmed(&report), ["app.c"]);
}

#[test]
fn counted_instructions_keep_their_inlined_functions() {
    let scratch = Scratch::with_program();
    scratch.ok(&format!(
        "{CC} app.c -o app; hotdiff record --resource instructions -o app.pb.gz -- ./app"
    ));

    assert_is_program(&scratch.json("top app.pb.gz"));
}

#[test]
fn without_perf_the_own_sampler_stands_in_and_says_what_to_install() {
    let program = "void spin(void) {\n  for (volatile long i = 0; i < FACTOR * 100000000L; i++);\n}\nint main(void) { spin(); }\n";
    let (_turn, scratch) = (quiet(), slowed(&[("app.c", program)]));
    scratch.ok("mkdir bin; ln -s $(which sh cat cp git cc as ld hotdiff) bin");
    let line = format!("hotdiff run --base HEAD~ --model none --format json {BUILD_C} -- ./app");
    let outcome = scratch.run(&format!("PATH=$PWD/bin; cd repo; {line}"));

    assert_blames(&serde_json::from_str(&outcome.stdout).unwrap(), "app.c", 2);
    assert_eq!(
        outcome.stderr.matches("linux-perf").count(),
        1,
        "{}",
        outcome.stderr
    );
}
