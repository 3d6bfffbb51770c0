//! What the headers of one ELF file say.

use std::path::{Path, PathBuf};

use hotdiff_profile::Address;
use object::{Object, ObjectSection, ObjectSegment};
use samply_symbols::DebugIdExt;
use samply_symbols::debugid::DebugId;

use crate::mapped::map;

#[derive(Clone, Debug)]
pub(crate) struct ElfFile {
    pub path: PathBuf,
    pub build_id: Option<String>,
    /// The Breakpad id, which is all that some profiles record.
    pub debug_id: Option<String>,
    /// False for a separate debug file.
    pub has_code: bool,
    pub has_dwarf: bool,
    pub has_symbol_table: bool,
    /// The name and CRC of its separate debug file.
    pub debug_link: Option<(String, u32)>,
    /// The path and build id of the file that `dwz` moved shared DWARF into.
    pub supplement: Option<(String, String)>,
    segments: Vec<Segment>,
}

#[derive(Clone, Copy, Debug)]
struct Segment {
    address: u64,
    offset: u64,
    file_bytes: u64,
    alignment: u64,
    is_executable: bool,
}

impl ElfFile {
    pub fn open(path: &Path) -> Option<Self> {
        let data = map(path).filter(|data| data.starts_with(b"\x7fELF"))?;
        let file = object::File::parse(&*data).ok()?;
        let contents = |name| {
            file.section_by_name(name)
                .and_then(|section| section.file_range())
                .is_some_and(|(_, size)| size > 0)
        };
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let build_id = file.build_id().ok().flatten();
        let debug_id = match build_id {
            Some(id) => Some(DebugId::from_identifier(id, file.is_little_endian())),
            None => (file
                .section_by_name(".text")
                .and_then(|text| text.data().ok()))
            .map(|code| DebugId::from_text_first_page(code, file.is_little_endian())),
        };
        let segments = file.segments().map(|segment| Segment {
            address: segment.address(),
            offset: segment.file_range().0,
            file_bytes: segment.file_range().1,
            alignment: segment.align(),
            is_executable: segment.permissions().executable(),
        });
        Some(Self {
            path: path.to_owned(),
            build_id: build_id.map(hex::encode),
            debug_id: debug_id.map(|id| id.breakpad().to_string()),
            has_code: contents(".text") || file.sections().next().is_none(),
            has_dwarf: contents(".debug_info") || contents(".zdebug_info"),
            has_symbol_table: file.symbol_table().is_some(),
            debug_link: file
                .gnu_debuglink()
                .ok()
                .flatten()
                .map(|(name, crc)| (text(name), crc)),
            supplement: file
                .gnu_debugaltlink()
                .ok()
                .flatten()
                .map(|(path, id)| (text(path), hex::encode(id))),
            segments: segments.collect(),
        })
    }

    /// The address as the file's symbols and DWARF count it. `code_offset` is the file offset at
    /// which the code was mapped.
    pub fn own_address(&self, address: Address, code_offset: Option<u64>) -> Option<u64> {
        match address {
            Address::Absolute(address) => Some(address),
            Address::Relative(address) => self.segments.first()?.address.checked_add(address),
            // Each segment has its own distance between offset and address. lld's are all different.
            Address::FileOffset(offset) if self.has_code => {
                self.segments.iter().find_map(|segment| {
                    let inside = offset
                        .checked_sub(segment.offset)
                        .filter(|inside| *inside < segment.file_bytes)?;
                    segment.address.checked_add(inside)
                })
            }
            Address::FileOffset(offset) => self
                .code_page(code_offset?)?
                .checked_add(offset.checked_sub(code_offset?)?),
        }
    }

    /// A separate debug file has lost its segments' offsets, but the mapping of the code began at
    /// the page that holds the executable segment's first byte.
    fn code_page(&self, code_offset: u64) -> Option<u64> {
        const PAGE: u64 = 4096;
        let mut executable = self.segments.iter().filter(|segment| segment.is_executable);
        let segment = executable.next().filter(|_| executable.next().is_none())?;
        // An offset and its address agree in their low bits, which settles the size of a page.
        let page = segment.address - segment.address % PAGE;
        let excess = page.wrapping_sub(code_offset) % segment.alignment.max(PAGE);
        page.checked_sub(excess)
    }
}
