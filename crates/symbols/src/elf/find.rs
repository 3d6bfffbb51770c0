//! Finds the code and the debug information of a recorded module, by its build id.
//!
//! One build can be spread over three files: the binary, its debug file, and a *supplement* into
//! which the tool `dwz` has moved the DWARF that several debug files share. The search first finds
//! any one file of the build, by the recorded id or failing that by name. That leads to the others.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hotdiff_profile::{Address, Module};
use hotdiff_schema::SymbolProblem;

use super::ElfFile;
use crate::mapped::map;
use crate::search::Places;

/// perf keeps this many hex digits of a longer build id, and older versions pad a shorter one to
/// this many with zeros.
const PERF_ID_DIGITS: usize = 40;

/// The files of one build of a module.
#[derive(Clone, Debug)]
pub(crate) struct Binary {
    /// The one with the code, or a debug file if that is all there is.
    pub main: ElfFile,
    /// The one with the most to say about functions.
    pub debug: ElfFile,
    /// The one with the DWARF that `debug` shares with other files.
    pub supplement: Option<PathBuf>,
    /// Whether the profile has an id that these files were checked against.
    pub is_verified: bool,
}

impl Binary {
    /// Returns an address as the symbols and the DWARF of these files count it.
    pub fn own_address(&self, module: &Module, address: Address) -> Option<u64> {
        self.main.own_address(address, module.code_offset)
    }
}

/// Finds the files of a module. `recorded_at` matters only for a module that has no id.
pub(crate) fn find(
    module: &Module,
    recorded_at: Option<SystemTime>,
    places: &Places,
) -> Result<Binary, SymbolProblem> {
    let at_recorded_path = open_recorded_path(module, places);
    let is_verified = module.build_id.is_some() || module.debug_id.is_some();
    let first = if is_verified {
        by_id(module, at_recorded_path, places)?
    } else {
        by_name(module, at_recorded_path, recorded_at, places)?
    };

    let files = files_of_build(first, module, is_verified, places);
    let first_with = |is_wanted: fn(&ElfFile) -> bool| files.iter().find(|file| is_wanted(file));
    let main = first_with(|file| file.has_code).unwrap_or(&files[0]);
    let debug = first_with(|file| file.has_dwarf)
        .or(first_with(|file| file.has_symbol_table))
        .unwrap_or(main);

    Ok(Binary {
        main: main.clone(),
        debug: debug.clone(),
        supplement: supplement(debug, places),
        is_verified,
    })
}

/// Lists `first`, and after it the other files that are of the same build. A file may come twice.
fn files_of_build(
    first: ElfFile,
    module: &Module,
    is_verified: bool,
    places: &Places,
) -> Vec<ElfFile> {
    let mut files = match &first.build_id {
        Some(id) => with_build_id(id, places),
        None => Vec::new(),
    };
    files.insert(0, first);

    // If `first` is a debug file, the code may be only at the recorded path.
    let at_recorded_path = open_recorded_path(module, places);
    files.extend(at_recorded_path.filter(|file| is_verified && is_build(file, module)));

    if !files.iter().any(|file| file.has_dwarf) {
        let linked = files
            .iter()
            .find_map(|file| linked_debug_file(file, places));
        files.extend(linked);
    }
    files
}

fn open_recorded_path(module: &Module, places: &Places) -> Option<ElfFile> {
    ElfFile::open(&places.outside(&module.path)?)
}

/// Returns whether a file is of the recorded build. Build ids decide if both have one, and Breakpad
/// ids otherwise.
fn is_build(file: &ElfFile, module: &Module) -> bool {
    let as_perf_keeps = |id: &str| format!("{id:0<PERF_ID_DIGITS$.PERF_ID_DIGITS$}");
    match (&module.build_id, &file.build_id) {
        (Some(wanted), Some(found)) => as_perf_keeps(found) == as_perf_keeps(wanted),
        _ => module.debug_id.is_some() && module.debug_id == file.debug_id,
    }
}

/// Finds a file with the module's id: in the user's folders, at the recorded path, or in a store.
fn by_id(
    module: &Module,
    at_recorded_path: Option<ElfFile>,
    places: &Places,
) -> Result<ElfFile, SymbolProblem> {
    let stored = module
        .build_id
        .iter()
        .flat_map(|id| places.by_build_id(id))
        .filter_map(|path| ElfFile::open(&path));
    let listed = places
        .elf
        .iter()
        .filter(|file| is_build(file, module))
        .cloned();

    let found = listed
        .chain(at_recorded_path.clone())
        .chain(stored)
        .find(|file| is_build(file, module));
    found.ok_or_else(|| why_not_found(module, at_recorded_path, places))
}

/// Says that no file has the module's id, and names a file that is another build if there is one.
fn why_not_found(
    module: &Module,
    at_recorded_path: Option<ElfFile>,
    places: &Places,
) -> SymbolProblem {
    let needed = module
        .build_id
        .clone()
        .or(module.debug_id.clone())
        .unwrap_or_default();
    let namesake = || {
        places
            .named(module.name())
            .find_map(|path| ElfFile::open(path))
    };

    match at_recorded_path.or_else(namesake) {
        Some(other) => SymbolProblem::OtherBuild {
            needed,
            found: other.build_id.unwrap_or_else(|| "none".to_owned()),
            at: other.path,
        },
        None => SymbolProblem::NotFound { needed },
    }
}

/// Chooses a file for a module without an id: the one at the recorded path, unless it is known to
/// be newer than the recording, or else the only build of that name in the user's folders.
fn by_name(
    module: &Module,
    at_recorded_path: Option<ElfFile>,
    recorded_at: Option<SystemTime>,
    places: &Places,
) -> Result<ElfFile, SymbolProblem> {
    let is_older = |file: &ElfFile| {
        let modified = file
            .path
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok();
        modified
            .zip(recorded_at)
            .is_none_or(|(modified, recorded)| modified <= recorded)
    };

    let mut namesakes: Vec<_> = places
        .named(module.name())
        .filter_map(|path| ElfFile::open(path))
        .collect();
    // Copies of one build count as one file.
    namesakes.dedup_by(|one, other| one.debug_id == other.debug_id);

    match (at_recorded_path, namesakes.len()) {
        (Some(file), _) if is_older(&file) => Ok(file),
        (_, 1) => Ok(namesakes.remove(0)),
        (Some(_), _) => Err(SymbolProblem::RebuiltSince),
        (None, _) => Err(SymbolProblem::NoId),
    }
}

/// Lists the files with exactly this build id, from the user's folders and then from the stores.
fn with_build_id(id: &str, places: &Places) -> Vec<ElfFile> {
    let has_id = |file: &ElfFile| file.build_id.as_deref() == Some(id);
    let stored = places
        .by_build_id(id)
        .into_iter()
        .filter_map(|path| ElfFile::open(&path));
    places
        .elf
        .iter()
        .filter(|file| has_id(file))
        .cloned()
        .chain(stored.filter(has_id))
        .collect()
}

/// Finds the debug file that a binary names. It must have the binary's build id, or if there is
/// none, the checksum that the binary gives for it.
fn linked_debug_file(binary: &ElfFile, places: &Places) -> Option<ElfFile> {
    let (name, crc) = binary.debug_link.as_ref()?;
    let belongs = |file: &ElfFile| match &binary.build_id {
        Some(_) => file.build_id == binary.build_id,
        None => checksum(&file.path) == Some(*crc),
    };

    places
        .by_debug_link(&binary.path, name)
        .iter()
        .filter_map(|path| ElfFile::open(path))
        .find(|file| file.has_dwarf && belongs(file))
}

/// Returns the CRC-32 of a whole file.
fn checksum(path: &Path) -> Option<u32> {
    let mut crc = flate2::Crc::new();
    crc.update(&map(path)?);
    Some(crc.sum())
}

/// Finds a debug file's supplement at the path that it gives, or else by its build id. A relative
/// path counts from the debug file's real folder, since it may have been reached through a link.
fn supplement(debug: &ElfFile, places: &Places) -> Option<PathBuf> {
    let (path, id) = debug.supplement.as_ref()?;
    let beside = debug.path.canonicalize().ok()?.with_file_name(path);
    let named = ElfFile::open(&beside).filter(|file| file.build_id.as_ref() == Some(id));
    named
        .or_else(|| with_build_id(id, places).into_iter().next())
        .map(|file| file.path)
}
