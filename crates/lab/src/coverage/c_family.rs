//! Writes counters in C and C++, for GCC and Clang.

use super::insertion::{CompiledLanguage, FILE_SIZE, Names};

pub(super) const C_FAMILY: CompiledLanguage = CompiledLanguage {
    extensions: &["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx"],
    needs_full_build: true,
    // An assignment operator that is never called still keeps the compiler from making its own.
    // A namespace with a macro after its name is parsed as a function.
    uncountable: &["constexpr", "consteval", "operator", "namespace"],
    statement: |names, counter| format!("hotdiff_count_{}({counter});", names.unique),
    add_support,
};

/// Puts the counting function above a file's text.
///
/// It includes no header, since the file may have to define macros before any. So it declares the
/// system's functions under names of its own, and has their constants as numbers: 2 is `O_RDWR`,
/// 3 is `PROT_READ | PROT_WRITE` and 1 is `MAP_SHARED`. The function is weak, because a header is
/// compiled many times. A failure to map the counters crashes the run, which leaves them unknown.
fn add_support(names: &Names<'_>, text: &str) -> Option<String> {
    let Names { counters, unique } = names;
    let prefix = if cfg!(target_os = "macos") { "_" } else { "" };
    Some(format!(
        r#"#if !defined(HOTDIFF_COUNT_{unique}) && !defined(__ASSEMBLER__)
#define HOTDIFF_COUNT_{unique}
#ifdef __cplusplus
extern "C" {{
#endif
int hotdiff_open_{unique}(const char *, int, ...) __asm__("{prefix}open");
int hotdiff_close_{unique}(int) __asm__("{prefix}close");
__UINT64_TYPE__ *hotdiff_map_{unique}(void *, __SIZE_TYPE__, int, int, int, long)
    __asm__("{prefix}mmap");
void hotdiff_count_{unique}(int);
__attribute__((weak)) void hotdiff_count_{unique}(int hotdiff_counter) {{
    static __UINT64_TYPE__ *hotdiff_counters;
    static void *hotdiff_none;
    if (!hotdiff_counters) {{
        int hotdiff_file = hotdiff_open_{unique}({counters}, 2);
        hotdiff_counters =
            hotdiff_map_{unique}(hotdiff_none, {FILE_SIZE}, 3, 1, hotdiff_file, 0);
        hotdiff_close_{unique}(hotdiff_file);
    }}
    __atomic_fetch_add(hotdiff_counters + hotdiff_counter, 1, __ATOMIC_RELAXED);
}}
#ifdef __cplusplus
}}
#endif
#endif
#line 1
{text}"#
    ))
}
