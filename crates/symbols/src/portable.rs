//! Looks addresses up in the formats other than ELF, which `samply-symbols` reads.
//!
//! A macOS binary is a Mach-O file, whose debug file lies in a folder that ends in `.dSYM`. A
//! Windows binary is a PE file, whose debug file is a PDB. A Breakpad file is a text with the
//! symbols of a binary of any system. In all of them, a build is known by its Breakpad id.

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
use crate::search::{Places, is_remote};
use crate::{Symbol, Symbols};

const BREAKPAD_MAGIC: &[u8] = b"MODULE ";
const PDB_MAGIC: &[u8] = b"Microsoft C/C++";
const BINARY_MAGIC: [&[u8]; 4] = [
    // Mach-O for 64 bits, and for 32 bits.
    b"\xcf\xfa\xed\xfe",
    b"\xce\xfa\xed\xfe",
    // Mach-O for several processors. The zeros tell it from a Java class, which starts alike.
    b"\xca\xfe\xba\xbe\0\0\0",
    // PE.
    b"MZ",
];
/// The id in a Breakpad file's first line is looked for in this many bytes.
const BREAKPAD_HEADER_BYTES: usize = 256;
/// The length of a UUID in hex.
const UUID_DIGITS: usize = 32;

/// Returns whether a file starts as one of these formats does.
pub(crate) fn recognizes(path: &Path) -> bool {
    map(path).is_some_and(|data| {
        BINARY_MAGIC
            .iter()
            .chain([&BREAKPAD_MAGIC, &PDB_MAGIC])
            .any(|magic| data.starts_with(magic))
    })
}

/// Returns the symbols of each address, or `None` if no file of this build is found.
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
        pollster::block_on(symbols.lookup(address)).map(symbols_of)
    };
    Some(
        addresses
            .iter()
            .map(|address| resolve(address).unwrap_or_default())
            .collect(),
    )
}

/// Returns the module's Breakpad id.
///
/// pprof gives a Mach-O file's UUID as its build id instead. A Breakpad id is a UUID followed by an
/// age, which for Mach-O is zero.
fn debug_id(module: &Module) -> Option<DebugId> {
    let from_uuid = || {
        let build_id = module.build_id.as_ref()?;
        (build_id.len() == UUID_DIGITS).then(|| format!("{build_id}0"))
    };
    DebugId::from_breakpad(&module.debug_id.clone().or_else(from_uuid)?).ok()
}

/// A file that may be of the wanted build. The fields are in the order by which they are sorted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    is_binary: bool,
    has_other_name: bool,
    path: PathBuf,
}

/// Lists the files to try. Debug files come before binaries, and among each, those with the
/// expected name come before the rest.
fn candidates(module: &Module, id: DebugId, places: &Places) -> Vec<PathBuf> {
    let in_dsym = format!(
        "{}.dSYM/Contents/Resources/DWARF/{}",
        module.path,
        module.name()
    );
    let recorded = module
        .debug_path
        .iter()
        .chain([&in_dsym, &module.path])
        .filter_map(|path| places.outside(path))
        .filter(|path| recognizes(path));

    let expected_name = module
        .debug_path
        .as_deref()
        .map_or(module.name(), base_name);
    let expected_stem = Path::new(expected_name).file_stem();
    let id = id.breakpad().to_string();
    let examine = |path: PathBuf| {
        let data = map(&path)?;
        let is_breakpad = data.starts_with(BREAKPAD_MAGIC);
        if is_breakpad && !breakpad_header_has_id(&data, &id) {
            return None;
        }

        let is_debug_file =
            is_breakpad || data.starts_with(PDB_MAGIC) || path.parent()?.ends_with("DWARF");
        Some(Candidate {
            is_binary: !is_debug_file,
            has_other_name: path.file_stem() != expected_stem,
            path,
        })
    };

    let paths = places.portable.iter().cloned().chain(recorded);
    let mut ranked: Vec<_> = paths.filter_map(examine).collect();
    ranked.sort();
    ranked.into_iter().map(|candidate| candidate.path).collect()
}

/// Checks a Breakpad file's id without loading the file, which would read all of it.
fn breakpad_header_has_id(data: &[u8], id: &str) -> bool {
    let header = &data[..data.len().min(BREAKPAD_HEADER_BYTES)];
    String::from_utf8_lossy(header)
        .to_uppercase()
        .contains(&id.to_uppercase())
}

/// Converts what was found at one address, whose frames come innermost first. Where those do not
/// name the outermost function, the address's symbol does.
fn symbols_of(found: AddressInfo) -> Symbols {
    let frames = found.frames.unwrap_or_default();
    let mut symbols: Symbols = frames
        .into_iter()
        .rev()
        .map(|frame| Symbol {
            function: frame.function.map(Into::into),
            file: frame.file_path.map(|path| path.raw_path().into()),
            line: frame.line_number.filter(|line| *line > 0),
        })
        .collect();

    if symbols.is_empty() {
        symbols.push(Symbol::default());
    }
    symbols[0].function.get_or_insert(found.symbol.name.into());
    symbols
}

/// Gives `samply-symbols`, which opens no files itself, the files of this machine.
struct LocalFiles;

/// The path of a file, in the form that `samply-symbols` asks for.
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

/// A file may lead on to the object files that it was linked from, or to a PDB in its own folder.
impl FileLocation for LocalFile {
    fn location_for_external_object_file(&self, path: &str) -> Option<Self> {
        (!is_remote(Path::new(path))).then(|| Self(path.into()))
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
