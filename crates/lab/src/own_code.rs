//! Points a command's search paths at its checkout, where the user's point at the work tree.
//! Otherwise both sides would load the same code, and any slowdown would pass.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::Error;

/// The lists of folders in which programs and libraries are looked up.
const SEARCH_PATHS: [&str; 9] = [
    "PATH",
    "PYTHONPATH",
    "NODE_PATH",
    "CLASSPATH",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "PERL5LIB",
    "RUBYLIB",
    "JULIA_LOAD_PATH",
];
const PYTHON_HOOK: &str = include_str!("sitecustomize.py");

/// The variables to set for every command that runs in `checkout`. Python's hook is written to
/// `hook_folder`.
pub(crate) fn environment(
    work_tree: &Path,
    checkout: &Path,
    hook_folder: &Path,
) -> Result<Vec<(&'static str, OsString)>, Error> {
    std::fs::create_dir_all(hook_folder)
        .and_then(|()| std::fs::write(hook_folder.join("sitecustomize.py"), PYTHON_HOOK))
        .map_err(Error::io(hook_folder))?;

    let mut variables = vec![
        ("HOTDIFF_WORK_TREE", work_tree.into()),
        ("HOTDIFF_TREE", checkout.into()),
    ];
    for name in SEARCH_PATHS {
        let own = std::env::var_os(name);
        let own = own.iter().flat_map(std::env::split_paths);

        let mut folders = Vec::from_iter((name == "PYTHONPATH").then(|| hook_folder.to_owned()));
        for folder in own {
            // The original stays behind its copy, for what git does not track.
            folders.extend(counterpart(&folder, work_tree, checkout));
            folders.push(folder);
        }
        let joined = std::env::join_paths(folders)
            .ok()
            .filter(|joined| !joined.is_empty());
        variables.extend(joined.map(|joined| (name, joined)));
    }
    Ok(variables)
}

fn counterpart(path: &Path, work_tree: &Path, checkout: &Path) -> Option<PathBuf> {
    let real = path
        .is_absolute()
        .then(|| path.canonicalize().unwrap_or_else(|_| path.to_owned()))?;
    Some(checkout.join(real.strip_prefix(work_tree).ok()?))
}
