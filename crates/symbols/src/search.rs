//! Lists the places where binaries and debug files may be.
//!
//! They are the user's folders and, unless the user rules them out, the paths in the profile and
//! the stores that keep files by build id. What is listed here is only a candidate: the caller
//! checks that it is of the right build.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::elf::ElfFile;
use crate::portable;

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";
/// The files that perf's cache can have in the folder of one build id.
const PERF_CACHE_FILES: [&str; 4] = ["elf", "debug", "vdso", "kallsyms"];
/// A `.build-id` store uses this many digits of an id for a folder, and the rest for a name in it.
const FOLDER_DIGITS: usize = 2;
/// An id with fewer hex digits than this is not looked for in the stores.
const FEWEST_ID_DIGITS: usize = 4;

/// The places that symbols may come from.
#[derive(Clone, Debug, Default)]
pub struct SymbolSearch {
    /// These are searched recursively, and before all else.
    pub folders: Vec<PathBuf>,
    /// Whether to leave out the recorded paths, perf's cache and the system's folders.
    pub only_folders: bool,
}

/// A search, with the contents of its folders.
pub(crate) struct Places {
    search: SymbolSearch,
    /// Every file in the folders.
    files: Vec<PathBuf>,
    /// Those that are ELF files.
    pub elf: Vec<ElfFile>,
    /// Those that are Mach-O, PE, PDB or Breakpad files.
    pub portable: Vec<PathBuf>,
}

impl Places {
    /// Lists the files in the folders and sorts out their formats. What cannot be read is skipped.
    pub fn new(search: SymbolSearch) -> Self {
        let walk = |folder| {
            WalkDir::new(folder)
                .follow_links(true)
                .sort_by_file_name()
                .into_iter()
                .flatten()
        };
        let files: Vec<PathBuf> = search
            .folders
            .iter()
            .flat_map(walk)
            .filter(|entry| entry.file_type().is_file())
            .map(walkdir::DirEntry::into_path)
            .collect();

        let elf = files
            .par_iter()
            .filter_map(|path| ElfFile::open(path))
            .collect();
        let portable = files
            .par_iter()
            .filter(|path| portable::recognizes(path))
            .cloned()
            .collect();
        Self {
            search,
            files,
            elf,
            portable,
        }
    }

    /// Yields the files of this name in the folders.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &PathBuf> {
        self.files
            .iter()
            .filter(move |path| path.file_name().is_some_and(|found| found == name))
    }

    /// Returns a path from outside the folders, or `None` if it may not be looked at.
    pub fn outside(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let is_barred = self.search.only_folders || is_remote(path.as_ref());
        (!is_barred).then(|| path.as_ref().to_owned())
    }

    /// Lists the paths at which perf's cache, the system and debuginfod's cache would keep the
    /// files of a build id. They need not exist.
    pub fn by_build_id(&self, id: &str) -> Vec<PathBuf> {
        // The id comes from a file and becomes a part of a path, so it must be only digits.
        if self.search.only_folders
            || id.len() < FEWEST_ID_DIGITS
            || !id.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            return Vec::new();
        }

        let (id_folder, id_rest) = id.split_at(FOLDER_DIGITS);
        let in_store = |root: &Path| root.join(".build-id").join(id_folder).join(id_rest);
        let home = std::env::home_dir().unwrap_or_default();
        let perf_root =
            std::env::var_os("PERF_BUILDID_DIR").map_or(home.join(".debug"), PathBuf::from);

        let perf = in_store(&perf_root);
        let system = in_store(Path::new(SYSTEM_DEBUG_FOLDER));
        let debuginfod = home.join(".cache/debuginfod_client").join(id);

        let mut paths: Vec<_> = PERF_CACHE_FILES.map(|name| perf.join(name)).into();
        paths.extend([
            perf,
            system.with_extension("debug"),
            system,
            debuginfod.join("debuginfo"),
            debuginfod.join("executable"),
        ]);
        paths
    }

    /// Lists the paths for the debug file that a binary's `.gnu_debuglink` section names: those
    /// that GDB tries, and then the files of that name in the folders.
    pub fn by_debug_link(&self, binary: &Path, name: &str) -> Vec<PathBuf> {
        let folder = binary.parent().unwrap_or(Path::new(""));
        let mirrored =
            Path::new(SYSTEM_DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        let nearby = [folder.join(name), folder.join(".debug").join(name)];
        nearby
            .into_iter()
            .chain(self.outside(mirrored.join(name)))
            .chain(self.named(name).cloned())
            .collect()
    }
}

/// Tells whether opening a path would connect to another machine, as Windows does for
/// `\\host\share`.
pub(crate) fn is_remote(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    cfg!(windows) && matches!(bytes, [b'/' | b'\\', b'/' | b'\\', ..])
}
