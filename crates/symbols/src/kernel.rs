//! Kernel functions, from a `kallsyms` list of the same kernel build.

use std::path::{Path, PathBuf};

use hotdiff_profile::{Address, Module};
use hotdiff_schema::SymbolProblem;

use crate::search::Places;
use crate::{Symbol, Symbols};

/// Past this distance from the symbol below it, an address is in code that the list lacks.
const LARGEST_FUNCTION: u64 = 1 << 20;

pub(crate) fn look_up(
    module: &Module,
    anchor: Option<&(String, u64)>,
    addresses: &[Address],
    places: &Places,
) -> Result<Vec<Symbols>, SymbolProblem> {
    let (id, (anchor, recorded_at)) = module
        .build_id
        .as_deref()
        .zip(anchor)
        .ok_or(SymbolProblem::NoKernelSymbols)?;
    let cached = places
        .by_build_id(id)
        .into_iter()
        .filter(|path| path.ends_with("kallsyms"));
    // perf's cache can be carried along, and keeps each list in a folder named for its build id.
    let carried = places
        .named("kallsyms")
        .filter(|path| path.parent().is_some_and(|folder| folder.ends_with(id)));
    let running = places.outside("/proc/kallsyms").filter(|_| is_running(id));
    let lists: Vec<PathBuf> = carried.cloned().chain(cached).chain(running).collect();
    let resolve = |list: &PathBuf| {
        let text = std::fs::read_to_string(list).ok()?;
        let mut symbols: Vec<_> = text.lines().filter_map(parse_line).collect();
        // The kernel is loaded at another address at every boot.
        let slide = symbols
            .iter()
            .find(|(_, name)| name == anchor)?
            .0
            .wrapping_sub(*recorded_at);
        symbols.sort_by_key(|(start, _)| *start);
        let function = |address: &Address| {
            let Address::Absolute(address) = *address else {
                return None;
            };
            let address = address.wrapping_add(slide);
            let (start, name) =
                symbols[..symbols.partition_point(|(start, _)| *start <= address)].last()?;
            (address - start < LARGEST_FUNCTION).then(|| Symbol {
                function: Some((*name).into()),
                ..Symbol::default()
            })
        };
        Some(
            addresses
                .iter()
                .map(|address| function(address).into_iter().collect())
                .collect(),
        )
    };
    lists
        .iter()
        .find_map(resolve)
        .ok_or(SymbolProblem::NoKernelSymbols)
}

/// Users who may not see kernel addresses are shown zeros.
fn parse_line(line: &str) -> Option<(u64, &str)> {
    let mut fields = line.split_ascii_whitespace();
    let address = u64::from_str_radix(fields.next()?, 16)
        .ok()
        .filter(|address| *address != 0)?;
    matches!(fields.next()?, "t" | "T" | "w" | "W").then_some((address, fields.next()?))
}

fn is_running(build_id: &str) -> bool {
    std::fs::read(Path::new("/sys/kernel/notes"))
        .is_ok_and(|notes| hex::encode(notes).contains(build_id))
}
