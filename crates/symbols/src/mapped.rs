//! Maps binaries into memory, so that only the pages that a lookup touches are read.

use std::fs::File;
use std::path::Path;

use memmap2::Mmap;

/// `None` unless `path` is a regular file: a profile can name a pipe or a device.
#[expect(unsafe_code)]
pub(crate) fn map(path: &Path) -> Option<Mmap> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    // SAFETY: the map is only read. Linkers replace a binary instead of writing into it.
    unsafe { Mmap::map(&file) }.ok()
}
