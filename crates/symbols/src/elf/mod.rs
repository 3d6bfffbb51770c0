//! Finds the ELF files of a module, and looks addresses up in them.
//!
//! ELF is the format of Linux binaries. A file can name its code in two ways. Its *symbol table*
//! has only the functions that the linker saw. Its *DWARF*, the debug information, also has the
//! files, the lines and the functions that were inlined. Either may have been stripped from the
//! binary and kept in a separate *debug file*, which is an ELF file without the code.

mod batches;
mod file;
mod find;
mod lookup;

pub(crate) use self::file::ElfFile;
pub(crate) use self::find::{Binary, find};
pub(crate) use self::lookup::look_up;
