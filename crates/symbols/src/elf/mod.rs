//! ELF binaries: finding the right files for a module, and reading their DWARF.

mod batches;
mod file;
mod find;
mod lookup;

pub(crate) use self::file::ElfFile;
pub(crate) use self::find::{Binary, find};
pub(crate) use self::lookup::look_up;
