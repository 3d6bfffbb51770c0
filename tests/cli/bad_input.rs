//! Bad input exits 2 with the file, the cause and the next step.

use crate::scratch::Scratch;

#[test]
fn files_that_give_no_profile_are_named() {
    let scratch = Scratch::new();
    scratch.write("good.txt", "main;work 500");
    scratch.write("empty.txt", "");
    scratch.write(
        "notes.txt",
        "Dear team,\nthe build got slower in release 4\nand nobody knows why.\n",
    );
    scratch.ok("gzip -dc $SAMPLES/demo/before/1.perf.data.gz > whole.data; head -c 60 whole.data > cut.data; cp /bin/true program");
    for (file, cause) in [
        ("missing.txt", "No such file"),
        ("empty.txt", "empty"),
        ("notes.txt", "not a profile"),
        ("cut.data", "truncated"),
        ("program", "--symbols"),
    ] {
        scratch.refused(
            &format!("compare --before good.txt --after {file}"),
            &[file, cause, "; "],
        );
    }
    scratch.refused(
        "compare --before good.txt --after whole.data",
        &["whole.data", "cpu-clock", "samples", "--metric"],
    );
    scratch.refused(
        "top good.txt --symbols nowhere",
        &["nowhere", "no such folder"],
    );
    scratch.refused(
        "top good.txt --metric alloc",
        &["good.txt", "alloc", "samples"],
    );
    scratch.refused("top good.txt -o nowhere/out.txt", &["nowhere/out.txt"]);
    scratch.refused(
        "compare --before good.txt --after good.txt --threshold 0.05",
        &["5%"],
    );
}

#[test]
fn a_diff_that_cannot_be_had_is_named() {
    let scratch = Scratch::new();
    scratch.write("good.txt", "main;work 500");
    let triage = "triage --before good.txt --after good.txt";
    scratch.refused(
        &format!("{triage} --base main"),
        &["not a git repository", "--repo"],
    );
    scratch.refused(
        &format!("{triage} --diff good.txt"),
        &["good.txt", "not a usable patch"],
    );
    scratch.refused(
        &format!("{triage} --diff missing.diff"),
        &["missing.diff", "No such file"],
    );
    scratch.ok("git init -q; git commit -q --allow-empty -m first");
    scratch.refused(&format!("{triage} --base v9"), &["unknown revision `v9`"]);
    scratch.refused(
        &format!("{triage} --base HEAD..HEAD"),
        &["--base A --head B"],
    );
}

#[test]
fn a_closed_pipe_is_quiet() {
    let outcome = Scratch::new().run("hotdiff demo --model none | true");
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
}

#[test]
fn no_output_replaces_an_input() {
    const PROFILE: &str = "main;work 2000\nmain;rest 500\n";
    let scratch = Scratch::new();
    ["a", "b", "runs/1"]
        .iter()
        .for_each(|name| scratch.write(name, PROFILE));
    scratch.ok("ln -s a link");
    for command in [
        "compare --before b --after a -o link",
        "compare --before b --after runs -o runs/1",
        "symbolize a -o ./a",
        "top a --self-profile a",
        "top a -o new --self-profile new",
        "triage --before a --after a --diff - -o b < b",
    ] {
        scratch.refused(command, &["would replace it"]);
    }
    assert_eq!(scratch.ok("cat a b runs/1"), PROFILE.repeat(3));

    // A report is no input, so the next one may replace it.
    let into_folder = "hotdiff compare --before b --after runs --format json -o runs/report.json";
    scratch.ok(&format!("{into_folder}; {into_folder}"));
}

#[test]
fn what_would_fill_the_memory_is_refused() {
    let scratch = Scratch::new();
    scratch.write("a", "main;work 2000\n");
    scratch.ok("truncate -s 3G huge; (printf '{\"samples\":['; yes 0, | head -c 160M || true; echo '0]}') > zeros.json");
    scratch.refused(
        "triage --before a --after a --diff huge",
        &["huge", "limit of 256 MiB"],
    );
    scratch.refused("top a --config huge", &["huge", "limit of 1 MiB"]);
    for command in ["top", "review --list", "report", "alert"] {
        scratch.refused(
            &format!("{command} zeros.json"),
            &["zeros.json", "over the limit"],
        );
    }
}
