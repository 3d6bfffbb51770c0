//! Gives every run of the workload what was redirected to hotdiff's standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::Error;

/// The most that is kept of a pipe, which may never end.
const MOST_PIPED_BYTES: u64 = 4 << 30;
/// Job runners leave a pipe open that nobody writes to. One that is silent this long counts as empty.
const SILENCE: Duration = Duration::from_secs(1);

pub(crate) enum Input {
    /// A terminal, a device or an empty file.
    Nothing,
    /// A file, or all that came through a pipe, from this offset on.
    Stored { file: File, start: u64 },
    /// A pipe that is open and has been silent. Whatever it still brings goes to this file.
    Silent(File),
}

impl Input {
    /// A pipe is read to its end, into a file in `folder`.
    pub fn capture(folder: &Path, timeout: Duration) -> Result<Self, Error> {
        let open = || {
            let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
            Ok::<_, io::Error>((file.metadata()?.file_type(), file))
        };
        match open() {
            Ok((kind, mut file)) if kind.is_file() => {
                let start = file
                    .stream_position()
                    .map_err(Error::io(Path::new("/dev/stdin")))?;
                Ok(Self::stored(file, start))
            }
            Ok((kind, pipe)) if (kind.is_fifo() || kind.is_socket()) && !pipe.is_terminal() => {
                Self::from_pipe(pipe, folder, timeout)
            }
            _ => Ok(Self::Nothing),
        }
    }

    /// The input for one run.
    pub fn rewound(&self) -> Result<Stdio, Error> {
        match self {
            Self::Silent(file) if length(file) > 0 => {
                Err(Error::Input("began to arrive after the runs had started"))
            }
            Self::Nothing | Self::Silent(_) => Ok(Stdio::null()),
            Self::Stored { file, start } => {
                let mut shared = file
                    .try_clone()
                    .map_err(Error::io(Path::new("/dev/stdin")))?;
                shared
                    .seek(SeekFrom::Start(*start))
                    .map_err(Error::io(Path::new("/dev/stdin")))?;
                Ok(shared.into())
            }
        }
    }

    /// Whether the last run read any of it. A run shares the file's offset with hotdiff.
    pub fn was_read(&self) -> bool {
        let Self::Stored { file, start } = self else {
            return false;
        };
        Seek::stream_position(&mut &*file).is_ok_and(|offset| offset != *start)
    }

    /// How many bytes each run is given.
    pub fn size(&self) -> u64 {
        match self {
            Self::Stored { file, start } => length(file).saturating_sub(*start),
            Self::Nothing | Self::Silent(_) => 0,
        }
    }

    fn stored(file: File, start: u64) -> Self {
        if length(&file) > start {
            Self::Stored { file, start }
        } else {
            Self::Nothing
        }
    }

    fn from_pipe(pipe: File, folder: &Path, timeout: Duration) -> Result<Self, Error> {
        let file = tempfile::tempfile_in(folder).map_err(Error::io(folder))?;
        let copied = copy_in_background(pipe, file.try_clone().map_err(Error::io(folder))?);

        let ended = match copied.recv_timeout(SILENCE) {
            Err(_) if length(&file) == 0 => return Ok(Self::Silent(file)),
            Err(_) => copied.recv_timeout(timeout),
            ended => ended,
        };
        match ended.map_err(|_| Error::Input("did not end within --timeout"))? {
            Ok(bytes) if bytes > MOST_PIPED_BYTES => Err(Error::Input("is a pipe of over 4 GiB")),
            Ok(_) => Ok(Self::stored(file, 0)),
            Err(cause) => Err(Error::io(folder)(cause)),
        }
    }
}

fn copy_in_background(pipe: File, mut file: File) -> Receiver<io::Result<u64>> {
    let (sender, copied) = channel();
    std::thread::spawn(move || {
        sender.send(io::copy(&mut pipe.take(MOST_PIPED_BYTES + 1), &mut file))
    });
    copied
}

fn length(file: &File) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}
