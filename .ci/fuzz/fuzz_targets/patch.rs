//! The patch reader, the manifest readers, and what makes changes of their results.
#![no_main]

use hotdiff_change::{ChangeSet, parse_patch};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(files) = parse_patch(text, |_| None) {
        let set = ChangeSet::new(files);
        for change in &set.changes {
            assert!(!set.revert_patch(&[change]).is_empty());
            set.gist(change);
        }
    }
});
