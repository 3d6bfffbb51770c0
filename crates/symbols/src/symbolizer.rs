//! Resolves every distinct address of a set of profiles once, and rewrites their frames.

use std::collections::BTreeSet;
use std::time::SystemTime;

use hotdiff_profile::{Address, CallTree, Frame, Module, ModuleId, ModuleKind, Profile, TextId};
use hotdiff_schema::SymbolProblem;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::search::Places;
use crate::{StackUnwinder, Symbol, SymbolSearch, Symbols, elf, jit, kernel, portable};

/// A module with more keeps every thread busy by itself, so only one such is in memory at a time.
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

/// A module without an id may be another build in each recording.
type Build = (Module, Option<SystemTime>);

#[derive(Default)]
struct Resolved {
    symbols: FxHashMap<Address, Symbols>,
    problem: Option<SymbolProblem>,
}

impl Symbolizer {
    /// Lists the folders of `search`.
    pub fn new(search: SymbolSearch) -> Self {
        Self {
            places: Places::new(search),
        }
    }

    /// An unwinder for a recording that was saved at this time.
    pub fn unwinder(&self, saved_at: Option<SystemTime>) -> StackUnwinder<'_> {
        StackUnwinder::new(&self.places, saved_at)
    }

    /// Replaces each address by its function and the functions inlined there. An address that
    /// cannot be resolved stays as it is.
    pub fn symbolize(&self, recordings: &mut [Recording]) {
        let mut wanted: FxHashMap<Build, BTreeSet<Address>> = FxHashMap::default();
        for recording in recordings.iter() {
            let mut by_module: FxHashMap<ModuleId, Vec<Address>> = FxHashMap::default();
            for (module, address) in recording
                .profile
                .tree
                .frames()
                .filter_map(|(_, frame)| unresolved(frame))
            {
                by_module.entry(module).or_default().push(address);
            }
            for (module, addresses) in by_module {
                wanted
                    .entry(recording.build(module))
                    .or_default()
                    .extend(addresses);
            }
        }
        let resolve = |(build, addresses): (Build, BTreeSet<Address>)| {
            let resolved = self.resolve(&build, &addresses.into_iter().collect::<Vec<_>>());
            (build, resolved)
        };
        let (large, small): (Vec<_>, Vec<_>) = wanted
            .into_iter()
            .partition(|it| it.1.len() > MANY_ADDRESSES);
        let (mut resolved, others): (FxHashMap<_, _>, Vec<_>) = rayon::join(
            || large.into_iter().map(resolve).collect(),
            || small.into_par_iter().with_max_len(1).map(resolve).collect(),
        );
        resolved.extend(others);
        recordings
            .par_iter_mut()
            .for_each(|recording| recording.apply(&resolved));
    }

    fn resolve(&self, (module, saved_at): &Build, addresses: &[Address]) -> Resolved {
        let places = &self.places;
        let mut doubt = None;
        let symbols = match &module.kind {
            ModuleKind::Kernel { anchor } => {
                kernel::look_up(module, anchor.as_ref(), addresses, places)
            }
            ModuleKind::Jit { dump, .. } => {
                jit::look_up(module, dump.as_deref(), addresses, places)
            }
            ModuleKind::Binary => match elf::find(module, *saved_at, places) {
                Ok(binary) if binary.debug.has_dwarf => {
                    doubt = (!binary.is_verified).then(|| SymbolProblem::Unverified {
                        at: binary.main.path.clone(),
                    });
                    elf::look_up(&binary, module, addresses)
                }
                Ok(binary) => portable::look_up(module, addresses, places)
                    .map(Ok)
                    .unwrap_or_else(|| {
                        doubt = Some(SymbolProblem::NoDebugInfo);
                        elf::look_up(&binary, module, addresses)
                    }),
                Err(problem) => portable::look_up(module, addresses, places).ok_or(problem),
            },
        };
        match symbols {
            Ok(symbols) => Resolved {
                symbols: addresses.iter().copied().zip(symbols).collect(),
                problem: doubt,
            },
            Err(problem) => Resolved {
                problem: Some(problem),
                ..Resolved::default()
            },
        }
    }
}

impl Recording {
    fn build(&self, module: ModuleId) -> Build {
        let module = self.profile.tree.module(module);
        let has_id = module.build_id.is_some() || module.debug_id.is_some();
        (module.clone(), self.saved_at.filter(|_| !has_id))
    }

    fn apply(&mut self, resolved: &FxHashMap<Build, Resolved>) {
        let modules: Vec<_> = self
            .profile
            .tree
            .modules()
            .map(|(id, _)| (id, resolved.get(&self.build(id))))
            .collect();
        if modules.iter().all(|(_, resolved)| resolved.is_none()) {
            return;
        }
        self.problems = modules
            .iter()
            .filter_map(|&(id, resolved)| Some((id, resolved?.problem.clone()?)))
            .collect();
        // A text that is shared is known by its address, which saves hashing it again.
        let mut known = FxHashMap::default();
        let mut add_text = |tree: &mut CallTree, text: &str| {
            *known
                .entry((text.as_ptr(), text.len()))
                .or_insert_with(|| tree.add_text(text))
        };
        self.profile.replace_frames(|tree, frame| {
            let symbols = unresolved(&frame)
                .and_then(|(module, address)| modules[module.index()].1?.symbols.get(&address));
            match symbols.filter(|symbols| !symbols.is_empty()) {
                Some(symbols) => symbols
                    .iter()
                    .enumerate()
                    .map(|(depth, symbol)| named(frame, symbol, depth > 0, tree, &mut add_text))
                    .collect(),
                None => vec![frame],
            }
        });
    }
}

fn unresolved(frame: &Frame) -> Option<(ModuleId, Address)> {
    frame
        .module
        .zip(frame.address)
        .filter(|_| frame.function.is_none())
}

fn named(
    raw: Frame,
    symbol: &Symbol,
    inlined: bool,
    tree: &mut CallTree,
    add_text: &mut impl FnMut(&mut CallTree, &str) -> TextId,
) -> Frame {
    let is_generated = raw
        .module
        .is_some_and(|module| matches!(tree.module(module).kind, ModuleKind::Jit { .. }));
    let labelled = match symbol.function.as_deref() {
        // Runtimes put the file and line into the name.
        Some(label) if is_generated => tree.parse_label(label),
        name => Frame {
            function: name.map(|name| add_text(tree, name)),
            ..Frame::default()
        },
    };
    let file = symbol
        .file
        .as_deref()
        .map(|file| add_text(tree, file))
        .or(labelled.file);
    Frame {
        file,
        line: symbol.line.or(labelled.line),
        inlined,
        module: raw.module,
        ..labelled
    }
}
