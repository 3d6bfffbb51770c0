//! Results go to standard output or a file, and everything else to standard error.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use hotdiff_report::printable;

use crate::flags::OutputFlags;

/// Styles reach only a terminal that wants them.
pub fn result(text: &str, flags: &OutputFlags) -> Result<()> {
    match &flags.output {
        Some(path) => save(path, |file| write!(file, "{}", anstream::adapter::strip_str(text))),
        None => to_reader(anstream::stdout().lock(), text),
    }
}

pub fn verbatim(text: &str) -> Result<()> {
    to_reader(io::stdout().lock(), text)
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
        // Made like any new file, not with the private mode of a temporary one.
        let mut staged = tempfile::Builder::new()
            .prefix(".hotdiff-")
            .make_in(folder, |path| File::create_new(path))?;
        write(staged.as_file_mut())?;
        staged.as_file().sync_all()?;
        staged.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    attempt().map_err(|cause| {
        anyhow::anyhow!(
            "{}: it cannot be written ({}); check its folder and the free space",
            path.display(),
            cause.kind()
        )
    })
}

pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
}

pub fn error(error: &anyhow::Error) {
    note(&format!("error: {error}"));
}

/// A reader that has seen enough and closed the pipe is no error.
fn to_reader(mut out: impl Write, text: &str) -> Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => {
            outcome.context("standard output cannot be written; check where it is redirected to")
        }
    }
}
