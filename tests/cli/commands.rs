//! `hotdiff run -- COMMAND` with the commands that people already have, and no other flag.

use serde_json::Value;

use crate::lab::quiet;
use crate::proof::project;
use crate::scratch::Scratch;

/// Makes a project whose second commit turns `FACTOR` in its files from 1 into 5.
pub fn slowed(files: &[(&str, &str)]) -> Scratch {
    let texts: Vec<_> = files
        .iter()
        .map(|(_, text)| ["1", "5"].map(|factor| text.replace("FACTOR", factor)))
        .collect();
    let sides = files
        .iter()
        .zip(&texts)
        .map(|((name, _), [before, after])| (*name, &**before, &**after));
    project(&sides.collect::<Vec<_>>())
}

/// Compares the two commits of a project. `rest` has any flags, and the command.
pub fn run(scratch: &Scratch, rest: &str) -> Value {
    scratch.json_of(&format!(
        "cd repo; hotdiff run --base HEAD~ --model none --format json {rest}"
    ))
}

/// Checks that a report shows a regression, and that its profiles support a first suspect at this
/// place.
#[track_caller]
pub fn assert_blames(report: &Value, file: &str, line: u32) {
    let first = &report["suspects"][0];
    let is_right =
        first["file"] == file && first["lines"][0] == line && first["confidence"] != "low";
    assert!(
        is_right,
        "{}\n{}\n{first}",
        report["summary"], report["warnings"]
    );
}

/// Checks that the summary is about one benchmark, and that the profiles grew about as it did.
#[track_caller]
fn assert_is_per_operation(report: &Value, benchmark: &str) {
    let summary = report["summary"].as_str().unwrap();
    assert!(
        summary.starts_with(&format!("Regression: time per operation of {benchmark}")),
        "{summary}"
    );
    assert_eq!(report["suspects"][0]["calls"], Value::Null);
    assert!(
        report["delta"]["change"].as_f64().unwrap() > 1.5,
        "{}",
        report["delta"]
    );
}

const GO_MODULE: (&str, &str) = ("go.mod", "module tally\n\ngo 1.19\n");
const GO_CODE: (&str, &str) = (
    "tally.go",
    "package tally\n\nvar Sink int\n\nfunc Sum(n int) {\n\tfor i := 0; i < n*FACTOR; i++ {\n\t\tSink += i % 7\n\t}\n}\n",
);
const CARGO_MANIFEST: (&str, &str) = (
    "Cargo.toml",
    "[package]\nname = 'tally'\nversion = '0.1.0'\nedition = '2021'\n",
);
const RUST_CODE: (&str, &str) = (
    "src/lib.rs",
    "#[inline(never)]\npub fn sum(n: u64) {\n    for i in 0..n * FACTOR {\n        std::hint::black_box(i);\n    }\n}\n",
);
const PYTHON_CODE: (&str, &str) = (
    "tally.py",
    "def total(n):\n    return sum(map(abs, range(n * FACTOR))) >= 0\n",
);

#[test]
fn go_benchmarks_are_judged_one_by_one_and_only_the_worst_is_searched() {
    let tests = "package tally\n\nimport \"os\"\nimport \"testing\"\n\n\
                 func TestLog(t *testing.T) { os.CreateTemp(os.Getenv(\"LOG\"), \"\") }\n\n\
                 func BenchmarkSum(b *testing.B) {\n\tfor i := 0; i < b.N; i++ {\n\t\tSum(9000)\n\t}\n}\n\n\
                 func BenchmarkCount(b *testing.B) {\n\tfor i := 0; i < b.N; i++ {\n\t\tSink++\n\t}\n}\n";
    let (_turn, scratch) = (
        quiet(),
        slowed(&[GO_MODULE, GO_CODE, ("tally_test.go", tests)]),
    );
    let log = scratch.path("log");
    std::fs::create_dir(&log).unwrap();
    let report = scratch.json_of(&format!(
        "cd repo; LOG='{}' hotdiff run --base HEAD~ --model none --format json --verify -- go test -bench . -benchtime 200ms",
        log.display()
    ));

    assert_is_per_operation(&report, "BenchmarkSum");
    assert_blames(&report, "tally.go", 6);
    assert_eq!(report["suspects"][0]["verified"]["outcome"], "confirmed");

    // The whole suite ran in each side's warm-up and timed runs, and never again.
    let timed = report["experiment"]["timing"]["wall"]["runs"][1].as_array();
    let whole_runs = std::fs::read_dir(log).unwrap().count();
    assert_eq!(whole_runs, 2 * (1 + timed.unwrap().len()));
}

#[test]
fn go_tests_are_not_answered_from_the_cache() {
    let tests =
        "package tally\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) { Sum(100000000) }\n";
    let (_turn, scratch) = (
        quiet(),
        slowed(&[GO_MODULE, GO_CODE, ("tally_test.go", tests)]),
    );

    assert_blames(&run(&scratch, "-- go test ./..."), "tally.go", 6);
}

#[test]
fn cargo_test_needs_no_build() {
    let tests = (
        "tests/sum.rs",
        "#[test]\nfn sums() {\n    tally::sum(15_000_000);\n}\n",
    );
    let (_turn, scratch) = (quiet(), slowed(&[CARGO_MANIFEST, RUST_CODE, tests]));

    assert_blames(&run(&scratch, "-- cargo test --tests"), "src/lib.rs", 3);
}

#[test]
fn cargo_bench_is_recorded_for_its_slowest_benchmark() {
    let benches = "#![feature(test)]\nextern crate test;\n\
                   #[bench]\nfn summing(b: &mut test::Bencher) {\n    b.iter(|| tally::sum(200_000));\n}\n\
                   #[bench]\nfn nothing(b: &mut test::Bencher) {\n    b.iter(|| std::hint::black_box(1));\n}\n";
    let (_turn, scratch) = (
        quiet(),
        slowed(&[CARGO_MANIFEST, RUST_CODE, ("benches/sum.rs", benches)]),
    );
    // Rust's own harness needs no download, but this variable on a stable compiler.
    let report = scratch.json_of("cd repo; RUSTC_BOOTSTRAP=1 hotdiff run --base HEAD~ --model none --format json -- cargo bench");

    assert_is_per_operation(&report, "summing");
    assert_blames(&report, "src/lib.rs", 3);
}

#[test]
fn pytest_is_recorded_as_python() {
    let tests = (
        "test_tally.py",
        "from tally import total\n\ndef test_total():\n    assert total(8_000_000)\n",
    );
    let (_turn, scratch) = (quiet(), slowed(&[PYTHON_CODE, tests]));

    assert_blames(&run(&scratch, "-- pytest -q"), "tally.py", 2);
}

#[test]
fn pytest_benchmark_is_judged_by_its_own_figures() {
    let tests = (
        "test_tally.py",
        "from tally import total\n\ndef test_total(benchmark):\n    benchmark(total, 50_000)\n",
    );
    let (_turn, scratch) = (quiet(), slowed(&[PYTHON_CODE, tests]));
    let report = run(&scratch, "-- pytest -q --benchmark-max-time 0.6");

    assert_is_per_operation(&report, "test_total");
    assert_blames(&report, "tally.py", 2);
}

#[test]
fn the_evident_build_is_used_and_the_users_own_program_is_not() {
    let program = "#include <stdio.h>\nint main(int count, char **words) {\n\
                   for (volatile long i = 0; i < FACTOR * 50000000L; i++);\n\
                   return !fopen(words[1], \"r\");\n}\n";
    let (_turn, scratch) = (
        quiet(),
        slowed(&[
            ("app.c", program),
            ("Makefile", "app: app.c\n\tcc -g app.c -o app\n"),
        ]),
    );
    scratch.ok("cd repo; make; echo > input.txt");
    let report = run(&scratch, "-- ./app input.txt");

    let recipe = &report["experiment"]["recipe"];
    assert_eq!(
        (&recipe["build"], &recipe["copy"]),
        (&"make".into(), &["input.txt"].into())
    );
    assert_blames(&report, "app.c", 3);
}

#[test]
fn an_untracked_script_runs_on_both_sides_and_is_no_change() {
    let (_turn, scratch) = (quiet(), slowed(&[PYTHON_CODE]));
    scratch.write(
        "repo/bench.py",
        "from tally import total\nprint(total(8_000_000))\n",
    );
    let report = run(&scratch, "-- python3 bench.py");

    assert_eq!(report["changes"], 1);
    assert_blames(&report, "tally.py", 2);
}

#[test]
fn a_short_python_run_is_recorded_more_often() {
    // It goes by the clock, so that it is as short on every processor.
    let work = "from time import process_time as now\n\
                def spin(start):\n    while now() < start + 0.07 * FACTOR: pass\n\
                spin(now())\n";
    let (_turn, scratch) = (quiet(), slowed(&[("work.py", work)]));
    let report = run(&scratch, "-- python3 work.py");

    assert_blames(&report, "work.py", 3);
    let recordings = report["experiment"]["profiles"][1].as_array().unwrap();
    assert!(recordings.len() > 3, "{recordings:?}");
}

#[test]
fn python_is_recorded_however_late_and_often_a_script_starts_it() {
    let work = (
        "work.py",
        "from tally import total\nprint(total(8_000_000))\n",
    );
    let script = (
        "job.sh",
        "sleep 3\npython3 -c 'import time; time.sleep(0.5)'\npython3 work.py\necho done\n",
    );
    let (_turn, scratch) = (quiet(), slowed(&[PYTHON_CODE, work, script]));

    let stacks = scratch.ok(
        "cd repo; hotdiff record --recorder py-spy -o ../job.pb.gz -- sh job.sh >&2
         hotdiff top ../job.pb.gz --format folded",
    );
    assert!(stacks.contains("total"), "{stacks}");
    assert!(
        !stacks.contains("launcher") && !stacks.contains("Popen"),
        "{stacks}"
    );
}

#[test]
fn a_script_that_ignores_its_missing_program_does_not_pass() {
    let program = (
        "app.c",
        "int main(void) {\n  for (volatile long i = 0; i < FACTOR * 50000000L; i++);\n}\n",
    );
    let script = ("bench.sh", "./app | wc -l\n");
    let makefile = ("Makefile", "app: app.c\n\tcc -g app.c -o app\n");
    let _turn = quiet();

    assert_blames(
        &run(&slowed(&[program, script, makefile]), "-- sh bench.sh"),
        "app.c",
        2,
    );
    let unbuilt = run(
        &slowed(&[program, script]),
        "--recorder none --budget 1s -- sh bench.sh",
    );
    assert_eq!(unbuilt["doubts"][0]["kind"], "not-built");
}

#[test]
fn npm_gets_the_installed_packages_and_a_new_lockfile_bars_a_pass() {
    let files = [
        (
            "package.json",
            r#"{"scripts": {"test": "node -r tally -e 0"}}"#,
        ),
        (
            "package-lock.json",
            r#"{"packages": {"node_modules/tally": {"version": "FACTOR.0.0"}}}"#,
        ),
    ];
    let (_turn, scratch) = (quiet(), slowed(&files));
    scratch.write("repo/node_modules/tally/index.js", "");
    let report = run(
        &scratch,
        "--recorder none --budget 1s -- npm test --no-update-notifier",
    );

    assert_eq!(report["doubts"][0]["kind"], "shared-packages");
}
