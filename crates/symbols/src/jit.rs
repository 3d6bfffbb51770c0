//! Names the code that a runtime generated while it ran, and that no binary holds.
//!
//! A runtime can describe such code to perf in two ways. A *perf map* is a text with the address,
//! the size and the name of each function. A *jitdump* is a binary log of the functions that were
//! loaded or moved, and can have their lines too. A runtime may use an address again, and then the
//! last function that was there is the one that is found.

use std::fs::File;
use std::path::{Path, PathBuf};

use hotdiff_profile::{Address, Module, base_name, decode_text};
use hotdiff_schema::SymbolProblem;
use linux_perf_data::jitdump::{JitCodeDebugInfoRecord, JitDumpReader, JitDumpRecord};

use crate::mapped::map;
use crate::ranges::Ranges;
use crate::search::Places;
use crate::{Symbol, Symbols};

/// One generated function.
struct Code {
    name: String,
    /// They are sorted by address.
    lines: Vec<SourceLine>,
}

/// The line that a stretch of generated code came from.
struct SourceLine {
    /// The address from which it holds, up to that of the next line.
    start: u64,
    file: String,
    number: u32,
}

/// Returns the symbols of each address, from the jitdump at the path `dump` if that can be read,
/// and else from the perf map, whose path is the module's.
pub(crate) fn look_up(
    module: &Module,
    dump: Option<&str>,
    addresses: &[Address],
    places: &Places,
) -> Result<Vec<Symbols>, SymbolProblem> {
    let code = dump
        .and_then(|dump| read_dump(&locate(dump, places)?))
        .or_else(|| read_perf_map(&locate(&module.path, places)?))
        .ok_or_else(|| SymbolProblem::NoJitSymbols {
            map: module.path.clone(),
        })?;

    Ok(addresses
        .iter()
        .map(|address| symbol_at(&code, *address).into_iter().collect())
        .collect())
}

impl Code {
    fn without_lines(name: String) -> Self {
        Self {
            name,
            lines: Vec::new(),
        }
    }
}

/// Finds a file by its name in the user's folders, or else at its recorded path.
fn locate(recorded_path: &str, places: &Places) -> Option<PathBuf> {
    places
        .named(base_name(recorded_path))
        .cloned()
        .chain(places.outside(recorded_path))
        .find(|path| path.is_file())
}

fn symbol_at(code: &Ranges<Code>, address: Address) -> Option<Symbol> {
    let Address::Absolute(address) = address else {
        return None;
    };

    let Code { name, lines } = code.get(address)?;
    let line = lines[..lines.partition_point(|line| line.start <= address)].last();
    Some(Symbol {
        function: Some(name.as_str().into()),
        file: line.map(|line| line.file.as_str().into()),
        line: line.map(|line| line.number),
    })
}

/// Reads lines of `START SIZE name`, with numbers in hex, and skips any others.
fn read_perf_map(path: &Path) -> Option<Ranges<Code>> {
    let hex = |field: &str| u64::from_str_radix(field.trim_start_matches("0x"), 16).ok();

    let mut code = Ranges::new();
    for line in decode_text(&map(path)?).lines() {
        if let [start, size, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..]
            && let Some((start, size)) = hex(start).zip(hex(size))
        {
            code.insert(start, size, Code::without_lines(name.to_owned()));
        }
    }
    Some(code)
}

/// Reads a jitdump for as far as it has whole records.
fn read_dump(path: &Path) -> Option<Ranges<Code>> {
    let mut reader = JitDumpReader::new(File::open(path).ok()?).ok()?;
    let mut code = Ranges::new();
    // A function's lines come just before the function, so they wait here with its address.
    let mut pending_lines = None;

    while let Ok(Some(record)) = reader.next_record() {
        match record.parse() {
            Ok(JitDumpRecord::CodeDebugInfo(info)) => {
                pending_lines = Some((info.code_addr, source_lines(&info)));
            }
            Ok(JitDumpRecord::CodeLoad(load)) => {
                let mut lines = match pending_lines.take() {
                    Some((start, lines)) if start == load.code_addr => lines,
                    _ => Vec::new(),
                };
                lines.sort_by_key(|line| line.start);

                let name = lossy_text(&load.function_name.as_slice());
                let size = load.code_bytes.len() as u64;
                code.insert(load.code_addr, size, Code { name, lines });
            }
            Ok(JitDumpRecord::CodeMove(moved)) => {
                if let Some(old) = code.get(moved.old_code_addr) {
                    // Its lines have the addresses of the old place, so only its name goes along.
                    let new = Code::without_lines(old.name.clone());
                    code.insert(moved.new_code_addr, moved.code_size, new);
                }
            }
            _ => {}
        }
    }
    Some(code)
}

fn source_lines(info: &JitCodeDebugInfoRecord<'_>) -> Vec<SourceLine> {
    info.entries
        .iter()
        .map(|entry| SourceLine {
            start: entry.code_addr,
            file: lossy_text(&entry.file_path.as_slice()),
            number: entry.line,
        })
        .collect()
}

fn lossy_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
