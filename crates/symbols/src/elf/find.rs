//! Finds the code and the debug information of a recorded module, by its build id.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hotdiff_profile::{Address, Module};
use hotdiff_schema::SymbolProblem;

use super::ElfFile;
use crate::mapped::map;
use crate::search::Places;

/// The files of one build of a module.
#[derive(Clone, Debug)]
pub(crate) struct Binary {
    /// The one with the code, or a debug file if that is all there is.
    pub main: ElfFile,
    /// The one with the most to say about functions.
    pub debug: ElfFile,
    pub supplement: Option<PathBuf>,
    /// False if the profile has no id to check these files against.
    pub is_verified: bool,
}

impl Binary {
    pub fn own_address(&self, module: &Module, address: Address) -> Option<u64> {
        self.main.own_address(address, module.code_offset)
    }
}

/// `recorded_at` matters only for a module that has no id.
pub(crate) fn find(
    module: &Module,
    recorded_at: Option<SystemTime>,
    places: &Places,
) -> Result<Binary, SymbolProblem> {
    let at_recorded_path = places
        .outside(&module.path)
        .and_then(|path| ElfFile::open(&path));
    let is_verified = module.build_id.is_some() || module.debug_id.is_some();
    let first = if is_verified {
        by_id(module, at_recorded_path, places)?
    } else {
        by_name(module, at_recorded_path, recorded_at, places)?
    };

    let mut files = first
        .build_id
        .as_deref()
        .map(|id| with_build_id(id, places))
        .unwrap_or_default();
    files.insert(0, first);
    files.extend(
        places
            .outside(&module.path)
            .and_then(|path| ElfFile::open(&path))
            .filter(|file| is_verified && is_build(file, module)),
    );
    if !files.iter().any(|file| file.has_dwarf) {
        let linked = files
            .iter()
            .find_map(|file| linked_debug_file(file, places));
        files.extend(linked);
    }
    let best = |is_good: fn(&ElfFile) -> bool| files.iter().find(|file| is_good(file));
    let main = best(|file| file.has_code).unwrap_or(&files[0]).clone();
    let debug = best(|file| file.has_dwarf)
        .or(best(|file| file.has_symbol_table))
        .unwrap_or(&main)
        .clone();
    Ok(Binary {
        supplement: supplement(&debug, places),
        main,
        debug,
        is_verified,
    })
}

fn is_build(file: &ElfFile, module: &Module) -> bool {
    match (&module.build_id, &file.build_id) {
        // perf keeps 20 bytes of a longer id, and older versions pad a shorter one with zeros.
        (Some(wanted), Some(found)) => format!("{found:0<40.40}") == format!("{wanted:0<40.40}"),
        _ => module.debug_id.is_some() && module.debug_id == file.debug_id,
    }
}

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
    found.ok_or_else(|| {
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
    })
}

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
    namesakes.dedup_by(|one, other| one.debug_id == other.debug_id);
    match (at_recorded_path, namesakes.len()) {
        (Some(file), _) if is_older(&file) => Ok(file),
        (_, 1) => Ok(namesakes.remove(0)),
        (Some(_), _) => Err(SymbolProblem::RebuiltSince),
        (None, _) => Err(SymbolProblem::NoId),
    }
}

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

fn linked_debug_file(binary: &ElfFile, places: &Places) -> Option<ElfFile> {
    let (name, crc) = binary.debug_link.as_ref()?;
    let belongs = |file: &ElfFile| match &binary.build_id {
        Some(_) => file.build_id == binary.build_id,
        None => checksum(&file.path) == Some(*crc),
    };
    let candidates = places.by_debug_link(&binary.path, name);
    candidates
        .iter()
        .filter_map(|path| ElfFile::open(path))
        .find(|file| file.has_dwarf && belongs(file))
}

fn checksum(path: &Path) -> Option<u32> {
    let mut crc = flate2::Crc::new();
    crc.update(&map(path)?);
    Some(crc.sum())
}

fn supplement(debug: &ElfFile, places: &Places) -> Option<PathBuf> {
    let (path, id) = debug.supplement.as_ref()?;
    let beside = debug.path.canonicalize().ok()?.with_file_name(path);
    let named = ElfFile::open(&beside).filter(|file| file.build_id.as_ref() == Some(id));
    named
        .or_else(|| with_build_id(id, places).into_iter().next())
        .map(|file| file.path)
}
