//! Mach-O with its dSYM, PE with its PDB, and Breakpad files. All use of samply-api is here.

use std::fmt;
use std::path::{Path, PathBuf};
use std::pin::Pin;

use hotdiff_profile::{Address, Module, base_name};
use memmap2::Mmap;
use samply_symbols::debugid::DebugId;
use samply_symbols::{
    AddressInfo, CandidatePathInfo, FileAndPathHelper, FileAndPathHelperResult, FileLocation,
    LibraryInfo, LookupAddress, MultiArchDisambiguator, OptionallySendFuture, SymbolManager,
};

use crate::mapped::map;
use crate::search::Places;
use crate::{Symbol, Symbols};

const BREAKPAD_MAGIC: &[u8] = b"MODULE ";
const PDB_MAGIC: &[u8] = b"Microsoft C/C++";
const BINARY_MAGIC: [&[u8]; 4] = [
    b"\xcf\xfa\xed\xfe",
    b"\xce\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe\0\0\0",
    b"MZ",
];

pub(crate) fn recognizes(path: &Path) -> bool {
    map(path).is_some_and(|data| {
        BINARY_MAGIC
            .iter()
            .chain([&BREAKPAD_MAGIC, &PDB_MAGIC])
            .any(|magic| data.starts_with(magic))
    })
}

/// `None` if no file of this build is found.
pub(crate) fn look_up(
    module: &Module,
    addresses: &[Address],
    places: &Places,
) -> Option<Vec<Symbols>> {
    let id = debug_id(module)?;
    let manager = SymbolManager::with_helper(LocalFiles);
    let symbols = candidates(module, id, places)
        .into_iter()
        .find_map(|path| {
            let loading = manager.load_symbol_map_from_location(
                LocalFile(path),
                Some(MultiArchDisambiguator::DebugId(id)),
            );
            pollster::block_on(loading)
                .ok()
                .filter(|symbols| symbols.debug_id() == id)
        })?;
    let resolve = |address: &Address| {
        let address = match *address {
            Address::Relative(address) => LookupAddress::Relative(address.try_into().ok()?),
            Address::FileOffset(offset) => LookupAddress::FileOffset(offset),
            Address::Absolute(address) => LookupAddress::Svma(address),
        };
        pollster::block_on(symbols.lookup(address)).map(convert)
    };
    Some(
        addresses
            .iter()
            .map(|address| resolve(address).unwrap_or_default())
            .collect(),
    )
}

/// pprof gives a Mach-O file's UUID as its build id.
fn debug_id(module: &Module) -> Option<DebugId> {
    let from_uuid = || {
        Some(format!(
            "{}0",
            module.build_id.as_ref().filter(|id| id.len() == 32)?
        ))
    };
    DebugId::from_breakpad(&module.debug_id.clone().or_else(from_uuid)?).ok()
}

/// Debug files come before binaries, and those with a likely name before the rest.
fn candidates(module: &Module, id: DebugId, places: &Places) -> Vec<PathBuf> {
    let bundle = format!(
        "{}.dSYM/Contents/Resources/DWARF/{}",
        module.path,
        module.name()
    );
    let recorded = module
        .debug_path
        .iter()
        .chain([&bundle, &module.path])
        .filter_map(|path| places.outside(path));
    let stem = Path::new(
        module
            .debug_path
            .as_deref()
            .map_or(module.name(), base_name),
    )
    .file_stem();
    let id = id.breakpad().to_string();
    let rank = |path: PathBuf| {
        let data = map(&path)?;
        let is_breakpad = data.starts_with(BREAKPAD_MAGIC);
        // Loading a Breakpad file reads all of it, and its first line has the id.
        if is_breakpad
            && !String::from_utf8_lossy(&data[..data.len().min(256)])
                .to_uppercase()
                .contains(&id.to_uppercase())
        {
            return None;
        }
        let is_debug_file =
            is_breakpad || data.starts_with(PDB_MAGIC) || path.parent()?.ends_with("DWARF");
        Some((!is_debug_file, path.file_stem() != stem, path))
    };
    let recorded = recorded.filter(|path| recognizes(path));
    let mut ranked: Vec<_> = places
        .portable
        .iter()
        .cloned()
        .chain(recorded)
        .filter_map(rank)
        .collect();
    ranked.sort();
    ranked.into_iter().map(|(.., path)| path).collect()
}

fn convert(found: AddressInfo) -> Symbols {
    let frames = found
        .frames
        .unwrap_or_default()
        .into_iter()
        .rev()
        .map(|frame| Symbol {
            function: frame.function.map(Into::into),
            file: frame.file_path.map(|path| path.raw_path().into()),
            line: frame.line_number.filter(|line| *line > 0),
        });
    let mut symbols: Symbols = frames.collect();
    if symbols.is_empty() {
        symbols.push(Symbol::default());
    }
    symbols[0].function.get_or_insert(found.symbol.name.into());
    symbols
}

struct LocalFiles;

#[derive(Clone)]
struct LocalFile(PathBuf);

type Candidates = FileAndPathHelperResult<Vec<CandidatePathInfo<LocalFile>>>;

/// Files are always loaded by their location, so the searches have nothing to offer.
impl FileAndPathHelper for LocalFiles {
    type F = Mmap;
    type FL = LocalFile;

    fn get_candidate_paths_for_debug_file(&self, _: &LibraryInfo) -> Candidates {
        Ok(Vec::new())
    }

    fn get_candidate_paths_for_binary(&self, _: &LibraryInfo) -> Candidates {
        Ok(Vec::new())
    }

    fn get_dyld_shared_cache_paths(
        &self,
        _: Option<&str>,
    ) -> FileAndPathHelperResult<Vec<LocalFile>> {
        Ok(Vec::new())
    }

    fn load_file(
        &self,
        file: LocalFile,
    ) -> Pin<Box<dyn OptionallySendFuture<Output = FileAndPathHelperResult<Mmap>> + '_>> {
        Box::pin(async move { map(&file.0).ok_or_else(|| format!("cannot read {file}").into()) })
    }
}

impl FileLocation for LocalFile {
    fn location_for_external_object_file(&self, path: &str) -> Option<Self> {
        Some(Self(path.into()))
    }

    fn location_for_pdb_from_binary(&self, path: &str) -> Option<Self> {
        Some(Self(self.0.with_file_name(base_name(path))))
    }

    fn location_for_dyld_subcache(&self, _: &str) -> Option<Self> {
        None
    }

    fn location_for_source_file(&self, _: &str) -> Option<Self> {
        None
    }

    fn location_for_breakpad_symindex(&self) -> Option<Self> {
        None
    }

    fn location_for_dwo(&self, _: &str, _: &str) -> Option<Self> {
        None
    }

    fn location_for_dwp(&self) -> Option<Self> {
        None
    }
}

impl fmt::Display for LocalFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(out)
    }
}
