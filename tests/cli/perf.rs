//! Recordings that perf makes during the test.

use crate::scratch::{CC, RECORD, Scratch, assert_is_program, share, warnings};

#[test]
fn every_way_to_link_is_symbolized() {
    let scratch = Scratch::with_program();
    for flags in ["-pie -fpie", "-no-pie", "-pie -fpie -fuse-ld=lld"] {
        scratch.ok(&format!(
            "{CC} {flags} app.c -o app; {RECORD} -e cpu-clock:u -g -o app.data ./app"
        ));
        assert_is_program(&scratch.json("top app.data"));
    }
}

#[test]
fn a_return_address_counts_as_its_call() {
    let scratch = Scratch::with_program();
    scratch.ok(&format!(
        "{CC} -O0 app.c -o app; {RECORD} -e cpu-clock:u -g -o app.data ./app"
    ));
    let top = scratch.json("top app.data");
    let lines: Vec<_> = top["lines"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|line| line["function"] == "main")
        .map(|line| &line["line"])
        .collect();
    assert_eq!(lines[..2], [9, 10]);
}

#[test]
fn libraries_threads_and_children_are_followed() {
    let scratch = Scratch::with_program();
    scratch.write(
        "main.c",
        r#"#define _GNU_SOURCE
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
void hot(void), warm(void);
void *work(void *_) { pthread_setname_np(pthread_self(), "worker"); hot(); return 0; }
int main(void) {
    if (!fork()) { warm(); return 0; }
    pthread_t thread;
    pthread_create(&thread, 0, work, 0);
    pthread_join(thread, 0);
    wait(0);
}"#,
    );
    scratch.ok(&format!("{CC} -shared -fPIC -Dmain=unused app.c -o libapp.so; {CC} main.c -o app -pthread -L. -lapp -Wl,-rpath,$PWD"));
    scratch.ok(&format!(
        "{RECORD} -e cpu-clock:u -g -o app.data -- sh -c './app; true'"
    ));
    let top = scratch.json("top app.data");
    assert!(
        share(&top, "spin", "self") > 0.4 && share(&top, "warm", "self") > 0.05,
        "{top}"
    );
    assert_eq!(top["functions"][0]["module"], "libapp.so");
    let worker = scratch.json("top app.data --thread worker");
    assert!(
        share(&worker, "spin", "self") > 0.9 && share(&worker, "warm", "total") == 0.0,
        "{worker}"
    );
    scratch.refused(
        "top app.data --process nobody",
        &["app.data", "no sample is left", "worker"],
    );
}

#[test]
fn a_rebuilt_binary_is_never_used() {
    let scratch = Scratch::with_program();
    scratch.ok(&format!("{CC} app.c -o app; {RECORD} -e cpu-clock:u -g -o app.data ./app; mkdir -p kept/deep; cp app kept/deep/renamed"));
    let id = scratch.ok("readelf -n app | awk '/Build ID/ { printf $3 }'");
    scratch.ok(&format!("{CC} -Dspin=other app.c -o app"));
    assert_is_program(&scratch.json("top app.data"));

    scratch.ok("rm -r .debug");
    let top = scratch.json("top app.data");
    assert_eq!(top["functions"][0]["name"], "[app]");
    assert!(
        warnings(&top).contains(&format!("needs build id {id}")),
        "{}",
        warnings(&top)
    );
    assert_is_program(&scratch.json("top app.data --symbols kept"));
}

#[test]
fn rust_has_the_same_names_in_both_mangling_schemes() {
    let scratch = Scratch::new();
    scratch.write(
        "app.rs",
        "struct Sum<T>(T);\nimpl<T: Copy> Sum<T> {\n#[inline(never)] fn run(&self) { for i in 0..200_000_000u32 { std::hint::black_box((i, self.0)); } }\n}\nfn main() { Sum(1u8).run() }",
    );
    for (side, flags) in [("before", ""), ("after", "-C symbol-mangling-version=v0")] {
        scratch.ok(&format!("rustc -O -g -C force-frame-pointers=yes {flags} app.rs -o {side}; {RECORD} -e cpu-clock:u -g -o {side}.data ./{side}"));
    }
    let report = scratch.json("compare --before before.data --after after.data");
    let run = report["functions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|function| function["name"] == "app::Sum::run")
        .unwrap();
    assert!(
        run["total"]
            .as_array()
            .unwrap()
            .iter()
            .all(|total| total.as_f64().unwrap() > 0.0),
        "{run}"
    );
    assert_ne!(report["verdict"], "regression");
}
