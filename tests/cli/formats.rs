//! Every format: real recordings, the ways that people save them again, and damage.

use std::io::Read;

use hotdiff_profile::{ReadOptions, read_bytes};
use serde_json::{Value, json};

use crate::scratch::{CC, RECORD, Scratch, assert_is_program, share, warnings};

const FORMATS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/profiles-samples/formats");

const SCRIPT: &str = "\
function spin(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}
spin(4e7);
";

/// The name and the inflated bytes of each stored recording.
fn recordings() -> Vec<(String, Vec<u8>)> {
    let inflate = |entry: std::fs::DirEntry| {
        let mut bytes = Vec::new();
        let file = std::fs::File::open(entry.path()).unwrap();
        flate2::read::GzDecoder::new(file)
            .read_to_end(&mut bytes)
            .unwrap();
        (entry.file_name().into_string().unwrap(), bytes)
    };
    let mut all: Vec<_> = std::fs::read_dir(format!("{FORMATS}/recordings"))
        .unwrap()
        .flatten()
        .map(inflate)
        .collect();
    all.sort();
    assert!(all.len() >= 6);
    all
}

fn top(scratch: &Scratch, bytes: &[u8]) -> Value {
    scratch.write("profile", bytes);
    let mut top = scratch.json("top profile --symbols $SAMPLES/formats");
    top["provenance"]["inputs"][0]["sha256"].take();
    top
}

fn own(top: &Value, name: &str) -> f64 {
    share(top, name, "self") * top["total"].as_f64().unwrap()
}

#[test]
fn every_profiler_finds_the_hot_function_and_its_callers() {
    let scratch = Scratch::new();
    for (name, _) in recordings() {
        let top = scratch.json(&format!(
            "top $SAMPLES/formats/recordings/{name} --symbols $SAMPLES/formats"
        ));
        let class = if name.starts_with("java") { "App." } else { "" };
        let total = |function| share(&top, &format!("{class}{function}"), "total");
        assert!(
            total("hot") > 0.4 && total("warm") > 0.03 && total("main") > 0.7,
            "{name}: {top}"
        );
        // callgrind does not name inlined functions.
        assert!(
            total("spin") > 0.4 || name.contains("callgrind"),
            "{name}: {top}"
        );
    }
}

#[test]
fn samply_is_symbolized_with_inline_frames_and_agrees_with_perf_script() {
    let scratch = Scratch::new();
    let [samply, script] = ["samply.json", "perf-script.txt"].map(|name| {
        scratch.json(&format!(
            "top $SAMPLES/formats/recordings/c.{name}.gz --symbols $SAMPLES/formats"
        ))
    });
    assert_is_program(&samply);
    assert_eq!(samply["samples"], script["samples"]);
    for function in ["spin", "hot", "warm"] {
        assert!(
            (share(&samply, function, "total") - share(&script, function, "total")).abs() < 1e-6
        );
    }
}

#[test]
fn perf_script_agrees_with_perf_data_whichever_fields_it_prints() {
    let scratch = Scratch::with_program();
    scratch.ok(&format!(
        "{CC} app.c -o app; {RECORD} -e cpu-clock:u -g -o app.data ./app"
    ));
    let direct = scratch.json("top app.data");
    for fields in [
        "",
        "--header",
        "-F +pid",
        "-F comm,tid,event,ip,sym,dso",
        "-F comm,pid,tid,ip,sym",
        "--show-mmap-events",
    ] {
        scratch.ok(&format!(
            "perf script --no-inline -i app.data {fields} > app.txt"
        ));
        let script = scratch.json("top app.txt");
        assert_eq!(script["samples"], direct["samples"], "{fields}");
        assert!(
            (share(&script, "hot", "total") - share(&direct, "hot", "total")).abs() < 1e-6,
            "{fields}"
        );
        assert!(
            !warnings(&script).contains("skipped"),
            "{fields}: {}",
            warnings(&script)
        );
    }
}

#[test]
fn node_has_files_and_lines() {
    let scratch = Scratch::new();
    scratch.write("my app/app.js", SCRIPT);
    scratch.ok("node --cpu-prof --cpu-prof-name=app.json 'my app/app.js'");
    let top = scratch.json("top app.json");
    assert_eq!(top["functions"][0]["name"], "spin");
    assert!(
        top["functions"][0]["file"]
            .as_str()
            .unwrap()
            .ends_with("/my app/app.js")
    );
    assert_eq!(top["lines"][0]["function"], "spin");
}

#[test]
fn generated_code_is_named_by_a_perf_map_or_a_jitdump() {
    let scratch = Scratch::new();
    scratch.write("app.js", SCRIPT);
    for flag in ["--perf-basic-prof", "--perf-prof"] {
        scratch.ok(&format!("{RECORD} -k mono -e cpu-clock:u -g -o app.data sh -c 'echo $$ > pid; exec node {flag} app.js'"));
        let top = scratch.json("top app.data");
        scratch.ok("rm -f /tmp/perf-$(cat pid).map");
        assert!(
            share(&top, "spin", "total") > 0.3,
            "{flag}: {} {}",
            top["functions"][0],
            warnings(&top)
        );
    }
}

#[test]
fn a_flight_recording_has_time_allocations_and_waits() {
    let scratch = Scratch::new();
    let top = |flags| {
        scratch.json(&format!(
            "top $SAMPLES/formats/recordings/java.jfr.gz {flags}"
        ))
    };
    let cpu = top("");
    assert_eq!(
        cpu["total"].as_f64().unwrap(),
        cpu["samples"].as_f64().unwrap() * 1e7
    );
    assert!(own(&top("--metric alloc"), "App.allocate") > 50e6);
    assert!((1e8..1e9).contains(&own(
        &top("--metric sleep --thread main"),
        "java.lang.Thread.sleep"
    )));
    assert_eq!(share(&top("--time ..100ms"), "App.warm", "total"), 0.0);
}

#[test]
fn hotdiffs_own_profile_from_the_pprof_crate_is_read() {
    let scratch = Scratch::new();
    scratch.write(
        "big.txt",
        (0..200_000)
            .map(|at| format!("main;f{};g{at} 1\n", at % 97))
            .collect::<String>(),
    );
    scratch.ok("hotdiff top big.txt --self-profile own.pb");
    let top = scratch.json("top own.pb");
    assert_eq!(
        (&top["metric"], &top["unit"]),
        (&json!("cpu"), &json!("nanoseconds"))
    );
    assert!(
        share(&top, "hotdiff_profile::formats::folded::read", "total") > 0.0,
        "{top}"
    );
}

#[test]
fn a_symbolized_profile_stands_alone_and_opens_in_go() {
    let scratch = Scratch::with_program();
    scratch.ok(&format!(
        "{CC} app.c -o app; {RECORD} -e cpu-clock:u -g -o app.data ./app"
    ));
    let direct = scratch.json("top app.data");
    scratch.ok("hotdiff symbolize app.data -o app.pb.gz; rm -r app .debug");
    let saved = scratch.json("top app.pb.gz");
    assert_eq!(
        (&saved["functions"], &saved["samples"]),
        (&direct["functions"], &direct["samples"])
    );
    assert!(
        scratch
            .ok("CGO_ENABLED=0 go tool pprof -top app.pb.gz")
            .contains("spin (inline)")
    );
}

#[test]
fn a_symbolized_profile_of_version_1_opens() {
    let top = Scratch::new().json("top $SAMPLES/stored/symbolized-v1.pb.gz");
    assert_is_program(&top);
    assert!(top["samples"].as_u64().unwrap() > 50);
}

#[test]
fn text_that_was_saved_again_reads_the_same() {
    let scratch = Scratch::new();
    for (name, bytes) in recordings() {
        let Ok(text) = str::from_utf8(&bytes) else {
            continue;
        };
        let text = text.replace("warm", "wärm");
        let expected = top(&scratch, text.as_bytes());
        let windows = format!("\u{feff}\n{text}\n\n").replace('\n', "\r\n");
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [windows.into_bytes(), wide] {
            assert_eq!(top(&scratch, &saved), expected, "{name}");
        }
    }
}

#[test]
fn a_recording_that_is_cut_short_says_so() {
    let scratch = Scratch::new();
    for (name, bytes) in recordings()
        .into_iter()
        .filter(|(name, _)| !name.contains("folded"))
    {
        let end = (bytes.len() * 2 / 3..)
            .find(|end| bytes[end - 1].is_ascii_lowercase())
            .unwrap();
        scratch.write("cut", &bytes[..end]);
        let said = scratch.run("hotdiff top cut").stderr;
        assert!(
            said.contains("cut: ") && said.contains("truncated"),
            "{name}: {said}"
        );
    }
}

#[test]
fn damage_never_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut files = recordings();
    for name in ["demo/before/1.perf.data.gz", "stored/symbolized-v1.pb.gz"] {
        let bytes = Scratch::new();
        bytes.ok(&format!("gzip -dc $SAMPLES/{name} > plain"));
        files.push((name.to_owned(), std::fs::read(bytes.path("plain")).unwrap()));
    }
    for (name, bytes) in files {
        let mut read = 0;
        for _ in 0..60 {
            let mut damaged = bytes.clone();
            for _ in 0..random.usize(1..4) {
                let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
                damaged[at] = [bytes[from], b'9', 0xff, random.u8(..)][random.usize(..4)];
            }
            damaged.truncate(random.usize(..bytes.len() * 4));
            if let Ok(mut profile) = read_bytes(&damaged, ReadOptions::default()) {
                profile.settle_names();
                assert!(
                    profile.weight(profile.default_metric).value.is_finite(),
                    "{name}"
                );
                read += 1;
            }
        }
        assert!(
            read > 0,
            "{name}: no damaged copy got past the first checks"
        );
    }
}

#[test]
fn a_large_text_file_is_streamed_to_the_same_result() {
    let scratch = Scratch::new();
    for (name, cut) in [("c.perf-script.txt", 20), ("python.folded", 0)] {
        scratch.ok(&format!(
            "gzip -dc $SAMPLES/formats/recordings/{name}.gz > large
             until [ $(wc -c < large) -gt 3000000 ]; do cat large large > larger; mv larger large; done
             sed -i '1000a not a line of this format' large; truncate -s -{cut} large; gzip -kf1 large"
        ));
        let [streamed, whole] =
            ["large", "large.gz"].map(|file| scratch.json(&format!("top {file}")));
        for field in ["total", "samples", "functions", "lines"] {
            assert_eq!(streamed[field], whole[field], "{name}: {field}");
        }
        assert_eq!(
            warnings(&streamed),
            warnings(&whole).replace("large.gz", "large")
        );
    }
}
