//! Unwinds copied stacks with the call frame information of their binaries.
//!
//! Code without frame pointers leaves no chain of callers on its stack, so a profiler saves the
//! registers and a copy of the top of the stack instead. The *call frame information* in a binary's
//! `.eh_frame` or `.debug_frame` section says, for each instruction, how to get from those to the
//! caller's registers. The crate `framehop` carries it out.

use std::time::SystemTime;

use framehop::aarch64::{CacheAarch64, PtrAuthMask, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Unwinder as _};
use hotdiff_profile::{Address, Architecture, Module, ModuleKind, Registers, StackCopy, Unwinder};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use crate::elf::{self, Binary, ElfFile};
use crate::mapped::map;
use crate::search::Places;

/// AArch64 can keep a signature in the bits of a return address that lie above this address.
const HIGHEST_AARCH64_ADDRESS: u64 = (1 << 48) - 1;

/// An [`Unwinder`] for one recording.
///
/// Each module is unwound in its own addresses, so that one table and one cache serve every
/// process that maps it, wherever they do.
pub struct StackUnwinder<'a> {
    places: &'a Places,
    recorded_at: Option<SystemTime>,
    /// A module is loaded when a stack first passes through it.
    modules: FxHashMap<Module, Tables>,
    x86_64_cache: CacheX86_64,
    aarch64_cache: CacheAarch64,
}

/// One module's call frame information, of which only that for the recording's processor is filled.
/// Without a binary both are empty, and framehop follows frame pointers.
#[derive(Default)]
struct Tables {
    binary: Option<Binary>,
    x86_64: UnwinderX86_64<Vec<u8>>,
    aarch64: UnwinderAarch64<Vec<u8>>,
}

impl<'a> StackUnwinder<'a> {
    pub(crate) fn new(places: &'a Places, recorded_at: Option<SystemTime>) -> Self {
        Self {
            places,
            recorded_at,
            modules: FxHashMap::default(),
            x86_64_cache: CacheX86_64::new(),
            aarch64_cache: CacheAarch64::new(),
        }
    }

    fn load(&self, module: &Module, architecture: Architecture) -> Tables {
        let binary = (module.kind == ModuleKind::Binary)
            .then(|| elf::find(module, self.recorded_at, self.places).ok())
            .flatten();
        let mut tables = Tables {
            binary,
            ..Tables::default()
        };

        if let Some(sections) = tables.binary.as_ref().and_then(unwind_sections) {
            // It is alone in its table, so it can claim every address, with a base of zero.
            let module = framehop::Module::new(module.path.clone(), 0..u64::MAX, 0, sections);
            match architecture {
                Architecture::X86_64 => tables.x86_64.add_module(module),
                Architecture::Aarch64 => tables.aarch64.add_module(module),
            }
        }
        tables
    }
}

impl Unwinder for StackUnwinder<'_> {
    fn caller(
        &mut self,
        module: &Module,
        offset: u64,
        is_innermost: bool,
        registers: &mut Registers,
        stack: StackCopy<'_>,
    ) -> Option<u64> {
        if !self.modules.contains_key(module) {
            self.modules
                .insert(module.clone(), self.load(module, registers.architecture));
        }
        let tables = &self.modules[module];

        let own_address = match &tables.binary {
            Some(binary) => binary.own_address(module, Address::FileOffset(offset))?,
            None => offset,
        };
        let address = if is_innermost {
            FrameAddress::from_instruction_pointer(own_address)
        } else {
            // The offset is inside the call already, and framehop steps back by one byte itself.
            FrameAddress::from_return_address(own_address.checked_add(1)?)?
        };

        match registers.architecture {
            Architecture::X86_64 => {
                tables.caller_on_x86_64(address, registers, stack, &mut self.x86_64_cache)
            }
            Architecture::Aarch64 => {
                tables.caller_on_aarch64(address, registers, stack, &mut self.aarch64_cache)
            }
        }
    }
}

impl Tables {
    /// Returns the frame's return address, and updates `registers` to the caller's.
    fn caller_on_x86_64(
        &self,
        address: FrameAddress,
        registers: &mut Registers,
        stack: StackCopy<'_>,
        cache: &mut CacheX86_64,
    ) -> Option<u64> {
        let mut state = UnwindRegsX86_64::new(address.address(), registers.stack, registers.frame);
        let mut read = |address| stack.word(address).ok_or(());
        let caller = self
            .x86_64
            .unwind_frame(address, &mut state, cache, &mut read);

        registers.stack = state.sp();
        registers.frame = state.bp();
        caller.ok().flatten()
    }

    /// Does the same for AArch64, where the return address may still be in the link register.
    fn caller_on_aarch64(
        &self,
        address: FrameAddress,
        registers: &mut Registers,
        stack: StackCopy<'_>,
        cache: &mut CacheAarch64,
    ) -> Option<u64> {
        let mut state = UnwindRegsAarch64::new_with_ptr_auth_mask(
            PtrAuthMask::from_max_known_address(HIGHEST_AARCH64_ADDRESS),
            registers.link,
            registers.stack,
            registers.frame,
        );
        let mut read = |address| stack.word(address).ok_or(());
        let caller = self
            .aarch64
            .unwind_frame(address, &mut state, cache, &mut read);

        registers.stack = state.sp();
        registers.frame = state.fp();
        registers.link = state.lr();
        caller.ok().flatten()
    }
}

/// Collects the sections with call frame information, and the addresses of those from which its
/// pointers can count. An `svma` is framehop's word for one of the file's own addresses.
fn unwind_sections(binary: &Binary) -> Option<ExplicitModuleSectionInfo<Vec<u8>>> {
    let data = map(&binary.main.path)?;
    let file = object::File::parse(&*data).ok()?;
    let range = |name| {
        file.section_by_name(name)
            .map(|section| section.address()..section.address().saturating_add(section.size()))
    };

    Some(ExplicitModuleSectionInfo {
        text_svma: range(".text"),
        got_svma: range(".got"),
        eh_frame_svma: range(".eh_frame"),
        eh_frame: section_bytes(&binary.main, ".eh_frame"),
        eh_frame_hdr_svma: range(".eh_frame_hdr"),
        eh_frame_hdr: section_bytes(&binary.main, ".eh_frame_hdr"),
        debug_frame: section_bytes(&binary.debug, ".debug_frame"),
        ..ExplicitModuleSectionInfo::default()
    })
}

/// Copies a section out of a file. Returns `None` if it is missing, empty or damaged.
fn section_bytes(file: &ElfFile, name: &str) -> Option<Vec<u8>> {
    let data = map(&file.path)?;
    let file = object::File::parse(&*data).ok()?;
    let bytes = file.section_by_name(name)?.uncompressed_data().ok()?;
    (!bytes.is_empty()).then(|| bytes.into_owned())
}
