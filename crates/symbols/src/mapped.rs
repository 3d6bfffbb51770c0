//! Maps binaries into memory, so that only the pages that a lookup touches are read.

use std::fs::File;
use std::path::Path;

use memmap2::Mmap;

/// Maps a file for reading. Returns `None` if that fails or it is not a regular file, since a
/// profile can name a pipe or a device.
#[expect(unsafe_code)]
pub(crate) fn map(path: &Path) -> Option<Mmap> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    // SAFETY: the map is only read. Linkers replace a binary instead of writing into it.
    unsafe { Mmap::map(&file) }.ok()
}

/// Gives back the pages that have been touched. They come from the system's cache if needed again.
#[cfg_attr(unix, expect(unsafe_code))]
pub(crate) fn release(_data: &Mmap) {
    // SAFETY: the map is of a file and only read, so its pages come back the same.
    #[cfg(unix)]
    let _ = unsafe { _data.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
}
