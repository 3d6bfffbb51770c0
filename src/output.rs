//! Results go to standard output or a file, and everything else to standard error.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use hotdiff_report::{Finding, Renderer, Stacks, USUAL_WIDTH, printable};

use crate::flags::OutputFlags;

/// Longer lines of prose are hard to read, however wide the terminal is.
const WIDEST: usize = 140;

/// Writes a finding in the format and to the place that the flags ask for.
pub fn result(finding: Finding<'_>, flags: &OutputFlags) -> Result<()> {
    let path = flags.output.as_deref();
    let bytes = match flags.format.renderer {
        Renderer::Terminal(render) if path.is_none() => {
            // anstream passes styles on only to a terminal that wants them.
            let text = render(finding, terminal_width());
            return to_reader(anstream::stdout().lock(), text.as_bytes());
        }
        Renderer::Terminal(render) => {
            let text = render(finding, USUAL_WIDTH);
            anstream::adapter::strip_str(&text).to_string().into_bytes()
        }
        Renderer::Document(render) => render(finding).into_bytes(),
        Renderer::TreeAsText(render) => render(call_tree(finding)?).into_bytes(),
        Renderer::TreeAsBinary(render) => {
            let stacks = call_tree(finding)?;
            ensure!(
                path.is_some() || !io::stdout().is_terminal(),
                "{} is a binary format; name a file for it with -o",
                flags.format.name
            );
            render(stacks)?
        }
    };
    deliver(&bytes, path)
}

/// Writes to the file of `-o`, or else to standard output.
pub fn deliver(bytes: &[u8], path: Option<&Path>) -> Result<()> {
    match path {
        Some(path) => save(path, |file| file.write_all(bytes)),
        None => verbatim(bytes),
    }
}

/// Writes to standard output, with nothing added or stripped.
pub fn verbatim(bytes: impl AsRef<[u8]>) -> Result<()> {
    to_reader(io::stdout().lock(), bytes.as_ref())
}

/// Returns the call tree to export, and warns if only part of it is there.
fn call_tree(finding: Finding<'_>) -> Result<Stacks<'_>> {
    let stacks = finding.stacks().context(
        "this result has no call tree; choose another --format, or export from the profiles \
         with `hotdiff compare`",
    )?;
    if stacks.is_pruned() {
        note(
            "warning: a saved report has only the largest call paths; for all of them, export \
             from the profiles",
        );
    }
    Ok(stacks)
}

/// Returns the columns that text may fill: `COLUMNS` if it is set, or else the terminal's own.
fn terminal_width() -> usize {
    let stated = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok());
    stated
        .or_else(|| terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()))
        .unwrap_or(USUAL_WIDTH)
        .min(WIDEST)
}

/// Writes a file whole or not at all.
pub fn save(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    replace_file(path, write).map_err(|cause| {
        anyhow::anyhow!(
            "{}: it cannot be written ({}); check its folder and the free space",
            path.display(),
            cause.kind()
        )
    })
}

/// Writes a new file beside `path` and renames it. A symbolic link is followed, and stays.
fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // Renaming over a device or a pipe would replace it.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return write(&mut File::options().write(true).open(path)?);
    }

    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = target
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    stage(folder, write)?.persist(&target)?;
    Ok(())
}

/// Writes a hidden file, to be renamed. It is made like any new file, not with the private mode of
/// a temporary one.
pub fn stage(
    folder: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<tempfile::NamedTempFile> {
    let mut staged = tempfile::Builder::new()
        .prefix(".hotdiff-")
        .make_in(folder, |path| File::create_new(path))?;
    write(staged.as_file_mut())?;
    staged.as_file().sync_all()?;
    Ok(staged)
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", printable(text));
}

/// Prints each warning, unless it has been printed already while the command worked.
pub fn warnings(warnings: &[String]) {
    static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut printed = PRINTED.lock().unwrap_or_else(PoisonError::into_inner);
    for warning in warnings {
        if printed.insert(warning.clone()) {
            note(&format!("warning: {warning}"));
        }
    }
}

pub fn error(error: &anyhow::Error) {
    note(&format!("error: {error}"));
}

/// Writes and flushes. A reader that has seen enough and closed the pipe is no error.
fn to_reader(mut out: impl Write, bytes: &[u8]) -> Result<()> {
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => {
            outcome.context("standard output cannot be written; check where it is redirected to")
        }
    }
}
