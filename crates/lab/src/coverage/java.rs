//! Writes counters in Java, from version 8 on.

use super::insertion::{CompiledLanguage, FILE_SIZE, Names};

pub(super) const JAVA: CompiledLanguage = CompiledLanguage {
    extensions: &["java"],
    needs_full_build: false,
    uncountable: &[],
    statement: |names, counter| format!("HotdiffCounters{}.count({counter});", names.unique),
    add_support,
};

/// Adds the class that counts to the end of a file. If it cannot map the counters, it halts the
/// program, because the program might catch an exception and go on uncounted.
fn add_support(names: &Names<'_>, text: &str) -> Option<String> {
    let Names { counters, unique } = names;
    Some(format!(
        r#"{text}
final class HotdiffCounters{unique} {{
    private static final java.nio.LongBuffer COUNTERS = map();

    static synchronized void count(int counter) {{
        COUNTERS.put(counter, COUNTERS.get(counter) + 1);
    }}

    private static java.nio.LongBuffer map() {{
        // A channel refuses to work for a thread that has been interrupted.
        boolean wasInterrupted = java.lang.Thread.interrupted();
        try (java.io.RandomAccessFile file = new java.io.RandomAccessFile({counters}, "rw")) {{
            return file.getChannel()
                .map(java.nio.channels.FileChannel.MapMode.READ_WRITE, 0, {FILE_SIZE})
                .order(java.nio.ByteOrder.nativeOrder())
                .asLongBuffer();
        }} catch (java.lang.Exception failure) {{
            java.lang.Runtime.getRuntime().halt(1);
            return null;
        }} finally {{
            if (wasInterrupted) java.lang.Thread.currentThread().interrupt();
        }}
    }}
}}
"#
    ))
}
