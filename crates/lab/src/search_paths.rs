//! Points a command's search paths at its checkout, where the user's point at the work tree.
//! Otherwise both sides would load the same code, and any slowdown would pass.
//!
//! The work tree is the folder in which the user edits. The sides are the two commits that are
//! compared, and each runs in a scratch checkout.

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

/// Returns the variables to set for every command that runs in `checkout`. Python finds editable
/// installs without any variable, so it also gets a hook, which is written to `hook_folder`.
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
        let users_value = std::env::var_os(name);
        let users_folders = users_value.iter().flat_map(std::env::split_paths);
        let mut folders = redirected(users_folders, work_tree, checkout);
        if name == "PYTHONPATH" {
            // Python imports the first `sitecustomize` on its path whenever it starts.
            folders.insert(0, hook_folder.to_owned());
        }

        let value = std::env::join_paths(folders).unwrap_or_default();
        // A variable that is unset stays so, since an empty one can mean the current folder.
        if !value.is_empty() {
            variables.push((name, value));
        }
    }
    Ok(variables)
}

/// Puts the checkout's copy of each folder of the work tree ahead of that folder. The original
/// stays in the list, for files that git does not track.
fn redirected(
    folders: impl Iterator<Item = PathBuf>,
    work_tree: &Path,
    checkout: &Path,
) -> Vec<PathBuf> {
    let mut redirected = Vec::new();
    for folder in folders {
        // A relative folder already follows the command into its checkout.
        if folder.is_absolute() {
            let real = folder.canonicalize().unwrap_or_else(|_| folder.clone());
            redirected.extend(
                real.strip_prefix(work_tree)
                    .map(|inside| checkout.join(inside)),
            );
        }
        redirected.push(folder);
    }
    redirected
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_of_the_work_tree_are_redirected() {
        let folders = ["/opt/lib", "/project/src", "src"]
            .map(PathBuf::from)
            .into_iter();
        let found = redirected(folders, Path::new("/project"), Path::new("/copy"));

        assert_eq!(
            found,
            ["/opt/lib", "/copy/src", "/project/src", "src"].map(PathBuf::from)
        );
    }
}
