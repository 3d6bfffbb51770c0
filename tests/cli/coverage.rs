//! What ran, and how often, in each runtime. Every program has a function `hot` that is called 5
//! times before and 200 times after, and a changed function `cold` that is never called.

use serde_json::{Value, json};

use crate::lab::quiet;
use crate::scratch::Scratch;

/// The after side also sleeps, so that the regression is certain however short the program is.
const PAUSE: (&str, &str) = ("pause.sh", "sleep EDIT\n");
/// What the placeholders in a file are on each side.
const SIDES: [[(&str, &str); 2]; 2] = [
    [("EDIT", "0"), ("CALLS", "5")],
    [("EDIT", "1"), ("CALLS", "200")],
];

/// Commits both sides of some files.
fn project(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    for [edit, calls] in SIDES {
        for (name, text) in files.iter().chain([&PAUSE]) {
            let text = text.replace(edit.0, edit.1).replace(calls.0, calls.1);
            scratch.write(&format!("repo/{name}"), text);
        }
        scratch.ok("cd repo; git init -q; git add .; git commit -qm side");
    }
    scratch
}

/// Runs hotdiff on a project whose workload is a line of shell.
fn run(scratch: &Scratch, build: &str, workload: &str) -> Value {
    let _turn = quiet();
    scratch.json_of(&format!(
        "hotdiff run --repo repo --base HEAD~ --model none --recorder none --format json \
         --build '{build}' -- sh -ec '{workload}; sh pause.sh'"
    ))
}

/// Returns the lines that the reverts of all changes that never ran would remove.
fn never_ran(scratch: &Scratch, report: &Value) -> String {
    let ids = report["coverage"]["never_ran"].as_array().unwrap().iter();
    let patches: String = ids
        .map(|id| {
            scratch.ok(&format!(
                "hotdiff verify --repo repo --base HEAD~ --print-patch {id}"
            ))
        })
        .collect();
    let lines = patches.lines().filter(|line| !line.starts_with("---"));
    let mut removed: Vec<_> = lines
        .filter_map(|line| line.strip_prefix('-'))
        .map(str::trim)
        .collect();
    removed.sort_unstable();
    removed.join(" | ")
}

/// Checks which lines never ran, and that `hot` was counted.
#[track_caller]
fn check(files: &[(&str, &str)], build: &str, workload: &str, cold: &str) -> Value {
    let scratch = project(files);
    let report = run(&scratch, build, workload);

    let coverage = &report["coverage"];
    let calls = coverage["calls"].as_object().expect("nothing was counted");
    assert!(
        calls.values().any(|calls| *calls == json!([5, 200])),
        "{coverage}"
    );
    assert_eq!(never_ran(&scratch, &report), cold);
    report
}

#[test]
fn python_is_counted_in_threads_and_forked_children() {
    let main = "\
import multiprocessing, threading

def cold():
    return 70 + EDIT

def hot():
    return 10 + EDIT

def work():
    for _ in range(CALLS):
        hot()

def child():
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()

process = multiprocessing.get_context('fork').Process(target=child)
process.start()
process.join()
";
    let files = [("main.py", main), ("unused.py", "TABLE = [EDIT]\n")];
    let report = check(
        &files,
        "true",
        "python3 main.py",
        "TABLE = [1] | return 70 + 1",
    );
    assert_eq!(report["coverage"]["files_never_ran"], json!(["unused.py"]));
}

const SCRIPT: &str = "\
function cold() {
  return 70 + EDIT;
}
function hot() {
  return 10 + EDIT;
}
for (let call = 0; call < CALLS; call++) hot();
";

#[test]
fn node_is_counted_in_modules_of_both_kinds() {
    let files = [
        (
            "main.mjs",
            "import './work.cjs';\nexport function idle() {\n  return EDIT;\n}\n",
        ),
        ("work.cjs", SCRIPT),
    ];
    check(
        &files,
        "true",
        "node main.mjs",
        "return 1; | return 70 + 1;",
    );
}

#[test]
fn the_sources_of_a_bundle_are_unknown() {
    let files = [
        ("main.js", "require('./bundle.js');\n"),
        ("source.js", SCRIPT),
    ];
    let report = run(
        &project(&files),
        "sleep 0.1; cp source.js bundle.js",
        "node main.js",
    );

    assert_eq!(report["verdict"], "regression");
    assert_eq!(report["coverage"], Value::Null);
}

const C_MAIN: &str = "\
#include \"hot.h\"
#define COLD_LIMIT (80 + EDIT)

int cold(void) {
    return COLD_LIMIT;
}

int main(void) {
    for (int call = 0; call < CALLS; call++) hot();
    return 0;
}
";
/// The compiler folds this function away, and the makefile does not know of the header.
const C_HEADER: &str = "static inline int hot(void) {\n    return 10 + EDIT;\n}\n";

#[test]
fn c_and_cpp_are_counted_without_debug_information() {
    for compiler in ["gcc", "g++ -x c++"] {
        let makefile =
            format!("app: main.c\n\t{compiler} -O2 -Wall -Wextra -Werror main.c -o app\n");
        let files = [
            ("main.c", C_MAIN),
            ("hot.h", C_HEADER),
            ("Makefile", &makefile),
        ];
        check(&files, "make", "./app", "#define COLD_LIMIT (80 + 1)");
    }
}

#[test]
fn a_build_that_refuses_the_counters_costs_only_the_counts() {
    let scratch = project(&[("main.c", C_MAIN), ("hot.h", C_HEADER)]);
    let report = run(
        &scratch,
        "! grep hotdiff main.c && gcc main.c -o app",
        "./app",
    );

    assert_eq!(report["verdict"], "regression");
    assert_eq!(report["coverage"], Value::Null);
}

#[test]
fn a_file_that_does_not_compile_with_counters_is_left_out() {
    let source = format!("#include \"size.h\"\n{C_MAIN}");
    let header = "#define EARLY constexpr\nEARLY int size() {\n    return 1 + EDIT;\n}\n";
    let files = [
        ("main.cpp", &*source),
        ("hot.h", C_HEADER),
        ("size.h", header),
    ];
    let build = "g++ -std=c++14 main.cpp -o app";
    check(&files, build, "./app", "#define COLD_LIMIT (80 + 1)");
}

#[test]
fn go_is_counted() {
    let main = "\
package main // It has no imports.

func cold() int {
\treturn 70 + EDIT
}

func hot() interface{} {
\treturn 10 + EDIT
}

func main() {
\tfor call := 0; call < CALLS; call++ {
\t\thot()
\t}
}
";
    let build = "GOCACHE=$HOTDIFF_WORK_TREE/../go go build -o app main.go";
    check(&[("main.go", main)], build, "./app", "return 70 + 1");
}

#[test]
fn java_is_counted() {
    let main = "\
public class Main {
    static int cold() {
        return 70 + EDIT;
    }

    static int hot() {
        return 10 + EDIT;
    }

    public static void main(String[] arguments) {
        for (int call = 0; call < CALLS; call++) hot();
    }
}
";
    let build = "javac -Xlint:all -Werror -d out Main.java";
    check(
        &[("Main.java", main)],
        build,
        "java -cp out Main",
        "return 70 + 1;",
    );
}

#[test]
fn rust_is_counted_where_unsafe_code_is_forbidden() {
    let main = "\
#![forbid(unsafe_code)]
#![deny(warnings)]

pub fn cold() -> u32 {
    70 + EDIT
}

fn hot() -> u32 {
    10 + EDIT
}

fn main() {
    for _ in 0..CALLS {
        if hot() == 0 {
            cold();
        }
    }
}
";
    check(
        &[("main.rs", main)],
        "rustc -O main.rs -o app",
        "./app",
        "70 + 1",
    );
}

#[test]
fn a_suspect_says_that_it_is_called_more_and_verify_counts_for_itself() {
    let main = "\
function cold() {
  return 70 + EDIT;
}
function hot() {
  let sum = EDIT;
  for (let step = 0; step < 1e6; step++) sum = (sum * 31 + step) % 1009;
  return sum;
}
function main() {
  for (let call = 0; call < CALLS; call++) hot();
}
main();
";
    let (_turn, scratch) = (quiet(), project(&[("main.js", main)]));
    let mut report = scratch.json_of(
        "hotdiff run --repo repo --base HEAD~ --model none --recorder node \
         --format json -- node main.js",
    );
    let suspects = report["suspects"].as_array().unwrap();
    let counted = suspects
        .iter()
        .filter(|suspect| suspect["calls"].is_array());
    let reasons: String = counted
        .map(|suspect| suspect["why"].as_str().unwrap())
        .collect();
    assert!(reasons.contains("The function is called "), "{suspects:?}");
    assert!(suspects.iter().all(|suspect| suspect["function"] != "cold"));

    let coverage = report["coverage"].take();
    scratch.write("report.json", report.to_string());
    let verified = scratch.json_of("hotdiff verify report.json --yes --model none --format json");
    assert_eq!(verified["coverage"], coverage);
}
