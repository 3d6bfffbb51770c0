//! Writes counters in Rust, without `unsafe`, which many crates forbid.

use super::insertion::{CompiledLanguage, Names};

pub(super) const RUST: CompiledLanguage = CompiledLanguage {
    extensions: &["rs"],
    needs_full_build: false,
    // A function that returns `*const T` is left out with the `const fn`s, which does no harm.
    uncountable: &["const"],
    statement,
    add_support: |_, text| Some(text.to_owned()),
};

/// Returns a block that adds to the counter with this number. It is on one line, so that line
/// numbers stay as they are, and it needs nothing from the module around it.
///
/// Safe code cannot map a file. So each function counts in memory, and adds to the file at every
/// one of its first 256 calls, and from then on whenever its count has grown by a step of at most
/// 1/128. A count is thus short by less than 1%, and it is never zero for a function that ran.
fn statement(names: &Names<'_>, counter: usize) -> String {
    let counters = names.counters;
    let offset = counter * size_of::<u64>();
    // In the 2015 edition, `use` cannot see a crate that a function has named.
    let atomic = "hotdiff_std::sync::atomic";
    let file_extension = "hotdiff_std::os::unix::fs::FileExt";
    // A count below 256 has at least 56 leading zeros, so the step is 1 until then.
    let block = format!(
        "{{ #[allow(warnings, unused, unused_qualifications, unused_results)]
        fn hotdiff_count() {{
            extern crate std as hotdiff_std;
            static CALLS: {atomic}::AtomicU64 = {atomic}::AtomicU64::new(0);
            let earlier = CALLS.fetch_add(1, {atomic}::Ordering::Relaxed);
            let step = 1u64 << 56u32.saturating_sub(earlier.leading_zeros());
            if (earlier + 1) & (step - 1) == 0 {{
                let file = hotdiff_std::fs::OpenOptions::new().read(true).write(true)
                    .open({counters}).unwrap_or_else(|_| hotdiff_std::process::abort());
                let mut bytes = [0u8; 8];
                let _ = {file_extension}::read_at(&file, &mut bytes, {offset});
                let bytes = (u64::from_ne_bytes(bytes) + step).to_ne_bytes();
                let _ = {file_extension}::write_at(&file, &bytes, {offset});
            }}
        }}
        hotdiff_count(); }}"
    );
    block.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}
