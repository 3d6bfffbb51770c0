//! Looks addresses up in DWARF, and in the symbol table where DWARF is silent.

use addr2line::Loader;
use hotdiff_profile::{Address, Module};
use rayon::prelude::*;

use super::Binary;
use crate::{Problem, Symbol, Symbols};

/// A `Loader` cannot be shared, and opening one costs about as much as this many lookups.
const FEWEST_ADDRESSES_PER_LOADER: usize = 4096;

/// `addresses` are sorted, so that each thread parses different compilation units.
pub(crate) fn look_up(
    binary: &Binary,
    module: &Module,
    addresses: &[Address],
) -> Result<Vec<Symbols>, Problem> {
    let share =
        addresses.len().div_ceil(rayon::current_num_threads()).max(FEWEST_ADDRESSES_PER_LOADER);
    let chunks = addresses.par_chunks(share).map(|addresses| {
        let loader = Loader::new_with_sup(&binary.debug.path, binary.supplement.as_ref()).map_err(
            |error| Problem::Unreadable { at: binary.debug.path.clone(), cause: error.to_string() },
        )?;
        let resolve = |address: &Address| {
            binary.own_address(module, *address).map(|address| symbols_at(&loader, address))
        };
        Ok(addresses.iter().map(|address| resolve(address).unwrap_or_default()).collect::<Vec<_>>())
    });
    Ok(chunks.collect::<Result<Vec<_>, Problem>>()?.concat())
}

fn symbols_at(loader: &Loader, address: u64) -> Symbols {
    let mut symbols = Symbols::new();
    if let Ok(mut frames) = loader.find_frames(address) {
        while let Ok(Some(frame)) = frames.next() {
            symbols.push(Symbol {
                function: frame
                    .function
                    .and_then(|function| Some(function.raw_name().ok()?.into_owned())),
                file: frame.location.as_ref().and_then(|location| location.file).map(str::to_owned),
                line: frame.location.and_then(|location| location.line).filter(|line| *line > 0),
            });
        }
    }
    symbols.reverse();
    let Some(linked) = loader.find_symbol(address) else { return symbols };
    if symbols.is_empty() {
        symbols.push(Symbol::default());
    }
    // DWARF with line tables only, and any for C++ lambdas, has names without their scope.
    let is_mangled = |name: &str| name.starts_with("_Z") || name.starts_with("_R");
    if symbols[0].function.as_deref().is_none_or(|name| is_mangled(linked) && !is_mangled(name)) {
        symbols[0].function = Some(linked.to_owned());
    }
    symbols
}
