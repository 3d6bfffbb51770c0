//! Nothing leaves the machine, and a repository that is triaged runs nothing.

use std::process::Command;

use crate::model::{add_rivals, with_model};
use crate::scratch::{CC, PROGRAM, Scratch};

const TRIAGE: &str = "triage --before before.txt --after after.txt";
const FAST: &str = "def hot():\n    a = 1\n    work(a)\n\ndef cold():\n    b = 2\n";

/// A committed `app.py`, a slower one in the work tree, and a profile of each.
fn add_regression(scratch: &Scratch) {
    scratch.write("app.py", FAST);
    scratch.ok("git init -q; git add app.py; git commit -qm first");
    scratch.write("app.py", FAST.replace("work(a)", "work(a * 9)"));
    scratch.write("before.txt", "hot (app.py:3) 500\ncold (app.py:6) 500");
    scratch.write("after.txt", "hot (app.py:3) 4000\ncold (app.py:6) 500");
}

#[test]
fn no_command_and_no_helper_opens_a_network_socket() {
    let scratch = with_model();
    add_rivals(&scratch);
    scratch.write("lab/app.c", PROGRAM);
    scratch.ok("cd lab; git init -q; git add .; git commit -qm first; echo >> app.c");
    scratch.write(
        "commands.sh",
        format!(
            "hotdiff doctor
             hotdiff demo --pull-model
             hotdiff model export -o model.tar; hotdiff model import model.tar
             hotdiff model list; hotdiff model verify
             hotdiff {TRIAGE} --base HEAD || [ $? = 1 ]
             hotdiff baseline set old before.txt; hotdiff review --baseline old --after after.txt --base HEAD --save || [ $? = 1 ]
             {CC} lab/app.c -o app; hotdiff record -o app.pb.gz -- ./app; hotdiff top app.pb.gz
             cd lab; hotdiff run --base HEAD --budget 1s --build '{CC} app.c -o app' -- ./app || [ $? != 2 ]"
        ),
    );
    let printed = scratch.ok(
        "DEBUGINFOD_URLS=http://127.0.0.1:9 unshare --user --map-root-user --net \
         strace -f --seccomp-bpf -o calls -e trace=socket,connect,execve bash -e commands.sh",
    );
    assert_eq!(
        printed.matches("by evidence and the model").count().min(2),
        2,
        "{printed}"
    );
    let calls = scratch.ok("cat calls");
    assert!(
        ["/git\"", "/perf\""]
            .iter()
            .all(|helper| calls.contains(helper)),
        "{calls}"
    );
    let sockets = calls
        .lines()
        .filter(|call| call.contains(" socket(") || call.contains(" connect("));
    assert_eq!(
        sockets
            .filter(|call| !call.contains("AF_UNIX"))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn a_build_without_default_features_has_no_network_library() {
    // The server for agents needs tokio, which has no sockets without mio.
    const NETWORK: [&str; 9] = [
        "curl", "h2", "hf-hub", "hyper", "mio", "reqwest", "rustls", "socket2", "ureq",
    ];
    let found = |features: &[&str]| {
        let tree = Command::new(env!("CARGO"))
            .args([
                "tree",
                "--frozen",
                "--package=hotdiff",
                "--edges=normal",
                "--prefix=none",
            ])
            .args(features)
            .output()
            .unwrap();
        assert!(
            tree.status.success(),
            "{}",
            String::from_utf8_lossy(&tree.stderr)
        );
        let tree = String::from_utf8(tree.stdout).unwrap();
        NETWORK
            .into_iter()
            .filter(|name| tree.contains(&format!("\n{name} v")))
            .collect::<Vec<_>>()
    };
    assert!(found(&[]).contains(&"reqwest"));
    assert_eq!(found(&["--no-default-features"]), [""; 0]);
}

#[test]
fn a_partial_clone_is_never_completed() {
    let scratch = Scratch::new();
    add_regression(&scratch);
    scratch.ok(
        "git commit -qam second; git config uploadpack.allowFilter true
         git clone -q --filter=blob:none file://$PWD clone",
    );
    let objects = || scratch.ok("find clone/.git/objects -type f | sort");
    let before = objects();
    scratch.refused(
        &format!("{TRIAGE} --repo clone --base HEAD~"),
        &["fetches nothing", "git diff"],
    );
    assert_eq!(objects(), before);
}

#[test]
fn a_repositorys_settings_run_nothing() {
    let scratch = Scratch::new();
    add_regression(&scratch);
    scratch.write(
        "trap",
        format!(
            "#!/bin/sh\necho \"$0 $*\" >> '{}'\ncat",
            scratch.path("ran").display()
        ),
    );
    scratch.ok(
        r#"chmod +x trap; git commit -qam second
           echo '# note' >> app.py; seq 50 > old.txt; git add old.txt; git commit -qm third
           git mv old.txt new.txt; echo 51 >> new.txt
           echo '* filter=a=b diff=trap' | tee .gitattributes > .git/info/attributes
           for hook in post-index-change reference-transaction pre-auto-gc; do cp trap .git/hooks/$hook; done
           git config filter.a=b.required true; git config log.showSignature true
           for key in filter.a=b.clean filter.a=b.smudge diff.trap.textconv diff.trap.command diff.external \
                      core.fsmonitor core.pager pager.log core.alternateRefsCommand gpg.program; do
               git config $key $PWD/trap
           done
           git config filter.other.process $PWD/trap; echo 'new.txt filter=other' >> .git/info/attributes
           touch -d 2001-01-01 .git/index"#,
    );
    for range in ["--base HEAD~2", "--base HEAD~2 --head HEAD"] {
        assert_eq!(
            scratch.json(&format!("{TRIAGE} {range}"))["suspects"][0]["function"],
            "hot"
        );
    }
    assert_eq!(scratch.json(&format!("{TRIAGE} --base HEAD"))["changes"], 2);
    assert_eq!(scratch.run("cat ran").stdout, "");
    scratch.run("git diff HEAD </dev/null");
    assert!(scratch.path("ran").exists(), "the traps do not work");
}

#[test]
fn no_path_leads_a_report_out_of_the_repository() {
    let scratch = Scratch::new();
    let secret = "def hot():\n    a = 'SECRET'\n    work(a, 'SECRET')\n";
    scratch.write("outside.py", secret);
    scratch.ok(
        "mkdir repo; cd repo; git init -q; ln -s ../outside.py link.py; ln -s .. up
         git add .; git commit -qm first; cp ../outside.py .git/inner.py",
    );
    let absolute = scratch.path("outside.py").display().to_string();
    for path in [
        "../outside.py",
        &absolute,
        "link.py",
        "up/outside.py",
        ".git/inner.py",
    ] {
        scratch.write("before.txt", format!("hot ({path}:3) 500\ncold 500"));
        scratch.write(
            "after.txt",
            format!("hot ({path}:2) 4000\nhot ({path}:4) 500\ncold 500"),
        );
        scratch.write(
            "patch",
            format!("--- {path}\n+++ {path}\n@@ -1,0 +2 @@\n+    slow()\n"),
        );
        for diff in ["--diff patch", "--base HEAD"] {
            let report = scratch.json(&format!("{TRIAGE} --repo repo {diff} --function hot"));
            assert!(!report.to_string().contains("SECRET"), "{path}: {report}");
        }
    }
    scratch.ok("git -C repo config core.worktree $PWD");
    scratch.refused(
        &format!("{TRIAGE} --repo repo --base HEAD"),
        &["core.worktree"],
    );
}

#[test]
fn a_report_records_what_it_was_made_from() {
    let scratch = with_model();
    add_rivals(&scratch);
    scratch.ok("git diff > patch");
    let hash = |file: &str| scratch.ok(&format!("sha256sum {file}"))[..64].to_owned();
    let report = scratch.json(
        "triage --before before.txt --after <(cat after.txt) --diff patch --focus 'parse|render|idle'",
    );
    let made = &report["provenance"];
    let hashes: Vec<_> = made["inputs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["sha256"])
        .collect();
    assert_eq!(
        hashes,
        ["before.txt", "after.txt", "patch"].map(hash).each_ref()
    );
    assert_eq!(made["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(
        [
            &made["settings"]["threshold"][0],
            &made["settings"]["focus"][0]
        ],
        ["5%", "parse|render|idle"]
    );
    assert!(
        made["model"]
            .as_str()
            .unwrap()
            .starts_with("HuggingFaceTB/SmolLM2-135M-Instruct 12fd")
    );

    let of_work_tree = || {
        scratch.json(&format!("{TRIAGE} --base HEAD --model none"))["provenance"]["inputs"][2]
            .clone()
    };
    let first = of_work_tree();
    assert_eq!(
        first["path"],
        format!("{}..", scratch.ok("git rev-parse HEAD").trim())
    );
    scratch.ok("echo '# more' >> app.py");
    assert_ne!(of_work_tree()["sha256"], first["sha256"]);
}

#[test]
fn doctor_says_how_to_mend_what_is_missing() {
    let status = |scratch: &Scratch, line: &str| {
        let checks = scratch.json_of(line)["checks"].clone();
        ["git", "recorder", "model"].map(|name| {
            let check = checks
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["name"] == name)
                .unwrap();
            format!("{}: {}", check["status"].as_str().unwrap(), check["detail"])
        })
    };
    let healthy = status(&with_model(), "hotdiff doctor --format json");
    assert!(
        healthy.iter().all(|line| line.starts_with("ok: ")),
        "{healthy:?}"
    );
    let bare = status(
        &Scratch::new(),
        "mkdir bin; ln -s /bin/sh $(which hotdiff) bin; PATH=$PWD/bin hotdiff doctor --format json",
    );
    for (line, advice) in bare
        .iter()
        .zip(["install it", "linux-perf", "model import"])
    {
        assert!(
            line.starts_with("missing: ") && line.contains(advice),
            "{line}"
        );
    }
}
