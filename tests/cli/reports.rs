//! The formats of a report, and the settings that shape it.

use crate::scratch::Scratch;

const COMPARE: &str = "compare --before before.txt --after after.txt";

fn with_profiles() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "before.txt",
        "main;parse;parse 500\nmain;cached 400\nmain 100",
    );
    scratch.write("after.txt", "main;parse;parse 2000\nmain 100");
    scratch
}

#[test]
fn the_page_works_in_a_browser_and_the_formats_fit_their_schemas() {
    let (scratch, root) = (Scratch::new(), env!("CARGO_MANIFEST_DIR"));
    let outcome = scratch.run(&format!(
        "HOTDIFF=$(which hotdiff) node --test '{root}'/tests/browser/*.test.mjs"
    ));
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn the_printed_revert_works_in_an_interactive_zsh() {
    let scratch = Scratch::new();
    let source = scratch.ok("cp -r $SAMPLES/demo/* .; touch .zshrc
         hotdiff triage --before before --after after --symbols symbols --repo source --diff change.diff > report || true
         grep -m 1 print-patch report | zsh -i > /dev/null
         cat source/sessions.c");
    assert!(source.contains("last_sweep >= 60"));
}

#[test]
fn a_speed_up_is_called_one_in_every_format() {
    let scratch = with_profiles();
    for format in ["text", "markdown", "json", "sarif", "html"] {
        let report = scratch.ok(&format!(
            "hotdiff compare --before after.txt --after before.txt --format {format}"
        ));
        assert!(report.contains("Improvement"), "{report}");
    }
}

#[test]
fn a_saved_report_renders_as_it_did() {
    let scratch = Scratch::new();
    scratch.ok("hotdiff demo --format json | gzip > saved");
    for format in ["text", "markdown", "sarif"] {
        let [again, first] = ["report saved", "demo"]
            .map(|it| scratch.ok(&format!("hotdiff {it} --format {format}")));
        assert_eq!(again, first);
    }
    let stored = "report $SAMPLES/stored/report-v1.json";
    assert!(
        scratch
            .ok(&format!("hotdiff {stored} --format html"))
            .contains("Top suspect")
    );
    scratch.refused(&format!("{stored} --format folded"), &["no call tree"]);
    scratch.refused(
        "report $SAMPLES/demo/change.diff",
        &["change.diff", "--format json"],
    );
    let listing = scratch
        .ok("hotdiff top $SAMPLES/stored/symbolized-v1.pb.gz --format json | hotdiff report -");
    assert_eq!(
        listing,
        scratch.ok("hotdiff top $SAMPLES/stored/symbolized-v1.pb.gz")
    );
}

#[test]
fn the_delta_is_exported_whole() {
    let scratch = with_profiles();
    let folded = scratch
        .run(&format!("hotdiff {COMPARE} --format folded"))
        .stdout;
    assert_eq!(
        folded,
        "main 100 100\nmain;parse;parse 500 2000\nmain;cached 400 0\n"
    );
    scratch.run(&format!("hotdiff {COMPARE} --format pprof -o delta.pb.gz"));
    let flat = |flags: &str| {
        scratch.ok(&format!(
            "go tool pprof -top {flags} delta.pb.gz | awk '$6 ~ /parse|cached/ {{ print $6, $1 }}'"
        ))
    };
    assert_eq!(flat(""), "parse 1500\ncached -400\n");
    assert_eq!(flat("-sample_index before"), "parse 500\ncached 400\n");
}

#[test]
fn a_redacted_report_has_no_source_and_no_path() {
    let scratch = Scratch::new();
    let source = |count| format!("def hot():\n    secret = 1\n    work(secret * {count})\n");
    scratch.write("secret dir/secret.py", source(1));
    scratch.ok("git init -q; git add .; git commit -qm first");
    scratch.write("secret dir/secret.py", source(9));
    for (side, count) in [("before", 500), ("after", 4000)] {
        let place = "/home/secret/secret dir/secret.py";
        let stacks = format!(
            "<module> ({place}:9);hot ({place}:3) {count}\nlibsecret.so`read 500\n/secret/x:run 9"
        );
        scratch.write(&format!("secret-{side}.txt"), stacks);
    }
    scratch.ok("git commit -qam 'a secret'; mkdir secrets");
    let triage = "triage --before secret-before.txt --after secret-after.txt --base HEAD~ --head HEAD \
                  --symbols secrets --function hot";
    for command in [triage, "top secret-after.txt"] {
        for format in [
            "text", "markdown", "json", "html", "sarif", "folded", "pprof",
        ] {
            let line = |flag| format!("hotdiff {command} --format {format} {flag} | gzip -dcf");
            let redacted = scratch.run(&line("--redact")).stdout;
            assert!(
                !redacted.is_empty() && !redacted.contains("secret"),
                "{format}\n{redacted}"
            );
        }
    }
    let report = scratch.json(&format!("{triage} --redact"));
    let first = &report["suspects"][0];
    assert_eq!(
        (&first["function"], &first["lines"][0]),
        (&"hot".into(), &3.into())
    );
    assert!(
        report["summary"]
            .as_str()
            .unwrap()
            .contains(first["file"].as_str().unwrap())
    );
}

#[test]
fn text_fits_the_terminal_and_is_coloured_only_there() {
    let scratch = Scratch::new();
    let name = |module| {
        format!(
            "<shop::{module}::lines::wrapping::Words as core::iter::traits::iterator::Iterator>::next"
        )
    };
    scratch.write(
        "wide.txt",
        format!("{} 9\n{} 7\n関数 5", name("text"), name("bytes")),
    );
    let on_terminal = |variables: &str| {
        scratch.ok(&format!("env -u CI -u NO_COLOR -u COLUMNS TERM=xterm {variables} script -qc 'stty cols 70 rows 24; hotdiff top wide.txt' /dev/null"))
    };
    assert!(on_terminal("").contains("\x1b["));
    let plain = on_terminal("NO_COLOR=1");
    assert!(
        !plain.contains('\x1b')
            && plain
                .lines()
                .all(|line| line.trim_end().chars().count() <= 70),
        "{plain}"
    );
    assert!(
        plain.contains("::text") && plain.contains("::byte"),
        "{plain}"
    );
    assert_eq!(
        scratch.ok("{ hotdiff demo --model none --format html 2>&3 | true; } 3>&1"),
        ""
    );
}

#[test]
fn markdown_fits_a_comment() {
    let scratch = Scratch::new();
    scratch.write(
        "long.txt",
        (0..3000)
            .map(|at| format!("{}{at} 9\n", "f".repeat(90)))
            .collect::<String>(),
    );
    let markdown = scratch.ok("hotdiff top long.txt --limit 3000 --format markdown");
    assert!(
        markdown.len() < 65_536
            && markdown.starts_with("# **samples**")
            && markdown.contains("left out")
    );
}

#[test]
fn settings_come_from_the_repositorys_file_unless_they_are_typed() {
    let scratch = with_profiles();
    scratch.write("hotdiff.toml", "\u{feff}threshold = '500%'\r\nbase = 'main'\nbuild = 'make'\nsymbols = ['deep']\n[compare]\nworkload = '-a b'\n");
    scratch.ok("git init -q; mkdir deep; cp *.txt deep; touch patch");
    let report = scratch.json_of(&format!("cd deep; hotdiff {COMPARE} --format json"));
    assert_eq!(
        (&report["verdict"], &report["workload"]),
        (&"pass".into(), &"-a b".into())
    );
    assert_eq!(
        scratch.json(&format!("{COMPARE} --threshold 5%"))["verdict"],
        "regression"
    );
    assert_eq!(
        scratch.json(&format!("{COMPARE} --config none"))["verdict"],
        "regression"
    );
    assert!(
        scratch.json("triage --before before.txt --after after.txt --diff patch")["workload"]
            .is_null()
    );

    scratch.write(
        "hotdiff.toml",
        "base = 'HEAD'\nbuild = 'make it'\ncommand = ['./app', '--fast']\nrecorder = 'none'",
    );
    scratch.ok("git add .; git commit -qm first; echo >> patch");
    let plan = scratch.run("hotdiff run --dry-run");
    assert!(
        plan.status == 0 && plan.stderr.matches("./app --fast").count() == 2,
        "{}",
        plan.stderr
    );

    for (text, cause) in [
        ("output = '/tmp/x'", "`output` is no setting"),
        ("\nthreshold = ", "line 2"),
        ("threshold = 'many'", "percentage"),
    ] {
        scratch.write("hotdiff.toml", text);
        scratch.refused(COMPARE, &["hotdiff.toml", cause]);
    }
}

#[test]
fn the_man_page_and_the_completions_know_every_command() {
    let scratch = Scratch::new();
    let page = scratch.ok("hotdiff man > page; man --warnings -l page 2>&1");
    assert!(
        page.contains("hotdiff model export")
            && page.contains("--redact")
            && !page.contains("warning:"),
        "{page}"
    );
    let completed = scratch.ok("set +e; source <(hotdiff completions bash); COMP_WORDS=(hotdiff triage --red) COMP_CWORD=2; _hotdiff hotdiff --red triage; echo $COMPREPLY");
    assert_eq!(completed, "--redact\n");
}

#[test]
fn slow_work_shows_progress_on_a_terminal_only() {
    let scratch = with_profiles();
    scratch.write(
        "slow.sh",
        "hotdiff top <(sleep 2; cat after.txt) --threads 1",
    );
    assert!(
        scratch
            .ok("TERM=xterm script -qc 'bash slow.sh' /dev/null")
            .contains("reading /dev/fd/")
    );
    assert_eq!(scratch.run("bash slow.sh").stderr, "");
}
