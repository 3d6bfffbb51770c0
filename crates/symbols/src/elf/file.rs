//! Reads what the headers of one ELF file say, and converts a profile's addresses to its own.
//!
//! A file's *own addresses* are those that the linker gave its code, and that its symbols and DWARF
//! use. A process may load the code elsewhere, so a profile mostly has offsets instead. The file's
//! *segments*, the stretches of it that are loaded into memory, relate the two.

use std::path::{Path, PathBuf};

use hotdiff_profile::Address;
use object::{Object, ObjectSection, ObjectSegment};
use samply_symbols::DebugIdExt;
use samply_symbols::debugid::DebugId;

use crate::mapped::map;

const ELF_MAGIC: &[u8] = b"\x7fELF";
/// The size of the smallest page of memory, in bytes.
const SMALLEST_PAGE: u64 = 4096;

/// What identifies an ELF file, and which kinds of content it has. It does not keep the file open.
#[derive(Clone, Debug)]
pub(crate) struct ElfFile {
    pub path: PathBuf,
    /// It is in lower-case hex.
    pub build_id: Option<String>,
    /// The Breakpad id, which is all that some profiles record.
    pub debug_id: Option<String>,
    /// It is false for a separate debug file.
    pub has_code: bool,
    pub has_dwarf: bool,
    pub has_symbol_table: bool,
    /// The name and CRC of its separate debug file.
    pub debug_link: Option<(String, u32)>,
    /// The path and build id of the file that `dwz` moved shared DWARF into.
    pub supplement: Option<(String, String)>,
    segments: Vec<Segment>,
}

/// A stretch of the file that is loaded into memory.
#[derive(Clone, Copy, Debug)]
struct Segment {
    /// The own address of its first byte.
    address: u64,
    /// The file offset of its first byte.
    offset: u64,
    /// Its size in the file, which can be less than its size in memory.
    file_bytes: u64,
    alignment: u64,
    is_executable: bool,
}

impl ElfFile {
    /// Reads a file's headers. Returns `None` if it cannot be read or is not an ELF file.
    pub fn open(path: &Path) -> Option<Self> {
        let data = map(path).filter(|data| data.starts_with(ELF_MAGIC))?;
        let file = object::File::parse(&*data).ok()?;

        // A debug file still has the header of `.text`, but none of its bytes.
        let has_bytes_in = |name| {
            file.section_by_name(name)
                .and_then(|section| section.file_range())
                .is_some_and(|(_, size)| size > 0)
        };
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();

        let build_id = file.build_id().ok().flatten();
        let debug_link = file.gnu_debuglink().ok().flatten();
        let supplement = file.gnu_debugaltlink().ok().flatten();
        let segments = file.segments().map(|segment| {
            let (offset, file_bytes) = segment.file_range();
            Segment {
                address: segment.address(),
                offset,
                file_bytes,
                alignment: segment.align(),
                is_executable: segment.permissions().executable(),
            }
        });

        Some(Self {
            path: path.to_owned(),
            build_id: build_id.map(hex::encode),
            debug_id: debug_id(&file, build_id).map(|id| id.breakpad().to_string()),
            has_code: has_bytes_in(".text") || file.sections().next().is_none(),
            has_dwarf: has_bytes_in(".debug_info") || has_bytes_in(".zdebug_info"),
            has_symbol_table: file.symbol_table().is_some(),
            debug_link: debug_link.map(|(name, crc)| (text(name), crc)),
            supplement: supplement.map(|(path, id)| (text(path), hex::encode(id))),
            segments: segments.collect(),
        })
    }

    /// Returns an address as the file's symbols and DWARF count it. `code_offset` is the file
    /// offset at which the code was mapped, which only a debug file needs.
    pub fn own_address(&self, address: Address, code_offset: Option<u64>) -> Option<u64> {
        match address {
            Address::Absolute(address) => Some(address),
            Address::Relative(address) => self.segments.first()?.address.checked_add(address),
            // Each segment has its own distance between offset and address. In a file that lld
            // linked, they all differ.
            Address::FileOffset(offset) if self.has_code => self
                .segments
                .iter()
                .find_map(|segment| segment.address_of(offset)),
            Address::FileOffset(offset) => {
                let code_offset = code_offset?;
                self.code_page(code_offset)?
                    .checked_add(offset.checked_sub(code_offset)?)
            }
        }
    }

    /// Returns the own address at which the mapping of the code began, if exactly one segment is
    /// executable.
    ///
    /// A separate debug file has lost its segments' offsets, but the mapping began at the page that
    /// holds the executable segment's first byte.
    fn code_page(&self, code_offset: u64) -> Option<u64> {
        let mut executable = self.segments.iter().filter(|segment| segment.is_executable);
        let (Some(segment), None) = (executable.next(), executable.next()) else {
            return None;
        };

        // With larger pages, the mapping may have begun lower. An offset and its address agree in
        // their low bits, which settles by how much.
        let page = segment.address - segment.address % SMALLEST_PAGE;
        let excess = page.wrapping_sub(code_offset) % segment.alignment.max(SMALLEST_PAGE);
        page.checked_sub(excess)
    }
}

impl Segment {
    /// Returns the own address of a file offset, if that lies in this segment.
    fn address_of(&self, offset: u64) -> Option<u64> {
        let inside = offset
            .checked_sub(self.offset)
            .filter(|inside| *inside < self.file_bytes)?;
        self.address.checked_add(inside)
    }
}

/// Derives a file's Breakpad id from its build id, or without one from the first page of its code.
fn debug_id(file: &object::File<'_>, build_id: Option<&[u8]>) -> Option<DebugId> {
    let is_little_endian = file.is_little_endian();
    if let Some(build_id) = build_id {
        return Some(DebugId::from_identifier(build_id, is_little_endian));
    }

    let code = file.section_by_name(".text")?.data().ok()?;
    Some(DebugId::from_text_first_page(code, is_little_endian))
}
