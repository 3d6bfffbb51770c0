//! Every place where symbols can be, for Linux, macOS and Windows.

use serde_json::{Value, json};

use crate::scratch::{CC, RECORD, Scratch, assert_is_program, share, warnings};

const QUIET_RECORD: &str = "--no-buildid-cache -e cpu-clock:u -g -o app.data ./app";

#[test]
fn debug_information_is_found_wherever_it_was_put() {
    let split = "objcopy --only-keep-debug app app.debug; strip app";
    let by_id = "id=$(readelf -n app | awk '/Build ID/ { print $3 }'); mkdir -p kept/.build-id/${id:0:2}; mv app.debug kept/.build-id/${id:0:2}/${id:2}.debug";
    for (flags, then) in [
        ("-gz", "true".to_owned()),
        (
            "",
            format!("{split}; objcopy --add-gnu-debuglink=app.debug app"),
        ),
        ("", format!("{split}; {by_id}")),
        (
            "",
            format!("{split}; objcopy --compress-debug-sections app.debug kept/any; rm app.debug"),
        ),
        (
            "",
            "cp app twin; dwz -m common.debug -M $PWD/common.debug app twin".to_owned(),
        ),
        (
            "",
            "cp app twin; dwz -m kept/common -M /gone/common app twin".to_owned(),
        ),
        ("-gsplit-dwarf", "true".to_owned()),
        (
            "-gsplit-dwarf -gdwarf-4",
            "llvm-dwp -e app -o app.dwp; rm *.dwo".to_owned(),
        ),
    ] {
        let scratch = Scratch::with_program();
        scratch.ok(&format!(
            "mkdir kept; {CC} {flags} app.c -o app; {then}; {RECORD} {QUIET_RECORD}"
        ));
        let top = scratch.json("top app.data --symbols kept");
        assert!(
            share(&top, "spin", "self") > 0.4,
            "{flags} {then}: {}",
            warnings(&top)
        );
        assert_is_program(&top);
    }
}

#[test]
fn a_stripped_binary_gives_a_report_and_its_share() {
    let scratch = Scratch::with_program();
    scratch.ok(&format!(
        "{CC} app.c -o app; strip -g app; {RECORD} {QUIET_RECORD}"
    ));
    let top = scratch.json("top app.data");
    assert!(share(&top, "hot", "self") > 0.4 && warnings(&top).contains("no debug information"));
    scratch.ok("strip app");
    let top = scratch.json("top app.data");
    assert_eq!(
        (&top["modules"][0]["name"], &top["modules"][0]["symbolized"]),
        (&json!("app"), &json!(0.0))
    );
    assert!(
        warnings(&top).contains("code without a name"),
        "{}",
        warnings(&top)
    );
}

#[test]
fn every_way_to_record_with_perf_is_read() {
    let scratch = Scratch::with_program();
    scratch.ok(&format!(
        "{CC} app.c -o app; gcc -O1 -g -fomit-frame-pointer app.c -o bare"
    ));
    for how in [
        "-e cpu-clock:u --call-graph dwarf,512 -o app.data ./bare",
        "-e cpu-clock:u -g -o - ./app > app.data",
        "-e cpu-clock:u -g -z -o app.data ./app",
        "-e cpu-clock:u -g --buildid-mmap -o app.data ./app",
        "-e cpu-clock:u,page-faults:u -g -o app.data ./app",
    ] {
        scratch.ok(&format!("{RECORD} {how}"));
        assert_is_program(&scratch.json("top app.data"));
    }
    assert_eq!(
        scratch.json("top app.data --metric page-faults")["unit"],
        "count"
    );
}

#[test]
fn sides_recorded_at_different_rates_compare_by_time() {
    let scratch = Scratch::new();
    let script = |period: u32, count| {
        format!("app 1 1.0: {period} cpu-clock: 1 work (/app)\n").repeat(count)
    };
    scratch.write("slow-rate", script(4_000_000, 500));
    scratch.write("fast-rate", script(1_000_000, 2000));
    let report = scratch.json("compare --before slow-rate --after fast-rate");
    assert_eq!(
        (&report["verdict"], &report["delta"]["change"]),
        (&json!("pass"), &json!(0.0))
    );
}

/// What samply would save for one sample at this address of a library.
fn sample_at(scratch: &Scratch, library: &str, id: &str, address: u64) -> Value {
    let profile = json!({
        "meta": {"interval": 1, "preprocessedProfileVersion": 49},
        "libs": [{"path": format!("/elsewhere/{library}"), "breakpadId": id}],
        "threads": [{
            "stringArray": [format!("{address:#x}")],
            "resourceTable": {"lib": [0]},
            "funcTable": {"name": [0], "resource": [0]},
            "frameTable": {"func": [0], "address": [address]},
            "stackTable": {"frame": [0], "prefix": [null]},
            "samples": {"stack": [0], "time": [0]},
        }],
    });
    scratch.write("profile.json", profile.to_string());
    scratch.json("top profile.json --symbols kept")
}

/// The address of the first multiplication, which is in `spin`, less the image's base.
fn address_in_spin(scratch: &Scratch, binary: &str, base: u64) -> u64 {
    let found = scratch.ok(&format!(
        "llvm-objdump -d {binary} | awk '/imul/ && !seen++ {{ print $1 }}'"
    ));
    u64::from_str_radix(found.trim_end_matches([':', '\n']), 16).unwrap() - base
}

#[track_caller]
fn assert_is_spin_in_hot(top: &Value) {
    assert_eq!(
        (share(top, "spin", "self"), share(top, "hot", "total")),
        (1.0, 1.0),
        "{top}"
    );
    let spin = top["lines"]
        .as_array()
        .unwrap()
        .iter()
        .find(|line| line["function"] == "spin")
        .unwrap();
    assert!(
        spin["line"] == 4 && spin["file"].as_str().unwrap().ends_with("app.c"),
        "{spin}"
    );
}

#[test]
fn a_mac_profile_is_symbolized_from_its_dsym() {
    let scratch = Scratch::with_program();
    scratch.ok(
        "clang --target=x86_64-apple-macos11 -O1 -g -c app.c; mkdir kept
        $(clang -print-prog-name=ld64.lld) -arch x86_64 -platform_version macos 11 11 app.o -o app
        dsymutil app -o kept/app.dSYM; rm app.o",
    );
    let id = scratch.ok("llvm-dwarfdump --uuid app | awk '{ gsub(/-/, \"\"); printf $2 0 }'");
    let address = address_in_spin(&scratch, "app", 1 << 32);
    assert_is_spin_in_hot(&sample_at(&scratch, "app", &id, address));
    let other = sample_at(&scratch, "app", &"A".repeat(33), address);
    assert!(
        other["functions"][0]["name"] == "[app]" && warnings(&other).contains("AAAA"),
        "{other}"
    );
}

#[test]
fn a_windows_profile_is_symbolized_from_its_pdb() {
    let scratch = Scratch::with_program();
    scratch.ok("clang --target=x86_64-pc-windows-msvc -O1 -g -gcodeview -c app.c -o app.obj; mkdir kept
        lld-link /debug /entry:main /nodefaultlib /subsystem:console app.obj /out:app.exe /pdb:kept/app.pdb");
    let id = scratch.ok("llvm-pdbutil dump -summary kept/app.pdb | awk '/GUID/ { gsub(/[-{}]/, \"\"); printf $2 1 }'");
    let address = address_in_spin(&scratch, "app.exe", 0x1_4000_0000);
    assert_is_spin_in_hot(&sample_at(&scratch, "app.exe", &id, address));
}

#[test]
fn a_breakpad_file_gives_inline_frames() {
    let (scratch, id) = (Scratch::new(), "0123456789ABCDEF0123456789ABCDEF0");
    let symbols = "FILE 0 /src/app.c\nINLINE_ORIGIN 0 spin\nFUNC 1000 40 0 hot\nINLINE 0 6 0 0 1010 20\n1000 10 6 0\n1010 20 4 0\n";
    scratch.write(
        &format!("kept/app/{id}/app.sym"),
        format!("MODULE Linux x86_64 {id} app\n{symbols}"),
    );
    assert_is_spin_in_hot(&sample_at(&scratch, "app", id, 0x1018));
}
