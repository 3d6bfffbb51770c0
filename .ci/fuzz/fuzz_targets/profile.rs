//! Every profile reader. The seeds decide which of them a run explores.
#![no_main]

use hotdiff_profile::{ReadOptions, read_bytes, write_pprof};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mut profile) = read_bytes(bytes, ReadOptions::default()) {
        profile.settle_names();
        write_pprof(&profile, &mut Vec::new()).expect("memory can be written");
    }
});
