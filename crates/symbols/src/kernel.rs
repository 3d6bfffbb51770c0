//! Names kernel functions, from a `kallsyms` list of the same kernel build.
//!
//! Each line of such a list has a symbol's address, a letter for its type, and its name. It has no
//! size, so a function is taken to reach up to the next one:
//!
//! ```text
//! ffffffff81000000 T _stext
//! ```
//!
//! The kernel can be loaded at another address at every boot. So a profile records an *anchor*, one
//! symbol with the address that it had, which shows how far the list's addresses are from its own.

use std::path::{Path, PathBuf};

use hotdiff_profile::{Address, Module};
use hotdiff_schema::SymbolProblem;

use crate::search::Places;
use crate::{Symbol, Symbols};

/// Past this distance from the symbol below it, an address is in code that the list lacks.
const LARGEST_FUNCTION: u64 = 1 << 20;

/// Returns the symbols of each address, from the first list of the module's build that has the
/// anchor.
pub(crate) fn look_up(
    module: &Module,
    anchor: Option<&(String, u64)>,
    addresses: &[Address],
    places: &Places,
) -> Result<Vec<Symbols>, SymbolProblem> {
    let (Some(build_id), Some(anchor)) = (module.build_id.as_deref(), anchor) else {
        return Err(SymbolProblem::NoKernelSymbols);
    };

    lists_of_build(build_id, places)
        .iter()
        .find_map(|list| look_up_in_list(list, anchor, addresses))
        .ok_or(SymbolProblem::NoKernelSymbols)
}

/// Returns the paths that may hold a list of this build, in the order in which to try them.
fn lists_of_build(build_id: &str, places: &Places) -> Vec<PathBuf> {
    // perf's cache can be carried along, and keeps each list in a folder named for its build id.
    let carried = places.named("kallsyms").filter(|path| {
        path.parent()
            .is_some_and(|folder| folder.ends_with(build_id))
    });
    let cached = places
        .by_build_id(build_id)
        .into_iter()
        .filter(|path| path.ends_with("kallsyms"));
    let running = places
        .outside("/proc/kallsyms")
        .filter(|_| is_running(build_id));
    carried.cloned().chain(cached).chain(running).collect()
}

/// Returns `None` if the list cannot be read or lacks the anchor.
fn look_up_in_list(
    list: &Path,
    (anchor_name, recorded_address): &(String, u64),
    addresses: &[Address],
) -> Option<Vec<Symbols>> {
    let text = std::fs::read_to_string(list).ok()?;
    let mut functions: Vec<_> = text.lines().filter_map(parse_function).collect();

    let (listed_address, _) = functions.iter().find(|(_, name)| name == anchor_name)?;
    let slide = listed_address.wrapping_sub(*recorded_address);
    functions.sort_by_key(|(start, _)| *start);

    let symbol_at = |address: &Address| {
        let Address::Absolute(address) = *address else {
            return None;
        };
        let address = address.wrapping_add(slide);
        let started = functions.partition_point(|(start, _)| *start <= address);
        let (start, name) = functions[..started].last()?;
        (address - start < LARGEST_FUNCTION).then(|| Symbol {
            function: Some((*name).into()),
            ..Symbol::default()
        })
    };
    Some(
        addresses
            .iter()
            .map(|address| symbol_at(address).into_iter().collect())
            .collect(),
    )
}

/// Reads the address and the name from a line, if its type is that of code (`t`) or of a weak
/// symbol (`w`).
fn parse_function(line: &str) -> Option<(u64, &str)> {
    let mut fields = line.split_ascii_whitespace();
    // Users who may not see kernel addresses are shown zeros.
    let address = u64::from_str_radix(fields.next()?, 16)
        .ok()
        .filter(|address| *address != 0)?;
    matches!(fields.next()?, "t" | "T" | "w" | "W").then_some((address, fields.next()?))
}

/// Returns whether this machine runs the kernel of this build. Its id is among its ELF notes.
fn is_running(build_id: &str) -> bool {
    std::fs::read(Path::new("/sys/kernel/notes"))
        .is_ok_and(|notes| hex::encode(notes).contains(build_id))
}
