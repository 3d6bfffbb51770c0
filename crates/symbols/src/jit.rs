//! Code that a runtime generated, from its jitdump file or its perf map.

use std::fs::File;
use std::path::{Path, PathBuf};

use hotdiff_profile::{Address, Module, base_name, decode_text};
use hotdiff_schema::SymbolProblem;
use linux_perf_data::jitdump::{JitDumpReader, JitDumpRecord};

use crate::mapped::map;
use crate::ranges::Ranges;
use crate::search::Places;
use crate::{Symbol, Symbols};

struct Code {
    name: String,
    /// Each with the address from which it holds, in order.
    lines: Vec<(u64, String, u32)>,
}

pub(crate) fn look_up(
    module: &Module,
    dump: Option<&str>,
    addresses: &[Address],
    places: &Places,
) -> Result<Vec<Symbols>, SymbolProblem> {
    let locate = |path: &str| -> Option<PathBuf> {
        places
            .named(base_name(path))
            .cloned()
            .chain(places.outside(path))
            .find(|path| path.is_file())
    };
    let code = (dump.and_then(locate).and_then(|path| read_dump(&path)))
        .or_else(|| read_perf_map(&locate(&module.path)?))
        .ok_or_else(|| SymbolProblem::NoJitSymbols {
            map: module.path.clone(),
        })?;
    let symbol = |address: &Address| {
        let Address::Absolute(address) = *address else {
            return None;
        };
        let Code { name, lines } = code.get(address)?;
        let place = lines[..lines.partition_point(|(from, ..)| *from <= address)].last();
        Some(Symbol {
            function: Some(name.as_str().into()),
            file: place.map(|place| place.1.as_str().into()),
            line: place.map(|place| place.2),
        })
    };
    Ok(addresses
        .iter()
        .map(|address| symbol(address).into_iter().collect())
        .collect())
}

/// Lines of `START SIZE name`, with numbers in hex.
fn read_perf_map(path: &Path) -> Option<Ranges<Code>> {
    let hex = |field: &str| u64::from_str_radix(field.trim_start_matches("0x"), 16).ok();
    let mut code = Ranges::new();
    for line in decode_text(&map(path)?).lines() {
        if let [start, size, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..]
            && let Some((start, size)) = hex(start).zip(hex(size))
        {
            code.insert(
                start,
                size,
                Code {
                    name: name.to_owned(),
                    lines: Vec::new(),
                },
            );
        }
    }
    Some(code)
}

fn read_dump(path: &Path) -> Option<Ranges<Code>> {
    let mut reader = JitDumpReader::new(File::open(path).ok()?).ok()?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut code = Ranges::new();
    // A function's lines come just before the function.
    let mut pending = None;
    while let Ok(Some(record)) = reader.next_record() {
        match record.parse() {
            Ok(JitDumpRecord::CodeDebugInfo(info)) => {
                let lines = info.entries.iter().map(|entry| {
                    (
                        entry.code_addr,
                        text(&entry.file_path.as_slice()),
                        entry.line,
                    )
                });
                pending = Some((info.code_addr, lines.collect::<Vec<_>>()));
            }
            Ok(JitDumpRecord::CodeLoad(load)) => {
                let mut lines = pending
                    .take()
                    .filter(|(start, _)| *start == load.code_addr)
                    .unwrap_or_default()
                    .1;
                lines.sort_by_key(|(from, ..)| *from);
                let name = text(&load.function_name.as_slice());
                code.insert(
                    load.code_addr,
                    load.code_bytes.len() as u64,
                    Code { name, lines },
                );
            }
            Ok(JitDumpRecord::CodeMove(moved)) => {
                if let Some(name) = code.get(moved.old_code_addr).map(|old| old.name.clone()) {
                    code.insert(
                        moved.new_code_addr,
                        moved.code_size,
                        Code {
                            name,
                            lines: Vec::new(),
                        },
                    );
                }
            }
            _ => {}
        }
    }
    Some(code)
}
