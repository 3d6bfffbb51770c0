//! Resolves every distinct address of a set of profiles once, and rewrites their frames.
//!
//! Profiles that are compared share most of their modules, so the addresses of all of them are
//! gathered by build before any symbols are read.

use std::collections::BTreeSet;
use std::time::SystemTime;

use hotdiff_profile::{Address, CallTree, Frame, Module, ModuleId, ModuleKind, Profile, TextId};
use hotdiff_schema::SymbolProblem;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::search::Places;
use crate::{StackUnwinder, Symbol, SymbolSearch, Symbols, elf, jit, kernel, portable};

/// A module with more addresses than this keeps every thread busy by itself, so such modules are
/// resolved in turn, and only one of them is in memory at a time.
const MANY_ADDRESSES: usize = 10_000;

/// Finds symbols for profiles.
pub struct Symbolizer {
    places: Places,
}

/// A profile to symbolize.
pub struct Recording {
    /// The profile, whose frames get their functions.
    pub profile: Profile,
    /// When it was saved. Without a build id, a binary that is newer than this is not used.
    pub saved_at: Option<SystemTime>,
    /// What [`Symbolizer::symbolize`] found wrong with its modules.
    pub problems: Vec<(ModuleId, SymbolProblem)>,
}

/// One build of a module, which several recordings may share.
#[derive(PartialEq, Eq, Hash)]
struct Build {
    module: Module,
    /// When its recording was saved. It is set only for a module without an id, which may be
    /// another build in each recording.
    saved_at: Option<SystemTime>,
}

/// What was found for the addresses of one build.
#[derive(Default)]
struct Resolved {
    symbols: FxHashMap<Address, Symbols>,
    /// Why the symbols are missing, or why they are doubtful.
    problem: Option<SymbolProblem>,
}

impl Symbolizer {
    /// Makes a symbolizer, which lists the files in the folders of `search` at once.
    pub fn new(search: SymbolSearch) -> Self {
        Self {
            places: Places::new(search),
        }
    }

    /// Returns an unwinder for a recording that was saved at this time.
    pub fn unwinder(&self, saved_at: Option<SystemTime>) -> StackUnwinder<'_> {
        StackUnwinder::new(&self.places, saved_at)
    }

    /// Replaces each address by its function and the functions inlined there. An address that
    /// cannot be resolved stays as it is.
    pub fn symbolize(&self, recordings: &mut [Recording]) {
        let resolve = |(build, addresses): (Build, BTreeSet<Address>)| {
            let addresses: Vec<_> = addresses.into_iter().collect();
            let resolved = self.resolve(&build, &addresses);
            (build, resolved)
        };

        let (large, small): (Vec<_>, Vec<_>) = unresolved_by_build(recordings)
            .into_iter()
            .partition(|(_, addresses)| addresses.len() > MANY_ADDRESSES);
        let (mut resolved, resolved_small): (FxHashMap<_, _>, Vec<_>) = rayon::join(
            || large.into_iter().map(resolve).collect(),
            || small.into_par_iter().with_max_len(1).map(resolve).collect(),
        );
        resolved.extend(resolved_small);

        recordings
            .par_iter_mut()
            .for_each(|recording| recording.apply(&resolved));
    }

    /// Looks addresses up in the source of symbols that suits the module's kind.
    fn resolve(&self, build: &Build, addresses: &[Address]) -> Resolved {
        let module = &build.module;
        let found = match &module.kind {
            ModuleKind::Kernel { anchor } => {
                kernel::look_up(module, anchor.as_ref(), addresses, &self.places)
            }
            ModuleKind::Jit { dump, .. } => {
                jit::look_up(module, dump.as_deref(), addresses, &self.places)
            }
            ModuleKind::Binary => return self.resolve_binary(build, addresses),
        };
        Resolved::new(addresses, found, None)
    }

    /// Uses the best source that there is for a binary: an ELF file with DWARF, then a file of
    /// another format, and last the symbol table of an ELF file, which has no lines.
    fn resolve_binary(&self, build: &Build, addresses: &[Address]) -> Resolved {
        let module = &build.module;
        let binary = elf::find(module, build.saved_at, &self.places);

        if let Ok(binary) = &binary
            && binary.debug.has_dwarf
        {
            let doubt = (!binary.is_verified).then(|| SymbolProblem::Unverified {
                at: binary.main.path.clone(),
            });
            return Resolved::new(addresses, elf::look_up(binary, module, addresses), doubt);
        }

        if let Some(symbols) = portable::look_up(module, addresses, &self.places) {
            return Resolved::new(addresses, Ok(symbols), None);
        }

        let found = binary.and_then(|binary| elf::look_up(&binary, module, addresses));
        Resolved::new(addresses, found, Some(SymbolProblem::NoDebugInfo))
    }
}

impl Resolved {
    /// Pairs the addresses with what a lookup `found` for them, in the same order. The `doubt` is
    /// kept only if the lookup did not fail.
    fn new(
        addresses: &[Address],
        found: Result<Vec<Symbols>, SymbolProblem>,
        doubt: Option<SymbolProblem>,
    ) -> Self {
        match found {
            Ok(symbols) => Self {
                symbols: addresses.iter().copied().zip(symbols).collect(),
                problem: doubt,
            },
            Err(problem) => Self {
                problem: Some(problem),
                ..Self::default()
            },
        }
    }
}

impl Recording {
    fn build_of(&self, module: ModuleId) -> Build {
        let module = self.profile.tree.module(module);
        let has_id = module.build_id.is_some() || module.debug_id.is_some();
        Build {
            module: module.clone(),
            saved_at: self.saved_at.filter(|_| !has_id),
        }
    }

    /// Notes the problems of its modules, and replaces each frame whose address was resolved by one
    /// frame for every function that runs there.
    fn apply(&mut self, resolved: &FxHashMap<Build, Resolved>) {
        let modules: Vec<_> = self
            .profile
            .tree
            .modules()
            .map(|(id, _)| (id, resolved.get(&self.build_of(id))))
            .collect();
        if modules.iter().all(|(_, resolved)| resolved.is_none()) {
            return;
        }

        self.problems = modules
            .iter()
            .filter_map(|&(id, resolved)| Some((id, resolved?.problem.clone()?)))
            .collect();

        // A text that is shared is known by its address, which saves hashing it again.
        let mut text_ids = FxHashMap::default();
        let mut add_text = |tree: &mut CallTree, text: &str| {
            *text_ids
                .entry((text.as_ptr(), text.len()))
                .or_insert_with(|| tree.add_text(text))
        };
        self.profile.replace_frames(|tree, frame| {
            let symbols = unresolved_address(&frame).and_then(|(module, address)| {
                let (_, resolved) = modules[module.index()];
                resolved?.symbols.get(&address)
            });
            match symbols.filter(|symbols| !symbols.is_empty()) {
                Some(symbols) => symbols
                    .iter()
                    .enumerate()
                    .map(|(depth, symbol)| {
                        named_frame(frame, symbol, depth > 0, tree, &mut add_text)
                    })
                    .collect(),
                None => vec![frame],
            }
        });
    }
}

/// Gathers the distinct addresses that have no function yet, from all recordings.
fn unresolved_by_build(recordings: &[Recording]) -> FxHashMap<Build, BTreeSet<Address>> {
    let mut by_build: FxHashMap<Build, BTreeSet<Address>> = FxHashMap::default();
    for recording in recordings {
        // Making a `Build` copies its module, so that is done once for a module and not per frame.
        let mut by_module: FxHashMap<ModuleId, Vec<Address>> = FxHashMap::default();
        for (_, frame) in recording.profile.tree.frames() {
            if let Some((module, address)) = unresolved_address(frame) {
                by_module.entry(module).or_default().push(address);
            }
        }

        for (module, addresses) in by_module {
            by_build
                .entry(recording.build_of(module))
                .or_default()
                .extend(addresses);
        }
    }
    by_build
}

/// Returns a frame's module and address, if it has both and no function.
fn unresolved_address(frame: &Frame) -> Option<(ModuleId, Address)> {
    frame
        .module
        .zip(frame.address)
        .filter(|_| frame.function.is_none())
}

/// Makes the frame of one function that runs at the address of the `raw` frame.
fn named_frame(
    raw: Frame,
    symbol: &Symbol,
    inlined: bool,
    tree: &mut CallTree,
    add_text: &mut impl FnMut(&mut CallTree, &str) -> TextId,
) -> Frame {
    let is_generated = raw
        .module
        .is_some_and(|module| matches!(tree.module(module).kind, ModuleKind::Jit { .. }));
    let from_name = match symbol.function.as_deref() {
        // Runtimes put the file and line into the name.
        Some(label) if is_generated => tree.parse_label(label),
        name => Frame {
            function: name.map(|name| add_text(tree, name)),
            ..Frame::default()
        },
    };

    let file = symbol.file.as_deref().map(|file| add_text(tree, file));
    Frame {
        file: file.or(from_name.file),
        line: symbol.line.or(from_name.line),
        inlined,
        module: raw.module,
        ..from_name
    }
}
