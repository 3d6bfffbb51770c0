//! Gives every run of the workload what was redirected to hotdiff's standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::Error;
use crate::error::InputFault;

/// A pipe may never end, so no more than this is kept of one.
const MOST_PIPED_BYTES: u64 = 4 << 30;
/// Job runners leave a pipe open that nobody writes to. One that is silent this long counts as
/// empty.
const SILENCE: Duration = Duration::from_secs(1);

/// hotdiff's standard input, in a form that can be read again and again.
pub(crate) enum Input {
    /// It is a terminal, a device or an empty file.
    Nothing,
    /// It is this file from this offset on. For a pipe, the file is a copy of all that came.
    Stored { file: File, start: u64 },
    /// It is a pipe that is open and has been silent. Whatever it still brings goes to this file.
    Silent(File),
}

impl Input {
    /// Takes hold of standard input. A file is used from its present offset. A pipe or a socket can
    /// be read only once, so it is copied into a file in `folder`, and must end within `timeout`.
    /// Anything else, such as a terminal or a closed input, counts as no input.
    pub fn capture(folder: &Path, timeout: Duration) -> Result<Self, Error> {
        let Ok(mut file) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else {
            return Ok(Self::Nothing);
        };

        match file.metadata().map(|metadata| metadata.file_type()) {
            Ok(kind) if kind.is_file() => {
                let start = file.stream_position().map_err(unreadable)?;
                Ok(Self::stored(file, start))
            }
            Ok(kind) if (kind.is_fifo() || kind.is_socket()) && !file.is_terminal() => {
                Self::from_pipe(file, folder, timeout)
            }
            _ => Ok(Self::Nothing),
        }
    }

    /// Returns the input for one run, from its start. It fails if a pipe that was taken for empty
    /// has brought something since, because the earlier runs did not get that.
    pub fn rewound(&self) -> Result<Stdio, Error> {
        match self {
            Self::Silent(file) if length(file) > 0 => Err(Error::Input(InputFault::Late)),
            Self::Nothing | Self::Silent(_) => Ok(Stdio::null()),
            Self::Stored { file, start } => {
                let mut shared = file.try_clone().map_err(unreadable)?;
                shared.seek(SeekFrom::Start(*start)).map_err(unreadable)?;
                Ok(shared.into())
            }
        }
    }

    /// Tells whether the last run read any of it. A run shares the file's offset with hotdiff.
    pub fn was_read(&self) -> bool {
        let Self::Stored { file, start } = self else {
            return false;
        };
        Seek::stream_position(&mut &*file).is_ok_and(|offset| offset != *start)
    }

    /// Returns how many bytes each run is given.
    pub fn size(&self) -> u64 {
        match self {
            Self::Stored { file, start } => length(file).saturating_sub(*start),
            Self::Nothing | Self::Silent(_) => 0,
        }
    }

    /// Returns a checksum of what each run is given, and leaves the input at its start.
    pub fn checksum(&self) -> Result<String, Error> {
        let mut hash = Sha256::new();
        if let Self::Stored { file, .. } = self {
            self.rewound()?;
            io::copy(&mut &*file, &mut hash).map_err(unreadable)?;
            self.rewound()?;
        }
        Ok(format!("{:x}", hash.finalize()))
    }

    /// Uses a file from an offset on. With nothing after that offset, there is no input.
    fn stored(file: File, start: u64) -> Self {
        if length(&file) > start {
            Self::Stored { file, start }
        } else {
            Self::Nothing
        }
    }

    /// Copies a pipe into a file in `folder`. It waits for the pipe's end only if something arrives
    /// within [`SILENCE`]. It fails if the pipe then does not end within `timeout`, or is too
    /// large.
    fn from_pipe(pipe: File, folder: &Path, timeout: Duration) -> Result<Self, Error> {
        let file = tempfile::tempfile_in(folder).map_err(Error::io(folder))?;
        let copied = copy_in_background(pipe, file.try_clone().map_err(Error::io(folder))?);

        let ended = match copied.recv_timeout(SILENCE) {
            Err(_) if length(&file) == 0 => return Ok(Self::Silent(file)),
            Err(_) => copied.recv_timeout(timeout),
            ended => ended,
        };
        match ended.map_err(|_| Error::Input(InputFault::Endless))? {
            Ok(bytes) if bytes > MOST_PIPED_BYTES => Err(Error::Input(InputFault::TooLarge)),
            Ok(_) => Ok(Self::stored(file, 0)),
            Err(cause) => Err(Error::io(folder)(cause)),
        }
    }
}

/// Copies a pipe on another thread, because reading it could block for ever. The channel gets the
/// number of bytes once the pipe has ended, or has passed the limit.
fn copy_in_background(pipe: File, mut file: File) -> Receiver<io::Result<u64>> {
    let (sender, copied) = channel();
    std::thread::spawn(move || {
        // One byte more than the limit tells a pipe that is too large from one that just fits.
        sender.send(io::copy(&mut pipe.take(MOST_PIPED_BYTES + 1), &mut file))
    });
    copied
}

fn length(file: &File) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

fn unreadable(cause: io::Error) -> Error {
    Error::io(Path::new("/dev/stdin"))(cause)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn input(text: &str, start: u64) -> Input {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        Input::stored(file, start)
    }

    #[test]
    fn the_checksum_goes_by_what_a_run_would_read() {
        let plain = input("10", 0);
        let checksum = plain.checksum().unwrap();

        assert!(!plain.was_read());
        assert_eq!(input("skipped 10", 8).checksum().unwrap(), checksum);
        assert_ne!(input("99", 0).checksum().unwrap(), checksum);
    }
}
