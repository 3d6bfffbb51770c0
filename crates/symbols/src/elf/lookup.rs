//! Looks addresses up in DWARF, and in the symbol table where DWARF is silent.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::sync::Arc;

use addr2line::gimli::{self, DwarfSections, EndianSlice, RunTimeEndian, SectionId};
use addr2line::{Context, FrameIter, Loader, LookupResult};
use hotdiff_profile::{Address, Module};
use hotdiff_schema::SymbolProblem;
use object::{Object, ObjectSection};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Binary;
use super::batches::{self, Batch};
use crate::mapped::{map, release};
use crate::{Symbol, Symbols};

/// The pages of a file of this size are given back as the lookups go on.
const LARGE_FILE: usize = 64 << 20;
const LOOKUPS_BETWEEN_RELEASES: usize = 256;
/// Those that lookups read.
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

pub(crate) fn look_up(
    binary: &Binary,
    module: &Module,
    addresses: &[Address],
) -> Result<Vec<Symbols>, SymbolProblem> {
    let own = addresses
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some((at, binary.own_address(module, *it)?)));
    let mut own: Vec<_> = own.collect();
    own.sort_by_key(|(_, address)| *address);
    let found = resolve(binary, &own).map_err(|cause| SymbolProblem::Unreadable {
        at: binary.debug.path.clone(),
        cause: cause.to_string(),
    })?;
    let mut all = vec![Symbols::new(); addresses.len()];
    found
        .into_iter()
        .flatten()
        .for_each(|(at, symbols)| all[at] = symbols);
    Ok(all)
}

fn resolve(
    binary: &Binary,
    addresses: &[(usize, u64)],
) -> Result<Vec<Vec<(usize, Symbols)>>, Failure> {
    let data = map(&binary.debug.path).ok_or("it cannot be opened")?;
    let shared_data = binary.supplement.as_deref().and_then(map);
    let file = object::File::parse(&*data)?;
    let shared_file = shared_data
        .as_deref()
        .map(object::File::parse)
        .transpose()?;
    let (linked, sections) = rayon::join(|| file.symbol_map(), || sections_of(&file));
    let (sections, shared) = (
        sections?,
        shared_file.as_ref().map(sections_of).transpose()?,
    );
    let endian = if file.is_little_endian() {
        RunTimeEndian::Little
    } else {
        RunTimeEndian::Big
    };
    let dwarf =
        || sections.borrow_with_sup(shared.as_ref(), |bytes| EndianSlice::new(bytes, endian));
    let batches = batches::divide(&dwarf(), addresses, |address| {
        linked.containing(address).is_some()
    });
    let look_up = |Batch { unit, addresses }| {
        let mut dwarf = dwarf();
        if let Some(unit) = unit {
            let bytes = sections
                .debug_info
                .borrow(|bytes| EndianSlice::new(&bytes[unit.clone()], endian));
            (dwarf.debug_info, dwarf.debug_aranges) = (bytes, Default::default());
        }
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let (context, mut texts) = (Context::from_dwarf(dwarf)?, Texts::default());
        // It finds `.dwo` and `.dwp` files, and maps the file once more, so it is only for those.
        let split = LazyCell::new(|| {
            Loader::new_with_sup(&binary.debug.path, binary.supplement.as_ref()).ok()
        });
        let symbols = addresses
            .into_iter()
            .enumerate()
            .map(|(done, (at, address))| {
                if done % LOOKUPS_BETWEEN_RELEASES == 0 && data.len() > LARGE_FILE {
                    release(&data);
                }
                let found = match context.find_frames(address) {
                    LookupResult::Output(frames) => texts.symbols(frames.ok()),
                    LookupResult::Load { .. } => {
                        texts.symbols(split.as_ref().and_then(|it| it.find_frames(address).ok()))
                    }
                };
                (
                    at,
                    texts.with_linked_name(
                        found,
                        linked.containing(address).map(|symbol| symbol.name()),
                    ),
                )
            });
        Ok(symbols.collect())
    };
    batches.into_par_iter().map(look_up).collect()
}

fn sections_of<'a>(file: &object::File<'a>) -> Result<DwarfSections<Cow<'a, [u8]>>, Failure> {
    let inflate = |id: &SectionId| {
        let bytes = file
            .section_by_name(id.name())
            .map(|it| it.uncompressed_data())
            .transpose()?;
        Ok((*id, bytes.unwrap_or_default()))
    };
    let mut all: FxHashMap<_, _> = SECTIONS
        .par_iter()
        .with_max_len(1)
        .map(inflate)
        .collect::<Result<_, Failure>>()?;
    DwarfSections::load(|id| Ok(all.remove(&id).unwrap_or_default()))
}

/// The names and paths that have been seen.
#[derive(Default)]
struct Texts(FxHashSet<Arc<str>>);

impl Texts {
    fn symbols(&mut self, frames: Option<FrameIter<'_, impl gimli::Reader>>) -> Symbols {
        let Some(mut frames) = frames else {
            return Symbols::new();
        };
        let mut symbols = Symbols::new();
        while let Ok(Some(frame)) = frames.next() {
            symbols.push(Symbol {
                function: frame
                    .function
                    .and_then(|it| Some(self.shared(&it.raw_name().ok()?))),
                file: frame
                    .location
                    .as_ref()
                    .and_then(|it| it.file)
                    .map(|file| self.shared(file)),
                line: frame
                    .location
                    .and_then(|it| it.line)
                    .filter(|line| *line > 0),
            });
        }
        symbols.reverse();
        symbols
    }

    fn with_linked_name(&mut self, mut symbols: Symbols, linked: Option<&str>) -> Symbols {
        let Some(linked) = linked else { return symbols };
        if symbols.is_empty() {
            symbols.push(Symbol::default());
        }
        // DWARF with line tables only, and any for C++ lambdas, has names without their scope.
        let is_mangled = |name: &str| name.starts_with("_Z") || name.starts_with("_R");
        if symbols[0]
            .function
            .as_deref()
            .is_none_or(|name| is_mangled(linked) && !is_mangled(name))
        {
            symbols[0].function = Some(self.shared(linked));
        }
        symbols
    }

    fn shared(&mut self, text: &str) -> Arc<str> {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let text = Arc::from(text);
            self.0.insert(Arc::clone(&text));
            text
        })
    }
}
