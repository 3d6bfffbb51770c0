//! Results go to standard output or a file, and everything else to standard error.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hotdiff_report::{Finding, Format, USUAL_WIDTH, printable};

use crate::flags::{OutputFlags, Shape};

/// Longer lines of prose are hard to read, however wide the terminal is.
const WIDEST: usize = 140;

pub fn result(finding: Finding<'_>, flags: &OutputFlags) -> Result<()> {
    let path = flags.output.as_deref();
    let bytes = match flags.shape() {
        // Styles reach only a terminal that wants them.
        Shape::Document(Format::Text) if path.is_none() => {
            return to_reader(
                anstream::stdout().lock(),
                finding.render(Format::Text, width()).as_bytes(),
            );
        }
        Shape::Document(Format::Text) => {
            anstream::adapter::strip_str(&finding.render(Format::Text, USUAL_WIDTH))
                .to_string()
                .into_bytes()
        }
        Shape::Document(format) => finding.render(format, USUAL_WIDTH).into_bytes(),
        shape => export(finding, shape, path.is_none() && io::stdout().is_terminal())?,
    };
    deliver(&bytes, path)
}

/// To the file of `-o`, or else to standard output.
pub fn deliver(bytes: &[u8], path: Option<&Path>) -> Result<()> {
    match path {
        Some(path) => save(path, |file| file.write_all(bytes)),
        None => verbatim(bytes),
    }
}

pub fn verbatim(bytes: impl AsRef<[u8]>) -> Result<()> {
    to_reader(io::stdout().lock(), bytes.as_ref())
}

fn export(finding: Finding<'_>, shape: Shape, is_for_terminal: bool) -> Result<Vec<u8>> {
    let stacks = finding.stacks().context("this result has no call tree; choose another --format, or export from the profiles with `hotdiff compare`")?;
    if stacks.is_pruned() {
        warnings(&["a saved report has only the largest call paths; for all of them, export from the profiles".to_owned()]);
    }
    if shape == Shape::Folded {
        return Ok(stacks.folded().into_bytes());
    }
    ensure!(
        !is_for_terminal,
        "pprof is a binary format; name a file for it with -o"
    );
    let mut bytes = Vec::new();
    stacks.write_pprof(&mut bytes)?;
    Ok(bytes)
}

fn width() -> usize {
    let stated = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok());
    let measured =
        || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    stated.or_else(measured).unwrap_or(USUAL_WIDTH).min(WIDEST)
}

/// Writes a file whole or not at all.
pub fn save(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        // Renaming over a device or a pipe would replace it.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return write(&mut File::options().write(true).open(path)?);
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = target
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        stage(folder, write)?
            .persist(&target)
            .map(drop)
            .map_err(|failure| failure.error)
    };
    attempt().map_err(|cause| {
        anyhow::anyhow!(
            "{}: it cannot be written ({}); check its folder and the free space",
            path.display(),
            cause.kind()
        )
    })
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

pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn warnings(warnings: &[String]) {
    warnings
        .iter()
        .for_each(|warning| note(&format!("warning: {warning}")));
}

pub fn error(error: &anyhow::Error) {
    note(&format!("error: {error}"));
}

/// A reader that has seen enough and closed the pipe is no error.
fn to_reader(mut out: impl Write, bytes: &[u8]) -> Result<()> {
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => {
            outcome.context("standard output cannot be written; check where it is redirected to")
        }
    }
}
