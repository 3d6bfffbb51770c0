//! Writes counters in Go. They work in every release, also those without `go build -cover`.

use hotdiff_change::Source;

use super::insertion::{CompiledLanguage, FILE_SIZE, Names};

pub(super) const GO: CompiledLanguage = CompiledLanguage {
    extensions: &["go"],
    needs_full_build: false,
    uncountable: &[],
    statement: |names, counter| {
        format!(
            "hotdiffAtomic.AddUint64(&hotdiffCounters{}[{counter}], 1);",
            names.unique
        )
    },
    add_support,
};

/// The imports have names of their own, so that they clash with none that the file has.
const IMPORTS: &str =
    r#"; import (hotdiffAtomic "sync/atomic"; hotdiffSystem "syscall"; hotdiffUnsafe "unsafe")"#;

/// Adds imports to the line of a file's package clause, and the counters to its end. Go
/// initializes them before any variable whose value calls a function that counts.
fn add_support(names: &Names<'_>, text: &str) -> Option<String> {
    let Names { counters, unique } = names;
    let mut lines = Source::parse("file.go", text).lines;
    // The package clause is a file's first code. Sharing its line keeps all line numbers as they
    // are.
    let clause = lines.iter_mut().find(|line| line.has_code())?;
    clause
        .text
        .insert_str(clause.code.trim_end().trim_end_matches(';').len(), IMPORTS);

    let text = lines
        .into_iter()
        .map(|line| line.text)
        .collect::<Vec<_>>()
        .join("\n");
    Some(format!(
        "{text}
var hotdiffCounters{unique} = func() *[{FILE_SIZE} / 8]uint64 {{
	file, _ := hotdiffSystem.Open({counters}, hotdiffSystem.O_RDWR, 0)
	defer hotdiffSystem.Close(file)
	access := hotdiffSystem.PROT_READ | hotdiffSystem.PROT_WRITE
	bytes, _ := hotdiffSystem.Mmap(file, 0, {FILE_SIZE}, access, hotdiffSystem.MAP_SHARED)
	return (*[{FILE_SIZE} / 8]uint64)(hotdiffUnsafe.Pointer(&bytes[0]))
}}()
"
    ))
}
