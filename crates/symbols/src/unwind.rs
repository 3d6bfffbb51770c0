//! Unwinds copied stacks with the call frame information of their binaries.

use std::time::SystemTime;

use framehop::aarch64::{CacheAarch64, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Unwinder as _};
use hotdiff_profile::{Address, Architecture, Module, ModuleKind, Registers, StackCopy, Unwinder};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use crate::elf::{self, Binary, ElfFile};
use crate::mapped::map;
use crate::search::Places;

/// An [`Unwinder`] for one recording.
///
/// Each module is unwound in its own addresses, so that one table and one cache serve every
/// process that maps it, wherever they do.
pub struct StackUnwinder<'a> {
    places: &'a Places,
    recorded_at: Option<SystemTime>,
    modules: FxHashMap<Module, Tables>,
    x86_64: CacheX86_64,
    aarch64: CacheAarch64,
}

/// Without a binary these are empty, and framehop follows frame pointers.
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
            x86_64: CacheX86_64::new(),
            aarch64: CacheAarch64::new(),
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
        if let Some(sections) = tables.binary.as_ref().and_then(sections) {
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
        let own = match &tables.binary {
            Some(binary) => binary.own_address(module, Address::FileOffset(offset))?,
            None => offset,
        };
        let address = if is_innermost {
            FrameAddress::from_instruction_pointer(own)
        } else {
            FrameAddress::from_return_address(own.checked_add(1)?)?
        };
        let mut read = |address| stack.word(address).ok_or(());
        let caller = match registers.architecture {
            Architecture::X86_64 => {
                let mut state =
                    UnwindRegsX86_64::new(address.address(), registers.stack, registers.frame);
                let caller =
                    tables
                        .x86_64
                        .unwind_frame(address, &mut state, &mut self.x86_64, &mut read);
                (registers.stack, registers.frame) = (state.sp(), state.bp());
                caller
            }
            Architecture::Aarch64 => {
                let mask = framehop::aarch64::PtrAuthMask::from_max_known_address((1 << 48) - 1);
                let mut state = UnwindRegsAarch64::new_with_ptr_auth_mask(
                    mask,
                    registers.link,
                    registers.stack,
                    registers.frame,
                );
                let caller =
                    tables
                        .aarch64
                        .unwind_frame(address, &mut state, &mut self.aarch64, &mut read);
                (registers.stack, registers.frame, registers.link) =
                    (state.sp(), state.fp(), state.lr());
                caller
            }
        };
        caller.ok().flatten()
    }
}

fn sections(binary: &Binary) -> Option<ExplicitModuleSectionInfo<Vec<u8>>> {
    let contents = |file: &ElfFile, name| {
        let data = map(&file.path)?;
        let bytes = object::File::parse(&*data)
            .ok()?
            .section_by_name(name)?
            .uncompressed_data()
            .ok()?
            .into_owned();
        Some(bytes).filter(|bytes| !bytes.is_empty())
    };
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
        eh_frame: contents(&binary.main, ".eh_frame"),
        eh_frame_hdr_svma: range(".eh_frame_hdr"),
        eh_frame_hdr: contents(&binary.main, ".eh_frame_hdr"),
        debug_frame: contents(&binary.debug, ".debug_frame"),
        ..ExplicitModuleSectionInfo::default()
    })
}
