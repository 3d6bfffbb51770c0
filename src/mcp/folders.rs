//! Keeps the paths that an agent names inside the folders that the user gave to the server.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

/// Criterion's description of a sample, which is read with it.
const BESIDE_A_SAMPLE: &str = "benchmark.json";

/// The folders, with their links resolved. There is at least one.
pub(super) struct Folders(Vec<PathBuf>);

impl Folders {
    pub fn new(given: &[PathBuf]) -> Result<Self> {
        let resolved = given.iter().map(|folder| {
            let real = folder.canonicalize().ok().filter(|real| real.is_dir());
            real.with_context(|| format!("{}: there is no such folder", folder.display()))
        });
        resolved.collect::<Result<_>>().map(Self)
    }

    /// Returns the folder from which relative paths start.
    pub fn first(&self) -> &Path {
        &self.0[0]
    }

    /// Resolves the path of a file or a folder that will be read. A link in such a folder would be
    /// followed, so it must not lead out either.
    pub fn input(&self, path: &Path) -> Result<PathBuf> {
        let real = self.resolve(path)?;
        let entries = WalkDir::new(&real).follow_links(true).into_iter();
        for link in entries.flatten().filter(|entry| entry.path_is_symlink()) {
            self.resolve(link.path())?;
        }

        let beside = real.with_file_name(BESIDE_A_SAMPLE);
        if real.is_file() && beside.exists() {
            self.resolve(&beside)?;
        }
        Ok(real)
    }

    /// Resolves the path of a folder with source, which is the first folder unless one is named. A
    /// diff shows all of a repository, so with one, its top must be inside too.
    pub fn repository(&self, path: Option<&Path>, has_diff: bool) -> Result<PathBuf> {
        let real = self.resolve(path.unwrap_or(self.first()))?;
        if has_diff {
            self.resolve(&hotdiff_engine::project_root(&real))?;
        }
        Ok(real)
    }

    /// A path that is missing gets the same answer as one that is outside, so that an agent learns
    /// nothing about other files. A pipe or a device is refused too, since it could block for ever.
    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let real = self.first().join(path).canonicalize().unwrap_or_default();
        let is_inside = self.0.iter().any(|folder| real.starts_with(folder));
        ensure!(
            is_inside && (real.is_file() || real.is_dir()),
            "{}: the server's folders have no such file; the user can add a folder to `hotdiff mcp`",
            path.display()
        );
        Ok(real)
    }
}
