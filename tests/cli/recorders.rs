//! The recorder is chosen by what a command really starts, and sees all of its processes.

use crate::commands::{assert_blames, run, slowed};
use crate::lab::quiet;
use crate::proof::project;
use crate::scratch::{Scratch, share, warnings};

#[test]
fn python_is_recorded_in_the_workers_of_a_pool() {
    let program = "import multiprocessing\n\
                   def spin(rounds):\n    return sum(map(abs, range(rounds * FACTOR)))\n\
                   if __name__ == '__main__':\n    multiprocessing.Pool(1).map(spin, [12_000_000])\n";
    let (_turn, scratch) = (quiet(), slowed(&[("app.py", program)]));

    assert_blames(
        &run(&scratch, "-- sh -c 'python3 app.py; true'"),
        "app.py",
        3,
    );
}

#[test]
fn node_is_recorded_behind_npm_without_npms_idling() {
    let program = "function spin() {\n  for (const end = Date.now() + 300 * FACTOR; Date.now() < end; );\n}\nspin();\n";
    let package = r#"{"scripts": {"test": "node app.js"}}"#;
    let (_turn, scratch) = (
        quiet(),
        slowed(&[("app.js", program), ("package.json", package)]),
    );
    let report = run(&scratch, "-- npm test --no-update-notifier");

    assert_blames(&report, "app.js", 2);
    assert!(!report["functions"].to_string().contains("(idle)"));
}

#[test]
fn java_is_recorded_behind_a_script_with_its_deep_stacks() {
    let (_turn, scratch) = (quiet(), Scratch::new());
    scratch.write(
        "App.java",
        "class App {\n\
           static long dive(int depth) {\n\
             long sum = 0;\n\
             for (long i = 1; depth == 0 && i < 400_000_000; i++) sum += i % (sum | 1);\n\
             return depth == 0 ? sum : dive(depth - 1) + 1;\n\
           }\n\
           public static void main(String[] words) { System.out.println(dive(200)); }\n\
         }\n",
    );
    scratch.ok(
        "javac App.java; hotdiff record --recorder java -o app.pb.gz -- sh -c 'java App; true'",
    );

    assert!(share(&scratch.json("top app.pb.gz"), "App.main", "total") > 0.5);
}

#[test]
fn record_chooses_by_the_command() {
    let scratch = Scratch::new();
    scratch.write(
        "app.js",
        "function spin() { for (const end = Date.now() + 300; Date.now() < end; ); }\nspin();",
    );
    scratch.ok("hotdiff record -o own.pb.gz -- node app.js");

    assert!(share(&scratch.json("top own.pb.gz"), "spin", "total") > 0.3);
    let behind_a_script = scratch.run("hotdiff record -o other.pb.gz -- sh -c 'node app.js; true'");
    assert!(
        behind_a_script.stderr.contains("--recorder node"),
        "{}",
        behind_a_script.stderr
    );
    scratch.refused("record --recorder node -o own.pb.gz --pid $$", &["{pid}"]);
}

#[test]
fn a_recorder_that_fails_does_not_cost_the_verdict() {
    let (_turn, scratch) = (
        quiet(),
        project(&[("job.sh", "sleep 0.05\n", "sleep 0.3\n")]),
    );
    let report = scratch.json_of(
        "hotdiff run --repo repo --base HEAD~ --model none --format json \
         --recorder 'false {output}' -- sh job.sh",
    );

    assert_eq!(report["verdict"], "regression");
    assert!(
        warnings(&report).contains("only timed"),
        "{}",
        report["warnings"]
    );
}
