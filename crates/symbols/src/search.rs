//! Where to look for binaries and debug files.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::elf::ElfFile;
use crate::portable;

/// The places that symbols may come from.
#[derive(Clone, Debug, Default)]
pub struct SymbolSearch {
    /// Searched recursively, and before all else.
    pub folders: Vec<PathBuf>,
    /// Look nowhere else: not at recorded paths, in perf's cache or in the system's folders.
    pub only_folders: bool,
}

/// A search, with the contents of its folders.
pub(crate) struct Places {
    search: SymbolSearch,
    all: Vec<PathBuf>,
    pub elf: Vec<ElfFile>,
    pub portable: Vec<PathBuf>,
}

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";

impl Places {
    pub fn new(search: SymbolSearch) -> Self {
        let walk = |folder| {
            WalkDir::new(folder)
                .follow_links(true)
                .sort_by_file_name()
                .into_iter()
                .flatten()
        };
        let files = search
            .folders
            .iter()
            .flat_map(walk)
            .filter(|entry| entry.file_type().is_file());
        let all: Vec<PathBuf> = files.map(walkdir::DirEntry::into_path).collect();
        let elf = all
            .par_iter()
            .filter_map(|path| ElfFile::open(path))
            .collect();
        let portable = all
            .par_iter()
            .filter(|path| portable::recognizes(path))
            .cloned()
            .collect();
        Self {
            search,
            all,
            elf,
            portable,
        }
    }

    /// The files of this name in the folders.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &PathBuf> {
        self.all
            .iter()
            .filter(move |path| path.file_name().is_some_and(|found| found == name))
    }

    /// A path outside the folders, if those are allowed.
    pub fn outside(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        // Windows would connect to the machine that `\\host\share` names.
        let is_remote = matches!(
            path.as_ref().as_os_str().as_encoded_bytes(),
            [b'/' | b'\\', b'/' | b'\\', ..]
        );
        let is_barred = self.search.only_folders || (cfg!(windows) && is_remote);
        (!is_barred).then(|| path.as_ref().to_owned())
    }

    /// Where perf's cache, debuginfod's cache and the system keep the files of a build id.
    pub fn by_build_id(&self, id: &str) -> Vec<PathBuf> {
        if self.search.only_folders
            || id.len() < 4
            || !id.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            return Vec::new();
        }
        let home = std::env::home_dir().unwrap_or_default();
        let in_store = |root: &Path| root.join(".build-id").join(&id[..2]).join(&id[2..]);
        let perf = in_store(
            &std::env::var_os("PERF_BUILDID_DIR").map_or(home.join(".debug"), PathBuf::from),
        );
        let debuginfod = home.join(".cache/debuginfod_client").join(id);
        let system = in_store(Path::new(SYSTEM_DEBUG_FOLDER));
        let mut paths: Vec<_> = ["elf", "debug", "vdso", "kallsyms"]
            .map(|name| perf.join(name))
            .into();
        paths.extend([
            perf,
            system.with_extension("debug"),
            system,
            debuginfod.join("debuginfo"),
            debuginfod.join("executable"),
        ]);
        paths
    }

    /// Where GDB looks for the file that a binary's `.gnu_debuglink` names.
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
