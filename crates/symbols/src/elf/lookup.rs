//! Looks addresses up in DWARF, and in the symbol table where DWARF is silent.
//!
//! The DWARF sections are decompressed once, and shared by all threads. Each batch of addresses
//! parses what it needs of them, and drops that when it is done.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::sync::Arc;

use addr2line::gimli::{self, Dwarf, DwarfSections, EndianSlice, RunTimeEndian, SectionId};
use addr2line::{Context, FrameIter, Loader, LookupResult};
use hotdiff_profile::{Address, Module};
use hotdiff_schema::SymbolProblem;
use memmap2::Mmap;
use object::{Object, ObjectSection, SymbolMap, SymbolMapName};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Binary;
use super::batches::{self, Batch, Query};
use crate::mapped::{map, release};
use crate::{Symbol, Symbols};

/// The pages of a file with more bytes than this are given back as the lookups go on.
const LARGE_FILE: usize = 64 << 20;
const LOOKUPS_BETWEEN_RELEASES: usize = 256;
/// The sections that lookups read. The others are not worth decompressing.
const SECTIONS: [SectionId; 10] = [
    SectionId::DebugInfo,
    SectionId::DebugStr,
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStrOffsets,
];

type Failure = Box<dyn std::error::Error + Send + Sync>;
/// A section is borrowed from its file, or owned if it had to be decompressed.
type Sections<'a> = DwarfSections<Cow<'a, [u8]>>;
/// The position of a [`Query`], and what was found for it.
type Answer = (usize, Symbols);

/// Returns the symbols of each address, in the same order.
pub(crate) fn look_up(
    binary: &Binary,
    module: &Module,
    addresses: &[Address],
) -> Result<Vec<Symbols>, SymbolProblem> {
    let mut queries: Vec<_> = addresses
        .iter()
        .enumerate()
        .filter_map(|(position, address)| {
            let address = binary.own_address(module, *address)?;
            Some(Query { position, address })
        })
        .collect();
    queries.sort_by_key(|query| query.address);

    let answers =
        answer_in_batches(binary, &queries).map_err(|cause| SymbolProblem::Unreadable {
            at: binary.debug.path.clone(),
            cause: cause.to_string(),
        })?;

    let mut all = vec![Symbols::new(); addresses.len()];
    for (position, symbols) in answers.into_iter().flatten() {
        all[position] = symbols;
    }
    Ok(all)
}

/// Opens the debug file, and answers the sorted `queries` in parallel batches.
fn answer_in_batches(binary: &Binary, queries: &[Query]) -> Result<Vec<Vec<Answer>>, Failure> {
    let data = map(&binary.debug.path).ok_or("it cannot be opened")?;
    let supplement_data = binary.supplement.as_deref().and_then(map);
    let file = object::File::parse(&*data)?;
    let supplement_file = supplement_data
        .as_deref()
        .map(object::File::parse)
        .transpose()?;

    let (symbol_table, sections) = rayon::join(|| file.symbol_map(), || sections_of(&file));
    let debug_file = DebugFile {
        binary,
        data: &data,
        symbol_table,
        sections: sections?,
        supplement: supplement_file.as_ref().map(sections_of).transpose()?,
        endian: if file.is_little_endian() {
            RunTimeEndian::Little
        } else {
            RunTimeEndian::Big
        },
    };

    let is_function = |address| debug_file.linked_name(address).is_some();
    let batches = batches::divide(&debug_file.dwarf(), queries, is_function);
    batches
        .into_par_iter()
        .map(|batch| debug_file.answer(batch))
        .collect()
}

/// Loads a file's [`SECTIONS`], and decompresses them in parallel. One that it lacks is empty.
fn sections_of<'a>(file: &object::File<'a>) -> Result<Sections<'a>, Failure> {
    let decompress = |id: &SectionId| {
        let bytes = file
            .section_by_name(id.name())
            .map(|section| section.uncompressed_data())
            .transpose()?;
        Ok((*id, bytes.unwrap_or_default()))
    };

    let mut by_id: FxHashMap<_, _> = SECTIONS
        .par_iter()
        .with_max_len(1)
        .map(decompress)
        .collect::<Result<_, Failure>>()?;
    DwarfSections::load(|id| Ok(by_id.remove(&id).unwrap_or_default()))
}

/// The parts of an open debug file that all batches share.
struct DebugFile<'a> {
    binary: &'a Binary,
    data: &'a Mmap,
    symbol_table: SymbolMap<SymbolMapName<'a>>,
    sections: Sections<'a>,
    supplement: Option<Sections<'a>>,
    endian: RunTimeEndian,
}

impl DebugFile<'_> {
    /// Returns a new view of the sections, in which nothing has been parsed yet.
    fn dwarf(&self) -> Dwarf<EndianSlice<'_, RunTimeEndian>> {
        self.sections
            .borrow_with_sup(self.supplement.as_ref(), |bytes| {
                EndianSlice::new(bytes, self.endian)
            })
    }

    /// Returns the name that the symbol table has for an address.
    fn linked_name(&self, address: u64) -> Option<&str> {
        let symbol = self.symbol_table.containing(address)?;
        Some(symbol.name())
    }

    fn answer(&self, batch: Batch) -> Result<Vec<Answer>, Failure> {
        let mut dwarf = self.dwarf();
        if let Some(unit) = batch.unit {
            dwarf.debug_info = self
                .sections
                .debug_info
                .borrow(|bytes| EndianSlice::new(&bytes[unit.clone()], self.endian));
            // The index has offsets into the whole section, which do not fit a part of it.
            dwarf.debug_aranges = Default::default();
        }
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let context = Context::from_dwarf(dwarf)?;

        // A loader finds the `.dwo` and `.dwp` files that units were split off into. It maps the
        // file once more, so it is made only when such a unit is met.
        let split_loader = LazyCell::new(|| {
            Loader::new_with_sup(&self.binary.debug.path, self.binary.supplement.as_ref()).ok()
        });

        let mut texts = Texts::default();
        let mut answers = Vec::with_capacity(batch.queries.len());
        for (done, Query { position, address }) in batch.queries.into_iter().enumerate() {
            if done % LOOKUPS_BETWEEN_RELEASES == 0 && self.data.len() > LARGE_FILE {
                release(self.data);
            }

            let from_dwarf = match context.find_frames(address) {
                LookupResult::Output(frames) => texts.symbols(frames.ok()),
                LookupResult::Load { .. } => {
                    let loader = split_loader.as_ref();
                    texts.symbols(loader.and_then(|loader| loader.find_frames(address).ok()))
                }
            };
            let symbols = texts.with_linked_name(from_dwarf, self.linked_name(address));
            answers.push((position, symbols));
        }
        Ok(answers)
    }
}

/// The names and paths that a batch has seen, so that its symbols share one copy of each.
#[derive(Default)]
struct Texts(FxHashSet<Arc<str>>);

impl Texts {
    /// Converts the frames that DWARF has for one address, which come innermost first.
    fn symbols(&mut self, frames: Option<FrameIter<'_, impl gimli::Reader>>) -> Symbols {
        let Some(mut frames) = frames else {
            return Symbols::new();
        };

        let mut symbols = Symbols::new();
        while let Ok(Some(frame)) = frames.next() {
            let (file, line) = match frame.location {
                Some(location) => (location.file, location.line),
                None => (None, None),
            };
            symbols.push(Symbol {
                function: frame
                    .function
                    .and_then(|name| Some(self.shared(&name.raw_name().ok()?))),
                file: file.map(|file| self.shared(file)),
                // Line zero marks code that belongs to no line.
                line: line.filter(|line| *line > 0),
            });
        }
        symbols.reverse();
        symbols
    }

    /// Gives the outermost function the `linked` name from the symbol table, if DWARF has no name
    /// for it or a poorer one.
    fn with_linked_name(&mut self, mut symbols: Symbols, linked: Option<&str>) -> Symbols {
        let Some(linked) = linked else { return symbols };
        if symbols.is_empty() {
            symbols.push(Symbol::default());
        }

        // A mangled name includes the function's scope. DWARF has only the bare name for a C++
        // lambda, and for every function if it was built with line tables only.
        let outermost = &mut symbols[0];
        let is_linked_better = outermost
            .function
            .as_deref()
            .is_none_or(|name| is_mangled(linked) && !is_mangled(name));
        if is_linked_better {
            outermost.function = Some(self.shared(linked));
        }
        symbols
    }

    /// Returns the one copy of a text, which is made when it is first seen.
    fn shared(&mut self, text: &str) -> Arc<str> {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let text = Arc::from(text);
            self.0.insert(Arc::clone(&text));
            text
        })
    }
}

/// Returns whether a name is mangled as by C++ and Rust's older scheme, or by Rust's newer one.
fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
}
